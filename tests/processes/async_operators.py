"""Async operators, in an app of their own so that other tests' services start no shared slots."""

import asyncio
import contextlib
import gc
import logging
import os
import sys
import time

import psutil

from deferral import BaseAsyncOperator, BaseAsyncSensorOperator, OutsideWork, PokeReturnValue, current_context
from deferral.triggers import SignalTrigger
from tests.processes.faults import block_in_native_call
from tests.support.event_log import EventLog

# Its handler references the stream that exists at import, as one from `logging.basicConfig` does.
library_log = logging.getLogger(f"{__name__}.library")
library_log.addHandler(logging.StreamHandler())


class JobOperator(BaseAsyncOperator):
    """Checkpoints a handle, and runs until its barrier is released."""

    job_id = None

    def __init__(self, event_log: EventLog, label="job", **kwargs):
        super().__init__(**kwargs)
        self.event_log, self.label = event_log, label

    async def execute(self, context):
        self.job_id = f"{self.label}-{context['try_number']}"
        await self.checkpoint()
        print("print", self.label)
        self.log.info("log %s", self.label)
        context.progress(1, 2)
        self.event_log.record_event(f"started {self.label}")
        try:
            await self.run_job(context)
        except asyncio.CancelledError:
            self.event_log.record_event(f"cancelled {self.label}")
            raise
        assert current_context()["id"] == context["id"]
        return self.label

    async def run_job(self, context):
        await self.event_log.wait_for_barrier_async()

    async def on_kill(self):
        await asyncio.sleep(0)
        self.event_log.record_event(f"killed {self.label}", job_id=self.job_id, reason=self.stop_reason)

    async def on_cleanup(self, context):
        self.event_log.record_event(f"cleaned {self.label}", state=context["state"])


class DeferringOperator(JobOperator):
    async def run_job(self, context):
        self.defer(trigger=SignalTrigger("done"), method_name="resume")

    async def resume(self, context, event):
        return [self.job_id, event]


class ShieldedOperator(JobOperator):
    async def run_job(self, context):
        with context.shield():
            self.event_log.record_event("shielded")
            while not context.stop_requested():
                await asyncio.sleep(0.01)
            await asyncio.sleep(0)
            self.job_id = "launched-in-shield"
        await asyncio.Event().wait()


class ThreadLaunchOperator(JobOperator):
    """Its launch runs in a thread, which completes only after the step was cancelled."""

    async def run_job(self, context):
        def launch_job():
            self.event_log.record_event("launching")
            self.event_log.wait_for_event("cancelled")
            self.job_id = "launched-in-thread"

        await asyncio.to_thread(launch_job)


class SubprocessOperator(JobOperator):
    async def run_job(self, context):
        process = await asyncio.create_subprocess_exec(sys.executable, "-c", "import time; time.sleep(600)")
        self.event_log.record_event("spawned", pid=process.pid)
        await process.wait()


class LeftoverTaskOperator(JobOperator):
    async def run_job(self, context):
        self._task = asyncio.create_task(asyncio.sleep(600))
        await asyncio.Event().wait()


class UncancellableOperator(JobOperator):
    async def run_job(self, context):
        while True:
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.Event().wait()


class BlockingOperator(JobOperator):
    async def run_job(self, context):
        self.event_log.record_event("blocking")
        while not self.event_log.is_barrier_released("unblock"):
            time.sleep(0.01)


class CrashingOperator(BaseAsyncOperator):
    async def execute(self, context):
        os._exit(3)


class ExitingOperator(BaseAsyncOperator):
    async def execute(self, context):
        async def exit_in_subtask():
            sys.exit(1)

        await asyncio.create_task(exit_in_subtask())


class EchoOperator(BaseAsyncOperator):
    def __init__(self, value=None, **kwargs):
        super().__init__(**kwargs)
        self.value = value

    async def execute(self, context):
        return [*context["upstream"].values()] or self.value


class BarrierSensor(BaseAsyncSensorOperator):
    def __init__(self, event_log, **kwargs):
        super().__init__(**kwargs)
        self.event_log = event_log

    async def poke(self, context):
        self.event_log.record_event("poked")
        return PokeReturnValue(self.event_log.is_barrier_released(), "released")


class HangingOperator(JobOperator):
    """The first call of `method` awaits indefinitely. With "shield", the step does so inside a shield."""

    def __init__(self, event_log, method, **kwargs):
        super().__init__(event_log, **kwargs)
        self.method = method

    async def hang_once(self, method):
        if method == self.method and not self.event_log.read_events("hanging"):
            self.event_log.record_event("hanging")
            await asyncio.Event().wait()

    async def run_job(self, context):
        with context.shield():
            await self.hang_once("shield")
        await asyncio.Event().wait()

    async def on_kill(self):
        await self.hang_once("on_kill")
        await super().on_kill()

    async def on_cleanup(self, context):
        await self.hang_once("on_cleanup")
        await super().on_cleanup(context)


class SelfCancellingOperator(JobOperator):
    """Its cancellation is delivered after `execute` has returned."""

    async def run_job(self, context):
        asyncio.current_task().cancel()


class SlowThreadOperator(JobOperator):
    async def run_job(self, context):
        await asyncio.to_thread(self.event_log.wait_for_barrier)


class FailingGatherOperator(JobOperator):
    """`gather` does not cancel the other awaitables when one raises."""

    async def run_job(self, context):
        async def raise_error():
            raise ConnectionError("status 503")

        await asyncio.gather(raise_error(), asyncio.sleep(600))


class RelaunchingOperator(JobOperator):
    """Its timeout step calls `on_kill`, which continues for 1.2 s after a stop is requested."""

    async def run_job(self, context):
        self.defer(trigger=SignalTrigger("done"), method_name="execute", timeout=0)

    async def execute(self, context, event=None):
        await super().execute(context)

    async def on_defer_timeout(self, context):
        await self.on_kill()
        await asyncio.Event().wait()

    async def on_kill(self):
        if not self.event_log.read_events("killing"):
            self.event_log.record_event("killing")
            await self.event_log.wait_for_barrier_async()
            await asyncio.sleep(1.2)  # exceeds the delay of the interrupt
        await super().on_kill()


class BlockingWork(OutsideWork):
    def __init__(self, event_log):
        self.event_log = event_log

    def stop(self):
        self.event_log.record_event("stopping work")
        self.event_log.wait_for_barrier()


class OwningOperator(JobOperator):
    async def run_job(self, context):
        await asyncio.to_thread(context.own, BlockingWork(self.event_log))
        self.event_log.record_event("owned")
        await asyncio.Event().wait()


class GilHoldingOperator(JobOperator):
    def __init__(self, event_log, is_in_thread, **kwargs):
        super().__init__(event_log, **kwargs)
        self.is_in_thread = is_in_thread

    async def run_job(self, context):
        def hold_gil():
            if self.is_in_thread:  # the loop must be idle, and not in this step's callback
                self.event_log.wait_for_barrier("idle")
            block_in_native_call(self.event_log, holds_gil=True)

        await asyncio.to_thread(hold_gil) if self.is_in_thread else hold_gil()


class KillBlockingOperator(DeferringOperator):
    async def on_kill(self):
        self.event_log.record_event("blocking")
        self.event_log.wait_for_barrier()


class ConcurrentCheckpointOperator(JobOperator):
    """Checkpoints from subtasks and threads concurrently, and then crashes."""

    async def run_job(self, context):
        self.job_id = "replaced"
        await asyncio.gather(
            *(self.checkpoint() for _ in range(10)),
            *(asyncio.to_thread(lambda: asyncio.run(self.checkpoint())) for _ in range(10)),
        )
        os._exit(3)


class SecretPrintingOperator(BaseAsyncOperator):
    def __init__(self, password, **kwargs):
        super().__init__(**kwargs)
        self.password = password

    async def execute(self, context):
        context.note(command=f"login {self.password}")
        print("step", self.password)
        await asyncio.to_thread(print, "thread", self.password)
        await asyncio.get_running_loop().run_in_executor(None, print, "executor", self.password)
        library_log.warning("library %s", self.password)
        print("unterminated", end="")


class UnretrievedErrorOperator(JobOperator):
    """Leaves a failed asyncio task in a reference cycle."""

    async def run_job(self, context):
        async def raise_error():
            raise ConnectionError("never retrieved")

        cycle = [asyncio.create_task(raise_error())]
        cycle.append(cycle)
        await asyncio.sleep(0)
        del cycle
        self.event_log.record_event("dropped")
        await super().run_job(context)


class GarbageCollectingOperator(BaseAsyncOperator):
    async def execute(self, context):
        gc.collect()


class FloodingOperator(BaseAsyncOperator):
    """Prints 100 MB without awaiting, and returns the growth of its process in bytes."""

    def __init__(self, line_ending, **kwargs):
        super().__init__(**kwargs)
        self.line_ending = line_ending

    async def execute(self, context):
        initial_size = psutil.Process().memory_info().rss
        for index in range(10_000):
            print(f"{index:<10000}", end=self.line_ending)
        return psutil.Process().memory_info().rss - initial_size
