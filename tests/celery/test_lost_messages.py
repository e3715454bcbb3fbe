"""Detection of lost messages, with a frozen clock and a fake publisher that reports the broker's state."""

import contextlib

import pytest
from freezegun import freeze_time

from deferral import Client
from deferral.celery.tracker import MessageTracker
from deferral.model.clock import SECOND
from deferral.model.transitions import broker, steps
from deferral.store import broker_queries, scheduling
from deferral.store.broker_queries import count_message_losses
from deferral.store.database import Database
from tests.executors.operators import DeferOnceOperator


class FakePublisher:
    is_broker_empty = True

    def poll_missing_steps(self, rows):
        return set(rows) if self.is_broker_empty else set()


@pytest.fixture
def clock():
    with freeze_time(ignore=["_pytest"]) as frozen_clock:
        yield frozen_clock


@pytest.fixture
def database(sqlite_url, clock):
    """A database with one queued task."""
    database = Database(sqlite_url)
    with Client(sqlite_url) as client:
        client.submit(DeferOnceOperator())
    enqueue_task(database)
    yield database
    database.close()


def enqueue_task(database):
    database.run_transaction(
        lambda transaction: broker.enqueue_task(transaction.lock_task(1), transaction.now)
    )


def measure_loss_timeout(database, clock, publisher, *, is_worker_busy=False):
    tracker, rows = MessageTracker(database, publisher), database.run_query(broker_queries.list_queued_steps)
    for elapsed_seconds in range(200):
        if tracker.find_lost_steps(rows, lambda queue: is_worker_busy):
            return elapsed_seconds
        clock.tick(1)
    return None


@pytest.mark.parametrize(("queued_seconds", "expected_timeout"), [(0, 5), (20, 20), (3600, 60)])
def test_loss_timeout_equals_queue_time_within_bounds(database, clock, queued_seconds, expected_timeout):
    clock.tick(queued_seconds)
    assert measure_loss_timeout(database, clock, FakePublisher()) == expected_timeout


def test_message_is_not_lost_while_queue_has_backlog(database, clock):
    publisher = FakePublisher()
    publisher.is_broker_empty = False
    assert measure_loss_timeout(database, clock, publisher) is None


def test_message_is_not_lost_while_busy_worker_may_have_prefetched_it(database, clock):
    assert measure_loss_timeout(database, clock, FakePublisher(), is_worker_busy=True) is None


def test_undelivered_message_is_republished_with_exponential_backoff(database, clock):
    delays_in_minutes = []
    for _ in range(7):
        delay_seconds = (
            database.run_query(scheduling.get_pending_work).wake_at - database.get_timestamp()
        ) / SECOND
        delays_in_minutes.append(round(delay_seconds / 60))
        clock.tick(delay_seconds + 0.001)
        (task,) = database.run_transaction(
            lambda transaction: scheduling.wake_due_tasks(transaction, transaction.now)
        )
        assert (task.state, task.try_number, task.retries_used) == ("scheduled", 1, 0)
        enqueue_task(database)
    assert delays_in_minutes == [5, 5, 10, 20, 40, 60, 60]


def lose_messages(database, id, loss_count):
    def lose_message(transaction):
        task = transaction.lock_task(id)
        broker.enqueue_task(task, transaction.now)
        broker.record_message_loss(task, count_message_losses(transaction.connection, id), transaction.now)

    for _ in range(loss_count):
        database.run_transaction(lose_message)


def test_try_fails_at_loss_limit_and_retry_resets_loss_count(url):
    with Client(url) as client, contextlib.closing(Database(url)) as database:
        id = client.submit(DeferOnceOperator(retries=1, retry_delay=0))
        for expected_state in ("up_for_retry", "failed"):
            lose_messages(database, id, broker.MAX_MESSAGE_LOSSES - 1)
            assert client.get(id).state == "scheduled"
            lose_messages(database, id, 1)
            task = client.get(id)
            assert (task.state, task.error.type) == (expected_state, "MessageLost")
            database.run_transaction(
                lambda transaction: scheduling.wake_due_tasks(transaction, transaction.now)
            )


def test_delivery_resets_loss_count(sqlite_url):
    def claim_and_release_step(transaction):
        steps.claim_step(transaction.lock_task(id), 1, transaction.now)
        steps.release_claim(transaction.lock_task(id), transaction.now)

    with Client(sqlite_url) as client, contextlib.closing(Database(sqlite_url)) as database:
        id = client.submit(DeferOnceOperator())
        lose_messages(database, id, broker.MAX_MESSAGE_LOSSES - 1)
        database.run_transaction(claim_and_release_step)
        lose_messages(database, id, broker.MAX_MESSAGE_LOSSES - 1)
        assert client.get(id).state == "scheduled"
