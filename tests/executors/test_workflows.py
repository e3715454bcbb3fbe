"""Child tasks, composite waits and branches in real processes, under each executor."""

import pytest

from tests.executors.workflow_operators import (
    AsyncParentOperator,
    CompositeOperator,
    JobTreeOperator,
    TextOperator,
)
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until

pytestmark = pytest.mark.slow


def test_async_parent_reads_large_results_in_order_and_branches(cluster):
    lengths = [5_000_000, 1, 6_000_000, *range(20)]
    parent, successor = AsyncParentOperator(), TextOperator(length=1, task_id="skipped")
    parent >> successor
    client = cluster.client
    ids = client.submit_many([parent, successor], run="fan-out", params={"letter": "x", "lengths": lengths})
    run = client.wait_for_run("fan-out", WAIT_TIMEOUT_SECONDS)
    assert (run.state, run.counts["skipped"], client.get(ids[0]).result) == ("success", 1, lengths)


def test_cancel_stops_waiting_and_running_children_before_parent(cluster):
    id, event_log = cluster.submit(JobTreeOperator)
    wait_until(lambda: len(event_log.read_events("execute")) == 3)
    cluster.client.cancel(id)
    assert cluster.wait_for_completion(id).state == "aborted"
    *child_roles, last_role = event_log.get_field_values("on_kill", "role")
    assert (sorted(child_roles), last_role) == (["running", "waiting"], "parent")


def test_composite_waits_mix_signals_timers_and_coroutines(cluster):
    id, event_log = cluster.submit(CompositeOperator)
    cluster.wait_for_state(id, "deferred")
    cluster.client.signal(id, "second", 2)
    cluster.client.signal(id, "first", 1)
    event_log.release_barrier()
    assert cluster.wait_for_completion(id).result == ({"hook": 1}, ["file", "hook", "timer"], 2)
