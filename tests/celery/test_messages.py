"""The database is authoritative when the broker duplicates, delays or loses a message."""

import itertools
import re
import signal

import pytest

from tests.executors.operators import BlockingOperator, DeferringOperator, ImmediateOperator
from tests.support.waiting import wait_until


def wait_for_messages(cluster, message_count):
    """Consume messages from the broker until there are at least `message_count`, and return them."""
    messages = []
    wait_until(lambda: messages.extend(cluster.consume_messages()) or len(messages) >= message_count)
    return messages


def publish_message(cluster, *message):
    cluster.celery.send_task("deferral.step", message)


def test_duplicate_message_runs_step_once(cluster):
    cluster.add_scheduler()
    worker = cluster.add_ready_worker(slots=3)
    blocking_tasks = [cluster.start_task(BlockingOperator) for _ in range(3)]
    id, event_log = cluster.submit(ImmediateOperator)
    cluster.wait_for_state(id, "queued")
    (epoch,) = [row.epoch for row in cluster.list_queued_steps()]
    for _ in range(3):
        publish_message(cluster, id, epoch)
    wait_until(lambda: worker.output.count(" received") == 7)
    for _, blocking_log in blocking_tasks:
        blocking_log.release_barrier()
    assert cluster.wait_for_completion(id).state == "success"
    publish_message(cluster, id, epoch)
    publish_message(cluster, 10**9, 1)
    wait_until(lambda: worker.output.count("'stale'") == 5)
    assert event_log.event_names == ["execute", "on_cleanup"]
    assert cluster.get_state_history(id) == ["scheduled", "queued", "running", "success"]


@pytest.mark.slow
def test_duplicate_messages_on_two_workers_run_each_step_once(cluster_on_each_backend):
    cluster = cluster_on_each_backend
    cluster.add_scheduler()
    tasks = [cluster.submit(ImmediateOperator) for _ in range(20)]
    messages = wait_for_messages(cluster, 20)
    for worker in [cluster.add_runner() for _ in range(2)]:
        worker.wait_for_output("@test ready.")
    for message in messages:
        for _ in range(3):
            publish_message(cluster, *message)
    for id, event_log in tasks:
        assert cluster.wait_for_completion(id).state == "success"
        assert event_log.event_names == ["execute", "on_cleanup"]


@pytest.mark.slow
def test_lost_message_is_republished_without_consuming_retry(cluster_on_each_backend):
    cluster = cluster_on_each_backend
    cluster.add_scheduler()
    id, event_log = cluster.submit(ImmediateOperator, retries=0, execution_timeout=4)
    (lost_message,) = wait_for_messages(cluster, 1)
    worker = cluster.add_runner()
    task = cluster.wait_for_completion(id)
    assert (task.state, task.try_number) == ("success", 1)
    assert "not_delivered" in [entry.reason for entry in cluster.client.history(id)]
    publish_message(cluster, *lost_message)
    worker.wait_for_output("'stale'")
    assert event_log.event_names == ["execute", "on_cleanup"]
    wait_until(lambda: cluster.get_metric_total("celery_messages_lost"))
    wait_until(lambda: cluster.get_metric_total("celery_revokes", reason="superseded"))


@pytest.mark.slow
def test_replacement_scheduler_detects_flushed_broker(cluster_on_redis, redis):
    cluster = cluster_on_redis
    first_scheduler = cluster.add_scheduler()
    ids = [cluster.submit(ImmediateOperator)[0] for _ in range(5)]
    cluster.wait_for_state(ids[-1], "queued")
    assert first_scheduler.stop() == 0
    redis.flush_messages()
    cluster.add_scheduler()
    cluster.add_runner()
    assert [(task.state, task.try_number) for task in map(cluster.wait_for_completion, ids)] == [
        ("success", 1)
    ] * 5


@pytest.mark.slow
def test_deadlines_and_stops_work_during_broker_outage_and_tasks_run_after_it(cluster_on_redis, redis):
    cluster = cluster_on_redis
    scheduler = cluster.add_scheduler()  # with no triggerer, the scheduler must enforce the deadline
    cluster.add_runner(slots=1)
    deferred_id, event_log = cluster.start_task(DeferringOperator, trigger_timeout_seconds=4)
    running_id, _ = cluster.start_task(BlockingOperator)
    unserved_id, _ = cluster.submit(ImmediateOperator, queue=cluster.generate_queue_name())
    wait_until(lambda: cluster.get_metric_total("celery_messages_sent") == 3)
    redis.stop()
    unpublished_id, _ = cluster.submit(ImmediateOperator)
    cluster.client.cancel(unserved_id)
    cluster.client.cancel(running_id)
    assert cluster.wait_for_completion(running_id).state == "aborted"
    assert cluster.wait_for_completion(deferred_id).state == "timed_out"
    assert event_log.get_field_values("on_kill", "reason") == ["trigger_timeout"]
    wait_until(
        lambda: (
            cluster.get_metric_total("celery_send_failures")
            and cluster.get_metric_total("celery_revoke_failures")
        )
    )
    assert scheduler.output.count('cannot use the queue "default"') == 1
    redis.start()
    task = cluster.wait_for_completion(unpublished_id)
    assert (task.state, task.try_number) == ("success", 1)


@pytest.mark.slow
def test_backlog_remains_in_database_and_is_not_republished(cluster):
    cluster.add_scheduler("--slots", 3)
    cluster.add_ready_worker(slots=1)
    _, event_log = cluster.start_task(BlockingOperator)
    ids = [cluster.submit(ImmediateOperator)[0] for _ in range(20)]
    wait_until(lambda: cluster.client.counts()["queued"] >= 3 + 4)
    # Ten heartbeats take longer than the loss timeout, so a republication would occur within them.
    heartbeat_count = cluster.get_metric_total("heartbeats")
    wait_until(lambda: cluster.get_metric_total("heartbeats") >= heartbeat_count + 10)
    assert cluster.client.counts()["queued"] == 3 + 4
    high_priority_id, _ = cluster.submit(ImmediateOperator, priority=1)
    event_log.release_barrier()
    start_dates = [cluster.wait_for_completion(id).start_date for id in ids]
    assert cluster.wait_for_completion(high_priority_id).start_date < start_dates[7]
    assert [cluster.get_state_history(id).count("queued") for id in ids] == [1] * 20


@pytest.mark.slow
def test_message_prefetched_by_busy_worker_is_redelivered_to_idle_worker(cluster):
    cluster.add_scheduler()
    cluster.add_ready_worker(slots=1)
    blocking_id, _ = cluster.start_task(BlockingOperator)
    id, _ = cluster.submit(ImmediateOperator)
    cluster.wait_for_state(id, "queued")
    cluster.add_runner(slots=1)
    assert cluster.wait_for_completion(id).state == "success"
    assert cluster.client.get(blocking_id).state == "running"


@pytest.mark.slow
def test_messages_of_cancelled_cleared_and_orphaned_steps_are_revoked(cluster):
    cluster.add_scheduler()
    worker = cluster.add_ready_worker(slots=1)
    orphan_id, event_log = cluster.start_task(BlockingOperator)
    (cancelled_id, _), (cleared_id, cleared_log) = (
        cluster.submit(ImmediateOperator),
        cluster.submit(ImmediateOperator),
    )
    wait_until(lambda: worker.output.count(" received") == 3)
    cluster.client.cancel(cancelled_id)
    cluster.client.clear(cleared_id)
    wait_until(lambda: cluster.get_metric_total("celery_revokes", reason="superseded") == 2)
    # The two revocations can arrive in one broadcast or in two.
    wait_until(
        lambda: len(" ".join(re.findall(r"Tasks flagged as revoked: (.*)", worker.output)).split()) == 2
    )
    (slot,) = [
        process
        for process in worker.list_descendants()
        if process.pid == event_log.get_field_values("execute", "pid")[0]
    ]
    slot.send_signal(signal.SIGKILL)
    assert cluster.wait_for_completion(orphan_id).stop_reason == "orphaned"
    assert cluster.wait_for_completion(cleared_id).state == "success"
    assert cleared_log.event_names == ["execute", "on_cleanup"]
    wait_until(lambda: cluster.get_metric_total("celery_revokes", reason="orphaned") == 1)
    assert worker.output.count("Discarding revoked task") == 2
    assert (
        cluster.get_metric_total("celery_revokes"),
        cluster.get_metric_total("celery_revoke_failures"),
    ) == (3, 0)


@pytest.mark.slow
def test_resume_queued_past_deadline_still_runs(cluster):
    cluster.start()
    cluster.add_ready_worker(slots=1)
    id, event_log = cluster.submit(DeferringOperator, execution_timeout=6)
    cluster.wait_for_state(id, "deferred")
    deadline = cluster.client.get(id).trigger_timeout
    _, blocking_log = cluster.start_task(BlockingOperator)
    event_log.release_barrier()
    cluster.wait_for_state(id, "queued")
    wait_until(lambda: deadline.now(deadline.tzinfo) > deadline)
    blocking_log.release_barrier()
    assert cluster.wait_for_completion(id).result == "job-1"


@pytest.mark.slow
def test_pool_limit_is_enforced_at_publish_and_at_claim(cluster_on_each_backend):
    cluster = cluster_on_each_backend
    cluster.client.set_pool("warehouse", 2)
    cluster.add_scheduler()
    tasks = [cluster.submit(BlockingOperator, pool="warehouse") for _ in range(4)]
    cluster.wait_for_state(cluster.submit(ImmediateOperator)[0], "queued")
    assert [cluster.client.get(id).state for id, _ in tasks] == ["queued"] * 2 + ["scheduled"] * 2
    cluster.client.set_pool("warehouse", 1)
    cluster.add_runner(slots=4)
    wait_until(lambda: cluster.get_metric_total("celery_deliveries", outcome="pool_full"))
    for _, event_log in tasks:
        event_log.release_barrier()
    try_intervals = sorted(
        (task.start_date, task.end_date) for task in (cluster.wait_for_completion(id) for id, _ in tasks)
    )
    assert all(
        previous_end <= next_start for (_, previous_end), (next_start, _) in itertools.pairwise(try_intervals)
    )
