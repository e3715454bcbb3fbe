"""Tests with a real RabbitMQ whose `consumer_timeout` is reduced from 30 minutes to two seconds."""

import contextlib

import pytest

from tests.celery.brokers import RabbitMq
from tests.executors.clusters import CeleryCluster
from tests.executors.operators import BlockingOperator, ImmediateOperator
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rabbitmq():
    with RabbitMq(consumer_timeout=2000, channel_tick_interval=200) as server:
        yield server


@pytest.fixture
def cluster(services, sqlite_url, rabbitmq):
    with contextlib.closing(CeleryCluster(services, sqlite_url, rabbitmq.url)) as cluster:
        yield cluster


@pytest.mark.parametrize("pool", ["prefork", "threads", "solo"])
def test_worker_survives_backlog_of_steps_longer_than_consumer_timeout(cluster, rabbitmq, tmp_path, pool):
    def count_timeouts():
        return rabbitmq.output.count("has timed out waiting for delivery acknowledgement")

    cluster.add_scheduler()
    worker = cluster.add_ready_worker(slots=1, options=["--pool", pool])
    tasks = [
        cluster.start_task(BlockingOperator),
        cluster.submit(BlockingOperator),
        cluster.submit(BlockingOperator),
        cluster.submit(ImmediateOperator),
    ]
    cluster.wait_for_state(tasks[-1][0], "queued")
    output_path = tmp_path / "output"
    cluster.celery.send_task("append_line", [str(output_path)])

    pending_logs = [event_log for _, event_log in tasks[:3]]
    for _ in range(2):
        (running_log,) = worker.wait_until(
            lambda: [event_log for event_log in pending_logs if event_log.event_names]
        )
        timeout_count = count_timeouts()
        worker.wait_until(lambda previous_count=timeout_count: count_timeouts() > previous_count)
        running_log.release_barrier()
        pending_logs.remove(running_log)
    pending_logs[0].release_barrier()

    for id, event_log in tasks:
        task = cluster.wait_for_completion(id)
        assert (task.state, task.try_number) == ("success", 1)
        assert event_log.event_names == ["execute", "on_cleanup"]
    wait_until(output_path.exists)
    assert cluster.wait_for_completion(cluster.submit(ImmediateOperator)[0]).state == "success"
    assert output_path.read_text() == "ran\n"
    assert worker.is_running
