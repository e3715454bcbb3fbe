"""Transitions into and out of a wait."""

from deferral.model import codec, encryption
from deferral.model.clock import to_datetime
from deferral.model.deadlines import Deadline, get_earliest_deadline
from deferral.model.errors import TaskError
from deferral.model.outcomes import Deferral
from deferral.model.states import (
    CLEANUP_TIMEOUT,
    HEARTBEAT_TIMEOUT,
    STOP,
    TIMEOUT,
    TRIGGER_FAILED,
    TRIGGER_TIMEOUT,
    TRY_DEADLINES,
    State,
)
from deferral.model.task import Task
from deferral.model.trace_state import TraceState
from deferral.model.transitions import cleanups, stops, tries
from deferral.model.wait_spec import ChildStatus


def defer_task(task: Task, deferral: Deferral, now: int) -> None:
    """Begin a wait with the earliest applicable deadline.

    A cancel or clear that was requested during the step wins: the try is stopped instead. A deadline that
    expired before the step deferred wins against any event, and a timer wins only if it is due strictly
    before the deadline.
    """
    if task.request is not None:
        stops.begin_stop(task, task.request, now)
        return
    own_deadline = _get_own_deadline(task, deferral)
    if task.deadlines is not None or (own_deadline and own_deadline.reason != TRIGGER_TIMEOUT):
        wait_at, wait_reason = own_deadline or (None, None)
        task.update_deadline_state(wait_at=wait_at, wait_reason=wait_reason)
    task.next_method = deferral.method
    _begin_wait(task, deferral, get_wait_deadline(task, own_deadline), State.DEFERRED, now)


def _get_own_deadline(task: Task, deferral: Deferral) -> Deadline | None:
    """The deadline of this wait alone. The try's deadlines come from the row, since they may have moved."""
    if deferral.deadline is not None and not deferral.is_try_deadline:
        return Deadline(deferral.deadline, deferral.reason or TRIGGER_TIMEOUT)
    if deferral.is_try_deadline and deferral.timeout_at is not None:
        return Deadline(deferral.timeout_at, TRIGGER_TIMEOUT)
    return None


def get_wait_deadline(task: Task, own_deadline: Deadline | None) -> Deadline | None:
    """An operator may shorten a wait, but cannot postpone the deadlines of its try."""
    deadline = get_earliest_deadline(
        task.try_deadlines | {HEARTBEAT_TIMEOUT: task.deadline_state.heartbeat_due_at}
    )
    is_own_earlier = own_deadline is not None and (
        deadline is None or own_deadline.timestamp < deadline.timestamp
    )
    return own_deadline if is_own_earlier else deadline


def defer_cleanup(task: Task, deferral: Deferral, now: int) -> None:
    """Begin the wait of a deferred `on_kill`. The deadlines of the try do not apply to it.

    The earlier of `deferral.timeout_at` and the cleanup deadline wins. If equal, the cleanup deadline wins.
    """
    deadline = Deadline(cleanups.start_cleanup_timeout(task, now), CLEANUP_TIMEOUT)
    if deferral.timeout_at is not None and deferral.timeout_at < deadline.timestamp:
        deadline = Deadline(deferral.timeout_at, TRIGGER_TIMEOUT)
    task.next_method = STOP
    task.update_cleanup_state(resume_method=deferral.method)
    _begin_wait(task, deferral, deadline, State.ABORTING, now)


def _begin_wait(task: Task, deferral: Deferral, deadline: Deadline | None, state: State, now: int) -> None:
    task.set_holder(None)
    if task.trace is not None:
        task.trace = TraceState(TraceState.loads(task.trace).headers, deferral.trigger, now).dumps()
    task.wait_id += 1
    task.crash_count, task.ready_at = 0, now
    task.next_kwargs, task.event, task.signal = deferral.kwargs, deferral.event, deferral.signal
    task.trigger, task.trigger_arguments = deferral.trigger, deferral.trigger_arguments
    task.trigger_timeout, task.trigger_timeout_reason = deadline or (None, None)
    task.timeout_at, task.wait_spec = deferral.timeout_at, deferral.wait_spec
    task.set_state(state, now, task.trigger_timeout_reason)
    if not is_before_deadline(task, deferral.deferred_at):
        expire_wait(task, now)
    elif deferral.children is not None:
        task.unsaved_children, task.child_status = deferral.children, ChildStatus.ACTIVE
    elif deferral.timer is not None:
        task.wake_at = max(deferral.timer, deferral.deferred_at)
        if task.wake_at <= now:
            wake_task(task, now)


def is_before_deadline(task: Task, arrived_at: int) -> bool:
    """Whether `arrived_at` is strictly before the wait's deadline. If they are equal, the deadline wins."""
    return task.trigger_timeout is None or arrived_at < task.trigger_timeout


def fire_trigger(task: Task, event: str | None, arrived_at: int, now: int, reason: str = "event") -> None:
    """End the wait with `event`.

    The event wins if `arrived_at` is before the deadline, even if `now` is after it. Otherwise the wait
    expires. A duplicate event, expiry, cancel or clear that has already ended the wait wins against it.
    """
    if not is_before_deadline(task, arrived_at):
        expire_wait(task, now)
        return
    task.set_holder(None)
    tries.clear_deferral(task)
    task.event, task.ready_at = event, arrived_at
    task.set_state(State.ABORTING if task.next_method == STOP else State.SCHEDULED, now, reason)


def fire_member(
    task: Task, keyword: str, event: str | None, arrived_at: int, now: int, reason: str = "event"
) -> None:
    """Record the event of one of several triggers, and end the wait unless it needs further events.

    Races are resolved as in `fire_trigger`. The holder keeps its claim while it has triggers to run.
    """
    spec = task.parsed_wait_spec
    if not spec.has_member(keyword):
        return
    if _has_earlier_timer(task, arrived_at):
        wake_task(task, now)
        return
    events, spec = encryption.add_to_collection(task.event, keyword, event), spec.remove_member(keyword)
    if not spec.needs_all or spec.is_empty or not is_before_deadline(task, arrived_at):
        fire_trigger(task, events, arrived_at, now, reason)
        return
    task.event, task.wait_spec = events, spec.dumps()
    task.signal = next(iter(spec.signals.values()), None)
    # The last member's arrival is the wait's, so an overdue timer must not precede this member.
    task.wake_at = max(min(spec.timers.values()), arrived_at) if spec.timers else None
    if not spec.coroutines and task.trigger_arguments is not None:
        task.set_holder(None)
        task.trigger_arguments = None


def _has_earlier_timer(task: Task, arrived_at: int) -> bool:
    """Whether the wait is for any of several triggers, of which a timer was due before `arrived_at`."""
    is_due = task.wake_at is not None and task.wake_at < arrived_at
    return is_due and task.wait_spec is not None and not task.parsed_wait_spec.needs_all


def deliver_signal(task: Task, name: str, payload: str | None, arrived_at: int, now: int) -> bool:
    """`name` is in `task.signal_names`. Return False if a timer was due first, so the signal is unused."""
    if task.wait_spec is None:
        fire_trigger(task, payload, arrived_at, now, "signal")
        return True
    spec = task.parsed_wait_spec
    is_used = not _has_earlier_timer(task, arrived_at)
    keyword = next(keyword for keyword, signal_name in spec.signals.items() if signal_name == name)
    fire_member(task, keyword, payload, arrived_at, now, "signal")
    return is_used


def fail_trigger(task: Task, error: str, arrived_at: int, now: int) -> None:
    """End the wait because its trigger failed.

    The failure wins if `arrived_at` is before the deadline. Otherwise the wait expires. An earlier timer of
    the same `AnyOf` wins against it.
    """
    if _has_earlier_timer(task, arrived_at):
        wake_task(task, now)
    elif not is_before_deadline(task, arrived_at):
        expire_wait(task, now)
    elif task.next_method == STOP:
        cleanups.record_failure(task, str(TaskError.loads(error)), now)
    else:
        task.error = error
        stops.begin_stop(task, TRIGGER_FAILED, now)


def expire_wait(task: Task, now: int) -> None:
    """End the wait at its deadline, which remains on the row for the timeout step.

    This wins against every event that is not stored yet, even one that arrived before the deadline.
    """
    assert task.trigger_timeout is not None
    if task.next_method == STOP:
        cleanups.record_failure(task, f"the wait of on_kill passed its {task.trigger_timeout_reason}", now)
        return
    if task.deadlines is not None:
        state = task.deadline_state
        if (task.trigger_timeout, task.trigger_timeout_reason) != (
            state.wait_at,
            state.wait_reason,
        ) and task.trigger_timeout_reason in TRY_DEADLINES:
            task.update_deadline_state(fired_reason=task.trigger_timeout_reason)
    schedule_timeout_step(task, now)


def schedule_timeout_step(task: Task, now: int) -> None:
    """Make the timeout step for `trigger_timeout` the next step."""
    assert task.trigger_timeout is not None
    task.set_holder(None)
    task.next_method, task.ready_at, task.wake_at = TIMEOUT, task.trigger_timeout, None
    task.trigger = task.trigger_arguments = task.signal = task.event = task.next_kwargs = task.wait_spec = (
        None
    )
    task.set_state(State.SCHEDULED, now, task.trigger_timeout_reason)


def wake_task(task: Task, now: int) -> None:
    """Handle `wake_at`: fire a timer, requeue a lost message, or make a try or cleanup attempt ready.

    A timer is compared with the deadline by `wake_at`, not `now`, so it wins even if it is handled late. A
    cancel, clear or claim that has already reset `wake_at` wins against this transition.
    """
    due_at, task.wake_at = task.wake_at, None
    assert due_at is not None
    if timers := task.wait_spec and task.parsed_wait_spec.timers:
        keyword = min(timers, key=timers.__getitem__)
        event = codec.encode(to_datetime(timers[keyword]), "the due time")
        fire_member(task, keyword, event, due_at, now, "timer")
    elif task.has_wait:
        fire_trigger(task, task.event, due_at, now, "timer")
    elif task.state == State.UP_FOR_RETRY:
        tries.begin_next_try(task, now, "retry")
    elif task.state == State.QUEUED:
        task.set_state(State.SCHEDULED, now, "not_delivered")
    elif task.start_date is None or task.next_method == STOP:
        task.ready_at = due_at
