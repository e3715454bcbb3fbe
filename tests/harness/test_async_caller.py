"""Using the harness from a running asyncio task, as an `async def` test does."""

import asyncio

from deferral import BaseOperator, BaseTrigger, TriggerEvent
from deferral.testing import Harness


class SleepTrigger(BaseTrigger):
    async def run(self):
        await asyncio.sleep(5)
        yield TriggerEvent("payload")


class AsyncOperator(BaseOperator):
    async def execute(self, context):
        await asyncio.sleep(0)
        self.defer(trigger=SleepTrigger(), method_name="handle_event")

    def handle_event(self, context, event):
        return event


def test_triggers_and_async_steps_run_inside_asyncio_task():
    async def run_operator():
        caller_task = asyncio.current_task()
        with Harness() as harness:
            task = harness.wait(harness.submit(AsyncOperator()), timeout=10)
        assert asyncio.current_task() is caller_task
        return task.result

    assert asyncio.run(run_operator()) == "payload"
