"""The values that Airflow takes from its DAG run."""

import datetime as dt

import pytest
from airflow.providers.standard.operators.bash import BashOperator

from deferral import InvalidArgument
from deferral.airflow import AirflowOperator
from tests.airflow.jobs import JobOperator, read_events

DAY_SECONDS = 86_400


def build_echo(template, **kwargs):
    return AirflowOperator(BashOperator, bash_command=f"echo {template}", **kwargs)


def handle_failure(context):
    raise NotImplementedError


@pytest.mark.parametrize("run", [None, "nightly"])
def test_ds_and_run_id_are_unchanged_by_later_start_and_clear(harness, log_path, run):
    submit_date = dt.datetime.now(dt.UTC).date()
    first, last = build_echo("{{ ds }} {{ run_id }}"), build_echo("{{ ds }} {{ run_id }}")
    job = AirflowOperator(JobOperator, log_path=log_path, trigger_kwargs={"seconds": 2 * DAY_SECONDS})
    first >> job >> last
    first_id, _, last_id = harness.submit_many([first, job, last], run=run)
    expected_results = [f"{submit_date} {run or f'task_{id}'}" for id in (first_id, last_id)]
    harness.advance(2 * DAY_SECONDS)
    assert [harness.get(id).result for id in (first_id, last_id)] == expected_results
    harness.clear(first_id)
    harness.run()
    assert harness.get(first_id).result == expected_results[0]


def test_run_supplies_logical_date_conf_and_params(harness):
    operator = build_echo("{{ ds }} {{ dag_run.conf.table }} {{ params.table }}", params={"table": "default"})
    logical_date = dt.datetime(2030, 2, 28, tzinfo=dt.UTC)
    [id] = harness.submit_many(
        [operator], run="backfill", logical_date=logical_date, params={"table": "orders"}
    )
    harness.run()
    assert harness.get(id).result == "2030-02-28 orders orders"


@pytest.mark.parametrize(
    "arguments", [{"dag": {"dagrun_timeout": dt.timedelta(seconds=5)}}, {"total_timeout": 5}]
)
def test_total_timeout_stops_job_without_retry(harness, log_path, arguments):
    id = harness.submit(
        AirflowOperator(JobOperator, log_path=log_path, retries=3, retry_delay=0, **arguments)
    )
    harness.advance(5)
    assert (harness.get(id).state, harness.get(id).timeout_reason) == ("timed_out", "total_timeout")
    assert read_events(log_path) == ["trigger killed job-1", "operator killed job-1"]


def test_dagrun_timeout_with_total_timeout_is_rejected():
    with pytest.raises(InvalidArgument, match="pass only one"):
        build_echo("", total_timeout=5, dag={"dagrun_timeout": dt.timedelta(seconds=5)})


@pytest.mark.parametrize("dag", [{"on_failure_callback": handle_failure}, {"fail_fast": True}])
def test_unsupported_dag_setting_is_rejected_at_submit(harness, dag):
    with pytest.raises(InvalidArgument, match=next(iter(dag))):
        harness.submit(build_echo("", dag=dag))
