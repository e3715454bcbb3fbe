"""Reads the database's change feed and converts state changes to WebSocket frames."""

import asyncio
import contextlib
import json
from typing import NamedTuple

import anyio

from deferral.model.errors import DatabaseUnavailable
from deferral.store import change_feed, subscriptions
from deferral.store.backends.base import Connection
from deferral.store.database import Database
from deferral.store.listener import ListenerThread
from deferral.store.notifications import Notification
from deferral.web.channels import Channel, ChannelRouter

_PAGE_SIZE = 500


class ChangeBatch(NamedTuple):
    frames: list[tuple[set[Channel], str]]
    has_changes: bool = False  # also true for changes that produce no frame, such as progress
    has_gap: bool = False  # changes were pruned before they were read


class FeedReader:
    def __init__(self, url: str, router: ChannelRouter) -> None:
        # A separate connection pool and thread limiter, so that slow HTTP requests cannot delay frames.
        self._database, self._limiter = Database(url), anyio.CapacityLimiter(1)
        self._router = router
        self._cursor: change_feed.Cursor | None = None
        self._loop, self._is_readable = asyncio.get_running_loop(), asyncio.Event()
        self._listener = ListenerThread(self._database, self._handle_notification)

    async def read_batch(self) -> ChangeBatch:
        """Wait for a notification, then read one page. The first batch is empty and sets the cursor.

        Cancellation loses no change: a read that has started completes and returns its batch.
        """
        while True:
            await self._is_readable.wait()
            await anyio.lowlevel.checkpoint_if_cancelled()  # before the notification is consumed
            self._is_readable.clear()
            # After an outage, the listener's next poll sets the event again.
            with contextlib.suppress(DatabaseUnavailable), anyio.CancelScope(shield=True):
                batch, self._cursor, has_more = await anyio.to_thread.run_sync(
                    self._database.run_query, self._read_page, limiter=self._limiter
                )
                if has_more:
                    self._is_readable.set()
                return batch

    def reset_cursor(self) -> None:
        """Skip all unread changes."""
        self._cursor = None
        self._is_readable.set()

    def close(self) -> None:
        self._listener.close()
        self._database.close()

    def _handle_notification(self, notification: Notification) -> None:
        if notification.has_changes:
            with contextlib.suppress(RuntimeError):  # the event loop is closed
                self._loop.call_soon_threadsafe(self._is_readable.set)

    def _read_page(self, connection: Connection) -> tuple[ChangeBatch, change_feed.Cursor, bool]:
        if self._cursor is None:
            return ChangeBatch([]), change_feed.get_current_cursor(connection), False
        try:
            page = change_feed.read_changes(connection, self._cursor, _PAGE_SIZE)
        except change_feed.CursorExpired:
            return ChangeBatch([], has_gap=True), change_feed.get_current_cursor(connection), False
        ids = {change.id for change in page.states}
        tasks = subscriptions.list_subscribed_tasks(connection, ids) if ids else []
        channels = {task.id: self._router.get_channels(task) for task in tasks}
        frames = [
            (channels[change.id], json.dumps({"type": "task-status", "id": change.id, "state": change.state}))
            for change in page.states
            if channels.get(change.id)
        ]
        return ChangeBatch(frames, has_changes=bool(page.states or page.progress)), page.cursor, page.has_more
