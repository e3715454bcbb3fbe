"""Storing a large submit on SQLite, whose single write lock would otherwise delay every deadline.

1. The client writes the tasks to a staging table in chunks, where nothing reads them.
2. One small transaction commits the submit and allocates its ids. From here on, every task will be stored.
3. Each chunk is turned into rows in a transaction of its own: by the client, or else by any other process.

Edges come first, and a task comes before its upstream tasks. So no task can end while a dependent is missing.
"""

import contextlib
import graphlib
import json
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import sqlalchemy as sa

from deferral.model.clock import SECOND
from deferral.model.errors import DatabaseUnavailable
from deferral.model.new_task import NewRun, NewTask
from deferral.model.task import DownstreamStatus, Task
from deferral.model.transitions import tries
from deferral.store import run_check, runs, submit, subscriptions
from deferral.store.backends.base import BulkStatement, Connection, Row
from deferral.store.batching import SHORT_DELAY_SECONDS, split_batches, write_throttled
from deferral.store.database import Database
from deferral.store.dependencies import INSERT_EDGES
from deferral.store.expressions import to_json
from deferral.store.run_check import SubmitResult
from deferral.store.schema import STAGED_CHUNK, STAGED_SUBMIT
from deferral.store.transaction import Transaction

# The weight of one transaction: an edge counts as one, and a task as ten and one more per 400 characters.
MAX_CHUNK_WEIGHT = 10_000
_TASK_WEIGHT, _CHARACTERS_PER_WEIGHT = 10, 400
# A submit that has not committed within this duration is treated as abandoned by its client.
_SUBMIT_TIMEOUT = 3600 * SECOND

_INSERT_SUBMIT = BulkStatement("insert", STAGED_SUBMIT, ("id", "created_at", "run", "owner"))
_SELECT_NEXT_SUBMIT = (
    sa.select(*STAGED_SUBMIT.c["id", "created_at", "first_id", "run", "owner"])
    .where(
        STAGED_SUBMIT.c.first_id.is_not(None)
        | (STAGED_SUBMIT.c.created_at < sa.bindparam("abandoned_before"))
    )
    .order_by(STAGED_SUBMIT.c.first_id.nulls_last())
    .limit(1)
)
_IS_SUBMIT = STAGED_SUBMIT.c.id == sa.bindparam("submit_id")
_ABANDON_SUBMIT = STAGED_SUBMIT.update().where(_IS_SUBMIT).values(created_at=0)
_INSERT_CHUNK = STAGED_CHUNK.insert().from_select(
    ["submit", "content"], sa.select(STAGED_SUBMIT.c.id, sa.bindparam("chunk")).where(_IS_SUBMIT)
)
_FIRST_CHUNK_ID = sa.select(sa.func.min(STAGED_CHUNK.c.id)).where(
    STAGED_CHUNK.c.submit == sa.bindparam("submit_id")
)
_POP_CHUNK = (
    STAGED_CHUNK.delete()
    .where(STAGED_CHUNK.c.id == _FIRST_CHUNK_ID.scalar_subquery())
    .returning(STAGED_CHUNK.c.content)
)


def needs_staging(database: Database, new_tasks: list[NewTask]) -> bool:
    # A chunk has no `start_at` and no stored upstream tasks, which only the first task of `submit` can have.
    if (
        database.backend.name != "sqlite"
        or len(new_tasks) < 2
        or new_tasks[0].upstream_ids
        or new_tasks[0].start_at
    ):
        return False
    total_weight = sum(_get_weight(new_task) + len(new_task.upstream_indexes) for new_task in new_tasks)
    return total_weight > MAX_CHUNK_WEIGHT


def _get_weight(new_task: NewTask) -> int:
    return _TASK_WEIGHT + len(new_task.arguments) // _CHARACTERS_PER_WEIGHT


def submit_in_chunks(
    database: Database, new_tasks: list[NewTask], run: NewRun | None, owner: str | None
) -> SubmitResult:
    """The equivalent of `submit.submit_tasks`, in many short transactions."""
    database.run_query(partial(submit.require_pools, new_tasks=new_tasks))
    while True:
        if run is not None and (result := _join_run(database, new_tasks, run, owner)) is not None:
            return result
        submit_id = int.from_bytes(os.urandom(7))
        _write_as_client(database, partial(_begin_submit, submit_id, run and run.name, owner))
        for content in _build_chunks(new_tasks):
            _write_as_client(database, partial(_add_chunk, submit_id, content))
        ids = _write_as_client(database, partial(_commit_submit, submit_id, len(new_tasks), run))
        if ids is not None:
            with contextlib.suppress(DatabaseUnavailable):  # it is committed, so the services finish it
                apply_all_chunks(database)
            return SubmitResult(ids)


def _write_as_client[T](database: Database, change: Callable[[Transaction], T]) -> T:
    return write_throttled(database, change, "client", SHORT_DELAY_SECONDS)


def _join_run(
    database: Database, new_tasks: list[NewTask], run: NewRun, owner: str | None
) -> SubmitResult | None:
    if not database.run_query(partial(run_check.get_run_ids, name=run.name)):
        return None
    apply_all_chunks(database)
    result = database.run_query(partial(run_check.find_run, run=run, new_tasks=new_tasks))
    if result is not None and owner is not None:
        for ids in split_batches(((id, _TASK_WEIGHT) for id in result.ids), MAX_CHUNK_WEIGHT):
            _write_as_client(database, partial(submit.subscribe_to_existing, ids=ids, owner=owner))
    return result


def _begin_submit(submit_id: int, run: str | None, owner: str | None, transaction: Transaction) -> None:
    transaction.queue_rows(_INSERT_SUBMIT, [(submit_id, transaction.now, run, owner)])


def _add_chunk(submit_id: int, content: str, transaction: Transaction) -> None:
    transaction.connection.execute(_INSERT_CHUNK, submit_id=submit_id, chunk=content)


def _build_chunks(new_tasks: list[NewTask]) -> Iterator[str]:
    """Tasks are identified by their indexes in `new_tasks`, since they have no ids yet."""
    graph = {index: task.upstream_indexes for index, task in enumerate(new_tasks) if task.upstream_indexes}
    edges = [(index, upstream) for index in graph for upstream in graph[index]]
    for start in range(0, len(edges), MAX_CHUNK_WEIGHT):
        yield to_json({"edges": edges[start : start + MAX_CHUNK_WEIGHT]})
    upstream_indexes = {upstream for _, upstream in edges}
    order = [index for index in graphlib.TopologicalSorter(graph).static_order() if index in graph][::-1]
    roots = [index for index in range(len(new_tasks)) if index not in graph]
    order += sorted(roots, key=lambda index: -new_tasks[index].priority)
    weighted_indexes = ((index, _get_weight(new_tasks[index])) for index in order)
    for indexes in split_batches(weighted_indexes, MAX_CHUNK_WEIGHT):
        rows = [
            (index, new_tasks[index][:7], len(graph.get(index, ())), index in upstream_indexes)
            for index in indexes
        ]
        yield to_json({"tasks": rows, "trace": new_tasks[0].trace})


def _commit_submit(
    submit_id: int, task_count: int, run: NewRun | None, transaction: Transaction
) -> list[int] | None:
    """Return None if another client has taken the name `run`, or the chunks may have been deleted."""
    connection = transaction.connection
    if run is not None and run_check.get_run_ids(connection, run.name):
        connection.execute(_ABANDON_SUBMIT, submit_id=submit_id)
        return None
    ids = list(connection.backend.allocate_task_ids(connection, task_count))
    update = STAGED_SUBMIT.update().where(_IS_SUBMIT, STAGED_SUBMIT.c.created_at > 0)
    update = update.values(first_id=ids[0], created_at=transaction.now)
    if not connection.fetch_all(update.returning(STAGED_SUBMIT.c.id), submit_id=submit_id):
        return None
    if run is not None:
        runs.insert_run(transaction, run, ids)
    return ids


def apply_all_chunks(database: Database) -> bool:
    """Finish every committed submit, and return whether there was one."""
    has_applied = False
    while _has_staged_submit(database):
        has_applied = True
        _write_as_client(database, _apply_chunk)
    return has_applied


def apply_next_chunk(database: Database, role: str) -> bool:
    """Apply one chunk of a staged submit, and return whether such a submit existed."""
    if has_submit := _has_staged_submit(database):
        database.run_transaction(_apply_chunk, role)
    return has_submit


def _has_staged_submit(database: Database) -> bool:
    if database.backend.name != "sqlite":
        return False
    return bool(database.run_query(partial(_read_next_submit, database.clock.get_timestamp())))


def _read_next_submit(now: int, connection: Connection) -> list[Row]:
    return connection.fetch_all(_SELECT_NEXT_SUBMIT, abandoned_before=now - _SUBMIT_TIMEOUT)


def _apply_chunk(transaction: Transaction) -> None:
    """Store one chunk of a committed submit, or delete one of an abandoned submit."""
    connection = transaction.connection
    for submit_id, created_at, first_id, run, owner in _read_next_submit(transaction.now, connection):
        content = connection.fetch_scalar(_POP_CHUNK, submit_id=submit_id)
        if content is None:
            connection.execute(STAGED_SUBMIT.delete().where(_IS_SUBMIT), submit_id=submit_id)
        elif first_id is None:  # so that a client which was only suspended cannot commit the rest
            connection.execute(_ABANDON_SUBMIT, submit_id=submit_id)
        else:
            _insert_chunk(transaction, json.loads(content), created_at, first_id, run, owner)


def _insert_chunk(
    transaction: Transaction,
    chunk: dict[str, Any],
    created_at: int,
    first_id: int,
    run: str | None,
    owner: str | None,
) -> None:
    edge_rows = [(first_id + index, first_id + upstream, None) for index, upstream in chunk.get("edges", ())]
    transaction.queue_rows(INSERT_EDGES, edge_rows)
    run_deadline = None if run is None else runs.get_run_row(transaction.connection, run).deadline
    for index, fields, upstream_count, has_dependents in chunk.get("tasks", ()):
        task = Task(
            first_id + index, *NewTask(*fields)[:7], None, run, created_at, None, trace=chunk["trace"]
        )
        task.upstream_count = task.upstream_pending = upstream_count
        task.downstream_status = DownstreamStatus.NOTIFIED if has_dependents else DownstreamStatus.NONE
        tries.submit_task(task, created_at, run_deadline)
        transaction.add_task(task)
    if owner is not None:
        subscriptions.add_subscriptions(transaction, transaction.tasks, owner)
