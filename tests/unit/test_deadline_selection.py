"""The earliest deadline applies. Equal ones are ordered: run, total, sensor, execution, heartbeat, wait."""

import datetime as dt
import math

import pytest
from freezegun import freeze_time
from hypothesis import given, settings
from hypothesis import strategies as st

from deferral import BaseOperator, BaseSensorOperator, Conflict, TaskDeferred
from deferral.model.clock import SECOND, add_duration, to_timestamp
from deferral.model.outcomes import Deferral
from deferral.model.policy import Policy, dump_policy
from deferral.model.task import Task
from deferral.model.transitions import deferrals, steps, tries
from deferral.model.transitions.timeouts import expire_task, extend_deadline
from deferral.triggers import SignalTrigger

NOW = dt.datetime(2030, 1, 1, tzinfo=dt.UTC)

# Few distinct values, so that ties are common.
durations = st.integers(0, 3).map(lambda seconds: dt.timedelta(seconds=seconds)) | st.timedeltas(
    dt.timedelta(0), dt.timedelta(days=400)
)
timeouts = st.none() | durations


class ResumableOperator(BaseOperator):
    def handle_event(self, context, event):
        pass


@freeze_time(NOW)
@settings(max_examples=500)
@given(
    sensor_timeout=timeouts,
    execution_timeout=timeouts,
    wait_timeout=timeouts,
    try_duration=durations,
    previous_duration=durations,
)
def test_earliest_deadline_is_selected(
    sensor_timeout, execution_timeout, wait_timeout, try_duration, previous_duration
):
    context = {"start_date": NOW - try_duration, "first_start_date": NOW - try_duration - previous_duration}
    timeouts_by_precedence = [
        (context["first_start_date"], sensor_timeout, "sensor_timeout"),
        (context["start_date"], execution_timeout, "execution_timeout"),
        (NOW, wait_timeout, "trigger_timeout"),
    ]
    candidates = [
        (start + timeout, reason) for start, timeout, reason in timeouts_by_precedence if timeout is not None
    ]

    operator = BaseSensorOperator(timeout=sensor_timeout, execution_timeout=execution_timeout)

    expected = min(candidates, key=lambda candidate: candidate[0], default=(None, None))
    assert operator._trigger_timeout(context, wait_timeout) == expected


@freeze_time(NOW)
@pytest.mark.parametrize(
    ("execution_timeout", "wait_timeout", "expected"),
    [
        (None, None, (None, None)),
        (None, 0, (NOW, "trigger_timeout")),
        (0, None, (NOW, "execution_timeout")),
        (5, 4, (NOW + dt.timedelta(seconds=4), "trigger_timeout")),
        (5, 5, (NOW + dt.timedelta(seconds=5), "execution_timeout")),
    ],
)
def test_defer_raises_with_deadline_and_its_reason(execution_timeout, wait_timeout, expected):
    operator = ResumableOperator(execution_timeout=execution_timeout)
    with pytest.raises(TaskDeferred) as exc_info:
        operator.defer(trigger=SignalTrigger("go"), method_name="handle_event", timeout=wait_timeout)
    assert (exc_info.value.trigger_timeout, exc_info.value.trigger_timeout_reason) == expected


# In the order that resolves a tie.
REASONS = "run_timeout", "total_timeout", "sensor_timeout", "execution_timeout", "heartbeat_timeout"
microseconds = st.integers(1, 3).map(lambda seconds: seconds * SECOND) | st.integers(1, 10**14)


def defer_new_task(timeouts_by_reason, deadline_at, now):
    """Return a task that was submitted, claimed and deferred at `now`."""
    policy = Policy(None, 0, 0, False, None, None, "all_success", deadline_at=deadline_at)
    policy = policy._replace(**{name: timeouts_by_reason.get(name) for name in REASONS[1:]})
    task = Task(1, "label", "Operator", "{}", dump_policy(policy), "default", None, 0, None, None, now, None)
    tries.submit_task(task, now, add_duration(now, timeouts_by_reason.get("run_timeout")))
    steps.claim_step(task, 1, now)
    timeout_at = add_duration(now, timeouts_by_reason.get("trigger_timeout"))
    deferral = Deferral(now, "resume", None, timeout_at, None, "Trigger", signal="go", timeout_at=timeout_at)
    deferrals.defer_task(task, deferral, now)
    return task


@settings(max_examples=300)
@given(
    timeouts_by_reason=st.dictionaries(
        st.sampled_from([*REASONS, "trigger_timeout"]), microseconds, min_size=1
    ),
    time_to_deadline_at=st.none() | microseconds,
    extensions=st.lists(
        st.tuples(st.sampled_from([None, *REASONS, "trigger_timeout"]), microseconds), max_size=4
    ),
)
def test_wait_expires_exactly_at_earliest_deadline_after_extensions(
    timeouts_by_reason, time_to_deadline_at, extensions
):
    now = to_timestamp(NOW, "now")
    task = defer_new_task(timeouts_by_reason, add_duration(now, time_to_deadline_at), now)
    deadlines = {
        reason: now + timeouts_by_reason.get(reason, math.inf) for reason in (*REASONS, "trigger_timeout")
    }
    deadlines["total_timeout"] = min(deadlines["total_timeout"], now + (time_to_deadline_at or math.inf))

    for reason, duration in extensions:
        expected_reason = reason or min(deadlines, key=deadlines.get)
        if expected_reason == "run_timeout" or deadlines[expected_reason] == math.inf:
            with pytest.raises(Conflict):
                extend_deadline(task, duration, reason, now)
        else:
            deadlines[expected_reason] += duration
            assert extend_deadline(task, duration, reason, now) == (
                deadlines[expected_reason],
                expected_reason,
            )

    expected_reason = min(deadlines, key=deadlines.get)
    deadline = deadlines[expected_reason]
    assert task.expire_at == deadline
    expire_task(task, deadline - 1, deadline - 1)
    assert task.state == "deferred"
    with pytest.raises(Conflict, match=f"passed its {expected_reason}"):
        extend_deadline(task, SECOND, None, deadline)
    expire_task(task, deadline, deadline)
    assert task.pending_timeout_reason == expected_reason
    assert task.is_final_step == (expected_reason != "trigger_timeout")
