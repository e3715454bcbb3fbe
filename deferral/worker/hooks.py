"""Calls `on_kill` and `on_cleanup`, and records whether the stop was confirmed."""

import asyncio
import contextlib
import functools
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from deferral.authoring.async_operator import BaseAsyncOperator, overrides_hook
from deferral.authoring.attributes import ASSIGNMENT_HOOK_KEY
from deferral.authoring.context import OutsideWork
from deferral.authoring.deferred import TaskDeferred
from deferral.authoring.instance_state import unsaved_reads
from deferral.authoring.operator import BaseOperator
from deferral.authoring.output import copy_output, task_log
from deferral.authoring.registry import rebuild_instance
from deferral.model import encryption
from deferral.model.errors import AttributeNotSaved, StepStopped, TaskDeferralError, TaskFailed
from deferral.model.line_buffer import MAX_TAIL_SIZE
from deferral.model.outcomes import KillAttempt, Outcome, unwrap_exception_group
from deferral.worker import protocol
from deferral.worker.cancellation import is_in_hook
from deferral.worker.loop import run_synchronously
from deferral.worker.runtime import StepRuntime

# A repeated call would raise these again. A hook raises `TaskFailed` to report a permanent failure.
_PERMANENT_ERRORS = (AttributeError, NameError, TypeError, NotImplementedError, TaskDeferralError, TaskFailed)

type _KillCall = Callable[[], Awaitable[KillAttempt | None]]


class HookRunner:
    """The defaults are class attributes, since most steps run no hook."""

    is_kill_attempted = False
    # None if the last `run_kill_hooks` confirmed the stop.
    kill_attempt: KillAttempt | None = None
    cleanup_error: str | None = None
    _copied_output_size = 0
    _on_kill: Callable[[], Any] | None = None
    _stopped_work_keys: frozenset[tuple[str, str]] = frozenset()
    _fingerprint_after_kill: object = None
    # The attributes after a timeout step called `on_kill` itself, if that call did not confirm the stop.
    _unconfirmed_attributes: str | None = None
    # That attempt and its attributes, after the step changed them and `run_kill_hooks` ran again.
    _earlier_attempt: tuple[KillAttempt, str | None] | None = None
    # `repeat_kill_if_changed` uses these to distinguish the step's changes from the hook's.
    _fingerprint_before_kill: dict[str, object]
    _owned_keys_before_kill: set[tuple[str, str]]
    _names_set_by_hook: set[str]
    _names_set_by_step: set[str]

    def __init__(self, runtime: StepRuntime, fatal_errors: tuple[type[BaseException], ...]) -> None:
        self._runtime, self._fatal_errors = runtime, fatal_errors

    @property
    def permanent_kill_error(self) -> str | None:
        attempt = self.kill_attempt
        return attempt.error if attempt is not None and attempt.is_permanent else None

    @property
    def has_unconfirmed_kill(self) -> bool:
        return self.kill_attempt is not None or self._earlier_attempt is not None

    def select_attempt_to_repeat(self) -> str | None:
        """Set `kill_attempt` to the attempt that a stop step continues, and return its saved attributes.

        A timeout step can leave two unconfirmed attempts, on two jobs. Only the later can be continued.
        """
        if self._earlier_attempt is not None:
            if self.kill_attempt is None:
                self.kill_attempt, attributes = self._earlier_attempt
                return attributes
            self._runtime.send_message(protocol.HandleLost())
        if not self.is_kill_current:
            return self._unconfirmed_attributes
        self._disown_stopped_work()
        return self._runtime.dump_attributes()

    @property
    def has_work_to_stop(self) -> bool:
        return bool(self._runtime.owned_work) or overrides_hook(type(self._runtime.operator), "on_kill")

    async def run_kill_hooks(self, reason: str | None, outcome: Outcome | None = None) -> None:
        """Stop the owned work, then call `on_kill`. If that crashes the process, `outcome` is recorded."""
        runtime = self._runtime
        operator: BaseOperator | None = getattr(runtime, "operator", None)
        runtime.write_log_line(f"INFO stopping: {reason}")
        if self.kill_attempt is not None and not self.is_kill_current:
            if self._earlier_attempt is not None:
                runtime.send_message(protocol.HandleLost())
            self._earlier_attempt = self.kill_attempt, self._unconfirmed_attributes
        calls: list[_KillCall] = [
            partial(self._stop_owned_work, key, work) for key, work in list(runtime.owned_work.items())
        ]
        if operator is not None:
            vars(operator)["stop_reason"] = reason
            if overrides_hook(type(operator), "on_kill"):
                calls.append(partial(self._attempt_kill, "on_kill", self._on_kill or operator.on_kill))
        await self._run_kill_calls(calls, outcome)

    async def resume_kill(self, method_name: str) -> None:
        """Continue an `on_kill` that deferred."""

        def resume_operator() -> Any:
            return self._runtime.resume_operator(
                method_name, encryption.load_value(self._runtime.request.event)
            )

        await self._run_kill_calls([partial(self._attempt_kill, method_name, resume_operator)], None)

    async def _run_kill_calls(self, calls: list[_KillCall], outcome: Outcome | None) -> None:
        self.is_kill_attempted, self.kill_attempt, self._fingerprint_after_kill = True, None, None
        if not calls:
            return
        self._runtime.exit_if_lease_expired()
        self._runtime.send_message(protocol.KillStarted(outcome))
        attempts = [attempt for call in calls if (attempt := await call()) is not None]
        # The attempt is repeated if any part of it can still succeed, and a failure overrides a deferral.
        self.kill_attempt = min(
            attempts, key=lambda attempt: (attempt.error is None, attempt.is_permanent), default=None
        )
        self._runtime.send_message(protocol.KillEnded(not self.has_unconfirmed_kill))

    async def _stop_owned_work(self, key: tuple[str, str], work: OutsideWork | None) -> KillAttempt | None:
        name, arguments = key

        def call_stop() -> Any:
            stop = (work or rebuild_instance(name, OutsideWork, arguments)).stop
            if self._runtime.loop is None and not inspect.iscoroutinefunction(stop):
                return _call_in_thread(stop)  # it would block a shared event loop
            return stop()

        attempt = await self._attempt_kill(f"{name}.stop", call_stop)
        if attempt is None:
            self._stopped_work_keys |= {key}
        return attempt

    def _disown_stopped_work(self) -> None:
        """Exclude stopped work from later attempts, since a service may reject a second cancellation."""
        for key in self._stopped_work_keys:
            self._runtime.owned_work.pop(key, None)

    async def _attempt_kill(self, name: str, hook: Callable[[], Any]) -> KillAttempt | None:
        try:
            try:
                await self._call_hook(name, hook)
            except (TaskDeferred, BaseExceptionGroup) as error_or_group:
                if not isinstance(deferred := unwrap_exception_group(error_or_group), TaskDeferred):
                    raise
                deferral = self._runtime.prepare_deferral(deferred)
                if deferral.children is not None:
                    raise TaskDeferralError(
                        f"{name} cannot defer on ChildTasks, since its try is ending"
                    ) from None
                self._runtime.dump_validated_attributes()
                return KillAttempt(deferral=deferral)
        except self._fatal_errors:
            raise
        except BaseException as error:
            self._runtime.increment_metric("kill_attempts_failed")
            is_permanent = isinstance(unwrap_exception_group(error), _PERMANENT_ERRORS)
            return KillAttempt(self._log_failure(name, error), is_permanent)
        return None

    def track_on_kill_calls(self, reason: str) -> None:
        """Wrap `on_kill`, so that a timeout step's direct call counts as the engine's call."""
        operator = self._runtime.operator
        on_kill = self._on_kill = operator.on_kill

        async def run_and_record_kill() -> None:
            await self.run_kill_hooks(reason)
            if self.kill_attempt is not None:
                self._disown_stopped_work()
                self._unconfirmed_attributes = self._runtime.dump_attributes()
            if self.has_work_to_stop and not self._runtime.request.is_final_step:
                self._fingerprint_after_kill = self._get_fingerprint()

        async def run_shielded_kill() -> None:
            with self._runtime.shield():  # otherwise the hook would consume the step's cancellation
                await run_and_record_kill()

        def call_tracked_on_kill() -> Any:
            if (loop := self._runtime.loop) is None:
                return run_shielded_kill()
            if loop.is_running and (
                isinstance(operator, BaseAsyncOperator) or inspect.iscoroutinefunction(on_kill)
            ):
                return asyncio.to_thread(lambda: run_synchronously(run_and_record_kill()))
            return run_synchronously(run_and_record_kill())

        vars(operator).update(on_kill=call_tracked_on_kill, stop_reason=reason)

    @property
    def is_kill_current(self) -> bool:
        """False if the kill hooks have not run, or the step may have launched another job since they did."""
        fingerprint = self._fingerprint_after_kill
        return self.is_kill_attempted and (fingerprint is None or fingerprint == self._get_fingerprint())

    def _get_fingerprint(self) -> object:
        return self._runtime.attributes.get_fingerprint(), set(self._runtime.owned_work)

    async def run_kill_hooks_concurrently(self) -> None:
        """Call `run_kill_hooks` from a second thread or asyncio task while the step is still running."""
        runtime = self._runtime
        self._fingerprint_before_kill = runtime.attributes.get_fingerprint()
        self._track_assignments(runtime.operator)
        try:
            runtime.try_send_attributes()  # a stop step needs them if this process is killed
        finally:
            with copy_output(self._send_kill_output):
                await self.run_kill_hooks(runtime.cancellation.reason)

    def _send_kill_output(self, text: str) -> None:
        if self._copied_output_size < MAX_TAIL_SIZE:
            self._copied_output_size += len(text)
            with contextlib.suppress(StepStopped):  # the step was killed, which `print` must not report
                self._runtime.send_message(protocol.KillOutputCopied(str.__str__(text[:MAX_TAIL_SIZE])))

    async def repeat_kill_if_changed(self) -> None:
        """Run the kill hooks again if the step may have launched its job after `on_kill` checked for one."""
        new_values, old_values = self._runtime.attributes.get_fingerprint(), self._fingerprint_before_kill
        changed_names = {
            name for name in new_values | old_values if new_values.get(name) != old_values.get(name)
        }
        hook_names, step_names = self._names_set_by_hook, self._names_set_by_step
        new_work_keys = self._runtime.owned_work.keys() - self._owned_keys_before_kill
        if changed_names - hook_names or hook_names & step_names or new_work_keys:
            await self.run_kill_hooks(self._runtime.cancellation.reason)

    def _track_assignments(self, operator: BaseOperator) -> None:
        self._owned_keys_before_kill = set(self._runtime.owned_work)
        self._names_set_by_hook, self._names_set_by_step = set(), set()
        cls: type = type(operator)
        _install_assignment_hook(cls)
        vars(operator)[ASSIGNMENT_HOOK_KEY] = self._record_assignment

    def _record_assignment(self, name: str) -> None:
        (self._names_set_by_hook if is_in_hook.get() else self._names_set_by_step).add(name)

    async def run_on_cleanup(self, outcome: Outcome, attributes: str | None) -> None:
        runtime = self._runtime
        request = protocol.OutcomeRequest(outcome, attributes, self.permanent_kill_error)
        if (
            recorded_outcome := await runtime.await_request(request)
        ) is None:  # another process holds the task
            return
        runtime.set_recorded_outcome(*recorded_outcome)
        try:
            await self._call_hook("on_cleanup", lambda: runtime.operator.on_cleanup(runtime.context))
        except self._fatal_errors:
            raise
        except BaseException as error:
            self.cleanup_error = self._log_failure("on_cleanup", error)

    async def run_on_overdue(self) -> None:
        try:
            await self._call_hook(
                "on_overdue", lambda: self._runtime.operator.on_overdue(self._runtime.context)
            )
        except self._fatal_errors:
            raise
        except BaseException as error:
            self._log_failure("on_overdue", error)

    async def _call_hook(self, name: str, hook: Callable[[], Any]) -> None:
        """A hook that read an unsaved attribute has failed, even if it handled the `AttributeNotSaved`."""
        read_errors: list[AttributeNotSaved] = []
        with is_in_hook.set(True), unsaved_reads.set(read_errors):
            try:
                await self._runtime.await_in_wrappers("hook", name, hook)
            except TaskDeferred:
                if not read_errors:
                    raise
        if read_errors:
            raise read_errors[0]

    def _log_failure(self, name: str, error: BaseException) -> str:
        task_log.error("%s failed", name, exc_info=error)
        return str(self._runtime.describe_error(error, include_traceback=False))


async def _call_in_thread(function: Callable[[], Any]) -> None:
    if inspect.isawaitable(result := await asyncio.to_thread(function)):
        await result


@functools.cache
def _install_assignment_hook(cls: type[BaseOperator]) -> None:
    """The class stays patched, which has no effect on an instance that has no `ASSIGNMENT_HOOK_KEY`."""
    original_setattr = cls.__setattr__

    def set_attribute(instance: BaseOperator, name: str, value: Any) -> None:
        if (on_assignment := vars(instance).get(ASSIGNMENT_HOOK_KEY)) is not None:
            on_assignment(name)
        original_setattr(instance, name, value)

    cls.__setattr__ = set_attribute  # type: ignore[method-assign,assignment]
