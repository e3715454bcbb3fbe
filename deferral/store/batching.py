"""Splitting bulk work into short transactions, so that concurrent services are not blocked."""

import time
from collections.abc import Callable, Iterable, Iterator

from deferral.model.clock import read_monotonic_clock
from deferral.store.backends.base import Row
from deferral.store.database import Database
from deferral.store.transaction import Transaction

_MAX_DELAY_SECONDS = 0.1
# For a caller that is waiting for the result. A blocked writer polls the lock every 2 ms.
SHORT_DELAY_SECONDS = 0.005


def split_batches(weighted_ids: Iterable[Row], max_weight: int) -> Iterator[list[int]]:
    """Group (id, weight) pairs into batches of ids. An id above `max_weight` forms a single-item batch."""
    batch: list[int] = []
    total_weight = 0
    for id, weight in weighted_ids:
        if batch and total_weight + weight > max_weight:
            yield batch
            batch, total_weight = [], 0
        batch.append(id)
        total_weight += weight
    if batch:
        yield batch


def write_throttled[T](
    database: Database,
    change: Callable[[Transaction], T],
    role: str = "maintenance",
    max_delay_seconds: float = _MAX_DELAY_SECONDS,
) -> T:
    """Sleep after the commit: SQLite's write lock has no queue, so a tight loop starves other writers."""
    start_time = read_monotonic_clock()
    result = database.run_transaction(change, role)
    time.sleep(min(read_monotonic_clock() - start_time, max_delay_seconds))
    return result
