"""Each kind of deadline, heartbeats, extensions and `on_overdue` on running steps, under each executor."""

import datetime as dt
import time

import pytest

from deferral import Conflict
from deferral.model.clock import SECOND
from deferral.model.deadlines import BACKSTOP_DELAY
from tests.executors.operators import (
    AsyncPollingOperator,
    AsyncSleepingOperator,
    CoroutinePollingOperator,
    CoroutineSleepingOperator,
    ImmediateOperator,
    PollingOperator,
    SleepingOperator,
    get_hook_calls,
)
from tests.support.event_log import EventLog
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

# Long enough for an idle slot to start its step on a loaded machine.
TIMEOUT_SECONDS = 2
# Each test runs one task of each class at the same time.
OPERATOR_CLASSES = PollingOperator, CoroutinePollingOperator, AsyncPollingOperator
SLOT_COUNT = 3  # for the `cluster` fixture; under Celery an async step takes a slot too


@pytest.fixture(autouse=True)
def _initialized_slots(cluster):
    tasks = start_tasks(cluster, [PollingOperator] * SLOT_COUNT)
    assert release_and_get_states(cluster, tasks) == {"success"}
    tasks = start_tasks(cluster, [AsyncPollingOperator])
    assert release_and_get_states(cluster, tasks) == {"success"}


def start_tasks(cluster, operator_classes=OPERATOR_CLASSES, **arguments):
    tasks = [cluster.submit(operator_class, **arguments) for operator_class in operator_classes]
    for _, event_log in tasks:
        event_log.wait_for_event("execute")
    return tasks


def release_and_get_states(cluster, tasks):
    for _, event_log in tasks:
        event_log.release_barrier()
    return {cluster.wait_for_completion(id).state for id, _ in tasks}


def wait_past_original_deadlines():
    """Every task has been submitted and has started, so each slot would then have stopped its step."""
    timestamp = time.time() + TIMEOUT_SECONDS + 2 * BACKSTOP_DELAY / SECOND
    wait_until(lambda: time.time() > timestamp)


def assert_stopped(cluster, tasks, reason):
    for id, event_log in tasks:
        task = cluster.wait_for_completion(id)
        assert (task.state, task.timeout_reason, task.try_number) == ("timed_out", reason, 1)
        assert get_hook_calls(event_log) == [(None, reason)]
        assert event_log.get_field_values("on_cleanup", "state") == ["timed_out"]


def submit_run(cluster, name):
    event_logs = [EventLog(cluster.services.directory / f"{name}-{cls.__name__}") for cls in OPERATOR_CLASSES]
    operators = [cls(event_log=log, retries=1) for cls, log in zip(OPERATOR_CLASSES, event_logs, strict=True)]
    ids = cluster.client.submit_many(operators, run=name, timeout=TIMEOUT_SECONDS)
    return list(zip(ids, event_logs, strict=True))


def test_total_timeout_stops_running_step_without_retry(cluster):
    tasks = start_tasks(cluster, total_timeout=TIMEOUT_SECONDS, retries=1, retry_delay=0)
    assert_stopped(cluster, tasks, "total_timeout")
    with pytest.raises(Conflict):
        cluster.client.extend_deadline(tasks[0][0], 60)


def test_deadline_at_stops_running_step_and_is_never_early(cluster):
    deadline = dt.datetime.now(dt.UTC) + dt.timedelta(seconds=TIMEOUT_SECONDS)
    tasks = start_tasks(cluster, deadline_at=deadline)
    assert_stopped(cluster, tasks, "total_timeout")
    assert all(cluster.client.get(id).end_date >= deadline for id, _ in tasks)


def test_run_timeout_stops_running_steps(cluster):
    assert_stopped(cluster, submit_run(cluster, "expired"), "run_timeout")
    assert cluster.client.get_run("expired").state == "timed_out"


def test_schedule_timeout_ends_task_that_waits_for_slot(cluster):
    tasks = start_tasks(cluster, [PollingOperator] * SLOT_COUNT)
    id, event_log = cluster.submit(ImmediateOperator, schedule_timeout=0.2)
    assert cluster.wait_for_completion(id).timeout_reason == "schedule_timeout"
    assert release_and_get_states(cluster, tasks) == {"success"}
    assert cluster.wait_for_completion(cluster.submit(ImmediateOperator)[0]).state == "success"
    assert event_log.event_names == []


def test_running_step_times_out_only_after_its_last_heartbeat(cluster):
    tasks = start_tasks(cluster, heartbeat_timeout=TIMEOUT_SECONDS, heartbeat_seconds=2 * TIMEOUT_SECONDS)
    assert_stopped(cluster, tasks, "heartbeat_timeout")
    for _, event_log in tasks:
        (heartbeat,), (kill,) = event_log.read_events("last_heartbeat"), event_log.read_events("on_kill")
        # The engine's clock follows the database's, to within the duration of one query.
        assert kill.timestamp - heartbeat.timestamp > TIMEOUT_SECONDS - 0.05


def test_client_heartbeats_keep_running_step_alive(cluster):
    tasks = start_tasks(cluster, heartbeat_timeout=TIMEOUT_SECONDS)
    timestamp = time.time() + 1.5 * TIMEOUT_SECONDS

    def record_heartbeats():
        for id, _ in tasks:
            cluster.client.record_heartbeat(id)
        return time.time() > timestamp

    wait_until(record_heartbeats)
    assert release_and_get_states(cluster, tasks) == {"success"}


@pytest.mark.parametrize("reason", ["execution_timeout", "total_timeout"])
def test_client_extension_gives_running_step_more_time(cluster, reason):
    tasks = start_tasks(cluster, **{reason: TIMEOUT_SECONDS})
    for id, _ in tasks:
        cluster.client.extend_deadline(id, 3600)
    wait_past_original_deadlines()
    assert release_and_get_states(cluster, tasks) == {"success"}


def test_run_extension_gives_running_steps_more_time(cluster):
    tasks = submit_run(cluster, "extended")
    for _, event_log in tasks:
        event_log.wait_for_event("execute")
    cluster.client.extend_run_deadline("extended", 3600)
    wait_past_original_deadlines()
    assert release_and_get_states(cluster, tasks) == {"success"}


def test_step_that_extends_its_deadline_is_stopped_at_new_one(cluster):
    tasks = start_tasks(cluster, execution_timeout=TIMEOUT_SECONDS, extension_seconds=1.5)
    assert_stopped(cluster, tasks, "execution_timeout")
    for id, _ in tasks:
        task = cluster.client.get(id)
        assert (task.end_date - task.start_date).total_seconds() >= TIMEOUT_SECONDS + 1.5


def test_on_overdue_runs_once_concurrently_with_running_step(cluster):
    tasks = start_tasks(cluster, warn_after=0.5)
    for id, event_log in tasks:
        event_log.wait_for_event("on_overdue")
        assert cluster.client.get(id).state == "running" and cluster.client.get(id).overdue_at is not None
    assert release_and_get_states(cluster, tasks) == {"success"}
    for _, event_log in tasks:
        assert sorted(event_log.event_names) == ["execute", "last_heartbeat", "on_cleanup", "on_overdue"]


@pytest.mark.parametrize(
    "steps",
    [
        [(SleepingOperator, {}), (CoroutineSleepingOperator, {}), (AsyncSleepingOperator, {})],
        [(SleepingOperator, {"mode": "cooperative"})],
        [(SleepingOperator, {"mode": mode, "kill_grace": 1.5}) for mode in ("swallowing", "shielded")],
    ],
    ids=["interrupted", "cooperative", "killed"],
)
def test_stopped_step_records_its_stack(cluster, steps):
    ids = [cluster.submit(cls, execution_timeout=TIMEOUT_SECONDS, **options)[0] for cls, options in steps]
    for id in ids:
        error = cluster.wait_for_completion(id).error
        functions = [line.rpartition(" in ")[2] for line in error.traceback.splitlines() if "File " in line]
        assert error.type == "TaskTimeout" and functions[:2] == ["execute", "wait_for_warehouse"], error
