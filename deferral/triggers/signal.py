"""A trigger that a client fires."""

from typing import Any

from deferral.authoring.registry import init_later_mixins
from deferral.authoring.trigger import BaseTrigger
from deferral.model.names import validate_name


class SignalTrigger(BaseTrigger):
    """Fires when `Client.signal` sends `name` to this task. It runs no coroutine."""

    def __init__(self, name: str) -> None:
        self.name = validate_name(name, "a signal's name")
        init_later_mixins(self, SignalTrigger)

    def _get_deferral_fields(self, now: int) -> dict[str, Any]:
        return {"trigger": self.stored_name, "signal": self.name}
