"""Transitions for a step in a slot: claim, completion, slot failure and release."""

from deferral.model.clock import SECOND, add_duration
from deferral.model.deadlines import Deadline, get_earliest_deadline
from deferral.model.outcomes import KillAttempt, Outcome, SlotFailure
from deferral.model.states import EXECUTION_TIMEOUT, ORPHANED, SENSOR_TIMEOUT, SHUTDOWN, STOP, State
from deferral.model.task import Task
from deferral.model.trace_state import TraceState, remove_wait
from deferral.model.transitions import cleanups, deferrals, stops, tries

# The minimum run time of a resume whose event preceded the deadline, and of a sensor's first poke.
MIN_STEP_DURATION = SECOND
# The number of consecutive slot failures after which a step is not rescheduled.
MAX_CRASHES = 3


def claim_step(task: Task, holder: int, now: int) -> None:
    """Assign the next step to `holder`, and start the try if this is its first step.

    Of concurrent claims, the first to lock the row wins. The new epoch invalidates earlier holders' reports.
    """
    # With increments alone, a row restored from a backup could reuse the epoch of a running step.
    task.epoch = max(task.epoch, now)
    task.set_holder(holder)
    task.wake_at = None
    if task.trace is not None:
        task.unsaved_trace = TraceState.loads(task.trace)._replace(wait_ended_at=task.ready_at).dumps()
        task.trace = remove_wait(task.trace)
    if task.next_method == STOP:
        return
    if task.start_date is None:
        task.start_date = now
        task.first_start_date = task.first_start_date or now
    if task.deadlines is not None and not task.is_final_step:
        heartbeat_due_at = add_duration(now, task.parsed_policy.heartbeat_timeout)
        task.update_deadline_state(heartbeat_due_at=heartbeat_due_at, fired_reason=None)
    task.set_state(State.RUNNING, now, task.pending_timeout_reason)


def get_step_deadline(task: Task, claimed_at: int) -> Deadline | None:
    """Return the deadline of a step, apart from that of its heartbeat.

    A resume's time waiting for a slot does not count against the execution and sensor deadlines.
    """
    if task.is_final_step or not (timestamps := task.try_deadlines):
        return None
    for reason in timestamps.keys() & {SENSOR_TIMEOUT, EXECUTION_TIMEOUT}:
        if task.next_method is not None:
            timestamps[reason] = claimed_at + max(timestamps[reason] - task.ready_at, MIN_STEP_DURATION)
        elif task.parsed_policy.is_sensor:
            timestamps[reason] = max(timestamps[reason], claimed_at + MIN_STEP_DURATION)
    return get_earliest_deadline(timestamps)


def record_step_outcome(task: Task, outcome: Outcome, kill_error: str | None, now: int) -> None:
    """Set `final_state` after the last `on_kill` attempt. `kill_error` is set if it failed permanently.

    `tries.record_outcome` resolves a race with a cancel or clear.
    """
    if kill_error is not None and not task.cleanup_state.is_abandoned:
        cleanups.save_outcome(task, outcome)
        cleanups.abandon_cleanup(task, kill_error, now)
    task.is_kill_pending = 0
    tries.record_outcome(task, outcome, now)


def complete_step(
    task: Task, outcome: Outcome, kill_error: str | None, cleanup_error: str | None, now: int
) -> None:
    """End the try after the step and its hooks. `cleanup_error` is set if `on_cleanup` failed.

    `tries.record_outcome` and `tries.finish_try` resolve a race with a cancel or clear.
    """
    record_step_outcome(task, outcome, kill_error, now)
    if cleanup_error is not None:
        cleanups.mark_incomplete(task, cleanup_error)
    tries.finish_try(task, now)


def record_kill_attempt(task: Task, outcome: Outcome, attempt: KillAttempt, now: int) -> None:
    """Record an `on_kill` attempt that deferred or failed.

    A pending cancel or clear takes effect only after the last attempt.
    """
    cleanups.save_outcome(task, outcome)
    task.crash_count = 0
    if attempt.deferral is None:
        cleanups.record_failure(task, str(attempt.error), now)
    else:
        deferrals.defer_cleanup(task, attempt.deferral, now)


def release_claim(task: Task, now: int) -> None:
    """Undo the claim of a step that never reached a slot, without consuming a retry.

    A cancel or clear that was requested after the claim wins: it is applied instead of rescheduling.
    """
    task.set_holder(None)
    if task.next_method == STOP:
        return
    if task.next_method is None:
        if task.first_start_date == task.start_date:
            task.first_start_date = None
        task.start_date = None
    if task.request is not None:
        # The requester observed this try as running.
        stops.apply_request(task, now, increment_try_number=True)
    elif task.start_date is None:
        tries.schedule_try(task, now, "not_delivered")
    else:
        task.set_state(State.SCHEDULED, now, "not_delivered")


def handle_start_failure(task: Task, cause: str, now: int) -> None:
    """Reschedule a step whose slot exited before reading it. Fail it after `MAX_CRASHES` exits.

    A pending cancel or clear wins against both the rescheduling and the failure.
    """
    if task.crash_count + 1 < MAX_CRASHES:
        task.crash_count += 1
        release_claim(task, now)
    else:
        failure = SlotFailure(f"{cause}; {MAX_CRASHES} consecutive slots exited before starting the step")
        handle_slot_failure(task, failure, now)


def handle_slot_failure(task: Task, failure: SlotFailure, now: int) -> None:
    """Handle the exit of a step's slot process. Pending hooks run in a stop step.

    An outcome that is already stored wins against the failure. Otherwise the stop reason is the first of: a
    pending cancel or clear, `failure.stop_reason`, the expired deadline of the try, and `orphaned`.
    """
    if task.final_state is None and task.next_method != STOP and task.cleanup_state.outcome is None:
        # A crash in a timeout step does not replace the timeout reason.
        timeout_reason = task.pending_timeout_reason if task.is_final_step else None
        reason = (
            task.request
            or failure.stop_reason
            or timeout_reason
            or task.deadline_state.fired_reason
            or ORPHANED
        )
        if reason in (ORPHANED, SHUTDOWN):
            task.error = tries.build_stop_error(reason, failure.cause)
        stops.begin_stop(task, reason, now)
        task.is_kill_pending = int(not failure.is_kill_complete)
        return
    if failure.is_kill_complete:
        task.is_kill_pending = 0
    task.crash_count += 1
    if failure.is_overdue and task.is_kill_pending:
        cleanups.save_outcome(task, Outcome())
        cleanups.record_failure(task, failure.cause, now, is_permanent=task.crash_count >= MAX_CRASHES)
    elif failure.is_overdue or task.crash_count >= MAX_CRASHES:
        _skip_hooks(task, failure.cause, now)
    else:
        stops.schedule_stop_step(task, now)


def skip_unloadable_step(task: Task, now: int) -> None:
    """End a try whose stop or timeout step needs a class that no scheduler has loaded."""
    if task.pending_timeout_reason is not None:
        task.is_kill_pending = 1
    _skip_hooks(task, f"no scheduler has loaded the class {task.operator}", now)


def abandon_pinned_try(task: Task, now: int) -> None:
    """End a try whose host has no scheduler. Its hooks do not run, so its cleanup is incomplete.

    A claim by that host wins if it locks the row first.
    """
    cause = f"no scheduler on the host {task.host} can run the next step"
    if task.is_regular_step:
        handle_slot_failure(task, SlotFailure(cause), now)
    elif task.pending_timeout_reason is not None:
        task.is_kill_pending = 1
    _skip_hooks(task, cause, now)


def _skip_hooks(task: Task, error: str, now: int) -> None:
    kill_error = error if task.is_kill_pending else None
    complete_step(task, Outcome(stop_reason=task.pending_timeout_reason), kill_error, error, now)


def orphan_task(task: Task, now: int) -> None:
    """Release the task from a holder whose lease has expired. A wait is left for another triggerer to claim.

    The holder's report wins if it commits first. Otherwise the new epoch invalidates it.
    """
    if task.is_in_slot:
        handle_slot_failure(task, SlotFailure("the step's scheduler died, or did not renew its lease"), now)
    else:
        task.set_holder(None)
