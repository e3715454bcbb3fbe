"""A call of a hook outside the task's own sequence of steps, on a separately rebuilt operator.

It does not hold the task. Its log is stored, and it may extend a deadline, but it changes nothing else.
"""

from collections.abc import Callable, Collection

from deferral.model.task import Task
from deferral.process.channel import Message
from deferral.process.fork_protocol import NOT_STARTED
from deferral.scheduler.capacity import SlotCapacity
from deferral.scheduler.running_step import RunningStep, StepListener
from deferral.service.outbox import Transition
from deferral.worker import protocol


class AuxiliaryStep(RunningStep):
    """`on_end` receives whether the hook ran to its end. `request.is_final_step` must be true."""

    def __init__(
        self,
        listener: StepListener,
        task: Task,
        request: protocol.StepRequest,
        capacity: SlotCapacity,
        on_end: Callable[[bool], None],
    ) -> None:
        super().__init__(listener, task, request, capacity, 0)
        self.is_regular_step, self._on_end, self._has_completed = False, on_end, False

    @property
    def key(self) -> tuple[int, int]:
        return self.id, -self.request.serial

    def is_valid(self, task: Task) -> bool:
        return True

    def handle_message(self, message: Message) -> None:
        match message:
            case protocol.CheckpointRequest():
                self.send_response(message, True)
            case protocol.OutcomeRequest() | protocol.CallbackKeyRequest():
                self.send_response(message, None)  # so `on_cleanup` does not run
            case (
                protocol.FieldUpdate()
                | protocol.HostPinned()
                | protocol.HandleLost()
                | protocol.Heartbeat()
                | protocol.DownstreamSkipped()
            ):
                pass
            case _:
                super().handle_message(message)

    def handle_report(self, report: protocol.StepReport, *, surviving_pids: Collection[int] = ()) -> None:
        self._has_completed = True
        self.release_claim()

    def _record_surviving_processes(self, pids: Collection[int]) -> None:
        pass

    def _finish_step(self, transition: Transition) -> None:
        super()._finish_step(lambda task, now: None)
        self._on_end(self._is_finished)

    @property
    def _is_finished(self) -> bool:
        return self._has_completed or self.is_overdue


class ListenerStep(AuxiliaryStep):
    """`on_end` receives whether the listener returned. The task's `kill_grace` is the listener's timeout."""

    def handle_report(self, report: protocol.StepReport, *, surviving_pids: Collection[int] = ()) -> None:
        self._has_completed = isinstance(report, protocol.StepCompleted) and report.cleanup_error is None
        self.release_claim()

    def handle_slot_exit(
        self,
        cause: str,
        *,
        has_started: bool = True,
        surviving_pids: Collection[int] = (),
        subject: str = "process",
    ) -> None:
        if cause.startswith(NOT_STARTED):
            super().handle_slot_exit(cause)
            return
        if self.is_overdue:
            cause = f"was killed because it exceeded the listener's timeout ({self._grace_seconds:g} s)"
        self.log_warning(f"a listener's {subject} {cause}")
        self.release_claim()

    @property
    def _is_finished(self) -> bool:
        return self._has_completed
