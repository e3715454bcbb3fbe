"""A fake Redshift: PostgreSQL behind a proxy that lets the real redshift_connector log in."""

import contextlib
import itertools
import socket
import socketserver
import struct
import threading

from sqlalchemy import make_url

from tests.support.servers import HOST

# PostgreSQL rejects the driver's other startup parameters, which only Redshift defines.
_FORWARDED_PARAMETERS = (b"user", b"database", b"application_name")
_READY_FOR_QUERY, _ERROR_RESPONSE = b"Z", b"E"


class RedshiftProxy(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, postgres_url):
        super().__init__((HOST, 0), _ConnectionHandler)
        url = make_url(postgres_url)
        self.postgres_address = HOST, url.port
        self.url = url.set(drivername="redshift+plaintext", port=self.server_address[1]).render_as_string()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exc_info):
        self.shutdown()
        self.server_close()


class _ConnectionHandler(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.create_connection(self.server.postgres_address) as postgres:
            for endpoint in (postgres, self.request):
                endpoint.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            postgres.sendall(self._read_startup_message())
            self._forward_login_responses(postgres)
            response_thread = threading.Thread(
                target=_forward_bytes, args=(postgres, self.request), daemon=True
            )
            response_thread.start()
            _forward_bytes(self.request, postgres)
            response_thread.join()

    def _read_startup_message(self):
        length, protocol = struct.unpack("!ii", self.request.recv(8, socket.MSG_WAITALL))
        fields = self.request.recv(length - 8, socket.MSG_WAITALL).split(b"\0")[:-2]
        parameters = dict(itertools.batched(fields, 2, strict=True))
        body = b"".join(b"%b\0%b\0" % (name, parameters[name]) for name in _FORWARDED_PARAMETERS) + b"\0"
        return struct.pack("!ii", len(body) + 8, protocol) + body

    def _forward_login_responses(self, postgres):
        """Report Redshift's server_version, since the driver cannot parse a distribution's suffix."""
        message_type = None
        while message_type not in (_READY_FOR_QUERY, _ERROR_RESPONSE):
            message_type, length = struct.unpack("!ci", postgres.recv(5, socket.MSG_WAITALL))
            body = postgres.recv(length - 4, socket.MSG_WAITALL)
            if body.startswith(b"server_version\0"):
                body = b"server_version\x008.0.2\0"
            self.request.sendall(struct.pack("!ci", message_type, len(body) + 4) + body)


def _forward_bytes(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)
