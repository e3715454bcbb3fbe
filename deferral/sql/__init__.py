"""SQL operators and connections whose queries are cancelled on the warehouse when their task stops."""

from deferral.sql.cancellation import CancelNotConfirmed
from deferral.sql.connection import connect
from deferral.sql.operator import SQLQueryOperator
from deferral.sql.preload import preload_drivers as _preload_drivers
from deferral.sql.rows import Batches
from deferral.sql.sensor import SQLSensor
from deferral.sql.strategy import CancelStrategy

__all__ = ["Batches", "CancelNotConfirmed", "CancelStrategy", "SQLQueryOperator", "SQLSensor", "connect"]

_preload_drivers()
