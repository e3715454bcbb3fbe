"""Measures task search over HTTP, its cost on `submit_many`, and bulk signals, at three sizes each."""

import argparse
import statistics
import time
from functools import partial

from benchmarks.web import run_web_service
from deferral import Signal
from deferral.testing import Harness
from tests.web.operators import ApprovalOperator, EchoOperator

_REPEAT_COUNT = 3
_REQUESTS = {
    "list, no match": "tasks?search=nothing",
    "list, one match": "tasks?search=customer-0004242",
    "list, two words": "tasks?search=0004242+export",
    "list, all match": "tasks?search=customer",
    "list, all match, rare state": "tasks?search=customer&state=aborted",
    "list, a tenth match, two states": "tasks?search=export&state=scheduled&state=aborted",
    "counts, most of one run": "counts?search=load&run=nightly-0",
    "counts, one match": "counts?search=customer-0004242",
    "counts, a tenth match": "counts?search=export",
    "counts, all match": "counts?search=customer",
}


def measure_seconds(function):
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def submit_run(client, start, size):
    """Every label is distinct, which is the worst case for the search index."""
    operators = [
        EchoOperator(task_id=f"{'export' if index % 10 == 2 else 'load'}-customer-{index:07}")
        for index in range(start, start + size)
    ]
    return measure_seconds(partial(client.submit_many, operators, run=f"nightly-{start}"))


def measure_search(backend, size):
    with run_web_service(backend) as (client, api, server):

        def measure_request(path):
            client.cancel(client.submit(EchoOperator(task_id="customer")))  # so that the index is outdated
            return measure_seconds(lambda: api.send_request("root", f"GET /api/{path}").raise_for_status())

        measure_request("tasks")
        initial_rss, task_count = server.memory_info().rss, 0
        for total_count in (size, 10 * size, 100 * size):
            durations = [submit_run(client, start, size) for start in range(task_count, total_count, size)]
            task_count += len(durations) * size
            submit_rate = size / statistics.median(durations)
            print(f"\n{backend}, {task_count:,} tasks, submitted at {submit_rate:,.0f} tasks/s")
            print(f"  {'first search':32}{1000 * measure_request('tasks?search=nothing'):8.1f} ms")
            for label, path in _REQUESTS.items():
                median_seconds = statistics.median(measure_request(path) for _ in range(_REPEAT_COUNT))
                print(f"  {label:32}{1000 * median_seconds:8.1f} ms")
            added_mib = (server.memory_info().rss - initial_rss) / 2**20
            print(f"  {'added memory':32}{added_mib:8.0f} MiB", flush=True)


def create_waiting_tasks(url, count):
    with Harness(url) as harness:
        ids = harness.submit_many([ApprovalOperator() for _ in range(count)])
        harness.run()
    return ids


def measure_signals(backend, size):
    """Each signal resumes a deferred task. No service runs, so only the client's work is measured."""

    def send_signals_individually(signals):
        return [client.signal(**signal._asdict()) for signal in signals]

    print(f"\n{backend}, signals/s")
    with run_web_service(backend) as (client, _, _):
        for count in (size, 10 * size, 100 * size):
            for label, send_signals in (
                ("signal", send_signals_individually),
                ("signal_many", client.signal_many),
            ):
                ids = create_waiting_tasks(client.url, count)
                signals = [Signal(id, "approved", {"by": "ann"}, idempotency_key="a") for id in ids]
                rate = count / measure_seconds(partial(send_signals, signals))
                if client.counts()["deferred"]:
                    raise SystemExit(f"{label} left a task deferred")
                print(f"  {count:7,} by {label:12}{rate:9,.0f}", flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.search_and_signals", description=__doc__)
    parser.add_argument("--only", choices=["search", "signals"])
    parser.add_argument("--database", choices=["sqlite", "postgresql"], help="default: both")
    parser.add_argument("--tasks", type=int, default=10_000, help="the smallest number of tasks to search")
    parser.add_argument("--signals", type=int, default=100, help="the smallest number of signals")
    arguments = parser.parse_args()
    for backend in [arguments.database] if arguments.database else ["sqlite", "postgresql"]:
        if arguments.only != "signals":
            measure_search(backend, arguments.tasks)
        if arguments.only != "search":
            measure_signals(backend, arguments.signals)


if __name__ == "__main__":
    main()
