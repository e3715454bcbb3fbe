"""The steps and hooks of a task that runs an Airflow operator."""

import contextlib
from collections.abc import Callable
from typing import Any

from airflow.sdk.bases.operator import TRIGGER_FAIL_REPR, TriggerFailureReason
from airflow.sdk.exceptions import AirflowRescheduleException, TaskDeferred

from deferral.airflow import cancels, settings, values
from deferral.airflow.context import get_task_instance_fields
from deferral.airflow.errors import translate_exceptions
from deferral.airflow.provider import Provider
from deferral.airflow.trigger import AirflowTrigger
from deferral.authoring.context import Context
from deferral.authoring.sensor import BaseSensorOperator
from deferral.authoring.timers import DateTimeTrigger
from deferral.model.policy import Policy
from deferral.model.states import STEP_FAILED, STEP_SKIPPED, State

_CALLBACK_NAMES = {
    State.SUCCESS: "on_success_callback",
    State.SKIPPED: "on_skipped_callback",
    State.UP_FOR_RETRY: "on_retry_callback",
    State.FAILED: "on_failure_callback",
    State.TIMED_OUT: "on_failure_callback",
    State.ABORTED: "on_failure_callback",
}


class BaseAdapter(BaseSensorOperator):
    """The constructor of a subclass assigns `_provider`."""

    _provider: Provider
    _reschedules = 0  # Stored rows contain this name, and the method names `poke_again` and `resume`.

    def execute(self, context: Context) -> Any:
        return self._run_step(context, self._execute_provider)

    def poke_again(self, context: Context, event: Any) -> Any:
        self._reschedules += 1
        return self.execute(context)

    def resume(self, context: Context, event: Any, method: str, kwargs: dict[str, Any]) -> Any:
        return self._resume_provider(context, method, values.deserialize_value(kwargs) | {"event": event})

    def on_defer_timeout(self, context: Context) -> Any:
        """Unless the provider has this hook, an operator fails and a sensor times out or skips."""
        if hasattr(settings.get_operator_class(self._provider.operator), "on_defer_timeout"):
            return self._run_timeout_hook(context, "on_defer_timeout")
        kwargs = {"error": TriggerFailureReason.TRIGGER_TIMEOUT.value}
        return self._resume_provider(context, TRIGGER_FAIL_REPR, kwargs)

    def handle_trigger_timeout(self, context: Context) -> Any:
        if hasattr(settings.get_operator_class(self._provider.operator), "handle_trigger_timeout"):
            return self._run_timeout_hook(context, "handle_trigger_timeout")
        return super().handle_trigger_timeout(context)

    def on_kill(self) -> None:
        assert self._step is not None
        try:
            self._provider.prepare_operator(self._step.context)
        finally:  # A template rendering error must not prevent on_kill.
            operator = self._provider.operator
            # After the operator's own exception, its job has usually ended or never started.
            if self.stop_reason not in (STEP_FAILED, STEP_SKIPPED):
                cancels.report_missing_cancel(self._step.context, operator)
            with (
                self._provider.activate_context(),
                self._provider.check_unsaved_reads(),
                cancels.track_operator_kill(operator),
                contextlib.suppress(ProcessLookupError),  # BashOperator signals a process that has exited
            ):
                operator.on_kill()

    def on_cleanup(self, context: Context) -> None:
        state = context["state"]
        callback_name = None if state is None else _CALLBACK_NAMES.get(state)
        if callback_name is not None and getattr(self._provider.operator, callback_name):
            self._provider.prepare_operator(context)
            self._provider.context["exception"] = context["error"]
            with self._provider.activate_context():
                self._provider.run_callbacks(callback_name)

    def _execute_provider(self, context: dict[str, Any]) -> Any:
        operator = self._provider.operator
        if self._is_sensor and self._step is not None and not self._step.can_sleep:
            # A sleep does not advance the harness's clock. A poke-only sensor rejects the new mode.
            with contextlib.suppress(ValueError):
                operator.mode = "reschedule"
        return operator.execute(context=context)

    def _resume_provider(self, context: Context, method: str, kwargs: dict[str, Any]) -> Any:
        def resume_provider(context: dict[str, Any]) -> Any:
            operator = self._provider.operator
            return operator.resume_execution(next_method=method, next_kwargs=kwargs, context=context)

        return self._run_step(context, resume_provider)

    def _run_timeout_hook(self, context: Context, hook_name: str) -> Any:
        return self._run_step(
            context, lambda context: self._call_method(getattr(self._provider.operator, hook_name), context)
        )

    def _run_step(self, context: Context, method: Callable[..., Any]) -> Any:
        cancels.reset_status()
        with translate_exceptions():
            try:
                self._provider.prepare_operator(context)
                self._provider.context["task_reschedule_count"] = self._reschedules
                return self._provider.run_with_hooks(method)
            except AirflowRescheduleException as exception:
                self.defer(trigger=DateTimeTrigger(exception.reschedule_date), method_name="poke_again")
            except TaskDeferred as task_deferred:
                task_instance = self._provider.context["ti"]
                kwargs = values.serialize_value(task_deferred.kwargs or {}, "the kwargs of defer()")
                task_fields = get_task_instance_fields(
                    context, task_instance.dag_id, task_instance.run_id
                ) | {"task_id": task_instance.task_id, "map_index": task_instance.map_index}
                self.defer(
                    trigger=AirflowTrigger(task_deferred.trigger, task_fields),
                    method_name="resume",
                    kwargs={"method": task_deferred.method_name, "kwargs": kwargs},
                    timeout=task_deferred.timeout,
                )

    @property
    def _is_sensor(self) -> bool:
        return settings.is_sensor(self._provider.operator)

    def _build_policy(self) -> Policy:
        return super()._build_policy()._replace(is_sensor=self._is_sensor)

    def _is_cached_property(self, name: str) -> bool:
        return super()._is_cached_property(name) or self._provider.is_cached_property(name)

    def _sync_attributes(self) -> None:
        self._provider.copy_attributes_to_adapter()
