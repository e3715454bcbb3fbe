"""Principals' and browser tabs' subscriptions to tasks. Modify them only while holding the task's lock."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import sqlalchemy as sa

from deferral.store.backends.base import BulkStatement, Connection
from deferral.store.expressions import ONE, Expression, is_in
from deferral.store.schema import SUBSCRIBER, TASK
from deferral.store.transaction import Transaction

# Selects a principal's own subscription, as opposed to those of its tabs.
IS_PRINCIPAL_ROW = SUBSCRIBER.c.tab == ""
_IS_FOR_TASK = SUBSCRIBER.c.task == sa.bindparam("id")

_INSERT_SUBSCRIBERS = BulkStatement("insert_or_ignore", SUBSCRIBER, ("task", "principal", "tab"))
_SELECT_PRINCIPALS = sa.select(SUBSCRIBER.c.principal).where(_IS_FOR_TASK, IS_PRINCIPAL_ROW)
_SELECT_SUBSCRIPTIONS = sa.select(*SUBSCRIBER.c["task", "principal", "tab"]).where(
    is_in(SUBSCRIBER.c.task, "ids")
)
_SELECT_TAB_IDS = sa.select(SUBSCRIBER.c.tab).where(
    _IS_FOR_TASK, SUBSCRIBER.c.principal == sa.bindparam("principal"), ~IS_PRINCIPAL_ROW
)
_SELECT_SUBSCRIBED_TASKS = (
    sa.select(*TASK.c["id", "task_id", "operator", "queue", "key", "run"], *SUBSCRIBER.c["principal", "tab"])
    .outerjoin_from(TASK, SUBSCRIBER, SUBSCRIBER.c.task == TASK.c.id)
    .where(is_in(TASK.c.id, "ids"))
)


class WatchedTask(NamedTuple):
    """The task fields that are available when routing its changes to subscribers."""

    id: int
    task_id: str
    operator: str  # the stored name of its class
    queue: str
    key: str | None
    run: str | None
    subscribers: dict[str, list[str]]  # tab ids by principal; a list may be empty


def has_subscriber(task_id: Expression, principal: Expression) -> Expression:
    """Avoids EXISTS, which the planner may turn into a scan of all of the principal's tasks."""
    conditions = SUBSCRIBER.c.task == task_id, SUBSCRIBER.c.principal == principal, IS_PRINCIPAL_ROW
    return sa.select(ONE).where(*conditions).scalar_subquery().is_not(None)


def add_subscriptions(
    transaction: Transaction, ids: Iterable[int], principal: str, tab: str | None = None
) -> None:
    tab_ids = ("",) if tab is None else ("", tab)
    transaction.queue_rows(_INSERT_SUBSCRIBERS, [(id, principal, tab_id) for id in ids for tab_id in tab_ids])


def copy_subscriptions(transaction: Transaction, ids_by_source: Mapping[int, Collection[int]]) -> None:
    rows = transaction.connection.fetch_all(_SELECT_SUBSCRIPTIONS, ids=list(ids_by_source))
    transaction.queue_rows(
        _INSERT_SUBSCRIBERS, [(id, *row) for source_id, *row in rows for id in ids_by_source[source_id]]
    )


def subscribe_tab(transaction: Transaction, id: int, principal: str, tab: str) -> None:
    """Does not subscribe `principal` itself, so an admin's tab does not prevent the task's cancellation."""
    transaction.queue_rows(_INSERT_SUBSCRIBERS, [(id, principal, tab)])


def remove_subscription(transaction: Transaction, id: int, principal: str, tab: str | None = None) -> None:
    """Remove `tab`, or if that is None, `principal` and all of its tabs."""
    statement = SUBSCRIBER.delete().where(SUBSCRIBER.c.task == id, SUBSCRIBER.c.principal == principal)
    transaction.connection.execute(statement if tab is None else statement.where(SUBSCRIBER.c.tab == tab))


def list_principals(connection: Connection, id: int) -> list[str]:
    return sorted(connection.fetch_column(_SELECT_PRINCIPALS, id=id))


def list_tab_ids(connection: Connection, id: int, principal: str) -> list[str]:
    return sorted(connection.fetch_column(_SELECT_TAB_IDS, id=id, principal=principal))


def list_subscribed_tasks(connection: Connection, ids: Collection[int]) -> list[WatchedTask]:
    tasks: dict[int, WatchedTask] = {}
    rows = connection.fetch_all(_SELECT_SUBSCRIBED_TASKS, ids=list(ids))
    for id, task_id, operator, queue, key, run, principal, tab in rows:
        if id not in tasks:
            tasks[id] = WatchedTask(id, task_id, operator, queue, key, run, {})
        if principal is not None:
            tasks[id].subscribers.setdefault(principal, []).extend([tab] if tab else [])
    return list(tasks.values())
