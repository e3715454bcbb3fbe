"""`ShellOperator` under real services. Hosts are simulated by replacing `socket.gethostname`."""

import os
import signal

import psutil
import pytest

from tests.operators.commands import (
    WAIT_FOR_BARRIER,
    build_operator,
    build_tree_operator,
    find_live_pids,
    list_job_directories,
    wait_for_pids,
)
from tests.processes.cluster import SHORT_LEASE_OPTIONS, wait_for_exit
from tests.support.services import REPOSITORY_ROOT
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def build_host_env(tmp_path_factory):
    def build_host_env(host, setup_code=""):
        directory = tmp_path_factory.mktemp("host")
        source = f"import socket\nsocket.gethostname = lambda: {host!r}\n{setup_code}"
        (directory / "sitecustomize.py").write_text(source)
        return {"PYTHONPATH": f"{directory}{os.pathsep}{REPOSITORY_ROOT}"}

    return build_host_env


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_command_survives_restart(cluster, tmp_path, state_directory, signal_number):
    service = cluster.start_standalone("--slots", 1, *SHORT_LEASE_OPTIONS)
    script = f"echo $$ > pids; echo before $API_TOKEN; {WAIT_FOR_BARRIER}; seq 20000; exit 7"
    id = cluster.submit(build_operator(script, tmp_path, env={"API_TOKEN": "abcd1234"}, deferrable=True))
    wait_until(lambda: "before" in cluster.logs(id))
    cluster.wait_for_state(id, "deferred")
    assert cluster.wait_for_completion(cluster.submit(build_operator("true", tmp_path))).state == "success"

    service.stop(signal_number)
    (tmp_path / "barrier").touch()
    wait_for_exit(wait_for_pids(tmp_path, 1))
    cluster.start_standalone()

    task = cluster.wait_for_completion(id)
    assert (task.state, task.cleanup_incomplete) == ("failed", False)
    assert "exited with code 7" in str(task.error)
    assert cluster.logs(id).splitlines()[1:20002] == ["before ***", *map(str, range(1, 20001))]
    assert list_job_directories(state_directory) == []


@pytest.mark.parametrize("deferrable", [False, True], ids=["blocking", "deferrable"])
@pytest.mark.parametrize("state", ["aborted", "timed_out"])
def test_stop_ends_every_descendant(cluster, tmp_path, state_directory, deferrable, state):
    cluster.start_standalone()
    timeout = 3 if state == "timed_out" else None
    id = cluster.submit(
        build_tree_operator(tmp_path, deferrable=deferrable, terminate_timeout=0.6, execution_timeout=timeout)
    )
    pids = wait_for_pids(tmp_path)
    if state == "aborted":
        cluster.wait_for_state(id, "deferred" if deferrable else "running")
        cluster.cancel(id)
    task = cluster.wait_for_completion(id)
    assert (task.state, task.cleanup_incomplete) == (state, False)
    assert "terminating" in cluster.logs(id)
    assert find_live_pids(pids) == list_job_directories(state_directory) == []


def test_slot_crash_ends_blocking_command(cluster, tmp_path):
    cluster.start_standalone()
    id = cluster.submit(build_tree_operator(tmp_path))
    pids = wait_for_pids(tmp_path)
    parents = psutil.Process(pids[0]).parents()
    next(parent for parent in parents if "supervisor.py" in " ".join(parent.cmdline())).parent().kill()
    assert cluster.wait_for_completion(id).stop_reason == "orphaned"
    assert find_live_pids(pids) == []


def test_steps_run_on_command_host_while_trigger_runs_on_another(cluster, tmp_path, build_host_env):
    cluster.start_scheduler(env=build_host_env("first"))
    id = cluster.submit(build_operator(f"{WAIT_FOR_BARRIER}; echo done", tmp_path, deferrable=True))
    cluster.wait_for_state(id, "deferred")
    cluster.start_standalone(env=build_host_env("second"))
    wait_until(lambda: cluster.get_transitions(id).count("running") >= 2)
    (tmp_path / "barrier").touch()
    assert cluster.wait_for_completion(id).state == "success"
    assert cluster.logs(id).splitlines()[-1] == "done"
    actors = cluster.execute_sql("SELECT actor FROM deferral_history WHERE state = 'running'")
    assert {actor.partition(":")[0] for (actor,) in actors} == {"scheduler@first"}


@pytest.mark.parametrize("state", ["aborted", "failed", "timed_out"])
def test_try_ends_unconfirmed_if_host_is_unavailable(
    cluster, tmp_path, state_directory, build_host_env, state
):
    scheduler = cluster.start_scheduler(env=build_host_env("first"))
    id = cluster.submit(build_tree_operator(tmp_path, deferrable=True, retries=1, execution_timeout=3600))
    pids = wait_for_pids(tmp_path)
    cluster.wait_for_state(id, "deferred")
    scheduler.stop(signal.SIGTERM)
    if state == "aborted":
        cluster.cancel(id)
    elif state == "timed_out":
        cluster.execute_sql("UPDATE deferral_task SET trigger_timeout = ready_at, expire_at = ready_at")
    setup_code = "from deferral.scheduler import scheduler\nscheduler.UNLOADABLE_TIMEOUT = scheduler.SECOND"
    start_service = cluster.start_standalone if state == "failed" else cluster.start_scheduler
    service = start_service(*SHORT_LEASE_OPTIONS, env=build_host_env("second", setup_code))

    task = cluster.wait_for_completion(id)
    assert (task.state, task.try_number, task.cleanup_incomplete) == (state, 1, True)
    assert find_live_pids(pids) == pids

    service.stop(signal.SIGTERM)
    cluster.start_standalone(env=build_host_env("second"))
    cluster.retry_cleanup(id)
    shown_text = cluster.services.run_command("tasks", "show", id, db=cluster.url).stdout
    assert "pinned to the host first" in shown_text
    cluster.start_scheduler(env=build_host_env("first"))
    task = cluster.wait_for_completion(id)
    assert (task.state, task.cleanup_incomplete) == (state, False)
    assert find_live_pids(pids) == list_job_directories(state_directory) == []


def test_next_try_is_not_pinned(cluster, tmp_path, build_host_env):
    service = cluster.start_standalone(env=build_host_env("first"))
    id = cluster.submit(build_operator("true", tmp_path, deferrable=True))
    cluster.wait_for_completion(id)
    service.stop(signal.SIGTERM)
    cluster.start_standalone(env=build_host_env("second"))
    cluster.clear(id)
    assert cluster.wait_for_completion(id).state == "success"
    assert "started the command on second" in cluster.logs(id)
