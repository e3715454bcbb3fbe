"""The cancel strategy for Amazon Redshift."""

import uuid
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, text

from deferral.sql.cursors import TaggedCursor
from deferral.sql.strategy import CancelStrategy
from deferral.sql.syntax import compile_prefix_pattern

_STREAM_OPTION = "deferral_stream"
# The largest FETCH count that a single-node cluster accepts.
_MAX_FETCH_ROWS = 1000
# Matches by tag, because pids are reused and a restarted session gets a new pid.
_FIND_SESSIONS_QUERY = text("""
    SELECT DISTINCT session_id FROM sys_query_history
    WHERE trim(status) IN ('planning', 'queued', 'running', 'returning') AND query_text LIKE :pattern
""")
_READ_ONLY_PATTERN = compile_prefix_pattern(r"(?:SELECT|WITH)\b(?!.*\b(?:INTO|UPDATE|DELETE)\b)")
_DYNAMIC_RESULT_PATTERN = compile_prefix_pattern(r"(?:FETCH|EXECUTE)\b")


class Redshift(CancelStrategy):
    backends = ("redshift",)

    def open(self, connection: Connection, limit: int | None) -> None:
        self.handle["autocommit"] = bool(self.driver.autocommit)
        if not self.handle["autocommit"]:
            self.streaming = {_STREAM_OPTION: True}
        if limit is not None:
            current_timeout_ms = int(connection.exec_driver_sql("SHOW statement_timeout").scalar_one())
            if not 0 < current_timeout_ms <= limit * 1000:
                connection.exec_driver_sql(f"SET statement_timeout TO {limit * 1000}")

    def wrap_cursor(self, cursor: Any, options: Mapping[str, Any]) -> Any:
        cursor_class = _ServerSideCursor if options.get(_STREAM_OPTION) else _RedshiftCursor
        return cursor_class(cursor, f"/* {self.tag} */")

    def cancel(self, force: bool) -> bool:
        # pg_cancel_backend may not cancel a query inside a transaction block.
        function = "pg_cancel_backend" if self.handle["autocommit"] and not force else "pg_terminate_backend"
        pids = self.control.execute(_FIND_SESSIONS_QUERY, {"pattern": f"/* {self.tag} */%"}).scalars().all()
        for pid in pids:
            # A separate statement, because a leader-node function cannot be combined with a system view.
            self.control.exec_driver_sql(f"SELECT {function}({int(pid)})").close()
        return bool(pids)


class _RedshiftCursor(TaggedCursor):
    """redshift_connector caches a row description by statement text, and decodes later rows with it.

    The text of a FETCH or EXECUTE does not determine its columns, so each is made unique.
    """

    def execute(self, statement: str, *parameters: Any) -> None:
        if _DYNAMIC_RESULT_PATTERN.match(statement):
            statement = f"/* {uuid.uuid4().hex} */ {statement}"
        super().execute(statement, *parameters)


class _ServerSideCursor(_RedshiftCursor):
    """Fetches a SELECT through a server-side cursor, because the drivers buffer the whole result."""

    _cursor_name: str | None = None

    def execute(self, statement: str, *parameters: Any) -> None:
        if _READ_ONLY_PATTERN.match(statement) and not parameters:
            # A unique name, so that only this cursor's FETCH statements share a cached row description.
            self._cursor_name = f"deferral_{uuid.uuid4().hex}"
            super().execute(f"DECLARE {self._cursor_name} CURSOR FOR {statement}")
            self._fetch_batch()
        else:
            super().execute(statement, *parameters)

    def fetchmany(self, size: int) -> Any:
        rows = self.cursor.fetchmany(size)
        if self._cursor_name is not None and not rows:
            self._fetch_batch()
            if not (rows := self.cursor.fetchmany(size)):
                super().execute(f"CLOSE {self._cursor_name}")
                self._cursor_name = None
        return rows

    def _fetch_batch(self) -> None:
        self.cursor.execute(f"{self.comment} FETCH FORWARD {_MAX_FETCH_ROWS} FROM {self._cursor_name}")
