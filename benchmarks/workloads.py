"""The workloads. Each takes a running system and a size, and returns a `Measurement`."""

import dataclasses
import math
import random
import time

from benchmarks.cpu_usage import CpuMeter

LONG_WAIT_SECONDS = 3600
_COMPLETION_POLL_SECONDS = 0.001
_COMPLETION_TIMEOUT_SECONDS = 60
_SETTLE_SECONDS = 0.3  # for the last deferrals to be stored
_CPU_SAMPLE_SECONDS = 0.15  # for the counters to be read before a deadline
_DEADLINE_INTERVAL_SECONDS = 0.015


@dataclasses.dataclass(frozen=True)
class Measurement:
    metrics: dict[str, float]  # by unit
    cpu_seconds: dict[str, float]  # by process role


class SetupTimeout(TimeoutError):
    """The tasks were deferred too slowly for the deadline that they were given."""


def get_percentile(values, fraction):
    return sorted(values)[max(0, math.ceil(fraction * len(values)) - 1)]


def generate_keys(prefix, count):
    return [f"{prefix}{index}" for index in range(count)]


def wait_for_completion(system, keys):
    """Wait until every task has run its handler and is stored as final, and return that timestamp.

    The database is polled only after the last handler, with one index probe, so no system is slowed by it.
    """
    system.event_log.wait_for_events("resumed", keys)
    deadline = time.time() + _COMPLETION_TIMEOUT_SECONDS
    while system.database.has_rows(system.unfinished_rows_sql):
        if time.time() > deadline:
            raise TimeoutError(f"tasks were not final {_COMPLETION_TIMEOUT_SECONDS} s after their handlers")
        time.sleep(_COMPLETION_POLL_SECONDS)
    return time.time()


def defer_tasks(system, tasks):
    system.submit_tasks(tasks)
    system.event_log.wait_for_events("started", [key for key, _ in tasks])


def _defer_until_deadlines(system, keys, offsets):
    """Defer each task until its offset from a start time. Return the deadlines and a meter, at that time."""
    start_at = (
        time.time() + _SETTLE_SECONDS + _CPU_SAMPLE_SECONDS + 0.3 + len(keys) / system.deferrals_per_second
    )
    deadlines = [start_at + offset for offset in offsets]
    tasks = list(zip(keys, deadlines, strict=True))
    defer_tasks(system, tasks)
    system.align_deadlines(tasks)
    time.sleep(_SETTLE_SECONDS)
    _sleep_until(start_at - _CPU_SAMPLE_SECONDS)
    cpu_meter = CpuMeter(system)
    _sleep_until(start_at)
    return deadlines, cpu_meter


def _sleep_until(timestamp):
    if (seconds := timestamp - time.time()) < 0:
        raise SetupTimeout(f"the set-up ended {-seconds:.2f} s late")
    time.sleep(seconds)


def measure_cycle(system, size, prefix="t"):
    """Measure from the submit until all tasks are final. Each runs, waits 10 ms and runs its handler."""
    keys, cpu_meter, started_at = generate_keys(prefix, size), CpuMeter(system), time.time()
    system.submit_tasks([(key, None) for key in keys])
    rate = size / (wait_for_completion(system, keys) - started_at)
    return Measurement({"tasks/s": rate}, cpu_meter.get_seconds_by_role())


def measure_signal_cycle(system, size):
    """A cycle in which one client resumes each task with a separate call."""
    keys, cpu_meter, started_at = generate_keys("t", size), CpuMeter(system), time.time()
    defer_tasks(system, [(key, started_at + LONG_WAIT_SECONDS) for key in keys])
    for key in keys:
        system.send_signal(key)
    rate = size / (wait_for_completion(system, keys) - started_at)
    return Measurement({"tasks/s": rate}, cpu_meter.get_seconds_by_role())


def measure_timeout_burst(system, size):
    """Measure the time from a deadline that `size` tasks share until all are final."""
    keys = generate_keys("t", size)
    deadlines, cpu_meter = _defer_until_deadlines(system, keys, [0] * size)
    seconds = wait_for_completion(system, keys) - deadlines[0]
    return Measurement({"seconds": seconds}, cpu_meter.get_seconds_by_role())


def measure_lateness(system, size):
    """Measure the time from a deadline to its handler, with deadlines at intervals of about 15 ms."""
    keys, jitter = generate_keys("l", size), random.Random(0)
    offsets = [(index + jitter.random() / 2) * _DEADLINE_INTERVAL_SECONDS for index in range(size)]
    deadlines, cpu_meter = _defer_until_deadlines(system, keys, offsets)
    time.sleep(offsets[-1] + 0.05)  # the driver is idle until the last deadline has passed
    return _summarize_lateness(system.event_log.wait_for_events("resumed", keys), deadlines, cpu_meter)


def measure_kind_lateness(system, size):
    """Like `measure_lateness`, for deadlines that the engine derives from a duration."""
    keys, setup_seconds = generate_keys("l", size), 0.5 + 5 * size / system.deferrals_per_second
    durations = [setup_seconds + index * _DEADLINE_INTERVAL_SECONDS for index in range(size)]
    started_at = time.time()
    ids = system.submit_with_timeouts(keys, durations)
    cpu_meter = CpuMeter(system)
    _sleep_until(started_at + setup_seconds)
    time.sleep(durations[-1] - setup_seconds / 2)  # the driver is idle until the last deadline has passed
    timestamps = system.get_handler_timestamps(keys, ids)
    return _summarize_lateness(
        timestamps, list(map(system.get_deadline, ids, durations, strict=True)), cpu_meter
    )


def _summarize_lateness(timestamps, deadlines, cpu_meter):
    delays_ms = [
        1000 * (resumed_at - deadline) for resumed_at, deadline in zip(timestamps, deadlines, strict=True)
    ]
    metrics = {"p50 ms": get_percentile(delays_ms, 0.5), "p99 ms": get_percentile(delays_ms, 0.99)}
    return Measurement(metrics, cpu_meter.get_seconds_by_role())


def _measure_latency(system, size, action):
    keys, delays_ms = generate_keys("t", size), []
    defer_tasks(system, [(key, time.time() + LONG_WAIT_SECONDS) for key in keys])
    time.sleep(_SETTLE_SECONDS)
    cpu_meter = CpuMeter(system)
    for key in keys:
        started_at = time.time()
        action(key)
        time.sleep(random.uniform(0.02, 0.04))
        delays_ms.append(1000 * (system.event_log.wait_for_events("resumed", [key])[0] - started_at))
    return Measurement({"p50 ms": get_percentile(delays_ms, 0.5)}, cpu_meter.get_seconds_by_role())


def measure_signal_latency(system, size):
    """Measure the time from the start of the call to the resume."""
    return _measure_latency(system, size, system.send_signal)


def measure_cancel_latency(system, size):
    """Measure the time from the start of the call to `on_kill`."""
    return _measure_latency(system, size, system.cancel_task)


def measure_idle_cpu(system, size):
    """Measure the CPU usage of the services and the database server with `size` deferred tasks."""
    defer_tasks(system, [(key, time.time() + LONG_WAIT_SECONDS) for key in generate_keys("t", size)])
    time.sleep(_SETTLE_SECONDS)
    system.database.vacuum_tables()  # otherwise autovacuum runs during some measurements
    time.sleep(3)
    cpu_meter, started_at = CpuMeter(system), time.time()
    time.sleep(8)
    elapsed_seconds, cpu_seconds = time.time() - started_at, cpu_meter.get_seconds_by_role()
    usage = (sum(cpu_seconds.values()) - cpu_seconds["driver"]) / elapsed_seconds
    return Measurement({"% of a core": 100 * usage}, cpu_seconds)
