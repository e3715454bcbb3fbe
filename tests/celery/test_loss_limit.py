"""Repeated message loss, with real workers and Redis. The scheduler's loss timeout is shortened."""

import pytest

from deferral.model.transitions.broker import MAX_MESSAGE_LOSSES
from tests.executors.clusters import CELERY_APP, OPERATORS_MODULE
from tests.executors.operators import DeferringOperator, ImmediateOperator
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

LOSSY_SCHEDULER_SCRIPT = """
from deferral.celery import broker, executor, tracker
from deferral.cli import main
from deferral.store import listener

tracker._MIN_CLAIM_TIMEOUT = tracker._MAX_CLAIM_TIMEOUT = 1
executor._MIN_AUDIT_INTERVAL_SECONDS = listener.POLL_INTERVAL_SECONDS = 0.05
broker.Broker.send_messages = lambda *arguments: None
main()
"""


def start_lossy_scheduler(cluster):
    options = "--executor", "celery", "--celery-app", CELERY_APP
    return cluster.services.start_python(
        "-c", LOSSY_SCHEDULER_SCRIPT, "scheduler", *options, env=cluster.build_environment()
    )


def count_reasons(cluster, id, reason):
    return [entry.reason for entry in cluster.client.history(id)].count(reason)


def start_worker(cluster):
    cluster.add_ready_worker(slots=1)
    wait_until(lambda: cluster.list_processes("worker"))


def test_unstarted_task_fails_and_downstream_task_is_notified(cluster):
    start_worker(cluster)
    id, event_log = cluster.submit(ImmediateOperator)
    downstream_id = cluster.client.submit(ImmediateOperator(event_log=event_log), upstream=[id])
    start_lossy_scheduler(cluster)
    task = cluster.wait_for_completion(id)
    assert (task.state, task.error.type) == ("failed", "MessageLost")
    assert count_reasons(cluster, id, "message_lost") == MAX_MESSAGE_LOSSES
    assert cluster.wait_for_completion(downstream_id).state == "upstream_failed"
    assert event_log.event_names == []


def test_started_try_runs_hooks_and_fails(cluster):
    cluster.services.start_triggerer(cluster.url, app=OPERATORS_MODULE)
    scheduler = cluster.add_scheduler()
    start_worker(cluster)
    id, event_log = cluster.submit(DeferringOperator)
    cluster.wait_for_state(id, "deferred")
    assert scheduler.stop() == 0
    start_lossy_scheduler(cluster)
    event_log.release_barrier()
    task = cluster.wait_for_completion(id)
    assert (task.state, task.error.type) == ("failed", "MessageLost")
    assert event_log.event_names == ["execute", "on_kill", "on_cleanup"]
    assert event_log.get_field_values("on_kill", "job") == ["job-1"]


def test_loss_is_not_counted_without_worker(cluster):
    id, _ = cluster.submit(ImmediateOperator)
    start_lossy_scheduler(cluster)
    wait_until(lambda: count_reasons(cluster, id, "not_delivered") > MAX_MESSAGE_LOSSES)
    assert count_reasons(cluster, id, "message_lost") == 0


def test_loss_is_not_counted_while_other_celery_tasks_saturate_one_worker(cluster, tmp_path):
    start_worker(cluster)
    cluster.celery.send_task("wait_for_file", [str(tmp_path / "absent")])
    wait_until(lambda: [worker.load for worker in cluster.list_processes("worker")] == [1])
    start_worker(cluster)
    id, _ = cluster.submit(ImmediateOperator)
    start_lossy_scheduler(cluster)
    wait_until(lambda: count_reasons(cluster, id, "not_delivered") > MAX_MESSAGE_LOSSES)
    assert count_reasons(cluster, id, "message_lost") == 0
