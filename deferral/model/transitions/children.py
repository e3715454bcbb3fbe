"""Transitions of a parent whose child tasks have ended."""

from deferral.model.errors import TaskError
from deferral.model.states import CANCELLED, CLEARED, FAILURE_STATES
from deferral.model.task import Task
from deferral.model.transitions import cleanups, deferrals
from deferral.model.wait_spec import ChildStatus


def is_waiting_for(parent: Task, child: Task) -> bool:
    return parent.has_wait and parent.wait_id == child.parent_wait_id


def record_child_end(parent: Task, child: Task, now: int) -> None:
    """With `fail_fast`, a failed child fails the parent's try. A deadline before the child's end wins."""
    inherit_unconfirmed_stop(parent, child)
    if (
        child.state in FAILURE_STATES
        and is_waiting_for(parent, child)
        and not parent.parsed_wait_spec.needs_all
    ):
        cause = TaskError.loads(child.error)
        message = f"the child task {child.id} ({child.task_id}) ended as {child.state}"
        error = TaskError(
            "ChildTaskFailed", f"{message}: {cause}" if cause else message, cause.traceback if cause else ""
        )
        deferrals.fail_trigger(parent, error.dumps(), child.end_date or now, now)


def inherit_unconfirmed_stop(parent: Task, child: Task) -> None:
    """If a job of `child` may still be running, no retry or pending clear of `parent` may start another."""
    state = child.cleanup_state
    is_unconfirmed = state.has_lost_handle or (state.is_abandoned and not state.follows_step_error)
    if is_unconfirmed and parent.child_status and parent.wait_id == child.parent_wait_id:
        cleanups.mark_incomplete(parent, f"the stop of the child task {child.id} is not confirmed")
        parent.update_cleanup_state(has_lost_handle=True)
        if parent.request == CLEARED:
            parent.request = CANCELLED


def record_children_end(parent: Task, ended_at: int, now: int) -> None:
    """Resume the parent, or let the step that ends its try start. No child of it is active."""
    parent.child_status = ChildStatus.NONE
    if parent.has_wait:
        deferrals.fire_trigger(parent, parent.event, ended_at, now, "children")
