"""The signal route's `try_number`, `wait_id` and `idempotency_key`."""

import pytest

from deferral.testing import Harness
from tests.web.operators import ApprovalOperator


@pytest.fixture
def harness(url):
    with Harness(url) as harness:
        yield harness


@pytest.fixture
def task_id(harness):
    id = harness.submit(ApprovalOperator(), owner="ann")
    harness.run()
    return id


def post_signal(api, id, payload, **query):
    return api.send_request("ann", f"POST /api/tasks/{id}/signals/approved", params=query, json=payload)


def test_try_number_rejects_signal_for_earlier_try(api, harness, task_id):
    harness.clear(task_id)
    harness.run()

    response = post_signal(api, task_id, "late", try_number=1)
    assert response.status_code == 409
    assert "only for try 2" in response.json()["detail"]
    assert post_signal(api, task_id, "current", try_number=2).status_code == 200

    assert harness.wait(task_id).result == "current"


def test_wait_id_from_task_detail_addresses_that_wait(api, harness, task_id):
    wait_id = api.get_json("ann", f"/api/tasks/{task_id}")["wait_id"]

    assert post_signal(api, task_id, "unknown", wait_id=wait_id + 2).status_code == 409
    assert post_signal(api, task_id, "next", wait_id=wait_id + 1).json()["state"] == "deferred"
    assert post_signal(api, task_id, "current", wait_id=wait_id).status_code == 200
    assert post_signal(api, task_id, "repeat", wait_id=wait_id).status_code == 409

    assert harness.wait(task_id).result == "current"


def test_repeat_with_idempotency_key_succeeds_after_task_has_ended(api, harness, task_id):
    assert post_signal(api, task_id, "first", idempotency_key="a").status_code == 200
    assert harness.wait(task_id).result == "first"

    response = post_signal(api, task_id, "second", idempotency_key="a")
    assert (response.status_code, response.json()["state"]) == (200, "success")
    assert post_signal(api, task_id, "third", idempotency_key="b").status_code == 409


def test_response_reports_signal_status_with_task_summary(api, task_id):
    wait_id = api.get_json("ann", f"/api/tasks/{task_id}")["wait_id"]
    queries = [{"wait_id": wait_id + 1}, {"idempotency_key": "a"}, {"idempotency_key": "a"}]

    bodies = [post_signal(api, task_id, None, **query).json() for query in queries]

    assert [(body["id"], body["state"], body["signal_status"]) for body in bodies] == [
        (task_id, "deferred", "buffered"),
        (task_id, "scheduled", "delivered"),
        (task_id, "scheduled", "duplicate"),
    ]


def test_invalid_query_value_is_rejected(api, harness, task_id):
    for name, value in [("try_number", 0), ("wait_id", -1), ("wait_id", 2**31), ("idempotency_key", "")]:
        response = post_signal(api, task_id, "invalid", **{name: value})
        assert response.status_code == 400, response.text
        assert name in response.text

    assert harness.get(task_id).state == "deferred"
