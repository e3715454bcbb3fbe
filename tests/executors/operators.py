"""Operators that record their steps and hooks in an `EventLog`."""

import asyncio
import contextlib
import ctypes
import json
import os
import signal
import threading
import time

from deferral import (
    BaseAsyncOperator,
    BaseOperator,
    BaseSensorOperator,
    BaseTrigger,
    TaskSkipped,
    TriggerEvent,
)
from deferral.triggers import FileTrigger, TimeDeltaTrigger
from tests.executors import async_operators, workflow_operators  # noqa: F401
from tests.support.event_log import EventLog


class EventLogMixin:
    job = None

    def __init__(self, *, event_log: EventLog, **kwargs):
        super().__init__(**kwargs)
        self.event_log = event_log

    def launch_job(self, context):
        self.job = f"job-{context['try_number']}"
        self.checkpoint()
        self.event_log.record_event("execute", job=self.job)

    def on_kill(self):
        self.event_log.record_event("on_kill", job=self.job, reason=self.stop_reason)

    def on_cleanup(self, context):
        self.event_log.record_event("on_cleanup", state=context["state"])


class ImmediateOperator(EventLogMixin, BaseOperator):
    def execute(self, context):
        self.launch_job(context)
        print(f"launched {self.job}")
        return self.job


class DeferringOperator(EventLogMixin, BaseOperator):
    """Defers until the default barrier is released."""

    def __init__(self, *, trigger_timeout_seconds=None, **kwargs):
        super().__init__(**kwargs)
        self.trigger_timeout_seconds = trigger_timeout_seconds

    def execute(self, context):
        self.launch_job(context)
        trigger = FileTrigger(str(self.event_log.get_barrier_path()), interval=0.05)
        self.defer(trigger=trigger, method_name="collect_result", timeout=self.trigger_timeout_seconds)

    def collect_result(self, context, event):
        self.event_log.record_event("collect")
        return self.job


class FallbackOperator(DeferringOperator):
    def on_defer_timeout(self, context):
        return f"cached {self.job}"


class RaisingOperator(EventLogMixin, BaseOperator):
    """Raises in `execute`, or in the resume method if `should_defer` is true."""

    def __init__(self, *, should_defer=False, should_skip=False, **kwargs):
        super().__init__(**kwargs)
        self.should_defer, self.should_skip = should_defer, should_skip

    def execute(self, context):
        self.launch_job(context)
        if self.should_defer:
            self.defer(trigger=TimeDeltaTrigger(0), method_name="raise_error")
        self.raise_error(context)

    def raise_error(self, context, event=None):
        raise (TaskSkipped if self.should_skip else ConnectionError)("status 503")


class KillRaisingOperator(DeferringOperator):
    def on_kill(self):
        super().on_kill()
        if len(self.event_log.read_events("on_kill")) == 1:
            raise ConnectionError("status 503")


class KillHangingOperator(DeferringOperator):
    def on_kill(self):
        super().on_kill()
        if len(self.event_log.read_events("on_kill")) == 1:
            threading.Event().wait()


class KillDeferringOperator(EventLogMixin, BaseOperator):
    """Defers on try 1 until it is stopped. Releasing the default barrier confirms the stop."""

    def execute(self, context):
        self.launch_job(context)
        if context["try_number"] == 1:
            self.defer(trigger=NonFiringTrigger(), method_name="confirm_stop")
        return self.job

    def on_kill(self):
        super().on_kill()
        self.defer(
            trigger=FileTrigger(str(self.event_log.get_barrier_path()), interval=0.05),
            method_name="confirm_stop",
        )

    def confirm_stop(self, context, event):
        self.event_log.record_event("confirm_stop", job=self.job, reason=self.stop_reason)


class BlockingOperator(EventLogMixin, BaseOperator):
    """Occupies its slot until the default barrier is released."""

    def execute(self, context):
        self.launch_job(context)
        self.event_log.wait_for_barrier()
        return self.job


class CooperativeOperator(EventLogMixin, BaseOperator):
    def execute(self, context):
        with context.shield():
            self.launch_job(context)
            while not context.stop_requested():
                time.sleep(0.01)
            self.event_log.record_event("stop_observed")


class GilBlockingOperator(EventLogMixin, BaseOperator):
    """Blocks in native code with the GIL held, so that neither a hook nor an interrupt can run."""

    def execute(self, context):
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        self.job = "job-1"
        self.checkpoint()
        libc = ctypes.PyDLL(None)
        line = json.dumps({"name": "execute", "pid": os.getpid()}).encode() + b"\n"
        # A Python write would release the GIL, and let the stop thread run after the test reads the event.
        libc.write(os.open(self.event_log.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), line, len(line))
        libc.sleep(3600)


class NonFiringTrigger(BaseTrigger):
    async def run(self):
        await asyncio.Event().wait()
        yield TriggerEvent(None)


class UnsatisfiedSensor(EventLogMixin, BaseSensorOperator):
    def poke(self, context):
        return False


class DeferringSensor(EventLogMixin, BaseSensorOperator):
    def execute(self, context):
        self.defer(trigger=NonFiringTrigger(), method_name="get_event")

    def get_event(self, context, event):
        return event


class DeferOnceOperator(BaseOperator):
    def execute(self, context):
        self.defer(trigger=TimeDeltaTrigger(0), method_name="sum_upstream_results")

    def sum_upstream_results(self, context, event):
        return sum(context["upstream"].values()) + 1


class _PollingMixin(EventLogMixin):
    def __init__(self, *, extension_seconds=None, heartbeat_seconds=0, **kwargs):
        super().__init__(**kwargs)
        self.extension_seconds, self.heartbeat_seconds = extension_seconds, heartbeat_seconds

    def iterate_until_barrier(self, context):
        """Record heartbeats for the first `heartbeat_seconds`, and then the time of the last one."""
        if self.extension_seconds is not None:
            context.extend_deadline(self.extension_seconds)
        self.event_log.record_event("execute")
        started_at = heartbeat_at = time.time()
        while heartbeat_at < started_at + self.heartbeat_seconds:
            yield
            heartbeat_at = time.time()
            context.record_heartbeat()
        self.event_log.record_event("last_heartbeat", timestamp=heartbeat_at)
        while not self.event_log.is_barrier_released():
            yield


class PollingOperator(_PollingMixin, BaseOperator):
    def execute(self, context):
        for _ in self.iterate_until_barrier(context):
            self.wait_for_warehouse()

    def wait_for_warehouse(self):
        time.sleep(0.01)

    def on_overdue(self, context):
        self.event_log.record_event("on_overdue")


class CoroutinePollingOperator(_PollingMixin, BaseOperator):
    async def execute(self, context):
        for _ in self.iterate_until_barrier(context):
            await self.wait_for_warehouse()

    async def wait_for_warehouse(self):
        await asyncio.sleep(0.01)

    async def on_overdue(self, context):
        self.event_log.record_event("on_overdue")


class AsyncPollingOperator(_PollingMixin, BaseAsyncOperator):
    execute, on_overdue = CoroutinePollingOperator.execute, CoroutinePollingOperator.on_overdue
    wait_for_warehouse = CoroutinePollingOperator.wait_for_warehouse

    async def on_kill(self):
        super().on_kill()

    async def on_cleanup(self, context):
        super().on_cleanup(context)


class SleepingOperator(EventLogMixin, BaseOperator):
    """`mode` selects how it reacts to a stop."""

    def __init__(self, *, mode="interrupted", **kwargs):
        super().__init__(**kwargs)
        self.mode = mode

    def execute(self, context):
        with context.shield() if self.mode == "shielded" else contextlib.nullcontext():
            self.wait_for_warehouse(context)

    def wait_for_warehouse(self, context):
        while self.mode == "cooperative" and not context.stop_requested():
            pass
        while self.mode != "cooperative":
            with contextlib.suppress(*([BaseException] if self.mode == "swallowing" else [])):
                time.sleep(3600)


class CoroutineSleepingOperator(EventLogMixin, BaseOperator):
    async def execute(self, context):
        await self.wait_for_warehouse()

    async def wait_for_warehouse(self):
        await asyncio.Event().wait()


class AsyncSleepingOperator(AsyncPollingOperator):
    execute = CoroutineSleepingOperator.execute
    wait_for_warehouse = CoroutineSleepingOperator.wait_for_warehouse


def get_hook_calls(event_log, hook_name="on_kill"):
    """Return the job and the stop reason of each recorded call of `hook_name`."""
    return [(event.job, event.reason) for event in event_log.read_events(hook_name)]
