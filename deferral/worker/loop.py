"""How a step that has a process to itself runs coroutines: it blocks until each has completed."""

import asyncio
import concurrent.futures
import contextvars
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any


def run_synchronously[T](coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine of the step runner without an event loop. Given a `StepLoop`, those never suspend."""
    try:
        coroutine.send(None)
    except StopIteration as completion:
        result: T = completion.value
        return result
    raise AssertionError("a coroutine of the step runner suspended outside an event loop")


class StepLoop:
    """The event loop of a step's `async def` methods."""

    def __init__(self) -> None:
        self._owner_thread_id = threading.get_ident()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._task: asyncio.Task[Any] | None = None

    def run_awaitable(self, awaitable: Awaitable[Any]) -> Any:
        """Block until `awaitable` completes. A concurrent hook shares an async step's loop and clients."""
        coroutine = _await_result(awaitable)
        if threading.get_ident() != self._owner_thread_id:
            if self._loop is None or self._task is None:
                return asyncio.run(coroutine)
            return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()
        if self._task is not None:
            with concurrent.futures.ThreadPoolExecutor(1) as executor:
                return executor.submit(contextvars.copy_context().run, asyncio.run, coroutine).result()
        self._loop = self._loop or asyncio.new_event_loop()
        self._task = self._loop.create_task(coroutine)
        try:
            return self._loop.run_until_complete(self._task)
        finally:
            self._task = None

    @property
    def is_running(self) -> bool:
        return self._task is not None

    @property
    def suspended_task(self) -> asyncio.Task[Any] | None:
        """The step's asyncio task, unless its code is running. Safe in any thread."""
        task = self._task
        return None if task is None or getattr(task.get_coro(), "cr_running", False) else task

    @property
    def is_between_tasks(self) -> bool:
        """Whether the event loop's internal code is running, where raising an exception is unsafe."""
        return self._task is not None and asyncio.current_task(self._loop) is None

    @property
    def is_in_subtask(self) -> bool:
        return self._task is not None and asyncio.current_task(self._loop) is not self._task

    def schedule_cancellation(self, predicate: Callable[[], bool]) -> None:
        if self._loop is not None and (task := self._task) is not None:
            self._loop.call_soon_threadsafe(lambda: self._task is task and predicate() and task.cancel())

    def join_thread(self, thread: threading.Thread) -> None:
        """Join `thread` while running the loop, since the thread may be blocked on it."""
        if self._loop is None:
            thread.join()
        else:
            self.run_awaitable(asyncio.to_thread(thread.join))

    def cancel_remaining_tasks(self) -> None:
        """Cancel a step's unfinished asyncio tasks, which would otherwise run during the next step."""
        if self._loop is not None and (remaining_tasks := asyncio.all_tasks(self._loop)):
            for task in remaining_tasks:
                task.cancel()
            self._loop.run_until_complete(asyncio.wait(remaining_tasks, timeout=1))

    def close(self) -> None:
        if self._loop is not None:
            self._loop.close()


async def _await_result(awaitable: Awaitable[Any]) -> Any:
    return await awaitable
