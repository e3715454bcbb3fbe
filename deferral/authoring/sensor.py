"""The base class of sensors."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, Unpack

from deferral.authoring.context import Context, StepRuntimeInterface
from deferral.authoring.operator import BaseOperator
from deferral.authoring.options import OperatorOptions
from deferral.authoring.timers import TimeDeltaTrigger
from deferral.model.clock import (
    SECOND,
    Duration,
    add_duration,
    to_microseconds,
    to_optional_microseconds,
    to_timestamp,
)
from deferral.model.errors import InvalidArgument
from deferral.model.policy import Policy, compute_backoff


@dataclass(frozen=True)
class PokeReturnValue:
    """The return value of a `poke` that provides a result."""

    is_done: bool
    xcom_value: Any = None

    def __bool__(self) -> bool:
        return bool(self.is_done)


class BaseSensorOperator(BaseOperator):
    """Waits for a condition, for at most `timeout` from the start of its first try.

    Define `poke`, or override `execute` and defer on a trigger. The attributes `poke_interval`, `timeout` and
    `max_wait` are in seconds.
    """

    def __init__(
        self,
        *,
        poke_interval: Duration = 60,
        timeout: Duration | None = dt.timedelta(days=7),
        soft_fail: bool = False,
        exponential_backoff: bool = False,
        max_wait: Duration | None = None,
        mode: Literal["reschedule", "poke"] = "reschedule",
        **kwargs: Unpack[OperatorOptions],
    ) -> None:
        super().__init__(**kwargs)
        if mode not in ("reschedule", "poke"):
            raise InvalidArgument(f'mode must be "reschedule" or "poke", not {mode!r}')
        self.poke_interval = to_microseconds(poke_interval, "poke_interval") / SECOND
        self.timeout = _to_seconds(to_optional_microseconds(timeout, "timeout"))
        self.soft_fail = soft_fail
        self.exponential_backoff = exponential_backoff
        self.max_wait = _to_seconds(to_optional_microseconds(max_wait, "max_wait"))
        self.mode = mode

    def poke(self, context: Context) -> Any:
        """Check the condition once. Return a bool or a `PokeReturnValue`."""
        raise NotImplementedError(f"{type(self).__name__} must define poke(self, context)")

    def execute(self, context: Context) -> Any:
        return self._poke_until_done(context)

    def _poke_until_done(self, context: Context, event: Any = None, pokes: int = 0) -> Any:
        # Rows contain the name of this method and of `pokes`.
        while not (poke_result := self._call_method(self.poke, context)):
            pokes += 1
            step, interval = self._defer_unless_sleeping(pokes)
            step.sleep(interval)
        return get_poke_value(poke_result)

    def _defer_unless_sleeping(self, poke_count: int) -> tuple[StepRuntimeInterface, int]:
        """Defer until the next poke. With `mode="poke"`, return the step and its sleep duration instead."""
        interval = compute_backoff(
            to_microseconds(self.poke_interval, "poke_interval"),
            poke_count - 1 if self.exponential_backoff else 0,
            to_optional_microseconds(self.max_wait, "max_wait"),
        )
        if self.mode == "poke" and self._step is not None and self._step.can_sleep:
            return self._step, interval
        trigger = TimeDeltaTrigger(interval / SECOND)
        self.defer(trigger=trigger, method_name="_poke_until_done", kwargs={"pokes": poke_count})

    def _get_sensor_deadline(self, context: Mapping[str, Any]) -> int | None:
        started_at = to_timestamp(context["first_start_date"], "first_start_date")
        return add_duration(started_at, to_optional_microseconds(self.timeout, "timeout"))

    def _build_policy(self) -> Policy:
        policy = super()._build_policy()
        timeout = to_optional_microseconds(self.timeout, "timeout")
        return policy._replace(is_sensor=True, sensor_timeout=timeout, soft_fail=bool(self.soft_fail))

    def _apply_policy(self, policy: Policy) -> None:
        super()._apply_policy(policy)
        self.timeout, self.soft_fail = _to_seconds(policy.sensor_timeout), policy.soft_fail


def get_poke_value(poke_result: object) -> Any:
    return poke_result.xcom_value if isinstance(poke_result, PokeReturnValue) else None


def _to_seconds(microseconds: int | None) -> float | None:
    return None if microseconds is None else microseconds / SECOND
