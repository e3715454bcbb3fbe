"""A host application that mounts the web application, and browser tabs that record WebSocket frames."""

import contextlib
import json

from playwright.sync_api import expect
from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Mount, Route, WebSocketRoute

from deferral.web import Principal, create_app
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until
from tests.web.server import run_server

expect.set_options(timeout=WAIT_TIMEOUT_SECONDS * 1000)

PREFIX = "/tools/jobs"

_START_CLIENT_SCRIPT = """async (options) => {
  const { LiveStatus } = await import("/tools/jobs/static/client.js");
  window.live = new LiveStatus(options);
  window.events = { status: [], reset: [], connection: [] };
  for (const type in events) live.on(type, (detail) => events[type].push(detail ?? null));
  await live.start();
}"""


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


class HostApp:
    """Authenticates by the `user` cookie. Simulates a proxy that rejects `blocked_scope_types`."""

    def __init__(self, url, policies):
        self.blocked_scope_types = set()
        mount = Mount(PREFIX, create_app(url, authenticate=self._authenticate_request, policies=policies))
        page = Route("/some/page", lambda _: HTMLResponse("<!doctype html><title>host</title>"))
        self._app = Starlette(
            routes=[page, WebSocketRoute("/unknown-frames", self._send_unknown_frames), mount]
        )

    @staticmethod
    def _authenticate_request(connection):
        name = connection.cookies.get("user")
        return Principal(name, admin=name == "root") if name else None

    async def _send_unknown_frames(self, socket):
        """Respond to each message with a frame type that the client does not recognize."""
        await socket.accept()
        async for _ in socket.iter_text():
            await socket.send_json({"type": "unknown"})

    async def __call__(self, scope, receive, send):
        if scope["type"] not in self.blocked_scope_types:
            await self._app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await HTMLResponse("<h1>Bad gateway</h1>", 502)(scope, receive, send)


class Tab:
    def __init__(self, page):
        self.page, self.frames, self.socket_urls, self.errors = page, [], [], []
        page.on("websocket", self._record_socket)
        page.on("pageerror", self.errors.append)

    def _record_socket(self, socket):
        self.socket_urls.append(socket.url)
        socket.on("framereceived", lambda text: self.frames.append(json.loads(text)))

    def start_client(self, connection="live", **options):
        self.page.evaluate(_START_CLIENT_SCRIPT, options)
        self.wait_for_value("live.connection", connection)
        return self

    @property
    def id(self):
        return self.page.evaluate("live.tabId")

    def wait_for_value(self, expression, expected):
        with contextlib.suppress(AssertionError):
            wait_until(lambda: self.page.evaluate(expression) == expected)
        assert self.page.evaluate(expression) == expected

    def wait_for_frames(self, count):
        # Playwright dispatches events only during a call.
        wait_until(lambda: self.page.evaluate("true") and len(self.frames) >= count)


class BrowserSession:
    def __init__(self, browser, host, base_url):
        self.host, self.base_url, self.tabs = host, base_url, []
        self._browser, self._contexts = browser, {}

    def get_context(self, name, **options):
        if name not in self._contexts:
            context = self._contexts[name] = self._browser.new_context(**options)
            context.set_default_timeout(WAIT_TIMEOUT_SECONDS * 1000)
            context.add_cookies([{"name": "user", "value": name, "url": self.base_url}] if name else [])
        return self._contexts[name]

    def open_tab(self, name, path="/some/page", **options):
        self.tabs.append(tab := Tab(self.get_context(name, **options).new_page()))
        tab.page.goto(self.base_url + path)
        return tab

    def open_dashboard(self, name, fragment="", **options):
        """Return a page with the dashboard of a `HostApp`."""
        return self.open_tab(name, f"{PREFIX}/{fragment}", **options).page

    def close(self):
        for context in self._contexts.values():
            context.close()


@contextlib.contextmanager
def open_browser_session(browser, app):
    with run_server(app) as api, contextlib.closing(BrowserSession(browser, app, api.base_url)) as session:
        yield session
        assert [error for tab in session.tabs for error in tab.errors] == []
