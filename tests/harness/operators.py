"""Operators and triggers that record the engine's calls to them."""

import asyncio
import datetime as dt

from deferral import BaseOperator, BaseSensorOperator, BaseTrigger, TaskFailed, TaskSkipped
from deferral.triggers import TimeDeltaTrigger

# In call order: the steps and hooks of operators, and the `run` and `cleanup` calls of triggers.
calls = []
trigger_calls = []


def get_current_time():
    return dt.datetime.now(dt.UTC)


def to_timedelta(second_count):
    return dt.timedelta(seconds=second_count)


def run_task(harness, operator, duration=0, **options):
    """Submit `operator`, advance the clock by `duration`, and return the task."""
    id = harness.submit(operator, **options)
    harness.run()
    return advance_and_get_task(harness, id, duration)


def advance_and_get_task(harness, id, duration=0):
    harness.advance(duration)
    return harness.get(id)


def get_states(harness, ids):
    return [harness.get(id).state for id in ids]


class NeverFiringTrigger(BaseTrigger):
    async def run(self):
        trigger_calls.append("run")
        await asyncio.Event().wait()
        yield

    async def cleanup(self):
        trigger_calls.append("cleanup")


class HookRecorderMixin:
    job = None

    def on_kill(self):
        calls.append(f"on_kill {self.stop_reason} {self.job}")

    def on_cleanup(self, context):
        calls.append(f"on_cleanup {context['state']}")


class JobOperator(HookRecorderMixin, BaseOperator):
    """Starts a fake job of `duration` seconds (infinite if None), and defers with `defer_timeout`."""

    def __init__(self, *, duration=None, defer_timeout=None, **kwargs):
        super().__init__(**kwargs)
        self.duration, self.defer_timeout = duration, defer_timeout

    def create_trigger(self):
        return NeverFiringTrigger() if self.duration is None else TimeDeltaTrigger(self.duration)

    def execute(self, context):
        self.job = f"job-{context['try_number']}"
        calls.append(f"execute {self.job}")
        self.defer(trigger=self.create_trigger(), method_name="collect_result", timeout=self.defer_timeout)

    def collect_result(self, context, event):
        calls.append(f"collect {self.job}")
        return event


class OneStepOperator(HookRecorderMixin, BaseOperator):
    """Returns `result`, or raises the exception for `outcome`, in its first step."""

    def __init__(self, outcome="success", result=None, **kwargs):
        super().__init__(**kwargs)
        self.outcome, self.result = outcome, result

    def execute(self, context):
        calls.append(f"execute {self.task_id}")
        if self.outcome != "success":
            error_classes = {"failed": ValueError, "skipped": TaskSkipped, "fatal": TaskFailed}
            raise error_classes[self.outcome]("step error")
        return self.result


class NeverReadySensor(HookRecorderMixin, BaseSensorOperator):
    """`poke` always returns False. `wait_mode` is a sensor mode, or "trigger" to defer on a trigger."""

    def __init__(self, wait_mode="reschedule", **kwargs):
        super().__init__(mode="poke" if wait_mode == "poke" else "reschedule", **kwargs)
        self.wait_mode = wait_mode

    def poke(self, context):
        calls.append(f"poke {(get_current_time() - context['first_start_date']).total_seconds():g}")
        return False

    def execute(self, context):
        if self.wait_mode != "trigger":
            return super().execute(context)
        if not self.poke(context):
            self.defer(trigger=NeverFiringTrigger(), method_name="handle_event")

    def handle_event(self, context, event):
        return event
