"""The rows of runs, and their deadlines. Each task that a run's deadline binds has a copy of it."""

from collections.abc import Callable
from typing import NamedTuple

import sqlalchemy as sa

from deferral.model.clock import add_duration
from deferral.model.deadlines import Deadline
from deferral.model.errors import Conflict, TaskNotFound
from deferral.model.new_task import NewRun
from deferral.model.states import FAILURE_STATES, RUN_TIMEOUT, State
from deferral.model.task import Task
from deferral.model.transitions import timeouts, trigger_rules
from deferral.store.backends.base import BulkStatement, Connection
from deferral.store.expressions import ONE, inline_integer, is_in, to_json
from deferral.store.scheduling import MAX_BATCH_SIZE
from deferral.store.schema import RUN, TASK
from deferral.store.transaction import LOCK_TASKS, Transaction


class RunRow(NamedTuple):
    name: str
    created_at: int
    logical_date: int | None  # None for `created_at`
    timeout: int | None
    deadline: int | None
    warn_at: int | None  # None once it has passed
    overdue_at: int | None
    params: str | None


class RunStatus(NamedTuple):
    state: State
    counts: dict[str, int]
    end_date: int | None


# An upsert, since the name of a run with no tasks can be reused.
_UPSERT_RUN = BulkStatement("upsert", RUN, (*RunRow._fields, "ids"))
_UPDATE_DEADLINE = BulkStatement("update", RUN, ("name", "deadline"))
_UPDATE_WARNING = BulkStatement("update", RUN, ("name", "warn_at", "overdue_at"))
_SELECT_RUNS = sa.select(*RUN.c[RunRow._fields])
_SELECT_RUN = _SELECT_RUNS.where(RUN.c.name == sa.bindparam("name"))
_LOCK_RUN = _SELECT_RUN.with_for_update()
_IS_IN_RUN = TASK.c.run == sa.bindparam("name")
_SELECT_LAST_ACTIVE_ID = (
    sa.select(TASK.c.id)
    .where(_IS_IN_RUN, TASK.c.end_date.is_(None))
    .order_by(TASK.c.run.desc(), TASK.c.id.desc())
    .limit(ONE)
)
_LOCK_RUN_TASKS = LOCK_TASKS.where(_IS_IN_RUN).order_by(TASK.c.run, TASK.c.id)
_LOCK_DUE_WARNINGS = (
    sa.select(RUN.c.name)
    .where(RUN.c.warn_at <= sa.bindparam("now"))
    .limit(inline_integer(MAX_BATCH_SIZE))
    .with_for_update(skip_locked=True)
)
_GROUP_COLUMNS = (TASK.c.state, TASK.c.parent_id.is_(None), TASK.c.timeout_reason)
_COUNT_TASKS = (
    sa.select(*_GROUP_COLUMNS, sa.func.count(), sa.func.max(TASK.c.end_date))
    .where(_IS_IN_RUN)
    .group_by(*_GROUP_COLUMNS)
)


def insert_run(transaction: Transaction, run: NewRun, ids: list[int]) -> None:
    now = transaction.now
    deadline, warn_at = add_duration(now, run.timeout), add_duration(now, run.warn_after)
    row = RunRow(run.name, now, run.logical_date, run.timeout, deadline, warn_at, None, run.params)
    transaction.queue_rows(_UPSERT_RUN, [(*row, to_json(ids))])
    transaction.notification.needs_refresh |= warn_at is not None


def find_run_row(connection: Connection, name: str, *, lock: bool = False) -> RunRow | None:
    rows = connection.fetch_all(_LOCK_RUN if lock else _SELECT_RUN, name=name)
    return RunRow(*rows[0]) if rows else None


def get_run_row(connection: Connection, name: str, *, lock: bool = False) -> RunRow:
    if (run := find_run_row(connection, name, lock=lock)) is None:
        raise TaskNotFound(f'there is no run named "{name}"')
    return run


def list_run_rows(connection: Connection, limit: int) -> list[RunRow]:
    """Return the newest runs."""
    return [
        RunRow(*row)
        for row in connection.fetch_all(_SELECT_RUNS.order_by(RUN.c.created_at.desc()).limit(limit))
    ]


def find_active_task(connection: Connection, name: str) -> int | None:
    id: int | None = connection.fetch_scalar(_SELECT_LAST_ACTIVE_ID, name=name)
    return id


def list_active_runs(connection: Connection, operators: list[str]) -> list[str]:
    """Return the runs that have an active task whose stored class name is in `operators`."""
    active_states = [state.value for state in State if not state.is_final]
    is_match = is_in(TASK.c.state, active_states) & is_in(TASK.c.operator, operators)
    return connection.fetch_column(sa.select(TASK.c.run).where(is_match).distinct())


def get_run_status(connection: Connection, name: str) -> RunStatus:
    """Child tasks are counted, but affect the state only through their parents."""
    rows = connection.fetch_all(_COUNT_TASKS, name=name)
    counts: dict[str, int] = {}
    for state, _, _, count, _ in rows:
        counts[state] = counts.get(state, 0) + count
    if not all(State(state).is_final for state in counts):
        return RunStatus(State.RUNNING, counts, None)
    failures = {
        (state, reason)
        for state, is_top_level, reason, _, _ in rows
        if is_top_level and state in FAILURE_STATES
    }
    if any(reason == RUN_TIMEOUT for _, reason in failures):
        run_state = State.TIMED_OUT
    elif {state for state, _ in failures} & {State.FAILED, State.TIMED_OUT}:
        run_state = State.FAILED
    else:
        run_state = State.ABORTED if failures else State.SUCCESS
    return RunStatus(run_state, counts, max((end_date for *_, end_date in rows), default=None))


def mark_overdue_runs(transaction: Transaction) -> list[str]:
    """Return the names of the runs that are still active at their `warn_at`."""
    connection, now = transaction.connection, transaction.now
    names = connection.fetch_column(_LOCK_DUE_WARNINGS, now=now)
    overdue_names = [name for name in names if find_active_task(connection, name) is not None]
    transaction.queue_rows(
        _UPDATE_WARNING, [(name, None, now if name in overdue_names else None) for name in names]
    )
    return overdue_names


def extend_run_deadline(
    transaction: Transaction, name: str, duration: int, get_timestamp: Callable[[], int]
) -> int:
    """Return the new deadline. The clock is read once every lock is held, so the old one cannot fire."""
    run = get_run_row(transaction.connection, name, lock=True)
    tasks = [task for task in transaction.load_tasks(_LOCK_RUN_TASKS, name=name) if task.end_date is None]
    if run.deadline is None:
        raise Conflict(f'the run "{name}" was submitted without a timeout, so it has no deadline to extend')
    if run.deadline <= (now := get_timestamp()) or any(
        task.deadline_state.fired_reason == RUN_TIMEOUT for task in tasks
    ):
        raise Conflict(f'the run "{name}" has already passed its deadline')
    if not tasks:
        raise Conflict(f'the run "{name}" has already ended')
    for task in tasks:
        if (run_at := task.deadline_state.run_at) is not None:
            timeouts.move_deadline(task, Deadline(run_at, RUN_TIMEOUT), duration, now)
    _set_deadline(transaction, name, deadline := add_duration(run.deadline, duration))
    return deadline


def restart_run_timeout(transaction: Transaction, run: RunRow) -> int:
    """Return the new deadline. An active task keeps the old one, by which it may be stopping."""
    assert run.timeout is not None
    transaction.load_tasks(_LOCK_RUN_TASKS, name=run.name)
    _set_deadline(transaction, run.name, deadline := add_duration(transaction.now, run.timeout))
    return deadline


def is_bound_by_run(task: Task) -> bool:
    """A child task is stopped through its parent."""
    return task.parent_id is None and not trigger_rules.is_failure_handler(task)


def _set_deadline(transaction: Transaction, name: str, deadline: int) -> None:
    """The run's final tasks, which must be locked, get it too, since a clear reads it from their rows."""
    transaction.queue_rows(_UPDATE_DEADLINE, [(name, deadline)])
    for task in transaction.tasks.values():
        if task.run == name and task.end_date is not None and is_bound_by_run(task):
            task.update_deadline_state(run_at=deadline)
