"""`connect` and connection URLs."""

import ssl
from unittest import mock

import pandas
import pytest
from sqlalchemy import Column, Integer, MetaData, Table, text
from sqlalchemy.exc import DBAPIError, StatementError
from sqlalchemy.orm import Session

from deferral import BaseOperator, SetupError
from deferral.sql import connect
from deferral.triggers import TimeDeltaTrigger
from tests.sql.helpers import parametrize_warehouses


@parametrize_warehouses("postgresql", "pgbouncer", "mariadb", "sqlite", "duckdb")
def test_block_commits_on_exit_and_rolls_back_on_error(warehouse, marker):
    table = Table(marker, MetaData(), Column("n", Integer))
    with connect(warehouse.conn_id) as connection:
        table.create(connection)
        connection.execute(table.insert(), [{"n": 1}, {"n": 2}])
    with pytest.raises(ZeroDivisionError), connect(warehouse.conn_id) as connection:
        connection.execute(table.insert(), {"n": 3})
        raise ZeroDivisionError

    with connect(warehouse.conn_id) as connection, connection.begin():
        assert Session(connection).scalars(table.select()).all() == [1, 2]


@parametrize_warehouses("postgresql", "pgbouncer", "mariadb", "sqlite")
def test_raw_cursor_transaction_is_committed_and_rolled_back(warehouse, marker):
    with connect(warehouse.conn_id) as connection:
        connection.exec_driver_sql(f"CREATE TABLE {marker} (n int)")

    with connect(warehouse.conn_id) as connection:
        cursor = connection.connection.cursor()
        cursor.execute(f"INSERT INTO {marker} VALUES (1)")
        connection.rollback()
        cursor.execute(f"INSERT INTO {marker} VALUES (2)")

    with connect(warehouse.conn_id) as connection:
        assert connection.exec_driver_sql(f"SELECT n FROM {marker}").all() == [(2,)]


@parametrize_warehouses("postgresql", "mariadb", "sqlite")
def test_pandas_reads_and_writes_through_connection(warehouse, marker):
    data_frame = pandas.DataFrame({"n": [1, 2], "share": ["5%", "a:b"]})

    with connect(warehouse.conn_id) as connection:
        data_frame.to_sql(marker, connection, index=False)
        assert pandas.read_sql(f"SELECT * FROM {marker}", connection).equals(data_frame)


@parametrize_warehouses("postgresql")
def test_deferral_inside_block_commits(harness, warehouse, marker):
    class DeferringOperator(BaseOperator):
        def execute(self, context):
            with connect("postgresql") as connection:
                connection.execute(text(f"CREATE TABLE {marker} ()"))
                self.defer(trigger=TimeDeltaTrigger(60), method_name="execute_complete")

        def execute_complete(self, context, event): ...

    id = harness.submit(DeferringOperator())
    harness.run()
    harness.cancel(id)
    harness.run()

    assert warehouse.execute_sql(f"SELECT to_regclass('{marker}')") == [(marker,)]
    assert "remote_cancel" not in harness.get(id).notes


@parametrize_warehouses("postgresql")
def test_handle_is_saved_before_statement_is_sent(harness, warehouse, marker):
    class CreateTableOperator(BaseOperator):
        def execute(self, context):
            with connect("postgresql", autocommit=True) as connection:
                connection.execute(text(f"CREATE TABLE {marker} ()"))

    id = harness.submit(CreateTableOperator())
    harness.crash_at_checkpoint(id)
    harness.run()

    assert harness.get(id).notes["remote_cancel"] == "confirmed"
    assert warehouse.execute_sql(f"SELECT to_regclass('{marker}')") == [(None,)]


@parametrize_warehouses("postgresql")
def test_lost_connection_raises_instead_of_reconnecting(harness, warehouse):
    class DisconnectingOperator(BaseOperator):
        def execute(self, context):
            with connect("postgresql") as connection:
                with pytest.raises(DBAPIError):
                    connection.execute(text("SELECT pg_terminate_backend(pg_backend_pid())"))
                connection.rollback()
                with pytest.raises(StatementError, match=r"call connect\(\) again"):
                    connection.execute(text("SELECT 1"))

    id = harness.submit(DisconnectingOperator())
    harness.run()

    assert (harness.get(id).state, harness.get(id).notes["query_outcome"]) == ("success", "unknown")


@parametrize_warehouses("mariadb")
def test_mysql_connections_share_default_ssl_context(warehouse):
    with mock.patch("ssl.create_default_context", wraps=ssl.create_default_context) as create_context:
        for _ in range(3):
            with connect("mariadb"):
                pass

    assert create_context.call_count <= 1


@parametrize_warehouses("mariadb")
def test_mysql_url_tls_options_override_default_ssl_context(warehouse, monkeypatch, tmp_path):
    with connect("mariadb"):
        pass
    monkeypatch.setenv("DEFERRAL_CONN_MARIADB", f"{warehouse.url}?ssl_ca={tmp_path}/missing.pem")

    with pytest.raises(FileNotFoundError), connect("mariadb"):
        pass


@parametrize_warehouses("postgresql")
def test_url_accepts_whitespace_and_postgres_scheme(warehouse, monkeypatch):
    monkeypatch.setenv("DEFERRAL_CONN_MY_DB", warehouse.url.replace("postgresql:", " postgres:") + "\r\n")

    with connect("my-db") as connection:
        assert connection.scalar(text("SELECT 1")) == 1


@pytest.mark.parametrize(
    ("conn_id", "url", "expected_message"),
    [
        ("salse", "sqlite://", r'set \$DEFERRAL_CONN_SALSE .* did you mean "sales"'),
        ("sales", "host=db password=hunter2", "is not a SQLAlchemy URL"),
        ("sales", "postgresql://me:hunter2@127.0.0.1:port/db", "is not a SQLAlchemy URL"),
        ("sales", "postgresql://me:x@hunter2@127.0.0.1/db", "write it as %40"),
        ("sales", "nodb://me:hunter2@127.0.0.1/db", "needs a driver for nodb://"),
        ("sales", "mysql+cymysql://me:hunter2@127.0.0.1/db", r'pip install ".\[mysql\]"'),
    ],
)
def test_invalid_url_error_names_variable_and_omits_password(monkeypatch, conn_id, url, expected_message):
    monkeypatch.setenv("DEFERRAL_CONN_SALES", url)

    with pytest.raises(SetupError, match=expected_message) as exception_info, connect(conn_id):
        pass

    assert "DEFERRAL_CONN_SAL" in str(exception_info.value)
    assert "hunter2" not in str(exception_info.value)
