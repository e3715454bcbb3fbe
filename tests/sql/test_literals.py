"""Parameter binding does not alter the rest of a statement's text."""

from unittest import mock

import pytest
from redshift_connector.core import convert_paramstyle
from sqlalchemy import create_engine

from deferral.sql import SQLQueryOperator, statements
from tests.sql.app import QueryOperator
from tests.sql.helpers import parametrize_warehouses, wait_for_completion

REAL_CONN_IDS = ("postgresql", "mariadb", "sqlite", "duckdb")


@pytest.fixture
def fetch_rows(harness, warehouse):
    def fetch_rows(sql, **parameters):
        id = harness.submit(SQLQueryOperator(conn_id=warehouse.conn_id, sql=sql, parameters=parameters))
        harness.run()
        task = harness.get(id)
        assert task.state == "success", task.error.message
        return task.result["rows"]

    return fetch_rows


@parametrize_warehouses(*REAL_CONN_IDS)
@pytest.mark.parametrize(
    "literal", [r"\\:x \\:a \\:", "%(a)s %(b_1)s %s %%", "__[POSTCOMPILE_b]", ":a", "it''s :a::text IN :b"]
)
def test_parameters_do_not_alter_literal(fetch_rows, literal):
    [[expected_text]] = fetch_rows(f"SELECT '{literal}'")

    assert fetch_rows(f"SELECT '{literal}', :a WHERE 1 IN :b", a="v", b=[1, 2]) == [[expected_text, "v"]]


@pytest.mark.parametrize(
    ("warehouse", "sql", "expected_value"),
    [
        *((conn_id, "SELECT 1 /* it's :a */ AS \"it's :a\" -- it's :a\n", 1) for conn_id in REAL_CONN_IDS),
        *((conn_id, r"SELECT 'C:\'", "C:\\") for conn_id in ("postgresql", "sqlite", "duckdb")),
        *((conn_id, r"SELECT E'\' :a'", "' :a") for conn_id in ("postgresql", "duckdb")),
        *((conn_id, "SELECT $$' :a$$ || $q$ $$ :a$q$", "' :a $$ :a") for conn_id in ("postgresql", "duckdb")),
        *((conn_id, "SELECT 1 /* /* */ it's */", 1) for conn_id in ("postgresql", "duckdb")),
        ("postgresql", "SELECT (ARRAY[7, 8])[ :n]", 8),
        ("sqlite", "SELECT 1 /* /* */ AS [it's]", 1),
        ("mariadb", r"""SELECT concat('\' :a', "\" :a")""", "' :a\" :a"),
        ("mariadb", "SELECT 1 AS `it's` # \" it's '\n", 1),
        ("mariadb", "SELECT 1--:n /*! + :n */", 5),
    ],
    indirect=["warehouse"],
)
def test_placeholders_in_quotes_and_comments_are_not_bound(fetch_rows, sql, expected_value):
    assert fetch_rows(f"{sql}, :a, ':a'", a="v", n=2) == [[expected_value, "v", ":a"]]


@parametrize_warehouses(*REAL_CONN_IDS)
def test_repeated_names_and_list_parameters_are_bound(fetch_rows):
    sql = "SELECT :b, :a, :b WHERE 2 IN :ns AND (1, 2) IN :pairs AND 3 NOT IN :ns"

    assert fetch_rows(sql, a="x", b="y", ns=[1, 2], pairs=[(1, 2), (3, 4)]) == [["y", "x", "y"]]


@parametrize_warehouses(*REAL_CONN_IDS)
def test_percent_sign_is_preserved_with_empty_list_parameter(fetch_rows):
    assert fetch_rows("SELECT '5%', 7 % 4 WHERE 1 NOT IN :none", none=[]) == [["5%", 3]]


@parametrize_warehouses("postgresql", "mariadb")
def test_string_parameter_after_in_is_not_expanded(fetch_rows):
    assert fetch_rows("SELECT position(:substring IN :string)", substring="c", string="abc") == [[3]]


@parametrize_warehouses("impala", "snowflake")
def test_client_side_binding_preserves_literals(engine, warehouse, marker):
    """The servers are fakes, so this checks only the statement that is sent."""
    prefix = rf"SELECT {marker}('\' :a \:x %(a)s %%', "
    operator = QueryOperator(conn_id=warehouse.conn_id, sql=prefix + ":a, ':a')", parameters={"a": "v"})

    wait_for_completion(engine, engine.submit(operator))

    assert warehouse.server.list_received_queries(marker)[0].statement == prefix + "'v', ':a')"


def test_redshift_driver_preserves_percent_signs():
    """Uses the real dialect and the driver's paramstyle conversion, with a mock connection."""
    connection = mock.Mock(dialect=create_engine("redshift+redshift_connector://").dialect)
    sql = "SELECT '5% %%' AS \"%\", 7 % {} /* it's % */, $$%$$, E'\\'%' -- %"

    statements.execute_statement(connection, sql.format(":n"), {"n": 4}, {})

    sent_sql, values = connection.exec_driver_sql.call_args.args
    assert (convert_paramstyle("format", sent_sql)[0], values) == (sql.format("$1"), (4,))
