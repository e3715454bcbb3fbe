"""A common interface to each warehouse: builds long-running queries, and lists the running queries.

A `marker` is a unique identifier in a query's text, which distinguishes it from other tests' queries.
"""

from dataclasses import dataclass
from typing import Any

import sqlalchemy

_INFINITE_CTE = "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r)"


@dataclass
class RealWarehouse:
    conn_id: str
    url: str
    # Connects to the same database without the code under test.
    direct_url: str

    def __post_init__(self):
        self.direct_engine = sqlalchemy.create_engine(self.direct_url, isolation_level="AUTOCOMMIT")

    def execute_sql(self, statement):
        with self.direct_engine.connect() as connection:
            result = connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
            return [tuple(row) for row in result] if result.returns_rows else None

    def list_running_queries(self, marker):
        return self.execute_sql(self.build_process_list_query(marker))


class PostgreSQL(RealWarehouse):
    def build_infinite_query(self, marker):
        return f"SELECT pg_sleep(600) AS {marker}"

    def build_unbounded_query(self, marker):
        return f"SELECT generate_series(1, 1000000000000) AS {marker}"

    def build_process_list_query(self, marker):
        condition = "state = 'active' AND pid <> pg_backend_pid() AND query NOT LIKE '%pg_stat_activity%'"
        return f"SELECT pid FROM pg_stat_activity WHERE query LIKE '%{marker}%' AND {condition}"


class Redshift(PostgreSQL):
    """The process list shows only a cursor's FETCH, so queries put `marker` in application_name."""

    def build_infinite_query(self, marker):
        return f"SELECT pg_sleep(600) FROM set_config('application_name', '{marker}', false)"

    def build_process_list_query(self, marker):
        return f"SELECT pid FROM pg_stat_activity WHERE application_name = '{marker}' AND state = 'active'"


class MariaDB(RealWarehouse):
    def build_infinite_query(self, marker):
        # SLEEP is unsuitable because it terminates when its client disconnects.
        return f"SELECT BENCHMARK(1000000000000, MD5('x')) AS {marker}"

    def build_unbounded_query(self, marker):
        return f"SELECT seq AS {marker} FROM seq_1_to_1000000000000"

    def build_process_list_query(self, marker):
        condition = "info NOT LIKE '%processlist%'"
        return f"SELECT id FROM information_schema.processlist WHERE info LIKE '%{marker}%' AND {condition}"


@dataclass
class EmbeddedWarehouse:
    conn_id: str
    url: str

    def build_infinite_query(self, marker):
        return f"{_INFINITE_CTE} SELECT count(*) AS {marker} FROM r"

    def build_unbounded_query(self, marker):
        rows = (
            "range(1000000000000) AS r(n)"
            if self.conn_id == "duckdb"
            else f"({_INFINITE_CTE} SELECT n FROM r)"
        )
        return f"SELECT n AS {marker} FROM {rows}"


@dataclass
class FakeWarehouse:
    conn_id: str
    url: str
    server: Any

    def build_infinite_query(self, marker):
        return f"SELECT endless AS {marker}"

    def build_unbounded_query(self, marker):
        return f"SELECT unbounded AS {marker}"

    def list_running_queries(self, marker):
        return self.server.list_running_queries(marker)
