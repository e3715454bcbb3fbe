"""Killed and suspended processes lose their claims; live processes retain them."""

import os
import signal
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from tests.processes.blocking_operators import (
    ReturnRecordingOperator,
    SubprocessOperator,
    UninterruptibleOperator,
)
from tests.processes.cluster import (
    APP_MODULE,
    LONG_LEASE_OPTIONS,
    SHORT_LEASE_OPTIONS,
    get_descendant_pids,
    sleep_until,
    wait_for_exit,
)
from tests.processes.operators import (
    CrashingOperator,
    DeferringOperator,
    EchoOperator,
    JobOperator,
    RaisingOperator,
)
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


def get_fork_server(service):
    (fork_server,) = psutil.Process(service.pid).children()
    return fork_server


def test_killed_slot_is_detected_before_lease_expiry_and_next_task_runs(cluster, event_log):
    cluster.start_scheduler("--slots", 1, *LONG_LEASE_OPTIONS)
    cluster.set_pool("serial", 1)
    first_id, second_id = cluster.submit_many(
        [JobOperator(event_log, pool="serial"), EchoOperator("ran", pool="serial")]
    )

    os.kill(event_log.wait_for_event("launch"), signal.SIGKILL)

    task = cluster.wait_for_completion(first_id)
    assert (task.state, task.stop_reason) == ("failed", "orphaned")
    assert "SIGKILL" in task.error.message
    assert event_log.event_names == ["launch job1", "kill job1 orphaned", "cleanup failed"]
    assert cluster.wait_for_completion(second_id).result == "ran"


def test_step_of_killed_scheduler_is_stopped_and_retried_by_other_scheduler(cluster, event_log):
    cluster.set_pool("serial", 1)
    failing_service = cluster.start_scheduler(*SHORT_LEASE_OPTIONS)
    id = cluster.submit(JobOperator(event_log, retries=1, pool="serial"))
    event_log.wait_for_event("launch")
    cluster.start_scheduler()

    failing_service.kill()
    event_log.wait_for_event("launch job2")
    event_log.release_barrier()

    assert cluster.wait_for_completion(id).result == "job2"
    assert event_log.event_names[1:] == [
        "kill job1 orphaned",
        "cleanup up_for_retry",
        "launch job2",
        "cleanup success",
    ]


def test_no_descendant_survives_killed_service(sqlite_cluster, event_log):
    service = sqlite_cluster.start_standalone()
    sqlite_cluster.submit_many(
        [
            UninterruptibleOperator(event_log / "step", "gil"),
            SubprocessOperator(event_log, is_detached=True),
            DeferringOperator(event_log / "trigger", "GilBlockingTrigger"),
        ]
    )
    blocked_pids = [
        (event_log / "step").wait_for_event("blocked"),
        (event_log / "trigger").wait_for_event("blocked"),
        event_log.wait_for_event("subprocess"),
    ]
    descendant_pids = get_descendant_pids(service)

    service.kill()

    wait_for_exit(blocked_pids + descendant_pids)


def test_service_replaces_killed_fork_server(sqlite_cluster, event_log):
    service = sqlite_cluster.start_standalone(*LONG_LEASE_OPTIONS)
    deferred_log = event_log / "deferred"
    running_id, deferred_id = sqlite_cluster.submit_many(
        [SubprocessOperator(event_log), DeferringOperator(deferred_log)]
    )
    old_pids = [
        event_log.wait_for_event("subprocess"),
        event_log.wait_for_event("launch"),
        deferred_log.wait_for_event("trigger_start"),
    ]

    get_fork_server(service).kill()

    wait_for_exit(old_pids)
    assert sqlite_cluster.wait_for_completion(running_id).stop_reason == "orphaned"
    assert event_log.event_names[-2:] == ["kill job1 orphaned", "cleanup failed"]
    deferred_log.wait_for_event("trigger_start", 2)
    deferred_log.release_barrier()
    assert sqlite_cluster.wait_for_completion(deferred_id).state == "success"


def test_suspended_scheduler_loses_slots_and_writes_nothing_after_resume(cluster, event_log):
    suspended_scheduler = cluster.start_scheduler(*SHORT_LEASE_OPTIONS)
    id = cluster.submit(JobOperator(event_log, retries=1))
    slot_pid = event_log.wait_for_event("launch")
    other_scheduler = cluster.start_scheduler()

    with cluster.suspend_process(suspended_scheduler):
        wait_for_exit([slot_pid])
        event_log.wait_for_event("launch job2")
        expected_history = cluster.history(id)
    suspended_scheduler.wait_for_output("lease expired, and its tasks")
    cluster.wait_for_heartbeats(suspended_scheduler)

    assert cluster.history(id) == expected_history
    event_log.release_barrier()
    assert cluster.wait_for_completion(id).result == "job2"
    assert event_log.event_names[1:] == [
        "kill job1 orphaned",
        "cleanup up_for_retry",
        "launch job2",
        "cleanup success",
    ]
    other_scheduler.stop()
    assert cluster.wait_for_completion(cluster.submit(EchoOperator("recovered"))).state == "success"


def test_late_result_of_suspended_host_is_rejected(cluster, event_log):
    suspended_scheduler = cluster.start_scheduler(*SHORT_LEASE_OPTIONS)
    id = cluster.submit(ReturnRecordingOperator(event_log))
    event_log.wait_for_event("launch")
    cluster.start_scheduler()

    with cluster.suspend_process(suspended_scheduler):
        get_fork_server(suspended_scheduler).suspend()
        assert cluster.wait_for_completion(id).stop_reason == "orphaned"
        expected_history = cluster.history(id)
        event_log.release_barrier()  # the slot still runs, and sends its result
        event_log.wait_for_event("returned")
    suspended_scheduler.wait_for_output("lease expired, and its tasks")
    cluster.wait_for_heartbeats(suspended_scheduler)

    assert (cluster.get(id).state, cluster.get(id).result) == ("failed", None)
    assert cluster.history(id) == expected_history
    assert event_log.event_names == ["launch job1", "kill job1 orphaned", "cleanup failed", "returned"]


def test_slot_skips_on_kill_after_lease_expiry(cluster, event_log):
    suspended_scheduler = cluster.start_scheduler(*SHORT_LEASE_OPTIONS)
    id = cluster.submit(JobOperator(event_log, execution_timeout=6))
    slot_pid = event_log.wait_for_event("launch")

    with cluster.suspend_process(suspended_scheduler):
        get_fork_server(suspended_scheduler).suspend()
        cluster.start_scheduler()  # only now, since its start could outlast execution_timeout
        assert cluster.wait_for_completion(id).stop_reason == "orphaned"
        wait_for_exit([slot_pid])  # the slot exits at execution_timeout

    assert event_log.event_names == ["launch job1", "kill job1 orphaned", "cleanup failed"]


def test_reaper_requires_no_slot_and_other_reaper_completes_interrupted_reap(postgres_cluster, event_log):
    failing_service = postgres_cluster.start_scheduler("--queue", "default", *SHORT_LEASE_OPTIONS)
    id = postgres_cluster.submit(JobOperator(event_log))
    event_log.wait_for_event("launch")
    # Blocks the transaction that reaps the task for as long as the table `barrier` has a row.
    postgres_cluster.execute_sql("""
        CREATE TABLE barrier AS SELECT 1;
        CREATE FUNCTION wait_for_barrier() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            WHILE EXISTS (SELECT FROM barrier) LOOP PERFORM pg_sleep(0.01); END LOOP; RETURN NEW;
        END $$;
        CREATE TRIGGER wait_for_barrier BEFORE UPDATE ON deferral_task
            FOR EACH ROW WHEN (NEW.state = 'aborting') EXECUTE FUNCTION wait_for_barrier()""")
    # The check interval lets the server detect the reaper's exit while its transaction is blocked.
    reaper = postgres_cluster.start_triggerer(env={"PGOPTIONS": "-c client_connection_check_interval=20"})
    get_fork_server(failing_service).suspend()  # otherwise it would release the task itself
    failing_service.kill()
    blocked_session_query = (
        "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
    )
    (session,) = wait_until(lambda: postgres_cluster.execute_sql(blocked_session_query))
    saturated_scheduler = postgres_cluster.start_scheduler("--slots", 1)
    blocking_id = postgres_cluster.submit(JobOperator(event_log / "blocking"))
    postgres_cluster.wait_for_state(blocking_id, "running")

    reaper.kill()
    wait_for_exit([session.pid])
    postgres_cluster.execute_sql("DELETE FROM barrier")

    assert postgres_cluster.wait_for_completion(id).stop_reason == "orphaned"
    assert event_log.event_names == ["launch job1", "kill job1 orphaned", "cleanup failed"]
    assert postgres_cluster.history(id)[2].actor.endswith(f":{saturated_scheduler.pid}")
    assert postgres_cluster.get(blocking_id).state == "running"


def test_undelivered_step_consumes_no_retry(cluster, event_log):
    scheduler = cluster.start_scheduler(*LONG_LEASE_OPTIONS)
    idle_slots = wait_until(lambda: len(slots := get_fork_server(scheduler).children()) == 3 and slots)
    for idle_slot in idle_slots:
        idle_slot.suspend()
    wait_until(lambda: all(idle_slot.status() == psutil.STATUS_STOPPED for idle_slot in idle_slots))
    event_log.release_barrier()
    id = cluster.submit(JobOperator(event_log))
    cluster.wait_for_state(id, "running")

    for idle_slot in idle_slots:
        idle_slot.kill()

    task = cluster.wait_for_completion(id)
    assert (task.state, task.try_number) == ("success", 1)
    assert "scheduled not_delivered" in cluster.get_transitions(id)
    assert event_log.event_names == ["launch job1", "cleanup success"]


def test_repeated_slot_start_failures_fail_task(sqlite_cluster, tmp_path):
    crashing_app = tmp_path / "crashing_app.py"
    # Only the first import succeeds, which is the service's inspection of its apps.
    crashing_app.write_text("import os\nos.path.exists('imported') and os._exit(3)\nos.mkdir('imported')\n")
    sqlite_cluster.start_scheduler(app=[APP_MODULE, crashing_app])

    task = sqlite_cluster.wait_for_completion(sqlite_cluster.submit(EchoOperator()))

    assert task.state == "failed"
    assert "exited with status 3; 3 consecutive slots exited before starting the step" in task.error.message


def test_long_step_and_delayed_task_run_once_over_ten_lease_periods(cluster, event_log):
    cluster.start_scheduler(*SHORT_LEASE_OPTIONS)
    cluster.start_scheduler(*SHORT_LEASE_OPTIONS)
    delayed_log = event_log / "delayed"
    delayed_log.release_barrier()
    long_running_id = cluster.submit(JobOperator(event_log))
    delayed_id = cluster.submit(JobOperator(delayed_log), start_at=datetime.now(UTC) + timedelta(seconds=20))

    assert cluster.wait_for_completion(delayed_id).state == "success"
    event_log.release_barrier()

    assert cluster.wait_for_completion(long_running_id).state == "success"
    assert event_log.event_names == delayed_log.event_names == ["launch job1", "cleanup success"]


def test_step_holding_gil_for_three_lease_periods_is_not_orphaned(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler(*SHORT_LEASE_OPTIONS)
    sqlite_cluster.start_triggerer()
    id = sqlite_cluster.submit(UninterruptibleOperator(event_log, "gil"))
    event_log.wait_for_event("blocked")

    sleep_until(datetime.now(UTC) + timedelta(seconds=6))
    event_log.release_barrier()

    assert sqlite_cluster.wait_for_completion(id).state == "success"
    assert event_log.event_names == ["launch job1", "blocked", "cleanup success"]


def test_lease_expiry_uses_duration_of_holder_not_reaper(cluster, event_log):
    long_lease_scheduler = cluster.start_scheduler(*LONG_LEASE_OPTIONS)
    id = cluster.submit(JobOperator(event_log))
    event_log.wait_for_event("launch")
    short_lease_scheduler = cluster.start_scheduler("--lease", 0.5)

    with cluster.suspend_process(long_lease_scheduler):
        cluster.wait_for_heartbeats(short_lease_scheduler, 12)  # three lease periods of the reaper
    event_log.release_barrier()

    assert cluster.wait_for_completion(id).state == "success"
    assert event_log.event_names == ["launch job1", "cleanup success"]


def test_on_cleanup_runs_once_per_try_for_every_failure_type(cluster, event_log):
    cluster.start_standalone()
    operators = [
        RaisingOperator(event_log / "exception", retries=1),
        DeferringOperator(event_log / "trigger", "FailingTrigger", retries=1),
        CrashingOperator(event_log / "crash", retries=1),
    ]

    for id, operator in zip(cluster.submit_many(operators), operators, strict=True):
        assert cluster.wait_for_completion(id).state == "failed"
        assert get_cleanup_events(operator.event_log) == ["cleanup up_for_retry", "cleanup failed"]


def test_on_cleanup_runs_once_per_try_when_schedulers_are_killed(cluster, event_log):
    id = cluster.submit(JobOperator(event_log, retries=1))
    for job in ("job1", "job2"):
        failing_service = cluster.start_scheduler(*SHORT_LEASE_OPTIONS)
        event_log.wait_for_event(f"launch {job}")
        failing_service.kill()
    cluster.start_scheduler()

    assert cluster.wait_for_completion(id).state == "failed"
    assert get_cleanup_events(event_log) == ["cleanup up_for_retry", "cleanup failed"]


def get_cleanup_events(event_log):
    return [name for name in event_log.event_names if name.startswith("cleanup")]


def test_concurrent_reapers_cause_one_transition_and_one_hook_call_per_task(cluster, event_log):
    failing_service = cluster.start_standalone(*SHORT_LEASE_OPTIONS)
    deferred_log = event_log / "deferred"
    orphan_id, expired_id = cluster.submit_many(
        [
            JobOperator(event_log, on_kill_fault="hang"),
            DeferringOperator(deferred_log, timeout=3, on_kill_fault="hang"),
        ]
    )
    event_log.wait_for_event("launch")
    cluster.wait_for_state(expired_id, "deferred")
    failing_service.kill()

    reapers = [cluster.services.start_scheduler(cluster.url, "--lease", 8, app=APP_MODULE) for _ in range(3)]
    for task_log in (event_log, deferred_log):
        task_log.wait_for_event("kill")
    for reaper in reapers:
        cluster.wait_for_heartbeats(reaper)
    for task_log in (event_log, deferred_log):
        task_log.release_barrier("hook")

    assert [cluster.wait_for_completion(id).state for id in (orphan_id, expired_id)] == [
        "failed",
        "timed_out",
    ]
    assert cluster.get_transitions(orphan_id) == [
        "scheduled submitted",
        "running",
        "aborting orphaned",
        "failed orphaned",
    ]
    assert cluster.get_timeout_entry(expired_id)
    for task_log in (event_log, deferred_log):
        assert (len(task_log.get_pids("kill")), len(get_cleanup_events(task_log))) == (1, 1)
