"""nginx as a TLS-terminating proxy, configured as docs/web.md describes, with a self-signed certificate."""

import subprocess

from tests.support.servers import HOST, _Server, get_unprivileged_options, is_listening, require_program

_CONFIG_TEMPLATE = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    scgi_temp_path scgi;
    uwsgi_temp_path uwsgi;
    server {{
        listen {host}:{port} ssl;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        location / {{
            proxy_pass {upstream_url};
            proxy_http_version 1.1;
            proxy_set_header Host $http_host;
            proxy_set_header X-Forwarded-Proto $scheme;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection $http_connection;
        }}
    }}
}}
"""


class TlsProxy(_Server):
    def __init__(self, upstream_url):
        self._nginx_path, self._openssl_path = require_program("nginx"), require_program("openssl")
        super().__init__("nginx")
        self.base_url = f"https://{HOST}:{self.port}"
        self._config = _CONFIG_TEMPLATE.format(host=HOST, port=self.port, upstream_url=upstream_url)

    def start(self):
        options = f"req -x509 -newkey rsa:2048 -noenc -subj /CN={HOST} -keyout key.pem -out certificate.pem"
        subprocess.run(
            [self._openssl_path, *options.split()],
            check=True,
            capture_output=True,
            cwd=self._directory,
            **get_unprivileged_options(),
        )
        (self._directory / "nginx.conf").write_text(self._config)
        command = [self._nginx_path, "-p", self._directory, "-c", "nginx.conf", "-e", "stderr"]
        self._start_process(command, lambda: is_listening(self.port))
