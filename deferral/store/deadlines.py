"""Clients' requests that move the deadlines of one task."""

from collections.abc import Callable

from deferral.model import encryption
from deferral.model.clock import to_timestamp
from deferral.model.errors import Conflict
from deferral.model.task import Task
from deferral.model.transitions import timeouts
from deferral.store.transaction import Transaction


def extend_deadline(
    transaction: Transaction, id: int, duration: int, reason: str | None, get_timestamp: Callable[[], int]
) -> Task:
    """The clock is read once the lock is held, since the deadline may pass during the wait for it."""
    task = transaction.lock_task(id)
    timeouts.extend_deadline(task, duration, reason, get_timestamp())
    if task.has_wait and task.event is not None and task.wake_at is None and task.wait_spec is None:
        # Rows of revision 0001 have no `wake_at` for a timer that was set for after the deadline.
        task.wake_at = to_timestamp(encryption.load_value(task.event), "the timer")
    return task


def record_heartbeat(transaction: Transaction, id: int) -> Task:
    task = transaction.lock_task(id)
    if not task.is_in_try:
        raise Conflict(f"task {id} is {task.state}, so it has no try that could take a heartbeat")
    timeouts.record_heartbeat(task, transaction.now)
    return task
