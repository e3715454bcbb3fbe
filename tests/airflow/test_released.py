"""The Airflow waits that the release stored. `tests/released/generate.py` defines each task."""

from pathlib import Path

import pytest

from tests.released import airflow_operators
from tests.released.databases import VARIANTS, get_task, restore_database

HOUR_SECONDS, DAY_SECONDS = 3600, 86_400


@pytest.fixture(params=VARIANTS)
def database(request):
    return restore_database("airflow", request)


@pytest.fixture
def harness(database, monkeypatch):
    monkeypatch.setattr(airflow_operators, "hook_calls", [])
    with database.create_harness() as harness:
        yield harness


def get_outcomes(harness):
    assert not [task for task in harness.tasks() if task.cleanup_incomplete]
    return {
        task.task_id: (task.state, task.timeout_reason or task.stop_reason or task.result)
        for task in harness.tasks()
    }


def get_expected_result(task_id):
    return {
        "job_id": f"etl-{task_id}-1",
        "xcom": f"https://jobs.invalid/etl-{task_id}-1",
        "assets": ["Asset:argument", "Asset:kwargs", "Asset:event"],
        "trigger_task_id": task_id,
    }


def get_expected_hook_calls(*task_ids):
    hooks = ("trigger.on_kill", "operator.on_kill")
    return {(hook, f"etl-{task_id}-1") for task_id in task_ids for hook in hooks}


def test_upgrade_preserves_every_task_history_row_and_log_line(database):
    database.assert_snapshot_unchanged()


def test_events_resume_deferred_tasks_with_saved_state(harness):
    harness.run()
    Path("done.txt").touch()
    harness.advance(HOUR_SECONDS)

    assert get_outcomes(harness) == {
        "job": ("success", get_expected_result("job")),
        "pending_cancel": ("aborted", "cancelled"),
        "pending_event": ("success", get_expected_result("pending_event")),
        "pending_task_end": ("success", "etl-pending_task_end-1"),
        "native": ("success", "Asset:event"),
        "timer": ("success", "resumed"),
        "timer_task_end": ("success", None),
        "sensor": ("success", 1),
    }
    assert set(airflow_operators.hook_calls) == get_expected_hook_calls("pending_cancel")


def test_deadlines_run_trigger_and_operator_on_kill(harness):
    harness.run()
    harness.advance(DAY_SECONDS, run=False)
    harness.run()

    outcomes = get_outcomes(harness)
    assert outcomes["job"] == outcomes["native"] == ("timed_out", "execution_timeout")
    assert outcomes["sensor"] == ("timed_out", "sensor_timeout")
    expected_calls = get_expected_hook_calls("job", "pending_cancel") | {("trigger.on_kill", "native-1")}
    assert set(airflow_operators.hook_calls) == expected_calls


def test_cancel_runs_trigger_and_operator_on_kill(harness):
    task_ids = ("job", "native", "timer", "timer_task_end", "sensor")
    for task_id in task_ids:
        harness.cancel(get_task(harness, task_id).id)
    harness.run()

    outcomes = get_outcomes(harness)
    assert {outcomes[task_id] for task_id in task_ids} == {("aborted", "cancelled")}
    expected_calls = get_expected_hook_calls("job", "pending_cancel") | {("trigger.on_kill", "native-1")}
    assert set(airflow_operators.hook_calls) == expected_calls
