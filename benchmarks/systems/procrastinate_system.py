"""Procrastinate has no deferral, so one job schedules another. A signal cancels that and queues a third.

It is tuned for this benchmark: uvloop, and two workers of 50 coroutines each, polling every 10 ms.
"""

import datetime as dt
import json
import sys

import procrastinate
import uvloop

from benchmarks.event_log import record_event
from benchmarks.systems import System
from benchmarks.systems.steps import get_wait_seconds


def _create_app(connector):
    app = procrastinate.App(connector=connector)

    @app.task(name="handler")
    async def resume_task(key, handle):
        record_event("resumed", key, handle)

    # The higher priority lets its query find new jobs without scanning every scheduled job.
    @app.task(name="start", priority=1)
    async def start_task(key, deadline):
        due_at = dt.datetime.now(dt.UTC) + dt.timedelta(seconds=get_wait_seconds(deadline))
        job_id = await resume_task.configure(schedule_at=due_at).defer_async(key=key, handle=f"job-{key}")
        record_event("started", key, job_id)

    return app


class ProcrastinateSystem(System):
    deferrals_per_second = 200
    unfinished_rows_sql = "SELECT FROM procrastinate_jobs WHERE status IN ('todo', 'doing')"

    def __init__(self, url, services, exit_stack, workers=2):
        super().__init__(url, services, exit_stack)
        connector = procrastinate.SyncPsycopgConnector(conninfo=url)
        self._app = exit_stack.enter_context(_create_app(connector).open())
        self._app.schema_manager.apply_schema()
        self.start_workers(workers)

    def submit_tasks(self, tasks):
        self._app.tasks["start"].batch_defer(*({"key": key, "deadline": deadline} for key, deadline in tasks))

    def send_signal(self, key):
        self._app.job_manager.cancel_job_by_id(self.get_stored_id(key))
        self._app.tasks["handler"].defer(key=key, handle=f"job-{key}")


async def _run_worker(url, name):
    connector = procrastinate.PsycopgConnector(conninfo=url, min_size=4, max_size=10)
    async with _create_app(connector).open_async() as app:
        record_event("ready", name)
        await app.run_worker_async(concurrency=50, fetch_job_polling_interval=0.01)


if __name__ == "__main__":
    uvloop.run(_run_worker(**json.loads(sys.argv[1])))
