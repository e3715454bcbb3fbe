"""Pools, priorities and start_at."""

import pytest

from deferral import DeferralError
from tests.harness.operators import (
    JobOperator,
    OneStepOperator,
    advance_and_get_task,
    calls,
    get_current_time,
    get_states,
    run_task,
    to_timedelta,
)


def test_pool_slot_is_held_across_deferrals_without_blocking_other_tasks(harness):
    harness.set_pool("warehouse", 2)
    start_time = get_current_time()
    ids = harness.submit_many([JobOperator(duration=10, pool="warehouse") for _ in range(5)])
    assert run_task(harness, OneStepOperator()).state == "success"
    assert get_states(harness, ids) == ["deferred"] * 2 + ["scheduled"] * 3

    harness.advance(60)
    assert [harness.get(id).start_date - start_time for id in ids] == [*map(to_timedelta, [0, 0, 10, 10, 20])]


def test_pool_slot_is_released_after_hooks_finish(harness):
    harness.set_pool("warehouse", 1)
    first_task = run_task(harness, JobOperator(pool="warehouse"))
    run_task(harness, OneStepOperator(pool="warehouse"))
    harness.cancel(first_task.id)
    harness.run()
    assert calls[1:4] == ["on_kill cancelled job-1", "on_cleanup aborted", "execute OneStepOperator"]


def test_pool_slot_is_released_between_tries(harness):
    harness.set_pool("warehouse", 1)
    assert run_task(harness, OneStepOperator("failed", retries=1, pool="warehouse")).state == "up_for_retry"
    assert run_task(harness, OneStepOperator(pool="warehouse")).state == "success"


def test_pool_can_be_resized_while_in_use(harness):
    harness.set_pool("warehouse", 1)
    ids = harness.submit_many([JobOperator(duration=10, pool="warehouse") for _ in range(3)])
    harness.run()
    harness.set_pool("warehouse", 2)
    harness.run()
    assert get_states(harness, ids) == ["deferred", "deferred", "scheduled"]

    harness.set_pool("warehouse", 0)
    harness.advance(60)
    assert get_states(harness, ids) == ["success", "success", "scheduled"]


def test_unknown_pool_is_rejected_at_submit(harness):
    with pytest.raises(DeferralError, match="warehouse"):
        harness.submit_many([OneStepOperator(), OneStepOperator(pool="warehouse")])
    assert harness.tasks() == []


@pytest.mark.parametrize("size", [-1, 1.5, "2"])
def test_invalid_pool_size_is_rejected(harness, size):
    with pytest.raises(DeferralError, match="size"):
        harness.set_pool("warehouse", size)


def test_tasks_start_by_priority_then_submit_order_across_classes(harness):
    class SubclassOperator(OneStepOperator):
        pass

    harness.set_pool("serial", 1)
    for operator_class, task_id, priority in [
        (OneStepOperator, "low", -1),
        (SubclassOperator, "first", 0),
        (OneStepOperator, "next", 0),
        (SubclassOperator, "high", 5),
    ]:
        harness.submit(operator_class(task_id=task_id, priority=priority, pool="serial"))
    harness.run()
    assert calls[::2] == ["execute high", "execute first", "execute next", "execute low"]


def test_resume_runs_before_new_task(harness):
    run_task(harness, JobOperator(duration=1))
    harness.advance(1, run=False)
    harness.tick_triggerer()
    run_task(harness, OneStepOperator(priority=100))
    assert calls.index("collect job-1") < calls.index("execute OneStepOperator")


def test_harness_serves_every_queue(harness):
    assert run_task(harness, OneStepOperator(queue="gpu")).state == "success"


def test_task_starts_exactly_at_start_at(harness):
    task = run_task(harness, OneStepOperator(), 3599, start_at=get_current_time() + to_timedelta(3600))
    assert (task.state, task.start_date) == ("scheduled", None)
    assert advance_and_get_task(harness, task.id, 1).start_date == get_current_time()


def test_past_start_at_starts_immediately(harness):
    assert (
        run_task(harness, OneStepOperator(), start_at=get_current_time() - to_timedelta(3600)).state
        == "success"
    )


@pytest.mark.parametrize(("duration", "start_delay"), [(10, 20), (20, 10)])
def test_task_waits_for_both_start_at_and_upstream(harness, duration, start_delay):
    start_time = get_current_time()
    upstream = [harness.submit(JobOperator(duration=duration))]
    task = run_task(
        harness, OneStepOperator(), 60, upstream=upstream, start_at=start_time + to_timedelta(start_delay)
    )
    assert task.start_date == start_time + to_timedelta(20)
