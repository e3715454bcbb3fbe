"""`cancel(force=True)` and `cancel_run`, when `on_kill` fails or defers."""

import pytest

from tests.harness.job_service import DeferredStopOperator, RemoteJobOperator, service
from tests.harness.operators import (
    OneStepOperator,
    advance_and_get_task,
    calls,
    get_states,
    run_task,
)


@pytest.mark.parametrize("operator_class", [RemoteJobOperator, DeferredStopOperator])
@pytest.mark.parametrize("is_already_stopping", [False, True])
def test_forced_cancel_ends_attempts(harness, operator_class, is_already_stopping):
    service.cancel_error = ConnectionError("status 503")
    id = run_task(harness, operator_class(defer_timeout=0 if is_already_stopping else None, retries=1)).id

    harness.cancel(id, force=True)
    task = advance_and_get_task(harness, id)

    assert (task.state, task.cleanup_incomplete) == ("aborted", True)
    assert [call.split()[0] for call in calls] == ["execute", "on_kill", "on_cleanup"]


def test_second_forced_cancel_skips_unclaimed_hooks_and_preserves_handle(harness):
    id = run_task(harness, RemoteJobOperator()).id
    assert harness.cancel(id, force=True).state == "aborting"

    task = harness.cancel(id, force=True)
    assert (task.state, task.cleanup_incomplete, service.running_jobs) == ("aborted", True, {"job-1"})

    harness.retry_cleanup(id)
    assert (harness.wait(id).cleanup_incomplete, service.running_jobs) == (False, set())


def submit_run_with_teardown(harness):
    job, report = DeferredStopOperator(stop_trigger_type="timer"), OneStepOperator(task_id="report")
    teardown, alert = (
        OneStepOperator(task_id="teardown", trigger_rule="all_done"),
        OneStepOperator(trigger_rule="one_failed"),
    )
    job >> report >> [teardown, alert]
    return harness.submit_many([job, report, alert, teardown], run="nightly")


def test_cancel_run_runs_teardown_after_indirect_upstream_has_stopped(harness):
    ids = submit_run_with_teardown(harness)
    harness.run()

    assert harness.cancel_run("nightly") == harness.cancel_run("nightly") + ids[2:3] == ids[:3]
    harness.advance(9)
    assert get_states(harness, ids) == ["aborting", "waiting", "aborted", "waiting"]

    harness.advance(1)
    assert get_states(harness, ids) == ["aborted", "aborted", "aborted", "success"]
    assert "execute report" not in calls


@pytest.mark.parametrize(("has_started", "force"), [(False, False), (True, True)])
def test_cancel_run_cancels_teardown_if_forced_or_not_started(harness, has_started, force):
    ids = submit_run_with_teardown(harness)
    if has_started:
        harness.run()

    assert harness.cancel_run("nightly", force=force) == ids
    harness.advance(10)

    assert get_states(harness, ids) == ["aborted"] * 4
