"""The interfaces that each database backend implements."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from deferral.store.expressions import Expression, to_json

type Row = tuple[Any, ...]
type Insert = postgresql.Insert | sqlite.Insert
type Writes = dict[BulkStatement, list[Row]]


class BulkStatement(NamedTuple):
    """An insert or update of many rows. The `columns` of an update include the primary key."""

    operation: Literal["insert", "insert_or_ignore", "upsert", "update"]
    table: sa.Table
    columns: tuple[str, ...]

    def build_update(self, values: dict[str, Expression]) -> sa.Update:
        primary_key = self.table.primary_key.columns
        update = self.table.update().where(*(column == values[column.name] for column in primary_key))
        return update.values({name: value for name, value in values.items() if name not in primary_key})

    def add_conflict_clause(self, insert: Insert) -> Insert:
        if self.operation == "upsert":
            primary_key = self.table.primary_key.columns
            changes = {column.name: column for column in insert.excluded if column.name not in primary_key}
            return insert.on_conflict_do_update(index_elements=list(primary_key), set_=changes)
        return insert.on_conflict_do_nothing() if self.operation == "insert_or_ignore" else insert


class Listener(Protocol):
    def fileno(self) -> int: ...
    def read_payloads(self) -> list[str]:
        """Return the received payloads. Raises `OSError` after a disconnect."""

    def close(self) -> None: ...


class Connection(ABC):
    """Executes SQLAlchemy Core statements. Keyword arguments are the values of their `bindparam`s."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend

    def fetch_all(self, statement: sa.Executable, /, **parameters: Any) -> list[Row]:
        """Return all rows. A list parameter is bound as a JSON array, for `is_in`."""
        for name, value in parameters.items():
            if type(value) is list:
                parameters[name] = to_json(value)
        return self._execute(statement, parameters)

    def fetch_column(self, statement: sa.Executable, /, **parameters: Any) -> list[Any]:
        return [row[0] for row in self.fetch_all(statement, **parameters)]

    def fetch_scalar(self, statement: sa.Executable, /, **parameters: Any) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        rows = self.fetch_all(statement, **parameters)
        return rows[0][0] if rows else None

    def execute(self, statement: sa.Executable, /, **parameters: Any) -> None:
        self.fetch_all(statement, **parameters)

    def execute_many(self, statement: sa.Executable, parameter_sets: list[dict[str, Any]]) -> None:
        for parameters in parameter_sets:
            self._execute(statement, parameters)

    @abstractmethod
    def _execute(self, statement: sa.Executable, parameters: dict[str, Any]) -> list[Row]: ...


class PooledConnection(Connection):
    """A connection from the backend's pool. It executes compiled statements on the driver's cursor."""

    @abstractmethod
    def begin(self) -> None: ...

    @abstractmethod
    def commit(self) -> None:
        """Raises `CommitOutcomeUnknown` if the connection is lost before the server's response."""

    @abstractmethod
    def roll_back(self) -> None:
        """Raises the driver's error if the connection is unusable."""


class CommitOutcomeUnknown(Exception):
    """The connection was lost during a commit. `__cause__` is the driver's error."""


class Backend(ABC):
    name: str
    engine: sa.Engine
    build_insert: Callable[[sa.Table], Insert]  # the dialect's `insert`, which supports ON CONFLICT
    driver_error: type[Exception]  # the base class of the driver's exceptions
    # No retry can fix these. They propagate unwrapped and terminate a service, which releases its claims.
    permanent_errors: tuple[type[Exception], ...]
    warnings: tuple[str, ...] = ()  # known defects of this process's database library

    @abstractmethod
    def wrap_connection(self, pool_proxy: Any) -> PooledConnection:
        """Wrap `pool_proxy`, a raw connection from the pool of `engine`."""

    @abstractmethod
    def write_rows(self, connection: Connection, writes: Writes, payload: str | None = None) -> None:
        """Execute `writes` in any order. A backend with transactional notifications also sends `payload`."""

    @abstractmethod
    def notify_after_commit(self, payload: str) -> None:
        """Send `payload`, unless `write_rows` has sent it."""

    @abstractmethod
    def create_listener(self) -> Listener | None:
        """Return a new listener, or None if notifications are unavailable."""

    @abstractmethod
    def allocate_task_ids(self, connection: Connection, count: int) -> Sequence[int]:
        """Return ascending ids that are never reused."""

    @abstractmethod
    def lock_names(self, connection: Connection, names: list[str]) -> None:
        """Acquire an exclusive lock on each name until the transaction ends."""

    @abstractmethod
    def read_server_time(self, connection: Connection) -> int | None:
        """Return the server's timestamp, or None if the database uses this host's clock."""

    @abstractmethod
    def is_contention(self, error: BaseException) -> bool:
        """Whether `error` is a conflict with another transaction, which an immediate retry can resolve."""

    @abstractmethod
    def has_table(self, connection: Connection, name: str) -> bool: ...
