import asyncio
import contextlib
import json
import socket as socket_module
import sys

import anyio
import pytest

from deferral import InvalidArgument
from deferral.store import change_feed, maintenance
from deferral.store.database import Database
from deferral.web import EVERYONE, SubscriptionPolicy, create_app
from deferral.web.broadcaster import Broadcaster, SendQueue
from deferral.web.channels import ChannelRouter
from tests.support.servers import HOST
from tests.support.waiting import WAIT_TIMEOUT_SECONDS
from tests.web.operators import ApprovalOperator, EchoOperator
from tests.web.server import CHANGED_FRAME, SECRET, build_auth_headers, build_status_frame

pytestmark = pytest.mark.slow

OPERATOR_NAME = f"{EchoOperator.__module__}.EchoOperator"
sqlite_only = pytest.mark.parametrize("url", ["sqlite"], indirect=True)


class FixedKeysPolicy(SubscriptionPolicy):
    def __init__(self, keys):
        self.keys = keys

    def routing_channels(self, task):
        return self.keys


def get_notified_sockets(api, client, action, tabs):
    """Return the (principal, tab_id) pairs that receive a status from `action`. Assert at most one each."""
    sockets = {(name, tab_id): api.open_socket(name, tab_id) for name, tab_id in tabs}
    action()
    # Frames are ordered, so any status from `action` arrives before the sentinel.
    sentinel_ids = {
        name: client.submit(ApprovalOperator(), owner=name) for name in {name for name, _ in tabs}
    }
    notified_sockets = set()
    for (name, tab_id), socket in sockets.items():
        if socket.receive_statuses()[0]["id"] != sentinel_ids[name]:
            notified_sockets.add((name, tab_id))
            assert socket.receive_statuses() == [build_status_frame(sentinel_ids[name], "scheduled")]
    return notified_sockets


TABS = [("ann", "a"), ("ann", "b"), ("bob", "a"), ("root", "a")]


def test_status_is_routed_to_submitting_tab(api, client):
    assert get_notified_sockets(
        api, client, lambda: client.submit(EchoOperator(), owner="ann", tab_id="a"), TABS
    ) == {("ann", "a")}


def test_status_is_routed_to_all_tabs_of_subscriber_without_tab_id(api, client):
    id = client.submit(EchoOperator(), key="k", owner="ann")
    client.submit(EchoOperator(), key="k", owner="bob", tab_id="other_tab")
    assert get_notified_sockets(api, client, lambda: client.cancel(id), TABS) == {("ann", "a"), ("ann", "b")}


def test_tab_subscribes_and_unsubscribes(api, client):
    id = client.submit(EchoOperator(), owner="ann", tab_id="a")
    api.send_request("ann", f"PUT /api/tasks/{id}/subscription?tab_id=b")
    api.send_request("ann", f"DELETE /api/tasks/{id}/subscription?tab_id=a")
    assert get_notified_sockets(api, client, lambda: client.cancel(id), TABS) == {("ann", "b")}


def test_admin_tab_receives_status_without_becoming_subscriber(api, client):
    id = client.submit(EchoOperator(), owner="ann", tab_id="b")
    api.send_request("root", f"PUT /api/tasks/{id}/subscription?tab_id=a")
    notified_sockets = get_notified_sockets(
        api, client, lambda: api.send_request("ann", f"POST /api/tasks/{id}/cancel"), TABS
    )
    assert (notified_sockets, client.get(id).state) == ({("ann", "b"), ("root", "a")}, "aborted")


@sqlite_only
def test_tab_id_cannot_match_other_principal(api, client):
    tabs = [("ann", "x"), ("ann:x", "y")]
    assert get_notified_sockets(api, client, lambda: client.submit(EchoOperator(), owner="ann:x"), tabs) == {
        ("ann:x", "y")
    }
    assert get_notified_sockets(
        api, client, lambda: client.submit(EchoOperator(), owner="ann", tab_id="x"), tabs
    ) == {("ann", "x")}


@sqlite_only
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (None, TABS[:2]),
        ([], []),
        (["user:ann:b"], [("ann", "b")]),
        (["user:ann", "user:ann:a", "user:bob"], TABS[:3]),
        ([EVERYONE, "user:ann"], TABS),
        (["team:ops"], TABS[:2]),  # an invalid key falls back to all subscribers
    ],
)
def test_policy_selects_channels_without_duplicate_frames(server_factory, client, keys, expected):
    api = server_factory(policies={OPERATOR_NAME: FixedKeysPolicy(keys)})
    assert get_notified_sockets(
        api, client, lambda: client.submit(EchoOperator(), owner="ann", tab_id="a"), TABS
    ) == set(expected)


@pytest.mark.parametrize(
    "policies", [{EchoOperator: SubscriptionPolicy()}, {OPERATOR_NAME: SubscriptionPolicy}]
)
def test_invalid_policy_is_rejected_by_create_app(sqlite_url, policies):
    with pytest.raises(InvalidArgument, match="polic"):
        create_app(sqlite_url, secret=SECRET, policies=policies)


def test_changes_in_one_commit_produce_one_broadcast(api, client):
    socket = api.open_socket("bob")
    client.submit_many([EchoOperator() for _ in range(100)], owner="ann")
    assert socket.receive_frame() == CHANGED_FRAME
    id = client.submit(EchoOperator(), owner="bob")
    assert [socket.receive_frame(), socket.receive_frame()] == [
        build_status_frame(id, "scheduled"),
        CHANGED_FRAME,
    ]


def test_writes_reach_sockets_of_all_servers(server_factory, client):
    first_api, second_api = server_factory(), server_factory()
    id = client.submit(EchoOperator(), owner="ann")
    sockets = [first_api.open_socket("ann"), second_api.open_socket("ann")]
    first_api.send_request("ann", f"POST /api/tasks/{id}/cancel")
    assert [socket.receive_statuses() for socket in sockets] == [[build_status_frame(id, "aborted")]] * 2


@sqlite_only
def test_sockets_close_when_unread_changes_are_pruned(server_factory, client, url):
    class PruningPolicy(SubscriptionPolicy):
        def routing_channels(self, task):
            client.cancel(task.id)
            list(maintenance.prune_tasks(Database(url), sys.maxsize))

    socket = server_factory(policies={OPERATOR_NAME: PruningPolicy()}).open_socket("ann")
    client.submit(EchoOperator(), owner="ann")
    assert socket.receive_until_closed()[1] == 4008


@sqlite_only
def test_broadcaster_is_not_ready_until_feed_recovers(url, client, monkeypatch):
    async def fail_and_recover():
        old_queue, new_queue = SendQueue("bob", None), SendQueue("ann", None)
        with contextlib.closing(Broadcaster(url, ChannelRouter({}))) as broadcaster:
            async with broadcaster.subscribe_queue(old_queue):
                await broadcaster.is_ready.wait()
                with monkeypatch.context() as patch:
                    patch.setattr(change_feed, "read_changes", None)
                    client.submit(EchoOperator())
                    await old_queue.wait_closed()
                async with broadcaster.subscribe_queue(new_queue):
                    await broadcaster.is_ready.wait()
                    id = client.submit(EchoOperator(), owner="ann")
                    return id, json.loads(await new_queue.get_frame())

    id, frame = asyncio.run(asyncio.wait_for(fail_and_recover(), WAIT_TIMEOUT_SECONDS))
    assert frame == build_status_frame(id, "scheduled")


def test_remaining_socket_receives_every_status_while_older_sockets_close(api, client):
    *older_sockets, remaining_socket = (api.open_socket("ann") for _ in range(10))
    ids = []
    for socket in older_sockets:
        ids.append(client.submit(EchoOperator(), owner="ann"))
        socket.connection.close()
    ids.append(client.submit(EchoOperator(), owner="ann"))
    assert remaining_socket.receive_statuses(len(ids)) == [build_status_frame(id, "scheduled") for id in ids]


@sqlite_only
@pytest.mark.parametrize("is_cancelled", [False, True], ids=["disconnect", "cancellation"])
def test_no_background_task_outlives_connection(url, is_cancelled):
    """Calls the ASGI application directly, as a fake server."""
    app = create_app(url, secret=SECRET)
    headers = [(name.encode(), value.encode()) for name, value in build_auth_headers("ann").items()]
    scope = {"type": "websocket", "scheme": "ws", "path": "/ws", "query_string": b"", "headers": headers}
    incoming_messages, sent_types = [{"type": "websocket.connect"}], []

    async def send(message):
        sent_types.append(message["type"])

    async def run_connection():
        async def receive():
            if incoming_messages:
                return incoming_messages.pop()
            if is_cancelled:
                cancel_scope.cancel()
                await anyio.sleep_forever()
            return {"type": "websocket.disconnect"}

        with anyio.CancelScope() as cancel_scope:
            await app(scope, receive, send)
        return asyncio.all_tasks() - {asyncio.current_task()}

    assert asyncio.run(run_connection()) == set()
    assert sent_types == ["websocket.accept"]


@pytest.mark.parametrize("url", ["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)], indirect=True)
def test_stalled_client_is_closed_and_resumes_without_blocking_others(api, client):
    small_buffer_socket = socket_module.socket()
    small_buffer_socket.setsockopt(socket_module.SOL_SOCKET, socket_module.SO_RCVBUF, 4096)
    small_buffer_socket.connect((HOST, int(api.base_url.rpartition(":")[2])))
    cursor = api.get_cursor()
    stalled_socket = api.open_socket("ann", sock=small_buffer_socket, max_queue=1, compression=None)
    active_socket = api.open_socket("ann", max_queue=None, compression=None)

    submitted_ids = []
    for _ in range(4):
        ids = client.submit_many([EchoOperator() for _ in range(5000)], owner="ann")
        assert active_socket.receive_statuses(5000) == [build_status_frame(id, "scheduled") for id in ids]
        submitted_ids += ids

    frames, code = stalled_socket.receive_until_closed()
    received_ids = [frame["id"] for frame in frames if frame != CHANGED_FRAME]
    assert (code, received_ids) == (4008, submitted_ids[: len(received_ids)])
    assert len(received_ids) < 10_000  # the queued frames were dropped
    assert "/api/changes" in stalled_socket.connection.close_reason
    assert [change["id"] for change in api.read_changes("ann", cursor)[0]] == submitted_ids
