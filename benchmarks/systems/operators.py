"""This engine's benchmark operators, in a separate module so that slots do not import the driver."""

import asyncio

from benchmarks.event_log import record_event
from benchmarks.systems.steps import await_io, block_on_io, get_wait_seconds
from deferral import BaseAsyncOperator, BaseAsyncSensorOperator, BaseOperator, BaseTrigger, TriggerEvent
from deferral.triggers import SignalTrigger, TimeDeltaTrigger

LONG_WAIT_SECONDS = 36_000


class SleepTrigger(BaseTrigger):
    def __init__(self, seconds):
        self.seconds = seconds

    async def run(self):
        await asyncio.sleep(self.seconds)
        yield TriggerEvent()


TRIGGERS = {"timer": TimeDeltaTrigger, "coroutine": SleepTrigger, "signal": lambda _: SignalTrigger("resume")}


def _defer_operator(operator):
    """Defer until `deadline` expires or, if `trigger_delay` is set, until the trigger fires."""
    create_trigger = TRIGGERS[operator.trigger]
    if operator.trigger_delay is not None:
        operator.defer(trigger=create_trigger(operator.trigger_delay), method_name="resume")
    timeout = get_wait_seconds(operator.deadline)
    operator.defer(trigger=create_trigger(LONG_WAIT_SECONDS), method_name="resume", timeout=timeout)


class AsyncKillHookOperator(BaseAsyncOperator):
    """Starts a job and saves its id across the deferral. Its deadline runs `on_kill` and fails the task."""

    def __init__(self, *, key, deadline, trigger, trigger_delay=None, io_seconds=0, **kwargs):
        super().__init__(**kwargs)
        self.key, self.deadline, self.io_seconds = key, deadline, io_seconds
        self.trigger, self.trigger_delay = trigger, trigger_delay

    async def execute(self, context):
        await await_io(self.io_seconds)
        self.job_id = f"job-{self.key}"
        record_event("started", self.key, context["id"])
        _defer_operator(self)

    async def resume(self, context, event):
        await await_io(self.io_seconds)
        record_event("resumed", self.key, self.job_id)

    async def on_kill(self):
        await await_io(self.io_seconds)
        record_event("resumed", self.key, self.job_id)


class AsyncCleanupHookOperator(AsyncKillHookOperator):
    async def on_cleanup(self, context):
        record_event("cleaned", self.key)


class AsyncKillHookSensor(AsyncKillHookOperator, BaseAsyncSensorOperator):
    pass


class AsyncOverdueHookOperator(AsyncKillHookOperator):
    async def on_overdue(self, context):
        record_event("resumed", self.key)


class DeferringOperator(BaseOperator):
    """Its I/O blocks, and it handles its deadline in `on_defer_timeout`."""

    record_event = staticmethod(record_event)

    def __init__(self, *, key, deadline, trigger, trigger_delay=None, io_seconds=0, **kwargs):
        super().__init__(**kwargs)
        self.key, self.deadline, self.io_seconds = key, deadline, io_seconds
        self.trigger, self.trigger_delay = trigger, trigger_delay

    def execute(self, context):
        block_on_io(self.io_seconds)
        self.record_event("started", self.key, context["id"])
        _defer_operator(self)

    def resume(self, context, event):
        block_on_io(self.io_seconds)
        self.record_event("resumed", self.key)

    def on_defer_timeout(self, context):
        block_on_io(self.io_seconds)
        self.record_event("resumed", self.key)


class KillHookOperator(DeferringOperator):
    """The steps of `AsyncKillHookOperator`, with blocking I/O."""

    on_defer_timeout = BaseOperator.on_defer_timeout

    def execute(self, context):
        self.job_id = f"job-{self.key}"
        super().execute(context)

    def on_kill(self):
        block_on_io(self.io_seconds)
        self.record_event("resumed", self.key, self.job_id)


class CleanupHookOperator(KillHookOperator):
    def on_cleanup(self, context):
        self.record_event("cleaned", self.key)


class UnrecordedOperator(DeferringOperator):
    """Records no events, which would dominate the cost of populating large tables."""

    record_event = staticmethod(lambda *_: None)


class NoopOperator(BaseOperator):
    def __init__(self, *, result_kib=0, **kwargs):
        super().__init__(**kwargs)
        self.result_kib = result_kib

    def execute(self, context):
        return ["x" * 1021] * self.result_kib or 1


class SumOperator(BaseOperator):
    def execute(self, context):
        return sum(context["upstream"].values())


class LoggingOperator(BaseOperator):
    def __init__(self, *, line_count, **kwargs):
        super().__init__(**kwargs)
        self.line_count = line_count

    def execute(self, context):
        for index in range(self.line_count):
            print("row", index)
            context.progress(index, self.line_count)
