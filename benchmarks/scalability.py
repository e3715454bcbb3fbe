"""Measures memory, latency and throughput as the numbers of tasks and services grow."""

import argparse
import contextlib
import os
import statistics
import time
from functools import partial

from benchmarks import environment, workloads
from benchmarks.systems import operators
from benchmarks.systems.deferral_system import DeferralSystem
from deferral.scheduler.slot_pool import MAX_IDLE_SECONDS
from deferral.store import processes
from deferral.store.database import Database
from tests.support.waiting import wait_until

_CHUNK_SIZE = 20_000
_ROUND_COUNT = 11


def _start_system(exit_stack, postgres, database, trigger="timer", **options):
    return exit_stack.enter_context(
        environment.run_system(DeferralSystem, postgres, database, trigger=trigger, **options)
    )


def _get_memory_mib(system):
    """Return the total proportional set size of the services' processes."""
    return sum(process.memory_full_info().pss for process in system.list_processes()) / 2**20


def _get_idle_memory_mib(system):
    """Wait for idle slots to exit first, because their memory would dominate the result."""
    time.sleep(MAX_IDLE_SECONDS + 5)  # idle slots are terminated at a lease renewal
    return _get_memory_mib(system)


def _submit_and_wait(system, count, **options):
    """Return when all `count` tasks are deferred or final."""
    for offset in range(0, count, _CHUNK_SIZE):
        size = min(_CHUNK_SIZE, count - offset)
        system.client.submit_many([operators.UnrecordedOperator(key="-", **options) for _ in range(size)])
        while system.client.tasks("scheduled", limit=1) or system.client.tasks("running", limit=1):
            time.sleep(0.05)


def _report_lateness(system):
    system.event_log.timestamps.clear()
    return ", ".join(
        f"{name} {value:.1f}" for name, value in workloads.measure_lateness(system, 200).metrics.items()
    )


def measure_timers(start_system, size):
    system = start_system()
    options = {"deadline": 0, "trigger": "timer", "trigger_delay": operators.LONG_WAIT_SECONDS}
    for added_count, total_count in ((5000, 5000), (size - 5000, size)):
        _submit_and_wait(system, added_count, **options)
        memory_mib = _get_idle_memory_mib(system)
        print(f"  {total_count:,} deferred: {memory_mib:.0f} MiB; lateness {_report_lateness(system)}")
    for process in system.services.processes:
        process.stop()
    started_at = time.time()
    system.start_services()
    print(f"  a restart is ready in {time.time() - started_at:.2f} s")


def measure_coroutines(start_system, size):
    system, deadline = start_system(trigger="coroutine"), time.time() + operators.LONG_WAIT_SECONDS
    _submit_and_wait(system, 2000, deadline=deadline, trigger="coroutine")
    initial_mib = _get_idle_memory_mib(system)
    _submit_and_wait(system, size, deadline=deadline, trigger="coroutine")
    with contextlib.closing(Database(system.url)) as database:
        wait_until(
            lambda: (
                max(process.load for process in database.run_query(processes.list_processes)) >= size + 2000
            )
        )
    print(f"  {size:,} live: {(_get_idle_memory_mib(system) - initial_mib) * 1024 / size:.1f} KiB each")
    print(f"  lateness {_report_lateness(system)}")


def measure_finished_tasks(start_system, size):
    system = start_system()
    for decile in range(1, 11):
        started_at = time.time()
        _submit_and_wait(system, size // 10, deadline=0, trigger="timer")
        rate = size / 10 / (time.time() - started_at)
        fd_count = sum(process.num_fds() for process in system.list_processes())
        memory_mib = _get_memory_mib(system)
        print(f"  {decile * size // 10:,}: {rate:.0f} tasks/s, {memory_mib:.0f} MiB, {fd_count} open files")


def measure_service_scaling(start_system, size):
    """Alternate between the two layouts, so that both run under the same machine load."""
    single_system, double_system = start_system(layout="split"), start_system(layout="double")
    rounds = [
        [
            workloads.measure_cycle(system, size, f"round{index}-").metrics["tasks/s"]
            for system in (single_system, double_system)
        ]
        for index in range(_ROUND_COUNT)
    ]
    medians = map(statistics.median, zip(*rounds, strict=True))
    ratios = [double_rate / single_rate for single_rate, double_rate in rounds]
    print("  one scheduler and triggerer {:.0f} tasks/s, two {:.0f}".format(*medians))
    print(f"  speedup: {statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})")


_BENCHMARKS = {
    "timers": (measure_timers, 1_000_000),
    "coroutines": (measure_coroutines, 100_000),
    "finished": (measure_finished_tasks, 1_000_000),
    "services": (measure_service_scaling, 10_000),
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scalability", description=__doc__)
    parser.add_argument("runs", nargs="*", metavar="RUN", help=f"{', '.join(_BENCHMARKS)} (default: all)")
    parser.add_argument("--size", type=int)
    parser.add_argument("--database", choices=["postgresql", "sqlite"], default="postgresql")
    arguments = parser.parse_args()
    os.environ["DEFERRAL_CAPACITY"] = str(10**9)  # the default capacity is below the number of triggers
    with environment.create_durable_postgres() as postgres:
        for name in arguments.runs or _BENCHMARKS:
            benchmark, size = _BENCHMARKS[name]
            print(name, flush=True)
            with contextlib.ExitStack() as exit_stack:
                start_system = partial(_start_system, exit_stack, postgres, arguments.database)
                benchmark(start_system, arguments.size or size)


main()
