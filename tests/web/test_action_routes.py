import concurrent.futures

import pytest
import sqlalchemy as sa

from deferral.testing import Harness
from deferral.web.routes import actions
from tests.support.waiting import wait_until
from tests.web.operators import ApprovalOperator, EchoOperator


@pytest.fixture
def shared_task_id(client):
    """The id of a task that both ann and bob subscribe to."""
    client.submit(ApprovalOperator(), key="k", owner="ann")
    return client.submit(ApprovalOperator(), key="k", owner="bob")


def post_action(api, principal_name, id, action, **options):
    return api.send_request(principal_name, f"POST /api/tasks/{id}/{action}", **options)


def test_cancel_unsubscribes_until_last_subscriber(api, client, shared_task_id):
    summary = post_action(api, "ann", shared_task_id, "cancel").json()
    assert (summary["state"], summary["subscribed"]) == ("scheduled", False)
    assert api.send_request("ann", f"GET /api/tasks/{shared_task_id}").status_code == 404
    assert post_action(api, "bob", shared_task_id, "cancel").json()["state"] == "aborted"
    assert post_action(api, "bob", shared_task_id, "cancel").status_code == 200
    assert client.history(shared_task_id)[-1].actor.startswith("web:bob@")


def test_admin_aborts_task_with_subscribers(api, shared_task_id):
    assert post_action(api, "root", shared_task_id, "cancel").json()["state"] == "aborted"


def test_clear_and_signal_require_only_subscriber_or_admin(api, shared_task_id):
    def get_status_codes(principal_name):
        return {
            post_action(api, principal_name, shared_task_id, action).status_code
            for action in ("clear", "signals/approved")
        }

    assert (get_status_codes("ann"), get_status_codes("root")) == ({403}, {200})
    post_action(api, "bob", shared_task_id, "cancel")
    assert get_status_codes("ann") == {200}


@pytest.mark.parametrize("url", ["postgresql"], indirect=True)
def test_clear_blocked_by_concurrent_subscription_is_rejected(api, client, url):
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    with concurrent.futures.ThreadPoolExecutor() as executor:
        id = client.submit(EchoOperator(), key="k", owner="ann")
        with engine.begin() as connection:
            client.submit(EchoOperator(), key="k", owner="bob", connection=connection)
            clear_future = executor.submit(post_action, api, "ann", id, "clear")
            blocked_query = sa.text(
                "SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))"
            )
            wait_until(lambda: connection.scalar(blocked_query))
        assert clear_future.result().status_code == 403


def test_clear_reruns_task_without_run_route(api, url):
    with Harness(url) as harness:
        id = harness.submit(ApprovalOperator(), owner="ann")
        harness.run()
    assert post_action(api, "ann", id, "run").status_code == 404
    for _ in range(2):
        assert post_action(api, "ann", id, "clear?try_number=1").status_code == 200
    with Harness(url) as harness:
        harness.run()
        assert (harness.get(id).state, harness.get(id).try_number) == ("deferred", 2)


def test_clear_downstream_rejects_other_principals_task(api, client):
    ann_id = client.submit(EchoOperator(), owner="ann")
    bob_id = client.submit(EchoOperator(), owner="bob", upstream=[ann_id])
    client.cancel(bob_id)
    client.cancel(ann_id)
    assert post_action(api, "ann", ann_id, "clear?downstream=true").status_code == 403
    assert client.counts()["aborted"] == 2
    assert post_action(api, "root", ann_id, "clear?downstream=true").status_code == 200
    assert client.get(bob_id).state == "waiting"


def test_request_body_is_signal_payload(api, client, url):
    id = client.submit(ApprovalOperator(), owner="ann")
    assert post_action(api, "ann", id, "signals/approved", content="{by: ann}").status_code == 400
    assert post_action(api, "ann", id, "signals/approved", json={"by": "ann"}).status_code == 200
    with Harness(url) as harness:
        assert harness.wait(id).result == {"by": "ann"}
    assert post_action(api, "ann", id, "signals/approved").status_code == 409


def test_body_must_be_utf8(api, client, url):
    id = client.submit(ApprovalOperator(), owner="ann")
    for encoding in ("utf-16", "latin-1"):
        response = post_action(api, "ann", id, "signals/approved", content='"Zoë"'.encode(encoding))
        assert response.status_code == 400 and "must be UTF-8 JSON" in response.json()["detail"]
    assert (
        post_action(api, "ann", id, "signals/approved", content='"Zoë"\r\n'.encode("utf-8-sig")).status_code
        == 200
    )
    with Harness(url) as harness:
        assert harness.wait(id).result == "Zoë"


def test_deeply_nested_body_is_rejected_without_stack_overflow(api, client):
    id = client.submit(ApprovalOperator(), owner="ann")
    response = post_action(api, "ann", id, "signals/approved", content="[" * 100_000)
    assert response.status_code == 400
    assert "recursion limit exceeded at line 1" in response.json()["detail"]


def test_deleting_subscription_deletes_all_tabs(api, client, shared_task_id):
    path = f"/api/tasks/{shared_task_id}"
    for tab_id in "abc":
        api.send_request("ann", f"PUT {path}/subscription?tab_id={tab_id}")
    api.send_request("ann", f"DELETE {path}/subscription?tab_id=b")
    assert api.send_request("ann", f"DELETE {path}/subscription?tab_id=").status_code == 400
    assert api.get_json("ann", path)["tabs"] == ["a", "c"]

    api.send_request("ann", f"DELETE {path}/subscription")
    assert client.subscribers(shared_task_id) == ["bob"]
    client.submit(ApprovalOperator(), key="k", owner="ann")
    assert api.get_json("ann", path)["tabs"] == []


def test_tabs_per_task_limit_is_enforced(api, shared_task_id, monkeypatch):
    monkeypatch.setattr(actions, "MAX_TABS_PER_TASK", 2)
    responses = [
        api.send_request("ann", f"PUT /api/tasks/{shared_task_id}/subscription?tab_id={tab_id}")
        for tab_id in "abca"
    ]
    assert [response.status_code for response in responses] == [200, 200, 409, 200]
