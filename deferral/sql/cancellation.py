"""Cancels one connection's query, retries until its termination is confirmed, and reports the outcome."""

import threading
from collections.abc import Callable
from typing import Any, Protocol

from deferral import DeferralError, OutsideWork
from deferral.authoring.output import task_log
from deferral.sql.context import get_step_context
from deferral.sql.strategy import CancelStrategy, create_strategy

_INITIAL_RETRY_DELAY_SECONDS = 0.002
_MAX_RETRY_DELAY_SECONDS = 0.25
# A query that is still running after this delay has its session terminated.
_FORCE_DELAY_SECONDS = 1.0
# The key of the note that passes the handles of unconfirmed cancels to later tries.
_UNCONFIRMED_NOTE_KEY = "unconfirmed_queries"


class CancelNotConfirmed(DeferralError):
    """The query's termination was not confirmed, so it may still be running on the warehouse."""


class CancelNotSupported(CancelNotConfirmed, NotImplementedError):
    """The backend has no `CancelStrategy`, so the engine does not retry the cancel."""


class InterruptibleConnection(Protocol):
    @property
    def is_busy(self) -> bool: ...
    def interrupt(self) -> bool: ...


class Cancellation:
    """One cancel, shared by every thread that calls `run`.

    `connection` is None if the step's connection was lost, or belonged to another process.
    """

    def __init__(self, strategy: CancelStrategy, connection: InterruptibleConnection | None = None) -> None:
        self._strategy = strategy
        self._connection = connection
        self._context = get_step_context()
        self.is_supported = type(strategy) is not CancelStrategy
        self._lock = threading.Lock()
        self._has_run = False
        self._timeout_event = threading.Event()
        self._was_running = False
        self._error_message: str | None = f"the query did not terminate within {strategy.patience:g} s"

    def run(self) -> None:
        """Block until the query has terminated. Raise `CancelNotConfirmed` if that is not confirmed."""
        with self._lock:
            if not self._has_run:
                self._cancel_with_timeout()
                self._has_run = True
        if self._error_message is not None:
            raise (CancelNotConfirmed if self.is_supported else CancelNotSupported)(
                f'the cancel of the query on "{self._strategy.conn_id}" was not confirmed, '
                f"so it may still be running: {self._error_message}"
            )

    def _cancel_with_timeout(self) -> None:
        backend = self._strategy.url.get_backend_name()
        if not self.is_supported:
            self._error_message = f"there is no CancelStrategy for {backend}"
            self._context.count("query_cancels_failed", engine=backend)
            self._context.note(remote_cancel="unsupported")
            return
        self._context.count("query_cancels_sent", engine=backend)
        # A thread enforces the timeout, because an unresponsive warehouse blocks its driver for minutes.
        thread = threading.Thread(target=self._retry_cancel, name="deferral-sql-cancel", daemon=True)
        thread.start()
        thread.join(self._strategy.patience)
        self._timeout_event.set()
        metric_name = "query_cancels_failed" if self._error_message else "query_cancels_confirmed"
        self._context.count(metric_name, engine=backend)
        self._write_notes()

    def _retry_cancel(self) -> None:
        elapsed_seconds, delay_seconds = 0.0, _INITIAL_RETRY_DELAY_SECONDS
        while True:
            try:
                if self._send_cancel(force=elapsed_seconds >= _FORCE_DELAY_SECONDS):
                    break
            except Exception as error:
                self._strategy.close_control_connection()
                self._error_message = f"{type(error).__name__}: {error}"
            if self._timeout_event.wait(delay_seconds):
                break
            elapsed_seconds += delay_seconds
            delay_seconds = min(delay_seconds * 2, _MAX_RETRY_DELAY_SECONDS)
        self._strategy.close_control_connection()

    def _send_cancel(self, *, force: bool) -> bool:
        """Send one cancel request, and return whether the query has terminated."""
        if self._connection is None:
            self._was_running = self._was_running or self._strategy.cancel(False)
            is_running = self._strategy.cancel(True)
        else:
            # Read before the cancel: a statement in transit is not in the warehouse's process list yet.
            is_busy = self._connection.is_busy
            if self._connection.interrupt() and is_busy and not force:
                return False
            is_running = self._strategy.cancel(force) or is_busy
        if not is_running and not self._timeout_event.is_set():
            self._error_message = None
        return not is_running

    def _write_notes(self) -> None:
        strategy = self._strategy
        previous_queries = get_unconfirmed_queries()
        unconfirmed_queries = {tag: query for tag, query in previous_queries.items() if tag != strategy.tag}
        if self._error_message is not None:
            unconfirmed_queries[strategy.tag] = {"conn_id": strategy.conn_id, "handle": strategy.handle}
        notes: dict[str, Any] = {"remote_cancel": "unconfirmed" if unconfirmed_queries else "confirmed"}
        if unconfirmed_queries != previous_queries:
            notes[_UNCONFIRMED_NOTE_KEY] = unconfirmed_queries
        if self._connection is None and not self._was_running:
            notes["query_outcome"] = "unknown"
        self._context.note(**notes)
        if self._error_message is None:
            task_log.info('confirmed that this task has no running query on "%s"', strategy.conn_id)


class QueryHandle(OutsideWork):
    """The stored reference to a connection, with which any stop of the try cancels its query."""

    # Set only in the process that owns the connection. A deserialized handle has none.
    stop_callback: Callable[[], None] | None = None

    def __init__(self, *, conn_id: str, handle: dict[str, Any]) -> None:
        self._conn_id, self._handle = conn_id, handle

    def stop(self) -> None:
        if self.stop_callback is not None:
            self.stop_callback()
        else:
            Cancellation(create_strategy(self._conn_id, self._handle)).run()


def cancel_unconfirmed_queries(conn_id: str) -> None:
    """Cancel the unconfirmed queries of earlier tries, so that a retry never runs concurrently with one."""
    for query in get_unconfirmed_queries().values():
        if query["conn_id"] == conn_id:
            QueryHandle(**query).stop()


def get_unconfirmed_queries() -> dict[str, Any]:
    return dict((get_step_context().get("notes") or {}).get(_UNCONFIRMED_NOTE_KEY, {}))
