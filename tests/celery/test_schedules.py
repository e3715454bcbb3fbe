import pytest

from tests.support.waiting import wait_until


@pytest.mark.slow
def test_schedule_that_only_worker_has_loaded_runs_through_broker(cluster):
    cluster.add_scheduler()
    cluster.add_runner(options=["--include", "tests.schedules.app"])
    run = cluster.client.wait_for_run(wait_until(cluster.client.runs)[0].name)
    assert run.state == "success"
    assert "queued" in cluster.get_state_history(cluster.client.tasks(task_id="schedule:every_second")[0].id)
