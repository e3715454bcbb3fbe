"""PostgreSQL, connected directly or through a pooler in transaction mode."""

import contextlib
import functools
import itertools
import os
import socket
import weakref
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql
from sqlalchemy.dialects.postgresql.base import PGDialect

from deferral.model.errors import SetupError
from deferral.store.backends.base import (
    Backend,
    BulkStatement,
    CommitOutcomeUnknown,
    Connection,
    Listener,
    PooledConnection,
    Row,
    Writes,
)
from deferral.store.backends.compiler import StatementCompiler
from deferral.store.expressions import ONE, ZERO, Expression, bind_jsonb, to_json

try:
    import psycopg
    from psycopg.types.numeric import Int8Dumper
except ImportError:
    raise SetupError('PostgreSQL needs the psycopg package: install the "postgres" extra') from None

_CHANNEL = "deferral"
_READ_ONLY_MESSAGE = "session is read-only"  # libpq's wording
_MAX_PREPARED_STATEMENTS = 512
# The server limits a message to 1 GiB, and copies each array several times.
_MAX_PARAMETER_LENGTH = 32 * 1024 * 1024
# An unresponsive server or network must raise an error well before a lease expires.
_CONNECTION_OPTIONS = {
    "application_name": "deferral",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "10000",
    "target_session_attrs": "read-write",
}
# Every statement has an index. These settings prevent cached plans that suit only a small table.
_PLANNER_SETTINGS = {
    **dict.fromkeys(("enable_seqscan", "enable_bitmapscan", "enable_hashjoin", "enable_mergejoin"), "off"),
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
    "plan_cache_mode": "force_generic_plan",
}

# The placeholders of `psycopg.RawCursor`, which does not parse the statement on each execution.
_COMPILER = StatementCompiler(PGDialect(paramstyle="numeric_dollar"))  # type: ignore[no-untyped-call]
_DESCRIBE_SESSION = sa.select(
    sa.func.pg_backend_pid(),
    sa.extract("epoch", sa.func.pg_postmaster_start_time()),
    sa.func.current_setting("transaction_read_only") == "on",
)
_SELECT_TIME = sa.select(sa.cast(sa.extract("epoch", sa.func.clock_timestamp()) * 1_000_000, sa.BigInteger))
_ALLOCATE_IDS = sa.select(sa.Sequence("deferral_task_id_seq").next_value()).select_from(
    sa.func.generate_series(ONE, sa.bindparam("count", type_=sa.Integer))
)
_LOCK_NAMES = sa.select(
    sa.func.pg_advisory_xact_lock(
        sa.func.hashtextextended(sa.func.jsonb_array_elements_text(bind_jsonb("names")).column_valued(), ZERO)
    )
)


class PostgresqlBackend(Backend):
    name = "postgresql"
    build_insert = staticmethod(postgresql.insert)
    driver_error = psycopg.Error
    permanent_errors = (psycopg.IntegrityError, psycopg.DataError)

    def __init__(self, url: sa.URL, lock_timeout: float, idle_transaction_timeout: float) -> None:
        settings = {
            **_PLANNER_SETTINGS,
            "lock_timeout": str(round(lock_timeout * 1000)),
            "idle_in_transaction_session_timeout": str(round(idle_transaction_timeout * 1000)),
        }
        is_local = sa.bindparam("is_local", type_=sa.Boolean)
        set_config_calls = [sa.func.set_config(name, value, is_local) for name, value in settings.items()]
        self.settings_statement = sa.select(*set_config_calls)
        options = {**_CONNECTION_OPTIONS, **url.query}
        self._requires_read_write = options["target_session_attrs"] == "read-write"
        self._listeners: weakref.WeakSet[_PostgresqlListener] = weakref.WeakSet()
        self.engine = sa.create_engine(
            url.set(drivername="postgresql+psycopg", query=options),
            isolation_level="AUTOCOMMIT",
            pool_reset_on_return=None,
            pool_use_lifo=True,
            pool_size=15,
            max_overflow=0,  # an overflow connection would be opened for a single request
            pool_timeout=lock_timeout + 30,
            use_native_hstore=False,
        )
        sa.event.listen(self.engine, "connect", self._configure_connection)
        if self._requires_read_write:
            sa.event.listen(self.engine, "do_connect", _connect_read_write)
            sa.event.listen(self.engine, "checkout", _reject_read_only)

    def _configure_connection(self, driver: Any, record: Any) -> None:
        # By default an int's type depends on its magnitude, and each type is a separate prepared statement.
        driver.adapters.register_dumper(int, Int8Dumper)
        driver.prepared_max = _MAX_PREPARED_STATEMENTS
        connection = _PostgresqlConnection(self, driver, is_direct=False)
        connection.begin()
        ((pid, server_start_time, is_read_only),) = connection.fetch_all(_DESCRIBE_SESSION)
        if is_read_only and self._requires_read_write:
            driver.close()  # inside the transaction, so that a pooler closes its server connection too
            raise psycopg.OperationalError(_READ_ONLY_MESSAGE)
        driver.commit()
        # A pooler reports a fake process id to the client. Behind one, the session must have no state:
        # no settings, no prepared statements and no LISTEN.
        is_direct = pid == driver.info.backend_pid
        if is_direct:
            connection.execute(self.settings_statement, is_local=False)
        else:
            driver.prepare_threshold = None
        record.info.update(is_direct=is_direct, server_start_time=server_start_time)
        # A listener sends nothing, so it cannot detect that its server is no longer the primary.
        for listener in self._listeners.copy():
            if listener.server_start_time != server_start_time:
                listener.disconnect()

    def wrap_connection(self, pool_proxy: Any) -> PooledConnection:
        return _PostgresqlConnection(self, pool_proxy.driver_connection, pool_proxy.info["is_direct"])

    def write_rows(self, connection: Connection, writes: Writes, payload: str | None = None) -> None:
        arrays = [[*map(_format_array, zip(*rows, strict=True))] for rows in writes.values()]
        sizes = zip(arrays, writes.values(), strict=True)
        if any(len(rows) > 1 and sum(map(len, columns)) > _MAX_PARAMETER_LENGTH for columns, rows in sizes):
            first_half = {
                statement: rows[: len(rows) // 2] for statement, rows in writes.items() if len(rows) > 1
            }
            second_half = {statement: rows[len(rows) // 2 :] for statement, rows in writes.items()}
            self.write_rows(connection, first_half)
            self.write_rows(connection, second_half, payload)
        else:
            statement, names = _build_write(tuple(writes), payload is not None)
            parameters = dict(zip(names, itertools.chain.from_iterable(arrays), strict=True))
            connection.execute(statement, payload_text=payload, **parameters)

    def notify_after_commit(self, payload: str) -> None:
        pass

    def create_listener(self) -> Listener | None:
        pool_proxy = self.engine.raw_connection()
        driver = pool_proxy.driver_connection
        if not pool_proxy.info["is_direct"]:
            pool_proxy.close()
            return None
        pool_proxy.detach()
        try:
            listener = _PostgresqlListener(pool_proxy, driver)
        except BaseException:
            pool_proxy.close()
            raise
        self._listeners.add(listener)
        return listener

    def allocate_task_ids(self, connection: Connection, count: int) -> Sequence[int]:
        return connection.fetch_column(_ALLOCATE_IDS, count=count)

    def lock_names(self, connection: Connection, names: list[str]) -> None:
        connection.execute(_LOCK_NAMES, names=[f"deferral {name}" for name in sorted(names)])

    def read_server_time(self, connection: Connection) -> int | None:
        return int(connection.fetch_scalar(_SELECT_TIME))

    def is_contention(self, error: BaseException) -> bool:
        return isinstance(error, psycopg.errors.DeadlockDetected | psycopg.errors.SerializationFailure)

    def has_table(self, connection: Connection, name: str) -> bool:
        return connection.fetch_scalar(sa.select(sa.func.to_regclass(name))) is not None


def _connect_read_write(dialect: Any, record: Any, arguments: Any, options: dict[str, Any]) -> Any:
    """libpq checks the server's startup parameters, which PgBouncer still caches after a promotion.

    So its rejection is not final: `_configure_connection` queries the server itself.
    """
    try:
        return dialect.connect(*arguments, **options)
    except psycopg.OperationalError as error:
        if _READ_ONLY_MESSAGE not in str(error):
            raise
        with contextlib.suppress(psycopg.OperationalError):
            return dialect.connect(*arguments, **options | {"target_session_attrs": "any"})
        raise


def _reject_read_only(driver: Any, record: Any, pool_proxy: Any) -> None:
    """A process that only reads gets no SQLSTATE 25006, but the server reports the changed setting."""
    if record.info["is_direct"] and driver.pgconn.parameter_status(b"default_transaction_read_only") == b"on":
        raise sa.exc.InvalidatePoolError(_READ_ONLY_MESSAGE)


class _PostgresqlConnection(PooledConnection):
    """Statements that hold locks do not use psycopg's pipeline mode.

    It sends the Sync message separately, and the server starts `idle_in_transaction_session_timeout`
    only at a Sync. A process that was suspended between the two would hold its locks indefinitely.
    """

    def __init__(self, backend: PostgresqlBackend, driver: psycopg.Connection[Row], is_direct: bool) -> None:
        super().__init__(backend)
        self._settings_statement = backend.settings_statement
        self._driver, self._is_direct = driver, is_direct
        self._cursor = psycopg.RawCursor(driver)

    def _send_statement(self, statement: sa.Executable, parameters: dict[str, Any]) -> None:
        compiled = _COMPILER.compile_statement(statement)
        self._cursor.execute(compiled.sql, compiled.bind_parameters(parameters), prepare=self._is_direct)

    def _execute(self, statement: sa.Executable, parameters: dict[str, Any]) -> list[Row]:
        try:
            self._send_statement(statement, parameters)
        except psycopg.errors.ReadOnlySqlTransaction:
            # The server is no longer the primary. With no ROLLBACK first, a pooler closes its server
            # connection too.
            self._driver.close()
            raise
        return [] if self._cursor.rownumber is None else self._cursor.fetchall()

    def begin(self) -> None:
        with contextlib.nullcontext() if self._is_direct else self._driver.pipeline():
            self._cursor.execute("BEGIN ISOLATION LEVEL READ COMMITTED", prepare=False)
            if not self._is_direct:
                self._send_statement(self._settings_statement, {"is_local": True})

    def commit(self) -> None:
        try:
            self._driver.commit()
        except psycopg.Error as error:
            if self._driver.closed:
                raise CommitOutcomeUnknown from error
            raise

    def roll_back(self) -> None:
        self._driver.rollback()


def _format_array(values: Row) -> str:
    """Return an array literal, by way of JSON, which is encoded in C. psycopg's adapter loops in Python."""
    if values.count(None) == len(values):
        return "{}"  # `unnest` pads a shorter array with NULL
    # The two syntaxes escape only quotes and backslashes alike.
    text = to_json(values)[1:-1]
    return f"{{{_unescape_control_characters(text) if '\\' in text else text}}}"


def _unescape_control_characters(text: str) -> str:
    """Text columns hold printable characters, apart from the tabs in a partition key."""
    return text.replace("\\\\", "\0").replace("\\t", "\t").replace("\0", "\\\\")


@functools.lru_cache(256)
def _build_write(
    bulk_statements: tuple[BulkStatement, ...], has_payload: bool
) -> tuple[sa.Executable, list[str]]:
    """Combine the writes and the NOTIFY in one statement. Also return the name of each column's array."""
    notify_call = sa.func.pg_notify(_CHANNEL, sa.bindparam("payload_text", type_=sa.Text))
    names = [
        [f"array_{index}_{column}" for column in write.columns] for index, write in enumerate(bulk_statements)
    ]
    ctes = [write.cte() for write in map(_build_array_write, bulk_statements, names, strict=True)]
    return sa.select(notify_call if has_payload else ONE).add_cte(*ctes), [
        *itertools.chain.from_iterable(names)
    ]


def _build_array_write(bulk_statement: BulkStatement, parameter_names: list[str]) -> sa.Insert | sa.Update:
    columns = []
    for name, parameter_name in zip(bulk_statement.columns, parameter_names, strict=True):
        item_type: Any = (
            sa.BigInteger if isinstance(bulk_statement.table.c[name].type, sa.Integer) else sa.Text
        )
        array = sa.cast(sa.bindparam(parameter_name, type_=sa.Text), postgresql.ARRAY(item_type))
        columns.append(sa.func.unnest(array).label(name))
    values: dict[str, Expression] = dict(sa.select(*columns).subquery().c.items())
    if bulk_statement.operation == "update":
        return bulk_statement.build_update(values)
    if "batch" in bulk_statement.table.c:
        values["batch"] = sa.func.txid_current()
    insert = postgresql.insert(bulk_statement.table).from_select(list(values), sa.select(*values.values()))
    return bulk_statement.add_conflict_clause(insert)


class _PostgresqlListener:
    def __init__(self, pool_proxy: Any, driver: Any) -> None:
        self._pool_proxy, self._pgconn = pool_proxy, driver.pgconn
        driver.execute(f"LISTEN {_CHANNEL}")
        # A duplicate, since libpq closes its own descriptor on an error.
        self._socket = socket.socket(fileno=os.dup(driver.fileno()))
        self._owner_pid = os.getpid()
        self.server_start_time = pool_proxy.info["server_start_time"]

    def fileno(self) -> int:
        return self._socket.fileno()

    def disconnect(self) -> None:
        """Wake the reader, whose `read` then raises. Safe in any thread, and a no-op in a forked child."""
        if os.getpid() == self._owner_pid:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)

    def read_payloads(self) -> list[str]:
        try:
            self._pgconn.consume_input()
            return [notification.extra.decode() for notification in iter(self._pgconn.notifies, None)]
        except psycopg.Error as error:
            raise ConnectionError(str(error)) from None

    def close(self) -> None:
        self._pool_proxy.close()
        self._socket.close()
