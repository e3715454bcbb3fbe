"""The log lines of events, as text and as JSON.

A log record costs more than expiring a deadline, so a transaction's lines of one level share an `EventBatch`.
"""

import functools
import json
import logging
import re
from collections.abc import Callable, Iterator

from deferral.model.errors import TaskError
from deferral.model.events import (
    CLEANUP_INCOMPLETE_EVENT,
    OVERDUE_EVENT,
    Event,
)
from deferral.model.secrets import mask_text
from deferral.model.task import Task

_MAX_ERROR_LENGTH = 300
# Such a value needs no quotes, and cannot contain a credential's syntax.
_is_plain_value = re.compile(r"[\w.\[\]-]+", re.ASCII).fullmatch


class EventBatch:
    """The message of a log record that has one line for each event. Its text is masked and escaped."""

    def __init__(self, events: list[Event]) -> None:
        self._events = events

    def iter_text_lines(self) -> Iterator[str]:
        for name, task, reason in self._events:
            yield (
                f"task {name} id={task.id} label={_format_text(task.task_id)} try={task.try_number}"
                + _format_shared_fields(
                    _format_text_field, task.operator, task.run, reason, *_get_error(name, task)
                )
            )

    def iter_json_members(self) -> Iterator[str]:
        """Yield the members of one JSON object for each event, without the braces."""
        for name, task, reason in self._events:
            yield (
                f'"message": "task {name}", "event": "{name}", "id": {task.id}, '
                f'"label": {_format_json(task.task_id)}, "try": {task.try_number}'
                + _format_shared_fields(
                    _format_json_field, task.operator, task.run, reason, *_get_error(name, task)
                )
            )

    def __str__(self) -> str:
        return "\n".join(self.iter_text_lines())


class EventFormatter(logging.Formatter):
    """Repeats the prefix for each line of an `EventBatch`. The format must end with the message."""

    def format(self, record: logging.LogRecord) -> str:
        if not isinstance(batch := record.msg, EventBatch):
            return super().format(record)
        prefix = super().format(logging.makeLogRecord(vars(record) | {"msg": ""}))
        return "\n".join([prefix + line for line in batch.iter_text_lines()])


def configure_child_logging(format: str) -> None:
    """For a service that runs in a child of the user's program."""
    handler = logging.StreamHandler()
    handler.setFormatter(EventFormatter(format))
    logging.basicConfig(handlers=[handler])


def _get_error(event_name: str, task: Task) -> tuple[str | None, str | None]:
    """Return the stored `TaskError` or the hook's error, whichever the event concerns."""
    if event_name == CLEANUP_INCOMPLETE_EVENT:
        return None, task.cleanup_state.error
    return None if event_name == OVERDUE_EVENT else task.error, None


@functools.lru_cache(256)
def _format_shared_fields(
    format_field: Callable[[str, str | None], str],
    operator: str,
    run: str | None,
    reason: str | None,
    stored_error: str | None,
    hook_error: str | None,
) -> str:
    """Cached, since the tasks of a burst usually have the same values."""
    error = hook_error if stored_error is None else str(TaskError.loads(stored_error))
    fields = {
        "operator": operator,
        "run": run,
        "reason": reason,
        "error": error and error[:_MAX_ERROR_LENGTH],
    }
    return "".join([format_field(name, value) for name, value in fields.items()])


def _format_text_field(name: str, value: str | None) -> str:
    return "" if value is None else f" {name}={_format_text(value)}"


def _format_json_field(name: str, value: str | None) -> str:
    return f', "{name}": {"null" if value is None else _format_json(value)}'


def _format_text(value: str) -> str:
    return value if _is_plain_value(value) else json.dumps(mask_text(value))


def _format_json(value: str) -> str:
    return f'"{value}"' if _is_plain_value(value) else json.dumps(mask_text(value))
