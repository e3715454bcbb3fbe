"""Follows the logs, progress and outcome of tasks until they reach a final state."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

import typer

from deferral.cli import exit_codes, terminal, views
from deferral.cli.client import CommandClient, build_task_report
from deferral.client import LogLine, TaskInstance
from deferral.model.clock import read_monotonic_clock
from deferral.model.errors import DatabaseUnavailable, TaskNotFound
from deferral.model.states import State
from deferral.monitoring.diagnosis import diagnose_task

# Applies to logs and progress. Task completion wakes the waiter immediately.
_POLL_INTERVAL_SECONDS = 0.2
# How long a task can stay `scheduled` before its diagnosis is printed.
_DIAGNOSIS_DELAY_SECONDS = 2.0

# The arguments are the label, the completed amount and the total.
type ProgressCallback = Callable[[str, float, float | None], None]


def read_log(client: CommandClient, id: int, try_number: int | None) -> list[LogLine]:
    _validate_try_number(client.get(id), try_number)
    return sorted(client.log_lines(id, try_number), key=lambda line: (line.try_number, line.at))


def follow_log(client: CommandClient, id: int, try_number: int | None) -> Iterator[LogLine]:
    """Yield log lines until the task or the try `try_number` ends. Database outages are retried."""
    client.get(id)
    last_line_id = 0
    while True:
        with contextlib.suppress(DatabaseUnavailable):
            # Read the state before the log, so that the last read includes every line of a final task.
            task = client.get(id)
            for line in client.log_lines(id, try_number, after=last_line_id):
                last_line_id = line.id
                yield line
            if task.state.is_final or task.try_number > (try_number or task.try_number):
                _validate_try_number(task, try_number)
                return
        time.sleep(_POLL_INTERVAL_SECONDS)


def _validate_try_number(task: TaskInstance, try_number: int | None) -> None:
    if try_number is not None and try_number > task.try_number:
        raise TaskNotFound(f"task {task.id} is on try {task.try_number}; there is no try {try_number}")


def wait_for_tasks(
    client: CommandClient, ids: list[int], timeout: float | None, *, json: bool, as_list: bool
) -> None:
    """Print the outcome of each task, and exit with a nonzero code unless all succeeded."""
    try:
        with _show_progress_bar() as update_progress:
            final_tasks = _wait_for_completion(client, ids, timeout, update_progress)
    except (TimeoutError, KeyboardInterrupt) as error:
        terminal.print_stderr(
            "Stopped waiting. No task was cancelled; `deferral tasks cancel ID` stops a task."
        )
        if isinstance(error, KeyboardInterrupt):
            raise
        raise typer.Exit(exit_codes.WAIT_TIMEOUT) from None
    reports = [build_task_report(task) for task in final_tasks]
    if json:
        terminal.print_json(reports if as_list else reports[0])
    else:
        rows = [
            (task.id, task.task_id, task.state, views.format_outcome(report))
            for task, report in zip(final_tasks, reports, strict=True)
        ]
        terminal.print_table(["id", "task", "state", "outcome"], rows, truncate=len(rows) > 1)
    if any(task.state != State.SUCCESS for task in final_tasks):
        raise typer.Exit(exit_codes.FAILURE)


def _wait_for_completion(
    client: CommandClient, ids: list[int], timeout: float | None, update_progress: ProgressCallback | None
) -> list[TaskInstance]:
    deadline = read_monotonic_clock() + (float("inf") if timeout is None else timeout)
    interval_seconds = _POLL_INTERVAL_SECONDS if update_progress else _DIAGNOSIS_DELAY_SECONDS
    next_poll_at, next_diagnosis_at = 0.0, read_monotonic_clock() + _DIAGNOSIS_DELAY_SECONDS
    printed_reasons: set[str | None] = {None}
    final_tasks: list[TaskInstance] = []
    while (index := len(final_tasks)) < len(ids):
        wait_seconds = max(min(interval_seconds, deadline - read_monotonic_clock()), 0)
        try:
            if read_monotonic_clock() >= next_poll_at:
                task = client.get(ids[index])
                if task.state == State.SCHEDULED and read_monotonic_clock() >= next_diagnosis_at:
                    next_diagnosis_at = read_monotonic_clock() + _DIAGNOSIS_DELAY_SECONDS
                    if (reason := diagnose_task(client.database, task.id).why) not in printed_reasons:
                        printed_reasons.add(reason)
                        terminal.print_stderr(f"Task {task.id} is not running: {reason}")
                if update_progress:
                    update_progress(*_get_progress(client, task, ids, index))
                next_poll_at = read_monotonic_clock() + _POLL_INTERVAL_SECONDS
            final_tasks.append(client.wait(ids[index], wait_seconds))
        except (TimeoutError, DatabaseUnavailable) as error:
            if read_monotonic_clock() >= deadline:
                raise
            if isinstance(error, DatabaseUnavailable):
                time.sleep(wait_seconds)
    return final_tasks


def _get_progress(
    client: CommandClient, task: TaskInstance, ids: list[int], index: int
) -> tuple[str, float, float | None]:
    """Return the progress of `task` if it is the only one, otherwise the number of final tasks in `ids`."""
    if len(ids) == 1:
        completed, total = task.progress or (0, None)
        return f"{terminal.format_single_line(task.task_id)} {task.state}", completed, total
    final_count = len(ids) - client.count_active_tasks(ids[index:])
    return f"{final_count:,} of {len(ids):,} ended", final_count, len(ids)


@contextlib.contextmanager
def _show_progress_bar() -> Iterator[ProgressCallback | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as progress_bar:
        progress_id = progress_bar.add_task("", total=None)
        yield lambda label, completed, total: progress_bar.update(
            progress_id, description=label, completed=completed, total=total
        )
