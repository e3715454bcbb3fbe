"""Failure of the process that runs a step: a local scheduler or a Celery worker."""

import signal

import pytest

from tests.executors.operators import BlockingOperator
from tests.support.processes import is_alive
from tests.support.waiting import wait_until

# Long enough for a live process to renew its lease on a loaded machine.
LEASE_SECONDS = 3


@pytest.mark.parametrize("is_host_failure", [False, True], ids=["process", "host"])
def test_killed_runner_is_reaped_and_on_kill_runs_on_other_runner(empty_cluster, is_host_failure):
    first_runner = empty_cluster.add_runner(lease=LEASE_SECONDS)
    id, event_log = empty_cluster.start_task(BlockingOperator)
    second_runner = empty_cluster.add_runner()
    (first_runner.signal_tree if is_host_failure else first_runner.send_signal)(signal.SIGKILL)
    task = empty_cluster.wait_for_completion(id)
    assert (task.state, task.stop_reason, task.error.type) == ("failed", "orphaned", "Orphaned")
    assert not is_alive(event_log.get_field_values("execute", "pid")[0])
    (kill_event,) = event_log.read_events("on_kill")
    assert (kill_event.job, kill_event.reason) == ("job-1", "orphaned")
    assert kill_event.pid in [process.pid for process in second_runner.list_descendants()]


@pytest.mark.slow
def test_suspended_host_loses_step_and_cannot_write_after_resume(empty_cluster):
    first_runner = empty_cluster.add_runner(lease=LEASE_SECONDS)
    id, event_log = empty_cluster.start_task(BlockingOperator, retries=1, retry_delay=0)
    empty_cluster.add_runner()
    empty_cluster.suspend_process_tree(first_runner)
    wait_until(lambda: "job-2" in event_log.get_field_values("execute", "job"))
    first_runner.signal_tree(signal.SIGCONT)
    wait_until(lambda: not is_alive(event_log.get_field_values("execute", "pid")[0]))
    event_log.release_barrier()
    task = empty_cluster.wait_for_completion(id)
    assert (task.result, task.try_number) == ("job-2", 2)


@pytest.mark.slow
def test_drain_timeout_stops_step_with_shutdown_reason(empty_cluster):
    runner = empty_cluster.add_runner(drain=0.2)
    id, event_log = empty_cluster.start_task(BlockingOperator)
    assert runner.stop() == 0
    task = empty_cluster.wait_for_completion(id)
    assert (task.state, task.stop_reason) == ("failed", "shutdown")
    assert event_log.get_field_values("on_kill", "reason") == ["shutdown"]
