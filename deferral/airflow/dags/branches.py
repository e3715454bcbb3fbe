"""Applies the decision of a branching or short-circuit task, which Airflow records as an XCom."""

from collections.abc import Iterable
from typing import Any

from airflow.sdk.bases.skipmixin import (
    XCOM_SKIPMIXIN_FOLLOWED,
    XCOM_SKIPMIXIN_KEY,
    XCOM_SKIPMIXIN_SKIPPED,
    SkipMixin,
)

from deferral.airflow.dags.nodes import format_label, get_expansion_id
from deferral.airflow.dags.run_reader import RunReader
from deferral.airflow.settings import get_operator_class
from deferral.authoring.context import Context
from deferral.model.states import State


def skip_unselected_tasks(context: Context, reader: RunReader, task: Any, map_index: int) -> None:
    """Skip the tasks that have the same `map_index`. A mapped group reads the decision when it expands."""
    skipped_ids = _get_skipped_ids(task, reader.pull_value(context["id"], XCOM_SKIPMIXIN_KEY))
    if not skipped_ids or task.is_mapped:
        return
    group_id = get_expansion_id(task)
    direct_ids = set(context.client.downstream(context["id"]))
    # Downstream tasks first, so that none starts because its upstream task was skipped.
    for target in reversed(task.dag.topological_sort()):
        if target.task_id not in skipped_ids or group_id != (
            None if target.is_mapped else get_expansion_id(target)
        ):
            continue
        stored_task = reader.find_task(format_label(target.task_id, map_index))
        if stored_task is not None and stored_task.id in direct_ids:
            context.skip_downstream(stored_task.id)
        elif stored_task is not None and stored_task.state == State.WAITING:
            context.client.mark(stored_task.id, State.SKIPPED)


def find_skipped_ids(reader: RunReader, tasks: Iterable[Any]) -> set[str]:
    """Return the ids of the tasks that were skipped by an unmapped task upstream of `tasks`."""
    ancestors = {
        ancestor.task_id: ancestor for task in tasks for ancestor in task.get_flat_relatives(upstream=True)
    }
    return {
        skipped_id
        for task_id, ancestor in ancestors.items()
        if can_skip_downstream(ancestor) and get_expansion_id(ancestor) is None
        for skipped_id in _get_skipped_ids(ancestor, reader.pull_value(task_id, XCOM_SKIPMIXIN_KEY))
    }


def can_skip_downstream(task: Any) -> bool:
    return issubclass(get_operator_class(task), SkipMixin)


def _get_skipped_ids(task: Any, decision: dict[str, list[str]] | None) -> set[str]:
    if decision is not None and XCOM_SKIPMIXIN_FOLLOWED in decision:
        return set(task.downstream_task_ids).difference(decision[XCOM_SKIPMIXIN_FOLLOWED])
    return set((decision or {}).get(XCOM_SKIPMIXIN_SKIPPED, ()))
