"""Running triggers in the calling thread, on an event loop that uses the frozen clock."""

import asyncio
import concurrent.futures
import contextlib
import itertools
import math
import selectors
from collections.abc import Callable, Collection
from typing import Any

from deferral.authoring.log_capture import capture_log_records
from deferral.authoring.output import redirect_output
from deferral.authoring.registry import find_class
from deferral.authoring.trigger import BaseTrigger
from deferral.model.clock import SECOND, Clock
from deferral.model.errors import UnloadableClass
from deferral.service.outbox import NEVER, Outbox
from deferral.testing.executor import InProcessExecutor
from triggerer import protocol
from triggerer.claim import TriggerClaim
from triggerer.trigger_tasks import TriggerTaskSet

# The real-time limit for a call that a trigger runs in a thread, such as FileTrigger's file system check.
_THREAD_TIMEOUT_SECONDS = 2
# The event loop stops after this many iterations, since a trigger may yield control and never sleep.
_MAX_ITERATION_COUNT = 1000


class _NonBlockingSelector(selectors.DefaultSelector):
    """Stops the loop instead of blocking, and records the timeout in `sleep_seconds`."""

    loop: _FrozenClockLoop
    sleep_seconds: float | None = None
    iteration_count = 0

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        self.iteration_count += 1
        if timeout != 0:
            self.loop.wait_for_threads()
        ready_events = super().select(0)
        if (timeout != 0 and not ready_events) or self.iteration_count > _MAX_ITERATION_COUNT:
            self.sleep_seconds, self.iteration_count = timeout or None, 0
            self.loop.stop()
        return ready_events


class _FrozenClockLoop(asyncio.SelectorEventLoop):
    def __init__(self, selector: _NonBlockingSelector) -> None:
        self._start_timestamp = Clock().get_timestamp()
        self._thread_pool = concurrent.futures.ThreadPoolExecutor()
        self._pending_calls: list[Any] = []
        selector.loop = self
        super().__init__(selector)
        self._clock_resolution = 0.5 / SECOND

    def time(self) -> float:
        return (Clock().get_timestamp() - self._start_timestamp) / SECOND

    def run_in_executor(self, executor: Any, func: Callable[..., Any], *args: Any) -> Any:  # type: ignore[override]
        call_future = (executor or self._thread_pool).submit(func, *args)
        asyncio_future = asyncio.wrap_future(call_future, loop=self)
        # Callbacks run in order, so this one runs after the loop has been notified.
        notified_future: concurrent.futures.Future[None] = concurrent.futures.Future()
        call_future.add_done_callback(lambda _: notified_future.set_result(None))
        self._pending_calls.append(notified_future)
        return asyncio_future

    def wait_for_threads(self) -> None:
        if self._pending_calls:
            concurrent.futures.wait(self._pending_calls, _THREAD_TIMEOUT_SECONDS)
            self._pending_calls = []

    def close(self) -> None:
        self._thread_pool.shutdown(wait=False)
        super().close()


class InProcessRunners:
    next_timer_at = NEVER

    def __init__(self, outbox: Outbox, executor: InProcessExecutor) -> None:
        self._outbox, self._executor = outbox, executor
        self._selector = _NonBlockingSelector()
        self._loop = _FrozenClockLoop(self._selector)
        self._triggers = TriggerTaskSet(self._loop, self._handle_report)
        self._claims: dict[int, TriggerClaim] = {}
        self._key_counter = itertools.count(1)
        self.wake_at: int | None = None  # the timestamp of the triggers' next timer
        self.is_closed = False

    @property
    def classes(self) -> frozenset[str]:
        return self._executor.classes

    def request_class(self, stored_name: str) -> None:
        with contextlib.suppress(UnloadableClass):
            find_class(stored_name, BaseTrigger)

    def start_triggers(self, claims: Collection[TriggerClaim]) -> None:
        for claim in claims:
            claim.key = next(self._key_counter)
            self._claims[claim.key] = claim
            self._triggers.start_trigger(
                protocol.StartTrigger(
                    claim.key, claim.trigger, claim.arguments, claim.heartbeat_timeout, claim.task_identity
                )
            )

    def cancel_triggers(self, claims: Collection[TriggerClaim]) -> None:
        for claim in claims:
            self._triggers.cancel_trigger(claim.key)

    def _handle_report(self, message: protocol.TriggerReport | protocol.TriggersEnded) -> None:
        if isinstance(message, protocol.TriggersEnded):
            for key in message.keys:
                del self._claims[key]
        elif message.key in self._claims:
            self._claims[message.key].handle_report(message, self._outbox)

    def read_events(self) -> None:
        """Run the triggers until each waits for a timer or for I/O."""
        self.wake_at = None
        if self._claims:
            with redirect_output(), capture_log_records():
                self._loop.run_forever()
            if self._selector.sleep_seconds is not None:
                self.wake_at = Clock().get_timestamp() + max(
                    1, math.floor(self._selector.sleep_seconds * SECOND + 0.5)
                )

    def run_timers(self) -> None:
        pass

    def close(self) -> None:
        self.cancel_triggers(list(self._claims.values()))
        self.read_events()
        self._loop.close()
        self.is_closed = True
