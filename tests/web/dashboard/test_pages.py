"""The dashboard in Chromium, driven through its user interface."""

import re

import pytest
from playwright.sync_api import expect

from deferral import Engine
from deferral.testing import Harness
from tests.web.browser import PREFIX, click_button
from tests.web.operators import ApprovalOperator, EchoOperator

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]

MARKUP = '<img src=x onerror="window.executed=1"><b id=marked>bold</b>'


def test_markup_in_task_fields_is_escaped(session, url):
    options = {"task_id": MARKUP, "value": MARKUP, "lines": [MARKUP], "queue": MARKUP}
    with Harness(url) as harness:
        success_id, failure_id = harness.submit_many(
            [EchoOperator(**options), EchoOperator(**options, should_fail=True)], run=MARKUP
        )
        script_url_id = harness.submit(EchoOperator(value="javascript:window.executed=1"))
        harness.run()
    page = session.open_tab("root", f"{PREFIX}/").page
    for fragment, selectors in {
        "#/": ["tbody tr:last-child .name a", "tbody tr:nth-child(2) .detail"],
        f"#/tasks/{success_id}": ["h1", "[aria-label=Result]", "[aria-label=Notes]", "[role=log]"],
        f"#/tasks/{failure_id}": ["[aria-label=Error]", "[aria-label=Arguments]", "[aria-label=About]"],
    }.items():
        page.goto(f"{session.base_url}{PREFIX}/{fragment}")
        for selector in selectors:
            expect(page.locator(selector)).to_contain_text(MARKUP)
        assert page.locator("#marked, main img").count() == 0
    page.goto(f"{session.base_url}{PREFIX}/#/tasks/{script_url_id}")
    expect(page.get_by_label("Notes")).to_contain_text("javascript:")
    assert page.get_by_label("Notes").get_by_role("link").count() == 0
    assert page.evaluate("window.executed") is None


@pytest.mark.parametrize(
    ("blocked_scope_types", "connection_label"), [(set(), "live"), ({"websocket"}, "polling")]
)
def test_list_and_counts_update_on_task_changes(session, client, blocked_scope_types, connection_label):
    session.host.blocked_scope_types = blocked_scope_types
    page = session.open_tab("ann", PREFIX).page
    expect(page.get_by_text("No tasks yet")).to_be_visible()
    expect(page.get_by_role("button", name=connection_label)).to_be_visible()
    client.submit(EchoOperator(task_id="bob_task"), owner="bob")
    id = client.submit(EchoOperator(task_id="ann_task"), owner="ann")
    expect(page.locator("tbody tr")).to_have_text([re.compile("ann_task.*scheduled")])
    client.cancel(id)
    expect(page.get_by_role("link", name="1 aborted")).to_be_visible()


def test_list_supports_keyboard_filtering_paging_and_navigation(session, client):
    ids = client.submit_many([EchoOperator(task_id=f"job_{index}") for index in range(60)])
    client.cancel(ids[7])
    page = session.open_tab("root", f"{PREFIX}/").page
    rows = page.locator("tbody tr")
    for link, count in (("Older", 10), ("Newer", 50), ("1 aborted", 1), ("Show all", 50)):
        page.get_by_role("link", name=link).press("Enter")
        expect(rows).to_have_count(count)

    page.keyboard.press("/")
    page.keyboard.type("JOB_5")
    expect(rows).to_have_count(11)
    expect(page.get_by_role("searchbox").first).to_be_focused()
    rows.first.get_by_role("link").focus()
    page.keyboard.press("j")
    client.submit(EchoOperator(task_id="job_500"))
    expect(rows).to_have_count(12)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("job_58")


def test_task_page_supports_cancel_clear_and_signal(session, url):
    with Engine(url, slots=2) as engine:
        id = engine.submit(ApprovalOperator(), owner="ann")
        page = session.open_tab("ann", f"{PREFIX}/#/tasks/{id}").page
        state, countdown = page.get_by_role("status"), page.locator(".countdown")
        expect(state).to_have_text("deferred")
        expect(page.locator(".summary")).to_contain_text("1 / 4")
        expect(page.get_by_label("Deadlines")).to_contain_text("trigger timeout")
        expect(countdown).not_to_have_text(countdown.inner_text())

        click_button(page, "Cancel")
        click_button(page, "Cancel task")
        expect(state).to_have_text("aborted")
        click_button(page, "Clear")
        click_button(page, "Clear and run again")
        expect(page.get_by_role("log")).to_contain_text("requesting approval in try 2")
        expect(page.locator(".lane")).to_have_count(2)

        click_button(page, "Signal")
        page.get_by_label("Payload").fill('{"by": "ann"}')
        click_button(page, "Send")
        expect(page.get_by_label("Result")).to_contain_text('"by": "ann"')


def test_timeline_marks_each_expired_deadline(session, url):
    with Harness(url) as harness:
        id = harness.submit(ApprovalOperator(execution_timeout=600, retries=1))
        harness.wait(id)
    page = session.open_tab("root", f"{PREFIX}/#/tasks/{id}").page
    deadline_markers, deferral_bars = page.locator(".marker.fired"), page.locator(".bar[data-state=deferred]")
    expect(deadline_markers).to_have_text(["execution timeout"] * 2)
    for deadline_marker, deferral_bar in zip(deadline_markers.all(), deferral_bars.all(), strict=True):
        bounding_box = deferral_bar.bounding_box()
        assert deadline_marker.bounding_box()["x"] == pytest.approx(
            bounding_box["x"] + bounding_box["width"], abs=2
        )


def test_services_page_shows_missing_and_live_services(session, url):
    page = session.open_tab("root", f"{PREFIX}/#/services").page
    expect(page.get_by_role("alert")).to_contain_text("No scheduler is running")
    with Engine(url, slots=2):
        expect(page.get_by_label("Schedulers")).to_contain_text("alive")
        expect(page.get_by_label("Triggerers")).to_contain_text("alive")
        expect(page.get_by_role("alert")).to_have_count(0)


def test_pages_fit_mobile_viewport_and_use_system_color_scheme(session, url):
    with Harness(url) as harness:
        id = harness.submit(
            EchoOperator(task_id="w" * 200, value="w" * 500, lines=["w" * 500], should_fail=True)
        )
        harness.run()
    page = session.open_tab(
        "root", f"{PREFIX}/", viewport={"width": 360, "height": 700}, color_scheme="dark"
    ).page
    for fragment, selector in (
        ("#/", ".tasks"),
        (f"#/tasks/{id}", ".log"),
        ("#/services", "[aria-label=Schedulers]"),
    ):
        page.goto(f"{session.base_url}{PREFIX}/{fragment}")
        expect(page.locator(selector)).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

    def get_brightness():
        return int(page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"))

    assert get_brightness() < 50
    click_button(page, "Switch between light and dark")
    page.reload()
    assert get_brightness() > 200
