"""Read-only queries for clients, monitoring and the web API. None of them acquires a lock."""

import functools
from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa

from deferral.model.errors import TaskNotFound
from deferral.model.partitions import Partition, parse_partition_key
from deferral.model.states import FAILURE_STATES, State
from deferral.model.task import Task
from deferral.store.backends.base import Connection, Row
from deferral.store.expressions import ZERO, Expression, Select, is_in
from deferral.store.scheduling import OCCUPIED_SLOT_COUNT
from deferral.store.schema import EDGE, HISTORY, POOL, SUBSCRIBER, TASK
from deferral.store.subscriptions import IS_PRINCIPAL_ROW, has_subscriber
from deferral.store.transaction import SELECT_TASKS, TASK_FIELDS

MAX_ID = 2**63 - 1


class HistoryRecord(NamedTuple):
    version: int
    at: int
    state: str
    try_number: int
    next_method: str | None
    reason: str | None
    actor: str
    deadline: int | None


class RelatedTasks(NamedTuple):
    total_count: int
    visible_rows: list[Row]  # (id, task_id, state), up to the limit


class Backlog(NamedTuple):
    partition: Partition
    size: int
    min_ready_at: int


def _select_tasks_without(*omitted_fields: str) -> Select:
    """An omitted column is NULL, or an empty string if it is not nullable."""
    placeholders = {name: sa.null() if TASK.c[name].nullable else sa.literal("") for name in omitted_fields}
    return sa.select(*(placeholders.get(name, TASK.c[name]).label(name) for name in TASK_FIELDS))


# Clients never display the saved state of an operator.
_PRIVATE_FIELDS = ("attributes", "next_kwargs", "event", "callback_key")
SELECT_DETAILS = _select_tasks_without(*_PRIVATE_FIELDS)
_SELECT_SUMMARIES = _select_tasks_without(
    *_PRIVATE_FIELDS, "arguments", "result", "notes", "trigger_arguments"
)
_SELECT_TASK = SELECT_DETAILS.where(TASK.c.id == sa.bindparam("id"))
_SELECT_IDS = sa.select(TASK.c.id)
_SELECT_LABELS = sa.select(*TASK.c["id", "task_id", "state"])
_SELECT_ACTIVE_IDS = sa.select(TASK.c.id).where(is_in(TASK.c.id, "ids"), TASK.c.end_date.is_(None))
_SELECT_HISTORY = (
    sa.select(*HISTORY.c[HistoryRecord._fields])
    .where(HISTORY.c.task == sa.bindparam("id"), HISTORY.c.version > sa.bindparam("after"))
    .order_by(HISTORY.c.version)
)
_SELECT_UPSTREAM_IDS = sa.select(EDGE.c.upstream).where(EDGE.c.task == sa.bindparam("id"))
_SELECT_DOWNSTREAM_IDS = sa.select(EDGE.c.task).where(EDGE.c.upstream == sa.bindparam("id"))

# The filters that have an index, most selective first: its leading columns' values, and its task id column.
_INDEXES: dict[str, tuple[dict[Expression, Expression], Expression]] = {
    "parent_id": ({TASK.c.parent_id: sa.bindparam("parent_id")}, TASK.c.id),
    "run": ({TASK.c.run: sa.bindparam("run")}, TASK.c.id),
    "owner": (
        {SUBSCRIBER.c.principal: sa.bindparam("owner"), SUBSCRIBER.c.tab: sa.literal("")},
        SUBSCRIBER.c.task,
    ),
    "states": ({TASK.c.state: sa.bindparam("state")}, TASK.c.id),
}
# The remaining filters are evaluated per row. They are written so that the planner cannot use their indexes.
_FILTERS: dict[str, Expression] = {
    "owner": has_subscriber(TASK.c.id, sa.bindparam("owner")),
    "states": is_in(TASK.c.state + "", "states"),
    **{name: TASK.c[name] == sa.bindparam(name) for name in ("task_id", "queue", "pool", "key")},
    "run": TASK.c.run + "" == sa.bindparam("run"),
    "since": TASK.c.end_date.is_(None) | (TASK.c.end_date >= sa.bindparam("since")),
    "overdue": TASK.c.overdue_at.is_not(None) == sa.bindparam("overdue", type_=sa.Boolean),
    # A literal, since a bound parameter would not match the partial index.
    "cleanup_incomplete": TASK.c.cleanup_incomplete > ZERO,
    "cleanup_complete": TASK.c.cleanup_incomplete == ZERO,
    "ids": is_in(TASK.c.id, "ids"),
}


def get_task(connection: Connection, id: int) -> Task:
    for row in connection.fetch_all(_SELECT_TASK, id=id):
        return Task(*row)
    raise TaskNotFound(f"there is no task {id}")


def is_task_visible(connection: Connection, id: int, principal: str | None) -> bool:
    statement = sa.select(TASK.c.id).where(TASK.c.id == id)
    return bool(connection.fetch_all(_filter_by_subscriber(statement, principal)))


def _filter_by_subscriber(statement: Select, principal: str | None) -> Select:
    if principal is None:
        return statement
    return statement.where(has_subscriber(TASK.c.id, sa.literal(principal)))


def list_tasks(
    connection: Connection,
    filters: dict[str, Any],
    limit: int | None,
    newest_first: bool,
    *,
    is_summary: bool = False,
) -> list[Task]:
    """Return the tasks that match every filter that is not None, between the ids `after` and `before`.

    `states` is a list alternative to `state`. `is_summary` omits arguments, results and notes.
    """
    columns = _SELECT_SUMMARIES if is_summary else SELECT_DETAILS
    return [Task(*row) for row in _list_rows(connection, columns, filters, limit, newest_first)]


def list_newest_ids(connection: Connection, filters: dict[str, Any], limit: int) -> list[int]:
    """Like `list_tasks`, in descending order."""
    return [id for (id,) in _list_rows(connection, _SELECT_IDS, filters, limit, newest_first=True)]


def _list_rows(
    connection: Connection, columns: Select, filters: dict[str, Any], limit: int | None, newest_first: bool
) -> list[Row]:
    values = {name: value for name, value in filters.items() if value is not None}
    id_range = {"after": values.pop("after", 0), "before": values.pop("before", MAX_ID)}
    if "state" in values:
        values["states"] = [values.pop("state")]
    if values.get("cleanup_incomplete") is False:
        values["cleanup_complete"] = values.pop("cleanup_incomplete")
    index = next((name for name in _INDEXES if name in values), None)
    row_filters = tuple(sorted(values.keys() - {index}))
    statement = _build_list_query(connection.backend.name, columns, index, row_filters, newest_first)
    # One query per state, since only then is the index in id order. A task may appear in two results.
    rows = {
        row[0]: row
        for state in (values["states"] if index == "states" else [None])
        for row in connection.fetch_all(
            statement, state=state, limit=MAX_ID if limit is None else limit, **id_range, **values
        )
    }
    return [rows[id] for id in sorted(rows, reverse=newest_first)[:limit]]


@functools.lru_cache(256)
def _build_list_query(
    backend_name: str, statement: Select, index: str | None, row_filters: tuple[str, ...], newest_first: bool
) -> Select:
    """Scan the index for the filter `index`, or else the primary key, from `after` to `before`."""
    if index == "owner" and statement is _SELECT_IDS and not row_filters:
        statement = sa.select(SUBSCRIBER.c.task)
    elif index == "owner":
        statement = statement.join_from(TASK, SUBSCRIBER, SUBSCRIBER.c.task == TASK.c.id)
    prefix, id = ({}, TASK.c.id) if index is None else _INDEXES[index]
    after, before = sa.bindparam("after", type_=sa.BigInteger), sa.bindparam("before", type_=sa.BigInteger)
    if backend_name == "sqlite" or index is None:
        order = [id]
        conditions = [*(column == value for column, value in prefix.items()), id > after, id < before]
    else:
        # With an equality, PostgreSQL scans the primary key instead, which is a full scan for a rare value.
        order = [*prefix, id]
        key = sa.tuple_(*order)
        conditions = [key > sa.tuple_(*prefix.values(), after), key < sa.tuple_(*prefix.values(), before)]
        if index in ("run", "parent_id"):  # PostgreSQL cannot infer the partial index's predicate from a row
            conditions.append(TASK.c[index].is_not(None))
    return (
        statement.where(*conditions, *(_FILTERS[name] for name in row_filters))
        .order_by(*(column.desc() if newest_first else column for column in order))
        .limit(sa.bindparam("limit"))
    )


def list_active_tasks(connection: Connection, after: int, limit: int) -> list[Task]:
    """Return a page of complete rows. It is ordered by id, so a change of state cannot skip a task."""
    statement = SELECT_TASKS.where(TASK.c.id > after, TASK.c.end_date.is_(None)).order_by(TASK.c.id)
    return [Task(*row) for row in connection.fetch_all(statement.limit(limit))]


def get_active_ids(connection: Connection, ids: Collection[int]) -> set[int]:
    return set(connection.fetch_column(_SELECT_ACTIVE_IDS, ids=list(ids)))


def count_tasks(connection: Connection, run: str | None = None, owner: str | None = None) -> dict[str, int]:
    statement = sa.select(TASK.c.state, sa.func.count()).group_by(TASK.c.state)
    if run is not None:
        statement = statement.where(TASK.c.run == run)
    if owner is not None:
        owned_ids = sa.select(SUBSCRIBER.c.task).where(SUBSCRIBER.c.principal == owner, IS_PRINCIPAL_ROW)
        statement = statement.where(TASK.c.id.in_(owned_ids))
    return dict(connection.fetch_all(statement))


def count_incomplete_cleanups(connection: Connection) -> int:
    return int(connection.fetch_scalar(sa.select(sa.func.count()).where(_FILTERS["cleanup_incomplete"])))


def get_history(
    connection: Connection, id: int, after: int = 0, limit: int | None = None
) -> list[HistoryRecord]:
    """Return the entries with a version greater than `after`, in version order."""
    statement = _SELECT_HISTORY if limit is None else _SELECT_HISTORY.limit(limit)
    return [HistoryRecord(*row) for row in connection.fetch_all(statement, id=id, after=after)]


def get_upstream_ids(connection: Connection, id: int) -> list[int]:
    return sorted(connection.fetch_column(_SELECT_UPSTREAM_IDS, id=id))


def get_downstream_ids(connection: Connection, id: int) -> list[int]:
    return sorted(connection.fetch_column(_SELECT_DOWNSTREAM_IDS, id=id))


def list_upstream_tasks(connection: Connection, id: int, principal: str | None, limit: int) -> RelatedTasks:
    return _list_related_tasks(connection, get_upstream_ids(connection, id), principal, limit)


def list_downstream_tasks(connection: Connection, id: int, principal: str | None, limit: int) -> RelatedTasks:
    return _list_related_tasks(connection, get_downstream_ids(connection, id), principal, limit)


def list_child_tasks(connection: Connection, id: int, principal: str | None, limit: int) -> RelatedTasks:
    return _list_related_tasks(connection, get_child_ids(connection, id), principal, limit)


def get_child_ids(connection: Connection, id: int) -> list[int]:
    return sorted(connection.fetch_column(_SELECT_IDS.where(TASK.c.parent_id == id)))


def list_parent_task(connection: Connection, task: Task, principal: str | None) -> RelatedTasks:
    return _list_related_tasks(connection, [] if task.parent_id is None else [task.parent_id], principal, 1)


def _list_related_tasks(
    connection: Connection, ids: list[int], principal: str | None, limit: int
) -> RelatedTasks:
    # Failures come first and successes last, so that `limit` does not omit the cause of a state.
    is_failure = sa.or_(*(TASK.c.state == state.value for state in sorted(FAILURE_STATES)))
    order = is_failure.desc(), TASK.c.state == State.SUCCESS.value, TASK.c.id
    statement = _SELECT_LABELS.where(is_in(TASK.c.id, ids)).order_by(*order).limit(limit)
    return RelatedTasks(len(ids), connection.fetch_all(_filter_by_subscriber(statement, principal)))


def list_pending_upstream(connection: Connection, id: int, limit: int) -> list[Row]:
    """Return (id, task_id, state) for the upstream tasks whose final state the task has not counted yet."""
    statement = _SELECT_LABELS.join_from(EDGE, TASK, TASK.c.id == EDGE.c.upstream)
    statement = statement.where(EDGE.c.task == id, EDGE.c.seen.is_(None))
    return connection.fetch_all(statement.order_by(EDGE.c.upstream).limit(limit))


def list_pools(connection: Connection) -> list[Row]:
    """Return (name, size, occupied slot count) for each pool."""
    statement = sa.select(POOL.c.name, POOL.c.size, OCCUPIED_SLOT_COUNT).order_by(POOL.c.name)
    return connection.fetch_all(statement)


def get_backlog(connection: Connection) -> list[Backlog]:
    key = TASK.c.partition_key
    statement = sa.select(key, sa.func.count(), sa.func.min(TASK.c.ready_at)).where(key.is_not(None))
    rows = connection.fetch_all(statement.group_by(key).order_by(key))
    return [Backlog(parse_partition_key(partition_key), *totals) for partition_key, *totals in rows]
