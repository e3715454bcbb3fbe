"""XComs: the keyed values that a try pushes for itself and for later tasks."""

from collections.abc import Mapping

import sqlalchemy as sa

from deferral.model.task import Task
from deferral.store.backends.base import Connection
from deferral.store.schema import EDGE, TASK, XCOM

RETURN_VALUE_KEY = "return_value"

_SELECT_UPSTREAM_IDS = sa.select(EDGE.c.upstream).where(EDGE.c.task == sa.bindparam("id"))
_ANCESTORS = _SELECT_UPSTREAM_IDS.cte("ancestors", recursive=True)
_ANCESTORS = _ANCESTORS.union(
    sa.select(EDGE.c.upstream).join(_ANCESTORS, EDGE.c.task == _ANCESTORS.c.upstream)
)
_READER = TASK.alias("reader")
# The scopes in which a label is looked up, in order.
_SELECT_LABELLED_IDS = [
    sa.select(TASK.c.id).where(TASK.c.task_id == sa.bindparam("label"), is_in_scope).order_by(TASK.c.id)
    for is_in_scope in (
        TASK.c.id.in_(_SELECT_UPSTREAM_IDS),
        TASK.c.run == sa.select(_READER.c.run).where(_READER.c.id == sa.bindparam("id")).scalar_subquery(),
        TASK.c.id.in_(sa.select(_ANCESTORS.c.upstream)),
    )
]
_SELECT_VALUE = (
    sa.select(XCOM.c.value)
    .join(TASK, (TASK.c.id == XCOM.c.task) & (TASK.c.try_number == XCOM.c.try_number))
    .where(XCOM.c.task == sa.bindparam("id"), XCOM.c.key == sa.bindparam("key"))
)
_SELECT_RETURN_VALUE = sa.select(
    sa.func.coalesce(TASK.c.result, _SELECT_VALUE.correlate(None).scalar_subquery())
).where(TASK.c.id == sa.bindparam("id"))
_DELETE_VALUE = XCOM.delete().where(XCOM.c.task == sa.bindparam("id"), XCOM.c.key == sa.bindparam("name"))
_INSERT_VALUE = XCOM.insert().values(
    task=sa.bindparam("id"),
    key=sa.bindparam("name"),
    try_number=sa.bindparam("number"),
    value=sa.bindparam("text"),
)


def write_values(connection: Connection, task: Task, values: Mapping[str, str | None]) -> None:
    """Replace the values of the locked `task`. Repeating it after an unknown commit outcome is safe."""
    for key, value in values.items():
        connection.execute(_DELETE_VALUE, id=task.id, name=key)
        connection.execute(_INSERT_VALUE, id=task.id, name=key, number=task.try_number, text=value)


def find_value(connection: Connection, id: int, label: str | int | None, key: str) -> tuple[int, str | None]:
    """Return the number of tasks that `label` denotes for the task `id`, and the value if there is one task.

    A `label` of None denotes that task itself, and an integer is a task's id. Only the values of a task's
    latest try are visible.
    """
    ids = _find_labelled_ids(connection, id, label) if isinstance(label, str) else [label or id]
    if len(ids) != 1:
        return len(ids), None
    statement = _SELECT_RETURN_VALUE if key == RETURN_VALUE_KEY else _SELECT_VALUE
    values = connection.fetch_column(statement, id=ids[0], key=key)
    return 1, values[0] if values else None


def _find_labelled_ids(connection: Connection, id: int, label: str) -> list[int]:
    for statement in _SELECT_LABELLED_IDS:
        if ids := connection.fetch_column(statement, id=id, label=label):
            return ids
    return []
