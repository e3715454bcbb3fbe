"""Runs a provider's operator during one step, and saves and restores its attributes."""

import contextlib
import functools
import inspect
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from unittest import mock

from airflow.providers.standard.operators.python import _BasePythonVirtualenvOperator
from airflow.sdk import BaseSensorOperator
from airflow.sdk.bases.operator import ExecutorSafeguard
from airflow.sdk.execution_time.context import set_current_context

from deferral.airflow.context import build_airflow_context
from deferral.airflow.logs import redirect_logs
from deferral.airflow.queries import track_step_queries
from deferral.airflow.supervisor import install_supervisor_stub
from deferral.airflow.supervisor_socket import serve_subprocess_requests
from deferral.airflow.values import LOGGER_CACHE_NAMES, serialize_result
from deferral.airflow.xcom import RETURN_VALUE_KEY, pull_value
from deferral.authoring.attributes import MAX_ATTRIBUTE_SIZE
from deferral.authoring.context import Context
from deferral.authoring.credentials import is_credential_name
from deferral.authoring.instance_state import MISSING, UNSAVED_KEY
from deferral.authoring.operator import BaseOperator
from deferral.model import codec
from deferral.model.errors import AttributeNotSaved, UnstorableValue

# The provider's attributes are saved as attributes of the adapter, with this prefix. An unsaved attribute
# keeps its constructor value after a resume, as it does in Airflow.
_ATTRIBUTE_PREFIX = "provider."


class Provider:
    """Wraps the Airflow `operator` of one `AirflowOperator`, which is its `adapter`."""

    def __init__(self, adapter: BaseOperator, operator: Any, dag_run: dict[str, Any]) -> None:
        self.operator = operator
        self.context: dict[str, Any] = {}
        self._adapter = adapter
        self._dag_run = dag_run
        self._initial_values: dict[str, Any] | None = None
        self._prepare_lock = threading.Lock()  # on_kill may run on another thread.

    def prepare_operator(self, context: Context) -> None:
        with self._prepare_lock:
            if not self.context:
                self._render_and_restore(context)

    def _render_and_restore(self, context: Context) -> None:
        """Render the templates, then restore the attributes that earlier steps saved.

        This order ensures that a rendered value, which may contain untrusted text, is never rendered again.
        """
        install_supervisor_stub()
        redirect_logs()
        render_templates = self._build_context(context)
        self.operator._lock_for_execution = True
        state = vars(self.operator)
        initial_values = {name: state[name] for name in state.keys() & _get_airflow_attribute_names()}
        try:
            with self.activate_context():
                render_templates()
        finally:
            # The constructor and the templates recreate these values, so they are lost only if modified.
            unsaved_reasons = self._get_unsaved_reasons()
            initial_values |= {
                name: value
                for name, value in state.items()
                if name in unsaved_reasons or not is_savable(name, value)
            }
            state.update(_select_provider_entries(vars(self._adapter)))
            self._initial_values = initial_values

    def _build_context(self, context: Context) -> Callable[[], None]:
        """Assign `self.context`, and return the function that renders the operator's templates."""
        self.context = build_airflow_context(context, self.operator, self._dag_run, self._adapter)
        return self._render_templates

    def _render_templates(self) -> None:
        self.operator.resolve_template_files()
        self.operator.render_template_fields(self.context)

    def copy_attributes_to_adapter(self) -> None:
        """Copy the operator's attributes to the adapter, except unmodified Airflow settings."""
        if self._initial_values is None:
            return
        current_attributes = {
            name: value
            for name, value in dict(vars(self.operator)).items()
            if name not in LOGGER_CACHE_NAMES
            and (name not in self._initial_values or value is not self._initial_values[name])
        }
        state = vars(self._adapter)
        state.update({_ATTRIBUTE_PREFIX + name: value for name, value in current_attributes.items()})
        for name in _select_provider_entries(state).keys() - current_attributes.keys():
            state.pop(_ATTRIBUTE_PREFIX + name, None)

    @contextlib.contextmanager
    def activate_context(self) -> Iterator[None]:
        token = ExecutorSafeguard.tracker.set(self.operator)
        try:
            with set_current_context(self.context):
                yield
        finally:
            ExecutorSafeguard.tracker.reset(token)

    def run_with_hooks(self, method: Callable[..., Any]) -> Any:
        """Call `method` (`execute` or a resume) between Airflow's execution hooks, and return the result."""
        operator, context = self.operator, self.context
        has_subprocess = isinstance(operator, _BasePythonVirtualenvOperator)
        with (
            self.activate_context(),
            track_step_queries(context["deferral"]),
            serve_subprocess_requests() if has_subprocess else contextlib.nullcontext(),
        ):
            if operator._pre_execute_hook is not None:
                operator._pre_execute_hook(context)
            operator.pre_execute(context)
            self.run_callbacks("on_execute_callback")
            result = method(context=context)
            if operator._post_execute_hook is not None:
                operator._post_execute_hook(context, result)
            operator.post_execute(context, result)
        if result is None or not operator.do_xcom_push:
            result = pull_value(self._adapter, None, RETURN_VALUE_KEY)
        elif operator.multiple_outputs:
            if not isinstance(result, Mapping):
                raise TypeError(
                    f"multiple_outputs requires a dict as the result, not {type(result).__name__}"
                )
            for key, value in result.items():
                context["ti"].xcom_push(key, value)
        self._validate_result(result)
        return serialize_result(result)

    def _validate_result(self, result: Any) -> None:
        """Raise if a downstream task cannot use `result`."""

    def run_callbacks(self, callback_name: str) -> None:
        for callback in getattr(self.operator, callback_name):
            try:
                callback(self.context)
            except Exception:
                self._adapter.log.exception("%s failed", callback_name)

    def is_cached_property(self, name: str) -> bool:
        member = inspect.getattr_static(type(self.operator), name.removeprefix(_ATTRIBUTE_PREFIX), None)
        return isinstance(member, functools.cached_property)

    @contextlib.contextmanager
    def check_unsaved_reads(self) -> Iterator[None]:
        """Raise `AttributeNotSaved` after the block if it read an unsaved attribute and did not reassign it.

        The read returns the constructor's value, because many providers create a client when it is None.
        """
        cls, state, initial_values = type(self.operator), vars(self.operator), self._initial_values or {}
        unsaved_reasons, read_names = self._get_unsaved_reasons(), set()
        get_attribute: Any = cls.__getattribute__

        def record_read(instance: Any, name: str) -> Any:
            if instance is self.operator and name in unsaved_reasons:
                read_names.add(name)
            return get_attribute(instance, name)

        with mock.patch.object(cls, "__getattribute__", record_read):
            yield
        for name in sorted(read_names):
            if state.get(name, MISSING) is initial_values.get(name, MISSING):
                raise AttributeNotSaved(
                    f"{cls.__name__}.{name} was set in an earlier step and not saved: {unsaved_reasons[name]}"
                )

    def _get_unsaved_reasons(self) -> dict[str, str]:
        return _select_provider_entries(vars(self._adapter).get(UNSAVED_KEY, {}))


def _select_provider_entries(entries: dict[str, Any]) -> dict[str, Any]:
    """Return the entries whose names have `_ATTRIBUTE_PREFIX`, with that prefix removed."""
    return {
        name.removeprefix(_ATTRIBUTE_PREFIX): value
        for name, value in dict(entries).items()
        if name.startswith(_ATTRIBUTE_PREFIX)
    }


def is_savable(name: str, value: Any) -> bool:
    try:
        codec.encode(value, name, MAX_ATTRIBUTE_SIZE)
    except UnstorableValue:
        return False
    return not is_credential_name(name)


@functools.cache
def _get_airflow_attribute_names() -> frozenset[str]:
    return frozenset({*vars(BaseSensorOperator(task_id="any")), "_dag", "_lock_for_execution"})
