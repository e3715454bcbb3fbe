"""Steps, resumes, the context and the hooks."""

import asyncio
import datetime as dt
from decimal import Decimal

import pytest

from deferral import BaseOperator, TaskDeferred, current_context
from deferral.triggers import TimeDeltaTrigger
from tests.harness.operators import (
    JobOperator,
    NeverFiringTrigger,
    OneStepOperator,
    advance_and_get_task,
    calls,
    get_current_time,
    run_task,
    to_timedelta,
)


def test_return_value_of_execute_is_result(harness):
    result = {
        "total": Decimal("1.10"),
        (1, 2): {dt.date(2024, 2, 29)},
        "text": "\0\ud800",
        "large_integer": 2**80,
    }
    task = run_task(harness, OneStepOperator(result=result))
    assert (task.state, task.result, task.error, task.try_number) == ("success", result, None, 1)
    assert (task.task_id, task.start_date, task.end_date) == (
        "OneStepOperator",
        get_current_time(),
        get_current_time(),
    )


def test_deferred_task_resumes_with_event_payload(harness):
    task = run_task(harness, JobOperator())
    assert (task.state, task.next_method, task.end_date) == ("deferred", "collect_result", None)
    assert (task.trigger_timeout, task.trigger_timeout_reason) == (None, None)

    harness.fire(task.id, {"rows": (1, 2)})

    task = advance_and_get_task(harness, task.id)
    assert (task.state, task.result, task.next_method) == ("success", {"rows": (1, 2)}, None)
    assert calls == ["execute job-1", "collect job-1", "on_cleanup success"]


def test_resume_method_receives_kwargs_of_its_deferral(harness):
    class PaginatingOperator(BaseOperator):
        def execute(self, context):
            self.defer(trigger=TimeDeltaTrigger(1), method_name="read_first_page", kwargs={"page": 1})

        def read_first_page(self, context, event, page):
            self.defer(
                trigger=TimeDeltaTrigger(1), method_name="read_second_page", kwargs={"previous_page": page}
            )

        def read_second_page(self, context, event, **kwargs):
            return kwargs

    assert run_task(harness, PaginatingOperator(), 2).result == {"previous_page": 1}


def test_raising_task_deferred_sets_same_deadline_as_defer(harness):
    class RaisingOperator(JobOperator):
        def execute(self, context):
            raise TaskDeferred(trigger=NeverFiringTrigger(), method_name="collect_result", timeout=60)

    task = run_task(harness, RaisingOperator(execution_timeout=5))
    assert (task.trigger_timeout, task.trigger_timeout_reason) == (
        get_current_time() + to_timedelta(5),
        "execution_timeout",
    )


def test_resume_execution_dispatches_every_resume(harness):
    class TracingOperator(JobOperator):
        def resume_execution(self, next_method, next_kwargs, context):
            calls.append(next_method)
            return super().resume_execution(next_method, next_kwargs, context)

    run_task(harness, TracingOperator(duration=1), 1)
    run_task(harness, TracingOperator(defer_timeout=1), 1)
    assert [call for call in calls if " " not in call] == ["collect_result", "__timeout__"]


def test_steps_and_hooks_may_be_async(harness):
    class AsyncOperator(BaseOperator):
        async def execute(self, context):
            await asyncio.sleep(0)
            self.defer(trigger=TimeDeltaTrigger(1), method_name="handle_event")

        async def handle_event(self, context, event):
            self.defer(trigger=NeverFiringTrigger(), method_name="handle_event", timeout=1)

        async def on_defer_timeout(self, context):
            calls.append("on_defer_timeout")
            self.defer(trigger=NeverFiringTrigger(), method_name="handle_event")

        async def on_kill(self):
            await asyncio.sleep(0)
            calls.append("on_kill")

        async def on_cleanup(self, context):
            calls.append("on_cleanup")

    assert run_task(harness, AsyncOperator(execution_timeout=5), 5).state == "timed_out"
    assert calls == ["on_defer_timeout", "on_kill", "on_cleanup"]


def test_context_describes_current_try(harness):
    class ContextReaderOperator(BaseOperator):
        def execute(self, context):
            if context["try_number"] == 1:
                raise ValueError
            assert current_context()["id"] == context["id"]
            assert not context.stop_requested()
            return {key: context[key] for key in ("id", "task_id", "start_date", "first_start_date")}

    start_time = get_current_time()
    task = run_task(harness, ContextReaderOperator(task_id="label", retries=1), 30)
    assert task.result == {
        "id": task.id,
        "task_id": "label",
        "start_date": get_current_time(),
        "first_start_date": start_time,
    }
    assert current_context() is None


def test_step_exception_runs_on_kill_and_sets_no_stop_reason(harness):
    task = run_task(harness, OneStepOperator("failed"))
    assert (task.state, task.stop_reason, task.timeout_reason) == ("failed", None, None)
    assert (task.error.type, task.error.message) == ("ValueError", "step error")
    assert "in execute" in task.error.traceback
    assert calls == ["execute OneStepOperator", "on_kill failed None", "on_cleanup failed"]


@pytest.mark.parametrize(("outcome", "expected_state"), [("skipped", "skipped"), ("fatal", "failed")])
def test_task_skipped_and_task_failed_are_never_retried(harness, outcome, expected_state):
    task = run_task(harness, OneStepOperator(outcome, retries=3), 1000)
    assert (task.state, task.try_number) == (expected_state, 1)
    assert calls == [
        "execute OneStepOperator",
        f"on_kill {expected_state} None",
        f"on_cleanup {expected_state}",
    ]


def test_on_cleanup_receives_error_of_its_try(harness):
    class ErrorRecorderOperator(OneStepOperator):
        def on_cleanup(self, context):
            calls.append(context["error"] and context["error"].message)

    run_task(harness, ErrorRecorderOperator("failed"))
    run_task(harness, ErrorRecorderOperator())
    assert (calls[2], calls[4]) == ("step error", None)


def test_on_cleanup_exception_preserves_result(harness):
    class FailingCleanupOperator(OneStepOperator):
        def on_cleanup(self, context):
            raise OSError("disk unavailable")

    task = run_task(harness, FailingCleanupOperator(result=7))
    assert (task.state, task.result, task.cleanup_incomplete) == ("success", 7, True)
    assert "disk unavailable" in harness.logs(task.id)


def test_on_kill_exception_preserves_outcome_and_on_cleanup_runs(harness):
    class FailingKillOperator(JobOperator):
        def on_kill(self):
            raise OSError("service unavailable")

    task = run_task(harness, FailingKillOperator(execution_timeout=5, cleanup_timeout=0), 5)
    assert (task.state, task.error.type, task.cleanup_incomplete) == ("timed_out", "TaskTimeout", True)
    assert calls[-1] == "on_cleanup timed_out"
    assert "service unavailable" in harness.logs(task.id)
