"""Queries for steps that are queued in a message broker."""

from collections import defaultdict
from typing import NamedTuple

import sqlalchemy as sa

from deferral.model.states import EXTENDED_SUFFIX
from deferral.model.task import Task
from deferral.model.transitions.broker import MESSAGE_LOST
from deferral.store.backends.base import Connection
from deferral.store.expressions import is_in
from deferral.store.schema import HISTORY, TASK

# Two transitions, and any extensions between them.
_MAX_SCANNED_ENTRIES = 50

_SELECT_QUEUED_STEPS = sa.select(
    *TASK.c["id", "epoch", "queue"], sa.case((TASK.c.occupied_pool.is_(None), TASK.c.pool)), TASK.c.ready_at
).where(TASK.c.state == "queued")
_SELECT_HISTORY_RANGE = (
    sa.select(*HISTORY.c["task", "state", "reason"])
    .where(is_in(HISTORY.c.task, "ids"))
    .where(HISTORY.c.version.between(sa.bindparam("min_version"), sa.bindparam("max_version")))
    .order_by(HISTORY.c.task, HISTORY.c.version)
)


class QueuedStep(NamedTuple):
    id: int
    epoch: int
    queue: str
    pool: str | None  # None if the task already occupies a slot of its pool
    ready_at: int

    @classmethod
    def from_task(cls, task: Task) -> QueuedStep:
        return cls(task.id, task.epoch, task.queue, None if task.is_in_try else task.pool, task.ready_at)


def list_queued_steps(connection: Connection) -> list[QueuedStep]:
    """Unpaginated, since schedulers limit the number of queued steps regardless of the backlog."""
    return [QueuedStep(*row) for row in connection.fetch_all(_SELECT_QUEUED_STEPS)]


def get_later_history(
    connection: Connection, entries: list[tuple[int, int]]
) -> dict[tuple[int, int], list[tuple[str, str | None]]]:
    """Return (state, reason) for up to two history entries after each unpruned (task, version)."""
    ids_by_version: defaultdict[int, list[int]] = defaultdict(list)
    for id, version in entries:
        ids_by_version[version].append(id)
    histories: defaultdict[tuple[int, int], list[tuple[str, str | None]]] = defaultdict(list)
    for version, ids in ids_by_version.items():
        rows = connection.fetch_all(
            _SELECT_HISTORY_RANGE, ids=ids, min_version=version, max_version=version + _MAX_SCANNED_ENTRIES
        )
        for id, state, reason in rows:
            if not (reason or "").endswith(EXTENDED_SUFFIX):
                histories[id, version].append((state, reason))
    return {entry: history[1:3] for entry, history in histories.items()}


def count_message_losses(connection: Connection, task_id: int) -> int:
    """Count the confirmed losses since the task was last in a state other than `scheduled` or `queued`."""
    last_version = sa.select(sa.func.coalesce(sa.func.max(HISTORY.c.version), 0)).where(
        HISTORY.c.task == task_id, HISTORY.c.state != "scheduled", HISTORY.c.state != "queued"
    )
    statement = sa.select(sa.func.count()).where(
        HISTORY.c.task == task_id,
        HISTORY.c.reason == MESSAGE_LOST,
        HISTORY.c.version > last_version.scalar_subquery(),
    )
    return int(connection.fetch_scalar(statement))
