"""Writing in a caller's transaction, on a SQLAlchemy, Django or psycopg connection."""

import functools
import os
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite
from sqlalchemy.dialects.postgresql.base import PGDialect

from deferral.model.errors import InvalidArgument
from deferral.store.backends.base import Backend, Connection, Row
from deferral.store.backends.compiler import StatementCompiler
from deferral.store.backends.sqlite import SqliteBackend
from deferral.store.database import Database
from deferral.store.notifications import Notification
from deferral.store.transaction import Transaction

_NOTIFY_DELAY_SECONDS = 0.005
# A caller's commit calls no observer of the `Database`, so its listeners must not skip the notification.
_SENDER_ID = "caller"

_pending_notifications = weakref.WeakKeyDictionary[sa.Connection, Notification]()


def write_within[T](database: Database, connection: Any, change: Callable[[Transaction], T]) -> T:
    """Run `change` in the transaction of `connection`. The services are notified if the caller commits."""
    external_connection = _wrap_connection(database, connection)
    database.get_timestamp()
    result, transaction, payload = database.apply_change(
        change, external_connection, "client", (), _SENDER_ID
    )
    if payload is not None and database.backend.name == "sqlite":
        external_connection.notify_on_commit(transaction.notification)
    return result


def is_psycopg_connection(connection: object, class_name: str) -> bool:
    psycopg = sys.modules.get("psycopg")
    return psycopg is not None and isinstance(connection, getattr(psycopg, class_name))


def _wrap_connection(database: Database, connection: Any) -> ExternalConnection:
    backend, description = database.backend, type(connection).__name__
    if callable(getattr(type(connection), "connection", None)) and hasattr(connection, "get_bind"):
        connection = connection.connection()  # a Session, or a proxy for one
    if isinstance(connection, sa.Connection):
        _check_backend(database, connection.dialect.name)
        return _SqlalchemyConnection(backend, connection)
    if hasattr(connection, "in_atomic_block"):  # `django.db.connection` is a proxy, so its class is no test
        _check_backend(database, connection.vendor)
        return _DjangoConnection(backend, connection)
    if is_psycopg_connection(connection, "Connection") or isinstance(connection, AsyncPsycopgBridge):
        _check_backend(database, "postgresql")
        return _PsycopgConnection(backend, connection)
    raise InvalidArgument(
        "connection must be a SQLAlchemy Connection or Session, a Django connection or a psycopg 3 "
        f"Connection, not {description}; an async connection needs an AsyncClient"
    )


def _check_backend(database: Database, backend_name: str) -> None:
    if backend_name != database.backend.name:
        raise InvalidArgument(f"connection must be on {database.masked_url}, not a {backend_name} database")


def _build_autocommit_error(suggestion: str) -> InvalidArgument:
    return InvalidArgument(
        f"connection is in AUTOCOMMIT mode, so it has no transaction to submit in; {suggestion}"
    )


class ExternalConnection(Connection):
    """A caller's connection. Its constructor rejects one whose statements would each commit separately."""

    def notify_on_commit(self, notification: Notification) -> None:
        """Only for SQLite. On PostgreSQL the NOTIFY is part of the transaction."""
        raise NotImplementedError


class _SqlalchemyConnection(ExternalConnection):
    def __init__(self, backend: Backend, connection: sa.Connection) -> None:
        super().__init__(backend)
        self._connection = connection
        if not connection.in_transaction():
            connection.begin()
        # A SQLite engine that emits its own BEGIN has the driver in autocommit too, yet is in a transaction.
        pool_proxy: Any = connection.connection
        is_in_transaction = getattr(pool_proxy.driver_connection, "in_transaction", False)
        dbapi_connection = pool_proxy.dbapi_connection
        if not is_in_transaction and connection.dialect.detect_autocommit_setting(dbapi_connection):
            raise _build_autocommit_error("omit the argument")

    def _execute(self, statement: sa.Executable, parameters: dict[str, Any]) -> list[Row]:
        result = self._connection.execute(statement, parameters)
        return [tuple(row) for row in result] if result.returns_rows else []

    def execute_many(self, statement: sa.Executable, parameter_sets: list[dict[str, Any]]) -> None:
        self._connection.execute(statement, parameter_sets)

    def notify_on_commit(self, notification: Notification) -> None:
        if self._connection not in _pending_notifications:
            # A new function each time, since SQLAlchemy ignores a listener that was registered before.
            listener = functools.partial(_schedule_notification, self.backend)
            sa.event.listen(self._connection, "commit", listener, once=True)
        _pending_notifications.setdefault(self._connection, Notification()).update(notification)


def _schedule_notification(backend: Backend, connection: sa.Connection) -> None:
    # The event fires before the commit, and SQLAlchemy has no after-commit event for a Connection.
    payload = _pending_notifications.pop(connection).dumps(_SENDER_ID)
    threading.Timer(_NOTIFY_DELAY_SECONDS, backend.notify_after_commit, [payload]).start()


@functools.cache
def _get_compiler(backend_name: str) -> StatementCompiler:
    """Django and psycopg both take `%s` placeholders."""
    dialect_class: Any = sqlite.dialect if backend_name == "sqlite" else PGDialect
    return StatementCompiler(dialect_class(paramstyle="format"))


class _DjangoConnection(ExternalConnection):
    """Uses Django's cursor, which checks the thread and the transaction, and raises Django's exceptions."""

    def __init__(self, backend: Backend, connection: Any) -> None:
        super().__init__(backend)
        self._connection, self._compiler = connection, _get_compiler(backend.name)
        if isinstance(backend, SqliteBackend):
            name = str(connection.settings_dict["NAME"])
            if not name.startswith("file:") and os.path.realpath(name) != str(backend.path):
                raise InvalidArgument(f"connection must be on {backend.path}, not on {name}")
        if connection.get_autocommit():
            raise _build_autocommit_error("submit inside transaction.atomic(), or omit the argument")

    def _execute(self, statement: sa.Executable, parameters: dict[str, Any]) -> list[Row]:
        compiled = self._compiler.compile_statement(statement)
        with self._connection.cursor() as cursor:
            cursor.execute(compiled.sql, compiled.bind_parameters(parameters))
            return [] if cursor.description is None else list(cursor.fetchall())

    def execute_many(self, statement: sa.Executable, parameter_sets: list[dict[str, Any]]) -> None:
        compiled = self._compiler.compile_statement(statement)
        with self._connection.cursor() as cursor:
            cursor.executemany(compiled.sql, list(map(compiled.bind_parameters, parameter_sets)))

    def notify_on_commit(self, notification: Notification) -> None:
        # Django has no commit hook under manual transaction management, so there the services' poll applies.
        if self._connection.in_atomic_block:
            payload = notification.dumps(_SENDER_ID)
            self._connection.on_commit(lambda: self.backend.notify_after_commit(payload))


class _PsycopgConnection(ExternalConnection):
    def __init__(self, backend: Backend, connection: Any) -> None:
        from psycopg.pq import TransactionStatus

        super().__init__(backend)
        self._connection = connection
        driver = connection.driver if isinstance(connection, AsyncPsycopgBridge) else connection
        if driver.autocommit and driver.info.transaction_status == TransactionStatus.IDLE:
            raise _build_autocommit_error("submit inside connection.transaction(), or omit the argument")
        if driver.pgconn.pipeline_status:
            raise InvalidArgument("connection is in pipeline mode; submit outside connection.pipeline()")

    def _execute(self, statement: sa.Executable, parameters: dict[str, Any]) -> list[Row]:
        import psycopg

        compiled = _get_compiler(self.backend.name).compile_statement(statement)
        values = compiled.bind_parameters(parameters)
        if isinstance(self._connection, AsyncPsycopgBridge):
            return self._connection.execute_from_thread(compiled.sql, values)
        # Not `connection.cursor()`, since the caller may have set other cursor and row factories.
        with psycopg.Cursor(self._connection, row_factory=psycopg.rows.tuple_row) as cursor:
            cursor.execute(compiled.sql, values)
            return [] if cursor.description is None else cursor.fetchall()


class AsyncPsycopgBridge:
    """Lets an AnyIO worker thread execute statements on a `psycopg.AsyncConnection`, until `close`."""

    def __init__(self, driver: Any) -> None:
        self.driver, self._is_closed = driver, False

    def close(self) -> None:
        """The thread of a cancelled call continues, and must not write after the caller's rollback."""
        self._is_closed = True

    def execute_from_thread(self, sql: str, values: list[Any]) -> list[Row]:
        import anyio.from_thread

        return anyio.from_thread.run(self._execute, sql, values)

    async def _execute(self, sql: str, values: list[Any]) -> list[Row]:
        import psycopg

        if self._is_closed:
            raise psycopg.InterfaceError("the submit was cancelled")
        async with psycopg.AsyncCursor(self.driver, row_factory=psycopg.rows.tuple_row) as cursor:
            await cursor.execute(sql, values)
            return [] if cursor.description is None else await cursor.fetchall()
