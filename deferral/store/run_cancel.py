"""Cancelling the tasks of a run, so that none starts because another was cancelled."""

from collections.abc import Callable
from functools import partial

import sqlalchemy as sa

from deferral.model.states import State
from deferral.model.task import Task
from deferral.model.transitions import stops
from deferral.store import cancel, runs, staging
from deferral.store.backends.base import Connection
from deferral.store.batching import SHORT_DELAY_SECONDS, write_throttled
from deferral.store.database import Database
from deferral.store.expressions import is_in
from deferral.store.schema import TASK
from deferral.store.transaction import LOCK_TASKS, Transaction

# Tasks per transaction on SQLite, whose single write lock would otherwise delay every deadline.
PAGE_SIZE = 1000

# A child is stopped with its parent, which may be a teardown.
_IS_TOP_LEVEL = TASK.c.parent_id.is_(None)
_LOCK_ACTIVE_TASKS = LOCK_TASKS.where(TASK.c.end_date.is_(None), _IS_TOP_LEVEL)


def cancel_run(
    database: Database,
    name: str,
    *,
    force: bool,
    role: str = "client",
    check_run: Callable[[Transaction], None] = lambda transaction: None,
) -> list[int]:
    """Return the ids of the cancelled tasks. Without `force`, the teardowns of a started run are exempt.

    `check_run` is called before any change, and raises to prevent the cancel.
    """
    staging.apply_all_chunks(database)
    ids = database.run_query(partial(_read_task_ids, name))
    if database.backend.name == "sqlite" and len(ids) > PAGE_SIZE:
        database.run_transaction(check_run)
        return _cancel_in_pages(database, name, ids, force, role)
    return database.run_transaction(partial(_cancel_atomically, name, force, check_run), role)


def _read_task_ids(name: str, connection: Connection) -> list[int]:
    runs.get_run_row(connection, name)
    return connection.fetch_column(
        sa.select(TASK.c.id).where(TASK.c.run == name, _IS_TOP_LEVEL).order_by(TASK.c.id)
    )


def _cancel_atomically(
    name: str, force: bool, check_run: Callable[[Transaction], None], transaction: Transaction
) -> list[int]:
    check_run(transaction)
    tasks = transaction.load_tasks(_LOCK_ACTIVE_TASKS.where(TASK.c.run == name).order_by(TASK.c.id))
    # Read after the locks are held, so that no task starts in between.
    exempts_teardowns = (
        not force and any(map(_is_teardown, tasks)) and _has_started(name, transaction.connection)
    )
    return [task.id for task in tasks if _cancel_task(exempts_teardowns, task, transaction.now)]


def _cancel_in_pages(database: Database, name: str, ids: list[int], force: bool, role: str) -> list[int]:
    """A first pass only marks the waiting tasks, which ends none, so that none of them can start later."""
    exempts_teardowns = not force and database.run_query(partial(_has_started, name))
    teardown_ids = set()

    def mark_task(task: Task, now: int) -> bool:
        if _is_teardown(task):
            teardown_ids.add(task.id)
        if is_marked := task.state == State.WAITING and not (exempts_teardowns and _is_teardown(task)):
            stops.mark_for_cancel(task)
        return is_marked

    marked_ids = _apply_in_pages(database, ids, mark_task, role)
    cancel_task = partial(_cancel_task, exempts_teardowns and bool(teardown_ids))
    cancelled_ids = _apply_in_pages(database, ids, cancel_task, role)
    if force or exempts_teardowns or not database.run_query(partial(_has_started, name)):
        return sorted(marked_ids | cancelled_ids)
    for id in sorted(teardown_ids):  # the run started during the cancel
        database.run_transaction(partial(cancel.clear_task, id=id), role)
    return sorted((marked_ids | cancelled_ids) - teardown_ids)


def _apply_in_pages(
    database: Database, ids: list[int], change: Callable[[Task, int], bool], role: str
) -> set[int]:
    """Return the ids of the active tasks for which `change` returned True."""

    def apply_to_page(page: list[int], transaction: Transaction) -> list[int]:
        tasks = transaction.load_tasks(_LOCK_ACTIVE_TASKS.where(is_in(TASK.c.id, page)))
        return [task.id for task in tasks if change(task, transaction.now)]

    changed_ids: set[int] = set()
    for start in range(0, len(ids), PAGE_SIZE):
        apply_change = partial(apply_to_page, ids[start : start + PAGE_SIZE])
        changed_ids.update(write_throttled(database, apply_change, role, SHORT_DELAY_SECONDS))
    return changed_ids


def _cancel_task(exempts_teardowns: bool, task: Task, now: int) -> bool:
    if exempts_teardowns and _is_teardown(task):
        return False
    # If it ended now, a downstream teardown would start while its upstream tasks are still stopping.
    if exempts_teardowns and task.state == State.WAITING and task.downstream_status:
        stops.mark_for_cancel(task)
    else:
        stops.request_cancel(task, now)
    return True


def _is_teardown(task: Task) -> bool:
    return task.upstream_count > 0 and task.parsed_policy.trigger_rule == "all_done"


def _has_started(name: str, connection: Connection) -> bool:
    # A clear resets the start dates, and increments try_number.
    has_started = TASK.c.start_date.is_not(None) | (TASK.c.try_number > 1)
    return bool(connection.fetch_scalar(sa.exists().where(TASK.c.run == name, has_started).select()))
