"""Marking a task as success or skipped."""

import pytest

from deferral import InvalidArgument
from tests.harness.operators import JobOperator, OneStepOperator, calls, get_states, run_task
from tests.observability.operators import SuccessOperator


@pytest.mark.parametrize("state", ["success", "skipped"])
def test_active_task_is_stopped_through_its_hooks(harness, state):
    id = run_task(harness, JobOperator(retries=2)).id
    downstream_id = harness.submit(OneStepOperator(), upstream=id)
    assert harness.mark(id, state).state == "aborting"
    assert harness.wait(downstream_id).state == harness.get(id).state == state
    assert calls[1:3] == ["on_kill cancelled job-1", f"on_cleanup {state}"]
    assert harness.history(id)[-1].reason == "marked"


def test_unstarted_task_ends_at_once(harness):
    assert harness.mark(harness.submit(JobOperator()), "success").state == "success"
    harness.run()
    assert calls == []


def test_marking_failed_task_releases_its_downstream_tasks(harness):
    operators = [OneStepOperator("failed"), OneStepOperator(), OneStepOperator()]
    operators[0] >> operators[1] >> operators[2]
    ids = harness.submit_many(operators)
    harness.run()
    assert harness.mark(ids[0], "success").error is None
    harness.run()
    assert get_states(harness, ids) == ["success"] * 3


def test_clear_discards_pending_mark(harness):
    id = run_task(harness, JobOperator()).id
    harness.mark(id, "success")
    harness.clear(id)
    harness.run()
    harness.cancel(id)
    assert harness.wait(id).state == "aborted"
    with pytest.raises(InvalidArgument, match='"success" or "skipped"'):
        harness.mark(id, "failed")


@pytest.mark.parametrize("is_final", [False, True])
def test_task_marked_skipped_does_not_run_after_upstream_mark(harness, is_final):
    id = harness.submit(OneStepOperator("failed"))
    downstream_id = harness.submit(OneStepOperator(), upstream=id)
    if is_final:
        harness.run()
    harness.mark(downstream_id, "skipped")
    harness.run()
    harness.mark(id, "success")
    harness.run()
    assert harness.get(downstream_id).state == "skipped"
    harness.clear(downstream_id)
    assert harness.wait(downstream_id).state == "success"


def test_mark_discards_result_of_final_task(harness):
    task = run_task(harness, SuccessOperator())
    assert task.result == 1
    assert harness.mark(task.id, "skipped").result is None
