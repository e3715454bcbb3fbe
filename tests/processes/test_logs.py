"""The order of a task's log lines when several processes write them."""

from tests.processes.operators import LoggingOperator
from tests.support.waiting import wait_until


def test_log_is_ordered_across_steps_hooks_and_triggerer_handover(cluster, event_log):
    cluster.start_scheduler()
    first_triggerer = cluster.start_triggerer()
    id = cluster.submit(LoggingOperator(event_log, "LoggingFailingTrigger"))
    wait_until(lambda: "during deferral" in cluster.logs(id))
    assert cluster.get(id).state == "deferred"

    first_triggerer.stop()
    cluster.start_triggerer()
    event_log.wait_for_event("trigger_start", 2)
    event_log.release_barrier()
    cluster.wait_for_completion(id)

    lines = cluster.logs(id).splitlines()
    assert lines[:4] == [
        "INFO before deferral",
        f"{'x' * 16_384} [{100_000 - 16_384} characters truncated]",
        "INFO during deferral",
        "INFO during deferral",
    ]
    assert lines[4].startswith("ERROR the trigger tests.processes.triggers.LoggingFailingTrigger failed")
    assert lines[5] == "Traceback (most recent call last):"
    assert lines[-3:] == [
        "ValueError: injected trigger error",
        "INFO stopping: trigger_failed",
        "after deferral",
    ]
