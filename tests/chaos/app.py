"""The operators and triggers of a chaos run. They record every call in the event log."""

import asyncio
import contextlib
import time

from deferral import (
    BaseAsyncOperator,
    BaseAsyncSensorOperator,
    BaseOperator,
    BaseSensorOperator,
    BaseTrigger,
    Conflict,
    TaskSkipped,
    TriggerEvent,
)
from deferral.triggers import AllOf, AnyOf, ChildTasks, SignalTrigger, TimeDeltaTrigger
from tests.chaos import events, job_service

SIGNAL_NAME = "approved"
_POLL_INTERVAL_SECONDS = 0.4
_REQUEST_SECONDS = 0.02
HEARTBEAT_INTERVAL_SECONDS = 0.3
EXTENSION_SECONDS = 1.5


class TimestampTrigger(BaseTrigger):
    """Fires at `fire_at`, or never if it is None. The payload is a nonce, to detect duplicate delivery."""

    def __init__(self, task_id, fire_at, should_fail):
        self.task_id, self.fire_at, self.should_fail = task_id, fire_at, should_fail

    async def run(self):
        await (asyncio.Event().wait() if self.fire_at is None else asyncio.sleep(self.fire_at - time.time()))
        if self.should_fail:
            raise RuntimeError("injected trigger failure")
        payload = events.generate_nonce()
        events.record_event("payload_sent", self.task_id, payload=payload)
        yield TriggerEvent(payload)


class HeartbeatTrigger(BaseTrigger):
    """Records heartbeats until `heartbeat_end_time`, and never fires."""

    def __init__(self, heartbeat_end_time):
        self.heartbeat_end_time = heartbeat_end_time

    async def run(self):
        while time.time() < self.heartbeat_end_time:
            self.record_heartbeat()
            await asyncio.sleep(HEARTBEAT_INTERVAL_SECONDS)
        yield await asyncio.Future()


class JobEndTrigger(BaseTrigger):
    def __init__(self, job):
        self.job = job

    async def run(self):
        while job_service.is_running(self.job):
            await asyncio.sleep(_POLL_INTERVAL_SECONDS)
        yield TriggerEvent(None)


class JobOperator(BaseOperator):
    """Launches a fake job, blocks for `block_seconds`, performs `deferrals`, and ends the job.

    A deferral is (trigger_type, delay_seconds, timeout). Its timeout raises, unless `should_ignore_timeout`.
    The first `failing_try_count` tries raise after the job ends, or before it ends if `should_raise_early`.
    Cancel requests fail for `outage_seconds`. The job then needs `stop_seconds` to end, during which
    `on_kill` defers on a `stop_trigger_type` of "timer" or "trigger".
    The trigger type "children" waits for `children`, which are (is_async, expected states, arguments).
    """

    def __init__(
        self,
        *,
        block_seconds=0,
        deferrals=(),
        should_ignore_timeout=False,
        failing_try_count=0,
        should_raise_early=False,
        should_skip=False,
        should_checkpoint=True,
        outage_seconds=0,
        stop_seconds=0,
        stop_trigger_type="timer",
        children=(),
        fail_fast=True,
        heartbeat_count=0,
        should_extend=False,
        **kwargs,
    ):
        super().__init__(**kwargs)
        self.block_seconds, self.deferrals = block_seconds, deferrals
        self.should_ignore_timeout, self.should_checkpoint = should_ignore_timeout, should_checkpoint
        self.failing_try_count = failing_try_count
        self.should_raise_early, self.should_skip = should_raise_early, should_skip
        self.outage_seconds, self.stop_seconds = outage_seconds, stop_seconds
        self.stop_trigger_type = stop_trigger_type
        self.children, self.fail_fast = children, fail_fast
        self.heartbeat_count, self.should_extend = heartbeat_count, should_extend
        self.job = None
        self.deferral_count = 0

    def execute(self, context):
        _record_start(context)
        if self.block_seconds or self.deferrals:
            with context.shield():
                self.job = job_service.launch_job(context["id"], context["try_number"])
                if self.should_checkpoint:
                    self.checkpoint()
                    job_service.record_job_event("checkpointed", self.job)
            self._extend_deadline(context)
            for _ in range(self.heartbeat_count):
                time.sleep(HEARTBEAT_INTERVAL_SECONDS)
                with _record_heartbeat(context):
                    self.checkpoint()
            time.sleep(self.block_seconds)
        return self._defer_or_finish(context)

    def _extend_deadline(self, context):
        if self.should_extend:
            with contextlib.suppress(Conflict):
                context.extend_deadline(EXTENSION_SECONDS)
                _record_step_event("extended", context, seconds=EXTENSION_SECONDS)

    def handle_event(self, context, event):
        trigger_type = self.deferrals[self.deferral_count - 1][0]
        payloads, has_timer_fired = [event], trigger_type == "timer"
        if trigger_type == "children":
            results = event if self.fail_fast else [child.result for child in event]
            _record_step_event("children_ended", context, results=results)
        elif trigger_type in ("any", "all"):
            _record_step_event("members_fired", context, trigger_type=trigger_type, keywords=sorted(event))
            has_timer_fired = event.pop("timer", None) is not None
            payloads = list(event.values())
        if trigger_type in ("timer", "children"):
            payloads = []
        self._record_resume(context, reason="timer" if has_timer_fired else "event", payloads=payloads)
        return self._defer_or_finish(context)

    def handle_trigger_timeout(self, context):
        self._record_resume(context, reason=context["timeout_reason"], payloads=[])
        return super().handle_trigger_timeout(context)

    def on_defer_timeout(self, context):
        if self.should_ignore_timeout:
            return self._defer_or_finish(context)
        return super().on_defer_timeout(context)

    def on_kill(self):
        if self.job is not None:
            job_service.record_job_event("on_kill", self.job, reason=self.stop_reason)
            job_service.cancel_job(self.job, self.outage_seconds, self.stop_seconds)
            self._defer_until_stopped()

    def resume_kill(self, context, event):
        job_service.record_job_event("on_kill_resumed", self.job, trigger_type=self.stop_trigger_type)
        self._defer_until_stopped()

    def _defer_until_stopped(self):
        if job_service.is_running(self.job):
            is_timer = self.stop_trigger_type == "timer"
            trigger = TimeDeltaTrigger(_POLL_INTERVAL_SECONDS) if is_timer else JobEndTrigger(self.job)
            self.defer(trigger=trigger, method_name="resume_kill")
        job_service.record_job_event("stop_confirmed", self.job)

    def on_cleanup(self, context):
        _record_step_event("on_cleanup", context, state=context["state"])

    def on_overdue(self, context):
        _record_step_event("on_overdue", context)

    def _record_resume(self, context, **fields):
        _record_step_event("resumed", context, deferral_number=self.deferral_count, **fields)

    def _defer_or_finish(self, context):
        if self.deferral_count < len(self.deferrals):
            self._defer_on_trigger(context, *self.deferrals[self.deferral_count])
        is_failing = context["try_number"] <= self.failing_try_count
        if self.job is not None and not (is_failing and self.should_raise_early):
            job_service.end_job(self.job)
        if is_failing:
            _record_step_event("raised", context)
            raise (TaskSkipped if self.should_skip else RuntimeError)("injected step failure")
        result = events.generate_nonce()
        _record_step_event("returned", context, result=result)
        return result

    def _defer_on_trigger(self, context, trigger_type, delay_seconds, timeout):
        self.deferral_count += 1
        _record_step_event(
            "deferred",
            context,
            deferral_number=self.deferral_count,
            trigger_type=trigger_type,
            delay_seconds=delay_seconds,
            timeout=timeout,
        )
        trigger = self._build_trigger(context, trigger_type, delay_seconds)
        self.defer(trigger=trigger, method_name="handle_event", timeout=timeout)

    def _build_trigger(self, context, trigger_type, delay_seconds):
        def build_poll(seconds):
            fire_at = None if seconds is None else time.time() + seconds
            return TimestampTrigger(context["id"], fire_at, should_fail=trigger_type == "failing")

        match trigger_type:
            case "timer":
                return TimeDeltaTrigger(delay_seconds)
            case "signal":
                return SignalTrigger(SIGNAL_NAME)
            case "heartbeat":
                return HeartbeatTrigger(time.time() + delay_seconds)
            case "children":
                indexes = range(len(self.children))
                children = [self.build_child(context["try_number"], index) for index in indexes]
                return ChildTasks(children, fail_fast=self.fail_fast)
            case "any":
                return AnyOf(
                    timer=TimeDeltaTrigger(delay_seconds),
                    poll=build_poll(delay_seconds - 0.005),
                    second_poll=build_poll(None),
                    hook=SignalTrigger(SIGNAL_NAME),
                )
            case "all":
                return AllOf(
                    timer=TimeDeltaTrigger(delay_seconds),
                    poll=build_poll(delay_seconds / 3),
                    second_poll=build_poll(delay_seconds),
                    hook=SignalTrigger(SIGNAL_NAME),
                )
        return build_poll(delay_seconds)

    def build_child(self, try_number, index):
        is_async, _, arguments = self.children[index]
        operator_class = AsyncJobOperator if is_async else JobOperator
        return operator_class(task_id=get_child_label(try_number, index), **arguments)


class JobSensor(JobOperator, BaseSensorOperator):
    """A `JobOperator` that also has a sensor deadline."""


class AsyncJobOperator(BaseAsyncOperator, JobOperator):
    """A `JobOperator` in a shared slot. Each step and hook first awaits, as a request would."""

    async def execute(self, context):
        _record_start(context)
        await _simulate_request()
        if self.block_seconds or self.deferrals:
            with context.shield():
                self.job = job_service.launch_job(context["id"], context["try_number"])
                if self.should_checkpoint:
                    await self.checkpoint()
                    job_service.record_job_event("checkpointed", self.job)
            self._extend_deadline(context)
            for _ in range(self.heartbeat_count):
                await asyncio.sleep(HEARTBEAT_INTERVAL_SECONDS)
                with _record_heartbeat(context):
                    await self.checkpoint()
            await self._wait_for_job()
        return self._defer_or_finish(context)

    async def _wait_for_job(self):
        await asyncio.sleep(self.block_seconds)

    async def handle_event(self, context, event):
        await _simulate_request()
        return super().handle_event(context, event)

    async def on_defer_timeout(self, context):
        await _simulate_request()
        return JobOperator.on_defer_timeout(self, context)

    async def on_kill(self):
        await _simulate_request()
        JobOperator.on_kill(self)

    async def resume_kill(self, context, event):
        await _simulate_request()
        super().resume_kill(context, event)

    async def on_cleanup(self, context):
        await _simulate_request()
        JobOperator.on_cleanup(self, context)

    async def on_overdue(self, context):
        await _simulate_request()
        JobOperator.on_overdue(self, context)


class AsyncJobSensor(AsyncJobOperator, BaseAsyncSensorOperator):
    """An `AsyncJobOperator` that also has a sensor deadline."""


class LoopBlockingOperator(AsyncJobOperator):
    """Blocks its event loop, so that the due `on_kill` of another step runs in a second process."""

    async def _wait_for_job(self):
        time.sleep(self.block_seconds)


def get_child_label(try_number, index):
    return f"child {try_number} {index}"


@contextlib.contextmanager
def _record_heartbeat(context):
    """The block must checkpoint, which confirms that the scheduler has the heartbeat."""
    sent_at = time.time()
    context.record_heartbeat()
    yield
    _record_step_event("heartbeat", context, sent_at=sent_at)


async def _simulate_request():
    events.record_async_process()
    await asyncio.sleep(_REQUEST_SECONDS)


def _record_start(context):
    start_timestamps = {name: context[name].timestamp() for name in ("start_date", "first_start_date")}
    _record_step_event("started", context, **start_timestamps, upstream=list(context["upstream"].items()))


def _record_step_event(event_name, context, **fields):
    events.record_event(event_name, context["id"], try_number=context["try_number"], **fields)
