"""Runs: their state, parameters, deadline and warning, and clearing them."""

import datetime as dt

import pytest

from deferral import BaseOperator, Conflict, InvalidArgument, TaskNotFound
from tests.harness.operators import JobOperator, OneStepOperator, calls, get_states, to_timedelta


def submit_pipeline(harness, **options):
    """Return the ids of a job that never ends, its successor, an alert and a teardown."""
    job, successor = JobOperator(retries=3), OneStepOperator(task_id="successor")
    alert = OneStepOperator(task_id="alert", trigger_rule="one_failed")
    teardown = OneStepOperator(task_id="teardown", trigger_rule="all_done")
    job >> successor >> [alert, teardown]
    return harness.submit_many([job, successor, alert, teardown], run="nightly", **options)


def test_run_deadline_stops_tasks_then_runs_alert_and_teardown(harness):
    ids = submit_pipeline(harness, timeout=100)
    run = harness.wait_for_run("nightly")
    assert (run.state, run.end_date, run.deadline) == ("timed_out", *[run.created_at + to_timedelta(100)] * 2)
    assert get_states(harness, ids) == ["timed_out", "timed_out", "success", "success"]
    assert [harness.get(id).timeout_reason for id in ids[:2]] == ["run_timeout"] * 2
    assert calls[1:4] == ["on_kill run_timeout job-1", "on_cleanup timed_out", "execute alert"]


def test_run_deadline_applies_to_staged_submit(harness):
    harness.set_pool("paused", 0)
    harness.submit_many([JobOperator(pool="paused") for _ in range(1100)], run="large", timeout=5)
    assert harness.wait_for_run("large").counts["timed_out"] == 1100


def test_extend_run_deadline(harness):
    ids = submit_pipeline(harness, timeout=100)
    harness.advance(99)
    with pytest.raises(Conflict, match="extend_run_deadline"):
        harness.extend_deadline(ids[0], 50)
    run = harness.extend_run_deadline("nightly", 50)
    assert run.deadline == harness.get(ids[0]).trigger_timeout == run.created_at + to_timedelta(150)
    assert harness.wait_for_run("nightly").end_date == run.deadline
    with pytest.raises(Conflict, match="passed its deadline"):
        harness.extend_run_deadline("nightly", 50)


def test_clear_run_reruns_failures_with_handlers_and_new_deadline(harness):
    ids = submit_pipeline(harness, timeout=100)
    harness.wait_for_run("nightly")
    assert harness.clear_run("nightly") == ids
    assert harness.get_run("nightly").deadline == harness.now + to_timedelta(100)
    harness.advance(99)
    harness.fire(ids[0])
    assert harness.wait_for_run("nightly").state == "success"
    assert get_states(harness, ids) == ["success", "success", "skipped", "success"]
    assert calls.count("execute teardown") == 2
    assert harness.clear_run("nightly") == [] and harness.clear_run("nightly", failed_only=False) == ids


def test_run_is_marked_overdue_once(harness, caplog):
    submit_pipeline(harness, warn_after=30)
    harness.submit_many([JobOperator(duration=10)], run="punctual", warn_after=30)
    harness.advance(300)
    run = harness.get_run("nightly")
    assert (run.state, run.overdue_at) == ("running", run.created_at + to_timedelta(30))
    assert harness.get_run("punctual").overdue_at is None
    assert caplog.messages == ['the run "nightly" has passed its warn_after']


def test_wait_for_run_times_out_and_reports_other_states(harness):
    submit_pipeline(harness)
    start_date = harness.now
    with pytest.raises(TimeoutError, match='run "nightly"'):
        harness.wait_for_run("nightly", 60)
    assert harness.now == start_date + to_timedelta(60)
    harness.cancel_run("nightly")
    assert harness.wait_for_run("nightly").state == "aborted"
    harness.submit_many([OneStepOperator("failed"), OneStepOperator()], run="broken")
    assert harness.wait_for_run("broken").state == "failed"
    with pytest.raises(TaskNotFound):
        harness.wait_for_run("unknown")


class RunReader(BaseOperator):
    def execute(self, context):
        assert context.client.get(context["id"]).state == "running"
        return context["run"], context["params"], context["logical_date"]


def test_steps_read_fixed_run_values(harness):
    logical_date, params = dt.datetime(1970, 1, 1, tzinfo=dt.UTC), {"region": "eu", "password": "hunter22"}
    (id,) = harness.submit_many([RunReader()], run="backfill", params=params, logical_date=logical_date)
    standalone_id, submit_date = harness.submit(RunReader()), harness.now
    for _ in range(2):
        assert harness.wait(id).result == ("backfill", params, logical_date)
        assert harness.wait(standalone_id).result == (None, {}, submit_date)
        harness.advance(86_400)
        harness.clear(id), harness.clear(standalone_id)
    assert harness.get_run("backfill").params == {"region": "eu", "password": "***"}
    with pytest.warns(UserWarning, match="different arguments"):
        harness.submit_many([RunReader()], run="backfill", params={"region": "us"})


@pytest.mark.parametrize("options", [{"timeout": 5}, {"params": {}}, {"run": "a", "params": [1]}])
def test_invalid_run_options_store_nothing(harness, options):
    with pytest.raises(InvalidArgument, match=r"timeout|params"):
        harness.submit_many([RunReader()], **options)
    assert harness.tasks() == []
