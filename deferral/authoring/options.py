"""The keyword arguments of the base classes, for a subclass's `**kwargs: Unpack[OperatorOptions]`."""

import datetime as dt
from typing import Literal, TypedDict

from deferral.model.clock import Duration
from deferral.model.policy import TriggerRule


class OperatorOptions(TypedDict, total=False):
    task_id: str | None
    execution_timeout: Duration | None
    retries: int
    retry_delay: Duration
    retry_exponential_backoff: bool
    max_retry_delay: Duration | None
    kill_grace: Duration | None
    cleanup_timeout: Duration | None
    queue: str
    priority: int
    pool: str | None
    trigger_rule: TriggerRule
    schedule_timeout: Duration | None
    total_timeout: Duration | None
    deadline_at: dt.datetime | None
    heartbeat_timeout: Duration | None
    warn_after: Duration | None


class SensorOptions(OperatorOptions, total=False):
    poke_interval: Duration
    timeout: Duration | None
    soft_fail: bool
    exponential_backoff: bool
    max_wait: Duration | None
    mode: Literal["reschedule", "poke"]
