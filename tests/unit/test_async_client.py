"""`AsyncClient` under each AnyIO backend, against a SQLite database with no services."""

import anyio
import anyio.to_thread
import pytest

from deferral import AsyncClient, BaseOperator, State

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["asyncio", "trio"])
def anyio_backend(request):
    return request.param


@pytest.fixture
async def client(sqlite_url):
    async with AsyncClient(sqlite_url) as client:
        yield client


async def wait_until_polled():
    """Return once no waiter is querying in a worker thread, so that only a wake-up can resume it."""
    await anyio.wait_all_tasks_blocked()
    while anyio.to_thread.current_default_thread_limiter().borrowed_tokens:
        await anyio.wait_all_tasks_blocked()


async def test_concurrent_waiters_wake_when_task_ends(client):
    id = await client.submit(BaseOperator())
    states = []

    async def record_final_state():
        states.append((await client.wait(id)).state)

    async with anyio.create_task_group() as task_group:
        for _ in range(20):
            task_group.start_soon(record_final_state)
        await wait_until_polled()
        await client.cancel(id)
    assert states == [State.ABORTED] * 20


async def test_wait_raises_after_timeout(client):
    id = await client.submit(BaseOperator())
    with pytest.raises(TimeoutError, match=rf"task {id} is still scheduled after 0\.01 s"):
        await client.wait(id, timeout=0.01)


async def test_cancelled_wait_does_not_affect_task(client):
    id = await client.submit(BaseOperator())
    async with anyio.create_task_group() as task_group:
        task_group.start_soon(client.wait, id)
        await wait_until_polled()
        task_group.cancel_scope.cancel()
    assert (await client.get(id)).state == State.SCHEDULED
    await client.cancel(id)
    assert (await client.wait(id)).state == State.ABORTED
