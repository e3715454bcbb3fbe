"""The earliest deadline is stored with its reason, and enforced."""

import itertools

import pytest

from deferral import BaseSensorOperator
from deferral.triggers import SignalTrigger
from tests.harness.operators import (
    JobOperator,
    NeverFiringTrigger,
    advance_and_get_task,
    calls,
    get_current_time,
    run_task,
    to_timedelta,
    trigger_calls,
)


class DeferringSensor(BaseSensorOperator):
    def __init__(self, defer_timeout, **kwargs):
        super().__init__(**kwargs)
        self.defer_timeout = defer_timeout

    def execute(self, context, event=None):
        self.defer(trigger=NeverFiringTrigger(), method_name="execute", timeout=self.defer_timeout)


def test_earliest_deadline_is_stored_and_enforced_for_every_timeout_combination(harness):
    start_time = get_current_time()
    error_types = {
        "sensor_timeout": "SensorTimeout",
        "execution_timeout": "TaskTimeout",
        "trigger_timeout": "DeferTimeout",
    }
    expected_deadlines = {}
    for timeouts in itertools.product([None, 10, 20, 30], repeat=3):
        id = harness.submit(
            DeferringSensor(timeout=timeouts[0], execution_timeout=timeouts[1], defer_timeout=timeouts[2])
        )
        deadlines = [
            (start_time + to_timedelta(timeout), reason)
            for timeout, reason in zip(timeouts, error_types, strict=True)
            if timeout
        ]
        expected_deadlines[id] = min(deadlines, key=lambda deadline: deadline[0], default=(None, None))

    harness.run()
    deferred_tasks = {id: harness.get(id) for id in expected_deadlines}
    harness.advance(60)

    for id, (deadline, reason) in expected_deadlines.items():
        assert (deferred_tasks[id].trigger_timeout, deferred_tasks[id].trigger_timeout_reason) == (
            deadline,
            reason,
        )
        task = harness.get(id)
        assert (task.end_date, task.timeout_reason) == (deadline, reason)
        assert task.state == ("timed_out" if reason else "deferred")
        assert (task.error and task.error.type) == error_types.get(reason)


def test_triggerer_cancels_trigger_and_schedules_timeout_step_at_deadline(harness):
    task = run_task(harness, JobOperator(execution_timeout=5), 4.999999)
    assert (task.state, trigger_calls) == ("deferred", ["run"])

    harness.advance(0.000001, run=False)
    harness.tick_triggerer()

    task = harness.get(task.id)
    assert (task.state, task.next_method) == ("scheduled", "__timeout__")
    assert task.trigger_timeout_reason == "execution_timeout"
    assert calls == ["execute job-1"]

    task = advance_and_get_task(harness, task.id)
    assert (task.state, task.timeout_reason, task.trigger_timeout) == ("timed_out", "execution_timeout", None)
    assert calls == ["execute job-1", "on_kill execution_timeout job-1", "on_cleanup timed_out"]
    assert trigger_calls == ["run", "cleanup"]


def test_scheduler_expires_deferral_after_half_second_without_triggerer(harness):
    id = harness.submit(JobOperator(execution_timeout=5))

    def get_state_after_scheduler_ticks(duration):
        harness.advance(duration, run=False)
        for _ in range(4):
            harness.tick_scheduler()
        return harness.get(id).state

    assert [
        get_state_after_scheduler_ticks(0),
        get_state_after_scheduler_ticks(5.4),
        get_state_after_scheduler_ticks(0.1),
    ] == ["deferred"] * 2 + ["timed_out"]


def test_expired_deadline_does_not_start_trigger(harness):
    task = run_task(harness, JobOperator(defer_timeout=0))
    assert (task.state, task.timeout_reason, trigger_calls) == ("timed_out", "trigger_timeout", [])


def test_zero_execution_timeout_expires_immediately(harness):
    task = run_task(harness, JobOperator(execution_timeout=0))
    assert (task.state, task.timeout_reason) == ("timed_out", "execution_timeout")
    assert calls == ["on_cleanup timed_out"]


def test_execution_deadline_is_relative_to_start_date(harness):
    id = harness.submit(JobOperator(execution_timeout=5))
    harness.advance(100, run=False)
    assert advance_and_get_task(harness, id).trigger_timeout == get_current_time() + to_timedelta(5)


@pytest.mark.parametrize("timeout_parameter", ["execution_timeout", "defer_timeout"])
def test_timeout_is_retried_with_new_deadline_after_on_kill(harness, timeout_parameter):
    reason = "trigger_timeout" if timeout_parameter == "defer_timeout" else timeout_parameter
    start_time = get_current_time()
    task = run_task(harness, JobOperator(retries=1, retry_delay=10, **{timeout_parameter: 5}), 60)
    assert (task.state, task.try_number, task.end_date) == ("timed_out", 2, start_time + to_timedelta(20))
    assert calls == [
        *["execute job-1", f"on_kill {reason} job-1", "on_cleanup up_for_retry"],
        *["execute job-2", f"on_kill {reason} job-2", "on_cleanup timed_out"],
    ]


def test_last_try_determines_final_state(harness):
    class FailingRetryOperator(JobOperator):
        def execute(self, context):
            return super().execute(context) if context["try_number"] == 1 else 1 / 0

    task = run_task(harness, FailingRetryOperator(execution_timeout=5, retries=1), 60)
    assert (task.state, task.timeout_reason, task.stop_reason) == ("failed", None, None)


@pytest.mark.parametrize(
    ("duration", "expected_state"), [(4.999999, "success"), (5, "timed_out"), (6, "timed_out")]
)
def test_earlier_of_event_and_deadline_takes_precedence_after_outage(harness, duration, expected_state):
    task = run_task(harness, JobOperator(duration=duration, execution_timeout=5))
    harness.advance(3600, run=False)
    assert advance_and_get_task(harness, task.id).state == expected_state
    assert ("collect job-1" in calls) != ("on_kill execution_timeout job-1" in calls)


@pytest.mark.parametrize(("signal_delay", "expected_state"), [(4, "success"), (6, "timed_out")])
def test_signal_send_time_is_compared_with_deadline(harness, signal_delay, expected_state):
    class SignalOperator(JobOperator):
        def create_trigger(self):
            return SignalTrigger("go")

    task = run_task(harness, SignalOperator(execution_timeout=5))
    harness.advance(signal_delay, run=False)
    harness.signal(task.id, "go")
    harness.advance(3600, run=False)
    assert advance_and_get_task(harness, task.id).state == expected_state


def test_event_before_deadline_resumes_despite_scheduling_delay(harness):
    task = run_task(harness, JobOperator(duration=1, execution_timeout=5))
    harness.advance(1, run=False)
    harness.tick_triggerer()
    assert harness.get(task.id).state == "scheduled"

    harness.advance(7, run=False)
    assert advance_and_get_task(harness, task.id).state == "success"


def test_resume_after_deadline_cannot_defer_again(harness):
    class RedeferringOperator(JobOperator):
        def collect_result(self, context, event):
            self.defer(trigger=NeverFiringTrigger(), method_name="collect_result")

    task = run_task(harness, RedeferringOperator(duration=1, execution_timeout=5))
    harness.advance(8, run=False)
    task = advance_and_get_task(harness, task.id)
    assert (task.state, task.timeout_reason, trigger_calls) == ("timed_out", "execution_timeout", [])
    assert calls[1:] == ["on_kill execution_timeout job-1", "on_cleanup timed_out"]
