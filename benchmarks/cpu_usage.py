"""CPU time by process role, from the kernel's counters."""

import contextlib
import time
from pathlib import Path

import psutil

# "service" includes another system's workers. "slots" is every descendant of a service.
ROLES = ("driver", "service", "slots", "PostgreSQL")


class CpuMeter:
    """Measures from its construction. The driver's figure excludes the cost of reading the counters."""

    def __init__(self, system):
        self._system = system
        self._initial_seconds = self._sample_other_processes() | {"driver": time.process_time()}

    def get_seconds_by_role(self):
        seconds = {"driver": time.process_time()} | self._sample_other_processes()
        return {role: seconds[role] - self._initial_seconds[role] for role in ROLES}

    def _sample_other_processes(self):
        return {
            "service": get_cpu_seconds(self._system.list_service_processes()),
            "slots": get_cpu_seconds(self._system.list_child_processes()),
            "PostgreSQL": get_cpu_seconds(self._system.database.list_processes()),
        }


def get_cpu_seconds(processes):
    total_seconds = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
            # In nanoseconds, whereas cpu_times() counts ticks of 10 ms.
            threads = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
            total_seconds += sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9
            total_seconds += sum(process.cpu_times()[2:4])  # CPU time of terminated children
    return total_seconds
