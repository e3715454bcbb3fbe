"""Extensions and heartbeats against expiry, clears, lost commit responses and row locks."""

from unittest import mock

import pytest

from deferral import Conflict
from deferral.model.clock import SECOND, to_timestamp
from deferral.model.outcomes import Outcome
from deferral.model.transitions import broker, timeouts
from deferral.store import runs
from deferral.worker import protocol
from tests.store.driver import SERIALIZED_ERROR
from tests.store.simulation import NoOpOperator, check_step_deadline, drop_commit_response, finish_step


def start_step(simulation, **options):
    """Return a scheduler, and a step that has sent the heartbeat that marks its start."""
    scheduler = simulation.create_scheduler()
    simulation.submit(NoOpOperator(**options))
    (step,) = scheduler.run_once()
    step.handle_message(protocol.Heartbeat(simulation.now))
    scheduler.run_once()
    return scheduler, step


def get_remaining_seconds(simulation, id):
    deadlines = timeouts.get_pending_deadlines(simulation.read_rows()[id])
    return {reason: (timestamp - simulation.now) / SECOND for reason, timestamp in deadlines.items()}


@pytest.mark.parametrize("is_committed", [True, False])
def test_step_extension_is_applied_once_if_commit_response_is_lost(simulation, is_committed):
    scheduler, step = start_step(simulation, execution_timeout=60)
    step.handle_message(protocol.ExtensionRequest(10 * SECOND, None))
    with drop_commit_response(scheduler.database, is_committed=is_committed):
        scheduler.run_once()
    scheduler.run_once()
    assert get_remaining_seconds(simulation, step.id) == {"execution_timeout": 70}
    assert [response[0] for response in step.slot.responses] == [simulation.get_timestamp_after(70)]


def test_extension_that_scheduler_has_not_read_wins_against_its_check(simulation):
    scheduler, step = start_step(simulation, total_timeout=60)
    simulation.extend_deadline(step.id, 10)
    simulation.advance_clock(60)
    check_step_deadline(step)
    scheduler.flush_outboxes()
    assert step.slot.stop_reasons == []
    simulation.advance_clock(10)
    check_step_deadline(step)
    scheduler.flush_outboxes()
    assert step.slot.stop_reasons == ["total_timeout"]
    with pytest.raises(Conflict, match="already ending: total_timeout"):
        simulation.extend_deadline(step.id, 10)


def test_heartbeat_that_is_unread_when_check_is_due_wins(simulation):
    scheduler, step = start_step(simulation, heartbeat_timeout=60)
    simulation.advance_clock(61)
    step.deadline_monitor.run_check(step)
    scheduler.run_once()
    step.handle_message(protocol.Heartbeat(simulation.get_timestamp_after(-2)))
    step.deadline_monitor.run_check(step)
    scheduler.run_once()
    assert step.slot.stop_reasons == []
    assert get_remaining_seconds(simulation, step.id) == {"heartbeat_timeout": 58}


def test_queued_step_is_extended_and_its_message_is_stale_after_expiry(simulation):
    triggerer, id = simulation.create_triggerer(), simulation.submit(NoOpOperator(schedule_timeout=60))
    simulation.update_row(id, broker.enqueue_task)
    epoch = simulation.read_rows()[id].epoch
    simulation.extend_deadline(id, 10)
    simulation.advance_clock(69)
    triggerer.run_once()
    assert broker.is_queued_at_epoch(simulation.read_rows()[id], epoch)
    simulation.advance_clock(1)
    triggerer.run_once()
    assert not broker.is_queued_at_epoch(simulation.read_rows()[id], epoch)
    assert simulation.get(id).timeout_reason == "schedule_timeout"


def test_schedule_timeout_does_not_run_in_retry_delay_after_lost_messages(simulation):
    triggerer = simulation.create_triggerer()
    id = simulation.submit(NoOpOperator(schedule_timeout=60, retries=1, retry_delay=100))
    simulation.update_row(id, broker.enqueue_task)
    simulation.update_row(
        id, lambda task, now: broker.record_message_loss(task, broker.MAX_MESSAGE_LOSSES, now)
    )
    simulation.advance_clock(99)
    triggerer.run_once()
    assert simulation.get(id).state == "up_for_retry"


@pytest.mark.parametrize(("method_name", "arguments"), [("extend_run_deadline", [30]), ("clear_run", [])])
def test_cleared_task_has_deadline_that_its_run_got_after_it_ended(simulation, method_name, arguments):
    scheduler = simulation.create_scheduler()
    simulation.submit_many([NoOpOperator(), NoOpOperator()], run="nightly", timeout=60)
    ended_step, other_step = scheduler.run_once()
    finish_step(ended_step)
    if method_name == "clear_run":
        finish_step(other_step, "failed")
    scheduler.run_once()
    simulation.advance_clock(30)
    getattr(simulation, method_name)("nightly", *arguments)
    simulation.clear(ended_step.id)
    assert to_timestamp(simulation.get_run("nightly").deadline, "") == simulation.get_timestamp_after(60)
    assert get_remaining_seconds(simulation, ended_step.id) == {"run_timeout": 60}


def test_locked_run_with_due_warning_causes_no_busy_loop(postgres_simulation):
    simulation, scheduler = postgres_simulation, postgres_simulation.create_scheduler()
    simulation.submit_many([NoOpOperator()], run="nightly", warn_after=10)
    simulation.advance_clock(10)

    def run_scheduler_while_locked(transaction):
        runs.get_run_row(transaction.connection, "nightly", lock=True)
        with mock.patch.object(scheduler.loop.services[0], "schedule_refresh") as schedule_refresh:
            for _ in range(3):
                scheduler.run_once()
        assert any(call.args > (0,) for call in schedule_refresh.call_args_list)

    simulation.create_database().run_transaction(run_scheduler_while_locked)
    scheduler.run_once()
    assert simulation.get_run("nightly").overdue_at is not None


def test_stack_that_arrives_after_outcome_does_not_replace_its_error(simulation):
    scheduler, step = start_step(simulation, execution_timeout=60)
    step.handle_message(protocol.OutcomeRequest(Outcome("success"), None, None))
    scheduler.run_once()
    step.handle_message(protocol.FieldUpdate("error", SERIALIZED_ERROR))
    finish_step(step)
    scheduler.run_once()
    assert (simulation.get(step.id).state, simulation.get(step.id).error) == ("success", None)


def test_extension_is_not_counted_as_transition(simulation):
    scheduler, step = start_step(simulation, execution_timeout=60)
    metrics = scheduler.loop.services[0].metrics
    step.handle_message(protocol.ExtensionRequest(SECOND, None))
    scheduler.run_once()
    assert [value for _, labels, value in metrics.iter_samples() if labels == {"state": "running"}] == [1]
