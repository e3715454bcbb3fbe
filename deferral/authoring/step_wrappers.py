"""Context managers that an app registers once, and that surround each call of a task's code."""

import contextlib
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from deferral.authoring import registry
from deferral.authoring.deferred import TaskDeferred
from deferral.authoring.output import task_log
from deferral.model.errors import InvalidArgument, TaskSkipped
from deferral.model.outcomes import unwrap_exception_group
from deferral.model.redaction import Redactor
from deferral.model.secrets import mask_secrets
from deferral.model.signatures import get_signature

type StepKind = Literal["step", "hook", "trigger", "listener"]


@dataclass(frozen=True, slots=True)
class StepInfo:
    """The call that a wrapper surrounds."""

    kind: StepKind
    name: str  # of the method, the trigger's class or the listener
    id: int
    task_id: str
    operator: str
    run: str | None
    try_number: int
    can_block: bool  # false on an event loop that other tasks may share
    _trace: str | None = field(repr=False)  # a `TraceState`
    _get_redactor: Callable[[], Redactor] = field(repr=False)

    def mask_secrets(self, value: Any) -> Any:
        """Return a copy of a text or a container, masked as the task's log is."""
        return mask_secrets(value, self._get_redactor())


# The context manager factory of each registered function, in the order of registration.
_sync_wrappers: dict[Callable[..., Any], Callable[[StepInfo], Any]] = {}
_async_wrappers: dict[Callable[..., Any], Callable[[StepInfo], Any]] = {}


def register_step_wrapper[F: Callable[[StepInfo], Iterator[None] | AsyncIterator[None]]](function: F) -> F:
    """Register a generator function. The step runs at its one `yield`, which raises the step's exception.

    An async generator surrounds only the coroutine of an `async def` method, and each trigger.
    """
    candidate: Any = function
    is_async = inspect.isasyncgenfunction(candidate)
    if not is_async and not inspect.isgeneratorfunction(candidate):
        raise InvalidArgument(
            f"a step wrapper must be a generator function that yields once, not {function!r:.80}"
        )
    try:
        get_signature(function).bind(None)
    except TypeError:
        raise InvalidArgument(
            f"the step wrapper {function!r:.80} must take one argument, the StepInfo"
        ) from None
    factory: Any = contextlib.asynccontextmanager if is_async else contextlib.contextmanager
    (_async_wrappers if is_async else _sync_wrappers)[function] = factory(function)
    registry.record_hook_module()
    return function


def unregister_step_wrapper(function: Callable[..., Any]) -> None:
    _sync_wrappers.pop(function, None)
    _async_wrappers.pop(function, None)


def has_step_wrappers() -> bool:
    return bool(_sync_wrappers or _async_wrappers)


@contextlib.contextmanager
def apply_wrappers(step: StepInfo) -> Iterator[None]:
    """A wrapper cannot change the outcome: a job that was launched must still be deferred on, or stopped."""
    managers, error = [], None
    try:
        for factory in list(_sync_wrappers.values()):
            with _log_wrapper_failure():
                (manager := factory(step)).__enter__()
                managers.append(manager)
        yield
    except BaseException as raised_error:
        error = raised_error
        raise
    finally:
        for manager in reversed(managers):
            with _log_wrapper_failure():
                manager.__exit__(*_get_exception_info(error))


def apply_async_wrappers(step: StepInfo, result: Any) -> Any:
    """Wrap `result`, the return value of a task's method, if it is awaitable."""
    return _await_in_wrappers(step, result) if _async_wrappers and inspect.isawaitable(result) else result


async def _await_in_wrappers(step: StepInfo, awaitable: Awaitable[Any]) -> Any:
    managers, error = [], None
    try:
        for factory in list(_async_wrappers.values()):
            with _log_wrapper_failure():
                await (manager := factory(step)).__aenter__()
                managers.append(manager)
        return await awaitable
    except BaseException as raised_error:
        error = raised_error
        raise
    finally:
        for manager in reversed(managers):
            with _log_wrapper_failure():
                await manager.__aexit__(*_get_exception_info(error))


def _get_exception_info(error: BaseException | None) -> tuple[Any, Any, Any]:
    """A deferral and a skip are normal ends of a step."""
    if error is None or isinstance(unwrap_exception_group(error), TaskDeferred | TaskSkipped):
        return None, None, None
    return type(error), error, error.__traceback__


@contextlib.contextmanager
def _log_wrapper_failure() -> Iterator[None]:
    try:
        yield
    except Exception:
        task_log.exception("a step wrapper failed")
