"""Execution, trigger and sensor timeouts, cancel and clear, with real processes under each executor."""

import os
import signal

import pytest

from tests.executors.operators import (
    BlockingOperator,
    CooperativeOperator,
    DeferOnceOperator,
    DeferringOperator,
    DeferringSensor,
    FallbackOperator,
    GilBlockingOperator,
    ImmediateOperator,
    UnsatisfiedSensor,
    get_hook_calls,
)
from tests.support.processes import is_alive
from tests.support.waiting import wait_until

# Long enough for an idle slot to start its step on a loaded machine.
EXECUTION_TIMEOUT_SECONDS = 2


@pytest.fixture(autouse=True)
def _initialized_slot(cluster):
    assert cluster.wait_for_completion(cluster.submit(ImmediateOperator)[0]).state == "success"


def test_task_defers_and_resumes_with_its_attributes(cluster):
    id, event_log = cluster.submit(DeferringOperator)
    cluster.wait_for_state(id, "deferred")
    event_log.release_barrier()
    assert cluster.wait_for_completion(id).result == "job-1"
    assert event_log.event_names == ["execute", "collect", "on_cleanup"]


def test_step_output_is_written_to_task_log(cluster):
    id, _ = cluster.submit(ImmediateOperator)
    cluster.wait_for_completion(id)
    assert "launched job-1" in cluster.client.logs(id)


def test_downstream_tasks_receive_upstream_results(cluster):
    root_task, left_task, right_task, leaf_task = (
        DeferOnceOperator(),
        DeferOnceOperator(),
        DeferOnceOperator(),
        DeferOnceOperator(),
    )
    root_task >> [left_task, right_task] >> leaf_task
    assert (
        cluster.wait_for_completion(
            cluster.client.submit_many([root_task, left_task, right_task, leaf_task])[-1]
        ).result
        == 5
    )


@pytest.mark.parametrize("operator_class", [DeferringOperator, BlockingOperator])
def test_execution_timeout_kills_job_of_each_try(cluster, operator_class):
    id, event_log = cluster.submit(
        operator_class, execution_timeout=EXECUTION_TIMEOUT_SECONDS, retries=1, retry_delay=0
    )
    task = cluster.wait_for_completion(id)
    assert (task.state, task.timeout_reason, task.try_number) == ("timed_out", "execution_timeout", 2)
    assert event_log.event_names == ["execute", "on_kill", "on_cleanup"] * 2
    assert get_hook_calls(event_log) == [("job-1", "execution_timeout"), ("job-2", "execution_timeout")]
    assert event_log.get_field_values("on_cleanup", "state") == ["up_for_retry", "timed_out"]


def test_trigger_timeout_fails_try_and_kills_job(cluster):
    id, event_log = cluster.submit(DeferringOperator, trigger_timeout_seconds=0.2)
    task = cluster.wait_for_completion(id)
    assert (task.state, task.timeout_reason) == ("timed_out", "trigger_timeout")
    assert task.error.type == "DeferTimeout"
    assert get_hook_calls(event_log) == [("job-1", "trigger_timeout")]


def test_on_defer_timeout_can_return_result(cluster):
    id, event_log = cluster.submit(FallbackOperator, trigger_timeout_seconds=0.2)
    assert cluster.wait_for_completion(id).result == "cached job-1"
    assert get_hook_calls(event_log) == []


@pytest.mark.parametrize(
    ("sensor_class", "mode"),
    [(UnsatisfiedSensor, "reschedule"), (UnsatisfiedSensor, "poke"), (DeferringSensor, "reschedule")],
)
def test_sensor_timeout_is_never_retried_and_soft_fail_skips(cluster, sensor_class, mode):
    settings = {"mode": mode, "timeout": 0.4, "poke_interval": 0.1, "retries": 3, "retry_delay": 0}
    (hard_fail_id, _), (soft_fail_id, _) = (
        cluster.submit(sensor_class, soft_fail=soft_fail, **settings) for soft_fail in (False, True)
    )
    task = cluster.wait_for_completion(hard_fail_id)
    assert (task.state, task.timeout_reason, task.try_number) == ("timed_out", "sensor_timeout", 1)
    assert cluster.wait_for_completion(soft_fail_id).state == "skipped"


@pytest.mark.parametrize(
    ("operator_class", "state"), [(DeferringOperator, "deferred"), (BlockingOperator, "running")]
)
def test_cancel_kills_job_without_retry(cluster, operator_class, state):
    id, event_log = cluster.start_task(operator_class, retries=3, retry_delay=0)
    cluster.wait_for_state(id, state)
    cluster.client.cancel(id)
    task = cluster.wait_for_completion(id)
    assert (task.state, task.stop_reason, task.try_number) == ("aborted", "cancelled", 1)
    assert event_log.event_names == ["execute", "on_kill", "on_cleanup"]
    assert get_hook_calls(event_log) == [("job-1", "cancelled")]


@pytest.mark.parametrize(
    ("operator_class", "state"), [(DeferringOperator, "deferred"), (BlockingOperator, "running")]
)
def test_clear_stops_old_try_before_starting_new_try(cluster, operator_class, state):
    id, event_log = cluster.start_task(operator_class)
    cluster.wait_for_state(id, state)
    cluster.client.clear(id)
    wait_until(lambda: "job-2" in event_log.get_field_values("execute", "job"))
    event_log.release_barrier()
    assert cluster.wait_for_completion(id).result == "job-2"
    assert event_log.event_names[:4] == ["execute", "on_kill", "on_cleanup", "execute"]
    assert get_hook_calls(event_log) == [("job-1", "cleared")]


def test_stop_request_precedes_forced_stop(cluster):
    id, event_log = cluster.start_task(CooperativeOperator)
    cluster.client.cancel(id)
    assert cluster.wait_for_completion(id).state == "aborted"
    assert event_log.event_names == ["execute", "stop_observed", "on_kill", "on_cleanup"]
    assert len({event.pid for event in event_log.read_events()}) == 1


def test_gil_blocking_step_is_killed_in_isolation_and_releases_slot(cluster):
    concurrent_id, concurrent_log = cluster.start_task(BlockingOperator)
    id, event_log = cluster.start_task(GilBlockingOperator, kill_grace=1)
    next_id, next_log = cluster.submit(BlockingOperator)
    cluster.client.cancel(id)
    assert cluster.wait_for_completion(id).state == "aborted"
    (blocked_pid,) = event_log.get_field_values("execute", "pid")
    assert not is_alive(blocked_pid)
    assert event_log.get_field_values("on_kill", "pid") != [blocked_pid]
    assert get_hook_calls(event_log) == [("job-1", "cancelled")]
    cluster.wait_for_state(next_id, "running")  # the concurrent task still occupies the other slot
    for other_id, other_log in ((concurrent_id, concurrent_log), (next_id, next_log)):
        other_log.release_barrier()
        assert cluster.wait_for_completion(other_id).result == "job-1"
        assert get_hook_calls(other_log) == []


def test_stop_and_timeout_steps_run_with_busy_slots_and_backlog(cluster):
    cancelled_id, event_log = cluster.submit(DeferringOperator)
    cluster.wait_for_state(cancelled_id, "deferred")
    deferred_tasks = [
        cluster.submit(DeferringOperator, execution_timeout=3),
        cluster.submit(FallbackOperator, trigger_timeout_seconds=3),
    ]
    wait_until(lambda: all("deferred" in cluster.get_state_history(id) for id, _ in deferred_tasks))
    blocking_ids = [cluster.start_task(BlockingOperator)[0] for _ in range(2)]
    backlog_ids = [cluster.submit(BlockingOperator)[0] for _ in range(20)]
    cluster.client.cancel(cancelled_id)
    assert cluster.wait_for_completion(cancelled_id).state == "aborted"
    assert get_hook_calls(event_log) == [("job-1", "cancelled")]
    assert [cluster.wait_for_completion(id).state for id, _ in deferred_tasks] == ["timed_out", "success"]
    assert [cluster.client.get(id).state for id in blocking_ids] == ["running"] * 2
    assert not any(cluster.client.get(id).start_date for id in backlog_ids)


def test_task_cancelled_before_claim_never_runs(cluster):
    blocking_logs = [cluster.start_task(BlockingOperator)[1] for _ in range(2)]
    id, event_log = cluster.submit(ImmediateOperator)
    later_id, _ = cluster.submit(ImmediateOperator)
    cluster.client.cancel(id)
    blocking_logs[0].release_barrier()
    assert cluster.wait_for_completion(later_id).state == "success"
    assert (cluster.wait_for_completion(id).state, event_log.event_names) == ("aborted", [])


def test_step_of_killed_process_is_orphaned_and_job_is_killed_before_retry(cluster):
    id, event_log = cluster.start_task(BlockingOperator, retries=1, retry_delay=0)
    os.kill(event_log.get_field_values("execute", "pid")[0], signal.SIGKILL)
    wait_until(lambda: "job-2" in event_log.get_field_values("execute", "job"))
    event_log.release_barrier()
    assert cluster.wait_for_completion(id).result == "job-2"
    assert event_log.event_names == ["execute", "on_kill", "on_cleanup", "execute", "on_cleanup"]
    assert get_hook_calls(event_log) == [("job-1", "orphaned")]
