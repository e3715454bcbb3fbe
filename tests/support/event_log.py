"""A file-based event recorder, independent of the engine and shared between processes."""

import asyncio
import json
import os
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from tests.support.waiting import wait_until


@dataclass(frozen=True)
class EventLog:
    """An append-only file of JSON lines, with barriers that block user code until a test releases them.

    It is a dataclass so that it can be serialized as an argument of an operator or a trigger.
    `event_log / suffix` is a separate log with separate barriers.
    """

    path: Path

    def __truediv__(self, suffix):
        return EventLog(Path(f"{self.path}-{suffix}"))

    def record_event(self, name, /, **fields):
        """Append an event. `fields` must be JSON values, and can override `pid` and `timestamp`."""
        line = json.dumps({"name": name, "timestamp": time.time(), "pid": os.getpid(), **fields})
        # A single unbuffered append prevents concurrent writers from interleaving their lines.
        with self.path.open("ab", buffering=0) as file:
            file.write(f"{line}\n".encode())

    def read_events(self, name=None):
        """Return the events named `name`, or all events, in write order.

        An event's attributes are `index` (its line in the file), `name`, `timestamp`, `pid` and its fields.
        """
        text = self.path.read_text() if self.path.exists() else ""
        complete_lines = text.split("\n")[:-1]
        events = [SimpleNamespace(json.loads(line), index=index) for index, line in enumerate(complete_lines)]
        return [event for event in events if name in (None, event.name)]

    @property
    def event_names(self):
        return [event.name for event in self.read_events()]

    def get_field_values(self, name, field):
        """Return the value of `field` in every event named `name`."""
        return [getattr(event, field) for event in self.read_events(name)]

    def get_pids(self, prefix):
        """Return the `pid` of every event whose name starts with `prefix`."""
        return [event.pid for event in self.read_events() if event.name.startswith(prefix)]

    def wait_for_event(self, prefix, count=1):
        """Wait until `count` event names start with `prefix`, and return the `pid` of match `count`."""
        wait_until(
            lambda: len(self.get_pids(prefix)) >= count,
            description=f"{count} events {prefix!r} in {self.path}",
        )
        return self.get_pids(prefix)[count - 1]

    def get_barrier_path(self, barrier="default"):
        """Return the path of the file whose creation releases `barrier`."""
        return Path(f"{self.path}.{barrier}.barrier")

    def release_barrier(self, barrier="default"):
        self.get_barrier_path(barrier).touch()

    def is_barrier_released(self, barrier="default"):
        return self.get_barrier_path(barrier).exists()

    def wait_for_barrier(self, barrier="default"):
        while not self.is_barrier_released(barrier):
            time.sleep(0.01)

    async def wait_for_barrier_async(self, barrier="default", poll_interval=0.02):
        while not self.is_barrier_released(barrier):
            await asyncio.sleep(poll_interval)
