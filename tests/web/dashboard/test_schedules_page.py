"""The list of schedules, with Pause and Resume."""

import pytest
from playwright.sync_api import expect

from deferral import schedule
from deferral.testing import Harness
from tests.schedules.conftest import _unload_schedules  # noqa: F401
from tests.web.browser import click_button
from tests.web.dashboard.dialogs import assert_rejected
from tests.web.operators import EchoOperator

pytestmark = pytest.mark.slow


def test_last_run_links_to_run_or_failed_build_task_for_admin_only(session, url):
    with Harness(url) as harness:
        harness.add_schedule(schedule("@hourly", name="broken")(lambda date: 1 / 0))
        harness.add_schedule(schedule("@hourly", name="refresh")(lambda date: [EchoOperator()]))
        harness.advance(3600)
    page = session.open_dashboard("root")
    page.get_by_role("link", name="Schedules").click()
    expect(page.get_by_role("row", name="broken")).to_contain_text("ZeroDivisionError")
    expect(page.get_by_role("row", name="refresh")).to_contain_text("No live service has loaded it")
    page.get_by_role("link", name="broken@").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("schedule:broken")
    page.go_back()
    page.get_by_role("link", name="refresh@").click()
    expect(page.get_by_label("Graph")).to_contain_text("EchoOperator")

    table = session.open_dashboard("ann", "#/schedules").get_by_role("table")
    expect(table).to_contain_text("0 * * * *")
    assert table.locator("a, button, .critical").count() == 0


def test_pause_and_resume_report_concurrent_change(session, client, url):
    with Harness(url) as harness:
        harness.add_schedule(schedule("@daily", name="nightly")(lambda date: []))
        harness.run()
    page = session.open_dashboard("root", "#/schedules")
    click_button(page, "Pause")
    client.pause_schedule("nightly")
    click_button(page, "Pause schedule")
    assert_rejected(page, "has already been paused")
    click_button(page, "Close")
    for label, is_paused in (("Resume", False), ("Pause", True)):
        click_button(page, label)
        click_button(page, f"{label} schedule")
        expect(page.get_by_role("dialog")).to_be_hidden()
        assert client.schedules()[0].is_paused is is_paused
