"""The real impyla driver against a fake Impala server."""

import datetime as dt
from decimal import Decimal
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import pendulum
import pytest
from impala._thrift_gen.TCLIService.ttypes import TOperationState
from impala.error import ProgrammingError
from sqlalchemy import text

from deferral import Engine
from deferral.sql import SQLQueryOperator, connect
from tests.sql.app import QueryOperator
from tests.sql.helpers import (
    assert_stopped_cleanly,
    cancel_task_and_wait,
    parametrize_warehouses,
    start_query,
    wait_for_completion,
)
from tests.support.servers import Postgres
from tests.support.waiting import wait_until

pytestmark = parametrize_warehouses("impala")


@pytest.mark.parametrize("query_keyword", ["queued", "endless", "empty_fetch"])
def test_query_is_cancelled_on_step_connection(engine, warehouse, marker, query_keyword):
    server = warehouse.server
    id = start_query(
        engine, warehouse, marker, QueryOperator(conn_id="impala", sql=f"SELECT {query_keyword} AS {marker}")
    )
    [operation] = server.list_received_queries(marker)
    wait_until(lambda: query_keyword != "empty_fetch" or operation.fetch_count > 1)

    assert_stopped_cleanly(engine, cancel_task_and_wait(engine, id))
    assert operation.cancel_connection_id == operation.connection_id == server.connection_count
    assert operation.session not in server.sessions


@pytest.mark.slow
def test_stop_does_not_interrupt_fetch_in_progress(engine, warehouse, marker):
    server = warehouse.server
    server.can_fetch_return.clear()
    id = start_query(
        engine,
        warehouse,
        marker,
        QueryOperator(conn_id="impala", sql=warehouse.build_unbounded_query(marker)),
    )
    [operation] = server.list_received_queries(marker)
    wait_until(lambda: operation.fetch_count)

    engine.cancel(id)
    with pytest.raises(TimeoutError):
        engine.wait(id, 2)
    server.can_fetch_return.set()

    assert_stopped_cleanly(engine, wait_for_completion(engine, id))
    assert (operation.fetch_count, operation.cancel_connection_id) == (1, operation.connection_id)
    assert server.connection_count == operation.connection_id


def test_empty_fetch_response_does_not_end_result(engine, warehouse):
    task = wait_for_completion(engine, engine.submit(QueryOperator(conn_id="impala", sql="SELECT n")))

    assert task.result == {"columns": ["n"], "rows": [[1], [2], [3]]}


def test_statements_share_one_session_that_is_closed(engine, warehouse, marker):
    wait_for_completion(
        engine, engine.submit(QueryOperator(conn_id="impala", sql=[f"SET {marker}=1", f"SELECT {marker}"]))
    )

    set_query, query = warehouse.server.list_received_queries(marker)
    assert set_query.session == query.session
    assert query.session not in warehouse.server.sessions


def test_parameter_is_escaped_and_literal_colon_is_preserved(engine, warehouse, marker):
    sql = f"SELECT {marker}(:name, 'HH:mm', 5 % 2)"

    wait_for_completion(
        engine, engine.submit(QueryOperator(conn_id="impala", sql=sql, parameters={"name": "O'Neil"}))
    )

    assert (
        warehouse.server.list_received_queries(marker)[0].statement
        == f"SELECT {marker}('O\\'Neil', 'HH:mm', 5 % 2)"
    )


@pytest.mark.parametrize("scheme", ["impala", "impala4"])
@pytest.mark.parametrize("literal", [r"'it\'s :value'", r'"5\" :value"'])
def test_placeholder_after_escaped_quote_is_literal_text(
    harness, warehouse, marker, monkeypatch, scheme, literal
):
    monkeypatch.setenv("DEFERRAL_CONN_IMPALA", warehouse.url.replace("impala", scheme, 1))
    sql = f"SELECT {marker}({literal}, :value, {literal})"

    harness.submit(SQLQueryOperator(conn_id="impala", sql=sql, parameters={"value": "v"}))
    harness.run()

    assert (
        warehouse.server.list_received_queries(marker)[0].statement
        == f"SELECT {marker}({literal}, 'v', {literal})"
    )


def get_sent_literal(warehouse, marker, value):
    with connect("impala") as connection:
        connection.execute(text(f"SELECT {marker}(5-:value)"), {"value": value}).all()
    return (
        warehouse.server.list_received_queries(marker)[0]
        .statement.removeprefix(f"SELECT {marker}(5-")
        .removesuffix(")")
    )


@pytest.mark.parametrize(
    ("value", "literal"),
    [
        (UUID(int=1), "'00000000-0000-0000-0000-000000000001'"),
        (dt.time(10, 30), "'10:30:00'"),
        (Path("/data/o'neil"), r"'/data/o\'neil'"),
        (dt.datetime(2026, 1, 31, 10, 30), "'2026-01-31 10:30:00'"),
        ("\\' \" \n\r %s %(value)s :value ? é\\", r"""'\\\' \" \n\r %s %(value)s :value ? é\\'"""),
        (dt.datetime(2026, 1, 31, 0, 30, tzinfo=ZoneInfo("Europe/Berlin")), "'2026-01-30 23:30:00'"),
        (pendulum.datetime(2026, 7, 1, 10, 30, 0, 5, tz="Asia/Kolkata"), "'2026-07-01 05:00:00.000005'"),
        (None, "NULL"),
        (True, "True"),
        (3, "3"),
        (-3, " -3"),
        (-0.5, " -0.5"),
        (Decimal("1E-7"), "0.0000001"),
        (float("nan"), "CAST('nan' AS DOUBLE)"),
        (float("-inf"), "CAST('-inf' AS DOUBLE)"),
    ],
)
def test_parameter_is_sent_as_one_literal(warehouse, marker, value, literal):
    assert get_sent_literal(warehouse, marker, value) == literal


@pytest.mark.parametrize("value", [b"x", dt.timedelta(1), {"a": 1}, [1], Decimal("NaN")])
def test_unsupported_parameter_type_is_rejected_before_sending(engine, warehouse, marker, value):
    operator = QueryOperator(conn_id="impala", sql=f"SELECT {marker}(:value)", parameters={"value": value})

    task = wait_for_completion(engine, engine.submit(operator))

    assert task.state == "failed"
    assert f"no literal for parameter 'value', of type {type(value).__name__}" in task.error.message
    assert not warehouse.server.list_received_queries(marker)


def test_raw_cursor_validates_positional_parameters(warehouse, marker):
    with connect("impala") as connection:
        cursor = connection.connection.cursor()
        cursor.execute(f"SELECT {marker}(?)", [dt.time(10, 30)])
        with pytest.raises(ProgrammingError, match="parameter 2, of type bytes"):
            cursor.execute(f"SELECT {marker}(?, ?)", [1, b"x"])

    assert [operation.statement for operation in warehouse.server.list_received_queries(marker)] == [
        f"SELECT {marker}('10:30:00')"
    ]


def test_percent_sign_is_not_doubled_without_parameters(warehouse, marker):
    sql = f"SELECT {marker}('5% %%')"

    with connect("impala") as connection:
        connection.execute(text(sql)).all()
        connection.exec_driver_sql(sql).all()

    assert [operation.statement for operation in warehouse.server.list_received_queries(marker)] == [sql, sql]


def test_error_message_includes_sql(engine, warehouse):
    task = wait_for_completion(
        engine, engine.submit(QueryOperator(conn_id="impala", sql=["SELECT n", "SELECT failing"]))
    )

    assert "Memory limit exceeded" in task.error.message
    assert "[SQL: SELECT failing]" in task.error.message


def test_externally_cancelled_query_fails_task(engine, warehouse, marker):
    id = start_query(
        engine, warehouse, marker, QueryOperator(conn_id="impala", sql=f"INSERT endless {marker}")
    )

    warehouse.server.list_received_queries(marker)[0].state = TOperationState.CANCELED_STATE

    assert "cancelled on the server" in wait_for_completion(engine, id).error.message


def test_dropped_poll_is_retried_without_resubmitting_statement(engine, warehouse, marker):
    server = warehouse.server
    id = start_query(
        engine, warehouse, marker, QueryOperator(conn_id="impala", sql=f"INSERT endless {marker}")
    )

    server.drop_poll_count = 1
    wait_until(lambda: not server.drop_poll_count)
    server.list_received_queries(marker)[0].state = TOperationState.FINISHED_STATE

    assert wait_for_completion(engine, id).state == "success"
    assert len(server.list_received_queries(marker)) == 1


@pytest.mark.slow
def test_query_continues_and_times_out_during_store_outage(warehouse, marker):
    with Postgres() as store, Engine(store.create_database()) as engine:
        # Starts a slot, so that slot startup does not count against execution_timeout.
        wait_for_completion(engine, engine.submit(QueryOperator(conn_id="impala", sql="SELECT n")))
        operator = QueryOperator(
            conn_id="impala", sql=warehouse.build_infinite_query(marker), execution_timeout=12
        )
        id = start_query(engine, warehouse, marker, operator)
        [operation] = warehouse.server.list_received_queries(marker)

        store.stop()
        poll_count = operation.poll_count
        wait_until(lambda: operation.poll_count > poll_count + 5)
        assert warehouse.list_running_queries(marker)
        wait_until(lambda: operation.cancel_connection_id)
        store.start()

        task = wait_for_completion(engine, id)
    assert (task.state, task.timeout_reason) == ("timed_out", "execution_timeout")
