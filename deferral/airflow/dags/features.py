"""Finds the features of a DAG that the engine does not support, without running it."""

import dis
import functools
import inspect
import itertools
import re
from collections.abc import Iterator
from types import CodeType
from typing import Any

from airflow.sdk.configuration import conf
from airflow.sdk.definitions._internal.loop import LoopGateOperator

from deferral.airflow import settings
from deferral.airflow.dags import branches, timetables
from deferral.airflow.dags.nodes import get_expansion_id
from deferral.model.errors import InvalidArgument

_OTHER_RUNS = "reads the state of other DAG runs"
# Keyed by class name, since importing these classes would make each service load their modules.
_UNSUPPORTED_CLASSES = {
    "TriggerDagRunOperator": "starts another DAG; call submit_dag(context['deferral'].client, dag) in a task",
    "ExternalTaskSensor": _OTHER_RUNS,
    "AssetEventSensor": "reads asset events",
    "HITLOperator": "waits for human input; defer on a SignalTrigger instead",
}
# Context keys, and names in Airflow's SDK, that need its database.
_UNSUPPORTED_NAMES = {
    "inlet_events": "reads asset events",
    "asset_state_store": "keeps state between runs",
    "task_state_store": "keeps state between tries; use context['deferral'].note instead",
    "request_input": "waits for human input; defer on a SignalTrigger instead",
    "Variable.set": "writes a Variable",
    "Variable.delete": "deletes a Variable",
    "include_prior_dates": "reads the XComs of other runs",
    **dict.fromkeys(
        [
            "prev_start_date_success",
            "prev_end_date_success",
            "prev_data_interval_start_success",
            "prev_data_interval_end_success",
            "get_previous_dagrun",
            "get_previous_ti",
            "get_dagrun_state",
            "get_dr_count",
            "get_task_states",
            "get_ti_count",
        ],
        _OTHER_RUNS,
    ),
}
_CALLBACK_NAMES = [f"on_{event}_callback" for event in ("execute", "success", "failure", "retry", "skipped")]
_TEMPLATE_PATTERN = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)


def find_unsupported_features(dag: Any) -> Iterator[str]:
    yield from _check_dag_settings(dag)
    for task in dag.tasks:
        for message in (*settings.find_unsupported_settings(task), *_check_task(task), *_check_code(task)):
            yield f'task "{task.task_id}": {message}'


def _check_dag_settings(dag: Any) -> Iterator[str]:
    if not dag.tasks:
        yield "it has no tasks"
    if dag.deadline:
        yield "deadline (DeadlineAlert) is not supported; use dagrun_timeout with on_failure_callback"
    if dag.fail_fast:
        yield "fail_fast is not supported; call cancel_run from a task's on_failure_callback"
    if dag.max_active_tasks < min(conf.getint("core", "max_active_tasks_per_dag"), _count_instances(dag)):
        yield f"max_active_tasks={dag.max_active_tasks} is not supported; use a pool of that size"
    try:
        is_scheduled = timetables.get_schedule_arguments(dag) is not None
    except InvalidArgument as error:
        yield str(error)
        return
    if is_scheduled and dag.catchup:
        yield "catchup=True is not supported; run past dates with `deferral schedules backfill`"
    if is_scheduled and dag.max_consecutive_failed_dag_runs:
        yield "max_consecutive_failed_dag_runs is not supported; pause the schedule from on_failure_callback"


def _count_instances(dag: Any) -> float:
    return float("inf") if any(map(get_expansion_id, dag.tasks)) else len(dag.tasks)


def _check_task(task: Any) -> Iterator[str]:
    for base in settings.get_operator_class(task).__mro__:
        if base.__module__.startswith("airflow.") and base.__name__ in _UNSUPPORTED_CLASSES:
            yield f"{base.__name__} is not supported: it {_UNSUPPORTED_CLASSES[base.__name__]}"
    if isinstance(task, LoopGateOperator):
        yield "a task group's loop() is not supported; loop inside one task"
    if getattr(task, "is_stub", False):
        yield "@task.stub is not supported: only Python tasks run"
    if task.executor_config:
        yield "executor_config is not supported; use a queue whose scheduler has that environment"
    if len(list(task.iter_mapped_task_groups())) > 1:
        yield "a mapped task group inside another is not supported; expand one group over the product"
    arguments = task.expand_input.value if task.is_mapped else []
    for entry in arguments if isinstance(arguments, list) else [arguments]:
        for name in sorted(
            settings.SCHEDULING_ARGUMENTS.intersection(entry if isinstance(entry, dict) else ())
        ):
            yield f"mapping over {name} is not supported; pass it to partial()"
    expansion_id = get_expansion_id(task)
    if (
        expansion_id is not None
        and branches.can_skip_downstream(task)
        and any(get_expansion_id(other) not in (None, expansion_id) for other in task.downstream_list)
    ):
        yield "a mapped branch before another mapped task is not supported; put both in one mapped group"


def _check_code(task: Any) -> Iterator[str]:
    """Search the task's own functions and templates. A use in a function that they call fails the task."""
    get_value = task.partial_kwargs.get if task.is_mapped else vars(task).get
    operator_class: Any = settings.get_operator_class(task)
    values = [get_value(name) for name in (*task.template_fields, *_CALLBACK_NAMES)]
    values.append(getattr(task, "python_callable", None) or get_value("python_callable"))
    if not operator_class.execute.__module__.startswith("airflow."):
        values.append(operator_class.execute)
    names = set(_find_names(values))
    for name, reason in _UNSUPPORTED_NAMES.items():
        if name in names:
            yield f"{name} is not supported: it {reason}"


def _find_names(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from re.findall(r"\w+", " ".join(_TEMPLATE_PATTERN.findall(value)))
    elif isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _find_names(item)
    elif isinstance(value, functools.partial):
        yield from _find_names(value.func)
    elif inspect.isfunction(value) and inspect.isfunction(function := inspect.unwrap(value)):
        yield from _find_code_names(function.__code__)


def _find_code_names(code: CodeType) -> Iterator[str]:
    yield from (*code.co_varnames[: code.co_argcount + code.co_kwonlyargcount], *code.co_names)
    for first, second in itertools.pairwise(dis.get_instructions(code)):
        if second.opname == "LOAD_ATTR":
            yield f"{first.argval}.{second.argval}"
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _find_code_names(constant)
        else:  # A tuple has the names of a call's keyword arguments.
            items = constant if isinstance(constant, tuple) else [constant]
            yield from (item for item in items if isinstance(item, str))
