"""Text search over the label, class and run of tasks, with an index that a reader builds in its own memory.

An index in the database would add a write to every submit, and neither database folds Unicode case without
an extension. The index has only immutable columns, so a transition never invalidates it. It consists of
blocks of consecutive ids, and a submit invalidates only the block of its id.
"""

import bisect
import functools
import itertools
import operator
import threading
import unicodedata
from array import array
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from deferral.model.task import Task
from deferral.store import queries
from deferral.store.backends.base import Connection, Row
from deferral.store.expressions import ONE, Select, unpack_json_rows
from deferral.store.schema import TASK
from deferral.store.state_counts import BLOCK_SIZE, StateMaskCache, build_mask

type Filters = dict[str, Any]

_SELECT_BLOCK = (
    sa.select(*TASK.c["id", "created_at", "task_id", "operator"], sa.func.coalesce(TASK.c.run, ""))
    .where(TASK.c.id >= sa.bindparam("start"), TASK.c.id < sa.bindparam("start") + BLOCK_SIZE)
    .order_by(TASK.c.id)
)


def _fold_text(text: str) -> str:
    """Remove the differences of case and of Unicode normalization form. Accents remain significant."""
    folded_text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return folded_text.replace("i\N{COMBINING DOT ABOVE}", "i")  # the folded form of U+0130


class _Column:
    """A dictionary-encoded column of a block. A name is printable, so it never contains the separator."""

    def __init__(self, values: Sequence[str]) -> None:
        codes = dict(zip(dict.fromkeys(values), itertools.count(), strict=False))
        self.text = _fold_text("\n".join(codes)).encode()
        self._codes = array("H", map(codes.__getitem__, values))

    def match_rows(self, word: bytes) -> int:
        """Return a mask with one byte per row, which is 1 if the row's value contains `word`."""
        if word not in self.text:
            return 0
        is_match = [value.find(word) >= 0 for value in self.text.split(b"\n")]
        return int.from_bytes(bytes(map(is_match.__getitem__, self._codes)))


class _Block:
    """The searchable columns of the tasks in a range of ids. It is immutable, so threads can share it."""

    def __init__(self, start: int, rows: list[Row]) -> None:
        ids, creation_times, *columns = zip(*rows, strict=True)
        if len(ids) < BLOCK_SIZE:  # a missing id has empty values, so that a mask has one byte per id
            values_by_id = [dict(zip(ids, values, strict=True)) for values in columns]
            id_range = range(start, start + BLOCK_SIZE)
            columns = [tuple(values.get(id, "") for id in id_range) for values in values_by_id]
        self._columns = [_Column(values) for values in columns]
        # Ids commit out of order on PostgreSQL, and in a staged submit, so any gap may be filled later.
        # The first task detects a prune, and the last a restored database that has reused its ids.
        gap_starts = {id + 1 for id in ids}.difference(ids, [start + BLOCK_SIZE])
        self.probes: dict[int, int | None] = {}
        for probe_id in (start, *gap_starts, ids[-1]):
            index = bisect.bisect_left(ids, probe_id)
            self.probes[probe_id] = ids[index] + creation_times[index] if index < len(ids) else None

    def has_words(self, words: list[bytes]) -> bool:
        """Whether each word is in some row, which is much faster than `match_rows`."""
        return all(any(word in column.text for column in self._columns) for word in words)

    def match_rows(self, words: list[bytes]) -> int:
        if not self.has_words(words):
            return 0
        mask = -1
        for word in words:
            mask &= functools.reduce(operator.or_, (column.match_rows(word) for column in self._columns))
        return mask


class SearchIndex:
    """A thread-safe index of one database. A task matches if each word is in its label, class or run.

    `text` must have at least one word. `filters` are those of `queries.list_tasks`, except `after`.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._blocks: dict[int, _Block] = {}  # by the start of their id range
        self._state_masks = StateMaskCache()

    def list_tasks(self, connection: Connection, text: str, filters: Filters, limit: int) -> list[Task]:
        """Return the summaries of the newest matches."""
        tasks: list[Task] = []
        for start, mask in self._iterate_matches(connection, text, filters):
            ids = list(itertools.compress(range(start, start + BLOCK_SIZE), mask.to_bytes(BLOCK_SIZE)))
            tasks += queries.list_tasks(connection, {"ids": ids}, limit - len(tasks), True, is_summary=True)
            if len(tasks) == limit:
                break
        return tasks

    def count_tasks(self, connection: Connection, text: str, filters: Filters) -> dict[str, int]:
        return self._state_masks.count_tasks(
            connection, list(self._iterate_matches(connection, text, filters))
        )

    def _iterate_matches(
        self, connection: Connection, text: str, filters: Filters
    ) -> Iterator[tuple[int, int]]:
        """Yield the matches, newest first, as a block's first id and a mask. A block may be repeated."""
        words = list({word.encode() for word in _fold_text(text).split()})
        self._evict_outdated_blocks(connection)
        before = filters.get("before", queries.MAX_ID)
        while before > 0:
            start = _get_block_start(before - 1)
            if (block := self._blocks.get(start)) and not block.has_words(words):
                before = start
                continue
            candidates, before = _read_candidates(connection, filters | {"before": before})
            for start, mask in candidates:
                if (block := self._load_block(connection, start)) and (
                    mask := mask & block.match_rows(words)
                ):
                    yield start, mask

    def _load_block(self, connection: Connection, start: int) -> _Block | None:
        # With the lock held, no block can be read before an eviction and stored after it.
        with self._lock:
            if start not in self._blocks and (rows := connection.fetch_all(_SELECT_BLOCK, start=start)):
                self._blocks[start] = _Block(start, rows)
            return self._blocks.get(start)

    def _evict_outdated_blocks(self, connection: Connection) -> None:
        with self._lock:
            probes = [(id, start) for start, block in self._blocks.items() for id in block.probes]
            checksums = set(connection.fetch_all(_build_probe_query(connection.backend.name), probes=probes))
            self._blocks = {
                start: block for start, block in self._blocks.items() if block.probes.items() <= checksums
            }


def _read_candidates(connection: Connection, filters: Filters) -> tuple[list[tuple[int, int]], int]:
    """Return masks for the newest page of tasks that match `filters`, and the next page's `before`.

    The matching ids are not sent to the database instead: with a long list, some plans take quadratic time.
    """
    has_filters = any(value is not None for name, value in filters.items() if name != "before")
    ids = queries.list_newest_ids(connection, filters, BLOCK_SIZE if has_filters else 1)
    if ids and not has_filters:
        start = _get_block_start(ids[0])
        return [(start, int.from_bytes((b"\1" * (ids[0] + 1 - start)).ljust(BLOCK_SIZE, b"\0")))], start
    masks = [(start, build_mask(block_ids)) for start, block_ids in itertools.groupby(ids, _get_block_start)]
    return masks, ids[-1] if len(ids) == BLOCK_SIZE else 0


def _get_block_start(id: int) -> int:
    return id - id % BLOCK_SIZE


@functools.cache
def _build_probe_query(backend_name: str) -> Select:
    """For each (id, block start), select a checksum of the block's first task from that id, or NULL."""
    id, start = unpack_json_rows(backend_name, "probes", sa.BigInteger(), sa.BigInteger())
    checksum = sa.select(TASK.c.id + TASK.c.created_at).where(TASK.c.id >= id, TASK.c.id < start + BLOCK_SIZE)
    return sa.select(id, checksum.order_by(TASK.c.id).limit(ONE).scalar_subquery())
