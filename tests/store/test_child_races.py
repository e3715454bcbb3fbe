"""Child tasks under real service loops, with fake slots: shared transactions, and rows that are locked."""

import contextlib

import pytest
import sqlalchemy as sa

from deferral.model.outcomes import Deferral
from deferral.triggers import ChildTasks
from deferral.worker import protocol
from tests.store.simulation import NoOpOperator, drop_commit_response, finish_step, intercept_calls


def defer_on_children(simulation, step, child_count, **options):
    trigger = ChildTasks([NoOpOperator(**options) for _ in range(child_count)])
    fields = trigger._get_deferral_fields(simulation.now)
    step.handle_report(
        protocol.StepDeferred(Deferral(simulation.now, "resume", None, None, None, **fields), None)
    )


def start_parent(simulation, scheduler, child_count, **options):
    """Return the id of a new parent, whose deferral is in the outbox of `scheduler`."""
    id = simulation.submit(NoOpOperator())
    (step,) = scheduler.run_once()
    defer_on_children(simulation, step, child_count, **options)
    return id


@contextlib.contextmanager
def lock_task(simulation, id):
    with sa.create_engine(simulation.url, poolclass=sa.NullPool).begin() as connection:
        connection.execute(sa.text("SELECT 1 FROM deferral_task WHERE id = :id FOR UPDATE"), {"id": id})
        yield


def test_child_is_claimed_in_transaction_that_stores_it(simulation):
    scheduler = simulation.create_scheduler()
    id = start_parent(simulation, scheduler, 2)
    steps, rows = scheduler.run_once(), simulation.read_rows()
    assert len(steps) == 2 and all(step.is_valid(rows[step.id]) for step in steps)
    for step in steps:
        finish_step(step)
    assert [step.id for step in scheduler.run_once()] == [id]


@pytest.mark.parametrize("is_committed", [False, True])
def test_unknown_commit_outcome_neither_loses_nor_doubles_children(simulation, is_committed):
    scheduler = simulation.create_scheduler()
    id = start_parent(simulation, scheduler, 3, queue="other")
    with drop_commit_response(scheduler.database, is_committed=is_committed):
        scheduler.run_once()
    scheduler.run_once()
    assert len(simulation.tasks(parent_id=id)) == 3


@pytest.mark.parametrize(
    ("first_state", "second_state", "expected_method"),
    [("success", "success", "resume"), ("success", "failed", "__stop__"), ("failed", "success", "__stop__")],
)
def test_last_children_end_on_two_schedulers_at_once(
    postgres_simulation, first_state, second_state, expected_method
):
    simulation = postgres_simulation
    first, second = simulation.create_scheduler(1), simulation.create_scheduler(1)
    id = start_parent(simulation, first, 2)
    (first_step,), (second_step,) = first.run_once(), second.run_once()
    finish_step(first_step, first_state)
    finish_step(second_step, second_state)

    def commit_after_second_iteration(commit):
        assert second.run_once() == []
        commit()

    with intercept_calls(first.database, "commit", commit_after_second_iteration):
        first.loop.run_transaction()
    second.flush_outboxes()
    steps = first.run_once() + second.run_once()
    assert [(step.id, step.request.next_method) for step in steps] == [(id, expected_method)]


def test_locked_parent_neither_starves_other_tasks_nor_spins_loop(postgres_simulation):
    simulation = postgres_simulation
    scheduler = simulation.create_scheduler(150)
    id = start_parent(simulation, scheduler, 120)
    steps = scheduler.run_once()
    with lock_task(simulation, id):
        for step in steps:
            finish_step(step)
        scheduler.run_once()
        simulation.advance_clock(1)
        upstream, teardown = NoOpOperator(), NoOpOperator(trigger_rule="all_done")
        upstream >> teardown
        upstream_id, teardown_id = simulation.submit_many([upstream, teardown])
        simulation.cancel(upstream_id)
        assert [step.id for _ in range(3) for step in scheduler.run_once()] == [teardown_id]
        for _ in range(3):
            scheduler.run_once()
            assert scheduler.loop._get_transaction_delay() > 0
    assert [step.id for _ in range(3) for step in scheduler.run_once()] == [id]


def test_stop_of_parent_waits_for_locked_child(postgres_simulation):
    simulation = postgres_simulation
    scheduler = simulation.create_scheduler()
    simulation.set_pool("paused", 0)
    id = start_parent(simulation, scheduler, 2, pool="paused")
    scheduler.run_once()
    with lock_task(simulation, id + 1):
        simulation.cancel(id)
        assert scheduler.run_once() == []
    assert [step.id for step in scheduler.run_once()] == [id]
    assert [child.state for child in simulation.tasks(parent_id=id)] == ["aborted"] * 2


def test_second_forced_cancel_waits_for_running_child(simulation):
    scheduler = simulation.create_scheduler()
    id = start_parent(simulation, scheduler, 1)
    (child_step,) = scheduler.run_once()
    assert [simulation.cancel(id, force=True).state for _ in range(2)] == ["aborting"] * 2
    assert scheduler.run_once() == [] and child_step.slot.stop_reasons == ["cancelled"]
    finish_step(child_step, None, stop_reason="cancelled")
    assert [step.id for step in scheduler.run_once()] == [id]


def test_query_count_is_independent_of_parent_count(simulation):
    def count_queries(parent_count):
        queries = []

        def record_query(fetch_all, statement, **parameters):
            queries.append(statement)
            return fetch_all(statement, **parameters)

        ids = simulation.submit_many([NoOpOperator() for _ in range(parent_count)], owner="alice")
        for step in scheduler.run_once():
            defer_on_children(simulation, step, 1, pool="paused")
        with intercept_calls(scheduler.database, "fetch_all", record_query):
            scheduler.run_once()
            for id in ids:
                simulation.cancel(id)
            steps = scheduler.run_once()
        assert len(steps) == parent_count
        for step in steps:
            finish_step(step, None)
        scheduler.run_once()
        return len(queries)

    scheduler = simulation.create_scheduler(20)
    simulation.set_pool("paused", 0)
    assert count_queries(12) <= count_queries(2) + 2
