"""The component of a worker's sidecar that claims the steps named by the broker's messages."""

from collections.abc import Callable
from dataclasses import dataclass

from deferral.model.clock import read_monotonic_clock
from deferral.model.partitions import Partition, WorkType
from deferral.model.states import ORPHANED
from deferral.model.task import Task
from deferral.model.transitions import broker, timeouts
from deferral.scheduler.executor import Group
from deferral.scheduler.scheduler import Scheduler
from deferral.scheduler.selection import FreePoolSlots
from deferral.scheduler.slot_executor import SlotExecutor
from deferral.service.component import Component
from deferral.service.lease import ServiceStatus
from deferral.service.outbox import LOCK_RETRY_DELAY_SECONDS, NEVER
from deferral.store import scheduling
from deferral.store.transaction import Transaction

_RAN_STATUS = "ran"
_REGULAR_GROUP = Group(WorkType.START)


@dataclass(frozen=True, eq=False)
class Delivery:
    """One delivery of a message. Its Celery task blocks until `send_status` is called."""

    task_id: int
    epoch: int
    send_status: Callable[[str], None]


class Consumer(Component):
    """Must run after `scheduler`, which claims stop and timeout steps without the broker."""

    def __init__(self, scheduler: Scheduler, executor: SlotExecutor) -> None:
        super().__init__(executor.service)
        self._scheduler, self._executor = scheduler, executor
        self._pending_deliveries: list[Delivery] = []
        self._statuses: dict[Delivery, str] = {}  # decided in the current transaction
        self._running_deliveries: dict[Delivery, tuple[int, int]] = {}  # to their keys in `executor.steps`
        self._retry_at = 0.0
        self.reserved_count = 0

    def add_delivery(self, delivery: Delivery) -> None:
        self._pending_deliveries.append(delivery)
        self._retry_at = 0

    def discard_delivery(self, delivery: Delivery) -> None:
        if delivery in self._pending_deliveries:
            self._pending_deliveries.remove(delivery)

    def stop_step(self, delivery: Delivery) -> None:
        """Stop a step whose Celery task was killed, so that it cannot exceed the worker's concurrency."""
        step_key = self._running_deliveries.get(delivery)
        if step_key is not None and (step := self._executor.steps[step_key]).stop_reason is None:
            step.request_stop(ORPHANED)

    def run_timers(self) -> None:
        if self.service.is_disconnected:  # an outage must not fill the pool that the app's other tasks need
            self._send_statuses(dict.fromkeys(self._pending_deliveries, "unavailable"))

    def update_status(self, status: ServiceStatus) -> ServiceStatus:
        """The load includes the app's other tasks, since they also delay a step's message."""
        return status._replace(load=max(status.load, min(self.reserved_count, status.capacity)))

    @property
    def _can_handle_deliveries(self) -> bool:
        has_capacity = self._executor.get_capacity(_REGULAR_GROUP, ()) > 0
        return bool(self._pending_deliveries) and (has_capacity or self.service.is_draining)

    def get_transaction_delay(self) -> float:
        return self._retry_at - read_monotonic_clock() if self._can_handle_deliveries else NEVER

    def apply_results(self, transaction: Transaction) -> None:
        self._statuses = {}

    def claim_tasks(self, transaction: Transaction) -> None:
        if not self._can_handle_deliveries:
            return
        task_ids = {delivery.task_id for delivery in self._pending_deliveries}
        transaction.lock_tasks(task_ids, wait=False)
        missing_ids = task_ids - transaction.tasks.keys()
        locked_epochs = scheduling.get_epochs(transaction.connection, missing_ids) if missing_ids else {}
        tasks = [transaction.tasks[id] for id in task_ids - missing_ids]
        pool_names = {task.pool for task in tasks if task.pool and not task.is_in_try}
        pool_slots = FreePoolSlots(transaction, pool_names)
        for delivery in self._pending_deliveries:
            task = transaction.tasks.get(delivery.task_id)
            if (
                task is not None
                and broker.is_queued_at_epoch(task, delivery.epoch)
                and not timeouts.expire_if_late(task, transaction.now)
            ):
                if (status := self._claim_or_reject(task, pool_slots, transaction.now)) is not None:
                    self._statuses[delivery] = status
            elif locked_epochs.get(delivery.task_id) != delivery.epoch:
                self._statuses[delivery] = "stale"

    def _claim_or_reject(self, task: Task, pool_slots: FreePoolSlots, now: int) -> str | None:
        """Return the status of the delivery, or None to keep it for a later transaction."""
        service, executor = self.service, self._executor
        if service.is_draining:
            broker.requeue_task(task, now)
            return "draining"
        # The queue may have been added to the running worker, and its stop steps must run too.
        if not service.is_queue_served(task.queue):
            service.queues |= {task.queue}
        if executor.get_group(Partition(WorkType.START, task.operator)) is None:
            broker.reject_delivery(task, now)
            return "unloaded_class"
        if not executor.check_task(task):
            broker.reject_delivery(task, now)
            return "undecryptable"
        if executor.get_capacity(_REGULAR_GROUP, self._scheduler.claimed_tasks) <= 0:
            return None
        if pool_slots.acquire_slot(task):
            self._scheduler.claim_step(task, now)
            return _RAN_STATUS
        if task.pool not in pool_slots.counts:  # another transaction has locked the pool
            return None
        broker.requeue_task(task, now)
        return "pool_full"

    def after_commit(self, transaction: Transaction) -> None:
        for delivery, step_key in list(self._running_deliveries.items()):
            if step_key not in self._executor.steps:
                del self._running_deliveries[delivery]
                delivery.send_status(_RAN_STATUS)
        statuses, self._statuses = self._statuses, {}
        for delivery, status in statuses.items():
            if status == _RAN_STATUS:
                task = transaction.tasks[delivery.task_id]
                self._running_deliveries[delivery] = task.id, task.epoch
        self._send_statuses(statuses)
        self._retry_at = (
            read_monotonic_clock() + LOCK_RETRY_DELAY_SECONDS if self._can_handle_deliveries else 0
        )

    @property
    def is_drained(self) -> bool:
        """A delivery that is not requeued would be sent again only after the timeout for a lost message."""
        return self.service.is_disconnected or self.get_transaction_delay() > 0

    def _send_statuses(self, statuses: dict[Delivery, str]) -> None:
        self._pending_deliveries = [
            delivery for delivery in self._pending_deliveries if delivery not in statuses
        ]
        for delivery, status in statuses.items():
            self.service.metrics.increment_counter("celery_deliveries", outcome=status)
            if status != _RAN_STATUS:  # `after_commit` sends that status when the step has ended
                delivery.send_status(status)
