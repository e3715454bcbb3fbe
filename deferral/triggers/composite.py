"""Triggers that wait for several others."""

import json
from typing import Any, ClassVar

from deferral.authoring.trigger import BaseTrigger
from deferral.model import encryption
from deferral.model.errors import InvalidArgument
from deferral.model.names import validate_name
from deferral.model.wait_spec import WaitSpec
from deferral.triggers.child_tasks import ChildTasks

MAX_MEMBER_COUNT = 100
# Their names are in an index key, whose size PostgreSQL limits.
MAX_CLASS_NAMES_SIZE = 2000


class _CompositeTrigger(BaseTrigger):
    _needs_all: ClassVar[bool]

    def __init__(self, /, **triggers: BaseTrigger) -> None:
        name = type(self).__name__
        if not 1 <= len(triggers) <= MAX_MEMBER_COUNT:
            raise InvalidArgument(
                f"{name} takes 1 to {MAX_MEMBER_COUNT} triggers as keyword arguments, not {len(triggers)}"
            )
        for keyword, trigger in triggers.items():
            validate_name(keyword, f"a keyword of {name}")
            if not isinstance(trigger, BaseTrigger):
                raise InvalidArgument(
                    f"{name}({keyword}=) must be an instance of a BaseTrigger, not {trigger!r:.80}"
                )
            if isinstance(trigger, _CompositeTrigger | ChildTasks):
                raise InvalidArgument(
                    f"{name}({keyword}=) cannot contain {type(trigger).__name__};"
                    " wait for it in a separate defer()"
                )
        self.triggers = triggers

    def _get_deferral_fields(self, now: int) -> dict[str, Any]:
        timers, signals, coroutines, arguments = {}, {}, {}, {}
        for keyword, trigger in self.triggers.items():
            fields = trigger._get_deferral_fields(now)
            if "timer" in fields:
                timers[keyword] = fields["timer"]
            elif "signal" in fields:
                signals[keyword] = fields["signal"]
            else:
                coroutines[keyword] = fields["trigger"]
                arguments[keyword] = encryption.decrypt(fields["trigger_arguments"])
        if sum(len(name.encode()) for name in {*coroutines.values()}) > MAX_CLASS_NAMES_SIZE:
            raise InvalidArgument(
                f"the names of the trigger classes in {type(self).__name__} are over "
                f"{MAX_CLASS_NAMES_SIZE:,} bytes in total; wait for some of them in a separate defer()"
            )
        return {
            "trigger": self.stored_name,
            "trigger_arguments": encryption.encrypt(json.dumps(arguments)) if arguments else None,
            "timer": min(timers.values(), default=None),
            "signal": next(iter(signals.values()), None),
            "wait_spec": WaitSpec(self._needs_all, timers, signals, coroutines).dumps(),
        }


class AnyOf(_CompositeTrigger):
    """Fires with the first of `triggers`, and cancels the others. The event is `{keyword: payload}`."""

    _needs_all = False


class AllOf(_CompositeTrigger):
    """Fires once all of `triggers` have. The event is a dict of their payloads, by keyword."""

    _needs_all = True
