"""The rows of schedules. A build task is stored in the transaction that advances its schedule's date."""

import dataclasses
import itertools
import json
import operator
from collections.abc import Collection, Mapping
from typing import NamedTuple

import sqlalchemy as sa

from deferral.authoring.schedules import create_build_task
from deferral.model import schedules
from deferral.model.clock import to_datetime
from deferral.model.errors import Conflict, InvalidArgument, TaskNotFound, format_suggestion
from deferral.model.schedules import ScheduleState
from deferral.model.transitions import stops
from deferral.store import processes, runs, submit
from deferral.store.backends.base import BulkStatement, Connection
from deferral.store.expressions import ONE, ZERO, inline_integer, is_in
from deferral.store.schema import SCHEDULE, TASK
from deferral.store.transaction import LOCK_TASKS, Transaction

MAX_BACKFILL_SIZE = 10_000
# It limits the time for which one transaction of a service delays its deadlines.
_MAX_DUE_COUNT = 50

_FIELDS = tuple(field.name for field in dataclasses.fields(ScheduleState))
_COLUMNS = (*_FIELDS, "due_at", "allow_overlap")
_get_row = operator.attrgetter(*_COLUMNS)
_INSERT = BulkStatement("insert_or_ignore", SCHEDULE, _COLUMNS)
_UPDATE = BulkStatement("update", SCHEDULE, _COLUMNS)

_HAS_NAME = is_in(SCHEDULE.c.name, "names")
_SELECT_ALL = sa.select(*SCHEDULE.c[_FIELDS]).order_by(SCHEDULE.c.name)
_SELECT_BY_NAMES = _SELECT_ALL.where(_HAS_NAME)
_LOCK_BY_NAMES = _SELECT_BY_NAMES.with_for_update()
_IS_DUE = SCHEDULE.c.due_at <= sa.bindparam("now")


def _has_no_active_task(condition: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """A scalar subquery, since PostgreSQL may plan EXISTS as a hash of every active task."""
    active_ids = sa.select(TASK.c.id).where(condition, TASK.c.end_date.is_(None))
    return active_ids.limit(ONE).scalar_subquery().is_(None)


_IS_LAST_TASK = TASK.c.id == SCHEDULE.c.last_task
# Even with `allow_overlap`, build tasks must not accumulate while no slot runs them.
_CAN_START = sa.case(
    (SCHEDULE.c.allow_overlap > ZERO, _has_no_active_task(_IS_LAST_TASK & TASK.c.start_date.is_(None))),
    else_=_has_no_active_task(_IS_LAST_TASK) & _has_no_active_task(TASK.c.run == SCHEDULE.c.last_run),
)
_SELECT_DUE_AT = (
    sa.select(SCHEDULE.c.due_at)
    .where(SCHEDULE.c.due_at.is_not(None), _HAS_NAME, ~_IS_DUE | _CAN_START)
    .order_by(SCHEDULE.c.due_at)
    .limit(ONE)
)
_LOCK_DUE_NAMES = (
    sa.select(SCHEDULE.c.name)
    .where(_HAS_NAME, _IS_DUE, _CAN_START)
    .order_by(SCHEDULE.c.due_at)
    .limit(inline_integer(_MAX_DUE_COUNT))
    .with_for_update(skip_locked=True)
)
_SELECT_STARTABLE = _SELECT_BY_NAMES.where(_CAN_START)
_SELECT_BUILD_STATUS = sa.select(TASK.c.state, TASK.c.error).where(TASK.c.id == sa.bindparam("id"))
_SELECT_ACTIVE_BUILD_ID = (
    sa.select(TASK.c.id)
    .where(TASK.c.operator == sa.bindparam("operator"), TASK.c.end_date.is_(None))
    .limit(ONE)
)


class PendingRun(NamedTuple):
    blocking_task_id: int | None  # an active task to wait for before the next check


def register_schedules(transaction: Transaction, definitions: Mapping[str, str]) -> None:
    """Store new and changed definitions. The service that registers last wins."""
    connection, now = transaction.connection, transaction.now
    stored_definitions = {state.name: state.definition for state in list_schedules(connection, definitions)}
    new_names = sorted(definitions.keys() - stored_definitions.keys())
    changed_names = [name for name, text in stored_definitions.items() if text != definitions[name]]
    for row in connection.fetch_all(_LOCK_BY_NAMES, names=changed_names):
        state = ScheduleState(*row)
        schedules.redefine_schedule(state, definitions[state.name], now)
        _save_state(transaction, state)
    new_states = [schedules.create_schedule(name, definitions[name], now) for name in new_names]
    transaction.queue_rows(_INSERT, map(_get_row, new_states))
    transaction.notification.needs_refresh = True


def _save_state(transaction: Transaction, state: ScheduleState) -> None:
    transaction.queue_rows(_UPDATE, [_get_row(state)])
    transaction.notification.needs_refresh = True


def list_schedules(connection: Connection, names: Collection[str] | None = None) -> list[ScheduleState]:
    if names is None:
        return [ScheduleState(*row) for row in connection.fetch_all(_SELECT_ALL)]
    return [ScheduleState(*row) for row in connection.fetch_all(_SELECT_BY_NAMES, names=list(names))]


def get_next_due_at(connection: Connection, names: list[str], now: int) -> int | None:
    """It omits a schedule that is due but waits for its previous run."""
    due_at: int | None = connection.fetch_scalar(_SELECT_DUE_AT, names=names, now=now)
    return due_at


def start_due_schedules(transaction: Transaction, names: list[str]) -> None:
    connection, now = transaction.connection, transaction.now
    if not (locked_names := connection.fetch_column(_LOCK_DUE_NAMES, names=names, now=now)):
        return
    # The locking query's snapshot may lack a build task that the previous holder of the lock stored.
    states = [ScheduleState(*row) for row in connection.fetch_all(_SELECT_STARTABLE, names=locked_names)]
    new_tasks = []
    for state in states:
        date = schedules.pop_due_date(state, now)
        state.last_run = schedules.format_run_name(state.name, date)
        new_tasks.append(create_build_task(state.name, state.parsed_definition, date))
    ids = submit.insert_tasks(transaction, new_tasks, None) if new_tasks else []
    for state, id in zip(states, ids, strict=True):
        state.last_task = id
        _save_state(transaction, state)


def _lock_schedule(connection: Connection, name: str) -> ScheduleState:
    for row in connection.fetch_all(_LOCK_BY_NAMES, names=[name]):
        return ScheduleState(*row)
    suggestion = format_suggestion(name, [state.name for state in list_schedules(connection)])
    default_suggestion = "; a scheduler stores it when it starts with the app that defines it"
    raise TaskNotFound(f'there is no schedule named "{name}"{suggestion or default_suggestion}')


def set_paused(
    transaction: Transaction, name: str, is_paused: bool, expected_paused: bool | None = None
) -> ScheduleState:
    state = _lock_schedule(transaction.connection, name)
    if expected_paused not in (None, bool(state.is_paused)):
        raise Conflict(f'the schedule "{name}" has already been {"paused" if state.is_paused else "resumed"}')
    if is_paused:
        schedules.pause_schedule(state)
    else:
        schedules.resume_schedule(state, transaction.now)
    _save_state(transaction, state)
    return state


def request_backfill(transaction: Transaction, name: str, start_at: int, end_at: int) -> list[str]:
    """Return the run names of the dates from `start_at` to `end_at` that are not in the future."""
    state, end_at = _lock_schedule(transaction.connection, name), min(end_at, transaction.now)
    if state.backfill_at is not None:
        raise Conflict(
            f'the schedule "{name}" has a backfill until {to_datetime(state.backfill_end_at)}; '
            "wait for its end, or pause the schedule to discard it"
        )
    all_dates = state.parsed_definition.timetable.iterate_dates(start_at, end_at)
    dates = list(itertools.islice(all_dates, MAX_BACKFILL_SIZE + 1))
    if not 0 < len(dates) <= MAX_BACKFILL_SIZE:
        raise InvalidArgument(
            f'the schedule "{name}" has {"too many" if dates else "no"} past dates from start_date to '
            f"end_date; a backfill takes 1 to {MAX_BACKFILL_SIZE:,}"
        )
    schedules.set_backfill(state, start_at, end_at)
    _save_state(transaction, state)
    return [schedules.format_run_name(name, date) for date in dates]


def find_pending_run(connection: Connection, run_name: str) -> PendingRun | None:
    """Return None unless the run `run_name` does not exist, and a backfill or a build task may submit it."""
    states = list_schedules(connection, [run_name.rpartition("@")[0]])
    if not states or runs.find_run_row(connection, run_name) is not None:
        return None
    if schedules.is_in_backfill(state := states[0], run_name):
        return PendingRun(
            None if state.last_run is None else runs.find_active_task(connection, state.last_run)
        )
    id = connection.fetch_scalar(_SELECT_ACTIVE_BUILD_ID, operator=schedules.format_stored_name(state.name))
    return None if id is None else PendingRun(id)


def delete_schedule(transaction: Transaction, name: str) -> None:
    connection = transaction.connection
    _lock_schedule(connection, name)
    if schedules.format_stored_name(name) in get_live_classes(connection, transaction.now):
        raise Conflict(f'a running service has loaded the schedule "{name}"; remove it from the app first')
    is_active_build = (TASK.c.operator == schedules.format_stored_name(name)) & TASK.c.end_date.is_(None)
    for task in transaction.load_tasks(LOCK_TASKS.where(is_active_build)):  # no service can claim them
        stops.request_cancel(task, transaction.now)
    connection.execute(SCHEDULE.delete().where(SCHEDULE.c.name == name))


def get_live_classes(connection: Connection, now: int) -> set[str]:
    """Return the stored names that the live schedulers and Celery workers have loaded."""
    return {
        stored_name
        for process in processes.list_processes(connection)
        if process.role != "triggerer" and process.expires_at > now
        for stored_name in json.loads(process.classes)
    }


def get_build_status(connection: Connection, id: int) -> tuple[str | None, str | None]:
    """Return the state and the error of a build task, which are None if it was pruned."""
    rows = connection.fetch_all(_SELECT_BUILD_STATUS, id=id)
    return (rows[0][0], rows[0][1]) if rows else (None, None)
