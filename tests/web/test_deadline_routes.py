"""Deadlines, heartbeats, cleanups, children and composite waits over HTTP."""

import datetime as dt

import pytest

from deferral.testing import Harness
from tests.web.operators import (
    ApprovalOperator,
    CompositeWaitOperator,
    FailingCleanupOperator,
    ParentOperator,
)


@pytest.fixture
def url(sqlite_url):
    return sqlite_url


@pytest.fixture
def harness(url):
    with Harness(url) as harness:
        yield harness


def post(api, name, id, action, **query):
    return api.send_request(name, f"POST /api/tasks/{id}/{action}", params=query)


def list_ids(api, **query):
    return [task["id"] for task in api.get_json("root", "/api/tasks", **query)["tasks"]]


def test_every_deadline_is_in_detail_and_metrics(api, harness):
    timeouts = {"schedule_timeout": 5, "heartbeat_timeout": 30, "execution_timeout": 40, "total_timeout": 50}
    (id,) = harness.submit_many([ApprovalOperator(**timeouts, warn_after=10)], run="nightly", timeout=60)
    other_id = harness.submit(ApprovalOperator())
    harness.advance(10)
    task = api.get_json("root", f"/api/tasks/{id}")
    assert [(deadline["reason"], deadline["status"]) for deadline in task["deadlines"]] == [
        ("schedule_timeout", "not_reached"),
        ("warn_after", "fired"),
        *((f"{kind}_timeout", "pending") for kind in ("heartbeat", "execution", "total", "run", "trigger")),
    ]
    assert task["overdue_at"] == harness.now.isoformat()
    assert list_ids(api, overdue=True) == list_ids(api, overdue=True, search="approval") == [id]
    assert list_ids(api, overdue=False) == [other_id]
    metrics = api.send_request("root", "GET /metrics").text
    for reason in (*timeouts, "run_timeout"):
        assert f'reason="{reason}"' in metrics


def test_extension_records_principal_and_applies_once(api, harness):
    id = harness.submit(ApprovalOperator(execution_timeout=60), owner="ann", key="shared")
    harness.run()
    deadline = harness.get(id).trigger_timeout
    query = {"by": 30, "reason": "execution_timeout", "expected_deadline": deadline.isoformat()}
    task = post(api, "ann", id, "extend", **query).json()
    assert task["deadline"]["at"] == (deadline + dt.timedelta(seconds=30)).isoformat()
    entry = harness.history(id)[-1]
    assert (entry.reason, entry.actor.partition("@")[0]) == ("execution_timeout_extended", "web:ann")
    for invalid_query, status_code in [
        (query, 409),
        ({"by": 1, "reason": "total_timeout"}, 409),
        ({"by": 1, "expected_try_number": 2}, 409),
        ({"by": 1, "expected_deadline": deadline.isoformat()}, 400),
        *(({"by": by}, 400) for by in ("", "-1", "nan", "10m")),
    ]:
        assert post(api, "ann", id, "extend", **invalid_query).status_code == status_code, invalid_query
    assert harness.history(id)[-1] == entry

    harness.submit(ApprovalOperator(execution_timeout=60), owner="bob", key="shared")
    for action in ("extend", "heartbeat", "retry-cleanup"):
        assert [post(api, name, id, action, by=1).status_code for name in (None, "eve", "ann")] == [
            401,
            404,
            403,
        ]


def test_heartbeat_postpones_timeout_of_expected_try(api, harness):
    id = harness.submit(ApprovalOperator(heartbeat_timeout=10), owner="ann")
    assert post(api, "ann", id, "heartbeat").status_code == 409
    harness.advance(8)
    assert post(api, "ann", id, "heartbeat", expected_try_number=1).status_code == 200
    harness.advance(8)
    assert harness.get(id).state == "deferred"
    assert post(api, "ann", id, "heartbeat", expected_try_number=2).status_code == 409
    harness.advance(4)
    assert harness.get(id).timeout_reason == "heartbeat_timeout"


def test_incomplete_cleanup_is_listed_and_retried(api, harness, tmp_path):
    harness.submit(ApprovalOperator())
    id = harness.submit(FailingCleanupOperator(recovery_path=tmp_path / "up", execution_timeout=1))
    harness.advance(1)
    task = api.get_json("root", f"/api/tasks/{id}")
    assert (task["can_retry_cleanup"], task["cleanup_error"]) == (True, "ConnectionError: status 503")
    assert list_ids(api, cleanup_incomplete=True) == [id]
    (tmp_path / "up").touch()
    assert post(api, "root", id, "retry-cleanup", expected_state="timed_out").json()["state"] == "aborting"
    harness.run()
    assert list_ids(api, cleanup_incomplete=True) == []
    assert post(api, "root", id, "retry-cleanup").status_code == 409


def test_detail_has_visible_relatives_and_remaining_wait_members(api, harness):
    parent_id = harness.submit(ParentOperator(child_count=3, failing_index=2), owner="ann")
    waiting_id = harness.submit(CompositeWaitOperator())
    harness.run()
    children = api.get_json("ann", f"/api/tasks/{parent_id}")["children"]["tasks"]
    assert [child["task_id"] for child in children] == ["child_2", "child_0", "child_1"]
    assert set(list_ids(api, parent_id=parent_id)) == {child["id"] for child in children}
    child_path = f"/api/tasks/{children[0]['id']}"
    assert api.get_json("ann", child_path)["parent"]["tasks"][0]["id"] == parent_id
    api.send_request("ann", f"DELETE /api/tasks/{parent_id}/subscription")
    assert api.get_json("ann", child_path)["parent"] == {"total": 1, "tasks": []}
    assert not api.get_json("ann", child_path)["is_awaited_by_parent"]

    harness.signal(waiting_id, "legal_ok")
    wait = api.get_json("root", f"/api/tasks/{waiting_id}")["composite_wait"]
    members = [(member["keyword"], member["signal"]) for member in wait["members"]]
    assert (wait["needs_all"], members) == (True, [("embargo", None), ("finance", "finance_ok")])


def test_child_is_awaited_until_its_parent_resumes(api, harness):
    id = harness.submit(ParentOperator(child_count=1))
    while not (children := harness.tasks(parent_id=id)):
        harness.tick_scheduler()
    assert api.get_json("root", f"/api/tasks/{children[0].id}")["is_awaited_by_parent"]
