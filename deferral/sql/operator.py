"""The operator that executes SQL statements, optionally deferring while each one runs."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, Unpack

from sqlalchemy import Connection

from deferral import BaseOperator, Context, InvalidArgument, TaskFailed
from deferral.authoring.operator import validate_integer
from deferral.authoring.options import OperatorOptions
from deferral.model import codec
from deferral.model.clock import SECOND, Duration, to_microseconds
from deferral.model.errors import UnstorableValue
from deferral.sql.cancellation import QueryHandle
from deferral.sql.connection import connect_with_strategy
from deferral.sql.rows import Batches, to_storable_value
from deferral.sql.statements import execute_statement, validate_parameters, validate_statements
from deferral.sql.strategy import ResumableStrategy, create_strategy, get_strategy_class
from deferral.sql.syntax import compile_prefix_pattern
from deferral.sql.trigger import QueryTrigger
from deferral.sql.urls import get_url, is_configured

_TIMEOUT_VARIABLE = "DEFERRAL_QUERY_TIMEOUT"
_SESSION_SCOPED_PATTERN = compile_prefix_pattern(
    r"(?:USE|SET|BEGIN(?:\s*;?\Z|\s+(?:WORK|TRANSACTION|NAME))|START\s+TRANSACTION|ALTER\s+SESSION"
    r"|CREATE\s+(?:OR\s+REPLACE\s+)?(?:LOCAL\s+|GLOBAL\s+)?(?:TEMP|TEMPORARY|VOLATILE))(?!\w)"
)


class SQLQueryOperator(BaseOperator):
    """Runs a statement, or a list in one transaction, and returns the last statement's columns and rows."""

    def __init__(
        self,
        *,
        conn_id: str,
        sql: str | Sequence[str],
        parameters: Mapping[str, Any] | None = None,
        max_rows: int | None = 10_000,
        autocommit: bool = False,
        reuse_connection: bool = True,
        deferrable: bool = False,
        poll_interval: Duration = 5,
        **kwargs: Unpack[OperatorOptions],
    ) -> None:
        if "execution_timeout" not in kwargs:
            kwargs["execution_timeout"] = _get_default_timeout()
        super().__init__(**kwargs)
        validate_statements(sql)
        validate_parameters(parameters)
        self.conn_id = conn_id
        self.sql = sql
        self.parameters = parameters
        self.max_rows = None if max_rows is None else validate_integer(max_rows, "max_rows", 0)
        self.autocommit = autocommit
        self.reuse_connection = reuse_connection
        self.deferrable = deferrable
        self.poll_interval = to_microseconds(poll_interval, "poll_interval") / SECOND
        # The submitting process may not have the URL, so `execute` validates again.
        if is_configured(conn_id) and deferrable and (error_message := self._get_deferrable_error()):
            raise InvalidArgument(error_message)

    def execute(self, context: Context) -> Any:
        if self.deferrable:
            if error_message := self._get_deferrable_error():
                raise TaskFailed(error_message)
            self._submit_and_defer(0)
        strategy = create_strategy(self.conn_id)
        *leading_statements, last_statement = statements = validate_statements(self.sql)
        allow_reuse = self.reuse_connection and all(map(strategy.is_resettable, statements))
        with connect_with_strategy(
            strategy, autocommit=self.autocommit, allow_reuse=allow_reuse
        ) as connection:
            for statement in leading_statements:
                self._execute_statement(connection, statement, strategy.streaming).discard_remaining()
            return self._build_result(self._execute_statement(connection, last_statement, strategy.streaming))

    def handle_rows(self, batches: Batches) -> Any:
        """Build the task's result from the last statement's rows. Override it to stream them."""
        rows: list[Any] = []
        for batch in batches:
            rows += map(to_storable_value, batch)
            if self.max_rows is not None and len(rows) > self.max_rows:
                raise TaskFailed(
                    f"the query returned more than max_rows={self.max_rows} rows; "
                    "add a LIMIT, raise max_rows, or override handle_rows to stream them"
                )
        return {"columns": batches.columns, "rows": rows}

    def _execute_statement(self, connection: Connection, sql: str, options: Mapping[str, Any]) -> Batches:
        return Batches(execute_statement(connection, sql, validate_parameters(self.parameters), options))

    def _build_result(self, batches: Batches) -> Any:
        result = self._call_method(self.handle_rows, batches)
        batches.discard_remaining()
        # Validated before the commit, so that an unstorable result rolls the transaction back.
        try:
            codec.encode(result, "the result", codec.MAX_RESULT_SIZE)
        except UnstorableValue as error:
            # A retry would repeat the statements and produce the same result.
            raise TaskFailed(str(error)) from error
        return result

    def _submit_and_defer(self, index: int) -> NoReturn:
        strategy = create_strategy(self.conn_id)
        assert isinstance(strategy, ResumableStrategy)
        strategy.enable_session_keep_alive()
        statement = validate_statements(self.sql)[index]
        with connect_with_strategy(strategy, autocommit=True) as connection:
            self._execute_statement(connection, statement, {ResumableStrategy.DETACH_OPTION: True})
        query_id = strategy.handle["query_id"]
        trigger = QueryTrigger(conn_id=self.conn_id, query_id=query_id, interval=self.poll_interval)
        kwargs = {"index": index, "handle": strategy.handle}
        self.defer(trigger=trigger, method_name="_collect", kwargs=kwargs)

    # Stored rows contain this method's name and its parameter names.
    def _collect(self, context: Context, event: Any, index: int, handle: dict[str, Any]) -> Any:
        context.disown(QueryHandle(conn_id=self.conn_id, handle=handle))
        statement, *remaining_statements = validate_statements(self.sql)[index:]
        options = {ResumableStrategy.COLLECT_OPTION: handle["query_id"]}
        with connect_with_strategy(create_strategy(self.conn_id), autocommit=True) as connection:
            batches = self._execute_statement(connection, statement, options)
            if not remaining_statements:
                return self._build_result(batches)
        self._submit_and_defer(index + 1)

    def _get_deferrable_error(self) -> str | None:
        if not issubclass(get_strategy_class(self.conn_id), ResumableStrategy):
            return (
                f"deferrable=True requires queries that outlive their connection, which conn_id "
                f'"{self.conn_id}" ({get_url(self.conn_id).get_backend_name()}) does not support; '
                "omit deferrable: a stop still cancels the query"
            )
        for statement in validate_statements(self.sql)[:-1]:
            if _SESSION_SCOPED_PATTERN.match(statement):
                return (
                    f"with deferrable=True each statement runs in a separate session, so {statement!r:.100} "
                    "would not affect the next one; put the setting in the URL, or omit deferrable"
                )
        return None


def _get_default_timeout() -> float | None:
    if not (env_value := os.environ.get(_TIMEOUT_VARIABLE, "").strip()):
        return None
    try:
        return to_microseconds(float(env_value), _TIMEOUT_VARIABLE) / SECOND
    except ValueError:
        raise InvalidArgument(
            f"${_TIMEOUT_VARIABLE} must be a number of seconds, zero or more, such as 3600, not {env_value!r}"
        ) from None
