"""Concurrent deployments of old and new code, and tasks whose class no service has loaded."""

import pytest

from tests.processes.cluster import APP_MODULE
from tests.processes.operators import DeferringOperator, EchoOperator
from tests.processes.workloads import run_mixed_workload


@pytest.fixture
def other_app(tmp_path):
    path = tmp_path / "other.py"
    path.write_text("from deferral import BaseOperator\n\nclass OtherOperator(BaseOperator): pass\n")
    return path


@pytest.mark.slow
def test_services_claim_only_loaded_classes(cluster, event_log, other_app):
    cluster.start_standalone(app=other_app)
    id = cluster.submit(EchoOperator("ran"))
    assert (
        "tests.processes.operators.EchoOperator"
        in cluster.services.run_command("health", db=cluster.url).stdout
    )
    assert cluster.get_transitions(id) == ["scheduled submitted"]

    cluster.start_standalone()

    assert cluster.wait_for_completion(id).result == "ran"
    run_mixed_workload(cluster, event_log)


@pytest.mark.slow
def test_check_reports_whether_new_code_can_resume_deferred_tasks(sqlite_cluster, event_log, other_app):
    sqlite_cluster.start_scheduler()
    sqlite_cluster.wait_for_state(sqlite_cluster.submit(DeferringOperator(event_log)), "deferred")

    assert sqlite_cluster.services.run_command("check", db=sqlite_cluster.url, app=APP_MODULE).returncode == 0
    check_process = sqlite_cluster.services.run_command("check", db=sqlite_cluster.url, app=other_app)
    assert check_process.returncode == 1
    assert "tests.processes.operators.DeferringOperator" in check_process.stdout


SHORT_TIMEOUT_SCRIPT = """
import runpy
from deferral.scheduler import scheduler
assert scheduler.UNLOADABLE_TIMEOUT == 600 * scheduler.SECOND
scheduler.UNLOADABLE_TIMEOUT = scheduler.SECOND
runpy.run_module("deferral", run_name="__main__")
"""


@pytest.mark.slow
def test_stop_step_is_abandoned_when_no_live_scheduler_can_load_its_class(cluster, event_log, other_app):
    """The script reduces the timeout for unloadable tasks from ten minutes to one second."""
    old_scheduler = cluster.start_scheduler()
    cancelled_id, expired_id = cluster.submit_many(
        [DeferringOperator(event_log), DeferringOperator(event_log, timeout=600)]
    )
    for id in (cancelled_id, expired_id):
        cluster.wait_for_state(id, "deferred")
    options = "--db", cluster.url, "--app", other_app, "--lease", 1
    new_scheduler = cluster.wait_until_ready(
        cluster.services.start_python("-c", SHORT_TIMEOUT_SCRIPT, "scheduler", *options)
    )

    with cluster.suspend_process(old_scheduler):
        cluster.cancel(cancelled_id)
        cluster.execute_sql(
            f"UPDATE deferral_task SET trigger_timeout = 1, expire_at = 1 WHERE id = {expired_id}"
        )
        cluster.wait_for_heartbeats(new_scheduler, 8)
        assert cluster.get(cancelled_id).state == "aborting"  # old_scheduler has the class and a valid lease
        old_scheduler.kill()
    cluster.execute_sql("DELETE FROM deferral_process WHERE name LIKE :name", name=f"%:{old_scheduler.pid}")

    tasks = [cluster.wait_for_completion(id) for id in (cancelled_id, expired_id)]
    assert [(task.state, task.cleanup_incomplete) for task in tasks] == [
        ("aborted", True),
        ("timed_out", True),
    ]
    assert not event_log.get_pids("kill")
