"""Queries over runs for the web API. `principal` restricts one to its tasks, and is None for all tasks."""

import sqlalchemy as sa

from deferral.model.states import CLEARED, FAILURE_STATES
from deferral.store.backends.base import Connection, Row
from deferral.store.expressions import ONE, Expression, is_in
from deferral.store.runs import RunRow
from deferral.store.schema import EDGE, HISTORY, RUN, SUBSCRIBER, TASK
from deferral.store.subscriptions import IS_PRINCIPAL_ROW, has_subscriber

_IS_TOP_LEVEL = TASK.c.parent_id.is_(None)


def _is_in_run(name: str, principal: str | None = None) -> Expression:
    is_in_run = TASK.c.run == name
    return is_in_run if principal is None else is_in_run & has_subscriber(TASK.c.id, sa.literal(principal))


def list_runs(
    connection: Connection, principal: str | None, before: tuple[int, str] | None, limit: int
) -> list[RunRow]:
    """Return the newest runs. `before` is the `created_at` and the name of the previous page's last run."""
    statement = sa.select(*RUN.c[RunRow._fields]).order_by(RUN.c.created_at.desc(), RUN.c.name.desc())
    if before is not None:
        statement = statement.where(sa.tuple_(RUN.c.created_at, RUN.c.name) < before)
    if principal is not None:
        names = sa.select(TASK.c.run).join_from(SUBSCRIBER, TASK, SUBSCRIBER.c.task == TASK.c.id)
        statement = statement.where(
            RUN.c.name.in_(names.where(SUBSCRIBER.c.principal == principal, IS_PRINCIPAL_ROW))
        )
    return [RunRow(*row) for row in connection.fetch_all(statement.limit(limit))]


def has_tasks(connection: Connection, name: str, principal: str) -> bool:
    return bool(connection.fetch_all(sa.select(TASK.c.id).where(_is_in_run(name, principal)).limit(ONE)))


def is_only_subscriber(connection: Connection, name: str, principal: str) -> bool:
    """Whether each task of the run has `principal` as a subscriber, and no other."""
    has_other_subscriber = sa.exists().where(
        SUBSCRIBER.c.task == TASK.c.id, SUBSCRIBER.c.principal != principal, IS_PRINCIPAL_ROW
    )
    is_shared = has_other_subscriber | ~has_subscriber(TASK.c.id, sa.literal(principal))
    return not connection.fetch_all(sa.select(TASK.c.id).where(_is_in_run(name), is_shared).limit(ONE))


def lock_tasks(connection: Connection, name: str) -> None:
    connection.fetch_all(sa.select(TASK.c.id).where(_is_in_run(name)).order_by(TASK.c.id).with_for_update())


def count_tasks(connection: Connection, name: str, principal: str) -> dict[str, int]:
    statement = sa.select(TASK.c.state, sa.func.count()).where(_is_in_run(name, principal))
    return dict(connection.fetch_all(statement.group_by(TASK.c.state)))


def count_failed_tasks(connection: Connection, name: str) -> int:
    """Count the tasks at which `cancel.clear_run` starts."""
    conditions = _is_in_run(name), _IS_TOP_LEVEL, is_in(TASK.c.state + "", FAILURE_STATES)
    return int(connection.fetch_scalar(sa.select(sa.func.count()).where(*conditions)))


def count_clears(connection: Connection, name: str) -> int:
    """Count the history entries of clears. Unlike a sum of try numbers, a retry does not change it."""
    entry_count = sa.select(sa.func.count()).where(HISTORY.c.task == TASK.c.id, HISTORY.c.reason == CLEARED)
    # The history of a sensor is long, so it is read only for a task that may have been cleared.
    may_be_cleared = (TASK.c.try_number > 1) | TASK.c.start_date.is_(None)
    statement = sa.select(sa.func.sum(entry_count.scalar_subquery())).select_from(TASK)
    return int(connection.fetch_scalar(statement.where(_is_in_run(name), may_be_cleared)) or 0)


def list_graph_tasks(connection: Connection, name: str, principal: str | None, limit: int) -> list[Row]:
    """Return (id, task_id, operator, state, child count) for the tasks that have no parent."""
    child = TASK.alias("child")
    child_count = sa.select(sa.func.count()).where(child.c.parent_id == TASK.c.id).scalar_subquery()
    statement = sa.select(*TASK.c["id", "task_id", "operator", "state"], child_count)
    return connection.fetch_all(statement.where(_is_in_run(name, principal), _IS_TOP_LEVEL).limit(limit))


def list_graph_edges(connection: Connection, name: str, limit: int) -> list[Row]:
    """Return (upstream id, id) for the tasks that have no parent."""
    statement = sa.select(EDGE.c.upstream, EDGE.c.task).join_from(TASK, EDGE, EDGE.c.task == TASK.c.id)
    return connection.fetch_all(statement.where(_is_in_run(name), _IS_TOP_LEVEL).limit(limit))
