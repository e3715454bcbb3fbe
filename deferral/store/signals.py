"""Signals. Sending one and beginning a wait both hold the task's lock, so no signal is lost in a race."""

import functools
import operator
from typing import Literal, NamedTuple

import sqlalchemy as sa

from deferral.model.errors import Conflict, TaskNotFound
from deferral.model.states import CLEARED, State
from deferral.model.task import Task
from deferral.model.transitions import deferrals
from deferral.store.backends.base import BulkStatement, Connection, Row
from deferral.store.batching import SHORT_DELAY_SECONDS, split_batches, write_throttled
from deferral.store.database import Database
from deferral.store.expressions import Select, is_in, unpack_json_rows
from deferral.store.schema import SIGNAL, SIGNAL_KEY, TASK
from deferral.store.transaction import Transaction

type SignalStatus = Literal["delivered", "buffered", "duplicate"]
type SignalResult = SignalStatus | Conflict

MAX_BATCH_SIGNALS = 250
# The size of a transaction is the length of its payloads, plus a fixed equivalent for each signal's rows.
_ROW_SIZE = 4096
_MAX_BATCH_SIZE = MAX_BATCH_SIGNALS * _ROW_SIZE

_INSERT_SIGNAL = BulkStatement("insert", SIGNAL, ("task", "at", "name", "payload", "try_number", "wait_id"))
_INSERT_KEY = BulkStatement("insert", SIGNAL_KEY, ("task", "name", "key"))
_SELECT_TASK_IDS = sa.select(TASK.c.id).where(is_in(TASK.c.id, "ids"))
_SELECT_SIGNALS = (
    sa.select(*SIGNAL.c["id", "task", "name", "at", "payload", "try_number", "wait_id"])
    .where(is_in(SIGNAL.c.task, "ids"))
    .order_by(SIGNAL.c.id)
)
_DELETE_BY_IDS = SIGNAL.delete().where(is_in(SIGNAL.c.id, "ids"))
_DELETE_BY_TASKS = SIGNAL.delete().where(is_in(SIGNAL.c.task, "ids"))


class Signal(NamedTuple):
    name: str
    payload: str | None  # in its stored form
    try_number: int | None = None
    wait_id: int | None = None
    idempotency_key: str | None = None


def send_signal(transaction: Transaction, id: int, signal: Signal) -> SignalStatus:
    """Raises `Conflict` if the try or the wait that `signal` belongs to can no longer use it."""
    transaction.lock_task(id)
    (result,) = _send_batch([(id, signal)], transaction)
    if isinstance(result, Conflict):
        raise result
    return result


def send_signals(database: Database, signals: list[tuple[int, Signal]]) -> list[SignalResult]:
    """Send (task id, signal) pairs in order, in short transactions. An unknown id raises before the first.

    PostgreSQL needs short transactions too, since a service cannot expire the deadline of a locked task.
    """
    sizes = ((index, _ROW_SIZE + len(signal.payload or "")) for index, (_, signal) in enumerate(signals))
    batches = [[signals[index] for index in batch] for batch in split_batches(sizes, _MAX_BATCH_SIZE)]
    for batch in batches:
        database.run_query(functools.partial(_require_tasks, [id for id, _ in batch]))
    results: list[SignalResult] = []
    for batch in batches:
        needs_delay = database.backend.name == "sqlite" and batch is not batches[-1]
        delay_seconds = SHORT_DELAY_SECONDS if needs_delay else 0
        results += write_throttled(database, functools.partial(_send_batch, batch), "client", delay_seconds)
    return results


def _require_tasks(ids: list[int], connection: Connection) -> None:
    if missing_ids := set(ids).difference(connection.fetch_column(_SELECT_TASK_IDS, ids=ids)):
        raise TaskNotFound(f"there is no task {min(missing_ids)}, so no signal was sent")


def _send_batch(signals: list[tuple[int, Signal]], transaction: Transaction) -> list[SignalResult]:
    transaction.lock_tasks({id for id, _ in signals})
    keys = [(id, signal.name, signal.idempotency_key) for id, signal in signals]
    used_keys = _find_used_keys(transaction.connection, [key for key in keys if key[-1] is not None])
    results: list[SignalResult] = []
    for (id, signal), key in zip(signals, keys, strict=True):
        if key in used_keys:
            results.append("duplicate")
            continue
        try:
            results.append(_deliver_or_buffer(transaction, id, signal))
        except Conflict as conflict:
            results.append(conflict.with_traceback(None))  # the traceback would retain the transaction
            continue
        if signal.idempotency_key is not None:
            used_keys.add(key)
            transaction.queue_rows(_INSERT_KEY, [key])
    return results


def _find_used_keys(connection: Connection, keys: list[Row]) -> set[Row]:
    return set(connection.fetch_all(_build_key_query(connection.backend.name), keys=keys) if keys else ())


@functools.cache
def _build_key_query(backend_name: str) -> Select:
    """A scalar subquery is one index lookup per key, whereas a join may be planned as a scan of the table."""
    key = unpack_json_rows(backend_name, "keys", sa.BigInteger(), sa.Text(), sa.Text())
    match = sa.select(SIGNAL_KEY.c.task).where(*map(operator.eq, SIGNAL_KEY.c, key, strict=True))
    return sa.select(*key).where(match.scalar_subquery().is_not(None))


def _deliver_or_buffer(transaction: Transaction, id: int, signal: Signal) -> SignalStatus:
    """It changes nothing if it raises `Conflict`, so the transaction can continue."""
    if (task := transaction.tasks.get(id)) is None:
        raise Conflict(f"task {id} has ended and was pruned, so it cannot accept a signal")
    try_number, wait_id, now = _get_target_try(task, signal), signal.wait_id, transaction.now
    is_awaited = _can_resolve_wait(task, signal.name, try_number, wait_id, now)
    if is_awaited and deferrals.deliver_signal(task, signal.name, signal.payload, now, now):
        return "delivered"
    if wait_id is not None and (wait_id != task.wait_id + 1 or task.state == State.UP_FOR_RETRY):
        raise Conflict(f'task {id} is not waiting for the signal "{signal.name}" with wait_id {wait_id}')
    transaction.queue_rows(_INSERT_SIGNAL, [(id, now, signal.name, signal.payload, try_number, wait_id)])
    return "buffered"


def _can_resolve_wait(task: Task, name: str, try_number: int, wait_id: int | None, sent_at: int) -> bool:
    is_addressed = (
        name in task.signal_names and task.try_number == try_number and wait_id in (None, task.wait_id)
    )
    return is_addressed and deferrals.is_before_deadline(task, sent_at)


def _get_target_try(task: Task, signal: Signal) -> int:
    if task.end_date is not None:
        raise Conflict(f"task {task.id} has already ended as {task.state}, so it cannot accept a signal")
    is_between_tries = not task.is_in_try and (task.try_number > 1 or task.state == State.UP_FOR_RETRY)
    # The `on_kill` of a cleared try may still wait for a signal.
    is_being_cleared = (
        task.request == CLEARED and signal.name not in task.signal_names and signal.wait_id is None
    )
    try_number = task.try_number + (task.state == State.UP_FOR_RETRY)
    next_try_number = try_number + (task.request == CLEARED)
    if signal.try_number is None and (is_between_tries or is_being_cleared):
        raise Conflict(
            f"try {next_try_number - 1} of task {task.id} has ended and the next has not begun, so the "
            f"signal was not delivered; pass try_number={next_try_number} if it is meant for the next try"
        )
    if signal.try_number not in (None, try_number, next_try_number):
        raise Conflict(
            f"task {task.id} accepts signals only for try {try_number}, not try_number {signal.try_number}"
        )
    return signal.try_number or try_number


def deliver_buffered_signals(transaction: Transaction, waiting_tasks: list[Task]) -> None:
    """Resolve new waits that have a buffered signal, and delete the unused signals of earlier tries."""
    rows = transaction.connection.fetch_all(_SELECT_SIGNALS, ids=[task.id for task in waiting_tasks])
    obsolete_ids = []
    for signal_id, id, name, sent_at, payload, try_number, wait_id in rows:
        task = transaction.tasks[id]
        if try_number < task.try_number:
            obsolete_ids.append(signal_id)
        elif _can_resolve_wait(task, name, try_number, wait_id, sent_at):
            # It arrives as the wait begins, unless an outage delayed the wait's commit past its deadline.
            began_before_deadline = deferrals.is_before_deadline(task, task.ready_at)
            arrived_at = max(sent_at, task.ready_at) if began_before_deadline else sent_at
            if deferrals.deliver_signal(task, name, payload, arrived_at, transaction.now):
                obsolete_ids.append(signal_id)
    if obsolete_ids:
        transaction.connection.execute(_DELETE_BY_IDS, ids=obsolete_ids)


def discard_signals(transaction: Transaction, ids: list[int]) -> None:
    transaction.connection.execute(_DELETE_BY_TASKS, ids=ids)
