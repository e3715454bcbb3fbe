"""The cancel strategy for Snowflake."""

import contextlib
import time
from collections.abc import Mapping
from typing import Any

from snowflake.connector import OperationalError
from sqlalchemy import Connection, text
from sqlalchemy.exc import DBAPIError

from deferral.sql.context import get_step_context
from deferral.sql.cursors import CursorProxy
from deferral.sql.strategy import ResumableStrategy
from deferral.sql.syntax import compile_prefix_pattern
from deferral.triggers.polling import ERROR_TIMEOUT_SECONDS

_INITIAL_POLL_INTERVAL_SECONDS = 0.02
_MAX_POLL_INTERVAL_SECONDS = 2.0
_TIMEOUT_PARAMETER = "STATEMENT_TIMEOUT_IN_SECONDS"
# The driver executes file transfers on the client, so they cannot be submitted asynchronously.
_FILE_TRANSFER_PATTERN = compile_prefix_pattern(r"(?:PUT|GET)\b")
_RUNNING_QUERIES_TEMPLATE = """
    SELECT query_id FROM TABLE(snowflake.information_schema.query_history_by_session(session_id => {}))
    WHERE upper(execution_status) IN ('RESUMING_WAREHOUSE', 'RUNNING', 'QUEUED', 'BLOCKED')
"""


class QueryStatusUnavailable(Exception):
    """Snowflake reported NO_DATA: the query is not registered yet, or its id is unknown."""


class Snowflake(ResumableStrategy):
    """Cancels by query id, or by session id until the submit response provides the query id."""

    backends = ("snowflake",)

    _is_session_aborted = False

    def __init__(self, conn_id: str, handle: dict[str, Any] | None = None) -> None:
        super().__init__(conn_id, handle)
        # Auto-detection may skip the logout while a query runs, which would leave its transaction open.
        self.url = self.url.update_query_dict({"enable_server_session_keep_alive_auto_detection": "false"})

    def open(self, connection: Connection, limit: int | None) -> None:
        self.handle.update(session=int(self.driver.session_id), query_id=None)
        # Every statement is submitted asynchronously. Where the account or user sets this parameter to TRUE,
        # Snowflake aborts such a query after five minutes.
        connection.exec_driver_sql("ALTER SESSION SET ABORT_DETACHED_QUERY = FALSE").close()
        if limit is not None:
            setting = connection.exec_driver_sql(f"SHOW PARAMETERS LIKE '{_TIMEOUT_PARAMETER}'").one()
            if not 0 < int(setting.value) <= limit:
                connection.exec_driver_sql(f"ALTER SESSION SET {_TIMEOUT_PARAMETER} = {limit}").close()

    def wrap_cursor(self, cursor: Any, options: Mapping[str, Any]) -> Any:
        return _PollingCursor(cursor, self, options)

    def enable_session_keep_alive(self) -> None:
        # A logout would abort the query, and the driver does not reliably detect a running query.
        self.url = self.url.update_query_dict({"server_session_keep_alive": "true"})

    def is_running(self, query_id: str) -> bool:
        return _is_query_running(self.control.connection.driver_connection, query_id)

    def cancel(self, force: bool) -> bool:
        # A cancel leaves the transaction open, and an aborted session's queries keep running.
        is_running = self._cancel_query()
        if force and not self._is_session_aborted:
            self._abort_session()
            self._is_session_aborted = True
        return is_running

    def _cancel_query(self) -> bool:
        """Cancel by query id, or by session if the id has no status. Return whether a query was running."""
        if (query_id := self.handle["query_id"]) is not None:
            with contextlib.suppress(QueryStatusUnavailable):
                if is_running := self.is_running(query_id):
                    self.control.execute(text("SELECT SYSTEM$CANCEL_QUERY(:id)"), {"id": query_id}).close()
                return is_running
        session_id = int(self.handle["session"])
        self.control.exec_driver_sql(f"SELECT SYSTEM$CANCEL_ALL_QUERIES({session_id})").close()
        return bool(self.control.exec_driver_sql(_RUNNING_QUERIES_TEMPLATE.format(session_id)).all())

    def _abort_session(self) -> None:
        session_id = int(self.handle["session"])
        try:
            self.control.exec_driver_sql(f"SELECT SYSTEM$ABORT_SESSION({session_id})").close()
        except DBAPIError:
            # The session may have ended already. The error matters only if its transaction is still open.
            transactions = self.control.exec_driver_sql("SHOW TRANSACTIONS").all()
            if any(int(transaction.session) == session_id for transaction in transactions):
                raise

    def set_query_id(self, query_id: str | None) -> None:
        if query_id != self.handle["query_id"]:
            self.handle["query_id"] = query_id
            self.save_handle()


def _is_query_running(driver: Any, query_id: str) -> bool:
    status = driver.get_query_status(query_id)
    if status.name == "NO_DATA":
        # The driver treats NO_DATA as running, so polling an unknown id would never terminate.
        raise QueryStatusUnavailable(f"Snowflake returned status NO_DATA for query {query_id}")
    # The driver treats ABORTING and RESTARTED as terminal.
    return bool(driver.is_still_running(status)) or status.name in ("ABORTING", "RESTARTED")


class _PollingCursor(CursorProxy):
    def __init__(self, cursor: Any, strategy: Snowflake, options: Mapping[str, Any]) -> None:
        super().__init__(cursor)
        self._strategy, self._options = strategy, options
        self._context = get_step_context()

    def execute(self, statement: str, *parameters: Any) -> None:
        should_detach = self._options.get(ResumableStrategy.DETACH_OPTION)
        if (query_id := self._options.get(ResumableStrategy.COLLECT_OPTION)) is not None:
            self._strategy.set_query_id(query_id)
        elif _FILE_TRANSFER_PATTERN.match(statement) and not should_detach:
            self._strategy.set_query_id(None)
            self.cursor.execute(statement, *parameters)
            return
        else:
            query_id = self._submit_statement(statement, *parameters)
            if should_detach:
                self._strategy.is_detached = True
                return
            self._wait_for_query(query_id)
        self.cursor.connection.get_query_status_throw_if_error(query_id)
        self.cursor.query_result(query_id)

    def executemany(self, statement: str, parameters: Any) -> None:
        self._strategy.set_query_id(None)
        self.cursor.executemany(statement, parameters)

    def _submit_statement(self, statement: str, *parameters: Any) -> str:
        self._strategy.set_query_id(None)
        self._context.raise_if_stopped()
        with self._context.shield():
            try:
                query_id: str = self.cursor.execute_async(statement, *parameters)["queryId"]
            except OperationalError as error:
                raise ConnectionError(f"no response to the submission of {statement}") from error
            self._strategy.set_query_id(query_id)
            self._context.note(query_id=query_id)
        return query_id

    def _wait_for_query(self, query_id: str) -> None:
        delay_seconds, error_seconds = _INITIAL_POLL_INTERVAL_SECONDS, 0.0
        while True:
            self._context.raise_if_stopped()
            try:
                if not _is_query_running(self.cursor.connection, query_id):
                    return
                error_seconds = 0
            except Exception as error:
                if error_seconds >= ERROR_TIMEOUT_SECONDS:
                    # Not a DBAPI error, which would be treated as a failure of the query itself.
                    raise ConnectionError(
                        f"query {query_id} had no status for {ERROR_TIMEOUT_SECONDS} s: {error}"
                    ) from error
                error_seconds += delay_seconds
            time.sleep(delay_seconds)
            delay_seconds = min(delay_seconds * 1.5, _MAX_POLL_INTERVAL_SECONDS)
