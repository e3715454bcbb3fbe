"""The triggerer: it claims its shard of the waits that need a coroutine, and runs their triggers."""

from collections import Counter
from collections.abc import Collection, Iterable
from functools import partial
from typing import Protocol

from deferral.authoring.registry import is_loaded
from deferral.model.clock import MAX_TIMESTAMP, SECOND, read_monotonic_clock
from deferral.model.partitions import WorkType, parse_partition_key
from deferral.model.task import Task
from deferral.service.component import Component, PendingWork
from deferral.service.lease import ServiceStatus
from deferral.service.outbox import NEVER
from deferral.service.service import Service
from deferral.store import processes, scheduling
from deferral.store.backends.base import Connection
from deferral.store.notifications import Notification
from deferral.store.transaction import Transaction
from triggerer.claim import TriggerClaim, create_claims

# Small enough that one transaction never delays a deadline for long.
_MAX_CLAIM_BATCH_SIZE = 200
# A wait in another triggerer's shard may be claimed after it has been ready for this long.
_SHARD_TAKEOVER_DELAY = SECOND // 4
_MIN_RECOUNT_INTERVAL_SECONDS = 0.5


class Runners(Protocol):
    """Runs triggers, and passes their reports to their claims."""

    @property
    def classes(self) -> frozenset[str]: ...
    @property
    def is_closed(self) -> bool: ...
    @property
    def next_timer_at(self) -> float: ...
    def run_timers(self) -> None: ...
    def request_class(self, stored_name: str) -> None:
        """Add a trigger class to `classes`, if the apps import it lazily."""

    def start_triggers(self, claims: Collection[TriggerClaim]) -> None: ...
    def cancel_triggers(self, claims: Collection[TriggerClaim]) -> None: ...
    def read_events(self) -> None:
        """Handle every report that has arrived."""

    def close(self) -> None:
        """Cancel every trigger. `is_closed` becomes true after their cleanup."""


class Triggerer(Component):
    """Runs up to `capacity` triggers. Timers and signals are only rows, and do not count."""

    def __init__(self, service: Service, runners: Runners, capacity: int) -> None:
        super().__init__(service)
        self._runners, self._capacity = runners, capacity
        self._partition_keys: set[str] = set()
        self._claims: dict[int, list[TriggerClaim]] = {}  # by task id; a wait may have several triggers
        self._claimed_tasks: list[Task] = []
        self._next_recount_at = 0.0
        self._is_last_release_batch = self._are_claims_released = False

    def read_events(self) -> None:
        self._runners.read_events()

    def handle_notification(self, notification: Notification) -> None:
        self._partition_keys.update(filter(_is_trigger_partition, notification.partitions))

    def refresh_work(self, connection: Connection, pending_work: PendingWork) -> None:
        if pending_work.partitions is not None:
            self._partition_keys = set(filter(_is_trigger_partition, pending_work.partitions))

    def _is_class_loaded(self, partition_key: str) -> bool:
        return not self._list_unloaded_classes(partition_key)

    def _list_unloaded_classes(self, partition_key: str) -> list[str]:
        names = parse_partition_key(partition_key).stored_classes
        return [name for name in names if not is_loaded(name, self._runners.classes)]

    def run_timers(self) -> None:
        self._runners.run_timers()
        for partition_key in self._partition_keys:
            for stored_name in self._list_unloaded_classes(partition_key):
                self._runners.request_class(stored_name)

    @property
    def next_timer_at(self) -> float:
        return self._runners.next_timer_at

    def update_status(self, status: ServiceStatus) -> ServiceStatus:
        return ServiceStatus(self._capacity, len(self._claims), self._runners.classes)

    def get_transaction_delay(self) -> float:
        if self.service.is_draining:
            return NEVER if self._are_claims_released else 0
        has_capacity = len(self._claims) < self._capacity
        return 0 if has_capacity and any(map(self._is_class_loaded, self._partition_keys)) else NEVER

    def apply_results(self, transaction: Transaction) -> None:
        self._claimed_tasks, self._is_last_release_batch = [], False

    def claim_tasks(self, transaction: Transaction) -> None:
        if not self.service.is_draining:
            self._claimed_tasks = self._select_waits(transaction)
            for task in self._claimed_tasks:
                task.set_holder(self.service.lease.id)
        elif not self._are_claims_released:
            transaction.flush()  # so that a wait whose event was just applied is not selected
            released_tasks = processes.orphan_tasks(transaction, self.service.lease.id)
            self._is_last_release_batch = len(released_tasks) < scheduling.MAX_BATCH_SIZE

    def _select_waits(self, transaction: Transaction) -> list[Task]:
        limit, now = min(self._capacity - len(self._claims), _MAX_CLAIM_BATCH_SIZE), transaction.now
        partition_keys = sorted(filter(self._is_class_loaded, self._partition_keys))
        # A wait that began in this transaction is claimed without a second write.
        tasks = [
            task for task in transaction.tasks.values() if task.trigger_arguments and task.unsaved_history
        ]
        if limit <= 0 or not (partition_keys or tasks):
            return []
        shard = None
        if (buckets := self._get_shard_buckets()) is not None:
            tasks = [task for task in tasks if scheduling.get_bucket(task.id) in buckets]
            shard = buckets.start, buckets.stop - 1, now - _SHARD_TAKEOVER_DELAY
        undecryptable_tasks = self.service.undecryptable
        locked_tasks = scheduling.lock_ready_tasks(
            transaction, dict.fromkeys(partition_keys, limit), shard, excluded_ids=undecryptable_tasks.ids
        )
        tasks += [task for task in locked_tasks if not task.unsaved_history]
        ready_tasks = [
            task
            for task in tasks
            if (key := task.partition_key)
            and _is_trigger_partition(key)
            and self._is_class_loaded(key)
            and (task.wait_expires_at or MAX_TIMESTAMP) > now
            and undecryptable_tasks.check_task(task)
        ]
        row_counts = Counter([task.partition_key for task in locked_tasks])
        exhausted_partitions = [key for key in partition_keys if row_counts[key] < limit]
        self._partition_keys.difference_update(exhausted_partitions)
        self.service.schedule_recheck(exhausted_partitions)
        return scheduling.sort_by_priority(ready_tasks)[:limit]

    def _get_shard_buckets(self) -> range | None:
        """A range in proportion to its capacity among the triggerers that are not full, or None if alone."""
        role, lease = self.service.role, self.service.lease
        triggerers = [peer for peer in lease.peers if peer.role == role and peer.id != lease.id]
        peers = [peer for peer in triggerers if peer.load < peer.capacity]
        if not peers:
            return None
        total_capacity = self._capacity + sum(peer.capacity for peer in peers)
        offset = sum(peer.capacity for peer in peers if peer.id < lease.id)
        first_bucket = scheduling.BUCKET_COUNT * offset // total_capacity
        return range(first_bucket, scheduling.BUCKET_COUNT * (offset + self._capacity) // total_capacity)

    def after_commit(self, transaction: Transaction) -> None:
        self._are_claims_released |= self._is_last_release_batch
        tasks = transaction.tasks
        self._remove_claims(
            [id for id in tasks if id in self._claims and not self._claims[id][0].is_valid(tasks[id])]
        )
        if new_claims := {task.id: create_claims(task) for task in self._claimed_tasks}:
            self._claimed_tasks = []
            self._claims |= new_claims
            self._runners.start_triggers([claim for claims in new_claims.values() for claim in claims])

    def _remove_claims(self, task_ids: Collection[int]) -> None:
        running_claims = [claim for id in task_ids for claim in self._claims.pop(id) if not claim.is_finished]
        for claim in running_claims:
            claim.is_finished = True
        if running_claims:
            self._runners.cancel_triggers(running_claims)

    def _remove_stale_claims(self, task_ids: Iterable[int], epochs: dict[int, int]) -> None:
        self._remove_claims([id for id in task_ids if epochs.get(id) != self._claims[id][0].epoch])

    def reconcile_claims(self, modified_task_ids: set[int], *, is_full: bool) -> None:
        if task_ids := [id for id in modified_task_ids if id in self._claims]:
            epochs = self.service.database.run_query(partial(scheduling.get_epochs, ids=task_ids))
            self._remove_stale_claims(task_ids, epochs)
        is_recount_due = read_monotonic_clock() >= self._next_recount_at or self.service.is_disconnected
        if is_full and is_recount_due and not self._are_claims_released:
            self._recount_claims()
            self._next_recount_at = read_monotonic_clock() + _MIN_RECOUNT_INTERVAL_SECONDS

    def _recount_claims(self) -> None:
        """Other processes only remove claims, so the rows are read only if their count has changed."""
        service, holder = self.service, self.service.lease.id
        row_count = service.database.run_query(partial(scheduling.count_held_tasks, holder=holder))
        if row_count == len(self._claims) and not service.is_disconnected:
            return
        held_tasks = service.database.run_query(partial(scheduling.get_held_tasks, holder=holder))
        epochs = {id: epoch for id, (epoch, *_) in held_tasks.items()}
        self._remove_stale_claims(self._claims, epochs)
        if untracked_ids := epochs.keys() - self._claims.keys():
            service.run_transaction(partial(_release_waits, untracked_ids, holder))

    def drain(self, timeout_seconds: float) -> None:
        """The waits are released immediately, since another triggerer can start their triggers again."""
        self._runners.read_events()
        self._runners.close()

    @property
    def is_drained(self) -> bool:
        """True during a database outage too, since the next run of a trigger finds the same event."""
        is_stored = self._are_claims_released and not self.service.outbox
        return self._runners.is_closed and (is_stored or self.service.is_disconnected)

    def close(self) -> None:
        self.service.release_lease()


def _is_trigger_partition(partition_key: str) -> bool:
    return parse_partition_key(partition_key).kind == WorkType.WATCH


def _release_waits(ids: Collection[int], holder: int, transaction: Transaction) -> None:
    transaction.lock_tasks(ids, wait=False)
    for task in transaction.tasks.values():
        if task.holder == holder:
            task.set_holder(None)
