"""The interface for cancelling an engine's queries, and strategy lookup by URL."""

import functools
import importlib
import uuid
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar

import sqlalchemy
from sqlalchemy import URL, Connection, Engine, NullPool
from sqlalchemy.exc import NoSuchModuleError

from deferral.authoring.registry import Serializable
from deferral.model.errors import SetupError
from deferral.sql.urls import get_url, get_variable_name

# Maps a backend name to its strategy's module and the extra that installs its driver.
_BUILTIN_BACKENDS = {
    "postgresql": ("postgresql", "postgres"),
    "mysql": ("mysql", "mysql"),
    "mariadb": ("mysql", "mysql"),
    "sqlite": ("embedded", None),
    "duckdb": ("embedded", "duckdb"),
    "impala": ("impala", "impala"),
    "impala4": ("impala", "impala"),
    "redshift": ("redshift", "redshift"),
    "snowflake": ("snowflake", "snowflake"),
}

_strategy_classes: dict[str, type[CancelStrategy]] = {}


# `Serializable` makes an `Engine` load the module of a user-defined strategy, as it does for an operator.
class CancelStrategy(Serializable):
    """Cancels the queries of one connection. A subclass handles the URL schemes in its `backends`.

    Each connection has one instance. If the step's process dies, a new instance is built from `handle`,
    and only `cancel` is called on it. The base class is the fallback for engines without a strategy.
    """

    backends: ClassVar[Collection[str]] = ()
    # The timeout in seconds after which a cancel is reported as unconfirmed.
    patience: ClassVar[float] = 10
    # The execution options that make the driver stream rows instead of buffering the whole result.
    streaming: Mapping[str, Any] = {}
    # Whether the query deliberately outlives the connection, to be collected after a deferral.
    is_detached = False
    # The DBAPI connection. Set before `open` is called.
    driver: Any = None

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        backends = vars(cls).get("backends", ())
        for backend in [backends] if isinstance(backends, str) else backends:
            # Built-in strategies are imported lazily, and must not replace a user-defined one.
            if backend not in _strategy_classes or not cls.__module__.startswith("deferral."):
                _strategy_classes[backend] = cls

    def __init__(self, conn_id: str, handle: dict[str, Any] | None = None, *, url: URL | None = None) -> None:
        self.conn_id = conn_id
        self.url = url or get_url(conn_id)
        self.handle = handle or {"tag": f"deferral-{uuid.uuid4().hex}"}
        # Checkpoints `handle`, for a strategy that updates it with each statement.
        self.save_handle: Callable[[], None] = lambda: None

    @property
    def tag(self) -> str:
        """The globally unique identifier of this connection."""
        return str(self.handle["tag"])

    def open(self, connection: Connection, limit: int | None) -> None:
        """Tag the new connection, and add to `handle` the values that `cancel` needs to identify it.

        `limit` is the server-side statement timeout in seconds, or None for no timeout.
        """

    def is_resettable(self, statement: str) -> bool:
        """Whether a reset of the session would undo all the session state that `statement` sets."""
        return False

    def wrap_cursor(self, cursor: Any, options: Mapping[str, Any]) -> Any:
        """Return the cursor that executes one statement, from the DBAPI cursor and the execution options."""
        return cursor

    def interrupt(self) -> bool:
        """Cancel through the step's connection, from another thread. Return False if unsupported."""
        return False

    def cancel(self, force: bool) -> bool:
        """Request cancellation, and return whether a query was running. Retried until it returns False.

        With `force`, also terminate the session, even if it is idle, because it may hold locks.
        """
        raise NotImplementedError

    def close(self) -> None:
        """Called on the step's thread before its connection closes, never concurrently with `interrupt`."""

    @functools.cached_property
    def control(self) -> Connection:
        """A second connection, in autocommit mode, opened on first use."""
        return self.create_engine(autocommit=True).connect()

    def close_control_connection(self) -> None:
        if (control := vars(self).pop("control", None)) is not None:
            control.invalidate()

    def create_engine(self, *, autocommit: bool) -> Engine:
        options = {"isolation_level": "AUTOCOMMIT"} if autocommit else {}
        # NullPool: SQLAlchemy's pools neither reset a session nor exclude a cancel of its previous query.
        return sqlalchemy.create_engine(self.url, poolclass=NullPool, hide_parameters=True, **options)


class ResumableStrategy(CancelStrategy):
    """A strategy for an engine whose queries outlive their connection, so that the task can defer.

    Its cursors support two execution options. `DETACH_OPTION` submits the statement and checkpoints its
    "query_id" in `handle`. `COLLECT_OPTION` takes a query id, and fetches that query's result instead.
    """

    DETACH_OPTION = "deferral_detach"
    COLLECT_OPTION = "deferral_collect"

    def enable_session_keep_alive(self) -> None:
        """Called before connecting if the connection will close while its query is running."""

    def is_running(self, query_id: str) -> bool:
        raise NotImplementedError


class ReusableStrategy(CancelStrategy):
    """A strategy for an engine whose sessions can serve one query task after another."""

    def read_fingerprint(self, connection: Connection, previous_tag: str | None) -> object:
        """Return a value that changes if a new session would differ, or None if this one is not reusable.

        It is also None if the connection is lost, or if a cancel for `previous_tag` can still affect it.
        """
        raise NotImplementedError

    def reset_session(self) -> bool:
        """Discard the session's state, including its tag. Return False if that fails."""
        raise NotImplementedError


def get_strategy_class(conn_id: str) -> type[CancelStrategy]:
    backend = get_url(conn_id).get_backend_name()
    if backend not in _strategy_classes and backend in _BUILTIN_BACKENDS:
        importlib.import_module(f"deferral.sql.engines.{_BUILTIN_BACKENDS[backend][0]}")
    return _strategy_classes.get(backend, CancelStrategy)


@functools.lru_cache
def _import_driver(url: URL) -> None:
    sqlalchemy.create_engine(url, poolclass=NullPool)  # Does not connect.


def create_strategy(conn_id: str, handle: dict[str, Any] | None = None) -> CancelStrategy:
    url = get_url(conn_id)
    try:
        _import_driver(url)
    except (NoSuchModuleError, ImportError) as error:
        _, extra = _BUILTIN_BACKENDS.get(url.get_backend_name(), (None, None))
        suggestion = f'pip install ".[{extra}]"' if extra else "install its SQLAlchemy dialect"
        raise SetupError(
            f"${get_variable_name(conn_id)} needs a driver for {url.drivername}:// ({error}); {suggestion}"
        ) from None
    return get_strategy_class(conn_id)(conn_id, handle)
