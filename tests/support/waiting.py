"""Condition polling, which replaces fixed sleeps so that tests do not depend on the machine's speed."""

import time
from collections.abc import Callable

WAIT_TIMEOUT_SECONDS = 60.0


def wait_until[T](
    condition: Callable[[], T], timeout: float = WAIT_TIMEOUT_SECONDS, *, description: str | None = None
) -> T:
    """Poll `condition` and return its first truthy result. Raise AssertionError after `timeout` seconds."""
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    poll_interval = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(
                f"timed out after {timeout:g} s waiting for {description or 'a condition'}; "
                f"last value: {value!r}"
            )
        time.sleep(poll_interval)
        poll_interval = min(poll_interval * 1.5, 0.05)
    return value
