"""Sign-in and sign-out with the built-in tokens."""

import re

import pytest
from playwright.sync_api import expect

from deferral.web.tokens import verify_token
from tests.web.browser import click_button
from tests.web.operators import EchoOperator
from tests.web.server import SECRET, issue_token

pytestmark = pytest.mark.slow


def build_login_link(api, name, **options):
    return f"{api.base_url}/login?token={issue_token(name, **options)}"


def test_sign_in_and_sign_out(api, open_page):
    page = open_page(f"{api.base_url}/login?token=expired")
    expect(page.get_by_role("alert")).to_contain_text("link has expired")
    page.get_by_label("Token").fill("abc")
    click_button(page, "Sign in")
    expect(page.get_by_role("alert")).to_contain_text("The token is not valid; use the complete output")
    page.get_by_label("Token").fill(issue_token("ann"))
    click_button(page, "Sign in")
    expect(page.get_by_text("No tasks yet")).to_be_visible()
    click_button(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)

    page.goto(build_login_link(api, "bob"))
    expect(page.get_by_role("banner")).to_contain_text("bob")
    assert "token" not in page.url


def test_tab_follows_sign_in_of_another_tab(api, open_page, client):
    for name in ("ann", "bob"):
        client.submit(EchoOperator(task_id=f"{name}_task"), owner=name)
    page = open_page(build_login_link(api, "ann"))
    expect(page.locator(".name a")).to_have_text(["ann_task"])
    open_page(build_login_link(api, "bob"))
    client.submit(EchoOperator(task_id="bob_report"), owner="bob")
    expect(page.locator(".name a")).to_have_text(["bob_report", "bob_task"])
    assert page.locator(".principal").inner_text() == "bob"
    expect(page.locator(".connection")).to_have_text("live")


def test_request_for_another_principal_is_rejected(api, client):
    id = client.submit(EchoOperator(), owner="ann")
    for query in ("expected_principal=ann", "expected_admin=false"):
        assert api.send_request("root", f"POST /api/tasks/{id}/cancel?{query}").status_code == 412
    assert client.get(id).state == "scheduled"


def test_failed_sign_out_is_reported(api, open_page):
    page = open_page(build_login_link(api, "ann"))
    page.route(re.compile("/logout"), lambda route: route.abort(), times=1)
    click_button(page, "Sign out")
    expect(page.get_by_role("alert")).to_have_text(
        "You are still signed in, because the server is not responding."
    )
    click_button(page, "Sign out")
    expect(page.get_by_label("Token")).to_be_visible()


def test_expired_token_is_reported(api, open_page):
    page = open_page(build_login_link(api, "ann"))
    expect(page.locator(".connection")).to_have_text("live")
    (cookie,) = page.context.cookies()
    assert cookie["expires"] > verify_token(cookie["value"], SECRET).expires_at.timestamp() + 3600
    # A token that had to expire soon after the sign-in would race with it, so the test replaces the token.
    page.context.add_cookies([cookie | {"value": issue_token("ann", lifetime=0.001)}])
    expect(page.get_by_role("alert")).to_contain_text("The token has expired")
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("The token has expired")


def test_dashboards_on_one_host_have_separate_sessions(server_factory, open_page):
    ann_page, bob_page = (open_page(build_login_link(server_factory(), name)) for name in ("ann", "bob"))
    expect(bob_page.locator(".principal")).to_have_text("bob")
    click_button(bob_page, "Sign out")
    expect(bob_page.get_by_label("Token")).to_be_visible()
    ann_page.reload()
    expect(ann_page.locator(".principal")).to_have_text("ann")
