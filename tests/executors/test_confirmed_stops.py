"""An `on_kill` that follows an exception, raises, hangs or defers, under each executor."""

import pytest

from tests.executors.operators import (
    KillDeferringOperator,
    KillHangingOperator,
    KillRaisingOperator,
    RaisingOperator,
    get_hook_calls,
)
from tests.support.processes import is_alive
from tests.support.waiting import wait_until


@pytest.mark.parametrize("should_defer", [False, True])
def test_on_kill_runs_after_exception_of_each_try(cluster, should_defer):
    id, event_log = cluster.submit(RaisingOperator, should_defer=should_defer, retries=1, retry_delay=0)

    task = cluster.wait_for_completion(id)

    assert (task.state, task.error.type, task.stop_reason) == ("failed", "ConnectionError", None)
    assert not task.cleanup_incomplete
    assert event_log.event_names == ["execute", "on_kill", "on_cleanup"] * 2
    assert get_hook_calls(event_log) == [("job-1", "failed"), ("job-2", "failed")]


def test_on_kill_runs_after_task_skipped(cluster):
    id, event_log = cluster.submit(RaisingOperator, should_skip=True)

    task = cluster.wait_for_completion(id)

    assert (task.state, task.stop_reason, task.cleanup_incomplete) == ("skipped", None, False)
    assert get_hook_calls(event_log) == [("job-1", "skipped")]


@pytest.mark.slow
def test_failed_on_kill_is_repeated_until_it_succeeds(cluster):
    id, event_log = cluster.submit(KillRaisingOperator)
    cluster.wait_for_state(id, "deferred")

    cluster.client.cancel(id)
    task = cluster.wait_for_completion(id)

    assert (task.state, task.cleanup_incomplete, task.cleanup_error) == ("aborted", False, None)
    assert event_log.event_names == ["execute", "on_kill", "on_kill", "on_cleanup"]
    assert get_hook_calls(event_log) == [("job-1", "cancelled")] * 2
    assert "ConnectionError: status 503" in cluster.client.logs(id)


@pytest.mark.slow
def test_hung_on_kill_is_killed_and_repeated_in_another_process(cluster):
    id, event_log = cluster.submit(KillHangingOperator, kill_grace=1)
    cluster.wait_for_state(id, "deferred")

    cluster.client.cancel(id)
    task = cluster.wait_for_completion(id)

    assert (task.state, task.cleanup_incomplete) == ("aborted", False)
    assert event_log.event_names == ["execute", "on_kill", "on_kill", "on_cleanup"]
    assert get_hook_calls(event_log) == [("job-1", "cancelled")] * 2
    hung_pid, second_pid = event_log.get_field_values("on_kill", "pid")
    assert hung_pid != second_pid
    assert not is_alive(hung_pid)


def test_next_try_waits_for_deferred_on_kill(cluster):
    id, event_log = cluster.submit(KillDeferringOperator)
    cluster.wait_for_state(id, "deferred")

    cluster.client.clear(id)
    wait_until(
        lambda: "FileTrigger" in (cluster.client.get(id).trigger or ""), description="on_kill to defer"
    )
    assert (cluster.client.get(id).state, event_log.event_names) == ("aborting", ["execute", "on_kill"])
    event_log.release_barrier()
    task = cluster.wait_for_completion(id)

    assert (task.result, task.cleanup_incomplete) == ("job-2", False)
    assert event_log.event_names == [
        "execute",
        "on_kill",
        "confirm_stop",
        "on_cleanup",
        "execute",
        "on_cleanup",
    ]
    assert get_hook_calls(event_log, "confirm_stop") == [("job-1", "cleared")]
