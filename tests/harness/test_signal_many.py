"""`signal_many` has the effect of one `signal` call per item."""

import asyncio
from unittest import mock

import pytest

from deferral import AsyncClient, Conflict, InvalidArgument, Signal, TaskNotFound, UnstorableValue
from deferral.store import maintenance, signals
from tests.harness.operators import run_task
from tests.harness.test_signal_scope import ApprovalOperator


@pytest.fixture
def small_batches(monkeypatch):
    """Two signals with short payloads fill a transaction."""
    monkeypatch.setattr(signals, "_MAX_BATCH_SIZE", 2 * signals._ROW_SIZE + 100)


def send_signals_individually(client, items):
    for item in items:
        try:
            yield client.signal(**item._asdict())
        except Conflict as conflict:
            yield conflict


@pytest.mark.parametrize("mode", ["signal", "one transaction", "several transactions"])
def test_results_and_effects_equal_those_of_single_signals(harness, request, mode):
    if mode == "several transactions":
        request.getfixturevalue("small_batches")
    ended_id = run_task(harness, ApprovalOperator(), 60).id
    waiting_id = run_task(harness, ApprovalOperator(3)).id
    wait_id = harness.get(waiting_id).wait_id
    new_id = harness.submit(ApprovalOperator())
    items, expected_results = zip(
        (Signal(waiting_id, "approve", "rejected", try_number=5, idempotency_key="ü"), Conflict),
        (Signal(waiting_id, "approve", 1, wait_id=wait_id, idempotency_key="ü"), "delivered"),
        (Signal(waiting_id, "approve", "repeat", idempotency_key="ü"), "duplicate"),
        (Signal(waiting_id, "approve", "late", wait_id=wait_id), Conflict),
        (Signal(ended_id, "approve"), Conflict),
        (Signal(waiting_id, "approve", 2, wait_id=wait_id + 1, idempotency_key="2"), "buffered"),
        (Signal(waiting_id, "approve", "repeat", idempotency_key="2"), "duplicate"),
        (Signal(waiting_id, "other", idempotency_key="2"), "buffered"),
        (Signal(waiting_id, "approve", 3), "buffered"),
        (Signal(new_id, "approve", "early", idempotency_key="2"), "buffered"),
        strict=True,
    )

    results = (
        send_signals_individually(harness, items) if mode == "signal" else harness.signal_many(iter(items))
    )

    assert (
        tuple(result if isinstance(result, str) else type(result) for result in results) == expected_results
    )
    assert (harness.wait(waiting_id).result, harness.wait(new_id).result) == ([1, 2, 3], ["early"])
    assert harness.signal_many([items[1], items[-1]]) == ["duplicate", "duplicate"]


def test_invalid_signal_sends_none(harness, small_batches):
    id = run_task(harness, ApprovalOperator()).id
    for item, error_type, message in [
        ((id, "approve"), InvalidArgument, "index 3: expected Signal"),
        (Signal("1", "approve"), InvalidArgument, "index 3: a task's id"),
        (Signal(id, ""), InvalidArgument, "index 3: a signal's name"),
        (Signal(id, "approve", object()), UnstorableValue, "index 3: .*payload"),
        (Signal(id, "approve", wait_id=-1), InvalidArgument, "index 3: wait_id"),
        (Signal(id + 1, "approve"), TaskNotFound, f"no task {id + 1}, so no signal was sent"),
    ]:
        with pytest.raises(error_type, match=message):
            harness.signal_many([*[Signal(id, "approve", idempotency_key="a")] * 3, item])
    for items in (None, Signal(id, "approve")):
        with pytest.raises(InvalidArgument, match="iterable of Signal"):
            harness.signal_many(items)

    assert harness.signal_many([]) == []
    assert harness.signal(id, "approve", idempotency_key="a") == "delivered"


@pytest.mark.parametrize(
    ("count", "payload"), [(signals.MAX_BATCH_SIGNALS + 1, None), (2, "x" * 600_000)], ids=["count", "size"]
)
def test_transaction_size_is_limited(harness, count, payload):
    id, commits = harness.submit(ApprovalOperator()), []
    with mock.patch.object(harness._database, "observers", [commits.append]):
        assert harness.signal_many([Signal(id, "approve", payload)] * count) == ["buffered"] * count
    assert len(commits) == 2


def test_task_pruned_during_call_is_conflict(harness, small_batches):
    ended_id = run_task(harness, ApprovalOperator(), 60).id
    id, database = harness.submit(ApprovalOperator()), harness._database

    def prune_once(_):
        database.observers.remove(prune_once)
        list(maintenance.prune_tasks(database, database.get_timestamp() + 1))

    database.observers.append(prune_once)
    results = harness.signal_many(Signal(id, "approve") for id in (id, id, ended_id, id))

    assert "pruned" in str(results.pop(2))
    assert results == ["buffered"] * 3


def test_async_client_sends_signals(harness):
    id = run_task(harness, ApprovalOperator(2)).id

    async def send_signals():
        async with AsyncClient(harness.url) as client:
            return await client.signal_many([Signal(id, "approve", 1), Signal(id, "approve", 2)])

    assert asyncio.run(send_signals()) == ["delivered", "buffered"]
