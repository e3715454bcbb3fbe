"""Cancel and clear stop running steps with or without notifications, as do manual changes to rows."""

import pytest

from tests.processes.blocking_operators import UninterruptibleOperator
from tests.processes.cluster import LONG_LEASE_OPTIONS, wait_for_exit
from tests.processes.operators import DeferringOperator, JobOperator
from tests.processes.workloads import run_mixed_workload
from tests.support.waiting import wait_until


def test_clear_stops_running_try_and_starts_new_try_without_retry(cluster, event_log):
    cluster.start_scheduler()
    id = cluster.submit(JobOperator(event_log))
    event_log.wait_for_event("launch job1")

    cluster.clear(id)
    event_log.wait_for_event("launch job2")
    event_log.release_barrier()

    task = cluster.wait_for_completion(id)
    assert (task.state, task.try_number, task.result) == ("success", 2, "job2")
    assert event_log.event_names[1:] == [
        "kill job1 cleared",
        "cleanup scheduled",
        "launch job2",
        "cleanup success",
    ]


@pytest.mark.slow
def test_try_after_clear_starts_after_old_process_exits(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler()
    id = sqlite_cluster.submit(UninterruptibleOperator(event_log, "gil", kill_grace=1.5))
    event_log.wait_for_event("blocked")

    sqlite_cluster.clear(id)
    event_log.wait_for_event("launch job2")

    assert event_log.event_names[2:5] == ["kill job1 cleared", "cleanup scheduled", "launch job2"]
    assert sqlite_cluster.get_transitions(id)[-2:] == ["scheduled cleared", "running"]


def test_clear_during_cancel_hooks_starts_new_try(cluster, event_log):
    cluster.start_scheduler()
    id = cluster.submit(JobOperator(event_log, on_kill_fault="hang"))
    event_log.wait_for_event("launch")
    cluster.cancel(id)
    event_log.wait_for_event("kill")

    cluster.clear(id)
    event_log.release_barrier("hook")
    event_log.wait_for_event("launch job2")
    event_log.release_barrier()

    assert cluster.wait_for_completion(id).try_number == 2
    assert event_log.event_names[1:] == [
        "kill job1 cancelled",
        "cleanup scheduled",
        "launch job2",
        "cleanup success",
    ]


@pytest.mark.slow
def test_task_cancelled_without_running_service_never_starts(cluster, event_log):
    scheduler = cluster.start_scheduler("--slots", 1, "--drain", 0)
    _, queued_id = cluster.submit_many([JobOperator(event_log / "blocking"), JobOperator(event_log)])
    (event_log / "blocking").wait_for_event("launch")
    scheduler.stop()

    cluster.cancel(queued_id)
    cluster.start_scheduler()
    (event_log / "next_task").release_barrier()

    assert (
        cluster.wait_for_completion(cluster.submit(JobOperator(event_log / "next_task"))).state == "success"
    )
    assert (cluster.get(queued_id).state, event_log.event_names) == ("aborted", [])


def test_outcomes_are_unchanged_without_notifications(cluster, event_log):
    polling_environment = {"DEFERRAL_NOTIFY": "0"}
    cluster.start_scheduler(*LONG_LEASE_OPTIONS, env=polling_environment)
    cluster.start_triggerer(*LONG_LEASE_OPTIONS, env=polling_environment)

    run_mixed_workload(cluster, event_log)


def test_row_deletion_stops_step_and_trigger(cluster, event_log):
    cluster.start_standalone(*LONG_LEASE_OPTIONS)
    deferred_log = event_log / "deferred"
    cluster.submit_many([JobOperator(event_log), DeferringOperator(deferred_log)])
    slot_pid = event_log.wait_for_event("launch")
    deferred_log.wait_for_event("trigger_start")

    cluster.execute_sql("DELETE FROM deferral_task")

    wait_for_exit([slot_pid])
    assert event_log.event_names == ["launch job1", "kill job1 orphaned"]
    deferred_log.wait_for_event("trigger_cleanup")


def restore_backup(cluster):
    with cluster.sql_engine.begin() as connection:
        connection.exec_driver_sql("DELETE FROM deferral_task")
        connection.exec_driver_sql("INSERT INTO deferral_task SELECT * FROM backup")


def test_step_is_stopped_and_rerun_when_row_is_restored_to_scheduled(cluster, event_log):
    id = cluster.submit(JobOperator(event_log))
    cluster.execute_sql("CREATE TABLE backup AS SELECT * FROM deferral_task")
    cluster.start_scheduler(*LONG_LEASE_OPTIONS)
    first_pid = event_log.wait_for_event("launch")

    restore_backup(cluster)

    wait_for_exit([first_pid])
    event_log.wait_for_event("launch", 2)
    event_log.release_barrier()
    assert cluster.wait_for_completion(id).state == "success"
    assert event_log.get_pids("kill") == [first_pid]


@pytest.mark.slow
@pytest.mark.parametrize("second_try_state", ["running", "finished"])
def test_row_restored_to_earlier_try_does_not_remain_running(cluster, event_log, second_try_state):
    cluster.start_scheduler(*LONG_LEASE_OPTIONS)
    id = cluster.submit(JobOperator(event_log))
    event_log.wait_for_event("launch job1")
    cluster.execute_sql("CREATE TABLE backup AS SELECT * FROM deferral_task")
    cluster.clear(id)
    second_pid = event_log.wait_for_event("launch job2")
    if second_try_state == "finished":
        event_log.release_barrier()
        cluster.wait_for_completion(id)

    restore_backup(cluster)

    assert cluster.wait_for_state(id, "failed").stop_reason == "orphaned"
    assert "kill job1 orphaned" in event_log.event_names
    if second_try_state == "running":
        wait_for_exit([second_pid])
        wait_until(lambda: "kill job2 orphaned" in event_log.event_names)
