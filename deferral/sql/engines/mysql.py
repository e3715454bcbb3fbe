"""The cancel strategy for MySQL and MariaDB."""

import contextlib
import datetime as dt
import functools
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, Engine, text
from sqlalchemy.exc import DBAPIError

from deferral.sql.cursors import CursorProxy
from deferral.sql.strategy import CancelStrategy

# A named lock identifies the session, and is released with it. Connection ids are reused after a restart,
# and the process list omits a statement's comment inside a stored procedure.
_FIND_SESSION_QUERY = text(
    "SELECT id, command FROM information_schema.processlist WHERE id = IS_USED_LOCK(:tag)"
)
# ER_NO_SUCH_THREAD and ER_NO_SUCH_QUERY.
_NOT_FOUND_ERROR_CODES = (1094, 1957)


class MySQL(CancelStrategy):
    backends = ("mysql", "mariadb")
    streaming = {"stream_results": True}  # noqa: RUF012

    def open(self, connection: Connection, limit: int | None) -> None:
        connection.execute(text("SELECT GET_LOCK(:tag, 0)"), {"tag": self.tag}).close()
        if limit is not None:
            is_mariadb = getattr(connection.dialect, "is_mariadb", False)
            variable_name = "max_statement_time" if is_mariadb else "max_execution_time"
            timeout = limit if is_mariadb else limit * 1000
            if not 0 < connection.exec_driver_sql(f"SELECT @@{variable_name}").scalar_one() <= timeout:
                connection.exec_driver_sql(f"SET SESSION {variable_name} = {timeout}")

    @staticmethod
    def tag_session(driver: Any, tag: str) -> bool:
        """Make `cancel` find a DBAPI connection that another library opened, unless another one has `tag`."""
        with contextlib.closing(driver.cursor()) as cursor:
            cursor.execute("SELECT GET_LOCK(%s, 0) AS is_acquired", (tag,))
            [row] = cursor.fetchall()
        return bool(row["is_acquired"] if isinstance(row, dict) else row[0])

    def wrap_cursor(self, cursor: Any, options: Mapping[str, Any]) -> Any:
        return _StreamingCursor(cursor) if options.get("stream_results") else cursor

    def create_engine(self, *, autocommit: bool) -> Engine:
        engine = super().create_engine(autocommit=autocommit)
        if self.url.get_driver_name() == "pymysql":
            vars(engine.dialect)["connect"] = _get_pymysql_connection_class()
        return engine

    def cancel(self, force: bool) -> bool:
        session = self.control.execute(_FIND_SESSION_QUERY, {"tag": self.tag}).first()
        if session is None or (session[1] == "Sleep" and not force):
            return False
        try:
            self.control.exec_driver_sql(f"KILL {'CONNECTION' if force else 'QUERY'} {int(session[0])}")
        except DBAPIError as error:
            if error.orig is None or error.orig.args[0] not in _NOT_FOUND_ERROR_CODES:
                raise
        return True

    def close(self) -> None:
        # PyMySQL's finalizers would read the remaining rows from the closed socket, and print tracebacks.
        if (result := getattr(self.driver, "_result", None)) is not None:
            result.unbuffered_active = result.has_next = False


@functools.cache
def _get_pymysql_connection_class() -> type:
    import pymysql  # type: ignore[import-untyped]

    class PyMySQLConnection(pymysql.Connection):  # type: ignore[misc]
        _default_ssl_context: Any = None

        def _create_ssl_ctx(self, options: Any) -> Any:
            """Share the default context: loading the system's certificates dominates the time to connect."""
            if options:
                return super()._create_ssl_ctx(options)
            if PyMySQLConnection._default_ssl_context is None:
                PyMySQLConnection._default_ssl_context = super()._create_ssl_ctx(options)
            return PyMySQLConnection._default_ssl_context

        def escape(self, value: Any, mapping: Any = None) -> Any:
            """PyMySQL drops a datetime's UTC offset, and the server reads a literal in the session's zone."""
            if isinstance(value, dt.datetime) and value.tzinfo is not None:
                utc_text = value.astimezone(dt.UTC).replace(tzinfo=None).isoformat(" ")
                return f"CONVERT_TZ('{utc_text}', '+00:00', @@session.time_zone)"
            return super().escape(value, mapping)

    return PyMySQLConnection


class _StreamingCursor(CursorProxy):
    """Raises a procedure's error after its first result set. During `close`, SQLAlchemy would only log it."""

    def fetchmany(self, *size: int) -> Any:
        if not (rows := self.cursor.fetchmany(*size)):
            while self.cursor.nextset() and self.cursor.description:
                while self.cursor.fetchmany(*size):
                    pass
        return rows
