"""When a scheduler is killed on a live host, only its started steps are orphaned, immediately."""

from tests.processes.cluster import APP_MODULE, LONG_LEASE_OPTIONS
from tests.processes.operators import JobOperator


class ConstructorBlockingOperator(JobOperator):
    """Blocks in `__init__` after the barrier "submitted" is released, so `execute` does not start."""

    def __init__(self, event_log, **kwargs):
        super().__init__(event_log, **kwargs)
        if event_log.is_barrier_released("submitted"):
            event_log.record_event("rebuilding")
            event_log.wait_for_barrier()


def test_only_started_steps_of_killed_scheduler_are_orphaned(cluster, event_log):
    unstarted_operators = [ConstructorBlockingOperator(event_log) for _ in range(3)]
    event_log.release_barrier("submitted")
    scheduler = cluster.start_scheduler(*LONG_LEASE_OPTIONS, app=[APP_MODULE, __name__])
    started_id, *unstarted_ids = cluster.submit_many(
        [JobOperator(event_log / "started"), *unstarted_operators]
    )
    (event_log / "started").wait_for_event("launch")
    event_log.wait_for_event("rebuilding", 3)

    scheduler.kill()

    assert cluster.wait_for_state(started_id, "aborting").stop_reason == "orphaned"
    assert [cluster.get(id).state for id in unstarted_ids] == ["scheduled"] * 3
    event_log.release_barrier()
    cluster.start_scheduler(app=[APP_MODULE, __name__])
    assert [(task.state, task.try_number) for task in map(cluster.wait_for_completion, unstarted_ids)] == [
        ("success", 1)
    ] * 3
    assert cluster.wait_for_completion(started_id).state == "failed"
    assert (event_log / "started").event_names == ["launch job1", "kill job1 orphaned", "cleanup failed"]
