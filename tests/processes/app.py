"""The app module that the services in these tests load."""

from tests.processes import blocking_operators, operators, triggers
from tests.support import event_log

__all__ = ["blocking_operators", "event_log", "operators", "triggers"]
