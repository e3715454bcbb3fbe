"""The current code reads and resumes databases that the release wrote. `generate.py` defines each task.

Hooks may run more than once, so the tests compare sets of calls. HTTP requests go to a fake transport.
"""

import datetime as dt
from decimal import Decimal
from pathlib import Path

import httpx
import pytest

from deferral import Client, Unreadable
from tests.released import operators
from tests.released.databases import VARIANTS, get_task, restore_database
from tests.released.operators import CODEC_VALUES, JobHandle
from tests.released.snapshot import describe_value
from tests.support.waiting import wait_until

HOUR_SECONDS, DAY_SECONDS = 3600, 86_400
RELEASED_STATES = {
    *("waiting", "scheduled", "queued", "running", "deferred", "up_for_retry", "aborting"),
    *("success", "skipped", "failed", "timed_out", "aborted", "upstream_failed"),
}
TIMER_TASK_IDS = ("time_delta", "date_time")
# The tasks that have an `execution_timeout` of one day and wait for an external event.
EVENT_TASK_IDS = ("file", "http", "coroutine", "polling", "stateful")


@pytest.fixture(params=VARIANTS)
def database(request):
    return restore_database("core", request)


@pytest.fixture
def harness(database, monkeypatch):
    async def handle_request(transport, request):
        assert (request.method, request.url) == ("POST", "http://jobs.invalid/status")
        # The stored trigger accepts only status 201.
        return httpx.Response(201 if Path("done.txt").exists() else 200, text=request.headers["X-Job"])

    monkeypatch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", handle_request)
    monkeypatch.setattr(operators, "hook_calls", [])
    with database.create_harness() as harness:
        yield harness


def get_outcome(harness, task_id):
    task = get_task(harness, task_id)
    assert not task.cleanup_incomplete, harness.logs(task.id)
    return task.state, task.timeout_reason or task.stop_reason or task.result


def get_hook_calls(job_id):
    return {
        (hook, argument) for hook, handle, argument in operators.hook_calls if handle == JobHandle(job_id)
    }


def assert_stopped(harness, task_id, state, reason):
    assert get_outcome(harness, task_id) == (state, reason), task_id
    assert get_hook_calls(f"{task_id}-1") >= {("on_kill", reason), ("on_cleanup", state)}, task_id


def test_upgrade_preserves_every_task_history_row_and_log_line(database):
    assert database.expected_snapshot["counts"].keys() == RELEASED_STATES
    database.assert_snapshot_unchanged()
    with Client(database.url) as client:
        assert describe_value(get_task(client, "success").result) == describe_value(CODEC_VALUES)


@pytest.mark.parametrize("database", [name for name in VARIANTS if "encrypted" in name], indirect=True)
def test_encrypted_values_remain_encrypted_after_upgrade(database, monkeypatch):
    monkeypatch.delenv("DEFERRAL_ENCRYPTION_KEY")
    with Client(database.url) as client:
        assert isinstance(get_task(client, "success").result, Unreadable)


def test_id_sequence_keys_subscribers_and_runs_apply_to_new_requests(database):
    with Client(database.url) as client:
        last_id = client.tasks()[-1].id
        assert client.submit(operators.Job(), key="reused-key") > last_id
        keyed_task = get_task(client, "signal")
        duplicate_operator = operators.Job(
            task_id="signal", defer_timeout=DAY_SECONDS, pool="warehouse", priority=5
        )
        assert client.submit(duplicate_operator, key="active-key") == keyed_task.id

        assert client.cancel(keyed_task.id, owner="alice").state == "deferred"
        assert client.subscribers(keyed_task.id) == ["bob"]

        assert client.cancel_run("nightly")
        assert get_task(client, "transform").state == "aborting"


def test_pending_steps_run(harness):
    harness.advance(300)  # exceeds the timeout after which broker messages are considered lost

    expected_outcomes = {
        "scheduled": ("success", {}),
        "queued": ("success", {}),
        "queued_resume": ("success", ("queued_resume-1", "payload")),
        "pending_event": ("success", ("pending_event-1", "payload")),
        "pending_upstream_failure": ("upstream_failed", None),
        "pending_clear": ("deferred", None),
    }
    assert {task_id: get_outcome(harness, task_id) for task_id in expected_outcomes} == expected_outcomes
    assert get_task(harness, "pending_clear").try_number == 2
    assert get_hook_calls("pending_clear-1") == {("on_kill", "cleared"), ("on_cleanup", "scheduled")}
    assert_stopped(harness, "pending_cancel", "aborted", "cancelled")
    assert_stopped(harness, "pending_trigger_failure", "failed", "trigger_failed")
    assert_stopped(harness, "pending_defer_timeout", "timed_out", "trigger_timeout")
    assert_stopped(harness, "pending_execution_timeout", "timed_out", "execution_timeout")

    # A final task is not reopened, and its hooks do not run again.
    unconfirmed_task = get_task(harness, "cleanup_incomplete")
    assert (unconfirmed_task.state, unconfirmed_task.cleanup_incomplete) == ("aborted", True)
    assert get_hook_calls("cleanup_incomplete-1") == get_hook_calls("aborted-1") == set()


@pytest.mark.slow
def test_tasks_held_by_killed_services_are_recovered(harness):
    Path("done.txt").write_text("payload")

    def advance_and_check_final():
        # Leases expire on the frozen clock, but are reaped at heartbeats, which follow the real clock.
        harness.advance(1)
        return all(get_task(harness, task_id).state.is_final for task_id in ("running", "orphaned_wait"))

    wait_until(advance_and_check_final, timeout=HOUR_SECONDS)

    assert get_outcome(harness, "orphaned_wait") == ("success", ("orphaned_wait-1", "payload"))
    assert get_outcome(harness, "running") == ("success", "running-2")
    assert get_hook_calls("running-1") == {("on_kill", "orphaned"), ("on_cleanup", "up_for_retry")}
    assert get_outcome(harness, "running_settled") == ("success", ("running_settled-1", "payload"))
    assert get_hook_calls("running_settled-1") == {("on_cleanup", "success")}
    assert get_outcome(harness, "aborting_settled") == ("aborted", "cancelled")
    assert ("on_cleanup", "aborted") in get_hook_calls("aborting_settled-1")
    assert_stopped(harness, "running_resume", "failed", "orphaned")
    assert_stopped(harness, "running_cancelled", "aborted", "cancelled")
    assert_stopped(harness, "aborting_in_kill", "timed_out", "trigger_timeout")


def test_events_resume_deferred_tasks_with_saved_state(harness):
    harness.run()
    assert {get_task(harness, task_id).state for task_id in (*TIMER_TASK_IDS, *EVENT_TASK_IDS)} == {
        "deferred"
    }
    assert {get_task(harness, task_id).state for task_id in ("pool_full", "start_at")} == {"scheduled"}

    Path("done.txt").write_text("payload")
    for task_id in ("signal", "stateful", "transform"):
        harness.signal(get_task(harness, task_id).id, "done", "payload")
    harness.advance(HOUR_SECONDS)

    deferred_at = harness.history(get_task(harness, "time_delta").id)[2].at
    job_id, due_at = get_task(harness, "time_delta").result
    assert job_id == "time_delta-1"
    assert get_task(harness, "time_delta").start_date <= due_at - dt.timedelta(hours=1) <= deferred_at
    fire_time = get_task(harness, "date_time").arguments["trigger_kwargs"]["moment"]
    expected_results = {
        "date_time": ("date_time-1", fire_time),
        "signal": ("signal-1", "payload"),
        "file": ("file-1", ["done.txt"]),
        "coroutine": ("coroutine-1", "payload"),
        "polling": ("polling-1", len("payload")),
        "sensor": 2,
        "pool_full": {},
        "start_at": {},
        "load": {
            get_task(harness, "extract").id: {},
            get_task(harness, "transform").id: ("transform-1", "payload"),
        },
    }
    for task_id, expected_result in expected_results.items():
        assert get_outcome(harness, task_id) == ("success", expected_result), task_id
    assert get_task(harness, "alert").state == "skipped"
    _, response = get_task(harness, "http").result
    assert (response["status"], response["body"]) == (201, "7")

    state = dict(get_task(harness, "stateful").result)
    locations = ("argument", "attribute", "kwargs", "signal")
    assert describe_value(state.pop("values")) == describe_value(dict.fromkeys(locations, CODEC_VALUES))
    assert state == {
        "password": "fixture-password",
        "session_token": "kept",
        "unsaved": ["cache", "api_token", "lock"],
        "has_deleted": False,
        "notes": {"job_url": "https://jobs.invalid/1", "cost": Decimal("0.25")},
    }
    assert get_hook_calls("stateful-1") == {("on_cleanup", "success")}


def test_deadlines_and_retry_delays_expire_at_stored_times(harness):
    harness.advance(3 * HOUR_SECONDS)

    retried_task = get_task(harness, "up_for_retry")
    history = harness.history(retried_task.id)
    failure_times = [entry.at for entry in history if entry.state == "up_for_retry"]
    start_times = [entry.at for entry in history if entry.state == "running"][1:]
    delays = [
        (start_time - failure_time).total_seconds()
        for failure_time, start_time in zip(failure_times, start_times, strict=True)
    ]
    assert (retried_task.state, retried_task.result, delays) == (
        "success",
        {"failed_try": 2},
        [HOUR_SECONDS, 1.5 * HOUR_SECONDS],
    )

    expected_outcomes = dict.fromkeys(EVENT_TASK_IDS, ("timed_out", "execution_timeout")) | {
        "signal": ("timed_out", "trigger_timeout"),
        "sensor": ("skipped", "sensor_timeout"),
    }
    deadlines = {task_id: get_task(harness, task_id).trigger_timeout for task_id in expected_outcomes}
    harness.advance(min(deadlines.values()) - harness.now - dt.timedelta(seconds=1), run=False)
    harness.advance(60)

    for task_id, (state, reason) in expected_outcomes.items():
        task = get_task(harness, task_id)
        assert get_outcome(harness, task_id) == (state, reason), task_id
        assert 0 <= (task.end_date - deadlines[task_id]).total_seconds() < 1, task_id
        if task_id != "sensor":
            assert_stopped(harness, task_id, state, reason)
    assert ("stop", None) in get_hook_calls("stateful-1")


def test_cancel_passes_saved_handle_to_on_kill(harness):
    job_task_ids = (*TIMER_TASK_IDS, *EVENT_TASK_IDS, "signal", "transform")
    task_ids = (*job_task_ids, "sensor", "up_for_retry", "queued", "start_at")
    for task_id in task_ids:
        harness.cancel(get_task(harness, task_id).id)
    harness.run()

    for task_id in task_ids:
        assert get_outcome(harness, task_id) == ("aborted", "cancelled"), task_id
    for task_id in job_task_ids:
        assert_stopped(harness, task_id, "aborted", "cancelled")
    assert ("stop", None) in get_hook_calls("stateful-1")
    dependent_states = [get_task(harness, task_id).state for task_id in ("load", "alert", "pool_full")]
    assert dependent_states == ["upstream_failed", "success", "success"]
