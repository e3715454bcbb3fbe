"""During database faults, no service exits, no outcome is lost and no step runs twice."""

import resource
import signal
import sys
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from deferral import Client, DatabaseUnavailable
from deferral.store.migrate import upgrade
from tests.processes.cluster import (
    LONG_LEASE_OPTIONS,
    SHORT_LEASE_OPTIONS,
    Cluster,
    sleep_until,
    wait_for_exit,
)
from tests.processes.operators import (
    DeferringOperator,
    EchoOperator,
    JobOperator,
    PrintingOperator,
    TimerOperator,
)
from tests.processes.workloads import InFlightWorkload, run_mixed_workload
from tests.support.servers import PgBouncer, Postgres
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

RETRY_MESSAGE = "retrying until the database is available"


@pytest.fixture
def dedicated_server():
    with Postgres() as dedicated_server:
        yield dedicated_server


@pytest.fixture
def dedicated_cluster(dedicated_server, services):
    """A cluster on a dedicated server, which the test can stop."""
    upgrade(dedicated_server.get_url())
    with Cluster(dedicated_server.get_url(), services) as cluster:
        yield cluster


@pytest.mark.parametrize("crash", [False, True], ids=["restart", "crash"])
def test_outcomes_during_server_outage_are_stored_after_restart(
    dedicated_server, dedicated_cluster, event_log, crash
):
    service = dedicated_cluster.start_standalone(*LONG_LEASE_OPTIONS)
    workload = InFlightWorkload(dedicated_cluster, event_log)

    dedicated_server.stop(crash=crash)
    workload.release_barriers()
    service.wait_for_output(RETRY_MESSAGE)
    dedicated_server.start()

    workload.assert_executed_once()
    run_mixed_workload(dedicated_cluster, event_log)


def test_outcomes_during_disconnection_are_stored_after_reconnect(postgres_cluster, proxy, event_log):
    service = postgres_cluster.start_standalone(*LONG_LEASE_OPTIONS, db=proxy.url)
    workload = InFlightWorkload(postgres_cluster, event_log)

    proxy.block_connections()
    workload.release_barriers()
    service.wait_for_output(RETRY_MESSAGE)
    proxy.unblock_connections()

    workload.assert_executed_once()


def test_drain_during_outage_waits_to_store_outcomes(postgres_cluster, proxy, event_log):
    scheduler = postgres_cluster.start_scheduler(*LONG_LEASE_OPTIONS, db=proxy.url)
    id = postgres_cluster.submit(JobOperator(event_log))
    event_log.wait_for_event("launch")
    proxy.block_connections()
    event_log.release_barrier()
    scheduler.send_signal(signal.SIGTERM)
    scheduler.wait_for_output("draining")
    scheduler.wait_for_output(RETRY_MESSAGE)

    proxy.unblock_connections()

    assert scheduler.wait() == 0
    assert postgres_cluster.get(id).result == "job1"


def test_outage_longer_than_lease_kills_running_steps_and_loses_no_outcome(
    postgres_cluster, proxy, event_log
):
    postgres_cluster.start_scheduler(*SHORT_LEASE_OPTIONS, db=proxy.url)
    finished_log = event_log / "finished"
    killed_id, finished_id, deferred_id = postgres_cluster.submit_many(
        [JobOperator(event_log), JobOperator(finished_log), DeferringOperator(event_log / "deferred")]
    )
    slot_pids = [event_log.wait_for_event("launch"), finished_log.wait_for_event("launch")]
    postgres_cluster.wait_for_state(deferred_id, "deferred")

    proxy.block_connections()
    finished_log.release_barrier()
    wait_for_exit(slot_pids)
    proxy.unblock_connections()

    assert "did not renew its lease" in postgres_cluster.wait_for_completion(killed_id).error.message
    assert event_log.event_names == ["launch job1", "kill job1 orphaned", "cleanup failed"]
    assert postgres_cluster.wait_for_completion(finished_id).result == "job1"
    assert finished_log.event_names == ["launch job1", "cleanup success"]
    assert postgres_cluster.get(deferred_id).state == "deferred"


def test_server_terminates_transaction_of_suspended_service(postgres_cluster, event_log):
    scheduler = postgres_cluster.start_scheduler(*LONG_LEASE_OPTIONS)
    id = postgres_cluster.submit(JobOperator(event_log))
    event_log.wait_for_event("launch")
    session_query = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND "

    with postgres_cluster.sql_engine.begin() as connection:
        connection.exec_driver_sql("LOCK deferral_task IN EXCLUSIVE MODE")
        event_log.release_barrier()
        wait_until(lambda: postgres_cluster.execute_sql(f"{session_query} wait_event_type = 'Lock'"))
        scheduler.send_signal(signal.SIGSTOP)
    wait_until(lambda: postgres_cluster.execute_sql(f"{session_query} state LIKE 'idle in transaction%'"))

    assert (
        postgres_cluster.cancel(id).state == "aborting"
    )  # the cancel requires the row lock that the scheduler held
    scheduler.send_signal(signal.SIGCONT)
    assert postgres_cluster.wait_for_completion(id).result == "job1"


def test_repeated_disconnects_lose_and_repeat_no_step(postgres_cluster, proxy, event_log):
    postgres_cluster.start_standalone(*LONG_LEASE_OPTIONS, db=proxy.url)
    task_logs = [event_log / index for index in range(30)]
    ids = []

    for task_log in task_logs:
        task_log.release_barrier()
        ids.append(postgres_cluster.submit(DeferringOperator(task_log)))
        task_log.wait_for_event("launch")
        proxy.drop_connections()

    assert {(task.state, task.try_number) for task in map(postgres_cluster.wait_for_completion, ids)} == {
        ("success", 1)
    }
    for task_log in task_logs:
        step_events = [name for name in task_log.event_names if not name.startswith("trigger_")]
        assert step_events == ["launch job1", "collect job1", "cleanup success"]


def test_lost_commit_response_repeats_no_step(postgres_cluster, proxy, event_log):
    postgres_cluster.start_standalone(*LONG_LEASE_OPTIONS, db=proxy.url)
    # The markers identify the transactions of the claim, checkpoint, deferral, event and outcome.
    markers = ['"running"', "job1", '"deferred"', '"event"', '"success"']

    for expected_count, marker in enumerate(markers, 1):
        task_log = event_log / expected_count
        task_log.release_barrier()
        proxy.drop_commit_response(marker)
        task = postgres_cluster.wait_for_completion(postgres_cluster.submit(DeferringOperator(task_log)))

        assert proxy.dropped_response_count == expected_count, marker
        assert (task.state, task.try_number) == ("success", 1), marker
        step_events = [name for name in task_log.event_names if not name.startswith("trigger_")]
        assert step_events == ["launch job1", "collect job1", "cleanup success"], marker


def test_lost_commit_response_repeats_no_log_line(postgres_cluster, proxy, event_log):
    postgres_cluster.start_scheduler(db=proxy.url)
    proxy.drop_commit_response("once")

    task = postgres_cluster.wait_for_completion(postgres_cluster.submit(PrintingOperator(event_log)))

    assert proxy.dropped_response_count == 1
    assert postgres_cluster.logs(task.id) == "once\n"


def test_lost_commit_response_raises_in_client_and_keyed_retry_is_idempotent(postgres_cluster, proxy):
    with Client(proxy.url) as client:
        proxy.drop_commit_response("nightly")
        with pytest.raises(DatabaseUnavailable, match="may or may not have been stored"):
            client.submit(EchoOperator(), key="nightly")
        id = client.submit(EchoOperator(), key="nightly")

    assert [task.id for task in postgres_cluster.tasks()] == [id]


def test_cancel_stops_step_when_scheduler_cannot_listen(postgres_cluster, proxy, event_log):
    postgres_cluster.start_scheduler(*LONG_LEASE_OPTIONS, db=proxy.url)
    id = postgres_cluster.submit(JobOperator(event_log))
    event_log.wait_for_event("launch")
    wait_until(lambda: proxy.has_listener)

    proxy.drop_notifications()
    wait_until(lambda: proxy.rejection_count)
    postgres_cluster.cancel(id)

    assert postgres_cluster.wait_for_completion(id).state == "aborted"
    assert event_log.event_names[1:] == ["kill job1 cancelled", "cleanup aborted"]


def test_scheduler_disconnected_past_lease_stops_steps_and_its_writes_are_rejected(
    postgres_cluster, proxy, event_log
):
    disconnected_scheduler = postgres_cluster.start_scheduler(*SHORT_LEASE_OPTIONS, db=proxy.url)
    finished_log = event_log / "finished"
    ids = postgres_cluster.submit_many([JobOperator(event_log), JobOperator(finished_log)])
    slot_pid = event_log.wait_for_event("launch")
    finished_log.wait_for_event("launch")

    proxy.block_connections()
    finished_log.release_barrier()
    wait_for_exit([slot_pid])
    postgres_cluster.start_scheduler()
    expected_tasks = [postgres_cluster.wait_for_completion(id) for id in ids]
    proxy.unblock_connections()
    disconnected_scheduler.wait_for_output("lease expired, and its tasks")
    postgres_cluster.wait_for_heartbeats(disconnected_scheduler)

    assert [postgres_cluster.get(id) for id in ids] == expected_tasks
    assert (
        event_log.event_names
        == finished_log.event_names
        == ["launch job1", "kill job1 orphaned", "cleanup failed"]
    )


def test_live_services_get_grace_period_after_server_outage(dedicated_server, dedicated_cluster, event_log):
    dedicated_cluster.start_scheduler()
    delayed_triggerer = dedicated_cluster.start_triggerer("--lease", 6)
    id = dedicated_cluster.submit(DeferringOperator(event_log))
    event_log.wait_for_event("trigger_start")
    reaper = dedicated_cluster.start_triggerer(*SHORT_LEASE_OPTIONS)

    dedicated_server.stop()
    delayed_triggerer.wait_for_output(RETRY_MESSAGE)
    psutil.Process(delayed_triggerer.pid).suspend()
    sleep_until(datetime.now(UTC) + timedelta(seconds=6))
    dedicated_server.start()
    dedicated_cluster.wait_for_heartbeats(reaper)
    psutil.Process(delayed_triggerer.pid).resume()
    dedicated_cluster.wait_for_heartbeats(delayed_triggerer)
    event_log.release_barrier()

    assert dedicated_cluster.wait_for_completion(id).state == "success"
    assert len(event_log.get_pids("trigger_start")) == 1


def test_timer_and_event_before_deadline_succeed_after_outage(postgres_cluster, proxy, event_log):
    postgres_cluster.start_standalone(*LONG_LEASE_OPTIONS, db=proxy.url)
    ids = postgres_cluster.submit_many(
        [DeferringOperator(event_log, timeout=2.5), TimerOperator(event_log / "timer", 2.4, timeout=2.5)]
    )
    deadline = max(postgres_cluster.wait_for_state(id, "deferred").trigger_timeout for id in ids)
    event_log.wait_for_event("trigger_start")

    proxy.block_connections()
    event_log.release_barrier()
    sleep_until(deadline + timedelta(seconds=0.6))
    proxy.unblock_connections()

    assert [postgres_cluster.wait_for_completion(id).state for id in ids] == ["success", "success"]


def test_lock_held_past_lock_timeout_only_delays_tasks(cluster, event_log):
    service = cluster.start_standalone(*LONG_LEASE_OPTIONS)
    workload = InFlightWorkload(cluster, event_log)
    is_sqlite = cluster.url.startswith("sqlite")

    with cluster.sql_engine.begin() as connection:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if is_sqlite else "LOCK deferral_task IN EXCLUSIVE MODE")
        workload.release_barriers()
        service.wait_for_output(RETRY_MESSAGE)

    workload.assert_executed_once()


def test_locked_row_blocks_no_other_task(postgres_cluster, event_log):
    postgres_cluster.start_standalone()
    id = postgres_cluster.submit(JobOperator(event_log / "locked"))
    (event_log / "locked").wait_for_event("launch")

    with postgres_cluster.sql_engine.begin() as connection:
        connection.exec_driver_sql(f"SELECT 1 FROM deferral_task WHERE id = {id} FOR UPDATE")
        (event_log / "locked").release_barrier()
        run_mixed_workload(postgres_cluster, event_log)

    assert postgres_cluster.wait_for_completion(id).state == "success"


@pytest.mark.parametrize("condition_name", ["disk_full", "deadlock_detected"])
def test_server_errors_only_delay_tasks(postgres_cluster, event_log, condition_name):
    """A PostgreSQL trigger function simulates the fault by raising its SQLSTATE."""
    service = postgres_cluster.start_standalone(*LONG_LEASE_OPTIONS)
    workload = InFlightWorkload(postgres_cluster, event_log)
    postgres_cluster.execute_sql(f"""
        CREATE FUNCTION raise_error() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN RAISE {condition_name}; END $$;
        CREATE TRIGGER raise_error BEFORE UPDATE ON deferral_task
            FOR EACH ROW EXECUTE FUNCTION raise_error()""")

    workload.release_barriers()
    service.wait_for_output(RETRY_MESSAGE)
    postgres_cluster.execute_sql("DROP TRIGGER raise_error ON deferral_task")

    workload.assert_executed_once()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can change the limits of a running process")
def test_unwritable_sqlite_file_only_delays_tasks(sqlite_cluster, event_log):
    """RLIMIT_FSIZE simulates a full disk. The limit still lets the service write its own log."""
    service = sqlite_cluster.start_standalone(*LONG_LEASE_OPTIONS)
    workload = InFlightWorkload(sqlite_cluster, event_log)
    original_limits = resource.prlimit(service.pid, resource.RLIMIT_FSIZE)

    resource.prlimit(service.pid, resource.RLIMIT_FSIZE, (4000, original_limits[1]))
    workload.release_barriers()
    service.wait_for_output(RETRY_MESSAGE)
    resource.prlimit(service.pid, resource.RLIMIT_FSIZE, original_limits)

    workload.assert_executed_once()


def test_workloads_succeed_through_transaction_mode_pooler(postgres, services, event_log):
    with PgBouncer(postgres) as pooler:
        url = pooler.get_url(postgres.create_database())
        assert services.run_command("db", "upgrade", db=url).returncode == 0
        with Cluster(url, services) as cluster:
            service = cluster.start_standalone(*LONG_LEASE_OPTIONS)
            run_mixed_workload(cluster, event_log)
            workload = InFlightWorkload(cluster, event_log)

            pooler.restart()
            workload.release_barriers()

            workload.assert_executed_once()
            # The services leak no session state to the pooler's other clients.
            assert cluster.execute_sql("SHOW enable_seqscan") == [("on",)]
            assert cluster.execute_sql("SELECT pg_listening_channels()") == []
            assert service.stop() == 0
