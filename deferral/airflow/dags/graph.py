"""Translates a DAG's tasks and dependencies to the engine's, at submit and when a mapped task expands."""

import math
from collections.abc import Collection, Iterable, Sequence
from types import SimpleNamespace
from typing import Any

from airflow.sdk import TriggerRule, XComArg
from airflow.sdk.definitions._internal.expandinput import DictOfListsExpandInput
from airflow.sdk.definitions.mappedoperator import is_mappable_value

from deferral.airflow.dags import branches, conditions
from deferral.airflow.dags.callbacks import DagCallbacks
from deferral.airflow.dags.conditions import Condition
from deferral.airflow.dags.nodes import UNMAPPED, DagNode, format_label, get_expansion_id
from deferral.airflow.dags.run_reader import INSTANCES_KEY, MAP_LENGTH_KEY, RunReader, build_instances
from deferral.airflow.dags.task import DagTask
from deferral.authoring.context import Context
from deferral.authoring.operator import BaseOperator
from deferral.authoring.timers import TimeDeltaTrigger
from deferral.model.errors import TaskFailed, TaskSkipped
from deferral.model.task_instance import TaskInstance
from deferral.triggers.child_tasks import MAX_CHILD_COUNT, ChildTasks

# Under these rules, an expansion's own state has the same effect as the states of its instances.
_AGGREGATE_RULES = ("all_success", "none_failed", "one_failed")
_STATELESS_RULES = ("all_done", "always")


class Expansion(DagNode):
    """Runs the instances of the mapped task or group `task_id` as its children.

    It fails if one of them failed. It is skipped if there are none, or if an instance of a mapped task was.
    """

    name_suffix = ":expand"

    def __init__(self, *, dag_run: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(retries=conditions.INTERNAL_RETRY_COUNT, retry_delay=1, **kwargs)
        self._dag_run = dag_run

    def execute(self, context: Context) -> None:
        assert self._step is not None
        tasks = [task for task in self.dag.tasks if get_expansion_id(task) == self.task_id]
        if not tasks:
            raise TaskFailed(
                f'the loaded DAG "{self.dag.dag_id}" has no mapped task or group "{self.task_id}"'
            )
        reader, task = RunReader(self), tasks[0]
        expand_input = _get_expand_input(task)
        inputs = [input_task for input_task, _ in expand_input.iter_references()]
        # A mapped input that has some failed instances still provides the results of the others.
        input_ids = [
            input_task.task_id
            for input_task in inputs
            if get_expansion_id(input_task) is None or not reader.list_instances(input_task.task_id)
        ]
        if not conditions.check_preconditions(reader, task if task.is_mapped else None, input_ids):
            self.defer(trigger=TimeDeltaTrigger(conditions.RECHECK_DELAY_SECONDS), method_name="check_again")
        length = _get_map_length(expand_input, reader)
        if length == 0:
            raise TaskSkipped("its mapped input is empty")
        if length * len(tasks) > MAX_CHILD_COUNT:
            raise TaskFailed(
                f"it expands to {length * len(tasks):,} tasks, and the limit is {MAX_CHILD_COUNT:,}"
            )
        graph = _Graph(self.dag, self._dag_run)
        skipped_ids = set() if task.is_mapped else branches.find_skipped_ids(reader, tasks)
        for map_index in range(length):
            graph.add_instances(tasks, map_index, skipped_ids)
        self._step.push_xcom(MAP_LENGTH_KEY, length)
        self.defer(trigger=ChildTasks(graph.nodes.values(), fail_fast=False), method_name="collect_instances")

    def check_again(self, context: Context, event: Any) -> None:
        self.execute(context)

    def collect_instances(self, context: Context, event: list[TaskInstance]) -> None:
        assert self._step is not None
        instances = build_instances(event)
        self._step.push_xcom(INSTANCES_KEY, [list(instance) for instance in instances])
        labels = [
            format_label(task_id, index) for task_id, index, _, state, _ in instances if state == "failed"
        ]
        if labels:
            raise TaskFailed(f"{len(labels)} of {len(instances)} instances failed: {', '.join(labels):.500}")
        if self.task_id in self.dag.task_dict and any(instance.state == "skipped" for instance in instances):
            raise TaskSkipped("at least one instance was skipped")


def build_operators(dag: Any, dag_run: dict[str, Any]) -> list[BaseOperator]:
    """Return the tasks of one run. `dag_run` has its dates and its type."""
    graph = _Graph(dag, dag_run)
    graph.add_top_level_tasks()
    operators = list(graph.nodes.values())
    if dag.on_success_callback or dag.on_failure_callback:
        callbacks = DagCallbacks.get_bound_class(dag)(dag_run=dag_run, queue=dag.tasks[-1].queue)
        operators.append(operators >> callbacks)
    return operators


class _Graph:
    """The tasks of one submit, by label: the top level of a run, or the children of an expansion."""

    def __init__(self, dag: Any, dag_run: dict[str, Any]) -> None:
        self.nodes: dict[str, BaseOperator] = {}
        self._dag, self._dag_run = dag, dag_run
        # The mapped group and the index whose tasks are being added.
        self._group_id: str | None = None
        self._map_index = UNMAPPED

    def add_top_level_tasks(self) -> None:
        tasks = sorted(self._dag.tasks, key=lambda task: task.task_id)
        groups: dict[str, list[Any]] = {}
        for task in tasks:
            if (expansion_id := get_expansion_id(task)) is None:
                self._add_task(task, trigger_rule=_get_engine_rule(task))
            elif task.is_mapped:
                self._add_expansion(expansion_id, task, _get_engine_rule(task))
            else:
                groups.setdefault(expansion_id, []).append(task)
        for group_id, members in groups.items():
            self._add_expansion(group_id, members[0], "all_success")
        for task in tasks:
            if task.task_id in self.nodes:
                self._link_task(task)
        for group_id, members in groups.items():
            self._link_group(group_id, members)

    def add_instances(self, tasks: Sequence[Any], map_index: int, skipped_ids: Collection[str]) -> None:
        self._group_id, self._map_index = get_expansion_id(tasks[0]), map_index
        linked_tasks = []
        for task in tasks:
            if task.is_mapped or task.task_id in skipped_ids:
                self._add_task(task, map_index=map_index, is_skipped=task.task_id in skipped_ids)
            else:
                self._add_task(task, map_index=map_index, trigger_rule=_get_engine_rule(task))
                linked_tasks.append(task)
        for task in linked_tasks:
            self._link_task(task)

    def _add_task(self, task: Any, **arguments: Any) -> None:
        node_class = DagTask.get_bound_class(self._dag)
        node = node_class(airflow_task_id=task.task_id, dag_run=self._dag_run, **arguments)
        self.nodes[node.task_id] = node

    def _add_expansion(self, label: str, task: Any, trigger_rule: str) -> None:
        self.nodes[label] = Expansion.get_bound_class(self._dag)(
            task_id=label, dag_run=self._dag_run, queue=task.queue, trigger_rule=trigger_rule
        )

    def _link_task(self, task: Any) -> None:
        node = self.nodes[format_label(task.task_id, self._map_index)]
        rule, upstream_ids = _get_rule(task), sorted(_get_upstream_ids(task))
        if rule in conditions.RULE_REDUCTIONS and upstream_ids:
            self._add_condition(f"{node.task_id}:{rule}", upstream_ids, rule, task.queue) >> node
        elif node.trigger_rule in _STATELESS_RULES:
            self._find_nodes(upstream_ids) >> node
        else:
            [self._get_edge_source(upstream_id, rule, task.queue) for upstream_id in upstream_ids] >> node

    def _link_group(self, group_id: str, members: list[Any]) -> None:
        """The group expands when every task upstream of a member has ended. Each member has its own rule."""
        upstream_ids = {id for task in members for id in _get_upstream_ids(task)}
        upstream_ids |= {task.task_id for task, _ in _get_expand_input(members[0]).iter_references()}
        if upstream_ids := upstream_ids.difference(task.task_id for task in members):
            # With the rule `all_done` the expansion itself would be exempt from the run's deadline.
            condition = self._add_condition(
                f"{group_id}:all_done", sorted(upstream_ids), None, members[0].queue
            )
            condition >> self.nodes[group_id]

    def _get_edge_source(self, upstream_id: str, rule: str, queue: str) -> BaseOperator:
        """Return the task whose state represents the instances of `upstream_id` under `rule`."""
        upstream_task = self._dag.task_dict[upstream_id]
        if get_expansion_id(upstream_task) == self._group_id:
            return self.nodes[format_label(upstream_id, self._map_index)]
        if self._group_id is None and upstream_task.is_mapped and rule in _AGGREGATE_RULES:
            return self.nodes[upstream_id]
        label = ":".join(filter(None, [upstream_id, rule, self._group_id]))
        return self.nodes.get(label) or self._add_condition(label, [upstream_id], rule, queue)

    def _add_condition(
        self, label: str, upstream_ids: list[str], rule: str | None, queue: str
    ) -> BaseOperator:
        self.nodes[label] = condition = Condition.get_bound_class(self._dag)(
            task_id=label,
            upstream_ids=upstream_ids,
            rule=rule,
            expansion_id=self._group_id,
            map_index=self._map_index,
            queue=queue,
        )
        return self._find_nodes(upstream_ids) >> condition

    def _find_nodes(self, task_ids: Iterable[str]) -> list[BaseOperator]:
        """Return the tasks of this submit whose ends imply those of `task_ids`. Any other has ended."""
        nodes = []
        for task_id in task_ids:
            expansion_id = get_expansion_id(self._dag.task_dict[task_id])
            if self._group_id is None:
                nodes.append(self.nodes[expansion_id or task_id])
            elif expansion_id == self._group_id:
                nodes.append(self.nodes[format_label(task_id, self._map_index)])
        return nodes


def _get_rule(task: Any) -> str:
    return str(TriggerRule(task.trigger_rule).value)


def _get_engine_rule(task: Any) -> str:
    """The task checks the rest of a teardown's rule, and a `Condition` evaluates the other missing rules."""
    if (rule := _get_rule(task)) == conditions.TEARDOWN_RULE:
        return "all_done"
    return "all_success" if rule in conditions.RULE_REDUCTIONS else rule


def _get_upstream_ids(task: Any) -> set[str]:
    """A teardown also waits for every task between its setups and itself."""
    upstream_ids = set(task.upstream_task_ids)
    if _get_rule(task) == conditions.TEARDOWN_RULE:
        ancestor_ids = task.get_flat_relative_ids(upstream=True)
        for setup in task.upstream_list:
            if setup.is_setup:
                upstream_ids |= ancestor_ids & setup.get_flat_relative_ids(upstream=False)
    return upstream_ids


def _get_expand_input(task: Any) -> Any:
    if task.is_mapped:
        return task._get_specified_expand_input()
    return task.get_closest_mapped_task_group()._expand_input


def _get_map_length(expand_input: Any, reader: RunReader) -> int:
    context = {"ti": SimpleNamespace(_run_reader=reader)}
    is_product = isinstance(expand_input, DictOfListsExpandInput)
    arguments = expand_input.value.values() if is_product else [expand_input.value]
    values = [value.resolve(context) if isinstance(value, XComArg) else value for value in arguments]
    for argument, value in zip(arguments, values, strict=True):
        if not is_mappable_value(value):
            raise TaskFailed(
                f"cannot map over {argument!r}: expected a list or dict, not {type(value).__name__}"
            )
    return math.prod(map(len, values))
