"""An Airflow operator's steps: templates, attributes, exceptions, rescheduling, callbacks and logs."""

import datetime as dt
import threading
import uuid

import pytest
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import BaseHook, exceptions, get_current_context

from deferral.airflow import AirflowOperator
from tests.airflow.jobs import CountdownSensor, JobOperator, read_events, record_event


class StatefulOperator(JobOperator):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.request_id = uuid.uuid4().hex
        self.completed_steps = []
        self.client = None

    def execute(self, context):
        record_event(self.log_path, self.request_id)
        self.completed_steps.append("first step")
        self.client = threading.Lock()
        self.api_token = "hunter2"
        super().execute(context)

    def execute_complete(self, context, event):
        return self.request_id, self.completed_steps, self.client, hasattr(self, "api_token")


class NameReturningOperator(JobOperator):
    def execute_complete(self, context, event):
        return self.name, self.job_id


def return_argument(value):
    return value


def raise_airflow_exception(name):
    raise getattr(exceptions, name)("test message")


def get_current_task_id():
    return get_current_context()["task"].task_id


def log_password():
    hook = BaseHook()
    password = hook.get_connection("warehouse").password
    hook.log.info("connecting with %s", password)
    print("printing", password)
    raise ConnectionError(f"{password} was rejected")


def record_state(context):
    record_event(context["task"].log_path, f"{context['deferral']['state']} {context['exception']}")


def raise_callback_error(context):
    raise RuntimeError("callback error")


def run_task(harness, operator, seconds=0):
    id = harness.submit(operator)
    harness.advance(seconds)
    return harness.get(id)


def render_template(harness, template, **kwargs):
    task = run_task(
        harness,
        AirflowOperator(PythonOperator, python_callable=return_argument, op_args=[template], **kwargs),
    )
    assert task.error is None
    return task.result


def test_templates_render_dates_params_macros_and_task(harness):
    template = "{{ ds }} {{ macros.ds_add(ds, 1) }} {{ params.table }} {{ ti.task_id }} {{ dag_run.conf.n }}"
    dag_run = {"logical_date": dt.datetime(2030, 2, 28, tzinfo=dt.UTC), "conf": {"n": 3}}
    text = render_template(harness, template, task_id="load", params={"table": "orders"}, dag_run=dag_run)
    assert text == "2030-02-28 2030-03-01 orders load 3"


def test_templates_render_variables_and_connections_from_environment(harness, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_LIMITS", '{"rows": 5}')
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", "postgres://ann@db.invalid/sales")
    assert render_template(harness, "{{ var.json.limits.rows }} {{ conn.warehouse.login }}") == "5 ann"


def test_dag_arguments_configure_template_rendering(harness):
    dag = {
        "dag_id": "sales",
        "render_template_as_native_obj": True,
        "user_defined_macros": {"echo": return_argument},
    }
    assert render_template(harness, "{{ [dag.dag_id, echo(2)] }}", dag=dag) == ["sales", 2]


def test_template_file_is_read_from_working_directory(harness, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "greet.sh").write_text("echo hello {{ params.name }}")
    operator = AirflowOperator(BashOperator, bash_command="greet.sh", params={"name": "Ann"})
    assert run_task(harness, operator).result == "hello Ann"


def test_undefined_template_variable_fails_task(harness, log_path):
    task = run_task(
        harness, AirflowOperator(JobOperator, log_path=log_path, name="{{ prev_start_date_success }}")
    )
    assert task.state == "failed"
    assert "prev_start_date_success" in task.error.message


def test_rendered_field_is_preserved_across_deferral(harness, log_path):
    operator = AirflowOperator(NameReturningOperator, log_path=log_path, name="{{ macros.uuid.uuid4() }}")
    name, job_id = run_task(harness, operator, 100).result
    assert job_id == f"{uuid.UUID(name)}-1"


def test_rendered_text_is_not_rendered_again(harness, log_path):
    operator = AirflowOperator(
        NameReturningOperator, log_path=log_path, name="{{ params.x }}", params={"x": "{{ 6 * 7 }}"}
    )
    assert run_task(harness, operator, 100).result[0] == "{{ 6 * 7 }}"


def test_logical_date_is_submit_time_in_every_try(harness, log_path):
    start_date = dt.datetime.now(dt.UTC).isoformat()
    operator = AirflowOperator(
        JobOperator, log_path=log_path, name="{{ ts }}", execution_timeout=5, retries=1
    )
    run_task(harness, operator, 1000)
    assert read_events(log_path)[1::2] == [
        f"operator killed {start_date}-1",
        f"operator killed {start_date}-2",
    ]


def test_resume_restores_saved_attributes_and_resets_unsaved_attributes(harness, log_path):
    result = run_task(harness, AirflowOperator(StatefulOperator, log_path=log_path), 100).result
    assert result == (read_events(log_path)[0], ["first step"], None, False)


@pytest.mark.parametrize(
    ("exception", "expected_state", "expected_error"),
    [
        ("AirflowSkipException", "skipped", None),
        ("AirflowFailException", "failed", "TaskFailed"),
        ("AirflowTaskTerminated", "failed", "TaskFailed"),
        ("AirflowSensorTimeout", "timed_out", "SensorTimeout"),
        ("AirflowTaskTimeout", "up_for_retry", "TaskTimeout"),
        ("TaskDeferralTimeout", "up_for_retry", "DeferTimeout"),
        ("TaskDeferralError", "up_for_retry", "TaskDeferralError"),
        ("AirflowException", "up_for_retry", "AirflowException"),
    ],
)
def test_airflow_exception_maps_to_state_and_error(harness, exception, expected_state, expected_error):
    task = run_task(
        harness,
        AirflowOperator(
            PythonOperator, python_callable=raise_airflow_exception, op_args=[exception], retries=1
        ),
    )
    assert task.state == expected_state
    assert (task.error and str(task.error)) == (expected_error and f"{expected_error}: test message")


@pytest.mark.parametrize("mode", ["reschedule", "poke"])
def test_sensor_defers_between_pokes_and_preserves_attributes(harness, mode):
    id = harness.submit(AirflowOperator(CountdownSensor, poke_count=3, mode=mode, poke_interval=60))
    harness.advance(119)
    assert harness.get(id).state == "deferred"
    harness.advance(1)
    task = harness.get(id)
    assert (task.state, task.result, task.try_number) == ("success", 2, 1)


@pytest.mark.parametrize("deadline", ["timeout", "execution_timeout"])
def test_rescheduled_sensor_times_out_at_deadline_before_next_poke(harness, deadline):
    task = run_task(
        harness, AirflowOperator(CountdownSensor, poke_count=9, mode="reschedule", **{deadline: 90}), 90
    )
    assert (task.state, task.end_date - task.start_date) == ("timed_out", dt.timedelta(seconds=90))


def test_get_current_context_returns_task_context(harness):
    operator = AirflowOperator(PythonOperator, python_callable=get_current_task_id, task_id="load")
    assert run_task(harness, operator).result == "load"


def test_callback_matches_state_of_each_try(harness, log_path):
    callbacks = {f"on_{outcome}_callback": record_state for outcome in ("success", "retry", "failure")}
    operator = AirflowOperator(
        JobOperator, log_path=log_path, execution_timeout=5, retries=1, retry_delay=0, **callbacks
    )
    run_task(harness, operator, 10)
    error = "TaskTimeout: the try passed its execution_timeout"
    assert read_events(log_path)[2::3] == [f"up_for_retry {error}", f"timed_out {error}"]


def test_callback_error_is_logged_and_later_callbacks_run(harness, log_path):
    operator = AirflowOperator(
        JobOperator, log_path=log_path, on_success_callback=[raise_callback_error, record_state]
    )
    task = run_task(harness, operator, 100)
    assert (task.state, read_events(log_path)) == ("success", ["success None"])
    assert "callback error" in harness.logs(task.id)


def test_operator_log_is_written_to_task_log(harness, log_path):
    task = run_task(harness, AirflowOperator(JobOperator, log_path=log_path), 100)
    assert "INFO started job-1" in harness.logs(task.id)
    assert "WARNING" not in harness.logs(task.id)


def test_connection_password_is_masked_in_log_and_error(harness, monkeypatch):
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", "postgres://ann:correct-horse@db.invalid/sales")
    task = run_task(harness, AirflowOperator(PythonOperator, python_callable=log_password))
    assert "connecting with ***\nprinting ***" in harness.logs(task.id)
    assert task.error.message == "*** was rejected"
