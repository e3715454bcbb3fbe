"""Transitions that fire a deadline in any state, and those that move one: heartbeats and extensions."""

from deferral.model.clock import add_duration
from deferral.model.deadlines import Deadline, get_earliest_deadline
from deferral.model.errors import Conflict, format_suggestion
from deferral.model.states import (
    EXECUTION_TIMEOUT,
    EXTENDED_SUFFIX,
    HEARTBEAT_TIMEOUT,
    RUN_TIMEOUT,
    SCHEDULE_TIMEOUT,
    SENSOR_TIMEOUT,
    STOP,
    TOTAL_TIMEOUT,
    TRIGGER_TIMEOUT,
    TRY_DEADLINES,
    State,
)
from deferral.model.task import Task
from deferral.model.transitions import deferrals, steps, tries

# The field of `DeadlineState` that an extension adds to.
_EXTENDED_FIELDS = {
    RUN_TIMEOUT: "run_at",
    TOTAL_TIMEOUT: "total_at",
    SCHEDULE_TIMEOUT: "schedule_at",
    SENSOR_TIMEOUT: "sensor_extension",
    EXECUTION_TIMEOUT: "execution_extension",
    HEARTBEAT_TIMEOUT: "heartbeat_due_at",
}


def expire_task(task: Task, due_by: int, now: int) -> None:
    """Handle `task.expire_at`, for every deadline up to `due_by`. A claim that commits first wins."""
    deadline, wait_expires_at = None, task.wait_expires_at
    if task.deadlines is not None:
        deadline, warn_at = task.queue_deadline, task.warn_at
        # A sweep that is late must not warn of a task that would have ended before the warning.
        if warn_at is not None and warn_at <= min(due_by, due_by if deadline is None else deadline.timestamp):
            task.overdue_at = now
    if wait_expires_at is not None and wait_expires_at <= due_by:
        deferrals.expire_wait(task, now)
    elif deadline is not None and deadline.timestamp <= due_by:
        if task.is_in_try:
            task.update_deadline_state(fired_reason=deadline.reason)
            task.trigger_timeout, task.trigger_timeout_reason = deadline
            deferrals.schedule_timeout_step(task, now)
        else:
            tries.time_out_unstarted(task, deadline, now)


def expire_if_late(task: Task, now: int) -> bool:
    """Call this before a claim. Return whether a deadline has passed, so that the step must not start."""
    if task.deadlines is None or (deadline := task.queue_deadline) is None or deadline.timestamp > now:
        return False
    expire_task(task, now, now)
    return True


def fire_step_deadline(
    task: Task, claimed_at: int | None, checked_at: int, *, checks_heartbeat: bool
) -> str | None:
    """Return the reason, if a deadline of the running step had passed at `checked_at`.

    An extension or a heartbeat that commits first wins. If `claimed_at` is None, the step has no minimum
    runtime.
    """
    deadline = (
        get_earliest_deadline(task.try_deadlines)
        if claimed_at is None
        else steps.get_step_deadline(task, claimed_at)
    )
    timestamps: dict[str, int | None] = {} if deadline is None else {deadline.reason: deadline.timestamp}
    if checks_heartbeat:
        timestamps[HEARTBEAT_TIMEOUT] = task.deadline_state.heartbeat_due_at
    if (deadline := get_earliest_deadline(timestamps)) is None or deadline.timestamp > checked_at:
        return None
    task.update_deadline_state(fired_reason=deadline.reason)
    return deadline.reason


def record_heartbeat(task: Task, sent_at: int) -> None:
    """Postpone the heartbeat deadline. An expiry that commits first wins."""
    state, timeout = task.deadline_state, task.parsed_policy.heartbeat_timeout
    if timeout is None or state.heartbeat_due_at is None or _is_try_ending(task):
        return
    own_deadline = _get_own_deadline(task)
    task.update_deadline_state(heartbeat_due_at=max(state.heartbeat_due_at, add_duration(sent_at, timeout)))
    _update_wait_deadline(task, own_deadline)


def _is_try_ending(task: Task) -> bool:
    if not task.is_in_try:
        return False
    has_fired = task.deadline_state.fired_reason is not None
    return has_fired or task.is_final_step or task.final_state is not None or task.request is not None


def _get_own_deadline(task: Task) -> Deadline | None:
    """The deadline of the current wait alone."""
    state, reason = task.deadline_state, task.trigger_timeout_reason
    if not task.has_wait or task.next_method == STOP:
        return None
    if state.wait_at is not None and state.wait_reason is not None:
        return Deadline(state.wait_at, state.wait_reason)
    if task.trigger_timeout is not None and reason is not None and reason not in TRY_DEADLINES:
        return Deadline(task.trigger_timeout, reason)
    return None if task.timeout_at is None else Deadline(task.timeout_at, TRIGGER_TIMEOUT)


def _update_wait_deadline(task: Task, own_deadline: Deadline | None) -> None:
    if task.has_wait and task.next_method != STOP:
        wait_at, wait_reason = own_deadline or (None, None)
        task.update_deadline_state(wait_at=wait_at, wait_reason=wait_reason)
        deadline = deferrals.get_wait_deadline(task, own_deadline)
        task.trigger_timeout, task.trigger_timeout_reason = deadline or (None, None)


def get_pending_deadlines(task: Task) -> dict[str, int]:
    """Return the timestamp of each deadline that can still fire, by reason."""
    if task.end_date is not None or task.final_state is not None:
        return {}
    state, timestamps = task.deadline_state, task.try_deadlines
    if _is_try_ending(task):
        return {}
    if not task.is_in_try:
        timestamps.pop(EXECUTION_TIMEOUT, None)
        if state.schedule_at is not None and task.state in (State.SCHEDULED, State.QUEUED):
            timestamps[SCHEDULE_TIMEOUT] = state.schedule_at
    elif state.heartbeat_due_at is not None and (task.has_wait or task.holder is not None):
        timestamps[HEARTBEAT_TIMEOUT] = state.heartbeat_due_at
    if (own_deadline := _get_own_deadline(task)) is not None:
        timestamps[own_deadline.reason] = own_deadline.timestamp
    return timestamps


def extend_deadline(task: Task, duration: int, reason: str | None, now: int) -> Deadline:
    """Move the deadline `reason`, or the nearest, and return it. One that has passed wins: `Conflict`."""
    if task.end_date is not None:
        raise Conflict(f"task {task.id} has already ended as {task.state}")
    if _is_try_ending(task):
        cause = task.deadline_state.fired_reason or task.pending_timeout_reason or task.kill_reason
        raise Conflict(f"the try of task {task.id} is already ending{f': {cause}' if cause else ''}")
    timestamps = get_pending_deadlines(task)
    if (earliest_deadline := get_earliest_deadline(timestamps)) is None:
        raise Conflict(f"task {task.id} is {task.state}, and has no deadline to extend")
    if earliest_deadline.timestamp <= now:
        raise Conflict(f"task {task.id} has already passed its {earliest_deadline.reason}")
    if (
        task.pending_timeout_reason is not None
        and reason in (None, task.pending_timeout_reason)
        and task.holder is None
    ):
        raise Conflict(f"task {task.id} has already passed its {task.pending_timeout_reason}")
    reason = reason or earliest_deadline.reason
    if reason not in timestamps:
        suggestion = format_suggestion(reason, timestamps) or f"; it has {', '.join(timestamps)}"
        raise Conflict(f'task {task.id} is {task.state}, and has no "{reason}" deadline{suggestion}')
    if reason == RUN_TIMEOUT:
        raise Conflict(
            f'the deadline of task {task.id} is that of the run "{task.run}"; '
            "use extend_run_deadline, or name another with reason="
        )
    return move_deadline(task, Deadline(timestamps[reason], reason), duration, now)


def move_deadline(task: Task, deadline: Deadline, duration: int, now: int) -> Deadline:
    """Postpone `deadline` by `duration`, and add a history entry."""
    own_deadline, reason = _get_own_deadline(task), deadline.reason
    new_deadline = Deadline(add_duration(deadline.timestamp, duration), reason)
    if deadline == own_deadline:
        own_deadline = new_deadline
        if reason == TRIGGER_TIMEOUT:
            task.timeout_at = new_deadline.timestamp
    else:
        field = _EXTENDED_FIELDS[reason]
        task.update_deadline_state(**{field: add_duration(getattr(task.deadline_state, field), duration)})
    _update_wait_deadline(task, own_deadline)
    task.version += 1
    entry = (
        task.version,
        now,
        task.state,
        task.try_number,
        None,
        reason + EXTENDED_SUFFIX,
        new_deadline.timestamp,
    )
    task.unsaved_history.append(entry)
    return new_deadline
