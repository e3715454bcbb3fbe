"""Loads the example DAGs of the installed Airflow, and lists those that must not run."""

import datetime as dt
import importlib
import os
import pkgutil
from pathlib import Path

from deferral.airflow.dags.registry import list_dags

RECORDED_PATH = Path(__file__).with_name("dag_outcomes.json")
# A Wednesday: `example_bash_decorator` sleeps for an hour on a weekend.
LOGICAL_DATE = dt.datetime(2026, 3, 4, 12, tzinfo=dt.UTC)

CONFS = {"example_params_ui_tutorial": {"required_field": "a required value"}}

_INSTALLS_PACKAGES = "creates a virtualenv, and installs packages from the network"
# The supported DAGs that are not run, by Airflow or by the engine. A refused DAG is never run either.
NOT_RUN_REASONS = {
    "example_dag_decorator": "sends a request to httpbingo.org",
    "tutorial_objectstorage": "downloads data from open-meteo.com, and writes it to S3",
    "example_sensors": "deletes and creates /tmp/temporary_file_for_testing",
    "example_branch_operator": _INSTALLS_PACKAGES,
    "example_branch_python_operator_decorator": _INSTALLS_PACKAGES,
    "example_python_decorator": _INSTALLS_PACKAGES,
    "example_python_operator": _INSTALLS_PACKAGES,
    "tutorial_taskflow_api_virtualenv": _INSTALLS_PACKAGES,
}
# The refused DAGs, each with a feature that `check_dag` must name.
REFUSED_FEATURES = {
    "asset_alias_example_alias_consumer": "inlet_events",
    "asset_alias_example_alias_consumer_with_no_taskflow": "inlet_events",
    "asset2_producer": "inlet_events",
    "read_asset_event": "inlet_events",
    "read_asset_event_from_classic": "inlet_events",
    "example_asset_sensor": "AssetEventSensor",
    "example_asset_state_store_producer": "asset_state_store",
    "example_asset_state_store_consumer": "asset_state_store",
    "example_task_state_store": "task_state_store",
    "example_task_state_store_async": "task_state_store",
    "example_task_state_store_mapped": "task_state_store",
    "example_branch_dop_operator_v3": "depends_on_past",
    "example_deadline_alert": "DeadlineAlert",
    "example_retry_policy": "retry_policy",
    "example_workday_timetable": "AfterWorkdayTimetable",
    "refine_estimate": "loop()",
    "fixed_task_loop": "loop()",
    "mapped_task_loop": "loop()",
    "partial_override_loop": "loop()",
    "example_external_task": "ExternalTaskSensor",
    "example_external_task_marker_child": "ExternalTaskSensor",
    "example_trigger_controller_dag": "TriggerDagRunOperator",
    "example_hitl_operator": "HITLOperator",
    "example_hitl_conditional_branch": "request_input",
    "example_hitl_request_input": "request_input",
}


def load_dags(module_names):
    earlier_count = len(list_dags())
    for module_name in module_names:
        importlib.import_module(module_name)
    return {dag.dag_id: dag for dag in list_dags()[earlier_count:]}


def list_modules(package_name):
    modules = pkgutil.iter_modules(importlib.import_module(package_name).__path__, f"{package_name}.")
    return [module.name for module in modules if not module.ispkg]


EXAMPLE_DAGS = load_dags(
    [*list_modules("airflow.example_dags"), *list_modules("airflow.providers.standard.example_dags")]
)
SEMANTICS_DAGS = load_dags(["tests.airflow.dag_files.semantics"])
RUNNABLE_DAGS = SEMANTICS_DAGS | {
    dag_id: dag for dag_id, dag in EXAMPLE_DAGS.items() if dag_id not in NOT_RUN_REASONS | REFUSED_FEATURES
}


def create_sleep_stub(directory):
    """Return a PATH whose `sleep` exits immediately. The examples would sleep for over a minute in total."""
    (stub_path := directory / "sleep").write_text("#!/bin/sh\n")
    stub_path.chmod(0o755)
    return f"{directory}{os.pathsep}{os.environ['PATH']}"
