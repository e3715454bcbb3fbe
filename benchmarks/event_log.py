"""Workers append timestamped events to a file, which the driver reads incrementally."""

import functools
import os
import time
from collections import defaultdict

PATH_VARIABLE = "BENCHMARK_EVENT_LOG"
_POLL_SECONDS = 0.002


def record_event(event_type, key, value="-"):
    os.write(_open_log_file(), f"{event_type} {key} {time.time()!r} {value}\n".encode())


@functools.cache
def _open_log_file():
    return os.open(os.environ[PATH_VARIABLE], os.O_WRONLY | os.O_APPEND)


class EventLog:
    def __init__(self, path):
        self.path = path
        path.touch()
        self.timestamps, self.values = defaultdict(dict), defaultdict(dict)
        self._offset = 0

    def wait_for_events(self, event_type, keys, timeout=180):
        """Wait until every key has an `event_type` event, and return the timestamp of each key's first."""
        deadline, timestamps = time.time() + timeout, self.timestamps[event_type]
        missing_keys = keys[::-1]
        while True:
            self._read_events()
            while missing_keys and missing_keys[-1] in timestamps:
                missing_keys.pop()
            if not missing_keys:
                return [timestamps[key] for key in keys]
            if time.time() > deadline:
                missing_count = sum(key not in timestamps for key in keys)
                raise TimeoutError(f"{missing_count} keys had no {event_type!r} event after {timeout} s")
            time.sleep(_POLL_SECONDS)

    def _read_events(self):
        with self.path.open("rb") as file:
            file.seek(self._offset)
            complete_lines, separator, _ = file.read().rpartition(b"\n")
        self._offset += len(complete_lines) + len(separator)
        for line in complete_lines.decode().splitlines():
            event_type, key, timestamp, value = line.split(" ")
            self.timestamps[event_type].setdefault(key, float(timestamp))
            self.values[event_type][key] = value
