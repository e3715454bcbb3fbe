"""Opens database sessions, and keeps at most one idle session per process for the next query task."""

import _thread
import atexit
import functools
import os
import threading
import time
from typing import Any

from sqlalchemy import Connection, event
from sqlalchemy.engine import ExceptionContext

from deferral import DeferralError
from deferral.sql.strategy import CancelStrategy, ReusableStrategy

# Below the 5 s for which PostgreSQL's DROP DATABASE waits for other sessions to end.
MAX_IDLE_SECONDS = 1.0
# Bounds the delay of a change that no fingerprint shows, such as a new password on the server.
MAX_AGE_SECONDS = 10.0


def _read_real_clock() -> float:
    """A harness freezes `time.monotonic` at a far larger value, so the idle timer would never fire."""
    return time.clock_gettime(time.CLOCK_MONOTONIC)


class Session:
    """A connection with an engine of its own. It is reusable if `fingerprint` is not None."""

    def __init__(self, strategy: CancelStrategy, *, autocommit: bool) -> None:
        self._key = strategy.url, autocommit, os.getpid()
        self._tag = strategy.tag
        self._expires_at = _read_real_clock() + MAX_AGE_SECONDS
        engine = strategy.create_engine(autocommit=autocommit)
        event.listen(engine, "handle_error", _attach_statement)
        self.connection = _Connection(engine)
        event.listen(engine, "do_connect", functools.partial(_reject_reconnect, strategy.conn_id))
        self.driver: Any = self.connection.connection.driver_connection
        self.fingerprint: object = None
        strategy.driver = self.driver

    def enable_reuse(self, strategy: CancelStrategy) -> None:
        """Record a new session's fingerprint, if it is reusable. Call it after `strategy.open`."""
        if (
            self.fingerprint is None
            and isinstance(strategy, ReusableStrategy)
            and not self._has_global_listeners
        ):
            self.fingerprint = strategy.read_fingerprint(self.connection, None)

    @property
    def _has_global_listeners(self) -> bool:
        """An app's listener on the Pool or Engine class may set session state, which a reset would undo."""
        pool_events, engine_events = self.connection.engine.pool.dispatch, self.connection.engine.dispatch
        events: list[Any] = [pool_events.connect, pool_events.checkout, engine_events.engine_connect]
        return any(listeners.parent_listeners for listeners in events)

    def try_reuse(self, strategy: CancelStrategy, *, autocommit: bool) -> bool:
        """Assign this idle session to `strategy`, if it is equivalent to a new session."""
        if self._key != (strategy.url, autocommit, os.getpid()) or _read_real_clock() >= self._expires_at:
            return False
        previous_tag, self._tag, strategy.driver = self._tag, strategy.tag, self.driver
        return (
            isinstance(strategy, ReusableStrategy)
            and strategy.read_fingerprint(self.connection, previous_tag) == self.fingerprint
        )

    def close(self) -> None:
        if not self.connection.closed:
            # Unlike `close`, `invalidate` sends no rollback, which would wait for a running query.
            self.connection.invalidate()
            self.connection.close()


class _IdleSessionCache:
    """Holds one session, and closes it before another opens, so reuse adds no connection to a busy slot."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._session: Session | None = None
        self._close_at = 0.0
        self._has_timer_thread = False

    def pop_session(self) -> Session | None:
        with self._lock:
            session, self._session = self._session, None
        return session

    def put_session(self, session: Session) -> None:
        with self._lock:
            self._close_session()
            self._session, self._close_at = session, _read_real_clock() + MAX_IDLE_SECONDS
            if not self._has_timer_thread:
                try:
                    # A slot exits after a step that leaves a `threading.Thread` running.
                    _thread.start_new_thread(self._run_timer, ())
                    self._has_timer_thread = True
                except RuntimeError:  # the process limit is reached
                    self._close_session()

    def close(self) -> None:
        with self._lock:
            self._close_session()

    def acquire_before_fork(self) -> None:
        self._lock.acquire()

    def release_in_parent(self) -> None:
        self._lock.release()

    def release_in_child(self) -> None:
        """Close the child's copy of the socket, without the message that would end the parent's session."""
        self._has_timer_thread = False
        self._lock.release()
        if (session := self.pop_session()) is not None:
            with open(os.devnull, "wb") as null_file:
                os.dup2(null_file.fileno(), session.driver.fileno())
            session.close()

    def _close_session(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            session.close()

    def _run_timer(self) -> None:
        while True:
            with self._lock:
                if (remaining_seconds := self._close_at - _read_real_clock()) <= 0:
                    self._has_timer_thread = False
                    self._close_session()
                    return
            time.sleep(remaining_seconds)


idle_cache = _IdleSessionCache()
atexit.register(idle_cache.close)
os.register_at_fork(
    before=idle_cache.acquire_before_fork,
    after_in_parent=idle_cache.release_in_parent,
    after_in_child=idle_cache.release_in_child,
)


def acquire_session(strategy: CancelStrategy, *, autocommit: bool, allow_reuse: bool) -> Session:
    """Return the idle session if it can serve `strategy`, or else a new one. Sets `strategy.driver`."""
    if (session := idle_cache.pop_session()) is not None:
        is_reused = False
        try:
            if is_reused := allow_reuse and session.try_reuse(strategy, autocommit=autocommit):
                return session
        finally:
            if not is_reused:
                session.close()
    return Session(strategy, autocommit=autocommit)


class _Connection(Connection):
    """Also ends a transaction begun on a raw DBAPI cursor, as for COPY, which SQLAlchemy does not track."""

    def commit(self) -> None:
        if self._is_open_without_transaction:
            self.dialect.do_commit(self.connection)
        super().commit()

    def rollback(self) -> None:
        if self._is_open_without_transaction:
            self.dialect.do_rollback(self.connection)
        super().rollback()

    @property
    def _is_open_without_transaction(self) -> bool:
        return self.get_transaction() is None and not self.closed and not self.invalidated


def _attach_statement(context: ExceptionContext) -> None:
    """Add the SQL to an error raised during a fetch, where SQLAlchemy omits it."""
    error = context.sqlalchemy_exception
    if error is not None and error.statement is None:
        error.statement = getattr(context.execution_context, "statement", None)


def _reject_reconnect(conn_id: str, *_: object) -> None:
    raise DeferralError(
        f'connection "{conn_id}" was lost; automatic reconnection is disabled because its queries '
        "could not be cancelled; call connect() again"
    )
