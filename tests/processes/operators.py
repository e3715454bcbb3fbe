"""Interruptible operators that record their steps and hooks in an `EventLog`."""

import asyncio
import time
from datetime import UTC, datetime

from deferral import BaseOperator, BaseSensorOperator
from deferral.triggers import TimeDeltaTrigger
from tests.processes import triggers
from tests.processes.faults import crash_process


class EchoOperator(BaseOperator):
    def __init__(self, value=None, **kwargs):
        super().__init__(**kwargs)
        self.value = value

    def execute(self, context):
        return self.value


class LocalTimeOperator(BaseOperator):
    def execute(self, context):
        return datetime.now(UTC).timestamp()


class JobOperator(BaseOperator):
    """Launches a fake job, then occupies its slot until the default barrier is released.

    `on_kill_fault` and `on_cleanup_fault` inject a fault into that hook: "hang", "raise" or "crash".
    """

    job = None

    def __init__(self, event_log, *, on_kill_fault=None, on_cleanup_fault=None, retry_delay=0, **kwargs):
        super().__init__(retry_delay=retry_delay, **kwargs)
        self.event_log = event_log
        self.on_kill_fault, self.on_cleanup_fault = on_kill_fault, on_cleanup_fault

    def execute(self, context):
        with context.shield():
            self.job = f"job{context['try_number']}"
            self.checkpoint()
            self.event_log.record_event(f"launch {self.job}")
        return self.run_job(context)

    def run_job(self, context):
        self.event_log.wait_for_barrier()
        return self.job

    def on_kill(self):
        self.event_log.record_event(f"kill {self.job} {self.stop_reason}")
        self._inject_fault(self.on_kill_fault)

    def on_cleanup(self, context):
        self.event_log.record_event(f"cleanup {context['state']}")
        self._inject_fault(self.on_cleanup_fault)

    def _inject_fault(self, fault):
        if fault == "hang":
            self.event_log.wait_for_barrier("hook")
        elif fault == "raise":
            raise RuntimeError("injected hook error")
        elif fault == "crash":
            crash_process()


class AsyncJobOperator(JobOperator):
    """Implements its step and its hooks as coroutines."""

    async def execute(self, context):
        return await super().execute(context)

    async def run_job(self, context):
        await self.event_log.wait_for_barrier_async()
        return self.job

    async def on_kill(self):
        await asyncio.sleep(0)
        super().on_kill()

    async def on_cleanup(self, context):
        await asyncio.sleep(0)
        super().on_cleanup(context)


class DeferringOperator(JobOperator):
    """Defers on the class in `triggers` that is named `trigger_name`."""

    def __init__(self, event_log, trigger_name="BarrierTrigger", *, timeout=None, **kwargs):
        super().__init__(event_log, **kwargs)
        self.trigger_name, self.timeout = trigger_name, timeout

    def run_job(self, context):
        trigger = getattr(triggers, self.trigger_name)(self.event_log)
        self.defer(trigger=trigger, method_name="collect_result", timeout=self.timeout)

    def collect_result(self, context, event):
        self.event_log.record_event(f"collect {self.job}")
        return self.job


class TimerOperator(DeferringOperator):
    """Defers on a timer."""

    def __init__(self, event_log, delay_seconds, **kwargs):
        super().__init__(event_log, **kwargs)
        self.delay_seconds = delay_seconds

    def run_job(self, context):
        self.defer(
            trigger=TimeDeltaTrigger(self.delay_seconds), method_name="collect_result", timeout=self.timeout
        )


class RaisingOperator(JobOperator):
    def run_job(self, context):
        raise ValueError("injected step error")


class CrashingOperator(JobOperator):
    def run_job(self, context):
        crash_process()


class LoggingOperator(DeferringOperator):
    def run_job(self, context):
        self.log.info("before deferral")
        print("x" * 100_000)
        super().run_job(context)

    def on_kill(self):
        print("after deferral")


class PrintingOperator(JobOperator):
    def run_job(self, context):
        print("once")
        return self.job


class UnsatisfiedSensor(BaseSensorOperator):
    def __init__(self, event_log, *, should_defer=False, **kwargs):
        super().__init__(poke_interval=0.1, retry_delay=0, **kwargs)
        self.event_log, self.should_defer = event_log, should_defer

    def execute(self, context):
        if self.should_defer:
            self.defer(trigger=triggers.BarrierTrigger(self.event_log), method_name="collect_result")
        return super().execute(context)

    def poke(self, context):
        return False

    def collect_result(self, context, event):
        return event


class RedeferringOperator(BaseOperator):
    """Defers `deferral_count` times on `ImmediateTrigger`, then once on `final_trigger_name`."""

    def __init__(self, event_log, deferral_count, final_trigger_name, timeout=None, **kwargs):
        super().__init__(**kwargs)
        self.event_log, self.timeout = event_log, timeout
        self.remaining_count, self.final_trigger_name = deferral_count, final_trigger_name

    def execute(self, context, event=None):
        self.remaining_count -= 1
        if self.remaining_count >= 0:
            self.defer(trigger=triggers.ImmediateTrigger(self.event_log), method_name="execute")
        if self.remaining_count == -1:
            trigger = getattr(triggers, self.final_trigger_name)(self.event_log)
            self.defer(trigger=trigger, method_name="execute", timeout=self.timeout)


class QueryOperator(DeferringOperator):
    """Records "begin" in `shared_event_log` at launch, and "end" when its job is collected or killed."""

    def __init__(self, event_log, shared_event_log, **kwargs):
        super().__init__(event_log, **kwargs)
        self.shared_event_log = shared_event_log

    def run_job(self, context):
        self.shared_event_log.record_event("begin")
        super().run_job(context)

    def collect_result(self, context, event):
        self._end_job()

    def on_kill(self):
        self._end_job()

    def _end_job(self):
        time.sleep(0.02)  # lets another job start if the pool slot is released too early
        self.shared_event_log.record_event("end")
