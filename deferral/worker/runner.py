"""Runs one step: rebuilds the operator, calls it, runs the hooks that its outcome requires, and reports.

It is written as coroutines, for both kinds of slot. A shared slot awaits them on its event loop. Any other
slot passes a `StepLoop`, on which the operator's coroutines block, so the runner's own never suspend.
"""

import contextlib
from typing import Any

from deferral.authoring.async_operator import overrides_hook
from deferral.authoring.context import CurrentStep, OutsideWork, current_async_step
from deferral.authoring.deferred import TaskDeferred
from deferral.authoring.operator import BaseOperator
from deferral.authoring.output import task_log
from deferral.authoring.registry import find_class, get_loaded_classes
from deferral.model import codec, encryption
from deferral.model.clock import SECOND, read_monotonic_clock
from deferral.model.deadlines import BACKSTOP_DELAY
from deferral.model.errors import UnloadableClass, UnstorableValue
from deferral.model.outcomes import (
    KillAttempt,
    Outcome,
    get_outcome,
    is_expected_error,
    unwrap_exception_group,
)
from deferral.model.states import LISTENER, OVERDUE, STOP, TIMEOUT, State
from deferral.model.transitions.cleanups import get_kill_reason
from deferral.model.transitions.steps import MIN_STEP_DURATION
from deferral.worker import protocol
from deferral.worker.cancellation import CancellationController
from deferral.worker.hooks import HookRunner
from deferral.worker.listener_call import call_listener
from deferral.worker.loop import StepLoop, run_synchronously
from deferral.worker.protocol import SchedulerChannel, StepReport, StepRequest
from deferral.worker.runtime import StepRuntime

NO_DEADLINE = float("inf")


class StepRunner:
    _is_result_unstorable = False
    has_raised = False  # if so, the step's subprocesses must be killed

    def __init__(
        self,
        request: StepRequest,
        channel: SchedulerChannel,
        cancellation: CancellationController,
        loop: StepLoop | None = None,
    ) -> None:
        self._channel, self._fatal_errors = channel, channel.fatal_errors
        self.cancellation = cancellation
        self._runtime = StepRuntime(request, channel, loop, cancellation)
        self._hooks = HookRunner(self._runtime, channel.fatal_errors)

    @property
    def request(self) -> StepRequest:
        return self._runtime.request

    def run_exclusively(self) -> StepReport:
        """Run the step as the only one of this process."""
        runtime = CurrentStep.step = self._runtime
        assert runtime.loop is not None
        try:
            return run_synchronously(self._run_step())
        finally:
            CurrentStep.step = None
            runtime.loop.cancel_remaining_tasks()
            runtime.close_channel()

    async def run_concurrently(self) -> StepReport:
        """Run the step in the current asyncio task."""
        runtime = self._runtime
        current_async_step.set(runtime)
        try:
            if self.request.upstream_count:  # `context["upstream"]` cannot await
                await runtime.load_upstream_tasks()
            return await self._run_step()
        finally:
            runtime.close_channel()

    def handle_control_message(self, message: protocol.ControlMessage) -> None:
        """Afterwards, `get_monotonic_deadline` may return another time."""
        if isinstance(message, protocol.StopRequest):
            self._runtime.request_stop(message.reason)
        elif isinstance(message, protocol.StackRequest):
            self._runtime.send_message(protocol.FieldUpdate("stack", self._runtime.format_stack()))
        else:
            self._runtime.request = self.request._replace(**message._asdict())
            self._runtime.stored_deadlines = message.deadlines

    def get_monotonic_deadline(self) -> float:
        """Return the time at which the slot must call `enforce_deadline`."""
        if (deadline := self.request.deadline) is None:
            return NO_DEADLINE
        deadline += 0 if self.request.is_deadline_fired else BACKSTOP_DELAY
        return read_monotonic_clock() + (deadline - self._runtime.get_timestamp()) / SECOND

    def enforce_deadline(self) -> float:
        """Stop the step, or return a later time at which to call this again."""
        if self.request.has_minimum_runtime:
            # The minimum runtime excludes the slot's startup and the rebuilding of the operator.
            now = read_monotonic_clock()
            if (deadline := (self.cancellation.start_time or now) + MIN_STEP_DURATION / SECOND) > now:
                return deadline
        self._runtime.request_stop(self.request.deadline_reason or "")
        return NO_DEADLINE

    async def _run_step(self) -> StepReport:
        request, runtime, hooks = self.request, self._runtime, self._hooks
        if request.next_method == LISTENER:
            return await call_listener(runtime, self._fatal_errors)
        try:
            runtime.build_operator()
        except self._fatal_errors:
            raise
        except BaseException as error:
            return await self._report_rebuild_failure(error)
        if request.next_method == OVERDUE:
            await hooks.run_on_overdue()
            return protocol.StepCompleted(Outcome())
        if request.next_method == STOP:
            runtime.operator.stop_reason = request.stop_reason
            self._channel.record_start(request)
            if request.is_kill_pending and request.cleanup_method is not None:
                await hooks.resume_kill(request.cleanup_method)
            elif request.is_kill_pending:
                await hooks.run_kill_hooks(request.stop_reason)
            return await self._finish_step(Outcome())
        if request.pending_timeout_reason is not None:
            hooks.track_on_kill_calls(request.pending_timeout_reason)
        elif request.deadline is not None and not request.has_minimum_runtime and runtime.has_passed_deadline:
            runtime.apply_deadline_check(await runtime.await_request(protocol.DeadlineCheck()))
        result: protocol.StepDeferred | Outcome | BaseException
        try:
            result = await self._call_operator()
        except self._fatal_errors:
            raise
        except BaseException as error:
            result = error
        if (reason := await self.cancellation.close()) is not None:
            return await self._handle_stop(reason)
        if isinstance(result, BaseException):
            self.has_raised = True
            outcome = await self._handle_error(result)
            del result  # its traceback refers to this frame
            return await self._finish_step(outcome)
        if isinstance(result, Outcome):
            if not hooks.is_kill_attempted:
                runtime.operator.stop_reason = None
            return await self._finish_step(result)
        if request.is_final_step:  # the try's deadline has passed, so it cannot defer again
            self.has_raised = True
            return await self._finish_step(await self._handle_timeout(Outcome()))
        return result

    async def _call_operator(self) -> protocol.StepDeferred | Outcome:
        runtime = self._runtime
        try:
            value = await self.cancellation.run_step(
                self._dispatch_method, self._hooks.run_kill_hooks_concurrently
            )
        except (TaskDeferred, BaseExceptionGroup) as error_or_group:
            deferred = unwrap_exception_group(error_or_group)
            if not isinstance(deferred, TaskDeferred):
                raise
            is_stopped = await self.cancellation.close() is not None
            deferral = runtime.prepare_deferral(deferred)
            attributes = runtime.dump_validated_attributes()
            # No stop step follows a timeout step that defers, so a failed call of `on_kill` is not repeated.
            if self._hooks.has_unconfirmed_kill and not is_stopped and not self.request.is_final_step:
                runtime.send_message(protocol.HandleLost())
            return protocol.StepDeferred(deferral, attributes)
        await self.cancellation.close()
        try:
            result = encryption.dump_value(value, "the result", codec.MAX_RESULT_SIZE)
        except UnstorableValue:
            self._is_result_unstorable = True
            raise
        return Outcome(State.SUCCESS.value, result=result)

    async def _dispatch_method(self) -> Any:
        request, runtime = self.request, self._runtime
        self._channel.record_start(request)
        runtime.record_heartbeat()
        if request.next_method is None:
            return await runtime.await_in_wrappers(
                "step", "execute", runtime.operator.execute, runtime.context
            )
        if request.next_method == TIMEOUT:
            return await runtime.await_in_wrappers(
                "step",
                "handle_trigger_timeout",
                runtime.operator.resume_execution,
                TIMEOUT,
                None,
                runtime.context,
            )
        self._disown_work_ended_by_wait()
        return await runtime.await_in_wrappers(
            "step",
            request.next_method,
            runtime.resume_operator,
            request.next_method,
            await runtime.load_event(),
        )

    def _disown_work_ended_by_wait(self) -> None:
        for key in list(self._runtime.owned_work):
            with contextlib.suppress(UnloadableClass):
                if find_class(key[0], OutsideWork).ends_with_wait:
                    del self._runtime.owned_work[key]

    async def _handle_stop(self, reason: str) -> StepReport:
        """The stop overrides the step's return value or exception."""
        if self.cancellation.start_time is not None:
            await self._hooks.repeat_kill_if_changed()
        elif self.request.next_method is not None:  # otherwise `execute` never ran, so no job exists
            await self._hooks.run_kill_hooks(reason)
        vars(self._runtime.operator)["stop_reason"] = reason
        return await self._finish_step(Outcome(stop_reason=reason))

    async def _handle_error(self, error: BaseException) -> Outcome:
        inner_error, timeout_reason = unwrap_exception_group(error), self.request.pending_timeout_reason
        if is_expected := is_expected_error(inner_error):
            error = inner_error
        task_error = self._runtime.describe_error(error, include_traceback=not is_expected)
        if task_error.traceback:
            task_log.error("%s", task_error.traceback.rstrip())
        elif timeout_reason is None:
            task_log.info("%s", task_error)
        outcome = get_outcome(inner_error, task_error, timeout_reason)
        if self._is_result_unstorable:  # a retry would repeat the finished work, and fail in the same way
            outcome = outcome._replace(can_retry=False)
        if timeout_reason is not None:
            return await self._handle_timeout(outcome)
        outcome = outcome._replace(is_step_error=True)
        vars(self._runtime.operator)["stop_reason"] = reason = get_kill_reason(outcome)
        if self._hooks.has_work_to_stop:
            self._runtime.try_send_attributes()  # a stop step needs them if `on_kill` hangs or crashes
            await self._hooks.run_kill_hooks(reason, outcome)
        return outcome

    async def _handle_timeout(self, outcome: Outcome) -> Outcome:
        """Stop the job of a timeout step that returned no result, so that a retry cannot overlap with it."""
        outcome = outcome._replace(stop_reason=self.request.pending_timeout_reason)
        if not self._hooks.is_kill_current:
            await self._hooks.run_kill_hooks(self.request.pending_timeout_reason, outcome)
        return outcome

    async def _report_rebuild_failure(self, error: BaseException) -> StepReport:
        """The operator could not be rebuilt, so its hooks cannot run."""
        request, hooks = self.request, self._hooks
        await self.cancellation.close()
        self.has_raised = True
        task_error = self._runtime.describe_error(error)
        task_log.error("cannot rebuild %s\n%s", request.operator, task_error.traceback.rstrip())
        outcome = Outcome() if request.is_final_step else get_outcome(error, task_error)
        outcome = outcome._replace(stop_reason=request.pending_timeout_reason)
        if request.next_method in (None, OVERDUE):  # there is no job to stop
            return protocol.StepCompleted(outcome)
        message = f"cannot rebuild {request.operator}: {task_error}"
        if request.next_method != STOP or request.is_kill_pending:
            if self._runtime.owned_work:
                await hooks.run_kill_hooks(request.stop_reason or get_kill_reason(outcome))
            if hooks.kill_attempt is not None or self._can_have_hook("on_kill"):
                return protocol.StopPending(outcome, KillAttempt(message), request.attributes)
        return protocol.StepCompleted(outcome, None, message if self._can_have_hook("on_cleanup") else None)

    def _can_have_hook(self, name: str) -> bool:
        cls = get_loaded_classes().get(self.request.operator)
        return cls is None or not issubclass(cls, BaseOperator) or overrides_hook(cls, name)

    async def _finish_step(self, outcome: Outcome) -> StepReport:
        runtime, hooks = self._runtime, self._hooks
        has_on_cleanup = overrides_hook(type(runtime.operator), "on_cleanup")
        if hooks.has_unconfirmed_kill:
            attributes = hooks.select_attempt_to_repeat()
            if (attempt := hooks.kill_attempt) is not None and not attempt.is_permanent:
                return protocol.StopPending(outcome, attempt, attributes)
            runtime.send_message(protocol.FieldUpdate("attributes", attributes))  # for `retry_cleanup`
        else:
            attributes = runtime.dump_attributes() if has_on_cleanup else None
        if has_on_cleanup:
            await hooks.run_on_cleanup(outcome, attributes)
        return protocol.StepCompleted(outcome, hooks.permanent_kill_error, hooks.cleanup_error)
