"""The change feed: every change of state or progress since a cursor.

Transactions do not commit in the order of their numbers, so "everything up to N" would skip one that
commits late. A cursor instead identifies the set of transactions that its reader has consumed.
"""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import sqlalchemy as sa

from deferral.model.errors import DeferralError, InvalidArgument
from deferral.store.backends.base import Connection, Row
from deferral.store.expressions import ZERO, CurrentSnapshot, Expression, Select, is_in
from deferral.store.schema import COUNTER, HISTORY, PROGRESS, TASK
from deferral.store.subscriptions import has_subscriber

# The batch, the task and the version, which is zero for progress.
type Position = tuple[int, int, int]
# Builds a condition on a `batch` column.
type BatchFilter = Callable[[Expression], Expression]

_SNAPSHOT_PATTERN = r"\d{1,18}(?:-\d{1,18})*"
_CURSOR_PATTERN = re.compile(
    rf"({_SNAPSHOT_PATTERN})(?:_({_SNAPSHOT_PATTERN})_(\d{{1,18}})-(\d{{1,18}})-(\d{{1,9}}))?", re.ASCII
)

_SELECT_HEAD = sa.select(CurrentSnapshot(), COUNTER.c.value).where(COUNTER.c.name == "pruned")
_SELECT_STATES = sa.select(*HISTORY.c["batch", "task", "version", "state", "try_number", "at", "reason"])
_SELECT_PROGRESS = sa.select(
    PROGRESS.c.batch,
    PROGRESS.c.task,
    ZERO,
    sa.select(TASK.c.progress).where(TASK.c.id == PROGRESS.c.task).scalar_subquery(),
)


class CursorExpired(DeferralError):
    """Changes after the cursor were pruned, so its reader must reload the tasks."""


class Snapshot(NamedTuple):
    """The transactions that had ended at some time: all below `next_batch`, except `open_batches`."""

    next_batch: int
    open_batches: tuple[int, ...] = ()

    @classmethod
    def parse_database_format(cls, text: str) -> Snapshot:
        """`text` is a value of `CurrentSnapshot`."""
        _, next_batch, open_batches = text.split(":")
        return cls(int(next_batch), tuple(int(batch) for batch in open_batches.split(",") if batch))

    @classmethod
    def loads(cls, text: str) -> Snapshot:
        next_batch, *open_batches = map(int, text.split("-"))
        return cls(next_batch, tuple(open_batches))

    def dumps(self) -> str:
        return "-".join(map(str, (self.next_batch, *self.open_batches)))


class SnapshotRange(NamedTuple):
    """The transactions that ended between two snapshots."""

    since: Snapshot
    until: Snapshot

    @property
    def late_batches(self) -> list[int]:
        return sorted(set(self.since.open_batches) - set(self.until.open_batches))

    def get_filters(self, min_batch: int = 0) -> Iterator[tuple[BatchFilter, dict[str, Any]]]:
        """Yield indexable filters, with their parameters, that cover the range in ascending order."""
        if late_batches := [batch for batch in self.late_batches if batch >= min_batch]:
            yield _is_late_batch, {"late_batches": late_batches}
        start, stop = self.since.next_batch, self.until.next_batch
        if start < stop:
            bounds = {"start": max(start, min_batch), "stop": stop}
            yield _is_new_batch, {**bounds, "open_batches": list(self.until.open_batches)}


def _is_late_batch(batch: Expression) -> Expression:
    return is_in(batch, "late_batches")


def _is_new_batch(batch: Expression) -> Expression:
    return sa.and_(
        batch >= sa.bindparam("start"), batch < sa.bindparam("stop"), ~is_in(batch, "open_batches")
    )


class Cursor(NamedTuple):
    """`until` and `after` are set while the reader is paging through a `SnapshotRange`."""

    since: Snapshot
    until: Snapshot | None = None
    after: Position = (0, 0, 0)

    @classmethod
    def loads(cls, text: str) -> Cursor:
        if (match := _CURSOR_PATTERN.fullmatch(text.strip())) is None:
            raise InvalidArgument(f"cursor must be a value from a previous response, not {text!r:.80}")
        since, until, batch, task, version = match.groups()
        if until is None:
            return cls(Snapshot.loads(since))
        return cls(Snapshot.loads(since), Snapshot.loads(until), (int(batch), int(task), int(version)))

    def dumps(self) -> str:
        if self.until is None:
            return self.since.dumps()
        return "_".join((self.since.dumps(), self.until.dumps(), "-".join(map(str, self.after))))


class StateChange(NamedTuple):
    id: int
    version: int
    state: str
    try_number: int
    at: int
    reason: str | None


class ProgressChange(NamedTuple):
    """The task's progress or notes changed, perhaps several times. `progress` is the latest, as stored."""

    id: int
    progress: str | None


class Page(NamedTuple):
    states: list[StateChange]  # in version order for each task
    progress: list[ProgressChange]
    cursor: Cursor
    has_more: bool


def get_current_cursor(connection: Connection) -> Cursor:
    return Cursor(_read_head(connection)[0])


def _read_head(connection: Connection) -> tuple[Snapshot, int]:
    """Return the current snapshot and the highest pruned batch."""
    ((snapshot, pruned_batch),) = connection.fetch_all(_SELECT_HEAD)
    return Snapshot.parse_database_format(snapshot), pruned_batch


def read_changes(connection: Connection, cursor: Cursor, limit: int, principal: str | None = None) -> Page:
    """Return about `limit` changes, of every task or of those that `principal` subscribes to."""
    snapshot_range = SnapshotRange(cursor.since, cursor.until or _read_head(connection)[0])
    position = dict(zip(("batch", "task", "version"), cursor.after, strict=True))
    rows = [
        row
        for batch_filter, parameters in snapshot_range.get_filters(cursor.after[0])
        for statement in _build_page_queries(batch_filter, principal is not None)
        for row in connection.fetch_all(
            statement, limit=limit + 1, principal=principal, **position, **parameters
        )
    ]
    rows.sort(key=lambda row: row[:3])
    rows, has_more = rows[:limit], len(rows) > limit
    states = [row for row in rows if row[2]]
    if states:
        if cursor.until is not None or has_more:  # the page is only part of the range
            states = _read_task_states(connection, snapshot_range, {row[1] for row in states})
        states = _order_by_task_version(states, cursor.after, rows[-1][:3])
    _require_unpruned(connection, snapshot_range, cursor.after)
    return Page(
        [StateChange(*row[1:]) for row in states],
        [ProgressChange(row[1], row[3]) for row in rows if not row[2]],
        Cursor(*snapshot_range, rows[-1][:3]) if has_more else Cursor(snapshot_range.until),
        # A range that took several pages ended in the past, so later changes may exist.
        has_more or cursor.until is not None,
    )


@functools.cache
def _build_page_queries(batch_filter: BatchFilter, has_principal: bool) -> list[Select]:
    statements = []
    for select, key in (
        (_SELECT_STATES, HISTORY.c["batch", "task", "version"]),
        (_SELECT_PROGRESS, PROGRESS.c["batch", "task"]),
    ):
        is_after_cursor = sa.tuple_(*key) > sa.tuple_(*(sa.bindparam(column.name) for column in key))
        statement = select.where(batch_filter(key.batch), is_after_cursor)
        if has_principal:
            statement = statement.where(has_subscriber(key.task, sa.bindparam("principal")))
        statements.append(statement.order_by(*key).limit(sa.bindparam("limit")))
    return statements


@functools.cache
def _build_task_states_query(batch_filter: BatchFilter) -> Select:
    # Adding zero disables the index on `batch`, which would scan the whole range for each page.
    return _SELECT_STATES.where(is_in(HISTORY.c.task, "ids"), batch_filter(HISTORY.c.batch + ZERO))


def _read_task_states(connection: Connection, snapshot_range: SnapshotRange, ids: set[int]) -> list[Row]:
    return [
        row
        for batch_filter, parameters in snapshot_range.get_filters()
        for row in connection.fetch_all(_build_task_states_query(batch_filter), ids=list(ids), **parameters)
    ]


def _order_by_task_version(rows: list[Row], after: Position, last_position: Position) -> list[Row]:
    """Return the rows positioned in (`after`, `last_position`], with each task's versions ascending.

    A transaction with a lower number may lock a task second. The earlier change is then positioned
    immediately before the later one, even if that is on another page.
    """
    min_positions: dict[int, Position] = {}
    positioned_rows = []
    for row in sorted(rows, key=lambda row: -row[2]):
        position = min_positions[row[1]] = min(row[:3], min_positions.get(row[1], row[:3]))
        if after < position <= last_position:
            positioned_rows.append((position, row[2], row))
    return [row for _, _, row in sorted(positioned_rows)]


def _require_unpruned(connection: Connection, snapshot_range: SnapshotRange, after: Position) -> None:
    """Call this after reading the rows, since a prune may commit during the read."""
    head, pruned_batch = _read_head(connection)
    if max(snapshot_range.since.next_batch, snapshot_range.until.next_batch) > head.next_batch:
        raise CursorExpired("the cursor is not from this database; get a new one and read the tasks again")
    first_batch = after[0] or min(snapshot_range.late_batches, default=snapshot_range.since.next_batch)
    # A `pruned_batch` above every transaction id was restored from another server's dump.
    if first_batch <= pruned_batch < head.next_batch:
        raise CursorExpired("changes since this cursor were pruned; get a new one and read the tasks again")
