"""Transitions that repeat `on_kill` until it confirms the stop, or record that it did not.

Between attempts the task is `aborting` with no holder, and each attempt is a stop step. `final_state` is set
only after the last attempt, whose result determines whether a retry may start.
"""

from deferral.model.cleanup_state import IncompleteCleanup
from deferral.model.clock import MAX_TIMESTAMP, SECOND
from deferral.model.errors import Conflict
from deferral.model.outcomes import Outcome
from deferral.model.policy import compute_backoff
from deferral.model.states import (
    CLEANUP_FAILED,
    CLEARED,
    RETRY_CLEANUP,
    STEP_FAILED,
    STEP_SKIPPED,
    STOP,
    State,
)
from deferral.model.task import Task
from deferral.model.transitions import stops, tries

_MIN_ATTEMPT_DELAY, _MAX_ATTEMPT_DELAY = SECOND, 30 * SECOND
# After a step raises, the external job has often already ended, which makes its cancellation fail.
MAX_ATTEMPTS_AFTER_STEP_ERROR = 3
_CURRENT_TRY = IncompleteCleanup.CURRENT_TRY.value


def get_kill_reason(outcome: Outcome) -> str:
    """Return the `stop_reason` for `on_kill` after `outcome`."""
    return outcome.stop_reason or (STEP_SKIPPED if outcome.state == State.SKIPPED else STEP_FAILED)


def save_outcome(task: Task, outcome: Outcome) -> None:
    """Store `outcome` for `tries.record_outcome`, and mark `on_kill` as pending.

    The first saved outcome takes precedence over those of later stop steps.
    """
    task.is_kill_pending = 1
    if task.cleanup_state.reason is not None:
        return
    stop_reason = outcome.stop_reason or task.stop_reason
    reason = stop_reason or task.pending_timeout_reason or get_kill_reason(outcome)
    task.update_cleanup_state(reason=reason, outcome=outcome._replace(result=None, error=None))
    if task.final_state is None:
        task.stop_reason = task.stop_reason or outcome.stop_reason
        if outcome.state is not None:
            task.result, task.error = outcome.result, outcome.error


def start_cleanup_timeout(task: Task, now: int) -> int:
    """Return the cleanup deadline, which the first attempt that fails or defers sets.

    An existing deadline is preserved, including the expired one that `force_cancel` sets.
    """
    deadline = task.cleanup_state.deadline
    if deadline is None:
        deadline = min(now + task.parsed_policy.cleanup_timeout, MAX_TIMESTAMP)
        task.update_cleanup_state(deadline=deadline)
    return deadline


def record_failure(task: Task, error: str, now: int, *, is_permanent: bool = False) -> None:
    """Schedule the next `on_kill` attempt or, after the last one, the stop step for `on_cleanup`.

    If `now` equals the cleanup deadline, it counts as expired and no further attempt is scheduled.
    """
    deadline, state = start_cleanup_timeout(task, now), task.cleanup_state
    failure_count = state.failure_count + 1
    task.update_cleanup_state(failure_count=failure_count, error=error)
    stops.schedule_stop_step(task, now, CLEANUP_FAILED)
    is_exhausted = state.follows_step_error and failure_count >= MAX_ATTEMPTS_AFTER_STEP_ERROR
    if is_permanent or is_exhausted or now >= deadline:
        abandon_cleanup(task, error, now)
    else:
        delay = compute_backoff(_MIN_ATTEMPT_DELAY, state.failure_count, _MAX_ATTEMPT_DELAY)
        task.wake_at = min(now + delay, deadline)


def abandon_cleanup(task: Task, error: str, now: int) -> None:
    """End the `on_kill` attempts, and set `final_state`.

    The external job may still be running, so this suppresses a retry and a pending clear, unless the
    attempts followed an exception from the step. A later clear does start a new try.
    """
    mark_incomplete(task, error)
    task.update_cleanup_state(is_abandoned=True)
    task.is_kill_pending = task.crash_count = 0
    can_retry = task.cleanup_state.follows_step_error
    tries.record_outcome(task, Outcome(), now, can_retry=can_retry)
    if task.request == CLEARED and not can_retry:
        task.request = None


def mark_incomplete(task: Task, error: str) -> None:
    """Record a hook's failure. An `on_cleanup` error does not overwrite an abandoned `on_kill`'s error."""
    task.cleanup_incomplete |= _CURRENT_TRY
    if not task.cleanup_state.is_abandoned:
        task.update_cleanup_state(error=error)


def mark_unrepeatable(task: Task) -> None:
    """Record external work that may still be running, and that the hooks can no longer stop."""
    task.cleanup_incomplete |= IncompleteCleanup.UNREPEATABLE.value


def record_lost_handle(task: Task) -> None:
    """Record that a job's handle was lost. The job may still be running, so the try is not retried."""
    mark_unrepeatable(task)
    task.update_cleanup_state(has_lost_handle=True)


def force_cancel(task: Task, now: int) -> None:
    """Cancel, and allow no `on_kill` attempt after the running one or, if none has run, the first.

    A second call ends the task without running its hooks. A scheduler that has already claimed the stop step
    wins against both calls: that step runs to completion. So does a child task that is still active.
    """
    stops.request_cancel(task, now)
    if not task.is_in_try:
        return
    state = task.cleanup_state
    was_forced = state.deadline == 0
    task.update_cleanup_state(deadline=0)
    if task.is_in_slot or task.next_method != STOP:
        return
    error = state.error or "cancel(force=True) ended the cleanup"
    if task.is_kill_pending and (was_forced or state.deadline is not None):
        abandon_cleanup(task, error, now)
        stops.schedule_stop_step(task, now)
    if was_forced and not task.child_status:
        mark_incomplete(task, error)
        tries.record_outcome(task, Outcome(), now)
        tries.finish_try(task, now)


def reopen_cleanup(task: Task, now: int) -> None:
    """Run the hooks of a final task again, with a new `cleanup_timeout`. It ends in the same state.

    For an `aborting` task, it only skips the delay before the next attempt, so concurrent calls reopen the
    task once. A retry or clear that has begun a new try wins, and this raises `Conflict`.
    """
    if task.state == State.ABORTING:
        if task.next_cleanup_attempt is not None:
            task.wake_at, task.ready_at = None, now
        return
    if not task.cleanup_incomplete:
        raise Conflict(f"task {task.id} is {task.state} and its cleanup_incomplete is false")
    if not task.cleanup_incomplete & _CURRENT_TRY:
        raise Conflict(
            f"task {task.id} no longer has a handle on the work that it could not stop, such as the job of "
            "an earlier try; find that work in the task's log, and stop it manually"
        )
    if task.end_date is None:
        raise Conflict(f"task {task.id} is {task.state}; cancel it first, so that no new try starts")
    task.is_kill_pending = int(task.cleanup_state.is_abandoned)
    task.update_cleanup_state(deadline=None, failure_count=0, is_abandoned=False)
    task.cleanup_incomplete &= ~_CURRENT_TRY
    task.final_state, task.end_date, task.request = task.state, None, RETRY_CLEANUP
    stops.schedule_stop_step(task, now, RETRY_CLEANUP)
