"""A shared slot process, which runs many steps of async operators on one event loop."""

import asyncio
import concurrent.futures
import contextlib
import contextvars
import decimal
import faulthandler
import gc
import logging
import os
import signal
import socket
import sys
import threading
import traceback
from collections import defaultdict, deque
from typing import Any

from deferral.authoring.log_capture import capture_log_records
from deferral.authoring.output import log_sink, redirect_output
from deferral.model.clock import read_monotonic_clock
from deferral.model.errors import StepStopped
from deferral.model.line_buffer import (
    LINE_OVERHEAD,
    MAX_LOG_SIZE,
    TAIL_FLUSH_DELAY_SECONDS,
    LineBuffer,
    LogTail,
)
from deferral.model.stack_requests import DUMP_SIGNAL
from deferral.process import descendants
from deferral.process.channel import Message, NonBlockingChannel
from deferral.process.instrumented_loop import current_key
from deferral.process.reactor import Reactor
from deferral.worker import journal, protocol
from deferral.worker.default_client import get_default_client
from deferral.worker.loadability import LoadabilityChecker
from deferral.worker.protocol import START_TOKEN_SIZE, StepMessage, StepRequest
from deferral.worker.runner import NO_DEADLINE, StepRunner
from deferral.worker.step_resources import (
    ResourceTrackingLoop,
    StepResources,
    current_resources,
    track_subprocesses,
)
from deferral.worker.task_cancellation import TaskCancellation

# The loop polls for I/O after it has started this many steps.
_MAX_STARTS_PER_ITERATION = 64
# Later output of a step is discarded, since the channel's buffer has no limit. The store truncates the log
# before that, with a message; the margin is for masked secrets, which shorten their lines.
_MAX_OUTPUT_SIZE = 2 * MAX_LOG_SIZE
# The asyncio tasks of a step that was stopped or raised have this long to end by themselves.
_LEFTOVER_TIMEOUT_SECONDS = 1
_MAX_CACHED_RUN_COUNT = 256


def main(start_token_fd: int, channel_fd: int, shared_state_fd: int, journal_fd: int) -> None:
    # It could not reap an adopted process without taking exit statuses from asyncio.
    descendants.set_subreaper(is_enabled=False)
    track_subprocesses()
    faulthandler.register(DUMP_SIGNAL, 2)
    gc.freeze()
    gc.set_threshold(20_000)
    if numpy_random := sys.modules.get("numpy.random"):  # its state was copied from the fork server
        numpy_random.seed()
    with redirect_output(), capture_log_records():
        _redirect_log_handlers()
        _SharedSlot(start_token_fd, channel_fd, ResourceTrackingLoop(shared_state_fd), journal_fd).run_loop()
    os.killpg(0, signal.SIGKILL)


def _redirect_log_handlers() -> None:
    """A handler that an app created at import references the streams from before `redirect_output`."""
    for logger in (logging.root, *logging.root.manager.loggerDict.values()):
        for handler in getattr(logger, "handlers", ()):
            stream = vars(handler).get("stream")
            if isinstance(handler, logging.StreamHandler) and stream in (sys.__stdout__, sys.__stderr__):
                handler.setStream(sys.stdout)


class _SharedSlot:
    def __init__(
        self, start_token_fd: int, channel_fd: int, loop: ResourceTrackingLoop, journal_fd: int
    ) -> None:
        self.loop, self.journal_fd, self._start_token_fd = loop, journal_fd, start_token_fd
        self.loadability_checker = LoadabilityChecker()
        self.steps: dict[int, _SharedStep] = {}  # by serial
        self.lock = threading.RLock()  # for the state of a step that its threads modify
        self.unsent_progress: dict[int, str] = {}
        self._thread_id, self._decimal_context = threading.get_ident(), decimal.getcontext()
        self._reactor = Reactor()
        self._channel = NonBlockingChannel(
            self._reactor, socket.socket(fileno=channel_fd), self._handle_message, loop.stop
        )
        self._queued_requests: deque[StepRequest] = deque()
        self._control_messages: defaultdict[int, list[protocol.ControlMessage]] = defaultdict(
            list
        )  # of queued requests
        self.run_responses: dict[tuple[str | None, int], _FutureResponse] = {}  # by run and `created_at`
        self._start_token: int | None = None
        self._unsent_messages: deque[Message] = deque()
        self._is_start_scheduled = self._is_flush_scheduled = self._is_progress_scheduled = False
        self._engine_context = contextvars.copy_context()

    def run_loop(self) -> None:
        asyncio.set_event_loop(self.loop)
        self.loop.add_reader(self._reactor.fileno(), self._reactor.poll, 0)
        self.loop.call_soon(self._channel.send, protocol.SlotReady(os.getpid()))
        while not self._channel.is_closed:
            # asyncio raises these from a step's subtask here too. The step that awaits it fails.
            with contextlib.suppress(SystemExit, KeyboardInterrupt):
                self.loop.run_forever()

    def _handle_message(self, message: Message) -> None:
        match message:
            case StepRequest():
                self._queued_requests.append(message)
                self._schedule_starts()
            case (
                protocol.StopRequest(serial) | protocol.DeadlineUpdate(serial) | protocol.StackRequest(serial)
            ):
                if serial in self.steps:
                    self.steps[serial].handle_control_message(message)
                elif self._queued_requests:
                    self._control_messages[serial].append(message)
            case protocol.KillRequest(serial) if serial in self.steps:
                self.steps[serial].kill_task()
            case protocol.Ping():
                self.loop.call_soon(lambda: None, context=self._engine_context)
            case protocol.Response(serial, request_type, value) if serial in self.steps:
                self.steps[serial].handle_response(request_type, value)

    def _schedule_starts(self) -> None:
        if not self._is_start_scheduled:
            self._is_start_scheduled = True
            self.loop.call_soon(self._start_steps, context=self._engine_context)

    def _start_steps(self) -> None:
        self._is_start_scheduled = False
        for _ in range(_MAX_STARTS_PER_ITERATION):
            if (request := self._pop_request()) is None:
                self._control_messages.clear()
                return
            contextvars.copy_context().run(self._start_step, request)
        self._schedule_starts()

    def _pop_request(self) -> StepRequest | None:
        """Return the request for the next start token, skipping those whose tokens the scheduler revoked."""
        while self._queued_requests:
            if self._start_token is None:
                with contextlib.suppress(BlockingIOError):  # a token is written before its request
                    self._start_token = int.from_bytes(os.read(self._start_token_fd, START_TOKEN_SIZE))
            if (request := self._queued_requests.popleft()).serial == self._start_token:
                self._start_token = None
                return request
        return None

    def _start_step(self, request: StepRequest) -> None:
        current_key.set(request.serial)
        decimal.setcontext(self._decimal_context.copy())
        step = self.steps[request.serial] = _SharedStep(self, request)
        for message in self._control_messages.pop(request.serial, ()):
            step.runner.handle_control_message(message)
        self.loop.run_callback(step.start_task)

    @property
    def is_loop_thread(self) -> bool:
        return threading.get_ident() == self._thread_id

    def send_message(self, message: Message, *, should_flush: bool = True) -> None:
        """Safe in any thread. Without `should_flush`, it waits for a later message or the next iteration."""
        self._unsent_messages.append(message)
        if not self.is_loop_thread:
            self.loop.call_soon_threadsafe(self._flush_messages, context=contextvars.Context())
        elif should_flush:
            self._flush_messages()
        elif not self._is_flush_scheduled:
            self._is_flush_scheduled = True
            self.loop.call_soon(self._run_scheduled_flush, context=self._engine_context)

    def _run_scheduled_flush(self) -> None:
        self._is_flush_scheduled = False
        self._flush_messages()

    def _flush_messages(self) -> None:
        if messages := self._unsent_messages:
            self._channel.send(*[messages.popleft() for _ in range(len(messages))])

    def block_until_done(self, future: concurrent.futures.Future[Any]) -> None:
        while not future.done() and not self._channel.is_closed:
            self._reactor.poll(1)

    def schedule_progress(self) -> None:
        if not self._is_progress_scheduled:
            self._is_progress_scheduled = True
            self.loop.call_soon_threadsafe(self._flush_progress, context=contextvars.Context())

    def _flush_progress(self) -> None:
        self._is_progress_scheduled = False
        if serials := list(self.unsent_progress):
            self._is_progress_scheduled = True
            self.loop.call_later(protocol.PROGRESS_INTERVAL_SECONDS, self._flush_progress)
        for serial in serials:
            self.send_progress(serial)

    def send_progress(self, serial: int) -> None:
        if (encoded := self.unsent_progress.pop(serial, None)) is not None:
            self.send_message(
                StepMessage(serial, protocol.FieldUpdate("progress", encoded)), should_flush=False
            )


class _SharedStep:
    """One step, and its `SchedulerChannel`."""

    is_slot = True
    fatal_errors: tuple[type[BaseException], ...] = ()
    _deadline_timer: asyncio.TimerHandle | None = None
    _loss: protocol.StepLost | None = None  # replaces the report
    _line_buffer: LineBuffer | None = None
    _tail: LogTail | None = None
    _output_size = 0

    def __init__(self, slot: _SharedSlot, request: StepRequest) -> None:
        self._slot, self._serial, self._resources = slot, request.serial, StepResources()
        self.loadability_checker: LoadabilityChecker | None = slot.loadability_checker
        self._responses: defaultdict[str, deque[_FutureResponse]] = defaultdict(deque)
        self._cancellation = TaskCancellation(slot.loop, self._resources)
        self.runner = StepRunner(request, self, self._cancellation)

    def start_task(self) -> None:
        log_sink.set(self._write_output)
        current_resources.set(self._resources)
        self._set_deadline_timer(self.runner.get_monotonic_deadline())
        asyncio.Task(self._run_step(), loop=self._slot.loop, eager_start=True)

    def handle_control_message(self, message: protocol.ControlMessage) -> None:
        self.runner.handle_control_message(message)
        self._set_deadline_timer(self.runner.get_monotonic_deadline())

    def _set_deadline_timer(self, deadline: float) -> None:
        if self._deadline_timer is not None:
            self._deadline_timer.cancel()
        if deadline != NO_DEADLINE:
            self._deadline_timer = self._slot.loop.call_later(
                deadline - read_monotonic_clock(),
                lambda: self._set_deadline_timer(self.runner.enforce_deadline()),
            )

    async def _run_step(self) -> None:
        slot, runner, resources = self._slot, self.runner, self._resources
        # Referenced, since the loop alone would let a task that waits indefinitely be garbage-collected.
        self._cancellation.step_task = asyncio.current_task()
        try:
            report = await runner.run_concurrently()
        except BaseException as error:  # for example, user code cancelled this task outside its own method
            if self._loss is None:
                self._loss = protocol.StepLost(f"ended with {type(error).__name__}")
                self._write_output(traceback.format_exc())
                self._cancellation.cancel_hooks()
        if self._loss is not None:
            await self._cancellation.join_hooks()
        if self._deadline_timer is not None:
            self._deadline_timer.cancel()
        if runner.cancellation.reason is not None or runner.has_raised or self._loss is not None:
            resources.kill_subprocesses()
            if resources.has_running_tasks:
                slot.loop.call_later(_LEFTOVER_TIMEOUT_SECONDS, self._report_leftover_tasks)
        del slot.steps[self._serial]
        for responses in self._responses.values():
            for response in responses:
                response.future.set_result(None)
        if self._line_buffer is not None:
            with slot.lock:
                self._send_lines(self._line_buffer.flush_partial_line(), should_flush=False)
        if self._tail is not None:
            self._send_tail()
        slot.send_progress(self._serial)
        slot.send_message(StepMessage(self._serial, self._loss or report))

    def kill_task(self) -> None:
        """Cancel the step and its hooks, even in a shield. The scheduler then proceeds as after a crash."""
        if self._loss is None and self._cancellation.step_task is not None:
            self._loss = protocol.StepLost("was killed")
            self._cancellation.cancel_hooks()
            self._cancellation.step_task.cancel()

    def _raise_if_killed(self) -> None:
        """The runner sends a message before each hook, so this keeps it from starting another."""
        if self._loss is not None:
            raise StepStopped(f"the step's asyncio task {self._loss.cause}")

    def _report_leftover_tasks(self) -> None:
        """They are not cancelled, since they may belong to a client that other steps use."""
        if self._resources.has_running_tasks:
            self._slot.send_message(protocol.SlotRetiring())

    def _write_output(self, text: str) -> None:
        with self._slot.lock:
            self._line_buffer = self._line_buffer or LineBuffer()
            self._send_lines(self._line_buffer.feed(str.__str__(text)), should_flush=True)

    def get_client(self) -> Any:
        return get_default_client()

    def write_log_line(self, line: str) -> None:
        self._send_lines([line], should_flush=False)

    def _send_lines(self, lines: list[str], *, should_flush: bool) -> None:
        if lines and self._output_size <= _MAX_OUTPUT_SIZE:
            self._output_size += sum(map(len, lines)) + len(lines) * LINE_OVERHEAD
            message = StepMessage(self._serial, protocol.LinesWritten(lines))
            self._slot.send_message(message, should_flush=should_flush)
        elif lines:
            with self._slot.lock:
                if self._tail is None:
                    self._tail, loop = LogTail(), self._slot.loop
                    loop.call_soon_threadsafe(
                        loop.call_later,
                        TAIL_FLUSH_DELAY_SECONDS,
                        self._send_tail,
                        context=contextvars.Context(),
                    )
                self._tail.add_lines(enumerate(lines))

    def _send_tail(self) -> None:
        with self._slot.lock:
            tail, self._tail = self._tail, None
            if tail is not None:
                message = protocol.LinesWritten([line for _, line in tail.lines])
                self._slot.send_message(StepMessage(self._serial, message))

    def handle_response(self, request_type: str, value: Any) -> None:
        self._responses[request_type].popleft().future.set_result(value)

    def exit_if_lease_expired(self) -> None:
        journal.exit_if_lease_expired(self._slot.journal_fd)

    def record_start(self, request: StepRequest) -> None:
        journal.record_start(self._slot.journal_fd, request.journal_index, request.id, request.epoch)

    def send_message(self, message: Message) -> None:
        self._raise_if_killed()
        # The step may block the loop or crash next. `KillEnded` can wait, since a repeated `on_kill` is safe.
        self._slot.send_message(
            StepMessage(self._serial, message),
            should_flush=type(message) not in (protocol.KillEnded, protocol.KillOutputCopied),
        )

    def send_request(self, request: Message) -> protocol.PendingResponse:
        self._raise_if_killed()
        response = _FutureResponse(self._slot)
        if isinstance(request, protocol.RunRequest):  # cached, since `context["params"]` blocks the loop
            cache, key = self._slot.run_responses, (request.name, self.runner.request.created_at)
            if key in cache and cache[key].future.done() and cache[key].future.result():
                return cache[key]
            if len(cache) >= _MAX_CACHED_RUN_COUNT:
                cache.clear()
            cache[key] = response
        with self._slot.lock:  # responses are matched to requests by their order
            self._responses[type(request).__name__].append(response)
            self._slot.send_message(StepMessage(self._serial, request))
        return response

    def send_progress(self, encoded: str) -> None:
        self._slot.unsent_progress[self._serial] = encoded
        self._slot.schedule_progress()


class _FutureResponse:
    def __init__(self, slot: _SharedSlot) -> None:
        self._slot = slot
        self.future: concurrent.futures.Future[Any] = concurrent.futures.Future()
        self.future.set_running_or_notify_cancel()  # so that it survives the cancellation of its waiter

    def wait_for_value(self) -> Any:
        """On the loop's thread, this blocks every step for one round trip to the database."""
        if self._slot.is_loop_thread:
            self._slot.block_until_done(self.future)
        return self.future.result()

    async def await_value(self) -> Any:
        return await asyncio.wrap_future(self.future)
