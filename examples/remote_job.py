"""A remote job that is cancelled at `execution_timeout`, with confirmation that it has stopped."""

import asyncio
from xmlrpc.client import ServerProxy

from job_service import run_job_service

from deferral import BaseOperator, Engine
from deferral.triggers import PollingTrigger


class JobEndTrigger(PollingTrigger):
    def __init__(self, url: str, job_id: int):
        super().__init__(interval=0.2)
        self.url, self.job_id = url, job_id

    async def poll(self):
        # The XML-RPC client blocks and triggers share an event loop, so the call runs in a thread.
        status = await asyncio.to_thread(ServerProxy(self.url).get_status, self.job_id)
        return None if status == "running" else status


class RemoteJobOperator(BaseOperator):
    job_id = None

    def __init__(self, *, url: str, duration_seconds: float, **kwargs):
        super().__init__(**kwargs)
        self.url, self.duration_seconds = url, duration_seconds

    def execute(self, context):
        # The shield delays a timeout or cancel until the job's id is saved.
        with context.shield():
            self.job_id = ServerProxy(self.url).start_job(self.duration_seconds)
            context.note(job_id=self.job_id)
            self.checkpoint()
        self.defer(trigger=JobEndTrigger(self.url, self.job_id), method_name="collect_result")

    def collect_result(self, context, event):
        return event

    def on_kill(self):
        # If the request raises, the engine repeats this method with backoff, for up to `cleanup_timeout`.
        if self.job_id is not None:
            ServerProxy(self.url).cancel_job(self.job_id)
            # Cancellation is asynchronous. The task stays `aborting` until the job has ended.
            self.defer(trigger=JobEndTrigger(self.url, self.job_id), method_name="confirm_stop")

    def confirm_stop(self, context, event):
        self.log.info("job %s ended with status %s", self.job_id, event)


if __name__ == "__main__":
    with run_job_service() as url, Engine("sqlite:///examples.db") as engine:
        for operator in (
            RemoteJobOperator(task_id="short", url=url, duration_seconds=0.1, execution_timeout=60),
            RemoteJobOperator(task_id="long", url=url, duration_seconds=600, execution_timeout=3),
        ):
            task = engine.wait(engine.submit(operator))
            status = ServerProxy(url).get_status(task.notes["job_id"])
            print(f"{task.task_id}: {task.state}; job status: {status}")
