"""Human-readable lists and details of tasks and runs."""

import datetime as dt
from collections.abc import Sequence
from typing import Any

from deferral.cli import durations, terminal
from deferral.cli.client import CommandClient, build_run_report
from deferral.client import HistoryEntry, Progress, Run, TaskInstance
from deferral.model.clock import to_datetime
from deferral.model.states import EXTENDED_SUFFIX, State
from deferral.monitoring import values
from deferral.monitoring.diagnosis import CompositeWait, DeadlineCandidate

_MAX_VALUE_LENGTH = 2000
# The timeline is truncated, because a long-running sensor has thousands of history entries.
_HEAD_ENTRY_COUNT, _TAIL_ENTRY_COUNT = 10, 40
_MAX_FAILED_TASKS = 20


def print_task_list(tasks: Sequence[TaskInstance], now: int) -> None:
    rows = [
        (
            task.id,
            task.task_id,
            task.state,
            task.try_number,
            terminal.format_datetime(task.created_at),
            _format_elapsed_time(task, now),
            _format_summary(task, now),
        )
        for task in tasks
    ]
    terminal.print_table(["id", "task", "state", "try", "submitted (utc)", "duration", "detail"], rows)


def _format_summary(task: TaskInstance, now: int) -> str:
    parts = ["cleanup incomplete"] if task.cleanup_incomplete else []
    if task.overdue_at is not None:
        parts.append("overdue")
    if task.next_cleanup_attempt is not None:
        parts.append(f"on_kill failed; next attempt {_format_relative_time(task.next_cleanup_attempt, now)}")
    if task.error is not None and task.timeout_reason is None:
        parts.append(f"{task.error!s:.200}")
    elif reason := task.timeout_reason or task.stop_reason:
        parts.append(reason)
    elif not task.state.is_final:
        if task.progress is not None:
            parts.append(_format_progress(task.progress))
        if task.trigger_timeout is not None:
            parts.append(f"{task.trigger_timeout_reason} {_format_relative_time(task.trigger_timeout, now)}")
    return "; ".join(parts)


def print_task_details(task: TaskInstance, report: dict[str, Any], now: int) -> None:
    """Print `task`. User values are read from `report`, in which secrets are masked."""
    error = report["error"]
    fields = {
        "task": f"{task.id} ({task.task_id})",
        "class": task.operator,
        "state": task.state,
        "diagnosis": report["why"],
        "try": task.try_number,
        "run": task.run,
        "key": task.key,
        "queue": task.queue,
        "pool": task.pool,
        "priority": task.priority or None,
        "upstream": terminal.format_ids(report["upstream"]),
        "downstream": terminal.format_ids(report["downstream"]),
        "parent": task.parent_id,
        "children": terminal.format_ids(report["children"]),
        "subscribers": ", ".join(report["subscribers"]),
        "submitted": _format_event_time(task.created_at, now),
        "started": _format_event_time(task.start_date, now),
        "ended": _format_event_time(task.end_date, now),
        "overdue since": _format_event_time(task.overdue_at, now),
        "duration": _format_elapsed_time(task, now),
        "slot": (slot := report["slot"]) and f"{slot.host}, pid {slot.pid or 'not reported yet'}",
        "trigger": task.trigger,
        "trigger arguments": _format_truncated(report.get("trigger_arguments") or None),
        "wait id": task.wait_id,
        "resumes at": task.next_method,
        "progress": task.progress and _format_progress(task.progress),
        "timed out by": task.timeout_reason,
        "stopped by": task.stop_reason,
        "cleanup": "incomplete: external work may still be running" if task.cleanup_incomplete else None,
        "cleanup error": _format_truncated(task.cleanup_error),
        "next attempt": _format_event_time(task.next_cleanup_attempt, now),
        "arguments": _format_truncated(report["arguments"] or None),
        "notes": _format_truncated(report["notes"] or None),
        "result": _format_truncated(report["result"]),
        "error": _format_error(report),
    }
    _print_fields(fields)
    if report["composite_wait"]:
        _print_composite_wait(report["composite_wait"], now)
    if report["deadlines"]:
        terminal.print_heading("Deadlines")
        rows = [
            (deadline.reason, _format_event_time(deadline.at, now), _format_deadline_status(deadline))
            for deadline in report["deadlines"]
        ]
        terminal.print_table([], rows)
    terminal.print_heading("Timeline")
    _print_timeline(report["history"])
    if error and error["traceback"]:
        terminal.print_heading("Traceback")
        terminal.print_line("\n".join(f"  {line}" for line in error["traceback"].rstrip().split("\n")))


def _print_fields(fields: dict[str, Any]) -> None:
    rows = [(label, value) for label, value in fields.items() if value not in (None, "")]
    terminal.print_table([], rows, truncate=False)


def _print_composite_wait(wait: CompositeWait, now: int) -> None:
    terminal.print_heading(f"Waits for {'all' if wait.needs_all else 'any'} of")
    rows = [
        (member.keyword, member.trigger or _format_event_time(member.at, now) or f'signal "{member.signal}"')
        for member in wait.members
    ]
    terminal.print_table([], rows)


def _format_deadline_status(deadline: DeadlineCandidate) -> str:
    if deadline.status == "pending":
        return "<- nearest" if deadline.winner else ""
    return "<- fired" if deadline.status == "fired" else "not reached"


def _format_history_reason(entry: HistoryEntry) -> str | None:
    if entry.reason is not None and entry.reason.endswith(EXTENDED_SUFFIX):
        return f"{entry.reason} to {terminal.format_datetime(entry.deadline)}"
    return entry.reason


def _print_timeline(history: list[HistoryEntry]) -> None:
    rows: list[Sequence[object]] = [
        (
            terminal.format_datetime(entry.at, milliseconds=True),
            entry.try_number,
            entry.state,
            entry.next_method,
            _format_history_reason(entry),
            entry.actor,
        )
        for entry in history
    ]
    omitted_count = len(rows) - _HEAD_ENTRY_COUNT - _TAIL_ENTRY_COUNT
    if omitted_count > 1:
        rows[_HEAD_ENTRY_COUNT:-_TAIL_ENTRY_COUNT] = [(f"({omitted_count:,} more in --json)", *[None] * 5)]
    terminal.print_table(["at (utc)", "try", "state", "method", "reason", "actor"], rows)


def print_run_list(runs: Sequence[Run]) -> None:
    rows = [
        (
            run.name,
            run.state,
            terminal.format_datetime(run.created_at),
            _format_counts(run) + ("; overdue" if run.overdue_at else ""),
        )
        for run in runs
    ]
    terminal.print_table(["run", "state", "submitted (utc)", "tasks"], rows)


def print_run(client: CommandClient, run: Run, *, json: bool) -> None:
    if json:
        terminal.print_json(build_run_report(run))
        return
    now = client.database.get_timestamp()
    _print_fields(
        {
            "run": run.name,
            "state": run.state,
            "tasks": _format_counts(run),
            "logical date": f"{terminal.format_datetime(run.logical_date)} UTC",
            "submitted": _format_event_time(run.created_at, now),
            "ended": _format_event_time(run.end_date, now),
            "deadline": _format_event_time(run.deadline, now),
            "overdue since": _format_event_time(run.overdue_at, now),
            "params": _format_truncated(values.to_json_value(run.params) or None),
        }
    )
    states = [State.FAILED, State.TIMED_OUT]
    if failed_count := sum(run.counts[state] for state in states):
        tasks = client.list_task_summaries(states, {"run": run.name}, _MAX_FAILED_TASKS)
        suffix = f" (the newest {len(tasks)} of {failed_count:,})" if failed_count > len(tasks) else ""
        terminal.print_heading(f"Failed tasks{suffix}")
        print_task_list(tasks[::-1], now)


def _format_counts(run: Run) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in run.counts.items() if count)


def format_outcome(report: dict[str, Any]) -> str | None:
    return _format_error(report) or _format_truncated(report["result"])


def _format_error(report: dict[str, Any]) -> str | None:
    return _format_truncated(report["error"] and "{type}: {message}".format_map(report["error"]))


def _format_truncated(value: Any) -> str | None:
    if value is None:
        return None
    text = values.format_value(value)
    if len(text) <= _MAX_VALUE_LENGTH:
        return text
    return f"{text[:_MAX_VALUE_LENGTH]}... (--json prints the full value)"


def _format_progress(progress: Progress) -> str:
    return " of ".join(f"{number:,}".removesuffix(".0") for number in progress if number is not None)


def _format_elapsed_time(task: TaskInstance, now: int) -> str:
    if task.start_date is None or task.state == State.UP_FOR_RETRY:
        return ""
    elapsed_time = (task.end_date or to_datetime(now)) - task.start_date
    return durations.format_duration(max(elapsed_time.total_seconds(), 0))


def _format_relative_time(value: dt.datetime, now: int) -> str:
    seconds = (value - to_datetime(now)).total_seconds()
    duration = durations.format_duration(abs(seconds))
    return f"in {duration}" if seconds > 0 else f"{duration} ago"


def _format_event_time(value: dt.datetime | None, now: int) -> str | None:
    if value is None:
        return None
    return f"{terminal.format_datetime(value)} UTC ({_format_relative_time(value, now)})"
