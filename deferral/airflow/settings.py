"""Builds the provider's operator from an `AirflowOperator`'s arguments, and derives the engine's settings."""

import functools
from collections.abc import Iterator
from typing import Any

from airflow.sdk import DAG, BaseOperator, BaseSensorOperator
from airflow.sdk.bases.skipmixin import SkipMixin

from deferral.airflow.errors import BRANCHING_SUGGESTION
from deferral.airflow.supervisor import build_unsupported_error
from deferral.model.clock import to_optional_microseconds, to_timedelta
from deferral.model.errors import InvalidArgument
from deferral.model.signatures import get_signature

DEFAULT_DAG_ID = "deferral"

_DURATION_ARGUMENTS = ("execution_timeout", "retry_delay", "max_retry_delay")
_COPIED_SETTINGS = ("task_id", "retries", "queue", *_DURATION_ARGUMENTS)
# The engine reads these at submit, before a mapped argument has a value.
SCHEDULING_ARGUMENTS = frozenset({"retries", "queue", "pool", "trigger_rule", *_DURATION_ARGUMENTS})
_ENGINE_PARAMETERS = frozenset(
    {
        "kill_grace",
        "cleanup_timeout",
        "priority",
        "schedule_timeout",
        "total_timeout",
        "deadline_at",
        "warn_after",
    }
)
_AIRFLOW_DEFAULT_POOL = "default_pool"
# Settings that Airflow's scheduler implements, with an alternative for each. The engine would ignore them.
_UNSUPPORTED_SETTINGS = {
    "wait_for_downstream": "name the earlier tasks as upstream instead",
    "depends_on_past": "name the earlier task as upstream instead",
    "max_active_tis_per_dag": "use a pool instead",
    "max_active_tis_per_dagrun": "use a pool instead",
    "run_as_user": "use a queue whose scheduler runs as that user",
    "executor": "use a queue instead",
    "retry_policy": "use retries and retry_delay",
}
_ASSET_SETTINGS = {
    "inlets": "name the producing task as upstream instead",
    "outlets": "name this task as upstream of its consumers instead",
}
_UNSUPPORTED_DAG_SETTINGS = {
    "on_success_callback": "pass it to the operator instead",
    "on_failure_callback": "pass it to the operator instead",
    "deadline": "use warn_after or total_timeout instead",
    "fail_fast": "call cancel_run from the operator's on_failure_callback instead",
}


class SingleTaskDag(DAG):
    """The DAG of an `AirflowOperator`. Unlike a user's DAG, it is not registered."""


def validate_operator_class(provider_class: object) -> type:
    if not (isinstance(provider_class, type) and issubclass(provider_class, BaseOperator)):
        raise InvalidArgument(
            "AirflowOperator takes an Airflow operator's class and then its arguments, as in "
            f"AirflowOperator(HttpSensor, endpoint=...), not {provider_class!r}"
        )
    return provider_class


def split_arguments(provider_class: type, arguments: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the provider's arguments and the engine-only arguments."""
    provider_parameters = {
        name
        for base in provider_class.__mro__
        for name in get_signature(base.__init__).parameters  # type: ignore[misc]
    }
    engine_parameters = _ENGINE_PARAMETERS - provider_parameters
    engine_arguments = {name: value for name, value in arguments.items() if name in engine_parameters}
    provider_arguments = {name: value for name, value in arguments.items() if name not in engine_parameters}
    if "priority_weight" in arguments:
        engine_arguments.setdefault("priority", arguments["priority_weight"])
    return provider_arguments, engine_arguments


def build_operator(provider_class: type, arguments: dict[str, Any], dag: dict[str, Any]) -> Any:
    """Instantiate the operator in its own DAG, because templates and many providers read `self.dag`."""
    durations = {
        name: to_timedelta(to_optional_microseconds(arguments[name], name))
        for name in _DURATION_ARGUMENTS
        if name in arguments
    }
    task_id = arguments.get("task_id") or provider_class.__name__
    try:
        parent_dag = SingleTaskDag(**{"dag_id": DEFAULT_DAG_ID} | dag)
        parent_dag.fileloc = "./"  # Template files are resolved relative to fileloc.
        operator = provider_class(**arguments | durations | {"task_id": task_id, "dag": parent_dag})
    except (TypeError, ValueError) as error:
        raise InvalidArgument(f"{provider_class.__name__}: {error}") from error
    _reject_unsupported_settings(operator)
    return operator


def get_operator_class(operator: Any) -> type:
    """A mapped operator is a placeholder for instances of another class."""
    operator_class: type = operator.operator_class if operator.is_mapped else type(operator)
    return operator_class


def is_sensor(operator: Any) -> bool:
    return issubclass(get_operator_class(operator), BaseSensorOperator)


def get_engine_settings(operator: Any) -> dict[str, Any]:
    """Read the settings from the instance, so that class and DAG defaults apply."""
    settings = {name: getattr(operator, name) for name in _COPIED_SETTINGS}
    factor = operator.retry_exponential_backoff
    settings["retries"] = operator.retries or 0
    settings["retry_exponential_backoff"] = factor is True or factor == 2
    settings["pool"] = None if operator.pool == _AIRFLOW_DEFAULT_POOL else operator.pool
    if not is_sensor(operator):
        return settings | {"timeout": None}
    get_setting = operator.partial_kwargs.get if operator.is_mapped else functools.partial(getattr, operator)
    soft_fail = bool(get_setting("soft_fail") or get_setting("never_fail"))
    return settings | {"timeout": get_setting("timeout"), "soft_fail": soft_fail}


def reject_unsupported_dag_settings(dag: Any) -> None:
    for name, suggestion in _UNSUPPORTED_DAG_SETTINGS.items():
        if getattr(dag, name):
            raise InvalidArgument(str(build_unsupported_error(f'dag["{name}"]', suggestion)))


def find_unsupported_settings(operator: Any) -> Iterator[str]:
    """Yield a message for each setting that the engine would ignore, in a DAG or outside one."""
    if (factor := operator.retry_exponential_backoff) not in (0, 1, 2):
        yield f"retry_exponential_backoff supports only a factor of 2: pass True or 2, not {factor!r}"
    if operator.pool_slots != 1:
        yield f"pool_slots must be 1, not {operator.pool_slots}: a try occupies one pool slot"
    if operator.email and (operator.email_on_failure or operator.email_on_retry):
        suggestion = (
            "pass an SmtpNotifier as a callback, and set email_on_failure and email_on_retry to False"
        )
        yield str(build_unsupported_error("email", suggestion))
    for name, suggestion in _UNSUPPORTED_SETTINGS.items():
        if getattr(operator, name):
            yield str(build_unsupported_error(name, suggestion))


def _reject_unsupported_settings(operator: Any) -> None:
    if isinstance(operator, SkipMixin):
        feature = f"Branching ({type(operator).__name__})"
        raise InvalidArgument(str(build_unsupported_error(feature, BRANCHING_SUGGESTION)))
    if (message := next(find_unsupported_settings(operator), None)) is not None:
        raise InvalidArgument(message)
    for name, suggestion in _ASSET_SETTINGS.items():
        if getattr(operator, name):
            raise InvalidArgument(str(build_unsupported_error(name, suggestion)))
