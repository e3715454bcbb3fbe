"""Built-in triggers."""

from deferral.authoring.timers import DateTimeTrigger, TimeDeltaTrigger
from deferral.triggers.child_tasks import ChildTasks
from deferral.triggers.composite import AllOf, AnyOf
from deferral.triggers.file import FileTrigger
from deferral.triggers.http import HttpTrigger
from deferral.triggers.polling import PollingTrigger
from deferral.triggers.signal import SignalTrigger

__all__ = [
    "AllOf",
    "AnyOf",
    "ChildTasks",
    "DateTimeTrigger",
    "FileTrigger",
    "HttpTrigger",
    "PollingTrigger",
    "SignalTrigger",
    "TimeDeltaTrigger",
]
