"""SQLite: one file that the processes of one host share."""

import contextlib
import functools
import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from deferral.model.errors import SetupError
from deferral.store.backends import fifo
from deferral.store.backends.base import (
    Backend,
    BulkStatement,
    Connection,
    Listener,
    PooledConnection,
    Row,
    Writes,
)
from deferral.store.backends.compiler import StatementCompiler
from deferral.store.backends.sqlite_connection import FileId, SqliteDriverConnection, get_file_id
from deferral.store.expressions import Expression
from deferral.store.schema import COUNTER

_MIN_VERSION = (3, 35)  # for RETURNING
_CHECKPOINT_THRESHOLD_BYTES = 4 * 1024 * 1024  # about SQLite's default of 1,000 pages
_COMPILER = StatementCompiler(sqlite.dialect())
_SQLITE_MASTER = sa.table("sqlite_master", sa.column("name"))
_INCREMENT_COUNTER = (
    COUNTER.update()
    .where(COUNTER.c.name == sa.bindparam("counter"))
    .values(value=COUNTER.c.value + sa.bindparam("increment"))
    .returning(COUNTER.c.value)
)


def has_wal_reset_bug(version: tuple[int, int, int]) -> bool:
    """Whether a checkpoint that races with another connection's commit can lose data.

    See https://sqlite.org/wal.html#walresetbug. The fix was backported to two older branches.
    """
    return version < {(3, 44): (3, 44, 6), (3, 50): (3, 50, 7)}.get(version[:2], (3, 51, 3))


class SqliteBackend(Backend):
    name = "sqlite"
    build_insert = staticmethod(sqlite.insert)
    driver_error = sqlite3.Error
    permanent_errors = (sqlite3.IntegrityError, sqlite3.DataError)

    def __init__(self, url: sa.URL) -> None:
        if url.host or not url.database or url.database == ":memory:" or url.database.startswith("file:"):
            raise SetupError(
                "a SQLite URL must name a file that processes can share, as sqlite:///deferral.db"
            )
        if sqlite3.sqlite_version_info < _MIN_VERSION:
            raise SetupError(f"this Python has SQLite {sqlite3.sqlite_version}; 3.35 or newer is needed")
        self.path = Path(url.database).expanduser().resolve()
        if self.path.is_dir():
            raise SetupError(f"{self.path} is a directory; name a file, such as {self.path / 'deferral.db'}")
        self._fifo_directory = f"{self.path}-wake"
        self._wal_path = f"{self.path}-wal"
        self._file_id: FileId | None = None
        self._replaced_path: str | None = None
        self._has_wal_reset_bug = has_wal_reset_bug(sqlite3.sqlite_version_info)
        if self._has_wal_reset_bug:
            self.warnings = (
                f"SQLite {sqlite3.sqlite_version} has the WAL-reset bug, which can corrupt a database; the "
                f"engine's connections avoid it, but any other that writes to {self.path} can trigger it; "
                "use SQLite 3.51.3 or newer, or run PRAGMA wal_autocheckpoint = 0 on those connections",
            )
        self.engine = sa.create_engine(
            sa.URL.create("sqlite", database=str(self.path)),
            creator=self._open_connection,
            isolation_level="AUTOCOMMIT",
            pool_reset_on_return=None,
            pool_use_lifo=True,
            max_overflow=-1,
        )

    def create_file(self) -> None:
        """Create the file with mode 0600. SQLite copies that mode to the -wal and -shm files."""
        try:
            # Never opened if it exists: closing it would drop the locks of this process's connections.
            with contextlib.suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o600))
        except OSError as error:
            raise SetupError(f"cannot create {self.path}: {error.strerror}") from None

    def _open_connection(self) -> SqliteDriverConnection:
        if self._file_id not in (None, get_file_id(str(self.path))):
            self._replaced_path = str(self.path)
        self.check_files()
        if not self.path.exists():
            raise SetupError(f"there is no database at {self.path}; `deferral db upgrade` creates one")
        driver = SqliteDriverConnection(f"{self.path.as_uri()}?mode=rw")
        try:
            driver.executescript("PRAGMA synchronous = FULL; PRAGMA cache_size = -16000")
            if self._has_wal_reset_bug:
                # The limit truncates the WAL at each reset, so that its size shows when a checkpoint is due.
                driver.execute(f"PRAGMA journal_size_limit = {_CHECKPOINT_THRESHOLD_BYTES}").fetchall()
                driver.execute("PRAGMA wal_autocheckpoint = 0").fetchall()
            driver.track_files(str(self.path))
            if driver.execute("PRAGMA journal_mode").fetchall() == [("wal",)]:
                driver.track_files(self._wal_path, f"{self.path}-shm")
        except sqlite3.Error as error:
            driver.close()
            if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                raise SetupError(f"{self.path} is not a SQLite database; specify another path") from None
            raise
        self._file_id = self._file_id or get_file_id(str(self.path))
        return driver

    def check_files(self, driver: SqliteDriverConnection | None = None) -> None:
        """Raise `OperationalError` if a database file has ever been replaced or deleted while in use.

        It is reported as an outage, so a service does not exit: a supervisor would restart it, and SQLite
        would apply the old WAL to the new file.
        """
        self._replaced_path = self._replaced_path or (driver.find_replaced_file() if driver else None)
        if self._replaced_path is not None:
            raise sqlite3.OperationalError(
                f"{self._replaced_path} was replaced or deleted while in use, so this process has stopped "
                "writing; stop every process that uses the database, remove any -wal and -shm files that "
                "belong to the old file, and start them again"
            )

    def checkpoint_if_due(self, driver: SqliteDriverConnection) -> None:
        """Avoid the WAL-reset bug: with the write lock held, no commit can reset the WAL mid-checkpoint.

        A FULL checkpoint is no substitute, since it continues without that lock if the lock is busy.
        """
        if not self._has_wal_reset_bug:
            return
        # The caller's commit has succeeded, and the next one tries the checkpoint again.
        with contextlib.suppress(OSError, sqlite3.Error):
            if os.path.getsize(self._wal_path) > _CHECKPOINT_THRESHOLD_BYTES:
                driver.execute("BEGIN IMMEDIATE")
                try:
                    # A connection cannot checkpoint inside its own transaction.
                    with contextlib.closing(self._open_connection()) as checkpointer:
                        checkpointer.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
                finally:
                    driver.rollback()

    def wrap_connection(self, pool_proxy: Any) -> PooledConnection:
        self.check_files(pool_proxy.driver_connection)
        return _SqliteConnection(self, pool_proxy.driver_connection)

    def write_rows(self, connection: Connection, writes: Writes, payload: str | None = None) -> None:
        batch = None
        if any("batch" in bulk_statement.table.c for bulk_statement in writes):
            batch = connection.fetch_scalar(_INCREMENT_COUNTER, counter="batch", increment=1)
        for bulk_statement, rows in writes.items():
            statement, names = _build_write(bulk_statement)
            parameter_sets = [dict(zip(names, row, strict=True), new_batch=batch) for row in rows]
            connection.execute_many(statement, parameter_sets)

    def notify_after_commit(self, payload: str) -> None:
        fifo.send_notification(self._fifo_directory, payload)

    def create_listener(self) -> Listener | None:
        try:
            return fifo.FifoListener(self._fifo_directory)
        except OSError:  # a file system with no named pipes
            return None

    def allocate_task_ids(self, connection: Connection, count: int) -> Sequence[int]:
        last_id = connection.fetch_scalar(_INCREMENT_COUNTER, counter="task", increment=count)
        return range(last_id - count + 1, last_id + 1)

    def lock_names(self, connection: Connection, names: list[str]) -> None:
        # Any write acquires the database's write lock, which a caller's transaction may not hold yet.
        connection.execute(_INCREMENT_COUNTER, counter="task", increment=0)

    def read_server_time(self, connection: Connection) -> int | None:
        return None

    def is_contention(self, error: BaseException) -> bool:
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL)

    def has_table(self, connection: Connection, name: str) -> bool:
        return bool(connection.fetch_all(sa.select(_SQLITE_MASTER).where(_SQLITE_MASTER.c.name == name)))


class _SqliteConnection(PooledConnection):
    def __init__(self, backend: SqliteBackend, driver: SqliteDriverConnection) -> None:
        super().__init__(backend)
        self._sqlite_backend, self._driver = backend, driver

    def _execute(self, statement: sa.Executable, parameters: dict[str, Any]) -> list[Row]:
        compiled = _COMPILER.compile_statement(statement)
        return self._driver.execute(compiled.sql, compiled.bind_parameters(parameters)).fetchall()

    def execute_many(self, statement: sa.Executable, parameter_sets: list[dict[str, Any]]) -> None:
        compiled = _COMPILER.compile_statement(statement)
        self._driver.executemany(compiled.sql, map(compiled.bind_parameters, parameter_sets))

    def begin(self) -> None:
        # A deferred transaction fails with BUSY_SNAPSHOT if another commits after its first read.
        self._driver.execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        self._sqlite_backend.check_files(self._driver)
        self._driver.execute("COMMIT")
        self._sqlite_backend.checkpoint_if_due(self._driver)

    def roll_back(self) -> None:
        self._driver.rollback()


@functools.cache
def _build_write(bulk_statement: BulkStatement) -> tuple[sa.Executable, list[str]]:
    """Return the statement and the parameter name for each of `bulk_statement.columns`."""
    # SQLAlchemy reserves the columns' own names for the parameters that it generates.
    names = [f"new_{column}" for column in bulk_statement.columns]
    values: dict[str, Expression] = dict(zip(bulk_statement.columns, map(sa.bindparam, names), strict=True))
    if bulk_statement.operation == "update":
        return bulk_statement.build_update(values), names
    if "batch" in bulk_statement.table.c:
        values["batch"] = sa.bindparam("new_batch")
    insert = sqlite.insert(bulk_statement.table).inline().values(values)
    return bulk_statement.add_conflict_clause(insert), names
