"""Caches for counting tasks by state, which the history keeps current.

Counters in the database would make every transition update one of a few hot rows.
"""

import functools
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

import sqlalchemy as sa

from deferral.model.clock import read_monotonic_clock
from deferral.store.backends.base import Connection, Row
from deferral.store.change_feed import BatchFilter, Snapshot, SnapshotRange
from deferral.store.expressions import ONE, ZERO, CurrentSnapshot, Select, inline_integer
from deferral.store.schema import COUNTER, HISTORY, TASK

# Above this many transitions, a full recount is about as fast as an incremental update.
MAX_INCREMENTAL_TRANSITIONS = 20_000
# The same for `StateMaskCache`, whose reload is much slower than a count.
MAX_INVALIDATING_TRANSITIONS = 500_000
# The length of an id range that is cached as a unit. A mask of a block has one byte per id, which is 0 or 1.
BLOCK_SIZE = 4096
# Manual edits write no history, so the counts are also recomputed periodically.
_CACHE_TTL_SECONDS = 600

_SELECT_SNAPSHOT = sa.select(CurrentSnapshot())
_SELECT_PRUNE_COUNT = sa.select(sa.func.coalesce(sa.func.max(COUNTER.c.value), 0)).where(
    COUNTER.c.name == "prunes"
)
# One statement, so that the snapshot is exactly the one in which the tasks were counted.
_COUNT_STATES = sa.union_all(
    sa.select(ZERO, CurrentSnapshot(), _SELECT_PRUNE_COUNT.scalar_subquery()),
    sa.select(ONE, TASK.c.state, sa.func.count()).group_by(TASK.c.state),
)
_SELECT_BLOCK_STATES = sa.select(TASK.c.id, TASK.c.state).where(
    TASK.c.id >= sa.bindparam("start"), TASK.c.id < sa.bindparam("start") + BLOCK_SIZE
)


class StateCountCache:
    """A thread-safe cache of the task count per state."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts: Counter[str] = Counter()
        self._snapshot, self._prune_count, self._expires_at = Snapshot(0), 0, 0.0

    def get_counts(self, connection: Connection) -> dict[str, int]:
        with self._lock:
            if read_monotonic_clock() >= self._expires_at or not self._apply_transitions(connection):
                self._recount_tasks(connection)
            return dict(self._counts)

    def _recount_tasks(self, connection: Connection) -> None:
        (_, snapshot, self._prune_count), *counts = sorted(connection.fetch_all(_COUNT_STATES))
        self._counts = Counter({state: count for _, state, count in counts})
        self._snapshot = Snapshot.parse_database_format(snapshot)
        self._expires_at = read_monotonic_clock() + _CACHE_TTL_SECONDS

    def _apply_transitions(self, connection: Connection) -> bool:
        """Return False if a full recount is required."""
        snapshot = Snapshot.parse_database_format(connection.fetch_scalar(_SELECT_SNAPSHOT))
        transitions = _read_history(
            connection, _build_transitions_query, self._snapshot, snapshot, MAX_INCREMENTAL_TRANSITIONS
        )
        if transitions is None or connection.fetch_scalar(_SELECT_PRUNE_COUNT) != self._prune_count:
            return False
        for new_state, old_state, count in transitions:
            self._counts[new_state] += count
            if old_state is not None:
                self._counts[old_state] -= count
        self._snapshot = snapshot
        return True


@functools.cache
def _build_transitions_query(batch_filter: BatchFilter) -> Select:
    previous = HISTORY.alias("previous")
    old_state = sa.select(previous.c.state).where(
        previous.c.task == HISTORY.c.task, previous.c.version == HISTORY.c.version - ONE
    )
    transitions = (
        sa.select(HISTORY.c.state, old_state.label("old_state"))
        .where(batch_filter(HISTORY.c.batch))
        .limit(sa.bindparam("limit"))
        .subquery()
    )
    return sa.select(transitions, sa.func.count()).group_by(*transitions.c)


class StateMaskCache:
    """A thread-safe cache of which tasks of a block are in each state, for counting any subset of them."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._masks: dict[int, dict[str, int]] = {}  # by the block's first id, and then by state
        self._snapshot, self._prune_count, self._expires_at = Snapshot(0), 0, 0.0

    def count_tasks(self, connection: Connection, selection_masks: list[tuple[int, int]]) -> dict[str, int]:
        """`selection_masks` has pairs of a block's first id and a mask of the tasks to count."""
        counts: Counter[str] = Counter()
        with self._lock:
            self._evict_changed_blocks(connection)
            for start, selection_mask in selection_masks:
                if start not in self._masks:
                    self._masks[start] = _read_state_masks(connection, start)
                for state, state_mask in self._masks[start].items():
                    counts[state] += (state_mask & selection_mask).bit_count()
        return counts

    def _evict_changed_blocks(self, connection: Connection) -> None:
        snapshot = Snapshot.parse_database_format(connection.fetch_scalar(_SELECT_SNAPSHOT))
        prune_count = connection.fetch_scalar(_SELECT_PRUNE_COUNT)
        is_valid = read_monotonic_clock() < self._expires_at and prune_count == self._prune_count
        changes = None
        if is_valid:
            changes = _read_history(
                connection, _build_blocks_query, self._snapshot, snapshot, MAX_INVALIDATING_TRANSITIONS
            )
        if changes is None:
            self._masks.clear()
            self._expires_at = read_monotonic_clock() + _CACHE_TTL_SECONDS
        for start, _ in changes or ():
            self._masks.pop(start, None)
        self._snapshot, self._prune_count = snapshot, prune_count


def _read_state_masks(connection: Connection, start: int) -> dict[str, int]:
    ids_by_state = defaultdict(list)
    for id, state in connection.fetch_all(_SELECT_BLOCK_STATES, start=start):
        ids_by_state[state].append(id)
    return {state: build_mask(ids) for state, ids in ids_by_state.items()}


def build_mask(ids: Iterable[int]) -> int:
    """`ids` must be in one block."""
    mask = bytearray(BLOCK_SIZE)
    for id in ids:
        mask[id % BLOCK_SIZE] = 1
    return int.from_bytes(mask)


@functools.cache
def _build_blocks_query(batch_filter: BatchFilter) -> Select:
    start = HISTORY.c.task - HISTORY.c.task % inline_integer(BLOCK_SIZE)
    starts = (
        sa.select(start.label("start"))
        .where(batch_filter(HISTORY.c.batch))
        .limit(sa.bindparam("limit"))
        .subquery()
    )
    return sa.select(starts, sa.func.count()).group_by(*starts.c)


def _read_history(
    connection: Connection,
    build_query: Callable[[BatchFilter], Select],
    old_snapshot: Snapshot,
    snapshot: Snapshot,
    limit: int,
) -> list[Row] | None:
    """Return groups of the transitions between two snapshots, each with its count as the last column.

    Return None if there are `limit` or more, or if the database was restored to an earlier state.
    """
    if snapshot.next_batch < old_snapshot.next_batch:
        return None
    rows = [
        row
        for batch_filter, parameters in SnapshotRange(old_snapshot, snapshot).get_filters()
        for row in connection.fetch_all(build_query(batch_filter), limit=limit, **parameters)
    ]
    return rows if sum(row[-1] for row in rows) < limit else None
