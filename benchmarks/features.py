"""Times each feature through Python and the command line, at three sizes.

A per-item cost that increases with the size indicates superlinear complexity.
"""

import argparse
import asyncio
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import environment
from benchmarks.systems.operators import LoggingOperator, NoopOperator, SumOperator, UnrecordedOperator
from deferral import AsyncClient, Engine
from deferral.testing import Harness

_APP_MODULE = "benchmarks.systems.operators"
_unique_names = (f"name{index}" for index in itertools.count())


def time_call(function):
    started_at = time.perf_counter()
    function()
    return time.perf_counter() - started_at


def _build_deferring_operators(size, **options):
    deadline = time.time() + 3600
    return [UnrecordedOperator(key="-", deadline=deadline, trigger="signal", **options) for _ in range(size)]


def _build_blocked_operators(size):
    """Use a pool of size 0, so that no task runs during the measurement."""
    return [NoopOperator(pool="paused") for _ in range(size)]


def _time_execution(client, operators):
    def submit_and_wait():
        for id in reversed(client.submit_many(operators)[-32:]):
            client.wait(id)

    return time_call(submit_and_wait)


def _defer_tasks(engine, size, run=None):
    ids = engine.submit_many(_build_deferring_operators(size), run=run)
    while engine.get(ids[-1]).state != "deferred":
        time.sleep(0.01)
    return ids


def time_chain(client, size):
    operators = [NoopOperator() for _ in range(size)]
    for upstream, downstream in itertools.pairwise(operators):
        upstream >> downstream
    return _time_execution(client, operators)


def time_fan_out_and_in(client, size):
    root_task, branches, sink_task = NoopOperator(), [NoopOperator() for _ in range(size)], SumOperator()
    root_task >> branches >> sink_task
    return _time_execution(client, [root_task, *branches, sink_task])


def time_clear_downstream(client, size):
    root_task, downstream = NoopOperator(pool="paused"), _build_blocked_operators(size)
    root_task >> downstream
    id = client.submit_many([root_task, *downstream])[0]
    return time_call(lambda: client.clear(id, downstream=True))


def time_cancel_run(engine, size):
    ids = _defer_tasks(engine, size, run := next(_unique_names))
    return time_call(lambda: (engine.cancel_run(run), engine.wait(ids[-1])))


def time_signals(engine, size):
    ids = _defer_tasks(engine, size)
    return time_call(lambda: ([engine.signal(id, "resume") for id in ids], engine.wait(ids[-1])))


def time_task_listing(client, size):
    client.submit_many(_build_blocked_operators(size), run=(run := next(_unique_names)))
    return time_call(lambda: client.tasks(run=run))


def time_submit_many(client, size):
    operators = _build_blocked_operators(size)
    return time_call(lambda: client.submit_many(operators))


def time_keyed_submits(client, size):
    return time_call(
        lambda: [
            client.submit(operator, key=next(_unique_names)) for operator in _build_blocked_operators(size)
        ]
    )


def time_pooled_execution(engine, size):
    return _time_execution(engine, [NoopOperator(pool="eight") for _ in range(size)])


def time_logging(engine, size):
    return time_call(lambda: engine.logs(engine.wait(engine.submit(LoggingOperator(line_count=size))).id))


def time_large_result(engine, size):
    return time_call(lambda: engine.wait(engine.submit(NoopOperator(result_kib=size))).result)


def time_async_submit_and_wait(engine, size):
    async def submit_and_wait(client):
        await client.wait(await client.submit(NoopOperator()))

    async def run_concurrently():
        async with AsyncClient(engine.url) as client:
            await asyncio.gather(*(submit_and_wait(client) for _ in range(size)))

    return time_call(lambda: asyncio.run(run_concurrently()))


def time_harness_timeouts(_, size):
    with Harness() as harness:
        harness.submit_many(_build_deferring_operators(size))
        started_at = time.clock_gettime(time.CLOCK_MONOTONIC)  # the harness freezes the other clocks
        harness.advance(7200)
        return time.clock_gettime(time.CLOCK_MONOTONIC) - started_at


def _time_python(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return time_call(lambda: subprocess.run(command, check=True, capture_output=True))


def time_submit_command(engine, size):
    with tempfile.NamedTemporaryFile("w") as file:
        file.write((json.dumps({"pool": "paused"}) + "\n") * size)
        file.flush()
        return _time_python(
            "-m", "deferral", "submit", f"{_APP_MODULE}:NoopOperator", "--from", file.name, "--db", engine.url
        )


def time_list_command(engine, size):
    return _time_python("-m", "deferral", "tasks", "list", "--json", "--limit", size, "--db", engine.url)


# label: the smallest size, and a function of an open Engine and a size that returns seconds
ROWS = {
    "submit_many": (1000, time_submit_many),
    "submit with a key": (30, time_keyed_submits),
    "tasks(run=)": (1000, time_task_listing),
    "chain, until final": (30, time_chain),
    "fan out and in": (300, time_fan_out_and_in),
    "pool of 8": (50, time_pooled_execution),
    "signal, until final": (30, time_signals),
    "cancel_run, until final": (100, time_cancel_run),
    "clear(downstream=True)": (300, time_clear_downstream),
    "lines printed and read": (500, time_logging),
    "KiB of result": (100, time_large_result),
    "async submit and wait": (30, time_async_submit_and_wait),
    "harness timeouts": (50, time_harness_timeouts),
    "deferral submit --from": (500, time_submit_command),
    "deferral tasks list": (200, time_list_command),
}

_COLD_START_SCRIPT = f"""
import sys
from {_APP_MODULE} import NoopOperator
from deferral import Engine
with Engine(sys.argv[1]) as engine:
    engine.wait(engine.submit(NoopOperator()))
"""


def print_startup_times(url, directory):
    def format_median_time(*arguments):
        return f"{1000 * statistics.median(_time_python(*arguments) for _ in range(5)):.0f} ms"

    print("  empty program:", format_median_time("-c", "pass"))
    print("  import deferral:", format_median_time("-c", "import deferral"))
    print("  deferral tasks list:", format_median_time("-m", "deferral", "tasks", "list", "--db", url))
    cold_start_seconds = statistics.median(
        _time_python("-c", _COLD_START_SCRIPT, f"sqlite:///{directory}/{index}.db") for index in range(5)
    )
    print(
        f"  a program with an Engine and one task, on a new SQLite file: {1000 * cold_start_seconds:.0f} ms"
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.features", description=__doc__)
    parser.add_argument("--only", default="", help="rows whose label contains this text")
    label_filter = parser.parse_args().only
    with environment.create_durable_postgres() as postgres, tempfile.TemporaryDirectory() as directory:
        for url in (postgres.create_database(), f"sqlite:///{Path(directory, 'features.db')}"):
            print(f"{url.partition(':')[0]}: microseconds per item, at the base size, 10x and 100x")
            with Engine(url) as engine:
                engine.set_pool("paused", 0)
                engine.set_pool("eight", 8)
                _time_execution(engine, [NoopOperator() for _ in range(500)])
                for label, (size, benchmark) in ROWS.items():
                    if label_filter in label:
                        costs = (
                            1e6 * benchmark(engine, size * scale) / (size * scale) for scale in (1, 10, 100)
                        )
                        print(f"  {label:26}{size:6}", *(f"{cost:9.0f}" for cost in costs), flush=True)
            if not label_filter:
                print_startup_times(url, directory)


if __name__ == "__main__":
    main()
