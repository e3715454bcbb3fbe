"""The list of runs, and a run's page with its graph and dialogs."""

import datetime as dt
import re

import pytest
from playwright.sync_api import expect

from tests.web.browser import click_button
from tests.web.dashboard.dialogs import assert_rejected, drop_next_response, get_dialog_alert
from tests.web.operators import ApprovalOperator, EchoOperator

pytestmark = pytest.mark.slow

RUN_FRAGMENT = "#/runs?name=nightly"


def test_list_pages_through_own_runs_and_opens_any_name(session, client):
    name = "<b id=marked>a/../b?c=1&d#ü%2F</b>"
    for run in (name, *(f"run_{index}" for index in range(25))):
        client.submit_many([EchoOperator()], run=run, owner="ann", timeout=3600)
    client.submit_many([EchoOperator()], run="other", owner="bob")
    page = session.open_dashboard("ann")
    page.get_by_role("link", name="Runs").click()
    expect(page.locator(".runs tbody tr").first).to_have_text(
        re.compile("run_24.*running.*run timeout.*1 scheduled")
    )
    page.get_by_role("link", name="Older").click()
    page.get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    page.get_by_label("Graph").get_by_role("link", name="EchoOperator").click()
    page.get_by_label("About").get_by_role("link", name=name).click()
    page.get_by_role("link", name="1 scheduled").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    assert page.locator("#marked").count() == 0
    expect(session.open_dashboard("ann", "#/runs?name=other").get_by_role("alert")).to_contain_text(
        "no run named"
    )


def test_graph_groups_thousands_of_tasks_and_links_to_failure(session, client):
    plan, merge = EchoOperator(task_id="plan"), EchoOperator(task_id="merge")
    parts = [EchoOperator(task_id=f"part_{index}") for index in range(3000)]
    plan >> parts >> merge
    plan >> merge
    ids = client.submit_many([plan, *parts, merge], run="nightly")
    page = session.open_dashboard("root", RUN_FRAGMENT)
    nodes = page.locator(".node")
    expect(nodes).to_have_text([re.compile(text) for text in ("plan", "3,000 . EchoOperator", "merge")])
    assert page.locator(".graph path").bounding_box()["width"] > 0
    client.cancel(ids[2500])
    page.get_by_role("button", name="1 aborted, 2,999 waiting").click()
    rows = page.get_by_label("Selected group").get_by_role("listitem")
    expect(rows.last).to_have_text("2,950 not shown")
    rows.first.get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("part_2499")


def test_rerun_applies_once_and_only_to_described_failures(session, client, run_tasks):
    failed_id, waiting_id = run_tasks(EchoOperator(should_fail=True), ApprovalOperator(), run="nightly")
    page = session.open_dashboard("root", RUN_FRAGMENT)
    click_button(page, "Rerun failed")
    client.cancel(waiting_id)
    run_tasks()
    click_button(page, "Rerun tasks")
    assert_rejected(page, "is now 2, not 1")
    click_button(page, "Close")
    expect(page.get_by_role("link", name="1 aborted")).to_be_visible()

    drop_next_response(page, "/clear")
    click_button(page, "Rerun failed")
    click_button(page, "Rerun tasks")
    expect(get_dialog_alert(page)).to_contain_text("may have been applied")
    run_tasks()
    click_button(page, "Rerun tasks")
    assert_rejected(page, "have been cleared in the meantime")
    assert [client.get(id).try_number for id in (failed_id, waiting_id)] == [2, 2]


def test_cancel_exempts_teardown_and_reports_ended_run(session, client, run_tasks):
    job, teardown = ApprovalOperator(), ApprovalOperator(trigger_rule="all_done")
    job >> teardown
    ids = run_tasks(job, teardown, run="nightly", owner="ann")
    page, stale_page = (session.open_dashboard(name, RUN_FRAGMENT) for name in ("ann", "root"))
    click_button(stale_page, "Cancel")
    click_button(page, "Cancel")
    click_button(page, "Cancel run")
    expect(page.get_by_role("dialog")).to_be_hidden()
    run_tasks()
    assert [client.get(id).state for id in ids] == ["aborted", "deferred"]
    click_button(page, "Cancel")
    click_button(page, "Cancel run")
    assert_rejected(page, "Only teardowns are still active")
    click_button(page, "Close")
    click_button(page, "Cancel")
    page.get_by_label("Cancel the teardowns too").check()
    click_button(page, "Cancel run")
    expect(page.get_by_role("dialog")).to_be_hidden()
    run_tasks()
    click_button(stale_page, "Cancel run")
    assert_rejected(stale_page, "has ended as aborted")


def test_extend_rejects_moved_deadline_and_shared_run_is_read_only(session, client, run_tasks):
    run_tasks(ApprovalOperator(), run="nightly", timeout=600, owner="ann")
    deadline = client.get_run("nightly").deadline
    pages = [session.open_dashboard(name, RUN_FRAGMENT) for name in ("ann", "root")]
    for page in pages:
        click_button(page, "Extend")
        page.get_by_label("Additional time").fill("5")
    click_button(pages[0], "Extend deadline")
    expect(pages[0].get_by_role("dialog")).to_be_hidden()
    click_button(pages[1], "Extend deadline")
    assert_rejected(pages[1], "The deadline of the run has moved to")
    assert client.get_run("nightly").deadline == deadline + dt.timedelta(minutes=5)
    client.submit_many([ApprovalOperator()], run="nightly", owner="bob")
    expect(pages[0].get_by_role("button", name="Cancel", exact=True)).to_be_disabled()
