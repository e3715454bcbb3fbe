"""Child tasks. A child's end is handled, and its siblings are counted, only while its parent is locked."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable

import sqlalchemy as sa

from deferral.model.errors import InvalidArgument, TaskError
from deferral.model.new_task import NewTask
from deferral.model.states import CANCELLED, CLEARED, State
from deferral.model.task import Task
from deferral.model.transitions import children, cleanups, deferrals, stops
from deferral.model.wait_spec import ChildStatus
from deferral.store import submit, subscriptions
from deferral.store.backends.base import Connection, Row
from deferral.store.expressions import ONE, ZERO, Select, inline_integer, is_in
from deferral.store.queries import SELECT_DETAILS
from deferral.store.scheduling import MAX_BATCH_SIZE
from deferral.store.schema import POOL, TASK
from deferral.store.transaction import LOCK_TASKS, Transaction

# The number of ancestors that a task may have.
MAX_DEPTH = 16
_MAX_PAGE_CHARACTERS = 8 * 1024 * 1024

_IS_ACTIVE_CHILD = is_in(TASK.c.active_parent, "ids")
_PARENT = TASK.alias("parent")
# A scalar subquery stops at the first child, whereas a join may be planned to read them all.
_FIRST_ACTIVE_CHILD = sa.select(TASK.c.id).where(TASK.c.active_parent == _PARENT.c.id).limit(ONE)
_SELECT_IDS_WITHOUT_ACTIVE_CHILD = sa.select(_PARENT.c.id).where(
    is_in(_PARENT.c.id, "ids"), _FIRST_ACTIVE_CHILD.scalar_subquery().is_(None)
)
_LOCK_ACTIVE_CHILDREN = LOCK_TASKS.where(_IS_ACTIVE_CHILD)
# As in `stops.request_cancel`, which has no effect on the others.
_SELECT_CANCELLABLE_CHILDREN = (
    sa.select(TASK.c.id, TASK.c.active_parent)
    .where(_IS_ACTIVE_CHILD, TASK.c.end_date.is_(None), sa.func.coalesce(TASK.c.request, "") != CANCELLED)
    .where(
        TASK.c.final_state.is_(None)
        | (TASK.c.final_state == State.UP_FOR_RETRY.value)
        | (TASK.c.request == CLEARED)
    )
    .limit(inline_integer(MAX_BATCH_SIZE))
)
_SELECT_PARENTS = sa.select(*TASK.c["id", "parent_id", "occupied_pool"]).where(is_in(TASK.c.id, "ids"))
_SELECT_BLOCKED_PARENT_IDS = (
    sa.select(TASK.c.active_parent)
    .where(TASK.c.active_parent.is_not(None), TASK.c.pool == sa.bindparam("pool"), TASK.c.end_date.is_(None))
    .distinct()
)
_LOCK_POOL = sa.select(POOL.c.size).where(POOL.c.name == sa.bindparam("pool")).with_for_update()


def _build_page_query() -> Select:
    """A page ends with the child that takes it over `_MAX_PAGE_CHARACTERS`."""
    conditions = (
        TASK.c.parent_id == sa.bindparam("parent_id"),
        TASK.c.parent_wait_id == sa.bindparam("wait_id"),
        TASK.c.id > sa.bindparam("after_id"),
    )
    size = sa.func.length(TASK.c.arguments) + sa.func.coalesce(sa.func.length(TASK.c.result), ZERO)
    order = TASK.c.parent_id, TASK.c.id
    sizes = sa.select(TASK.c.id, size.label("size")).where(*conditions).order_by(*order)
    page = sizes.limit(sa.bindparam("limit")).subquery()
    offset = sa.func.sum(page.c.size).over(order_by=page.c.id) - page.c.size
    offsets = sa.select(page.c.id, offset.label("start")).subquery()
    last_id = sa.select(sa.func.max(offsets.c.id)).where(
        offsets.c.start < inline_integer(_MAX_PAGE_CHARACTERS)
    )
    return SELECT_DETAILS.where(*conditions, TASK.c.id <= last_id.scalar_subquery()).order_by(*order)


_SELECT_PAGE = _build_page_query()

type _Ancestors = dict[int, tuple[int | None, str | None]]  # by id: the parent's id and the occupied pool


def insert_children(transaction: Transaction, parents: list[Task]) -> None:
    """Store the `unsaved_children` of each parent, or fail its try if they could never run."""
    connection, now = transaction.connection, transaction.now
    batches = [[NewTask(*fields) for fields in json.loads(task.unsaved_children or "[]")] for task in parents]
    all_new_tasks = list(itertools.chain.from_iterable(batches))
    pool_names = submit.read_pool_names(connection, all_new_tasks)
    ancestors = _read_ancestors(connection, [parent.parent_id for parent in parents])
    free_ids = iter(connection.backend.allocate_task_ids(connection, len(all_new_tasks)))
    ids_by_parent = {}
    for parent, new_tasks in zip(parents, batches, strict=True):
        parent.unsaved_children = None
        try:
            submit.check_pool_names(new_tasks, pool_names)
            _check_ancestors(transaction, _get_ancestor_pools(parent, ancestors), new_tasks)
        except InvalidArgument as error:
            parent.child_status = ChildStatus.NONE
            task_error = TaskError("TaskDeferralError", f"cannot submit the child tasks: {error}")
            deferrals.fail_trigger(parent, task_error.dumps(), now, now)
            continue
        ids = ids_by_parent[parent.id] = list(itertools.islice(free_ids, len(new_tasks)))
        submit.insert_tasks(transaction, new_tasks, parent.run, parent=parent, ids=ids)
        if not new_tasks:
            children.record_children_end(parent, now, now)
    subscriptions.copy_subscriptions(transaction, ids_by_parent)
    transaction.flush()  # an insert has only a new task's columns, and this transaction may claim them too


def _read_ancestors(connection: Connection, ids: Iterable[int | None]) -> _Ancestors:
    """Return `ids` and their ancestors, with one query per level."""
    ancestors: _Ancestors = {}
    while unread_ids := [id for id in set(ids) if id is not None and id not in ancestors]:
        rows = connection.fetch_all(_SELECT_PARENTS, ids=unread_ids)
        ancestors.update((id, (parent_id, pool)) for id, parent_id, pool in rows)
        ids = [parent_id for _, parent_id, _ in rows]
    return ancestors


def _get_ancestor_pools(parent: Task, ancestors: _Ancestors) -> dict[int, str | None]:
    """Return the occupied pool of `parent` and of each of its ancestors, by id."""
    pools, id = {parent.id: parent.pool}, parent.parent_id
    while id is not None and id in ancestors:
        pools[id], id = ancestors[id][1], ancestors[id][0]
    return pools


def _check_ancestors(
    transaction: Transaction, ancestor_pools: dict[int, str | None], new_tasks: list[NewTask]
) -> None:
    connection = transaction.connection
    if len(ancestor_pools) > MAX_DEPTH:
        raise InvalidArgument(f"they would be nested more than {MAX_DEPTH} levels deep")
    for pool in sorted({task.pool for task in new_tasks if task.pool}.intersection(ancestor_pools.values())):
        transaction.flush()
        size = connection.fetch_scalar(_LOCK_POOL, pool=pool)
        # Other parents cannot free a slot either, if their own descendants need this pool.
        blocked_tasks = _read_ancestors(
            connection, connection.fetch_column(_SELECT_BLOCKED_PARENT_IDS, pool=pool)
        )
        pools = {id: name for id, (_, name) in blocked_tasks.items()} | ancestor_pools
        if list(pools.values()).count(pool) >= size > 0:
            raise InvalidArgument(
                f'they need the pool "{pool}", whose {size} slots are all held by tasks that wait for '
                "children in that pool; use separate pools for parents and children"
            )


def needs_cancel(parent: Task) -> bool:
    return parent.child_status == ChildStatus.ACTIVE and not parent.has_wait


def cancel_children(transaction: Transaction, parents: list[Task]) -> int:
    """Cancel one batch of children, and return its size. Until the last, `needs_cancel` stays true."""
    transaction.flush()
    rows = transaction.connection.fetch_all(_SELECT_CANCELLABLE_CHILDREN, ids=[task.id for task in parents])
    transaction.lock_tasks([id for id, _ in rows], wait=False)
    locked_tasks = [transaction.tasks[id] for id, _ in rows if id in transaction.tasks]
    for task in locked_tasks:
        stops.request_cancel(task, transaction.now)
    contended_parent_ids = {parent_id for id, parent_id in rows if id not in transaction.tasks}
    for parent in parents if len(rows) < MAX_BATCH_SIZE else ():
        if parent.id not in contended_parent_ids:
            parent.child_status = ChildStatus.CANCELLED
    return len(locked_tasks)


def force_cancel_tree(transaction: Transaction, root_task: Task) -> None:
    """Force the cancel of a task and of its active descendants. Children come first, so they end first."""
    levels = [[root_task]]
    while ids := [task.id for task in levels[-1] if task.child_status]:
        levels.append(transaction.load_tasks(_LOCK_ACTIVE_CHILDREN, ids=ids))
    unfinished_parent_ids = set()
    for task in itertools.chain.from_iterable(reversed(levels)):
        if task.id not in unfinished_parent_ids:
            task.child_status = ChildStatus.NONE
        cleanups.force_cancel(task, transaction.now)
        if task.end_date is None:
            unfinished_parent_ids.add(task.parent_id)
        elif task is not root_task and task.parent_id is not None:
            children.inherit_unconfirmed_stop(transaction.tasks[task.parent_id], task)


def lock_parents(transaction: Transaction, final_tasks: list[Task]) -> list[Task]:
    """Return those of `final_tasks` whose parent, if they have one, is not locked by another transaction."""
    parent_ids = {task.parent_id for task in final_tasks if task.parent_id is not None}
    transaction.lock_tasks(parent_ids, wait=False)
    if not (missing_ids := parent_ids - transaction.tasks.keys()):
        return final_tasks
    contended_ids = set(transaction.connection.fetch_column(_SELECT_PARENTS, ids=list(missing_ids)))
    return [task for task in final_tasks if task.parent_id not in contended_ids]


def notify_parents(transaction: Transaction, final_tasks: list[Task], other_parents: list[Task]) -> None:
    """Report `final_tasks` to their parents. Those, and `other_parents`, continue if no child is active."""
    end_dates: defaultdict[int, int] = defaultdict(int, {parent.id: 0 for parent in other_parents})
    for task in final_tasks:
        if task.parent_id in transaction.tasks and task.parent_id is not None:
            children.record_child_end(transaction.tasks[task.parent_id], task, transaction.now)
            end_dates[task.parent_id] = max(end_dates[task.parent_id], task.end_date or 0)
    active_parent_ids = {task.active_parent for task in transaction.tasks.values()} if end_dates else set()
    if ids := [id for id in end_dates if id not in active_parent_ids and transaction.tasks[id].child_status]:
        transaction.flush()
        for id in transaction.connection.fetch_column(_SELECT_IDS_WITHOUT_ACTIVE_CHILD, ids=ids):
            children.record_children_end(
                transaction.tasks[id], end_dates[id] or transaction.now, transaction.now
            )


def find_clear_conflict(transaction: Transaction, task: Task) -> str | None:
    """A child that ran again after its parent's wait would outlive that parent."""
    if task.parent_id is None:
        return None
    transaction.lock_tasks([task.parent_id])
    if (parent := transaction.tasks.get(task.parent_id)) is not None and children.is_waiting_for(
        parent, task
    ):
        return None
    return f"task {task.id} cannot run again: its parent no longer waits for it; clear task {task.parent_id}"


def read_children(connection: Connection, parent: Task, after_id: int, limit: int) -> list[Row]:
    """Return the next page of the children of the last wait, in the order of their submit."""
    return connection.fetch_all(
        _SELECT_PAGE,
        parent_id=parent.id,
        wait_id=parent.wait_id,
        after_id=after_id,
        limit=min(limit, MAX_BATCH_SIZE),
    )
