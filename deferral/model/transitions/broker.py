"""Transitions for a step that is dispatched through a broker. The task row remains authoritative."""

from collections.abc import Sequence

from deferral.model.clock import SECOND
from deferral.model.errors import TaskError
from deferral.model.outcomes import Outcome
from deferral.model.states import ORPHANED, State
from deferral.model.task import Task
from deferral.model.transitions import deferrals, stops, tries

SUPERSEDED = "superseded"
DELIVERED = "delivered"
MESSAGE_LOST = "message_lost"

# Detecting this many losses takes over six minutes, so a brief broker outage fails no task.
MAX_MESSAGE_LOSSES = 10

# Without other evidence, a message counts as lost after a timeout equal to the time that its step had already
# waited, within these bounds. Messages in a persistent backlog are thus resent with backoff.
_MIN_MESSAGE_TIMEOUT, _MAX_MESSAGE_TIMEOUT = 300 * SECOND, 3600 * SECOND
# Prevents a busy loop of redeliveries when the only idle worker has not loaded the step's class.
_REDELIVERY_DELAY = SECOND


def enqueue_task(task: Task, now: int) -> None:
    """Remove a ready step from its partition, without starting a try or changing `ready_at`.

    The new message wins against every earlier message for the task, whose epoch becomes stale.
    """
    task.set_holder(None)
    task.wake_at = now + min(max(now - task.ready_at, _MIN_MESSAGE_TIMEOUT), _MAX_MESSAGE_TIMEOUT)
    task.set_state(State.QUEUED, now)


def is_queued_at_epoch(task: Task, epoch: int) -> bool:
    """The fencing check: whether a message with `epoch` may still claim the task.

    Of duplicate deliveries, the first claim wins. A cancel or requeue that commits first wins against all.
    """
    return task.state == State.QUEUED and task.epoch == epoch


def requeue_task(task: Task, now: int) -> None:
    """Return the step to its partition for a new message, without consuming a retry.

    Against a worker's claim, the first commit wins: both require `is_queued_at_epoch`.
    """
    deferrals.wake_task(task, now)


def record_message_loss(task: Task, previous_loss_count: int, now: int) -> None:
    """Requeue a step whose message was lost, or fail its try at `MAX_MESSAGE_LOSSES`.

    A late delivery wins only if its claim commits before this transition.
    """
    task.set_state(State.QUEUED, now, MESSAGE_LOST)
    if previous_loss_count + 1 < MAX_MESSAGE_LOSSES:
        requeue_task(task, now)
        return
    error = TaskError(
        "MessageLost",
        f'{MAX_MESSAGE_LOSSES} consecutive messages to the queue "{task.queue}" reached no worker, although '
        "its workers had free capacity; check that the scheduler and the workers use the same broker and "
        "routing, and that nothing else consumes or purges the queue",
    ).dumps()
    if task.is_in_try:
        task.error = error
        stops.begin_stop(task, ORPHANED, now)
    else:
        tries.record_outcome(task, Outcome(State.FAILED, can_retry=True, error=error), now)
        tries.finish_try(task, now)


def reject_delivery(task: Task, now: int) -> None:
    """Requeue the step after `_REDELIVERY_DELAY`, for a worker that has loaded its class.

    The epoch is unchanged, so a duplicate delivery that is claimed during the delay wins.
    """
    task.wake_at = now + _REDELIVERY_DELAY


def get_delivery_status(history: Sequence[tuple[str, str | None]]) -> str | None:
    """Return a message's status from the later (state, reason) history entries, or None if in use."""
    if history and history[0][0] != State.RUNNING:
        return SUPERSEDED
    if len(history) < 2:
        return None
    return ORPHANED if history[1][1] == ORPHANED else DELIVERED
