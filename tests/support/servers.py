"""Temporary servers on free loopback ports. Each is a context manager."""

import itertools
import os
import pwd
import random
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest
from psycopg import sql
from sqlalchemy import make_url

from tests.support.processes import Process

HOST = "127.0.0.1"


def find_free_port():
    """Return an unused port below the ephemeral range, so no client socket binds it during a restart."""
    while True:
        port = random.SystemRandom().randrange(15_000, 32_000)
        with socket.socket() as probe_socket:
            try:
                probe_socket.bind((HOST, port))
            except OSError:
                continue
        return port


def is_listening(port):
    with socket.socket() as probe_socket:
        return probe_socket.connect_ex((HOST, port)) == 0


def require_program(name):
    """Return the path of the executable `name`, or skip the test if it is not installed."""
    # Debian installs server programs outside an unprivileged user's PATH.
    postgres_directories = sorted(
        Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: -float(path.parent.name)
    )
    search_directories = [*os.get_exec_path(), "/usr/sbin", *map(str, postgres_directories)]
    return shutil.which(name, path=os.pathsep.join(search_directories)) or pytest.skip(
        f"{name} is not installed"
    )


def get_unprivileged_options():
    """Return the `subprocess` options for a server that cannot run as root."""
    if os.geteuid() != 0:
        return {}
    nobody_user = pwd.getpwnam("nobody")
    return {"user": nobody_user.pw_uid, "group": nobody_user.pw_gid, "extra_groups": []}


def create_server_directory(name):
    """Create a directory that an unprivileged server can access, unlike pytest's temporary directories."""
    directory = Path(tempfile.mkdtemp(prefix=f"deferral-{name}-"))
    if owner := get_unprivileged_options():
        os.chown(directory, owner["user"], owner["group"])
    return directory


class _Server:
    _IMMEDIATE_STOP_SIGNAL = signal.SIGKILL

    def __init__(self, name):
        self.port = find_free_port()
        self._directory = create_server_directory(name)
        self._process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exc_info):
        self.close()

    @property
    def output(self):
        return self._process.output

    def restart(self, **stop_options):
        self.stop(**stop_options)
        self.start()

    def close(self):
        """Stop the server and delete its files."""
        if self._process:
            self._stop_process(self._IMMEDIATE_STOP_SIGNAL)
        shutil.rmtree(self._directory)

    def _start_process(self, command, is_ready):
        self._process = Process(
            command, self._directory / "log", cwd=self._directory, **get_unprivileged_options()
        )
        self._process.wait_until(is_ready)

    def _stop_process(self, signal_number):
        try:
            self._process.stop(signal_number)
        finally:
            self._process.close()


class Postgres(_Server):
    """A PostgreSQL cluster. `settings` are server settings: pass `fsync="on"` for benchmarks."""

    _IMMEDIATE_STOP_SIGNAL = signal.SIGQUIT  # SIGKILL would leak its shared memory

    def __init__(self, **settings):
        self._bin_directory = Path(require_program("initdb")).resolve().parent
        super().__init__("postgres")
        self._data_directory = self._directory / "data"
        self._database_names = (f"test_{index}" for index in itertools.count(1))
        self._settings = {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 300,
            "fsync": "off",
            **settings,
        }

    def start(self):
        """Start the server, reusing its port and data directory, and wait until it accepts connections."""
        if not self._data_directory.exists():
            options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
            subprocess.run(
                [self._bin_directory / "initdb", *options, self._data_directory],
                check=True,
                stdout=subprocess.DEVNULL,
                cwd=self._directory,
                **get_unprivileged_options(),
            )
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        self._start_process(
            [self._bin_directory / "postgres", "-D", self._data_directory, *settings],
            self._is_accepting_connections,
        )

    def stop(self, *, crash=False):
        """Close all connections and stop. With `crash`, the next start performs WAL recovery."""
        self._stop_process(self._IMMEDIATE_STOP_SIGNAL if crash else signal.SIGINT)

    def get_url(self, database="postgres"):
        return f"postgresql://postgres@{HOST}:{self.port}/{database}"

    def create_database(self, template=None):
        """Return the URL of a new database, copied from the database at the URL `template` if set."""
        name = next(self._database_names)
        self._execute_sql(
            "CREATE DATABASE {} TEMPLATE {}", name, _get_database_name(template) if template else "template0"
        )
        return self.get_url(name)

    def drop_database(self, url):
        self._execute_sql("DROP DATABASE {} WITH (FORCE)", _get_database_name(url))

    def _execute_sql(self, statement, *identifiers):
        with psycopg.connect(self.get_url(), autocommit=True) as connection:
            connection.execute(sql.SQL(statement).format(*map(sql.Identifier, identifiers)))

    def _is_accepting_connections(self):
        try:
            self._execute_sql("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True


class PgBouncer(_Server):
    """PgBouncer in transaction mode for every database of `postgres`. `settings` are its settings."""

    def __init__(self, postgres, **settings):
        self._executable = require_program("pgbouncer")
        super().__init__("pgbouncer")
        settings = {
            "listen_addr": HOST,
            "listen_port": self.port,
            "unix_socket_dir": "",
            "auth_type": "any",
            "pool_mode": "transaction",
            **settings,
        }
        lines = ["[databases]", f"* = host={HOST} port={postgres.port} user=postgres", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        self._config_path = self._directory / "pgbouncer.ini"
        self._config_path.write_text("\n".join(lines) + "\n")
        self._config_path.chmod(0o644)

    def start(self):
        self._start_process([self._executable, self._config_path], lambda: is_listening(self.port))

    def stop(self):
        self._stop_process(self._IMMEDIATE_STOP_SIGNAL)

    def get_url(self, direct_url):
        """Return the pooler's URL for the database at `direct_url`."""
        return make_url(direct_url).set(port=self.port).render_as_string()


def _get_database_name(url):
    return make_url(url).database
