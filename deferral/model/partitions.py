"""Partitions: ready tasks, grouped by the attributes that determine which service may claim them.

Each partition is a separate range of one index, so a query never scans unclaimable tasks (a full pool, an
unserved queue, a class that is not loaded).
"""

import functools
from enum import IntEnum
from typing import NamedTuple

# Between the classes of a wait for several triggers. No stored name contains it.
CLASS_SEPARATOR = "\x1f"


class WorkType(IntEnum):
    """The work that a ready task needs next. Lower values are assigned slots first."""

    STOP = 0  # a stop step, or the timeout step of a whole try: both are bounded by kill_grace
    TIMEOUT = 1  # the timeout step of one wait
    RESUME = 2
    START = 3
    WATCH = 4  # its trigger needs a runner
    RELEASE = 5  # its downstream tasks or its parent must be notified, or its children cancelled


class Partition(NamedTuple):
    kind: WorkType
    stored_class: str = ""
    queue: str = ""
    pool: str = ""
    host: str = ""

    @property
    def stored_classes(self) -> list[str]:
        return self.stored_class.split(CLASS_SEPARATOR)


@functools.lru_cache(4096)
def format_partition_key(
    work_type: WorkType, stored_class: str = "", queue: str = "", pool: str = "", host: str | None = None
) -> str:
    return f"{work_type.value}\t{stored_class}\t{queue}\t{pool}" + (f"\t{host}" if host else "")


@functools.lru_cache(4096)
def parse_partition_key(partition_key: str) -> Partition:
    work_type, *fields = partition_key.split("\t")
    return Partition(WorkType(int(work_type)), *fields)
