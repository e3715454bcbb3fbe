"""Queries that find and lock ready and due tasks."""

import functools
import itertools
from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import sqlalchemy as sa

from deferral.model.clock import SECOND, add_duration, get_earliest_timestamp
from deferral.model.partitions import parse_partition_key
from deferral.model.task import Task
from deferral.model.transitions import deferrals
from deferral.store.backends.base import Connection
from deferral.store.expressions import ONE, Expression, Select, inline_integer, is_in
from deferral.store.schema import CALLBACK, POOL, RUN, TASK
from deferral.store.transaction import TRY_LOCK_TASKS, Transaction

# The maximum number of rows in one sweep, so that no transaction holds its locks for long.
MAX_BATCH_SIZE = 500
# Other services expire a wait only after this delay, since its triggerer may already have the event.
TAKEOVER_DELAY = SECOND // 2
# Tasks are hashed into this many buckets, which are sharded between triggerers.
BUCKET_COUNT = 1000
_HASH_MULTIPLIER = 619  # distributes consecutive ids evenly over the buckets
MAX_PARTITIONS_PER_QUERY = 64


class StoredWork(NamedTuple):
    partitions: set[str]  # those that have ready tasks
    # The earliest of each.
    wake_at: int | None
    expire_at: int | None
    run_warn_at: int | None
    has_callbacks: bool


def _select_min(column: Expression, *conditions: Expression) -> Select:
    """The explicit IS NOT NULL matches the column's partial index."""
    return sa.select(column).where(column.is_not(None), *conditions).order_by(column).limit(ONE)


def select_distinct_values(column: Expression) -> sa.CTE:
    """A loose index scan: one probe per distinct `value` of `column`. The last row is NULL."""
    values = sa.select(_select_min(column).label("value")).cte("distinct_values", recursive=True)
    next_value = sa.select(column).where(column > values.c.value).order_by(column).limit(ONE)
    return values.union_all(sa.select(next_value.scalar_subquery()).where(values.c.value.is_not(None)))


def _build_sort_keys_query() -> Select:
    head = TASK.alias("head")
    task_ids = sa.select(TASK.c.id).where(TASK.c.partition_key == _PARTITIONS.c.value)
    first_id = task_ids.order_by(*_READY_ORDER).limit(ONE).scalar_subquery()
    # An outer join fixes SQLite's join order, with the partitions as the outer loop.
    return (
        sa.select(_PARTITIONS.c.value, *head.c["priority", "ready_at", "id"])
        .outerjoin_from(_PARTITIONS, head, head.c.id == first_id)
        .where(_PARTITIONS.c.value.is_not(None))
    )


OCCUPIED_SLOT_COUNT = sa.select(sa.func.count()).where(TASK.c.occupied_pool == POOL.c.name).scalar_subquery()
_READY_ORDER = (TASK.c.priority.desc(), TASK.c.ready_at, TASK.c.id)
_PARTITIONS = select_distinct_values(TASK.c.partition_key)
# Only a triggerer may have an event that precedes a deadline.
_IS_OWN_OR_UNCLAIMED = (
    TASK.c.holder.is_(None) | TASK.c.trigger.is_(None) | (TASK.c.holder == sa.bindparam("holder"))
)
_NULL_TIMESTAMP = sa.cast(sa.null(), sa.BigInteger)

_SELECT_DUE_TIMES = sa.select(
    sa.cast(sa.null(), sa.Text),
    _select_min(TASK.c.wake_at).scalar_subquery(),
    _select_min(TASK.c.expire_at).scalar_subquery(),
    _select_min(RUN.c.warn_at).scalar_subquery(),
    _select_min(CALLBACK.c.id).scalar_subquery(),
)
_SELECT_PENDING_WORK = (
    sa.select(_PARTITIONS.c.value, *(_NULL_TIMESTAMP.label(name) for name in StoredWork._fields[1:]))
    .where(_PARTITIONS.c.value.is_not(None))
    .union_all(_SELECT_DUE_TIMES)
)
_SELECT_SORT_KEYS = _build_sort_keys_query()
_SELECT_OWN_EXPIRY = _select_min(
    TASK.c.expire_at, TASK.c.expire_at < sa.bindparam("before"), _IS_OWN_OR_UNCLAIMED
)
_LOCK_POOLS = sa.select(POOL.c.name).where(is_in(POOL.c.name, "names")).with_for_update(skip_locked=True)
_SELECT_FREE_SLOTS = sa.select(POOL.c.name, POOL.c.size - OCCUPIED_SLOT_COUNT).where(
    is_in(POOL.c.name, "names")
)
_LOCK_DUE_TASKS = (
    TRY_LOCK_TASKS.where(TASK.c.wake_at <= sa.bindparam("due_by"))
    .order_by(TASK.c.wake_at)
    .limit(inline_integer(MAX_BATCH_SIZE))
)
_LOCK_EXPIRED_TASKS = (
    TRY_LOCK_TASKS.where(TASK.c.expire_at <= sa.bindparam("due_by"))
    .where((TASK.c.expire_at <= sa.bindparam("takeover_by")) | _IS_OWN_OR_UNCLAIMED)
    .order_by(TASK.c.expire_at)
    .limit(sa.bindparam("limit"))
)
_LOCK_OVERDUE_TASKS = TRY_LOCK_TASKS.where(
    TASK.c.partition_key == sa.bindparam("partition_key"), TASK.c.ready_at <= sa.bindparam("ready_by")
).limit(inline_integer(MAX_BATCH_SIZE))
_SELECT_HELD_TASKS = sa.select(*TASK.c["id", "epoch", "request", "deadlines", "stack"]).where(
    TASK.c.holder == sa.bindparam("holder")
)
_COUNT_HELD_TASKS = _SELECT_HELD_TASKS.with_only_columns(sa.func.count())
_SELECT_EPOCHS = sa.select(TASK.c.id, TASK.c.epoch).where(is_in(TASK.c.id, "ids"))


def get_pending_work(connection: Connection, *, with_partitions: bool = True) -> StoredWork:
    rows = connection.fetch_all(_SELECT_PENDING_WORK if with_partitions else _SELECT_DUE_TIMES)
    _, wake_at, expire_at, run_warn_at, callback_id = next(row for row in rows if row[0] is None)
    return StoredWork(
        {row[0] for row in rows if row[0] is not None},
        wake_at,
        expire_at,
        run_warn_at,
        callback_id is not None,
    )


def get_first_sort_keys(connection: Connection) -> dict[str, tuple[int, ...]]:
    """Return the sort key of the first task in each partition."""
    rows = connection.fetch_all(_SELECT_SORT_KEYS)
    return {partition_key: (-priority, ready_at, id) for partition_key, priority, ready_at, id in rows}


def get_next_expiry(connection: Connection, earliest_expiry: int | None, holder: int) -> int | None:
    """Return when the triggerer `holder` must next expire a wait. `earliest_expiry` is over all holders."""
    takeover_at = add_duration(earliest_expiry, TAKEOVER_DELAY)
    if takeover_at is None:
        return None
    own_expiry = connection.fetch_scalar(_SELECT_OWN_EXPIRY, before=takeover_at, holder=holder)
    return get_earliest_timestamp(takeover_at, own_expiry)


def get_free_pool_slots(
    connection: Connection,
    pool_names: Collection[str],
    reserved_pools: Collection[str] = (),
    *,
    lock: bool = False,
) -> dict[str, int]:
    """Return each pool's free slot count, minus one for each of its occurrences in `reserved_pools`.

    With `lock`, a pool that another transaction has locked is omitted.
    """
    if lock:
        # The count is a second statement, whose snapshot includes the previous lock holder's commit.
        pool_names = connection.fetch_column(_LOCK_POOLS, names=list(pool_names))
    rows = connection.fetch_all(_SELECT_FREE_SLOTS, names=list(pool_names)) if pool_names else []
    reserved_counts = Counter(reserved_pools)
    return {name: free_count - reserved_counts[name] for name, free_count in rows}


def exclude_full_pools(
    connection: Connection, partitions: set[str], reserved_pools: Collection[str] = ()
) -> set[str]:
    pools = {key: pool for key in partitions if (pool := parse_partition_key(key).pool)}
    free_slots = get_free_pool_slots(connection, set(pools.values()), reserved_pools)
    return {key for key in partitions if key not in pools or free_slots.get(pools[key], 0) > 0}


def get_sort_key(task: Task) -> tuple[int, ...]:
    return -task.priority, task.ready_at, task.id


def sort_by_priority(tasks: Iterable[Task]) -> list[Task]:
    return sorted(tasks, key=get_sort_key)


def get_bucket(id: int) -> int:
    return id * _HASH_MULTIPLIER % BUCKET_COUNT


def lock_ready_tasks(
    transaction: Transaction,
    limits: dict[str, int],
    shard: tuple[int, int, int] | None = None,
    *,
    excluded_ids: Collection[int] = (),
) -> list[Task]:
    """Lock the first tasks of each partition, up to its limit, skipping locked rows.

    `shard` is (min_bucket, max_bucket, ready_before). A task outside that bucket range is included only
    if it was ready before that timestamp.
    """
    parameters: dict[str, object] = {"excluded_ids": list(excluded_ids)}
    if shard is not None:
        parameters.update(zip(("min_bucket", "max_bucket", "ready_before"), shard, strict=True))
    tasks = []
    for chunk in itertools.batched(limits, MAX_PARTITIONS_PER_QUERY, strict=False):
        for index, partition_key in enumerate(chunk):
            parameters |= {f"partition_key_{index}": partition_key, f"limit_{index}": limits[partition_key]}
        statement = _build_ready_query(len(chunk), shard is not None, bool(excluded_ids))
        tasks += transaction.load_tasks(statement, **parameters)
    return tasks


@functools.cache
def _build_ready_query(partition_count: int, is_sharded: bool, has_exclusions: bool) -> sa.Executable:
    statement = TRY_LOCK_TASKS.order_by(*_READY_ORDER)
    if is_sharded:
        bucket = TASK.c.id * _HASH_MULTIPLIER % BUCKET_COUNT
        is_in_shard = bucket.between(sa.bindparam("min_bucket"), sa.bindparam("max_bucket"))
        statement = statement.where((TASK.c.ready_at < sa.bindparam("ready_before")) | is_in_shard)
    if has_exclusions:
        statement = statement.where(~is_in(TASK.c.id, "excluded_ids"))
    subqueries = (
        statement.where(TASK.c.partition_key == sa.bindparam(f"partition_key_{index}"))
        .limit(sa.bindparam(f"limit_{index}"))
        .subquery()
        for index in range(partition_count)
    )
    # `*` avoids building a proxy for every column of every subquery, which would dominate compilation.
    return sa.union_all(*(sa.select(sa.literal_column("*")).select_from(subquery) for subquery in subqueries))


def wake_due_tasks(transaction: Transaction, due_by: int) -> list[Task]:
    """Fire timers, begin retries and schedule tasks whose `start_at` has passed."""
    tasks = transaction.load_tasks(_LOCK_DUE_TASKS, due_by=due_by)
    due_tasks = [task for task in tasks if task.wake_at is not None and task.wake_at <= due_by]
    for task in due_tasks:
        deferrals.wake_task(task, transaction.now)
    return due_tasks


def lock_expired_tasks(
    transaction: Transaction, now: int, triggerer: int | None, limit: int = MAX_BATCH_SIZE
) -> list[Task]:
    """Lock tasks that expired `TAKEOVER_DELAY` ago. A `triggerer` locks its own and unclaimed ones sooner."""
    takeover_by = now - TAKEOVER_DELAY
    due_by = takeover_by if triggerer is None else now
    return transaction.load_tasks(
        _LOCK_EXPIRED_TASKS, due_by=due_by, takeover_by=takeover_by, holder=triggerer or 0, limit=limit
    )


def lock_overdue_tasks(transaction: Transaction, partition_key: str, ready_by: int) -> list[Task]:
    return transaction.load_tasks(_LOCK_OVERDUE_TASKS, partition_key=partition_key, ready_by=ready_by)


def get_held_tasks(connection: Connection, holder: int) -> dict[int, tuple[Any, ...]]:
    """Return (epoch, request, deadlines, stack) by id for the tasks of `holder`."""
    rows = connection.fetch_all(_SELECT_HELD_TASKS, holder=holder)
    return {row[0]: row[1:] for row in rows}


def count_held_tasks(connection: Connection, holder: int) -> int:
    return int(connection.fetch_scalar(_COUNT_HELD_TASKS, holder=holder))


def get_epochs(connection: Connection, ids: Iterable[int]) -> dict[int, int]:
    return dict(connection.fetch_all(_SELECT_EPOCHS, ids=list(ids)))
