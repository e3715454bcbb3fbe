"""100,000 tasks pass through the store while a transaction that began before them stays open.

The test calls the store directly instead of a scheduler, so that it can measure the cost of one claim.
"""

import contextlib

import pytest
import sqlalchemy as sa

from deferral.model.metrics import Metrics
from deferral.model.outcomes import Outcome
from deferral.model.partitions import WorkType, format_partition_key
from deferral.model.transitions import steps
from deferral.service.lease import Lease, ServiceStatus
from deferral.store import maintenance, scheduling, schema
from deferral.store.database import Database
from tests.cli.operators import EchoOperator

TASK_COUNT, BATCH_SIZE = 100_000, 1000
PARTITION_KEY = format_partition_key(WorkType.START, EchoOperator.stored_name, "default")
PAGE_COUNT_QUERY = """SELECT sum(pg_stat_get_xact_blocks_fetched(oid)) FROM pg_class
    WHERE relname IN ('deferral_task', 'deferral_task_partition_key', 'deferral_task_pkey')"""


def measure_claim_cost(database):
    """Count the PostgreSQL page reads, or the SQLite instructions, needed to lock ten ready tasks."""

    def measure_cost(transaction):
        connection, instructions = transaction.connection, []
        if database.backend.name == "postgresql":
            initial_page_count = connection.fetch_scalar(sa.text(PAGE_COUNT_QUERY))
            assert len(scheduling.lock_ready_tasks(transaction, {PARTITION_KEY: 10})) == 10
            return connection.fetch_scalar(sa.text(PAGE_COUNT_QUERY)) - initial_page_count
        driver = connection._driver
        driver.set_progress_handler(lambda: instructions.append(1), 1)
        assert len(scheduling.lock_ready_tasks(transaction, {PARTITION_KEY: 10})) == 10
        driver.set_progress_handler(None, 1)
        return len(instructions)

    return database.run_transaction(measure_cost)


def process_tasks(client, database, lease):
    def claim_steps(transaction):
        tasks = scheduling.lock_ready_tasks(transaction, {PARTITION_KEY: BATCH_SIZE})
        for task in tasks:
            steps.claim_step(task, lease.id, transaction.now)
        return [task.id for task in tasks]

    def complete_steps(ids, transaction):
        transaction.lock_tasks(ids)
        for task in transaction.tasks.values():
            steps.complete_step(task, Outcome("success"), None, None, transaction.now)

    operators = [EchoOperator() for _ in range(BATCH_SIZE)]
    for _ in range(TASK_COUNT // BATCH_SIZE):
        client.submit_many(operators)
        lease.renew(ServiceStatus(BATCH_SIZE))
        ids = database.run_transaction(claim_steps)
        database.run_transaction(lambda transaction, ids=ids: complete_steps(ids, transaction))


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_claim_cost_is_bounded_during_long_transaction_and_recovers(url, client):
    with contextlib.closing(Database(url)) as database:
        client.submit_many([EchoOperator() for _ in range(10)])
        measure_claim_cost(database)  # the first call also plans the statement
        initial_cost = measure_claim_cost(database)
        with database.backend.engine.connect() as long_transaction:
            is_sqlite = database.backend.name == "sqlite"
            for table in () if is_sqlite else schema.metadata.tables:
                # An automatic ANALYZE holds a snapshot too, and would be a second long transaction.
                long_transaction.execute(sa.text(f"ALTER TABLE {table} SET (autovacuum_enabled = false)"))
            long_transaction.execute(
                sa.text("BEGIN" if is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ")
            )
            count_query = sa.text("SELECT count(*) FROM deferral_task")
            assert long_transaction.scalar(count_query) == 10
            process_tasks(client, database, Lease(database, "scheduler", 60, (), Metrics()))
            degraded_cost = measure_claim_cost(database)
            assert long_transaction.scalar(count_query) == 10
            long_transaction.execute(sa.text("ROLLBACK"))
        measure_claim_cost(database)  # this call can mark dead index entries
        recovered_cost = measure_claim_cost(database)
        if is_sqlite:
            assert max(degraded_cost, recovered_cost) <= 2 * initial_cost
        else:
            with database.backend.engine.connect() as connection:
                connection.execute(sa.text("VACUUM deferral_task"))  # replaces the disabled autovacuum
            measure_claim_cost(database)
            vacuumed_cost = measure_claim_cost(database)
            print(
                f"pages: {initial_cost} initial, {degraded_cost} during the transaction, "
                f"{recovered_cost} after, {vacuumed_cost} after VACUUM"
            )
            assert 0 < degraded_cost <= TASK_COUNT / 10
            assert recovered_cost <= TASK_COUNT / 50
            assert vacuumed_cost <= 50
        batches = list(maintenance.prune_tasks(database, database.get_timestamp()))
        assert max(batch.deleted_count for batch in batches) <= maintenance.MAX_PRUNE_TASKS
        assert sum(batch.deleted_count for batch in batches) == TASK_COUNT
        assert (
            database.run_query(
                lambda connection: connection.fetch_scalar(sa.text("SELECT count(*) FROM deferral_history"))
            )
            == 10
        )
