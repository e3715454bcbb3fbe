"""Invalid input raises a specific error and stores nothing. An error in one task does not affect others."""

import datetime as dt
import sqlite3
import sys

import pytest
import sqlalchemy

from deferral import (
    BaseOperator,
    Client,
    DeferralError,
    InvalidArgument,
    SetupError,
    TaskNotFound,
    UnloadableClass,
    UnstorableValue,
)
from tests.harness.operators import JobOperator, NeverFiringTrigger, OneStepOperator, calls, run_task


class MissingSuperInitOperator(BaseOperator):
    def __init__(self):
        pass


@pytest.mark.parametrize(
    ("operator", "error_class", "expected_message"),
    [
        (
            OneStepOperator(result=[object()]),
            UnstorableValue,
            r"arguments of OneStepOperator\['result'\]\[0\]",
        ),
        (OneStepOperator(result="x" * 2**20), UnstorableValue, "over 1 MiB"),
        (MissingSuperInitOperator(), InvalidArgument, r"must call super\(\).__init__"),
        (OneStepOperator, InvalidArgument, "OneStepOperator"),
    ],
    ids=["unstorable", "oversized", "missing_super_init", "class_object"],
)
def test_invalid_operator_rejects_entire_batch(harness, operator, error_class, expected_message):
    with pytest.raises(error_class, match=expected_message):
        harness.submit_many([OneStepOperator(), operator], run="monday")
    assert harness.tasks() == []
    assert len(harness.submit_many([OneStepOperator()], run="monday")) == 1


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"start_at": dt.datetime(2030, 1, 1)}, "start_at has no time zone"),
        ({"key": ""}, "key"),
        ({"key": "nul\0"}, "key"),
        ({"upstream": ["1st"]}, "1st"),
    ],
)
def test_invalid_submit_option_is_rejected(harness, options, expected_message):
    with pytest.raises(DeferralError, match=expected_message):
        harness.submit(OneStepOperator(), **options)
    assert harness.tasks() == []


@pytest.mark.parametrize("id", [999, 2**70])
def test_unknown_id_raises_task_not_found_in_every_method(harness, id):
    methods = [harness.get, harness.wait, harness.history, harness.logs, harness.cancel, harness.clear]
    for method in [*methods, lambda id: harness.signal(id, "go")]:
        with pytest.raises(TaskNotFound, match=str(id)):
            method(id)


def test_unknown_state_error_lists_valid_states(harness):
    with pytest.raises(ValueError, match=r"sucess.*success"):
        harness.tasks(state="sucess")


class MisspelledMethodOperator(JobOperator):
    def execute(self, context):
        self.defer(trigger=NeverFiringTrigger(), method_name="colect_result")


class UnstorableResultOperator(BaseOperator):
    def execute(self, context):
        return {"connection": object()}


class OversizedResultOperator(BaseOperator):
    def execute(self, context):
        return "x" * 2**24


class MissingExecuteOperator(BaseOperator):
    pass


class ExitingOperator(BaseOperator):
    def execute(self, context):
        sys.exit(3)


class RebuildFailureOperator(BaseOperator):
    def __init__(self):
        super().__init__()
        if "constructed" in calls:
            raise OSError("no such configuration")
        calls.append("constructed")


@pytest.mark.parametrize(
    ("operator_class", "expected_message"),
    [
        (MisspelledMethodOperator, 'did you mean "collect_result"'),
        (UnstorableResultOperator, "['connection']"),
        (OversizedResultOperator, "16 MiB"),
        (ExitingOperator, "3"),
        (RebuildFailureOperator, "no such configuration"),
        (MissingExecuteOperator, "must define execute"),
    ],
)
def test_task_error_does_not_affect_other_tasks(harness, operator_class, expected_message):
    failing_id = harness.submit(operator_class())
    assert run_task(harness, OneStepOperator()).state == "success"
    task = harness.get(failing_id)
    assert task.state == "failed" and expected_message in task.error.message


def test_client_rejects_locally_defined_class(url):
    class LocalOperator(BaseOperator):
        pass

    with Client(url) as client:
        with pytest.raises(UnloadableClass, match="move it to the top level"):
            client.submit(LocalOperator())
        assert client.tasks() == []


def get_setup_error_message(url):
    with pytest.raises(SetupError) as exc_info, Client(url) as client:
        client.counts()
    return str(exc_info.value)


@pytest.mark.parametrize("invalid_url", ["not a url", "oracle://ann:hunter2@127.0.0.1/app", "sqlite://"])
def test_invalid_url_error_includes_example_and_omits_password(invalid_url):
    message = get_setup_error_message(invalid_url)
    assert "sqlite:///" in message and "hunter2" not in message


def test_missing_driver_error_names_extra(postgres, services):
    source_code = "import sys, deferral; sys.modules['psycopg'] = None; deferral.Client(sys.argv[1])"
    process = services.start_python("-c", source_code, postgres.get_url())
    assert process.wait() == 1
    assert process.output.endswith('install the "postgres" extra\n')


def test_non_database_file_is_rejected_and_unmodified(tmp_path):
    (path := tmp_path / "orders.csv").write_text(text := "id,total\n" * 200)
    assert "orders.csv" in get_setup_error_message(f"sqlite:///{path}")
    assert path.read_text() == text


def test_missing_directory_error_includes_path(tmp_path):
    assert "missing_directory" in get_setup_error_message(f"sqlite:///{tmp_path}/missing_directory/engine.db")


def test_missing_schema_error_names_upgrade_command(tmp_path):
    sqlite3.connect(tmp_path / "empty.db").close()
    assert "deferral db upgrade" in get_setup_error_message(f"sqlite:///{tmp_path}/empty.db")


def test_unknown_schema_revision_is_rejected(url):
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    [version_table] = [
        name for name in sqlalchemy.inspect(engine).get_table_names() if name.endswith("version")
    ]
    with engine.begin() as connection:
        connection.exec_driver_sql(f"UPDATE {version_table} SET version_num = '9999'")
    assert "9999" in get_setup_error_message(url)
