"""Measures the latency of query cancellation, and query tasks per second.

python -m benchmarks.sql_cancel [--cancels N] [--sizes N N N]
"""

import argparse
import contextlib
import functools
import os
import statistics
import tempfile
import time

from benchmarks.cpu_time import format_throughput
from deferral import Engine
from deferral.sql import SQLQueryOperator
from tests.sql.warehouses import views
from tests.sql.warehouses.mariadb import MariaDB
from tests.support.servers import PgBouncer, Postgres
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until


def measure_cancel_latency(engine, warehouse, query_tag):
    """Return the seconds from `cancel()` until the query leaves the server's process list."""
    sql = warehouse.build_infinite_query(query_tag)
    id = engine.submit(SQLQueryOperator(conn_id=warehouse.conn_id, sql=sql))
    wait_until(lambda: warehouse.list_running_queries(query_tag))
    started_at = time.perf_counter()
    engine.cancel(id)
    while warehouse.list_running_queries(query_tag):
        if time.perf_counter() - started_at > WAIT_TIMEOUT_SECONDS:
            raise SystemExit(f"the query on {warehouse.conn_id} was never cancelled")
        time.sleep(0.001)
    elapsed_seconds = time.perf_counter() - started_at
    require_state(engine, [id], "aborted")
    return elapsed_seconds


def measure_throughput(engine, warehouse, task_count):
    """Return `SELECT 1` tasks per second, from the submit until the last task is final."""
    operators = [SQLQueryOperator(conn_id=warehouse.conn_id, sql="SELECT 1") for _ in range(task_count)]
    started_at = time.perf_counter()
    ids = engine.submit_many(operators)
    wait_until(lambda: not sum(engine.counts()[state] for state in ("scheduled", "running")), timeout=3600)
    elapsed_seconds = time.perf_counter() - started_at
    require_state(engine, ids, "success")
    return task_count / elapsed_seconds


def require_state(engine, ids, expected_state):
    for id in ids:
        if (task := engine.wait(id, WAIT_TIMEOUT_SECONDS)).state != expected_state:
            raise SystemExit(f"task {id} ended {task.state}, not {expected_state}: {task.error}")


def print_results(engine, warehouse, cancel_count, sizes):
    # Starts the slots, so that no measurement includes their first import of the driver.
    measure_throughput(engine, warehouse, 100)
    latencies_ms = [
        1000 * measure_cancel_latency(engine, warehouse, f"cancel_{index}") for index in range(cancel_count)
    ]
    print(
        f"{warehouse.conn_id}: cancel latency, median {statistics.median(latencies_ms):.1f} ms, "
        f"max {max(latencies_ms):.1f} ms, of {cancel_count}"
    )
    measure_rate = functools.partial(measure_throughput, engine, warehouse)
    for size in sizes:
        print(f"{warehouse.conn_id}: {format_throughput(measure_rate, size, 'queries')}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cancels", type=int, default=50)
    parser.add_argument("--sizes", type=int, nargs="+", default=[20, 200, 2000])
    arguments = parser.parse_args()
    with contextlib.ExitStack() as exit_stack:
        enter_context = exit_stack.enter_context
        postgres, mariadb = enter_context(Postgres()), enter_context(MariaDB())
        direct_url = postgres.create_database()
        warehouses = [
            views.PostgreSQL("postgresql", direct_url, direct_url),
            views.PostgreSQL("pgbouncer", enter_context(PgBouncer(postgres)).get_url(direct_url), direct_url),
            views.MariaDB("mariadb", mariadb.url, mariadb.driver_url),
        ]
        for warehouse in warehouses:
            os.environ[f"DEFERRAL_CONN_{warehouse.conn_id.upper()}"] = warehouse.url
            exit_stack.callback(warehouse.direct_engine.dispose)
        engine = enter_context(Engine(f"sqlite:///{enter_context(tempfile.TemporaryDirectory())}/engine.db"))
        for warehouse in warehouses:
            print_results(engine, warehouse, arguments.cancels, arguments.sizes)


if __name__ == "__main__":
    main()
