"""A cancel affects only its own query, and an unconfirmed cancel is retried by later tries."""

import os
import signal

import psycopg
import pytest
from sqlalchemy import make_url

from tests.sql.app import QueryOperator, RetrySqlOperator
from tests.sql.helpers import (
    cancel_task_and_wait,
    kill_step,
    parametrize_warehouses,
    start_query,
    wait_for_completion,
    wait_for_note,
)
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


@parametrize_warehouses("single_connection_pool")
@pytest.mark.parametrize(
    "signal_number", [signal.SIGCONT, signal.SIGKILL], ids=["live_step", "orphaned_step"]
)
def test_delayed_cancel_does_not_affect_next_query_on_same_backend(engine, warehouse, marker, signal_number):
    def start_blocked_query(key, name):
        sql = f"SELECT pg_advisory_xact_lock({key}) AS {marker}_{name}"
        return start_query(
            engine,
            warehouse,
            f"{marker}_{name}",
            QueryOperator(conn_id="single_connection_pool", sql=sql, autocommit=True),
        )

    with warehouse.direct_engine.connect() as locking_connection:
        locking_connection.exec_driver_sql("SELECT pg_advisory_lock(1), pg_advisory_lock(2)")
        first_id = start_blocked_query(1, "first")
        backend_pids = warehouse.list_running_queries(f"{marker}_first")
        os.kill(step_pid := wait_for_note(engine, first_id, "pid"), signal.SIGSTOP)
        engine.cancel(first_id)
        locking_connection.exec_driver_sql("SELECT pg_advisory_unlock(1)")
        second_id = start_blocked_query(2, "second")
        assert warehouse.list_running_queries(f"{marker}_second") == backend_pids

        os.kill(step_pid, signal_number)

        # The cancel's pg_stat_activity query needs the only backend, so it waits for the second query.
        wait_until(lambda: engine.get(first_id).end_date or count_waiting_clients(warehouse))
        assert warehouse.list_running_queries(f"{marker}_second") == backend_pids
        locking_connection.exec_driver_sql("SELECT pg_advisory_unlock(2)")
    assert wait_for_completion(engine, second_id).state == "success"
    assert wait_for_completion(engine, first_id).end_date


def count_waiting_clients(warehouse):
    url = make_url(warehouse.url).set(database="pgbouncer").render_as_string()
    with psycopg.connect(url, autocommit=True, row_factory=psycopg.rows.dict_row) as admin_connection:
        return sum(pool["cl_waiting"] for pool in admin_connection.execute("SHOW POOLS"))


@parametrize_warehouses("postgresql", "pgbouncer", "mariadb", "redshift")
@pytest.mark.parametrize("stop_task", [cancel_task_and_wait, kill_step])
def test_cancel_does_not_affect_identical_sql_of_other_task(engine, warehouse, marker, stop_task):
    other_id = start_query(
        engine,
        warehouse,
        marker,
        QueryOperator(conn_id=warehouse.conn_id, sql=warehouse.build_infinite_query(marker)),
    )
    expected_queries = warehouse.list_running_queries(marker)
    stopped_id = engine.submit(
        QueryOperator(conn_id=warehouse.conn_id, sql=warehouse.build_infinite_query(marker))
    )
    wait_until(lambda: len(warehouse.list_running_queries(marker)) == 2)

    stop_task(engine, stopped_id)

    wait_for_completion(engine, stopped_id)
    assert warehouse.list_running_queries(marker) == expected_queries
    assert cancel_task_and_wait(engine, other_id).state == "aborted"


@parametrize_warehouses("separate_database")
def test_new_try_fails_while_earlier_cancel_is_unconfirmed(engine, warehouse, marker):
    database = make_url(warehouse.url).database
    operator = RetrySqlOperator(
        conn_id="separate_database",
        sql=warehouse.build_infinite_query(marker),
        retry_sql=warehouse.build_process_list_query(marker),
        cleanup_timeout=0,
    )
    id = start_query(engine, warehouse, marker, operator)
    warehouse.execute_sql(f"ALTER DATABASE {database} ALLOW_CONNECTIONS false")

    kill_step(engine, id)

    task = wait_for_completion(engine, id)
    assert (task.cleanup_incomplete, task.notes["remote_cancel"]) == (True, "unconfirmed")
    assert "not currently accepting connections" in engine.logs(id)

    engine.clear(id)
    assert wait_for_completion(engine, id).error.type == "CancelNotConfirmed"
    assert warehouse.list_running_queries(marker)

    warehouse.execute_sql(f"ALTER DATABASE {database} ALLOW_CONNECTIONS true")
    engine.clear(id)
    task = wait_for_completion(engine, id)
    assert (task.state, task.result["rows"], task.notes["remote_cancel"]) == ("success", [], "confirmed")
