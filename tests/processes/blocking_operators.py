"""Operators that resist interruption, or that race with a stop request."""

import asyncio
import contextlib
import subprocess
import threading
import time

from deferral import BaseOperator
from deferral.triggers import SignalTrigger
from tests.processes.faults import block_in_native_call, build_record_command, crash_process
from tests.processes.operators import AsyncJobOperator, JobOperator


class UninterruptibleOperator(JobOperator):
    """Records "blocked" once an interrupt can no longer end the step. `block_mode` selects the cause."""

    def __init__(self, event_log, block_mode, **kwargs):
        super().__init__(event_log, **kwargs)
        self.block_mode = block_mode

    def run_job(self, context):
        if self.block_mode == "suppress_interrupts":
            return self.suppress_interrupts()
        if self.block_mode == "shielded":
            with context.shield():
                self.event_log.record_event("blocked")
                time.sleep(600)
        return block_in_native_call(self.event_log, holds_gil=self.block_mode == "gil")

    def suppress_interrupts(self):
        with contextlib.suppress(BaseException):
            self.event_log.record_event("blocked")
            time.sleep(600)
        while True:
            with contextlib.suppress(BaseException):
                time.sleep(600)


class AsyncUninterruptibleOperator(UninterruptibleOperator, AsyncJobOperator):
    async def run_job(self, context):
        await super().run_job(context)

    async def suppress_interrupts(self):
        self.event_log.record_event("blocked")
        while True:
            with contextlib.suppress(BaseException):
                await asyncio.sleep(600)


class DeferAfterStopOperator(JobOperator):
    """Suppresses its interrupt and defers. Its first `on_kill` raises."""

    def run_job(self, context):
        with contextlib.suppress(BaseException):
            self.event_log.record_event("sleep")
            time.sleep(600)
        self.defer(trigger=SignalTrigger("done"), method_name="execute_complete")

    def execute_complete(self, context, event):
        return event

    def on_kill(self):
        super().on_kill()
        if self.event_log.event_names.count(f"kill {self.job} {self.stop_reason}") == 1:
            raise ConnectionError("status 503")


class BusyLoopOperator(JobOperator):
    def run_job(self, context):
        while True:
            with contextlib.suppress(Exception):
                sum(range(1000))


class StdoutRedirectingOperator(JobOperator):
    def execute(self, context):
        with contextlib.redirect_stdout(None):
            return super().execute(context)


class ReturnRecordingOperator(JobOperator):
    """Records "returned" while its attributes are saved, after which a stop cannot affect the step."""

    def run_job(self, context):
        self.outcome = super().run_job(context)
        return self.outcome

    def _sync_attributes(self):
        if "outcome" in vars(self):
            self.event_log.record_event("returned")


class LoopBlockingOperator(AsyncJobOperator):
    async def run_job(self, context):
        time.sleep(600)


class ThreadAwaitingOperator(AsyncJobOperator):
    async def run_job(self, context):
        await asyncio.to_thread(time.sleep, 600)


class TaskGroupOperator(AsyncJobOperator):
    async def run_job(self, context):
        async with asyncio.TaskGroup() as group:
            group.create_task(asyncio.sleep(600))
            group.create_task(self.block_event_loop())

    async def block_event_loop(self):
        time.sleep(600)


class CooperativeOperator(JobOperator):
    """Returns a result when `stop_requested()` becomes true."""

    def run_job(self, context):
        with context.shield():
            self.event_log.record_event("working")
            while not context.stop_requested():
                time.sleep(0.005)
        return "discarded result"


class SubprocessOperator(JobOperator):
    """Starts a subprocess that ignores SIGTERM. With `is_detached`, an intermediate shell orphans it."""

    def __init__(self, event_log, *, is_detached=False, **kwargs):
        super().__init__(event_log, **kwargs)
        self.is_detached = is_detached

    def run_job(self, context):
        script = f'trap "" TERM; {build_record_command(self.event_log, "subprocess")}; exec sleep 600'
        if self.is_detached:
            subprocess.run(["sh", "-c", f"sh -c '{script}' &"], check=True)
        else:
            subprocess.Popen(["sh", "-c", script])
        return super().run_job(context)


class ShieldedOperator(JobOperator):
    """Receives a stop inside a shield, and remains in the shield for longer than the interrupt delay."""

    def execute(self, context):
        with context.shield():
            self.event_log.record_event("launching")
            while not context.stop_requested():
                time.sleep(0.005)
            time.sleep(1.2)
            self.job = "job1"
            self.event_log.record_event("launched")
        time.sleep(600)


class AsyncShieldedOperator(AsyncJobOperator):
    async def execute(self, context):
        with context.shield():
            self.event_log.record_event("launching")
            while not context.stop_requested():
                await asyncio.sleep(0.005)
            await asyncio.sleep(1.2)
            self.job = "job1"
            self.event_log.record_event("launched")
        await asyncio.sleep(600)


class LateLaunchOperator(JobOperator):
    """Sets `job` after `on_kill` has read it. `final_action` is "return", "hang" or "crash"."""

    def __init__(self, event_log, final_action, **kwargs):
        super().__init__(event_log, **kwargs)
        self.final_action = final_action

    def execute(self, context):
        self.event_log.record_event("launching")
        with contextlib.suppress(BaseException):
            self.event_log.wait_for_barrier("job_read")
        with context.shield():
            self.job = "job1"
            if self.final_action != "return":
                self.checkpoint()
            self.event_log.release_barrier("launched")
            if self.final_action == "hang":
                time.sleep(600)
            if self.final_action == "crash":
                crash_process()

    def on_kill(self):
        super().on_kill()
        self.event_log.release_barrier("job_read")
        self.event_log.wait_for_barrier("launched")


class SleepingOperator(BaseOperator):
    def __init__(self, event_log, duration_seconds, **kwargs):
        super().__init__(**kwargs)
        self.event_log, self.duration_seconds = event_log, duration_seconds

    def execute(self, context):
        time.sleep(self.duration_seconds)
        return context.stop_requested()

    def on_kill(self):
        self.event_log.record_event(f"kill {self.task_id}")


class FastOperator(BaseOperator):
    """Fast enough for the scheduler to batch its steps in one slot, unless `fault` is set."""

    def __init__(self, event_log, fault=None, **kwargs):
        super().__init__(**kwargs)
        self.event_log, self.fault = event_log, fault

    def execute(self, context):
        if self.fault == "crash":
            crash_process()
        if self.fault == "block":
            block_in_native_call(self.event_log, holds_gil=True)
        if self.fault == "spawn":
            subprocess.Popen(["true"])
        print(context["id"])
        return context["id"]


class ThreadLeakingOperator(BaseOperator):
    """Starts a thread that uses the context after the step has returned and the barrier is released."""

    def __init__(self, event_log, **kwargs):
        super().__init__(**kwargs)
        self.event_log = event_log

    def execute(self, context):
        self.job = "job of previous task"
        threading.Thread(target=self.use_expired_context, args=[context]).start()

    def use_expired_context(self, context):
        self.event_log.wait_for_barrier()
        for call_context_method in (
            lambda: context.note(source="leaked thread"),
            lambda: context.progress(1),
            self.checkpoint,
        ):
            with contextlib.suppress(BaseException):
                call_context_method()
        self.event_log.record_event("thread_finished")
