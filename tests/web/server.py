"""Runs uvicorn on a thread, and sends it requests as a chosen principal."""

import asyncio
import contextlib
import json
import re
import threading

import httpx
import uvicorn
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from deferral.model.clock import read_monotonic_clock
from deferral.web import tokens
from deferral.web.server import create_listener
from tests.support.servers import HOST
from tests.support.waiting import WAIT_TIMEOUT_SECONDS

SECRET = "only-for-the-tests-0123456789-abcdefghij"
CHANGED_FRAME = {"type": "changed"}


def issue_token(name, **options):
    return tokens.issue(name, admin=name == "root", secret=SECRET, **options)


def build_auth_headers(name):
    return {"authorization": f"Bearer {issue_token(name)}"}


def build_status_frame(id, state):
    return {"type": "task-status", "id": id, "state": state}


def wait_for_login_link(process):
    return process.wait_until(lambda: re.search(r"(http://\S+login\S+)\n", process.output))[1]


class WebSocketClient:
    def __init__(self, connection):
        self.connection = connection

    def receive_frame(self):
        return json.loads(self.connection.recv(WAIT_TIMEOUT_SECONDS))

    def receive_statuses(self, count=1):
        """Return the next `count` frames, excluding broadcasts."""
        frames = []
        while len(frames) < count:
            if (frame := self.receive_frame()) != CHANGED_FRAME:
                frames.append(frame)
        return frames

    def receive_until_closed(self):
        """Return the remaining frames and the server's close code."""
        frames = []
        with contextlib.suppress(ConnectionClosed):
            while True:
                frames.append(self.receive_frame())
        return frames, self.connection.close_code


class ApiClient:
    """A client of the server at `base_url`. The principal "root" is an admin, and None is anonymous."""

    def __init__(self, base_url):
        self.base_url = base_url
        self.exit_stack = contextlib.ExitStack()
        # uvicorn closes a connection after 5 idle seconds, which races with its reuse.
        limits = httpx.Limits(max_keepalive_connections=0)
        self._http = httpx.Client(
            base_url=base_url, timeout=WAIT_TIMEOUT_SECONDS, trust_env=False, verify=False, limits=limits
        )
        self.exit_stack.enter_context(self._http)

    def send_request(self, name, request, headers=None, **options):
        self._http.cookies.clear()
        method, path = request.split(" ", 1)
        all_headers = (build_auth_headers(name) if name else {}) | (headers or {})
        return self._http.request(method, path, headers=all_headers, **options)

    def get_json(self, name, path, **query):
        response = self.send_request(name, f"GET {path}", params=query or None)
        assert response.status_code == 200, response.text
        return response.json()

    def read_changes(self, name, cursor, **query):
        """Return all changes since `cursor`, and the next cursor."""
        changes, page = [], {"cursor": cursor, "more": True}
        while page["more"]:
            page = self.get_json(name, "/api/changes", cursor=page["cursor"], **query)
            changes += page["changes"]
        return changes, page["cursor"]

    def get_cursor(self):
        return self.get_json("root", "/api/changes")["cursor"]

    def open_socket(self, name, tab_id="", headers=None, **options):
        connection = connect(
            f"{self.base_url.replace('http', 'ws', 1)}/ws?tab_id={tab_id}",
            additional_headers=(build_auth_headers(name) if name else {}) | (headers or {}),
            open_timeout=WAIT_TIMEOUT_SECONDS,
            close_timeout=0.1,
            ping_interval=None,
            proxy=None,
            **options,
        )
        return WebSocketClient(self.exit_stack.enter_context(connection))


class _RealTimeEventLoop(asyncio.SelectorEventLoop):
    """Ignores a harness's process-wide frozen clock, which would delay a concurrent timer by decades."""

    time = staticmethod(read_monotonic_clock)


def _run_event_loop(server, listener):
    with asyncio.Runner(loop_factory=_RealTimeEventLoop) as runner:
        runner.run(server.serve([listener]))


@contextlib.contextmanager
def run_server(app):
    """Yield an `ApiClient`. Pings are disabled, so that a ping timeout cannot close a socket."""
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws_ping_interval=None, lifespan="off"))
    with create_listener(HOST, 0) as listener:
        api = ApiClient(f"http://{HOST}:{listener.getsockname()[1]}")
        thread = threading.Thread(target=_run_event_loop, args=(server, listener), daemon=True)
        thread.start()
        try:
            with api.exit_stack:
                yield api
        finally:
            server.should_exit = True
            thread.join(WAIT_TIMEOUT_SECONDS)
