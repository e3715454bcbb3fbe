"""Running triggers on an event loop, with one asyncio task for each.

They are native asyncio tasks, cancelled once. AnyIO's repeated cancellation would abort the awaited
cleanup of a trigger written for asyncio, and busy-loop on one that suppresses the cancellation.
"""

import asyncio
import contextvars
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from deferral.authoring.output import log_sink, task_log
from deferral.authoring.registry import find_class
from deferral.authoring.step_wrappers import StepInfo, apply_async_wrappers, apply_wrappers, has_step_wrappers
from deferral.authoring.trigger import BaseTrigger, TriggerEvent
from deferral.model import codec, encryption
from deferral.model.clock import Clock, current_clock
from deferral.model.errors import TaskDeferralError, TaskError
from deferral.model.heartbeats import HeartbeatThrottle
from deferral.model.line_buffer import LineBuffer
from deferral.model.redaction import Redactor
from deferral.model.secrets import find_environment_secrets, find_secrets
from deferral.process.instrumented_loop import current_key
from triggerer import protocol

# A trigger that is still running this long after the end of its wait is cancelled again.
CLEANUP_TIMEOUT_SECONDS = 5
_PROGRESS_INTERVAL_SECONDS = 0.1
_NO_EVENT: Any = object()


class TriggerTaskSet:
    def __init__(
        self,
        loop: asyncio.AbstractEventLoop,
        send_report: Callable[[protocol.TriggerReport | protocol.TriggersEnded], None],
    ) -> None:
        self.loop, self.send_report = loop, send_report
        self.clock = Clock()
        self.tasks: dict[int, _TriggerTask] = {}

    def start_trigger(self, request: protocol.StartTrigger) -> None:
        self.tasks[request.key] = _TriggerTask(self, request)

    def cancel_trigger(self, key: int) -> None:
        if (task := self.tasks.get(key)) is not None:
            task.cancel_trigger()


class _TriggerTask:
    __slots__ = (
        "_cancel_timer",
        "_heartbeat_throttle",
        "_is_finished",
        "_key",
        "_line_buffer",
        "_progress_timer",
        "_redactor",
        "_secrets",
        "_task",
        "_task_set",
        "_unsent_progress",
    )

    def __init__(self, task_set: TriggerTaskSet, request: protocol.StartTrigger) -> None:
        key, stored_name, arguments, heartbeat_timeout, identity = request
        self._task_set, self._key = task_set, key
        self._heartbeat_throttle = None if heartbeat_timeout is None else HeartbeatThrottle(heartbeat_timeout)
        self._is_finished = False  # the wait has ended, by an event, a failure or a cancel
        self._secrets: Sequence[str] = ()
        self._redactor: Redactor | None = None  # created on demand, since most triggers log nothing
        self._line_buffer: LineBuffer | None = None
        self._unsent_progress: str | None = None
        self._progress_timer: asyncio.TimerHandle | None = None
        self._cancel_timer: asyncio.TimerHandle | None = None
        context = contextvars.Context()
        context.run(current_key.set, key)
        step = (
            StepInfo("trigger", stored_name, *identity[:5], False, identity[5], self._get_redactor)
            if has_step_wrappers()
            else None
        )
        self._task = task_set.loop.create_task(
            self._run_trigger(stored_name, arguments, step), context=context
        )
        self._task.add_done_callback(self._handle_task_done, context=context)

    async def _run_trigger(self, stored_name: str, arguments: str, step: StepInfo | None) -> None:
        log_sink.set(self._write_output)
        current_clock.set(self._task_set.clock)
        trigger = event_iterator = None
        try:
            trigger = self._rebuild_trigger(stored_name, encryption.decrypt(arguments))
            event_iterator = trigger.run()
            if inspect.iscoroutine(event_iterator):
                event_iterator.close()
            if not hasattr(event_iterator, "__anext__"):
                raise TypeError(f"{type(trigger).__name__}.run must be `async def`, and yield a TriggerEvent")
            if step is None:
                event = await anext(event_iterator, _NO_EVENT)
            else:
                with apply_wrappers(step):
                    event = await apply_async_wrappers(step, anext(event_iterator, _NO_EVENT))
            if event is _NO_EVENT:
                self._fail_wait(f"the trigger {stored_name} ended without an event", "")
            elif not isinstance(event, TriggerEvent):
                raise TypeError(f"{type(trigger).__name__}.run yielded {event!r:.80}, not a TriggerEvent")
            elif not self._is_finished:
                payload = encryption.dump_value(
                    event.payload, "the trigger's payload", trigger._max_payload_size
                )
                self._end_wait(
                    protocol.TriggerFired(self._key, self._task_set.clock.get_timestamp(), payload)
                )
        except GeneratorExit:
            raise
        except BaseException as error:
            if not self._is_finished:
                cause = TaskError.from_exception(error, self._get_redactor())
                self._fail_wait(f"the trigger {stored_name} failed: {cause}", cause.traceback)
        for cleanup_function in (getattr(event_iterator, "aclose", None), trigger and trigger.cleanup):
            try:
                if cleanup_function and inspect.isawaitable(awaitable := cleanup_function()):
                    await awaitable
            except Exception, SystemExit, asyncio.CancelledError:
                task_log.exception("the trigger's cleanup failed")

    def _rebuild_trigger(self, stored_name: str, encoded_arguments: str) -> BaseTrigger:
        arguments = codec.decode(encoded_arguments)
        self._secrets = find_secrets(arguments) or ()
        trigger = find_class(stored_name, BaseTrigger)._rebuild_instance(arguments, encoded_arguments)
        vars(trigger)["_report_progress"] = self._set_progress
        if self._heartbeat_throttle is not None:
            vars(trigger)["_report_heartbeat"] = self._record_heartbeat
        return trigger

    def _get_redactor(self) -> Redactor:
        self._redactor = self._redactor or Redactor()
        self._redactor.add_secrets((*self._secrets, *find_environment_secrets()))
        self._secrets = ()
        return self._redactor

    def _fail_wait(self, message: str, traceback: str) -> None:
        if not self._is_finished:
            task_log.error("%s", f"{message}\n{traceback}".rstrip())
            error = TaskError(TaskDeferralError.__name__, message, traceback).dumps()
            self._end_wait(protocol.TriggerFailed(self._key, self._task_set.clock.get_timestamp(), error))

    def _end_wait(self, report: protocol.TriggerReport) -> None:
        self._send_progress()
        self._task_set.send_report(report)
        self._start_cleanup_timer()

    def cancel_trigger(self) -> None:
        if not self._is_finished:
            self._cancel_task()

    def _cancel_task(self) -> None:
        self._task.cancel()
        self._start_cleanup_timer()

    def _start_cleanup_timer(self) -> None:
        self._is_finished = True
        self._cancel_timer = self._task_set.loop.call_later(CLEANUP_TIMEOUT_SECONDS, self._cancel_task)

    def _handle_task_done(self, _: object) -> None:
        for timer in (self._cancel_timer, self._progress_timer):
            if timer is not None:
                timer.cancel()
        if self._line_buffer is not None:
            self._send_log_lines(self._line_buffer.flush_partial_line())
        del self._task_set.tasks[self._key]
        self._task_set.send_report(protocol.TriggersEnded([self._key]))

    def _write_output(self, text: str) -> None:
        self._line_buffer = self._line_buffer or LineBuffer()
        self._send_log_lines(self._line_buffer.feed(text))

    def _send_log_lines(self, lines: list[str]) -> None:
        if lines:
            redactor = self._get_redactor()
            masked_lines = [str.__str__(redactor.mask_text(line)) for line in lines]
            report = protocol.LinesLogged(self._key, self._task_set.clock.get_timestamp(), masked_lines)
            self._task_set.send_report(report)

    def _record_heartbeat(self) -> None:
        """Safe to call from any thread."""
        task_set, throttle = self._task_set, self._heartbeat_throttle
        if throttle is not None and (
            timestamp := throttle.get_reported_timestamp(task_set.clock.get_timestamp())
        ):
            task_set.send_report(protocol.HeartbeatRecorded(self._key, timestamp))

    def _set_progress(self, encoded_progress: str) -> None:
        """Safe to call from any thread."""
        self._record_heartbeat()
        is_scheduled, self._unsent_progress = self._unsent_progress is not None, encoded_progress
        if not is_scheduled:
            self._task_set.loop.call_soon_threadsafe(self._throttle_progress)

    def _throttle_progress(self, has_interval_elapsed: bool = False) -> None:
        if has_interval_elapsed:
            self._progress_timer = None
        if self._progress_timer is None and self._unsent_progress is not None and not self._is_finished:
            self._send_progress()
            self._progress_timer = self._task_set.loop.call_later(
                _PROGRESS_INTERVAL_SECONDS, self._throttle_progress, True
            )

    def _send_progress(self) -> None:
        encoded_progress, self._unsent_progress = self._unsent_progress, None
        if encoded_progress is not None:
            self._task_set.send_report(protocol.ProgressChanged(self._key, encoded_progress))
