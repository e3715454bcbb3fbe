"""A slot process. The main thread runs steps; a monitor thread handles stop requests and deadlines."""

import atexit
import contextlib
import faulthandler
import os
import select
import signal
import sys
import threading
import time
from collections import deque
from typing import Any

from deferral.authoring.log_capture import capture_log_records
from deferral.model.clock import read_monotonic_clock
from deferral.model.stack_requests import DUMP_SIGNAL
from deferral.process import parent_death
from deferral.process.channel import BlockingChannel, Message
from deferral.process.launch import exec_subreaper
from deferral.process.wakeup import WakeupPipe
from deferral.worker import journal, protocol
from deferral.worker.default_client import get_default_client
from deferral.worker.loadability import LoadabilityChecker
from deferral.worker.loop import StepLoop
from deferral.worker.process_state import ProcessState
from deferral.worker.protocol import END_OF_OUTPUT, START_TOKEN_SIZE, SlotAction, StepRequest
from deferral.worker.runner import NO_DEADLINE, StepRunner
from deferral.worker.thread_cancellation import INTERRUPT_SIGNAL, ThreadCancellation

# A message for a step that has ended is indistinguishable from one for a step that has not started.
_MAX_QUEUED_MESSAGE_COUNT = 16
_THREAD_POLL_SECONDS = 0.05


def main(
    start_token_fd: int, step_fd: int, control_fd: int, output_fd: int, output_read_fd: int, journal_fd: int
) -> None:
    _redirect_output(output_fd)
    faulthandler.register(DUMP_SIGNAL, output_fd)
    step_channel, control_channel = BlockingChannel(step_fd), BlockingChannel(control_fd)
    with capture_log_records():
        action = _Slot(start_token_fd, step_channel, control_channel, output_fd, journal_fd).run_steps()
    if action == SlotAction.DETACH:
        exec_subreaper(control_channel.socket.fileno(), output_read_fd)


def _redirect_output(output_fd: int) -> None:
    """Redirect the file descriptors too, so that output from C code and subprocesses is logged."""
    for fd, stream in ((1, sys.__stdout__), (2, sys.__stderr__)):
        if stream is not None:  # an app's logging handlers still reference it
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)
        os.dup2(output_fd, fd)
    # New stream objects, since the original ones cache whether their file was seekable.
    sys.stdout, sys.stderr = (open(fd, "w", 1, "utf-8", "backslashreplace", closefd=False) for fd in (1, 2))  # noqa: SIM115


class _Slot:
    is_slot = True
    fatal_errors: tuple[type[BaseException], ...] = ()

    def __init__(
        self,
        start_token_fd: int,
        step_channel: BlockingChannel,
        control_channel: BlockingChannel,
        output_fd: int,
        journal_fd: int,
    ) -> None:
        self._start_token_fd, self._output_fd, self._journal_fd = start_token_fd, output_fd, journal_fd
        self._step_channel, self._control_channel = step_channel, control_channel
        self.loadability_checker: LoadabilityChecker | None = LoadabilityChecker()
        self._queued_requests: deque[StepRequest] = deque()
        self._request_lock = threading.Lock()
        self._lock = threading.Lock()  # guards the fields below, which both threads use
        self._runner: StepRunner | None = None
        self._control_messages: list[Any] = []  # for the next steps
        self._deadline = self._progress_due_at = self._monitor_wakes_at = NO_DEADLINE
        self._unsent_progress: str | None = None
        self._progress_sent_at = 0.0
        self._wakeup_pipe = WakeupPipe()

    def run_steps(self) -> SlotAction:
        signal.signal(INTERRUPT_SIGNAL, self._handle_interrupt_signal)
        threading.Thread(target=self._run_monitor, name="deferral-monitor", daemon=True).start()
        loop, action, pid, process_state = StepLoop(), SlotAction.REUSE, os.getpid(), ProcessState()
        self._step_channel.send(protocol.SlotReady(pid))
        while action == SlotAction.REUSE:
            request, self._cancellation = self._receive_step_request(), ThreadCancellation(loop)
            runner = StepRunner(request, self, self._cancellation, loop)
            start_time = read_monotonic_clock()
            self._set_current_runner(runner)
            report = process_state.run_step(runner.run_exclusively)
            if os.getpid() != pid:  # the step forked, and this is the child process
                os._exit(0)
            with self._lock:
                self._runner, self._deadline = None, NO_DEADLINE
                self._flush_progress()
            action = _choose_slot_action(runner, process_state)
            if action == SlotAction.DETACH:
                parent_death.disable_parent_death_signal()
            os.write(self._output_fd, END_OF_OUTPUT)
            self._step_channel.send(
                protocol.StepEnded(report, int(action), read_monotonic_clock() - start_time)
            )
        _prepare_exit(action, process_state)
        return action

    def exit_if_lease_expired(self) -> None:
        journal.exit_if_lease_expired(self._journal_fd)

    def record_start(self, request: StepRequest) -> None:
        journal.record_start(self._journal_fd, request.journal_index, request.id, request.epoch)

    def _receive_step_request(self) -> StepRequest:
        """Return the request for the next start token, skipping those whose tokens the scheduler revoked."""
        if not (start_token := os.read(self._start_token_fd, START_TOKEN_SIZE)):
            raise EOFError
        serial, queued_requests = int.from_bytes(start_token), self._queued_requests
        while True:
            request = queued_requests.popleft() if queued_requests else self._step_channel.receive()
            if isinstance(request, StepRequest) and request.serial == serial:
                return request

    def _handle_interrupt_signal(self, *_: object) -> None:
        if self._runner is not None:
            self._cancellation.interrupt_step()

    def _set_current_runner(self, runner: StepRunner) -> None:
        with self._lock:
            self._runner, self._progress_sent_at = runner, 0
            messages, self._control_messages = self._control_messages, []
            for message in messages:
                self._handle_control_message(message)
            self._update_deadline(runner)

    def _update_deadline(self, runner: StepRunner) -> None:
        self._deadline = runner.get_monotonic_deadline()
        self._schedule_wakeup(self._deadline)

    def _schedule_wakeup(self, wake_time: float) -> None:
        # Wake the monitor only for an earlier time, so that consecutive fast steps cause no wake-ups.
        if wake_time < self._monitor_wakes_at:
            self._monitor_wakes_at = wake_time
            self._wakeup_pipe.wake_up()

    def _run_monitor(self) -> None:
        poller = select.poll()
        poller.register(self._control_channel.socket, select.POLLIN)
        poller.register(self._wakeup_pipe.read_fd, select.POLLIN)
        with contextlib.suppress(EOFError, ConnectionError):
            while True:
                for fd, _ in poller.poll(self._run_timers() * 1000):
                    if fd == self._wakeup_pipe.read_fd:
                        self._wakeup_pipe.clear()
                        continue
                    for message in self._control_channel.receive_available_messages():
                        with self._lock:
                            self._handle_control_message(message)

    def _handle_control_message(self, message: Any) -> None:
        if self._runner is not None and self._runner.request.serial == message.serial:
            self._runner.handle_control_message(message)
            self._update_deadline(self._runner)
        else:
            self._control_messages = [*self._control_messages[-_MAX_QUEUED_MESSAGE_COUNT:], message]

    def _run_timers(self) -> float:
        """Run the timers that are due, and return the seconds until the next one."""
        with self._lock:
            now, runner = read_monotonic_clock(), self._runner
            if runner is not None and now >= self._deadline:
                self._deadline = runner.enforce_deadline()
            if now >= self._progress_due_at:
                self._flush_progress()
            # Compensate for the kernel's timer slack, which is 0.1% of the timeout.
            timeout = min(self._deadline - now, self._progress_due_at - now, 3600) * 0.998
            if self._monitor_wakes_at > now and timeout > 0:
                timeout = min(timeout, self._monitor_wakes_at - now)
            self._monitor_wakes_at = now + timeout
            return timeout

    def get_client(self) -> Any:
        return get_default_client()

    def write_log_line(self, line: str) -> None:
        with contextlib.suppress(Exception):  # the step closed stdout, or replaced it
            sys.stdout.write(f"{line}\n")

    def send_message(self, message: Message) -> None:
        self._step_channel.send(message)

    def send_request(self, request: Message) -> protocol.PendingResponse:
        with self._request_lock:
            self._step_channel.send(request)
            while isinstance(message := self._step_channel.receive(), StepRequest):
                self._queued_requests.append(message)
            return protocol.ReceivedResponse(protocol.Response(*message).value)

    def send_progress(self, encoded: str) -> None:
        with self._lock:
            self._unsent_progress = encoded
            self._progress_due_at = self._progress_sent_at + protocol.PROGRESS_INTERVAL_SECONDS
            if self._progress_due_at <= read_monotonic_clock():
                self._flush_progress()
            else:
                self._schedule_wakeup(self._progress_due_at)

    def _flush_progress(self) -> None:
        if self._unsent_progress is not None:
            self._step_channel.send(protocol.FieldUpdate("progress", self._unsent_progress))
            self._unsent_progress, self._progress_due_at = None, NO_DEADLINE
            self._progress_sent_at = read_monotonic_clock()


def _choose_slot_action(runner: StepRunner, process_state: ProcessState) -> SlotAction:
    is_restored = process_state.restore_settings()
    if runner.cancellation.reason:
        return SlotAction.KILL
    if process_state.has_leftover_subprocesses():
        return SlotAction.KILL if runner.has_raised else SlotAction.DETACH
    return SlotAction.REUSE if is_restored and not process_state.find_leftover_threads() else SlotAction.EXIT


def _prepare_exit(action: SlotAction, process_state: ProcessState) -> None:
    """After the exit, the fork server kills every descendant of a slot that is not detached."""
    if action == SlotAction.KILL:
        os.killpg(0, signal.SIGKILL)
    elif action == SlotAction.EXIT:
        # Emulate interpreter shutdown. A client with a daemon thread flushes its buffer in an exit handler.
        while not all(thread.daemon for thread in process_state.find_leftover_threads()):
            time.sleep(_THREAD_POLL_SECONDS)
        atexit._run_exitfuncs()
    else:
        multiprocessing = sys.modules.get("multiprocessing")
        children = multiprocessing.active_children() if multiprocessing else []
        daemon_pids = [child.pid for child in children if child.daemon]
        for pid in (*process_state.app_child_pids, *daemon_pids):
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
