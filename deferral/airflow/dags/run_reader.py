"""Reads the states and XComs of the tasks of a DAG run."""

import functools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from airflow.sdk.definitions.xcom_arg import PlainXComArg
from airflow.sdk.exceptions import XComNotFound

from deferral.airflow.dags.nodes import UNMAPPED, DagNode, format_label, get_expansion_id, get_task
from deferral.airflow.xcom import RETURN_VALUE_KEY
from deferral.model.states import State
from deferral.model.task_instance import TaskInstance

# The XComs of an expansion. The children of its earlier tries have the same labels as the current ones.
MAP_LENGTH_KEY, INSTANCES_KEY = "map_length", "instances"

_LABEL_PATTERN = re.compile(r"([^:]+)\[(\d+)\]")


class Instance(NamedTuple):
    task_id: str
    map_index: int
    id: int
    state: str
    has_result: bool


class RunReader:
    """The view of one step. `expansion_id` and `map_index` are those of its task."""

    def __init__(self, node: DagNode, expansion_id: str | None = None, map_index: int = UNMAPPED) -> None:
        assert node._step is not None
        self._dag, self._step = node.dag, node._step
        self._expansion_id, self._map_index = expansion_id, map_index

    def find_task(self, label: str) -> TaskInstance | None:
        context = self._step.context
        return next(
            iter(context.client.tasks(run=context["run"], task_id=label, limit=1, newest_first=True)), None
        )

    def get_states(self, task_id: str) -> set[str]:
        """Return Airflow's states of the instances of `task_id` that this task depends on."""
        expansion_id = get_expansion_id(get_task(self._dag, task_id))
        if expansion_id is None or expansion_id == self._expansion_id:
            label = format_label(task_id, UNMAPPED if expansion_id is None else self._map_index)
        elif instances := self.list_instances(task_id):
            return {instance.state for instance in instances}
        else:
            label = expansion_id
        if (task := self.find_task(label)) is None:
            return set()  # The DAG has gained this task since the submit.
        return {to_airflow_state(task.state)}

    def list_instances(self, task_id: str) -> list[Instance]:
        """Return the instances of a mapped task, by `map_index`."""
        expansion_id = str(get_expansion_id(get_task(self._dag, task_id)))
        rows = self.pull_value(expansion_id, INSTANCES_KEY)
        if rows is None:  # The expansion has not ended, or was stopped.
            parent, length = self.find_task(expansion_id), self.pull_value(expansion_id, MAP_LENGTH_KEY)
            children = self._step.context.client.tasks(parent_id=parent.id) if parent and length else []
            rows = [instance for instance in build_instances(children) if instance.map_index < length]
        return [Instance(*row) for row in rows if row[0] == task_id]

    def pull_value(self, label: str | int, key: str) -> Any:
        task_count, value = self._step.pull_xcom(label, key)
        if task_count > 1 and (task := self.find_task(str(label))) is not None:
            return self.pull_value(task.id, key)
        return value

    def pull_all_values(self, task_id: str, key: str) -> list[Any]:
        """Return the values that the instances of `task_id` have pushed."""
        labels: Sequence[str | int] = [task_id]
        if task_id in self._dag.task_dict and get_expansion_id(self._dag.task_dict[task_id]) is not None:
            labels = [instance.id for instance in self.list_instances(task_id)]
        return [value for label in labels if (value := self.pull_value(label, key)) is not None]

    def resolve_argument(self, argument: Any) -> Any:
        """Return the value of a `PlainXComArg`, as its `resolve` does in Airflow."""
        task, key = argument.operator, argument.key
        expansion_id = get_expansion_id(task)
        if expansion_id not in (None, self._expansion_id):
            if self._map_index == UNMAPPED or key != RETURN_VALUE_KEY:
                return self.pull_all_values(task.task_id, key)
            return _ResultSequence(self, task.task_id)
        value = self.pull_value(
            format_label(task.task_id, self._map_index if expansion_id else UNMAPPED), key
        )
        if value is None and key != RETURN_VALUE_KEY and not task.multiple_outputs:
            raise XComNotFound(task.dag_id, task.task_id, key)
        return value


class _ResultSequence(Sequence[Any]):
    """The results of a mapped task. Each instance of a task that is mapped over them reads only one."""

    def __init__(self, reader: RunReader, task_id: str) -> None:
        self._reader = reader
        self._ids = [instance.id for instance in reader.list_instances(task_id) if instance.has_result]

    def __len__(self) -> int:
        return len(self._ids)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self._reader.pull_value(id, RETURN_VALUE_KEY) for id in self._ids[index]]
        return self._reader.pull_value(self._ids[index], RETURN_VALUE_KEY)

    def __eq__(self, other: object) -> bool:
        return list(self) == list(other) if isinstance(other, Sequence) else NotImplemented

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def build_instances(children: list[TaskInstance]) -> list[Instance]:
    """Return the newest child that has each label, by `map_index`."""
    instances = {
        child.task_id: Instance(
            match[1], int(match[2]), child.id, to_airflow_state(child.state), child._result is not None
        )
        for child in children
        if (match := _LABEL_PATTERN.fullmatch(child.task_id))
    }
    return sorted(instances.values())


def to_airflow_state(state: State) -> str:
    if not state.is_final:
        return State.RUNNING.value
    return State.FAILED.value if state in (State.TIMED_OUT, State.ABORTED) else state.value


def _patch_argument_resolution() -> None:
    """Airflow's own method requests the values of a mapped task from its supervisor."""
    resolve = PlainXComArg.resolve

    @functools.wraps(resolve)
    def resolve_in_run(argument: Any, context: Any) -> Any:
        reader = getattr(context["ti"], "_run_reader", None)
        return resolve(argument, context) if reader is None else reader.resolve_argument(argument)

    PlainXComArg.resolve = resolve_in_run


_patch_argument_resolution()
