"""The scheduler's record of a step: it turns the step's messages into transitions, and limits its time."""

import contextlib
import os
from collections.abc import Collection
from functools import partial
from typing import Any, Protocol

from deferral.model.callback_tokens import get_callback_key
from deferral.model.clock import SECOND, read_monotonic_clock
from deferral.model.deadlines import BACKSTOP_DELAY
from deferral.model.line_buffer import MAX_LOG_SIZE, LineBuffer
from deferral.model.outcomes import Outcome, SlotFailure
from deferral.model.stack_requests import DUMP_SIGNAL
from deferral.model.states import TRY_DEADLINES
from deferral.model.task import Task
from deferral.model.transitions import cleanups, deferrals, steps, tries
from deferral.process.channel import Message
from deferral.process.fork_protocol import NOT_STARTED
from deferral.scheduler.capacity import SlotCapacity
from deferral.scheduler.deadline_monitor import DeadlineMonitor
from deferral.service.outbox import NEVER, Claim, Transition
from deferral.service.service import Service
from deferral.worker import protocol

# A hook gets at least this long, since none could run with a `kill_grace` of zero.
_MIN_HOOK_TIMEOUT_SECONDS = 1

# The operator's stored name and the method.
type StepType = tuple[str, str | None]


class Slot(Protocol):
    @property
    def pid(self) -> int | None:
        """None until the slot has imported the apps."""

    def send_response(self, response: protocol.Response) -> None: ...
    def send_control_message(self, step: RunningStep, message: protocol.ControlMessage) -> None: ...
    def kill_step(self, step: RunningStep) -> None: ...


class StepListener(Protocol):
    service: Service

    def schedule_timer(self, at: float) -> None: ...
    def enqueue_request(self, step: RunningStep, request: protocol.Query) -> None: ...
    def handle_fork_failure(self, step: RunningStep, cause: str) -> None: ...
    def remove_step(self, step: RunningStep) -> None:
        """Called after the end of `step` is committed."""


class RunningStep(Claim):
    slot: Slot  # it can change until the step starts
    _has_started_kill = False
    # Monotonic times. A stop or a deadline limits the whole step, and each hook has a limit of its own.
    _step_kill_at = _hook_kill_at = NEVER
    is_overdue = False  # it has exceeded `kill_grace`
    # The stop reason for which a substitute has run, and that step until it ends.
    _substitute_reason: str | None = None
    _substitute: RunningStep | None = None
    _held_transition: Transition | None = None
    _kill_output = ""

    def __init__(
        self,
        listener: StepListener,
        task: Task,
        request: protocol.StepRequest,
        capacity: SlotCapacity,
        claimed_at: int,
    ) -> None:
        super().__init__(task)
        self.task, self.request, self.capacity, self._listener = task, request, capacity, listener
        service = listener.service
        self._outbox, self._metrics, self._clock = service.outbox, service.metrics, service.database.clock
        self.step_type: StepType = request.operator, request.next_method
        self.is_regular_step, self.is_running = task.is_regular_step, True
        self.stop_reason: str | None = None
        self._is_first_stop = task.cleanup_state.reason is None
        self._line_buffer: LineBuffer | None = None
        kill_grace = task.parsed_policy.kill_grace
        self._grace_seconds = NEVER if kill_grace is None else kill_grace / SECOND
        self._outcome: Outcome | None = None  # known, and waiting only for `on_kill`
        self._is_kill_confirmed = self._is_outcome_final = False
        self._has_checkpoint_since_kill = False
        self.saved_attributes = request.attributes
        self.deadline_monitor = DeadlineMonitor(listener, claimed_at)
        if request.deadline is not None:
            self.deadline_monitor.schedule_check(self)
        elif request.is_final_step:
            self._step_kill_at = self._get_hook_deadline()
            listener.schedule_timer(self._step_kill_at)

    @property
    def key(self) -> tuple[int, int]:
        return self.id, self.epoch

    @property
    def has_current_lease(self) -> bool:
        """If not, its task may have a new try, so it must not move to a slot that outlives the old lease."""
        return self.holder == self._listener.service.lease.id

    @property
    def kill_at(self) -> float:
        if not self.is_running or self.is_overdue:
            return NEVER
        # This one applies even if the database cannot confirm the deadline.
        backstop_at = self.deadline_monitor.due_at + max(self._grace_seconds, BACKSTOP_DELAY / SECOND)
        return min(self._step_kill_at, self._hook_kill_at, NEVER if self._is_outcome_final else backstop_at)

    @property
    def is_stoppable(self) -> bool:
        """A step that only ends its try is not interrupted."""
        return self.is_running and not self.request.is_final_step and not self._is_outcome_final

    def _get_hook_deadline(self) -> float:
        return read_monotonic_clock() + max(self._grace_seconds, _MIN_HOOK_TIMEOUT_SECONDS)

    def _start_hook_timer(self) -> None:
        self._hook_kill_at = self._get_hook_deadline()
        self._listener.schedule_timer(self._hook_kill_at)

    def request_stop(self, reason: str) -> None:
        if not self.is_stoppable or reason == self.stop_reason:
            return
        self.stop_reason = reason
        self.slot.send_control_message(self, protocol.StopRequest(self.request.serial, reason))
        self._step_kill_at = min(self._step_kill_at, read_monotonic_clock() + self._grace_seconds)
        self._listener.schedule_timer(self._step_kill_at)

    def request_stack(self, *, is_forced: bool) -> None:
        if self.is_running and not is_forced:
            self.slot.send_control_message(self, protocol.StackRequest(self.request.serial))
        elif self.is_running and (pid := self.slot.pid) is not None:
            self._outbox.set_field(self, "stack", None)
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, DUMP_SIGNAL)

    def kill_process(self) -> None:
        self.is_overdue = True
        self.slot.kill_step(self)

    def write_output(self, text: str) -> None:
        self._line_buffer = self._line_buffer or LineBuffer()
        self._outbox.add_log_lines(self, self._clock.get_timestamp(), self._line_buffer.feed(text))

    def _flush_output(self) -> None:
        if self._line_buffer is not None:
            self._outbox.add_log_lines(
                self, self._clock.get_timestamp(), self._line_buffer.flush_partial_line()
            )

    def log_warning(self, text: str) -> None:
        self._flush_output()
        self.write_output(f"WARNING {text}\n")

    def handle_message(self, message: Message) -> None:
        outbox = self._outbox
        match message:
            case protocol.KillStarted(outcome):
                self._outcome, self._has_started_kill = outcome, True
                self._is_kill_confirmed = self._has_checkpoint_since_kill = False
                self._start_hook_timer()
            case protocol.KillEnded(is_confirmed):
                self._is_kill_confirmed = is_confirmed and not self._has_checkpoint_since_kill
                self._hook_kill_at = NEVER
            case protocol.HandleLost():
                outbox.add_transition(self, lambda task, now: cleanups.record_lost_handle(task))
            case protocol.CheckpointRequest(attributes):
                self._is_kill_confirmed, self._has_checkpoint_since_kill = False, True
                self.saved_attributes = attributes
                outbox.set_field(self, "attributes", attributes)
                outbox.add_transition(self, lambda task, now: True, partial(self.send_response, message))
            case protocol.OutcomeRequest(outcome) if self._substitute_reason and not outcome.stop_reason:
                self.send_response(message, None)
            case protocol.OutcomeRequest(_, attributes):
                # The wait for the commit does not count against `on_cleanup`.
                self._is_outcome_final, self._step_kill_at = True, NEVER
                outbox.set_field(self, "attributes", attributes)
                outbox.add_transition(
                    self, partial(_record_outcome, message), partial(self._start_cleanup, message)
                )
            case protocol.FieldUpdate("error") if self._is_outcome_final:
                pass  # the stack for a stop that reached the step after it had ended
            case protocol.FieldUpdate(name, value):
                outbox.set_field(self, name, value)
            case protocol.Heartbeat() | protocol.ExtensionRequest() | protocol.DeadlineCheck():
                self.deadline_monitor.handle_message(self, message)
            case protocol.DownstreamSkipped(ids):
                outbox.add_transition(self, lambda task, now: tries.skip_downstream(task, ids))
            case protocol.HostPinned():
                outbox.set_field(self, "host", self._listener.service.database.host)
            case protocol.CallbackKeyRequest():
                outbox.add_transition(
                    self, lambda task, now: get_callback_key(task), partial(self.send_response, message)
                )
            case protocol.LinesWritten(lines):
                outbox.add_log_lines(self, self._clock.get_timestamp(), lines)
            case protocol.KillOutputCopied(text):
                self._kill_output += text
            case protocol.SecretsFound(texts):
                self.add_secrets(texts)
            case protocol.MetricIncrement(name, labels):
                self._metrics.increment_counter(name, 1, **labels)
            case protocol.XComPushed(key, value):
                outbox.set_xcom(self, key, value)
            case (
                protocol.UpstreamRequest()
                | protocol.ResultRequest()
                | protocol.DownstreamRequest()
                | protocol.RunRequest()
                | protocol.ChildrenRequest()
                | protocol.XComRequest()
            ):
                self._listener.enqueue_request(self, message)

    def send_response(self, request: Message, value: Any) -> None:
        if self.is_running:
            self.slot.send_response(protocol.Response(self.request.serial, type(request).__name__, value))

    def _start_cleanup(self, request: Message, outcome: protocol.RecordedOutcome | None) -> None:
        self._start_hook_timer()
        self.send_response(request, outcome)

    def handle_report(self, report: protocol.StepReport, *, surviving_pids: Collection[int] = ()) -> None:
        """`surviving_pids` are descendants of the step's process that could not be killed."""
        if self._substitute_reason is not None and self._override_report(report):
            return
        if isinstance(report, protocol.StepDeferred):
            self._finish_step(partial(_defer_task, report))
            return
        outcome = report.outcome
        reason = outcome.stop_reason or self.request.stop_reason
        was_interrupted = outcome.state is None and not self.request.is_final_step
        if reason is not None and self._is_first_stop:
            self._metrics.increment_counter(
                "stops", tier="interrupt" if was_interrupted else "stop_step", reason=reason
            )
        if was_interrupted and reason in TRY_DEADLINES:
            self._metrics.increment_counter("timeouts", reason=str(reason))
        self._record_surviving_processes(surviving_pids)
        match report:
            case protocol.StopPending(_, attempt, attributes):
                self._outbox.set_field(self, "attributes", attributes)
                self._finish_step(lambda task, now: steps.record_kill_attempt(task, outcome, attempt, now))
            case protocol.StepCompleted(_, kill_error, cleanup_error):
                self._finish_step(
                    lambda task, now: steps.complete_step(task, outcome, kill_error, cleanup_error, now)
                )

    @property
    def due_stop_reason(self) -> str | None:
        return self.stop_reason or (
            self.request.deadline_reason if read_monotonic_clock() >= self.deadline_monitor.due_at else None
        )

    @property
    def needs_substitute(self) -> bool:
        """Whether `on_kill` is due and has not started. See `SlotExecutor.create_substitute`."""
        has_started_hooks = self._substitute_reason or self._has_started_kill or self._is_outcome_final
        return not has_started_hooks and self.due_stop_reason is not None

    def set_substitute(self, substitute: RunningStep) -> None:
        self._substitute, self._substitute_reason = substitute, self.due_stop_reason
        self.request_stop(str(self._substitute_reason))

    def handle_substitute_end(self, has_completed: bool) -> None:
        self._substitute = None
        if self._held_transition is not None:
            self._finish_step(self._held_transition)

    def _override_report(self, report: protocol.StepReport) -> bool:
        """A step that ended before it read its stop request must stop too, since `on_kill` has run."""
        if isinstance(report, protocol.StepDeferred):
            self._outbox.set_field(self, "attributes", report.attributes)
        elif report.outcome.stop_reason is not None:
            return False
        failure = SlotFailure("the step's event loop was blocked", stop_reason=self._substitute_reason)
        self._finish_step(partial(_record_slot_failure, failure, None))
        return True

    def _record_surviving_processes(self, pids: Collection[int]) -> None:
        if pids:
            self.log_warning(f"these subprocesses could not be killed: {', '.join(map(str, sorted(pids)))}")
            self._outbox.add_transition(self, lambda task, now: cleanups.mark_unrepeatable(task))

    def release_claim(self) -> None:
        """End a step that has not started, at no cost in retries."""
        self._finish_step(steps.release_claim)

    def handle_slot_exit(
        self,
        cause: str,
        *,
        has_started: bool = True,
        surviving_pids: Collection[int] = (),
        subject: str = "process",
    ) -> None:
        """`cause` completes the sentence "the process ..."."""
        if cause.startswith(NOT_STARTED):
            self.release_claim()
            self._listener.handle_fork_failure(self, cause)
            return
        if not has_started:
            self._finish_step(lambda task, now: steps.handle_start_failure(task, f"the slot {cause}", now))
            return
        request, reason = self.request, self.due_stop_reason
        if self.is_overdue:
            cause = f"was killed because it outlasted kill_grace ({self._grace_seconds:g} s)"
            label = reason or request.stop_reason or request.pending_timeout_reason or "hook"
            self._metrics.increment_counter("stops", tier="kill", reason=label)
        else:
            self._metrics.increment_counter("slots_lost")
        failure = SlotFailure(
            f"the step's {subject} {cause}", self.is_overdue, reason, self._is_kill_confirmed
        )
        self.log_warning(failure.cause)
        self._record_surviving_processes(surviving_pids)
        self._finish_step(partial(_record_slot_failure, failure, self._outcome))

    def _finish_step(self, transition: Transition) -> None:
        self.is_running = False
        if self._substitute is not None:  # otherwise its `on_kill` could stop the job of the next try
            self._held_transition = transition
            return
        if self._kill_output and self.log_size > MAX_LOG_SIZE:
            self._flush_output()
            self.write_output(
                f"[the output of on_kill, repeated since the log is truncated]\n{self._kill_output}"
            )
        self._flush_output()
        self._outbox.add_transition(self, transition, lambda _: self._listener.remove_step(self))
        self.capacity.release_slot(is_regular_step=self.is_regular_step)


def _defer_task(report: protocol.StepDeferred, task: Task, now: int) -> None:
    task.attributes = report.attributes
    deferrals.defer_task(task, report.deferral, now)


def _record_outcome(request: protocol.OutcomeRequest, task: Task, now: int) -> protocol.RecordedOutcome:
    steps.record_step_outcome(task, request.outcome, request.kill_error, now)
    return protocol.RecordedOutcome(str(task.final_state), task.error)


def _record_slot_failure(failure: SlotFailure, outcome: Outcome | None, task: Task, now: int) -> None:
    if outcome is not None and task.final_state is None:
        cleanups.save_outcome(task, outcome)
    steps.handle_slot_failure(task, failure, now)
