"""Cancel and Clear from the page, with PostgreSQL, Celery on Redis, and nginx as a TLS proxy."""

import contextlib

import pytest
from playwright.sync_api import expect

from tests.celery.brokers import start_broker
from tests.executors.clusters import CeleryCluster
from tests.executors.operators import BlockingOperator
from tests.web.browser import click_button
from tests.web.dashboard.tls_proxy import TlsProxy
from tests.web.server import wait_for_login_link

pytestmark = pytest.mark.slow


@pytest.fixture
def cluster(services, postgres_url):
    with (
        start_broker() as broker,
        contextlib.closing(CeleryCluster(services, postgres_url, broker)) as cluster,
    ):
        cluster.start()
        cluster.add_ready_worker()
        yield cluster


@pytest.fixture
def login_link(services, postgres_url):
    """The login link of a web process, at the proxy's address."""
    link = wait_for_login_link(services.start_command("web", "--port", 0, db=postgres_url))
    upstream_url = link.partition("/login")[0]
    with TlsProxy(upstream_url) as proxy:
        yield link.replace(upstream_url, proxy.base_url)


def test_clear_and_cancel_stop_running_step(cluster, login_link, open_page):
    id, event_log = cluster.start_task(BlockingOperator)
    page = open_page(login_link)
    expect(page.locator(".connection")).to_have_text("live")
    assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
    page.locator(".name a").click()

    click_button(page, "Clear")
    click_button(page, "Clear and run again")
    event_log.wait_for_event("execute", 2)
    expect(page.locator(".summary")).to_contain_text("Try 2 began")

    click_button(page, "Cancel")
    click_button(page, "Cancel task")
    expect(page.get_by_role("status")).to_have_text("aborted")
    assert event_log.get_field_values("on_kill", "reason") == ["cleared", "cancelled"]

    event_log.release_barrier()
    click_button(page, "Clear")
    click_button(page, "Clear and run again")
    expect(page.get_by_role("status")).to_have_text("success")
    assert cluster.client.get(id).result == "job-3"
