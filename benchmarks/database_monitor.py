"""The driver's own database connection, which bypasses the system's client and the latency proxy."""

import sqlite3

import psutil
import psycopg


class DatabaseMonitor:
    def __init__(self, url):
        self._server_process = None
        if url.startswith("sqlite:///"):
            self.connection = sqlite3.connect(url.removeprefix("sqlite:///"), autocommit=True)
        else:
            # An index scan marks the dead entries that it passes, so the next poll skips them.
            options = "-c enable_seqscan=off -c enable_bitmapscan=off -c jit=off"
            self.connection = psycopg.connect(url, autocommit=True, prepare_threshold=0, options=options)
            self._server_process = psutil.Process(self.connection.info.backend_pid).parent()

    def has_rows(self, sql):
        return bool(self.connection.execute(f"SELECT EXISTS ({sql})").fetchall()[0][0])

    def vacuum_tables(self):
        if self._server_process is not None:
            self.connection.execute("VACUUM ANALYZE")

    def list_processes(self):
        return (
            [] if self._server_process is None else [self._server_process, *self._server_process.children()]
        )

    def close(self):
        self.connection.close()
