"""The snapshot of a task that clients and parents receive. Timestamps are UTC datetimes."""

import datetime as dt
import functools
import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from deferral.model import encryption
from deferral.model.clock import to_datetime
from deferral.model.errors import TaskError
from deferral.model.notes import load_notes_for_display
from deferral.model.secrets import find_secrets, mask_secrets
from deferral.model.states import State
from deferral.model.task import Task


class Signal(NamedTuple):
    """The arguments of one `Client.signal` call, for `Client.signal_many`."""

    id: int
    name: str
    payload: Any = None
    try_number: int | None = None
    wait_id: int | None = None
    idempotency_key: str | None = None


class Progress(NamedTuple):
    done: float
    total: float | None


@dataclass(frozen=True)
class TaskInstance:
    """A snapshot of a task. A value that this process cannot decode is an `Unreadable`."""

    id: int
    task_id: str
    state: State
    try_number: int
    operator: str  # the stored name of its class
    queue: str
    pool: str | None
    priority: int
    key: str | None
    run: str | None
    created_at: dt.datetime
    start_date: dt.datetime | None
    first_start_date: dt.datetime | None
    end_date: dt.datetime | None
    wait_id: int | None  # identifies the current wait in `Client.signal`
    next_method: str | None
    trigger: str | None
    trigger_timeout: dt.datetime | None
    trigger_timeout_reason: str | None
    timeout_reason: str | None
    stop_reason: str | None
    cleanup_incomplete: bool
    cleanup_error: str | None  # of the last hook that failed, until a later attempt succeeds
    next_cleanup_attempt: dt.datetime | None
    error: TaskError | None
    progress: Progress | None
    # Decoded lazily, since a list of tasks may contain large values.
    _arguments: str = field(repr=False)
    _result: str | None = field(repr=False)
    _notes: str | None = field(repr=False)
    parent_id: int | None = None
    overdue_at: dt.datetime | None = None

    @functools.cached_property
    def arguments(self) -> Any:
        """The constructor's arguments, with secrets masked."""
        arguments = encryption.load_for_display(self._arguments)
        return mask_secrets(arguments, find_secrets(arguments))

    @functools.cached_property
    def result(self) -> Any:
        return encryption.load_for_display(self._result)

    @functools.cached_property
    def notes(self) -> dict[str, Any]:
        """The notes, with secrets masked, including those of the arguments."""
        notes: dict[str, Any] = load_notes_for_display(self._notes)
        if notes and isinstance(notes, dict):  # not an `Unreadable`
            notes = mask_secrets(notes, find_secrets(encryption.load_for_display(self._arguments)))
        return notes

    @classmethod
    def from_task(cls, task: Task) -> TaskInstance:
        return cls(
            task.id,
            task.task_id,
            State(task.state),
            task.try_number,
            task.operator,
            task.queue,
            task.pool,
            task.priority,
            task.key,
            task.run,
            to_datetime(task.created_at),
            to_datetime(task.start_date),
            to_datetime(task.first_start_date),
            to_datetime(task.end_date),
            task.wait_id if task.has_wait else None,
            task.next_method,
            task.trigger,
            to_datetime(task.trigger_timeout),
            task.trigger_timeout_reason,
            task.timeout_reason,
            task.stop_reason,
            bool(task.cleanup_incomplete),
            task.cleanup_state.error,
            to_datetime(task.next_cleanup_attempt),
            TaskError.loads(task.error),
            None if task.progress is None else Progress(*json.loads(task.progress)),
            task.arguments,
            task.result,
            task.notes,
            task.parent_id,
            to_datetime(task.overdue_at),
        )
