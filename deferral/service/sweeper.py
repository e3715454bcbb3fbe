"""The component that fires due timers and expires due deadlines."""

from collections.abc import Callable
from typing import Protocol

from deferral.model.clock import MAX_TIMESTAMP, SECOND, add_duration, get_earliest_timestamp
from deferral.model.transitions import timeouts
from deferral.service.component import Component, PendingWork
from deferral.service.outbox import LOCK_RETRY_DELAY_SECONDS, NEVER
from deferral.service.service import Service
from deferral.store import runs, scheduling
from deferral.store.backends.base import Connection
from deferral.store.notifications import Notification
from deferral.store.transaction import Transaction


class DeadlineOwner(Protocol):
    """A triggerer in the same loop."""

    service: Service

    def read_events(self) -> None:
        """Move every event that has arrived into the outbox."""


class Sweeper(Component):
    """Every loop has one, so timers and deadlines are enforced while any service runs.

    Schedulers own the timers, and triggerers own the deadlines. Any other service waits `TAKEOVER_DELAY`.
    `get_timeout_capacity` returns the number of timeout steps that the same transaction can claim.
    """

    def __init__(
        self,
        service: Service,
        *,
        owns_timers: bool,
        deadline_owner: DeadlineOwner | None = None,
        get_timeout_capacity: Callable[[], int] = lambda: 0,
    ) -> None:
        super().__init__(service)
        self._deadline_owner, self._get_timeout_capacity = deadline_owner, get_timeout_capacity
        self._wake_delay = 0 if owns_timers else scheduling.TAKEOVER_DELAY
        self._expire_delay = scheduling.TAKEOVER_DELAY if deadline_owner is None else 0
        self._wake_at: int | None = None
        self._expire_at: int | None = None
        self._run_warn_at: int | None = None
        self._overdue_runs: list[str] = []
        self._sweep_until = self._empty_sweep_count = 0

    def handle_notification(self, notification: Notification) -> None:
        self._wake_at = get_earliest_timestamp(self._wake_at, notification.wake_at)
        self._expire_at = get_earliest_timestamp(self._expire_at, notification.expire_at)

    def refresh_work(self, connection: Connection, pending_work: PendingWork) -> None:
        self._wake_at, self._expire_at = pending_work.wake_at, pending_work.expire_at
        self._run_warn_at = pending_work.run_warn_at
        if self._deadline_owner is not None:
            role, lease = self._deadline_owner.service.role, self._deadline_owner.service.lease
            if any(peer.role == role and peer.id != lease.id for peer in lease.peers):
                self._expire_at = scheduling.get_next_expiry(connection, self._expire_at, lease.id)

    @property
    def next_due_at(self) -> int | None:
        wake_at = add_duration(get_earliest_timestamp(self._wake_at, self._run_warn_at), self._wake_delay)
        return get_earliest_timestamp(wake_at, add_duration(self._expire_at, self._expire_delay))

    def get_transaction_delay(self) -> float:
        due_at = self.next_due_at
        return NEVER if due_at is None else (due_at - self.service.database.clock.get_timestamp()) / SECOND

    def before_transaction(self) -> None:
        self._sweep_until = self.service.database.clock.get_timestamp()
        if self._deadline_owner is not None and (self._expire_at or MAX_TIMESTAMP) <= self._sweep_until:
            self._deadline_owner.read_events()  # an event that has arrived wins against a later deadline

    def apply_results(self, transaction: Transaction) -> None:
        self._overdue_runs = []

    def claim_tasks(self, transaction: Transaction) -> None:
        now, limit = min(self._sweep_until, transaction.now), scheduling.MAX_BATCH_SIZE
        if self._wake_at is not None and self._wake_at + self._wake_delay <= now:
            task_count = len(scheduling.wake_due_tasks(transaction, now - self._wake_delay))
            if task_count < limit:
                self._wake_at = None
                self._schedule_refresh(task_count)
        if self._run_warn_at is not None and self._run_warn_at + self._wake_delay <= now:
            self._run_warn_at, self._overdue_runs = None, runs.mark_overdue_runs(transaction)
            self._schedule_refresh(len(self._overdue_runs))
        if self._expire_at is not None and self._expire_at + self._expire_delay <= now:
            # A task that is expired and claimed in one transaction is written only once.
            if (capacity := self._get_timeout_capacity()) > 0:
                limit = min(limit, capacity)
            if (task_count := self._expire_tasks(transaction, now, limit)) < limit:
                self._expire_at = None
                self._schedule_refresh(task_count)

    def _expire_tasks(self, transaction: Transaction, now: int, limit: int) -> int:
        owner = None if self._deadline_owner is None else self._deadline_owner.service
        tasks = scheduling.lock_expired_tasks(
            transaction, now, None if owner is None else owner.lease.id, limit
        )
        unstored_event_ids = (owner or self.service).outbox.changed_task_ids
        due_tasks = [
            task
            for task in tasks
            if (task.expire_at or MAX_TIMESTAMP) <= now - self._expire_delay
            and task.id not in unstored_event_ids
        ]
        for task in due_tasks:
            timeouts.expire_task(task, now - self._expire_delay, transaction.now)
        return len(due_tasks)

    def after_commit(self, transaction: Transaction) -> None:
        for name in self._overdue_runs:
            self.service.metrics.increment_counter("runs_overdue")
            self.service.log.warning('the run "%s" has passed its warn_after', name)

    def _schedule_refresh(self, task_count: int) -> None:
        """Read the next due timestamp immediately, unless that would only find a locked row again."""
        self._empty_sweep_count = 0 if task_count else self._empty_sweep_count + 1
        self.service.schedule_refresh(LOCK_RETRY_DELAY_SECONDS if self._empty_sweep_count > 1 else 0)
