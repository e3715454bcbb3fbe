"""The copy of a DAG's task that one step runs, and its Airflow context."""

import copy
from collections.abc import Iterable
from typing import Any

from airflow.sdk import BaseOperator
from airflow.sdk.definitions._internal.types import NOTSET

from deferral.airflow.context import TaskInstance, build_airflow_context
from deferral.airflow.dags.nodes import UNMAPPED, DagNode, format_label, get_expansion_id
from deferral.airflow.dags.run_reader import RunReader
from deferral.airflow.supervisor import build_unsupported_error
from deferral.airflow.xcom import RETURN_VALUE_KEY
from deferral.authoring.context import Context


class DagTaskInstance(TaskInstance):
    _run_reader: RunReader

    def xcom_pull(
        self,
        task_ids: str | Iterable[str] | None = None,
        dag_id: str | None = None,
        key: str = RETURN_VALUE_KEY,
        include_prior_dates: bool = False,
        *,
        map_indexes: Any = NOTSET,
        default: Any = None,
        run_id: str | None = None,
    ) -> Any:
        """As in Airflow, `default` applies only with `map_indexes`, and a single value is not in a list."""
        if dag_id not in (None, self.dag_id) or run_id not in (None, self.run_id) or include_prior_dates:
            raise build_unsupported_error("XCom of another DAG or run", "pull from a task of this run")
        is_single_task = task_ids is None or isinstance(task_ids, str)
        ids: Any = [task_ids or self.task_id] if is_single_task else task_ids
        if map_indexes is NOTSET:
            values = [value for id in ids for value in self._run_reader.pull_all_values(id, key) or [None]]
            return values[0] if is_single_task and len(values) == 1 else values
        is_single_index = map_indexes is None or isinstance(map_indexes, int)
        indexes = [UNMAPPED if map_indexes is None else map_indexes] if is_single_index else list(map_indexes)
        values = [
            self._run_reader.pull_value(format_label(id, index), key) for id in ids for index in indexes
        ]
        values = [default if value is None else value for value in values]
        return values[0] if is_single_task and is_single_index else values


def build_task_context(
    context: Context, node: DagNode, task: Any, dag_run: dict[str, Any], map_index: int = UNMAPPED
) -> dict[str, Any]:
    airflow_context = build_airflow_context(context, task, dag_run, node, DagTaskInstance)
    task_instance = airflow_context["ti"]
    task_instance.map_index, task_instance.is_mapped = map_index, task.is_mapped
    expansion_id = None if map_index == UNMAPPED else get_expansion_id(task)
    task_instance._run_reader = RunReader(node, expansion_id, map_index)
    return airflow_context


def copy_task(task: Any) -> Any:
    """Airflow modifies a task and its params, since it forks for each try. A slot runs many."""
    dag = copy.copy(task.dag)
    vars(dag)["params"] = copy.deepcopy(dag.params)
    task_copy = copy.copy(task)
    changes = {"params": copy.deepcopy(task.params)}
    # `object.__setattr__` bypasses the setters, which would add the copy to the DAG.
    if task.is_mapped:
        changes |= {"dag": dag, "partial_kwargs": copy_mutable_value(task.partial_kwargs)}
    else:
        changes = copy_mutable_value(vars(task)) | changes | {"_dag": dag}
    for name, value in changes.items():
        object.__setattr__(task_copy, name, value)
    return task_copy


def copy_mutable_value(value: Any, copies: dict[int, Any] | None = None) -> Any:
    """Copy containers, and the objects that Airflow renders in place, such as notifiers.

    `copy.deepcopy` would also copy the tasks that arguments refer to, and fail on clients and locks.
    """
    copies = {} if copies is None else copies
    if id(value) in copies:
        return copies[id(value)]
    if type(value) is tuple:
        return tuple(copy_mutable_value(item, copies) for item in value)
    has_templates = hasattr(type(value), "template_fields") and hasattr(value, "__dict__")
    if type(value) not in (dict, list, set) and (not has_templates or isinstance(value, BaseOperator)):
        return value
    value_copy = copies[id(value)] = copy.copy(value)
    if type(value) is list:
        value_copy[:] = [copy_mutable_value(item, copies) for item in value]
    elif type(value) is not set:
        entries = vars(value_copy) if has_templates else value_copy
        entries.update({key: copy_mutable_value(item, copies) for key, item in entries.items()})
    return value_copy
