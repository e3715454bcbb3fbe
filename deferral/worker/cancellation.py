"""Stops a running step from inside its process: sets the flag, runs the hooks, then interrupts."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractContextManager
from contextvars import ContextVar
from types import FrameType
from typing import Any

from deferral.model.errors import StepStopped
from deferral.model.outcomes import build_timeout_error
from deferral.model.states import CANCELLED, CLEARED, SENSOR_TIMEOUT, TRY_DEADLINES

# The step is interrupted after this delay even if the hooks are still running.
INTERRUPT_DELAY_SECONDS = 1

# Hooks run as part of a stop, so they are exempt from it.
is_in_hook: ContextVar[bool] = ContextVar("in_hook", default=False)

type RunHooks = Callable[[], Coroutine[Any, Any, None]]


class CancellationController(ABC):
    """Controls one step."""

    reason: str | None = None
    start_time: float | None = None  # of the operator's method
    _is_closed = False

    @abstractmethod
    def request_stop(self, reason: str) -> None:
        """Has no effect after `close`. A cancel or a clear overrides an earlier reason."""

    def _is_reason_accepted(self, reason: str) -> bool:
        return not self._is_closed and (self.reason is None or reason in (CANCELLED, CLEARED))

    @abstractmethod
    async def run_step(self, step: Callable[[], Awaitable[Any]], run_hooks: RunHooks) -> Any:
        """Await `step`, unless a stop was requested. A stop runs `run_hooks` concurrently with it.

        The interrupt is raised at most once, in this call.
        """

    @abstractmethod
    async def close(self) -> str | None:
        """Wait for the running hooks, and return the stop reason, or None if no stop was requested."""

    @abstractmethod
    def get_step_frames(self) -> list[FrameType]:
        """Return the running step's frames, innermost first."""

    @abstractmethod
    def raise_if_stopped(self) -> None: ...

    @abstractmethod
    def shield(self) -> AbstractContextManager[None]: ...

    @abstractmethod
    def defer_interrupt(self) -> AbstractContextManager[None]:
        """A critical section for engine code inside a step. It delays the interrupt, but not the hooks."""

    @property
    def is_step_running(self) -> bool:
        """Whether the operator's method has started, and has neither ended nor received a stop request."""
        return self.start_time is not None and not self._is_closed and self.reason is None

    @property
    def is_stop_requested(self) -> bool:
        return self.reason is not None and not is_in_hook.get()

    def _build_stop_error(self) -> BaseException:
        if self.reason in TRY_DEADLINES and self.reason != SENSOR_TIMEOUT:
            return build_timeout_error(self.reason)
        return StepStopped(self.reason)
