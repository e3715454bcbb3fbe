"""Overrides of `on_defer_timeout`, `handle_trigger_timeout` and `_trigger_timeout`."""

import pytest

from tests.harness.operators import (
    JobOperator,
    NeverFiringTrigger,
    advance_and_get_task,
    calls,
    get_current_time,
    run_task,
    to_timedelta,
)


def test_default_on_defer_timeout_raises_and_on_kill_runs(harness):
    task = run_task(harness, JobOperator(defer_timeout=1, execution_timeout=10), 1)
    assert (task.state, task.error.type) == ("timed_out", "DeferTimeout")
    assert (task.timeout_reason, task.stop_reason) == ("trigger_timeout", "trigger_timeout")
    assert calls[1:] == ["on_kill trigger_timeout job-1", "on_cleanup timed_out"]


def test_on_defer_timeout_may_return_result_without_on_kill(harness):
    class FallbackOperator(JobOperator):
        def on_defer_timeout(self, context):
            return context["timeout_reason"], self.job

    task = run_task(harness, FallbackOperator(defer_timeout=1, execution_timeout=10), 1)
    assert (task.state, task.result, task.timeout_reason) == ("success", ("trigger_timeout", "job-1"), None)
    assert calls[1:] == ["on_cleanup success"]


def test_on_defer_timeout_may_raise_custom_error(harness):
    class CustomErrorOperator(JobOperator):
        def on_defer_timeout(self, context):
            raise ValueError("custom error")

    task = run_task(harness, CustomErrorOperator(defer_timeout=1, execution_timeout=10), 1)
    assert (task.state, task.error.message) == ("failed", "custom error")
    assert calls[1:] == ["on_kill trigger_timeout job-1", "on_cleanup failed"]


class RedeferringOperator(JobOperator):
    def on_defer_timeout(self, context):
        calls.append("on_defer_timeout")
        self.defer(trigger=NeverFiringTrigger(), method_name="collect_result", timeout=3)


def test_on_defer_timeout_may_defer_again_until_execution_deadline(harness):
    task = run_task(harness, RedeferringOperator(defer_timeout=1, execution_timeout=10), 1)
    assert (task.state, task.trigger_timeout) == ("deferred", get_current_time() + to_timedelta(3))

    task = advance_and_get_task(harness, task.id, 60)
    assert (task.timeout_reason, task.end_date - task.start_date) == ("execution_timeout", to_timedelta(10))
    assert calls[1:] == ["on_defer_timeout"] * 3 + ["on_kill execution_timeout job-1", "on_cleanup timed_out"]


def test_resume_after_handled_timeout_has_no_timeout_reason(harness):
    class RecoveringOperator(RedeferringOperator):
        def collect_result(self, context, event):
            return event, context["timeout_reason"], self.stop_reason

    task = run_task(harness, RecoveringOperator(defer_timeout=1), 1)
    harness.fire(task.id, "late")
    assert advance_and_get_task(harness, task.id).result == ("late", None, None)


def test_return_value_of_handle_trigger_timeout_is_result(harness):
    class PartialResultOperator(JobOperator):
        def handle_trigger_timeout(self, context):
            return context["timeout_reason"]

    task = run_task(harness, PartialResultOperator(execution_timeout=5), 5)
    assert (task.state, task.result) == ("success", "execution_timeout")
    assert calls[1:] == ["on_cleanup success"]


@pytest.mark.parametrize("should_call_on_kill", [False, True])
def test_on_kill_runs_once_when_timeout_step_raises(harness, should_call_on_kill):
    class RaisingOperator(JobOperator):
        def handle_trigger_timeout(self, context):
            if should_call_on_kill:
                self.on_kill()
            raise ValueError

    assert run_task(harness, RaisingOperator(execution_timeout=5), 5).state == "failed"
    assert calls[1:] == ["on_kill execution_timeout job-1", "on_cleanup failed"]


def test_execution_timeout_step_cannot_defer(harness):
    class DeferringTimeoutStepOperator(JobOperator):
        def handle_trigger_timeout(self, context):
            self.defer(trigger=NeverFiringTrigger(), method_name="collect_result")

    task = run_task(harness, DeferringTimeoutStepOperator(execution_timeout=5), 5)
    assert (task.state, task.timeout_reason) == ("timed_out", "execution_timeout")
    assert calls[1:] == ["on_kill execution_timeout job-1", "on_cleanup timed_out"]


class CustomDeadlineOperator(JobOperator):
    def _trigger_timeout(self, context, timeout=None):
        return context["start_date"] + to_timedelta(7), "window_closed"


def test_custom_timeout_reason_is_stored_and_fails_try_by_default(harness):
    task = run_task(harness, CustomDeadlineOperator(retries=1))
    assert (task.trigger_timeout, task.trigger_timeout_reason) == (
        get_current_time() + to_timedelta(7),
        "window_closed",
    )

    task = advance_and_get_task(harness, task.id, 60)
    assert (task.state, task.try_number, task.timeout_reason) == ("failed", 2, "window_closed")
    assert task.error.type == "TaskDeferralError" and "window_closed" in task.error.message
    assert calls[1:3] == ["on_kill window_closed job-1", "on_cleanup up_for_retry"]


def test_custom_deadline_cannot_extend_execution_deadline(harness):
    assert (
        run_task(harness, CustomDeadlineOperator(execution_timeout=5), 5).timeout_reason
        == "execution_timeout"
    )
