"""Stops a step that has a process to itself: the hooks run in a thread, and a signal interrupts the step."""

import contextlib
import signal
import sys
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterator
from types import FrameType
from typing import Any

from deferral.model.clock import read_monotonic_clock
from deferral.worker.cancellation import INTERRUPT_DELAY_SECONDS, CancellationController, RunHooks, is_in_hook
from deferral.worker.loop import StepLoop, run_synchronously
from deferral.worker.stack import get_task_frames

INTERRUPT_SIGNAL = signal.SIGUSR2


class ThreadCancellation(CancellationController):
    """The step runs on the main thread. Any thread may call `request_stop`."""

    def __init__(self, loop: StepLoop) -> None:
        self._loop = loop
        self._lock = threading.Lock()
        self._stop_thread: threading.Thread | None = None
        # Lists serve as counters, since `append` and `pop` are atomic and `+= 1` is not.
        self._active_shields: list[None] = []
        self._critical_sections: list[None] = []
        self._is_interrupt_enabled = self._is_interrupt_due = False

    def request_stop(self, reason: str) -> None:
        with self._lock:
            if not self._is_reason_accepted(reason):
                return
            if self.reason is None:
                self._shields_exited, self._step_finished = threading.Event(), threading.Event()
            self.reason = reason
            if self.start_time is not None and self._stop_thread is None:
                self._stop_thread = threading.Thread(
                    target=self._stop_step, name="deferral-stop", daemon=True
                )
                self._stop_thread.start()

    async def run_step(self, step: Callable[[], Awaitable[Any]], run_hooks: RunHooks) -> Any:
        with self._lock:
            if self.reason is not None:
                raise self._build_stop_error()
            self.start_time, self._run_hooks = read_monotonic_clock(), run_hooks
        try:
            self._is_interrupt_enabled = True
            return await step()
        finally:
            self._is_interrupt_enabled = False

    async def close(self) -> str | None:
        with self._lock:
            self._is_closed = True
        if self._stop_thread is not None:
            self._step_finished.set()
            self._shields_exited.set()
            self._loop.join_thread(self._stop_thread)
        return self.reason

    def _stop_step(self) -> None:
        if self._active_shields:
            self._shields_exited.wait()
        hook_thread = threading.Thread(
            target=lambda: run_synchronously(self._run_hooks()), name="deferral-on-kill", daemon=True
        )
        hook_thread.start()
        hook_thread.join(INTERRUPT_DELAY_SECONDS)
        self._is_interrupt_due = True
        # The signal is repeated, because the step may enter another shield before it is delivered.
        interval_seconds = 0.01
        while not self._step_finished.is_set():
            if self._can_interrupt():
                signal.pthread_kill(threading.main_thread().ident or 0, INTERRUPT_SIGNAL)
                # Back off: a signal restarts psycopg's wait, which runs handlers only when it ends.
                interval_seconds = min(interval_seconds * 2, 1)
            self._step_finished.wait(interval_seconds)
        hook_thread.join()

    def interrupt_step(self) -> None:
        """Handle `INTERRUPT_SIGNAL`."""
        if not self._can_interrupt():
            return
        if self._loop.is_between_tasks:
            self._loop.schedule_cancellation(self._consume_interrupt)
        else:
            self._is_interrupt_enabled = False
            if self._loop.is_in_subtask:
                self._loop.schedule_cancellation(lambda: True)
            raise self._build_stop_error()

    def _can_interrupt(self) -> bool:
        return (
            self._is_interrupt_enabled
            and self._is_interrupt_due
            and not self._active_shields
            and not self._critical_sections
            and not is_in_hook.get()
        )

    def _consume_interrupt(self) -> bool:
        is_allowed = self._can_interrupt()
        self._is_interrupt_enabled &= not is_allowed
        return is_allowed

    def get_step_frames(self) -> list[FrameType]:
        if (task := self._loop.suspended_task) is not None:
            return get_task_frames(task)
        top_frame = sys._current_frames().get(threading.main_thread().ident or 0)
        return [frame for frame, _ in traceback.walk_stack(top_frame)] if top_frame else []

    def raise_if_stopped(self) -> None:
        if self.is_stop_requested and not self._active_shields:
            if _is_main_thread() and not self._loop.is_running:
                self._is_interrupt_enabled = False  # a second interrupt would abort the step's cleanup
            raise self._build_stop_error()

    @contextlib.contextmanager
    def shield(self) -> Iterator[None]:
        self._active_shields.append(None)
        try:
            yield
        finally:
            self._active_shields.pop()
            if self.reason is not None and not self._active_shields:
                self._shields_exited.set()
                # Interrupt synchronously, since a signal may never arrive between consecutive shields.
                if _is_main_thread():
                    self.interrupt_step()

    @contextlib.contextmanager
    def defer_interrupt(self) -> Iterator[None]:
        self._critical_sections.append(None)
        try:
            yield
        finally:
            self._critical_sections.pop()
            # Interrupt synchronously, since a signal may never arrive between consecutive checkpoints.
            if self._is_interrupt_due and _is_main_thread():
                self.interrupt_step()


def _is_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
