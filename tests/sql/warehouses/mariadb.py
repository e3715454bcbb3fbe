"""A temporary MariaDB server."""

import shutil
import signal
import subprocess

import pymysql

from tests.support.processes import Process
from tests.support.servers import (
    HOST,
    create_server_directory,
    find_free_port,
    get_unprivileged_options,
    require_program,
)


class MariaDB:
    """The user `app` has privileges only on the database `warehouse`, and no PROCESS privilege."""

    def __init__(self):
        self._install_program, self._server_program = (
            require_program("mariadb-install-db"),
            require_program("mariadbd"),
        )
        self.port = find_free_port()
        self.url = f"mysql://app:app@{HOST}:{self.port}/warehouse"
        self.driver_url = self.url.replace("mysql", "mysql+pymysql", 1)

    def __enter__(self):
        self._directory = create_server_directory("mariadb")
        self._process = None
        try:
            self._start_server()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exc_info):
        if self._process:
            self._process.stop(signal.SIGKILL)
            self._process.close()
        shutil.rmtree(self._directory)

    def _start_server(self):
        directory = self._directory
        options = [
            "--no-defaults",
            f"--datadir={directory}/data",
            f"--tmpdir={directory}",
            "--innodb-log-file-size=8M",
            "--innodb-flush-log-at-trx-commit=0",
            "--skip-name-resolve",
        ]
        subprocess.run(
            [self._install_program, *options, "--auth-root-authentication-method=normal", "--skip-test-db"],
            check=True,
            stdout=subprocess.DEVNULL,
            cwd=directory,
            **get_unprivileged_options(),
        )
        listen_options = [f"--bind-address={HOST}", f"--port={self.port}", f"--socket={directory}/socket"]
        self._process = Process(
            [self._server_program, *options, *listen_options],
            directory / "log",
            cwd=directory,
            **get_unprivileged_options(),
        )
        with (
            self._process.wait_until(self._connect_as_root) as root_connection,
            root_connection.cursor() as cursor,
        ):
            cursor.execute("CREATE DATABASE warehouse")
            cursor.execute("CREATE USER app IDENTIFIED BY 'app'")
            cursor.execute("GRANT ALL ON warehouse.* TO app")

    def _connect_as_root(self):
        try:
            return pymysql.connect(host=HOST, port=self.port, user="root")
        except pymysql.OperationalError:
            return None
