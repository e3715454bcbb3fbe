"""A dialog performs the action that it described, or reports what changed and does nothing."""

import pytest
from playwright.sync_api import expect

from deferral.testing import Harness
from tests.web.browser import click_button
from tests.web.dashboard.dialogs import assert_rejected, drop_next_response, get_dialog_alert
from tests.web.operators import ApprovalOperator, DoubleApprovalOperator, EchoOperator

pytestmark = pytest.mark.slow


def test_signal_from_second_browser_does_not_resolve_next_wait(session, client, run_tasks):
    (id,) = run_tasks(DoubleApprovalOperator(), owner="ann")
    first_page, second_page = (session.open_dashboard(name, f"#/tasks/{id}") for name in ("ann", "root"))
    for page in (first_page, second_page):
        click_button(page, "Signal")
    click_button(first_page, "Send")
    expect(first_page.get_by_role("dialog")).to_be_hidden()
    run_tasks()
    click_button(second_page, "Send")
    assert_rejected(second_page, "has ended. The task is now in another wait")
    assert client.get(id).state == "deferred"


def test_signal_repeated_after_lost_response_does_not_resolve_next_wait(session, client, run_tasks):
    (id,) = run_tasks(DoubleApprovalOperator())
    page = session.open_dashboard("root", f"#/tasks/{id}")
    drop_next_response(page, "/signals/")
    click_button(page, "Signal")
    click_button(page, "Send")
    expect(get_dialog_alert(page)).to_contain_text("server is not responding. The request may have been")
    run_tasks()
    click_button(page, "Send")
    expect(get_dialog_alert(page)).to_contain_text("earlier attempt was delivered")
    assert client.get(id).state == "deferred"


def test_signal_payload_is_validated_and_retains_number_types(session, client, run_tasks):
    (id,) = run_tasks(ApprovalOperator())
    page = session.open_dashboard("root", f"#/tasks/{id}")
    click_button(page, "Signal")
    page.get_by_label("Payload").fill("yes")
    click_button(page, "Send")
    expect(get_dialog_alert(page)).to_contain_text("The payload is not valid JSON")
    page.get_by_label("Payload").fill(f"[100.0, 100, {2**53 + 1}]")
    click_button(page, "Send")
    expect(page.get_by_role("dialog")).to_be_hidden()
    run_tasks()
    assert repr(client.get(id).result) == repr([100.0, 100, 2**53 + 1])
    expect(page.get_by_label("Result")).to_contain_text("100.0, 100,")


def test_clear_is_rejected_after_retry(session, client, url, run_tasks):
    (id,) = run_tasks(ApprovalOperator(execution_timeout=600, retries=1, retry_delay=0))
    page = session.open_dashboard("root", f"#/tasks/{id}")
    click_button(page, "Clear")
    with Harness(url) as harness:
        harness.advance(700)
    click_button(page, "Clear and run again")
    assert_rejected(page, "is now on try 2 (deferred), not try 1")
    assert (client.get(id).state, client.get(id).try_number) == ("deferred", 2)


def test_clear_repeated_after_lost_response_starts_one_try(session, client):
    id = client.submit(EchoOperator())
    page = session.open_dashboard("root", f"#/tasks/{id}")
    drop_next_response(page, "/clear")
    click_button(page, "Clear")
    click_button(page, "Clear and run again")
    expect(get_dialog_alert(page)).to_contain_text("safe to send it again")
    click_button(page, "Clear and run again")
    assert_rejected(page, "is now on try 2")
    assert client.get(id).try_number == 2


@pytest.mark.parametrize(
    ("action", "confirm_label"), [("Cancel", "Cancel task"), ("Clear", "Clear and run again")]
)
def test_action_is_rejected_after_success(session, client, run_tasks, action, confirm_label):
    id = client.submit(EchoOperator())
    page = session.open_dashboard("root", f"#/tasks/{id}")
    click_button(page, action)
    run_tasks()
    click_button(page, confirm_label)
    assert_rejected(page, "has ended as success")
    assert client.get(id).state == "success"


def test_cancel_is_accepted_after_progress_within_try(session, client, run_tasks):
    id = client.submit(ApprovalOperator())
    page = session.open_dashboard("root", f"#/tasks/{id}")
    click_button(page, "Cancel")
    run_tasks()
    click_button(page, "Cancel task")
    expect(page.get_by_role("status")).to_have_text("aborting")


def test_unsubscribe_is_rejected_after_other_subscriber_left(session, client):
    (id,) = {client.submit(EchoOperator(), key="report", owner=name) for name in ("ann", "bob")}
    ann_page, bob_page = (session.open_dashboard(name, f"#/tasks/{id}") for name in ("ann", "bob"))
    for page in (ann_page, bob_page):
        click_button(page, "Cancel")
    click_button(bob_page, "Unsubscribe")
    expect(bob_page.get_by_text("No tasks yet")).to_be_visible()
    click_button(ann_page, "Unsubscribe")
    assert_rejected(ann_page, "No one else subscribes")
    assert client.get(id).state == "scheduled"


def test_cancel_is_rejected_after_another_subscriber_joined(session, client):
    id = client.submit(EchoOperator(), key="report", owner="ann")
    page = session.open_dashboard("ann", f"#/tasks/{id}")
    click_button(page, "Cancel")
    client.submit(EchoOperator(), key="report", owner="bob")
    click_button(page, "Cancel task")
    assert_rejected(page, "now has other subscribers")
    expect(page.get_by_role("button", name="Clear")).to_be_disabled()
    assert client.get(id).state == "scheduled"


def test_clear_is_not_offered_while_trigger_rule_is_unmet(session, client, run_tasks):
    upstream, downstream = EchoOperator(task_id="extract", should_fail=True), EchoOperator(task_id="load")
    upstream >> downstream
    _, id = run_tasks(upstream, downstream)
    page = session.open_dashboard("root", f"#/tasks/{id}")
    click_button(page, "Clear")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("would end immediately as upstream failed")
    expect(dialog.get_by_role("button")).to_have_text(["Close"])
    dialog.get_by_role("link", name="extract").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("extract")
    expect(dialog).to_be_hidden()
    response = page.request.post(f"{page.url.partition('#')[0]}api/tasks/{id}/clear?expected_effect=run")
    assert (response.status, client.get(id).try_number) == (409, 1)
