"""Checks the deadlines of a running step against its row, since an extension or a heartbeat may move them."""

from functools import partial
from typing import TYPE_CHECKING, Any

from deferral.model.clock import SECOND, read_monotonic_clock
from deferral.model.deadlines import Deadline
from deferral.model.errors import Conflict
from deferral.model.task import Task
from deferral.model.transitions import steps, timeouts
from deferral.service.outbox import NEVER, Transition
from deferral.worker import protocol

if TYPE_CHECKING:
    from deferral.scheduler.running_step import RunningStep, StepListener

# A value and `Task.deadlines`, or the message of a `Conflict`.
type _Result = list[Any] | str


class DeadlineMonitor:
    """Each method takes the step, since a reference cycle would keep its arguments in memory."""

    # Monotonic times. `due_at` excludes the heartbeat's deadline.
    due_at = check_at = NEVER
    _has_heartbeat = False  # the first marks the step's start, so the wait for a slot does not count
    _pending_check_timestamp: int | None = None

    def __init__(self, listener: StepListener, claimed_at: int) -> None:
        self._listener, self._claimed_at = listener, claimed_at

    def _get_timestamp(self) -> int:
        return self._listener.service.database.clock.get_timestamp()

    def _to_monotonic(self, timestamp: int | None) -> float:
        if timestamp is None:
            return NEVER
        return read_monotonic_clock() + (timestamp - self._get_timestamp()) / SECOND

    def schedule_check(self, step: RunningStep) -> None:
        state = step.task.deadline_state
        self.due_at = self._to_monotonic(step.request.deadline)
        if state.fired_reason is None:
            heartbeat_due_at = state.heartbeat_due_at if self._has_heartbeat else None
            self.check_at = min(self.due_at, self._to_monotonic(heartbeat_due_at))
        self._listener.schedule_timer(min(self.check_at, step.kill_at))

    def run_check(self, step: RunningStep) -> None:
        """Fire the deadline that has passed, if any, under the row's lock."""
        if self._has_heartbeat and self._pending_check_timestamp is None:
            # `check_at` stays due, so the loop first reads each heartbeat that was sent before this time.
            self._pending_check_timestamp = self._get_timestamp()
            return
        checked_at = self._pending_check_timestamp or self._get_timestamp()
        self.check_at, self._pending_check_timestamp = NEVER, None
        if step.is_stoppable and step.stop_reason is None:
            transition = partial(_fire_deadline, self._claimed_at, checked_at, self._has_heartbeat)
            self._add_transition(step, transition, None)

    def handle_message(self, step: RunningStep, message: protocol.DeadlineMessage) -> None:
        match message:
            case protocol.Heartbeat(timestamp):
                self._has_heartbeat = True
                self._add_transition(step, partial(_record_heartbeat, timestamp), None)
            case protocol.ExtensionRequest():
                self._add_transition(step, _Extension(message).apply_once, message)
            case protocol.DeadlineCheck():
                self._add_transition(
                    step, partial(_fire_deadline, None, self._get_timestamp(), False), message
                )

    def _add_transition(
        self, step: RunningStep, transition: Transition, request: protocol.DeadlineMessage | None
    ) -> None:
        self._listener.service.outbox.add_transition(
            step, transition, partial(self._handle_result, step, request)
        )

    def _handle_result(
        self, step: RunningStep, request: protocol.DeadlineMessage | None, result: _Result | None
    ) -> None:
        if isinstance(result, list):
            self.update_deadlines(step, result[1])
        if request is not None:
            step.send_response(request, result)

    def update_deadlines(self, step: RunningStep, deadlines: str | None) -> None:
        """Apply the row's current `deadlines`, and notify the slot if they have fired or changed."""
        if not step.is_running or step.request.is_final_step:
            return
        step.task.deadlines, old_request = deadlines, step.request
        timestamp, reason = steps.get_step_deadline(step.task, self._claimed_at) or (None, None)
        fired_reason = step.task.deadline_state.fired_reason
        update = protocol.DeadlineUpdate(
            old_request.serial, timestamp, reason, deadlines, fired_reason is not None
        )
        step.request = old_request._replace(**update._asdict())
        self.schedule_check(step)
        if fired_reason is not None and not (fired_reason == reason and step.request.has_minimum_runtime):
            if step.stop_reason is None:
                step.request_stop(fired_reason)
        elif (timestamp, update.is_deadline_fired) != (old_request.deadline, old_request.is_deadline_fired):
            step.slot.send_control_message(step, update)


def _fire_deadline(
    claimed_at: int | None, checked_at: int, checks_heartbeat: bool, task: Task, now: int
) -> _Result:
    reason = timeouts.fire_step_deadline(task, claimed_at, checked_at, checks_heartbeat=checks_heartbeat)
    return [reason, task.deadlines]


def _record_heartbeat(sent_at: int, task: Task, now: int) -> _Result:
    timeouts.record_heartbeat(task, sent_at)
    return [None, task.deadlines]


class _Extension:
    """The outbox repeats a transition after an unknown commit outcome, and no epoch fences this one."""

    def __init__(self, request: protocol.ExtensionRequest) -> None:
        self._request = request
        self._new_deadline: Deadline | None = None

    def apply_once(self, task: Task, now: int) -> _Result:
        deadline = self._new_deadline
        if (
            deadline is None
            or timeouts.get_pending_deadlines(task).get(deadline.reason, 0) < deadline.timestamp
        ):
            try:
                deadline = timeouts.extend_deadline(task, self._request.duration, self._request.reason, now)
            except Conflict as conflict:
                return str(conflict)
            self._new_deadline = deadline
        return [deadline.timestamp, task.deadlines]
