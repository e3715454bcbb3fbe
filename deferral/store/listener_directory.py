"""The listeners that services have registered, so that a process with no app can queue their calls.

The rows outlive the services, since a client may end a task while none is running.
"""

import json
import operator
from collections.abc import Iterable

import sqlalchemy as sa

from deferral.model.events import RUN_ENDED_EVENT, Event, parse_listener_key
from deferral.model.task import Task
from deferral.store.backends.base import Connection, Row
from deferral.store.schema import LISTENER

# Copied to each call, since the next try resets them. None is encrypted, so a key rotation can ignore them.
_SNAPSHOT_FIELDS = (
    *("state", "try_number", "start_date", "end_date", "overdue_at", "error", "progress"),
    *("timeout_reason", "stop_reason", "cleanup", "cleanup_incomplete"),
    *("next_method", "trigger", "trigger_timeout", "trigger_timeout_reason"),
)
_get_snapshot_values = operator.attrgetter(*_SNAPSHOT_FIELDS)
_SELECT_LISTENERS = sa.select(*LISTENER.c["key", "renewed_at"]).order_by(LISTENER.c.key)


class ListenerDirectory:
    """A service refreshes the cache at each heartbeat. A client reads the table on demand."""

    def __init__(self) -> None:
        self.cached_rows: list[Row] | None = None

    def refresh_cache(self, connection: Connection) -> None:
        self.cached_rows = connection.fetch_all(_SELECT_LISTENERS)

    def build_calls(
        self, connection: Connection, events: Iterable[Event], ended_runs: dict[str, Task]
    ) -> list[tuple[int, str, str]]:
        """Return the task id, the listener's key and the details of each call.

        `ended_runs` has the runs that may have ended, which the claim of the call decides.
        """
        rows = connection.fetch_all(_SELECT_LISTENERS) if self.cached_rows is None else self.cached_rows
        if not rows:
            return []
        keys_by_event: dict[str, list[str]] = {}
        for key, _ in rows:
            keys_by_event.setdefault(parse_listener_key(key)[0], []).append(key)
        calls = [
            (task.id, key, json.dumps({"run": run}))
            for key in keys_by_event.get(RUN_ENDED_EVENT, ())
            for run, task in ended_runs.items()
        ]
        for name, task, reason in events:
            if name in keys_by_event:
                snapshot = dict(zip(_SNAPSHOT_FIELDS, _get_snapshot_values(task), strict=True))
                details = json.dumps({"reason": reason, "task": snapshot})
                calls += [(task.id, key, details) for key in keys_by_event[name]]
        return calls
