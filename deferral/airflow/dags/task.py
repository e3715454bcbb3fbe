"""The task that runs one task instance of a DAG."""

import os
from collections.abc import Callable
from typing import Any

from airflow.sdk import exceptions
from airflow.sdk.bases.skipmixin import XCOM_SKIPMIXIN_KEY, XCOM_SKIPMIXIN_SKIPPED
from airflow.sdk.definitions.mappedoperator import is_mappable_value
from airflow.sdk.execution_time.context import context_to_airflow_vars, context_update_for_unmapped

from deferral.airflow import settings
from deferral.airflow.base_adapter import BaseAdapter
from deferral.airflow.dags import branches
from deferral.airflow.dags.conditions import RECHECK_DELAY_SECONDS, check_preconditions
from deferral.airflow.dags.nodes import UNMAPPED, DagNode, format_label, get_expansion_id, get_task
from deferral.airflow.dags.run_reader import RunReader
from deferral.airflow.dags.task_context import build_task_context, copy_mutable_value, copy_task
from deferral.airflow.provider import Provider, is_savable
from deferral.authoring.context import Context
from deferral.authoring.timers import TimeDeltaTrigger
from deferral.model.errors import TaskFailed, TaskSkipped
from deferral.model.policy import TriggerRule
from deferral.model.states import STEP_FAILED, STEP_SKIPPED, State


class DagTask(BaseAdapter, DagNode):
    """`is_skipped` is for a task of a mapped group that a branch outside the group did not select."""

    _has_started = False  # whether the Airflow operator has been called in this try
    # A clear of an upstream task deletes its XComs, and `on_kill` must still rebuild a mapped operator.
    _mapped_arguments: tuple[dict[str, Any], list[str]] | None = None

    def __init__(
        self,
        *,
        airflow_task_id: str,
        dag_run: dict[str, Any],
        trigger_rule: TriggerRule = "all_success",
        map_index: int = UNMAPPED,
        is_skipped: bool = False,
    ) -> None:
        task = get_task(self.dag, airflow_task_id)
        engine_settings: dict[str, Any] = settings.get_engine_settings(task) | {
            "task_id": format_label(task.task_id, map_index)
        }
        super().__init__(trigger_rule=trigger_rule, priority=task.priority_weight, **engine_settings)
        self._map_index, self._is_skipped = map_index, is_skipped
        self._provider = _DagProvider(self, task, dag_run, map_index)

    def execute(self, context: Context) -> Any:
        task = self._provider.operator
        if self._is_skipped:
            raise TaskSkipped("a branch upstream of its group did not select it")
        reader = RunReader(self, get_expansion_id(task), self._map_index)
        # The expansion of a mapped task has checked the preconditions of all its instances.
        if not (self._has_started or task.is_mapped or check_preconditions(reader, task)):
            self.defer(trigger=TimeDeltaTrigger(RECHECK_DELAY_SECONDS), method_name="check_again")
        self._has_started = True
        return super().execute(context)

    def check_again(self, context: Context, event: Any) -> Any:
        return self.execute(context)

    def on_kill(self) -> None:
        if self.stop_reason in (STEP_FAILED, STEP_SKIPPED) and (
            not self._has_started or self._provider.operator.is_mapped
        ):
            return  # A precondition, or an error in the mapped arguments, ended the try.
        super().on_kill()

    def on_cleanup(self, context: Context) -> None:
        if self._has_started or context["state"] not in (State.SKIPPED, State.UPSTREAM_FAILED):
            super().on_cleanup(context)


class _DagProvider(Provider):
    def __init__(self, node: DagTask, task: Any, dag_run: dict[str, Any], map_index: int) -> None:
        super().__init__(node, task, dag_run)
        self._node, self._task, self._map_index = node, task, map_index

    def _build_context(self, context: Context) -> Callable[[], None]:
        task = copy_task(self._task)
        airflow_context = build_task_context(context, self._node, task, self._dag_run, self._map_index)
        if not task.is_mapped:
            self.operator, self.context = task, airflow_context
            return self._render_templates
        # As `MappedOperator.render_template_fields` does, but the operator must exist before it is rendered.
        self.context = airflow_context  # for the callbacks, if an argument cannot be resolved
        arguments, resolved_ids = self._resolve_mapped_arguments(task)
        if names := sorted(settings.SCHEDULING_ARGUMENTS.intersection(arguments)):
            raise TaskFailed(f"{', '.join(names)} cannot be mapped; pass each to partial()")
        self.operator = operator = task.unmap(arguments)
        context_update_for_unmapped(airflow_context, operator)
        return lambda: operator._do_render_template_fields(
            operator, task.template_fields, airflow_context, task.get_template_env(), resolved_ids
        )

    def _resolve_mapped_arguments(self, task: Any) -> tuple[dict[str, Any], set[int]]:
        """Return this instance's arguments, and the `id` of each that is an XCom and must not be rendered."""
        if self._node._mapped_arguments is not None:
            arguments, resolved_names = self._node._mapped_arguments
        else:
            arguments, resolved_ids = task._expand_mapped_kwargs(self.context)
            resolved_names = [
                name for name, value in _flatten_arguments(arguments).items() if id(value) in resolved_ids
            ]
            if is_savable("_mapped_arguments", (arguments, resolved_names)):
                self._node._mapped_arguments = arguments, resolved_names
        arguments = copy_mutable_value(dict(arguments))
        return arguments, {id(_flatten_arguments(arguments)[name]) for name in resolved_names}

    def run_with_hooks(self, method: Callable[..., Any]) -> Any:
        task_instance, result = self.context["ti"], None
        has_decision = branches.can_skip_downstream(self._task)
        os.environ.update(context_to_airflow_vars(self.context, in_env_var_format=True))
        try:
            result = super().run_with_hooks(method)
        except exceptions.DownstreamTasksSkipped as skip:
            has_decision = True
            if task_instance.xcom_pull(key=XCOM_SKIPMIXIN_KEY) is None:  # It was not raised by SkipMixin.
                task_ids = [task if isinstance(task, str) else task[0] for task in skip.tasks]
                task_instance.xcom_push(XCOM_SKIPMIXIN_KEY, {XCOM_SKIPMIXIN_SKIPPED: task_ids})
        if has_decision:
            context, reader = self.context["deferral"], task_instance._run_reader
            branches.skip_unselected_tasks(context, reader, self._task, self._map_index)
        return result

    def _validate_result(self, result: Any) -> None:
        if self._map_index == UNMAPPED and next(self._task.iter_mapped_dependants(), None) is not None:
            if result is None:
                raise exceptions.XComForMappingNotPushed
            if not is_mappable_value(result):
                raise exceptions.UnmappableXComTypePushed(result)


def _flatten_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """The mapped arguments of a `@task` function are nested in `op_kwargs`."""
    nested_arguments = arguments.get("op_kwargs")
    nested_items = nested_arguments.items() if isinstance(nested_arguments, dict) else ()
    return dict(arguments) | {f"op_kwargs.{name}": value for name, value in nested_items}
