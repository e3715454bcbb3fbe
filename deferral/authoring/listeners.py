"""Functions that an app registers once, and that are called after an event of any task or run."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from deferral.authoring import registry
from deferral.model import names
from deferral.model.clock import SECOND, Duration, to_microseconds
from deferral.model.errors import InvalidArgument, format_suggestion
from deferral.model.events import RUN_ENDED_EVENT, TASK_EVENT_NAMES, TaskEventName, format_listener_key
from deferral.model.signatures import get_signature
from deferral.model.states import State
from deferral.model.task_instance import TaskInstance

_EVENT_NAMES = (*TASK_EVENT_NAMES, RUN_ENDED_EVENT)


@dataclass(frozen=True)
class TaskEvent:
    name: str
    task: TaskInstance  # its state, try, dates, reasons and errors are those of the event
    reason: str | None


@dataclass(frozen=True)
class RunEvent:
    name: str
    run: str
    state: State
    counts: dict[State, int]


class Listener(NamedTuple):
    function: Callable[[Any], Any]
    event_names: tuple[str, ...]
    timeout: int


listeners_by_name: dict[str, Listener] = {}


def register_listener[F: Callable[[Any], Any]](
    *events: TaskEventName | Literal["run_ended"], timeout: Duration = 60, name: str | None = None
) -> Callable[[F], F]:
    """Return a decorator that registers a function for `events`. It is called in a slot, at least once.

    Pending calls are stored under `name`, by default the function's module and qualified name.
    """
    for event in events or [None]:
        if event not in _EVENT_NAMES:
            suggestion = (
                format_suggestion(event, _EVENT_NAMES) or f"; the events are {', '.join(_EVENT_NAMES)}"
            )
            raise InvalidArgument(f"register_listener takes event names, not {event!r:.80}{suggestion}")
    if (duration := to_microseconds(timeout, "timeout")) < SECOND:
        raise InvalidArgument(f"timeout must be at least 1 second, not {timeout!r}")

    def register_function(function: F) -> F:
        _check_function(function)
        listener_name = names.validate_name(_get_default_name(function) if name is None else name, "name")
        existing = listeners_by_name.get(listener_name)
        # A module that is imported again replaces its listeners. Lambdas and closures share their names.
        if existing is not None and existing.function != function and "<" in listener_name:
            raise InvalidArgument(f'another listener is already named "{listener_name}"; pass name=')
        earlier_events = existing.event_names if existing and existing.function == function else ()
        listeners_by_name[listener_name] = Listener(function, (*earlier_events, *map(str, events)), duration)
        registry.record_hook_module()
        return function

    return register_function


def unregister_listener(function: Callable[[Any], Any]) -> None:
    for name in [name for name, listener in listeners_by_name.items() if listener.function == function]:
        del listeners_by_name[name]


def get_listener_timeouts() -> dict[str, int]:
    return {
        format_listener_key(event_name, name): listener.timeout
        for name, listener in listeners_by_name.items()
        for event_name in listener.event_names
    }


def _check_function(function: Callable[[Any], Any]) -> None:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise InvalidArgument(f"a listener must not be a generator, as {function!r:.80} is")
    try:
        get_signature(function).bind(None)
    except TypeError:
        raise InvalidArgument(
            f"a listener must be a function of one argument, the event; not {function!r:.80}"
        ) from None


def _get_default_name(function: Callable[[Any], Any]) -> str:
    if not hasattr(function, "__qualname__"):
        raise InvalidArgument(f"the listener {function!r:.80} has no __qualname__; pass name=")
    return f"{names.normalize_module_name(function.__module__)}.{function.__qualname__}"
