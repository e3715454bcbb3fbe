"""The asynchronous client. Each call runs the synchronous client's method in a worker thread."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Self

import sqlalchemy as sa

from deferral.client.records import Run
from deferral.client.synchronous import Client, RunWaiter, TaskWaiter
from deferral.model.clock import Duration
from deferral.model.task_instance import TaskInstance
from deferral.store.external import AsyncPsycopgBridge, is_psycopg_connection


async def _run_in_thread[T](function: Callable[[], T]) -> T:
    import anyio.to_thread

    return await anyio.to_thread.run_sync(function)


def _make_thread_safe(callback: Callable[[], None]) -> Callable[[], object]:
    """Return a function that schedules `callback` on the current event loop from any thread.

    `anyio.from_thread.run_sync` blocks until the loop has run the callback. That would deadlock with a
    waiter that is acquiring the lock of the `WaiterRegistry`, which the calling thread holds.
    """
    import asyncio

    import anyio

    if anyio.get_cancelled_exc_class() is asyncio.CancelledError:
        return functools.partial(asyncio.get_running_loop().call_soon_threadsafe, callback)
    import trio

    return functools.partial(trio.lowlevel.current_trio_token().run_sync_soon, callback)


def _make_async[**P, T](
    method: Callable[Concatenate[Client, P], T],
) -> Callable[Concatenate[AsyncClient, P], Coroutine[Any, Any, T]]:
    async def call_method(self: AsyncClient, /, *args: P.args, **kwargs: P.kwargs) -> T:
        bound_method: Callable[..., T] = functools.partial(method, self._client, *args, **kwargs)
        run_sync = getattr(kwargs.get("connection"), "run_sync", None)
        if inspect.iscoroutinefunction(run_sync):  # an AsyncConnection or AsyncSession
            # Connect in a thread first, so that `bound_method` does not block the event loop.
            await _run_in_thread(self._client._database.get_timestamp)
            result: T = await run_sync(lambda connection: bound_method(connection=connection))
            return result
        if is_psycopg_connection(kwargs.get("connection"), "AsyncConnection"):
            with contextlib.closing(AsyncPsycopgBridge(kwargs["connection"])) as bridge:
                return await _run_in_thread(lambda: bound_method(connection=bridge))
        return await _run_in_thread(bound_method)

    functools.update_wrapper(call_method, method)
    return call_method


class AsyncClient:
    """`Client` for asyncio and Trio.

    Under asyncio, `connection` may also be an `AsyncSession`, or a SQLAlchemy or psycopg `AsyncConnection`.
    """

    def __init__(self, url: str | sa.URL | None = None) -> None:
        self._client = Client(url)
        self.url = self._client.url

    submit = _make_async(Client.submit)
    submit_many = _make_async(Client.submit_many)
    get = _make_async(Client.get)
    tasks = _make_async(Client.tasks)
    counts = _make_async(Client.counts)
    history = _make_async(Client.history)
    logs = _make_async(Client.logs)
    log_lines = _make_async(Client.log_lines)
    upstream = _make_async(Client.upstream)
    downstream = _make_async(Client.downstream)
    subscribers = _make_async(Client.subscribers)
    cancel = _make_async(Client.cancel)
    cancel_run = _make_async(Client.cancel_run)
    retry_cleanup = _make_async(Client.retry_cleanup)
    clear = _make_async(Client.clear)
    signal = _make_async(Client.signal)
    signal_many = _make_async(Client.signal_many)
    set_pool = _make_async(Client.set_pool)
    pools = _make_async(Client.pools)
    runs = _make_async(Client.runs)
    get_run = _make_async(Client.get_run)
    mark = _make_async(Client.mark)
    clear_run = _make_async(Client.clear_run)
    extend_deadline = _make_async(Client.extend_deadline)
    extend_run_deadline = _make_async(Client.extend_run_deadline)
    record_heartbeat = _make_async(Client.record_heartbeat)
    schedules = _make_async(Client.schedules)
    pause_schedule = _make_async(Client.pause_schedule)
    resume_schedule = _make_async(Client.resume_schedule)
    backfill_schedule = _make_async(Client.backfill_schedule)
    delete_schedule = _make_async(Client.delete_schedule)
    close = _make_async(Client.close)

    async def wait(self, id: int, timeout: Duration | None = None) -> TaskInstance:
        """Like `Client.wait`. It occupies no thread while it waits."""
        import anyio

        waiter = TaskWaiter(self._client, id, timeout)
        wakeups = anyio.Semaphore(0)
        with waiter.register_callback(_make_thread_safe(wakeups.release)):
            while (task := await _run_in_thread(waiter.poll_task)) is None:
                with anyio.move_on_after(waiter.get_sleep_seconds()):
                    await wakeups.acquire()
        return task

    async def wait_for_run(self, name: str, timeout: Duration | None = None) -> Run:
        """Like `Client.wait_for_run`."""
        import anyio

        waiter = RunWaiter(self._client, name, timeout)
        while not isinstance(result := await _run_in_thread(waiter.poll_run), Run):
            with waiter.translate_timeout():
                if result is None:
                    await anyio.sleep(waiter.get_sleep_seconds())
                else:
                    await self.wait(result, waiter.get_remaining_seconds())
        return result

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
