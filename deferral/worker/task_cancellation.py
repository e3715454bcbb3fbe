"""Stops a step on a shared event loop: the hooks run in a second task, and the step's task is cancelled."""

import asyncio
import contextlib
import contextvars
from collections.abc import Awaitable, Callable, Iterator
from types import FrameType
from typing import Any

from deferral.model.clock import read_monotonic_clock
from deferral.worker.cancellation import INTERRUPT_DELAY_SECONDS, CancellationController, RunHooks
from deferral.worker.stack import get_task_frames
from deferral.worker.step_resources import StepResources

_NO_CRITICAL_SECTION = contextlib.nullcontext()


class TaskCancellation(CancellationController):
    """Any thread may call `request_stop` and `shield`."""

    step_task: asyncio.Task[None] | None = None  # set by the slot
    _stop_task: asyncio.Task[None] | None = None
    _is_interrupt_enabled = _is_interrupt_due = _has_cancelled = False

    def __init__(self, loop: asyncio.AbstractEventLoop, resources: StepResources) -> None:
        self._loop, self._resources = loop, resources
        self._active_shields: list[None] = []  # a counter, since `append` and `pop` are atomic

    def request_stop(self, reason: str) -> None:
        if self._is_reason_accepted(reason):
            self.reason = reason
            self._schedule_stop()

    def _schedule_stop(self) -> None:
        if asyncio._get_running_loop() is self._loop:
            self._advance_stop()
        else:
            self._loop.call_soon_threadsafe(self._advance_stop)

    def _advance_stop(self) -> None:
        """Start the hooks or, once it is due, cancel the step. A shield delays both."""
        if self.start_time is None or self._active_shields or self._is_closed:
            return
        if self._stop_task is None:
            self._start_hooks()
        elif self._is_interrupt_due and self._is_interrupt_enabled:
            if asyncio.current_task() is not None:
                # The running task would be cancelled at its next await, which may be inside a shield.
                self._loop.call_soon(self._advance_stop)
            else:
                self._is_interrupt_enabled, self._has_cancelled = False, self._task.cancel()

    def _start_hooks(self) -> None:
        context = self._task.get_context().copy()
        self._stop_task = asyncio.Task(self._run_hooks(), loop=self._loop, context=context)
        timer = self._loop.call_later(INTERRUPT_DELAY_SECONDS, self._allow_interrupt)
        self._stop_task.add_done_callback(
            lambda _: self._allow_interrupt(timer), context=contextvars.Context()
        )

    def _allow_interrupt(self, timer: asyncio.TimerHandle | None = None) -> None:
        if timer is not None:
            timer.cancel()
        self._is_interrupt_due = True
        self._advance_stop()

    async def run_step(self, step: Callable[[], Awaitable[Any]], run_hooks: RunHooks) -> Any:
        if self.reason is not None:
            raise self._build_stop_error()
        task = asyncio.current_task()
        assert task is not None
        self._task, self._run_hooks, self._is_interrupt_enabled = task, run_hooks, True
        self.start_time = read_monotonic_clock()
        try:
            return await step()
        finally:
            self._is_interrupt_enabled = False
            if self._has_cancelled:
                task.uncancel()

    async def close(self) -> str | None:
        was_closed, self._is_closed = self._is_closed, True
        if self.reason is not None and self.start_time is not None and not was_closed:
            if self._stop_task is None:
                self._start_hooks()
            assert self._stop_task is not None
            await self._stop_task
            # A call in a thread cannot be cancelled, and may still launch a job.
            await self._resources.join_threads()
        return self.reason

    def get_step_frames(self) -> list[FrameType]:
        return [] if self.step_task is None else get_task_frames(self.step_task)

    def cancel_hooks(self) -> None:
        """Cancel the hooks that run concurrently with the step, and start no others."""
        self._is_closed = True
        if self._stop_task is not None:
            self._stop_task.cancel()

    async def join_hooks(self) -> None:
        """Wait for the end of the hooks and of the step's threads, ignoring their exceptions."""
        while True:
            with contextlib.suppress(asyncio.CancelledError):
                if self._stop_task is not None:
                    await asyncio.gather(self._stop_task, return_exceptions=True)
                return await self._resources.join_threads()

    def raise_if_stopped(self) -> None:
        if self.is_stop_requested and not self._active_shields:
            if asyncio._get_running_loop() is self._loop and asyncio.current_task() is self._task:
                self._is_interrupt_enabled = False  # a cancellation would abort the step's cleanup
            raise self._build_stop_error()

    @contextlib.contextmanager
    def shield(self) -> Iterator[None]:
        self._active_shields.append(None)
        try:
            yield
        finally:
            self._active_shields.pop()
            if self.reason is not None:
                self._schedule_stop()
                # Interrupt synchronously, since the step may never await outside a shield.
                if self._is_interrupt_due and self._is_interrupt_enabled and asyncio._get_running_loop():
                    self.raise_if_stopped()

    def defer_interrupt(self) -> contextlib.AbstractContextManager[None]:
        return _NO_CRITICAL_SECTION  # a task is cancelled only where it awaits
