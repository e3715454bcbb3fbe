"""`deferral web`, `standalone --web` and `serve_in_background`, as real processes."""

import re
import signal
import socket as socket_module

import pytest

from deferral import Client, SetupError
from deferral.store.migrate import upgrade
from deferral.web import create_app
from deferral.web.server import serve_in_background
from tests.support.processes import is_alive
from tests.support.servers import HOST, Postgres, is_listening
from tests.support.waiting import wait_until
from tests.web.operators import EchoOperator
from tests.web.server import SECRET, ApiClient, build_status_frame, run_server, wait_for_login_link


def open_login_link(link):
    """Return an `ApiClient` and the cookie headers that `link` sets."""
    base_url, _, token = link.partition("/login?token=")
    api = ApiClient(base_url)
    cookies = api.send_request(None, f"GET /login?token={token}").cookies
    return api, {"cookie": "; ".join(f"{name}={token}" for name, token in cookies.items())}


def test_without_secret_prints_login_link_and_imports_no_operator(services, sqlite_url):
    (services.directory / "jobs.py").write_text("open('imported', 'w')")
    with Client(sqlite_url) as client:
        id = client.submit(ExternalOperator())
    process = services.start_command("web", "--port", 0, db=sqlite_url)
    api, cookie_headers = open_login_link(wait_for_login_link(process))
    with api.exit_stack:
        assert api.base_url.startswith("http://127.0.0.1:")
        assert api.send_request(None, "GET /api/tasks").status_code == 401
        assert (
            api.send_request(None, f"GET /api/tasks/{id}", cookie_headers).json()["operator"]
            == "jobs.ExternalOperator"
        )
        socket = api.open_socket(None, headers=cookie_headers)
        assert process.stop() == 0
        assert socket.receive_until_closed()[1] == 1012
    assert "Traceback" not in process.output and not (services.directory / "imported").exists()


class ExternalOperator(EchoOperator):
    stored_name = "jobs.ExternalOperator"


@pytest.mark.slow
def test_with_secret_prints_no_token_and_accepts_cli_tokens(services, sqlite_url):
    environment = {"DEFERRAL_WEB_SECRET": SECRET}
    process = services.start_command("web", "--port", 0, db=sqlite_url, env=environment)
    api = ApiClient(process.wait_until(lambda: re.search(r"Open (\S+)/ ", process.output))[1])
    auth_headers = {
        "authorization": f"Bearer {services.run_command('token', 'ann', env=environment).stdout.strip()}"
    }
    with api.exit_stack:
        assert api.send_request(None, "GET /api/me", auth_headers).json()["name"] == "ann"
    assert "token=" not in process.output


@pytest.mark.slow
def test_idle_socket_is_pinged(sqlite_url):
    with serve_in_background(sqlite_url, port=0) as link:
        api, cookie_headers = open_login_link(link)
        with api.exit_stack:
            frames = []
            connection = api.open_socket(None, headers=cookie_headers).connection
            connection.protocol.recv_frame, original_recv_frame = (
                frames.append,
                connection.protocol.recv_frame,
            )
            wait_until(lambda: frames)
            connection.protocol.recv_frame = original_recv_frame
    assert frames[0].opcode.name == "PING"


def test_background_server_exits_with_context(sqlite_url):
    with serve_in_background(sqlite_url, port=0) as link:
        api, cookie_headers = open_login_link(link)
        with api.exit_stack:
            assert api.send_request(None, "GET /api/me", cookie_headers).json()["admin"]
    assert not is_listening(int(api.base_url.rpartition(":")[2]))


@pytest.mark.slow
def test_web_process_exits_when_standalone_is_killed(services, sqlite_url):
    process = services.start_standalone(sqlite_url, "--web", "--port", 0)
    wait_for_login_link(process)
    (web_process,) = [
        child for child in process.list_descendants() if "deferral.web.server_main" in child.cmdline()
    ]
    process.stop(signal.SIGKILL)
    wait_until(lambda: not is_alive(web_process.pid))


@pytest.mark.slow
def test_standalone_restarts_web_process(services, sqlite_url):
    process = services.start_standalone(sqlite_url, "--web", "--port", 0)
    link = wait_for_login_link(process)
    (web_process,) = [
        child for child in process.list_descendants() if "deferral.web.server_main" in child.cmdline()
    ]
    web_process.kill()
    process.wait_for_output("the web process ended with status -9")
    api, cookie_headers = open_login_link(link)
    with api.exit_stack:
        assert api.send_request(None, "GET /api/tasks", cookie_headers).status_code == 200


def test_startup_error_names_cause(sqlite_url, tmp_path):
    with socket_module.create_server((HOST, 0)) as occupied_listener:
        for url, port, cause in (
            (sqlite_url, occupied_listener.getsockname()[1], "in use; choose another"),
            (f"sqlite:///{tmp_path}/none.db", 0, "db upgrade"),
        ):
            with pytest.raises(SetupError, match=cause), serve_in_background(url, port=port):
                pass


@pytest.mark.slow
def test_database_outage_returns_503_and_sockets_stay_open():
    with Postgres() as postgres:
        upgrade(url := postgres.create_database())
        with run_server(create_app(url, secret=SECRET)) as api, Client(url) as client:
            socket = api.open_socket("ann")
            postgres.stop()
            for name, path in ((None, "/healthz"), ("ann", "/api/tasks")):
                response = api.send_request(name, f"GET {path}")
                assert response.status_code == 503 and str(postgres.port) not in response.text
            postgres.start()
            id = client.submit(EchoOperator(), owner="ann")
            assert socket.receive_statuses() == [build_status_frame(id, "scheduled")]
            assert api.get_json(None, "/healthz") == {"status": "ok"}
