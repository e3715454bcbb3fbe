"""The messages between a triggerer and its runners. A `key` identifies one run of a trigger."""

from typing import NamedTuple

# id, task_id, operator, run, try_number, trace
type TaskIdentity = tuple[int, str, str, str | None, int, str | None]


class SetClockOffset(NamedTuple):
    offset: int | None


class StartTrigger(NamedTuple):
    key: int
    stored_name: str
    arguments: str
    heartbeat_timeout: int | None
    task: TaskIdentity


class CancelTriggers(NamedTuple):
    keys: list[int]


class CloseRunner(NamedTuple):
    """Cancel every trigger, and exit."""


class TriggerFired(NamedTuple):
    key: int
    timestamp: int
    payload: str | None


class TriggerFailed(NamedTuple):
    key: int
    timestamp: int
    error: str


class LinesLogged(NamedTuple):
    key: int
    timestamp: int
    lines: list[str]


class ProgressChanged(NamedTuple):
    key: int
    progress: str


class HeartbeatRecorded(NamedTuple):
    key: int
    timestamp: int


class TriggersEnded(NamedTuple):
    """The last message about each of these triggers."""

    keys: list[int]


TriggerReport = TriggerFired | TriggerFailed | LinesLogged | ProgressChanged | HeartbeatRecorded
