"""The parts of a step that every system shares."""

import asyncio
import time

CYCLE_WAIT_SECONDS = 0.01


def get_wait_seconds(deadline):
    """`deadline` is a Unix time, or None for `CYCLE_WAIT_SECONDS` after this call."""
    return CYCLE_WAIT_SECONDS if deadline is None else max(deadline - time.time(), 0)


async def await_io(io_seconds):
    """Simulate an HTTP request. With `io_seconds` of 0, do not yield to the event loop."""
    if io_seconds:
        await asyncio.sleep(io_seconds)


def block_on_io(io_seconds):
    if io_seconds:
        time.sleep(io_seconds)
