"""Oban for Python has no deferral, so one job schedules another. Its snooze stores only whole seconds.

It is tuned for this benchmark: uvloop, autocommit, a high concurrency limit, and frequent staging.
"""

import asyncio
import datetime as dt
import json
import sys

import uvloop
from oban import Oban, worker
from oban.schema import install_sql
from psycopg_pool import AsyncConnectionPool

from benchmarks.event_log import record_event
from benchmarks.systems import System
from benchmarks.systems.steps import await_io, get_wait_seconds

# `enqueue_many` sends one INSERT for each job. Separate commits let the workers start before the last one.
_SUBMIT_CHUNK_SIZE = 100


@worker()
class StartWorker:
    async def process(self, job):
        key, io_seconds = job.args["key"], job.args["io_seconds"]
        await await_io(io_seconds)
        due_at = dt.datetime.now(dt.UTC) + dt.timedelta(seconds=get_wait_seconds(job.args["deadline"]))
        arguments = {"key": key, "handle": f"job-{key}", "io_seconds": io_seconds}
        record_event("started", key, (await ResumeWorker.enqueue(arguments, scheduled_at=due_at)).id)


@worker()
class ResumeWorker:
    async def process(self, job):
        await await_io(job.args["io_seconds"])
        record_event("resumed", job.args["key"], job.args["handle"])


class ObanSystem(System):
    deferrals_per_second = 600
    unfinished_rows_sql = "SELECT FROM oban_jobs WHERE state IN ('available', 'scheduled', 'executing')"

    def __init__(
        self,
        url,
        services,
        exit_stack,
        workers=2,
        io_seconds=0,
        poll_seconds=0.01,
        debounce_seconds=0.005,
        limit=500,
    ):
        super().__init__(url, services, exit_stack)
        self._io_seconds = io_seconds
        self._runner = exit_stack.enter_context(asyncio.Runner(loop_factory=uvloop.new_event_loop))
        self._pool = _create_pool(url, 1)
        self._runner.run(self._install_schema())
        exit_stack.callback(lambda: self._runner.run(self._pool.close()))
        self._client = Oban(pool=self._pool)
        self.start_workers(workers, poll_seconds=poll_seconds, debounce_seconds=debounce_seconds, limit=limit)

    async def _install_schema(self):
        await self._pool.open()
        async with self._pool.connection() as connection:
            await connection.execute(install_sql())

    def submit_tasks(self, tasks):
        self._runner.run(self._enqueue_jobs(tasks))

    async def _enqueue_jobs(self, tasks):
        for offset in range(0, len(tasks), _SUBMIT_CHUNK_SIZE):
            jobs = [
                StartWorker.new({"key": key, "deadline": deadline, "io_seconds": self._io_seconds})
                for key, deadline in tasks[offset : offset + _SUBMIT_CHUNK_SIZE]
            ]
            async with self._pool.connection() as connection, connection.transaction():
                await self._client.enqueue_many(jobs, conn=connection)


def _create_pool(url, size):
    return AsyncConnectionPool(url, min_size=size, kwargs={"autocommit": True}, open=False)


async def _run_worker(url, name, poll_seconds, debounce_seconds, limit):
    queues = {"default": {"limit": limit, "debounce_interval": debounce_seconds}}
    async with (
        _create_pool(url, 4) as pool,
        Oban(pool=pool, queues=queues, stager={"interval": poll_seconds}),
    ):
        record_event("ready", name)
        await asyncio.Event().wait()


if __name__ == "__main__":
    # A job stores its worker's module name, which must be the one that the driver imports.
    from benchmarks.systems import oban_system

    uvloop.run(oban_system._run_worker(**json.loads(sys.argv[1])))
