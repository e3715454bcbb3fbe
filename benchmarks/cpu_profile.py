"""Elapsed time and per-process CPU time, in microseconds per task, of plain operators on PostgreSQL."""

import argparse
import statistics

from benchmarks import cpu_usage, environment, workloads
from benchmarks.systems.deferral_system import DeferralSystem

_TASK_COUNT = 2000
_COLUMNS = ("elapsed", *cpu_usage.ROLES)
_CLEANUP_OPTIONS = {"operator": "CleanupHookOperator"}


def profile_cycle(system):
    measurement = workloads.measure_cycle(system, _TASK_COUNT)
    return [_TASK_COUNT / measurement.metrics["tasks/s"], *measurement.cpu_seconds.values()]


def profile_timeout_burst(system):
    measurement = workloads.measure_timeout_burst(system, _TASK_COUNT)
    return [measurement.metrics["seconds"], *measurement.cpu_seconds.values()]


_ROWS = {
    "cycle": (profile_cycle, {}),
    "cycle, 10 ms timers": (profile_cycle, environment.TIMER_OPTIONS),
    "cycle, coroutine triggers": (profile_cycle, {"trigger": "coroutine", "trigger_delay": 0}),
    "cycle, on_kill and on_cleanup": (profile_cycle, _CLEANUP_OPTIONS),
    "storm": (profile_timeout_burst, {}),
    "storm, on_kill and on_cleanup": (profile_timeout_burst, _CLEANUP_OPTIONS),
}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.cpu_profile", description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    run_count, results = parser.parse_args().runs, {label: [] for label in _ROWS}
    with environment.create_durable_postgres() as postgres:
        for _ in range(run_count):
            for label, (workload, options) in _ROWS.items():
                with environment.run_system(DeferralSystem, postgres, **options) as system:
                    system.deferrals_per_second /= 2  # a late set-up is not repeated here
                    results[label].append(workload(system))
    print(" " * 40, *(f"{column:>11}" for column in _COLUMNS))
    for label, rows in results.items():
        medians = map(statistics.median, zip(*rows, strict=True))
        print(f"{label:40}", *(f"{1e6 * median / _TASK_COUNT:11.0f}" for median in medians))


main()
