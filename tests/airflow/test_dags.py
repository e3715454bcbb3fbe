"""`submit_dag`: what a comparison with `dag.test()` does not cover."""

import datetime as dt
import sys

import pendulum
import pytest
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.providers.standard.operators.latest_only import LatestOnlyOperator
from airflow.sdk import (
    DAG,
    BaseNotifier,
    CronDataIntervalTimetable,
    CronPartitionTimetable,
    Param,
    Variable,
    dag,
    task,
    task_group,
)

from deferral import Client, Conflict, InvalidArgument
from deferral.airflow import check_dag, get_dag_schedule, submit_dag
from deferral.process import apps
from deferral.testing import Harness
from tests.airflow.jobs import JobOperator, read_events, record_event

DATE = dt.datetime(2030, 1, 2, tzinfo=dt.UTC)
MINUTE = dt.timedelta(minutes=1)


@task
def echo(value):
    return value


@task
def fail():
    raise ValueError("requested failure")


class FileNotifier(BaseNotifier):
    template_fields = ("message",)

    def __init__(self, log_path, message):
        super().__init__()
        self.log_path, self.message = log_path, message

    def notify(self, context):
        record_event(self.log_path, self.message)


def get_tasks(client, run):
    """Return the newest task that has each label."""
    return {task.task_id: task for task in client.tasks(run=run)}


def run_dag(harness, dag, **kwargs):
    run = submit_dag(harness, dag, **kwargs)
    harness.wait_for_run(run)
    return get_tasks(harness, run)


def get_states(tasks):
    return {label: task.state for label, task in tasks.items()}


def test_logical_date_identifies_run(harness):
    with DAG("dated") as dated:
        echo("{{ ds }} {{ run_id }}")
    run = submit_dag(harness, dated, logical_date=DATE)
    assert run == submit_dag(harness, dated, logical_date=DATE) == "dated@2030-01-02T00:00:00Z"
    assert run_dag(harness, dated, logical_date=DATE)["echo"].result == f"2030-01-02 {run}"
    assert submit_dag(harness, dated) != submit_dag(harness, dated)


def test_runs_in_one_process_share_no_state(harness, log_path):
    @task(on_success_callback=FileNotifier(log_path, "{{ params.name }}"))
    def append_name(names, params):
        names.append(params["name"])
        return names

    with DAG("isolated", params={"name": "default"}) as isolated:
        append_name([])
        append_name.override(task_id="mapped").expand(names=[[]])
    run_dag(harness, isolated, conf={"name": "first"})
    tasks = run_dag(harness, isolated)
    assert tasks["append_name"].result == tasks["mapped[0]"].result == ["default"]
    assert read_events(log_path) == ["first", "first", "default", "default"]


def test_mapped_xcom_is_not_rendered(harness):
    @task
    def create_templates():
        return ["{{ ds }}", ["{{ ds }}"]]

    with DAG("untrusted") as untrusted:
        echo.expand(value=create_templates())
    tasks = run_dag(harness, untrusted)
    assert [tasks["echo[0]"].result, tasks["echo[1]"].result] == ["{{ ds }}", ["{{ ds }}"]]


def test_default_args_and_retries_apply_to_each_instance(harness):
    @task
    def fail_first_try(value, ti):
        assert value == 1 or ti.try_number > 1
        return ti.try_number

    with DAG("retried", default_args={"retries": 1, "retry_delay": MINUTE}) as retried:
        echo(fail_first_try.expand(value=[1, 2]))
    assert run_dag(harness, retried)["echo"].result == [1, 2]


def test_dagrun_timeout_stops_jobs_then_runs_teardown_and_callback(harness, log_path):
    notifier = FileNotifier(log_path, "{{ dag_run.state.value }} {{ reason }}")
    with DAG("slow", dagrun_timeout=MINUTE, on_failure_callback=notifier) as slow:
        setup = EmptyOperator(task_id="setup")
        jobs = JobOperator.partial(task_id="job", log_path=log_path).expand(name=["a"])
        report = EmptyOperator(task_id="report", trigger_rule="none_skipped")
        setup >> jobs >> report >> EmptyOperator(task_id="teardown").as_teardown(setups=setup)
    run = submit_dag(harness, slow)
    assert harness.wait_for_run(run).state == "timed_out"
    tasks = get_tasks(harness, run)
    assert (tasks["report"].start_date, tasks["teardown"].state) == (None, "success")
    assert read_events(log_path) == ["trigger killed a-1", "operator killed a-1", "failed timed_out"]


def test_execution_timeout_applies_to_deferred_instance(harness, log_path):
    with DAG("limited") as limited:
        JobOperator.partial(task_id="job", log_path=log_path, execution_timeout=MINUTE).expand(
            trigger_kwargs=[{"seconds": 1}, {"seconds": 100}]
        )
    states = get_states(run_dag(harness, limited))
    assert states == {"job": "failed", "job[0]": "success", "job[1]": "timed_out"}


def test_clear_stops_instances_and_expands_again(harness, log_path):
    @task
    def list_names(ti):
        return ["a", "b"] if ti.try_number == 1 else ["c"]

    @task
    def list_job_ids(results):
        return [result["job_id"] for result in results]

    with DAG("cleared") as cleared:
        list_job_ids(JobOperator.partial(task_id="job", log_path=log_path).expand(name=list_names()).output)
    run = submit_dag(harness, cleared)
    harness.run()
    harness.clear(get_tasks(harness, run)["list_names"].id, downstream=True)
    harness.wait_for_run(run)
    assert {"operator killed a-1", "operator killed b-1"} <= set(read_events(log_path))
    assert get_tasks(harness, run)["list_job_ids"].result == ["c-1"]


@pytest.mark.parametrize(
    ("is_teardown", "expected_event"), [(False, "failure fail task_failure"), (True, "success echo success")]
)
def test_dag_callback_follows_leaf_tasks(harness, log_path, is_teardown, expected_event):
    def raise_error(context):
        raise ValueError("requested failure")

    with DAG(
        "notifying",
        on_success_callback=[raise_error, FileNotifier(log_path, "success {{ ti.task_id }} {{ reason }}")],
        on_failure_callback=FileNotifier(log_path, "failure {{ ti.task_id }} {{ reason }}"),
    ) as notifying:
        echo(1) >> (fail().as_teardown() if is_teardown else fail())
    assert run_dag(harness, notifying)["dag:callbacks"].state == "success"
    assert read_events(log_path) == [expected_event]


def test_blocked_teardown_calls_no_hook(harness, log_path):
    with DAG("blocked") as blocked:
        notifier = FileNotifier(log_path, "callback")
        JobOperator(
            task_id="teardown", log_path=log_path, on_failure_callback=notifier, retries=2
        ).as_teardown(setups=fail())
    teardown = run_dag(harness, blocked)["teardown"]
    assert (teardown.state, teardown.try_number, read_events(log_path)) == ("upstream_failed", 1, [])


def test_task_waits_for_indirect_setup(harness, log_path):
    with DAG("early") as early:
        setup = JobOperator(task_id="setup", log_path=log_path, trigger_kwargs={"seconds": 20}).as_setup()
        work = setup >> EmptyOperator(task_id="work")
        [work, EmptyOperator(task_id="other")] >> EmptyOperator(task_id="last", trigger_rule="one_success")
    tasks = run_dag(harness, early)
    assert tasks["last"].state == "success"
    assert tasks["last"].end_date >= tasks["setup"].end_date


@pytest.fixture
def _register_in_this_module(monkeypatch):
    """A DAG that a test builds belongs to the runner's main module, which under xdist has no file."""
    monkeypatch.setattr("deferral.airflow.dags.registry._find_importing_module", lambda: __name__)


@pytest.mark.usefixtures("_register_in_this_module")
def test_max_active_runs_rejects_another_run(url, log_path):
    with DAG("exclusive", max_active_runs=1) as exclusive:
        echo(1)
    with Client(url) as client:
        run = submit_dag(client, exclusive, logical_date=DATE)
        assert submit_dag(client, exclusive, logical_date=DATE) == run
        with pytest.raises(Conflict, match="max_active_runs=1"):
            submit_dag(client, exclusive)
        client.cancel_run(run)
        assert submit_dag(client, exclusive) != run


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"conf": {"limit": "many"}}, "conf does not match the params"),
        ({"conf": [1]}, "conf must be a dict"),
        ({"logical_date": dt.datetime(2030, 1, 1)}, "logical_date"),
        ({"logical_date": DATE - MINUTE}, 'outside the start_date and end_date of the task "echo"'),
    ],
)
def test_invalid_argument_is_rejected(harness, arguments, message):
    with DAG("validated", start_date=DATE, params={"limit": Param(1, type="integer")}) as validated:
        echo(1)
    with pytest.raises(InvalidArgument, match=message):
        submit_dag(harness, validated, **arguments)
    assert harness.runs() == []


def test_uncalled_dag_function_is_rejected(harness):
    with pytest.raises(InvalidArgument, match="call the @dag function"):
        submit_dag(harness, dag(lambda: None))


def test_branch_runs_in_external_interpreter(harness):
    @task.branch_external_python(python=sys.executable)
    def choose(names):
        return names[1]

    with DAG("external") as external:
        choose(echo.expand(value=["a", "b"])) >> [EmptyOperator(task_id="a"), EmptyOperator(task_id="b")]
    tasks = run_dag(harness, external)
    assert [tasks[label].state for label in ("choose", "a", "b")] == ["success", "skipped", "success"]


def test_scheduled_date_is_skipped_at_max_active_runs(harness, log_path):
    with DAG("overlapping", schedule=MINUTE, max_active_runs=2) as overlapping:
        JobOperator(task_id="job", log_path=log_path, trigger_kwargs={"seconds": 3600})
    harness.add_schedule(get_dag_schedule(overlapping))
    harness.resume_schedule("overlapping")
    harness.advance(4 * MINUTE)
    assert len(harness.runs()) == 2


def test_check_lists_every_unsupported_feature():
    @task
    def write_variable():
        Variable.set("name", "value")

    with DAG(
        "unsupported", schedule="@daily", start_date=DATE, catchup=True, fail_fast=True, max_active_tasks=1
    ) as unsupported:
        EmptyOperator(task_id="first", depends_on_past=True, pool_slots=2, executor_config={"image": "x"})
        write_variable()
        echo("{{ prev_start_date_success }}")
        JobOperator.partial(task_id="job", log_path="").expand_kwargs([{"retries": 1}])
    report = "\n".join(check_dag(unsupported))
    features = [
        "catchup",
        "fail_fast",
        "max_active_tasks",
        "depends_on_past",
        "pool_slots",
        "executor_config",
    ]
    assert [
        name
        for name in [*features, "prev_start_date_success", "Variable.set", "retries"]
        if name not in report
    ] == []


@pytest.mark.filterwarnings("ignore:.*Cyclic TaskGroup")
@pytest.mark.usefixtures("_register_in_this_module")
def test_dependency_that_reenters_mapped_group_is_refused():
    members = []

    @task_group
    def group(value):
        members.extend([echo(value), echo(value)])

    with DAG("reentrant") as reentrant:
        group.expand(value=[1])
        members[0] >> EmptyOperator(task_id="outside") >> members[1]
    [message] = check_dag(reentrant)
    assert "leaves a mapped task group and enters it again" in message


def test_dag_id_in_two_files_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for name in ("first_copy", "second_copy"):
        (path := tmp_path / f"{name}.py").write_text("from airflow.sdk import DAG\ndag = DAG('copied')")
        module = apps.load_app(apps.parse_app(str(path)))
    assert f'first_copy.py and {path} both define "copied"' in "\n".join(check_dag(module.dag))


@pytest.mark.parametrize(
    ("schedule", "expected_result"),
    [
        ("0 6 * * *", "2030-01-02T05:00:00+00:00 2030-01-02 None"),
        (CronDataIntervalTimetable("0 5 * * *", "UTC"), "2030-01-01T05:00:00+00:00 2030-01-02 None"),
        (
            CronPartitionTimetable("0 5 * * *", timezone="UTC", run_offset=-1, key_format="%d"),
            "2030-01-02T05:00:00+00:00 2030-01-02 01",
        ),
        (dt.timedelta(hours=6), "2030-01-02T05:00:00+00:00 2030-01-02 None"),
    ],
)
def test_schedule_is_paused_until_resumed(schedule, expected_result):
    with Harness(start=DATE - dt.timedelta(days=1)) as harness:
        start_date = pendulum.datetime(2029, 12, 1, tz="Europe/Paris")
        with DAG("nightly", schedule=schedule, start_date=start_date) as nightly:
            LatestOnlyOperator(task_id="latest") >> echo(
                "{{ ts }} {{ data_interval_end | ds }} {{ partition_key }}"
            )
        harness.add_schedule(get_dag_schedule(nightly))
        harness.advance(dt.timedelta(days=1))
        assert harness.runs() == []
        harness.resume_schedule("nightly")
        harness.advance(dt.timedelta(hours=4, minutes=59))
        harness.advance(2 * MINUTE, run=False)
        harness.run()
        assert get_tasks(harness, "nightly@2030-01-02T05:00:00Z")["echo"].result == expected_result
