"""Deduplication of submits by `key` and by `run`."""

import pytest

from deferral import Conflict, TaskNotFound
from tests.harness.operators import (
    JobOperator,
    OneStepOperator,
    advance_and_get_task,
    calls,
    get_states,
    run_task,
)


def test_duplicate_key_returns_id_of_active_task(harness):
    first_task = run_task(harness, JobOperator(duration=5, defer_timeout=9), key="report")
    assert harness.submit(JobOperator(defer_timeout=9, duration=5), key="report") == first_task.id
    assert advance_and_get_task(harness, first_task.id, 5).state == "success"
    assert calls.count("execute job-1") == 1


@pytest.mark.parametrize(
    "conflicting_operator", [JobOperator(duration=6), OneStepOperator()], ids=["arguments", "class"]
)
def test_duplicate_key_with_different_operator_raises_conflict(harness, conflicting_operator):
    harness.submit(JobOperator(duration=5), key="report")
    with pytest.raises(Conflict, match="report"):
        harness.submit(conflicting_operator, key="report")
    assert len(harness.tasks()) == 1


def test_finished_task_releases_key(harness):
    first_task = run_task(harness, OneStepOperator(), key="report")
    assert harness.submit(OneStepOperator(), key="report") != first_task.id


def test_task_holds_key_between_tries(harness):
    first_task = run_task(harness, OneStepOperator("failed", retries=1), key="report")
    assert harness.submit(OneStepOperator("failed", retries=1), key="report") == first_task.id


def test_cancel_releases_key_immediately(harness):
    first_task = run_task(harness, JobOperator(), key="report")
    harness.cancel(first_task.id)
    second_id = harness.submit(JobOperator(), key="report")
    assert get_states(harness, [first_task.id, second_id]) == ["aborting", "scheduled"]


def test_shared_task_is_cancelled_only_by_last_subscriber(harness):
    task = run_task(harness, JobOperator(), key="report", owner="ann")
    harness.submit(JobOperator(), key="report", owner="bob")

    harness.cancel(task.id, owner="ann")
    harness.cancel(task.id, owner="ann")
    assert advance_and_get_task(harness, task.id).state == "deferred"

    harness.cancel(task.id, owner="bob")
    assert advance_and_get_task(harness, task.id).state == "aborted"


def test_cancel_without_owner_overrides_subscribers(harness):
    task = run_task(harness, JobOperator(), key="report", owner="ann")
    harness.submit(JobOperator(), key="report", owner="bob")
    harness.cancel(task.id)
    assert advance_and_get_task(harness, task.id).state == "aborted"


def test_resubmitted_run_returns_original_ids_after_completion(harness):
    def submit_run():
        upstream_operator, downstream_operator = OneStepOperator(task_id="a"), OneStepOperator(task_id="b")
        upstream_operator >> downstream_operator
        return harness.submit_many([downstream_operator, upstream_operator], run="monday")

    ids = submit_run()
    assert submit_run() == ids
    harness.run()
    assert submit_run() == ids
    assert [task.state for task in harness.tasks()] == ["success"] * 2


def test_run_is_listed_and_cancelled_by_name(harness):
    finished_operator, deferred_operator, teardown = (
        OneStepOperator(),
        JobOperator(),
        OneStepOperator(trigger_rule="all_done"),
    )
    finished_operator >> deferred_operator >> teardown
    monday_ids = harness.submit_many([finished_operator, deferred_operator, teardown], run="monday")
    tuesday_ids = harness.submit_many([JobOperator()], run="tuesday")
    harness.run()
    assert sorted(task.id for task in harness.tasks(run="monday")) == sorted(monday_ids)

    harness.cancel_run("monday")
    harness.cancel_run("monday")
    harness.run()
    assert get_states(harness, monday_ids + tuesday_ids) == ["success", "aborted", "success", "deferred"]


def test_cancel_of_unknown_run_raises(harness):
    with pytest.raises(TaskNotFound, match="mondya"):
        harness.cancel_run("mondya")


def test_empty_submit_returns_no_ids(harness):
    assert harness.submit_many([]) == []
