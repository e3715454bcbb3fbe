"""A stop kills every descendant of its step, but not the descendants of earlier steps."""

import os
import signal
import subprocess

import psutil
import pytest

from tests.processes.cluster import APP_MODULE
from tests.processes.faults import build_record_command
from tests.processes.operators import DeferringOperator, JobOperator
from tests.support.processes import is_alive
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

APP_MODULES = [APP_MODULE, __name__]


class DescendantSpawningOperator(JobOperator):
    """Starts one process in another group, one in another session, and one whose parent has exited."""

    def run_job(self, context):
        script = f"{build_record_command(self.event_log, 'descendant')}; exec sleep 600"
        subprocess.Popen(["timeout", "600", "sh", "-c", script])
        subprocess.Popen(["sh", "-c", script], start_new_session=True, env={"PATH": os.environ["PATH"]})
        subprocess.run(["sh", "-c", f"sh -c '{script}' &"], start_new_session=True, check=True)
        self.event_log.wait_for_barrier()
        raise ConnectionError("status 503")


class SubprocessDeferringOperator(DeferringOperator):
    """Orphans a subprocess that waits for a barrier, then prints more than the pipe buffer holds."""

    def run_job(self, context):
        script = f"""
            echo before the restart
            until [ -e "{self.event_log.get_barrier_path("restarted")}" ]; do sleep 0.02; done
            head -c 1000000 /dev/zero && {build_record_command(self.event_log, "finished")}
        """
        subprocess.run(["sh", "-c", f"sh -c '{script}' &"], check=True)
        super().run_job(context)


@pytest.mark.parametrize(
    "cause", ["cancel", "exception", "slot killed", "fork server killed", "scheduler killed"]
)
def test_descendants_have_exited_when_try_ends(sqlite_cluster, event_log, cause):
    scheduler = sqlite_cluster.start_scheduler(app=APP_MODULES)
    id = sqlite_cluster.submit(DescendantSpawningOperator(event_log))
    event_log.wait_for_event("descendant", 3)
    slot = psutil.Process(event_log.wait_for_event("launch"))

    if cause == "cancel":
        sqlite_cluster.cancel(id)
    elif cause == "exception":
        event_log.release_barrier()
    elif cause == "scheduler killed":
        scheduler.kill()
    else:
        (slot if cause == "slot killed" else slot.parent()).kill()
    wait_until(
        lambda: (
            sqlite_cluster.get(id).state == "aborting"
            if cause == "scheduler killed"
            else sqlite_cluster.get(id).end_date
        )
    )

    assert list(filter(is_alive, event_log.get_pids("descendant"))) == []
    assert not sqlite_cluster.get(id).cleanup_incomplete


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_subprocess_of_deferred_task_survives_restart(sqlite_cluster, event_log, signal_number):
    scheduler = sqlite_cluster.start_scheduler(app=APP_MODULES)
    id = sqlite_cluster.submit(SubprocessDeferringOperator(event_log))
    sqlite_cluster.wait_for_state(id, "deferred")
    wait_until(lambda: "before the restart" in sqlite_cluster.logs(id))
    slot_pid = event_log.wait_for_event("launch")
    other_id = sqlite_cluster.submit(DescendantSpawningOperator(event_log / "other"))
    (event_log / "other").wait_for_event("descendant", 3)
    sqlite_cluster.cancel(other_id)
    sqlite_cluster.wait_for_completion(other_id)
    fork_server_pid = psutil.Process(slot_pid).ppid()

    scheduler.stop(signal_number)
    wait_until(lambda: not is_alive(fork_server_pid))
    event_log.release_barrier("restarted")

    event_log.wait_for_event("finished")
    wait_until(lambda: not is_alive(slot_pid))
