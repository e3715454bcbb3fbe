"""The commands for runs, deadline extensions, child tasks and composite waits."""

import datetime as dt
import re

import pytest

from deferral import BaseOperator
from deferral.triggers import AnyOf, SignalTrigger
from tests.harness.operators import NeverFiringTrigger
from tests.web.operators import ApprovalOperator, EchoOperator, ParentOperator

APPROVAL = "tests.web.operators:ApprovalOperator"


class WebhookOrPollOperator(BaseOperator):
    def execute(self, context):
        self.defer(
            trigger=AnyOf(webhook=SignalTrigger("done"), poll=NeverFiringTrigger()), method_name="collect"
        )

    def collect(self, context, event):
        return event


def assert_has_rows(output, *rows):
    normalized_output = re.sub(r" +", " ", output)
    for row in rows:
        assert re.search(row, normalized_output), output


def test_submit_sets_run_options_and_run_times_out_after_extension(deferral, harness):
    submitted_at = harness.now
    options = "--run-timeout 10m --run-warn-after 1m --logical-date 2030-01-02T00:00Z"
    params = '--param day=3 --param code:="3" --param password=hunter2hunter2'
    deferral("submit", APPROVAL, "--run", "nightly", *options.split(), *params.split())
    harness.advance(60)
    assert "is now" in deferral("runs", "extend", "nightly", "5m").stdout
    run = deferral("runs", "show", "nightly", "--json").json
    assert run["params"] == {"day": 3, "code": "3", "password": "***"}
    assert run["deadline"] == (submitted_at + dt.timedelta(minutes=15)).isoformat()
    assert (run["overdue_at"], run["logical_date"]) == (harness.now.isoformat(), "2030-01-02T00:00:00+00:00")
    assert deferral("runs", "list", "--json").json == [run]
    assert_has_rows(deferral("runs").stdout, "nightly running .* 1 deferred; overdue")
    assert (
        "No task was cancelled" in deferral("runs", "wait", "nightly", "--timeout", 0, exit_code=124).stderr
    )

    harness.advance(840)
    output = deferral("runs", "wait", "nightly", exit_code=1).stdout
    assert_has_rows(
        output, "state timed_out", "overdue since", "Failed tasks", "ApprovalOperator .* run_timeout"
    )
    assert "hunter2" not in output
    deferral("runs", "extend", "nightly", "5m", exit_code=4)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ("--run-timeout 0", "require --run"),
        ("--param a=1", "require --run"),
        ("--run r --param a", "--param number 1 must have the format NAME=VALUE"),
        ("--run r --param a=1 --param a=2", "--param a is repeated"),
        ("--run r --run-warn-after soon", "is not a duration"),
        ("--run r --logical-date 2030-01-02T00:00", "--logical-date"),
    ],
)
def test_submit_rejects_invalid_run_options(deferral, client, options, expected_message):
    assert expected_message in deferral("submit", APPROVAL, *options.split(), exit_code=2).stderr
    assert client.tasks() == []


def test_clear_reruns_failed_tasks_or_all(deferral, harness):
    ids = harness.submit_many([EchoOperator(), ApprovalOperator(execution_timeout=1)], run="nightly")
    harness.advance(1)
    assert deferral("runs", "clear", "nightly", "--json").json == {"cleared": ids[1:]}
    harness.signal(ids[1], "approved", try_number=2)
    harness.run()
    assert deferral("runs", "wait", "nightly", "--json").json["state"] == "success"
    assert deferral("runs", "clear", "nightly", "--all-tasks").stdout == "Cleared 2 tasks.\n"
    for command in ("show", "wait", "clear"):
        deferral("runs", command, "missing", exit_code=3)


def test_extend_moves_nearest_or_named_deadline(deferral, harness):
    id = harness.submit(ApprovalOperator(heartbeat_timeout=60, total_timeout=600, warn_after=10))
    harness.submit(ApprovalOperator())
    expected_time = harness.now + dt.timedelta(minutes=11)
    harness.advance(10)
    assert f"heartbeat_timeout of task {id} is now" in deferral("tasks", "extend", id, "30s").stdout
    extension = deferral("tasks", "extend", id, "1m", "--reason", "total_timeout", "--json").json
    assert extension == {"id": id, "reason": "total_timeout", "at": expected_time.isoformat()}
    assert_has_rows(
        deferral("tasks", "show", id).stdout,
        "overdue since",
        "warn_after .* <- fired",
        "heartbeat_timeout .* <- nearest",
        f"total_timeout_extended to {expected_time:%Y-%m-%d %H:%M:%S}",
    )
    assert [task["id"] for task in deferral("tasks", "list", "--overdue", "--json").json] == [id]
    assert (
        "did you mean" in deferral("tasks", "extend", id, 1, "--reason", "total_timout", exit_code=4).stderr
    )
    deferral("tasks", "extend", id, "soon", exit_code=2)
    deferral("tasks", "extend", 99, 1, exit_code=3)


def test_show_and_list_include_relatives_and_composite_waits(deferral, harness):
    parent_id, waiting_id = harness.submit_many([ParentOperator(child_count=2), WebhookOrPollOperator()])
    harness.run()
    child_ids = [task["id"] for task in deferral("tasks", "list", "--parent", parent_id, "--json").json]
    assert child_ids == [task.id for task in harness.tasks(parent_id=parent_id)]
    assert_has_rows(deferral("tasks", "show", parent_id).stdout, "children {}, {}".format(*child_ids))
    assert_has_rows(deferral("tasks", "show", child_ids[0]).stdout, f"parent {parent_id}")
    assert_has_rows(
        deferral("tasks", "show", waiting_id).stdout,
        "it waits for any of: webhook, poll",
        'webhook signal "done"',
        "poll .*NeverFiringTrigger",
    )
    deferral("tasks", "list", "--parent", 99, exit_code=3)
