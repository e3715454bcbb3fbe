"""The results, transactions and argument validation of `SQLQueryOperator`."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal

import pytest

from deferral import Client, InvalidArgument
from deferral.sql import SQLQueryOperator
from deferral.triggers import SignalTrigger
from tests.processes.test_clocks import build_clock_offset_environment
from tests.sql.helpers import parametrize_warehouses, wait_for_completion

REAL_DRIVER_CONN_IDS = ("postgresql", "pgbouncer", "redshift", "mariadb", "sqlite", "duckdb")


@pytest.fixture
def run_sql(harness, warehouse):
    def run_sql(sql, operator=SQLQueryOperator, **kwargs):
        id = harness.submit(operator(conn_id=warehouse.conn_id, sql=sql, **kwargs))
        harness.run()
        return harness.get(id)

    return run_sql


def build_sequence_query(row_count):
    subquery = " UNION ALL ".join(f"SELECT {number} AS n" for number in range(50))
    return f"SELECT a.n * 50 + b.n AS n FROM ({subquery}) a, ({subquery}) b ORDER BY 1 LIMIT {row_count}"


@parametrize_warehouses(*REAL_DRIVER_CONN_IDS)
@pytest.mark.parametrize("autocommit", [False, True])
def test_statement_list_commits_and_returns_last_result(run_sql, marker, autocommit):
    injection_text = "x'); DROP TABLE t; -- 100% :name"
    sql = [f"CREATE TABLE {marker} (name varchar(99))", f"INSERT INTO {marker} VALUES (:name)"]

    assert run_sql(sql, parameters={"name": injection_text}, autocommit=autocommit).state == "success"
    assert run_sql(["SELECT 1", f"SELECT name FROM {marker};"]).result == {
        "columns": ["name"],
        "rows": [[injection_text]],
    }
    assert run_sql(f"SELECT name FROM {marker} WHERE 1 = 0").result == {"columns": ["name"], "rows": []}


@parametrize_warehouses(*REAL_DRIVER_CONN_IDS)
def test_error_includes_sql_and_rolls_back_earlier_statements(run_sql, marker):
    run_sql(f"CREATE TABLE {marker} (n int)")

    task = run_sql(
        [f"INSERT INTO {marker} VALUES (1)", "SELECT no_such_column", f"INSERT INTO {marker} VALUES (2)"]
    )

    assert task.state == "failed"
    assert "[SQL: SELECT no_such_column]" in task.error.message
    assert "remote_cancel" not in task.notes
    assert run_sql(f"SELECT n FROM {marker}").result["rows"] == []


@parametrize_warehouses("postgresql")
def test_fetch_error_includes_sql(run_sql):
    sql = "SELECT 1 / (5000 - generate_series(1, 9000))"

    assert f"[SQL: {sql}]" in run_sql(sql).error.message


@parametrize_warehouses(*REAL_DRIVER_CONN_IDS)
@pytest.mark.parametrize("parameters", [None, {"n": 2, "numbers": [1, 2], "unused": 0}])
def test_colons_and_percent_signs_in_literals_need_no_escape(run_sql, parameters):
    literal = '{"a":1} 5% :x 10:30'
    where_clause = " WHERE :n IN :numbers" if parameters else ""

    task = run_sql(
        f"\ufeffSELECT '{literal}' AS s FROM (SELECT 1 AS one) t{where_clause}\r\n", parameters=parameters
    )

    assert task.result["rows"] == [[literal]]


@parametrize_warehouses("postgresql")
def test_standard_types_are_preserved_and_driver_types_become_strings(run_sql):
    sql = "SELECT :day::date, 1.50, '\\x00'::bytea, ARRAY['10.0.0.1'::inet], '{\"a\": [1]}'::jsonb, NULL"

    task = run_sql(sql, parameters={"day": "2026-01-31"})

    assert task.result["rows"] == [
        [dt.date(2026, 1, 31), Decimal("1.50"), b"\0", ["10.0.0.1"], {"a": [1]}, None]
    ]


@parametrize_warehouses("postgresql")
def test_autocommit_allows_non_transactional_statement(run_sql):
    assert "inside a transaction block" in run_sql("VACUUM pg_am").error.message
    assert run_sql("VACUUM pg_am", autocommit=True).result == {"columns": [], "rows": []}


@parametrize_warehouses("postgresql")
@pytest.mark.parametrize("returning_clause", ["", "RETURNING n"])
def test_commit_error_in_autocommit_fails_task(run_sql, marker, returning_clause):
    run_sql(f"CREATE TABLE {marker} (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)")

    task = run_sql(f"INSERT INTO {marker} VALUES (1), (1) {returning_clause}", autocommit=True)

    assert task.state == "failed"
    assert "duplicate key" in task.error.message
    assert f"[SQL: INSERT INTO {marker}" in task.error.message


@parametrize_warehouses("mariadb")
@pytest.mark.parametrize("select_sql", ["SELECT 5", "SELECT 5; SELECT 6"])
def test_procedure_error_after_first_result_set_fails_task(run_sql, warehouse, marker, select_sql):
    warehouse.execute_sql(f"CREATE TABLE {marker} (n int PRIMARY KEY)")
    procedure_body = f"INSERT INTO {marker} VALUES (1); {select_sql}; INSERT INTO {marker} VALUES (last);"
    warehouse.execute_sql(f"CREATE PROCEDURE p{marker}(last int) BEGIN {procedure_body} END")

    task = run_sql(f"CALL p{marker}(1)")

    assert task.state == "failed"
    assert "Duplicate entry" in task.error.message
    assert warehouse.execute_sql(f"SELECT n FROM {marker}") == []
    assert run_sql(f"CALL p{marker}(2)").result == {"columns": ["5"], "rows": [[5]]}
    assert warehouse.execute_sql(f"SELECT n FROM {marker}") == [(1,), (2,)]


@parametrize_warehouses("sqlite")
@pytest.mark.parametrize(("autocommit", "expected_rows"), [(False, []), (True, [[1]])])
def test_cte_write_is_part_of_transaction(run_sql, marker, autocommit, expected_rows):
    run_sql(f"CREATE TABLE {marker} (n int)")
    insert_sql = f"-- load\nWITH one AS (SELECT 1) INSERT INTO {marker} SELECT * FROM one"

    task = run_sql([insert_sql, f"{insert_sql} WHERE no_such_column"], autocommit=autocommit)

    assert "no such column" in task.error.message
    assert run_sql(f"SELECT n FROM {marker}").result["rows"] == expected_rows


@parametrize_warehouses(*REAL_DRIVER_CONN_IDS)
def test_exceeding_max_rows_fails_instead_of_truncating(run_sql):
    assert run_sql(build_sequence_query(2001), max_rows=2001).result["rows"] == [
        [number] for number in range(2001)
    ]

    task = run_sql(build_sequence_query(2002), max_rows=2001, retries=3)

    assert (task.state, task.try_number, task.result) == ("failed", 1, None)
    assert "max_rows=2001" in task.error.message


@parametrize_warehouses("postgresql", "pgbouncer", "mariadb", "impala")
def test_exceeding_max_rows_cancels_query(run_sql, warehouse, marker):
    assert "max_rows=10000" in run_sql(warehouse.build_unbounded_query(marker)).error.message
    assert not warehouse.list_running_queries(marker)


@parametrize_warehouses("postgresql")
def test_oversized_result_rolls_back(run_sql, warehouse, marker):
    task = run_sql([f"CREATE TABLE {marker} ()", "SELECT repeat('x', 17000000)"], retries=2)

    assert (task.state, task.try_number) == ("failed", 1)
    assert "over 16 MiB" in task.error.message
    assert warehouse.execute_sql(f"SELECT to_regclass('{marker}')") == [(None,)]


@parametrize_warehouses("sqlite")
def test_unstorable_result_is_not_retried(run_sql):
    class UnstorableResultOperator(SQLQueryOperator):
        def handle_rows(self, batches):
            return object()

    task = run_sql("SELECT 1", UnstorableResultOperator, retries=2)

    assert (task.state, task.try_number) == ("failed", 1)
    assert "cannot store the result" in task.error.message


@parametrize_warehouses("mariadb")
@pytest.mark.parametrize("session_zone", ["+00:00", "-05:00"])
def test_mysql_aware_datetime_parameter_preserves_timestamp(run_sql, session_zone):
    aware_datetime = dt.datetime(2026, 1, 31, 0, 30, 0, 500_000, dt.timezone(dt.timedelta(hours=1)))
    sql = [f"SET time_zone = '{session_zone}'", "SELECT unix_timestamp(:aware), :naive"]

    task = run_sql(sql, parameters={"aware": aware_datetime, "naive": dt.datetime(2026, 1, 31, 0, 30)})

    assert task.result["rows"] == [[aware_datetime.timestamp(), "2026-01-31 00:30:00"]]


@parametrize_warehouses("redshift")
def test_consecutive_selects_use_separate_column_types(run_sql):
    task = run_sql(["SELECT 1::int4 AS n", "SELECT 'Paris'::varchar AS city"])

    assert task.result == {"columns": ["city"], "rows": [["Paris"]]}


@parametrize_warehouses("redshift")
@pytest.mark.parametrize(
    ("create_sql", "read_sql", "drop_sql"),
    [
        ("DECLARE c CURSOR FOR", "FETCH ALL FROM c", "CLOSE c"),
        ("PREPARE p AS", "EXECUTE p", "DEALLOCATE p"),
    ],
)
def test_reused_cursor_or_statement_name_uses_new_column_types(run_sql, create_sql, read_sql, drop_sql):
    task = run_sql(
        [
            f"{create_sql} SELECT 1::int4 AS n",
            read_sql,
            drop_sql,
            f"{create_sql} SELECT 'Paris'::varchar AS city",
            read_sql,
        ]
    )

    assert task.result == {"columns": ["city"], "rows": [["Paris"]]}


@parametrize_warehouses(*REAL_DRIVER_CONN_IDS)
def test_handle_rows_streams_past_max_rows(run_sql):
    class BatchSizeOperator(SQLQueryOperator):
        def handle_rows(self, batches):
            return batches.columns, [len(batch) for batch in batches]

    assert run_sql(build_sequence_query(2500), BatchSizeOperator, max_rows=1).result == (
        ["n"],
        [1000, 1000, 500],
    )


@parametrize_warehouses("postgresql")
def test_unread_rows_do_not_roll_back_statement(run_sql, warehouse, marker):
    class FirstRowOperator(SQLQueryOperator):
        async def handle_rows(self, batches):
            return next(batches)[0].n

    sql = [
        f"CREATE TABLE {marker} (n int)",
        f"INSERT INTO {marker} SELECT generate_series(1, 5000) RETURNING n",
    ]

    assert run_sql(sql, FirstRowOperator).result == 1
    assert warehouse.execute_sql(f"SELECT count(*) FROM {marker}") == [(5000,)]


@parametrize_warehouses("postgresql", "pgbouncer", "redshift")
def test_statement_timeout_is_remaining_time_plus_margin(run_sql):
    assert run_sql("SHOW statement_timeout", execution_timeout=15).result["rows"] == [["45s"]]
    assert run_sql("SHOW statement_timeout").result["rows"] == [["0"]]


class DeferredQueryOperator(SQLQueryOperator):
    def execute(self, context):
        self.defer(trigger=SignalTrigger("resume"), method_name="execute_query")

    def execute_query(self, context, event):
        return super().execute(context)


@parametrize_warehouses("postgresql")
def test_statement_timeout_excludes_time_queued_for_slot(harness, warehouse):
    id = harness.submit(
        DeferredQueryOperator(conn_id="postgresql", sql="SHOW statement_timeout", execution_timeout=100)
    )
    harness.run()
    harness.signal(id, "resume")
    harness.advance(60, run=False)

    assert harness.wait(id).result["rows"] == [["130s"]]


@pytest.mark.slow
@parametrize_warehouses("mariadb")
def test_statement_timeout_ignores_host_clock_skew(services, postgres_url, warehouse, tmp_path):
    services.start_scheduler(
        postgres_url, app="deferral.sql", env=build_clock_offset_environment(tmp_path, +1)
    )
    operator = SQLQueryOperator(conn_id="mariadb", sql="SELECT @@max_statement_time", execution_timeout=4000)

    with Client(postgres_url) as client:
        [[timeout]] = wait_for_completion(client, client.submit(operator)).result["rows"]

    assert 3900 < timeout < 4100


@parametrize_warehouses("mariadb")
def test_mariadb_statement_timeout_is_remaining_time_plus_margin(run_sql):
    assert run_sql("SELECT @@max_statement_time", execution_timeout=15).result["rows"] == [[45]]


@parametrize_warehouses("postgresql")
def test_shorter_server_statement_timeout_is_preserved(run_sql, warehouse, monkeypatch):
    monkeypatch.setenv("DEFERRAL_CONN_POSTGRESQL", f"{warehouse.url}?options=-cstatement_timeout%3D40s")

    assert run_sql("SHOW statement_timeout", execution_timeout=15).result["rows"] == [["40s"]]


@parametrize_warehouses("postgresql", "mariadb", "sqlite", "impala")
def test_deferrable_is_rejected_on_unsupported_engine(warehouse):
    with pytest.raises(InvalidArgument, match="requires queries that outlive their connection"):
        SQLQueryOperator(conn_id=warehouse.conn_id, sql="SELECT 1", deferrable=True)


def test_deferrable_is_rejected_at_execution_if_submitter_has_no_url(harness, monkeypatch):
    id = harness.submit(SQLQueryOperator(conn_id="warehouse", sql="SELECT 1", deferrable=True))
    monkeypatch.setenv("DEFERRAL_CONN_WAREHOUSE", "sqlite://")

    harness.run()

    assert "requires queries that outlive their connection" in harness.get(id).error.message


def test_query_timeout_variable_sets_default_execution_timeout(monkeypatch):
    def get_timeout(**kwargs):
        return SQLQueryOperator(conn_id="warehouse", sql="SELECT 1", **kwargs).execution_timeout

    assert get_timeout() is None
    monkeypatch.setenv("DEFERRAL_QUERY_TIMEOUT", " 90 ")
    assert get_timeout() == dt.timedelta(seconds=90)
    assert get_timeout(execution_timeout=5) == dt.timedelta(seconds=5)
    assert get_timeout(execution_timeout=None) is None
    for invalid_value in ("text", "-1", "nan"):
        monkeypatch.setenv("DEFERRAL_QUERY_TIMEOUT", invalid_value)
        with pytest.raises(InvalidArgument, match="DEFERRAL_QUERY_TIMEOUT must be a number of seconds"):
            get_timeout()


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        ({"sql": " \n"}, "not blank"),
        ({"sql": []}, "empty list"),
        ({"sql": ["SELECT 1", None]}, "not None"),
        ({"parameters": [1]}, "dict with str keys"),
        ({"max_rows": -1}, "max_rows"),
        ({"conn_id": "postgresql://me:hunter2@host/db"}, "conn_id must be a name"),
    ],
)
def test_constructor_rejects_invalid_argument(arguments, expected_message):
    with pytest.raises(InvalidArgument, match=expected_message) as exception_info:
        SQLQueryOperator(**{"conn_id": "warehouse", "sql": "SELECT 1", **arguments})

    assert "hunter2" not in str(exception_info.value)


def test_import_loads_no_driver():
    driver_modules = {"psycopg", "pymysql", "duckdb", "impala", "snowflake", "redshift_connector"}
    code = f"import sys, deferral.sql; sys.exit(sorted({driver_modules} & set(sys.modules)) or 0)"

    subprocess.run([sys.executable, "-c", code], check=True)


@parametrize_warehouses("postgresql", "pgbouncer")
@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize("comment", ["-- nothing yet", "/* a /* nested */ one */ ;\n-- :a", ";"])
def test_comment_only_statement_returns_empty_result(run_sql, comment, autocommit):
    assert run_sql(comment, autocommit=autocommit).result == {"columns": [], "rows": []}
    assert run_sql([comment, f"{comment}\rSELECT 1"], autocommit=autocommit).result["rows"] == [[1]]


@parametrize_warehouses("postgresql")
@pytest.mark.parametrize("value", ["'a'::text", "'a' || 'b'", "current_date", "1 + 1", "NULL::uuid"])
def test_empty_list_parameter_matches_no_value_of_any_type(run_sql, value):
    sql = f"SELECT {value} IN :none, {value} not\nin :none, true = {value} IN :none, :n"

    assert run_sql(sql, parameters={"none": [], "n": 1}).result["rows"] == [[False, True, False, 1]]
