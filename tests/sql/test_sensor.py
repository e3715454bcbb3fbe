"""`SQLSensor`."""

import pytest

from deferral.sql import SQLQueryOperator, SQLSensor
from tests.sql.helpers import parametrize_warehouses


@parametrize_warehouses("postgresql", "mariadb", "sqlite", "duckdb")
def test_sensor_defers_between_pokes_and_returns_first_cell(harness, warehouse, marker):
    def run_sql(sql):
        harness.submit(SQLQueryOperator(conn_id=warehouse.conn_id, sql=sql))
        harness.run()

    run_sql(f"CREATE TABLE {marker} (n int)")
    sql = f"SELECT count(*) FROM {marker} WHERE n = :n"
    id = harness.submit(SQLSensor(conn_id=warehouse.conn_id, sql=sql, parameters={"n": 7}, poke_interval=60))
    harness.advance(60)
    assert harness.get(id).state == "deferred"

    run_sql(f"INSERT INTO {marker} VALUES (7), (7)")
    harness.advance(60)

    assert (harness.get(id).state, harness.get(id).result) == ("success", 2)


@parametrize_warehouses("sqlite")
@pytest.mark.parametrize(
    ("cell", "expected_state"),
    [
        *((cell, "deferred") for cell in ("0", "0.0", "NULL", "''", "'0'", "'False'", "x'00'", "1 WHERE 0")),
        *((cell, "success") for cell in ("1", "-1", "'ready'", "1, 0")),
    ],
)
def test_first_cell_truthiness_determines_state(harness, warehouse, cell, expected_state):
    id = harness.submit(SQLSensor(conn_id="sqlite", sql=f"SELECT {cell}"))

    harness.run()

    assert harness.get(id).state == expected_state


@parametrize_warehouses("sqlite")
def test_query_error_fails_sensor_despite_soft_fail(harness, warehouse):
    id = harness.submit(SQLSensor(conn_id="sqlite", sql="SELECT * FROM missing", soft_fail=True))

    harness.run()

    assert harness.get(id).state == "failed"
    assert "SELECT * FROM missing" in harness.get(id).error.message
