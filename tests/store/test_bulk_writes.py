"""On SQLite, a large submit or `cancel_run` takes many short transactions, with the effect of one."""

import itertools
from unittest import mock

import pytest
import sqlalchemy as sa

from deferral import Client, Conflict, InvalidArgument
from deferral.store import run_cancel, staging
from deferral.testing import Harness
from tests.harness.operators import JobOperator, OneStepOperator, calls, get_states

TASK_COUNT = 12


class ClientKilled(BaseException):
    pass


@pytest.fixture
def harness(sqlite_url, monkeypatch):
    """Three tasks fill a transaction."""
    monkeypatch.setattr(staging, "MAX_CHUNK_WEIGHT", 30)
    monkeypatch.setattr(run_cancel, "PAGE_SIZE", 3)
    calls.clear()
    with Harness(sqlite_url) as harness:
        yield harness


def build_chain():
    operators = [OneStepOperator(task_id=str(index)) for index in range(TASK_COUNT)]
    for upstream, downstream in itertools.pairwise(operators):
        upstream >> downstream
    return operators


def count_rows(client, table):
    return client._database.run_query(
        lambda connection: connection.fetch_scalar(sa.text(f"SELECT count(*) FROM deferral_{table}"))
    )


def submit_until_killed(client, transaction_count):
    """Return whether the submit was interrupted after that many transactions."""
    commit_numbers = itertools.count(1)

    def count_commit(_):
        if next(commit_numbers) == transaction_count:
            raise ClientKilled

    with mock.patch.object(client._database, "observers", [count_commit]):
        try:
            client.submit_many(build_chain(), run="bulk", owner="ann")
        except ClientKilled:
            return True
    return False


def test_tasks_run_in_order_with_services_working_between_transactions(harness):
    with Client(harness.url) as client:
        row_counts = []
        client._database.observers = [
            lambda _: (row_counts.append(count_rows(client, "task")), harness.run())
        ]
        ids = client.submit_many(build_chain(), run="bulk", owner="ann")

    assert max(after - before for before, after in itertools.pairwise(row_counts)) <= 3
    assert [call for call in calls if "execute" in call] == [
        f"execute {index}" for index in range(TASK_COUNT)
    ]
    assert [task.id for task in harness.tasks("success", run="bulk", owner="ann")] == ids


def test_client_killed_at_any_transaction_stores_all_or_nothing(harness):
    task_counts = set()
    for transaction_count in itertools.count(1):
        is_killed = submit_until_killed(harness, transaction_count)
        task_counts.add(len(harness.tasks()))
        for table in ("task", "history", "edge", "run", "subscriber"):
            harness._database.run_query(
                lambda connection, table=table: connection.execute(sa.text(f"DELETE FROM deferral_{table}"))
            )
        if not is_killed:
            break

    assert task_counts == {0, TASK_COUNT}
    harness.advance(3601, run=False)
    harness.counts()
    assert count_rows(harness, "staged_chunk") == count_rows(harness, "staged_submit") == 0


def test_service_finishes_submit_of_killed_client(harness):
    with (
        mock.patch.object(staging, "apply_all_chunks", side_effect=ClientKilled),
        pytest.raises(ClientKilled),
    ):
        harness.submit_many(build_chain())
    assert count_rows(harness, "task") == 0

    while count_rows(harness, "staged_submit"):
        harness.restart_triggerer()
        harness.run()

    assert len(calls) == 2 * TASK_COUNT


def test_repeated_run_is_joined_or_rejected(harness):
    ids = harness.submit_many(build_chain(), run="bulk")

    assert harness.submit_many(build_chain(), run="bulk", owner="ann") == ids
    with pytest.raises(Conflict, match="other upstream tasks"):
        harness.submit_many([OneStepOperator(task_id=str(index)) for index in range(TASK_COUNT)], run="bulk")
    assert len(harness.tasks(owner="ann")) == len(harness.tasks()) == TASK_COUNT


def test_concurrent_submit_of_same_run_stores_it_once(harness):
    other_ids = []
    with Client(harness.url) as client:
        client._database.observers = [
            lambda _: other_ids or other_ids.extend(harness.submit_many(build_chain(), run="bulk"))
        ]
        assert client.submit_many(build_chain(), run="bulk") == other_ids

    assert (len(harness.tasks()), count_rows(harness, "staged_chunk")) == (TASK_COUNT, 0)


def test_unknown_pool_stores_nothing(harness):
    with pytest.raises(InvalidArgument, match="no pool"):
        harness.submit_many([*build_chain(), OneStepOperator(pool="missing")])

    assert count_rows(harness, "staged_submit") == 0


@pytest.mark.parametrize("force", [False, True])
def test_paged_cancel_starts_no_alert(harness, force):
    jobs = [JobOperator() for _ in range(TASK_COUNT)]
    alert, teardown = (
        OneStepOperator(trigger_rule="one_failed"),
        OneStepOperator(task_id="teardown", trigger_rule="all_done"),
    )
    jobs >> alert
    jobs >> teardown
    ids = harness.submit_many([*jobs, alert, teardown], run="bulk")
    harness.run()

    with Client(harness.url) as client:
        client._database.observers = [lambda _: harness.run()]
        assert client.cancel_run("bulk", force=force) == (ids if force else ids[:-1])

    assert get_states(harness, ids) == ["aborted"] * (TASK_COUNT + 1) + ["aborted" if force else "success"]
    assert "execute OneStepOperator" not in calls


def test_teardown_runs_if_run_starts_during_paged_cancel(harness):
    jobs, teardown = [JobOperator() for _ in range(TASK_COUNT)], OneStepOperator(trigger_rule="all_done")
    jobs >> teardown
    ids = harness.submit_many([*jobs, teardown], run="bulk")

    with Client(harness.url) as client:
        client._database.observers = [lambda _: harness.run()]
        assert client.cancel_run("bulk") == ids[:-1]

    assert harness.get(ids[-1]).state == "success"
