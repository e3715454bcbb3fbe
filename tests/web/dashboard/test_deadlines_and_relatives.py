"""Extend, Retry cleanup, the timeline's deadlines, children, composite waits, and their list filters."""

import datetime as dt
import re

import pytest
from playwright.sync_api import expect

from deferral import Engine
from deferral.testing import Harness
from tests.web.browser import click_button
from tests.web.dashboard.dialogs import assert_rejected, drop_next_response, get_dialog_alert
from tests.web.operators import (
    ApprovalOperator,
    BlockingOperator,
    CompositeWaitOperator,
    EchoOperator,
    FailingCleanupOperator,
    ParentOperator,
)

pytestmark = pytest.mark.slow


def get_marker(page, status, label):
    return page.locator(f".marker.{status}[title^='{label} at']")


def test_extend_validates_input_and_applies_once(session, client, run_tasks):
    (id,) = run_tasks(ApprovalOperator(execution_timeout=600, total_timeout=900), owner="ann")
    page = session.open_dashboard("ann", f"#/tasks/{id}")
    click_button(page, "Extend")
    click_button(page, "Extend deadline")
    expect(get_dialog_alert(page)).to_contain_text("must be a number greater than 0")
    page.locator("[name=deadline]").select_option(index=1)
    page.get_by_label("Additional time").fill("1.5")
    page.get_by_label("Unit").select_option("hours")
    drop_next_response(page, "/extend")
    click_button(page, "Extend deadline")
    expect(get_dialog_alert(page)).to_contain_text("may have been applied")
    click_button(page, "Extend deadline")
    assert_rejected(page, "total_timeout of task 1 has moved to")
    (entry,) = [entry for entry in client.history(id) if entry.reason == "total_timeout_extended"]
    assert entry.deadline == client.get(id).created_at + dt.timedelta(seconds=900, hours=1.5)
    click_button(page, "Close")
    expect(page.get_by_label("History")).to_contain_text(re.compile("total timeout extended to .*web:ann"))
    expect(get_marker(page, "extended", "total timeout extended")).to_have_count(1)
    expect(page.locator(".bar[data-state=deferred]")).to_have_count(1)

    click_button(page, "Extend")
    page.get_by_label("Additional time").fill("1")
    client.cancel(id)
    run_tasks()
    click_button(page, "Extend deadline")
    assert_rejected(page, "has ended as aborted")


def test_timeline_marks_each_deadline_that_fired(session, url):
    with Harness(url, start=dt.datetime.now(dt.UTC) - dt.timedelta(minutes=10)) as harness:
        harness.set_pool("paused", 0)
        (run_task_id,) = harness.submit_many([ApprovalOperator()], run="nightly", timeout=30)
        cases = {
            run_task_id: ("run timeout", "Try 1 ended after 30s: run timeout"),
            harness.submit(EchoOperator(pool="paused", schedule_timeout=30)): (
                "schedule timeout",
                "It passed its schedule timeout before try 1 began",
            ),
            harness.submit(EchoOperator(should_fail=True, retries=1, retry_delay=60, total_timeout=30)): (
                "total timeout",
                "The task passed its total timeout before try 2",
            ),
            harness.submit(ApprovalOperator(heartbeat_timeout=30, warn_after=10)): (
                "heartbeat timeout",
                "heartbeat timeout",
            ),
        }
        harness.advance(60)
    page = session.open_dashboard("root")
    for id, (label, summary) in cases.items():
        page.evaluate(f"location.hash = '#/tasks/{id}'")
        expect(page.locator(".summary")).to_contain_text(summary)
        expect(get_marker(page, "fired", label)).to_have_count(1)
        expect(page.locator(".marker.fired")).to_have_count(1)
    expect(get_marker(page, "overdue", "overdue")).to_have_count(1)

    page.get_by_role("link", name="Tasks", exact=True).click()
    page.get_by_role("link", name="Overdue", exact=True).click()
    expect(page.locator("tbody tr")).to_have_text([re.compile(f"#{id}.*overdue")])


def test_timeline_marks_deadline_that_stopped_running_step_in_each_try(session, url):
    with Engine(url, slots=1) as engine:
        id = engine.submit(BlockingOperator(heartbeat_timeout=0.2, retries=1, retry_delay=0))
        engine.wait(id)
    page = session.open_dashboard("root", f"#/tasks/{id}")
    expect(get_marker(page, "fired", "heartbeat timeout")).to_have_count(2)


def test_incomplete_cleanup_is_filtered_and_retried_once(session, client, run_tasks, tmp_path):
    id, _ = run_tasks(FailingCleanupOperator(recovery_path=tmp_path / "up"), EchoOperator())
    client.cancel(id)
    run_tasks()
    page, stale_page = (session.open_dashboard("root", fragment) for fragment in ("", f"#/tasks/{id}"))
    click_button(stale_page, "Retry cleanup")
    page.get_by_role("link", name="Cleanup incomplete").click()
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("link", name="FailingCleanupOperator").click()
    expect(page.locator("main .banner")).to_contain_text("status 503")
    (tmp_path / "up").touch()
    click_button(page, "Retry cleanup")
    click_button(page, "Run the hooks")
    expect(page.get_by_role("dialog")).to_be_hidden()
    click_button(stale_page, "Run the hooks")
    assert_rejected(stale_page, "is now aborting")
    run_tasks()
    expect(page.get_by_role("status")).to_have_text("aborted")
    expect(page.get_by_role("button", name="Retry cleanup")).to_have_count(0)
    assert not client.get(id).cleanup_incomplete


def test_parent_and_children_link_to_each_other(session, run_tasks):
    (id,) = run_tasks(ParentOperator(child_count=3, failing_index=2))
    page = session.open_dashboard("root", f"#/tasks/{id}")
    page.get_by_label("Children").get_by_role("listitem").first.get_by_role("link", name="child_2").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("child_2")
    click_button(page, "Clear")
    expect(page.get_by_role("dialog")).to_contain_text("Clear the parent instead")
    click_button(page, "Close")
    page.get_by_label("Parent", exact=True).get_by_role("link").click()
    page.get_by_role("link", name="List all").click()
    expect(page.locator("tbody .name")).to_have_text([re.compile(f"child of #{id}")] * 3)


def test_signal_dialog_selects_member_of_composite_wait(session, run_tasks):
    (id,) = run_tasks(CompositeWaitOperator())
    pages = [session.open_dashboard("root", f"#/tasks/{id}") for _ in range(2)]
    for page in pages:
        click_button(page, "Signal")
        page.locator("[name=signal]").select_option(label="finance_ok")
    click_button(pages[0], "Send")
    expect(pages[0].get_by_label("Waits for all of").locator("dt")).to_have_text(["embargo", "legal"])
    click_button(pages[1], "Send")
    assert_rejected(pages[1], "has already received this signal")
