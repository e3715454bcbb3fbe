"""The classes and labels under which the tasks of a DAG are stored."""

from typing import Any, ClassVar

from deferral.authoring.operator import BaseOperator
from deferral.authoring.registry import get_loaded_classes
from deferral.model.errors import TaskFailed, format_suggestion

UNMAPPED = -1  # Airflow's `map_index` of a task that is not mapped

_bound_classes: dict[tuple[type, str], type[Any]] = {}
# Keyed by `dag_id`. A task of such a DAG could run the code of the wrong file.
duplicate_id_errors: dict[str, str] = {}


class DagNode(BaseOperator):
    """Each DAG has its own subclasses, so that only a service that has loaded the DAG claims its tasks."""

    dag: ClassVar[Any]
    name_suffix: ClassVar[str] = ""

    @classmethod
    def bind_class(cls, dag: Any, module_name: str) -> None:
        """`module_name` is the module whose import builds `dag`. This replaces any DAG with the same id."""
        stored_name = f"airflow:{dag.dag_id}{cls.name_suffix}"
        get_loaded_classes().pop(stored_name, None)
        attributes = {"__module__": module_name, "stored_name": stored_name, "dag": dag}
        _bound_classes[cls, dag.dag_id] = type(stored_name, (cls,), attributes)

    @classmethod
    def get_bound_class[N: DagNode](cls: type[N], dag: Any) -> type[N]:
        return _bound_classes[cls, dag.dag_id]


def get_task(dag: Any, task_id: str) -> Any:
    if dag.dag_id in duplicate_id_errors:
        raise TaskFailed(duplicate_id_errors[dag.dag_id])
    if task_id not in dag.task_dict:
        suggestion = format_suggestion(task_id, dag.task_dict)
        raise TaskFailed(f'the loaded DAG "{dag.dag_id}" has no task "{task_id}"{suggestion}')
    return dag.task_dict[task_id]


def get_expansion_id(task: Any) -> str | None:
    """Return the id of the mapped task or group whose children are the instances of `task`, if any."""
    group = task.get_closest_mapped_task_group()
    expansion_id: str | None = task.task_id if task.is_mapped else None if group is None else group.group_id
    return expansion_id


def format_label(task_id: str, map_index: int) -> str:
    """Airflow allows no bracket or colon in an id, so the labels that have one cannot collide with it."""
    return task_id if map_index == UNMAPPED else f"{task_id}[{map_index}]"
