"""The dashboard does not present old data as current while the database, the server or a service is down."""

import re
import signal

import pytest
from playwright.sync_api import expect

from deferral import Client
from deferral.store.migrate import upgrade
from tests.support.servers import Postgres
from tests.support.waiting import wait_until
from tests.web import operators
from tests.web.browser import HostApp, open_browser_session
from tests.web.operators import BlockingOperator, EchoOperator
from tests.web.server import wait_for_login_link

pytestmark = pytest.mark.slow


def test_service_status_is_unknown_while_database_is_down(chromium, services):
    with Postgres() as postgres:
        upgrade(url := postgres.create_database())
        services.start_standalone(url, "--slots", 1)
        with open_browser_session(chromium, HostApp(url, {})) as session:
            page = session.open_dashboard("root", "#/services")
            status = page.locator(".heading .badge")
            expect(status).to_have_text("healthy")
            postgres.stop()
            expect(status).to_have_text("unknown")
            expect(page.get_by_role("alert")).to_contain_text("cannot use its database")
            expect(page.get_by_label("Schedulers")).not_to_contain_text(re.compile("alive|ago"))
            postgres.start()
            expect(status).to_have_text("healthy")


def test_hung_server_is_reported_as_offline(open_page, services, url):
    server = services.start_command("web", "--port", 0, db=url)
    page = open_page(wait_for_login_link(server))
    expect(page.locator(".connection")).to_have_text("live")
    server.signal_tree(signal.SIGSTOP)
    expect(page.locator(".connection")).to_have_text("offline")
    expect(page.get_by_role("alert")).to_contain_text("The server is not responding")
    server.signal_tree(signal.SIGCONT)
    expect(page.locator(".connection")).to_have_text("live")


def test_outage_alert_remains_visible_and_failed_filter_shows_no_rows(session, client):
    client.cancel(client.submit_many([EchoOperator(task_id=f"job_{index}") for index in range(50)])[0])
    page = session.open_dashboard("root")
    page.locator("tbody tr").last.scroll_into_view_if_needed()
    session.host.blocked_scope_types = {"http"}
    expect(page.get_by_role("alert")).to_contain_text("This page shows the data of")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.locator("tbody tr").first).not_to_be_in_viewport()

    page.get_by_role("link", name="1 aborted").click()
    expect(page.get_by_text("The tasks could not be loaded")).to_be_visible()
    expect(page.locator("tbody tr, .tile[aria-current]")).to_have_count(0)
    session.host.blocked_scope_types = set()
    expect(page.locator(".name a")).to_have_text(["job_0"])


def test_tasks_of_killed_service_are_listed_as_stranded(session, services, client, url):
    standalone = services.start_standalone(url, "--slots", 1, "--lease", 2, app=operators.__name__)
    id = client.submit(BlockingOperator(task_id="export"))
    wait_until(lambda: client.get(id).state == "running")
    standalone.signal_tree(signal.SIGKILL)
    page = session.open_dashboard("root", "#/services")
    card = page.get_by_label("Stranded tasks")
    expect(card).to_contain_text("no service is running to reclaim it")
    card.get_by_role("link", name="export").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("export")


def test_only_unserved_tasks_are_stranded_while_services_run(chromium, services, postgres_url):
    services.start_standalone(postgres_url, "--slots", 1, "--queue", "default", app=operators.__name__)
    with (
        Client(postgres_url) as client,
        open_browser_session(chromium, HostApp(postgres_url, {})) as session,
    ):
        client.submit(operators.ApprovalOperator(task_id="served"))
        client.submit(EchoOperator(task_id="unserved", queue="gpu"))
        page = session.open_dashboard("root", "#/services")
        expect(page.get_by_label("Stranded tasks").get_by_role("listitem")).to_have_text(
            [re.compile('^unserved.*queue "gpu"')]
        )
