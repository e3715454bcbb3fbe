"""The CPU time of schedules at three sizes, with the services in this process on a frozen clock."""

import argparse
import datetime as dt
import time

from benchmarks.systems.operators import NoopOperator
from deferral import schedule
from deferral.testing import Harness

_START = dt.datetime(2030, 1, 1, tzinfo=dt.UTC)
_HOUR = dt.timedelta(hours=1)


def _add_schedules(harness, count):
    for index in range(count):
        decorate = schedule("@hourly", timezone="Europe/Paris", name=f"schedule{index}")
        harness.add_schedule(decorate(lambda date: [NoopOperator()]))


def _measure_runs(harness, duration, expected_count):
    started_at = time.process_time()
    harness.advance(duration)
    cpu_seconds = time.process_time() - started_at
    assert len(harness.runs(expected_count + 1)) == expected_count
    return cpu_seconds


def time_simultaneous_schedules(harness, size):
    _add_schedules(harness, size)
    return _measure_runs(harness, _HOUR, size)


def time_consecutive_dates(harness, size):
    _add_schedules(harness, 1)
    return _measure_runs(harness, size * _HOUR, size)


def time_backfill(harness, size):
    _add_schedules(harness, 1)
    harness.backfill_schedule("schedule0", _START - (size - 1) * _HOUR, _START)
    return _measure_runs(harness, 0, size)


def time_outage(harness, size):
    _add_schedules(harness, 1)
    harness.advance(size * _HOUR, run=False)
    return _measure_runs(harness, 0, 1)


ROWS = {
    "schedules due at once": time_simultaneous_schedules,
    "consecutive dates": time_consecutive_dates,
    "dates of a backfill": time_backfill,
    "dates missed in an outage": time_outage,
}


def _measure_cost(benchmark, size):
    with Harness(start=_START) as harness:
        return 1e6 * benchmark(harness, size) / size


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.schedules", description=__doc__)
    parser.add_argument("--size", type=int, default=5, help="the base size")
    size = parser.parse_args().size
    _measure_cost(time_consecutive_dates, 1)  # compiles the statements
    print("sqlite: CPU microseconds per item, at the base size, 10x and 100x")
    for label, benchmark in ROWS.items():
        costs = (_measure_cost(benchmark, size * scale) for scale in (1, 10, 100))
        print(f"  {label:26}{size:6}", *(f"{cost:9.0f}" for cost in costs), flush=True)


if __name__ == "__main__":
    main()
