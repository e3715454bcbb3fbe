"""Helper functions that submit, stop and wait for SQL tasks."""

import os
import signal

import pytest

from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until


def parametrize_warehouses(*conn_ids, slow=()):
    """Run a test once for each conn_id. Those in `slow` get the `slow` mark."""
    cases = [*conn_ids, *(pytest.param(conn_id, marks=pytest.mark.slow) for conn_id in slow)]
    return pytest.mark.parametrize("warehouse", cases, indirect=True)


def start_query(engine, warehouse, marker, operator):
    """Submit `operator`, and return the task's id when the warehouse is running its query."""
    id = engine.submit(operator)
    wait_until(
        lambda: warehouse.list_running_queries(marker) or engine.get(id).end_date,
        description="the query to start",
    )
    assert engine.get(id).end_date is None, engine.get(id).error
    return id


def wait_for_note(engine, id, name):
    return wait_until(lambda: engine.get(id).notes.get(name), description=f"the note {name}")


def kill_step(engine, id):
    os.kill(wait_for_note(engine, id, "pid"), signal.SIGKILL)


def wait_for_completion(engine, id):
    return engine.wait(id, WAIT_TIMEOUT_SECONDS)


def cancel_task_and_wait(engine, id):
    engine.cancel(id)
    return wait_for_completion(engine, id)


def run_until_timeout(engine, warehouse, marker, build_operator):
    """Return the final state of a task whose query was observed running and then timed out."""
    # On a loaded machine, a short timeout may expire before the query is sent.
    for timeout in (1, 4, 16, 48):
        id = engine.submit(build_operator(timeout))
        wait_until(lambda id=id: warehouse.list_running_queries(marker) or engine.get(id).end_date)
        if warehouse.list_running_queries(marker):
            return wait_for_completion(engine, id)
    pytest.fail("the query did not start before any of the timeouts")


def assert_stopped_cleanly(engine, task, state="aborted"):
    log = engine.logs(task.id)
    assert (task.state, task.result, task.cleanup_incomplete) == (state, None, False), log
    assert task.notes["remote_cancel"] == "confirmed"
    assert "Traceback" not in log, log
    # A step that a deadline interrupts records its stack, but no exception of the driver.
    assert not (task.error and "Error" in task.error.traceback), task.error
