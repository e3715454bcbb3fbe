import contextlib

import pytest

from deferral.testing import Harness
from tests.web.browser import BrowserSession, HostApp, open_browser_session


@pytest.fixture
def url(sqlite_url):
    return sqlite_url


@pytest.fixture
def session(chromium, url):
    with open_browser_session(chromium, HostApp(url, {})) as session:
        yield session


@pytest.fixture
def run_tasks(url):
    """A function that submits operators, runs the ready steps of all tasks, and returns the new ids.

    The harness freezes the process's clock, so it is open only during the call.
    """

    def run_tasks(*operators, **options):
        with Harness(url) as harness:
            ids = harness.submit_many(operators, **options) if operators else []
            harness.run()
            return ids

    return run_tasks


@pytest.fixture
def open_page(chromium):
    """A function that opens a URL of a server that the test started. Its pages share their cookies."""
    with contextlib.closing(BrowserSession(chromium, None, "")) as session:
        yield lambda page_url: session.open_tab(None, page_url, ignore_https_errors=True).page
        assert [error for tab in session.tabs for error in tab.errors] == []
