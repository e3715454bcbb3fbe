"""Probes, retention, stacks and callback URLs, on real services."""

import json
import signal
import subprocess
import sys

import httpx
import pytest

from tests.processes import on_call_app
from tests.support.servers import find_free_port
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow
APP_MODULE = on_call_app.__name__


def run_command(cluster, *arguments):
    command = [sys.executable, "-m", "deferral", *map(str, arguments), "--db", cluster.url]
    return subprocess.run(command, capture_output=True, text=True)


def test_probes_follow_outage_and_drain(postgres_cluster, proxy, event_log):
    port = find_free_port()
    scheduler = postgres_cluster.start_scheduler("--probe-port", port, app=APP_MODULE, db=proxy.url)

    def get_statuses():
        return [httpx.get(f"http://127.0.0.1:{port}/{path}").status_code for path in ("livez", "readyz")]

    wait_until(lambda: get_statuses() == [200, 200])
    proxy.block_connections()
    wait_until(lambda: get_statuses() == [200, 503])
    proxy.unblock_connections()
    wait_until(lambda: get_statuses() == [200, 200])
    postgres_cluster.submit(on_call_app.block_on_barrier(event_log))
    event_log.wait_for_event("started")
    scheduler.send_signal(signal.SIGTERM)
    wait_until(lambda: get_statuses() == [200, 503])
    event_log.release_barrier()


def test_retention_prunes_only_final_tasks(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler("--retention", "1s", app=APP_MODULE)
    active_id = sqlite_cluster.submit(on_call_app.await_barrier(event_log))
    sqlite_cluster.submit(on_call_app.add(1, 2))
    wait_until(lambda: [task.id for task in sqlite_cluster.tasks()] == [active_id])
    event_log.release_barrier()


@pytest.mark.parametrize("function", [on_call_app.block_on_barrier, on_call_app.await_barrier])
def test_hung_step_is_located_and_marked(sqlite_cluster, event_log, function):
    scheduler = sqlite_cluster.start_scheduler(app=APP_MODULE)
    id = sqlite_cluster.submit(function(event_log))
    pid = event_log.wait_for_event("started")
    stack = run_command(sqlite_cluster, "tasks", "stack", id).stdout
    assert f"in {function.__name__}" in stack and "in wait_for_barrier" in stack
    sqlite_cluster.wait_for_heartbeats(scheduler)
    assert f"pid {pid}" in run_command(sqlite_cluster, "tasks", "show", id).stdout
    run_command(sqlite_cluster, "tasks", "mark", "skipped", id)
    assert sqlite_cluster.wait_for_completion(id).state == "skipped"
    assert "has no running step" in run_command(sqlite_cluster, "tasks", "stack", id).stderr
    for since, expected_count in (("1h ago", 1), ("0s", 0), ("2020-01-01T00:00Z", 1)):
        assert (
            len(json.loads(run_command(sqlite_cluster, "tasks", "list", "--since", since, "--json").stdout))
            == expected_count
        )


def test_stack_of_step_that_holds_gil_reaches_its_log(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler(app=APP_MODULE)
    id = sqlite_cluster.submit(on_call_app.hold_gil(event_log))
    event_log.wait_for_event("started")
    assert "did not respond" in run_command(sqlite_cluster, "tasks", "stack", id).stderr
    wait_until(lambda: "in hold_gil" in sqlite_cluster.logs(id))
    sqlite_cluster.cancel(id)


def test_function_task_is_submitted_from_command_line(sqlite_cluster):
    sqlite_cluster.start_scheduler(app=APP_MODULE)
    arguments = ["--arg", "first=1", "--arg", "second=2", "--arg", "retries=1", "--wait", "--json"]
    assert (
        json.loads(run_command(sqlite_cluster, "submit", f"{APP_MODULE}:add", *arguments).stdout)["result"]
        == 3
    )


def test_callback_url_resumes_wait_without_credentials(sqlite_cluster, event_log):
    port = find_free_port()
    environment = {"DEFERRAL_WEB_URL": f"http://127.0.0.1:{port}/"}
    service = sqlite_cluster.start_standalone("--web", "--port", port, app=APP_MODULE, env=environment)
    service.wait_for_output("ready")
    id = sqlite_cluster.submit(on_call_app.CallbackOperator(event_log))
    sqlite_cluster.wait_for_state(id, "deferred")
    details = run_command(sqlite_cluster, "tasks", "show", id).stdout
    assert "password=***" in details and "hunter22" not in details
    (url,) = event_log.get_field_values("submitted", "url")
    assert httpx.post(f"{url[:-32]}{'0' * 32}").status_code == 410
    assert httpx.post(f"{url}/heartbeat").json() == {"status": "recorded"}
    assert httpx.post(url, json={"rows": 3}).json() == {"status": "delivered"}
    assert sqlite_cluster.wait_for_completion(id).result == {"webhook": {"rows": 3}}
    assert httpx.post(url).status_code == 410
