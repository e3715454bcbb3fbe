"""The executor that runs each step in the calling thread."""

import contextlib
from collections import deque
from collections.abc import Callable
from pathlib import Path
from typing import Any

import psutil

from deferral.authoring.listeners import get_listener_timeouts
from deferral.authoring.log_capture import capture_log_records
from deferral.authoring.output import log_sink, redirect_output
from deferral.authoring.registry import get_loaded_classes
from deferral.client import Client
from deferral.process.channel import Message
from deferral.process.descendants import kill_process_tree
from deferral.scheduler.running_step import RunningStep
from deferral.scheduler.slot_executor import SlotExecutor
from deferral.service.service import Service
from deferral.worker import protocol
from deferral.worker.loadability import LoadabilityChecker
from deferral.worker.loop import StepLoop
from deferral.worker.protocol import StepRequest
from deferral.worker.runner import StepRunner
from deferral.worker.thread_cancellation import ThreadCancellation


class _SimulatedCrash(BaseException):
    """Simulates the exit of a step's process."""


class InProcessExecutor(SlotExecutor):
    def __init__(self, service: Service, size: int, client: Client) -> None:
        super().__init__(service, size)
        self._client = client
        self.crash_task_ids: set[int] = set()  # tasks whose step crashes after its next checkpoint
        self._assigned_slots: deque[_InProcessSlot] = deque()
        self._classes: frozenset[str] = frozenset()
        self._step_loop = StepLoop()

    @property
    def classes(self) -> frozenset[str]:
        if len(self._classes) != len(loaded_classes := get_loaded_classes()):
            self._classes = frozenset(loaded_classes)
        return self._classes

    @property
    def listener_timeouts(self) -> dict[str, int]:
        return get_listener_timeouts()

    def assign_slots(self, new_steps: list[RunningStep]) -> None:
        for step in new_steps:
            step.slot = slot = _InProcessSlot(step)
            self._assigned_slots.append(slot)

    def run_steps(self, flush_outbox: Callable[[], None]) -> bool:
        """Return whether any step ran. `flush_outbox` commits a step's request, which sends the response."""
        has_steps = bool(self._assigned_slots)
        while self._assigned_slots:
            slot = self._assigned_slots.popleft()
            _StepChannel(slot, flush_outbox, self.crash_task_ids, self._client).run_step(self._step_loop)
        return has_steps

    def close(self) -> None:
        super().close()
        self._step_loop.close()


class _InProcessSlot:
    """The scheduler's end of a step's channel."""

    pid = None

    def __init__(self, step: RunningStep) -> None:
        self.step = step
        self.response: Any = None

    def send_response(self, response: protocol.Response) -> None:
        self.response = response.value

    def send_control_message(self, step: RunningStep, message: protocol.ControlMessage) -> None:
        """A step has always returned before the scheduler's next iteration."""

    def kill_step(self, step: RunningStep) -> None:
        """Steps take no time on the harness's clock."""


class _StepChannel:
    """The step's end, a `SchedulerChannel`."""

    is_slot = False
    loadability_checker: LoadabilityChecker | None = None
    fatal_errors: tuple[type[BaseException], ...] = (_SimulatedCrash, KeyboardInterrupt)

    def __init__(
        self, slot: _InProcessSlot, flush_outbox: Callable[[], None], crash_task_ids: set[int], client: Client
    ) -> None:
        self._client = client
        self._slot, self._step = slot, slot.step
        self._flush_outbox, self._crash_task_ids = flush_outbox, crash_task_ids
        self._has_crashed = False

    def run_step(self, loop: StepLoop) -> None:
        runner = StepRunner(self._step.request, self, ThreadCancellation(loop), loop)
        preexisting_pids = _find_thread_child_pids()
        with (
            log_sink.set(self._step.write_output),
            contextlib.suppress(_SimulatedCrash),
            redirect_output(),
            capture_log_records(),
        ):
            report = runner.run_exclusively()
        if self._has_crashed or runner.has_raised:
            _kill_process_trees(_find_thread_child_pids() - preexisting_pids)
        if self._has_crashed:
            self._step.handle_slot_exit("was crashed by the harness")
        else:
            self._step.handle_report(report)

    def exit_if_lease_expired(self) -> None:
        pass

    def record_start(self, request: StepRequest) -> None:
        """The scheduler cannot exit separately from its steps, so it needs no journal."""

    def get_client(self) -> Client:
        return self._client

    def write_log_line(self, line: str) -> None:
        self._step.write_output(f"{line}\n")

    def send_message(self, message: Message) -> None:
        if self._has_crashed:  # the step caught the exception, which is impossible after a real crash
            raise _SimulatedCrash
        self._step.handle_message(message)

    def send_request(self, request: Message) -> protocol.PendingResponse:
        self.send_message(request)
        self._flush_outbox()
        if isinstance(request, protocol.CheckpointRequest) and self._step.id in self._crash_task_ids:
            self._crash_task_ids.remove(self._step.id)
            self._has_crashed = True
            raise _SimulatedCrash
        return protocol.ReceivedResponse(self._slot.response)

    def send_progress(self, encoded: str) -> None:
        self.send_message(protocol.FieldUpdate("progress", encoded))


def _find_thread_child_pids() -> set[int]:
    """Limited to the current thread, since another may run a test's fake job service. Linux only."""
    with contextlib.suppress(FileNotFoundError):
        return set(map(int, Path("/proc/thread-self/children").read_text().split()))
    return set()


def _kill_process_trees(pids: set[int]) -> None:
    for pid in pids:
        with contextlib.suppress(psutil.Error):
            kill_process_tree(child := psutil.Process(pid))
            child.wait()
