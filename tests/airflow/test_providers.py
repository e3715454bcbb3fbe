"""Unmodified provider classes on a real engine, each tested for success and for a timeout."""

import asyncio
import datetime as dt
import importlib

import pytest
from airflow.providers.http.operators.http import HttpOperator
from airflow.providers.http.sensors.http import HttpSensor
from airflow.providers.standard.operators.bash import BashOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.providers.standard.sensors.date_time import DateTimeSensorAsync
from airflow.providers.standard.sensors.external_task import ExternalTaskSensor
from airflow.providers.standard.sensors.filesystem import FileSensor
from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor, WaitSensor

from deferral import Engine
from deferral.airflow import AirflowOperator
from tests.airflow.jobs import BlockingJobOperator, read_events
from tests.support.processes import is_alive
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until

SHORT_DELAY = dt.timedelta(seconds=1)
LONG_DELAY = dt.timedelta(days=1)
parametrize_modes = pytest.mark.parametrize(
    "mode",
    [{"deferrable": True}, {"mode": "reschedule"}, {"mode": "poke"}],
    ids=["defer", "reschedule", "poke"],
)
parametrize_deadlines = pytest.mark.parametrize(
    ("argument", "reason"), [("execution_timeout", "execution_timeout"), ("timeout", "sensor_timeout")]
)


@pytest.fixture(scope="module")
def engine(http_server, tmp_path_factory):
    with Engine(f"sqlite:///{tmp_path_factory.mktemp('engine')}/engine.db", slots=2) as engine:
        yield engine


def is_ready(response):
    return response.text == "ready"


def get_uppercase_text(response):
    return response.text.upper()


async def build_range_async(length):
    await asyncio.sleep(0)
    return list(range(length))


def assert_succeeds(engine, id):
    task = engine.wait(id, WAIT_TIMEOUT_SECONDS)
    assert task.state == "success", task.error
    return task


def assert_times_out(engine, operator, reason):
    task = engine.wait(engine.submit(operator), WAIT_TIMEOUT_SECONDS)
    assert (task.state, task.timeout_reason, task.cleanup_incomplete) == ("timed_out", reason, False), (
        task.error
    )


@parametrize_modes
def test_time_delta_sensor_succeeds(engine, mode):
    sensor = AirflowOperator(TimeDeltaSensor, delta=SHORT_DELAY, poke_interval=0.2, **mode)
    task = assert_succeeds(engine, engine.submit(sensor))
    assert task.end_date - task.created_at >= SHORT_DELAY


@parametrize_deadlines
def test_time_delta_sensor_times_out(engine, argument, reason):
    assert_times_out(
        engine, AirflowOperator(TimeDeltaSensor, delta=LONG_DELAY, deferrable=True, **{argument: 1}), reason
    )


@pytest.mark.parametrize("options", [{}, {"start_from_trigger": True, "end_from_trigger": True}])
def test_date_time_sensor_succeeds(engine, options):
    target_time = "{{ logical_date + macros.timedelta(seconds=1) }}"
    task = assert_succeeds(
        engine, engine.submit(AirflowOperator(DateTimeSensorAsync, target_time=target_time, **options))
    )
    assert task.end_date - task.start_date >= SHORT_DELAY


@parametrize_deadlines
def test_date_time_sensor_times_out(engine, argument, reason):
    target_time = dt.datetime.now(dt.UTC) + LONG_DELAY
    assert_times_out(
        engine, AirflowOperator(DateTimeSensorAsync, target_time=target_time, **{argument: 1}), reason
    )


def test_wait_sensor_succeeds_without_resume_method(engine):
    task = assert_succeeds(
        engine, engine.submit(AirflowOperator(WaitSensor, time_to_wait=SHORT_DELAY, deferrable=True))
    )
    assert task.end_date - task.start_date >= SHORT_DELAY


@parametrize_deadlines
def test_wait_sensor_times_out(engine, argument, reason):
    assert_times_out(
        engine, AirflowOperator(WaitSensor, time_to_wait=LONG_DELAY, deferrable=True, **{argument: 1}), reason
    )


def test_file_sensor_succeeds(engine, tmp_path):
    sensor = AirflowOperator(FileSensor, filepath=f"{tmp_path}/*.csv", deferrable=True, poke_interval=0.1)
    id = engine.submit(sensor)
    wait_until(lambda: engine.get(id).state == "deferred")
    (tmp_path / "orders.csv").touch()
    assert_succeeds(engine, id)
    assert "Found File" in engine.logs(id)


@parametrize_modes
@parametrize_deadlines
def test_file_sensor_times_out(engine, tmp_path, mode, argument, reason):
    assert_times_out(
        engine, AirflowOperator(FileSensor, filepath=f"{tmp_path}/x", **mode, **{argument: 1}), reason
    )


@parametrize_modes
def test_http_sensor_succeeds(engine, http_server, mode):
    id = engine.submit(AirflowOperator(HttpSensor, endpoint="{{ run_id }}", poke_interval=0.1, **mode))
    wait_until(lambda: http_server.request_paths.count(f"/task_{id}") >= 2)
    http_server.response_bodies[f"/task_{id}"] = "ready"
    assert_succeeds(engine, id)


def test_http_sensor_calls_response_check(engine, http_server):
    http_server.response_bodies["/status"] = "busy"
    sensor = AirflowOperator(HttpSensor, endpoint="status", response_check=is_ready, poke_interval=0.1)
    id = engine.submit(sensor)
    wait_until(lambda: http_server.request_paths.count("/status") >= 2)
    http_server.response_bodies["/status"] = "ready"
    assert_succeeds(engine, id)


@parametrize_deadlines
def test_http_sensor_times_out(engine, argument, reason):
    assert_times_out(
        engine, AirflowOperator(HttpSensor, endpoint="missing", deferrable=True, **{argument: 2}), reason
    )


@pytest.mark.parametrize("deferrable", [True, False])
def test_http_operator_succeeds(engine, http_server, deferrable):
    http_server.response_bodies["/greeting"] = "grüezi"
    operator = AirflowOperator(
        HttpOperator,
        method="GET",
        endpoint="greeting",
        response_filter=get_uppercase_text,
        deferrable=deferrable,
    )
    assert assert_succeeds(engine, engine.submit(operator)).result == "GRÜEZI"


@pytest.mark.parametrize("deferrable", [True, False])
def test_http_operator_times_out(engine, deferrable):
    operator = AirflowOperator(
        HttpOperator, method="GET", endpoint="unresponsive", deferrable=deferrable, execution_timeout=2
    )
    assert_times_out(engine, operator, "execution_timeout")


def test_python_operator_runs_coroutine_function(engine):
    operator = AirflowOperator(PythonOperator, python_callable=build_range_async, op_args=[2])
    assert assert_succeeds(engine, engine.submit(operator)).result == [0, 1]


def test_function_imported_after_engine_start_is_loaded(engine, tmp_path, monkeypatch):
    (tmp_path / "imported_late.py").write_text("def get_value():\n    return 42\n")
    monkeypatch.syspath_prepend(tmp_path)
    operator = AirflowOperator(
        PythonOperator, python_callable=importlib.import_module("imported_late").get_value
    )
    assert assert_succeeds(engine, engine.submit(operator)).result == 42


def test_trigger_using_unsupported_feature_fails_with_feature_name(engine):
    sensor = AirflowOperator(ExternalTaskSensor, external_dag_id="other", deferrable=True)
    error = engine.wait(engine.submit(sensor), WAIT_TIMEOUT_SECONDS).error
    assert error.type == "TaskDeferralError"
    assert "The state of other DAGs, runs and tasks (GetDRCount) needs Airflow" in error.message


def test_missing_connection_error_names_conn_id(engine):
    task = engine.wait(
        engine.submit(AirflowOperator(HttpSensor, endpoint="x", http_conn_id="shop")), WAIT_TIMEOUT_SECONDS
    )
    assert "`shop` isn't defined" in task.error.message


def test_cancel_kills_bash_command_in_separate_process_group(engine, log_path):
    id = engine.submit(AirflowOperator(BashOperator, bash_command=f"echo $$ > {log_path}; exec sleep 600"))
    pid = int(wait_until(lambda: read_events(log_path))[0])
    engine.cancel(id)
    assert engine.wait(id, WAIT_TIMEOUT_SECONDS).state == "aborted"
    wait_until(lambda: not is_alive(pid))


def test_cancel_runs_on_kill_once_concurrently_with_step(engine, log_path):
    id = engine.submit(AirflowOperator(BlockingJobOperator, log_path=log_path))
    wait_until(lambda: read_events(log_path))
    engine.cancel(id)
    assert engine.wait(id, WAIT_TIMEOUT_SECONDS).state == "aborted"
    assert read_events(log_path) == ["started", "operator killed job"]
