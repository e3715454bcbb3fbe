"""The real Snowflake connector against a fake Snowflake server."""

import math

import pytest
from sqlalchemy.exc import DBAPIError

from deferral import Client, InvalidArgument
from deferral.sql import SQLQueryOperator, connect
from deferral.sql.strategy import create_strategy
from tests.sql import app
from tests.sql.app import QueryOperator
from tests.sql.helpers import (
    assert_stopped_cleanly,
    cancel_task_and_wait,
    kill_step,
    parametrize_warehouses,
    start_query,
    wait_for_completion,
)
from tests.support.waiting import wait_until

pytestmark = parametrize_warehouses("snowflake")

EXPECTED_RESULT = {"columns": ["n"], "rows": [[1], [2], [3]]}


def build_deferrable_operator(sql, **kwargs):
    return QueryOperator(conn_id="snowflake", sql=sql, deferrable=True, poll_interval=0.05, **kwargs)


def start_deferred_query(engine, warehouse, marker, operator):
    id = start_query(engine, warehouse, marker, operator)
    wait_until(lambda: engine.get(id).state == "deferred")
    return id


def test_deferrable_query_defers_and_returns_rows(engine, warehouse, marker):
    id = start_deferred_query(
        engine, warehouse, marker, build_deferrable_operator(warehouse.build_infinite_query(marker))
    )
    [query] = warehouse.list_running_queries(marker)
    assert engine.get(id).notes["query_id"] == query.id

    query.status = "SUCCESS"

    task = wait_for_completion(engine, id)
    assert (task.state, task.result, query.cancel_count) == ("success", EXPECTED_RESULT, 0)
    assert warehouse.server.list_received_queries(marker) == [query]


def test_deferrable_statements_run_sequentially_and_error_includes_sql(engine, warehouse, marker):
    sql = [
        warehouse.build_infinite_query(marker),
        f"SELECT failing AS {marker}",
        f"SELECT unreachable AS {marker}",
    ]
    id = start_deferred_query(engine, warehouse, marker, build_deferrable_operator(sql))
    [first_query] = warehouse.server.list_received_queries(marker)

    first_query.status = "SUCCESS"

    task = wait_for_completion(engine, id)
    assert "Division by zero" in task.error.message
    assert f"[SQL: {sql[1]}]" in task.error.message
    assert [query.statement for query in warehouse.server.list_received_queries(marker)] == sql[:2]


def test_cancel_while_deferred_aborts_query(engine, warehouse, marker):
    id = start_deferred_query(
        engine, warehouse, marker, build_deferrable_operator(warehouse.build_infinite_query(marker))
    )

    task = cancel_task_and_wait(engine, id)

    assert [query.status for query in warehouse.server.list_received_queries(marker)] == ["ABORTED"]
    assert_stopped_cleanly(engine, task)
    assert "query_outcome" not in task.notes


@pytest.mark.slow
def test_clear_while_deferred_aborts_query_before_resubmitting(engine, warehouse, marker):
    id = start_deferred_query(
        engine, warehouse, marker, build_deferrable_operator(warehouse.build_infinite_query(marker))
    )

    engine.clear(id)

    wait_until(lambda: len(warehouse.server.list_received_queries(marker)) == 2)
    assert [query.status for query in warehouse.server.list_received_queries(marker)] == [
        "ABORTED",
        "RUNNING",
    ]
    cancel_task_and_wait(engine, id)


def test_execution_timeout_while_deferred_aborts_query(harness, warehouse, marker):
    sql = warehouse.build_infinite_query(marker)
    id = harness.submit(SQLQueryOperator(conn_id="snowflake", sql=sql, deferrable=True, execution_timeout=2))
    harness.run()
    assert harness.get(id).state == "deferred"
    assert warehouse.list_running_queries(marker)

    harness.advance(2)

    task = harness.get(id)
    assert not warehouse.list_running_queries(marker)
    assert_stopped_cleanly(harness, task, "timed_out")
    assert (task.timeout_reason, bool(task.end_date)) == ("execution_timeout", True)


@pytest.mark.slow
def test_triggerer_replacement_neither_cancels_nor_resubmits(services, sqlite_url, warehouse, marker):
    services.start_scheduler(sqlite_url, app=app.__name__)
    first_triggerer = services.start_triggerer(sqlite_url)
    with Client(sqlite_url) as client:
        id = start_deferred_query(
            client, warehouse, marker, build_deferrable_operator(warehouse.build_infinite_query(marker))
        )
        [query] = warehouse.list_running_queries(marker)
        wait_until(lambda: len(query.polling_session_ids) == 1)

        first_triggerer.stop()
        services.start_triggerer(sqlite_url)
        wait_until(lambda: len(query.polling_session_ids) == 2)
        query.status = "SUCCESS"

        assert wait_for_completion(client, id).result == EXPECTED_RESULT
    assert (warehouse.server.list_received_queries(marker), query.cancel_count) == ([query], 0)


@pytest.mark.parametrize("is_deferrable", [False, True])
def test_dropped_polls_are_retried_without_resubmitting_statement(engine, warehouse, marker, is_deferrable):
    sql = f"INSERT endless {marker}"
    id = start_query(
        engine,
        warehouse,
        marker,
        build_deferrable_operator(sql) if is_deferrable else QueryOperator(conn_id="snowflake", sql=sql),
    )
    [query] = warehouse.list_running_queries(marker)

    warehouse.server.drop_poll_count = 3
    wait_until(lambda: not warehouse.server.drop_poll_count)
    query.status = "SUCCESS"

    assert wait_for_completion(engine, id).state == "success"
    assert (warehouse.server.list_received_queries(marker), query.cancel_count) == ([query], 0)


def test_cancel_before_submit_response_aborts_query(engine, warehouse, marker):
    warehouse.server.can_respond.clear()
    id = start_query(
        engine, warehouse, marker, build_deferrable_operator(warehouse.build_infinite_query(marker))
    )

    engine.cancel(id)
    wait_until(lambda: engine.get(id).state == "aborting")
    warehouse.server.can_respond.set()

    assert_stopped_cleanly(engine, wait_for_completion(engine, id))
    assert not warehouse.list_running_queries(marker)


@pytest.mark.slow
def test_crash_before_query_id_is_saved_cancels_by_session(engine, warehouse, marker):
    warehouse.server.can_respond.clear()
    id = start_query(
        engine, warehouse, marker, build_deferrable_operator(warehouse.build_infinite_query(marker))
    )

    kill_step(engine, id)

    task = wait_for_completion(engine, id)
    warehouse.server.can_respond.set()
    assert not warehouse.list_running_queries(marker)
    assert (task.notes["remote_cancel"], "query_id" in task.notes) == ("confirmed", False)


def test_statement_timeout_is_remaining_time_plus_margin(harness, warehouse):
    harness.submit(SQLQueryOperator(conn_id="snowflake", sql="SELECT 1", execution_timeout=60))

    harness.run()

    assert warehouse.server.list_received_queries("SET STATEMENT_TIMEOUT_IN_SECONDS = 90")


@pytest.mark.parametrize(
    "statement", ["use schema s", "-- x\nBEGIN;", "CREATE OR REPLACE TEMP TABLE t (n int)"]
)
def test_deferrable_list_rejects_session_scoped_statement(warehouse, statement):
    with pytest.raises(InvalidArgument, match="each statement runs in a separate session"):
        build_deferrable_operator([statement, "SELECT 1"])


@pytest.mark.parametrize("stop_task", [cancel_task_and_wait, pytest.param(kill_step, marks=pytest.mark.slow)])
def test_stop_aborts_query_and_transaction(engine, warehouse, marker, stop_task):
    id = start_query(
        engine, warehouse, marker, QueryOperator(conn_id="snowflake", sql=f"INSERT endless {marker}")
    )
    [query] = warehouse.list_running_queries(marker)
    assert query.session in warehouse.server.sessions_in_transaction

    stop_task(engine, id)

    assert wait_for_completion(engine, id).notes["remote_cancel"] == "confirmed"
    assert query.status == "ABORTED"
    assert query.session not in warehouse.server.sessions_in_transaction


def test_session_is_logged_out_while_query_is_running(warehouse, marker):
    """The state of a stopped step that closes its connection before the cancel arrives."""
    with connect("snowflake") as connection:
        connection.connection.cursor().execute_async(warehouse.build_infinite_query(marker))

    assert [query.status for query in warehouse.server.list_received_queries(marker)] == ["ABORTING"]


def test_rejected_session_abort_raises_only_while_transaction_is_open(warehouse):
    strategy = create_strategy("snowflake", {"tag": "deferral-test", "session": 999_999, "query_id": None})
    warehouse.server.rejects_abort_session = True
    warehouse.server.sessions_in_transaction = {999_998, 999_999}

    with pytest.raises(DBAPIError, match="abort rejected"):
        strategy.cancel(force=True)
    warehouse.server.sessions_in_transaction.remove(999_999)
    assert strategy.cancel(force=True) is False
    strategy.close_control_connection()


@pytest.mark.parametrize("is_deferrable", [False, True])
def test_abort_detached_query_is_disabled_before_query(harness, warehouse, marker, is_deferrable):
    harness.submit(SQLQueryOperator(conn_id="snowflake", sql=f"SELECT {marker}", deferrable=is_deferrable))

    harness.run()

    [query] = warehouse.server.list_received_queries(marker)
    statements = [
        other_query.statement
        for other_query in warehouse.server.list_received_queries("")
        if other_query.session == query.session
    ]
    assert "ALTER SESSION SET ABORT_DETACHED_QUERY = FALSE" in statements[: statements.index(query.statement)]


@pytest.mark.parametrize("is_deferrable", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_transient_no_data_status_is_polled_again(engine, warehouse, is_deferrable):
    warehouse.server.empty_status_count = 2
    operator = QueryOperator(
        conn_id="snowflake", sql="SELECT n", deferrable=is_deferrable, poll_interval=0.05
    )

    assert wait_for_completion(engine, engine.submit(operator)).result == EXPECTED_RESULT
    assert warehouse.server.empty_status_count == 0


@pytest.mark.parametrize("is_deferrable", [False, True])
def test_permanent_no_data_status_fails_try_and_cancels_by_session(
    harness, warehouse, marker, monkeypatch, is_deferrable
):
    # The step polls in real time, whereas the trigger's error timeout elapses on the harness's clock.
    monkeypatch.setattr("deferral.sql.engines.snowflake.ERROR_TIMEOUT_SECONDS", 0.05)
    warehouse.server.empty_status_count = math.inf
    sql = warehouse.build_infinite_query(marker)
    id = harness.submit(
        SQLQueryOperator(conn_id="snowflake", sql=sql, deferrable=is_deferrable, poll_interval=200)
    )

    def advance_and_get_end_date():
        harness.advance(200)
        return harness.get(id).end_date

    # The trigger polls on a thread, and this timeout would be measured on the advancing clock.
    wait_until(advance_and_get_end_date, timeout=math.inf)

    task = harness.get(id)
    assert (task.state, task.notes["remote_cancel"]) == ("failed", "confirmed")
    assert "status NO_DATA" in task.error.message
    assert not warehouse.list_running_queries(marker)
