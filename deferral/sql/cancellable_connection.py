"""Intercepts a step's driver calls, so that a stop cancels the query in every phase."""

import contextlib
import functools
import threading
from collections.abc import Callable
from typing import Any

from sqlalchemy import Connection, event

from deferral import StepStopped
from deferral.authoring.output import task_log
from deferral.sql.cancellation import Cancellation, CancelNotConfirmed, QueryHandle
from deferral.sql.context import get_step_context
from deferral.sql.cursors import CursorProxy
from deferral.sql.strategy import CancelStrategy, ReusableStrategy


class CancellableConnection:
    """Tracks whether a connection has a running query. Only `stop` and `interrupt` are thread-safe."""

    def __init__(self, strategy: CancelStrategy, connection: Connection) -> None:
        self._strategy = strategy
        self._connection = connection
        self._context = get_step_context()
        self._cancellation = Cancellation(strategy, self)
        self._owned_handle: QueryHandle | None = None
        # Some drivers crash if `interrupt` runs concurrently with `close`.
        self._close_lock = threading.Lock()
        self._is_closed = False
        self._is_released = False
        self._is_stopped = False
        self._is_in_driver_call = False
        self._is_interrupted = False
        self._is_connection_lost = False
        self.open_cursors: set[_CancellableCursor] = set()

    def install_hooks(self) -> None:
        """Route driver calls through `call_driver` and save the handle. The engine is not shared."""
        owner, strategy, engine = self, self._strategy, self._connection.engine
        dialect = engine.dialect

        # SQLAlchemy emits no event for a fetch or for a completed commit.
        class ExecutionContext(dialect.execution_ctx_cls):  # type: ignore[misc,name-defined]
            def create_cursor(self) -> _CancellableCursor:
                cursor = owner.call_driver(super().create_cursor)
                return _CancellableCursor(strategy.wrap_cursor(cursor, self.execution_options), owner)

        commit = functools.partial(self.call_driver, self._commit_transaction, dialect.do_commit)
        vars(dialect).update(execution_ctx_cls=ExecutionContext, do_commit=commit)
        event.listen(engine, "close", self._before_close)
        event.listen(engine, "invalidate", self._on_invalidate)
        strategy.save_handle = self._save_handle
        self._save_handle()

    def try_release(self) -> bool:
        """Reset the session and remove the hooks, so that `close` leaves it open. Return whether it did.

        An earlier `stop` wins, since its cancel request may be in transit. A later one sends no interrupt.
        """
        if not isinstance(self._strategy, ReusableStrategy) or self._can_have_running_query:
            return False
        with self._context.shield():
            if not self._strategy.reset_session():
                return False
            with self._close_lock:
                if self._is_stopped:
                    return False
                self._is_closed = True
            engine = self._connection.engine
            del vars(engine.dialect)["execution_ctx_cls"], vars(engine.dialect)["do_commit"]
            event.remove(engine, "close", self._before_close)
            event.remove(engine, "invalidate", self._on_invalidate)
            self._is_released = True
        return True

    @property
    def is_busy(self) -> bool:
        return self._is_in_driver_call and not self._is_closed

    def call_driver(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Call `function`, and raise if the step is stopped: a cancelled query can return as a success."""
        # Set before the check: either this thread reads the stop, or the cancel reads the flag and retries.
        self._is_in_driver_call = True
        try:
            self._raise_if_stopped()
            try:
                return function(*args, **kwargs)
            except BaseException as error:
                self._is_interrupted |= not isinstance(error, self._connection.dialect.loaded_dbapi.Error)
                self._is_connection_lost |= isinstance(error, ConnectionError)
                raise
            finally:
                self._raise_if_stopped()
        finally:
            self._is_in_driver_call = False

    def stop(self) -> None:
        self._is_stopped = True
        if self._cancellation.is_supported or self._can_have_running_query or self._is_in_driver_call:
            self._cancellation.run()

    def interrupt(self) -> bool:
        # If the interrupt fails, the cancel over the control connection may still succeed.
        with self._close_lock, contextlib.suppress(Exception):
            return not self._is_closed and self._strategy.interrupt()
        return False

    def close(self, *, has_failed: bool) -> None:
        """Close the connection, and cancel any query that may still be running."""
        if not has_failed:
            self.open_cursors.clear()
        with self._context.shield():
            if not self._is_released and not self._connection.closed:
                self._disconnect()
            try:
                if self._is_connection_lost and not self._is_stopped:
                    self._cancellation = Cancellation(self._strategy)
                if self._can_have_running_query:
                    self.stop()
            except CancelNotConfirmed as error:
                # Not raised, so as not to replace the step's error. The handle stays owned for a later stop.
                task_log.warning("%s", error)
            else:
                if self._owned_handle is not None and not self._strategy.is_detached:
                    self._context.disown(self._owned_handle)

    @property
    def _can_have_running_query(self) -> bool:
        return bool(self._is_interrupted or self._is_connection_lost or self.open_cursors)

    def _commit_transaction(self, commit: Callable[[Any], None], driver_connection: Any) -> None:
        commit(driver_connection)
        if self._context.stop_requested():
            # The task still ends as stopped, so the note records that the transaction was not rolled back.
            self._context.note(query_outcome="committed")

    def _disconnect(self) -> None:
        # A rollback would block until a running query finishes or its remaining rows are read.
        in_transaction = self._connection.get_transaction() is not None
        if in_transaction and not self._can_have_running_query and not self._strategy.is_detached:
            try:
                self._connection.rollback()
            except Exception:
                # Some dialects do not distinguish a lost connection from a failed statement.
                self._is_connection_lost = True
        self._connection.invalidate()
        self._connection.close()

    def _raise_if_stopped(self) -> None:
        try:
            self._context.raise_if_stopped()
            if self._is_stopped:
                raise StepStopped("the step was stopped and its query was cancelled")
        except BaseException:
            self._is_interrupted = True
            raise

    def _save_handle(self) -> None:
        handle = QueryHandle(conn_id=self._strategy.conn_id, handle=dict(self._strategy.handle))
        handle.stop_callback = self.stop
        with self._context.shield():
            if self._owned_handle is not None:
                self._context.disown(self._owned_handle)
            self._owned_handle = handle
            self._context.own(handle)

    def _on_invalidate(self, _connection: object, _record: object, error: BaseException | None) -> None:
        self._is_connection_lost |= isinstance(error, Exception)

    def _before_close(self, _connection: object, _record: object) -> None:
        with self._context.shield():
            if self._can_have_running_query and not self._is_connection_lost:
                self.interrupt()
            with self._close_lock:
                self._is_closed = True
            try:
                self._strategy.close()
            except Exception as error:
                task_log.warning("could not close the session cleanly: %s", error)
                self._is_interrupted = True


class _CancellableCursor(CursorProxy):
    def __init__(self, cursor: Any, owner: CancellableConnection) -> None:
        super().__init__(cursor)
        self._owner = owner

    def execute(self, *args: Any, **kwargs: Any) -> None:
        self._owner.open_cursors.add(self)
        self._owner.call_driver(self.cursor.execute, *args, **kwargs)

    def executemany(self, *args: Any, **kwargs: Any) -> None:
        self._owner.open_cursors.add(self)
        self._owner.call_driver(self.cursor.executemany, *args, **kwargs)

    def fetchone(self) -> Any:
        return self._owner.call_driver(self.cursor.fetchone)

    def fetchmany(self, *size: int) -> Any:
        return self._owner.call_driver(self.cursor.fetchmany, *size)

    def fetchall(self) -> Any:
        return self._owner.call_driver(self.cursor.fetchall)

    def close(self) -> None:
        self._owner.call_driver(self.cursor.close)
        self._owner.open_cursors.discard(self)
