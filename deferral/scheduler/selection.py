"""Selecting the ready tasks to run, by priority and within the limits of their pools."""

from collections import Counter
from collections.abc import Collection

from deferral.model.partitions import parse_partition_key
from deferral.model.task import Task
from deferral.model.transitions import timeouts
from deferral.scheduler.executor import Executor, Group
from deferral.service.partition_index import PartitionIndex
from deferral.store import scheduling
from deferral.store.transaction import Transaction


class FreePoolSlots:
    """The free slots of `pools`, which stay locked until the end of `transaction`."""

    def __init__(
        self, transaction: Transaction, pools: set[str], reserved_pools: Collection[str] = ()
    ) -> None:
        self.counts: dict[str, int] = {}  # omits a pool that another transaction has locked
        if pools:
            transaction.flush()  # so that the slots which this transaction has freed are counted
            self.counts = scheduling.get_free_pool_slots(
                transaction.connection, pools, reserved_pools, lock=True
            )

    def acquire_slot(self, task: Task) -> bool:
        """Return whether `task` may run. A try that has started already occupies its pool slot."""
        if task.pool is None or task.is_in_try:
            return True
        if self.counts.get(task.pool, 0) <= 0:
            return False
        self.counts[task.pool] -= 1
        return True


def select_ready_tasks(
    transaction: Transaction,
    executor: Executor,
    index: PartitionIndex[Group | None],
    group: Group,
    newly_ready_tasks: list[Task],
    claimed_tasks: list[Task],
) -> tuple[list[Task], list[str]]:
    """Lock the first tasks of `group`, up to its capacity. Also return the partitions that are exhausted.

    `newly_ready_tasks` became ready in this transaction, so a claim saves their second write.
    """
    if (capacity := executor.get_capacity(group, claimed_tasks)) <= 0:
        return [], []
    partition_keys, unvisited_key = index.get_first_partitions(group, capacity)
    pools = {key: pool for key in partition_keys if (pool := parse_partition_key(key).pool)}
    new_pools = {task.pool for task in newly_ready_tasks if task.pool and not task.is_in_try}
    pool_slots = FreePoolSlots(
        transaction, {*pools.values(), *new_pools}, executor.get_reserved_pools(claimed_tasks)
    )
    limits = {
        key: min(capacity, pool_slots.counts.get(pools[key], 0)) if key in pools else capacity
        for key in partition_keys
    }
    locked_tasks = scheduling.sort_by_priority(
        scheduling.lock_ready_tasks(
            transaction,
            {key: limit for key, limit in limits.items() if limit > 0},
            excluded_ids=executor.service.undecryptable.ids,
        )
    )
    # A row that this transaction has changed may no longer be in the partition that returned it.
    keyed_tasks = [(key, task) for task in locked_tasks if (key := task.partition_key or "") in limits]
    candidates = {task.id: task for task in newly_ready_tasks} | {task.id: task for _, task in keyed_tasks}
    selected: dict[int, Task] = {}
    for task in scheduling.sort_by_priority(candidates.values()):
        if len(selected) == capacity or (
            unvisited_key is not None and scheduling.get_sort_key(task) > unvisited_key
        ):
            break
        if task.deadlines is not None and timeouts.expire_if_late(task, transaction.now):
            continue
        if executor.check_task(task) and pool_slots.acquire_slot(task):
            selected[task.id] = task
    # A partition's new lower bound is its first unselected task, or else its last selected task.
    first_unselected = {key: task for key, task in reversed(keyed_tasks) if task.id not in selected}
    for key, task in (dict(keyed_tasks) | first_unselected).items():
        index.add(key, scheduling.get_sort_key(task))
    row_counts = Counter([key for key, _ in keyed_tasks])
    return list(selected.values()), [
        key
        for key, limit in limits.items()
        if key not in first_unselected and row_counts[key] < max(limit, 1)
    ]
