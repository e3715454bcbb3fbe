"""Propagating final states to downstream tasks' counts, and reverting that after a clear.

An edge's `seen` changes only while both of its tasks are locked, so each final state is counted once.
"""

import json
from collections.abc import Collection

import sqlalchemy as sa

from deferral.model.states import BRANCH_SKIPPED, State
from deferral.model.task import DownstreamStatus, Task
from deferral.model.transitions import tries, trigger_rules
from deferral.store.backends.base import BulkStatement, Connection, Row
from deferral.store.expressions import inline_integer, is_in
from deferral.store.scheduling import MAX_BATCH_SIZE
from deferral.store.schema import EDGE, TASK
from deferral.store.transaction import Transaction

# A result up to this length is returned with the list of upstream tasks. A longer one is read on demand.
_MAX_INLINE_RESULT_LENGTH = 4096

INSERT_EDGES = BulkStatement("insert", EDGE, ("task", "upstream", "seen"))
_UPDATE_EDGES = INSERT_EDGES._replace(operation="update")
_SELECT_PENDING_EDGES = (
    sa.select(EDGE.c.task, EDGE.c.upstream)
    .where(is_in(EDGE.c.upstream, "ids"), EDGE.c.seen.is_(None))
    .limit(inline_integer(MAX_BATCH_SIZE))
)
_SELECT_DOWNSTREAM_EDGES = sa.select(*EDGE.c["task", "upstream", "seen"]).where(is_in(EDGE.c.upstream, "ids"))
_SELECT_DANGLING_EDGES = sa.select(EDGE.c.task, EDGE.c.upstream).where(
    is_in(EDGE.c.task, "ids"), ~sa.exists().where(TASK.c.id == EDGE.c.upstream)
)
_SELECT_EXISTING_IDS = sa.select(TASK.c.id).where(is_in(TASK.c.id, "ids"))
_SELECT_UPSTREAM_TASKS = (
    sa.select(
        TASK.c.id,
        TASK.c.task_id,
        sa.func.coalesce(sa.func.nullif(EDGE.c.seen, BRANCH_SKIPPED), TASK.c.state),
        sa.func.coalesce(sa.func.length(TASK.c.result) > _MAX_INLINE_RESULT_LENGTH, sa.false()),
        sa.case((sa.func.length(TASK.c.result) <= _MAX_INLINE_RESULT_LENGTH, TASK.c.result)),
    )
    .join_from(EDGE, TASK, TASK.c.id == EDGE.c.upstream)
    .where(EDGE.c.task == sa.bindparam("id"))
    .order_by(TASK.c.id)
)
_SELECT_DOWNSTREAM_LABELS = (
    sa.select(TASK.c.id, TASK.c.task_id)
    .join_from(EDGE, TASK, TASK.c.id == EDGE.c.task)
    .where(EDGE.c.upstream == sa.bindparam("id"))
)
_SELECT_RESULT = sa.select(TASK.c.result).where(TASK.c.id == sa.bindparam("id"))


def notify_downstream(transaction: Transaction, final_tasks: list[Task]) -> int:
    """Update one batch of edges and return its size. A task with remaining edges stays in its partition."""
    connection = transaction.connection
    edges = connection.fetch_all(_SELECT_PENDING_EDGES, ids=[task.id for task in final_tasks])
    transaction.lock_tasks({id for id, _ in edges}, wait=False)
    # A task in `missing_ids` was either pruned, or is locked by another transaction.
    missing_ids = [id for id, _ in edges if id not in transaction.tasks]
    contended_ids = set(connection.fetch_column(_SELECT_EXISTING_IDS, ids=missing_ids) if missing_ids else ())
    skipped_edges = {
        (id, task.id)
        for task in final_tasks
        if task.skipped_downstream and task.state == State.SUCCESS
        for id in json.loads(task.skipped_downstream)
    }
    updates = [
        (
            id,
            upstream,
            BRANCH_SKIPPED if (id, upstream) in skipped_edges else transaction.tasks[upstream].state,
        )
        for id, upstream in edges
        if id not in contended_ids
    ]
    transaction.queue_rows(_UPDATE_EDGES, updates)
    for id, _, state in updates:
        if id in transaction.tasks:
            trigger_rules.count_upstream(transaction.tasks[id], state)
    if len(edges) < MAX_BATCH_SIZE:
        pending_ids = {upstream for id, upstream in edges if id in contended_ids}
        for task in final_tasks:
            is_pending = task.id in pending_ids
            task.downstream_status = DownstreamStatus.PENDING if is_pending else DownstreamStatus.NOTIFIED
    for id in {id for id, _, _ in updates} & transaction.tasks.keys():
        tries.reevaluate_trigger_rule(transaction.tasks[id], transaction.now)
    return len(updates)


def revert_downstream_counts(transaction: Transaction, cleared_tasks: Collection[Task]) -> list[Task]:
    """Subtract the final states of `cleared_tasks` from their dependents' counts. Return the dependents."""
    ids = [task.id for task in cleared_tasks if task.downstream_status]
    edges = transaction.connection.fetch_all(_SELECT_DOWNSTREAM_EDGES, ids=ids) if ids else []
    transaction.lock_tasks({id for id, _, _ in edges})
    dependents = {}
    for id, upstream, counted_state in edges:
        if (task := transaction.tasks.get(id)) is None:
            continue
        dependents[id] = task
        if counted_state is not None:
            trigger_rules.count_upstream(task, counted_state, -1)
            transaction.queue_rows(_UPDATE_EDGES, [(id, upstream, None)])
    return list(dependents.values())


def find_pruned_upstream(connection: Connection, tasks: Collection[Task]) -> dict[int, int]:
    """Map the id of each task that has a pruned upstream task to the id of one such task."""
    ids = [task.id for task in tasks if task.upstream_count]
    return dict(connection.fetch_all(_SELECT_DANGLING_EDGES, ids=ids)) if ids else {}


def get_upstream_tasks(connection: Connection, id: int) -> list[Row]:
    """Return (id, task_id, state, is_result_omitted, result) for each upstream task.

    `seen` preserves the final state of a task that `retry_cleanup` has reopened.
    """
    return connection.fetch_all(_SELECT_UPSTREAM_TASKS, id=id)


def get_downstream_labels(connection: Connection, id: int) -> list[Row]:
    return connection.fetch_all(_SELECT_DOWNSTREAM_LABELS, id=id)


def get_result(connection: Connection, id: int) -> str | None:
    result: str | None = connection.fetch_scalar(_SELECT_RESULT, id=id)
    return result
