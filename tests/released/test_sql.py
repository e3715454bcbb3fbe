"""The release's deferred SQL tasks, resumed against a SQLite file and a fake Snowflake server."""

import contextlib
import sqlite3

import pytest

from tests.released.databases import VARIANTS, get_task, restore_database
from tests.sql.warehouses import snowflake
from tests.support.waiting import wait_until

HOUR_SECONDS, DAY_SECONDS = 3600, 86_400


@pytest.fixture(params=VARIANTS)
def database(request):
    return restore_database("sql", request)


@pytest.fixture
def server(tmp_path, monkeypatch):
    profile_path = tmp_path / "connections.toml"
    profile_path.touch(mode=0o600)
    profile_path.write_text(snowflake.CONNECTION_PROFILE)
    with snowflake.Snowflake() as server:
        environment = snowflake.OFFLINE_ENVIRONMENT | {
            "SNOWFLAKE_HOME": str(tmp_path),
            "DEFERRAL_CONN_SNOWFLAKE": server.url,
            "DEFERRAL_CONN_ORDERS": f"sqlite:///{tmp_path}/orders.db",
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def query(database, server):
    """The query that was running at the time of the dump, recreated on the fake server."""
    query_id = database.expected_snapshot["task query"]["notes"]["query_id"]
    server.queries[query_id] = snowflake.Query("SELECT endless", session=0, status="RUNNING", id=query_id)
    return server.queries[query_id]


@pytest.fixture
def harness(database, query):
    execute_orders_statement("CREATE TABLE orders (amount)")
    with database.create_harness() as harness:
        yield harness


def execute_orders_statement(statement):
    with contextlib.closing(sqlite3.connect("orders.db", autocommit=True)) as connection:
        connection.execute(statement)


def test_upgrade_preserves_every_task_history_row_and_log_line(database):
    database.assert_snapshot_unchanged()


def test_sensor_and_query_resume_without_resubmitting_statement(harness, server, query):
    execute_orders_statement("INSERT INTO orders VALUES (42)")
    query.status = "SUCCESS"

    def run_and_check_final():
        harness.run()  # `run` does not wait for the trigger's network I/O.
        return get_task(harness, "query").state.is_final

    wait_until(run_and_check_final)
    harness.advance(HOUR_SECONDS)

    sensor_task, query_task = get_task(harness, "sensor"), get_task(harness, "query")
    assert (sensor_task.state, sensor_task.result) == ("success", 42)
    assert (query_task.state, query_task.result) == ("success", {"columns": ["n"], "rows": [[1], [2], [3]]})
    assert (
        server.list_received_queries("first"),
        server.list_received_queries("endless"),
        query.cancel_count,
    ) == ([], [query], 0)


def test_deadlines_stop_sensor_and_cancel_query(harness, query):
    harness.advance(DAY_SECONDS, run=False)
    harness.run()

    outcomes = [(task.state, task.timeout_reason, task.cleanup_incomplete) for task in harness.tasks()]
    assert outcomes == [("timed_out", "sensor_timeout", False), ("timed_out", "execution_timeout", False)]
    assert query.status == "ABORTED"


def test_cancel_stops_query_through_saved_handle(harness, query):
    for task in harness.tasks():
        harness.cancel(task.id)
    harness.run()

    assert [(task.state, task.cleanup_incomplete) for task in harness.tasks()] == [("aborted", False)] * 2
    assert query.status == "ABORTED"
