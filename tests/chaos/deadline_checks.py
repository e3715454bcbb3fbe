"""Checks of the deadlines in `TaskPlan.limits`. A check yields one message per violation.

The deadlines are computed from the plan and from the requests that were acknowledged.
"""

from tests.chaos.task_record import CLOCK_TOLERANCE_SECONDS


def check_no_moved_deadline_fires_early(record):
    for reason in record.plan.limits.keys() - {"warn_after"}:
        # Only the first entry of a try counts: `at` is a transaction's start, so the next may be earlier.
        first_entries = {
            entry.try_number: entry
            for entry in reversed(record.history)
            if entry.reason == reason and entry.state != "deferred"  # that names a future deadline
        }
        firings = [(try_number, entry.at.timestamp()) for try_number, entry in first_entries.items()]
        firings += [
            (event.try_number, event.timestamp)
            for event in record.events["on_kill"]
            if event.reason == reason
        ]
        for try_number, fired_at in firings:
            early_seconds = _get_earliest_deadline(record, reason, try_number) - fired_at
            if early_seconds > CLOCK_TOLERANCE_SECONDS:
                yield f"reached its {reason} {early_seconds:.3f} s early"


def _get_earliest_deadline(record, reason, try_number):
    seconds = record.plan.limits[reason]
    if reason not in ("heartbeat_timeout", "execution_timeout"):
        deadline = record.task.created_at.timestamp() + seconds
    else:
        start_entry = next(
            entry for entry in record.history if (entry.state, entry.try_number) == ("running", try_number)
        )
        deadline = start_entry.at.timestamp() + seconds
    if record.plan.deadline_at is not None:
        deadline = record.plan.deadline_at
    for heartbeat in record.events["heartbeat"]:
        if heartbeat.timestamp < deadline - CLOCK_TOLERANCE_SECONDS:  # a later one may have lost the race
            deadline = max(deadline, heartbeat.sent_at + seconds)
    return deadline + sum(event.seconds for event in record.events["extended"])


def check_no_deadline_is_lost(record):
    """These tasks never end by themselves, so a lost deadline also leaves one active."""
    task, reasons = record.task, record.plan.limits.keys() - {"warn_after"}
    if reasons and task.state == "timed_out" and task.timeout_reason not in reasons:
        yield f"timed out with the reason {task.timeout_reason}; expected {' or '.join(reasons)}"


def check_warning_is_neither_early_nor_lost(record):
    task, seconds = record.task, record.plan.limits.get("warn_after")
    timestamps = [event.timestamp for event in record.events["on_overdue"]]
    if seconds is not None and task.state == "timed_out" and task.overdue_at is None:
        yield "was not marked as overdue"
    if task.overdue_at is not None and not timestamps:
        yield "did not run on_overdue"
    for timestamp in timestamps + ([task.overdue_at.timestamp()] if task.overdue_at else []):
        if seconds is None or timestamp < task.created_at.timestamp() + seconds - CLOCK_TOLERANCE_SECONDS:
            yield "was overdue before its warn_after"


TASK_CHECKS = (
    check_no_moved_deadline_fires_early,
    check_no_deadline_is_lost,
    check_warning_is_neither_early_nor_lost,
)
