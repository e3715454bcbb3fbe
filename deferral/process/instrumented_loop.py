"""An event loop whose parent process can detect that it is blocked, and by what.

Two integers are in shared memory: the key of the running step or trigger, and the number of callbacks so far.
The parent can read them while the loop is blocked or holds the GIL, and after a crash.
"""

import asyncio
import contextvars
import mmap
import os
import tempfile
from collections.abc import Callable
from typing import Any

_SHARED_STATE_BYTES = 16
_KEY_INDEX, _CALLBACK_COUNT_INDEX = 0, 1

# The key of the step or trigger whose code is running, or 0.
current_key: contextvars.ContextVar[int] = contextvars.ContextVar("current_key", default=0)


def _map_shared_state(fd: int) -> memoryview:
    return memoryview(mmap.mmap(fd, _SHARED_STATE_BYTES)).cast("q")


class InstrumentedLoop(asyncio.SelectorEventLoop):
    """Every step of an asyncio task goes through `call_soon`, with that task's context."""

    def __init__(self, shared_state_fd: int) -> None:
        self._shared_state = _map_shared_state(shared_state_fd)
        super().__init__()

    def call_soon(  # type: ignore[override]
        self, callback: Callable[..., object], *args: Any, context: contextvars.Context | None = None
    ) -> asyncio.Handle:
        return super().call_soon(self.run_callback, callback, args, context=context)

    def run_callback(self, callback: Callable[..., object], args: tuple[Any, ...] = ()) -> None:
        shared_state = self._shared_state
        shared_state[_KEY_INDEX] = current_key.get()
        shared_state[_CALLBACK_COUNT_INDEX] += 1
        try:
            callback(*args)
        finally:
            shared_state[_KEY_INDEX] = 0


class LoopMonitor:
    """The parent's view of a child's loop. Pass `fd` to the child, and then close it."""

    def __init__(self) -> None:
        with tempfile.TemporaryFile() as file:
            file.truncate(_SHARED_STATE_BYTES)
            self._shared_state = _map_shared_state(file.fileno())
            self.fd = os.dup(file.fileno())
        self._checked_callback_count = 0
        self.stalled_check_count = 0  # consecutive checks that found no new callback

    @property
    def current_key(self) -> int:
        return self._shared_state[_KEY_INDEX]

    @property
    def has_started(self) -> bool:
        return self._shared_state[_CALLBACK_COUNT_INDEX] > 0

    @property
    def has_progressed(self) -> bool:
        """Whether the loop has started a callback since the last check."""
        return self._shared_state[_CALLBACK_COUNT_INDEX] != self._checked_callback_count

    def check_progress(self) -> None:
        callback_count = self._shared_state[_CALLBACK_COUNT_INDEX]
        is_stalled = 0 < callback_count == self._checked_callback_count
        self.stalled_check_count = self.stalled_check_count + 1 if is_stalled else 0
        self._checked_callback_count = callback_count
