"""Reconciles the `on_kill` of a provider's operator with that of its trigger, and reports missing ones."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from airflow.sdk import BaseOperator, BaseSensorOperator

from deferral.authoring.context import Context, get_current_step
from deferral.authoring.output import task_log
from deferral.model.errors import DeferralError

# The attribute of the step's operator that records the cancels of the current stop. It is saved with the
# other attributes, so that a later attempt at the hooks can read it.
_STATUS_KEY = "_cancel_status"
_QUERIES_CANCELLED, _TRIGGER_FAILED, _ACCEPTED = "queries_cancelled", "trigger_failed", "accepted"

# Providers name their switches like `cancel_on_kill` and `stop_job_run_on_kill`.
_SWITCH_PATTERN = re.compile(r"(cancel|stop|terminate)\w*_on_kill")
# These operators start no work outside the slot, whose processes the engine kills.
_LOCAL_PACKAGE = "airflow.providers.standard."

_NON_REJECTION_ERRORS = (ConnectionError, TimeoutError, AttributeError, NameError, TypeError, DeferralError)
_NON_REJECTION_NAME_PATTERN = re.compile(
    r"Connect|Timeout|Throttl|Denied|Unauth|Credential|Token|Unavailable"
)
_NON_REJECTION_STATUSES = frozenset({401, 403, 408, 429, *range(500, 600)})


def reset_status() -> None:
    """Call this before the provider can start another job."""
    _get_operator_state().pop(_STATUS_KEY, None)


def record_query_cancel() -> None:
    _get_operator_state().setdefault(_STATUS_KEY, _QUERIES_CANCELLED)


@contextlib.contextmanager
def track_trigger_kill() -> Iterator[None]:
    state = _get_operator_state()
    try:
        with _suppress_repeated_rejection():
            yield
    except Exception as error:
        if state.get(_STATUS_KEY) != _ACCEPTED and not _is_rejection(error):
            state[_STATUS_KEY] = _TRIGGER_FAILED
        raise
    state[_STATUS_KEY] = _ACCEPTED


@contextlib.contextmanager
def track_operator_kill(operator: Any) -> Iterator[None]:
    state = _get_operator_state()
    with _suppress_repeated_rejection():
        yield
    if state.get(_STATUS_KEY) == _TRIGGER_FAILED and _has_on_kill(operator):
        state[_STATUS_KEY] = _ACCEPTED


def report_missing_cancel(context: Context, operator: Any) -> None:
    """Add a note and a warning if this stop sends no cancel for the work that `operator` may have started."""
    class_name = type(operator).__name__
    if (switch_name := find_disabled_switch(operator)) is not None:
        note, cause = "disabled", f"{class_name} has {switch_name}=False"
    elif (
        _has_on_kill(operator)
        or _STATUS_KEY in _get_operator_state()
        or isinstance(operator, BaseSensorOperator)
        or type(operator).__module__.startswith(_LOCAL_PACKAGE)
    ):
        return
    else:
        note, cause = "unsupported", f"{class_name} has no on_kill"
    context.note(remote_cancel=note)
    task_log.warning("no cancel was sent, so any job that this try started may still be running: %s", cause)


def find_disabled_switch(instance: Any) -> str | None:
    attributes = dict(vars(instance)).items()
    return next(
        (name for name, value in attributes if value is False and _SWITCH_PATTERN.fullmatch(name)), None
    )


def _has_on_kill(operator: Any) -> bool:
    return type(operator).on_kill is not BaseOperator.on_kill and find_disabled_switch(operator) is None


def _get_operator_state() -> dict[str, Any]:
    """Empty unless the step runs a provider's operator. A step whose rebuild failed has no operator."""
    operator = getattr(get_current_step(), "operator", None)
    return vars(operator) if hasattr(operator, "_provider") else {}


@contextlib.contextmanager
def _suppress_repeated_rejection() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if _get_operator_state().get(_STATUS_KEY) != _ACCEPTED or not _is_rejection(error):
            raise
        task_log.info("a second cancel was refused after the first was accepted: %r", error)


def _is_rejection(error: BaseException) -> bool:
    """Providers share no exception for a rejection, so this excludes the errors that are known not to be one.

    Those still count as failures, because the first `on_kill` may have logged the same error and returned.
    """
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore
        status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        name = response.get("Error", {}).get("Code", "")
    else:  # requests, httpx, aiohttp and Google's clients
        status = getattr(response, "status_code", None) or getattr(error, "status", None)
        name = type(error).__name__
    return not (
        isinstance(error, _NON_REJECTION_ERRORS)
        or (isinstance(status, int) and status in _NON_REJECTION_STATUSES)
        or _NON_REJECTION_NAME_PATTERN.search(name)
    ) and (error.__cause__ is None or _is_rejection(error.__cause__))
