"""Receiving a database's notifications, with periodic polling in case some are lost."""

import contextlib
import threading
from collections.abc import Callable

from deferral.model.clock import read_monotonic_clock
from deferral.model.errors import DeferralError
from deferral.process.reactor import Reactor
from deferral.process.wakeup import WakeupPipe
from deferral.store.backends.base import Listener
from deferral.store.database import Database
from deferral.store.notifications import Notification

# With and without notifications, respectively.
POLL_INTERVAL_SECONDS = 1.0
FALLBACK_POLL_INTERVAL_SECONDS = 0.05


class NotificationListener:
    """Calls `on_notification` for other processes' commits, and with `Notification.for_poll()` per poll."""

    def __init__(
        self, database: Database, reactor: Reactor, on_notification: Callable[[Notification], None]
    ) -> None:
        self._database, self._reactor, self._on_notification = database, reactor, on_notification
        self._listener: Listener | None = None
        self._poll_at = self._listen_at = 0.0

    def get_poll_timeout(self) -> float:
        return self._poll_at - read_monotonic_clock()

    def poll_if_due(self) -> None:
        now = read_monotonic_clock()
        if now < self._poll_at:
            return
        if self._listener is None and now >= self._listen_at:
            self._listen_at = now + POLL_INTERVAL_SECONDS
            with contextlib.suppress(DeferralError):
                self._listener = self._database.create_listener()
            if self._listener is not None:
                self._reactor.register(self._listener.fileno(), self._read_notifications)
        interval = FALLBACK_POLL_INTERVAL_SECONDS if self._listener is None else POLL_INTERVAL_SECONDS
        self._poll_at = now + interval
        self._on_notification(Notification.for_poll())

    def _read_notifications(self) -> None:
        assert self._listener is not None
        try:
            payloads = self._listener.read_payloads()
        except OSError:
            self.close()
            self._poll_at = 0
            return
        for payload in payloads:
            if not payload.startswith(self._database.sender_id):
                self._on_notification(Notification.loads(payload))

    def close(self) -> None:
        if self._listener is not None:
            self._reactor.unregister(self._listener.fileno())
            self._listener.close()
            self._listener = None


class ListenerThread:
    """Calls `on_notification` on a dedicated thread after each commit and each poll, until it is closed.

    Notifications that arrive during a call are merged. After a `DeferralError`, the next poll retries.
    """

    def __init__(self, database: Database, on_notification: Callable[[Notification], None]) -> None:
        self._database, self._on_notification = database, on_notification
        self._pending_notification: Notification | None = None
        self._lock = threading.RLock()
        self._is_closed = False
        self._wakeup_pipe = WakeupPipe()
        database.observers = [*database.observers, self._handle_local_commit]
        self._thread = threading.Thread(target=self._run_listener, name="deferral-listener", daemon=True)
        self._thread.start()

    def _merge_notification(self, notification: Notification) -> None:
        with self._lock:
            self._pending_notification = self._pending_notification or Notification()
            self._pending_notification.update(notification)

    def _handle_local_commit(self, notification: Notification) -> None:
        with self._lock:
            if not self._is_closed:
                self._merge_notification(notification)
                self._wakeup_pipe.wake_up()

    def close(self) -> None:
        self._database.observers = [
            observer for observer in self._database.observers if observer != self._handle_local_commit
        ]
        with self._lock:
            if not self._is_closed:
                self._is_closed = True
                self._wakeup_pipe.wake_up()
        # The garbage collector may close a dropped client from any thread, this one included.
        if threading.current_thread() is not self._thread:
            self._thread.join(POLL_INTERVAL_SECONDS)

    def _run_listener(self) -> None:
        reactor = Reactor()
        reactor.register(self._wakeup_pipe.read_fd, self._wakeup_pipe.clear)
        listener = NotificationListener(self._database, reactor, self._merge_notification)
        while not self._is_closed:
            listener.poll_if_due()
            with self._lock:
                notification, self._pending_notification = self._pending_notification, None
            if notification is not None:
                with contextlib.suppress(DeferralError):
                    self._on_notification(notification)
            reactor.poll(listener.get_poll_timeout())
        listener.close()
        reactor.close()
        with self._lock:  # `close` may still be writing to it
            self._wakeup_pipe.close()
