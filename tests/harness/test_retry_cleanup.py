"""`retry_cleanup` and pruning of tasks that are marked `cleanup_incomplete`."""

import pytest

from deferral import Conflict
from deferral.store import maintenance
from tests.harness.job_service import RemoteJobOperator, service
from tests.harness.operators import (
    OneStepOperator,
    calls,
    run_task,
)


def run_until_cleanup_is_incomplete(harness, **options):
    service.cancel_error = ConnectionError("status 503")
    task = run_task(harness, RemoteJobOperator(defer_timeout=0, cleanup_timeout=5, retries=1), 5, **options)
    assert (task.state, task.cleanup_incomplete) == ("timed_out", True)
    calls.clear()
    return task


def test_retry_cleanup_uses_saved_handle_and_preserves_outcome(harness):
    original_task = run_until_cleanup_is_incomplete(harness)
    dependent_id = run_task(harness, OneStepOperator(trigger_rule="all_done"), upstream=original_task.id).id
    other_id = run_task(harness, OneStepOperator()).id
    assert [task.id for task in harness.tasks(cleanup_incomplete=True)] == [original_task.id]
    assert [task.id for task in harness.tasks(cleanup_incomplete=False)] == [dependent_id, other_id]

    harness.retry_cleanup(original_task.id)
    assert harness.wait(original_task.id).cleanup_incomplete
    service.cancel_error = None
    calls.clear()
    assert harness.retry_cleanup(original_task.id).state == "aborting"
    task = harness.wait(original_task.id)

    assert calls == ["on_kill trigger_timeout job-1", "on_cleanup timed_out"]
    assert (task.state, task.error, task.try_number) == (original_task.state, original_task.error, 1)
    assert (task.cleanup_incomplete, service.running_jobs) == (False, set())
    with pytest.raises(Conflict, match="cleanup_incomplete is false"):
        harness.retry_cleanup(task.id)


def test_retry_cleanup_of_successful_task_runs_only_on_cleanup(harness):
    errors = [ConnectionError()]

    class FailingCleanupOperator(OneStepOperator):
        def on_cleanup(self, context):
            super().on_cleanup(context)
            if errors:
                raise errors.pop()

    id = run_task(harness, FailingCleanupOperator(result=7)).id
    harness.retry_cleanup(id)
    task = harness.wait(id)

    assert (task.state, task.result, task.cleanup_incomplete) == ("success", 7, False)
    assert calls[1:] == ["on_cleanup success"] * 2


def test_retry_cleanup_is_rejected_while_another_task_holds_key(harness):
    task = run_until_cleanup_is_incomplete(harness, key="export")
    other_id = harness.submit(RemoteJobOperator(), key="export")

    with pytest.raises(Conflict, match=f"task {other_id} now holds"):
        harness.retry_cleanup(task.id)


def test_only_forced_prune_deletes_incomplete_cleanup(harness):
    run_until_cleanup_is_incomplete(harness)
    database = harness._database

    assert list(maintenance.prune_tasks(database, database.get_timestamp() + 1)) == [(0, 1)]
    assert list(maintenance.prune_tasks(database, database.get_timestamp() + 1, force=True)) == [(1, 0)]
