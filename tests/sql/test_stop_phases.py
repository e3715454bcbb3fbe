"""A stop takes effect in every phase of a step: connecting, queued, between statements or fetching."""

import pytest

from tests.sql.app import (
    AsyncQueryOperator,
    ConnectOperator,
    QueryOperator,
    StopWaitingOperator,
    StreamingOperator,
    ThreadedQueryOperator,
)
from tests.sql.helpers import (
    assert_stopped_cleanly,
    cancel_task_and_wait,
    kill_step,
    parametrize_warehouses,
    start_query,
    wait_for_completion,
    wait_for_note,
)
from tests.support.waiting import WAIT_TIMEOUT_SECONDS

pytestmark = pytest.mark.slow


@parametrize_warehouses("unresponsive")
def test_stop_while_connecting(engine, warehouse):
    id = engine.submit(QueryOperator(conn_id="unresponsive", sql="SELECT 1"))
    warehouse.server.settimeout(WAIT_TIMEOUT_SECONDS)
    with warehouse.server.accept()[0]:
        task = cancel_task_and_wait(engine, id)

    assert (task.state, task.cleanup_incomplete) == ("aborted", False)
    assert "Traceback" not in engine.logs(id)


@parametrize_warehouses("postgresql")
@pytest.mark.parametrize("first_sql", [None, "SELECT 1"], ids=["before_connecting", "between_statements"])
def test_no_statement_is_sent_after_stop(engine, warehouse, marker, first_sql):
    id = engine.submit(
        StopWaitingOperator(conn_id="postgresql", first_sql=first_sql, second_sql=f"CREATE TABLE {marker} ()")
    )
    wait_for_note(engine, id, "is_waiting")

    assert cancel_task_and_wait(engine, id).state == "aborted"
    assert warehouse.execute_sql(f"SELECT to_regclass('{marker}')") == [(None,)]


@parametrize_warehouses("postgresql")
def test_shielded_statements_complete_after_stop(engine, warehouse, marker):
    second_sql = f"CREATE TABLE {marker} ()"
    id = engine.submit(
        StopWaitingOperator(
            conn_id="postgresql", first_sql="SELECT 1", second_sql=second_sql, is_shielded=True
        )
    )
    wait_for_note(engine, id, "is_waiting")

    assert cancel_task_and_wait(engine, id).notes["query_outcome"] == "committed"
    assert warehouse.execute_sql(f"SELECT to_regclass('{marker}')") == [(marker,)]


@parametrize_warehouses("postgresql")
def test_stop_rolls_back_earlier_statements_and_skips_later_statements(engine, warehouse, marker):
    warehouse.execute_sql(f"CREATE SEQUENCE s{marker[1:]}")
    sql = [
        f"CREATE TABLE t{marker[1:]} ()",
        warehouse.build_infinite_query(marker),
        f"SELECT nextval('s{marker[1:]}')",
    ]
    id = start_query(engine, warehouse, marker, QueryOperator(conn_id="postgresql", sql=sql))

    cancel_task_and_wait(engine, id)

    assert warehouse.execute_sql(f"SELECT to_regclass('t{marker[1:]}'), is_called FROM s{marker[1:]}") == [
        (None, False)
    ]


@parametrize_warehouses("single_connection_pool")
def test_stop_while_queued_in_pooler(engine, warehouse, marker):
    running_id = start_query(
        engine,
        warehouse,
        marker,
        QueryOperator(conn_id="single_connection_pool", sql=warehouse.build_infinite_query(marker)),
    )
    queued_id = engine.submit(
        QueryOperator(conn_id="single_connection_pool", sql=f"CREATE TABLE t{marker[1:]} ()")
    )
    wait_for_note(engine, queued_id, "pid")

    assert cancel_task_and_wait(engine, queued_id).state == "aborted"
    assert warehouse.list_running_queries(marker)
    cancel_task_and_wait(engine, running_id)
    verification_id = engine.submit(
        QueryOperator(conn_id="single_connection_pool", sql=f"SELECT to_regclass('t{marker[1:]}')")
    )
    assert wait_for_completion(engine, verification_id).result["rows"] == [[None]]


@parametrize_warehouses("postgresql", "mariadb")
def test_stop_while_waiting_for_lock(engine, warehouse, marker):
    warehouse.execute_sql(f"CREATE TABLE {marker} (n int PRIMARY KEY)")
    with warehouse.direct_engine.connect() as locking_connection:
        locking_connection.exec_driver_sql("BEGIN")
        locking_connection.exec_driver_sql(f"INSERT INTO {marker} VALUES (1)")
        operator = QueryOperator(conn_id=warehouse.conn_id, sql=f"INSERT INTO {marker} VALUES (1)")
        task = cancel_task_and_wait(engine, start_query(engine, warehouse, marker, operator))
        assert not warehouse.list_running_queries(marker)
        locking_connection.exec_driver_sql("ROLLBACK")

    assert_stopped_cleanly(engine, task)
    assert warehouse.execute_sql(f"SELECT n FROM {marker}") == []


@parametrize_warehouses("postgresql", "mariadb", "impala", "sqlite", "duckdb", slow=["pgbouncer", "redshift"])
@pytest.mark.parametrize("is_blocking", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_stop_while_fetching_returns_no_rows(engine, warehouse, marker, is_blocking):
    """The result is unbounded, so receiving the first batch also proves that rows are streamed."""
    id = engine.submit(
        StreamingOperator(
            conn_id=warehouse.conn_id, sql=warehouse.build_unbounded_query(marker), is_blocking=is_blocking
        )
    )
    wait_for_note(engine, id, "is_fetching")

    assert_stopped_cleanly(engine, cancel_task_and_wait(engine, id))
    if hasattr(warehouse, "list_running_queries"):
        assert not warehouse.list_running_queries(marker)


@parametrize_warehouses("postgresql")
@pytest.mark.parametrize(
    "method", ["driver", "suppress_errors", pytest.param("pandas", marks=pytest.mark.slow)]
)
def test_query_through_connect_is_cancelled(engine, warehouse, marker, method):
    id = start_query(
        engine,
        warehouse,
        marker,
        ConnectOperator(conn_id="postgresql", sql=warehouse.build_infinite_query(marker), method=method),
    )

    task = cancel_task_and_wait(engine, id)

    assert not warehouse.list_running_queries(marker)
    assert_stopped_cleanly(engine, task)


@parametrize_warehouses("postgresql", "pgbouncer")
def test_orphaned_fetch_without_tag_comment_is_cancelled(engine, warehouse):
    operator = ConnectOperator(conn_id=warehouse.conn_id, sql="SELECT pg_sleep(600)", method="server_cursor")
    id = start_query(engine, warehouse, "FETCH FORWARD", operator)

    kill_step(engine, id)

    wait_for_completion(engine, id)
    assert not warehouse.list_running_queries("FETCH FORWARD")


@parametrize_warehouses("pgbouncer")
def test_orphaned_autocommit_query_is_cancelled_behind_pooler(engine, warehouse, marker):
    operator = QueryOperator(conn_id="pgbouncer", sql=warehouse.build_infinite_query(marker), autocommit=True)
    id = start_query(engine, warehouse, marker, operator)

    kill_step(engine, id)

    wait_for_completion(engine, id)
    assert not warehouse.list_running_queries(marker)


@parametrize_warehouses("postgresql")
def test_cleanup_hook_can_query_after_stop(engine, warehouse, marker):
    cleanup_sql = f"CREATE TABLE t{marker[1:]} ()"
    operator = ConnectOperator(
        conn_id="postgresql",
        sql=warehouse.build_infinite_query(marker),
        method="driver",
        cleanup_sql=cleanup_sql,
    )

    cancel_task_and_wait(engine, start_query(engine, warehouse, marker, operator))

    assert warehouse.execute_sql(f"SELECT to_regclass('t{marker[1:]}')") != [(None,)]


@parametrize_warehouses("postgresql")
@pytest.mark.parametrize("cls", [ThreadedQueryOperator, AsyncQueryOperator])
def test_query_on_thread_of_async_step_is_cancelled(engine, warehouse, marker, cls):
    id = start_query(
        engine,
        warehouse,
        marker,
        cls(conn_id="postgresql", sql=warehouse.build_infinite_query(marker)),
    )

    task = cancel_task_and_wait(engine, id)

    assert not warehouse.list_running_queries(marker)
    assert_stopped_cleanly(engine, task)
