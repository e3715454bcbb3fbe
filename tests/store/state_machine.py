"""Hypothesis rules that interleave requests, reports and faults across two schedulers and two triggerers."""

import contextlib
import json
import sys

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from deferral import Conflict
from deferral.model.cleanup_state import IncompleteCleanup
from deferral.model.clock import SECOND, to_datetime
from deferral.model.outcomes import Outcome
from deferral.model.policy import TRIGGER_RULES
from deferral.model.states import FINAL_STATES, RETRY_CLEANUP, STOP
from deferral.worker import protocol
from tests.store.deadline_model import get_earliest_deadline, is_try_ending
from tests.store.driver import SERIALIZED_ERROR, Driver, select_item
from tests.store.invariants import check_tables
from tests.store.reference_model import CleanupRecord, ReferenceModel, WaitRecord
from tests.store.simulation import (
    LEASE_SECONDS,
    NoOpOperator,
    NoOpSensor,
    check_step_deadline,
    drop_commit_response,
    fail_kill,
    fire_trigger,
)
from triggerer.protocol import HeartbeatRecorded, TriggerFailed

_ALL_IDLE_MASK = 0b1111
# Reduced modulo the candidate count, so that data generation is independent of the store's state.
indexes = st.integers(0, 11)
# One bit for each service that skips the iteration after a rule.
idle_masks = st.just(0) | st.integers(0, _ALL_IDLE_MASK)
kill_outcome_states = st.sampled_from(["failed", "skipped", "success"])
timeouts = st.sampled_from([None, 100, 30, 0])
limits = st.sampled_from(
    [
        {},
        {"heartbeat_timeout": 20},
        {"heartbeat_timeout": 30, "total_timeout": 100, "warn_after": 30},
        {},
        {"schedule_timeout": 30, "warn_after": 100},
        {"total_timeout": 30},
        {"deadline_at": 100, "total_timeout": 100, "schedule_timeout": 100},
    ]
)
extension_seconds = st.sampled_from([30, 70])
task_specs = st.fixed_dictionaries(
    {
        "retries": st.sampled_from([1, 0, 2]),
        "execution_timeout": st.sampled_from([None, 100, 30]),
        "sensor_timeout": st.sampled_from([None, None, 100, 30]),
        "cleanup_timeout": st.sampled_from([300, 30, 0]),
        "pool": st.sampled_from([None, None, "pool"]),
        "key": st.sampled_from([None, None, "key"]),
        "trigger_rule": st.sampled_from(TRIGGER_RULES),
        "upstream": st.just([]) | st.lists(indexes, max_size=2),
        "delay": st.sampled_from([None, None, None, 30]),
        "limits": limits,
    }
)


class StoreStateMachine(RuleBasedStateMachine):
    def __init__(self, simulation, observed_events):
        super().__init__()
        self.simulation, self.observed_events = simulation, observed_events
        simulation.reset_store()
        simulation.set_pool("pool", 1)
        self.model = ReferenceModel(simulation, observed_events)
        self.driver = Driver(simulation, self.model, observed_events)

    @property
    def rows(self):
        return self.driver.rows

    @initialize(
        specs=st.lists(task_specs, min_size=5, max_size=5),
        trigger_timeouts=st.tuples(timeouts, timeouts),
        is_standalone=st.booleans(),
        has_timer=st.booleans(),
    )
    def create_services_and_tasks(self, specs, trigger_timeouts, is_standalone, has_timer):
        simulation, services = self.simulation, self.driver.services
        if is_standalone:
            services += [simulation.create_standalone(2), simulation.create_scheduler(2)]
        else:
            services += [simulation.create_scheduler(2), simulation.create_scheduler(2)]
            services.append(simulation.create_triggerer())
        services.append(simulation.create_triggerer(1))
        for spec in specs:
            self.submit_task(spec, 0)
        for timeout in trigger_timeouts:
            self.defer_on_trigger(0, 0, timeout)
        event_source = {"timer": simulation.get_timestamp_after(30)} if has_timer else {"signal": "go"}
        self._defer_step(0, 0, None, **event_source)

    # Client requests.

    @rule(spec=task_specs, idle_mask=idle_masks)
    def submit_task(self, spec, idle_mask):
        key, upstream_ids = spec["key"], {self._select_task(index) for index in spec["upstream"] if self.rows}
        active_ids = [id for id, task in self.rows.items() if task.key and task.state not in FINAL_STATES]
        key_holder_ids = [id for id in active_ids if key and id not in self.model.cancelled_ids]
        operator, settings = (NoOpOperator(), {}) if key else self._create_operator(spec)
        start_at = to_datetime(self.simulation.get_timestamp_after(spec["delay"]))
        if key and any(task.key and task.request == RETRY_CLEANUP for task in self.rows.values()):
            with pytest.raises(Conflict, match="on_kill is running again"):
                self.simulation.submit(operator, key=key)
            return
        id = self.simulation.submit(operator, upstream=upstream_ids, key=key, start_at=start_at)
        assert key_holder_ids == ([id] if id in self.rows else [])
        self.model.submissions.setdefault(id, (operator, upstream_ids, start_at))
        settings["start_at"] = self.simulation.get_timestamp_after(spec["delay"])
        self.model.deadlines.settings.setdefault(id, settings)
        self.driver.run_services(idle_mask)

    def _create_operator(self, spec):
        """Return the operator, and its settings for the `DeadlineModel`."""
        option_names = "retries", "execution_timeout", "cleanup_timeout", "pool", "trigger_rule"
        options, timeout = (
            {name: spec[name] for name in option_names} | spec["limits"],
            spec["sensor_timeout"],
        )
        options["deadline_at"] = to_datetime(self.simulation.get_timestamp_after(options.get("deadline_at")))
        operator = NoOpOperator(**options) if timeout is None else NoOpSensor(timeout=timeout, **options)
        return operator, options | {"sensor_timeout": timeout}

    @rule(specs=st.tuples(task_specs, task_specs), timeout=st.sampled_from([30, 100]), idle_mask=idle_masks)
    def submit_run(self, specs, timeout, idle_mask):
        name, deadlines = f"run-{len(self.rows)}", self.model.deadlines
        (first, first_settings), (second, second_settings) = map(self._create_operator, specs)
        first >> second
        first_id, second_id = self.simulation.submit_many([first, second], run=name, timeout=timeout)
        self.model.submissions |= {first_id: (first, set(), None), second_id: (second, {first_id}, None)}
        is_handler = second.trigger_rule in ("one_failed", "all_failed", "all_done")
        deadlines.settings[first_id] = first_settings | {"run": name}
        deadlines.settings[second_id] = second_settings | {"run": None if is_handler else name}
        deadlines.run_deadlines[name] = self.simulation.get_timestamp_after(timeout)
        self.driver.run_services(idle_mask)

    @rule(index=indexes, seconds=extension_seconds, idle_mask=idle_masks)
    def extend_run_deadline(self, index, seconds, idle_mask):
        if run_deadlines := self.model.deadlines.run_deadlines:
            name = select_item(list(run_deadlines), index)
            is_active = any(task.run == name and task.end_date is None for task in self.rows.values())
            if is_active and run_deadlines[name] > self.simulation.now:
                self.simulation.extend_run_deadline(name, seconds)
                run_deadlines[name] += seconds * SECOND
            else:
                with pytest.raises(Conflict):
                    self.simulation.extend_run_deadline(name, seconds)
        self.driver.run_services(idle_mask)

    @rule(index=indexes, seconds=extension_seconds, is_named=st.booleans(), idle_mask=idle_masks)
    def extend_deadline(self, index, seconds, is_named, idle_mask):
        task = self.rows[self._select_task(index, self.model.get_pending_deadlines)]
        reasons = sorted(self.model.get_pending_deadlines(task))
        reason = select_item(reasons, index) if reasons and is_named else None
        if self._record_extension(task, seconds, reason):
            self.simulation.extend_deadline(task.id, seconds, reason=reason)
        else:
            with pytest.raises(Conflict):
                self.simulation.extend_deadline(task.id, seconds, reason=reason)
        self.driver.run_services(idle_mask)

    def _record_extension(self, task, seconds, reason):
        """Return whether the extension must be accepted."""
        deadline, earliest_reason = get_earliest_deadline(self.model.get_pending_deadlines(task))
        if (
            deadline is None
            or deadline <= self.simulation.now
            or (reason or earliest_reason) == "run_timeout"
        ):
            return False
        if reason is None and task.pending_timeout_reason and task.holder is None:
            return False  # the caller meant the wait's deadline, which has fired
        self.model.deadlines.extensions[task.id, task.version + 1] = seconds
        if (reason or earliest_reason) == "trigger_timeout":
            self.model.get_wait(task).timeout_at += seconds * SECOND
        return True

    @rule(index=indexes, idle_mask=idle_masks)
    def record_client_heartbeat(self, index, idle_mask):
        task = self.rows[self._select_task(index, lambda task: task.deadline_state.heartbeat_due_at)]
        with contextlib.nullcontext() if task.is_in_try else pytest.raises(Conflict):
            self.simulation.record_heartbeat(task.id)
            self.model.deadlines.record_heartbeat(task)
        self.driver.run_services(idle_mask)

    @rule(index=indexes, idle_mask=idle_masks)
    def cancel_task(self, index, idle_mask):
        self._cancel_and_check_response(self._select_task(index), force=False)
        self.driver.run_services(idle_mask)

    @rule(index=indexes, idle_mask=idle_masks, call_count=st.sampled_from([1, 1, 2]))
    def force_cancel(self, index, idle_mask, call_count):
        id = self._select_task(index, lambda task: task.state == "aborting")
        for _ in range(call_count):
            self.model.get_cleanup(self.rows[id]).is_forced |= self.rows[id].is_in_try
            self._cancel_and_check_response(id, force=True)
            self.driver.refresh_rows()
        task = self.rows[id]
        assert (
            task.state in FINAL_STATES
            or task.is_in_slot
            or (call_count == 1 and task.partition_key and not task.has_wait)
        )
        self.driver.run_services(idle_mask)

    def _cancel_and_check_response(self, id, force):
        old_task, response = self.rows[id], self.simulation.cancel(id, force=force)
        if old_task.state in FINAL_STATES:
            assert response.state == old_task.state
        elif old_task.final_state in FINAL_STATES and old_task.request != "cleared":
            assert response.state in (old_task.state, old_task.final_state if force else None)
        else:
            # A forced cancel also ends a try whose outcome was recorded before the cancel.
            recorded_state = old_task.final_state or (old_task.cleanup_state.outcome or Outcome()).state
            assert response.state in ("aborting", "aborted", recorded_state if force else None)
            self.model.cancelled_ids.add(id)

    @rule(index=indexes, idle_mask=idle_masks)
    def retry_cleanup(self, index, idle_mask):
        id = self._select_task(index, lambda task: task.cleanup_incomplete or task.next_cleanup_attempt)
        task = self.rows[id]
        is_reopenable = task.state in FINAL_STATES and task.cleanup_incomplete & IncompleteCleanup.CURRENT_TRY
        has_key_conflict = task.key and any(row.active_key for row in self.rows.values())
        if task.state == "aborting":
            assert self.simulation.retry_cleanup(id).next_cleanup_attempt is None
        elif is_reopenable and not has_key_conflict:
            assert self.simulation.retry_cleanup(id).state == "aborting"
            self.model.cancelled_ids.add(id)  # like a cancelled task, it may run only stop steps
            has_step_error = self.model.get_cleanup(task).has_step_error
            self.model.cleanups[id, task.try_number] = CleanupRecord(has_step_error=has_step_error)
        else:
            with pytest.raises(Conflict):
                self.simulation.retry_cleanup(id)
        self.driver.run_services(idle_mask)

    @rule(index=indexes, downstream=st.booleans(), idle_mask=idle_masks)
    def clear_task(self, index, downstream, idle_mask):
        try:
            self.simulation.clear(self._select_task(index), downstream)
        except Conflict:
            assert self.simulation.read_rows() == self.rows
        else:
            new_rows = self.simulation.read_rows()
            for id, old_task in self.rows.items():
                if new_rows[id].version != old_task.version:
                    self.model.cancelled_ids.discard(id)
                    cleanup = self.model.get_cleanup(old_task)
                    cleanup.is_cleared_after_abandon |= old_task.cleanup_state.is_abandoned
        self.driver.run_services(idle_mask)

    @rule(index=indexes, idle_mask=idle_masks)
    def send_signal(self, index, idle_mask):
        waiting_ids = [id for id, task in self.rows.items() if task.signal]
        id = select_item(waiting_ids, index) if waiting_ids and index % 3 else self._select_task(index)
        payload = self.driver.create_token()
        with contextlib.suppress(Conflict):
            self.simulation.signal(id, "go", json.loads(payload))
            self.model.signals[payload] = id, self.simulation.now
        self.driver.run_services(idle_mask)

    def _select_task(self, index, is_preferred=lambda task: False):
        preferred_ids = [id for id, task in self.rows.items() if is_preferred(task)]
        return select_item(preferred_ids if preferred_ids and index % 4 else list(self.rows), index)

    # Reports from steps and triggers.

    @rule(index=indexes, idle_mask=idle_masks, timeout=timeouts, seconds=st.sampled_from([30, 100, 0]))
    def defer_on_timer(self, index, idle_mask, timeout, seconds):
        self._defer_step(index, idle_mask, timeout, timer=self.simulation.get_timestamp_after(seconds))

    @rule(index=indexes, idle_mask=idle_masks, timeout=timeouts)
    def defer_on_signal(self, index, idle_mask, timeout):
        self._defer_step(index, idle_mask, timeout, signal="go")

    @rule(index=indexes, idle_mask=idle_masks, timeout=timeouts)
    def defer_on_trigger(self, index, idle_mask, timeout):
        self._defer_step(index, idle_mask, timeout)

    def _defer_step(self, index, idle_mask, timeout, **event_source):
        for step in self.driver.select_reporter(self.driver.steps, index, idle_mask):
            if step.request.is_final_step or step.outcome:
                self.driver.send_completion(step, "success")
            else:
                token = self.driver.create_token()
                timeout_at = self.simulation.get_timestamp_after(timeout)
                self.model.waits[token] = WaitRecord(timeout_at, event_source.get("timer"))
                self.simulation.defer_step(step.claim, timeout=timeout, attributes=token, **event_source)

    @rule(index=indexes, idle_mask=idle_masks, state=st.sampled_from(["success", "failed", "skipped"]))
    def end_step(self, index, idle_mask, state):
        for step in self.driver.select_reporter(self.driver.steps, index, idle_mask):
            self.driver.send_completion(step, state)

    @rule(
        index=indexes,
        idle_mask=idle_masks,
        state=st.sampled_from(["success", "failed"]),
        should_fail=st.sampled_from([False, False, True]),
    )
    def begin_on_cleanup(self, index, idle_mask, state, should_fail):
        for step in self.driver.select_reporter(self.driver.steps, index, idle_mask, is_final=should_fail):
            self.driver.send_outcome(step, state)
            if should_fail:
                self.model.get_cleanup(step.request).has_permanent_error = True
                self.driver.send_completion(step, state, cleanup_error="OSError: injected failure")

    @rule(
        index=indexes, idle_mask=idle_masks, state=kill_outcome_states, attempt_count=st.sampled_from([3, 1])
    )
    def fail_on_kill(self, index, idle_mask, state, attempt_count):
        task_id = None
        for attempt_index in range(attempt_count):
            if attempt_index:
                self.advance_clock(2, 0)
            for step in self.driver.select_kill_reporter(index, idle_mask, state, task_id=task_id):
                task_id = step.claim.id
                self.model.record_unconfirmed_kill(step.request)
                fail_kill(step.claim, step.outcome, self.driver.ensure_attributes(step))

    @rule(index=indexes, idle_mask=idle_masks, state=kill_outcome_states, has_on_cleanup=st.booleans())
    def fail_on_kill_permanently(self, index, idle_mask, state, has_on_cleanup):
        for step in self.driver.select_kill_reporter(index, idle_mask, state, is_final=not has_on_cleanup):
            step.kill_error = "AttributeError: injected failure"
            self.model.get_cleanup(step.request).has_permanent_error = True
            (self.driver.send_outcome if has_on_cleanup else self.driver.send_completion)(step, state)

    @rule(
        index=indexes,
        idle_mask=idle_masks,
        state=kill_outcome_states,
        timeout=timeouts,
        wait_type=st.sampled_from(["trigger", "timer", "signal"]),
    )
    def defer_on_kill(self, index, idle_mask, state, timeout, wait_type):
        for step in self.driver.select_kill_reporter(index, idle_mask, state):
            token, deadline = self.driver.create_token(), self.simulation.get_timestamp_after(timeout)
            event_source = {
                "trigger": {},
                "timer": {"timer": self.simulation.get_timestamp_after(20)},
                "signal": {"signal": "go"},
            }[wait_type]
            self.model.record_unconfirmed_kill(step.request)
            self.model.waits[token] = WaitRecord(deadline, event_source.get("timer"))
            self.simulation.defer_kill(
                step.claim, step.outcome, timeout=timeout, attributes=token, **event_source
            )

    @rule(index=indexes, idle_mask=idle_masks, state=kill_outcome_states, is_hung=st.booleans())
    def lose_slot_in_on_kill(self, index, idle_mask, state, is_hung):
        for step in self.driver.select_kill_reporter(index, idle_mask, state):
            self.model.record_slot_exit(step.request, has_started=True)
            step.claim.handle_message(
                protocol.KillStarted(None if step.outcome.state is None else step.outcome)
            )
            if is_hung:
                self.model.record_unconfirmed_kill(step.request)
                step.claim.kill_process()
            step.claim.handle_slot_exit("was killed")

    @rule(index=indexes, idle_mask=idle_masks)
    def checkpoint_step(self, index, idle_mask):
        for step in self.driver.select_reporter(self.driver.steps, index, idle_mask, is_final=False):
            if step.request.next_method != STOP:
                step.claim.handle_message(protocol.CheckpointRequest(self.driver.ensure_attributes(step)))
                step.has_sent_message = True

    @rule(index=indexes, idle_mask=idle_masks, has_started=st.booleans())
    def crash_slot(self, index, idle_mask, has_started):
        for step in self.driver.select_reporter(self.driver.steps, index, idle_mask):
            has_started |= step.has_sent_message
            self.model.record_slot_exit(step.request, has_started)
            step.claim.handle_slot_exit("was killed", has_started=has_started)

    @rule(index=indexes, idle_mask=idle_masks, should_fail=st.sampled_from([False, False, True]))
    def end_trigger(self, index, idle_mask, should_fail):
        for trigger in self.driver.select_reporter(self.driver.triggers, index, idle_mask):
            claim, payload, now = trigger.claim, self.driver.create_token(), self.simulation.now
            claim.is_finished = False  # simulate a triggerer that has not yet detected a stale claim
            if should_fail:
                claim.handle_report(TriggerFailed(claim.key, now, SERIALIZED_ERROR), trigger.service.outbox)
            else:
                trigger.wait.event_timestamps[payload] = now
                fire_trigger(trigger.service, claim, now, payload)

    def _select_with_row(self, candidates, index, idle_mask):
        """Yield a reporter and its row, or None if it is stale. The report is committed immediately."""
        for reporter in self.driver.select_reporter(candidates, index, idle_mask, is_final=False):
            reporter.service.flush_outboxes()
            self.driver.refresh_rows()
            task = self.rows[reporter.claim.id]
            yield reporter, task if reporter.claim.is_valid(task) else None
            reporter.service.flush_outboxes()

    @rule(index=indexes, idle_mask=idle_masks)
    def record_trigger_heartbeat(self, index, idle_mask):
        for trigger, task in self._select_with_row(self.driver.triggers, index, idle_mask):
            report = HeartbeatRecorded(trigger.claim.key, self.simulation.now)
            trigger.claim.handle_report(report, trigger.service.outbox)
            if task is not None:
                self.model.deadlines.record_heartbeat(task)

    @rule(index=indexes, idle_mask=idle_masks, seconds=extension_seconds)
    def extend_deadline_from_step(self, index, idle_mask, seconds):
        for step, task in self._select_with_row(self.driver.steps, index, idle_mask):
            is_accepted = task is not None and self._record_extension(task, seconds, None)
            step.claim.handle_message(protocol.ExtensionRequest(seconds * SECOND, None))
            step.has_sent_message = True
            step.service.flush_outboxes()
            assert isinstance(step.claim.slot.responses[-1], list) == is_accepted

    @rule(index=indexes, idle_mask=idle_masks, seconds=st.sampled_from([30, 29.999999, 100]))
    def check_step_deadline_after_heartbeat(self, index, idle_mask, seconds):
        steps = [step for step in self.driver.steps if step.request.deadlines and step.claim.is_stoppable]
        for step, task in self._select_with_row(steps or self.driver.steps, index, idle_mask):
            step.claim.handle_message(protocol.Heartbeat(self.simulation.now))
            step.has_sent_message = True
            if task is not None:
                self.model.deadlines.record_heartbeat(task)
            self.simulation.advance_clock(seconds)
            check_step_deadline(step.claim)
            step.service.flush_outboxes()
            if task is not None and step.claim.is_stoppable and not is_try_ending(task):
                self._check_fired_deadline(task)

    def _check_fired_deadline(self, task):
        """A resume and a sensor may outlast the execution and sensor deadlines, but no other."""
        deadlines, now = self.model.get_pending_deadlines(task), self.simulation.now
        passed_reasons = {reason for reason, deadline in deadlines.items() if deadline <= now}
        if (reason := self.simulation.read_rows()[task.id].deadline_state.fired_reason) is None:
            assert passed_reasons <= {"execution_timeout", "sensor_timeout"}
        else:
            assert reason in passed_reasons
            self.observed_events.add(("interrupted", reason))

    # The clock, and service faults.

    @rule(seconds=st.sampled_from([30, 100, 0.2, 29.999999]), idle_mask=idle_masks)
    def advance_clock(self, seconds, idle_mask):
        self.simulation.advance_clock(seconds)
        self.driver.run_services(idle_mask)

    @rule(index=indexes)
    def suspend_service_until_lease_expires(self, index):
        for step in self.driver.steps:
            self.model.get_cleanup(step.request).lost_step_count += 1
        for _ in range(2):
            self.advance_clock(LEASE_SECONDS * 0.6, 1 << index % len(self.driver.services))

    @rule(index=indexes, is_committed=st.booleans(), spec=task_specs)
    def lose_commit_response(self, index, is_committed, spec):
        self.submit_task(spec, _ALL_IDLE_MASK)
        index %= len(self.driver.services)
        with drop_commit_response(self.driver.services[index].database, is_committed=is_committed):
            self.driver.run_services(~(1 << index))

    # Safety and liveness.

    @invariant()
    def check_store(self):
        self.driver.rows, transitions = check_tables(self.simulation)
        self.observed_events |= transitions
        self.model.check_rows(self.rows)

    def teardown(self):
        if sys.exception() is None:
            self._check_termination()

    def _check_termination(self):
        """Assert that every task reaches a final state if all remaining steps and triggers succeed."""
        steps, triggers = self.driver.steps, self.driver.triggers
        for _ in range(20 + 10 * len(self.rows)):
            if not steps and not triggers and all(task.state in FINAL_STATES for task in self.rows.values()):
                return
            for _ in range(len(steps)):
                self.end_step(0, _ALL_IDLE_MASK, "success")
            for _ in range(len(triggers)):
                self.end_trigger(0, _ALL_IDLE_MASK, should_fail=False)
            if any(task.signal for task in self.rows.values()):
                self.send_signal(1, _ALL_IDLE_MASK)
            self.advance_clock(100, 0)
            self.check_store()
        active_tasks = [task for task in self.rows.values() if task.state not in FINAL_STATES]
        raise AssertionError(f"tasks did not reach a final state: {active_tasks}")
