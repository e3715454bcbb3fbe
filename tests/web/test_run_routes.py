"""`/api/runs`: visibility, paging, the graph, and writes with their preconditions."""

import datetime as dt
from urllib.parse import quote

import pytest

from deferral.store import run_cancel
from deferral.testing import Harness
from deferral.web import run_graph
from deferral.web.routes import runs
from tests.web.operators import ApprovalOperator, EchoOperator, ParentOperator


@pytest.fixture
def harness(url):
    with Harness(url) as harness:
        yield harness


def submit_pipeline(harness, run="nightly", **options):
    """Return the ids of a task that fails, of its downstream task, and of a task that waits."""
    extract, load = EchoOperator(task_id="extract", should_fail=True), EchoOperator(task_id="load")
    extract >> load
    ids = harness.submit_many([extract, load, ApprovalOperator()], run=run, **options)
    harness.run()
    return ids


def post(api, name, action, **query):
    return api.send_request(name, f"POST /api/runs/nightly/{action}", params=query)


def test_principal_reads_only_own_runs_and_tasks(api, harness):
    ids = submit_pipeline(harness, owner="ann", timeout=60, params={"day": 3, "password": "hunter2hunter2"})
    other_name = "a/b?c#ü%2F/cancel"
    for name in (other_name, "third"):
        harness.submit_many([ParentOperator(child_count=2)], run=name, owner="bob")
    harness.run()

    first_page = api.get_json("root", "/api/runs", limit=2)
    last_page = api.get_json("root", "/api/runs", limit=2, before=first_page["next"])
    assert [run["name"] for run in first_page["runs"] + last_page["runs"]] == ["third", "nightly", other_name]
    assert last_page["next"] is None
    assert [run["name"] for run in api.get_json("ann", "/api/runs")["runs"]] == ["nightly"]
    assert api.send_request("ann", "GET /api/runs?before=x").status_code == 400

    other_run = api.get_json("bob", f"/api/runs/{quote(other_name, safe='')}", graph=True)
    assert (other_run["state"], other_run["counts"]["success"]) == ("success", 3)
    assert [node["child_count"] for node in other_run["graph"]["nodes"]] == [2]
    for request in (
        "GET /api/runs/{}",
        *(f"POST /api/runs/{{}}/{action}?by=1" for action in ("cancel", "clear", "extend")),
    ):
        for name in ("nightly", "missing"):
            response = api.send_request("bob", request.format(name))
            assert (response.status_code, response.json()) == (
                404,
                {"detail": f'there is no run named "{name}"'},
            )
        assert api.send_request(None, request.format("nightly")).status_code == 401

    run = api.get_json("ann", "/api/runs/nightly", graph=True)
    assert (run["state"], run["failed_count"], run["can_modify"]) == ("running", 2, True)
    assert run["deadline"] == (harness.now + dt.timedelta(seconds=60)).isoformat()
    assert run["params"] == {"day": 3, "password": "***"}
    assert run["graph"]["edges"] == [ids[:2]]

    api.send_request("ann", f"DELETE /api/tasks/{ids[0]}/subscription")
    run = api.get_json("ann", "/api/runs/nightly", graph=True)
    assert (run["counts"]["failed"], run["can_modify"], run["graph"]["edges"]) == (0, False, [])
    assert {node["id"] for node in run["graph"]["nodes"]} == set(ids[1:])


def test_writes_need_exclusive_access_to_every_affected_task(api, harness):
    ids = submit_pipeline(harness, owner="ann", timeout=60)
    harness.submit(EchoOperator(), upstream=ids[1], owner="bob")
    assert post(api, "ann", "clear").status_code == 403
    submit_pipeline(harness, owner="bob", timeout=60)
    for action in ("cancel", "clear", "extend"):
        assert post(api, "ann", action, by=1).status_code == 403
    assert [harness.get(id).state for id in ids] == ["failed", "upstream_failed", "deferred"]
    assert post(api, "root", "cancel").json()["cancelled"] == ids[2:]


def test_writes_record_principal_and_reject_stale_preconditions(api, harness):
    ids = submit_pipeline(harness, owner="ann", timeout=60)
    deadline = harness.get_run("nightly").deadline

    def assert_conflict(action, expected_message, **query):
        response = post(api, "ann", action, **query)
        assert (response.status_code, expected_message in response.text) == (409, True), response.text

    extended_run = post(api, "ann", "extend", by=30, expected_deadline=deadline.isoformat()).json()
    assert extended_run["deadline"] == (deadline + dt.timedelta(seconds=30)).isoformat()
    assert_conflict("extend", "has moved to", by=30, expected_deadline=deadline.isoformat())
    assert_conflict("clear", "is now 2, not 1", expected_failed_count=1)
    assert (
        post(api, "ann", "clear", expected_failed_count=2, expected_clear_count=0).json()["cleared"]
        == ids[:2]
    )
    harness.run()
    assert_conflict("clear", "have been cleared", expected_failed_count=2, expected_clear_count=0)
    assert post(api, "ann", "cancel", expected_state="running").json()["cancelled"] == ids[2:]
    harness.run()
    assert_conflict("cancel", "has ended as failed", expected_state="running")
    assert_conflict("extend", "has already ended", by=1)

    entries = [entry for id in ids for entry in harness.history(id) if entry.actor.startswith("web:ann@")]
    assert {entry.reason for entry in entries} == {"run_timeout_extended", "cleared", "cancelled"}
    assert post(api, "ann", "clear", failed_only=False).json()["cleared"] == ids


@pytest.mark.parametrize("url", ["sqlite"], indirect=True)
def test_large_run_has_no_graph_and_is_cancelled_in_pages(api, harness, monkeypatch):
    monkeypatch.setattr(run_cancel, "PAGE_SIZE", 2)
    monkeypatch.setattr(runs, "MAX_GRAPH_TASK_COUNT", 2)
    *_, id = submit_pipeline(harness, owner="ann")
    assert api.get_json("ann", "/api/runs/nightly", graph=True)["graph"] is None
    assert post(api, "ann", "cancel", expected_clear_count=1).status_code == 409
    assert post(api, "ann", "cancel").json()["cancelled"] == [id]
    assert harness.history(id)[-1].actor.startswith("web:ann@")


def build_graph_tasks(operators, failed_id=None):
    return [
        run_graph.GraphTask(id, f"task_{id}", operator, "failed" if id == failed_id else "success", 0)
        for id, operator in enumerate(operators)
    ]


def test_graph_groups_fan_out_and_lists_failures_first():
    tasks = build_graph_tasks(["Plan", *["Load"] * 3000, "Audit", "Merge"], failed_id=2500)
    edges = [edge for id in range(1, 3002) for edge in ((0, id), (id, 3002))]
    graph = run_graph.build_graph(tasks, edges)
    assert [(node["column"], node["total"]) for node in graph["nodes"]] == [(0, 1), (1, 3000), (1, 1), (2, 1)]
    assert graph["edges"] == [(0, 1), (0, 3001), (1, 3002), (3001, 3002)]
    group = graph["nodes"][1]
    assert (group["counts"], group["tasks"][0]["id"]) == ({"success": 2999, "failed": 1}, 2500)


@pytest.mark.parametrize("chain_length", [1, 2, 40, 41, 3000])
def test_graph_size_is_bounded_and_includes_every_task(chain_length):
    tasks = build_graph_tasks([f"Class{id}" for id in range(3000)])
    graph = run_graph.build_graph(tasks, [(id + 1, id) for id in range(2999) if (id + 1) % chain_length])
    columns = {node["id"]: node["column"] for node in graph["nodes"]}
    assert sum(node["total"] for node in graph["nodes"]) == 3000
    assert max(columns.values()) < run_graph.MAX_COLUMN_COUNT
    assert len(columns) <= len(set(columns.values())) * run_graph.MAX_NODES_PER_COLUMN
    assert all(columns[source] < columns[target] for source, target in graph["edges"])
