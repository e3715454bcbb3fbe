"""The diagnosis in `tasks show`, and the `health` command."""

import contextlib
import datetime as dt
import json
import socket

import pytest

from deferral.model.clock import SECOND
from deferral.model.metrics import Metrics
from deferral.model.transitions import broker
from deferral.store import processes
from deferral.store.database import Database
from deferral.testing import Harness
from tests.cli.operators import APP, EchoOperator, FileOperator, SignalOperator, TimerSensor


def get_reason(deferral, id):
    return deferral("tasks", "show", id, "--json").json["why"]


@pytest.fixture
def fake_service(db):
    """A function that inserts a process row to fake a service with the specified status."""
    with contextlib.closing(Database(db)) as database:

        def insert_service_row(
            role,
            *,
            classes=(),
            queues=(),
            load=0,
            capacity=4,
            is_expired=False,
            host="other-host",
            uses_celery=False,
        ):
            id = len(database.run_query(processes.list_processes)) + 1
            heartbeat_at = database.get_timestamp() - is_expired * 7200 * SECOND
            encoded_lists = json.dumps([*classes]), json.dumps([*queues])
            metrics = Metrics()
            metrics.increment_counter("celery_messages_sent" if uses_celery else "heartbeats")
            row = processes.Process(
                id,
                role,
                f"{host}:{id}",
                heartbeat_at,
                heartbeat_at,
                3600 * SECOND,
                capacity,
                load,
                *encoded_lists,
                metrics.dumps(),
            )
            database.run_transaction(lambda transaction: processes.register_process(transaction, row))

        yield insert_service_row


def test_ready_task_reports_first_unmet_requirement(deferral, client, fake_service, url):
    id, class_names = client.submit(EchoOperator(queue="gpu")), [f"{APP}.EchoOperator"]
    fake_service("scheduler", classes=class_names, is_expired=True)
    assert get_reason(deferral, id).startswith("no scheduler is running")
    fake_service("scheduler", classes=class_names, queues=["default"])
    assert get_reason(deferral, id).startswith('no scheduler serves the queue "gpu"')
    fake_service("scheduler")
    assert f"has loaded the class {APP}.EchoOperator" in get_reason(deferral, id)
    fake_service("scheduler", classes=class_names, capacity=0)
    assert "draining" in get_reason(deferral, id)
    fake_service("scheduler", classes=class_names, load=4)
    assert "--slots" in get_reason(deferral, id)
    fake_service("scheduler", classes=class_names)
    assert "about to claim it" in get_reason(deferral, id)


def test_waiting_task_reports_blocking_reason(deferral, db, url):
    with Harness(db) as harness:
        harness.set_pool("one", 1)
        harness.set_pool("none", 0)
        deferred_id, pool_blocked_id, paused_id, timer_id, retrying_id, completed_id = harness.submit_many(
            [
                SignalOperator(pool="one"),
                SignalOperator(pool="one"),
                SignalOperator(pool="none"),
                TimerSensor(),
                EchoOperator(fail=True, retries=1),
                EchoOperator(),
            ]
        )
        dependent_id = harness.submit(EchoOperator(), upstream=[deferred_id, completed_id])
        harness.run()
        assert get_reason(deferral, deferred_id) == 'it waits for the signal "go"'
        assert get_reason(deferral, pool_blocked_id) == 'the pool "one" is full (1 of 1)'
        assert get_reason(deferral, paused_id) == 'the pool "none" is paused (size 0)'
        assert get_reason(deferral, timer_id).endswith(
            f"until {harness.now + dt.timedelta(hours=1):%Y-%m-%d %H:%M:%S} UTC"
        )
        assert get_reason(deferral, retrying_id).startswith("try 2 begins at")
        assert (
            get_reason(deferral, dependent_id)
            == f"it waits for 1 of 2 upstream tasks: {deferred_id} (SignalOperator, deferred)"
        )
        assert get_reason(deferral, completed_id) is None


def test_trigger_reports_host_or_unserved_reason(deferral, db, fake_service, tmp_path):
    with Harness(db) as harness:
        id = harness.submit(FileOperator(path=tmp_path / "missing"))
        harness.run()
        assert get_reason(deferral, id).startswith(
            f"it waits for deferral.triggers.FileTrigger, which runs on {socket.gethostname()}"
        )
    assert get_reason(deferral, id).startswith("no triggerer is running")
    fake_service("triggerer", load=4)
    assert "--capacity" in get_reason(deferral, id)


def test_celery_stop_and_queued_steps_require_worker(deferral, db, client, fake_service):
    with Harness(db) as harness:
        cancelled_id = harness.submit(SignalOperator())
        harness.run()
        harness.cancel(cancelled_id)
        queued_id = harness.submit(SignalOperator())
    with contextlib.closing(Database(db)) as database:
        database.run_transaction(
            lambda transaction: broker.enqueue_task(transaction.lock_task(queued_id), transaction.now)
        )
    fake_service("triggerer")
    fake_service("scheduler", classes=[f"{APP}.SignalOperator"], uses_celery=True)
    assert (
        get_reason(deferral, cancelled_id)
        == get_reason(deferral, queued_id)
        == 'no Celery worker serves the queue "default"'
    )
    assert "2 tasks wait: no Celery worker" in deferral("health").stdout
    fake_service("worker", classes=[f"{APP}.SignalOperator"])
    assert "about to claim it" in get_reason(deferral, cancelled_id)
    assert "queued in the broker" in get_reason(deferral, queued_id)
    assert deferral("health", "--json").json["warnings"] == list(database.backend.warnings)


def test_health_requires_live_scheduler_and_triggerer(deferral, fake_service, url):
    fake_service("scheduler")
    fake_service("triggerer", is_expired=True)
    report = deferral("health", "--json", exit_code=1).json
    assert (report["ok"], report["problems"]) == (False, ["no triggerer is running"])
    assert [service["status"] for service in report["services"]] == ["alive", "silent"]
    deferral("health", "--role", "Scheduler")
    fake_service("triggerer")
    assert deferral("health").stdout.startswith("healthy")


def test_local_health_ignores_other_hosts(deferral, fake_service):
    fake_service("scheduler")
    deferral("health", "--local", exit_code=1)
    fake_service("triggerer", host=socket.gethostname())
    deferral("health", "--local")
    deferral("health", "--local", "--role", "scheduler", exit_code=1)


def test_unserved_task_is_warning_and_overdue_deadline_is_problem(deferral, db, client, fake_service):
    with Harness(db, start=dt.datetime.now(dt.UTC) - dt.timedelta(hours=1)) as harness:
        overdue_id = harness.submit(SignalOperator(signal_timeout=60))
        harness.run()
    fake_service("scheduler")
    fake_service("triggerer")
    assert "overdue" in deferral("health", exit_code=1).stdout
    client.cancel(overdue_id)
    assert (
        'warning: 1 task waits: no scheduler of the queue "default" has loaded' in deferral("health").stdout
    )


def test_missing_database_is_unhealthy(deferral):
    assert (
        "no database at"
        in deferral("health", "--db", "sqlite:///absent.db", "--json", exit_code=1).json["problems"][0]
    )
