"""`AnyOf` and `AllOf`."""

import asyncio
import dataclasses

import pytest
from cryptography.fernet import Fernet

from deferral import BaseOperator, BaseTrigger, InvalidArgument, TriggerEvent
from deferral.authoring.trigger import PayloadWrapper
from deferral.cli.deploy_check import check_active_tasks
from deferral.model.clock import to_datetime
from deferral.model.encryption import KEY_VARIABLE
from deferral.store.maintenance import reencrypt_values
from deferral.triggers import AllOf, AnyOf, ChildTasks, DateTimeTrigger, SignalTrigger, TimeDeltaTrigger
from tests.harness.operators import (
    JobOperator,
    advance_and_get_task,
    calls,
    run_task,
    to_timedelta,
    trigger_calls,
)


class SleepTrigger(BaseTrigger):
    def __init__(self, seconds):
        self.seconds = seconds

    async def run(self):
        trigger_calls.append(f"run {self.seconds}")
        await asyncio.sleep(abs(self.seconds))
        assert self.seconds > 0, "negative seconds"
        yield TriggerEvent(self.seconds)

    async def cleanup(self):
        trigger_calls.append(f"cleanup {self.seconds}")


class CompositeOperator(BaseOperator):
    """Each of `members` is a signal's name, a timer's seconds as a float, or a coroutine's as an int."""

    def __init__(self, mode, members, timeout=None, **kwargs):
        super().__init__(**kwargs)
        self.mode, self.members, self.timeout = mode, members, timeout

    def execute(self, context):
        classes = {str: SignalTrigger, float: TimeDeltaTrigger, int: SleepTrigger}
        triggers = {keyword: classes[type(value)](value) for keyword, value in self.members.items()}
        trigger = {"any": AnyOf, "all": AllOf}[self.mode](**triggers)
        self.defer(trigger=trigger, method_name="resume", timeout=self.timeout)

    def resume(self, context, event):
        return event


@pytest.mark.parametrize(
    ("timer_seconds", "poll_seconds", "winner"),
    [(5.0, 50, "timer"), (50.0, 5, "poll"), (50.0, 50, "webhook")],
)
def test_any_of_resumes_with_winner_and_cancels_losers(harness, timer_seconds, poll_seconds, winner):
    members = {"timer": timer_seconds, "poll": poll_seconds, "webhook": "done"}
    task = run_task(harness, CompositeOperator("any", members), 10)
    if winner == "webhook":
        harness.signal(task.id, "done", "payload")
    payloads = {"timer": task.created_at + to_timedelta(5), "poll": 5, "webhook": "payload"}
    assert harness.wait(task.id).result == {winner: payloads[winner]}
    assert trigger_calls == [f"run {poll_seconds}", f"cleanup {poll_seconds}"]


def test_losing_signal_stays_buffered_for_later_wait(harness):
    class TwoWaitOperator(CompositeOperator):
        def resume(self, context, event):
            self.defer(trigger=SignalTrigger("second"), method_name="collect", kwargs={"first_event": event})

        def collect(self, context, event, first_event):
            return first_event, event

    id = harness.submit(TwoWaitOperator("any", {"a": "first", "b": "second"}))
    harness.signal(id, "first", 1)
    harness.signal(id, "second", 2)
    assert harness.wait(id).result == ({"a": 1}, 2)


def test_timer_that_was_due_first_wins_against_signal(harness):
    id = run_task(harness, CompositeOperator("any", {"timer": 5.0, "webhook": "done"})).id
    harness.advance(10, run=False)
    assert harness.signal(id, "done") == "buffered"
    assert list(harness.wait(id).result) == ["timer"] and trigger_calls == []


def test_all_of_collects_events_across_triggerer_restart(harness):
    members = {"fast": 5, "slow": 20, "timer": 7.0, "first": "vote", "second": "vote"}
    task = run_task(harness, CompositeOperator("all", members), 10)
    harness.signal(task.id, "vote", "yes")
    harness.run()
    assert trigger_calls == ["run 5", "run 20", "cleanup 5"]
    harness.restart_triggerer()
    assert advance_and_get_task(harness, task.id, 100).state == "deferred"
    assert trigger_calls[3:] == ["cleanup 20", "run 20", "cleanup 20"]
    harness.signal(task.id, "vote")
    due_date = task.created_at + to_timedelta(7)
    assert harness.wait(task.id).result == {
        "fast": 5,
        "slow": 20,
        "timer": due_date,
        "first": "yes",
        "second": None,
    }


def test_all_of_times_out_or_fails_as_one_wait(harness):
    timeout_task = run_task(harness, CompositeOperator("all", {"a": 5.0, "b": 90.0, "c": 70}, timeout=60), 60)
    failed_task = run_task(harness, CompositeOperator("all", {"a": -5, "b": 30}), 5)
    assert (timeout_task.timeout_reason, failed_task.stop_reason) == ("trigger_timeout", "trigger_failed")
    assert {"cleanup 70", "cleanup 30"} < set(trigger_calls)


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({}, "1 to 100"),
        ({"a": 5}, "BaseTrigger"),
        ({"a": AllOf(b=SignalTrigger("b"))}, "cannot contain AllOf"),
        ({"a": ChildTasks([])}, "cannot contain ChildTasks"),
    ],
)
def test_invalid_members_are_rejected(members, message):
    with pytest.raises(InvalidArgument, match=message):
        AnyOf(**members)


def test_timer_that_was_due_first_wins_against_failure(harness):
    id = run_task(harness, CompositeOperator("any", {"timer": 5.0, "poll": -7})).id
    harness.advance(10, run=False)
    assert list(harness.wait(id).result) == ["timer"]


def test_timers_in_the_past_do_not_extend_deadline_of_resume(harness):
    class PastTimerOperator(BaseOperator):
        def execute(self, context):
            trigger = DateTimeTrigger(context["start_date"] - to_timedelta(86_400))
            self.defer(trigger=AllOf(a=trigger, b=trigger), method_name="get_step_deadline")

        def get_step_deadline(self, context, event):
            return to_datetime(self._step.step_deadline)

    assert run_task(harness, PastTimerOperator(execution_timeout=60)).result == harness.now + to_timedelta(60)


def test_on_kill_can_wait_for_any_of(harness):
    class ConfirmingOperator(JobOperator):
        def on_kill(self):
            self.defer(trigger=AnyOf(poll=SleepTrigger(50), hook=SignalTrigger("end")), method_name="confirm")

        def confirm(self, context, event):
            calls.append(event)

    id = run_task(harness, ConfirmingOperator()).id
    harness.cancel(id)
    assert advance_and_get_task(harness, id, 10).state == "aborting"
    harness.signal(id, "end", "stopped")
    assert harness.wait(id).state == "aborted"
    assert {"hook": "stopped"} in calls and trigger_calls[-1] == "cleanup 50"


@dataclasses.dataclass
class WrappedPayload(PayloadWrapper):
    value: int

    def unwrap_event(self, resume):
        return resume(self.value)


def test_payload_of_adapter_is_unwrapped(harness):
    id = run_task(harness, CompositeOperator("any", {"hook": "done"})).id
    harness.signal(id, "done", WrappedPayload(7))
    assert harness.wait(id).result == {"hook": 7}


def test_deploy_check_rebuilds_each_member(harness, monkeypatch):
    id = run_task(harness, CompositeOperator("all", {"a": 50, "b": 60, "timer": 5.0}), 10).id
    assert check_active_tasks(harness._database, ()) == (1, {})
    monkeypatch.setattr(SleepTrigger, "__init__", lambda self, renamed: None)
    assert list(check_active_tasks(harness._database, ())[1].values()) == [[id]]


def test_collected_events_survive_key_rotation(harness, monkeypatch):
    old_key, new_key = (Fernet.generate_key().decode() for _ in range(2))
    monkeypatch.setenv(KEY_VARIABLE, old_key)
    id = run_task(harness, CompositeOperator("all", {"fast": 5, "slow": 50, "timer": 20.0}), 10).id
    monkeypatch.delenv(KEY_VARIABLE)
    harness.advance(10)  # the timer is collected without a key
    monkeypatch.setenv(KEY_VARIABLE, f"{new_key},{old_key}")
    list(reencrypt_values(harness._database))
    monkeypatch.setenv(KEY_VARIABLE, new_key)
    harness.restart_triggerer()
    result = harness.wait(id).result
    assert (list(result), result["fast"]) == (["fast", "timer", "slow"], 5)
