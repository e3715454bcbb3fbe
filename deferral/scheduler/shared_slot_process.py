"""The scheduler's handle on one shared slot process.

As in `slot_process`, a step starts only after its start token is read, so the scheduler can revoke the
others.
"""

import contextlib
import os
import socket
from typing import Protocol

import psutil

from deferral.model.clock import read_monotonic_clock
from deferral.model.states import SHUTDOWN
from deferral.process.channel import Message, NonBlockingChannel
from deferral.process.fork_client import ForkServerClient
from deferral.process.fork_protocol import NOT_STARTED
from deferral.process.instrumented_loop import LoopMonitor
from deferral.scheduler.running_step import RunningStep
from deferral.worker import protocol
from deferral.worker.protocol import START_TOKEN_SIZE

SHARED_SLOT_MODULE = "deferral.worker.shared_slot"
# Their start tokens fit in a pipe's buffer.
MAX_STEP_COUNT = 2000
# After this many checks without a callback, a slot gets no steps, and other slots run its due hooks.
_BLOCKED_CHECK_COUNT = 5
# An overdue step has this long to end after its last cancellation, before its process drains.
_KILL_TIMEOUT_SECONDS = 1
_REPORT_TYPES = (protocol.StepDeferred, protocol.StepCompleted, protocol.StopPending)


class SharedSlotOwner(Protocol):
    fork_client: ForkServerClient
    journal_fd: int
    drain_seconds: float

    def start_steps(self, steps: list[RunningStep]) -> None: ...
    def handle_leftover_tasks(self, slot: SharedSlotProcess) -> None: ...
    def remove_slot(self, slot: SharedSlotProcess) -> None: ...


class SharedSlotProcess:
    def __init__(self, pool: SharedSlotOwner, *, is_regular: bool) -> None:
        self.is_regular = is_regular  # it runs regular steps, and no timeout or stop steps
        self._pool, self._fork_client = pool, pool.fork_client
        self._generation = pool.fork_client.generation
        self.steps: dict[int, RunningStep] = {}  # by serial
        self.last_used_at = read_monotonic_clock()
        self.is_retiring = False  # it gets no further steps, and exits after its last
        self._kill_times: dict[int, float] = {}  # of the overdue steps, by serial
        self._unresponsive_check_count = 0
        self._process: psutil.Process | None = None
        self._cpu_seconds = 0.0
        with contextlib.ExitStack() as parent_ends, contextlib.ExitStack() as child_ends:
            self._token_read_fd, self._token_write_fd = os.pipe()
            for fd in (self._token_read_fd, self._token_write_fd):
                parent_ends.callback(os.close, fd)
            os.set_blocking(self._token_read_fd, False)
            parent_socket, child_socket = socket.socketpair()
            parent_ends.enter_context(parent_socket)
            child_ends.enter_context(child_socket)
            self.monitor = LoopMonitor()
            child_ends.callback(os.close, self.monitor.fd)
            fds = self._token_read_fd, child_socket.fileno(), self.monitor.fd, pool.journal_fd
            self._child_id = self._fork_client.fork_child(
                SHARED_SLOT_MODULE, fds, self._handle_exit, is_leased=True
            )
            parent_ends.pop_all()
        self._channel = NonBlockingChannel(self._fork_client.reactor, parent_socket, self._handle_message)

    @property
    def is_ready(self) -> bool:
        """Whether it has imported the apps."""
        return self._process is not None

    @property
    def pid(self) -> int | None:
        return None if self._process is None else self._process.pid

    @property
    def is_outdated(self) -> bool:
        return self._generation != self._fork_client.generation

    def send_steps(self, steps: list[RunningStep]) -> None:
        self.last_used_at = read_monotonic_clock()
        for step in steps:
            step.slot, self.steps[step.request.serial] = self, step
        os.write(
            self._token_write_fd, b"".join([step.request.serial.to_bytes(START_TOKEN_SIZE) for step in steps])
        )
        self._channel.send(*[step.request for step in steps])
        for step in steps:
            if step.stop_reason is not None:  # it was requested while the step was in another slot
                self._channel.send(protocol.StopRequest(step.request.serial, step.stop_reason))
            if step.is_overdue:
                self.kill_step(step)

    def revoke_unstarted_steps(self) -> list[RunningStep]:
        try:
            tokens = os.read(self._token_read_fd, MAX_STEP_COUNT * START_TOKEN_SIZE)
        except BlockingIOError:
            return []
        offsets = range(0, len(tokens), START_TOKEN_SIZE)
        return [
            self.steps.pop(int.from_bytes(tokens[offset : offset + START_TOKEN_SIZE])) for offset in offsets
        ]

    def send_response(self, response: protocol.Response) -> None:
        self._channel.send(response)

    def send_control_message(self, step: RunningStep, message: protocol.ControlMessage) -> None:
        self._channel.send(message)

    def kill_step(self, step: RunningStep) -> None:
        """Cancel the step's asyncio task and its hooks. `enforce_kill_timeout` acts if they do not end."""
        self._kill_times[step.request.serial] = read_monotonic_clock()
        self._channel.send(protocol.KillRequest(step.request.serial))
        if self.is_retiring:
            self.retire()

    def retire(self) -> None:
        self.is_retiring = True
        if all(step.is_overdue for step in self.steps.values()):
            self._fork_client.kill_child(self._child_id)

    def enforce_kill_timeout(self) -> None:
        """Only the process can be killed, so its other steps first get the drain timeout."""
        if not self._kill_times:
            return
        now = read_monotonic_clock()
        self._kill_times = {serial: at for serial, at in self._kill_times.items() if serial in self.steps}
        drained_seconds = now - min(self._kill_times.values(), default=now) - _KILL_TIMEOUT_SECONDS
        if drained_seconds < 0:
            return
        if unstarted_steps := self.revoke_unstarted_steps():
            for step in unstarted_steps:
                if step.is_overdue:
                    step.handle_slot_exit("was killed", subject="asyncio task")
                else:
                    step.release_claim()
            return  # the overdue step may have been one of them
        if not self.is_retiring:
            self.retire()
        if drained_seconds >= self._pool.drain_seconds:
            for step in self.steps.values():
                if step.stop_reason is None and not step.is_overdue:
                    step.request_stop(SHUTDOWN)

    def check_progress(self) -> None:
        """An idle loop runs no callback either, so it is pinged. A thread that holds the GIL blocks that."""
        self.monitor.check_progress()
        if not self.monitor.stalled_check_count:
            self._unresponsive_check_count = 0
        elif self._unresponsive_check_count:
            self._unresponsive_check_count += bool(self.monitor.current_key) or not self._is_runnable()
        elif self.steps or self.monitor.current_key:
            self._unresponsive_check_count = 1
            self._channel.send(protocol.Ping())

    def _is_runnable(self) -> bool:
        """Outside a step's callback, this means that the loop waits for a CPU. A fork would not help."""
        with contextlib.suppress(psutil.Error):
            return self._process is not None and self._process.status() == psutil.STATUS_RUNNING
        return False

    @property
    def is_blocked(self) -> bool:
        return self._unresponsive_check_count >= _BLOCKED_CHECK_COUNT and not self.monitor.has_progressed

    def measure_blocked_seconds(self, interval_seconds: float) -> float:
        """Return the part of the last interval in which a stalled loop was not waiting for a CPU."""
        with contextlib.suppress(psutil.Error):
            assert self._process is not None
            if self._process.status() in (psutil.STATUS_SLEEPING, psutil.STATUS_DISK_SLEEP):
                return interval_seconds
            previous_seconds, self._cpu_seconds = self._cpu_seconds, sum(self._process.cpu_times()[:2])
            if self.monitor.stalled_check_count > 1:
                return min(self._cpu_seconds - previous_seconds, interval_seconds)
        return 0

    def _handle_message(self, message: Message) -> None:
        if type(message) is protocol.StepMessage:
            serial, content = message
            if isinstance(content, _REPORT_TYPES):
                self.steps.pop(serial).handle_report(content)
            elif type(content) is protocol.StepLost:
                self.steps.pop(serial).handle_slot_exit(content.cause, subject="asyncio task")
            elif (step := self.steps.get(serial)) is not None:
                step.handle_message(content)
            if self.is_retiring and serial not in self.steps:
                self.retire()
        elif isinstance(message, protocol.SlotRetiring):
            self._pool.handle_leftover_tasks(self)
        elif isinstance(message, protocol.SlotReady):
            with contextlib.suppress(psutil.Error):  # its exit is reported next
                self._process = psutil.Process(message.pid)

    def _handle_exit(self, cause: str, surviving_pids: list[int]) -> None:
        self._pool.remove_slot(self)
        self._channel.read_messages()
        self._channel.close()
        unstarted_steps = self.revoke_unstarted_steps()
        os.close(self._token_read_fd)
        os.close(self._token_write_fd)
        for step in self.steps.values():
            step.handle_slot_exit(cause, surviving_pids=surviving_pids)
        for step in unstarted_steps:
            if cause.startswith(NOT_STARTED) or not self.is_ready:
                step.handle_slot_exit(cause, has_started=False)
            else:
                step.release_claim()
