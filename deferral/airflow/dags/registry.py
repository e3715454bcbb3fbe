"""Registers each DAG that this process builds, and submits its runs."""

import contextlib
import datetime as dt
import functools
import graphlib
import inspect
import os
import sys
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from airflow.sdk import DAG, Asset
from airflow.sdk.definitions.param import process_params
from airflow.sdk.execution_time.comms import AssetResult, GetAssetByName

from deferral.airflow import supervisor
from deferral.airflow.dags import features, graph, timetables
from deferral.airflow.dags.callbacks import DagCallbacks
from deferral.airflow.dags.conditions import Condition
from deferral.airflow.dags.nodes import DagNode, duplicate_id_errors
from deferral.airflow.dags.task import DagTask
from deferral.airflow.dags.task_context import copy_task
from deferral.airflow.settings import SingleTaskDag
from deferral.authoring.context import current_context
from deferral.authoring.operator import BaseOperator
from deferral.authoring.schedules import ScheduledFunction, schedule, unregister_schedule
from deferral.authoring.submission import build_new_tasks
from deferral.model.clock import to_timestamp
from deferral.model.errors import Conflict, InvalidArgument, TaskSkipped
from deferral.store import runs

if TYPE_CHECKING:
    from deferral.client import Client

_NODE_CLASSES: tuple[type[DagNode], ...] = (DagTask, graph.Expansion, Condition, DagCallbacks)


@dataclass
class _Registration:
    dag: Any
    module_name: str  # of the module whose import built the DAG
    errors: list[str]
    schedule: ScheduledFunction[Any] | None = None


# Every DAG in the order of its construction, keyed by `id`, and the one that each `dag_id` denotes.
_registrations: dict[int, _Registration] = {}
_bound_registrations: dict[str, _Registration] = {}


def submit_dag(
    client: Client,
    dag: Any,
    *,
    logical_date: dt.datetime | None = None,
    conf: Mapping[str, Any] | None = None,
) -> str:
    """Submit a run of an Airflow DAG, and return its name. `conf` overrides the DAG's params.

    A DAG has one run for each `logical_date`, so a repeated call returns that run. By default the date is
    the current time, and each call submits a new run.
    """
    if logical_date is None:
        date, suffix = dt.datetime.now(dt.UTC).replace(microsecond=0), f"-{uuid.uuid4().hex[:8]}"
    else:
        to_timestamp(logical_date, "logical_date")
        date, suffix = logical_date.astimezone(dt.UTC), ""
    if not isinstance(conf, Mapping | None):
        raise InvalidArgument(f"conf must be a dict, not {conf!r:.80}")
    operators = _build_run(dag, date, conf, is_scheduled=False)
    if logical_date is not None:
        _validate_logical_date(dag, date)
    name = f"{dag.dag_id}@{date.replace(tzinfo=None).isoformat()}Z{suffix}"
    if timetables.has_run_limit(dag):
        active_runs = _list_active_runs(client, dag)
        if name not in active_runs and len(active_runs) >= dag.max_active_runs:
            raise Conflict(
                f'the DAG "{dag.dag_id}" has reached max_active_runs={dag.max_active_runs}; wait for one'
            )
    client.submit_many(operators, run=name, timeout=dag.dagrun_timeout, params=conf, logical_date=date)
    return name


def check_dag(dag: Any) -> list[str]:
    """Return a message for each feature of an Airflow DAG that is not supported."""
    if not isinstance(dag, DAG):
        suggestion = "; call the @dag function to build it" if inspect.isfunction(dag) else ""
        raise InvalidArgument(f"expected an Airflow DAG, not {dag!r:.80}{suggestion}")
    registration = _registrations.get(id(dag)) or _register_dag(dag, _find_importing_module())
    with contextlib.suppress(InvalidArgument):  # It is in `registration.errors`.
        _bind_classes(registration)
    messages = [*registration.errors, *features.find_unsupported_features(dag)]
    if dag.dag_id in duplicate_id_errors:
        messages.append(duplicate_id_errors[dag.dag_id])
    try:
        dag.validate()
        dag.check_cycle()
        if not messages:
            build_new_tasks(graph.build_operators(dag, {}))
    except InvalidArgument as error:
        cause = "a dependency that leaves a mapped task group and enters it again is not supported: "
        messages.append(f"{cause if isinstance(error.__context__, graphlib.CycleError) else ''}{error}")
    except Exception as error:  # Airflow's validation errors have no common class.
        messages.append(str(error))
    return list(dict.fromkeys(messages))


def get_dag_schedule(dag: Any) -> ScheduledFunction[Any]:
    """Return the schedule of an Airflow DAG, for `Harness.add_schedule`."""
    if (registration := _registrations.get(id(dag))) is None or registration.schedule is None:
        raise InvalidArgument(f"{dag!r:.80} is not a DAG with a supported time schedule")
    return registration.schedule


def list_dags() -> list[Any]:
    """Return the DAGs that this process has built, oldest first."""
    return [registration.dag for registration in _registrations.values()]


def _build_run(
    dag: Any, date: dt.datetime, conf: Mapping[str, Any] | None, *, is_scheduled: bool
) -> list[BaseOperator]:
    if messages := check_dag(dag):
        raise InvalidArgument("\n  ".join([f'the DAG "{dag.dag_id}" cannot run:', *messages]))
    run_type = "scheduled" if is_scheduled else "manual"
    if dag.allowed_run_types is not None and run_type not in dag.allowed_run_types:
        raise InvalidArgument(f'the allowed_run_types of the DAG "{dag.dag_id}" do not include "{run_type}"')
    for task in map(copy_task, dag.tasks):
        try:
            process_params(task.dag, task, dict(conf or {}), suppress_exception=False)
        except ValueError as error:
            raise InvalidArgument(
                f'conf does not match the params of the DAG "{dag.dag_id}": {error}'
            ) from None
    return graph.build_operators(dag, timetables.build_dag_run(dag, date, is_scheduled=is_scheduled))


def _validate_logical_date(dag: Any, date: dt.datetime) -> None:
    """Airflow would omit such a task from the run, and its downstream tasks would never start."""
    for task in dag.tasks:
        if not (task.start_date or date) <= date <= (task.end_date or date):
            raise InvalidArgument(
                f'the logical date {date} is outside the start_date and end_date of the task "{task.task_id}"'
            )


def _list_active_runs(client: Client, dag: Any) -> list[str]:
    stored_names = [node_class.get_bound_class(dag).stored_name for node_class in _NODE_CLASSES]
    return client._database.run_query(lambda connection: runs.list_active_runs(connection, stored_names))


def _register_dag(dag: Any, module_name: str) -> _Registration:
    registration = _registrations[id(dag)] = _Registration(dag, module_name, [])
    earlier_registration = _bound_registrations.get(dag.dag_id, registration)
    if len(files := {_get_file(earlier_registration.module_name), _get_file(module_name)}) > 1:
        duplicate_id_errors[dag.dag_id] = (
            f'{" and ".join(sorted(files))} both define "{dag.dag_id}"; rename one'
        )
    if earlier_registration.schedule is not None:
        unregister_schedule(dag.dag_id)
    try:
        _bind_classes(registration)
        if (arguments := timetables.get_schedule_arguments(dag)) is not None:
            registration.schedule = _register_schedule(dag, module_name, arguments)
    except InvalidArgument as error:  # The import of a DAG file must not fail.
        registration.errors.append(str(error))
    return registration


def _register_schedule(dag: Any, module_name: str, arguments: dict[str, Any]) -> ScheduledFunction[Any]:
    def build_scheduled_run(date: dt.datetime) -> list[BaseOperator]:
        context = current_context()
        assert context is not None
        if len(_list_active_runs(context.client, dag)) >= dag.max_active_runs:
            raise TaskSkipped(f'the DAG "{dag.dag_id}" has reached max_active_runs={dag.max_active_runs}')
        logical_date = timetables.build_dag_run(dag, date, is_scheduled=True)["logical_date"]
        if dag.start_date is not None and logical_date < dag.start_date:
            raise TaskSkipped("the data interval starts before the start_date of the DAG")
        _validate_logical_date(dag, logical_date)
        return _build_run(dag, date, None, is_scheduled=True)

    build_scheduled_run.__module__ = module_name  # An `Engine` sends this module to its services.
    return schedule(**arguments)(build_scheduled_run)


def _get_file(module_name: str) -> str:
    return os.path.realpath(getattr(sys.modules.get(module_name), "__file__", None) or module_name)


def _bind_classes(registration: _Registration) -> None:
    dag = registration.dag
    if _bound_registrations.get(dag.dag_id) is not registration:
        for node_class in _NODE_CLASSES:
            node_class.bind_class(dag, registration.module_name)
        _bound_registrations[dag.dag_id] = registration


def _find_importing_module() -> str:
    """`dag.fileloc` is not sufficient: it may be the file of a function that builds DAGs."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return "__main__" if frame is None else str(frame.f_globals.get("__name__", "__main__"))


def _get_asset(request: Any) -> Any:
    """An `@asset` function receives its own asset, and those that its parameters name."""
    for dag in reversed(list_dags()):
        for asset in (outlet for task in dag.tasks for outlet in task.outlets):
            if isinstance(asset, Asset) and asset.name == request.name:
                return AssetResult(name=asset.name, uri=asset.uri, group=asset.group, extra=asset.extra)
    raise supervisor.build_unsupported_error(f'The asset "{request.name}"', "load the DAG that produces it")


def _install_hooks() -> None:
    """Airflow registers a DAG that no variable refers to only while its own loader imports the file."""
    finish_construction = DAG.__attrs_post_init__

    @functools.wraps(finish_construction)
    def construct_and_register(dag: Any) -> None:
        finish_construction(dag)
        if not isinstance(dag, SingleTaskDag):
            _register_dag(dag, _find_importing_module())

    DAG.__attrs_post_init__ = construct_and_register
    supervisor.request_handlers[GetAssetByName] = _get_asset
    # The modules that were imported before this one. An importer follows the module that it imports.
    for module_name, module in list(sys.modules.items()):
        for value in list(getattr(module, "__dict__", {}).values()):
            if issubclass(type(value), DAG) and id(value) not in _registrations:
                _register_dag(value, module_name)


_install_hooks()
