"""Consecutive steps in one slot do not affect each other."""

import os
import signal

import pytest

from tests.processes.blocking_operators import (
    FastOperator,
    SleepingOperator,
    SubprocessOperator,
    ThreadLeakingOperator,
)
from tests.processes.operators import EchoOperator, JobOperator
from tests.support.processes import is_alive

pytestmark = pytest.mark.slow


def test_faulty_fast_step_does_not_affect_remaining_steps_of_batch(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler()
    faults = [
        ("crash", "block", "spawn")[index // 40 % 3] if index % 40 == 39 else None for index in range(400)
    ]

    ids = sqlite_cluster.submit_many(FastOperator(event_log, fault, kill_grace=0) for fault in faults)

    for id, fault in zip(ids, faults, strict=True):
        if fault == "crash":
            assert sqlite_cluster.wait_for_completion(id).stop_reason == "orphaned"
        elif fault != "block":
            assert (sqlite_cluster.wait_for_completion(id).result, sqlite_cluster.logs(id)) == (id, f"{id}\n")
    event_log.release_barrier()
    assert all(
        sqlite_cluster.wait_for_completion(id).result == id
        for id, fault in zip(ids, faults, strict=True)
        if fault == "block"
    )


def test_leaked_thread_cannot_terminate_scheduler(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler("--slots", 1)
    sqlite_cluster.wait_for_completion(sqlite_cluster.submit(ThreadLeakingOperator(event_log)))

    event_log.release_barrier()
    event_log.wait_for_event("thread_finished")

    assert sqlite_cluster.wait_for_completion(sqlite_cluster.submit(EchoOperator("ran"))).result == "ran"


def test_leaked_thread_cannot_write_to_next_task(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler("--slots", 1)
    next_log = event_log / "next_task"
    _, id = sqlite_cluster.submit_many([ThreadLeakingOperator(event_log), JobOperator(next_log)])
    slot_pid = next_log.wait_for_event("launch")

    event_log.release_barrier()
    event_log.wait_for_event("thread_finished")
    os.kill(slot_pid, signal.SIGKILL)

    task = sqlite_cluster.wait_for_completion(id)
    assert (task.notes, task.progress) == ({}, None)
    assert next_log.event_names[1] == "kill job1 orphaned"


@pytest.mark.parametrize("is_detached", [False, True])
def test_subprocess_of_finished_step_survives_stop_of_later_step(sqlite_cluster, event_log, is_detached):
    scheduler = sqlite_cluster.start_scheduler("--slots", 1)
    event_log.release_barrier()
    assert (
        sqlite_cluster.wait_for_completion(
            sqlite_cluster.submit(SubprocessOperator(event_log, is_detached=is_detached))
        ).state
        == "success"
    )
    subprocess_pid = event_log.wait_for_event("subprocess")

    next_id = sqlite_cluster.submit(JobOperator(event_log / "next_task"))
    (event_log / "next_task").wait_for_event("launch")
    sqlite_cluster.cancel(next_id)
    sqlite_cluster.wait_for_completion(next_id)
    scheduler.stop()

    assert is_alive(subprocess_pid)
    os.kill(subprocess_pid, signal.SIGKILL)


def test_late_stop_does_not_affect_next_step_in_slot(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler("--slots", 1)
    # Each deadline or cancel is timed to race with the end of its step.
    for iteration in range(40):
        timeout_arguments = {"execution_timeout": 0.004 + iteration / 10_000} if iteration % 2 else {}
        target_id, next_id = sqlite_cluster.submit_many(
            [
                SleepingOperator(
                    event_log, iteration % 8 / 1000, kill_grace=iteration % 3, **timeout_arguments
                ),
                SleepingOperator(event_log, 0.02, task_id="next"),
            ]
        )
        if not timeout_arguments:
            sqlite_cluster.cancel(target_id)

        task = sqlite_cluster.wait_for_completion(next_id)
        assert (task.state, task.result) == ("success", False)
        assert sqlite_cluster.wait_for_completion(target_id).state in ("success", "aborted", "timed_out")
    assert "kill next" not in event_log.event_names
