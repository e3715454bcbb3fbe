"""The event log of a chaos run: a record of what user code did, independent of the engine's database."""

import functools
import os
from collections import defaultdict
from pathlib import Path

from tests.support.event_log import EventLog

DIRECTORY_VARIABLE = "CHAOS_OUTPUT_DIRECTORY"


def get_output_directory():
    return Path(os.environ[DIRECTORY_VARIABLE])


def _get_event_log():
    return EventLog(get_output_directory() / "events")


def record_event(name, task_id, **fields):
    _get_event_log().record_event(name, task_id=task_id, **fields)


@functools.cache
def record_async_process():
    """Record that this process runs async steps, so that a fault can select it."""
    _get_async_process_path(os.getpid()).touch()


def is_async_process(pid):
    return _get_async_process_path(pid).exists()


def _get_async_process_path(pid):
    return get_output_directory() / f"async-process-{pid}"


def generate_nonce():
    return os.urandom(8).hex()


def read_events_by_task():
    """Return lists of events, indexed by task id and then by event name."""
    events = defaultdict(lambda: defaultdict(list))
    for event in _get_event_log().read_events():
        events[event.task_id][event.name].append(event)
    return events
