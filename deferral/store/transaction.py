"""A write transaction: lock tasks, change them with the model's transitions, and write in batches."""

import dataclasses
import functools
import operator
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any

import sqlalchemy as sa

from deferral.model.clock import get_earliest_timestamp, read_monotonic_clock
from deferral.model.errors import TaskNotFound
from deferral.model.events import (
    CLEANUP_INCOMPLETE_EVENT,
    OUTCOME_EVENT_NAMES,
    OVERDUE_EVENT,
    Event,
    is_extension,
    is_newly_incomplete,
)
from deferral.model.states import RETRY_CLEANUP
from deferral.model.task import HistoryRow, Task
from deferral.store.backends.base import BulkStatement, Connection, Row, Writes
from deferral.store.expressions import is_in
from deferral.store.listener_directory import ListenerDirectory
from deferral.store.notifications import Notification
from deferral.store.schema import CALLBACK, HISTORY, PROGRESS, TASK

TASK_FIELDS = tuple(field.name for field in dataclasses.fields(Task) if not field.name.startswith("unsaved_"))
SELECT_TASKS = sa.select(*TASK.c[TASK_FIELDS])
LOCK_TASKS = SELECT_TASKS.with_for_update()
TRY_LOCK_TASKS = SELECT_TASKS.with_for_update(skip_locked=True)
_LOCK_BY_IDS = LOCK_TASKS.where(is_in(TASK.c.id, "ids")).order_by(TASK.c.id)
_TRY_LOCK_BY_IDS = TRY_LOCK_TASKS.where(is_in(TASK.c.id, "ids"))

_FIRST_MUTABLE_INDEX = TASK_FIELDS.index("state")
_MUTABLE_FIELDS = TASK_FIELDS[_FIRST_MUTABLE_INDEX:]
_DERIVED_COLUMNS = ("partition_key", "expire_at", "occupied_pool", "active_key", "active_parent")
# A new task differs from the columns' defaults only in these.
_NEW_TASK_FIELDS = (
    *TASK_FIELDS[:_FIRST_MUTABLE_INDEX],
    *("state", "epoch", "version", "ready_at", "try_number", "wake_at", "end_date", "downstream_status"),
    *("upstream_count", "upstream_pending", "upstream_failed", "upstream_skipped", "active_key"),
    *("upstream_propagated", "deadlines", "expire_at", "active_parent", "trace"),
)
_get_mutable_values = operator.attrgetter(*_MUTABLE_FIELDS)
_get_new_task_values = operator.attrgetter(*_NEW_TASK_FIELDS)
_get_compared_values = operator.itemgetter(
    *map(_MUTABLE_FIELDS.index, ("state", "holder", "start_date", "progress", "notes", "overdue_at"))
)
_REQUEST_INDEX, _INCOMPLETE_INDEX = map(_MUTABLE_FIELDS.index, ("request", "cleanup_incomplete"))

_INSERT_TASKS = BulkStatement("insert", TASK, (*_NEW_TASK_FIELDS, "partition_key"))
_WRITABLE_COLUMNS = ("id", *_MUTABLE_FIELDS, *_DERIVED_COLUMNS)
# An update omits each group in which no column changed. Per-column granularity would prepare too many
# statements, and a single group would rewrite large values with every log line.
_COLUMN_GROUPS = (
    ("try_number", "retries_used", "start_date", "first_start_date", "host"),
    ("next_kwargs", "event", "attributes", "trigger_arguments", "trace"),
    (
        "request",
        "stop_reason",
        "timeout_reason",
        "final_state",
        "is_kill_pending",
        "crash_count",
        "cleanup_incomplete",
        "cleanup",
    ),
    ("result", "error"),
    ("progress", "notes", "log_size"),
    (
        "upstream_count",
        "upstream_pending",
        "upstream_failed",
        "upstream_skipped",
        "downstream_status",
        "upstream_propagated",
        "upstream_branched",
        "skipped_downstream",
    ),
    ("deadlines", "overdue_at", "wait_spec", "child_status", "callback_key", "marked_state", "stack"),
)
_GROUP_GETTERS = [operator.itemgetter(*map(_MUTABLE_FIELDS.index, group)) for group in _COLUMN_GROUPS]
# A manually restored task row may have a lower version than its history.
_INSERT_HISTORY = BulkStatement(
    "insert_or_ignore",
    HISTORY,
    ("task", "actor", "version", "at", "state", "try_number", "next_method", "reason", "deadline"),
)
_INSERT_CALLBACKS = BulkStatement("insert", CALLBACK, ("task", "operator", "queue", "details"))
_UPSERT_PROGRESS = BulkStatement("upsert", PROGRESS, ("task",))


class Transaction:
    """Every task in `tasks` is locked until the commit, which writes its changes."""

    def __init__(
        self,
        connection: Connection,
        now: int,
        actor: str,
        holders: Collection[int],
        listeners: ListenerDirectory,
    ) -> None:
        self.connection = connection
        self.now, self.start_time = now, read_monotonic_clock()
        self.tasks: dict[int, Task] = {}
        self.notification = Notification()
        self.transitions: list[HistoryRow] = []  # the history written so far
        self.events: list[Event] = []  # of the changes written so far
        self._actor, self._holders, self._listeners = actor, holders, listeners
        self._stored_rows: dict[int, Row] = {}
        self._writes: Writes = defaultdict(list)

    def load_tasks(self, statement: sa.Executable, /, **parameters: Any) -> list[Task]:
        """Execute a locking query over `SELECT_TASKS`. A task that is already loaded is not reloaded."""
        tasks = []
        for row in self.connection.fetch_all(statement, **parameters):
            task = self.tasks.get(row[0])
            if task is None:
                task = self.tasks[row[0]] = Task(*row)
                self._stored_rows[task.id] = row[_FIRST_MUTABLE_INDEX:]
            tasks.append(task)
        return tasks

    def lock_tasks(self, ids: Collection[int], *, wait: bool = True) -> None:
        """Load tasks into `tasks`. Services pass `wait=False`, so that a locked row cannot block them."""
        if missing_ids := [id for id in ids if id not in self.tasks]:
            self.load_tasks(_LOCK_BY_IDS if wait else _TRY_LOCK_BY_IDS, ids=missing_ids)

    def lock_task(self, id: int) -> Task:
        self.lock_tasks([id])
        if id not in self.tasks:
            raise TaskNotFound(f"there is no task {id}")
        return self.tasks[id]

    def add_task(self, task: Task) -> None:
        self.tasks[task.id] = task

    def queue_rows(self, bulk_statement: BulkStatement, rows: Iterable[Row]) -> None:
        self._writes[bulk_statement].extend(rows)

    def flush(self) -> None:
        """Write the pending changes, so that this transaction's later queries read them."""
        if writes := self.collect_writes():
            self.connection.backend.write_rows(self.connection, writes)

    def collect_writes(self) -> Writes:
        """Return the pending writes and mark them as written. Also updates `notification`."""
        writes, self._writes, notification = self._writes, defaultdict(list), self.notification
        old_rows, new_rows, updates = [], [], []
        event_count = len(self.events)
        ended_runs: dict[str, Task] = {}
        for task in self.tasks.values():
            id = task.id
            old_row, new_row = self._stored_rows.get(id), _get_mutable_values(task)
            if old_row == new_row:
                continue
            self._stored_rows[id] = new_row
            partition_key, expire_at = task.partition_key, task.expire_at
            if old_row is None:
                writes[_INSERT_TASKS].append((*_get_new_task_values(task), partition_key))
            else:
                old_rows.append(old_row)
                new_rows.append(new_row)
                updates.append(
                    (
                        id,
                        *new_row,
                        partition_key,
                        expire_at,
                        task.occupied_pool,
                        task.active_key,
                        task.active_parent,
                    )
                )
                self._record_update_effects(task, old_row, writes)
            if partition_key is not None:
                notification.partitions.add(partition_key)
            if task.wake_at is not None:
                notification.wake_at = get_earliest_timestamp(notification.wake_at, task.wake_at)
            if expire_at is not None:
                notification.expire_at = get_earliest_timestamp(notification.expire_at, expire_at)
            if task.unsaved_history:
                writes[_INSERT_HISTORY].extend([(id, self._actor, *entry) for entry in task.unsaved_history])
                self.transitions += task.unsaved_history
                if task.state in OUTCOME_EVENT_NAMES:
                    self._record_outcome(task, old_row, ended_runs)
                task.unsaved_history = []
                notification.has_changes = True
                notification.has_finished_tasks |= task.end_date is not None
        if len(self.events) > event_count or ended_runs:
            for id, key, details in self._listeners.build_calls(
                self.connection, self.events[event_count:], ended_runs
            ):
                writes[_INSERT_CALLBACKS].append((id, key, "", details))
                notification.has_callbacks = True
        if updates:
            old_columns, new_columns = zip(*old_rows, strict=True), zip(*new_rows, strict=True)
            is_changed = list(map(operator.ne, old_columns, new_columns, strict=True))
            changed_groups = tuple([True in get_group(is_changed) for get_group in _GROUP_GETTERS])
            bulk_statement, get_values = _build_update(changed_groups)
            writes[bulk_statement] = list(map(get_values, updates))
        return {bulk_statement: rows for bulk_statement, rows in writes.items() if rows}

    def _record_outcome(self, task: Task, old_row: Row | None, ended_runs: dict[str, Task]) -> None:
        if task.run is not None and task.end_date is not None:
            ended_runs[task.run] = task
        if old_row is not None and old_row[_REQUEST_INDEX] == RETRY_CLEANUP:
            return  # it has returned to the state that was already reported
        for entry in reversed(task.unsaved_history):
            if not is_extension(entry):
                self.events.append((OUTCOME_EVENT_NAMES[task.state], task, entry[5]))
                return

    def _record_update_effects(self, task: Task, old_row: Row, writes: Writes) -> None:
        state, holder, start_date, progress, notes, overdue_at = _get_compared_values(old_row)
        self.notification.dequeued_count += state == "queued" != task.state
        is_foreign_holder = holder is not None and holder not in self._holders
        if is_foreign_holder and (task.unsaved_history or task.holder != holder):
            self.notification.modified_task_ids.add(task.id)
        if task.pool is not None and start_date is not None and not task.is_in_try:
            self.notification.needs_refresh = True  # the released pool slot may unblock a partition
        if overdue_at is None and task.overdue_at is not None:
            writes[_INSERT_CALLBACKS].append((task.id, task.operator, task.queue, None))
            self.events.append((OVERDUE_EVENT, task, "warn_after"))
            self.notification.has_callbacks = True
        if task.cleanup_incomplete and is_newly_incomplete(
            old_row[_INCOMPLETE_INDEX], task.cleanup_incomplete
        ):
            self.events.append((CLEANUP_INCOMPLETE_EVENT, task, task.kill_reason))
        if (progress, notes, overdue_at) != (task.progress, task.notes, task.overdue_at):
            writes[_UPSERT_PROGRESS].append((task.id,))
            self.notification.has_changes = True


@functools.cache
def _build_update(changed_groups: tuple[bool, ...]) -> tuple[BulkStatement, Callable[[Row], Row]]:
    """Return the update, and a function that selects its values from a row of `_WRITABLE_COLUMNS`."""
    groups = zip(_COLUMN_GROUPS, changed_groups, strict=True)
    unchanged_columns = {name for group, is_changed in groups if not is_changed for name in group}
    columns = tuple(name for name in _WRITABLE_COLUMNS if name not in unchanged_columns)
    return BulkStatement("update", TASK, columns), operator.itemgetter(*map(_WRITABLE_COLUMNS.index, columns))
