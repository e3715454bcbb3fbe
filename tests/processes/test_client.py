"""A client shared by threads, forked processes and coroutines, and notification of `wait`."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from deferral import AsyncClient, Client, TaskNotFound
from deferral.store import listener
from tests.processes.operators import DeferringOperator, EchoOperator, JobOperator
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until


def test_threads_share_one_client(cluster):
    cluster.start_scheduler()

    with ThreadPoolExecutor(24) as executor:
        results = executor.map(
            lambda index: cluster.wait_for_completion(cluster.submit(EchoOperator(index))).result, range(200)
        )

        assert list(results) == list(range(200))


def test_concurrent_submits_with_same_key_create_one_task(cluster):
    with ThreadPoolExecutor(100) as executor:
        ids = set(executor.map(lambda _: cluster.submit(EchoOperator(), key="once"), range(100)))

    assert ids == {task.id for task in cluster.tasks()} == {min(ids)}


FORK_SCRIPT = """
import os, sys, threading
from deferral import Client
from tests.processes.operators import EchoOperator

client, stop_event = Client(sys.argv[1]), threading.Event()

def run_round_trip(value):
    assert client.wait(client.submit(EchoOperator(value)), 30).result == value

def submit_until_stopped():
    while not stop_event.is_set():
        run_round_trip("parent")

run_round_trip("first")
threads = [threading.Thread(target=submit_until_stopped) for _ in range(3)]
for thread in threads:
    thread.start()
for index in range(20):
    if not (pid := os.fork()):
        try:
            run_round_trip(index)
            client.close()
        except BaseException:
            sys.excepthook(*sys.exc_info())
        os._exit(0)
    assert os.waitpid(pid, 0)[1] == 0
stop_event.set()
run_round_trip("last")
"""


def test_client_works_in_parent_and_child_after_fork_with_active_threads(cluster):
    cluster.start_scheduler()

    process = cluster.services.start_python(
        "-W", "ignore::DeprecationWarning", "-c", FORK_SCRIPT, cluster.url
    )

    assert (process.wait(), process.output) == (0, "")
    assert [task.result for task in cluster.tasks() if isinstance(task.result, int)] == list(range(20))


def test_wait_is_notified_by_other_process_without_polling(cluster, event_log, monkeypatch):
    monkeypatch.setattr(listener, "POLL_INTERVAL_SECONDS", 2 * WAIT_TIMEOUT_SECONDS)
    monkeypatch.setattr(listener, "FALLBACK_POLL_INTERVAL_SECONDS", 2 * WAIT_TIMEOUT_SECONDS)
    cluster.start_scheduler()
    id = cluster.submit(JobOperator(event_log))
    event_log.wait_for_event("launch")
    with pytest.raises(TimeoutError, match="still running"):
        cluster.wait(id, 0.2)

    with ThreadPoolExecutor(1) as executor:
        wait_future = executor.submit(cluster.wait, id, WAIT_TIMEOUT_SECONDS)
        threading.Timer(0.2, event_log.release_barrier).start()

        assert wait_future.result(WAIT_TIMEOUT_SECONDS / 2).state == "success"


def test_wait_survives_database_outage(postgres_cluster, proxy, event_log):
    postgres_cluster.start_scheduler()
    id = postgres_cluster.submit(JobOperator(event_log))
    polled_tasks = []

    class RecordingClient(Client):
        def get(self, id):
            polled_tasks.append(super().get(id))
            return polled_tasks[-1]

    with RecordingClient(proxy.url) as client, ThreadPoolExecutor(1) as executor:
        wait_future = executor.submit(client.wait, id, WAIT_TIMEOUT_SECONDS)
        wait_until(lambda: polled_tasks)  # `wait` raises if its first query fails
        proxy.block_connections()
        event_log.release_barrier()
        postgres_cluster.wait_for_completion(id)
        wait_until(lambda: proxy.rejection_count)
        proxy.unblock_connections()

        assert wait_future.result().state == "success"


def test_async_client_waits_for_more_tasks_than_threads(cluster, event_log):
    cluster.start_standalone()

    async def wait_for_tasks():
        async with AsyncClient(cluster.url) as client:
            upstream_id = await client.submit(DeferringOperator(event_log))
            ids = [await client.submit(EchoOperator(index), upstream=upstream_id) for index in range(100)]
            wait_futures = asyncio.gather(*(client.wait(id, WAIT_TIMEOUT_SECONDS) for id in ids))
            with pytest.raises(TimeoutError):
                await client.wait(upstream_id, 0.1)
            with pytest.raises(TaskNotFound):
                await client.wait(10**9)
            await client.cancel(ids[0])
            event_log.release_barrier()
            return await wait_futures

    cancelled_task, *other_tasks = asyncio.run(wait_for_tasks())

    assert cancelled_task.state == "aborted"
    assert [task.result for task in other_tasks] == list(range(1, 100))
