"""`on_kill` is repeated until it confirms the stop, or the task is marked `cleanup_incomplete`."""

import subprocess

import pytest

from deferral import BaseOperator, Conflict, TaskFailed
from tests.harness.job_service import RemoteJobOperator, service
from tests.harness.operators import (
    JobOperator,
    OneStepOperator,
    advance_and_get_task,
    calls,
    get_states,
    run_task,
    to_timedelta,
)
from tests.support.processes import is_alive


def get_cancel_offsets():
    return [(cancel_time - service.cancel_times[0]).total_seconds() for cancel_time in service.cancel_times]


@pytest.mark.parametrize(("reason", "try_count"), [("failed", 3), ("skipped", 1)])
def test_on_kill_runs_after_step_exception(harness, reason, try_count):
    task = run_task(harness, RemoteJobOperator(duration=1, step_error=reason, retries=2), 10)

    assert (task.state, task.stop_reason, task.cleanup_incomplete) == (reason, None, False)
    assert (task.error and task.error.type) == ("ConnectionError" if reason == "failed" else None)
    assert [call for call in calls if "on_kill" in call] == [
        f"on_kill {reason} job-{index + 1}" for index in range(try_count)
    ]
    assert service.running_jobs == set()


def test_on_kill_does_not_run_after_result(harness):
    assert run_task(harness, JobOperator(duration=1), 1).state == "success"
    assert calls == ["execute job-1", "collect job-1", "on_cleanup success"]


def test_step_exception_kills_subprocess(harness):
    pids = []

    class SubprocessOperator(BaseOperator):
        def execute(self, context):
            pids.append(subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
            raise ConnectionError

    assert run_task(harness, SubprocessOperator()).state == "failed"
    assert not is_alive(pids[0])


def test_failed_on_kill_blocks_retry_pool_and_dependents_until_it_succeeds(harness):
    service.cancel_error = ConnectionError("status 503")
    harness.set_pool("pool", 1)
    job, teardown = (
        RemoteJobOperator(defer_timeout=0, retries=1, pool="pool"),
        OneStepOperator(trigger_rule="all_done"),
    )
    job >> teardown
    id, *other_ids = harness.submit_many([job, teardown, OneStepOperator(pool="pool")])

    task = advance_and_get_task(harness, id, 10)
    assert (task.state, task.try_number, task.cleanup_incomplete) == ("aborting", 1, False)
    assert (task.cleanup_error, task.next_cleanup_attempt) == (
        "ConnectionError: status 503",
        harness.now + to_timedelta(5),
    )
    assert get_states(harness, other_ids) == ["waiting", "scheduled"]
    assert get_cancel_offsets() == [0, 1, 3, 7]
    assert not any(call.startswith("on_cleanup") for call in calls)

    service.cancel_error = None
    task = advance_and_get_task(harness, id, 5)
    assert (task.state, task.try_number, task.cleanup_incomplete, task.cleanup_error) == (
        "timed_out",
        2,
        False,
        None,
    )
    assert calls[5:7] == ["on_kill trigger_timeout job-1", "on_cleanup up_for_retry"]
    assert get_states(harness, other_ids) == ["success", "success"]
    assert service.running_jobs == set()


@pytest.mark.parametrize("next_step", ["resume", "timeout", "stop"])
def test_operator_that_cannot_be_rebuilt_is_stopped_later(harness, next_step):
    id = run_task(
        harness,
        RemoteJobOperator(
            duration=1 if next_step == "resume" else None, defer_timeout=2, retries=1, retry_delay=600
        ),
    ).id
    service.constructor_error = ConnectionError("status 503")
    if next_step == "stop":
        harness.cancel(id)

    task = advance_and_get_task(harness, id, 60)
    assert task.state == "aborting" and "cannot rebuild" in task.cleanup_error

    service.constructor_error = None
    task = advance_and_get_task(harness, id, 30)
    assert (task.state, task.cleanup_incomplete) == (
        "aborted" if next_step == "stop" else "up_for_retry",
        False,
    )
    assert service.running_jobs == set()


def test_cleanup_timeout_ends_task_without_retry(harness):
    service.cancel_error = ConnectionError("status 503")

    id = run_task(harness, RemoteJobOperator(defer_timeout=0, retries=3), 299).id
    assert harness.get(id).state == "aborting"
    task = advance_and_get_task(harness, id, 1)

    assert (task.state, task.try_number, task.cleanup_incomplete) == ("timed_out", 1, True)
    assert (task.timeout_reason, task.error.type) == ("trigger_timeout", "DeferTimeout")
    assert get_cancel_offsets() == [0, 1, 3, 7, 15, *range(31, 300, 30), 300]
    assert calls[-1] == "on_cleanup timed_out"


@pytest.mark.parametrize("error", [AttributeError("job_id"), NameError("client"), TypeError(), TaskFailed()])
def test_programming_error_is_not_repeated(harness, error):
    service.cancel_error = error

    task = run_task(harness, RemoteJobOperator(defer_timeout=0, retries=1))

    assert (task.state, task.try_number, task.cleanup_incomplete) == ("timed_out", 1, True)
    assert calls[1:] == ["on_kill trigger_timeout job-1", "on_cleanup timed_out"]


def test_retry_starts_after_three_attempts_that_follow_step_exception(harness):
    service.cancel_error = LookupError("no such job")
    id = run_task(
        harness, RemoteJobOperator(duration=0, step_error="failed", retries=1, retry_delay=60), 10
    ).id
    assert get_cancel_offsets() == [0, 1, 3]
    assert (harness.get(id).state, harness.get(id).cleanup_incomplete) == ("up_for_retry", True)
    with pytest.raises(Conflict, match="up_for_retry"):
        harness.retry_cleanup(id)

    service.cancel_error = None
    task = advance_and_get_task(harness, id, 60)

    assert (task.state, task.try_number, task.cleanup_incomplete) == ("failed", 2, True)
    assert service.running_jobs == {"job-1"}
    with pytest.raises(Conflict, match="earlier try"):
        harness.retry_cleanup(id)


def test_clear_does_not_start_try_while_stop_is_unconfirmed(harness):
    id = run_task(harness, RemoteJobOperator(cleanup_timeout=5)).id
    service.cancel_error = ConnectionError("status 503")
    harness.clear(id)

    task = advance_and_get_task(harness, id, 5)
    assert (task.state, task.stop_reason, task.try_number, task.cleanup_incomplete) == (
        "aborted",
        "cleared",
        1,
        True,
    )

    calls.clear()
    harness.clear(id)
    task = advance_and_get_task(harness, id, 600)
    assert (task.state, task.try_number, task.cleanup_incomplete) == ("deferred", 2, False)
    assert calls == ["execute job-2"]


def test_result_of_timeout_step_waits_for_its_own_call_of_on_kill(harness):
    class FallbackOperator(RemoteJobOperator):
        def on_defer_timeout(self, context):
            self.on_kill()
            return "fallback"

    service.cancel_error = ConnectionError("status 503")
    id = run_task(harness, FallbackOperator(defer_timeout=0)).id
    assert harness.get(id).state == "aborting"

    service.cancel_error = None
    task = harness.wait(id)

    assert (task.state, task.result, task.stop_reason, task.cleanup_incomplete) == (
        "success",
        "fallback",
        None,
        False,
    )
    assert service.running_jobs == set()


def test_job_launched_after_timeout_step_called_on_kill_is_stopped(harness):
    class RelaunchingOperator(RemoteJobOperator):
        def on_defer_timeout(self, context):
            self.on_kill()
            self.job = "replacement"
            service.running_jobs.add(self.job)
            raise ConnectionError

    assert run_task(harness, RelaunchingOperator(defer_timeout=0)).state == "failed"
    assert service.running_jobs == set()
