"""Results, callbacks and interpreters that Airflow accepts."""

import functools
import sys
import zoneinfo

import pendulum
import pytest
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import ExternalPythonOperator, PythonOperator
from airflow.sdk import Asset, BaseNotifier

from deferral import Engine, InvalidArgument, UnstorableValue
from deferral.airflow import AirflowOperator
from tests.airflow.jobs import read_events, record_event
from tests.support.waiting import WAIT_TIMEOUT_SECONDS


class Money:
    def __init__(self, cents):
        self.cents = cents

    def __eq__(self, other):
        return isinstance(other, Money) and self.cents == other.cents

    __hash__ = None

    def serialize(self):
        return {"cents": self.cents}

    @staticmethod
    def deserialize(data, version):
        return Money(data["cents"])


class RowCount(int):
    pass


class FileNotifier(BaseNotifier):
    template_fields = ("text",)

    def __init__(self, log_path, text):
        super().__init__()
        self.log_path, self.text = log_path, text

    def notify(self, context):
        record_event(self.log_path, self.text)


VALUES = {
    "custom": Money(3),
    "nested": {"totals": [Money(3)]},
    "asset": Asset("orders"),
    "zone": zoneinfo.ZoneInfo("Europe/Zurich"),
    "pendulum_zone": pendulum.timezone("Europe/Zurich"),
    "int_subclass": RowCount(3),
}


def create_value(kind):
    return VALUES.get(kind, object())


def is_upstream_value_equal(ti, kind):
    return ti.xcom_pull("writer") == VALUES[kind]


def record_task_id(log_path, context, prefix):
    record_event(log_path, f"{prefix} {context['ti'].task_id}")


def read_variables():
    from airflow.sdk import Variable

    print("the token is", Variable.get("api_token"))
    return Variable.get("colour"), Variable.get("missing", default="default")


@pytest.mark.parametrize("kind", VALUES)
def test_result_that_airflow_serializes_reaches_client_and_downstream_task(harness, kind):
    writer = AirflowOperator(PythonOperator, task_id="writer", python_callable=create_value, op_args=[kind])
    reader = AirflowOperator(
        PythonOperator, python_callable=is_upstream_value_equal, op_kwargs={"kind": kind}
    )
    ids = harness.submit_many([writer, writer >> reader])
    harness.run()
    assert [harness.get(id).result for id in ids] == [VALUES[kind], True]


def test_unserializable_result_fails_without_retry(harness):
    id = harness.submit(
        AirflowOperator(PythonOperator, python_callable=create_value, op_args=["other"], retries=1)
    )
    harness.run()
    assert (harness.get(id).state, harness.get(id).error.type) == ("failed", "UnstorableValue")


def test_notifier_and_partial_callbacks_run(harness, log_path):
    callbacks = [
        FileNotifier(log_path, "notifier {{ ti.task_id }}"),
        functools.partial(record_task_id, log_path, prefix="partial"),
    ]
    harness.submit(
        AirflowOperator(BashOperator, task_id="load", bash_command="false", on_failure_callback=callbacks)
    )
    harness.run()
    assert read_events(log_path) == ["notifier load", "partial load"]


def test_partial_of_lambda_is_rejected_at_submit(harness):
    with pytest.raises(UnstorableValue, match="top level of a module"):
        harness.submit(AirflowOperator(PythonOperator, python_callable=functools.partial(lambda: 1)))


@pytest.mark.filterwarnings("ignore:Setting email")
def test_email_is_accepted_only_with_both_flags_false():
    arguments = {"bash_command": "true", "email": "ann@example.invalid", "email_on_retry": False}
    assert AirflowOperator(BashOperator, email_on_failure=False, **arguments).task_id == "BashOperator"
    with pytest.raises(InvalidArgument, match="email needs Airflow's own services"):
        AirflowOperator(BashOperator, **arguments)


def test_external_interpreter_with_airflow_reads_variables(sqlite_url, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_COLOUR", "red")
    operator = AirflowOperator(
        ExternalPythonOperator,
        python=sys.executable,
        python_callable=read_variables,
        env_vars={"AIRFLOW_VAR_API_TOKEN": "dummy-value-1234"},
    )
    with Engine(sqlite_url, slots=1) as engine:
        task = engine.wait(engine.submit(operator), WAIT_TIMEOUT_SECONDS)
        log = engine.logs(task.id)
    assert task.result == ("red", "default"), log
    assert "the token is ***" in log
