"""PgQueuer has no deferral, so one job enqueues another. A signal cancels that and enqueues a third.

It is tuned for this benchmark: asyncpg on uvloop, no concurrency limit, large dequeue batches, and shorter
intervals between polls and between writes of finished jobs. Its tables are logged, which is its default.
"""

import asyncio
import datetime as dt
import functools
import json
import sys

import asyncpg
import uvloop
from pgqueuer import Queries, QueueManager
from pgqueuer.core import buffers

from benchmarks.event_log import record_event
from benchmarks.systems import System
from benchmarks.systems.steps import await_io, get_wait_seconds

_MIN_POLL_INTERVAL = dt.timedelta(milliseconds=1)  # the default is 100 ms
_DEQUEUE_BATCH_SIZE = 500  # the default is 10


class PgQueuerSystem(System):
    """With `is_batched`, concurrent jobs share one INSERT. Otherwise each job has its own."""

    unfinished_rows_sql = "SELECT FROM pgqueuer"  # it moves a finished job to its log table

    def __init__(
        self,
        url,
        services,
        exit_stack,
        workers=2,
        io_seconds=0,
        is_batched=False,
        flush_seconds=0.01,
    ):
        super().__init__(url, services, exit_stack)
        self._runner = exit_stack.enter_context(asyncio.Runner(loop_factory=uvloop.new_event_loop))
        connection = self._runner.run(asyncpg.connect(url))
        exit_stack.callback(lambda: self._runner.run(connection.close()))
        self._queries = Queries.from_asyncpg_connection(connection)
        self._runner.run(self._queries.install())
        self.start_workers(
            workers,
            io_seconds=io_seconds,
            is_batched=is_batched,
            flush_seconds=flush_seconds,
        )

    def submit_tasks(self, tasks):
        payloads = [json.dumps(task).encode() for task in tasks]
        self._runner.run(self._queries.enqueue(["start"] * len(tasks), payloads, [0] * len(tasks)))

    def align_deadlines(self, tasks):
        # `enqueue` adds a delay to the time of its INSERT, so queueing before that would count as lateness.
        self.database.connection.execute(
            "UPDATE pgqueuer SET execute_after = to_timestamp(task.deadline) "
            "FROM unnest(%s::bigint[], %s::float8[]) AS task (id, deadline) WHERE pgqueuer.id = task.id",
            ([self.get_stored_id(key) for key, _ in tasks], [deadline for _, deadline in tasks]),
        )

    def send_signal(self, key):
        async def replace_job():
            await self._queries.mark_job_as_cancelled([self.get_stored_id(key)])
            await self._queries.enqueue("resume", _encode_resume_payload(key))

        self._runner.run(replace_job())


def _encode_resume_payload(key):
    return json.dumps([key, f"job-{key}"]).encode()


class _EnqueueBatcher:
    """Group commit: `enqueue` resolves to a job's id after the shared INSERT has committed."""

    def __init__(self, queries):
        self._queries, self._pending_jobs, self._flush_task = queries, [], None

    def enqueue(self, payload, delay):
        future = asyncio.get_running_loop().create_future()
        self._pending_jobs.append((payload, delay, future))
        if self._flush_task is None:
            self._flush_task = asyncio.create_task(self._flush_jobs())
        return future

    async def _flush_jobs(self):
        while self._pending_jobs:
            payloads, delays, futures = map(list, zip(*self._pending_jobs, strict=True))
            self._pending_jobs = []
            job_ids = await self._queries.enqueue(
                ["resume"] * len(futures), payloads, [0] * len(futures), delays
            )
            for future, job_id in zip(futures, job_ids, strict=True):
                future.set_result(job_id)
        self._flush_task = None


async def _run_worker(url, name, io_seconds, is_batched, flush_seconds):
    # `QueueManager.run` has no parameter for this interval, whose default of 100 ms delays the last results.
    buffers.JobStatusLogBuffer = functools.partial(
        buffers.JobStatusLogBuffer, timeout=dt.timedelta(seconds=flush_seconds)
    )
    queries = Queries.from_asyncpg_connection(await asyncpg.connect(url))
    manager, batcher = QueueManager(queries), _EnqueueBatcher(queries)
    manager.min_dequeue_poll_interval = _MIN_POLL_INTERVAL

    @manager.entrypoint("start")
    async def start_task(job):
        key, deadline = json.loads(job.payload)
        await await_io(io_seconds)
        payload, delay = _encode_resume_payload(key), dt.timedelta(seconds=get_wait_seconds(deadline))
        if is_batched:
            job_id = await batcher.enqueue(payload, delay)
        else:
            [job_id] = await queries.enqueue("resume", payload, 0, delay)
        record_event("started", key, job_id)

    @manager.entrypoint("resume")
    async def resume_task(job):
        key, handle = json.loads(job.payload)
        await await_io(io_seconds)
        record_event("resumed", key, handle)

    record_event("ready", name)
    await manager.run(batch_size=_DEQUEUE_BATCH_SIZE, max_concurrent_tasks=0)


if __name__ == "__main__":
    uvloop.run(_run_worker(**json.loads(sys.argv[1])))
