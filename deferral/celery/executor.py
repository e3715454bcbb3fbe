"""The executor that marks ready steps as queued, and publishes a message for each to the broker."""

import json
from collections.abc import Collection

from celery import Celery

from deferral.authoring.registry import get_loaded_classes, is_loaded
from deferral.celery.broker import Broker
from deferral.celery.publisher import Publisher
from deferral.celery.routes import WORKER_ROLE
from deferral.celery.tracker import MessageTracker
from deferral.model.clock import SECOND, read_monotonic_clock
from deferral.model.partitions import Partition
from deferral.model.task import Task
from deferral.model.transitions import broker
from deferral.scheduler.executor import REGULAR_WORK_TYPES, Executor, Group
from deferral.service.component import PendingWork
from deferral.service.lease import ServiceStatus
from deferral.service.outbox import NEVER
from deferral.service.service import Service
from deferral.store import broker_queries
from deferral.store.backends.base import Connection
from deferral.store.broker_queries import QueuedStep
from deferral.store.notifications import Notification
from deferral.store.processes import Process
from deferral.store.transaction import Transaction

_MIN_AUDIT_INTERVAL_SECONDS = 0.5
# Workers' claims accumulate for this long before the queues are refilled.
_REFILL_DELAY_SECONDS = 0.005
_DEFAULT_PREFETCH_MULTIPLIER = 4
_MAX_MESSAGE_COPIES = 16
# A worker with an older heartbeat may be dead or frozen, and still hold prefetched messages.
_MAX_HEARTBEAT_AGE = 10 * SECOND
# Exported from zero, since Prometheus cannot see the increment that creates a series.
_COUNTER_NAMES = ("messages_sent", "send_failures", "messages_lost", "revoke_failures")


class CeleryExecutor(Executor):
    """Keeps a bounded number of each queue's steps in the broker. The rest stay ordered by priority.

    Workers claim stop and timeout steps themselves, so a backlog in the broker cannot delay those.
    """

    work_types = REGULAR_WORK_TYPES

    def __init__(self, service: Service, size: int, app: Celery, app_classes: frozenset[str]) -> None:
        super().__init__(service)
        self._backlog_size, self._classes = size, app_classes | frozenset(get_loaded_classes())
        self._prefetch_multiplier: int = app.conf.worker_prefetch_multiplier or _DEFAULT_PREFETCH_MULTIPLIER
        self._publisher = Publisher(Broker(app), service.metrics)
        self._tracker = MessageTracker(service.database, self._publisher)
        for name in _COUNTER_NAMES:
            service.metrics.increment_counter(f"celery_{name}", 0)
        # A full queue is refilled in batches, since each refill costs a refresh and a transaction. With half
        # of `size`, the batch and the uncounted claims together never use up what the workers can prefetch.
        self._refill_size = max(1, size // 2)
        self._dequeued_count = 0  # since `_queued_steps` was read
        self._queued_steps: list[QueuedStep] = []
        self._lost_steps: list[QueuedStep] = []
        self._resent_ids: set[int] = set()
        self._requeued_count = 0
        self._next_audit_at = 0.0

    @property
    def _workers(self) -> list[Process]:
        return [peer for peer in self.service.lease.peers if peer.role == WORKER_ROLE]

    def _get_workers(self, queue: str) -> list[Process]:
        return [worker for worker in self._workers if worker.capacity and worker.is_serving_queue(queue)]

    @property
    def routing_state(self) -> object:
        return self.service.lease.peers

    def get_group(self, partition: Partition) -> Group | None:
        """A queue's workers decide which classes are published. Without workers, this process does."""
        if workers := self._get_workers(partition.queue):
            is_class_loaded = any(worker.has_loaded(partition.stored_class) for worker in workers)
        else:
            is_class_loaded = is_loaded(partition.stored_class, self._classes)
        return Group(partition.kind, partition.queue) if is_class_loaded else None

    def get_capacity(self, group: Group, claimed_tasks: Collection[Task]) -> int:
        """The limit exceeds what busy workers can prefetch, since idle workers could otherwise starve."""
        if self.service.is_draining or group.work_type not in self.work_types:
            return 0
        worker_slot_count = sum(worker.capacity for worker in self._get_workers(group.queue))
        limit = self._backlog_size + self._prefetch_multiplier * worker_slot_count
        free_count = limit - [step.queue for step in self._queued_steps].count(group.queue)
        if free_count < self._refill_size:
            return 0
        return free_count - [task.queue for task in claimed_tasks].count(group.queue)

    def get_reserved_pools(self, claimed_tasks: Collection[Task]) -> list[str]:
        return [step.pool for step in self._get_queued_steps(claimed_tasks) if step.pool is not None]

    def _get_queued_steps(self, claimed_tasks: Collection[Task]) -> list[QueuedStep]:
        return [*self._queued_steps, *map(QueuedStep.from_task, claimed_tasks)]

    def claim_step(self, task: Task, now: int) -> None:
        broker.enqueue_task(task, now)

    def start_steps(self, tasks: list[Task], now: int) -> None:
        if tasks:
            self._queued_steps = self._get_queued_steps(tasks)
            self._tracker.send_messages(tasks, self._get_copy_count)

    def _get_copy_count(self, task: Task) -> int:
        """A broker delivers in rotation, so a single copy may reach the same busy worker every time."""
        workers = self._get_workers(task.queue) if task.id in self._resent_ids else ()
        return min(len(workers), _MAX_MESSAGE_COPIES) or 1

    def handle_notification(self, notification: Notification) -> None:
        if not notification.dequeued_count:
            return
        self._dequeued_count += notification.dequeued_count
        # A stale entry also reserves a slot of its pool, which may be the only one.
        if self._dequeued_count >= self._refill_size or self.get_reserved_pools(()):
            self.service.schedule_refresh(_REFILL_DELAY_SECONDS)

    def update_status(self, status: ServiceStatus) -> ServiceStatus:
        worker_classes = {name for worker in self._workers for name in json.loads(worker.classes)}
        classes = worker_classes if self._workers else self._classes
        return ServiceStatus(self._backlog_size, len(self._queued_steps), classes)

    def reconcile_claims(self, modified_task_ids: set[int], *, is_full: bool) -> None:
        if not is_full or read_monotonic_clock() < self._next_audit_at:
            return
        self._next_audit_at = read_monotonic_clock() + _MIN_AUDIT_INTERVAL_SECONDS
        self._tracker.revoke_obsolete_messages()
        served_steps = [step for step in self._queued_steps if self.service.is_queue_served(step.queue)]
        self._lost_steps = self._tracker.find_lost_steps(served_steps, self._are_all_workers_busy)
        self._resent_ids = {step.id for step in self._lost_steps}

    def _are_all_workers_busy(self, queue: str) -> bool:
        workers = self._get_workers(queue)
        return bool(workers) and all(worker.load >= worker.capacity for worker in workers)

    def _are_all_workers_available(self, queue: str, now: int) -> bool:
        """Whether `queue` has workers, and none of them can be holding a message that it cannot start."""
        workers = self._get_workers(queue)
        return bool(workers) and all(
            worker.load < worker.capacity and now - worker.heartbeat_at < _MAX_HEARTBEAT_AGE
            for worker in workers
        )

    def refresh_work(self, connection: Connection, pending_work: PendingWork) -> None:
        if pending_work.partitions is not None:
            self._queued_steps = broker_queries.list_queued_steps(connection)
            self._dequeued_count = 0

    def get_transaction_delay(self) -> float:
        return 0 if self._lost_steps else NEVER

    def apply_results(self, transaction: Transaction) -> None:
        """Return the steps whose messages are lost to their partitions."""
        transaction.lock_tasks([step.id for step in self._lost_steps], wait=False)
        self._requeued_count = 0
        for step in self._lost_steps:
            task = transaction.tasks.get(step.id)
            if task is not None and broker.is_queued_at_epoch(task, step.epoch):
                if self._are_all_workers_available(task.queue, transaction.now):
                    loss_count = broker_queries.count_message_losses(transaction.connection, task.id)
                    broker.record_message_loss(task, loss_count, transaction.now)
                else:
                    broker.requeue_task(task, transaction.now)
                if step in self._queued_steps:
                    self._queued_steps.remove(step)
                self._requeued_count += 1

    def after_commit(self, transaction: Transaction) -> None:
        self._lost_steps = []
        if self._requeued_count:
            self.service.metrics.increment_counter("celery_messages_lost", self._requeued_count)
            self.service.log.warning("%d messages reached no worker", self._requeued_count)

    def close(self) -> None:
        self._publisher.close()
        self.service.release_lease()
