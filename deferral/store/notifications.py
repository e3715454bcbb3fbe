"""A commit's wake-up message to other processes. Delivery is best-effort, since polling backs it up."""

import json
from dataclasses import dataclass, field

from deferral.model.clock import get_earliest_timestamp

# The minimum PIPE_BUF: POSIX guarantees that a pipe write of this size is atomic.
_MAX_PAYLOAD_BYTES = 512


@dataclass(slots=True)
class Notification:
    partitions: set[str] = field(default_factory=set)  # keys of partitions with ready tasks
    wake_at: int | None = None
    expire_at: int | None = None
    modified_task_ids: set[int] = field(default_factory=set)  # revoked from their holders, or being stopped
    has_changes: bool = False  # to a state or to progress
    has_finished_tasks: bool = False
    has_service_changes: bool = False  # a service was registered or removed
    has_callbacks: bool = False
    needs_refresh: bool = False  # the other fields are incomplete, so the receiver must query the database
    dequeued_count: int = 0  # tasks that left the state `queued`

    def update(self, other: Notification) -> None:
        self.partitions |= other.partitions
        self.modified_task_ids |= other.modified_task_ids
        self.wake_at = get_earliest_timestamp(self.wake_at, other.wake_at)
        self.expire_at = get_earliest_timestamp(self.expire_at, other.expire_at)
        self.has_changes |= other.has_changes
        self.has_finished_tasks |= other.has_finished_tasks
        self.has_service_changes |= other.has_service_changes
        self.has_callbacks |= other.has_callbacks
        self.needs_refresh |= other.needs_refresh
        self.dequeued_count += other.dequeued_count

    def dumps(self, sender_id: str) -> str:
        flags = self.has_changes, self.has_finished_tasks, self.has_service_changes, self.has_callbacks
        details = [*self.partitions], self.wake_at, self.expire_at, [*self.modified_task_ids]
        payload = sender_id + json.dumps([*details, *flags, self.needs_refresh, self.dequeued_count])
        if len(payload) < _MAX_PAYLOAD_BYTES:
            return payload
        return sender_id + json.dumps([[], None, None, [], *flags, True, self.dequeued_count])

    @classmethod
    def loads(cls, payload: str) -> Notification:
        try:
            partitions, wake_at, expire_at, task_ids, *flags, count = json.loads(
                payload[payload.index("[") :]
            )
            notification = cls(set(partitions), wake_at, expire_at, set(task_ids), *flags)
            notification.dequeued_count = int(count)
            return notification
        except ValueError, TypeError, OverflowError:  # any database client can send a NOTIFY
            return cls.for_poll()

    @classmethod
    def for_poll(cls) -> Notification:
        """Return the notification that makes a receiver query for every kind of change."""
        return cls(has_changes=True, has_finished_tasks=True, needs_refresh=True)
