"""The Amazon provider's deferrable classes, against moto on the loopback interface."""

import boto3
import pytest
from airflow.providers.amazon.aws.operators.athena import AthenaOperator
from airflow.providers.amazon.aws.operators.glue import GlueJobOperator
from airflow.providers.amazon.aws.operators.step_function import StepFunctionStartExecutionOperator
from airflow.providers.amazon.aws.sensors.s3 import S3KeySensor
from airflow.providers.amazon.aws.sensors.sqs import SqsSensor
from airflow.providers.standard.operators.python import PythonOperator
from moto.moto_api import state_manager
from moto.server import ThreadedMotoServer

from deferral import Engine
from deferral.airflow import AirflowOperator
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.get_host_and_port()[1]}")
        patch.setenv("AIRFLOW_CONN_AWS_DEFAULT", "aws://dummy:dummy@")
        boto3.client("s3").create_bucket(Bucket="exports")
        with Engine(f"sqlite:///{tmp_path_factory.mktemp('engine')}/engine.db", slots=2) as engine:
            yield engine
    server.stop()


def is_not_empty(files):
    return all(file["Size"] > 0 for file in files)


def build_key_sensor(key, **kwargs):
    return AirflowOperator(
        S3KeySensor, bucket_name="exports", bucket_key=key, deferrable=True, poke_interval=0.2, **kwargs
    )


@pytest.mark.parametrize("check_function", [None, is_not_empty])
def test_s3_key_sensor_succeeds(engine, check_function):
    id = engine.submit(build_key_sensor("{{ run_id }}.csv", check_fn=check_function))
    wait_until(lambda: engine.get(id).state == "deferred")
    boto3.client("s3").put_object(Bucket="exports", Key=f"task_{id}.csv", Body=b"1,2")
    task = engine.wait(id, WAIT_TIMEOUT_SECONDS)
    assert task.state == "success", task.error


@pytest.mark.parametrize(
    ("argument", "expected_reason"),
    [("execution_timeout", "execution_timeout"), ("timeout", "sensor_timeout")],
)
def test_s3_key_sensor_times_out(engine, argument, expected_reason):
    task = engine.wait(engine.submit(build_key_sensor("missing.csv", **{argument: 4})), WAIT_TIMEOUT_SECONDS)
    assert (task.state, task.timeout_reason) == ("timed_out", expected_reason), task.error


def test_cancel_of_deferred_athena_operator_stops_query(engine):
    state_manager.set_transition("athena::execution", {"progression": "time", "seconds": 3600})
    id = engine.submit(
        AirflowOperator(
            AthenaOperator,
            query="SELECT 1",
            database="sales",
            output_location="s3://exports/athena",
            deferrable=True,
            sleep_time=1,
        )
    )
    wait_until(lambda: engine.get(id).state == "deferred")
    athena = boto3.client("athena")
    [query_id] = athena.list_query_executions()["QueryExecutionIds"]

    def get_query_state():
        return athena.get_query_execution(QueryExecutionId=query_id)["QueryExecution"]["Status"]["State"]

    assert get_query_state() in ("QUEUED", "RUNNING")
    engine.cancel(id)
    task = engine.wait(id, WAIT_TIMEOUT_SECONDS)
    assert (task.state, task.cleanup_incomplete, get_query_state()) == ("aborted", False, "CANCELLED")


def get_message_sizes(ti):
    return [len(message["Body"]) for message in ti.xcom_pull("receive", key="messages")]


@pytest.mark.parametrize("deferrable", [True, False])
def test_downstream_task_reads_full_batch_of_large_sqs_messages(engine, deferrable):
    sqs = boto3.client("sqs")
    queue_url = sqs.create_queue(QueueName=f"orders-{deferrable}")["QueueUrl"]
    for _ in range(10):
        sqs.send_message(QueueUrl=queue_url, MessageBody="x" * 2**20)
    sensor = AirflowOperator(
        SqsSensor, task_id="receive", sqs_queue=queue_url, max_messages=10, deferrable=deferrable
    )
    reader = AirflowOperator(PythonOperator, python_callable=get_message_sizes)
    sensor_id, reader_id = engine.submit_many([sensor, sensor >> reader])
    assert engine.wait(sensor_id, WAIT_TIMEOUT_SECONDS).error is None
    assert engine.wait(reader_id, WAIT_TIMEOUT_SECONDS).result == [2**20] * 10


def cancel_when_deferred(engine, operator):
    id = engine.submit(operator)
    wait_until(lambda: engine.get(id).state not in ("scheduled", "running"))
    engine.cancel(id)
    task = engine.wait(id, WAIT_TIMEOUT_SECONDS)
    assert task.state == "aborted", task.error
    return task


def test_stop_of_step_function_reports_missing_on_kill(engine):
    state_machine_arn = boto3.client("stepfunctions").create_state_machine(
        name="export", definition="{}", roleArn="arn:aws:iam::123456789012:role/export"
    )["stateMachineArn"]
    operator = AirflowOperator(
        StepFunctionStartExecutionOperator, state_machine_arn=state_machine_arn, deferrable=True
    )
    task = cancel_when_deferred(engine, operator)
    assert task.notes == {"remote_cancel": "unsupported"}
    assert "StepFunctionStartExecutionOperator has no on_kill" in engine.logs(task.id)


def test_stop_of_glue_job_reports_disabled_on_kill(engine):
    state_manager.set_transition("glue::job_run", {"progression": "time", "seconds": 3600})
    boto3.client("glue").create_job(Name="export", Role="export", Command={"Name": "glueetl"})
    task = cancel_when_deferred(engine, AirflowOperator(GlueJobOperator, job_name="export", deferrable=True))
    assert task.notes == {"remote_cancel": "disabled"}
    assert "stop_job_run_on_kill=False" in engine.logs(task.id)
