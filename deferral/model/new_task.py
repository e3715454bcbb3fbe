"""Tasks and runs before they are stored."""

from collections.abc import Collection
from typing import NamedTuple


class NewTask(NamedTuple):
    """A task that has no id yet. The first seven fields are `Task`'s."""

    task_id: str
    operator: str
    arguments: str
    policy: str
    queue: str
    pool: str | None
    priority: int
    upstream_indexes: Collection[int] = ()  # indexes in the same submit
    upstream_ids: Collection[int] = ()  # ids of stored tasks
    key: str | None = None
    start_at: int | None = None
    trace: str | None = None  # a `TraceState`


class NewRun(NamedTuple):
    """Durations are in microseconds, and count from the submit."""

    name: str
    timeout: int | None = None
    warn_after: int | None = None
    params: str | None = None  # in its stored form
    logical_date: int | None = None  # None for the time of the submit
