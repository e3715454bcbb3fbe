"""Concurrent requests and scheduler iterations, each on its own connection."""

import contextlib
from functools import partial
from itertools import pairwise

import pytest

from deferral import Client, Conflict
from deferral.store.notifications import Notification
from tests.store.invariants import check_tables
from tests.store.simulation import NoOpOperator, finish_step, intercept_calls
from tests.store.threads import run_concurrently
from tests.support.waiting import wait_until


def test_concurrent_submits_of_same_key_create_one_task(url):
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(url)) for _ in range(10)]
        owners = [f"user {index:02}" for index in range(100)]
        ids = run_concurrently(
            partial(clients[index % 10].submit, NoOpOperator(), key="report", owner=owner)
            for index, owner in enumerate(owners)
        )
        (task,) = clients[0].tasks()
        assert ids == [task.id] * 100
        assert clients[0].subscribers(task.id) == owners


def test_concurrent_submits_of_same_run_store_it_once(simulation):
    for index in range(10):
        submit = partial(simulation.submit_many, run=f"run {index}")
        first, second = run_concurrently(
            partial(submit, [NoOpOperator() for _ in range(20)]) for _ in range(2)
        )
        assert first == second == [task.id for task in simulation.tasks(run=f"run {index}")]
    assert len(simulation.tasks()) == 200


def test_concurrent_clear_and_submit_leave_one_key_holder(simulation):
    def try_clear(id):
        with contextlib.suppress(Conflict):
            return simulation.clear(id).id

    for key in map(str, range(20)):
        old_id = simulation.cancel(simulation.submit(NoOpOperator(), key=key)).id
        cleared_id, submitted_id = run_concurrently(
            [partial(try_clear, old_id), partial(simulation.submit, NoOpOperator(), key=key)]
        )
        assert [task.id for task in simulation.tasks("scheduled", key=key)] == [submitted_id]
        assert cleared_id == (old_id if submitted_id == old_id else None)


def test_concurrent_cancel_and_finish_produce_one_final_state(simulation):
    scheduler = simulation.create_scheduler()
    for _ in range(20):
        id = simulation.submit(NoOpOperator())
        (step,) = scheduler.run_once()
        finish_step(step)
        cancelled_task, _ = run_concurrently([partial(simulation.cancel, id), scheduler.flush_outboxes])
        scheduler.flush_outboxes()  # in case the row was locked
        intermediate_states = [] if cancelled_task.state == "success" else ["aborting"]
        assert simulation.get_state_history(id) == ["scheduled", "running", *intermediate_states, "success"]


def test_dependent_submitted_during_upstream_completion_is_scheduled(simulation):
    scheduler = simulation.create_scheduler()
    simulation.submit(NoOpOperator())
    (step,) = scheduler.run_once()
    for _ in range(20):
        finish_step(step)
        id, _ = run_concurrently(
            [partial(simulation.submit, NoOpOperator(), upstream=step.id), scheduler.flush_outboxes]
        )
        (step,) = wait_until(scheduler.run_once)
        assert step.id == id
    check_tables(simulation)


def run_until_finished(simulation, scheduler, on_claim=lambda: None):
    """Return the ids of the executed steps."""
    executed_ids = []

    def run_iteration():
        while steps := scheduler.run_once():
            on_claim()
            for step in steps:
                finish_step(step)
            executed_ids.extend(step.id for step in steps)
        return not scheduler.outbox and all(
            state.is_final for state, count in simulation.counts().items() if count
        )

    wait_until(run_iteration)
    return executed_ids


def test_pool_limit_holds_across_concurrent_schedulers(simulation):
    simulation.set_pool("warehouse", 3)
    ids = simulation.submit_many(NoOpOperator(pool="warehouse") for _ in range(200))
    running_counts = []

    def record_running_count():
        running_counts.append(simulation.counts()["running"])

    first, second = run_concurrently(
        partial(run_until_finished, simulation, simulation.create_scheduler(2), record_running_count)
        for _ in range(2)
    )
    assert sorted(first + second) == ids
    assert max(running_counts) <= 3


def test_scheduler_skips_pool_locked_by_another_scheduler(postgres_simulation):
    simulation, concurrent_steps = postgres_simulation, []
    first, second = simulation.create_scheduler(2), simulation.create_scheduler(4)
    first.run_once()
    simulation.set_pool("warehouse", 3)
    simulation.submit_many(NoOpOperator(pool="warehouse") for _ in range(10))
    unpooled_id = simulation.submit(NoOpOperator(priority=-1))

    def commit_after_second_iteration(commit):
        concurrent_steps.extend(second.run_once())
        commit()

    first.loop.handle_notification(
        Notification({task.partition_key for task in simulation.read_rows().values() if task.pool})
    )
    with intercept_calls(first.database, "commit", commit_after_second_iteration):
        first.loop.run_transaction()
    assert [step.id for step in concurrent_steps] == [unpooled_id]
    assert (len(first.run_once()), len(second.run_once())) == (2, 1)


def test_deferred_task_retains_pool_slot_across_schedulers(simulation):
    first, second = simulation.create_scheduler(), simulation.create_scheduler()
    simulation.set_pool("warehouse", 1)
    deferred_id, next_id = simulation.submit_many(
        [NoOpOperator(pool="warehouse"), NoOpOperator(pool="warehouse")]
    )
    simulation.defer_step(*first.run_once(), signal="go")
    assert first.run_once() == second.run_once() == []
    simulation.signal(deferred_id, "go")
    finish_step(*second.run_once())
    second.flush_outboxes()
    assert [step.id for step in first.run_once()] == [next_id]


@pytest.mark.parametrize("clear_count", [0, 30])
def test_two_schedulers_count_each_upstream_once_in_dense_graph(simulation, clear_count):
    layers = [[NoOpOperator() for _ in range(12)] for _ in range(5)]
    for upstream_layer, downstream_layer in pairwise(layers):
        for operator in upstream_layer:
            operator >> downstream_layer
    ids = simulation.submit_many(operator for layer in layers for operator in layer)
    schedulers = simulation.create_scheduler(3), simulation.create_scheduler(3)

    def clear_tasks():
        for index in range(clear_count):
            simulation.clear(ids[index * 7 % len(ids)], downstream=index % 2 == 1)

    scheduler_loops = [partial(run_until_finished, simulation, scheduler) for scheduler in schedulers]
    first, second, _ = run_concurrently([*scheduler_loops, clear_tasks])
    run_concurrently(scheduler_loops)  # for tasks that were cleared after the schedulers returned
    rows, _ = check_tables(simulation)
    assert {task.state for task in rows.values()} == {"success"}
    assert clear_count or sorted(first + second) == ids
