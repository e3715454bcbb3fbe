"""The in-memory search index follows every change of the task table."""

import contextlib
from collections import Counter
from unittest import mock

import pytest
import sqlalchemy as sa

from deferral import Client
from deferral.store import maintenance, search, state_counts
from deferral.store.schema import TASK
from deferral.store.state_counts import BLOCK_SIZE
from tests.web.operators import EchoOperator


@pytest.fixture
def client(url):
    with Client(url) as client:
        yield client


@pytest.fixture
def index():
    return search.SearchIndex()


def list_ids(client, index, text, limit=100, **filters):
    tasks = client._database.run_query(lambda connection: index.list_tasks(connection, text, filters, limit))
    return [task.id for task in tasks]


def get_counts(client, index, text, **filters):
    return +Counter(
        client._database.run_query(lambda connection: index.count_tasks(connection, text, filters))
    )


def execute_sql(client, statement):
    client._database.run_transaction(lambda transaction: transaction.connection.execute(statement))


def insert_tasks(client, first_id, last_id, created_at=0, prefix="load"):
    """Each label is `prefix`, the id and a period. Every third task has failed, and even ids have a run."""
    statement = f"""WITH RECURSIVE n(id) AS
        (SELECT {first_id} UNION ALL SELECT id + 1 FROM n WHERE id < {last_id})
    INSERT INTO deferral_task (id, created_at, ready_at, epoch, priority, version, try_number, end_date,
        state, run, task_id, operator, queue, policy, arguments)
    SELECT id, {created_at}, 0, 0, 0, 1, 1, 1, CASE id % 3 WHEN 0 THEN 'failed' ELSE 'success' END,
        CASE id % 2 WHEN 0 THEN 'even' END, '{prefix}' || id || '.', 'Class', '', '', '' FROM n"""
    execute_sql(client, sa.text(statement))


def test_results_span_blocks_and_gaps(client, index):
    ids = [*range(1, 2 * BLOCK_SIZE + 500), *range(100 * BLOCK_SIZE - 20, 100 * BLOCK_SIZE + 20)]
    insert_tasks(client, 1, ids[-41])
    insert_tasks(client, ids[-40], ids[-1])
    for text in ("96.", "409", "load"):
        for run, before in ((None, 2**62), ("even", 2**62), (None, BLOCK_SIZE + 1), ("even", BLOCK_SIZE)):
            expected_ids = [
                id for id in reversed(ids) if text in f"load{id}." and id < before and not (run and id % 2)
            ]
            expected_counts = Counter("success" if id % 3 else "failed" for id in expected_ids)
            assert list_ids(client, index, text, run=run, before=before) == expected_ids[:100]
            assert get_counts(client, index, text, run=run, before=before) == expected_counts


def test_only_changed_block_is_reloaded(client, index):
    insert_tasks(client, 1, BLOCK_SIZE + 5)
    assert list_ids(client, index, "export") == []
    insert_tasks(client, BLOCK_SIZE + 6, BLOCK_SIZE + 6, prefix="export")
    with mock.patch.object(search, "_Block", wraps=search._Block) as load_block:
        for _ in range(2):
            assert list_ids(client, index, "export") == [BLOCK_SIZE + 6]
    assert load_block.call_count == 1


def test_task_with_lower_id_is_found_after_late_commit(postgres_url, index):
    engine = sa.create_engine(sa.make_url(postgres_url).set(drivername="postgresql+psycopg"))
    with contextlib.ExitStack() as exit_stack:
        exit_stack.callback(engine.dispose)
        client = exit_stack.enter_context(Client(postgres_url))
        first_id = client.submit(EchoOperator())
        with engine.begin() as connection:
            late_id = client.submit(EchoOperator(), connection=connection)
            last_id = client.submit(EchoOperator())
            assert get_counts(client, index, "echo") == {"scheduled": 2}
        assert list_ids(client, index, "echo") == [last_id, late_id, first_id]
        assert get_counts(client, index, "echo") == {"scheduled": 3}


@pytest.mark.parametrize("transition_limit", [1, 100])
def test_counts_follow_transitions_and_prunes(client, index, monkeypatch, transition_limit):
    monkeypatch.setattr(state_counts, "MAX_INVALIDATING_TRANSITIONS", transition_limit)
    ids = client.submit_many([EchoOperator() for _ in range(3)])
    assert get_counts(client, index, "echo") == {"scheduled": 3}

    client.cancel(ids[1])
    assert get_counts(client, index, "echo") == {"scheduled": 2, "aborted": 1}

    list(maintenance.prune_tasks(client._database, 2**62))
    assert get_counts(client, index, "echo") == {"scheduled": 2}
    assert list_ids(client, index, "echo") == [ids[2], ids[0]]


def test_pruned_block_is_released(client, index):
    insert_tasks(client, 1, 3)
    assert list_ids(client, index, "load") == [3, 2, 1]
    execute_sql(client, TASK.delete())
    assert (list_ids(client, index, "load"), index._blocks) == ([], {})


def test_ids_reused_after_restore_are_indexed_again(client, index):
    insert_tasks(client, 1, 3)
    assert list_ids(client, index, "export") == []
    execute_sql(client, TASK.delete().where(TASK.c.id > 1))
    insert_tasks(client, 2, 3, created_at=1000, prefix="export")
    assert list_ids(client, index, "export") == [3, 2]
