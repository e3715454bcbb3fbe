"""Comparing a repeated submit with the run that already has its name."""

import itertools
import json
import operator
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from deferral.model import codec, encryption
from deferral.model.errors import Conflict
from deferral.model.new_task import NewRun, NewTask
from deferral.model.policy import load_policy
from deferral.store import runs
from deferral.store.backends.base import Connection
from deferral.store.expressions import is_in
from deferral.store.schema import EDGE, RUN, TASK

_PAGE_SIZE = 1000
_get_routing = operator.attrgetter("queue", "pool", "priority")

_SELECT_RUN_IDS = sa.select(RUN.c.ids).where(RUN.c.name == sa.bindparam("name"))
_SELECT_EDGES = sa.select(EDGE.c.task, EDGE.c.upstream).where(is_in(EDGE.c.task, "ids"))
_SELECT_DEFINITIONS = (
    sa.select(TASK.c.id, *TASK.c[NewTask._fields[:7]]).where(is_in(TASK.c.id, "ids")).order_by(TASK.c.id)
)


class SubmitResult(NamedTuple):
    ids: list[int]
    has_unused_arguments: bool = False  # the run existed, with other arguments or settings


def find_run(connection: Connection, run: NewRun, new_tasks: Sequence[NewTask]) -> SubmitResult | None:
    """Return the ids of the run with the name of `run`, or None. Raises `Conflict` if its tasks differ."""
    ids = get_run_ids(connection, name := run.name)
    if not ids:
        return None
    if len(ids) != len(new_tasks):
        raise _build_conflict(name, f"it has {len(ids):,} tasks, not {len(new_tasks):,}")
    new_tasks_by_id = dict(zip(ids, new_tasks, strict=True))
    has_unused_arguments = not _has_same_params(runs.get_run_row(connection, name).params, run.params)
    for page in map(list, itertools.batched(ids, _PAGE_SIZE, strict=False)):
        # Before the tasks, since a prune deletes a task and its edges together.
        upstream_ids = defaultdict(set)
        for id, upstream_id in connection.fetch_all(_SELECT_EDGES, ids=page):
            upstream_ids[id].add(upstream_id)
        for id, *fields in connection.fetch_all(_SELECT_DEFINITIONS, ids=page):
            old_task, new_task = NewTask(*fields), new_tasks_by_id[id]
            if old_task.operator != new_task.operator:
                raise _build_conflict(name, f"task {id} is a {old_task.operator}, not a {new_task.operator}")
            if old_task.task_id != new_task.task_id:
                difference = f'task {id} is labelled "{old_task.task_id}", not "{new_task.task_id}"'
                raise _build_conflict(name, difference)
            if upstream_ids[id] != {ids[index] for index in new_task.upstream_indexes}:
                raise _build_conflict(name, f"task {id} ({old_task.task_id}) has other upstream tasks")
            has_unused_arguments = has_unused_arguments or not _has_same_settings(old_task, new_task)
    return SubmitResult(ids, has_unused_arguments)


def get_run_ids(connection: Connection, name: str) -> list[int]:
    ids: list[int] = json.loads(connection.fetch_scalar(_SELECT_RUN_IDS, name=name) or "[]")
    return ids


def _build_conflict(name: str, difference: str) -> Conflict:
    return Conflict(f'the run "{name}" already exists with other tasks: {difference}; use a new run name')


def _has_same_settings(old_task: NewTask, new_task: NewTask) -> bool:
    return (
        _get_routing(old_task) == _get_routing(new_task)
        and load_policy(old_task.policy) == load_policy(new_task.policy)
        and encryption.get_decryption_error([old_task.arguments]) is None
        and are_arguments_equal(old_task.arguments, new_task.arguments)
    )


def _has_same_params(old_params: str | None, new_params: str | None) -> bool:
    return encryption.get_decryption_error([old_params]) is None and are_arguments_equal(
        old_params or "{}", new_params or "{}"
    )


def are_arguments_equal(left: str, right: str) -> bool:
    left, right = encryption.decrypt(left), encryption.decrypt(right)
    return left == right or bool(codec.decode(left, lenient=True) == codec.decode(right, lenient=True))
