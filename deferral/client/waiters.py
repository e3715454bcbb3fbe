"""Wakes the callers of `wait`. All waiters of a client share one thread and one query."""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator

from deferral.store import queries
from deferral.store.database import Database
from deferral.store.listener import ListenerThread
from deferral.store.notifications import Notification

# The delay between queries is proportional to the number of awaited tasks that are still active.
_DELAY_PER_TASK_SECONDS = 10e-6
_MAX_DELAY_SECONDS = 0.1


class WaiterRegistry:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._reset_state()

    def _reset_state(self) -> None:
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._callbacks: dict[int, list[Callable[[], object]]] = {}
        self._listener: ListenerThread | None = None

    @contextlib.contextmanager
    def register_callback(self, id: int, callback: Callable[[], object]) -> Iterator[None]:
        """Within the block, the listener thread calls `callback` when the task ends. It must not block."""
        if self._pid != os.getpid():
            self._reset_state()
        with self._lock:
            self._callbacks.setdefault(id, []).append(callback)
            self._listener = self._listener or ListenerThread(self._database, self._handle_notification)
        try:
            yield
        finally:
            with self._lock:
                self._callbacks[id].remove(callback)
                if not self._callbacks[id]:
                    del self._callbacks[id]

    def _handle_notification(self, notification: Notification) -> None:
        with self._lock:
            ids = set(self._callbacks)
        if not notification.has_finished_tasks or not ids:
            return
        finished_ids = ids - self._database.run_query(
            lambda connection: queries.get_active_ids(connection, ids)
        )
        with self._lock:
            for id in finished_ids:
                for callback in self._callbacks.get(id, ()):
                    callback()
        # Notifications are merged during the delay, so thousands of ids are not queried after every commit.
        time.sleep(min(_DELAY_PER_TASK_SECONDS * (len(ids) - len(finished_ids)), _MAX_DELAY_SECONDS))

    def close(self) -> None:
        listener, self._listener = self._listener, None
        if listener is not None and self._pid == os.getpid():
            listener.close()
