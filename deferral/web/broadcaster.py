"""Distributes frames to the WebSockets of one event loop, without blocking on any of them."""

import asyncio
import contextlib
import json
import logging
from collections import deque
from collections.abc import AsyncIterator
from typing import NamedTuple

import anyio

from deferral.model.clock import read_monotonic_clock
from deferral.web.channels import Channel, ChannelRouter, get_socket_channels
from deferral.web.feed import FeedReader

log = logging.getLogger("deferral.web")

_CHANGED_FRAME = json.dumps({"type": "changed"})
# Frames are shared between queues, so a queued frame costs one pointer.
_MAX_QUEUED_FRAMES = 10_000
# A broadcast yields after this many sockets, so that task-status frames do not wait behind thousands.
_BROADCAST_CHUNK_SIZE = 16
# The interval after a broadcast is the larger of the minimum and this multiple of its duration.
_MIN_BROADCAST_INTERVAL_SECONDS, _BROADCAST_INTERVAL_FACTOR = 0.1, 4
# Under load, this delay lets one read cover several commits.
_READ_DELAY_SECONDS = 0.005
_RETRY_DELAY_SECONDS = 1.0


class CloseReason(NamedTuple):
    code: int
    message: str


_FRAMES_DROPPED = CloseReason(4008, "frames were dropped; reconnect and resume from /api/changes")


class SendQueue:
    """The unsent frames of one WebSocket."""

    def __init__(self, principal_name: str, tab_id: str | None) -> None:
        self.channels = get_socket_channels(principal_name, tab_id)
        self._close_reason: asyncio.Future[CloseReason] = asyncio.get_running_loop().create_future()
        self._frames: deque[str] = deque()
        self._has_pending_broadcast = False
        self._is_readable = asyncio.Event()

    def put_frame(self, frame: str) -> None:
        if len(self._frames) >= _MAX_QUEUED_FRAMES:
            self.close(_FRAMES_DROPPED)
        elif not self._close_reason.done():
            self._frames.append(frame)
            self._is_readable.set()

    def put_broadcast(self) -> None:
        """Queue a `changed` frame, unless one is already pending."""
        self._has_pending_broadcast = True
        self._is_readable.set()

    async def get_frame(self) -> str:
        while not (self._frames or self._has_pending_broadcast):
            self._is_readable.clear()
            await self._is_readable.wait()
        if self._frames:
            return self._frames.popleft()
        self._has_pending_broadcast = False
        return _CHANGED_FRAME

    def close(self, reason: CloseReason) -> None:
        """Discard the queued frames. The first `reason` wins."""
        self._frames.clear()
        if not self._close_reason.done():
            self._close_reason.set_result(reason)

    async def wait_closed(self) -> CloseReason:
        return await self._close_reason


class Broadcaster:
    """Reads the change feed and puts its frames in the subscribed queues.

    A mounted application has no lifespan events, so the background loops run in the task group of one
    subscriber, the leader. When it exits, the next subscriber acquires the lock and resumes them.
    """

    def __init__(self, url: str, router: ChannelRouter) -> None:
        self.is_ready = asyncio.Event()  # set while every later commit is guaranteed to be read
        self._reader = FeedReader(url, router)
        self._queues: dict[Channel, set[SendQueue]] = {}
        self._leader_lock = anyio.Lock()
        self._has_changes = asyncio.Event()
        self._broadcast_backlog: list[SendQueue] = []

    def count_subscribers(self, principal_name: str | None = None) -> int:
        return len(self._queues.get(Channel(principal_name), ()))

    @contextlib.asynccontextmanager
    async def subscribe_queue(self, queue: SendQueue) -> AsyncIterator[None]:
        for channel in queue.channels:
            self._queues.setdefault(channel, set()).add(queue)
        try:
            async with anyio.create_task_group() as task_group:
                task_group.start_soon(self._run_as_leader)
                yield
                task_group.cancel_scope.cancel()
        finally:
            for channel in queue.channels:
                self._queues[channel].remove(queue)
                if not self._queues[channel]:
                    del self._queues[channel]

    def close(self) -> None:
        self._reader.close()

    async def _run_as_leader(self) -> None:
        async with self._leader_lock, anyio.create_task_group() as task_group:
            task_group.start_soon(self._deliver_batches)
            task_group.start_soon(self._broadcast_changes)

    async def _deliver_batches(self) -> None:
        while True:
            try:
                batch = await self._reader.read_batch()
            except Exception:
                # A socket that stayed open would appear live while it received no frames.
                log.exception("cannot read the database's change feed")
                self.is_ready.clear()
                self._reader.reset_cursor()
                self._close_queues()
                await anyio.sleep(_RETRY_DELAY_SECONDS)
                continue
            self.is_ready.set()
            if batch.has_gap:
                self._close_queues()
            for channels, frame in batch.frames:
                # A set, so that a socket on two of the channels receives the frame once.
                for queue in {queue for channel in channels for queue in self._queues.get(channel, ())}:
                    queue.put_frame(frame)
            if batch.has_changes:
                self._has_changes.set()
                await anyio.sleep(_READ_DELAY_SECONDS)

    def _close_queues(self) -> None:
        for queue in self._queues.get(Channel(), ()):
            queue.close(_FRAMES_DROPPED)

    async def _broadcast_changes(self) -> None:
        while True:
            if not self._broadcast_backlog:  # otherwise the previous leader exited during a broadcast
                await self._has_changes.wait()
                self._has_changes.clear()
                self._broadcast_backlog = list(self._queues[Channel()])
            started_at = read_monotonic_clock()
            while self._broadcast_backlog:
                for queue in self._broadcast_backlog[-_BROADCAST_CHUNK_SIZE:]:
                    queue.put_broadcast()
                del self._broadcast_backlog[-_BROADCAST_CHUNK_SIZE:]
                await anyio.lowlevel.checkpoint()
            duration = read_monotonic_clock() - started_at
            await anyio.sleep(max(_MIN_BROADCAST_INTERVAL_SECONDS, _BROADCAST_INTERVAL_FACTOR * duration))
