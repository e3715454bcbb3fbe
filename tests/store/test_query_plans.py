"""The cost of listing tasks depends on the page size, not on the table size."""

import contextlib

import pytest
import sqlalchemy as sa

from deferral.store import queries
from deferral.store.database import Database

TASK_COUNT = 10_000
RARE_IDS = [1, TASK_COUNT // 2 + 1]
_SETUP_STATEMENTS = [
    f"""WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < {TASK_COUNT})
    INSERT INTO deferral_task (id, created_at, ready_at, epoch, priority, version, try_number, end_date,
        state, run, task_id, operator, queue, policy, arguments)
    SELECT id, 0, 0, 0, 0, 1, 1, 1, 'success', 'common', '', '', '', '', '' FROM n""",
    f"UPDATE deferral_task SET state = 'failed', run = 'rare' WHERE id IN {tuple(RARE_IDS)}",
    "INSERT INTO deferral_subscriber (task, principal, tab) SELECT id, run, '' FROM deferral_task",
    # A tab row alone is not a subscription, and a subscriber's tab does not list its task twice.
    "INSERT INTO deferral_subscriber (task, principal, tab) VALUES (1, 'rare', 't'), (2, 'rare', 't')",
]
_COUNT_READ_ROWS = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relname LIKE 'deferral_task%' OR relname LIKE 'deferral_subscriber%'"""
PAGES = [
    ({"state": "failed"}, RARE_IDS),
    ({"states": ["failed", "aborted"]}, RARE_IDS),
    ({"run": "rare"}, RARE_IDS),
    ({"owner": "rare"}, RARE_IDS),
    ({"owner": "rare", "state": "failed", "after": 1}, RARE_IDS[1:]),
    ({"owner": "rare", "states": ["success"]}, []),
    ({"run": "rare", "state": "success"}, []),
    ({"run": "rare", "owner": "common"}, []),
    ({"run": "rare", "owner": "rare"}, RARE_IDS),
    ({"states": ["failed", "success"], "after": 4999, "before": 5003}, [5000, 5001, 5002]),
    *(
        (common_filter | {"after": 7000, "before": 7004}, [7001, 7002, 7003])
        for common_filter in ({}, {"state": "success"}, {"run": "common"}, {"owner": "common"})
    ),
]


def measure_cost(connection, read):
    """Return the result of `read`, and its cost: rows read on PostgreSQL, instructions / 20 on SQLite."""
    if connection.backend.name == "postgresql":
        initial_count = connection.fetch_scalar(sa.text(_COUNT_READ_ROWS))
        return read(), connection.fetch_scalar(sa.text(_COUNT_READ_ROWS)) - initial_count
    progress_calls = []
    connection._driver.set_progress_handler(lambda: progress_calls.append(1), 20)
    result = read()
    connection._driver.set_progress_handler(None, 20)
    return result, len(progress_calls)


@pytest.mark.parametrize("newest_first", [False, True])
def test_page_uses_index_with_and_without_statistics(url, newest_first):
    def check_page(connection, filters, ids):
        tasks, cost = measure_cost(
            connection, lambda: queries.list_tasks(connection, filters, 2, newest_first)
        )
        assert [task.id for task in tasks] == sorted(ids, reverse=newest_first)[:2], filters
        assert cost < 100, filters

    def populate_and_check_pages(transaction):
        connection = transaction.connection
        for statements in (_SETUP_STATEMENTS, ["ANALYZE"] if connection.backend.name == "postgresql" else []):
            for statement in statements:
                connection.execute(sa.text(statement))
            for filters, ids in PAGES:
                check_page(connection, filters, ids)

    with contextlib.closing(Database(url)) as database:
        database.run_transaction(populate_and_check_pages)
