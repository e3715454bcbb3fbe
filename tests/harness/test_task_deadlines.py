"""The deadlines beyond one try's execution: schedule, total, heartbeat, the warning, and extensions."""

import asyncio
import datetime as dt

import pytest

from deferral import BaseOperator, BaseTrigger, Conflict, InvalidArgument, TriggerEvent
from deferral.authoring.context import get_current_step
from deferral.model.clock import to_datetime
from deferral.triggers import ChildTasks, SignalTrigger
from tests.harness.operators import (
    JobOperator,
    NeverReadySensor,
    OneStepOperator,
    advance_and_get_task,
    calls,
    run_task,
    to_timedelta,
)


def get_outcome(task):
    return task.state, task.timeout_reason, task.try_number


def wait_for_duration(harness, id):
    """Return the seconds from the submit to the end of the task."""
    task = harness.wait(id)
    return (task.end_date - task.created_at).total_seconds()


def test_schedule_timeout_ends_unstarted_task_without_hooks_or_retry(harness):
    harness.set_pool("paused", 0)
    id = harness.submit(JobOperator(pool="paused", schedule_timeout=60, retries=3))
    assert wait_for_duration(harness, id) == 60
    assert get_outcome(harness.get(id)) == ("timed_out", "schedule_timeout", 1)
    assert harness.get(id).error.type == "TaskTimeout" and calls == []


def test_schedule_timeout_starts_when_each_try_is_ready(harness):
    harness.set_pool("limited", 1)
    upstream_id = harness.submit(JobOperator(duration=100))
    operator = OneStepOperator("failed", pool="limited", schedule_timeout=10, retries=1, retry_delay=50)
    id = harness.submit(operator, upstream=upstream_id, start_at=harness.now + to_timedelta(200))
    assert advance_and_get_task(harness, id, 200).state == "up_for_retry"
    harness.set_pool("limited", 0)
    assert wait_for_duration(harness, id) == 200 + 50 + 10
    assert get_outcome(harness.get(id)) == ("timed_out", "schedule_timeout", 2)


def test_step_is_not_claimed_after_its_deadline(harness):
    id = harness.submit(JobOperator(schedule_timeout=1))
    harness.advance(1.1, run=False)
    harness.tick_scheduler()
    assert harness.get(id).state == "timed_out" and calls == []


def test_total_timeout_spans_retries_and_stops_job(harness):
    id = harness.submit(JobOperator(defer_timeout=30, retries=9, retry_delay=10, total_timeout=100))
    assert wait_for_duration(harness, id) == 100
    assert get_outcome(harness.get(id)) == ("timed_out", "total_timeout", 3)
    assert calls[-2:] == ["on_kill total_timeout job-3", "on_cleanup timed_out"]


def test_total_timeout_ends_retry_delay(harness):
    id = harness.submit(OneStepOperator("failed", retries=1, retry_delay=500, total_timeout=100))
    assert wait_for_duration(harness, id) == 100
    assert get_outcome(harness.get(id)) == ("timed_out", "total_timeout", 1)


def test_total_timeout_stops_resume_that_waits_for_slot(harness):
    id = run_task(harness, JobOperator(total_timeout=100)).id
    harness.fire(id)
    harness.advance(100, run=False)
    assert get_outcome(harness.wait(id)) == ("timed_out", "total_timeout", 1)
    assert calls == ["execute job-1", "on_kill total_timeout job-1", "on_cleanup timed_out"]


def test_only_deadline_at_applies_to_task_that_waits_for_upstream(harness):
    upstream_id = harness.submit(JobOperator(duration=500))
    absolute_id = harness.submit(
        JobOperator(deadline_at=harness.now + to_timedelta(100)), upstream=upstream_id
    )
    relative_id = harness.submit(JobOperator(total_timeout=100), upstream=upstream_id)
    assert [wait_for_duration(harness, id) for id in (absolute_id, relative_id)] == [100, 600]
    assert harness.get(absolute_id).timeout_reason == "total_timeout"


def test_clear_restarts_total_timeout(harness):
    id = run_task(harness, JobOperator(total_timeout=100), 100).id
    harness.clear(id)
    assert wait_for_duration(harness, id) == 200


class HeartbeatTrigger(BaseTrigger):
    def __init__(self, method, interval, count):
        self.method, self.interval, self.count = method, interval, count

    async def run(self):
        for index in range(self.count):
            await asyncio.sleep(self.interval)
            self.progress(index) if self.method == "progress" else self.record_heartbeat()
        await asyncio.Event().wait()
        yield TriggerEvent()


class HeartbeatOperator(JobOperator):
    def __init__(self, *arguments, **kwargs):
        super().__init__(**kwargs)
        self.arguments = arguments

    def create_trigger(self):
        return HeartbeatTrigger(*self.arguments)


@pytest.mark.parametrize("method", ["progress", "record_heartbeat"])
def test_trigger_heartbeats_postpone_timeout_without_history(harness, method):
    id = harness.submit(HeartbeatOperator(method, 50, 5, heartbeat_timeout=60))
    assert wait_for_duration(harness, id) == 5 * 50 + 60
    assert get_outcome(harness.get(id)) == ("timed_out", "heartbeat_timeout", 1)
    assert "on_kill heartbeat_timeout job-1" in calls and len(harness.history(id)) == 6


def test_throttled_heartbeats_never_cause_early_timeout(harness):
    id = harness.submit(HeartbeatOperator("record_heartbeat", 0.125, 21, heartbeat_timeout=60))
    assert 21 * 0.125 + 60 <= wait_for_duration(harness, id) <= 21 * 0.125 + 61


def test_client_heartbeat_keeps_timer_and_timeout_is_retried(harness):
    id = run_task(harness, JobOperator(duration=100, heartbeat_timeout=60, retries=1, retry_delay=5), 60).id
    with pytest.raises(Conflict, match="up_for_retry"):
        harness.record_heartbeat(id)
    harness.advance(55)
    harness.record_heartbeat(id)
    assert wait_for_duration(harness, id) == 165 and harness.get(id).state == "success"


def test_wait_for_slot_does_not_count_against_heartbeat(harness):
    id = run_task(harness, JobOperator(heartbeat_timeout=60)).id
    harness.fire(id)
    harness.advance(600, run=False)
    assert harness.wait(id).state == "success"


class OverdueOperator(JobOperator):
    def on_overdue(self, context):
        print("late")
        calls.append(f"on_overdue {self.job}")


@pytest.mark.parametrize("pool_size", [0, 1])
def test_on_overdue_runs_once_and_task_continues(harness, pool_size):
    harness.set_pool("pool", pool_size)
    task = run_task(harness, OverdueOperator(duration=100, pool="pool", warn_after=30), 90)
    assert task.overdue_at == task.created_at + to_timedelta(30)
    assert harness.tasks(overdue=True) == [task] and harness.tasks(overdue=False) == []
    harness.set_pool("pool", 1)
    assert harness.wait(task.id).state == "success" and harness.logs(task.id) == "late\n"
    assert [call for call in calls if "overdue" in call] == [f"on_overdue {'job-1' if pool_size else None}"]


def test_task_that_ends_before_warn_after_is_not_overdue(harness):
    assert run_task(harness, OverdueOperator(duration=10, warn_after=30), 90).overdue_at is None


def test_on_overdue_can_extend_deadline_and_its_failure_is_only_logged(harness):
    class ExtendingOperator(JobOperator):
        def on_overdue(self, context):
            context.extend_deadline(50)
            raise ValueError("pager is down")

    id = harness.submit(ExtendingOperator(duration=120, warn_after=30, execution_timeout=100))
    assert harness.wait(id).state == "success" and "pager is down" in harness.logs(id)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"execution_timeout": 60}, "execution_timeout"),
        ({"total_timeout": 60}, "total_timeout"),
        ({"heartbeat_timeout": 60}, "heartbeat_timeout"),
        ({"defer_timeout": 60}, "trigger_timeout"),
        ({"schedule_timeout": 60, "pool": "paused"}, "schedule_timeout"),
    ],
)
def test_extension_postpones_earliest_deadline_until_it_fires(harness, options, reason):
    harness.set_pool("paused", 0)
    task = run_task(harness, JobOperator(**options), 59)
    harness.extend_deadline(task.id, 40)
    entry = harness.history(task.id)[-1]
    assert (entry.reason, entry.deadline) == (f"{reason}_extended", task.created_at + to_timedelta(100))
    assert entry.actor.startswith("client@") and entry.state == task.state
    harness.advance(41, run=False)
    with pytest.raises(Conflict, match=f"passed its {reason}"):
        harness.extend_deadline(task.id, 40)
    assert wait_for_duration(harness, task.id) == 100 and harness.get(task.id).timeout_reason == reason
    with pytest.raises(Conflict, match="already ended"):
        harness.extend_deadline(task.id, 40)


def test_next_deadline_or_timer_applies_after_extension(harness):
    timeout_id = run_task(harness, JobOperator(execution_timeout=60, defer_timeout=80)).id
    timer_id = run_task(harness, JobOperator(execution_timeout=60, duration=90)).id
    sensor_id = run_task(harness, NeverReadySensor(timeout=60, poke_interval=25, execution_timeout=500)).id
    for id in (timeout_id, timer_id, sensor_id):
        harness.extend_deadline(id, dt.timedelta(seconds=50))
    assert [wait_for_duration(harness, id) for id in (timeout_id, timer_id, sensor_id)] == [80, 90, 110]
    assert harness.get(timer_id).state == "success"


def test_extension_by_reason(harness):
    id = run_task(harness, JobOperator(execution_timeout=60, total_timeout=80)).id
    with pytest.raises(Conflict, match='did you mean "total_timeout"'):
        harness.extend_deadline(id, 1, reason="total_timeot")
    harness.extend_deadline(id, 10, reason="total_timeout")
    harness.extend_deadline(id, 100, reason="execution_timeout")
    assert wait_for_duration(harness, id) == 90
    with pytest.raises(Conflict, match="no deadline"):
        harness.extend_deadline(run_task(harness, JobOperator()).id, 1)


def test_step_extends_its_own_deadline(harness):
    class ExtendingOperator(JobOperator):
        def execute(self, context):
            assert (
                context.extend_deadline(40)
                == context["deadline"]
                == context["start_date"] + to_timedelta(100)
            )
            # The statement timeout of a SQL connection is derived from this.
            assert to_datetime(get_current_step().step_deadline) == context["deadline"]
            super().execute(context)

    assert wait_for_duration(harness, harness.submit(ExtendingOperator(execution_timeout=60))) == 100


def test_assigning_execution_timeout_in_step_names_extend_deadline(harness):
    class AssigningOperator(BaseOperator):
        def execute(self, context):
            self.execution_timeout = to_timedelta(500)

    assert (
        "context.extend_deadline" in run_task(harness, AssigningOperator(execution_timeout=5)).error.message
    )


def test_subclass_can_define_attributes_named_like_deadline_options(harness):
    class NameCollisionOperator(BaseOperator):
        def __init__(self, total_timeout, **kwargs):
            super().__init__(**kwargs)
            self.total_timeout, self.deadline_at, self.wait_count = total_timeout, harness.now, 0

        def execute(self, context, event=None):
            self.wait_count += 1
            self.defer(trigger=SignalTrigger("never"), method_name="execute")

        def _trigger_timeout(self, context, timeout=None):
            return harness.now + to_timedelta(self.total_timeout), "total_timeout"

        def handle_trigger_timeout(self, context):
            return self.deadline_at if self.wait_count == 3 else self.execute(context)

    task = harness.wait(harness.submit(NameCollisionOperator(total_timeout=10)))
    assert (task.result, task.end_date) == (task.created_at, task.created_at + to_timedelta(30))


@pytest.mark.parametrize(
    "options",
    [
        {"deadline_at": dt.datetime(2030, 1, 1)},
        {"heartbeat_timeout": 0},
        {"total_timeout": -1},
        {"warn_after": "5m"},
    ],
)
def test_invalid_setting_is_named(options):
    with pytest.raises(InvalidArgument, match=next(iter(options))):
        JobOperator(**options)


def test_extension_of_wait_for_child_tasks(harness):
    class ParentOperator(BaseOperator):
        def execute(self, context):
            self.defer(trigger=ChildTasks([JobOperator(duration=90)]), method_name="count_children")

        def count_children(self, context, event):
            return len(event)

    id = run_task(harness, ParentOperator(execution_timeout=60)).id
    harness.extend_deadline(id, 40)
    assert wait_for_duration(harness, id) == 90 and harness.get(id).result == 1
