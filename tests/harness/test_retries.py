"""Retry delays, and the state that is reset between tries."""

import pytest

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


def test_retry_waits_for_delay_and_last_try_fails_task(harness):
    task = run_task(harness, OneStepOperator("failed", retries=1), 29.999)
    assert (task.state, task.try_number, task.end_date) == ("up_for_retry", 1, None)
    assert task.error.message == "step error"

    task = advance_and_get_task(harness, task.id, 0.001)
    assert (task.state, task.try_number) == ("failed", 2)
    assert calls == [
        "execute OneStepOperator",
        "on_kill failed None",
        "on_cleanup up_for_retry",
        "execute OneStepOperator",
        "on_kill failed None",
        "on_cleanup failed",
    ]


@pytest.mark.parametrize(
    ("options", "expected_start_offsets"),
    [
        ({}, [0, 10, 20, 30]),
        ({"retry_exponential_backoff": True}, [0, 10, 30, 70]),
        ({"retry_exponential_backoff": True, "max_retry_delay": 25}, [0, 10, 30, 55]),
    ],
)
def test_exponential_backoff_doubles_delay_up_to_max_retry_delay(harness, options, expected_start_offsets):
    start_time = get_current_time()
    task = run_task(harness, OneStepOperator("failed", retries=3, retry_delay=10, **options), 100)
    history = harness.history(task.id)
    assert [entry.at - start_time for entry in history if entry.state == "running"] == [
        *map(to_timedelta, expected_start_offsets)
    ]


def test_retry_resets_next_method_event_attributes_and_error(harness):
    class FirstTryFailureOperator(JobOperator):
        def execute(self, context):
            calls.append(f"initial_job {self.job}")
            return "retried" if context["try_number"] == 2 else super().execute(context)

        def collect_result(self, context, event):
            raise ValueError

    task = run_task(harness, FirstTryFailureOperator(duration=1, retries=1), 31)
    assert (task.state, task.result, task.error) == ("success", "retried", None)
    assert calls.count("initial_job None") == 2


def test_start_date_and_try_number_are_stable_across_deferrals_until_clear(harness):
    observed_tries = []

    class RedeferringOperator(JobOperator):
        def execute(self, context, event=None):
            observed_tries.append((context["start_date"], context["try_number"]))
            self.defer(trigger=NeverFiringTrigger(), method_name="execute")

        def on_cleanup(self, context):
            observed_tries.append((context["start_date"], context["try_number"]))

    start_time = get_current_time()
    task = run_task(harness, RedeferringOperator(), 10)
    for _ in range(2):
        harness.fire(task.id, None)
        task = advance_and_get_task(harness, task.id, 10)
        assert (task.state, task.start_date, task.try_number) == ("deferred", start_time, 1)
    history_before_clear = harness.history(task.id)

    harness.clear(task.id)

    task = advance_and_get_task(harness, task.id)
    assert (task.state, task.start_date, task.try_number) == ("deferred", get_current_time(), 2)
    assert observed_tries == [(start_time, 1)] * 4 + [(get_current_time(), 2)]
    assert harness.history(task.id)[: len(history_before_clear)] == history_before_clear
