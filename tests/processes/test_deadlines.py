"""Deadlines are enforced regardless of which processes are alive or busy."""

from datetime import timedelta

import pytest

from tests.processes.cluster import LONG_LEASE_OPTIONS, sleep_until
from tests.processes.operators import DeferringOperator, JobOperator, UnsatisfiedSensor


def test_deferral_times_out_without_triggerer(cluster, event_log):
    cluster.start_scheduler()

    id = cluster.submit(DeferringOperator(event_log, execution_timeout=1.5))

    assert cluster.wait_for_completion(id).timeout_reason == "execution_timeout"
    assert event_log.event_names == ["launch job1", "kill job1 execution_timeout", "cleanup timed_out"]
    assert cluster.get_timeout_entry(id).actor.startswith("scheduler@")


@pytest.mark.slow
def test_triggerer_cancels_trigger_at_deadline_without_scheduler(cluster, event_log):
    scheduler = cluster.start_scheduler()
    cluster.start_triggerer()
    id = cluster.submit(DeferringOperator(event_log, timeout=2))
    event_log.wait_for_event("trigger_start")
    scheduler.stop()

    event_log.wait_for_event("trigger_cleanup")

    assert cluster.wait_for_state(id, "scheduled").next_method == "__timeout__"
    assert cluster.get_timeout_entry(id).actor.startswith("triggerer@")


def test_deadline_does_not_wait_for_lease_of_killed_triggerer(cluster, event_log):
    cluster.start_scheduler()
    triggerer = cluster.start_triggerer(*LONG_LEASE_OPTIONS)
    id = cluster.submit(DeferringOperator(event_log, timeout=2))
    event_log.wait_for_event("trigger_start")

    triggerer.kill()

    assert cluster.wait_for_completion(id).timeout_reason == "trigger_timeout"
    assert cluster.get_timeout_entry(id).actor.startswith("scheduler@")
    assert event_log.event_names[-2:] == ["kill job1 trigger_timeout", "cleanup timed_out"]


def test_sensor_times_out_in_one_try_in_every_mode(sqlite_cluster, event_log):
    sqlite_cluster.start_standalone()
    modes = [{"mode": "poke"}, {"mode": "reschedule"}, {"should_defer": True}]

    ids = sqlite_cluster.submit_many(
        UnsatisfiedSensor(event_log, timeout=0.5, retries=3, **mode) for mode in modes
    )

    for task in map(sqlite_cluster.wait_for_completion, ids):
        assert (task.state, task.timeout_reason, task.try_number) == ("timed_out", "sensor_timeout", 1)


@pytest.mark.slow
def test_pending_resume_runs_past_deadline_and_before_new_tasks(cluster, event_log):
    cluster.start_standalone("--slots", 1)
    blocking_log = event_log / "blocking"
    id = cluster.submit(DeferringOperator(event_log, execution_timeout=3))
    event_log.wait_for_event("trigger_start")
    cluster.submit(JobOperator(blocking_log))
    blocking_log.wait_for_event("launch")
    new_task_id = cluster.submit(JobOperator(event_log / "new_task", priority=100))
    event_log.release_barrier()
    sleep_until(cluster.wait_for_state(id, "scheduled").start_date + timedelta(seconds=3.1))

    blocking_log.release_barrier()

    task = cluster.wait_for_completion(id)
    assert (task.state, task.result) == ("success", "job1")
    assert cluster.wait_for_state(new_task_id, "running").start_date >= task.end_date


def test_timeout_and_stop_steps_run_while_every_slot_is_busy(sqlite_cluster, event_log):
    sqlite_cluster.start_standalone("--slots", 1)
    expiring_id, cancelled_id, running_id = sqlite_cluster.submit_many(
        [
            DeferringOperator(event_log / "expiring", timeout=1),
            DeferringOperator(event_log / "cancelled"),
            JobOperator(event_log),
        ]
    )
    event_log.wait_for_event("launch")

    sqlite_cluster.cancel(cancelled_id)

    assert [sqlite_cluster.wait_for_completion(id).state for id in (expiring_id, cancelled_id)] == [
        "timed_out",
        "aborted",
    ]
    assert sqlite_cluster.get(running_id).state == "running"
