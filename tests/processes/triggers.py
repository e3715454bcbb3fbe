"""Correct and faulty triggers that record their lifecycle in their task's `EventLog`."""

import asyncio
import contextlib
import socket
import threading
import time

from deferral import BaseTrigger, TriggerEvent
from tests.processes.faults import block_in_native_call, crash_process


class BarrierTrigger(BaseTrigger):
    """Fires when the default barrier of `event_log` is released."""

    def __init__(self, event_log):
        self.event_log = event_log

    async def run(self):
        self.event_log.record_event("trigger_start")
        await self.wait_for_condition()
        yield TriggerEvent()

    async def wait_for_condition(self):
        await self.event_log.wait_for_barrier_async()

    async def cleanup(self):
        self.event_log.record_event("trigger_cleanup")


class SlowPollingTrigger(BarrierTrigger):
    """Polls at a long interval, so that hundreds of instances use little CPU time."""

    async def wait_for_condition(self):
        await self.event_log.wait_for_barrier_async(poll_interval=0.25)


class ImmediateTrigger(BarrierTrigger):
    async def run(self):
        yield TriggerEvent()

    async def cleanup(self):
        pass


class SocketHoldingTrigger(ImmediateTrigger):
    async def run(self):
        with socket.socket():
            await asyncio.Event().wait()
        yield TriggerEvent()


class UncancellableTrigger(BarrierTrigger):
    async def wait_for_condition(self):
        while True:
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.sleep(600)


class FailingTrigger(BarrierTrigger):
    async def wait_for_condition(self):
        raise ValueError("injected trigger error")


class LoggingFailingTrigger(BarrierTrigger):
    async def wait_for_condition(self):
        self.log.info("during deferral")
        await super().wait_for_condition()
        raise ValueError("injected trigger error")


class BlockingTrigger(BarrierTrigger):
    async def wait_for_condition(self):
        self.event_log.record_event("blocked")
        self.event_log.wait_for_barrier()


class GilBlockingTrigger(BarrierTrigger):
    async def wait_for_condition(self):
        block_in_native_call(self.event_log, holds_gil=True)


class BlockingCallbackTrigger(BarrierTrigger):
    async def wait_for_condition(self):
        asyncio.get_running_loop().call_later(0.01, time.sleep, 600)
        await super().wait_for_condition()


class CrashingTrigger(BarrierTrigger):
    async def wait_for_condition(self):
        crash_process()


class ThreadCrashingTrigger(BarrierTrigger):
    async def wait_for_condition(self):
        threading.Timer(0.05, crash_process).start()
        await asyncio.Event().wait()
