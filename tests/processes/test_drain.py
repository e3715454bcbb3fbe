"""On SIGTERM or Ctrl-C, a service starts no steps, finishes running steps and preserves deferrals."""

import signal

import pytest

from tests.processes.blocking_operators import UninterruptibleOperator
from tests.processes.cluster import LONG_LEASE_OPTIONS, get_descendant_pids, wait_for_exit
from tests.processes.operators import DeferringOperator, EchoOperator, JobOperator

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT], ids=["sigterm", "ctrl-c"])
def test_drain_finishes_running_steps_starts_none_and_preserves_deferrals(cluster, event_log, signal_number):
    service = cluster.start_standalone("--drain", 600, *LONG_LEASE_OPTIONS)
    deferred_log = event_log / "deferred"
    running_id, deferred_id = cluster.submit_many([JobOperator(event_log), DeferringOperator(deferred_log)])
    event_log.wait_for_event("launch")
    deferred_log.wait_for_event("trigger_start")
    descendant_pids = get_descendant_pids(service)

    service.signal_group(signal_number)
    deferred_log.wait_for_event("trigger_cleanup")
    new_id = cluster.submit(EchoOperator())
    event_log.release_barrier()

    assert service.wait() == 0
    wait_for_exit(descendant_pids)
    assert [cluster.get(id).state for id in (running_id, deferred_id, new_id)] == [
        "success",
        "deferred",
        "scheduled",
    ]
    assert "Traceback" not in service.output
    cluster.start_standalone()
    deferred_log.release_barrier()
    assert cluster.wait_for_completion(deferred_id).state == "success"
    assert not deferred_log.get_pids("kill")


def test_drain_timeout_stops_steps_and_runs_hooks_before_exit(cluster, event_log):
    service = cluster.start_scheduler("--drain", 0.2)
    blocked_log = event_log / "blocked"
    retried_id, failed_id = cluster.submit_many(
        [
            JobOperator(event_log, retries=1, retry_delay=600),
            UninterruptibleOperator(blocked_log, "gil", kill_grace=2),
        ]
    )
    event_log.wait_for_event("launch")
    blocked_log.wait_for_event("blocked")

    assert service.stop() == 0

    assert cluster.get_transitions(retried_id)[-1] == "up_for_retry shutdown"
    assert cluster.get_transitions(failed_id)[-1] == "failed shutdown"
    assert event_log.event_names[1:] == ["kill job1 shutdown", "cleanup up_for_retry"]
    assert blocked_log.event_names[2:] == ["kill job1 shutdown", "cleanup failed"]


def test_second_signal_stops_steps_and_third_kills_them(sqlite_cluster, event_log):
    service = sqlite_cluster.start_scheduler("--drain", 600, *LONG_LEASE_OPTIONS)
    id = sqlite_cluster.submit(UninterruptibleOperator(event_log, "suppress_interrupts", kill_grace=None))
    slot_pid = event_log.wait_for_event("blocked")

    service.send_signal(signal.SIGINT)
    service.wait_for_output("draining")
    service.send_signal(signal.SIGINT)
    event_log.wait_for_event("kill job1 shutdown")
    service.stop(signal.SIGINT)

    wait_for_exit([slot_pid])
    sqlite_cluster.start_scheduler()
    assert sqlite_cluster.wait_for_completion(id).state == "failed"
    assert event_log.event_names[-1] == "cleanup failed"


def test_cancel_stops_task_during_drain(sqlite_cluster, event_log):
    service = sqlite_cluster.start_standalone("--drain", 600)
    running_id, deferred_id = sqlite_cluster.submit_many(
        [JobOperator(event_log), DeferringOperator(event_log / "deferred")]
    )
    event_log.wait_for_event("launch")
    sqlite_cluster.wait_for_state(deferred_id, "deferred")
    service.send_signal(signal.SIGTERM)
    service.wait_for_output("draining")

    for id in (deferred_id, running_id):
        sqlite_cluster.cancel(id)
        assert sqlite_cluster.wait_for_completion(id).state == "aborted"

    assert service.wait() == 0
