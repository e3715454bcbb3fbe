import dataclasses
import datetime as dt
import decimal
import sys
from pathlib import Path

import pytest

from deferral import State
from deferral.store import maintenance
from deferral.store.database import Database
from deferral.testing import Harness
from tests.web.operators import ApprovalOperator, EchoOperator


@dataclasses.dataclass
class DateRange:
    days: int


def extract_ids(page):
    return [task["id"] for task in page["tasks"]]


def run_tasks(url, *operators, **options):
    with Harness(url) as harness:
        ids = harness.submit_many(operators, **options)
        harness.run()
    return ids


def test_principal_lists_own_tasks_and_admin_lists_all(api, client):
    ann_id, bob_id, unowned_id = (
        client.submit(EchoOperator(), owner=owner) for owner in ("ann", "bob", None)
    )
    assert extract_ids(api.get_json("ann", "/api/tasks")) == [ann_id]
    assert extract_ids(api.get_json("root", "/api/tasks")) == [unowned_id, bob_id, ann_id]
    assert api.get_json("ann", "/api/counts") == dict.fromkeys(State, 0) | {"scheduled": 1}
    assert api.get_json("root", "/api/counts")["scheduled"] == 3


def test_other_principals_task_is_indistinguishable_from_missing_task(api, client):
    bob_id = client.submit(EchoOperator(), owner="bob")
    read_requests = [f"GET @{path}" for path in ("", "/history", "/logs", "/logs.txt", "/result")]
    write_requests = ["POST @/cancel", "POST @/clear", "POST @/signals/approved", "DELETE @/subscription"]
    for request in (*read_requests, *write_requests, "PUT @/subscription?tab_id=t"):
        for id in (bob_id, 99, 2**70, -1):
            response = api.send_request("ann", request.replace("@", f"/api/tasks/{id}"))
            assert (response.status_code, response.json()) == (404, {"detail": f"there is no task {id}"})
    assert (len(client.history(bob_id)), client.subscribers(bob_id)) == (1, ["bob"])


@pytest.mark.parametrize("name", ["ann", "root"])
def test_list_is_paged_and_filtered(api, client, name):
    labels = ["Load_A", "load_b", "loadXc", "100%", "Élan"]
    ids = client.submit_many([EchoOperator(task_id=label) for label in labels], owner="ann", run="nightly")
    gpu_id = client.submit(EchoOperator(queue="gpu"), owner="ann")
    client.cancel(ids[1])

    first_page = api.get_json(name, "/api/tasks", limit=4, state="scheduled,aborted")
    second_page = api.get_json(
        name, "/api/tasks", limit=4, state="scheduled,aborted", before=first_page["next"]
    )
    assert (extract_ids(first_page), extract_ids(second_page), second_page["next"]) == (
        [gpu_id, ids[4], ids[3], ids[2]],
        [ids[1], ids[0]],
        None,
    )
    assert extract_ids(api.get_json(name, "/api/tasks", state="Aborted")) == [ids[1]]
    assert extract_ids(api.get_json(name, "/api/tasks", queue="gpu")) == [gpu_id]
    assert extract_ids(api.get_json(name, "/api/tasks", run="nightly", task_id="loadXc")) == [ids[2]]
    for search, expected_ids in {
        " LOAD_ ": [ids[1], ids[0]],
        "%": [ids[3]],
        "Élan": [ids[4]],
        "'; --": [],
    }.items():
        assert extract_ids(api.get_json(name, "/api/tasks", search=search)) == expected_ids
    assert api.get_json(name, "/api/counts", run="nightly")["scheduled"] == 4


def test_error_names_invalid_parameter(api):
    for query, expected_message in {
        "tasks?state=done": "the states are",
        "tasks?limit=1001": "limit",
        "tasks?before=x": "before",
        "tasks?run=%00": "run must be",
        "changes?cursor=invalid": "cursor must be",
    }.items():
        response = api.send_request("ann", f"GET /api/{query}")
        assert response.status_code == 400 and expected_message in response.json()["detail"]


def test_deferred_task_includes_deadlines_progress_and_diagnosis(api, url):
    (id,) = run_tasks(url, ApprovalOperator(execution_timeout=7200), owner="ann")
    task = api.get_json("ann", f"/api/tasks/{id}")
    assert task["deadline"] == {"at": task["trigger_timeout"], "reason": "trigger_timeout"}
    assert [deadline["reason"] for deadline in task["deadlines"]] == ["trigger_timeout", "execution_timeout"]
    assert task["progress"] == {"done": 1, "total": 4}
    assert "approved" in task["why"]


def test_logs_are_paged_from_the_end(api, url):
    (id,) = run_tasks(url, EchoOperator(lines=["one", "two", "three"]), owner="ann")
    path, query = f"/api/tasks/{id}/logs", {"newest_first": True, "limit": 2}
    first_page = api.get_json("ann", path, **query)
    last_page = api.get_json("ann", path, before=first_page["next"], **query)
    assert [line["text"] for line in first_page["lines"] + last_page["lines"]] == ["three", "two", "one"]
    assert last_page["next"] is None


def test_upstream_failures_are_listed_first_and_successes_last(api, url):
    upstream = [EchoOperator(), ApprovalOperator(), EchoOperator(should_fail=True)]
    upstream >> (downstream := EchoOperator())
    *_, id = run_tasks(url, *upstream, downstream, owner="ann")
    task = api.get_json("ann", f"/api/tasks/{id}")
    assert [row["state"] for row in task["upstream"]["tasks"]] == ["failed", "deferred", "success"]
    assert task["state_after_clear"] == "upstream_failed"


def test_history_and_logs_are_paged(api, url):
    (id,) = run_tasks(url, EchoOperator(lines=["one", "two", "three"]), owner="ann")
    for path, field, column, expected in (
        ("history", "history", "state", ["scheduled", "running", "success"]),
        ("logs", "lines", "text", ["one", "two", "three"]),
    ):
        first_page = api.get_json("ann", f"/api/tasks/{id}/{path}", limit=2)
        second_page = api.get_json("ann", f"/api/tasks/{id}/{path}", limit=2, after=first_page["next"])
        assert [row[column] for row in first_page[field] + second_page[field]] == expected
        assert second_page["next"] is None
    assert api.send_request("ann", f"GET /api/tasks/{id}/logs.txt").text == "one\ntwo\nthree\n"


def test_secrets_are_masked_in_all_task_responses(api, url):
    value = {"api_token": "t0ken-t0ken", "dsn": "postgresql://app:pa55word@db/app", "echo": "hunter22!"}
    ids = run_tasks(
        url,
        *(
            EchoOperator(value=value, password="hunter22!", lines=["hunter22!"], should_fail=should_fail)
            for should_fail in (False, True)
        ),
    )
    paths = [f"/{id}{path}" for id in ids for path in ("", "/result", "/logs")]
    response_text = "".join(api.send_request("root", f"GET /api/tasks{path}").text for path in ("", *paths))
    assert "postgresql://app:***@db/app" in response_text
    assert not any(secret in response_text for secret in ("t0ken", "pa55word", "hunter22"))


def test_secrets_are_masked_in_names_and_stringified_values(api, url):
    secret_url = "https://app:pa55word@host/report"
    value = {secret_url: b"hunter22!", "hunter22!": Path("/keys/hunter22!")}
    with Harness(url) as harness:
        id = harness.submit(
            EchoOperator(task_id=secret_url, value=value, password="hunter22!"), key=secret_url
        )
        harness.wait(id)
        upstream_id = harness.submit(EchoOperator(task_id=secret_url))
        downstream_id = harness.submit(EchoOperator(), upstream=[upstream_id])
    paths = ("", f"/{id}", f"/{id}/result", f"/{downstream_id}")
    response_text = "".join(api.send_request("root", f"GET /api/tasks{path}").text for path in paths)
    assert (
        "/keys/***" in response_text and "pa55word" not in response_text and "hunter22" not in response_text
    )


def test_instance_of_unloaded_class_is_serialized_as_fields(api, url, monkeypatch):
    (id,) = run_tasks(url, EchoOperator(value=DateRange(days=2)))
    monkeypatch.delattr(sys.modules[__name__], "DateRange")
    assert api.get_json("root", f"/api/tasks/{id}")["result"] == {"days": 2}


def test_non_json_values_are_serialized_as_text(api, url):
    value = {1: [float("nan"), 2**64, decimal.Decimal("1.10"), dt.date(2030, 1, 2), {3}, b"x", "\ud800\0"]}
    (id,) = run_tasks(url, EchoOperator(value=value))
    expected = ["nan", str(2**64), "1.10", "2030-01-02", [3], "x", "\ud800\0"]
    assert api.get_json("root", f"/api/tasks/{id}")["result"] == {"1": expected}


def test_large_result_is_served_only_by_result_route(api, url):
    class LargeResultOperator(EchoOperator):
        def execute(self, context):
            return "x" * 300_000

    (id,) = run_tasks(url, LargeResultOperator())
    task = api.get_json("root", f"/api/tasks/{id}")
    assert (task["result"], task["result_omitted"]) == (None, True)
    assert api.get_json("root", f"/api/tasks/{id}/result") == "x" * 300_000


def test_other_principals_related_task_is_counted_but_hidden(api, client):
    bob_id = client.submit(EchoOperator(task_id="private_label"), owner="bob")
    ann_id = client.submit(EchoOperator(), owner="ann", upstream=[bob_id])
    assert "private_label" not in api.send_request("ann", f"GET /api/tasks/{ann_id}").text
    assert api.get_json("ann", f"/api/tasks/{ann_id}")["upstream"] == {"total": 1, "tasks": []}
    assert extract_ids(api.get_json("root", f"/api/tasks/{bob_id}")["downstream"]) == [ann_id]
    assert "private_label" in api.get_json("root", f"/api/tasks/{ann_id}")["why"]


def test_counts_reflect_changes_and_prunes(api, client, url):
    def has_current_counts():
        return api.get_json("root", "/api/counts") == client.counts()

    success_id, failure_id, _ = run_tasks(
        url, EchoOperator(), EchoOperator(should_fail=True), ApprovalOperator()
    )
    assert has_current_counts()
    client.clear(success_id)
    client.cancel(success_id)
    client.clear(failure_id)
    client.submit(EchoOperator())
    assert has_current_counts()

    assert sum(batch.deleted_count for batch in maintenance.prune_tasks(Database(url), sys.maxsize)) == 1
    assert has_current_counts()


@pytest.mark.slow
def test_counts_are_correct_after_more_than_20000_changes(api, client):
    assert api.get_json("root", "/api/counts")["scheduled"] == 0
    client.submit_many([EchoOperator() for _ in range(20_001)])
    assert api.get_json("root", "/api/counts")["scheduled"] == 20_001


def test_health_and_metrics_require_admin_and_healthz_is_public(api, client):
    client.submit(EchoOperator())
    assert api.get_json(None, "/healthz") == {"status": "ok"}
    assert "no scheduler is running" in api.get_json("root", "/api/health")["problems"]
    assert 'deferral_tasks{state="scheduled"} 1' in api.send_request("root", "GET /metrics").text
    for path in ("/api/health", "/metrics"):
        assert [api.send_request(name, f"GET {path}").status_code for name in (None, "ann")] == [401, 403]
