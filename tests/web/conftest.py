import contextlib

import pytest

from deferral import Client
from deferral.web import create_app
from tests.support.servers import require_program
from tests.web.server import SECRET, run_server


@pytest.fixture
def client(url):
    with Client(url) as client:
        yield client


@pytest.fixture
def server_factory(url):
    """A function that starts a server. Its keyword arguments go to `create_app`."""
    with contextlib.ExitStack() as exit_stack:

        def start_server(**options):
            app = create_app(url, **(options if "authenticate" in options else {"secret": SECRET, **options}))
            exit_stack.callback(app.state.deferral.database.close)
            return exit_stack.enter_context(run_server(app))

        yield start_server


@pytest.fixture
def api(server_factory):
    return server_factory()


@pytest.fixture(scope="module")
def chromium():
    """Module-scoped, because no other event loop can run in this thread while Playwright is open."""
    from playwright.sync_api import sync_playwright

    disabled_features = ["gpu", "quic", "background-networking", "component-update", "sync"]
    flags = ["--no-first-run", *(f"--disable-{feature}" for feature in disabled_features)]
    executable_path = require_program("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=executable_path, args=flags) as browser,
    ):
        yield browser
