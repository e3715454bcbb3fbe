"""The queue of pending calls of `on_overdue` and of listeners. `Transaction` adds the rows."""

import dataclasses
import json
import logging
from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from deferral.model.states import State
from deferral.model.stored_names import BUILTIN_CLASSES
from deferral.model.task import Task
from deferral.store import runs
from deferral.store.backends.base import BulkStatement, Connection, Row
from deferral.store.expressions import ONE, is_in
from deferral.store.schema import CALLBACK, LISTENER, PROCESS, STAGED_CHUNK, STAGED_SUBMIT, TASK
from deferral.store.transaction import SELECT_TASKS, Transaction

log = logging.getLogger("deferral.scheduler")

# A callback is not called again after this many attempts.
MAX_ATTEMPTS = 3


class Callback(NamedTuple):
    id: int
    task: Task  # for a listener, as of the event
    attempt_number: int
    listener_key: str | None  # None for `on_overdue`
    details: dict[str, Any]  # the event's `reason`, or its `run`, `state` and `counts`


class Claimer(NamedTuple):
    holder: int
    names: Collection[str]  # its loaded classes and listener keys
    queues: Collection[str]  # empty for all. A listener's call ignores them
    running_ids: Collection[int]


_IS_CLAIMABLE = (CALLBACK.c.holder == sa.bindparam("claimer")) | ~sa.exists().where(
    PROCESS.c.id == CALLBACK.c.holder
)
_IS_QUEUE_SERVED = sa.bindparam("serves_all_queues", type_=sa.Boolean) | is_in(CALLBACK.c.queue, "queues")
_SELECT_READY_IDS = (
    sa.select(CALLBACK.c.id)
    .where(_IS_CLAIMABLE, CALLBACK.c.ready_at <= sa.bindparam("now"), ~is_in(CALLBACK.c.id, "running_ids"))
    .where(is_in(CALLBACK.c.operator, "names"), CALLBACK.c.details.is_not(None) | _IS_QUEUE_SERVED)
    .order_by(CALLBACK.c.ready_at, CALLBACK.c.id)
    .limit(sa.bindparam("limit"))
)
_LOCK_CALLBACKS = _SELECT_READY_IDS.add_columns(
    *CALLBACK.c["task", "attempt_count", "operator", "details"]
).with_for_update(skip_locked=True, of=CALLBACK)
_CLAIM_CALLBACKS = (
    CALLBACK.update()
    .where(is_in(CALLBACK.c.id, "ids"))
    .values(holder=sa.bindparam("claimer"), attempt_count=CALLBACK.c.attempt_count + 1)
)
_POSTPONE_CALLBACKS = BulkStatement("update", CALLBACK, ("id", "holder", "ready_at"))
_DELETE_CALLBACKS = CALLBACK.delete().where(is_in(CALLBACK.c.id, "ids"))
_DELETE_HELD_CALLBACKS = _DELETE_CALLBACKS.where(CALLBACK.c.holder == sa.bindparam("claimer"))
_LOCK_DUPLICATE_IDS = (
    sa.select(CALLBACK.c.id)
    .where(CALLBACK.c.operator == sa.bindparam("key"), CALLBACK.c.details == sa.bindparam("text"))
    .where(CALLBACK.c.attempt_count == 0)
    .with_for_update(skip_locked=True)
)
_SELECT_STAGED_CHUNK = (
    sa.select(STAGED_CHUNK.c.id)
    .join_from(STAGED_SUBMIT, STAGED_CHUNK, STAGED_CHUNK.c.submit == STAGED_SUBMIT.c.id)
    .where(STAGED_SUBMIT.c.run == sa.bindparam("name"), STAGED_SUBMIT.c.first_id.is_not(None))
    .limit(ONE)
)
_SELECT_TASKS = SELECT_TASKS.where(is_in(TASK.c.id, "ids"))
_UPSERT_LISTENERS = BulkStatement("upsert", LISTENER, ("key", "renewed_at"))
_DELETE_LISTENERS = (
    LISTENER.delete().where(LISTENER.c.renewed_at < sa.bindparam("before")).returning(LISTENER.c.key)
)
_DELETE_LISTENER_CALLS = CALLBACK.delete().where(is_in(CALLBACK.c.operator, "keys"))


def _fetch_ready_rows(
    connection: Connection, statement: sa.Executable, claimer: Claimer, now: int, limit: int
) -> list[Row]:
    return connection.fetch_all(
        statement,
        claimer=claimer.holder,
        now=now,
        names=[*claimer.names, *BUILTIN_CLASSES],
        serves_all_queues=not claimer.queues,
        queues=[*claimer.queues],
        running_ids=[*claimer.running_ids],
        limit=limit,
    )


def has_ready_callback(connection: Connection, claimer: Claimer, now: int) -> bool:
    return bool(_fetch_ready_rows(connection, _SELECT_READY_IDS, claimer, now, 1))


def claim_callbacks(transaction: Transaction, claimer: Claimer, limit: int) -> tuple[list[Callback], bool]:
    """Return the claimed callbacks, and whether more may be ready."""
    connection = transaction.connection
    rows = _fetch_ready_rows(connection, _LOCK_CALLBACKS, claimer, transaction.now, limit)
    if not rows:
        return [], False
    tasks = {row[0]: Task(*row) for row in connection.fetch_all(_SELECT_TASKS, ids=[row[1] for row in rows])}
    claims: list[Callback] = []
    obsolete_ids = {row[0] for row in rows}
    duplicate_ids: set[int] = set()
    for id, task_id, attempt_count, key, text in rows:
        if attempt_count >= MAX_ATTEMPTS:
            log.warning("task %d: discarding the callback %s after %d attempts", task_id, key, attempt_count)
            continue
        if task_id not in tasks or id in duplicate_ids:
            continue
        details = json.loads(text or "{}")
        if "run" in details:
            if _is_run_active(connection, details["run"]):
                continue
            # Every transaction that ended one of the run's tasks has committed, and this call stands for all.
            duplicate_ids.update(connection.fetch_column(_LOCK_DUPLICATE_IDS, key=key, text=text))
            details["state"], details["counts"], _ = runs.get_run_status(connection, details["run"])
            if details["state"] == State.RUNNING:  # a task was just cleared, and its end adds another row
                continue
        task = dataclasses.replace(tasks[task_id], **details.pop("task", {}))
        claims.append(Callback(id, task, attempt_count + 1, None if text is None else key, details))
    claimed_ids = [claim.id for claim in claims]
    if claimed_ids:
        connection.execute(_CLAIM_CALLBACKS, claimer=claimer.holder, ids=claimed_ids)
    if unclaimed_ids := [*(obsolete_ids | duplicate_ids).difference(claimed_ids)]:
        connection.execute(_DELETE_CALLBACKS, ids=unclaimed_ids)
    return claims, len(rows) == limit


def _is_run_active(connection: Connection, name: str) -> bool:
    """The transaction that ends a task cannot decide this, since a concurrent one may end the only other."""
    has_active_task = runs.find_active_task(connection, name) is not None
    return has_active_task or bool(connection.fetch_all(_SELECT_STAGED_CHUNK, name=name))


def delete_callbacks(transaction: Transaction, ids: list[int], holder: int) -> None:
    """Delete only the rows of `holder`, since SQLite reuses the id of a row that a prune has deleted."""
    if ids:
        transaction.connection.execute(_DELETE_HELD_CALLBACKS, ids=ids, claimer=holder)


def postpone_callbacks(transaction: Transaction, delays: dict[int, int]) -> None:
    """Release each callback, by id, for another attempt after its delay."""
    transaction.queue_rows(
        _POSTPONE_CALLBACKS, [(id, None, transaction.now + delay) for id, delay in delays.items()]
    )


def register_listeners(transaction: Transaction, keys: Collection[str]) -> None:
    transaction.queue_rows(_UPSERT_LISTENERS, [(key, transaction.now) for key in sorted(keys)])
    transaction.notification.has_service_changes = True  # so that every service refreshes its cache


def remove_listeners(transaction: Transaction, renewed_before: int) -> list[str]:
    """Delete the listeners that no service has renewed, with their pending calls. Return their keys."""
    keys = transaction.connection.fetch_column(_DELETE_LISTENERS, before=renewed_before)
    transaction.connection.execute(_DELETE_LISTENER_CALLS, keys=keys)
    transaction.notification.has_service_changes = True
    return keys
