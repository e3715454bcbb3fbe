"""The reports that end a step: a deferral, an outcome, an `on_kill` attempt or a slot failure."""

from typing import NamedTuple

from deferral.model.errors import (
    DeferTimeout,
    SensorTimeout,
    TaskDeferralError,
    TaskError,
    TaskFailed,
    TaskSkipped,
    TaskTimeout,
    UpstreamFailed,
)
from deferral.model.states import (
    EXECUTION_TIMEOUT,
    HEARTBEAT_TIMEOUT,
    RUN_TIMEOUT,
    SCHEDULE_TIMEOUT,
    SENSOR_TIMEOUT,
    TOTAL_TIMEOUT,
    TRIGGER_TIMEOUT,
    State,
)


class Deferral(NamedTuple):
    """A step deferred. `trigger_arguments`, `timer`, `signal` or `wait_spec` defines what resumes it."""

    deferred_at: int
    method: str
    kwargs: str | None
    deadline: int | None
    reason: str | None
    trigger: str
    trigger_arguments: str | None = None
    timer: int | None = None
    event: str | None = None
    signal: str | None = None
    timeout_at: int | None = None
    is_try_deadline: bool = False  # `deadline` is not the wait's own
    wait_spec: str | None = None
    children: str | None = None  # JSON: a `NewTask` for each


class Outcome(NamedTuple):
    """A step ended its try. If `state` is None, `stop_reason` determines it."""

    state: str | None = None
    can_retry: bool = False
    result: str | None = None
    error: str | None = None
    timeout_reason: str | None = None
    stop_reason: str | None = None
    is_step_error: bool = False  # the step raised, with no stop or deadline as the cause


class KillAttempt(NamedTuple):
    """An `on_kill` attempt that did not confirm the stop: it raised `error`, or requested `deferral`."""

    error: str | None = None
    is_permanent: bool = False  # no further attempt can succeed
    deferral: Deferral | None = None


class SlotFailure(NamedTuple):
    """A slot process exited before its step completed."""

    cause: str
    is_overdue: bool = False  # killed after `kill_grace` expired; False for a crash
    stop_reason: str | None = None
    is_kill_complete: bool = False


_TIMEOUT_MESSAGES = {
    EXECUTION_TIMEOUT: "the try passed its execution_timeout",
    HEARTBEAT_TIMEOUT: "the try recorded no heartbeat within its heartbeat_timeout",
    SCHEDULE_TIMEOUT: "the try did not start within its schedule_timeout",
    TOTAL_TIMEOUT: "the task passed its total_timeout or deadline_at",
    RUN_TIMEOUT: "the run passed its timeout",
}


def build_timeout_error(reason: str, soft_fail: bool = False) -> BaseException:
    """Return the exception that ends a try at a deadline, unless the operator handles the timeout."""
    if reason in _TIMEOUT_MESSAGES:
        return TaskTimeout(_TIMEOUT_MESSAGES[reason])
    if reason == TRIGGER_TIMEOUT:
        return DeferTimeout("the trigger did not fire within the timeout given to defer()")
    if reason == SENSOR_TIMEOUT:
        return (TaskSkipped if soft_fail else SensorTimeout)("the sensor passed its timeout")
    return TaskDeferralError(f'the wait passed its "{reason}" deadline')


def get_outcome(error: BaseException, task_error: TaskError, timeout_reason: str | None = None) -> Outcome:
    """Return the outcome of a step that raised `error` while handling `timeout_reason`, if any."""
    if isinstance(error, TaskSkipped):
        return Outcome(State.SKIPPED.value, timeout_reason=timeout_reason)
    state, implied_reason = State.UPSTREAM_FAILED if isinstance(error, UpstreamFailed) else State.FAILED, None
    for error_type, reason in _TIMEOUT_REASONS:
        if isinstance(error, error_type):
            state, implied_reason = State.TIMED_OUT, reason
    can_retry = not isinstance(error, TaskFailed | SensorTimeout)
    return Outcome(state.value, can_retry, None, task_error.dumps(), timeout_reason or implied_reason)


def unwrap_exception_group(error: BaseException) -> BaseException:
    """Remove single-member groups: a task group wraps any exception from its body, including a deferral."""
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error


def is_expected_error(error: BaseException) -> bool:
    """Whether `error` is a normal end of a try, so that its traceback is omitted."""
    expected_types = TaskSkipped | TaskTimeout | DeferTimeout | SensorTimeout | UpstreamFailed
    return isinstance(error, expected_types) and not error.__cause__


_TIMEOUT_REASONS = (
    (TaskTimeout, EXECUTION_TIMEOUT),
    (DeferTimeout, TRIGGER_TIMEOUT),
    (SensorTimeout, SENSOR_TIMEOUT),
)
