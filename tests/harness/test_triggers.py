"""Trigger events, errors, cleanup, polling and timers, run by the triggerer."""

import asyncio
import datetime as dt
import itertools
from zoneinfo import ZoneInfo

import pendulum
import pytest

from deferral import BaseTrigger, TriggerEvent
from deferral.triggers import DateTimeTrigger, PollingTrigger, TimeDeltaTrigger
from tests.harness.operators import (
    JobOperator,
    advance_and_get_task,
    calls,
    get_current_time,
    run_task,
    to_timedelta,
    trigger_calls,
)

BERLIN = ZoneInfo("Europe/Berlin")


def build_operator(trigger_factory, **options):
    class DeferringOperator(JobOperator):
        def create_trigger(self):
            return trigger_factory()

    return DeferringOperator(**options)


class SleepTrigger(BaseTrigger):
    """Sleeps for `duration` seconds, then performs `action`."""

    def __init__(self, duration, action="fire"):
        self.duration, self.action = duration, action

    async def run(self):
        await asyncio.sleep(self.duration)
        match self.action:
            case "fire":
                yield TriggerEvent("first")
                yield TriggerEvent("second")
            case "raise":
                raise OSError("service unavailable")
            case "unstorable":
                yield TriggerEvent(object())
            case "oversized":
                yield TriggerEvent("x" * 2**20)
            case "unwrapped":
                yield "done"

    async def cleanup(self):
        trigger_calls.append("cleanup")


def test_first_event_resumes_task_once_and_cleanup_runs(harness):
    task = run_task(harness, build_operator(lambda: SleepTrigger(90)), 600)
    assert (task.result, task.end_date - task.start_date) == ("first", to_timedelta(90))
    assert (calls.count("collect job-1"), trigger_calls) == (1, ["cleanup"])


@pytest.mark.parametrize(("duration", "expected_state"), [(4.9, "success"), (5.1, "timed_out")])
def test_event_and_deadline_are_mutually_exclusive(harness, duration, expected_state):
    assert (
        run_task(harness, build_operator(lambda: SleepTrigger(duration), execution_timeout=5), 60).state
        == expected_state
    )
    assert len(calls) == 3


@pytest.mark.parametrize(
    ("action", "expected_message"),
    [
        ("raise", "service unavailable"),
        ("end", "event"),
        ("unstorable", "not a storable type"),
        ("oversized", "1 MiB"),
        ("unwrapped", "TriggerEvent"),
    ],
)
def test_trigger_failure_fails_only_its_try_after_on_kill(harness, action, expected_message):
    unrelated_id = harness.submit(build_operator(lambda: SleepTrigger(2)))
    task = run_task(harness, build_operator(lambda: SleepTrigger(1, action)), 1)
    assert (task.state, task.stop_reason) == ("failed", "trigger_failed")
    assert task.error.type == "TaskDeferralError" and expected_message in task.error.message
    assert calls[2:] == ["on_kill trigger_failed job-1", "on_cleanup failed"]
    assert advance_and_get_task(harness, unrelated_id, 1).state == "success"


def test_trigger_error_preserves_traceback_and_is_retried(harness):
    task = run_task(harness, build_operator(lambda: SleepTrigger(1, "raise"), retries=1), 60)
    assert (task.state, task.try_number) == ("failed", 2)
    assert 'raise OSError("service unavailable")' in task.error.traceback
    assert 'raise OSError("service unavailable")' in harness.logs(task.id)


def test_trigger_deserialization_error_fails_task(harness):
    class IncompleteSerializeTrigger(SleepTrigger):
        def serialize(self):
            return self.stored_name, {}

    task = run_task(harness, build_operator(lambda: IncompleteSerializeTrigger(1)))
    assert (task.state, task.stop_reason) == ("failed", "trigger_failed")
    assert "duration" in task.error.message


def test_cleanup_exception_preserves_event(harness):
    class FailingCleanupTrigger(SleepTrigger):
        async def cleanup(self):
            raise OSError("already closed")

    assert run_task(harness, build_operator(lambda: FailingCleanupTrigger(1)), 1).result == "first"


def test_trigger_that_suppresses_cancellation_cannot_override_timeout(harness):
    class CancellationSuppressingTrigger(BaseTrigger):
        async def run(self):
            try:
                await asyncio.Event().wait()
            except asyncio.CancelledError:
                yield TriggerEvent("late event")

    assert (
        run_task(harness, build_operator(CancellationSuppressingTrigger, execution_timeout=5), 60).state
        == "timed_out"
    )


def test_polling_trigger_uses_harness_clock(harness):
    class FlakyTrigger(PollingTrigger):
        poll_count = 0

        async def poll(self):
            self.poll_count += 1
            if self.poll_count < 3:
                raise OSError("transient error")
            return "ready"

    task = run_task(harness, build_operator(lambda: FlakyTrigger(interval=10)), 60)
    assert (task.result, task.end_date - task.start_date) == ("ready", to_timedelta(30))
    assert harness.logs(task.id).count("transient error") == 2


class ScriptedTrigger(PollingTrigger):
    """Polls once per character of `script` ("x" raises, "." returns None), then yields the poll times."""

    def __init__(self, script, **kwargs):
        super().__init__(**kwargs)
        self.script, self.poll_times = script, []

    async def poll(self):
        self.poll_times.append(get_current_time())
        if len(self.poll_times) > len(self.script):
            return self.poll_times
        if self.script[len(self.poll_times) - 1] == "x":
            raise ConnectionError("status request failed")


class ErrorLimitTrigger(ScriptedTrigger):
    max_errors = 2


@pytest.mark.parametrize(
    ("script", "options", "expected_delays"),
    [
        ("xxxxx", {}, [5, 10, 20, 30, 30]),
        ("xxx..xx", {}, [5, 10, 20, 5, 5, 5, 10]),
        ("xxx", {"interval": 0}, [0.1, 0.2, 0.4]),
        ("xxx", {"interval": 3600}, [3600, 3600, 3600]),
        ("xxx", {"max_errors": 3}, [5, 5, 5]),
    ],
)
def test_delay_between_polls(harness, script, options, expected_delays):
    task = run_task(harness, build_operator(lambda: ScriptedTrigger(script, **options)), 86_400)
    delays = [
        (poll_time - previous_poll_time).total_seconds()
        for previous_poll_time, poll_time in itertools.pairwise(task.result)
    ]
    assert delays == pytest.approx(expected_delays, abs=1e-3)


@pytest.mark.parametrize(
    ("trigger_factory", "expected_duration"),
    [
        (lambda: ScriptedTrigger("x" * 99), 605),
        (lambda: ScriptedTrigger("." * 10 + "x" * 99, interval=30), 900),
        (lambda: ScriptedTrigger("x" * 99, interval=3600), 3 * 3600),
        (lambda: ScriptedTrigger("x" * 99, max_errors=0), 0),
        (lambda: ScriptedTrigger("x" * 99, max_errors=30, interval=60), 1800),
        (lambda: ErrorLimitTrigger("x" * 99), 10),
    ],
)
def test_polling_trigger_fails_at_its_error_limit(harness, trigger_factory, expected_duration):
    task = run_task(harness, build_operator(trigger_factory), 86_400)
    assert (task.stop_reason, task.end_date - task.start_date) == (
        "trigger_failed",
        to_timedelta(expected_duration),
    )
    assert "status request failed" in task.error.message


def test_successful_poll_resets_error_timeout(harness):
    nine_minute_outage = "x" * 18 + "."
    task = run_task(
        harness, build_operator(lambda: ScriptedTrigger(nine_minute_outage * 2, interval=30)), 3600
    )
    assert task.state == "success"


def test_deadline_fires_during_poll_backoff(harness):
    task = run_task(harness, build_operator(lambda: ScriptedTrigger("x" * 99), execution_timeout=100), 3600)
    assert (task.state, task.end_date - task.start_date) == ("timed_out", to_timedelta(100))


def test_polling_trigger_without_poll_method_fails_immediately(harness):
    task = run_task(harness, build_operator(PollingTrigger))
    assert task.state == "failed" and "must define `async def poll(self)`" in task.error.message


def test_past_datetime_fires_immediately(harness):
    assert (
        run_task(harness, build_operator(lambda: DateTimeTrigger(get_current_time() - to_timedelta(1)))).state
        == "success"
    )


def get_dst_transition_day(month):
    """Return midnight on the day of next year's daylight saving transition in `month`, in Berlin."""
    last_day = dt.datetime(get_current_time().year + 1, month, 31, tzinfo=BERLIN)
    return last_day - dt.timedelta(days=last_day.isoweekday() % 7)


@pytest.mark.parametrize(("month", "expected_hour"), [(3, 1), (10, 23)])
def test_one_day_is_24_elapsed_hours_across_dst_transition(harness, month, expected_hour):
    harness.advance(get_dst_transition_day(month) - get_current_time())
    timer_id = harness.submit(build_operator(lambda: TimeDeltaTrigger(pendulum.duration(days=1))))
    timeout_id = harness.submit(JobOperator(execution_timeout=dt.timedelta(days=1)))
    harness.advance(2 * 86_400)
    for task in map(harness.get, (timer_id, timeout_id)):
        assert task.end_date - task.start_date == to_timedelta(86_400)
        assert task.end_date.astimezone(BERLIN).hour == expected_hour


@pytest.mark.parametrize("fold", [0, 1])
def test_ambiguous_datetime_respects_fold(harness, fold):
    fire_time = get_dst_transition_day(10).replace(hour=2, minute=30, fold=fold)
    task = run_task(harness, build_operator(lambda: DateTimeTrigger(fire_time)), 2 * 366 * 86_400)
    assert task.result == task.end_date == fire_time.replace(hour=fold, tzinfo=dt.UTC)


def test_naive_datetime_fails_deferring_step(harness):
    task = run_task(harness, build_operator(lambda: DateTimeTrigger(dt.datetime(2030, 1, 1))))
    assert task.state == "failed" and "no time zone" in task.error.message
