"""An `on_kill` that defers until its job has ended."""

import pytest

from tests.harness.job_service import DeferredStopOperator, service
from tests.harness.operators import (
    advance_and_get_task,
    calls,
    run_task,
)


@pytest.mark.parametrize("stop_trigger_type", ["poll", "timer", "signal"])
def test_next_try_waits_for_deferred_on_kill(harness, stop_trigger_type):
    operator = DeferredStopOperator(
        stop_trigger_type=stop_trigger_type, execution_timeout=1, retries=1, retry_delay=600
    )
    id = run_task(harness, operator, 10).id
    harness.restart_triggerer()
    assert advance_and_get_task(harness, id).state == "aborting"

    service.running_jobs.clear()
    if stop_trigger_type == "signal":
        harness.signal(id, "stopped")
    task = advance_and_get_task(harness, id, 1)

    assert (task.state, task.cleanup_incomplete) == ("up_for_retry", False)
    assert calls[1:] == [
        "on_kill execution_timeout job-1",
        "confirm_stop execution_timeout job-1 1",
        "on_cleanup up_for_retry",
    ]


def test_deferred_on_kill_is_bounded_by_cleanup_timeout(harness):
    task = run_task(harness, DeferredStopOperator(defer_timeout=0, cleanup_timeout=20, retries=1), 20)

    assert (task.state, task.cleanup_incomplete, task.end_date) == ("timed_out", True, harness.now)
    assert calls[1:] == ["on_kill trigger_timeout job-1", "on_cleanup timed_out"]


@pytest.mark.parametrize("options", [{"stop_timeout": 1}, {"stop_trigger_type": "failing"}])
def test_failed_deferral_of_on_kill_starts_next_attempt(harness, options):
    task = run_task(harness, DeferredStopOperator(defer_timeout=0, **options), 2)

    assert task.state == "aborting" and task.cleanup_error
    assert calls[1:] == ["on_kill trigger_timeout job-1"] * 2
