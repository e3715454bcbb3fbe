"""The scheduler's handle on one slot process.

A slot starts a step only after it has read that step's start token. The scheduler keeps a copy of the slot's
end of the token socket, so a token that it reads back belongs to a step that has not started and now cannot.
It uses this to split a batch, and to find the unstarted steps after a crash, which consume no retry.
"""

import codecs
import contextlib
import os
import socket
from collections import deque
from typing import Protocol

from deferral.model.clock import read_monotonic_clock
from deferral.process.channel import Message, NonBlockingChannel
from deferral.process.fork_client import ForkServerClient
from deferral.process.fork_protocol import NOT_STARTED
from deferral.scheduler.running_step import RunningStep, StepType
from deferral.worker.protocol import (
    END_OF_OUTPUT,
    START_TOKEN_SIZE,
    ControlMessage,
    Response,
    SlotAction,
    SlotReady,
    StepEnded,
    StepReport,
    StopRequest,
)

SLOT_MODULE = "deferral.worker.process_slot"
_END_MARKER = END_OF_OUTPUT.decode()


class SlotOwner(Protocol):
    fork_client: ForkServerClient
    journal_fd: int

    def start_batches(self, steps: list[RunningStep], batch_count: int) -> None: ...
    def record_duration(self, step_type: StepType, seconds: float) -> None: ...
    def handle_idle_slot(self, slot: SlotProcess) -> None: ...
    def handle_ready_slot(self, slot: SlotProcess) -> None: ...
    def remove_slot(self, slot: SlotProcess) -> None: ...


class SlotProcess:
    def __init__(self, pool: SlotOwner) -> None:
        self._pool, self._fork_client, self._reactor = pool, pool.fork_client, pool.fork_client.reactor
        self._generation = pool.fork_client.generation
        self.idle_since = read_monotonic_clock()
        self.steps: deque[RunningStep] = deque()  # the current step, then the rest of its batch
        self.is_ready = False  # it has imported the apps
        self.pid: int | None = None
        self._is_detached = self._is_closing = False
        self._held_report: StepReport | None = None
        self._output_owner: RunningStep | None = None  # the last step, for a subprocess that it left running
        self._unlogged_output = ""
        self._read_count = 0
        self._warm_step_types: set[StepType] = set()
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        with contextlib.ExitStack() as parent_ends, contextlib.ExitStack() as child_ends:
            self._token_writer, self._token_reader = map(parent_ends.enter_context, socket.socketpair())
            work_socket, work_fd = _create_socket_pair(parent_ends, child_ends)
            control_socket, control_fd = _create_socket_pair(parent_ends, child_ends)
            self._output_fd, write_fd = os.pipe()
            parent_ends.callback(os.close, self._output_fd)
            child_ends.callback(os.close, write_fd)
            fds = self._token_reader.fileno(), work_fd, control_fd, write_fd, self._output_fd, pool.journal_fd
            self._child_id = self._fork_client.fork_child(SLOT_MODULE, fds, self._handle_exit, is_leased=True)
            parent_ends.pop_all()
        self._work_channel = NonBlockingChannel(self._reactor, work_socket, self._handle_message)
        self._control_channel = NonBlockingChannel(self._reactor, control_socket, self._handle_message)
        os.set_blocking(self._output_fd, False)
        self._reactor.register(self._output_fd, self._handle_output)

    @property
    def is_outdated(self) -> bool:
        """Whether more apps have been loaded since its fork."""
        return self._generation != self._fork_client.generation

    def send_steps(self, steps: list[RunningStep]) -> None:
        self.steps += steps
        for step in steps:
            step.slot = self
        self._work_channel.send(*[step.request for step in steps])
        self._token_writer.sendall(
            b"".join([step.request.serial.to_bytes(START_TOKEN_SIZE) for step in steps])
        )
        for step in steps:
            if step.stop_reason is not None:  # it was requested while the step was in another batch
                self._control_channel.send(StopRequest(step.request.serial, step.stop_reason))

    def _read_tokens(self, flags: int = 0) -> int:
        """Return the number of steps that have not started."""
        try:
            size = START_TOKEN_SIZE * len(self.steps)
            return (
                size and len(self._token_reader.recv(size, socket.MSG_DONTWAIT | flags)) // START_TOKEN_SIZE
            )
        except BlockingIOError:
            return 0

    @property
    def has_started_step(self) -> bool:
        return not self.steps or self._read_tokens(socket.MSG_PEEK) < len(self.steps)

    def revoke_unstarted_steps(self) -> list[RunningStep]:
        return [self.steps.pop() for _ in range(self._read_tokens())][::-1]

    def split_batch(self) -> None:
        """Move the unstarted steps to other slots. The first step stays, even if it has not started."""
        if len(self.steps) > 1 and self.steps[-1].has_current_lease:
            unstarted_steps = self.revoke_unstarted_steps()
            if not self.steps:
                self.send_steps([unstarted_steps.pop(0)])
            # With two, one slow step costs two slots, and a batch of slow steps is split in a few rounds.
            self._pool.start_batches(unstarted_steps, batch_count=2)

    def send_response(self, response: Response) -> None:
        self._work_channel.send(response)

    def send_control_message(self, step: RunningStep, message: ControlMessage) -> None:
        self.split_batch()
        if step.slot is self:
            self._control_channel.send(message)

    def kill_step(self, step: RunningStep) -> None:
        self.split_batch()
        self._work_channel.read_messages()  # a slot reports the end of a step before it starts the next
        if step.slot is not self:
            step.slot.kill_step(step)
        elif step in self.steps:
            self.terminate()

    def terminate(self) -> None:
        self._is_closing = True
        self._fork_client.kill_child(self._child_id)

    def _handle_message(self, message: Message) -> None:
        match message:
            case StepEnded(report, SlotAction.KILL):
                # The slot kills its process group. The report is held until its descendants have exited.
                self._held_report, self._is_closing = report, True
            case StepEnded(report, action, duration_seconds):
                self._end_step(report, action, duration_seconds)
            case SlotReady(pid):
                self.is_ready, self.pid = True, pid
                self._pool.handle_ready_slot(self)
            case _:
                self.steps[0].handle_message(message)

    def _end_step(self, report: StepReport, action: int, duration_seconds: float) -> None:
        if action == SlotAction.DETACH:  # before the outcome can be committed
            self._fork_client.detach_child(self._child_id)
        step = self._output_owner = self.steps.popleft()
        self._log_output(step, has_step_ended=True)
        # The first step of a type also pays for copying the fork server's pages.
        if step.step_type in self._warm_step_types:
            self._pool.record_duration(step.step_type, duration_seconds)
        self._warm_step_types.add(step.step_type)
        step.handle_report(report)
        if self._unlogged_output and _END_MARKER not in self._unlogged_output:
            self._reactor.call_soon(self._handle_output)  # it belongs to the next step
        if action != SlotAction.REUSE:
            self._leave_pool(is_detached=action == SlotAction.DETACH)
        elif not self.steps and not self._is_closing:
            self._output_owner, self.idle_since = None, read_monotonic_clock()
            self._pool.handle_idle_slot(self)

    def _leave_pool(self, *, is_detached: bool) -> None:
        """The process may keep running, for a thread or a subprocess that the step left."""
        self._is_closing, self._is_detached = True, is_detached
        self._pool.remove_slot(self)
        for step in self.revoke_unstarted_steps():
            step.release_claim()
        if is_detached:
            for resource in (self._work_channel, self._token_writer, self._token_reader):
                resource.close()
            self._release_subreaper()

    def _release_subreaper(self) -> None:
        """A subreaper reads the output once the control channel closes, and exits after its subprocesses."""
        if self._is_detached and self._output_fd < 0:
            self._control_channel.close()

    def _handle_output(self) -> None:
        self._read_output()
        # Messages that preceded this output may register its secrets, or end the previous step.
        previous_read_count = -1
        while previous_read_count != self._read_count:  # the end of a step reads more output
            previous_read_count = self._read_count
            self._work_channel.read_messages()
        self._log_output(self.steps[0] if self.steps else self._output_owner)

    def _read_output(self) -> None:
        try:
            data = os.read(self._output_fd, 65536) if self._output_fd >= 0 else None
        except BlockingIOError:
            return
        if data:
            self._unlogged_output += self._decoder.decode(data)
            self._read_count += 1
        elif data is not None:
            self._reactor.unregister(self._output_fd)
            os.close(self._output_fd)
            self._output_fd = -1
            self._release_subreaper()

    def _log_output(self, step: RunningStep | None, *, has_step_ended: bool = False) -> None:
        if has_step_ended and _END_MARKER not in self._unlogged_output:
            self._read_output()
        text, marker, remainder = self._unlogged_output.partition(_END_MARKER)
        self._unlogged_output = remainder if has_step_ended else marker + remainder
        if text and step is not None:
            step.write_output(text)

    def _handle_exit(self, cause: str, surviving_pids: list[int]) -> None:
        self._is_closing = True
        self._pool.remove_slot(self)
        self._work_channel.read_messages()
        unstarted_steps = self.revoke_unstarted_steps()
        self._read_output()
        if self.steps:
            step = self._output_owner = self.steps.popleft()
            self._log_output(step, has_step_ended=True)
            if self._held_report is None:
                step.handle_slot_exit(cause, surviving_pids=surviving_pids)
            else:
                step.handle_report(self._held_report, surviving_pids=surviving_pids)
        for resource in (self._work_channel, self._control_channel, self._token_writer, self._token_reader):
            resource.close()
        # They are claimed again through the database, since the lease may have expired.
        for step in unstarted_steps:
            if cause.startswith(NOT_STARTED) or (step is unstarted_steps[0] and self._output_owner is None):
                step.handle_slot_exit(cause, has_started=False)
            else:
                step.release_claim()


def _create_socket_pair(
    parent_ends: contextlib.ExitStack, child_ends: contextlib.ExitStack
) -> tuple[socket.socket, int]:
    parent_socket, child_socket = socket.socketpair()
    return parent_ends.enter_context(parent_socket), child_ends.enter_context(child_socket).fileno()
