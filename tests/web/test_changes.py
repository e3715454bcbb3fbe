import contextlib
import re
import sys

import pytest
import sqlalchemy as sa

from deferral import Client
from deferral.store import cancel, maintenance
from deferral.store.database import Database
from deferral.store.external import write_within
from deferral.testing import Harness
from tests.web.operators import ApprovalOperator, EchoOperator
from tests.web.server import build_status_frame

postgresql_only = pytest.mark.parametrize("url", ["postgresql"], indirect=True)


def extract_states(changes):
    return [(change["id"], change["state"]) for change in changes if change["type"] == "state"]


@contextlib.contextmanager
def begin_transaction(url):
    with sa.create_engine(url, poolclass=sa.NullPool).begin() as connection:
        yield connection


@pytest.mark.parametrize("limit", [1, 2, 1000])
def test_each_change_is_returned_once_to_authorized_principals(api, url, limit):
    cursor = api.get_cursor()
    with Harness(url) as harness:
        ann_id, bob_id = (
            harness.submit(ApprovalOperator(), owner="ann"),
            harness.submit(EchoOperator(), owner="bob"),
        )
        harness.run()
    changes, next_cursor = api.read_changes("ann", cursor, limit=limit)
    assert extract_states(changes) == [(ann_id, "scheduled"), (ann_id, "running"), (ann_id, "deferred")]
    progress = [change for change in changes if change["type"] == "progress"]
    assert progress == [{"type": "progress", "id": ann_id, "progress": {"done": 1, "total": 4}}]
    assert api.read_changes("ann", next_cursor)[0] == []
    assert (bob_id, "success") in extract_states(api.read_changes("root", cursor, limit=limit)[0])


@pytest.mark.slow
def test_heartbeat_produces_no_change(api, services, url):
    cursor, heartbeat_pattern = api.get_cursor(), re.compile(r"heartbeats_total\{.*\} [1-9]")
    services.start_scheduler(url, "--lease", 6).wait_until(
        lambda: heartbeat_pattern.search(api.send_request("root", "GET /metrics").text)
    )
    assert api.read_changes("root", cursor)[0] == []


def test_subscription_response_reports_finished_task(api, client):
    id = client.cancel(client.submit(EchoOperator(), owner="ann")).id
    assert api.send_request("ann", f"PUT /api/tasks/{id}/subscription?tab_id=t").json()["state"] == "aborted"


def test_5000_missed_changes_are_replayed(api, client):
    cursor = api.get_cursor()
    ids = client.submit_many([EchoOperator() for _ in range(2500)], owner="ann", run="all")
    client.cancel_run("all")
    expected = [(id, state) for state in ("scheduled", "aborted") for id in ids]
    assert extract_states(api.read_changes("ann", cursor)[0]) == expected


def test_socket_receives_change_without_notification(api, url, monkeypatch):
    socket = api.open_socket("ann")
    monkeypatch.setenv("DEFERRAL_NOTIFY", "0")
    with Client(url) as client:
        id = client.submit(EchoOperator(), owner="ann")
    assert socket.receive_statuses() == [build_status_frame(id, "scheduled")]


def test_cursor_expires_when_unread_changes_are_pruned(api, client, url):
    old_cursor = api.get_cursor()
    client.cancel(client.submit(EchoOperator(), owner="ann"))
    current_cursor = api.get_cursor()
    list(maintenance.prune_tasks(Database(url), sys.maxsize))
    response = api.send_request("ann", f"GET /api/changes?cursor={old_cursor}")
    assert response.status_code == 410 and "pruned" in response.json()["detail"]
    assert api.read_changes("ann", current_cursor)[0] == []


def test_cursor_from_other_database_is_expired(api):
    assert api.send_request("ann", f"GET /api/changes?cursor={10**17}").status_code == 410


def test_change_in_external_transaction_appears_on_commit(api, client, url):
    socket, cursor = api.open_socket("ann"), api.get_cursor()
    with begin_transaction(url) as connection:
        id = client.submit(EchoOperator(), owner="ann", connection=connection)
        changes, cursor = api.read_changes("ann", cursor)
        assert changes == []
    assert extract_states(api.read_changes("ann", cursor)[0]) == [(id, "scheduled")]
    assert socket.receive_statuses() == [build_status_frame(id, "scheduled")]


@postgresql_only
def test_late_commit_is_not_skipped_and_does_not_block_feed(api, client, url):
    socket, cursor = api.open_socket("ann"), api.get_cursor()
    with begin_transaction(url) as connection:
        late_id = client.submit(EchoOperator(), owner="ann", connection=connection)
        early_id = client.submit(EchoOperator(), owner="ann")
        changes, cursor = api.read_changes("ann", cursor)
        assert extract_states(changes) == [(early_id, "scheduled")]
        assert socket.receive_statuses() == [build_status_frame(early_id, "scheduled")]
        assert api.get_json("root", "/api/counts")["scheduled"] == 1
    assert extract_states(api.read_changes("ann", cursor)[0]) == [(late_id, "scheduled")]
    assert socket.receive_statuses() == [build_status_frame(late_id, "scheduled")]
    assert api.get_json("root", "/api/counts")["scheduled"] == 2


@postgresql_only
@pytest.mark.parametrize("limit", [1, 2, 1000])
def test_task_changes_stay_ordered_when_older_transaction_commits_later(api, client, url, limit):
    cursor = api.get_cursor()
    with begin_transaction(url) as connection:
        connection.execute(sa.text("SELECT txid_current()"))
        other_ids = client.submit_many([EchoOperator(), EchoOperator()])
        id = client.submit(EchoOperator())
        with contextlib.closing(Database(url)) as database:
            write_within(database, connection, lambda transaction: cancel.cancel_task(transaction, id))
    changes = extract_states(api.read_changes("root", cursor, limit=limit)[0])
    assert [state for changed_id, state in changes if changed_id == id] == ["scheduled", "aborted"]
    assert sorted(changed_id for changed_id, _ in changes) == [*other_ids, id, id]


@postgresql_only
def test_transaction_open_during_prune_does_not_expire_new_cursors(api, client, url):
    with begin_transaction(url) as connection:
        connection.execute(sa.text("SELECT txid_current()"))
        client.cancel(client.submit(EchoOperator()))
        list(maintenance.prune_tasks(Database(url), sys.maxsize))
        cursor = api.get_cursor()
        id = client.submit(EchoOperator())
        assert extract_states(api.read_changes("root", cursor)[0]) == [(id, "scheduled")]
