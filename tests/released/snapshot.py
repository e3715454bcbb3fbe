"""Converts what a `Client` returns to JSON values that do not depend on the engine's own codec.

The generator runs this module against the release, and the tests run it against the current code.
Only fields that the release had are read, so adding a field does not change a snapshot.
"""

import dataclasses
import datetime as dt
import enum
import json

from deferral import TaskError, Unreadable

TASK_FIELDS = (
    *("id", "task_id", "state", "try_number", "operator", "queue", "pool", "priority", "key", "run"),
    *("created_at", "start_date", "first_start_date", "end_date", "next_method", "trigger"),
    *("trigger_timeout", "trigger_timeout_reason", "timeout_reason", "stop_reason", "cleanup_incomplete"),
    *("error", "arguments", "result", "notes"),
)
HISTORY_FIELDS = ("at", "state", "try_number", "next_method", "reason", "actor", "deadline")
LOG_FIELDS = ("id", "try_number", "at", "text")
VALUE_FIELDS = {TaskError: ("type", "message", "traceback"), Unreadable: ("why", "value")}
FREEZEGUN_TYPE_NAMES = {"FakeDatetime": "datetime", "FakeDate": "date"}


def describe_value(value):
    """Return a JSON value that identifies both the type and the content of `value`."""
    type_name = FREEZEGUN_TYPE_NAMES.get(type(value).__name__, type(value).__name__)
    match value:
        case enum.Enum():
            return f"{type_name}({value.value})"
        case None | int() | str():
            return value
        case list():
            return [describe_value(item) for item in value]
        case dict():
            return {
                key if isinstance(key, str) else f"<{key!r}>": describe_value(value[key]) for key in value
            }
        case tuple():
            return {type_name: describe_value(list(value))}
        case set() | frozenset():
            return {type_name: sorted(describe_value(list(value)), key=json.dumps)}
        case dt.datetime() | dt.time():
            zone_name = getattr(value.tzinfo, "key", None)
            return f"{type_name}({value.isoformat()}{f' {zone_name}' if zone_name else ''})"
        case dt.timedelta():
            months = getattr(value, "years", 0) * 12 + getattr(value, "months", 0)
            return f"{type_name}({value.total_seconds()} seconds, including {months} months)"
        case _ if dataclasses.is_dataclass(value):
            names = VALUE_FIELDS.get(type(value)) or [field.name for field in dataclasses.fields(value)]
            return {type_name: describe_fields(value, names)}
    return f"{type_name}({value})"


def describe_fields(record, names):
    return [describe_value(getattr(record, name)) for name in names]


def describe_counts(counts):
    return {state.value: count for state, count in counts.items() if count}


def describe_task(client, task):
    fields = dict(zip(TASK_FIELDS, describe_fields(task, TASK_FIELDS), strict=True)) | {
        "progress": task.progress and describe_fields(task.progress, ("done", "total")),
        "upstream": client.upstream(task.id),
        "downstream": client.downstream(task.id),
        "subscribers": client.subscribers(task.id),
        "history": [describe_fields(entry, HISTORY_FIELDS) for entry in client.history(task.id)],
        "log": [describe_fields(line, LOG_FIELDS) for line in client.log_lines(task.id)],
    }
    return {name: value for name, value in fields.items() if value is not None}


def read_snapshot(client):
    """Return every task (under "task <task_id>"), pool and run, and the number of tasks in each state."""
    return {f"task {task.task_id}": describe_task(client, task) for task in client.tasks()} | {
        "counts": describe_counts(client.counts()),
        "pools": [describe_fields(pool, ("name", "size", "used")) for pool in client.pools()],
        "runs": [
            [*describe_fields(run, ("name", "created_at")), describe_counts(run.counts)]
            for run in client.runs()
        ],
    }
