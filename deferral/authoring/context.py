"""The context that each step receives, and the runtime interface behind it."""

import datetime as dt
import json
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol, overload

from deferral.authoring.registry import Serializable
from deferral.model.clock import Duration, to_datetime, to_microseconds
from deferral.model.errors import InvalidArgument, TaskError
from deferral.model.names import validate_name, validate_optional_name
from deferral.model.states import State

if TYPE_CHECKING:
    from deferral.client import Client


class OutsideWork(Serializable):
    """A handle on external work that is stopped with the try, regardless of which operator started it.

    It is for libraries that start work on an operator's behalf: see `Context.own`.
    """

    ends_with_wait: ClassVar[bool] = False  # if true, the handle is discarded when an event resumes the task

    def stop(self) -> Any:
        """Stop the work. It runs immediately before `on_kill`, under the same rules. It may be async."""
        raise NotImplementedError


class StepRuntimeInterface(Protocol):
    """The operations that the engine provides to a running step."""

    @property
    def context(self) -> Context: ...
    @property
    def can_sleep(self) -> bool: ...
    @property
    def step_deadline(self) -> int | None:
        """The step's deadline: the try's deadline plus, for a resume, the time spent waiting for a slot."""

    @property
    def try_deadlines(self) -> Mapping[str, int]: ...
    def get_client(self) -> Client: ...
    def record_heartbeat(self) -> None: ...
    def extend_deadline(self, duration: int, reason: str | None) -> int: ...
    def skip_downstream(self, tasks: Collection[int | str]) -> None: ...
    def create_callback_url(self, signal_name: str) -> str: ...
    def get_timestamp(self) -> int: ...
    def get_value(self, key: str) -> Any: ...
    def call_function(self, function: Callable[..., Any], *args: Any) -> Any: ...
    def sleep(self, duration: int) -> None: ...
    async def await_sleep(self, duration: int) -> None: ...
    def checkpoint(self) -> None: ...
    async def await_checkpoint(self) -> None: ...
    def is_stop_requested(self) -> bool: ...
    def raise_if_stopped(self) -> None: ...
    def shield(self) -> AbstractContextManager[None]: ...
    def send_progress(self, encoded: str) -> None: ...
    def add_notes(self, values: dict[str, Any]) -> None: ...
    def push_xcom(self, key: str, value: Any) -> None: ...
    def pull_xcom(self, label: str | int | None, key: str) -> tuple[int, Any]: ...
    def register_secrets(self, value: Any) -> None: ...
    def pin_to_host(self) -> None: ...
    def register_work(self, work: OutsideWork) -> None: ...
    def unregister_work(self, work: OutsideWork) -> None: ...
    def increment_metric(self, metric: str, **labels: str) -> None: ...


_CONTEXT_KEYS = (
    "id",
    "task_id",
    "try_number",
    "next_wait_id",
    "start_date",
    "first_start_date",
    "deadline",
    "timeout_reason",
    "run",
    "params",
    "logical_date",
    "notes",
    "upstream",
    "upstream_states",
    "state",
    "error",
)


class Context(Mapping[str, Any]):
    """Information about the current try. `state` and `error` are None until `on_cleanup`."""

    __slots__ = ("_step",)

    def __init__(self, step: StepRuntimeInterface) -> None:
        self._step = step

    # There is no overload for `str`, so that a misspelled key fails the type checker.
    @overload  # type: ignore[override]
    def __getitem__(self, key: Literal["id", "try_number", "next_wait_id"]) -> int: ...
    @overload
    def __getitem__(self, key: Literal["task_id"]) -> str: ...
    @overload
    def __getitem__(self, key: Literal["start_date", "first_start_date", "logical_date"]) -> dt.datetime: ...
    @overload
    def __getitem__(self, key: Literal["deadline"]) -> dt.datetime | None: ...
    @overload
    def __getitem__(self, key: Literal["timeout_reason", "run"]) -> str | None: ...
    @overload
    def __getitem__(self, key: Literal["notes", "params"]) -> Mapping[str, Any]: ...
    @overload
    def __getitem__(self, key: Literal["upstream"]) -> Mapping[int | str, Any]: ...
    @overload
    def __getitem__(self, key: Literal["upstream_states"]) -> Mapping[int | str, State]: ...
    @overload
    def __getitem__(self, key: Literal["state"]) -> State | None: ...
    @overload
    def __getitem__(self, key: Literal["error"]) -> TaskError | None: ...
    def __getitem__(self, key: str) -> Any:
        if key not in _CONTEXT_KEYS:
            raise KeyError(f"{key!r} is not in the context, which has {', '.join(_CONTEXT_KEYS)}")
        return self._step.get_value(key)

    def __iter__(self) -> Iterator[str]:
        return iter(_CONTEXT_KEYS)

    def __len__(self) -> int:
        return len(_CONTEXT_KEYS)

    def stop_requested(self) -> bool:
        """Whether the step is being stopped. It only reads a flag, so frequent calls are inexpensive."""
        return self._step.is_stop_requested()

    def raise_if_stopped(self) -> None:
        """Raise the interrupt now if the step is being stopped. It has no effect in a shield or a hook."""
        self._step.raise_if_stopped()

    def shield(self) -> AbstractContextManager[None]:
        """Delay `on_kill` and the interrupt until the block exits. `kill_grace` still applies."""
        return self._step.shield()

    def progress(self, done: float, total: float | None = None) -> None:
        self._step.send_progress(encode_progress(done, total))

    def record_heartbeat(self) -> None:
        """Restart `heartbeat_timeout`, as `progress` also does. Frequent calls are inexpensive."""
        self._step.record_heartbeat()

    def extend_deadline(self, by: Duration, *, reason: str | None = None) -> dt.datetime:
        """Postpone the task's nearest deadline, or that of `reason`, and return it after the commit.

        Raises `Conflict` if there is no such deadline, or if it has passed.
        """
        return to_datetime(
            self._step.extend_deadline(to_microseconds(by, "by"), validate_optional_name(reason, "reason"))
        )

    def skip_downstream(self, *tasks: int | str) -> None:
        """If this try succeeds, skip these direct downstream tasks, given as ids or labels."""
        self._step.skip_downstream(tasks)

    def create_callback_url(self, name: str = "callback") -> str:
        """Return a secret URL for an external job. It is valid until this try ends.

        A POST to it sends the signal `name` to the next wait, with the JSON body as its payload. A POST to
        the URL followed by "/heartbeat" records a heartbeat.
        """
        return self._step.create_callback_url(validate_name(name, "name"))

    @property
    def client(self) -> Client:
        """A client of the database that runs this task. Do not close it."""
        return self._step.get_client()

    def note(self, **values: Any) -> None:
        """Record values, such as a job's URL, that clients display and later tries can read."""
        self._step.add_notes(values)

    def pin_to_host(self) -> None:
        """Run the remaining steps and hooks of this try on this host. A checkpoint or deferral commits it."""
        self._step.pin_to_host()

    def own(self, work: OutsideWork) -> None:
        """Checkpoint a handle, so that any stop of this try calls its `stop`, even after a crash."""
        self._step.register_work(work)

    def disown(self, work: OutsideWork) -> None:
        """Remove the handle of completed work. A crash before the next checkpoint still calls `stop`."""
        self._step.unregister_work(work)

    def count(self, metric: str, **labels: str) -> None:
        """Increment the scheduler's counter `metric`."""
        self._step.increment_metric(metric, **labels)


def encode_progress(done: object, total: object) -> str:
    done = _validate_progress_value(done, "done")
    return json.dumps([done, None if total is None else _validate_progress_value(total, "total")])


def _validate_progress_value(value: object, name: str) -> float:
    if not isinstance(value, Real) or not math.isfinite(value) or value < 0:
        raise InvalidArgument(
            f"progress() requires {name} to be a finite, non-negative number, not {value!r}"
        )
    return int(value) if isinstance(value, Integral) else float(value)


class CurrentStep:
    """The running step of a process that runs one at a time. All of the step's threads share this value."""

    step: StepRuntimeInterface | None = None


# The running step of a process that runs many. Its asyncio tasks and `asyncio.to_thread` inherit this value.
current_async_step: ContextVar[StepRuntimeInterface | None] = ContextVar("current_async_step", default=None)


def get_current_step() -> StepRuntimeInterface | None:
    return CurrentStep.step or current_async_step.get()


def current_context() -> Context | None:
    """Return the context of the running step, for library code that does not receive it as an argument."""
    return None if (step := get_current_step()) is None else step.context
