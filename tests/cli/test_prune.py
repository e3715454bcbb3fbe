import contextlib
import datetime as dt

import pytest
import sqlalchemy as sa

from deferral import Conflict, TaskNotFound
from deferral.store import cancel, maintenance, schema
from deferral.store.database import Database
from deferral.testing import Harness
from tests.cli.operators import EchoOperator, SignalOperator


@pytest.fixture
def database(url):
    with contextlib.closing(Database(url)) as database:
        yield database


def create_week_old_harness(url):
    return Harness(url, start=dt.datetime.now(dt.UTC) - dt.timedelta(days=7))


def run_prune(deferral, *options):
    report = deferral("db", "prune", "--older-than", "3d", "--json", *options).json
    return report["deleted"], report["kept"]


def fetch_scalar(database, sql):
    return database.run_query(lambda connection: connection.fetch_scalar(sa.text(sql)))


def test_old_task_is_deleted_from_every_table(deferral, url, database):
    with create_week_old_harness(url) as harness:
        upstream, downstream = SignalOperator(), EchoOperator()
        upstream >> downstream
        upstream_id, _ = harness.submit_many([upstream, downstream], run="nightly", owner="ann")
        harness.signal(upstream_id, "unused", idempotency_key="delivery-1")
        harness.signal(upstream_id, "go")
        harness.run()
    database.run_transaction(
        lambda transaction: transaction.connection.execute(
            schema.XCOM.insert().values(task=upstream_id, key="row_count", try_number=1, value="1")
        )
    )
    tables = [
        table.name
        for table in schema.metadata.tables.values()
        if {"task", "task_id", "ids"} & {*table.c.keys()}
        and table is not schema.CALLBACK  # emptied once they have run
    ]
    count_queries = [f"SELECT count(*) FROM {table}" for table in tables]
    last_batch = fetch_scalar(database, "SELECT max(batch) FROM deferral_history")
    assert run_prune(deferral, "--dry-run") == (2, 0)
    assert all(fetch_scalar(database, query) for query in count_queries)
    assert run_prune(deferral) == (2, 0)
    assert not any(fetch_scalar(database, query) for query in count_queries)
    assert fetch_scalar(database, "SELECT value FROM deferral_counter WHERE name = 'pruned'") == last_batch


def test_unsuccessful_task_is_retained_with_rest_of_its_run(deferral, url, client):
    with create_week_old_harness(url) as harness:
        cancelled_id, recent_id = harness.submit_many([SignalOperator(), SignalOperator()], run="nightly")
        harness.cancel(cancelled_id)
        harness.advance(dt.timedelta(days=5))
        harness.signal(recent_id, "go")
        harness.run()
    assert run_prune(deferral) == (0, 1)
    assert client.get_run("nightly").state == "aborted"


def test_active_recent_and_referenced_tasks_are_retained(deferral, url, client):
    with create_week_old_harness(url) as harness:
        old_id, referenced_id, active_id = harness.submit_many(
            [EchoOperator(), EchoOperator(value=5), SignalOperator()], run="nightly"
        )
        downstream_id = harness.submit(SignalOperator(), upstream=referenced_id)
        harness.advance(dt.timedelta(days=5))
        recent_id = harness.wait(harness.submit(EchoOperator())).id
    assert run_prune(deferral) == (1, 1)
    assert [task.id for task in client.tasks()] == [referenced_id, active_id, downstream_id, recent_id]
    assert client.get(referenced_id).result == 5 and client.history(referenced_id) and len(client.runs()) == 1
    with pytest.raises(TaskNotFound):
        client.get(old_id)


def test_task_is_retained_until_downstream_is_notified(deferral, url):
    with create_week_old_harness(url) as harness:
        upstream_id = harness.submit(EchoOperator())
        harness.cancel(harness.submit(EchoOperator(), upstream=upstream_id))
        harness.cancel(upstream_id)
    assert run_prune(deferral) == (1, 1)
    with create_week_old_harness(url) as harness:
        harness.run()
    assert run_prune(deferral) == (1, 0)


def test_task_with_pruned_upstream_cannot_be_cleared(deferral, url, client):
    with create_week_old_harness(url) as harness:
        upstream_id = harness.wait(harness.submit(EchoOperator())).id
        harness.advance(dt.timedelta(days=5))
        downstream_id = harness.wait(harness.submit(EchoOperator(), upstream=upstream_id)).id
    assert run_prune(deferral) == (1, 0)
    with pytest.raises(Conflict, match="pruned"):
        client.clear(downstream_id)


def test_uncommitted_clear_retains_upstream_result(postgres_url):
    with create_week_old_harness(postgres_url) as harness:
        upstream_id = harness.submit(EchoOperator())
        downstream_id = harness.wait(harness.submit(EchoOperator(), upstream=upstream_id)).id
    with contextlib.closing(Database(postgres_url)) as database:

        def prune_during_clear(transaction):
            cancel.clear_task(transaction, downstream_id)
            return list(maintenance.prune_tasks(database, database.get_timestamp()))

        assert database.run_transaction(prune_during_clear) == [(0, 2)]


def test_batch_size_is_limited_by_task_and_row_counts(url, database, monkeypatch):
    monkeypatch.setattr(maintenance, "MAX_PRUNE_TASKS", 4)
    monkeypatch.setattr(maintenance, "MAX_PRUNE_ROWS", 50)
    with create_week_old_harness(url) as harness:
        harness.submit_many(
            [
                EchoOperator(value="x" * 8000),
                EchoOperator(value="x" * 8000),
                *(EchoOperator() for _ in range(6)),
            ]
        )
        harness.run()
    assert [batch.deleted_count for batch in maintenance.prune_tasks(database, database.get_timestamp())] == [
        4,
        2,
        1,
        1,
    ]


def test_prune_requires_older_than(deferral):
    assert "--older-than" in deferral("db", "prune", exit_code=2).stderr
