"""The base class of operators."""

import datetime as dt
import functools
import inspect
import logging
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NoReturn, Self

from deferral.authoring.context import Context, StepRuntimeInterface
from deferral.authoring.deferred import TaskDeferred, get_resume_method
from deferral.authoring.output import task_log
from deferral.authoring.registry import ConfigurableSerializable, init_later_mixins
from deferral.authoring.trigger import BaseTrigger, PayloadWrapper
from deferral.model.clock import (
    MAX_TIMESTAMP,
    Clock,
    Duration,
    add_duration,
    to_datetime,
    to_microseconds,
    to_optional_microseconds,
    to_optional_timedelta,
    to_timedelta,
    to_timestamp,
    validate_duration,
)
from deferral.model.deadlines import Deadline, get_earliest_deadline
from deferral.model.errors import InvalidArgument, format_suggestion
from deferral.model.names import validate_name, validate_optional_name
from deferral.model.outcomes import build_timeout_error
from deferral.model.policy import DEFAULT_CLEANUP_TIMEOUT_SECONDS, TRIGGER_RULES, Policy, TriggerRule
from deferral.model.states import EXECUTION_TIMEOUT, SENSOR_TIMEOUT, TIMEOUT, TRIGGER_TIMEOUT

_MAX_INTEGER = 2**31 - 1
TASK_LIMIT_NAMES = Policy._fields[-5:]
_NO_LIMITS = (None,) * len(TASK_LIMIT_NAMES)


class BaseOperator(ConfigurableSerializable):
    """The definition of a task. It is rebuilt from its constructor's arguments for each step.

    Steps and hooks may be `async def`.
    """

    # `transient` lists attributes that are never saved. `keep` lists those that are saved although their name
    # denotes a credential.
    transient: ClassVar[Collection[str]] = ()
    keep: ClassVar[Collection[str]] = ()

    log: logging.Logger = task_log
    stop_reason: str | None = None

    _step: StepRuntimeInterface | None = None
    # The last fields of `Policy`. They are not attributes, since a subclass may use those names for its own.
    _task_limits: tuple[int | None, ...] = _NO_LIMITS
    # The dependencies declared with `>>` and `<<`.
    _upstream_operators: Collection[BaseOperator] = ()
    _downstream_operators: Collection[BaseOperator] = ()
    # The upstream tasks whose results are arguments, and from the submit on, their negative indexes among
    # all upstream tasks in id order.
    _argument_tasks: Sequence[BaseOperator] = ()
    _argument_positions: Sequence[int] = ()
    _is_submitted = False

    def __init__(
        self,
        *,
        task_id: str | None = None,
        execution_timeout: Duration | None = None,
        retries: int = 0,
        retry_delay: Duration = 30,
        retry_exponential_backoff: bool = False,
        max_retry_delay: Duration | None = None,
        kill_grace: Duration | None = 30,
        cleanup_timeout: Duration | None = DEFAULT_CLEANUP_TIMEOUT_SECONDS,
        queue: str = "default",
        priority: int = 0,
        pool: str | None = None,
        trigger_rule: TriggerRule = "all_success",
        schedule_timeout: Duration | None = None,
        total_timeout: Duration | None = None,
        deadline_at: dt.datetime | None = None,
        heartbeat_timeout: Duration | None = None,
        warn_after: Duration | None = None,
    ) -> None:
        self.task_id = type(self).__name__ if task_id is None else validate_name(task_id, "task_id")
        self.execution_timeout = to_optional_timedelta(execution_timeout, "execution_timeout")
        self.retries = validate_integer(retries, "retries", 0)
        self.retry_delay = validate_duration(retry_delay, "retry_delay")
        self.retry_exponential_backoff = retry_exponential_backoff
        self.max_retry_delay = to_optional_timedelta(max_retry_delay, "max_retry_delay")
        self.kill_grace = to_optional_timedelta(kill_grace, "kill_grace")
        self.cleanup_timeout = to_optional_timedelta(cleanup_timeout, "cleanup_timeout")
        self.queue = validate_name(queue, "queue")
        self.priority = validate_integer(priority, "priority", -_MAX_INTEGER)
        self.pool = validate_optional_name(pool, "pool")
        self.trigger_rule = _validate_trigger_rule(trigger_rule)
        if (schedule_timeout, total_timeout, deadline_at, heartbeat_timeout, warn_after) != _NO_LIMITS:
            self._task_limits = (
                _validate_positive_duration(schedule_timeout, "schedule_timeout"),
                to_optional_microseconds(total_timeout, "total_timeout"),
                None if deadline_at is None else to_timestamp(deadline_at, "deadline_at"),
                _validate_positive_duration(heartbeat_timeout, "heartbeat_timeout"),
                to_optional_microseconds(warn_after, "warn_after"),
            )
        init_later_mixins(self, BaseOperator)

    def execute(self, context: Context) -> Any:
        """Run the first step of a try. The return value is the task's result."""
        raise NotImplementedError(f"{type(self).__name__} must define execute(self, context)")

    def on_defer_timeout(self, context: Context) -> Any:
        """Handle the expiry of `defer(timeout=)`. Raise, return a result, or defer again."""
        raise build_timeout_error(TRIGGER_TIMEOUT)

    def on_kill(self) -> Any:
        """Stop the external work. `self.stop_reason` is the cause. It may run more than once.

        If it raises, it is attempted again until `cleanup_timeout`. It may `defer` until the work has ended.
        """

    def on_cleanup(self, context: Context) -> Any:
        """Release resources at the end of every started try, after `on_kill`. It may run more than once."""

    def on_overdue(self, context: Context) -> Any:
        """Handle the expiry of `warn_after`. It runs on a separate instance, and the task continues."""

    def defer(
        self,
        *,
        trigger: BaseTrigger,
        method_name: str,
        kwargs: dict[str, Any] | None = None,
        timeout: Duration | None = None,
    ) -> NoReturn:
        """Free the slot until `trigger` fires, then call `method_name(context, event, **kwargs)`."""
        deferred = TaskDeferred(trigger=trigger, method_name=method_name, kwargs=kwargs, timeout=timeout)
        self._prepare_deferral(deferred)
        raise deferred

    def checkpoint(self) -> None:
        """Save the attributes, so that `on_kill` can read them after a crash. Blocks until the commit."""
        if self._step is not None:
            self._step.checkpoint()

    def resume_execution(self, next_method: str, next_kwargs: dict[str, Any] | None, context: Context) -> Any:
        """Dispatch a resume. `next_kwargs` contains the deferral's kwargs and `event`."""
        if next_method == TIMEOUT:
            return self.handle_trigger_timeout(context)
        kwargs = dict(next_kwargs or {})
        event = kwargs.pop("event", None)
        if isinstance(event, PayloadWrapper):
            return event.unwrap_event(
                lambda payload: self.resume_execution(next_method, kwargs | {"event": payload}, context)
            )
        method, is_event_positional = get_resume_method(self, next_method, kwargs)
        if is_event_positional:
            return method(context, event, **kwargs)
        return method(context, event=event, **kwargs)

    def handle_trigger_timeout(self, context: Context) -> Any:
        """Handle `context["timeout_reason"]`. The return value of an override is the task's result."""
        reason = context["timeout_reason"] or TRIGGER_TIMEOUT
        if reason == TRIGGER_TIMEOUT:
            return self.on_defer_timeout(context)
        error = build_timeout_error(reason, self._build_policy().soft_fail)
        if reason == EXECUTION_TIMEOUT and inspect.isawaitable(kill_result := self.on_kill()):
            return _await_and_raise(kill_result, error)
        raise error

    def _trigger_timeout(
        self, context: Mapping[str, Any], timeout: Duration | None = None
    ) -> tuple[dt.datetime | None, str | None]:
        """Return the earliest deadline of a wait that begins now, and its reason. A subclass may add one."""
        duration = to_optional_microseconds(timeout, "timeout")
        deadline = self._get_wait_deadline(context, add_duration(self._get_current_timestamp(), duration))
        return (None, None) if deadline is None else (to_datetime(deadline.timestamp), deadline.reason)

    def _get_wait_deadline(self, context: Mapping[str, Any], timeout_at: int | None) -> Deadline | None:
        if self._step is not None:
            timestamps: Mapping[str, int | None] = self._step.try_deadlines
        else:
            execution_timeout = to_optional_microseconds(self.execution_timeout, "execution_timeout")
            started_at = (
                None if execution_timeout is None else to_timestamp(context["start_date"], "start_date")
            )
            timestamps = {
                SENSOR_TIMEOUT: self._get_sensor_deadline(context),
                EXECUTION_TIMEOUT: add_duration(started_at, execution_timeout),
            }
        return get_earliest_deadline({**timestamps, TRIGGER_TIMEOUT: timeout_at})

    def _get_sensor_deadline(self, context: Mapping[str, Any]) -> int | None:
        return None

    def _prepare_deferral(self, deferred: TaskDeferred) -> None:
        """Validate `deferred`, and compute its deadline and stored form."""
        now = self._get_current_timestamp()
        get_resume_method(self, deferred.method_name, deferred.kwargs)
        # Outside a step, as in a unit test without a harness, the try's start dates default to `now`.
        context: Mapping[str, Any] = (
            dict.fromkeys(("start_date", "first_start_date"), to_datetime(now))
            if self._step is None
            else self._step.context
        )
        timeout_at = add_duration(now, to_optional_microseconds(deferred.timeout, "timeout"))
        if type(self)._trigger_timeout is BaseOperator._trigger_timeout:
            deadline = self._get_wait_deadline(context, timeout_at)
        else:
            deadline = _validate_deadline(*self._trigger_timeout(context, deferred.timeout))
        is_try_deadline = (
            deadline is not None
            and self._step is not None
            and self._step.try_deadlines.get(deadline.reason) == deadline.timestamp
        )
        deferred.bind_deadline(now, deadline, timeout_at, is_try_deadline=is_try_deadline)

    def _check_timeout_assignment(self, value: object) -> None:
        if self._step is not None and value != self.execution_timeout:
            raise InvalidArgument(
                "execution_timeout is fixed at submit, so a step cannot assign it; "
                "call context.extend_deadline(by), or pass a timeout to defer()"
            )

    def _sync_attributes(self) -> None:
        """Called before the attributes are read, for an operator whose state is in another object."""

    def _is_cached_property(self, name: str) -> bool:
        return isinstance(inspect.getattr_static(type(self), name, None), functools.cached_property)

    def _get_current_timestamp(self) -> int:
        return (self._step or Clock()).get_timestamp()

    def _call_method(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call `function`, which may be `async def`, from a synchronous step."""
        return function(*args) if self._step is None else self._step.call_function(function, *args)

    def _build_policy(self) -> Policy:
        """Return the current settings. They are validated again, since they are assignable attributes."""
        if "trigger_rule" not in vars(self):
            raise InvalidArgument(f"{type(self).__name__}.__init__ must call super().__init__(**kwargs)")
        cleanup_timeout = to_optional_microseconds(self.cleanup_timeout, "cleanup_timeout")
        return Policy(
            to_optional_microseconds(self.execution_timeout, "execution_timeout"),
            validate_integer(self.retries, "retries", 0),
            to_microseconds(self.retry_delay, "retry_delay"),
            bool(self.retry_exponential_backoff),
            to_optional_microseconds(self.max_retry_delay, "max_retry_delay"),
            to_optional_microseconds(self.kill_grace, "kill_grace"),
            _validate_trigger_rule(self.trigger_rule),
            MAX_TIMESTAMP if cleanup_timeout is None else cleanup_timeout,
            False,
            None,
            False,  # the settings of a sensor
            *self._task_limits,
        )

    def _apply_policy(self, policy: Policy) -> None:
        """Restore the timeouts stored at submit, which override those from the current constructor."""
        self.execution_timeout = to_timedelta(policy.execution_timeout)

    def __rshift__[T: BaseOperator | Iterable[BaseOperator]](self, other: T) -> T:
        _add_dependencies([self], _to_operator_list(other))
        return other

    def __rrshift__(self, other: Iterable[BaseOperator]) -> Self:
        _add_dependencies(_to_operator_list(other), [self])
        return self

    def __lshift__[T: BaseOperator | Iterable[BaseOperator]](self, other: T) -> T:
        _add_dependencies(_to_operator_list(other), [self])
        return other

    def __rlshift__(self, other: Iterable[BaseOperator]) -> Self:
        _add_dependencies([self], _to_operator_list(other))
        return self

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {vars(self).get('task_id')}>"


async def _await_and_raise(awaitable: Awaitable[Any], error: BaseException) -> NoReturn:
    await awaitable
    raise error


def _validate_positive_duration(duration: object, name: str) -> int | None:
    if (microseconds := to_optional_microseconds(duration, name)) == 0:
        raise InvalidArgument(f"{name} must be more than zero, or None for no limit")
    return microseconds


def _validate_deadline(deadline: dt.datetime | None, reason: str | None) -> Deadline | None:
    if deadline is None:
        return None
    timestamp = to_timestamp(deadline, "the deadline from _trigger_timeout")
    return Deadline(timestamp, validate_name(reason, "the reason from _trigger_timeout"))


def validate_integer(value: object, name: str, minimum: int = -_MAX_INTEGER) -> int:
    if type(value) is bool or not isinstance(value, int) or not minimum <= value <= _MAX_INTEGER:
        raise InvalidArgument(f"{name} must be an integer from {minimum} to {_MAX_INTEGER}, not {value!r}")
    return int(value)


def validate_optional_integer(value: object, name: str, minimum: int) -> int | None:
    return None if value is None else validate_integer(value, name, minimum)


def _validate_trigger_rule(trigger_rule: TriggerRule) -> TriggerRule:
    if trigger_rule not in TRIGGER_RULES:
        suggestion = format_suggestion(trigger_rule, TRIGGER_RULES)
        raise InvalidArgument(
            f"trigger_rule must be one of {', '.join(TRIGGER_RULES)}, not {trigger_rule!r}{suggestion}"
        )
    return trigger_rule


def _to_operator_list(other: Any) -> list[BaseOperator]:
    operators = list(other) if isinstance(other, Collection) else [other]
    for operator in operators:
        if not isinstance(operator, BaseOperator):
            raise InvalidArgument(
                f"operands of >> and << must be operators or lists of operators, not {operator!r}"
            )
    return operators


def _add_dependencies(upstream: list[BaseOperator], downstream: list[BaseOperator]) -> None:
    for operator in upstream:
        vars(operator).setdefault("_downstream_operators", []).extend(downstream)
    for operator in downstream:
        vars(operator).setdefault("_upstream_operators", []).extend(upstream)
