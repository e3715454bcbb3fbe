"""The options of `deferral signal` that target one try or wait, or make it idempotent."""

import pytest

from tests.cli.operators import SignalOperator


@pytest.fixture
def task_id(harness):
    id = harness.submit(SignalOperator())
    harness.run()
    return id


def test_try_number_rejects_signal_for_earlier_try(deferral, harness, task_id):
    harness.clear(task_id)
    harness.run()

    error = deferral("signal", task_id, "go", "--try-number", 1, "--payload", "late", exit_code=4).stderr
    assert "only for try 2" in error
    deferral("signal", task_id, "go", "--try-number", 2, "--payload", "current")

    assert harness.wait(task_id).result == "current"


def test_wait_id_from_tasks_show_targets_that_wait(deferral, harness, task_id):
    wait_id = deferral("tasks", "show", task_id, "--json").json["wait_id"]

    assert "wait_id" in deferral("signal", task_id, "go", "--wait-id", wait_id + 2, exit_code=4).stderr
    assert (
        "is buffered"
        in deferral("signal", task_id, "go", "--wait-id", wait_id + 1, "--payload", "next").stdout
    )
    deferral("signal", task_id, "go", "--wait-id", wait_id, "--payload", "current")

    assert harness.wait(task_id).result == "current"


def test_duplicate_with_idempotency_key_succeeds_and_changes_nothing(deferral, harness, task_id):
    command = "signal", task_id, "go", "--idempotency-key", "delivery-1", "--payload"

    assert deferral(*command, "first").stdout == f'Task {task_id} received the signal "go".\n'
    assert "already received the signal" in deferral(*command, "second").stdout
    assert harness.wait(task_id).result == "first"
    assert "already received the signal" in deferral(*command, "third").stdout


@pytest.mark.parametrize(
    ("option", "value", "parameter_name"),
    [
        ("--try-number", 0, "try_number"),
        ("--wait-id", -1, "wait_id"),
        ("--idempotency-key", "", "idempotency_key"),
    ],
)
def test_invalid_option_value_is_rejected(deferral, harness, task_id, option, value, parameter_name):
    assert parameter_name in deferral("signal", task_id, "go", option, value, exit_code=2).stderr
    assert harness.get(task_id).state == "deferred"
