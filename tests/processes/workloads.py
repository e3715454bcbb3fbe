"""Standard workloads whose outcomes must not depend on the fault that a test injects."""

from tests.processes.operators import DeferringOperator, JobOperator


def run_mixed_workload(cluster, event_log):
    """Run and verify a resume, a trigger timeout, and the cancellation of a deferred and a running task."""
    resumed_id, expired_id, deferred_id, running_id = cluster.submit_many(
        [
            DeferringOperator(event_log),
            DeferringOperator(event_log / "expired", timeout=0.3),
            DeferringOperator(event_log / "deferred"),
            JobOperator(event_log / "running"),
        ]
    )
    event_log.wait_for_event("trigger_start")
    event_log.release_barrier()
    (event_log / "deferred").wait_for_event("trigger_start")
    cluster.cancel(deferred_id)
    (event_log / "running").wait_for_event("launch")
    cluster.cancel(running_id)

    states = [
        cluster.wait_for_completion(id).state for id in (resumed_id, expired_id, deferred_id, running_id)
    ]
    assert states == ["success", "timed_out", "aborted", "aborted"]
    for suffix, reason in (
        ("expired", "trigger_timeout"),
        ("deferred", "cancelled"),
        ("running", "cancelled"),
    ):
        assert (event_log / suffix).event_names.count(f"kill job1 {reason}") == 1
    (event_log / "deferred").wait_for_event("trigger_cleanup")


class InFlightWorkload:
    """A running task and a deferred task that finish during a fault. Each must execute exactly once."""

    def __init__(self, cluster, event_log):
        self._cluster = cluster
        self._running_log, self._deferred_log = event_log / "in_flight_step", event_log / "in_flight_deferral"
        self._ids = cluster.submit_many(
            [JobOperator(self._running_log), DeferringOperator(self._deferred_log)]
        )
        self._running_log.wait_for_event("launch")
        self._deferred_log.wait_for_event("trigger_start")

    def release_barriers(self):
        self._running_log.release_barrier()
        self._deferred_log.release_barrier()
        self._deferred_log.wait_for_event("trigger_cleanup")

    def assert_executed_once(self):
        for task in map(self._cluster.wait_for_completion, self._ids):
            assert (task.state, task.result, task.try_number) == ("success", "job1", 1)
        assert self._running_log.event_names == ["launch job1", "cleanup success"]
        event_names = self._deferred_log.event_names
        event_names.remove("trigger_cleanup")  # the trigger's cleanup is concurrent with the resume step
        assert event_names == ["launch job1", "trigger_start", "collect job1", "cleanup success"]
