"""The trigger that runs an Airflow trigger."""

import contextlib
import uuid
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self, final

from airflow.providers.common.sql.triggers.sql import SQLExecuteQueryTrigger
from airflow.providers.standard.triggers import temporal
from airflow.sdk.api.datamodels._generated import TaskInstance
from airflow.triggers import base

from deferral.airflow import cancels, queries, values, xcom
from deferral.airflow.adapters import get_adapter_class, register_adapter
from deferral.airflow.context import get_task_instance_fields
from deferral.airflow.logs import redirect_logs
from deferral.airflow.supervisor import install_supervisor_stub
from deferral.airflow.xcom import RETURN_VALUE_KEY
from deferral.authoring.context import OutsideWork, current_context, get_current_step
from deferral.authoring.registry import rebuild_instance
from deferral.authoring.timers import DateTimeTrigger
from deferral.authoring.trigger import BaseTrigger, PayloadWrapper, TriggerEvent
from deferral.model import codec, encryption
from deferral.model.errors import TaskDeferralError, TaskSkipped


@final
class AirflowTrigger(BaseTrigger):
    """Waits on an Airflow trigger, and calls its `on_kill` if the try is stopped during the wait."""

    _provider_class: ClassVar[type]
    # A trigger may have consumed what it yields: one SQS batch has up to ten messages of 1 MiB.
    _max_payload_size = codec.MAX_RESULT_SIZE
    _session_tagger: queries.TriggerSessionTagger | None = None

    def __new__(cls, trigger: Any, _task: dict[str, Any] | None = None, /) -> Self:
        if not isinstance(trigger, base.BaseTrigger):
            raise TaskDeferralError(
                f"AirflowTrigger takes an instance of an Airflow trigger, not {trigger!r}"
            )
        path, kwargs = trigger.serialize()
        if _task is None and (context := current_context()) is not None:
            _task = get_task_instance_fields(context)
        provider_class = _resolve_trigger_class(path, type(trigger))
        serialized_kwargs = values.serialize_value(kwargs, f"the arguments of {provider_class.__name__}")
        return super().__new__(get_adapter_class(cls, provider_class), kwargs=serialized_kwargs, task=_task)

    def __init__(self, trigger: Any, _task: dict[str, Any] | None = None, /) -> None:
        self.trigger = trigger

    async def run(self) -> AsyncIterator[TriggerEvent]:
        if isinstance(self.trigger, SQLExecuteQueryTrigger):
            self._session_tagger = queries.TriggerSessionTagger(self._get_session_tag())
            self._session_tagger.activate()
        async with contextlib.aclosing(self.trigger.run()) as events:
            async for event in events:
                self._session_tagger = None  # its query has ended
                yield TriggerEvent(_build_payload(event))

    async def cleanup(self) -> None:
        try:
            if self._session_tagger is not None:  # after a restart, the trigger sends its query again
                await self._session_tagger.cancel_queries()
        finally:
            await self.trigger.cleanup()

    def _get_session_tag(self) -> str:
        """The tag is unique to the try, and the same in the slot and in the triggerer."""
        task_fields = codec.decode(self._serialize_constructor_call()[1])["task"]
        return f"deferral-{(task_fields['id'] if task_fields else uuid.uuid4()).hex}"

    def _get_deferral_fields(self, now: int) -> dict[str, Any]:
        if self._provider_class is temporal.DateTimeTrigger:
            # A timer row, as for the engine's timers, avoids a coroutine that polls each second.
            fire_at = self.trigger.moment
            event = base.TaskSuccessEvent() if self.trigger.end_from_trigger else base.TriggerEvent(fire_at)
            fields = DateTimeTrigger(fire_at)._get_deferral_fields(now)
            return fields | {"event": encryption.dump_value(_build_payload(event), "the event")}
        fields = super()._get_deferral_fields(now)
        context = current_context()
        if context is not None and self._provider_class.on_kill is not base.BaseTrigger.on_kill:  # type: ignore[attr-defined]
            context.own(TriggerKillHandle(*self._serialize_constructor_call()))
        if context is not None and isinstance(self.trigger, SQLExecuteQueryTrigger):
            queries.own_trigger_queries(context, self.trigger, self._get_session_tag())
        return fields

    @classmethod
    def _rebuild_instance(cls, arguments: dict[str, Any], encoded: str) -> Self:
        install_supervisor_stub()
        redirect_logs()
        self = object.__new__(cls)
        self._arguments = encoded
        self.trigger = cls._provider_class(**values.deserialize_value(arguments["kwargs"]))
        if arguments["task"] is not None:
            self.trigger.task_instance = TaskInstance(**arguments["task"])
        return self


class TriggerKillHandle(OutsideWork):
    """Calls an Airflow trigger's `on_kill` in the stop step, which does not require a running triggerer."""

    ends_with_wait = True

    def __init__(self, name: str, arguments: str) -> None:
        self.name, self.arguments = name, arguments

    async def stop(self) -> None:
        adapter = rebuild_instance(self.name, AirflowTrigger, self.arguments)
        try:
            is_disabled = cancels.find_disabled_switch(adapter.trigger) is not None
            with contextlib.nullcontext() if is_disabled else cancels.track_trigger_kill():
                await adapter.trigger.on_kill()
        finally:
            await adapter.cleanup()


@dataclass(frozen=True)
class SerializedEvent(PayloadWrapper):
    """An event payload that contains types that the codec does not support."""

    payload: Any

    def unwrap_event(self, resume: Callable[[Any], Any]) -> Any:
        return resume(values.deserialize_value(self.payload))


@dataclass(frozen=True)
class TaskEndEvent(PayloadWrapper):
    """A TaskSuccessEvent, TaskSkippedEvent or TaskFailedEvent, which ends the task without a resume."""

    state: str
    result: Any
    xcoms: dict[str, Any] = field(default_factory=dict)

    def unwrap_event(self, resume: Callable[[Any], Any]) -> Any:
        step = get_current_step()
        assert step is not None
        for key, value in self.xcoms.items():
            xcom.push_value(step, key, value)
        if self.state == "skipped":
            raise TaskSkipped("the trigger yielded TaskSkippedEvent")
        if self.state == "failed":
            raise TaskDeferralError("the trigger yielded TaskFailedEvent")
        return values.serialize_result(self.result)


def _build_payload(event: Any) -> Any:
    if isinstance(event, base.BaseTaskEndEvent):
        xcoms = {key: values.serialize_result(value) for key, value in (event.xcoms or {}).items()}
        return TaskEndEvent(event.task_instance_state.value, xcoms.pop(RETURN_VALUE_KEY, None), xcoms)
    if not isinstance(event, base.TriggerEvent):
        raise TaskDeferralError(f"an Airflow trigger must yield Airflow's TriggerEvent, not {event!r}")
    if values.is_storable(event.payload):
        return event.payload
    return SerializedEvent(values.serialize_value(event.payload, "the event"))


def _resolve_trigger_class(path: str, trigger_class: type) -> type:
    """Resolve the class path from `serialize()`, which often names a base class of `trigger_class`."""
    module, _, name = path.rpartition(".")
    resolved_class = values.find_loaded_object(module, name)
    if isinstance(resolved_class, type) and issubclass(resolved_class, base.BaseTrigger):
        return resolved_class
    if name == trigger_class.__name__:  # The module in a hard-coded path may be wrong, as in a script.
        return trigger_class
    raise TaskDeferralError(
        f'{trigger_class.__name__}.serialize() names "{path}", which is not a loaded trigger class'
    )


register_adapter(AirflowTrigger, base.BaseTrigger)
