"""XCom: the values that a task pushes, and those that it pulls from itself and from earlier tasks."""

from typing import Any

from deferral.airflow import values
from deferral.airflow.supervisor import build_unsupported_error
from deferral.authoring.context import StepRuntimeInterface
from deferral.authoring.operator import BaseOperator
from deferral.model.errors import AttributeNotSaved, TaskFailed
from deferral.model.names import validate_name
from deferral.store.xcoms import RETURN_VALUE_KEY

__all__ = ["RETURN_VALUE_KEY", "pull_value", "push_value"]


def push_value(step: StepRuntimeInterface, key: str, value: Any) -> None:
    """Blocks until the commit. It is also a checkpoint, since providers push a job id as soon as they can."""
    step.push_xcom(validate_name(key, "the XCom key"), values.serialize_result(value))


def pull_value(operator: BaseOperator, task_id: str | None, key: str, default: Any = None) -> Any:
    assert operator._step is not None
    label = None if task_id in (None, operator.task_id) else validate_name(task_id, "task_ids")
    task_count, value = operator._step.pull_xcom(label, validate_name(key, "the XCom key"))
    if task_count == 0:
        suggestion = "task_ids must name a task of the same run, or a direct or indirect upstream task"
        raise build_unsupported_error(f'The XCom of "{task_id}"', suggestion)
    if task_count > 1:
        raise TaskFailed(
            f'cannot pull an XCom: {task_count} tasks have the task_id "{task_id}"; make it unique'
        )
    if value is None and label is None:
        value = _get_attribute_value(operator, key)
    return default if value is None else value


def _get_attribute_value(operator: BaseOperator, key: str) -> Any:
    """Read a value of a try that release 0.1.0 started, which stored XComs as attributes."""
    keys = vars(operator).get("_xcom_keys", [])
    try:
        return getattr(operator, f"_xcom_{keys.index(key)}") if key in keys else None
    except AttributeNotSaved as error:
        raise AttributeNotSaved(f'the XCom "{key}" was not saved across the deferral: {error}') from None
