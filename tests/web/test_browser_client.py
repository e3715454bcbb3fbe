"""The browser client in Chromium, against an application that is mounted under a prefix."""

import sys

import pytest

from deferral.store import maintenance
from deferral.store.database import Database
from deferral.web import EVERYONE, SubscriptionPolicy
from tests.web.browser import PREFIX, HostApp, Tab, open_browser_session
from tests.web.operators import ApprovalOperator, EchoOperator
from tests.web.server import CHANGED_FRAME, build_status_frame

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]


class BroadcastPolicy(SubscriptionPolicy):
    def routing_channels(self, task):
        return [EVERYONE]


@pytest.fixture
def url(sqlite_url):
    return sqlite_url


@pytest.fixture
def session(chromium, url):
    with open_browser_session(
        chromium, HostApp(url, {f"{ApprovalOperator.__module__}.ApprovalOperator": BroadcastPolicy()})
    ) as session:
        yield session


def build_events(id, *states):
    return [{"id": id, "state": state} for state in states]


def commit_and_wait(change, *expected_counts):
    """Call `change`, then wait until each (tab, count) has received `count` frames in total."""
    result = change()
    for tab, count in expected_counts:
        tab.wait_for_frames(count)
    return result


def test_each_tab_receives_own_statuses_and_each_broadcast_once(session, client):
    first_tab, second_tab = session.open_tab("ann").start_client(), session.open_tab("ann").start_client()
    assert first_tab.socket_urls == [
        f"{session.base_url.replace('http', 'ws')}{PREFIX}/ws?tab_id={first_tab.id}"
    ]
    first_id = commit_and_wait(
        lambda: client.submit(EchoOperator(), owner="ann", tab_id=first_tab.id),
        (first_tab, 2),
        (second_tab, 1),
    )
    second_id = commit_and_wait(
        lambda: client.submit(EchoOperator(), owner="ann", tab_id=second_tab.id),
        (first_tab, 3),
        (second_tab, 3),
    )
    shared_id = commit_and_wait(
        lambda: client.submit(EchoOperator(), owner="ann"), (first_tab, 5), (second_tab, 5)
    )

    final_frames = [build_status_frame(shared_id, "scheduled"), CHANGED_FRAME]
    assert first_tab.frames == [
        build_status_frame(first_id, "scheduled"),
        CHANGED_FRAME,
        CHANGED_FRAME,
        *final_frames,
    ]
    assert second_tab.frames == [
        CHANGED_FRAME,
        build_status_frame(second_id, "scheduled"),
        CHANGED_FRAME,
        *final_frames,
    ]
    first_tab.wait_for_value(
        "events.status", build_events(first_id, "scheduled") + build_events(shared_id, "scheduled")
    )
    second_tab.wait_for_value(
        "events.status", build_events(second_id, "scheduled") + build_events(shared_id, "scheduled")
    )


def test_same_tab_id_does_not_expose_other_principals_statuses(session, client):
    ann_tab, bob_tab = session.open_tab("ann").start_client(), session.open_tab("bob")
    bob_tab.page.evaluate("id => sessionStorage.setItem('deferral.tab', id)", ann_tab.id)
    assert bob_tab.start_client().id == ann_tab.id

    ann_id = commit_and_wait(
        lambda: client.submit(EchoOperator(), owner="ann", tab_id=ann_tab.id), (ann_tab, 2), (bob_tab, 1)
    )
    assert bob_tab.page.evaluate("id => live.watch(id).catch((error) => error.status)", ann_id) == 404
    commit_and_wait(lambda: client.cancel(ann_id), (ann_tab, 4), (bob_tab, 2))
    bob_id = commit_and_wait(lambda: client.submit(EchoOperator(), owner="bob"), (bob_tab, 4))
    assert bob_tab.frames == [
        CHANGED_FRAME,
        CHANGED_FRAME,
        build_status_frame(bob_id, "scheduled"),
        CHANGED_FRAME,
    ]
    bob_tab.wait_for_value("events.status", build_events(bob_id, "scheduled"))


def test_duplicated_tab_reconnects_with_new_id(session, client):
    original_tab = session.open_tab("ann").start_client()
    original_id = original_tab.id
    # Like the browser's own "Duplicate", this clones the tab's session storage.
    with original_tab.page.expect_popup() as popup:
        original_tab.page.evaluate("void window.open(location.href)")
    popup.value.wait_for_load_state()
    duplicate_tab = Tab(popup.value)
    assert duplicate_tab.page.evaluate("sessionStorage.getItem('deferral.tab')") == original_id
    duplicate_tab.start_client().wait_for_value(f"live.tabId !== '{original_id}' && live.connection", "live")
    assert original_tab.id == original_id and duplicate_tab.socket_urls[-1].endswith(
        f"tab_id={duplicate_tab.id}"
    )

    first_id = commit_and_wait(
        lambda: client.submit(EchoOperator(), owner="ann", tab_id=original_id),
        (original_tab, 2),
        (duplicate_tab, 1),
    )
    second_id = commit_and_wait(
        lambda: client.submit(EchoOperator(), owner="ann", tab_id=duplicate_tab.id),
        (original_tab, 3),
        (duplicate_tab, 3),
    )
    assert original_tab.frames == [build_status_frame(first_id, "scheduled"), CHANGED_FRAME, CHANGED_FRAME]
    assert duplicate_tab.frames == [CHANGED_FRAME, build_status_frame(second_id, "scheduled"), CHANGED_FRAME]


def test_reloaded_tab_retains_id(session):
    tab = session.open_tab("ann").start_client()
    original_id = tab.id
    tab.page.reload()
    assert tab.start_client().id == original_id


def test_tab_polls_while_websocket_is_blocked(session, client):
    session.host.blocked_scope_types = {"websocket"}
    tab = session.open_tab("ann").start_client("polling")
    client.submit(EchoOperator(), owner="ann", tab_id="other_tab")
    id = client.submit(EchoOperator(), owner="ann", tab_id=tab.id)
    client.cancel(id)
    tab.wait_for_value("events.status", build_events(id, "scheduled", "aborted"))
    assert tab.frames == []

    session.host.blocked_scope_types = set()
    tab.wait_for_value("live.connection", "live")
    commit_and_wait(lambda: client.clear(id), (tab, 2))
    tab.wait_for_value("events.status", build_events(id, "scheduled", "aborted", "scheduled"))


def test_reconnect_delay_backs_off(session):
    session.host.blocked_scope_types = {"websocket"}
    tab = session.open_tab("ann")
    tab.page.evaluate(
        """() => {
          const realSetTimeout = setTimeout;
          window.delays = [];
          window.setTimeout = (callback, delay) => {
            const isReconnect = String(callback).includes("openSocket");
            const isSkipped = isReconnect && delays.length < 9 && delays.push(delay);
            return realSetTimeout(callback, isSkipped ? 0 : delay);
          };
        }"""
    )
    tab.start_client("polling").wait_for_value("delays.length", 9)
    delays = tab.page.evaluate("delays")
    assert delays[0] <= 250 and delays[:6] == sorted(delays[:6]) and 7500 <= delays[-1] <= 15_000


def test_unknown_frame_type_triggers_change_feed_read(session, client):
    tab = session.open_tab("ann")
    tab.page.evaluate(
        """() => {
          window.setTimeout = () => {}; // disables polling
          window.WebSocket = class extends WebSocket {
            constructor(url) { window.socket = super(url); }
          };
        }"""
    )
    tab.start_client(socketUrl="/unknown-frames")
    assert tab.socket_urls == [f"{session.base_url.replace('http', 'ws')}/unknown-frames?tab_id={tab.id}"]
    id = client.submit(EchoOperator(), owner="ann")
    tab.page.evaluate("socket.send('request')")
    tab.wait_for_value("events.status", build_events(id, "scheduled"))


def test_watch_reports_state_of_finished_task(session, client):
    id = client.cancel(client.submit(EchoOperator(), owner="ann")).id
    tab = session.open_tab("ann").start_client()
    tab.page.evaluate("id => live.watch(id)", id)
    tab.wait_for_value("events.status", build_events(id, "aborted"))


def test_status_routed_to_non_subscriber_is_reported(session, client):
    tab = session.open_tab("bob").start_client()
    id = client.submit(ApprovalOperator(), owner="ann")
    tab.wait_for_value("events.status", build_events(id, "scheduled"))


def test_offline_tab_replays_5000_changes_in_order(session, client):
    session.host.blocked_scope_types = {"websocket"}
    tab = session.open_tab("ann").start_client("polling")
    session.host.blocked_scope_types = {"websocket", "http"}
    tab.wait_for_value("live.connection", "offline")
    ids = client.submit_many([EchoOperator() for _ in range(2500)], owner="ann", run="all")
    client.cancel_run("all")
    session.host.blocked_scope_types = set()
    tab.wait_for_value("events.status.length", 5000)
    expected = [{"id": id, "state": state} for state in ("scheduled", "aborted") for id in ids]
    assert tab.page.evaluate("[events.status, events.reset]") == [expected, []]


def test_expired_cursor_emits_reset_and_refetches_watched_tasks(session, client, url):
    id = client.submit(EchoOperator(), owner="ann")
    session.host.blocked_scope_types = {"websocket"}
    tab = session.open_tab("ann").start_client("polling")
    tab.page.evaluate("id => live.watch(id)", id)
    session.host.blocked_scope_types = {"websocket", "http"}
    tab.wait_for_value("live.connection", "offline")
    client.cancel(client.submit(EchoOperator(), owner="ann"))
    list(maintenance.prune_tasks(Database(url), sys.maxsize))
    client.cancel(id)
    session.host.blocked_scope_types = set()
    tab.wait_for_value("[events.reset.length, events.status]", [1, build_events(id, "scheduled", "aborted")])
