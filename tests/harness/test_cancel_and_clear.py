"""Cancel and clear, in each state that has no running step."""

import pytest

from deferral import Conflict
from tests.harness.operators import (
    JobOperator,
    OneStepOperator,
    advance_and_get_task,
    calls,
    get_current_time,
    run_task,
    to_timedelta,
    trigger_calls,
)


def test_cancel_before_start_runs_no_step_or_hook(harness):
    id = harness.submit(JobOperator())
    harness.cancel(id)
    task = advance_and_get_task(harness, id)
    assert (task.state, task.stop_reason, task.start_date, calls) == ("aborted", "cancelled", None, [])


def test_cancel_of_deferred_task_calls_on_kill_once_without_retry(harness):
    task = run_task(harness, JobOperator(retries=3))
    harness.cancel(task.id)
    harness.cancel(task.id)
    assert harness.get(task.id).state == "aborting"

    task = advance_and_get_task(harness, task.id, 600)
    assert (task.state, task.stop_reason, task.try_number, task.error) == ("aborted", "cancelled", 1, None)
    assert calls[1:] == ["on_kill cancelled job-1", "on_cleanup aborted"]
    assert trigger_calls == ["run", "cleanup"]


@pytest.mark.parametrize("options", [{"duration": 5}, {"execution_timeout": 5}], ids=["event", "timeout"])
def test_cancel_overrides_pending_resume(harness, options):
    task = run_task(harness, JobOperator(**options))
    harness.advance(5, run=False)
    harness.tick_triggerer()
    harness.cancel(task.id)
    assert advance_and_get_task(harness, task.id).state == "aborted"
    assert calls[1:] == ["on_kill cancelled job-1", "on_cleanup aborted"]


def test_cancel_between_tries_does_not_repeat_hooks(harness):
    task = run_task(harness, OneStepOperator("failed", retries=1))
    harness.cancel(task.id)
    assert advance_and_get_task(harness, task.id, 600).state == "aborted"
    assert calls == ["execute OneStepOperator", "on_kill failed None", "on_cleanup up_for_retry"]


def test_cancel_of_finished_task_has_no_effect(harness):
    task = run_task(harness, OneStepOperator(result=7))
    harness.cancel(task.id)
    assert advance_and_get_task(harness, task.id) == task


def test_clear_stops_current_try_before_starting_next(harness):
    task = run_task(harness, JobOperator(execution_timeout=100), 60)
    harness.clear(task.id)
    task = advance_and_get_task(harness, task.id)
    assert (task.state, task.try_number, task.trigger_timeout) == (
        "deferred",
        2,
        get_current_time() + to_timedelta(100),
    )
    assert calls[1:] == ["on_kill cleared job-1", "on_cleanup scheduled", "execute job-2"]


def test_clear_of_finished_task_resets_retries(harness):
    task = run_task(harness, OneStepOperator("failed", retries=1), 600)
    harness.clear(task.id)
    cleared_task = harness.get(task.id)
    assert (cleared_task.state, cleared_task.error, cleared_task.end_date) == ("scheduled", None, None)

    task = advance_and_get_task(harness, task.id, 600)
    assert (task.state, task.try_number) == ("failed", 4)


@pytest.mark.parametrize(
    ("first_method", "last_method", "expected_state"),
    [("cancel", "clear", "deferred"), ("clear", "cancel", "aborted")],
)
def test_last_of_cancel_and_clear_takes_precedence(harness, first_method, last_method, expected_state):
    task = run_task(harness, JobOperator())
    getattr(harness, first_method)(task.id)
    getattr(harness, last_method)(task.id)
    assert advance_and_get_task(harness, task.id).state == expected_state
    assert sum(call.startswith("on_kill") for call in calls) == 1


def test_clear_with_try_number_is_idempotent(harness):
    task = run_task(harness, OneStepOperator())
    for _ in range(3):
        harness.clear(task.id, try_number=1)
        harness.clear(task.id, try_number=1)
        harness.run()
    assert harness.get(task.id).try_number == 2


def test_clear_is_rejected_while_another_task_holds_key(harness):
    finished_task = run_task(harness, OneStepOperator(), key="nightly")
    run_task(harness, JobOperator(), key="nightly")
    with pytest.raises(Conflict, match="nightly"):
        harness.clear(finished_task.id)
    assert harness.get(finished_task.id) == finished_task
