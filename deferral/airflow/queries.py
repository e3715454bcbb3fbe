"""Tags the sessions of Airflow's PostgreSQL and MySQL hooks, so that a stop cancels their queries."""

import asyncio
import contextlib
import copy
import functools
import importlib
import json
import uuid
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

import sqlalchemy
from airflow.providers.common.sql.hooks.sql import DbApiHook
from airflow.sdk import BaseHook
from airflow.sdk.exceptions import AirflowRescheduleException, AirflowSkipException, TaskDeferred

from deferral.airflow import cancels
from deferral.airflow.supervisor import install_supervisor_stub
from deferral.authoring.context import Context, OutsideWork
from deferral.model.errors import StepStopped
from deferral.sql.cancellation import Cancellation, get_unconfirmed_queries
from deferral.sql.engines.mysql import MySQL
from deferral.sql.engines.postgresql import PostgreSQL
from deferral.sql.strategy import CancelStrategy
from deferral.worker.cancellation import is_in_hook

# Maps the package of a DBAPI connection's class to its SQLAlchemy driver.
_DRIVER_NAMES = {
    "psycopg": "psycopg",
    "psycopg2": "psycopg2",
    "MySQLdb": "mysqldb",
    "mysql": "mysqlconnector",
}


class HookStrategy(CancelStrategy):
    """Opens its control connection with `connect_driver`, instead of from a URL in the environment."""

    def __init__(self, conn_id: str, handle: dict[str, Any], connect_driver: Callable[[], Any]) -> None:
        super().__init__(conn_id, handle, url=sqlalchemy.URL.create(next(iter(self.backends))))
        self._connect_driver = connect_driver

    def cancel(self, force: bool) -> bool:
        """After a cancel of only the query, the hook could commit, or send its next statement."""
        return super().cancel(force=True)

    def create_engine(self, *, autocommit: bool) -> sqlalchemy.Engine:
        driver = self._connect_driver()
        driver_name = _DRIVER_NAMES[type(driver).__module__.partition(".")[0]]
        self.url = self.url.set(drivername=f"{self.url.get_backend_name()}+{driver_name}")
        return sqlalchemy.create_engine(
            self.url, creator=lambda: driver, poolclass=sqlalchemy.NullPool, isolation_level="AUTOCOMMIT"
        )


class PostgreSQLHookStrategy(HookStrategy, PostgreSQL):
    pass


class MySQLHookStrategy(HookStrategy, MySQL):
    pass


class _Backend(NamedTuple):
    hook_module: str
    hook_class_name: str
    database_argument: str
    strategy_class: type[PostgreSQLHookStrategy | MySQLHookStrategy]


# Keyed by Airflow's connection type.
_BACKENDS = {
    "postgres": _Backend(
        "airflow.providers.postgres.hooks.postgres", "PostgresHook", "database", PostgreSQLHookStrategy
    ),
    "mysql": _Backend("airflow.providers.mysql.hooks.mysql", "MySqlHook", "schema", MySQLHookStrategy),
}


class HookQueryHandle(OutsideWork):
    """Cancels the queries of the sessions that have the tag in `handle`."""

    # The hook that opened the sessions, if this process has it. Its settings may differ from the default.
    hook: Any = None

    def __init__(self, *, conn_id: str, handle: dict[str, Any]) -> None:
        self.conn_id, self.handle = conn_id, handle

    def stop(self) -> None:
        cancels.record_query_cancel()
        self.cancel_queries()

    def cancel_queries(self) -> None:
        strategy_class = _BACKENDS[self.handle["conn_type"]].strategy_class
        Cancellation(strategy_class(self.conn_id, self.handle, self._connect_driver)).run()

    def _connect_driver(self) -> Any:
        """Connect through the hook, which implements IAM tokens, TLS options and the choice of driver."""
        backend = _BACKENDS[self.handle["conn_type"]]
        if self.hook is None:
            install_supervisor_stub()
            hook_class = getattr(importlib.import_module(backend.hook_module), backend.hook_class_name)
            hook = hook_class(self.conn_id, **{backend.database_argument: self.handle["database"]})
        else:
            hook = copy.copy(self.hook)
        # SQLAlchemy requires the driver's default cursor, which returns tuples.
        extra = {name: value for name, value in hook.connection.extra_dejson.items() if name != "cursor"}
        hook._connection = copy.copy(hook.connection)
        hook._connection.extra = json.dumps(extra)
        with _session_tagger.set(None):
            return hook.get_conn()


class TriggerQueryHandle(HookQueryHandle):
    """Confirms in the stop step that a trigger's query has ended, even if its triggerer has died."""

    ends_with_wait = True


class _StepSessionTagger:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.handles: list[HookQueryHandle] = []

    def tag_session(self, hook: Any, driver: Any) -> None:
        """Successive sessions of a hook share a tag, since each new handle costs a checkpoint."""
        conn_id, target = hook.get_conn_id(), _get_target(hook)
        tag_driver = functools.partial(_get_strategy_class(hook).tag_session, driver)
        if not any(
            work.conn_id == conn_id
            and target.items() <= work.handle.items()
            and tag_driver(work.handle["tag"])
            for work in self.handles
        ):
            for query in get_unconfirmed_queries().values():
                if query["conn_id"] == conn_id and "conn_type" in query["handle"]:
                    HookQueryHandle(**query).cancel_queries()
            work = _create_handle(hook, f"deferral-{uuid.uuid4().hex}")
            tag_driver(work.handle["tag"])
            self.handles.append(work)
            self._context.own(work)
        # An earlier cancel did not find this session.
        self._context.raise_if_stopped()


class TriggerSessionTagger:
    """Tags the sessions that one run of a trigger opens. Its threads outlive a cancellation of the run."""

    def __init__(self, tag: str) -> None:
        self._tag = tag
        # After a triggerer restart, the cancel of this run must not reach the session of the next run.
        self._run_tag = f"{tag}.{uuid.uuid4().hex[:12]}"
        self._work: HookQueryHandle | None = None
        self._is_closed = False

    def activate(self) -> None:
        _session_tagger.set(self)

    def tag_session(self, hook: Any, driver: Any) -> None:
        tag_driver = functools.partial(_get_strategy_class(hook).tag_session, driver)
        # On MySQL, the session of a triggerer that has died may still hold the tag.
        while not (self._is_closed or tag_driver(self._tag)):
            _create_handle(hook, self._tag).cancel_queries()
        tag_driver(self._run_tag)
        # Set before the check: either this thread reads the flag, or `cancel_queries` reads the handle.
        self._work = _create_handle(hook, self._run_tag)
        if self._is_closed:
            raise StepStopped("the trigger has ended")

    async def cancel_queries(self) -> None:
        self._is_closed = True
        if self._work is not None:
            await asyncio.to_thread(self._work.cancel_queries)


_session_tagger: ContextVar[_StepSessionTagger | TriggerSessionTagger | None] = ContextVar("session_tagger")
# A step's threads do not inherit context variables, so they use this.
_step_taggers: list[_StepSessionTagger] = []


@contextlib.contextmanager
def track_step_queries(context: Context) -> Iterator[None]:
    """Own the sessions that the block opens. After an error, they stay owned for the kill hooks."""
    _step_taggers.append(tagger := _StepSessionTagger(context))
    has_failed = False
    try:
        yield
    except BaseException as error:
        has_failed = not isinstance(error, TaskDeferred | AirflowRescheduleException | AirflowSkipException)
        raise
    finally:
        _step_taggers.remove(tagger)
        if not has_failed:
            for work in tagger.handles:
                context.disown(work)


def own_trigger_queries(context: Context, trigger: Any, tag: str) -> None:
    """`trigger` is a `SQLExecuteQueryTrigger`."""
    hook = BaseHook.get_connection(trigger.conn_id).get_hook(hook_params=trigger.hook_params)
    if _find_conn_type(type(hook)) is not None:
        context.own(TriggerQueryHandle(conn_id=trigger.conn_id, handle=_get_target(hook) | {"tag": tag}))


def _create_handle(hook: Any, tag: str) -> HookQueryHandle:
    work = HookQueryHandle(conn_id=hook.get_conn_id(), handle=_get_target(hook) | {"tag": tag})
    work.hook = hook
    return work


def _get_strategy_class(hook: Any) -> type[PostgreSQLHookStrategy | MySQLHookStrategy]:
    return _BACKENDS[_get_target(hook)["conn_type"]].strategy_class


def _get_target(hook: Any) -> dict[str, Any]:
    conn_type = str(_find_conn_type(type(hook)))
    return {"conn_type": conn_type, "database": getattr(hook, _BACKENDS[conn_type].database_argument, None)}


def _find_conn_type(hook_class: type) -> str | None:
    base_names = {(base.__module__, base.__name__) for base in hook_class.__mro__}
    return next((conn_type for conn_type, backend in _BACKENDS.items() if backend[:2] in base_names), None)


def _tag_session(hook: Any, driver: Any) -> None:
    tagger = _session_tagger.get(_step_taggers[-1] if _step_taggers else None)
    if tagger is None or is_in_hook.get():
        return
    try:
        tagger.tag_session(hook, driver)
    except BaseException:
        driver.close()
        raise


def _patch_hook_class(hook_class: Any) -> None:
    if not any((hook_class.__module__, hook_class.__name__) == backend[:2] for backend in _BACKENDS.values()):
        return
    get_conn: Callable[..., Any] = hook_class.get_conn
    get_engine: Callable[..., Any] = hook_class.get_sqlalchemy_engine

    @functools.wraps(get_conn)
    def get_tagged_conn(hook: Any) -> Any:
        _tag_session(hook, driver := get_conn(hook))
        return driver

    @functools.wraps(get_engine)
    def get_tagging_engine(hook: Any, *args: Any, **kwargs: Any) -> Any:
        engine = get_engine(hook, *args, **kwargs)
        sqlalchemy.event.listen(engine, "connect", lambda driver, _record: _tag_session(hook, driver))
        return engine

    hook_class.get_conn, hook_class.get_sqlalchemy_engine = get_tagged_conn, get_tagging_engine


def _patch_hook_classes() -> None:
    """Airflow imports a hook's module on first use, so classes that are defined later are patched too."""

    def init_subclass(hook_class: Any, /, **kwargs: Any) -> None:
        super(DbApiHook, hook_class).__init_subclass__(**kwargs)
        _patch_hook_class(hook_class)

    DbApiHook.__init_subclass__ = classmethod(init_subclass)
    for hook_class in DbApiHook.__subclasses__():
        _patch_hook_class(hook_class)


_patch_hook_classes()
