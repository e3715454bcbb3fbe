"""The commands that list, retry, force and prune incomplete cleanups."""

import datetime as dt
import re

import pytest

from deferral.testing import Harness
from tests.cli.operators import EchoOperator, SignalOperator


class FailingCancelOperator(SignalOperator):
    """`on_kill` raises until the file `recovery_path` exists."""

    def __init__(self, *, recovery_path, **kwargs):
        super().__init__(**kwargs)
        self.recovery_path = recovery_path

    def on_kill(self):
        if not self.recovery_path.exists():
            raise ConnectionError("status 503")


@pytest.fixture
def recovery_path(tmp_path):
    return tmp_path / "recovered"


def submit_and_cancel(harness, recovery_path, cleanup_timeout=0):
    id = harness.submit(FailingCancelOperator(recovery_path=recovery_path, cleanup_timeout=cleanup_timeout))
    harness.run()
    harness.cancel(id)
    harness.run()
    return id


def get_outcome(harness, id):
    task = harness.get(id)
    return task.state, task.cleanup_incomplete


def test_retry_cleanup_runs_on_kill_again(deferral, harness, recovery_path):
    id = submit_and_cancel(harness, recovery_path)

    output = deferral("tasks", "retry-cleanup", id, id).stdout
    assert output == f"Task {id} is aborting until its hooks have run again.\n"
    harness.run()
    assert get_outcome(harness, id) == ("aborted", True)

    recovery_path.touch()
    (summary,) = deferral("tasks", "retry-cleanup", id, "--json").json
    assert (summary["id"], summary["state"]) == (id, "aborting")
    harness.run()
    assert get_outcome(harness, id) == ("aborted", False)
    assert "cleanup_incomplete is false" in deferral("tasks", "retry-cleanup", id, exit_code=4).stderr


def test_retry_cleanup_with_unknown_id_changes_no_task(deferral, harness, recovery_path):
    id = submit_and_cancel(harness, recovery_path)

    assert "there is no task 99" in deferral("tasks", "retry-cleanup", id, 99, exit_code=3).stderr
    assert get_outcome(harness, id) == ("aborted", True)


def test_list_filters_by_cleanup_incomplete(deferral, harness, recovery_path, url):
    id, other_id = submit_and_cancel(harness, recovery_path), harness.submit(EchoOperator())
    harness.run()

    assert [task["id"] for task in deferral("tasks", "list", "--json").json] == [id, other_id]
    (summary,) = deferral("tasks", "list", "--cleanup-incomplete", "--json").json
    assert (summary["id"], summary["cleanup_incomplete"]) == (id, True)
    assert "cleanup incomplete" in deferral("tasks", "list", "--cleanup-incomplete").stdout
    assert deferral("tasks", "list", "--cleanup-incomplete", "--state", "success", "--json").json == []


def test_show_prints_last_cleanup_error_and_next_attempt(deferral, harness, recovery_path):
    id = submit_and_cancel(harness, recovery_path, cleanup_timeout=300)
    next_attempt = harness.get(id).next_cleanup_attempt

    report = deferral("tasks", "show", id, "--json").json
    assert (report["state"], report["cleanup_error"]) == ("aborting", "ConnectionError: status 503")
    assert dt.datetime.fromisoformat(report["next_cleanup_attempt"]) == next_attempt > harness.now
    output = deferral("tasks", "show", id).stdout
    assert re.search(r"cleanup error +ConnectionError: status 503", output)
    assert re.search(rf"next attempt +{next_attempt:%Y-%m-%d %H:%M:%S} UTC", output)

    recovery_path.touch()
    harness.wait(id)
    output = deferral("tasks", "show", id).stdout
    assert "cleanup error" not in output
    assert "next attempt" not in output


@pytest.mark.parametrize(
    ("options", "expected_outcome"), [([], ("aborting", False)), (["--force"], ("aborted", True))]
)
def test_only_forced_cancel_ends_on_kill_attempts(
    deferral, harness, recovery_path, options, expected_outcome
):
    id = submit_and_cancel(harness, recovery_path, cleanup_timeout=300)

    deferral("tasks", "cancel", id, *options)
    harness.run()

    assert get_outcome(harness, id) == expected_outcome


@pytest.mark.parametrize(
    ("options", "cancelled_count", "expected_state"), [([], 1, "success"), (["--force"], 2, "aborted")]
)
def test_only_forced_run_cancel_includes_all_done_task(
    deferral, harness, options, cancelled_count, expected_state
):
    job, teardown = SignalOperator(), EchoOperator(trigger_rule="all_done")
    job >> teardown
    ids = harness.submit_many([job, teardown], run="nightly")
    harness.run()

    report = deferral("runs", "cancel", "nightly", "--json", *options).json
    harness.run()

    assert report == {"cancelled": ids[:cancelled_count]}
    assert [harness.get(id).state for id in ids] == ["aborted", expected_state]


def test_only_forced_prune_deletes_incomplete_cleanup(deferral, client, url, recovery_path):
    with Harness(url, start=dt.datetime.now(dt.UTC) - dt.timedelta(days=7)) as harness:
        harness.submit(EchoOperator())
        id = submit_and_cancel(harness, recovery_path)
    command = "db", "prune", "--older-than", "3d"

    assert "Retained 1 old task" in deferral(*command).stdout
    assert deferral(*command, "--force", "--dry-run", "--json").json["deleted"] == 1
    assert [task.id for task in client.tasks()] == [id]

    assert deferral(*command, "--force", "--json").json == {"deleted": 1, "kept": 0, "dry_run": False}
    assert client.tasks() == []


def test_gauge_counts_incomplete_cleanups(deferral, harness, recovery_path, url):
    def read_gauge():
        (value,) = re.findall(r"(?m)^deferral_cleanup_incomplete_tasks (\S+)$", deferral("metrics").stdout)
        return float(value)

    assert read_gauge() == 0
    first_id, _ = (submit_and_cancel(harness, recovery_path) for _ in range(2))
    assert read_gauge() == 2

    recovery_path.touch()
    harness.retry_cleanup(first_id)
    harness.run()
    assert read_gauge() == 1
