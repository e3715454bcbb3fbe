"""A stub that handles providers' requests to Airflow's supervisor process."""

from collections.abc import Callable
from typing import Any

from airflow.sdk.execution_time import task_runner
from airflow.sdk.execution_time.comms import MaskSecret

from deferral.authoring.context import CurrentStep
from deferral.model.errors import TaskFailed

HUMAN_INPUT_FEATURE = ("Human-in-the-loop input", "defer on a SignalTrigger instead")
# Maps a substring of the request's class name to the feature and a suggested alternative.
_UNSUPPORTED_FEATURES = {
    "XCom": ("XCom outside the task instance", "use ti.xcom_push and ti.xcom_pull"),
    "Variable": ("Writing or listing Variables", "they can only be read, as from AIRFLOW_VAR_<KEY>"),
    "Asset": ("An asset", "name the producing task as upstream instead"),
    "HITL": HUMAN_INPUT_FEATURE,
}
_DEFAULT_FEATURE = (
    "The state of other DAGs, runs and tasks",
    "name the task to wait for as upstream instead",
)


class NeedsAirflow(TaskFailed):
    """The task used a feature that requires Airflow's services. The task is not retried."""


def build_unsupported_error(feature: str, suggestion: str) -> NeedsAirflow:
    return NeedsAirflow(f"{feature} needs Airflow's own services, which are not available; {suggestion}")


def build_request_error(request_name: str) -> NeedsAirflow:
    feature, suggestion = next(
        (entry for keyword, entry in _UNSUPPORTED_FEATURES.items() if keyword in request_name),
        _DEFAULT_FEATURE,
    )
    return build_unsupported_error(f"{feature} ({request_name})", suggestion)


class _SupervisorStub:
    def send(self, msg: object) -> Any:
        if (handle_request := request_handlers.get(type(msg))) is None:
            raise build_request_error(type(msg).__name__)
        return handle_request(msg)

    async def asend(self, msg: object) -> Any:
        return self.send(msg)


def register_secret(value: object, name: str | None) -> None:
    """Airflow reports each variable and connection field that it reads. An unnamed string is a secret."""
    if CurrentStep.step is not None:
        CurrentStep.step.register_secrets({name or ("secret" if isinstance(value, str) else "extra"): value})


# Keyed by the class of the request.
request_handlers: dict[type, Callable[[Any], Any]] = {
    MaskSecret: lambda request: register_secret(request.value, request.name)
}


def install_supervisor_stub() -> None:
    """Set `SUPERVISOR_COMMS`, which Airflow's task runner normally assigns.

    If it is unset, a request raises an ImportError that names no feature, and `airflow.models`
    queries a metadata database instead of the environment.
    """
    vars(task_runner).setdefault("SUPERVISOR_COMMS", _SupervisorStub())
