"""Every type of stop terminates the query, as verified in the warehouse's process list."""

import os
import signal

import psutil
import pytest

from deferral import Client
from deferral.sql import SQLSensor
from tests.sql import app
from tests.sql.app import QueryOperator, RetrySqlOperator
from tests.sql.helpers import (
    assert_stopped_cleanly,
    cancel_task_and_wait,
    kill_step,
    parametrize_warehouses,
    run_until_timeout,
    start_query,
    wait_for_completion,
    wait_for_note,
)
from tests.support.waiting import wait_until

REAL_CONN_IDS = ("postgresql", "pgbouncer", "mariadb")


@parametrize_warehouses(
    *REAL_CONN_IDS, "single_connection_pool", "default_role", "redshift", "impala", "snowflake", "customdb"
)
def test_cancel_terminates_query(engine, warehouse, marker):
    id = start_query(
        engine,
        warehouse,
        marker,
        QueryOperator(conn_id=warehouse.conn_id, sql=warehouse.build_infinite_query(marker)),
    )

    task = cancel_task_and_wait(engine, id)

    assert not warehouse.list_running_queries(marker)
    assert_stopped_cleanly(engine, task)


@parametrize_warehouses(*REAL_CONN_IDS)
def test_clear_terminates_query_before_new_try_starts(engine, warehouse, marker):
    operator = RetrySqlOperator(
        conn_id=warehouse.conn_id,
        sql=warehouse.build_infinite_query(marker),
        retry_sql=warehouse.build_process_list_query(marker),
    )
    id = start_query(engine, warehouse, marker, operator)

    engine.clear(id)

    task = wait_for_completion(engine, id)
    assert (task.state, task.try_number, task.result["rows"]) == ("success", 2, [])


@parametrize_warehouses(*REAL_CONN_IDS, slow=["redshift", "impala", "snowflake"])
def test_execution_timeout_terminates_query(engine, warehouse, marker):
    def build_operator(timeout):
        return QueryOperator(
            conn_id=warehouse.conn_id, sql=warehouse.build_infinite_query(marker), execution_timeout=timeout
        )

    task = run_until_timeout(engine, warehouse, marker, build_operator)

    assert not warehouse.list_running_queries(marker)
    assert_stopped_cleanly(engine, task, "timed_out")
    assert task.timeout_reason == "execution_timeout"


@parametrize_warehouses("postgresql")
def test_sensor_timeout_terminates_poke_query(engine, warehouse, marker):
    def build_sensor(timeout):
        return SQLSensor(
            conn_id=warehouse.conn_id, sql=warehouse.build_infinite_query(marker), timeout=timeout
        )

    task = run_until_timeout(engine, warehouse, marker, build_sensor)

    assert not warehouse.list_running_queries(marker)
    assert (task.state, task.timeout_reason) == ("timed_out", "sensor_timeout")


@parametrize_warehouses(
    *REAL_CONN_IDS,
    "single_connection_pool",
    "default_role",
    "redshift",
    "impala",
    "customdb",
    slow=["snowflake"],
)
def test_query_of_killed_step_is_terminated_by_another_process(engine, warehouse, marker):
    id = start_query(
        engine,
        warehouse,
        marker,
        QueryOperator(conn_id=warehouse.conn_id, sql=warehouse.build_infinite_query(marker)),
    )

    kill_step(engine, id)

    task = wait_for_completion(engine, id)
    assert not warehouse.list_running_queries(marker)
    assert (task.state, task.stop_reason, task.cleanup_incomplete) == ("failed", "orphaned", False)
    assert task.notes["remote_cancel"] == "confirmed"


@parametrize_warehouses(*REAL_CONN_IDS)
def test_transaction_of_killed_step_is_rolled_back_before_retry(engine, warehouse, marker):
    warehouse.execute_sql(f"CREATE TABLE t_{marker} (n int)")
    operator = RetrySqlOperator(
        conn_id=warehouse.conn_id,
        sql=[f"INSERT INTO t_{marker} VALUES (1)", warehouse.build_infinite_query(f"{marker}_slow")],
        retry_sql=[
            f"INSERT INTO t_{marker} VALUES (2)",
            warehouse.build_process_list_query(f"{marker}_slow"),
        ],
        retries=1,
        retry_delay=0,
    )
    id = start_query(engine, warehouse, f"{marker}_slow", operator)

    kill_step(engine, id)

    task = wait_for_completion(engine, id)
    assert (task.state, task.try_number, task.result["rows"]) == ("success", 2, [])
    assert warehouse.execute_sql(f"SELECT n FROM t_{marker}") == [(2,)]
    assert "query_outcome" not in task.notes


@parametrize_warehouses("postgresql")
def test_statement_completed_after_last_observation_reports_unknown_outcome(engine, warehouse, marker):
    warehouse.execute_sql(f"CREATE TABLE t_{marker} (n int)")
    insert_sql = f"INSERT INTO t_{marker} VALUES (1)"
    with warehouse.direct_engine.connect() as locking_connection:
        locking_connection.exec_driver_sql(f"BEGIN; LOCK t_{marker}")
        id = start_query(
            engine,
            warehouse,
            insert_sql[:-4],
            QueryOperator(conn_id="postgresql", sql=insert_sql, autocommit=True),
        )
        os.kill(wait_for_note(engine, id, "pid"), signal.SIGSTOP)
        locking_connection.exec_driver_sql("COMMIT")
    wait_until(lambda: not warehouse.list_running_queries(insert_sql[:-4]))

    kill_step(engine, id)

    task = wait_for_completion(engine, id)
    assert (task.state, task.notes["query_outcome"]) == ("failed", "unknown")
    assert warehouse.execute_sql(f"SELECT n FROM t_{marker}") == [(1,)]


@pytest.mark.slow
@parametrize_warehouses(*REAL_CONN_IDS)
def test_query_and_locks_of_unreachable_host_are_released_by_another_scheduler(
    services, postgres_url, warehouse, marker
):
    warehouse.execute_sql(f"CREATE TABLE t_{marker} (n int PRIMARY KEY)")
    insert_sql = f"INSERT INTO t_{marker} VALUES (1)"
    operator = RetrySqlOperator(
        conn_id=warehouse.conn_id,
        sql=[insert_sql, warehouse.build_infinite_query(f"{marker}_slow")],
        retry_sql=[insert_sql, warehouse.build_process_list_query(f"{marker}_slow")],
        retries=1,
        retry_delay=0,
    )
    scheduler = services.start_scheduler(postgres_url, "--lease", "3", app=app.__name__)
    with Client(postgres_url) as client:
        id = start_query(client, warehouse, f"{marker}_slow", operator)

        # SIGSTOP instead of SIGKILL keeps the connections open, as in a network partition.
        scheduler.signal_tree(signal.SIGSTOP)
        services.start_scheduler(postgres_url, app=app.__name__)

        task = wait_for_completion(client, id)
    assert (task.state, task.try_number, task.result["rows"]) == ("success", 2, [])


@parametrize_warehouses("sqlite", "duckdb")
def test_cancel_interrupts_embedded_query(engine, warehouse, marker):
    id = engine.submit(
        app.PidReportingOperator(conn_id=warehouse.conn_id, sql=warehouse.build_infinite_query(marker))
    )
    step_process = psutil.Process(wait_for_note(engine, id, "pid"))
    initial_cpu_seconds = step_process.cpu_times().user
    wait_until(
        lambda: step_process.cpu_times().user > initial_cpu_seconds + 0.1,
        description="the query to use CPU time",
    )

    assert_stopped_cleanly(engine, cancel_task_and_wait(engine, id))


@parametrize_warehouses("otherdb")
def test_engine_without_strategy_reports_unsupported_cancel(engine, warehouse, marker):
    id = start_query(
        engine,
        warehouse,
        marker,
        QueryOperator(conn_id="otherdb", sql=warehouse.build_infinite_query(marker)),
    )

    task = cancel_task_and_wait(engine, id)

    assert (task.state, task.result, task.cleanup_incomplete) == ("aborted", None, True)
    assert task.notes["remote_cancel"] == "unsupported"
    assert warehouse.list_running_queries(marker)
    assert "was not confirmed" in engine.logs(id)
    assert "no CancelStrategy for otherdb" in engine.logs(id)


@parametrize_warehouses("postgresql", slow=["default_role"])
def test_session_is_terminated_if_query_catches_cancel(engine, warehouse, marker):
    sql = f"""
        DO $$ BEGIN LOOP
            BEGIN PERFORM pg_sleep(600) AS {marker}; EXCEPTION WHEN query_canceled THEN NULL; END;
        END LOOP; END $$
    """
    id = start_query(engine, warehouse, marker, QueryOperator(conn_id=warehouse.conn_id, sql=sql))

    task = cancel_task_and_wait(engine, id)

    assert not warehouse.list_running_queries(marker)
    assert_stopped_cleanly(engine, task)


@parametrize_warehouses("default_role")
def test_statements_run_as_default_role(engine, warehouse):
    id = engine.submit(
        QueryOperator(conn_id="default_role", sql="SELECT session_user::text, current_user::text")
    )

    assert wait_for_completion(engine, id).result["rows"] == [["warehouse_login", "warehouse_owner"]]


@parametrize_warehouses("mariadb")
def test_query_inside_stored_procedure_is_cancelled(engine, warehouse, marker):
    warehouse.execute_sql(f"CREATE PROCEDURE p{marker[1:]}() {warehouse.build_infinite_query(marker)}")
    id = start_query(engine, warehouse, marker, QueryOperator(conn_id="mariadb", sql=f"CALL p{marker[1:]}()"))

    kill_step(engine, id)

    assert wait_for_completion(engine, id).notes["remote_cancel"] == "confirmed"
    assert not warehouse.list_running_queries(marker)


@parametrize_warehouses("postgresql")
def test_cancel_after_completion_preserves_success(engine, warehouse):
    id = engine.submit(QueryOperator(conn_id="postgresql", sql="SELECT 1 AS n"))
    wait_for_completion(engine, id)

    task = cancel_task_and_wait(engine, id)

    assert (task.state, task.result) == ("success", {"columns": ["n"], "rows": [[1]]})
    assert "remote_cancel" not in task.notes
