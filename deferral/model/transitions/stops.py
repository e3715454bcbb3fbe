"""Transitions that stop a try. Every stop is a resume with a reserved method and a reason."""

from deferral.model.errors import Conflict
from deferral.model.states import CANCELLED, CLEARED, FINAL_STATES, STOP, State
from deferral.model.task import Task
from deferral.model.transitions import tries


def request_cancel(task: Task, now: int) -> None:
    """Request that the task end as `aborted`.

    The cancel loses to a final state that is already recorded, and to a running step that reports success. It
    wins against any other outcome, a deferral and a retry, and it replaces a pending clear.
    """
    if task.end_date is not None or (task.request == CANCELLED and task.is_in_try):
        return
    if task.final_state in FINAL_STATES and task.request != CLEARED:
        return
    task.request = CANCELLED
    apply_request(task, now)


def mark_task(task: Task, state: State, now: int) -> None:
    """End the task as `state`, after the same stop as a cancel's. An outcome that is being recorded wins."""
    if task.final_state in FINAL_STATES:
        raise Conflict(f"task {task.id} is ending as {task.final_state}; mark it once it has ended")
    task.marked_state = state
    if task.end_date is None:
        request_cancel(task, now)
    else:
        task.timeout_reason = task.stop_reason = task.result = None
        tries.finalize_task(task, state, now, None)


def mark_for_cancel(task: Task) -> None:
    """Mark a `waiting` task to end as `aborted` once its upstream tasks are final.

    The mark wins against the trigger rule, so the task never starts.
    """
    task.request = CANCELLED


def request_clear(task: Task, now: int, *, increment_try_number: bool = False) -> None:
    """Request a new try. With `increment_try_number`, even an unstarted try uses up its number.

    The clear wins against every outcome, including success, and replaces a pending cancel. It loses to a
    later cancel and to `cleanups.abandon_cleanup`. A second clear has no effect while the first is pending.
    """
    if task.request == CLEARED:
        return
    if task.end_date is not None:
        task.cleanup_incomplete = 0
    task.request, task.marked_state = CLEARED, None
    apply_request(task, now, increment_try_number=increment_try_number)


def apply_request(task: Task, now: int, *, increment_try_number: bool = False) -> None:
    """Apply the pending cancel or clear.

    A running step retains its claim, so `tries.record_outcome` resolves that race. Against a wait or an
    unclaimed resume the request wins, and the event is discarded.
    """
    assert task.request is not None
    if not task.is_in_try:
        if task.request == CANCELLED:
            tries.abort_task(task, now)
        else:
            is_try_used = task.start_date is not None or task.end_date is not None
            tries.restart_task(task, now, increment_try_number=increment_try_number or is_try_used)
    elif task.is_in_slot or task.next_method == STOP:
        # The epoch is unchanged, so that the running step's report is still accepted.
        if task.final_state is None:
            task.stop_reason = task.request
        task.set_state(State.ABORTING, now, task.request)
    else:
        begin_stop(task, task.request, now)


def begin_stop(task: Task, reason: str, now: int) -> None:
    """Schedule the stop step of a try that has no running step, with `on_kill` pending."""
    task.stop_reason, task.is_kill_pending, task.crash_count = reason, 1, 0
    schedule_stop_step(task, now)


def schedule_stop_step(task: Task, now: int, history_reason: str | None = None) -> None:
    """Make a stop step the next step. It wins against any unstored event or report, whose epoch is stale."""
    task.set_holder(None)
    tries.clear_deferral(task)
    if task.cleanup is not None:
        task.update_cleanup_state(resume_method=None)
    task.next_method, task.next_kwargs, task.event, task.ready_at = STOP, None, None, now
    task.set_state(State.ABORTING, now, history_reason or task.stop_reason)
