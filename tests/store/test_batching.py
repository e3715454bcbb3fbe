"""The size and atomicity of one transaction."""

import pytest

from deferral.model.transitions import tries
from tests.store.simulation import NoOpOperator, drop_commit_response, finish_step, fire_trigger

TASK_COUNT = 1000  # a write of this size has several chunks


def test_claim_count_equals_free_slot_count(simulation):
    simulation.submit_many([NoOpOperator() for _ in range(100)])
    scheduler = simulation.create_scheduler(32)
    steps = scheduler.run_once()
    assert (len(steps), scheduler.run_once()) == (32, [])
    for step in steps[:5]:
        finish_step(step)
    assert len(scheduler.run_once()) == 5
    assert simulation.counts()["running"] == 32


def test_timeout_and_stop_steps_use_reserved_slots(simulation):
    scheduler = simulation.create_scheduler(32)
    ids = simulation.submit_many([NoOpOperator() for _ in range(96)])
    for _ in range(3):
        for step in scheduler.run_once():
            simulation.defer_step(step, timeout=1, signal="go")
    simulation.submit_many([NoOpOperator() for _ in range(40)])
    assert len(scheduler.run_once()) == 32

    simulation.advance_clock(2)
    timed_out_ids = {step.id for step in scheduler.run_once()}
    for id in set(ids) - timed_out_ids:
        simulation.cancel(id)

    assert (len(timed_out_ids), len(scheduler.run_once())) == (32, 4)


@pytest.mark.parametrize(("has_signal", "expected_method"), [(False, "__timeout__"), (True, "resume")])
def test_expired_deferral_is_stored_and_resumed_in_one_iteration(simulation, has_signal, expected_method):
    scheduler, id = simulation.create_scheduler(), simulation.submit(NoOpOperator())
    (step,) = scheduler.run_once()
    simulation.defer_step(step, timeout=0.01, signal="go")
    if has_signal:
        simulation.signal(id, "go")
    simulation.advance_clock(0.02)
    (resume_step,) = scheduler.run_once()
    assert resume_step.request.next_method == expected_method
    assert simulation.get_state_history(id) == ["scheduled", "running", "deferred", "scheduled", "running"]


@pytest.mark.parametrize("invalid_index", [0, TASK_COUNT // 2, -1])
def test_constraint_violation_in_any_chunk_rolls_back_write(simulation, invalid_index):
    ids = simulation.submit_many([NoOpOperator() for _ in range(TASK_COUNT)])
    database = simulation.create_database()

    def abort_tasks_with_invalid_row(transaction):
        transaction.lock_tasks(ids)
        for task in transaction.tasks.values():
            tries.abort_task(task, transaction.now)
        transaction.tasks[ids[invalid_index]].end_date = None

    with pytest.raises(database.backend.permanent_errors, match="final_when_ended"):
        database.run_transaction(abort_tasks_with_invalid_row)
    assert simulation.counts()["scheduled"] == TASK_COUNT
    assert database.run_transaction(lambda transaction: transaction.lock_task(ids[0])).state == "scheduled"


def test_interrupt_after_first_chunks_rolls_back_write(simulation):
    ids = simulation.submit_many([NoOpOperator() for _ in range(TASK_COUNT)])
    database = simulation.create_database()

    def abort_tasks_and_interrupt(transaction):
        transaction.lock_tasks(ids)
        for task in transaction.tasks.values():
            tries.abort_task(task, transaction.now)
        transaction.collect_writes()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        database.run_transaction(abort_tasks_and_interrupt)
    assert database.run_transaction(lambda transaction: transaction.lock_task(ids[0])).state == "scheduled"
    assert simulation.counts()["scheduled"] == TASK_COUNT


def start_standalone_with_wait(simulation):
    standalone = simulation.create_standalone()
    simulation.submit(NoOpOperator())
    (step,) = standalone.run_once()
    simulation.defer_step(step, timeout=60)
    return standalone


def test_standalone_starts_trigger_and_resumes_task_in_one_transaction_each(simulation):
    standalone = start_standalone_with_wait(simulation)
    (claim,) = standalone.run_once()
    fire_trigger(standalone, claim, simulation.now, '"done"')
    (resume_step,) = standalone.run_once()
    assert (resume_step.request.next_method, resume_step.request.event) == ("resume", '"done"')
    assert not standalone.outbox


def test_trigger_starts_after_claim_with_unknown_commit_outcome(simulation):
    standalone = start_standalone_with_wait(simulation)
    with drop_commit_response(standalone.database, is_committed=True):
        assert standalone.run_once() == []
    (claim,) = standalone.run_once()
    assert simulation.read_rows()[claim.id].is_held(claim.holder, claim.epoch)
