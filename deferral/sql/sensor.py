"""The sensor that repeats a SQL query until it returns a true value."""

from collections.abc import Mapping
from typing import Any, Unpack

from deferral import BaseSensorOperator, Context, PokeReturnValue
from deferral.authoring.options import SensorOptions
from deferral.sql.connection import connect_with_strategy
from deferral.sql.rows import Batches, to_storable_value
from deferral.sql.statements import execute_statement, validate_parameters, validate_statement
from deferral.sql.strategy import create_strategy
from deferral.sql.urls import get_variable_name

# The false values of engines that have no boolean type. b"\x00" is MySQL's BIT(1).
_FALSE_VALUES = ("0", "f", "false", b"\x00")


class SQLSensor(BaseSensorOperator):
    """Waits until the first cell that `sql` returns is true, and returns that cell."""

    def __init__(
        self,
        *,
        conn_id: str,
        sql: str,
        parameters: Mapping[str, Any] | None = None,
        reuse_connection: bool = True,
        **kwargs: Unpack[SensorOptions],
    ) -> None:
        super().__init__(**kwargs)
        get_variable_name(conn_id)  # Validates conn_id.
        self.conn_id = conn_id
        self.sql = validate_statement(sql)
        self.parameters = validate_parameters(parameters)
        self.reuse_connection = reuse_connection

    def poke(self, context: Context) -> PokeReturnValue:
        strategy = create_strategy(self.conn_id)
        allow_reuse = self.reuse_connection and strategy.is_resettable(self.sql)
        with connect_with_strategy(strategy, autocommit=False, allow_reuse=allow_reuse) as connection:
            batches = Batches(execute_statement(connection, self.sql, self.parameters, strategy.streaming))
            cell = to_storable_value(next(batches, [[None]])[0][0])
            batches.discard_remaining()
        is_false = not cell or (cell.strip().lower() if isinstance(cell, str) else cell) in _FALSE_VALUES
        return PokeReturnValue(not is_false, cell)
