"""Queries for the active tasks that no live service can advance."""

from collections.abc import Collection

import sqlalchemy as sa

from deferral.model.states import State
from deferral.store.backends.base import Connection
from deferral.store.expressions import Expression, Select
from deferral.store.scheduling import select_distinct_values
from deferral.store.schema import TASK


def list_holders(connection: Connection) -> list[int]:
    return connection.fetch_column(_select_values(TASK.c.holder))


def list_partition_keys(connection: Connection) -> list[str]:
    return connection.fetch_column(_select_values(TASK.c.partition_key))


def _select_values(column: Expression) -> Select:
    values = select_distinct_values(column)
    return sa.select(values).where(values.c.value.is_not(None))


def find_active_tasks(connection: Connection, limit: int) -> tuple[int, list[int]]:
    """Return the number of active tasks, and the lowest `limit` ids."""
    return _find_tasks(
        connection, [TASK.c.state == state.value for state in State if not state.is_final], limit
    )


def find_unserved_tasks(
    connection: Connection,
    holders: Collection[int],
    partition_keys: Collection[str],
    broker_queues: Collection[str],
    limit: int,
) -> tuple[int, list[int]]:
    """Return the number of tasks that match any of the collections, and the lowest `limit` ids."""
    is_queued = (TASK.c.state == State.QUEUED.value) & TASK.c.partition_key.is_(None)
    conditions = [
        *(TASK.c.holder == holder for holder in holders),
        *(TASK.c.partition_key == key for key in partition_keys),
        *(is_queued & (TASK.c.queue == queue) for queue in broker_queues),
    ]
    return _find_tasks(connection, conditions, limit)


def _find_tasks(connection: Connection, conditions: list[Expression], limit: int) -> tuple[int, list[int]]:
    """`conditions` are disjoint. Each is a separate query, because an OR could not use their indexes."""
    task_count = 0
    ids: set[int] = set()
    for condition in conditions:
        # `id + 0` prevents the planner from scanning the primary key to satisfy the ORDER BY.
        statement = sa.select(TASK.c.id, sa.func.count().over()).where(condition)
        rows = connection.fetch_all(statement.order_by(TASK.c.id + 0).limit(limit))
        task_count += rows[0][1] if rows else 0
        ids.update(id for id, _ in rows)
    return task_count, sorted(ids)[:limit]
