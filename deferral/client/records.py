"""The records that a client takes and returns. Timestamps are UTC datetimes."""

import datetime as dt
import functools
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from deferral.model import encryption
from deferral.model.errors import TaskError
from deferral.model.secrets import find_secrets, mask_secrets
from deferral.model.states import State


class Signal(NamedTuple):
    """The arguments of one `Client.signal` call, for `Client.signal_many`."""

    id: int
    name: str
    payload: Any = None
    try_number: int | None = None
    wait_id: int | None = None
    idempotency_key: str | None = None


@dataclass(frozen=True)
class HistoryEntry:
    at: dt.datetime
    state: State
    try_number: int
    next_method: str | None
    reason: str | None
    actor: str  # role@host:pid
    deadline: dt.datetime | None  # of the wait that began or expired here


@dataclass(frozen=True)
class LogLine:
    id: int  # pass it as `after` to read the following lines
    try_number: int
    at: dt.datetime
    text: str


@dataclass(frozen=True)
class Pool:
    name: str
    size: int
    used: int


@dataclass(frozen=True)
class Run:
    name: str
    created_at: dt.datetime
    counts: dict[State, int]
    # `running` until every task is final, then `success`, `timed_out`, `failed` or `aborted`.
    state: State = State.RUNNING
    end_date: dt.datetime | None = None
    logical_date: dt.datetime | None = None
    deadline: dt.datetime | None = None
    overdue_at: dt.datetime | None = None
    _params: str | None = field(default=None, repr=False)

    @functools.cached_property
    def params(self) -> Any:
        """The run's parameters, with secrets masked."""
        params = encryption.load_for_display(self._params) or {}
        return mask_secrets(params, find_secrets(params))


@dataclass(frozen=True)
class Schedule:
    name: str
    cron: str | None
    interval: dt.timedelta | None
    timezone: str
    start_date: dt.datetime | None
    end_date: dt.datetime | None
    is_paused: bool
    is_loaded: bool  # by a live scheduler or Celery worker; otherwise no run starts
    next_date: dt.datetime | None
    backfill_date: dt.datetime | None  # the next date of a backfill
    last_run: str | None
    last_state: State | None  # of `last_run`, or of its build task until the run exists
    build_task_id: int | None
    error: TaskError | None  # of the build task
