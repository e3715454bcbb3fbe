"""A stop cancels the queries of Airflow's hooks, on real PostgreSQL and MariaDB servers."""

import os
import signal
import uuid

import pytest
from airflow.providers.common.sql.operators.generic_transfer import GenericTransfer
from airflow.providers.common.sql.operators.sql import SQLExecuteQueryOperator
from airflow.providers.standard.operators.python import PythonOperator
from airflow.sdk import BaseHook

from deferral import Engine
from deferral.airflow import AirflowOperator
from tests.airflow.jobs import read_events, record_event
from tests.sql.warehouses import views
from tests.sql.warehouses.mariadb import MariaDB
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until


@pytest.fixture(scope="module")
def warehouses(postgres):
    url = postgres.create_database()
    airflow_url = "postgres://" + url.partition("://")[2]
    with MariaDB() as mariadb:
        warehouse_list = [
            views.PostgreSQL("postgresql", airflow_url, url),
            views.PostgreSQL("postgresql_dict", f"{airflow_url}?cursor=dictcursor", url),
            views.MariaDB("mysqlclient", f"{mariadb.url}?cursor=dictcursor", mariadb.driver_url),
            views.MariaDB(
                "mysql_connector", f"{mariadb.url}?client=mysql-connector-python", mariadb.driver_url
            ),
        ]
        yield {warehouse.conn_id: warehouse for warehouse in warehouse_list}
        for warehouse in warehouse_list:
            warehouse.direct_engine.dispose()


@pytest.fixture(scope="module")
def engine(warehouses, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for conn_id, warehouse in warehouses.items():
            patch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", warehouse.url)
        with Engine(f"sqlite:///{tmp_path_factory.mktemp('engine')}/engine.db", slots=1) as engine:
            yield engine


@pytest.fixture(params=["postgresql", "postgresql_dict", "mysqlclient", "mysql_connector"])
def warehouse(request, warehouses):
    return warehouses[request.param]


@pytest.fixture
def marker():
    return f"q{uuid.uuid4().hex[:12]}"


def run_query_with_second_open_connection(conn_id, sql, log_path):
    record_event(log_path, os.getpid())
    hook = BaseHook.get_hook(conn_id)
    open_connection = hook.get_conn()
    hook.run(sql)
    open_connection.close()


def assert_query_cancelled(engine, id, warehouse, marker, expected_state):
    task = engine.wait(id, WAIT_TIMEOUT_SECONDS)
    outcome = task.state, task.cleanup_incomplete, task.notes.get("remote_cancel")
    assert outcome == (expected_state, False, "confirmed"), engine.logs(id)
    assert warehouse.list_running_queries(marker) == []


def test_successful_query_returns_rows_and_sends_no_cancel(engine, warehouses):
    for conn_id in ("postgresql", "mysql_connector"):
        operator = AirflowOperator(SQLExecuteQueryOperator, conn_id=conn_id, sql="SELECT 5")
        task = engine.wait(engine.submit(operator), WAIT_TIMEOUT_SECONDS)
        assert (task.result, task.notes) == ([(5,)], {})


def test_cancel_ends_autocommit_insert(engine, warehouse, marker):
    warehouse.execute_sql(f"CREATE TABLE {marker} (value text)")
    # MariaDB's BENCHMARK returns a row when it is killed, so this uses a scan instead.
    query = f"SELECT max(md5({marker})) FROM ({warehouse.build_unbounded_query(marker)}) AS numbers"
    if isinstance(warehouse, views.PostgreSQL):
        query = warehouse.build_infinite_query(marker)
    sql = [
        f"INSERT INTO {marker} {query}",
        f"INSERT INTO {marker} VALUES ('next')",
    ]
    id = engine.submit(
        AirflowOperator(SQLExecuteQueryOperator, conn_id=warehouse.conn_id, sql=sql, autocommit=True)
    )
    wait_until(lambda: warehouse.list_running_queries(marker))
    engine.cancel(id)
    assert_query_cancelled(engine, id, warehouse, marker, "aborted")
    assert warehouse.execute_sql(f"SELECT * FROM {marker}") == []


def test_execution_timeout_ends_query(engine, warehouses, marker):
    warehouse = warehouses["postgresql"]
    sql = warehouse.build_infinite_query(marker)
    id = engine.submit(
        AirflowOperator(SQLExecuteQueryOperator, conn_id="postgresql", sql=sql, execution_timeout=5)
    )
    wait_until(lambda: warehouse.list_running_queries(marker))
    assert_query_cancelled(engine, id, warehouse, marker, "timed_out")


def test_cancel_ends_query_of_trigger(engine, warehouse, marker):
    operator = AirflowOperator(
        GenericTransfer,
        sql=warehouse.build_infinite_query(marker),
        source_conn_id=warehouse.conn_id,
        destination_conn_id=warehouse.conn_id,
        destination_table=marker,
        page_size=2,
        deferrable=True,
    )
    id = engine.submit(operator)
    wait_until(lambda: warehouse.list_running_queries(marker))
    assert engine.get(id).state == "deferred"
    engine.cancel(id)
    assert_query_cancelled(engine, id, warehouse, marker, "aborted")


def test_crash_of_slot_ends_query(engine, warehouse, marker, log_path):
    arguments = [warehouse.conn_id, warehouse.build_infinite_query(marker), log_path]
    id = engine.submit(
        AirflowOperator(
            PythonOperator, python_callable=run_query_with_second_open_connection, op_args=arguments
        )
    )
    wait_until(lambda: warehouse.list_running_queries(marker))
    os.kill(int(read_events(log_path)[0]), signal.SIGKILL)
    assert_query_cancelled(engine, id, warehouse, marker, "failed")
