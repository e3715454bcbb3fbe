"""Fifty remote jobs whose steps share a process. The one that exceeds its timeout is cancelled."""

import asyncio
from collections import Counter
from xmlrpc.client import ServerProxy

from job_service import run_job_service

from deferral import BaseAsyncOperator, Engine
from deferral.triggers import TimeDeltaTrigger


class AsyncJobOperator(BaseAsyncOperator):
    job_id = None

    def __init__(self, *, url: str, duration_seconds: float, **kwargs):
        super().__init__(**kwargs)
        self.url, self.duration_seconds = url, duration_seconds

    async def call_service(self, method_name: str, *arguments):
        # The XML-RPC client blocks, so it runs in a thread. An async client would be awaited directly.
        return await asyncio.to_thread(getattr(ServerProxy(self.url), method_name), *arguments)

    async def execute(self, context):
        with context.shield():
            self.job_id = await self.call_service("start_job", self.duration_seconds)
            await self.checkpoint()
        return await self.check_status(context)

    async def check_status(self, context, event=None):
        status = await self.call_service("get_status", self.job_id)
        if status == "running":
            self.defer(trigger=TimeDeltaTrigger(0.2), method_name="check_status")
        return status

    async def on_kill(self):
        if self.job_id is not None:
            await self.call_service("cancel_job", self.job_id)


if __name__ == "__main__":
    with run_job_service() as url, Engine("sqlite:///examples.db") as engine:
        operators = [AsyncJobOperator(url=url, duration_seconds=0.1) for _ in range(49)]
        operators.append(AsyncJobOperator(url=url, duration_seconds=600, execution_timeout=1))
        for state, count in Counter(engine.wait(id).state for id in engine.submit_many(operators)).items():
            print(f"{state}: {count}")
