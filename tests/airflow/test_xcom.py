import itertools

import pytest
import sqlalchemy
from airflow.providers.standard.operators.python import PythonOperator
from airflow.providers.standard.sensors.time_delta import WaitSensor
from cryptography.fernet import Fernet

from deferral import Client
from deferral.airflow import AirflowOperator
from deferral.model.clock import MAX_TIMESTAMP
from deferral.store import maintenance
from deferral.testing import Harness
from tests.airflow.jobs import JobOperator, read_events, record_event


class XComOperator(JobOperator):
    def __init__(self, *, pull_key, **kwargs):
        super().__init__(**kwargs)
        self.pull_key = pull_key

    def execute(self, context):
        ti = context["ti"]
        record_event(self.log_path, ti.xcom_pull(key="next_token", default="default"))
        ti.xcom_push("next_token", "page-2")
        ti.xcom_push("rows", "x" * 100_000)
        super().execute(context)

    def execute_complete(self, context, event):
        return context["ti"].xcom_pull(task_ids=self.task_id, key=self.pull_key)


def get_value():
    return 42


def push_return_value(ti):
    ti.xcom_push(key="return_value", value="pushed")


def push_text(ti, size=3):
    ti.xcom_push("text", "replaced")
    ti.xcom_push("text", "x" * size)


def push_in_first_try(ti):
    if ti.try_number == 1:
        ti.xcom_push("text", "stale")


def get_totals():
    return {"rows": 3}


def build_task(task_id, function=get_value, **kwargs):
    return AirflowOperator(PythonOperator, task_id=task_id, python_callable=function, **kwargs)


def build_reader(task_ids="writer", key="text", **kwargs):
    arguments = {"task_ids": task_ids, "key": key, "default": "default"}
    return build_task("reader", pull_xcom, op_kwargs={"arguments": arguments}, **kwargs)


def submit_chain(harness, *operators, **kwargs):
    for upstream, downstream in itertools.pairwise(operators):
        upstream >> downstream
    return harness.submit_many(operators, **kwargs)


def pull_xcom(ti, arguments):
    return ti.xcom_pull(**arguments)


def run_pull_task(harness, **arguments):
    upstream = AirflowOperator(PythonOperator, task_id="upstream", python_callable=get_value)
    downstream = AirflowOperator(
        PythonOperator, python_callable=pull_xcom, op_kwargs={"arguments": arguments}
    )
    upstream >> downstream
    submitted_ids = harness.submit_many([upstream, downstream])
    harness.run()
    return harness.get(submitted_ids[1])


def test_pushed_value_is_pulled_after_deferral(harness, log_path):
    id = harness.submit(AirflowOperator(XComOperator, log_path=log_path, pull_key="next_token"))
    harness.advance(100)
    assert harness.get(id).result == "page-2"


def test_push_of_oversized_value_reports_size_limit(harness):
    id = harness.submit(AirflowOperator(PythonOperator, python_callable=push_text, op_kwargs={"size": 2**24}))
    harness.run()
    assert 'the XCom "text": its size is over 16 MiB' in harness.get(id).error.message


def test_new_try_starts_without_xcom(harness, log_path):
    settings = {"execution_timeout": 5, "retries": 1, "retry_delay": 0}
    harness.submit(AirflowOperator(XComOperator, log_path=log_path, pull_key="rows", **settings))
    harness.advance(200)
    assert read_events(log_path)[::3] == ["default", "default"]


@pytest.mark.parametrize(
    ("arguments", "expected_result"),
    [
        ({"python_callable": push_return_value}, "pushed"),
        ({"python_callable": get_value, "do_xcom_push": False}, None),
    ],
)
def test_result_is_return_value_xcom(harness, arguments, expected_result):
    id = harness.submit(AirflowOperator(PythonOperator, **arguments))
    harness.run()
    assert (harness.get(id).state, harness.get(id).result) == ("success", expected_result)


@pytest.mark.parametrize(("task_ids", "expected_result"), [("upstream", 42), (["upstream"], [42])])
def test_pull_returns_upstream_result(harness, task_ids, expected_result):
    assert run_pull_task(harness, task_ids=task_ids).result == expected_result


@pytest.mark.parametrize(
    ("arguments", "expected_feature"),
    [
        ({"task_ids": "unrelated"}, 'The XCom of "unrelated"'),
        ({"task_ids": "upstream", "dag_id": "other"}, "XCom of another DAG"),
        ({"include_prior_dates": True}, "XCom of another DAG, run"),
    ],
)
def test_unsupported_pull_fails_with_feature_name(harness, arguments, expected_feature):
    error = run_pull_task(harness, **arguments).error
    assert error.type == "NeedsAirflow"
    assert error.message.startswith(expected_feature)


@pytest.mark.parametrize("run", [None, "nightly"])
def test_keyed_value_and_result_of_indirect_upstream_task_are_pulled(url, run):
    with Harness(url) as harness:
        *_, key_reader_id, result_reader_id = submit_chain(
            harness,
            build_task("writer", push_text, op_kwargs={"size": 2_000_000}),
            build_task("answer"),
            build_reader(),
            build_reader("answer", "return_value"),
            run=run,
        )
        harness.run()
        assert harness.get(key_reader_id).result == "x" * 2_000_000
        assert harness.get(result_reader_id).result == 42


def test_pull_reads_unrelated_task_of_own_run_only(harness):
    reader_ids = []
    for size in (1, 2):
        writer = build_task("writer", push_text, op_kwargs={"size": size})
        timer = AirflowOperator(WaitSensor, time_to_wait=1, deferrable=True)
        reader_ids.append(
            harness.submit_many([writer, timer, timer >> build_reader()], run=f"run-{size}")[-1]
        )
    harness.advance(60)
    assert [harness.get(id).result for id in reader_ids] == ["x", "xx"]


def test_pushed_value_survives_crash_after_push(harness):
    writer_id, reader_id = submit_chain(
        harness, build_task("writer", push_text), build_reader(trigger_rule="all_done")
    )
    harness.crash_at_checkpoint(writer_id)
    harness.run()
    assert (harness.get(writer_id).state, harness.get(reader_id).result) == ("failed", "replaced")


def test_value_from_before_clear_is_not_pulled(harness):
    writer_id, reader_id = submit_chain(harness, build_task("writer", push_in_first_try), build_reader())
    harness.run()
    assert harness.get(reader_id).result == "stale"
    harness.clear(writer_id, downstream=True)
    harness.run()
    assert harness.get(reader_id).result == "default"


def test_ambiguous_task_id_fails_pull(harness):
    *_, reader_id = submit_chain(
        harness, build_task("writer"), build_task("writer"), build_task("other"), build_reader()
    )
    harness.run()
    assert '2 tasks have the task_id "writer"' in harness.get(reader_id).error.message


def test_multiple_outputs_pushes_each_key(harness):
    writer = build_task("writer", get_totals, multiple_outputs=True)
    _, reader_id = submit_chain(harness, writer, build_reader(key="rows"))
    harness.run()
    assert harness.get(reader_id).result == 3


def test_task_end_event_pushes_keyed_values(harness, log_path):
    trigger_kwargs = {"end_event": "TaskSuccessEvent", "payload": 1}
    writer = AirflowOperator(JobOperator, task_id="writer", log_path=log_path, trigger_kwargs=trigger_kwargs)
    _, reader_id = submit_chain(harness, writer, build_reader(key="job_id"))
    harness.advance(100)
    assert harness.get(reader_id).result == "job-1"


def test_values_are_encrypted_reencrypted_and_pruned(url, monkeypatch):
    old_key, new_key = Fernet.generate_key().decode(), Fernet.generate_key().decode()
    database = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)

    def get_stored_values():
        with database.connect() as connection:
            return connection.exec_driver_sql("SELECT value FROM deferral_xcom").scalars().all()

    monkeypatch.setenv("DEFERRAL_ENCRYPTION_KEY", old_key)
    with Harness(url) as harness, Client(url) as client:
        _, reader_id = submit_chain(
            harness, build_task("writer", push_text, op_kwargs={"size": 20}), build_reader()
        )
        harness.run()
        [stored_value] = get_stored_values()
        assert "x" * 20 not in stored_value
        monkeypatch.setenv("DEFERRAL_ENCRYPTION_KEY", f"{new_key},{old_key}")
        list(maintenance.reencrypt_values(client._database))
        monkeypatch.setenv("DEFERRAL_ENCRYPTION_KEY", new_key)
        harness.clear(reader_id)
        harness.run()
        assert harness.get(reader_id).result == "x" * 20
        list(maintenance.prune_tasks(client._database, MAX_TIMESTAMP))
    assert get_stored_values() == []
