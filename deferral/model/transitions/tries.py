"""Transitions that begin and end a try, including the decision to retry."""

import dataclasses
import json
from collections.abc import Collection

from deferral.model.cleanup_state import IncompleteCleanup
from deferral.model.clock import add_duration, get_earliest_timestamp
from deferral.model.deadlines import Deadline, DeadlineState
from deferral.model.errors import TaskError
from deferral.model.outcomes import Outcome, build_timeout_error, get_outcome
from deferral.model.states import (
    CANCELLED,
    CLEARED,
    FINAL_STATES,
    MARKED,
    ORPHANED,
    RUN_TIMEOUT,
    SENSOR_TIMEOUT,
    SHUTDOWN,
    TRIGGER_FAILED,
    State,
)
from deferral.model.task import DownstreamStatus, Task
from deferral.model.transitions.trigger_rules import evaluate_trigger_rule, is_failure_handler


def submit_task(task: Task, now: int, run_deadline: int | None = None) -> None:
    """Schedule the first try of a new task, whose upstream tasks are counted."""
    if run_deadline is not None and not is_failure_handler(task):
        task.update_deadline_state(run_at=run_deadline)
    if task.parsed_policy.needs_deadline_state:
        task.update_deadline_state(total_at=task.parsed_policy.deadline_at)
    schedule_try(task, now, "submitted")


def schedule_try(task: Task, now: int, reason: str | None = None) -> None:
    """Set the state of an unstarted try from its trigger rule and `start_at`.

    A pending cancel wins, and so does the run's deadline. Both wait for the upstream tasks to end.
    """
    if task.request == CANCELLED:  # see `stops.mark_for_cancel`
        if not task.upstream_pending:
            abort_task(task, now)
        return
    run_at = None if task.deadlines is None else task.deadline_state.run_at
    if run_at is not None and run_at <= now and task.state == State.WAITING and reason is None:
        if not task.upstream_pending:
            time_out_unstarted(task, Deadline(run_at, RUN_TIMEOUT), now)
        return
    state = evaluate_trigger_rule(task)
    if reason is None and state == (State.SCHEDULED if task.state == State.QUEUED else task.state):
        return
    task.set_holder(None)
    task.wake_at = None
    if state in FINAL_STATES:
        if reason == CLEARED:  # otherwise the history would omit the clear
            task.set_state(State.WAITING, now, reason)
        finalize_task(task, state, now, "trigger_rule")
        return
    if state == State.SCHEDULED:
        task.ready_at = now
        if task.start_at is not None and task.start_at > now:
            task.wake_at = task.start_at
        if task.deadlines is not None:
            _start_queue_deadlines(task, task.wake_at or now)
    elif task.deadlines is not None:
        task.update_deadline_state(schedule_at=None)
    task.set_state(state, now, reason)


def _start_queue_deadlines(task: Task, ready_at: int) -> None:
    """A try whose claim is released becomes ready again, and keeps the deadlines of the first time."""
    state, policy = task.deadline_state, task.parsed_policy
    if state.schedule_at is None:
        task.update_deadline_state(schedule_at=add_duration(ready_at, policy.schedule_timeout))
    if not state.has_been_ready:
        total_at = get_earliest_timestamp(state.total_at, add_duration(ready_at, policy.total_timeout))
        task.update_deadline_state(
            has_been_ready=True, total_at=total_at, warn_at=add_duration(ready_at, policy.warn_after)
        )


def time_out_unstarted(task: Task, deadline: Deadline, now: int) -> None:
    """End a task that has no active try at `deadline`. The new epoch invalidates any queued message."""
    task.set_holder(None)
    task.error = TaskError.from_exception(
        build_timeout_error(deadline.reason), include_traceback=False
    ).dumps()
    task.timeout_reason, task.stop_reason, task.wake_at = deadline.reason, None, None
    task.trigger_timeout = deadline.timestamp  # only for the history entry
    finalize_task(task, State.TIMED_OUT, now, deadline.reason)
    task.trigger_timeout = None


def skip_downstream(task: Task, ids: Collection[int]) -> None:
    """Add to the downstream tasks that are skipped if this try succeeds."""
    task.skipped_downstream = json.dumps(sorted({*ids, *json.loads(task.skipped_downstream or "[]")}))


def reevaluate_trigger_rule(task: Task, now: int) -> None:
    """Apply the trigger rule after the upstream counts changed. A try that has already started wins."""
    if task.start_date is None and task.end_date is None:
        schedule_try(task, now)


def record_outcome(task: Task, outcome: Outcome, now: int, *, can_retry: bool = True) -> None:
    """Set `final_state`, the state in which the try ends and that `on_cleanup` reads.

    The first call wins, and a saved outcome wins against `outcome`. A pending clear wins against every
    outcome, and a pending cancel against every outcome except success.
    """
    if task.final_state is not None:
        return
    if (saved_outcome := task.cleanup_state.outcome) is not None:
        outcome = saved_outcome._replace(result=task.result, error=task.error)
    is_cancelled = task.request == CANCELLED and (
        outcome.state != State.SUCCESS or task.marked_state == State.SKIPPED
    )
    if task.request == CLEARED or is_cancelled:
        task.final_state = (
            State.SCHEDULED if task.request == CLEARED and can_retry else task.marked_state or State.ABORTED
        )
        task.stop_reason, task.result, task.error = task.request, None, None
        return
    if outcome.state is None:
        outcome = _get_stop_outcome(task, outcome.stop_reason or task.stop_reason or ORPHANED)
    task.result, task.error = outcome.result, outcome.error
    task.timeout_reason, task.stop_reason = outcome.timeout_reason, outcome.stop_reason
    can_retry = can_retry and outcome.can_retry and not task.cleanup_state.has_lost_handle
    is_retried = can_retry and _can_retry(task, now)
    task.final_state = State.UP_FOR_RETRY if is_retried else outcome.state


def _get_stop_outcome(task: Task, reason: str) -> Outcome:
    if reason in (ORPHANED, SHUTDOWN, TRIGGER_FAILED):
        error = task.error or build_stop_error(reason, "the step was stopped")
        return Outcome(State.FAILED, can_retry=True, error=error, stop_reason=reason)
    timeout_error = build_timeout_error(reason, task.parsed_policy.soft_fail)
    task_error = TaskError.from_exception(timeout_error, include_traceback=False)
    if (reported_error := TaskError.loads(task.error)) is not None:  # the stack of the step that was stopped
        task_error = dataclasses.replace(task_error, traceback=reported_error.traceback)
    return get_outcome(timeout_error, task_error, reason)._replace(stop_reason=reason)


def build_stop_error(reason: str, cause: str) -> str:
    if reason == SHUTDOWN:
        return TaskError("Shutdown", "the step exceeded its scheduler's drain timeout").dumps()
    return TaskError("Orphaned", cause).dumps()


def _get_retry_timestamp(task: Task, now: int) -> int:
    return add_duration(now, task.parsed_policy.get_retry_delay(task.retries_used))


def _can_retry(task: Task, now: int) -> bool:
    if task.retries_used >= task.parsed_policy.retries:
        return False
    if (deadline := task.task_deadline) is not None and deadline.timestamp <= now:
        return False
    sensor_deadline = task.try_deadlines.get(SENSOR_TIMEOUT)
    return sensor_deadline is None or _get_retry_timestamp(task, now) < sensor_deadline


def finish_try(task: Task, now: int) -> None:
    """End a try whose `final_state` is set and whose hooks have completed.

    A clear that was requested during the hooks wins against any `final_state`. A cancel wins only against a
    retry.
    """
    state = task.final_state
    assert state is not None
    task.set_holder(None)
    clear_deferral(task)
    task.next_method = task.next_kwargs = task.event = task.final_state = task.callback_key = None
    task.is_kill_pending = task.crash_count = 0
    # After an incomplete cleanup, `cleanups.reopen_cleanup` needs `attributes` and `cleanup`.
    if not task.cleanup_incomplete & IncompleteCleanup.CURRENT_TRY.value:
        task.attributes = task.cleanup = None
    if task.request == CLEARED:
        restart_task(task, now)
    elif state in FINAL_STATES:
        finalize_task(task, state, now, task.stop_reason or task.timeout_reason)
    elif task.request == CANCELLED:
        abort_task(task, now)
    else:
        task.wake_at = _get_retry_timestamp(task, now)
        task.retries_used += 1
        task.set_state(State.UP_FOR_RETRY, now, task.stop_reason or task.timeout_reason)


def clear_deferral(task: Task) -> None:
    task.trigger = task.trigger_arguments = task.signal = task.wake_at = task.wait_spec = None
    task.trigger_timeout = task.trigger_timeout_reason = task.timeout_at = None


def abort_task(task: Task, now: int) -> None:
    """End a cancelled task that has no active try. The new epoch invalidates any queued message."""
    task.set_holder(None)
    task.stop_reason, task.timeout_reason, task.wake_at = CANCELLED, None, None
    finalize_task(task, task.marked_state or State.ABORTED, now, CANCELLED)


def finalize_task(task: Task, state: str, now: int, reason: str | None) -> None:
    if task.marked_state == state:
        reason, task.error = MARKED, None
    else:
        task.marked_state = None
    task.end_date, task.request = now, None
    if task.downstream_status:
        task.downstream_status, task.ready_at = DownstreamStatus.PENDING, now
    task.set_state(state, now, reason)


def begin_next_try(task: Task, now: int, reason: str, *, increment_try_number: bool = True) -> None:
    task.try_number += increment_try_number
    task.wait_id += increment_try_number  # a step may have published the id of a wait that it never began
    task.start_date = task.end_date = task.request = task.stop_reason = task.timeout_reason = None
    task.result = task.error = task.progress = task.skipped_downstream = task.host = None
    if task.deadlines is not None:
        task.deadlines = task.deadline_state.reset_try().dumps()
    task.log_size = task.crash_count = 0
    # Both tries may use the same job name, so the hooks of the previous try must not run after this point.
    task.attributes = task.cleanup = None
    if task.cleanup_incomplete:
        task.cleanup_incomplete = IncompleteCleanup.UNREPEATABLE.value
    schedule_try(task, now, reason)


def restart_task(task: Task, now: int, *, increment_try_number: bool = True) -> None:
    """Begin a try after a clear, with the retry count and the deadlines reset.

    `deadline_at` still applies, and so does the run's deadline unless it has passed.
    """
    task.retries_used, task.first_start_date, task.overdue_at = 0, None, None
    if task.deadlines is not None:
        run_at = task.deadline_state.run_at
        task.deadlines = DeadlineState(
            run_at if (run_at or 0) > now else None, task.parsed_policy.deadline_at
        ).dumps()
    begin_next_try(task, now, CLEARED, increment_try_number=increment_try_number)
