"""Pruning finished tasks and re-encrypting stored values, in throttled batches."""

import json
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import sqlalchemy as sa

from deferral.model import encryption
from deferral.model.errors import UnreadableValue
from deferral.model.states import State
from deferral.model.task import DownstreamStatus
from deferral.store import staging
from deferral.store.backends.base import BulkStatement, Connection, Row
from deferral.store.batching import split_batches, write_throttled
from deferral.store.database import Database
from deferral.store.expressions import ONE, ZERO, Expression, inline_integer, is_in
from deferral.store.queries import MAX_ID
from deferral.store.schema import (
    CALLBACK,
    COUNTER,
    EDGE,
    HISTORY,
    LOG,
    PROGRESS,
    RUN,
    SIGNAL,
    SIGNAL_KEY,
    SUBSCRIBER,
    TASK,
    XCOM,
)
from deferral.store.transaction import Transaction

# Limits for one transaction.
MAX_PRUNE_TASKS = 250
MAX_PRUNE_ROWS = 5000
MAX_REENCRYPT_ROWS = 100
_MAX_REENCRYPT_CHARACTERS = 1024 * 1024

# A task's history, edge and log rows. The log is extrapolated from the size of its last try.
_ESTIMATED_ROW_COUNT = (
    TASK.c.version + TASK.c.upstream_count + sa.cast(TASK.c.log_size, sa.BigInteger) * TASK.c.try_number // 64
)
_PARENT = TASK.alias("parent")
_SELECT_RECENT_TASK = (
    sa.select(TASK.c.id)
    .where(
        TASK.c.run == sa.bindparam("name"),
        TASK.c.end_date.is_(None) | (TASK.c.end_date >= sa.bindparam("before")),
    )
    .limit(ONE)
)
_CHILD_TABLES = (HISTORY, PROGRESS, EDGE, LOG, SIGNAL, SIGNAL_KEY, SUBSCRIBER, CALLBACK, XCOM)
_DELETE_TASKS = (
    *(table.delete().where(is_in(table.c.task, "ids")) for table in _CHILD_TABLES),
    TASK.delete().where(is_in(TASK.c.id, "ids")),
)
_ENCRYPTED_TASK_COLUMNS = (
    "arguments",
    "next_kwargs",
    "event",
    "attributes",
    "trigger_arguments",
    "result",
    "notes",
)
# Each update has its task id column. Signals are first, since a payload may be moved to its task's row.
_REENCRYPT_UPDATES = (
    (BulkStatement("update", SIGNAL, ("id", "payload")), SIGNAL.c.task),
    (BulkStatement("update", TASK, ("id", *_ENCRYPTED_TASK_COLUMNS)), TASK.c.id),
    (BulkStatement("update", XCOM, ("id", "value")), XCOM.c.task),
)


class PruneBatch(NamedTuple):
    deleted_count: int
    retained_count: int  # old enough, but required by another task, locked, or with an incomplete cleanup


class ReencryptBatch(NamedTuple):
    value_count: int  # re-encrypted values
    unreadable_ids: set[int]  # ids of tasks with a value that no key decrypts, which is left unchanged


def prune_tasks(
    database: Database, ended_before: int, *, dry_run: bool = False, force: bool = False
) -> Iterator[PruneBatch]:
    """Delete the tasks that ended before `ended_before`. The caller may stop at the yield after any commit.

    Only `force` deletes a task with `cleanup_incomplete`, which may be the last record of a running job.
    """
    # Newest first: dependents are then deleted before their upstream tasks, which have fewer rows to lock.
    before_id = MAX_ID
    is_recent_by_run: dict[str, bool] = {}
    while candidates := database.run_query(partial(_list_prune_candidates, ended_before, before_id)):
        before_id = candidates[-1][0]
        for ids in split_batches(candidates, MAX_PRUNE_ROWS):
            prune_batch = partial(_prune_batch, ids, ended_before, dry_run, force, is_recent_by_run)
            deleted_count = write_throttled(database, prune_batch)
            yield PruneBatch(deleted_count, len(ids) - deleted_count)
    is_prunable = (RUN.c.created_at < ended_before) & ~sa.exists().where(TASK.c.run == RUN.c.name)
    after_name = ""
    while not dry_run and (names := database.run_query(partial(_list_run_names, is_prunable, after_name))):
        after_name = names[-1]
        write_throttled(database, partial(_delete_runs, is_prunable, names))


def _list_prune_candidates(ended_before: int, before_id: int, connection: Connection) -> list[Row]:
    statement = sa.select(TASK.c.id, _ESTIMATED_ROW_COUNT).where(
        TASK.c.id < before_id, TASK.c.end_date < ended_before
    )
    return connection.fetch_all(statement.order_by(TASK.c.id.desc()).limit(inline_integer(MAX_PRUNE_TASKS)))


def _prune_batch(
    ids: list[int],
    ended_before: int,
    dry_run: bool,
    force: bool,
    is_recent_by_run: dict[str, bool],
    transaction: Transaction,
) -> int:
    """A clear or a new dependent also locks the task. If it acquires the lock first, the task is retained."""
    connection = transaction.connection
    statement = sa.select(*TASK.c["id", "downstream_status", "run", "state"]).where(
        is_in(TASK.c.id, ids),
        TASK.c.end_date < ended_before,
        TASK.c.downstream_status != DownstreamStatus.PENDING.value,
        TASK.c.child_status == ZERO,
        ~sa.exists().where(_PARENT.c.id == TASK.c.parent_id, _PARENT.c.end_date.is_(None)),
    )
    if not force:
        statement = statement.where(TASK.c.cleanup_incomplete == 0)
    rows = connection.fetch_all(statement.with_for_update(skip_locked=True))
    required_ids = _find_required_ids(
        connection, [id for id, downstream_status, *_ in rows if downstream_status]
    )
    # Without its unsuccessful tasks, the rest of a run would report success.
    for id, _, run, state in rows:
        if run is not None and state not in (State.SUCCESS, State.SKIPPED):
            if run not in is_recent_by_run:
                is_recent_by_run[run] = bool(
                    connection.fetch_all(_SELECT_RECENT_TASK, name=run, before=ended_before)
                )
            if is_recent_by_run[run]:
                required_ids.add(id)
    deletable_ids = [id for id, *_ in rows if id not in required_ids]
    if deletable_ids and not dry_run:
        _delete_tasks(connection, deletable_ids)
    return len(deletable_ids)


def _find_required_ids(connection: Connection, ids: list[int]) -> set[int]:
    """Return the `ids` with a dependent that is active, or that a concurrent clear may be reactivating."""
    if not ids:
        return set()
    edges = connection.fetch_all(
        sa.select(EDGE.c.upstream, EDGE.c.task, TASK.c.end_date.is_(None))
        .join_from(EDGE, TASK, TASK.c.id == EDGE.c.task)
        .where(is_in(EDGE.c.upstream, ids))
    )
    required_ids = {upstream for upstream, _, is_active in edges if is_active}
    dependent_ids = {task for upstream, task, _ in edges if upstream not in required_ids}
    # A clear that blocks on one of these locks then finds the upstream task deleted, and raises `Conflict`.
    statement = sa.select(TASK.c.id).where(is_in(TASK.c.id, dependent_ids), TASK.c.end_date.is_not(None))
    ended_ids = set(connection.fetch_column(statement.with_for_update(skip_locked=True)))
    return required_ids | {upstream for upstream, task, _ in edges if task not in ended_ids}


def _delete_tasks(connection: Connection, ids: list[int]) -> None:
    """A remaining dependent retains its edge, by which a clear detects the missing result."""
    # Adding zero stops the planner from computing the maximum by a scan of the index on `batch`.
    last_batch = max(
        connection.fetch_scalar(sa.select(sa.func.max(table.c.batch + ZERO)).where(is_in(table.c.task, ids)))
        or 0
        for table in (HISTORY, PROGRESS)
    )
    for statement in _DELETE_TASKS:
        connection.execute(statement, ids=ids)
    is_counter_lower = (COUNTER.c.name == "pruned") & (COUNTER.c.value < last_batch)
    connection.execute(COUNTER.update().where(is_counter_lower).values(value=last_batch))
    # "pruned" may be unchanged, so a second counter invalidates `StateCountCache`.
    insert = connection.backend.build_insert(COUNTER).values(name="prunes", value=1)
    upsert = insert.on_conflict_do_update(index_elements=["name"], set_={"value": COUNTER.c.value + 1})
    connection.execute(upsert)


def _list_run_names(condition: Expression, after_name: str, connection: Connection) -> list[str]:
    statement = sa.select(RUN.c.name).where(RUN.c.name > after_name, condition).order_by(RUN.c.name)
    return connection.fetch_column(statement.limit(inline_integer(MAX_PRUNE_TASKS)))


def _delete_runs(condition: Expression, names: list[str], transaction: Transaction) -> None:
    transaction.connection.execute(RUN.delete().where(is_in(RUN.c.name, names), condition))


def reencrypt_values(database: Database) -> Iterator[ReencryptBatch]:
    """Encrypt all stored values, including plaintext ones, with the current key. Yields per commit."""
    staging.apply_all_chunks(database)
    for update, task_id_column in _REENCRYPT_UPDATES:
        after_id = 0
        while sizes := database.run_query(partial(_list_row_sizes, update, after_id)):
            after_id = sizes[-1][0]
            for ids in split_batches(sizes, _MAX_REENCRYPT_CHARACTERS):
                yield write_throttled(database, partial(_reencrypt_batch, update, task_id_column, ids))
    after_name = ""
    while names := database.run_query(partial(_list_run_names, RUN.c.params.is_not(None), after_name)):
        after_name = names[-1]
        yield write_throttled(database, partial(_reencrypt_params, names))


def _reencrypt_params(names: list[str], transaction: Transaction) -> ReencryptBatch:
    """A run whose params no key decrypts is reported by the id of its first task."""
    statement = sa.select(*RUN.c["name", "params", "ids"]).where(
        is_in(RUN.c.name, names), RUN.c.params.is_not(None)
    )
    rows, unreadable_ids = [], set()
    for name, params, ids in transaction.connection.fetch_all(statement.with_for_update()):
        try:
            rows.append((name, encryption.reencrypt(params)))
        except UnreadableValue:
            unreadable_ids.update(json.loads(ids)[:1])
    transaction.queue_rows(BulkStatement("update", RUN, ("name", "params")), rows)
    return ReencryptBatch(len(rows), unreadable_ids)


def _list_row_sizes(update: BulkStatement, after_id: int, connection: Connection) -> list[Row]:
    id, *columns = update.table.c[update.columns]
    size = sum((sa.func.coalesce(sa.func.length(column), ZERO) for column in columns), ZERO)
    statement = sa.select(id, size).where(id > after_id).order_by(id)
    return connection.fetch_all(statement.limit(inline_integer(MAX_REENCRYPT_ROWS)))


def _reencrypt_batch(
    update: BulkStatement, task_id_column: Expression, ids: list[int], transaction: Transaction
) -> ReencryptBatch:
    """Blocks on locked rows: a skipped row would become unreadable when the old key is removed."""
    columns = update.table.c[update.columns]
    statement = sa.select(task_id_column.label("task"), *columns).where(is_in(columns.id, ids))
    rows = transaction.connection.fetch_all(statement.order_by(columns.id).with_for_update())
    value_count, unreadable_ids = 0, set()
    for task_id, id, *values in rows:
        for index, value in enumerate(values):
            if value is None:
                continue
            try:
                values[index] = encryption.reencrypt(value)
                value_count += 1
            except UnreadableValue:
                unreadable_ids.add(task_id)
        transaction.queue_rows(update, [(id, *values)])
    return ReencryptBatch(value_count, unreadable_ids)
