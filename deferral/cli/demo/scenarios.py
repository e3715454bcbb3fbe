"""The demo workloads and their console output."""

import datetime as dt
import itertools
import time
from collections.abc import Iterator
from pathlib import Path

from deferral.cli import durations, terminal
from deferral.cli.demo.operators import Approval, BatchJob, DeliverySensor, Export
from deferral.client import Client, HistoryEntry, TaskInstance
from deferral.model.states import TIMEOUT, State

_RUN_INTERVAL_SECONDS = 20

# The time, the task label and the message.
type Event = tuple[dt.datetime, str, str]


def run_timeout_scenario(client: Client, job_directory: Path) -> None:
    terminal.print_line("Three tasks defer until their timeouts expire. A deferred task occupies no slot.\n")
    operators = [
        Approval(task_id="approval", approval_timeout=1, execution_timeout=60),
        Export(task_id="export", job_directory=job_directory, execution_timeout=2),
        DeliverySensor(task_id="delivery", timeout=3, poke_interval=60, retries=5),
    ]
    description_rows = [
        ("approval", "waits for a signal, with defer(timeout=1) and execution_timeout=60"),
        ("export", "waits for an hour-long job (simulated by a file), with execution_timeout=2"),
        ("delivery", "is a sensor with timeout=3 and retries=5; a sensor timeout is not retried"),
    ]
    terminal.print_table([], description_rows, truncate=False)
    terminal.print_line()
    ids = client.submit_many(operators)
    printed_events: set[Event] = set()
    while True:
        tasks = [client.get(id) for id in ids]
        events = {event for task in tasks for event in _iterate_events(client, task)}
        for event in sorted(events - printed_events):
            printed_events.add(event)
            occurred_at, label, text = event
            elapsed_seconds = (occurred_at - tasks[0].created_at).total_seconds()
            terminal.print_line(f"{elapsed_seconds:6.3f}s  {label:<9} {text}")
        if all(task.state.is_final for task in tasks):
            break
        time.sleep(0.05)
    terminal.print_line()
    rows = [_build_summary_row(task, client.history(task.id)) for task in tasks]
    terminal.print_table(["task", "deadline", "lateness", "state", "outcome"], rows, truncate=False)
    terminal.print_line(f"\nExternal jobs still running: {len(list(job_directory.iterdir()))}")


def _iterate_events(client: Client, task: TaskInstance) -> Iterator[Event]:
    for line in client.log_lines(task.id):
        yield line.at, task.task_id, f"  | {line.text}"
    for entry in client.history(task.id):
        if entry.state == State.DEFERRED and entry.deadline is not None:
            duration = durations.format_duration((entry.deadline - entry.at).total_seconds())
            yield entry.at, task.task_id, f"deferred; the nearest deadline is {entry.reason}, in {duration}"
        elif _is_expiry(entry):
            yield entry.at, task.task_id, f"{entry.reason} fired; the task resumes at {TIMEOUT}"
        elif entry.state.is_final:
            yield entry.at, task.task_id, entry.state


def _is_expiry(entry: HistoryEntry) -> bool:
    return entry.state == State.SCHEDULED and entry.next_method == TIMEOUT


def _build_summary_row(task: TaskInstance, history: list[HistoryEntry]) -> tuple[object, ...]:
    """Under load, a deadline can stop the first step, so the history may have no expired deferral."""
    reason, lateness = task.timeout_reason, None
    for entry in filter(_is_expiry, history):
        assert entry.deadline is not None
        reason, lateness = entry.reason, f"{(entry.at - entry.deadline).total_seconds() * 1000:.1f} ms"
    return task.task_id, reason, lateness, task.state, task.error.type if task.error else task.result


def run_mixed_workload(client: Client, job_directory: Path) -> None:
    """Repeatedly submit a run whose tasks cover most states."""
    client.set_pool("warehouse", 2)
    client.submit(
        Export(task_id="manual cancel", job_directory=job_directory, execution_timeout=1800), owner="demo"
    )
    client.submit(Approval(task_id="manual signal", approval_timeout=1800), owner="demo")
    for run_number in itertools.count(1):
        load_tasks = [
            BatchJob(task_id=f"load {region}", seconds=seconds, pool="warehouse")
            for region, seconds in (("north", 6), ("south", 9), ("west", 5))
        ]
        approval = Approval(task_id="approval", approval_timeout=8)
        publish = BatchJob(task_id="publish", seconds=4)
        load_tasks >> approval >> publish
        export = Export(task_id="export", job_directory=job_directory, execution_timeout=12)
        report = BatchJob(task_id="report", seconds=2)
        alert = BatchJob(task_id="alert", seconds=1, trigger_rule="one_failed")
        export >> [report, alert]
        independent_tasks = [
            BatchJob(task_id="flaky", seconds=5, failure_count=1, retries=1, retry_delay=5),
            BatchJob(task_id="failing", seconds=8, failure_count=1),
            DeliverySensor(task_id="delivery", timeout=16, poke_interval=3, soft_fail=True),
        ]
        dependent_tasks = [*load_tasks, approval, publish, export, report, alert]
        client.submit_many([*dependent_tasks, *independent_tasks], run=f"night-{run_number}")
        time.sleep(_RUN_INTERVAL_SECONDS)
