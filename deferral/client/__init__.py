"""The synchronous and asynchronous clients, and the records that they return."""

from deferral.client.asynchronous import AsyncClient
from deferral.client.records import HistoryEntry, LogLine, Pool, Run, Schedule, Signal
from deferral.client.synchronous import Client
from deferral.model.task_instance import Progress, TaskInstance

__all__ = [
    "AsyncClient",
    "Client",
    "HistoryEntry",
    "LogLine",
    "Pool",
    "Progress",
    "Run",
    "Schedule",
    "Signal",
    "TaskInstance",
]
