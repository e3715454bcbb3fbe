"""Cancel, clear and retry_cleanup. The task's lock orders each against a finishing step: the first wins."""

from collections.abc import Callable

import sqlalchemy as sa

from deferral.model.errors import Conflict
from deferral.model.states import FAILURE_STATES, RUN_TIMEOUT, State
from deferral.model.task import Task
from deferral.model.transitions import cleanups, stops, tries, trigger_rules
from deferral.store import children, dependencies, runs, signals, subscriptions
from deferral.store.backends.base import Connection
from deferral.store.expressions import is_in
from deferral.store.schema import TASK
from deferral.store.transaction import LOCK_TASKS, Transaction


def cancel_task(transaction: Transaction, id: int, owner: str | None = None, *, force: bool = False) -> Task:
    """With `owner`, only unsubscribe it while there are other subscribers."""
    task = transaction.lock_task(id)
    if owner is None or not set(subscriptions.list_principals(transaction.connection, id)) - {owner}:
        if force:
            children.force_cancel_tree(transaction, task)
        else:
            stops.request_cancel(task, transaction.now)
    elif task.end_date is None:
        subscriptions.remove_subscription(transaction, id, owner)
    return task


def retry_cleanup(transaction: Transaction, id: int) -> Task:
    task = transaction.lock_task(id)
    key = None if task.end_date is None else task.key
    if key is not None and (holder_id := _lock_key(transaction.connection, key)) is not None:
        raise Conflict(
            f'task {holder_id} now holds the key "{key}", and on_kill could stop its job; '
            "retry the cleanup after that task has ended"
        )
    cleanups.reopen_cleanup(task, transaction.now)
    return task


def clear_task(
    transaction: Transaction, id: int, downstream: bool = False, try_number: int | None = None
) -> Task:
    """With `try_number`, do nothing unless the task is still on that try."""
    root_task = transaction.lock_task(id)
    if try_number is not None and try_number > root_task.try_number:
        raise Conflict(f"task {id} is on try {root_task.try_number}, and has had no try {try_number}")
    if try_number is not None and try_number < root_task.try_number:
        return root_task
    clear_tasks(transaction, [root_task], downstream, increment_try_number=try_number is not None)
    return root_task


def mark_task(transaction: Transaction, id: int, state: State) -> Task:
    """Downstream tasks that the old final state ended without running are evaluated again."""
    task = transaction.lock_task(id)
    if task.state == state:
        return task
    if task.end_date is None:
        stops.mark_task(task, state, transaction.now)
        return task
    dependents = dependencies.revert_downstream_counts(transaction, [task])
    stops.mark_task(task, state, transaction.now)
    ended_tasks = list(filter(_is_ended_by_trigger_rule, dependents))
    conflicts = _find_clear_conflicts(transaction, ended_tasks, {})
    clear_tasks(transaction, [task for task in ended_tasks if task.id not in conflicts], downstream=False)
    return task


def clear_run(transaction: Transaction, name: str, failed_only: bool) -> list[int]:
    """Clear the run's failed tasks, or all, with their downstream tasks. Return their ids.

    If the run's deadline has passed or the run has ended, its `timeout` starts again.
    """
    connection, now = transaction.connection, transaction.now
    run = runs.get_run_row(connection, name, lock=True)
    statement = LOCK_TASKS.where(TASK.c.run == name, TASK.c.parent_id.is_(None)).order_by(
        TASK.c.run, TASK.c.id
    )
    root_tasks = transaction.load_tasks(
        statement.where(is_in(TASK.c.state + "", FAILURE_STATES)) if failed_only else statement
    )
    deadline = run.deadline
    if (
        root_tasks
        and deadline is not None
        and (deadline <= now or runs.find_active_task(connection, name) is None)
    ):
        deadline = runs.restart_run_timeout(transaction, run)

    def set_run_deadline(task: Task) -> None:
        if deadline is not None and task.run == name and not trigger_rules.is_failure_handler(task):
            task.update_deadline_state(run_at=deadline)

    return clear_tasks(transaction, root_tasks, downstream=True, before_clear=set_run_deadline)


def clear_tasks(
    transaction: Transaction,
    root_tasks: list[Task],
    downstream: bool,
    *,
    increment_try_number: bool = False,
    before_clear: Callable[[Task], None] = lambda task: None,
) -> list[int]:
    cleared_tasks: dict[int, Task] = {}
    affected_tasks: dict[int, Task] = {}
    ids_by_key: dict[str, int] = {}
    frontier = root_tasks
    while frontier:
        conflicts = _find_clear_conflicts(transaction, frontier, ids_by_key)
        if conflicts and (downstream or frontier is root_tasks):
            raise Conflict(next(iter(conflicts.values())))
        frontier = [task for task in frontier if task.id not in conflicts]
        cleared_tasks.update((task.id, task) for task in frontier)
        dependents = dependencies.revert_downstream_counts(transaction, frontier)
        affected_tasks.update((task.id, task) for task in dependents)
        frontier = [
            task
            for task in dependents
            if task.id not in cleared_tasks and (downstream or _is_ended_by_trigger_rule(task))
        ]
    signals.discard_signals(transaction, list(cleared_tasks))
    for task in cleared_tasks.values():
        before_clear(task)
        stops.request_clear(
            task, transaction.now, increment_try_number=increment_try_number and task is root_tasks[0]
        )
    for task in affected_tasks.values():
        tries.reevaluate_trigger_rule(task, transaction.now)
    return sorted(cleared_tasks)


def _lock_key(connection: Connection, key: str) -> int | None:
    """Lock `key`, and return the id of the active task that holds it, if any."""
    connection.backend.lock_names(connection, [f"key {key}"])
    id: int | None = connection.fetch_scalar(sa.select(TASK.c.id).where(TASK.c.active_key == key))
    return id


def _is_ended_by_trigger_rule(task: Task) -> bool:
    is_skipped = task.state in (State.UPSTREAM_FAILED, State.SKIPPED) or task.timeout_reason == RUN_TIMEOUT
    return task.start_date is None and task.marked_state is None and is_skipped


def _find_clear_conflicts(
    transaction: Transaction, tasks: list[Task], ids_by_key: dict[str, int]
) -> dict[int, str]:
    """Return an error message by id for tasks that cannot be cleared. Fills `ids_by_key` for the others."""
    connection = transaction.connection
    conflicts = {
        id: f"task {id} cannot run again: its upstream task {upstream_id} and its result were pruned"
        for id, upstream_id in dependencies.find_pruned_upstream(connection, tasks).items()
    }
    for task in tasks:
        if (message := children.find_clear_conflict(transaction, task)) is not None:
            conflicts[task.id] = message
        if task.key is None or task.active_key is not None:
            continue
        if (holder_id := ids_by_key.get(task.key) or _lock_key(connection, task.key)) is not None:
            relation = "would also hold" if task.key in ids_by_key else "now holds"
            conflicts[task.id] = (
                f'task {task.id} cannot run again: task {holder_id} {relation} its key "{task.key}"'
            )
        elif task.id not in conflicts:
            ids_by_key[task.key] = task.id
    return conflicts
