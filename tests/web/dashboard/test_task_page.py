"""The task page's summary, cards and log."""

import datetime as dt
import re
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from deferral.testing import Harness
from tests.web.browser import click_button
from tests.web.operators import ApprovalOperator, EchoOperator, LongLogOperator, TimeoutHandlingOperator

pytestmark = pytest.mark.slow


def test_failed_upstream_task_is_listed_first_and_linked(session, run_tasks):
    upstream = [EchoOperator(task_id=f"part_{number}", should_fail=number == 130) for number in range(1, 151)]
    upstream >> (merge := EchoOperator(task_id="merge"))
    *_, id = run_tasks(*upstream, merge)
    page = session.open_dashboard("root", f"#/tasks/{id}")
    card = page.get_by_label("Upstream")
    expect(card.get_by_role("listitem").first).to_have_text(re.compile("part_130.*failed"))
    expect(card).to_contain_text("Trigger rule: all success")
    expect(card).to_contain_text("50 not shown")
    page.locator(".summary").get_by_role("link").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("part_130")


def test_deadlines_card_distinguishes_fired_from_not_reached(session, url):
    with Harness(url, start=dt.datetime.now(dt.UTC) - dt.timedelta(days=1)) as harness:
        id = harness.submit(TimeoutHandlingOperator(execution_timeout=600))
        assert harness.wait(id).state == "success"
    page = session.open_dashboard("root", f"#/tasks/{id}")
    expect(page.get_by_label("Deadlines").get_by_role("listitem")).to_have_text(
        [re.compile("^trigger timeout.*fired$"), re.compile("^execution timeout.*not reached$")]
    )
    deferral_row = page.get_by_label("History").get_by_role("row").filter(has_text="deferred")
    expect(deferral_row.get_by_role("cell")).to_contain_text(
        [re.compile("^trigger timeout$"), re.compile("^collect$")]
    )


def test_cancel_during_retry_delay_retains_duration_and_cause_of_try(session, url):
    with Harness(url) as harness:
        id = harness.submit(ApprovalOperator(execution_timeout=120, retries=1, retry_delay=3600))
        harness.advance(1000)
        harness.cancel(id)
    page = session.open_dashboard("root", f"#/tasks/{id}")
    expect(page.locator(".summary")).to_contain_text(
        "Try 1 ended after 2m 00s: execution timeout. The task was cancelled before try 2."
    )
    expect(page.get_by_label("Deadlines")).to_contain_text("fired")
    page.get_by_role("link", name="← Tasks").click()
    expect(page.locator("td.age")).to_have_text(re.compile("^ended"))


def test_log_opens_at_end_and_reaches_earlier_lines_and_tries(session, run_tasks):
    (id,) = run_tasks(LongLogOperator(line_count=11_000, retries=1, retry_delay=0))
    page = session.open_dashboard("root", f"#/tasks/{id}")
    log = page.get_by_role("log")
    log.scroll_into_view_if_needed()
    expect(log.get_by_text("try 2 line 11000.")).to_be_in_viewport()
    expect(log.locator(".entry")).to_have_count(500)

    click_button(page, "Load earlier")
    expect(log.locator(".entry")).to_have_count(1000)
    expect(log.get_by_text("try 2 line 10501.")).to_be_in_viewport()
    assert log.locator(".entry span").all_inner_texts() == [
        f"try 2 line {number}." for number in range(10_001, 11_001)
    ]

    page.get_by_label("Try", exact=True).select_option("Try 1")
    expect(log).to_contain_text("try 1 line 11000.")
    expect(log).not_to_contain_text("try 2")


def test_log_skips_to_end_of_burst(session, client, run_tasks):
    (id,) = run_tasks(LongLogOperator(line_count=3000))
    page = session.open_dashboard("root", f"#/tasks/{id}")
    expect(page.get_by_role("log")).to_contain_text("try 1 line 3000.")
    client.clear(id)
    run_tasks()
    expect(page.get_by_role("log")).to_contain_text("try 2 line 3000.")
    expect(page.get_by_role("log")).not_to_contain_text("try 2 line 1.")


def test_progress_remains_after_task_ends(session, url):
    with Harness(url) as harness:
        id = harness.submit(ApprovalOperator())
        assert harness.wait(id).state == "timed_out"
    page = session.open_dashboard("root")
    expect(page.locator("td.detail")).to_contain_text("1 / 4")
    page.locator(".name a").click()
    expect(page.locator(".summary")).to_contain_text("1 / 4")


def test_summary_uses_local_time(session, client):
    start_at = dt.datetime.now(dt.UTC) + dt.timedelta(hours=1)
    id = client.submit(EchoOperator(), start_at=start_at)
    page = session.open_dashboard("root", f"#/tasks/{id}", timezone_id="Asia/Kolkata", locale="en-GB")
    expect(page.locator(".summary")).to_contain_text(
        f"{start_at.astimezone(ZoneInfo('Asia/Kolkata')):%H:%M:%S}."
    )


def test_summary_of_marked_task_does_not_blame_trigger_rule(session, client):
    id = client.submit(EchoOperator())
    client.mark(id, "skipped")
    page = session.open_dashboard("root", f"#/tasks/{id}")
    expect(page.locator(".summary")).to_have_text("It was marked as skipped.")
