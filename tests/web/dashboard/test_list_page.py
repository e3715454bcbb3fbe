"""The task list's filters, and their interaction with the browser's history."""

import re

import pytest
from playwright.sync_api import expect

from tests.web.operators import ApprovalOperator, EchoOperator

pytestmark = pytest.mark.slow


def get_search_box(page):
    return page.get_by_role("searchbox").first


def expect_task_names(page, expected_names):
    expect(page.locator("[aria-busy]")).to_have_count(0)
    expect(page.locator(".name a")).to_have_text(expected_names)


def test_back_undoes_only_the_search(session, run_tasks):
    run_tasks(EchoOperator(task_id="other_run", should_fail=True))
    failures = [EchoOperator(task_id=name, should_fail=True) for name in ("alpha", "alps", "beta")]
    run_tasks(*failures, EchoOperator(task_id="gamma"), run="nightly")
    page = session.open_dashboard("root")
    page.get_by_label("Run", exact=True).fill("nightly")
    page.get_by_role("link", name="3 failed").click()
    for text, expected_names in (("alp", ["alps", "alpha"]), ("alph", ["alpha"])):
        get_search_box(page).fill(text)
        expect_task_names(page, expected_names)
    page.go_back()
    expect_task_names(page, ["beta", "alps", "alpha"])
    expect(get_search_box(page)).to_have_value("")
    expect(page.get_by_label("Run", exact=True)).to_have_value("nightly")
    page.go_forward()
    expect(get_search_box(page)).to_have_value("alph")


def test_scroll_position_survives_navigation_and_reload(session, client):
    client.submit_many([EchoOperator(task_id=f"job_{index}") for index in range(50)])
    page = session.open_dashboard("root")
    link = page.get_by_role("link", name="job_10", exact=True)
    link.scroll_into_view_if_needed()
    assert page.evaluate("scrollY") > 1000
    for return_to_list in (page.go_back, page.get_by_role("link", name="← Tasks").click):
        link.click()
        expect(page.get_by_role("heading", name="job_10")).to_be_in_viewport()
        return_to_list()
        expect(link).to_be_in_viewport()
    page.reload()
    expect(link).to_be_in_viewport()


def test_only_hash_prefix_opens_task_by_id(session, client):
    id, _ = client.submit_many([EchoOperator(task_id="first"), EchoOperator(task_id="invoice_01")])
    page = session.open_dashboard("root")
    for text in (f"0{id}", str(id)):
        get_search_box(page).fill(text)
        get_search_box(page).press("Enter")
        expect(page).to_have_url(re.compile(f"search={text}$"))
        expect_task_names(page, ["invoice_01"])
    get_search_box(page).fill(f"#{id}")
    get_search_box(page).press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("first")


def test_states_can_be_combined(session, run_tasks):
    run_tasks(
        EchoOperator(task_id="a"), EchoOperator(task_id="b", should_fail=True), ApprovalOperator(task_id="c")
    )
    page = session.open_dashboard("root")
    for label, expected_names in (("1 failed", ["b"]), ("1 deferred", ["c", "b"]), ("1 failed", ["c"])):
        page.get_by_role("link", name=label).click()
        expect_task_names(page, expected_names)
        expect(page.locator(".tile[aria-current]")).to_have_count(len(expected_names))


def test_run_and_queue_filters_are_trimmed(session, client):
    client.submit(EchoOperator(task_id="other"))
    client.submit_many([EchoOperator(task_id="a", queue="gpu"), EchoOperator(task_id="b")], run="nightly")
    page = session.open_dashboard("root")
    for label, text, expected_names in (("Run", " nightly ", ["b", "a"]), ("Queue", "gpu ", ["a"])):
        page.get_by_label(label, exact=True).fill(text)
        expect_task_names(page, expected_names)
        expect(page.get_by_label(label, exact=True)).to_have_value(text)
    expect(page.get_by_role("link", name="2 scheduled")).to_be_visible()
    expect(page.get_by_text("only the search and the run apply to these counts")).to_be_visible()


def test_search_matches_words_in_any_case_and_applies_to_counts(session, client):
    client.submit_many(
        [EchoOperator(task_id=name) for name in ("Übersicht_mai", "Übersicht_juni", "export_mai")]
    )
    page = session.open_dashboard("root")
    for text, expected_names in (
        ("übersicht", ["Übersicht_juni", "Übersicht_mai"]),
        ("mai übersicht", ["Übersicht_mai"]),
    ):
        get_search_box(page).fill(text)
        expect_task_names(page, expected_names)
        expect(page.get_by_role("link", name=f"{len(expected_names)} scheduled")).to_be_visible()
