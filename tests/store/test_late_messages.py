"""A late or duplicate message never overwrites newer state."""

import pytest

from deferral import Conflict
from deferral.model.outcomes import SlotFailure
from deferral.model.transitions import steps
from deferral.store import processes
from deferral.worker import protocol
from tests.store.simulation import (
    LEASE_SECONDS,
    NoOpOperator,
    drop_commit_response,
    finish_step,
    fire_trigger,
)


def start_step(simulation, scheduler, **arguments):
    simulation.submit(NoOpOperator(**arguments))
    (step,) = scheduler.run_once()
    return step


def test_stale_slot_failure_does_not_affect_resumed_task(simulation):
    scheduler, triggerer = simulation.create_scheduler(), simulation.create_triggerer()
    first_step = start_step(simulation, scheduler, retries=1)
    simulation.defer_step(first_step)
    scheduler.flush_outboxes()
    (claim,) = triggerer.run_once()
    fire_trigger(triggerer, claim, simulation.now)
    triggerer.flush_outboxes()

    def assert_slot_failure_is_ignored(expected_state):
        initial_rows = simulation.read_rows()
        scheduler.outbox.add_transition(
            first_step, lambda task, now: steps.handle_slot_failure(task, SlotFailure("the slot exited"), now)
        )
        scheduler.flush_outboxes()
        assert simulation.read_rows() == initial_rows and initial_rows[first_step.id].state == expected_state

    assert_slot_failure_is_ignored("scheduled")
    (resume_step,) = scheduler.run_once()
    assert_slot_failure_is_ignored("running")
    finish_step(resume_step)
    scheduler.run_once()
    assert simulation.get_state_history(first_step.id) == [
        "scheduled",
        "running",
        "deferred",
        "scheduled",
        "running",
        "success",
    ]
    assert simulation.get(first_step.id).try_number == 1


@pytest.mark.parametrize("expected_state", ["success", "deferred"])
@pytest.mark.parametrize("function_name", ["remove_process", "orphan_tasks"])
def test_paused_reaper_does_not_orphan_finished_step(simulation, monkeypatch, function_name, expected_state):
    holder, reaper = simulation.create_scheduler(), simulation.create_scheduler()
    step = start_step(simulation, holder)
    write, has_paused = reaper.database.run_transaction, False

    def write_after_step_report(change, *arguments):
        nonlocal has_paused
        if getattr(change, "func", None) is getattr(processes, function_name) and not has_paused:
            has_paused = True
            finish_step(step) if expected_state == "success" else simulation.defer_step(step)
            holder.flush_outboxes()
        return write(change, *arguments)

    monkeypatch.setattr(reaper.database, "run_transaction", write_after_step_report)
    simulation.advance_clock(LEASE_SECONDS + 1)
    assert reaper.run_once() == [] and has_paused
    simulation.advance_clock(1)
    assert holder.run_once() == []  # sends a heartbeat after the step has ended
    assert simulation.get_state_history(step.id) == ["scheduled", "running", expected_state]
    assert step.slot.stop_reasons == []


def test_heartbeat_during_reaper_pause_prevents_orphaning(simulation, monkeypatch):
    holder, reaper = simulation.create_scheduler(), simulation.create_scheduler()
    step = start_step(simulation, holder)
    write = reaper.database.run_transaction

    def write_after_heartbeat(change, *arguments):
        if getattr(change, "func", None) is processes.remove_process:
            holder.run_once()
        return write(change, *arguments)

    monkeypatch.setattr(reaper.database, "run_transaction", write_after_heartbeat)
    simulation.advance_clock(LEASE_SECONDS + 1)
    assert reaper.run_once() == []
    assert simulation.get_state_history(step.id) == ["scheduled", "running"]
    assert step.slot.stop_reasons == []


def test_orphaned_step_is_stopped_and_its_reports_are_rejected(simulation):
    holder, reaper = simulation.create_scheduler(), simulation.create_scheduler()
    step = start_step(simulation, holder)
    simulation.advance_clock(LEASE_SECONDS + 1)
    (stop_step,) = reaper.run_once()
    step.handle_message(protocol.CheckpointRequest('"late"'))
    holder.run_once()
    assert (step.slot.responses, step.slot.stop_reasons) == ([None], ["orphaned"])
    finish_step(step, result='"late"')
    holder.run_once()
    finish_step(stop_step, None)
    reaper.run_once()
    task = simulation.get(step.id)
    assert (task.state, task.stop_reason, task.result) == ("failed", "orphaned", None)


def test_cancel_after_completion_returns_success(simulation):
    scheduler = simulation.create_scheduler()
    id = simulation.submit(NoOpOperator(), owner="ann")
    (step,) = scheduler.run_once()
    finish_step(step, result="7")
    scheduler.run_once()
    response = simulation.cancel(id, owner="ann")
    assert (response.state, response.result, response.stop_reason) == ("success", 7, None)
    assert simulation.get_state_history(id) == ["scheduled", "running", "success"]
    assert [task.state for task in simulation.tasks(owner="ann")] == ["success"]


@pytest.mark.parametrize("expected_state", ["success", "aborted"])
def test_cancel_before_completion_returns_aborting_and_reaches_one_final_state(simulation, expected_state):
    scheduler = simulation.create_scheduler()
    id = simulation.submit(NoOpOperator(retries=1), owner="ann")
    (step,) = scheduler.run_once()
    assert simulation.cancel(id, owner="ann").state == "aborting"
    if expected_state == "success":  # the step returned before it received the stop request
        finish_step(step, result="7")
    else:
        scheduler.run_once()
        finish_step(step, None, stop_reason=step.slot.stop_reasons[0])
    assert scheduler.run_once() == []
    assert simulation.get_state_history(id) == ["scheduled", "running", "aborting", expected_state]
    assert [task.state for task in simulation.tasks(owner="ann")] == [expected_state]
    assert simulation.cancel(id).state == expected_state
    assert simulation.get(id).result == (7 if expected_state == "success" else None)


@pytest.mark.parametrize("is_committed", [True, False], ids=["committed", "rolled back"])
def test_lost_commit_response_repeats_no_step_and_consumes_no_retry(simulation, is_committed):
    scheduler = simulation.create_scheduler()
    id = simulation.submit(NoOpOperator())
    with drop_commit_response(scheduler.database, is_committed=is_committed):
        assert scheduler.run_once() == []
    (first_step,) = scheduler.run_once()
    # The timer is already due, so one commit stores the deferral and claims the next step.
    simulation.defer_step(first_step, timer=simulation.now)
    with drop_commit_response(scheduler.database, is_committed=is_committed):
        assert scheduler.run_once() == []
    (resume_step,) = scheduler.run_once()
    finish_step(resume_step)
    with drop_commit_response(scheduler.database, is_committed=is_committed):
        assert scheduler.run_once() == []
    assert scheduler.run_once() == []
    assert (simulation.get(id).state, simulation.get(id).try_number) == ("success", 1)
    states = simulation.get_state_history(id)
    assert (states.count("deferred"), states.count("success")) == (1, 1)


def test_clear_with_try_number_is_idempotent_for_unstarted_step(simulation):
    scheduler = simulation.create_scheduler()
    step = start_step(simulation, scheduler)
    simulation.clear(step.id, try_number=1)
    step.handle_slot_exit("was killed", has_started=False)
    assert [new_step.try_number for new_step in scheduler.run_once()] == [2]
    assert simulation.clear(step.id, try_number=1).state == "running"


def test_checkpoint_during_on_kill_makes_on_kill_pending_again(simulation):
    scheduler = simulation.create_scheduler()
    step = start_step(simulation, scheduler)
    simulation.cancel(step.id)
    for message in [
        protocol.KillStarted(None),
        protocol.CheckpointRequest('"job-1"'),
        protocol.KillEnded(True),
    ]:
        step.handle_message(message)
    step.handle_slot_exit("was killed")
    (stop_step,) = scheduler.run_once()
    assert (stop_step.request.is_kill_pending, stop_step.request.attributes) == (1, '"job-1"')


@pytest.mark.parametrize("downstream", [False, True])
def test_clear_never_reactivates_two_tasks_with_same_key(simulation, downstream):
    scheduler = simulation.create_scheduler()
    step = start_step(simulation, scheduler)
    finish_step(step, "failed")
    scheduler.run_once()
    same_key_ids = [simulation.submit(NoOpOperator(), upstream=step.id, key="report") for _ in range(2)]
    if downstream:
        with pytest.raises(Conflict, match='its key "report"'):
            simulation.clear(step.id, downstream=True)
    else:
        simulation.clear(step.id)
    states = sorted(simulation.get(id).state for id in same_key_ids)
    assert states == ["upstream_failed", "upstream_failed" if downstream else "waiting"]
