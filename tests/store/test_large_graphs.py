"""The database's work grows linearly with the size of a task graph."""

from itertools import pairwise

import pytest
import sqlalchemy as sa

from deferral.store.backends.sqlite import SqliteBackend
from tests.store.simulation import NoOpOperator, Simulation, finish_step
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

_COUNT_READS = """SELECT (SELECT sum(seq_tup_read) FROM pg_stat_user_tables)
    + (SELECT sum(idx_tup_read) FROM pg_stat_user_indexes)"""
_SELECT_OTHER_SESSIONS = """SELECT 1 FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND backend_type = 'client backend'"""


def measure_cost(url, workload, size):
    """Return the database's work: instructions on SQLite, and entries read on PostgreSQL."""
    if url.startswith("sqlite"):
        progress_calls, connect = [], SqliteBackend._open_connection

        def connect_with_counter(backend):
            driver = connect(backend)
            driver.set_progress_handler(lambda: progress_calls.append(None), 1000)
            return driver

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(SqliteBackend, "_open_connection", connect_with_counter)
            _run_workload(url, workload, size)
        return len(progress_calls)
    initial_count = _count_reads(url)
    _run_workload(url, workload, size)
    return _count_reads(url) - initial_count


def _run_workload(url, workload, size):
    with Simulation(url) as simulation:
        workload(simulation, simulation.create_scheduler(500), size)


def _count_reads(url):
    """A server process publishes its statistics when it exits."""
    with sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT").connect() as connection:
        wait_until(lambda: not connection.exec_driver_sql(_SELECT_OTHER_SESSIONS).all())
        return connection.exec_driver_sql(_COUNT_READS).scalar()


def run_until_idle(simulation, scheduler, state="success"):
    """Finish each step with `state`, and return the step count."""
    step_count = 0
    while (steps := scheduler.run_once()) or simulation.execute_sql(
        "SELECT 1 FROM deferral_task WHERE partition_key > '' LIMIT 1"
    ):
        for step in steps:
            finish_step(step, state)
        step_count += len(steps)
    return step_count


def run_chain(simulation, scheduler, size):
    """The first task fails, the chain is cleared, and then every task runs in order."""
    operators = [NoOpOperator() for _ in range(size)]
    for first, second in pairwise(operators):
        first >> second
    ids = simulation.submit_many(operators)
    assert run_until_idle(simulation, scheduler, "failed") == 1
    assert simulation.get(ids[-1]).state == "upstream_failed"
    simulation.clear(ids[0], downstream=True)
    assert run_until_idle(simulation, scheduler) == size
    assert simulation.get(ids[-1]).state == "success"


def run_fan_out_and_in(simulation, scheduler, size):
    first, middle, last = NoOpOperator(), [NoOpOperator() for _ in range(size)], NoOpOperator()
    first >> middle >> last
    ids = simulation.submit_many([first, *middle, last])
    assert run_until_idle(simulation, scheduler) == size + 2
    assert simulation.get(ids[-1]).state == "success"


@pytest.mark.parametrize(("workload", "size"), [(run_chain, 10_000), (run_fan_out_and_in, 100_000)])
def test_database_work_grows_linearly(url, workload, size):
    small_cost, large_cost = measure_cost(url, workload, size // 10), measure_cost(url, workload, size)
    # With quadratic growth, the ratio would be 100.
    assert 5 < large_cost / small_cost < 15
