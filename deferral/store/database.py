"""A database's connection pool and clock, and reads and write transactions with retries."""

import os
import socket
import threading
import time
import weakref
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from deferral.model.clock import SECOND, Clock, read_monotonic_clock, read_uptime, read_wall_clock
from deferral.model.errors import DatabaseUnavailable, SetupError
from deferral.model.events import Event
from deferral.model.secrets import mask_text
from deferral.store import schema
from deferral.store.backends.base import (
    Backend,
    CommitOutcomeUnknown,
    Connection,
    Listener,
    PooledConnection,
)
from deferral.store.backends.sqlite import SqliteBackend
from deferral.store.listener_directory import ListenerDirectory
from deferral.store.notifications import Notification
from deferral.store.transaction import Transaction

DEFAULT_URL = "sqlite:///deferral.db"
# Bounds the error from drift, including the 8% rate at which chrony may slew the monotonic clock.
_CLOCK_OFFSET_TTL = SECOND
_WALL_CLOCK_STEP_THRESHOLD = SECOND // 100
_EMPTY_NOTIFICATION = Notification()
_SELECT_REVISION = sa.table(schema.VERSION_TABLE, sa.column("version_num")).select()


def parse_url(url: str | sa.URL | None) -> sa.URL:
    url = os.environ.get("DEFERRAL_DB") or DEFAULT_URL if url is None else url
    suggestion = "use sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME"
    try:
        parsed_url = sa.make_url(url.strip() if isinstance(url, str) else url)
    except sa.exc.ArgumentError, ValueError:
        # The message omits the URL, since the password of a malformed URL cannot be masked.
        raise SetupError(f"the database URL is not valid; {suggestion}") from None
    if parsed_url.get_backend_name() not in ("sqlite", "postgresql", "postgres"):
        raise SetupError(f"{parsed_url.get_backend_name()} cannot hold the engine's tables; {suggestion}")
    if "@" in (parsed_url.host or ""):
        raise SetupError('the database URL has an "@" in its password; write it as %40')
    return parsed_url


class Database:
    """A thread-safe and fork-safe handle to a database.

    `lock_timeout` limits a request's wait for a lock, and `idle_transaction_timeout` the time for which the
    server lets a transaction be idle. With `use_host_clock`, timestamps come from this host, not the server.
    """

    def __init__(
        self,
        url: str | sa.URL | None = None,
        *,
        lock_timeout: float = 30,
        idle_transaction_timeout: float = 60,
        use_host_clock: bool = False,
    ) -> None:
        parsed_url = parse_url(url)
        self.backend: Backend
        if parsed_url.get_backend_name() == "sqlite":
            self.backend = SqliteBackend(parsed_url)
            parsed_url = self.backend.engine.url
        else:
            from deferral.store.backends.postgresql import PostgresqlBackend

            self.backend = PostgresqlBackend(parsed_url, lock_timeout, idle_transaction_timeout)
        self.url = parsed_url.render_as_string(hide_password=False)
        self.masked_url = mask_text(str(parsed_url))
        self.clock = Clock()
        self.listeners = ListenerDirectory()
        # Called with the notification of each commit through this object. Its listeners skip those.
        self.observers: list[Callable[[Notification], None]] = []
        # By role. Each is called with the events and the timestamp of that role's commits.
        self.event_reporters: dict[str, Callable[[list[Event], int], None]] = {}
        notify_setting = os.environ.get("DEFERRAL_NOTIFY", "1").strip().lower()
        self.sends_notifications = notify_setting not in ("0", "false", "off", "no")
        self._lock_timeout = lock_timeout
        self._uses_host_clock = use_host_clock or self.backend.name == "sqlite"
        self._last_measurement = (0, 0)  # the uptime, and the wall clock's offset from it
        self._is_schema_checked = False
        self._reset_process_state()
        _instances.add(self)

    def _reset_process_state(self) -> None:
        self.host = socket.gethostname()
        self.process_name = f"{self.host}:{os.getpid()}"
        self.sender_id = os.urandom(4).hex()
        self._write_mutex = threading.Lock()

    def run_query[T](self, query: Callable[[Connection], T]) -> T:
        """Run `query` outside any transaction. It may be retried."""
        self.check_schema()
        return self.run_with_retry(query)

    def run_transaction[T](
        self, change: Callable[[Transaction], T], role: str = "client", *holders: int
    ) -> T:
        """Run `change` in a transaction. It may be retried, so it must have no other side effects.

        The notification omits modifications to tasks of `holders`, which are the caller's own leases.
        """
        self.check_schema()

        def run_transaction(connection: PooledConnection) -> tuple[T, Transaction, str | None]:
            self._correct_clock(connection)
            connection.begin()
            change_result = self.apply_change(change, connection, role, holders)
            connection.commit()
            return change_result

        # SQLite's write lock has no wait queue, so threads queue on a mutex and only one of them polls.
        has_mutex = self.backend.name == "sqlite" and self._write_mutex.acquire(timeout=self._lock_timeout)
        try:
            result, transaction, payload = self.run_with_retry(run_transaction)
        finally:
            if has_mutex:
                self._write_mutex.release()
        if payload is not None:
            self.backend.notify_after_commit(payload)
        for observer in self.observers:
            observer(transaction.notification)
        if transaction.events and role in self.event_reporters:
            self.event_reporters[role](transaction.events, transaction.now)
        return result

    def apply_change[T](
        self,
        change: Callable[[Transaction], T],
        connection: Connection,
        role: str,
        holders: tuple[int, ...],
        sender_id: str = "",
    ) -> tuple[T, Transaction, str | None]:
        transaction = Transaction(
            connection, self.clock.get_timestamp(), f"{role}@{self.process_name}", holders, self.listeners
        )
        result = change(transaction)
        writes, notification = transaction.collect_writes(), transaction.notification
        payload = None
        if self.sends_notifications and notification != _EMPTY_NOTIFICATION:
            payload = notification.dumps(sender_id or self.sender_id)
        if writes or payload:
            self.backend.write_rows(connection, writes, payload)
        return result, transaction, payload

    def run_with_retry[T](self, operation: Callable[[PooledConnection], T]) -> T:
        """Run `operation` on a pooled connection. Retry once after a disconnect, and on lock contention."""
        deadline, has_reconnected = read_monotonic_clock() + self._lock_timeout, False
        while True:
            pool_proxy = None
            if self.backend.name == "sqlite":
                with _fork_lock:
                    _sqlite_thread_ids.add(threading.get_ident())
            try:
                pool_proxy = self.backend.engine.raw_connection()
                return self._run_on_connection(pool_proxy, operation)
            except self.backend.permanent_errors:
                raise
            except CommitOutcomeUnknown as error:
                suffix = "; the change may or may not have been stored"
                raise self._build_unavailable_error(error.__cause__, suffix) from None
            except (self.backend.driver_error, sa.exc.DBAPIError, sa.exc.TimeoutError) as error:
                driver_error = getattr(error, "orig", error)
                if pool_proxy is not None and not pool_proxy.is_valid and not has_reconnected:
                    has_reconnected = True
                elif not self.backend.is_contention(driver_error) or read_monotonic_clock() > deadline:
                    raise self._build_unavailable_error(driver_error) from driver_error
            finally:
                if pool_proxy is not None and pool_proxy.is_valid:
                    pool_proxy.close()
                _sqlite_thread_ids.discard(threading.get_ident())

    def _run_on_connection[T](self, pool_proxy: Any, operation: Callable[[PooledConnection], T]) -> T:
        connection = self.backend.wrap_connection(pool_proxy)
        try:
            return operation(connection)
        except BaseException:
            try:
                connection.roll_back()
            except self.backend.driver_error:
                pool_proxy.invalidate()
                self.backend.engine.dispose()  # the idle connections are probably broken too
            raise

    def _build_unavailable_error(self, error: BaseException | None, suffix: str = "") -> DatabaseUnavailable:
        cause = mask_text(str(error).strip().partition("\n")[0])
        return DatabaseUnavailable(f"the database {self.masked_url} is unavailable: {cause}{suffix}")

    def get_timestamp(self) -> int:
        """Return the current timestamp on the database's clock."""
        self.run_query(self._correct_clock)
        return self.clock.get_timestamp()

    def _correct_clock(self, connection: Connection) -> None:
        if self._uses_host_clock:
            return
        wall_time, start_uptime = read_wall_clock(), read_uptime()
        offset, wall_offset = self.clock.offset, wall_time - start_uptime
        measured_at, last_wall_offset = self._last_measurement
        # A step of the wall clock may be the only sign of a VM pause, which the uptime does not include.
        has_stepped = abs(wall_offset - last_wall_offset) > _WALL_CLOCK_STEP_THRESHOLD
        if offset is not None and start_uptime - measured_at < _CLOCK_OFFSET_TTL and not has_stepped:
            return
        server_time = self.backend.read_server_time(connection)
        assert server_time is not None
        # The server read its clock during the round trip, which bounds the true offset.
        min_offset, max_offset = server_time - read_uptime(), server_time - start_uptime
        if offset is None:
            # A synchronized wall clock is more precise than the round trip.
            offset = wall_offset if wall_offset <= max_offset else min_offset
        self.clock.offset = min(max(offset, min_offset), max_offset)
        self._last_measurement = start_uptime, wall_offset

    def get_revision(self) -> str | None:
        """Return the schema's revision, or None for an empty database."""

        def read_revision(connection: Connection) -> str | None:
            has_version_table = self.backend.has_table(connection, schema.VERSION_TABLE)
            return connection.fetch_scalar(_SELECT_REVISION) if has_version_table else None

        return self.run_with_retry(read_revision)

    def check_schema(self) -> None:
        if self._is_schema_checked:
            return
        revision = self.get_revision()
        if revision is None:
            raise SetupError(f"{self.masked_url} has no deferral tables; run `deferral db upgrade`")
        if revision != schema.REVISION:
            comparison, suggestion = "older", "run `deferral db upgrade`"
            if revision > schema.REVISION:
                comparison, suggestion = "newer", "install the release whose `deferral db upgrade` created it"
            raise SetupError(
                f"{self.masked_url} has schema {revision}, which is {comparison} "
                f"than this release's {schema.REVISION}; {suggestion}"
            )
        self._is_schema_checked = True

    def create_listener(self) -> Listener | None:
        """Return None if notifications are unavailable. The caller then depends on polling."""
        try:
            return self.backend.create_listener() if self.sends_notifications else None
        except (self.backend.driver_error, sa.exc.DBAPIError) as error:
            raise self._build_unavailable_error(getattr(error, "orig", error)) from error

    def close(self) -> None:
        self.backend.engine.dispose()


_instances: weakref.WeakSet[Database] = weakref.WeakSet()
_fork_lock = threading.RLock()
_sqlite_thread_ids: set[int] = set()  # threads that have a connection checked out


def _prepare_for_fork() -> None:
    # A child that inherits an open SQLite connection inherits its lock state, but not the locks.
    _fork_lock.acquire()
    while _sqlite_thread_ids - {threading.get_ident()}:
        time.sleep(0.001)
    for database in list(_instances):
        if database.backend.name == "sqlite":
            database.close()


def _reset_after_fork() -> None:
    _fork_lock.release()
    for database in list(_instances):
        database.backend.engine.dispose(close=False)
        database.observers = []
        database._reset_process_state()


os.register_at_fork(
    before=_prepare_for_fork, after_in_parent=_fork_lock.release, after_in_child=_reset_after_fork
)
