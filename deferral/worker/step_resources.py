"""The asyncio tasks, threads and subprocesses that each step of a shared process has started."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import functools
import subprocess
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import psutil

from deferral.process.descendants import kill_process_tree
from deferral.process.instrumented_loop import InstrumentedLoop

# With asyncio's default of about six threads, `asyncio.to_thread` in one step would wait for other steps.
_MAX_THREAD_COUNT = 1024


class StepResources:
    """The collections are created on demand, since most steps need none."""

    _tasks: weakref.WeakSet[asyncio.Task[Any]] | None = None
    _thread_calls: set[concurrent.futures.Future[Any]] | None = None
    _subprocesses: list[psutil.Process] | None = None

    def add_task(self, task: asyncio.Task[Any]) -> None:
        if self._tasks is None:
            self._tasks = weakref.WeakSet()
        self._tasks.add(task)

    def add_thread_call(self, call: concurrent.futures.Future[Any]) -> None:
        if self._thread_calls is None:
            self._thread_calls = set()
        self._thread_calls.add(call)
        call.add_done_callback(self._thread_calls.discard)

    def add_subprocess(self, pid: int) -> None:
        with contextlib.suppress(psutil.Error):
            running_processes = [process for process in self._subprocesses or () if process.is_running()]
            self._subprocesses = [*running_processes, psutil.Process(pid)]

    @property
    def has_running_tasks(self) -> bool:
        return not all(task.done() for task in self._tasks or ())

    async def join_threads(self) -> None:
        """Wait for the calls in threads. The subprocesses are killed first, since a call may wait for one."""
        while calls := [call for call in list(self._thread_calls or ()) if not call.done()]:
            self.kill_subprocesses()
            await asyncio.gather(*map(asyncio.wrap_future, calls), return_exceptions=True)

    def kill_subprocesses(self) -> None:
        for process in self._subprocesses or ():
            kill_process_tree(process)


current_resources: ContextVar[StepResources | None] = ContextVar("current_resources", default=None)


class ResourceTrackingLoop(InstrumentedLoop):
    """Adds each task and each call in a thread to `current_resources`."""

    def __init__(self, shared_state_fd: int) -> None:
        super().__init__(shared_state_fd)
        self._thread_pool = concurrent.futures.ThreadPoolExecutor(_MAX_THREAD_COUNT)
        # asyncio calls only a custom handler in the failed task's context. The default one would write to the
        # log of whichever step triggered the garbage collection.
        self.set_exception_handler(lambda loop, details: loop.default_exception_handler(details))

    def create_task(self, coro: Any, **kwargs: Any) -> asyncio.Task[Any]:
        task: asyncio.Task[Any] = super().create_task(coro, **kwargs)
        if (resources := current_resources.get()) is not None:
            resources.add_task(task)
        return task

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> Any:  # type: ignore[override]
        executor = executor or self._thread_pool
        if type(executor) is concurrent.futures.ThreadPoolExecutor:
            # The context has the step's log and `current_context()`. Another executor may pickle the call.
            func = functools.partial(contextvars.copy_context().run, func)
        call = executor.submit(func, *args)
        if (resources := current_resources.get()) is not None:
            resources.add_thread_call(call)
        return asyncio.wrap_future(call, loop=self)


def track_subprocesses() -> None:
    """Add each later subprocess to `current_resources`. asyncio also starts them with `Popen`."""
    constructor: Any = subprocess.Popen.__init__

    @functools.wraps(constructor)
    def start_subprocess(self: subprocess.Popen[Any], *args: Any, **kwargs: Any) -> None:
        constructor(self, *args, **kwargs)
        if (resources := current_resources.get()) is not None:
            resources.add_subprocess(self.pid)

    subprocess.Popen.__init__ = start_subprocess  # type: ignore[method-assign]
