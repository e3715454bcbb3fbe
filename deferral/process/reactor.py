"""The I/O event loop of a service, and its only blocking wait."""

import select
import selectors
from collections.abc import Callable

Callback = Callable[[], None]


class Reactor:
    def __init__(self) -> None:
        self._selector = selectors.DefaultSelector()
        self._selector_fd: int = self._selector.fileno()
        self._callbacks: dict[int, tuple[Callback, Callback | None]] = {}
        self._pending_callbacks: list[Callback] = []

    def fileno(self) -> int:
        """Readable when a callback is ready, so that another event loop can embed this one."""
        return self._selector_fd

    def register(self, fd: int, on_readable: Callback, on_writable: Callback | None = None) -> None:
        events = selectors.EVENT_READ | (0 if on_writable is None else selectors.EVENT_WRITE)
        (self._selector.modify if fd in self._callbacks else self._selector.register)(fd, events)
        self._callbacks[fd] = on_readable, on_writable

    def call_soon(self, callback: Callback) -> None:
        """Run `callback` before the current or the next `poll` returns."""
        self._pending_callbacks.append(callback)

    def unregister(self, fd: int) -> None:
        if self._callbacks.pop(fd, None) is not None:
            self._selector.unregister(fd)

    def poll(self, timeout: float) -> None:
        """Run the callbacks of descriptors that are ready within `timeout`. Callbacks must not block."""
        ready_events = self._selector.select(0)
        if not ready_events and not self._pending_callbacks and timeout > 0:
            if self._selector_fd < 1024:
                # epoll rounds up to a millisecond, and select() does not. Linux adds a timer slack of 0.1% to
                # both, so a long timeout is reduced to compensate.
                select.select([self._selector_fd], [], [], timeout * 0.998 if timeout > 0.05 else timeout)
                timeout = 0
            ready_events = self._selector.select(timeout)
        for key, events in ready_events:
            # Check the registration again, since an earlier callback may have closed this descriptor.
            if events & selectors.EVENT_READ and key.fd in self._callbacks:
                self._callbacks[key.fd][0]()
            _, on_writable = self._callbacks.get(key.fd, (None, None))
            if events & selectors.EVENT_WRITE and on_writable is not None:
                on_writable()
        while self._pending_callbacks:
            self._pending_callbacks.pop()()

    def close(self) -> None:
        self._selector.close()
