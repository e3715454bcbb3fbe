"""The store under load. Statements, rows and notifications are counted, and nothing is timed."""

import contextlib
import sqlite3
from functools import partial
from unittest import mock

import psycopg
import pytest

from deferral import Client, DatabaseUnavailable
from deferral.model.clock import SECOND
from deferral.store.database import Database
from deferral.store.notifications import Notification
from deferral.store.processes import list_processes
from deferral.store.scheduling import MAX_BATCH_SIZE
from tests.store.invariants import check_tables
from tests.store.simulation import NoOpOperator, fire_trigger, has_task_update
from tests.store.threads import run_concurrently
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def submit_deferred_tasks(simulation, count):
    """Submit tasks that wait on triggers, with deadlines a microsecond apart in the order of their ids."""
    scheduler = simulation.create_scheduler(count)
    ids = simulation.submit_many(NoOpOperator() for _ in range(count))
    for index, step in enumerate(scheduler.run_once()):
        simulation.defer_step(step, timeout=10 + index / SECOND)
    scheduler.flush_outboxes()
    return ids


def build_contention_error(database):
    if database.backend.name == "postgresql":
        return psycopg.errors.DeadlockDetected("deadlock detected")
    error = sqlite3.OperationalError("database is locked")
    error.sqlite_errorcode = sqlite3.SQLITE_BUSY
    return error


def test_each_wait_resolves_once_despite_concurrent_sweeps_and_deadlock(simulation):
    ids, owner, claims = submit_deferred_tasks(simulation, 2000), simulation.create_triggerer(), []
    while new_claims := owner.run_once():
        claims += new_claims
    sweepers = [simulation.create_triggerer(), simulation.create_triggerer()]
    fired_at = simulation.get_timestamp_after(9)
    simulation.advance_clock(11)
    errors = [build_contention_error(sweepers[0].database)]

    write_rows = sweepers[0].database.backend.write_rows

    def write_with_one_deadlock(connection, writes, payload=None):
        write_rows(connection, writes, payload)
        if errors and has_task_update(writes):
            raise errors.pop()

    def sweep_deadlines(sweeper):
        wait_until(lambda: not sweeper.run_once() and not simulation.counts()["deferred"])

    def deliver_events(events):
        for offset in range(0, len(events), 50):
            for claim in events[offset : offset + 50]:
                fire_trigger(owner, claim, fired_at)
            owner.flush_outboxes()
        wait_until(lambda: owner.flush_outboxes() or not owner.outbox)

    deliver_events(claims[-50:])
    with mock.patch.object(sweepers[0].database.backend, "write_rows", write_with_one_deadlock):
        sweepers[0].run_once()
    assert not errors and not sweepers[0].loop.services[0].is_disconnected
    run_concurrently(
        [
            partial(deliver_events, claims[-51::-1]),
            *(partial(sweep_deadlines, sweeper) for sweeper in sweepers),
        ]
    )
    rows, _ = check_tables(simulation)
    resolutions = simulation.execute_sql(
        "SELECT task, reason FROM deferral_history WHERE version > 3 ORDER BY task"
    )
    assert [id for id, _ in resolutions] == ids
    pairs = {(reason, rows[id].next_method) for id, reason in resolutions}
    assert pairs == {("event", "resume"), ("trigger_timeout", "__timeout__")}


def test_sweep_expires_one_batch_of_earliest_deadlines(simulation):
    ids = submit_deferred_tasks(simulation, MAX_BATCH_SIZE + 100)
    sweeper = simulation.create_triggerer(capacity=1)
    simulation.advance_clock(11)
    sweeper.run_once()
    assert [task.id for task in simulation.tasks("scheduled")] == ids[:MAX_BATCH_SIZE]


def test_sweep_skips_locked_row_until_unlocked(postgres_simulation):
    simulation = postgres_simulation
    (locked_id, *other_ids), sweeper = submit_deferred_tasks(simulation, 5), simulation.create_triggerer()
    simulation.advance_clock(11)
    with psycopg.connect(simulation.url) as holder:
        holder.execute("SELECT 1 FROM deferral_task WHERE id = %s FOR UPDATE", [locked_id])
        sweeper.run_once()
        assert [task.id for task in simulation.tasks("scheduled")] == other_ids
    sweeper.run_once()
    assert simulation.get(locked_id).next_method == "__timeout__"


def test_request_is_retried_after_deadlock(postgres_simulation):
    simulation = postgres_simulation
    first, middle, last = ids = simulation.submit_many(
        [NoOpOperator(), NoOpOperator(), NoOpOperator()], run="monday"
    )
    lock_sql = "SELECT 1 FROM deferral_task WHERE id = %s FOR UPDATE"

    def wait_for_blocked_sessions(count):
        wait_until(lambda: len(simulation.execute_sql("SELECT 1 FROM pg_locks WHERE NOT granted")) == count)

    # `blocker` makes the engine's lock request complete the cycle, so the server aborts that transaction.
    with psycopg.connect(simulation.url) as blocker, psycopg.connect(simulation.url) as other:
        other.execute("SET deadlock_timeout = '1h'")
        blocker.execute(lock_sql, [middle])
        other.execute(lock_sql, [last])

        def request_engine_lock():
            wait_for_blocked_sessions(1)
            other.execute(lock_sql, [first])
            other.commit()

        def release_blocker():
            wait_for_blocked_sessions(2)
            blocker.commit()

        cancelled, *_ = run_concurrently(
            [partial(simulation.cancel_run, "monday"), request_engine_lock, release_blocker]
        )
    assert cancelled == ids
    assert simulation.get_state_history(first) == ["scheduled", "aborted"]


def test_idle_timeout_releases_locks_of_transaction_suspended_after_write(postgres_simulation):
    simulation = postgres_simulation
    id = simulation.submit(NoOpOperator())

    def write_and_suspend(transaction):
        transaction.lock_task(id).log_size += 1
        transaction.flush()
        wait_until(lambda: simulation.execute_sql("SELECT 1 FROM deferral_task FOR UPDATE SKIP LOCKED"))

    with (
        contextlib.closing(Database(simulation.url, idle_transaction_timeout=0.3)) as database,
        pytest.raises(DatabaseUnavailable),
    ):
        database.run_transaction(write_and_suspend)
    assert simulation.read_rows()[id].log_size == 0


def test_eight_schedulers_share_one_file_with_slow_reader(sqlite_url, services):
    app = NoOpOperator.__module__
    schedulers = [
        services.start_scheduler(sqlite_url, "--slots", 2, "--lease", 20, app=app) for _ in range(8)
    ]
    for scheduler in schedulers:
        scheduler.wait_for_output(" ready on ")
    with (
        Client(sqlite_url) as client,
        contextlib.closing(sqlite3.connect(sqlite_url.removeprefix("sqlite:///"))) as reader,
    ):

        def read_heartbeats():
            return {
                process.id: process.heartbeat_at for process in client._database.run_query(list_processes)
            }

        reader.execute("BEGIN")
        initial_heartbeats = dict(reader.execute("SELECT id, heartbeat_at FROM deferral_process"))
        ids = []
        while len(ids) < 3000 or read_heartbeats().items() & initial_heartbeats.items():
            ids += client.submit_many(NoOpOperator() for _ in range(500))
            client.wait(ids[-1])
        wait_until(lambda: client.counts()["success"] == len(ids))
        assert reader.execute("SELECT count(*) FROM deferral_task").fetchone() == (0,)
        assert read_heartbeats().keys() == initial_heartbeats.keys()
        histories = [client.history(id) for id in ids]
    assert {tuple(entry.state for entry in history) for history in histories} == {
        ("scheduled", "running", "success")
    }
    assert len({history[-1].actor for history in histories}) > 1
    assert [(process.stop(), "Traceback" in process.output) for process in schedulers] == [(0, False)] * 8


@contextlib.contextmanager
def capture_notifications(url):
    """Yield a list that, after the block, holds the payload of every notification sent during it."""
    with (
        contextlib.closing(Database(url)) as database,
        contextlib.closing(database.backend.create_listener()) as listener,
    ):
        database.sends_notifications, payloads = True, []
        yield payloads
        database.run_transaction(
            lambda transaction: transaction.notification.update(Notification(partitions={"sentinel"}))
        )
        wait_until(
            lambda: payloads.extend(listener.read_payloads()) or (payloads and "sentinel" in payloads[-1])
        )
        payloads.pop()


@pytest.mark.parametrize("notify", ["1", "0"])
@pytest.mark.parametrize("has_listener", [True, False], ids=["listener", "no listener"])
def test_fifty_writers_send_at_most_one_notification_per_transaction(url, monkeypatch, notify, has_listener):
    monkeypatch.setenv("DEFERRAL_NOTIFY", notify)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(url)) for _ in range(5)]
        with capture_notifications(url) if has_listener else contextlib.nullcontext() as payloads:
            batches = ([NoOpOperator(queue=f"queue {index}") for index in range(20)] for _ in range(50))
            ids = run_concurrently(
                partial(clients[index % 5].submit_many, batch) for index, batch in enumerate(batches)
            )
        assert len({id for batch in ids for id in batch}) == clients[0].counts()["scheduled"] == 1000
    if has_listener:
        assert len(payloads) == (50 if notify == "1" else 0)


def test_heartbeat_sends_no_notification_and_writes_no_task(simulation):
    scheduler, triggerer = simulation.create_scheduler(), simulation.create_triggerer()
    simulation.submit_many([NoOpOperator(), NoOpOperator()])
    simulation.defer_step(scheduler.run_once()[0])
    scheduler.run_once()
    assert triggerer.run_once()
    initial_rows = simulation.read_rows()

    with (
        capture_notifications(simulation.url) as payloads,
        mock.patch.object(scheduler.database.backend, "write_rows") as write_rows,
    ):
        for _ in range(20):
            simulation.advance_clock(1)
            scheduler.run_once()
            triggerer.run_once()
    assert simulation.execute_sql("SELECT DISTINCT heartbeat_at FROM deferral_process") == [(simulation.now,)]
    assert (payloads, write_rows.call_count, simulation.read_rows()) == ([], 0, initial_rows)
