"""Argument validation, and the features that require Airflow's services."""

import datetime as dt
import sys

import pytest
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.hitl import HITLOperator
from airflow.providers.standard.operators.python import PythonOperator, ShortCircuitOperator
from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.sdk import DAG, Asset, Variable

from deferral import InvalidArgument, UnstorableValue
from deferral.airflow import AirflowOperator
from deferral.airflow.values import ObjectReference, SerializedObject
from tests.airflow.jobs import JobOperator


class PriorityOperator(EmptyOperator):
    def __init__(self, *, priority, **kwargs):
        super().__init__(**kwargs)
        self.priority = priority

    def execute(self, context):
        return self.priority


def set_variable():
    Variable.set("colour", "red")


def get_previous_run(ti):
    return ti.get_previous_dagrun()


def get_inlet_events(**context):
    return context["ti"].get_template_context()["inlet_events"]


@pytest.mark.parametrize(
    ("provider_class", "arguments", "expected_feature"),
    [
        (PythonOperator, {"python_callable": set_variable}, "Writing or listing Variables"),
        (PythonOperator, {"python_callable": get_previous_run}, "The state of other DAGs"),
        (ExternalTaskSensor, {"external_dag_id": "other"}, "The state of other DAGs"),
        (TriggerDagRunOperator, {"trigger_dag_id": "other"}, "Triggering a DAG run"),
        (HITLOperator, {"subject": "Continue?", "options": ["yes"]}, "Human-in-the-loop input"),
    ],
)
def test_unsupported_feature_fails_with_feature_name_without_retry(
    harness, provider_class, arguments, expected_feature
):
    id = harness.submit(AirflowOperator(provider_class, retries=2, **arguments))
    harness.run()
    task = harness.get(id)
    assert (task.state, task.error.type) == ("failed", "NeedsAirflow")
    assert task.error.message.startswith(expected_feature)


def test_missing_context_key_error_names_key(harness):
    id = harness.submit(AirflowOperator(PythonOperator, python_callable=get_inlet_events))
    harness.run()
    assert "inlet_events is not in the context outside Airflow" in harness.get(id).error.message


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"depends_on_past": True}, "depends_on_past needs Airflow's own services"),
        ({"wait_for_downstream": True}, "wait_for_downstream needs Airflow's own services"),
        ({"outlets": [Asset("orders")]}, "outlets needs Airflow's own services"),
        ({"run_as_user": "ann"}, "run_as_user needs"),
        ({"pool_slots": 2}, "pool_slots must be 1"),
        ({"retry_exponential_backoff": 1.5}, "supports only a factor of 2"),
        ({"trigger_rule": "all_skipped"}, "trigger_rule must be one of"),
        ({"execution_timeout": -1}, "execution_timeout must be zero or more"),
        ({"colour": "red"}, "(?s)EmptyOperator: Invalid arguments.*colour"),
        ({"dag": DAG("sales")}, "dag must be a dict"),
        ({"dag": {"colour": "red"}}, "colour"),
        ({"dag_run": {"logical_data": None}}, 'did you mean "logical_date"'),
        ({"dag_run": {"logical_date": dt.datetime(2030, 1, 1)}}, "has no time zone"),
        ({"dag_run": {"conf": "{}"}}, "must be a dict"),
    ],
)
def test_constructor_rejects_invalid_argument(arguments, expected_message):
    with pytest.raises(InvalidArgument, match=expected_message):
        AirflowOperator(EmptyOperator, **arguments)


def test_branching_operator_is_rejected():
    with pytest.raises(InvalidArgument, match=r"Branching \(ShortCircuitOperator\) needs"):
        AirflowOperator(ShortCircuitOperator, python_callable=set_variable)


@pytest.mark.parametrize("args", [(), (EmptyOperator(task_id="instance"),), ("HttpSensor",), (dict,)])
def test_first_argument_must_be_airflow_operator_class(args):
    with pytest.raises(InvalidArgument, match="takes an Airflow operator's class"):
        AirflowOperator(*args)


def test_engine_settings_are_derived_from_provider_and_dag():
    operator = AirflowOperator(
        EmptyOperator,
        dag={"default_args": {"retries": 4}},
        retry_exponential_backoff=2,
        priority_weight=7,
        kill_grace=3,
        queue="slow",
    )
    assert (operator.task_id, operator.retries, operator.priority) == ("EmptyOperator", 4, 7)
    assert (operator.queue, operator.pool, operator.retry_exponential_backoff) == ("slow", None, True)
    assert (operator.retry_delay.total_seconds(), operator.kill_grace.total_seconds()) == (300, 3)


def test_priority_argument_declared_by_provider_is_passed_to_provider(harness):
    id = harness.submit(AirflowOperator(PriorityOperator, priority="BATCH"))
    harness.run()
    assert harness.get(id).result == "BATCH"


def test_lambda_is_rejected_at_submit_with_argument_path(harness):
    with pytest.raises(UnstorableValue, match=r"\['python_callable'\].*top level of a module"):
        harness.submit(AirflowOperator(PythonOperator, python_callable=lambda: 1))


def test_circular_argument_is_rejected(harness, log_path):
    trigger_kwargs = {}
    trigger_kwargs["a"] = trigger_kwargs["b"] = trigger_kwargs
    with pytest.raises(UnstorableValue, match="contains itself"):
        harness.submit(AirflowOperator(JobOperator, log_path=log_path, trigger_kwargs=trigger_kwargs))


@pytest.mark.parametrize(
    ("stored_value", "module"),
    [
        (ObjectReference("this", "s"), "this"),
        (
            SerializedObject({"__classname__": "airflow.cli.cli_parser.X", "__version__": 1}),
            "airflow.cli.cli_parser",
        ),
    ],
)
def test_stored_name_does_not_cause_import(harness, log_path, stored_value, module):
    id = harness.submit(
        AirflowOperator(JobOperator, log_path=log_path, trigger_kwargs={"payload": stored_value})
    )
    harness.run()
    assert "is not loaded in this process; pass its module with --app" in harness.get(id).error.message
    assert module not in sys.modules
