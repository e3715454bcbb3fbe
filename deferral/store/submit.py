"""Storing new tasks. Every check comes before the first write, since the transaction may be a caller's."""

from collections.abc import Collection

import sqlalchemy as sa

from deferral.model.clock import add_duration
from deferral.model.errors import Conflict, InvalidArgument, format_suggestion
from deferral.model.new_task import NewRun, NewTask
from deferral.model.states import RETRY_CLEANUP
from deferral.model.task import DownstreamStatus, Task
from deferral.model.trace_state import remove_wait
from deferral.model.transitions import tries, trigger_rules
from deferral.store import runs, subscriptions
from deferral.store.backends.base import BulkStatement, Connection
from deferral.store.dependencies import INSERT_EDGES
from deferral.store.run_check import SubmitResult, are_arguments_equal, find_run
from deferral.store.schema import POOL, TASK
from deferral.store.transaction import LOCK_TASKS, Transaction

_UPSERT_POOL = BulkStatement("upsert", POOL, ("name", "size"))
_SELECT_POOL_NAMES = sa.select(POOL.c.name)
_LOCK_KEY_HOLDER = LOCK_TASKS.where(TASK.c.active_key == sa.bindparam("key"))


def submit_tasks(
    transaction: Transaction,
    new_tasks: list[NewTask],
    run: NewRun | None,
    owner: str | None,
    tab: str | None = None,
) -> SubmitResult:
    """Only a task that is submitted alone may have a key."""
    lock_names = [f"key {new_task.key}" for new_task in new_tasks if new_task.key is not None]
    lock_names += [] if run is None else [f"run {run.name}"]
    if lock_names:
        transaction.connection.backend.lock_names(transaction.connection, lock_names)
    result = None
    if run is not None:
        result = find_run(transaction.connection, run, new_tasks)
    elif lock_names:
        result = _find_key_holder(transaction, new_tasks)
    if result is None:
        result = SubmitResult(_insert_run(transaction, new_tasks, run) if new_tasks else [])
    if owner is not None:
        subscribe_to_existing(transaction, result.ids, owner, tab)
    return result


def subscribe_to_existing(
    transaction: Transaction, ids: Collection[int], owner: str, tab: str | None = None
) -> None:
    transaction.lock_tasks(ids)
    subscriptions.add_subscriptions(transaction, (id for id in ids if id in transaction.tasks), owner, tab)


def _find_key_holder(transaction: Transaction, new_tasks: list[NewTask]) -> SubmitResult | None:
    (new_task,) = new_tasks
    for task in transaction.load_tasks(_LOCK_KEY_HOLDER, key=new_task.key):
        if task.request == RETRY_CLEANUP:
            raise Conflict(
                f'the key "{new_task.key}" is held by task {task.id}, whose on_kill is running again and '
                "could stop the new task's job; submit after that task has ended"
            )
        if task.operator != new_task.operator:
            raise Conflict(f'the key "{new_task.key}" is held by task {task.id}, which is a {task.operator}')
        if not are_arguments_equal(task.arguments, new_task.arguments):
            raise Conflict(f'the key "{new_task.key}" is held by task {task.id}, which has other arguments')
        return SubmitResult([task.id])
    return None


def _insert_run(transaction: Transaction, new_tasks: list[NewTask], run: NewRun | None) -> list[int]:
    require_pools(transaction.connection, new_tasks)
    if run is None:
        return insert_tasks(transaction, new_tasks, None)
    ids = insert_tasks(transaction, new_tasks, run.name, add_duration(transaction.now, run.timeout))
    runs.insert_run(transaction, run, ids)
    return ids


def insert_tasks(
    transaction: Transaction,
    new_tasks: list[NewTask],
    run: str | None,
    run_deadline: int | None = None,
    *,
    parent: Task | None = None,
    ids: list[int] | None = None,
) -> list[int]:
    """`ids` are allocated here unless the caller has done so."""
    connection, now = transaction.connection, transaction.now
    if ids is None:
        ids = list(connection.backend.allocate_task_ids(connection, len(new_tasks)))
    upstream_ids = {id for new_task in new_tasks for id in new_task.upstream_ids}
    transaction.lock_tasks(upstream_ids)
    for id in upstream_ids - transaction.tasks.keys():
        transaction.lock_task(id)
    tasks = [
        Task(id, *new_task[:7], new_task.key, run, now, new_task.start_at, trace=new_task.trace)
        for id, new_task in zip(ids, new_tasks, strict=True)
    ]
    for task, new_task in zip(tasks, new_tasks, strict=True):
        for index in new_task.upstream_indexes:
            _add_dependency(transaction, task, tasks[index])
        for id in new_task.upstream_ids:
            _add_dependency(transaction, task, transaction.tasks[id])
    for task in tasks:
        if parent is not None:
            task.parent_id, task.parent_wait_id = parent.id, parent.wait_id
            task.trace = remove_wait(parent.trace)
            task.downstream_status = DownstreamStatus.NOTIFIED  # so that its end is reported
        tries.submit_task(task, now, run_deadline)
        transaction.add_task(task)
    return ids


def _add_dependency(transaction: Transaction, task: Task, upstream: Task) -> None:
    task.upstream_count += 1
    task.upstream_pending += 1
    upstream.downstream_status = upstream.downstream_status or DownstreamStatus.NOTIFIED
    counted_state = None if upstream.end_date is None else upstream.state
    if counted_state is not None:
        trigger_rules.count_upstream(task, counted_state)
    transaction.queue_rows(INSERT_EDGES, [(task.id, upstream.id, counted_state)])


def require_pools(connection: Connection, new_tasks: list[NewTask]) -> None:
    check_pool_names(new_tasks, read_pool_names(connection, new_tasks))


def read_pool_names(connection: Connection, new_tasks: list[NewTask]) -> set[str]:
    """Return the names of all pools, if any of `new_tasks` has one."""
    has_pool = any(new_task.pool is not None for new_task in new_tasks)
    return set(connection.fetch_column(_SELECT_POOL_NAMES) if has_pool else ())


def check_pool_names(new_tasks: list[NewTask], existing_names: set[str]) -> None:
    requested_names = {new_task.pool for new_task in new_tasks if new_task.pool is not None}
    for name in requested_names - existing_names:
        default_suggestion = "; create it with set_pool() or `deferral pools set`"
        suggestion = format_suggestion(name, existing_names) or default_suggestion
        raise InvalidArgument(f'there is no pool named "{name}"{suggestion}')


def set_pool(transaction: Transaction, name: str, size: int) -> None:
    """Shrinking a pool stops nothing: new tries wait until it has a free slot."""
    transaction.queue_rows(_UPSERT_POOL, [(name, size)])
    transaction.notification.needs_refresh = True
