"""The base class of triggers that poll."""

from collections.abc import AsyncIterator
from typing import Any

from deferral.authoring.operator import validate_optional_integer
from deferral.authoring.registry import init_later_mixins
from deferral.authoring.trigger import BaseTrigger, TriggerEvent
from deferral.model.clock import SECOND, Duration, to_microseconds

# A trigger failure cancels the external job, so consecutive `poll` errors are retried until this timeout.
ERROR_TIMEOUT_SECONDS = 600
# With a long interval, ERROR_TIMEOUT_SECONDS alone would fail the trigger at its second error.
_MIN_TOLERATED_ERRORS = 3
_MIN_BACKOFF_SECONDS = 0.1
_MAX_BACKOFF_SECONDS = 30


class PollingTrigger(BaseTrigger):
    """Calls `poll` every `interval`.

    While `poll` raises, it backs off exponentially, and fails after ten minutes of consecutive errors. With
    `max_errors`, the delay remains `interval`, and it fails after more than `max_errors` consecutive errors.
    """

    interval: float = 5
    max_errors: int | None = None
    # A lower bound on the delay before the next poll, for a `poll` whose server requests one.
    _min_delay_seconds: float = 0

    def __init__(self, interval: Duration | None = None, max_errors: int | None = None) -> None:
        """The defaults are the class's attributes, which a subclass may set."""
        self.interval = to_microseconds(self.interval if interval is None else interval, "interval") / SECOND
        max_errors = self.max_errors if max_errors is None else max_errors
        self.max_errors = validate_optional_integer(max_errors, "max_errors", 0)
        init_later_mixins(self, PollingTrigger)

    async def poll(self) -> Any:
        """Return None or False to continue polling, or else a `TriggerEvent` or its payload."""
        raise NotImplementedError(f"{type(self).__name__} must define `async def poll(self)`")

    async def run(self) -> AsyncIterator[TriggerEvent]:
        import asyncio

        while (result := await self._poll_with_retries()) is None or result is False:
            await asyncio.sleep(max(self.interval, self._min_delay_seconds))
        yield result if isinstance(result, TriggerEvent) else TriggerEvent(result)

    async def _poll_with_retries(self) -> Any:
        """Return the result of the first `poll` that does not raise, or re-raise at the error limit."""
        import asyncio

        loop = asyncio.get_running_loop()
        error_count, first_error_time = 0, 0.0
        backoff = max(self.interval, _MIN_BACKOFF_SECONDS)
        while True:
            try:
                return await self.poll()
            except NotImplementedError:
                raise
            except Exception as error:
                error_count += 1
                if error_count == 1:
                    first_error_time = loop.time()
                if self.max_errors is None:
                    elapsed_seconds = loop.time() - first_error_time
                    if elapsed_seconds >= ERROR_TIMEOUT_SECONDS and error_count > _MIN_TOLERATED_ERRORS:
                        raise
                    error_summary = f"for {elapsed_seconds:.0f} s of the {ERROR_TIMEOUT_SECONDS} s allowed"
                    delay = max(self.interval, backoff)
                    backoff = min(backoff * 2, _MAX_BACKOFF_SECONDS)
                else:
                    if error_count > self.max_errors:
                        raise
                    error_summary = f"consecutive error {error_count}, max_errors={self.max_errors}"
                    delay = self.interval
                self.log.warning("poll failed (%s): %r", error_summary, error)
            await asyncio.sleep(max(delay, self._min_delay_seconds))
