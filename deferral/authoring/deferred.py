"""The exception that defers a task, and the validation of its arguments."""

import datetime as dt
import functools
from collections.abc import Callable, Iterable
from typing import Any

from deferral.authoring.trigger import BaseTrigger
from deferral.model import clock, encryption
from deferral.model.deadlines import Deadline
from deferral.model.errors import TaskDeferralError, format_suggestion
from deferral.model.names import validate_name
from deferral.model.outcomes import Deferral
from deferral.model.signatures import get_signature


class TaskDeferred(BaseException):
    """Ends the step and begins a wait. `BaseOperator.defer` raises it, and a step may raise it directly."""

    deferral: Deferral | None = None

    def __init__(
        self,
        *,
        trigger: BaseTrigger,
        method_name: str,
        kwargs: dict[str, Any] | None = None,
        timeout: clock.Duration | None = None,
    ) -> None:
        if not isinstance(trigger, BaseTrigger):
            raise TaskDeferralError(f"trigger must be an instance of a BaseTrigger, not {trigger!r}")
        self.trigger = trigger
        self.method_name = method_name
        self.kwargs = dict(kwargs or {})
        self.timeout = clock.to_optional_timedelta(timeout, "timeout")
        if "event" in self.kwargs:
            raise TaskDeferralError(
                'kwargs cannot contain "event", which is the trigger\'s payload; rename it'
            )

    @property
    def trigger_timeout(self) -> dt.datetime | None:
        return None if self.deferral is None else clock.to_datetime(self.deferral.deadline)

    @property
    def trigger_timeout_reason(self) -> str | None:
        return None if self.deferral is None else self.deferral.reason

    def bind_deadline(
        self, now: int, deadline: Deadline | None, timeout_at: int | None, *, is_try_deadline: bool
    ) -> None:
        timestamp, reason = deadline or (None, None)
        self.deferral = Deferral(
            now,
            validate_name(self.method_name, "method_name"),
            encryption.dump_value(self.kwargs or None, "the kwargs of defer()"),
            timestamp,
            reason,
            timeout_at=timeout_at,
            is_try_deadline=is_try_deadline,
            **self.trigger._get_deferral_fields(now),
        )


def get_resume_method(
    operator: object, name: object, kwargs: Iterable[str]
) -> tuple[Callable[..., Any], bool]:
    """Return the resume method, and whether `event` must be passed to it positionally."""
    cls = type(operator)
    method = getattr(operator, name, None) if isinstance(name, str) and not name.startswith("__") else None
    if not callable(method):
        method_names = (attribute for attribute in dir(cls) if callable(getattr(cls, attribute, None)))
        raise TaskDeferralError(
            f'method_name "{name}" is not a method of {cls.__name__}{format_suggestion(name, method_names)}'
        )
    function = getattr(method, "__func__", None)
    try:
        return method, _is_event_positional(function or method, function is not None, tuple(kwargs))
    except TypeError as error:
        raise TaskDeferralError(
            f"{cls.__name__}.{name} cannot be called as {name}(context, event, **kwargs): {error}"
        ) from None


@functools.lru_cache(1024)
def _is_event_positional(function: Callable[..., Any], is_bound: bool, kwargs: tuple[str, ...]) -> bool:
    signature = get_signature(function)
    leading_arguments = [None] * (1 + is_bound)
    try:
        signature.bind(*leading_arguments, event=None, **dict.fromkeys(kwargs))
    except TypeError:
        signature.bind(*leading_arguments, None, **dict.fromkeys(kwargs))
        return True
    return False
