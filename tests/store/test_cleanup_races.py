"""Requests that arrive while a cleanup is abandoned or retried."""

import pytest

from deferral import Conflict
from deferral.model.outcomes import Outcome
from deferral.worker import protocol
from tests.store.simulation import NoOpOperator, finish_step

KILL_ERROR = "AttributeError: job"


def test_clear_during_on_cleanup_after_abandoned_on_kill_starts_new_try(simulation):
    scheduler, id = simulation.create_scheduler(), simulation.submit(NoOpOperator())
    (step,) = scheduler.run_once()
    step.handle_message(protocol.OutcomeRequest(Outcome(stop_reason="execution_timeout"), "1", KILL_ERROR))
    scheduler.run_once()
    simulation.clear(id)
    finish_step(step, None, stop_reason="execution_timeout", kill_error=KILL_ERROR)
    scheduler.run_once()
    assert simulation.get(id).try_number == 2


def test_retry_cleanup_holds_key(simulation):
    scheduler, id = simulation.create_scheduler(), simulation.submit(NoOpOperator(), key="report")
    (step,) = scheduler.run_once()
    simulation.cancel(id)
    finish_step(step, None, stop_reason="cancelled", kill_error=KILL_ERROR)
    scheduler.run_once()
    simulation.retry_cleanup(id)
    with pytest.raises(Conflict, match="on_kill is running again"):
        simulation.submit(NoOpOperator(), key="report")
    (step,) = scheduler.run_once()
    finish_step(step, None)
    scheduler.run_once()
    assert simulation.submit(NoOpOperator(), key="report") != id


def test_new_try_resets_crash_count(simulation):
    scheduler, id = simulation.create_scheduler(), simulation.submit(NoOpOperator())
    (step,) = scheduler.run_once()
    simulation.clear(id)
    step.handle_slot_exit("was killed", has_started=False)
    scheduler.run_once()
    task = simulation.read_rows()[id]
    assert (task.try_number, task.crash_count) == (2, 0)
