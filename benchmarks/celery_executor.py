"""Cycles per second through Redis and a Celery worker. A cycle is submit, run, defer, resume, run, finish.

python -m benchmarks.celery_executor [--sizes N N N] [--concurrency N] [--pool prefork|threads|solo]
"""

import argparse
import contextlib
import functools
import os
import tempfile
import time
from pathlib import Path

from benchmarks.cpu_time import format_throughput
from deferral.store.migrate import upgrade
from tests.celery.brokers import start_broker
from tests.executors.clusters import CeleryCluster
from tests.executors.operators import DeferOnceOperator
from tests.support.servers import Postgres
from tests.support.services import Services
from tests.support.waiting import wait_until


def measure_throughput(client, task_count):
    """Return cycles per second, from the submit until the last task's `end_date`."""
    operators = [DeferOnceOperator() for _ in range(task_count)]
    started_at = time.time()
    ids = client.submit_many(operators)
    client.wait(ids[-1], 3600)
    tasks = [client.wait(id, 3600) for id in reversed(ids)]
    for task in tasks:
        if (task.state, task.result, task.try_number) != ("success", 1, 1):
            raise SystemExit(f"task {task.id} ended {task.state} on try {task.try_number}: {task.error}")
    return task_count / (max(task.end_date for task in tasks).timestamp() - started_at)


def measure_plain_celery(cluster, task_count):
    """Return the same worker's rate for a trivial Celery task. A cycle needs two such messages."""
    path = Path(cluster.services.directory, "lines")
    path.write_text("")
    started_at = time.perf_counter()
    for _ in range(task_count):
        cluster.celery.send_task("append_line", [str(path)], ignore_result=True)
    wait_until(lambda: path.read_text().count("\n") == task_count, timeout=3600)
    return task_count / (time.perf_counter() - started_at)


def print_results(name, url, broker, arguments):
    upgrade(url)
    with (
        tempfile.TemporaryDirectory() as directory,
        Services(directory) as services,
        contextlib.closing(CeleryCluster(services, url, broker)) as cluster,
    ):
        cluster.start()
        cluster.add_runner(arguments.concurrency, options=["--pool", arguments.pool, "--loglevel=WARNING"])
        measure_throughput(cluster.client, 100)  # starts the slots
        measure_rate = functools.partial(measure_throughput, cluster.client)
        for size in arguments.sizes:
            print(f"{name}: {format_throughput(measure_rate, size, 'cycles')}", flush=True)
        measure_rate = functools.partial(measure_plain_celery, cluster)
        print(f"Celery alone: {format_throughput(measure_rate, 1000, 'tasks')}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 100, 1000])
    parser.add_argument("--concurrency", type=int, default=8)
    parser.add_argument("--pool", choices=["prefork", "threads", "solo"], default="prefork")
    arguments = parser.parse_args()
    if min(*arguments.sizes, arguments.concurrency) < 1:
        parser.error("sizes and concurrency must be 1 or more")
    print(
        f"{os.process_cpu_count()} cores, one {arguments.pool} worker of concurrency {arguments.concurrency}"
    )
    with (
        start_broker() as broker,
        tempfile.TemporaryDirectory() as directory,
        Postgres(fsync="on") as postgres,
    ):
        print_results("SQLite", f"sqlite:///{directory}/engine.db", broker, arguments)
        print_results("PostgreSQL", postgres.create_database(), broker, arguments)


if __name__ == "__main__":
    main()
