"""The scheduler: it notifies downstream tasks, and selects ready steps for its executor."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial

from deferral.model.clock import MAX_TIMESTAMP, SECOND
from deferral.model.partitions import WorkType, format_partition_key, parse_partition_key
from deferral.model.task import DownstreamStatus, Task
from deferral.model.transitions import deferrals, steps
from deferral.scheduler.executor import CLEANUP_WORK_TYPES, Executor, Group
from deferral.scheduler.selection import select_ready_tasks
from deferral.service.component import Component, PendingWork
from deferral.service.outbox import LOCK_RETRY_DELAY_SECONDS, NEVER
from deferral.service.partition_index import PartitionIndex
from deferral.store import children, dependencies, scheduling, signals
from deferral.store.backends.base import Connection
from deferral.store.notifications import Notification
from deferral.store.transaction import Transaction

# How long a stop or timeout step waits for a scheduler that has loaded its class, and a pinned step
# for a scheduler on its host.
UNLOADABLE_TIMEOUT = 600 * SECOND
_DOWNSTREAM_PARTITION = format_partition_key(WorkType.RELEASE)
_DOWNSTREAM_BATCH_SIZE = 100
# The levels of downstream tasks that one transaction visits, when each ends without running.
_MAX_CASCADE_DEPTH = 50


class Scheduler(Component):
    """Claims steps of `work_types`, which default to all that `executor` supports."""

    def __init__(self, executor: Executor, work_types: Collection[WorkType] = ()) -> None:
        super().__init__(executor.service)
        self._executor, self._work_types = executor, work_types or executor.work_types
        self._partitions = PartitionIndex(self._get_group)
        self._groups: dict[str, Group | None] = {}  # a cache, by partition key
        self._routing_state: object = None
        # Tasks whose parent, child or dependent was locked. The rest of their partition is visited first.
        self._blocked_ids: set[int] = set()
        self.claimed_tasks: list[Task] = []  # valid only during a transaction

    def _get_group(self, partition_key: str) -> Group | None:
        if partition_key not in self._groups:
            partition = parse_partition_key(partition_key)
            is_served = partition.kind in self._work_types
            if partition.host:  # a broker cannot address one host, so a Celery worker claims these itself
                is_served = partition.host == self.service.database.host and WorkType.STOP in self._work_types
            is_served = is_served and self.service.is_queue_served(partition.queue)
            self._groups[partition_key] = self._executor.get_group(partition) if is_served else None
        return self._groups[partition_key]

    def _update_groups(self) -> None:
        previous_state, self._routing_state = (
            self._routing_state,
            (self._executor.routing_state, self.service.queues),
        )
        if previous_state != self._routing_state:
            self._groups = {}
            self._partitions.rebuild_groups()

    def handle_notification(self, notification: Notification) -> None:
        for partition_key in notification.partitions:
            self._partitions.add(partition_key)

    def run_timers(self) -> None:
        self._update_groups()

    def refresh_work(self, connection: Connection, pending_work: PendingWork) -> None:
        self._update_groups()
        if (sort_keys := pending_work.partitions) is not None:
            reserved_pools = self._executor.get_reserved_pools(())
            partition_keys = scheduling.exclude_full_pools(connection, set(sort_keys), reserved_pools)
            self._partitions.replace({key: sort_keys[key] for key in partition_keys})

    def get_transaction_delay(self) -> float:
        has_work = _DOWNSTREAM_PARTITION in self._partitions or any(
            group is not None and self._executor.get_capacity(group, ()) > 0
            for group in self._partitions.groups
        )
        return 0 if has_work else NEVER

    def apply_results(self, transaction: Transaction) -> None:
        self.claimed_tasks = []
        deferred_tasks = [
            task for task in transaction.tasks.values() if task.unsaved_history and task.has_wait
        ]
        if parents := [task for task in transaction.tasks.values() if task.unsaved_children is not None]:
            children.insert_children(transaction, parents)
        if signal_tasks := [task for task in deferred_tasks if task.signal]:
            signals.deliver_buffered_signals(transaction, signal_tasks)
        for task in deferred_tasks:
            # No trigger has run for this wait, so no event can precede its deadline.
            if (task.wait_expires_at or MAX_TIMESTAMP) <= transaction.now:
                deferrals.expire_wait(task, transaction.now)

    def claim_tasks(self, transaction: Transaction) -> None:
        self._notify_downstream(transaction)
        newly_ready_tasks: defaultdict[Group | None, list[Task]] = defaultdict(list)
        for task in transaction.tasks.values():
            if (partition_key := task.partition_key) is not None:
                newly_ready_tasks[self._get_group(partition_key)].append(task)
        for group in sorted(filter(None, {*self._partitions.groups, *newly_ready_tasks})):
            tasks, exhausted_partitions = select_ready_tasks(
                transaction,
                self._executor,
                self._partitions,
                group,
                newly_ready_tasks[group],
                self.claimed_tasks,
            )
            self._discard_partitions(exhausted_partitions)
            for task in tasks:
                self.claim_step(task, transaction.now)

    def claim_step(self, task: Task, now: int) -> None:
        self._executor.claim_step(task, now)
        self.claimed_tasks.append(task)

    def _discard_partitions(self, partition_keys: Collection[str]) -> None:
        self._partitions.discard(partition_keys)
        self.service.schedule_recheck(partition_keys)

    def _notify_downstream(self, transaction: Transaction) -> None:
        batch = []
        if _DOWNSTREAM_PARTITION in self._partitions:
            batch = scheduling.lock_ready_tasks(
                transaction, {_DOWNSTREAM_PARTITION: _DOWNSTREAM_BATCH_SIZE}, excluded_ids=self._blocked_ids
            )
            if len(batch) < _DOWNSTREAM_BATCH_SIZE:
                self._blocked_ids = set()
                self._discard_partitions([_DOWNSTREAM_PARTITION])
        notified_ids: set[int] = set()
        cancelled_ids: set[int] = set()
        row_count = 0
        for _ in range(_MAX_CASCADE_DEPTH):
            tasks = [
                task for task in transaction.tasks.values() if task.downstream_status or task.child_status
            ]
            parents = [task for task in tasks if children.needs_cancel(task) and task.id not in cancelled_ids]
            final_tasks = [
                task
                for task in tasks
                if task.downstream_status == DownstreamStatus.PENDING
                and task.end_date is not None
                and task.id not in notified_ids
            ]
            if not (final_tasks or parents) or row_count >= scheduling.MAX_BATCH_SIZE:
                break
            notified_ids.update(task.id for task in final_tasks)
            cancelled_ids.update(task.id for task in parents)
            row_count += children.cancel_children(transaction, parents) if parents else 0
            final_tasks = children.lock_parents(transaction, final_tasks)
            row_count += dependencies.notify_downstream(transaction, final_tasks) if final_tasks else 0
            children.notify_parents(transaction, final_tasks, parents)
        if len(batch) == _DOWNSTREAM_BATCH_SIZE and row_count < scheduling.MAX_BATCH_SIZE:
            blocked_ids = {task.id for task in batch if task.partition_key == _DOWNSTREAM_PARTITION}
            self._blocked_ids |= blocked_ids
            if len(blocked_ids) == len(batch):
                self._discard_partitions([_DOWNSTREAM_PARTITION])
        # The row of a task with work left may be unchanged, so it sends no notification.
        if (notified_ids or cancelled_ids) and any(
            task.partition_key == _DOWNSTREAM_PARTITION for task in transaction.tasks.values()
        ):
            self.service.schedule_refresh(
                0 if row_count >= scheduling.MAX_BATCH_SIZE else LOCK_RETRY_DELAY_SECONDS
            )

    def after_commit(self, transaction: Transaction) -> None:
        self._update_groups()  # a worker may have added a queue
        tasks, self.claimed_tasks = self.claimed_tasks, []
        self._executor.start_steps(tasks, transaction.now)

    def after_lease_renewal(self) -> None:
        self._update_groups()
        self._end_unloadable_tries()

    def _end_unloadable_tries(self) -> None:
        """End the tries whose pinned step has no host, or whose stop or timeout step has no loaded class."""
        service, lease = self.service, self.service.lease
        if service.database.clock.get_timestamp() - lease.started_at < UNLOADABLE_TIMEOUT:
            return
        for partition_key in self._partitions.get_partitions(None):
            work_type, class_name, queue, _, host = parse_partition_key(partition_key)
            if host:
                peers = [peer for peer in lease.peers if peer.runs_steps_on(host)]
                if not any(peer.is_serving_queue(queue) and peer.has_loaded(class_name) for peer in peers):
                    service.run_transaction(
                        partial(_end_overdue_tries, partition_key, steps.abandon_pinned_try)
                    )
            elif work_type in CLEANUP_WORK_TYPES and work_type in self._work_types:
                peers = [
                    peer for peer in lease.peers if peer.role == service.role and peer.is_serving_queue(queue)
                ]
                if peers and not any(peer.has_loaded(class_name) for peer in peers):
                    service.run_transaction(
                        partial(_end_overdue_tries, partition_key, steps.skip_unloadable_step)
                    )

    @property
    def is_drained(self) -> bool:
        """False while a stop step is ready and the database is reachable."""
        return self.service.is_disconnected or self.get_transaction_delay() > 0


def _end_overdue_tries(
    partition_key: str, end_try: Callable[[Task, int], None], transaction: Transaction
) -> None:
    for task in scheduling.lock_overdue_tasks(
        transaction, partition_key, transaction.now - UNLOADABLE_TIMEOUT
    ):
        end_try(task, transaction.now)
