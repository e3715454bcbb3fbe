"""Separate services, which load only their apps."""

import os
import signal

from airflow.providers.standard.sensors.filesystem import FileSensor

from deferral import Client
from deferral.airflow import AirflowOperator
from tests.airflow.jobs import BlockingJobOperator, JobOperator, read_events
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until

JOBS_MODULE = "tests.airflow.jobs"


class CrashingOperator(BlockingJobOperator):
    def execute(self, context):
        self.job_id = self.name
        context["ti"].xcom_push("job_id", self.job_id)
        os.kill(os.getpid(), signal.SIGKILL)


def test_task_stays_scheduled_until_service_imports_provider(services, sqlite_url, log_path):
    with Client(sqlite_url) as client:
        sensor_id = client.submit(AirflowOperator(FileSensor, filepath=__file__))
        job_id = client.submit(AirflowOperator(JobOperator, log_path=log_path, trigger_kwargs={"seconds": 0}))
        services.start_standalone(sqlite_url, app=JOBS_MODULE)
        assert client.wait(job_id, WAIT_TIMEOUT_SECONDS).state == "success"
        assert client.get(sensor_id).state == "scheduled"
        output = services.run_command("tasks", "show", sensor_id, db=sqlite_url).stdout
        assert f"{FileSensor.__module__}.FileSensor; pass its module with --app" in output

        services.start_scheduler(sqlite_url, app=__name__)
        assert client.wait(sensor_id, WAIT_TIMEOUT_SECONDS).state == "success"


def test_trigger_and_operator_on_kill_run_without_triggerer(services, postgres_url, log_path):
    with Client(postgres_url) as client:
        id = client.submit(AirflowOperator(JobOperator, log_path=log_path))
        services.start_scheduler(postgres_url, app=JOBS_MODULE)
        wait_until(lambda: client.get(id).state == "deferred")
        client.cancel(id)
        assert client.wait(id, WAIT_TIMEOUT_SECONDS).state == "aborted"
        assert read_events(log_path) == ["trigger killed job-1", "operator killed job-1"]


def test_on_kill_after_crash_reads_attributes_from_last_xcom_push(services, sqlite_url, log_path):
    with Client(sqlite_url) as client:
        id = client.submit(AirflowOperator(CrashingOperator, log_path=log_path))
        services.start_scheduler(sqlite_url, app=__name__)
        assert client.wait(id, WAIT_TIMEOUT_SECONDS).stop_reason == "orphaned"
        assert read_events(log_path) == ["operator killed job"]


def test_missing_airflow_fails_only_adapter_import_and_names_extra(services):
    code = "import sys; sys.modules['airflow'] = None; from deferral import Engine; import deferral.airflow"
    process = services.start_python("-c", code)
    assert process.wait() == 1
    assert process.output.endswith('deferral.airflow needs apache-airflow: install the "airflow" extra\n')
