"""Assertions and network faults for the tests of dialogs."""

import re

from playwright.sync_api import expect


def get_dialog_alert(page):
    return page.get_by_role("dialog").get_by_role("alert")


def assert_rejected(page, expected_message):
    expect(get_dialog_alert(page)).to_contain_text(expected_message)
    expect(get_dialog_alert(page)).to_contain_text("Nothing was changed")
    expect(page.get_by_role("dialog").get_by_role("button")).to_have_text(["Close"])


def drop_next_response(page, pattern):
    """Deliver one request to the server, and report a network error to the page."""

    def forward_and_abort(route):
        route.fetch()
        route.abort()

    page.route(re.compile(pattern), forward_and_abort, times=1)
