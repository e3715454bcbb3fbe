"""Async operators have the same outcomes in the harness, in shared slots and under Celery."""

import pytest

from deferral import BaseAsyncOperator, BaseAsyncSensorOperator, InvalidArgument
from deferral.testing import Harness
from tests.executors.async_operators import (
    AsyncCountingSensor,
    AsyncFallbackOperator,
    AsyncJobOperator,
    AsyncRaisingOperator,
    AsyncSleepingOperator,
    PlainResumeOperator,
)
from tests.support.event_log import EventLog

TIMEOUT_KILL, ERROR_KILL = "on_kill job-1 trigger_timeout", "on_kill job-1 failed"
# The class, its arguments, the expected state and result, and the expected events.
CASES = {
    "resume": (AsyncJobOperator, {"delay_seconds": 0}, ("success", "job-1"), ["on_cleanup success"]),
    "timeout": (
        AsyncJobOperator,
        {"wait_timeout": 0},
        ("timed_out", None),
        [TIMEOUT_KILL, "on_cleanup timed_out"],
    ),
    "deferred-kill": (
        AsyncJobOperator,
        {"wait_timeout": 0, "kill_mode": "defer"},
        ("timed_out", None),
        [TIMEOUT_KILL, "confirm_stop job-1", "on_cleanup timed_out"],
    ),
    "fallback": (
        AsyncFallbackOperator,
        {"wait_timeout": 0},
        ("success", "fallback"),
        [TIMEOUT_KILL, "on_cleanup success"],
    ),
    "fallback-failed-kill": (
        AsyncFallbackOperator,
        {"wait_timeout": 0, "kill_mode": "fail"},
        ("success", "fallback"),
        [TIMEOUT_KILL, TIMEOUT_KILL, "on_cleanup success"],
    ),
    "owned-work": (AsyncRaisingOperator, {}, ("failed", None), ["stop", ERROR_KILL, "on_cleanup failed"]),
    "plain-resume": (PlainResumeOperator, {}, ("failed", None), [ERROR_KILL, "on_cleanup failed"]),
    "reschedule": (AsyncCountingSensor, {"required_count": 3, "poke_interval": 0.01}, ("success", 3), []),
    "poke": (
        AsyncCountingSensor,
        {"required_count": 3, "poke_interval": 0.01, "mode": "poke"},
        ("success", 3),
        [],
    ),
    "soft-fail": (
        AsyncCountingSensor,
        {"required_count": 3, "timeout": 0.1, "soft_fail": True},
        ("skipped", None),
        [],
    ),
}


def assert_expected_outcome(case, client, task, event_log):
    *_, expected_outcome, expected_events = CASES[case]
    assert (task.state, task.result) == expected_outcome
    assert event_log.event_names == expected_events
    assert not task.cleanup_incomplete
    if case == "resume":
        assert (client.logs(task.id), task.notes, task.progress) == (
            "collected job-1\n",
            {"job": "job-1"},
            (1, 1),
        )
    if case == "plain-resume":
        assert "PlainResumeOperator.collect_result must be `async def`" in task.error.message


@pytest.mark.parametrize("case", CASES)
def test_outcome_in_harness(tmp_path, case):
    cls, arguments, *_ = CASES[case]
    event_log = EventLog(tmp_path / "events")
    with Harness() as harness:
        task = harness.wait(harness.submit(cls(event_log=event_log, **arguments)))
        assert_expected_outcome(case, harness, task, event_log)


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=pytest.mark.slow) if "failed-kill" in case else case for case in CASES]
)
def test_outcome_under_executor(cluster, case):
    cls, arguments, *_ = CASES[case]
    id, event_log = cluster.submit(cls, **arguments)
    assert_expected_outcome(case, cluster.client, cluster.wait_for_completion(id), event_log)


@pytest.mark.parametrize(
    ("kill_mode", "later_events"),
    [
        (None, []),
        ("defer", ["confirm_stop job-1"]),
        pytest.param("fail", ["on_kill job-1 cancelled"], marks=pytest.mark.slow),
    ],
)
def test_stop_of_running_step_is_confirmed(cluster, kill_mode, later_events):
    id, event_log = cluster.start_task(AsyncSleepingOperator, kill_mode=kill_mode, kill_grace=600)
    cluster.client.cancel(id)
    task = cluster.wait_for_completion(id)
    assert (task.state, task.cleanup_incomplete) == ("aborted", False)
    assert event_log.event_names == [
        "sleeping",
        "on_kill job-1 cancelled",
        *later_events,
        "on_cleanup aborted",
    ]


@pytest.mark.parametrize("name", ["execute", "poke", "on_defer_timeout", "on_kill", "on_cleanup"])
@pytest.mark.parametrize("base", [BaseAsyncOperator, BaseAsyncSensorOperator])
def test_plain_method_is_rejected_at_class_definition(base, name):
    with pytest.raises(InvalidArgument, match=f"PlainOperator.{name} must be `async def`.*asyncio.to_thread"):
        type("PlainOperator", (base,), {name: lambda self, context=None: None})
