"""Async operators that record their steps and hooks in an `EventLog`."""

import asyncio
import functools

from deferral import BaseAsyncOperator, BaseAsyncSensorOperator, OutsideWork, PokeReturnValue
from deferral.triggers import TimeDeltaTrigger


def wrap_in_plain_function(method):
    @functools.wraps(method)
    def call_method(self):
        return method(self)

    return call_method


class RecordingWork(OutsideWork):
    def __init__(self, event_log):
        self.event_log = event_log

    def stop(self):
        self.event_log.record_event("stop")


class AsyncJobOperator(BaseAsyncOperator):
    """Waits for `delay_seconds`. Its `on_kill` can fail once, or defer."""

    job = None

    def __init__(self, *, event_log, delay_seconds=600, wait_timeout=None, kill_mode=None, **kwargs):
        super().__init__(**kwargs)
        self.event_log, self.kill_mode = event_log, kill_mode
        self.delay_seconds, self.wait_timeout = delay_seconds, wait_timeout

    async def execute(self, context):
        with context.shield():
            self.job = f"job-{context['try_number']}"
            await self.checkpoint()
        await self.run_job(context)

    async def run_job(self, context):
        trigger = TimeDeltaTrigger(self.delay_seconds)
        self.defer(trigger=trigger, method_name="collect_result", timeout=self.wait_timeout)

    async def collect_result(self, context, event):
        await asyncio.sleep(0)
        print("collected", self.job)
        context.note(job=self.job)
        context.progress(1, 1)
        return self.job

    @wrap_in_plain_function
    async def on_kill(self):
        await asyncio.sleep(0)
        self.event_log.record_event(f"on_kill {self.job} {self.stop_reason}")
        if self.kill_mode == "fail" and len(self.event_log.get_pids("on_kill")) == 1:
            raise ConnectionError("status 503")
        if self.kill_mode == "defer":
            self.defer(trigger=TimeDeltaTrigger(0), method_name="confirm_stop")

    async def confirm_stop(self, context, event):
        self.event_log.record_event(f"confirm_stop {self.job}")

    async def on_cleanup(self, context):
        await asyncio.sleep(0)
        self.event_log.record_event(f"on_cleanup {context['state']}")


class AsyncRaisingOperator(AsyncJobOperator):
    async def run_job(self, context):
        await asyncio.to_thread(context.own, RecordingWork(self.event_log))
        raise ConnectionError("status 503")


class AsyncFallbackOperator(AsyncJobOperator):
    async def on_defer_timeout(self, context):
        await self.on_kill()
        return "fallback"


class AsyncSleepingOperator(AsyncJobOperator):
    async def run_job(self, context):
        self.event_log.record_event("sleeping")
        await asyncio.sleep(600)


class PlainResumeOperator(AsyncJobOperator):
    def collect_result(self, context, event):
        return self.job


class AsyncCountingSensor(BaseAsyncSensorOperator):
    def __init__(self, *, event_log, required_count, **kwargs):
        super().__init__(**kwargs)
        self.required_count, self.poke_count = required_count, 0

    async def poke(self, context):
        await asyncio.sleep(0)
        self.poke_count += 1
        return PokeReturnValue(self.poke_count == self.required_count, self.poke_count)
