"""Runs the state machine's services, and sends the reports that their slots would send."""

import itertools
import json
from dataclasses import dataclass

from deferral import TaskError
from deferral.model.outcomes import Outcome
from deferral.model.states import STOP
from deferral.scheduler.auxiliary_step import AuxiliaryStep
from deferral.scheduler.running_step import RunningStep
from deferral.worker import protocol
from tests.store.reference_model import WaitRecord
from tests.store.simulation import SimulatedLoop, finish_step

SERIALIZED_ERROR = TaskError("Error", "injected failure").dumps()


@dataclass(eq=False)
class ActiveTrigger:
    """A trigger claim that has not sent its report. It may be stale."""

    claim: object
    service: SimulatedLoop
    wait: WaitRecord


@dataclass(eq=False)
class ActiveStep:
    """A step that has not sent its final report. It may be stale."""

    claim: RunningStep
    service: SimulatedLoop
    outcome: Outcome | None = None
    attributes: str | None = None
    kill_error: str | None = None
    has_sent_message: bool = False

    @property
    def request(self):
        return self.claim.request


class Driver:
    """In an `idle_mask`, bit N is set if `services[N]` skips the iteration."""

    def __init__(self, simulation, model, observed_events):
        self._simulation, self._model, self._observed_events = simulation, model, observed_events
        self.services, self.steps, self.triggers = [], [], []
        self.rows = {}
        self._token_counter = itertools.count(1)

    def create_token(self):
        return json.dumps(next(self._token_counter))

    def refresh_rows(self):
        self.rows = self._simulation.read_rows()

    def run_services(self, idle_mask):
        for index, service in enumerate(self.services):
            if not idle_mask >> index & 1 and (claims := service.run_once()):
                self.refresh_rows()
                for claim in claims:
                    self._register_claim(claim, service)
        self.refresh_rows()

    def _register_claim(self, claim, service):
        if isinstance(claim, AuxiliaryStep):
            claim.handle_report(protocol.StepCompleted(Outcome()))
        elif isinstance(claim, RunningStep):
            self._model.check_step_start(claim.request, self.rows)
            self.steps.append(ActiveStep(claim, service))
        else:
            wait = self._model.waits[self.rows[claim.id].attributes]
            self.triggers.append(ActiveTrigger(claim, service, wait))

    def select_reporter(self, candidates, index, idle_mask, *, is_final=True):
        """Yield at most one candidate, for which the caller sends a report, and then run the services.

        If `is_final`, remove it from `candidates`. If its claim is stale, assert that no row changes.
        """
        if candidates:
            reporter = select_item(candidates, index)
            if is_final:
                candidates.remove(reporter)
            row = self.rows[reporter.claim.id]
            if (row.holder, row.epoch) == (reporter.claim.holder, reporter.claim.epoch):
                yield reporter
            else:
                reporter.service.flush_outboxes()
                expected_rows = self._read_rows_without_log_size()
                yield reporter
                reporter.service.flush_outboxes()
                assert self._read_rows_without_log_size() == expected_rows
                role = "scheduler" if isinstance(reporter, ActiveStep) else "triggerer"
                self._observed_events.add(("rejected", role))
        self.run_services(idle_mask)

    def _read_rows_without_log_size(self):
        """The log lines of a stale claim are still stored, so `log_size` may change."""
        rows = self._simulation.read_rows()
        for task in rows.values():
            task.log_size = 0
        return rows

    def select_kill_reporter(self, index, idle_mask, state, *, is_final=True, task_id=None):
        """Like `select_reporter`, for a step that calls `on_kill`. It is biased to steps being stopped."""
        steps = [
            step
            for step in self.steps
            if step.outcome is None
            and task_id in (None, step.claim.id)
            and (step.request.next_method != STOP or step.request.is_kill_pending)
        ]
        stopping_steps = [
            step for step in steps if step.request.is_final_step or step.claim.slot.stop_reasons
        ]
        candidates = stopping_steps if stopping_steps and index % 4 else steps
        for step in self.select_reporter(candidates, index, idle_mask, is_final=False):
            if is_final:
                self.steps.remove(step)
            # Only a timeout step can call `on_kill` and then return a result.
            must_fail = state == "success" and not step.request.pending_timeout_reason
            self._set_outcome(step, "failed" if must_fail else state)
            yield step

    def ensure_attributes(self, step):
        step.attributes = step.attributes or step.request.attributes or self.create_token()
        return step.attributes

    def send_outcome(self, step, state):
        """Send the message that precedes `on_cleanup`."""
        self._simulate_hooks(step, state)
        attributes = self.ensure_attributes(step)
        step.claim.handle_message(protocol.OutcomeRequest(step.outcome, attributes, step.kill_error))

    def send_completion(self, step, state, cleanup_error=None):
        self._simulate_hooks(step, state)
        outcome_fields = step.outcome._asdict()
        finish_step(step.claim, kill_error=step.kill_error, cleanup_error=cleanup_error, **outcome_fields)

    def _simulate_hooks(self, step, state):
        """End the remote job if a real slot would have, and set the outcome if there is none."""
        request = step.request
        if (request.next_method != STOP or request.is_kill_pending) and step.kill_error is None:
            self._model.ended_jobs.add((request.id, request.try_number))
        if step.outcome is None:
            self._set_outcome(step, state)

    def _set_outcome(self, step, state):
        request, stop_reasons = step.request, step.claim.slot.stop_reasons
        if request.is_final_step:
            step.outcome = Outcome(stop_reason=request.pending_timeout_reason)
        elif stop_reasons:
            step.outcome = Outcome(stop_reason=stop_reasons[-1])
        elif state == "success":
            self._model.results[request.id, request.try_number] = result = self.create_token()
            step.outcome = Outcome(state, result=result)
        else:
            is_step_error = request.pending_timeout_reason is None
            self._model.get_cleanup(request).has_step_error |= is_step_error
            step.outcome = Outcome(
                state,
                can_retry=state == "failed",
                error=SERIALIZED_ERROR,
                stop_reason=request.pending_timeout_reason,
                is_step_error=is_step_error,
            )
        step.has_sent_message = True


def select_item(items, index):
    return items[index % len(items)]
