"""The cancel strategy for Apache Impala.

A Thrift connection is not thread-safe, and an interrupt during a call corrupts it. Each call is therefore
shielded, the step checks for a stop between calls, and the step's thread sends the cancel.
"""

import datetime as dt
import functools
import math
import numbers
import threading
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

from impala._thrift_gen.TCLIService import ttypes as hs2
from impala.error import HiveServer2Error, OperationalError, ProgrammingError
from impala.hiveserver2 import HiveServer2Cursor
from sqlalchemy import Connection, Engine, event

from deferral.sql.context import get_step_context
from deferral.sql.strategy import CancelStrategy

# If the step's thread sends no cancel within this timeout, the control connection closes the session.
_STEP_CANCEL_TIMEOUT_SECONDS = 5
_EXTERNALLY_TERMINATED_STATES = (hs2.TOperationState.CANCELED_STATE, hs2.TOperationState.CLOSED_STATE)


class Impala(CancelStrategy):
    backends = ("impala", "impala4")

    _close_event: threading.Event | None = None
    _is_session_closed = False

    def create_engine(self, *, autocommit: bool) -> Engine:
        """Ignore `autocommit`: Impala has no transactions, and its dialect has no isolation levels."""
        return super().create_engine(autocommit=False)

    def open(self, connection: Connection, limit: int | None) -> None:
        driver = self.driver
        driver.service.client = _ShieldedClient(driver.service.client)
        # impyla opens a session per cursor. A shared session provides a handle before the first statement,
        # and preserves the effects of SET and USE.
        self._session_cursor = driver.cursor()
        self._active_cursors: set[_SharedSessionCursor] = set()
        session = self._session_cursor.session
        driver.cursor = lambda configuration=None: _SharedSessionCursor(
            session, configuration, self._active_cursors
        )
        self.handle.update(session=session.handle.sessionId.guid, secret=session.handle.sessionId.secret)
        self._close_event = threading.Event()
        event.listen(connection, "before_cursor_execute", _unescape_percent_signs, retval=True, named=True)
        if limit is not None and not 0 < int((session.config or {}).get("EXEC_TIME_LIMIT_S") or 0) <= limit:
            connection.exec_driver_sql(f"SET EXEC_TIME_LIMIT_S={limit}").close()

    def close(self) -> None:
        assert self._close_event is not None
        try:
            for cursor in self._active_cursors:
                cursor.cancel_operation(reset_state=False)
            self._session_cursor.close()
            self._is_session_closed = True
        finally:
            # Otherwise the cursor's finalizer would reopen the connection.
            self._session_cursor._closed = True
            self._close_event.set()

    def cancel(self, force: bool) -> bool:
        """Return False: CloseSession terminates the queries synchronously and reports no count."""
        if self._close_event is not None:
            self._close_event.wait(_STEP_CANCEL_TIMEOUT_SECONDS)
        if not self._is_session_closed:
            session = hs2.TSessionHandle(hs2.THandleIdentifier(self.handle["session"], self.handle["secret"]))
            driver: Any = self.control.connection.driver_connection
            try:
                driver.service._rpc("CloseSession", hs2.TCloseSessionReq(session))
            except HiveServer2Error as error:
                if "invalid session id" not in str(error).lower():
                    raise
            self._is_session_closed = True
        return False


def _unescape_percent_signs(statement: str, parameters: Any, context: Any, **_: object) -> tuple[str, Any]:
    """SQLAlchemy compiles % to %%, and impyla unescapes it only if there are parameters."""
    if not parameters and getattr(context, "compiled", None) is not None:
        statement = statement.replace("%%", "%")
    return statement, parameters


class _ShieldedClient:
    """Checks for a stop around each Thrift call, including those in impyla's poll and fetch loops."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._context = get_step_context()

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._client, name)
        return functools.partial(self._call_shielded, attribute) if callable(attribute) else attribute

    def _call_shielded(self, method: Callable[[Any], Any], request: Any) -> Any:
        self._context.raise_if_stopped()
        with self._context.shield():
            response = method(request)
        self._context.raise_if_stopped()
        # impyla would treat these states as a successful completion.
        if getattr(response, "operationState", None) in _EXTERNALLY_TERMINATED_STATES:
            raise OperationalError(response.errorMessage or "the query was cancelled on the server")
        return response


@dataclass(frozen=True)
class _RawLiteral:
    """SQL text that impyla interpolates unquoted, because it is not a `str`."""

    sql: str

    def __str__(self) -> str:
        return self.sql


def _convert_parameter(name: str | int, value: object) -> object:
    """Convert a parameter to a safe literal. impyla quotes only strings and dates, and inlines the rest."""
    if isinstance(value, dt.datetime) and value.tzinfo is not None:
        # A TIMESTAMP has no time zone, and Impala ignores the offset in a literal.
        return value.astimezone(dt.UTC).replace(tzinfo=None)
    if value is None or isinstance(value, str | bool | dt.date):
        return value
    if isinstance(value, UUID | dt.time | PurePath):
        return str(value)
    if isinstance(value, numbers.Integral):
        sql = str(int(value))
    elif isinstance(value, numbers.Real):
        sql = str(float(value)) if math.isfinite(value) else f"CAST('{float(value)}' AS DOUBLE)"
    elif isinstance(value, Decimal) and value.is_finite():
        sql = format(value, "f")
    else:
        # A DBAPI error, because `call_driver` assumes that any other exception leaves a query running.
        raise ProgrammingError(
            f"Impala has no literal for parameter {name!r}, of type {type(value).__name__}; pass text, "
            "a finite number, a bool, a date, a time, a UUID, a path or None, "
            "and bytes as value.hex() to unhex(:name)"
        )
    # The space prevents a preceding minus sign from forming the comment marker "--".
    return _RawLiteral(f" {sql}" if sql.startswith("-") else sql)


class _SharedSessionCursor(HiveServer2Cursor):  # type: ignore[misc]
    """A cursor on a shared session, which it does not close."""

    def __init__(
        self, session: Any, configuration: dict[str, str] | None, active_cursors: set[_SharedSessionCursor]
    ) -> None:
        super().__init__(session)
        self._configuration = configuration or {}
        self._active_cursors = active_cursors

    def execute_async(self, operation: str, parameters: Any = None, configuration: Any = None) -> None:
        if isinstance(parameters, dict):
            parameters = {name: _convert_parameter(name, value) for name, value in parameters.items()}
        elif isinstance(parameters, list | tuple):
            parameters = [_convert_parameter(position, value) for position, value in enumerate(parameters, 1)]
        if parameters and isinstance(parameters, dict) and "%(" in operation:
            # impyla would parse the ":mm" in 'HH:mm' as a parameter.
            operation = operation.replace(":", "%(deferral_colon)s")
            parameters = {**parameters, "deferral_colon": _RawLiteral(":")}
        # Shielded, so that a stop cannot raise before the cursor has stored the operation handle.
        with get_step_context().shield():
            self._active_cursors.add(self)
            super().execute_async(operation, parameters, {**self._configuration, **(configuration or {})})

    def close(self) -> None:
        self.close_operation()
        self._active_cursors.discard(self)

    def __del__(self) -> None:
        """Override impyla's finalizer, which would close the shared session."""
