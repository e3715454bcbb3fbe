"""The base class of triggers."""

import logging
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from deferral.authoring.context import encode_progress
from deferral.authoring.output import task_log
from deferral.authoring.registry import ConfigurableSerializable, get_loaded_classes, require_loadable
from deferral.model import codec, encryption, names
from deferral.model.errors import UnstorableValue


@dataclass(frozen=True)
class TriggerEvent:
    """The value that a trigger yields. The resume method receives `payload`."""

    payload: Any = None


class PayloadWrapper:
    """A payload that controls how its task resumes. An adapter subclasses it as a dataclass."""

    def unwrap_event(self, resume: Callable[[Any], Any]) -> Any:
        """Call `resume` with the wrapped payload, or end the task by returning or raising."""
        raise NotImplementedError


class BaseTrigger(ConfigurableSerializable):
    """Waits for one event, in the triggerer.

    It is rebuilt from its constructor's arguments, and restarts whenever the wait moves to another process,
    so `run` should observe external work rather than start it.
    """

    log: ClassVar[logging.Logger] = task_log
    _max_payload_size: ClassVar[int] = codec.MAX_VALUE_SIZE
    _report_progress: Callable[[str], None] | None = None
    _report_heartbeat: Callable[[], None] | None = None

    def run(self) -> AsyncIterator[TriggerEvent]:
        """Define it as `async def`, and yield a `TriggerEvent`. The first event resumes the task."""
        raise NotImplementedError(f"{type(self).__name__} must define `async def run(self)`")

    async def cleanup(self) -> None:
        """Release local resources. It runs whenever `run` ends, so it must not stop external work."""

    def serialize(self) -> tuple[str, dict[str, Any]]:
        """Return the stored class name and the constructor's arguments. Overriding it is optional."""
        name, arguments = super()._serialize_constructor_call()
        return name, codec.decode(arguments)

    def progress(self, done: float, total: float | None = None) -> None:
        encoded_progress = encode_progress(done, total)
        if self._report_progress is not None:
            self._report_progress(encoded_progress)

    def record_heartbeat(self) -> None:
        """Restart the task's `heartbeat_timeout`, as `progress` also does. Frequent calls are inexpensive."""
        if self._report_heartbeat is not None:
            self._report_heartbeat()

    def _serialize_constructor_call(self) -> tuple[str, str]:
        if type(self).serialize is BaseTrigger.serialize:
            return super()._serialize_constructor_call()
        description = f"{type(self).__name__}.serialize()"
        match self.serialize():
            case (str(name), dict(arguments)):
                encoded_arguments = codec.encode(arguments, f"the arguments from {description}")
            case _:
                raise UnstorableValue(f"{description} must return (class name, dict of arguments)")
        # An explicit import path of this class may differ from its stored name, as in a script.
        is_own_class = name not in get_loaded_classes() and name.endswith(f".{type(self).__name__}")
        cls = type(self) if is_own_class else get_loaded_classes().get(name)
        if cls is None:
            return names.validate_name(name, f"the class name from {description}"), encoded_arguments
        require_loadable(cls)
        return cls.stored_name, encoded_arguments

    def _get_deferral_fields(self, now: int) -> dict[str, Any]:
        """Return this trigger's fields of a `Deferral`. A trigger that needs no coroutine overrides it."""
        name, arguments = self._serialize_constructor_call()
        return {"trigger": name, "trigger_arguments": encryption.encrypt(arguments)}
