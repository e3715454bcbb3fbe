"""The tables of the comparison: each has a workload, and a row for each system and configuration."""

import dataclasses
from collections.abc import Callable

from benchmarks import environment, workloads

_IO_SECONDS = 0.05
_ASYNC_OPTIONS = {"operator": "AsyncKillHookOperator"}
_DEADLINE_KINDS = (
    *("trigger_timeout", "execution_timeout", "sensor_timeout", "schedule_timeout", "total_timeout"),
    *("deadline_at", "heartbeat_timeout", "run_timeout", "warn_after"),
)

# label: the system and its options
_CONFIGURATIONS = {
    "deferral": ("deferral", _ASYNC_OPTIONS),
    "deferral-sqlite": ("deferral", _ASYNC_OPTIONS | {"database": "sqlite"}),
    "deferral-split": ("deferral", _ASYNC_OPTIONS | {"layout": "split"}),
    "deferral-timer": ("deferral", _ASYNC_OPTIONS | environment.TIMER_OPTIONS),
    "deferral-coroutine": ("deferral", _ASYNC_OPTIONS | {"trigger": "coroutine"}),
    "deferral-cleanup": ("deferral", {"operator": "AsyncCleanupHookOperator"}),
    "deferral-sync": ("deferral", {"operator": "KillHookOperator"}),
    **{kind: ("deadline", _ASYNC_OPTIONS | {"kind": kind}) for kind in _DEADLINE_KINDS},
    "pgqueuer": ("pgqueuer", {}),
    "pgqueuer-batched": ("pgqueuer", {"is_batched": True}),
    "oban": ("oban", {}),
    "procrastinate": ("procrastinate", {}),
}
BASELINE_LABELS = ("pgqueuer", "pgqueuer-batched")
LEGEND = """\
deferral            a BaseAsyncOperator that saves a handle, times out and runs on_kill, under standalone
deferral-sqlite     the same on SQLite
deferral-split      the same with a separate scheduler and triggerer
deferral-timer      the same, but a 10 ms timer resumes it
deferral-coroutine  the same, but it waits on a coroutine trigger
deferral-cleanup    the same, and it also runs on_cleanup
deferral-sync       a plain BaseOperator with the same steps, whose I/O is time.sleep
trigger_timeout...  deferral with that kind of deadline; schedule_timeout is timed to the task's end
pgqueuer            PgQueuer with one INSERT for each job
pgqueuer-batched    PgQueuer with one INSERT shared between concurrent jobs
oban                Oban for Python
procrastinate       Procrastinate"""

# One worker is faster where tasks become ready one at a time, because two would both wake for each.
_LATENCY_OPTIONS = {
    "pgqueuer": {"workers": 1},
    "oban": {"workers": 1, "poll_seconds": 0.001, "debounce_seconds": 0.001},
    "procrastinate": {"workers": 1},
}
_IDLE_OPTIONS = {"pgqueuer": {"workers": 1, "flush_seconds": 0.1}}


@dataclasses.dataclass(frozen=True)
class Table:
    title: str
    workload: Callable
    size: int
    labels: tuple[str, ...]
    options: dict = dataclasses.field(default_factory=dict)
    options_by_system: dict = dataclasses.field(default_factory=dict)
    run_count: int = 3

    def get_configuration(self, label):
        """Return the name of the system in the row `label`, and its options."""
        system_name, options = _CONFIGURATIONS[label]
        return system_name, options | self.options | self.options_by_system.get(system_name, {})


_DEPLOYMENTS = ("deferral", "deferral-sqlite", "deferral-split")
_HEADLINE_LABELS = (*_DEPLOYMENTS, "deferral-sync", *BASELINE_LABELS, "oban")
_IO_OPTIONS = {"io_seconds": _IO_SECONDS}
_DELAYED_OPTIONS = {"database": "delayed"}

TABLES = {
    "cycle-io": Table(
        "cycle with 50 ms of I/O in each step", workloads.measure_cycle, 2000, _HEADLINE_LABELS, _IO_OPTIONS
    ),
    "cycle": Table(
        "cycle with no I/O",
        workloads.measure_cycle,
        2000,
        (
            *_DEPLOYMENTS,
            "deferral-timer",
            "deferral-coroutine",
            "deferral-cleanup",
            "deferral-sync",
            *BASELINE_LABELS,
            "oban",
            "procrastinate",
        ),
    ),
    "storm-io": Table(
        "simultaneous timeouts with 50 ms of I/O",
        workloads.measure_timeout_burst,
        2000,
        _HEADLINE_LABELS,
        _IO_OPTIONS,
    ),
    "storm": Table(
        "simultaneous timeouts with no I/O", workloads.measure_timeout_burst, 2000, _HEADLINE_LABELS
    ),
    "lateness": Table(
        "deadline to handler",
        workloads.measure_lateness,
        200,
        (*_HEADLINE_LABELS, "procrastinate"),
        options_by_system=_LATENCY_OPTIONS,
    ),
    "signal": Table(
        "signal to resume",
        workloads.measure_signal_latency,
        50,
        (*_DEPLOYMENTS, "pgqueuer", "procrastinate"),
        options_by_system=_LATENCY_OPTIONS,
    ),
    # No other system runs a waiting job's code when that job is cancelled.
    "cancel": Table("cancel to on_kill", workloads.measure_cancel_latency, 50, _DEPLOYMENTS),
    "signal-cycle": Table(
        "cycle with one signal call for each task",
        workloads.measure_signal_cycle,
        2000,
        ("deferral", "deferral-sqlite", "pgqueuer"),
        options_by_system=_LATENCY_OPTIONS,
        run_count=1,
    ),
    "idle": Table(
        "CPU usage while every task waits",
        workloads.measure_idle_cpu,
        10_000,
        ("deferral", "deferral-sqlite", "deferral-coroutine", "pgqueuer-batched"),
        options_by_system=_IDLE_OPTIONS,
        run_count=1,
    ),
    "cycle-delayed": Table(
        "cycle with 2 ms of database latency",
        workloads.measure_cycle,
        2000,
        ("deferral", *BASELINE_LABELS),
        _DELAYED_OPTIONS,
        run_count=1,
    ),
    "storm-delayed": Table(
        "simultaneous timeouts with 2 ms of database latency",
        workloads.measure_timeout_burst,
        2000,
        ("deferral", "pgqueuer-batched"),
        _DELAYED_OPTIONS,
        run_count=1,
    ),
    "lateness-delayed": Table(
        "deadline to handler with 2 ms of database latency",
        workloads.measure_lateness,
        200,
        ("deferral", "pgqueuer-batched"),
        _DELAYED_OPTIONS,
        _LATENCY_OPTIONS,
        run_count=1,
    ),
    "lateness-kinds": Table(
        "each kind of deadline to its handler",
        workloads.measure_kind_lateness,
        100,
        _DEADLINE_KINDS,
        run_count=1,
    ),
}
