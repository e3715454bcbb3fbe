"""The settings of an operator that the engine needs without loading its class."""

import functools
import json
from typing import Literal, NamedTuple, get_args

from deferral.model.clock import MAX_TIMESTAMP, SECOND

type TriggerRule = Literal[
    "all_success",
    "all_done",
    "one_failed",
    "none_failed",
    "one_success",
    "none_failed_min_one_success",
    "all_failed",
    "none_skipped",
    "one_done",
    "always",
]
TRIGGER_RULES: tuple[str, ...] = get_args(TriggerRule.__value__)
DEFAULT_CLEANUP_TIMEOUT_SECONDS = 300


class Policy(NamedTuple):
    """Fixed at submit. Durations are in microseconds."""

    execution_timeout: int | None
    retries: int
    retry_delay: int
    retry_exponential_backoff: bool
    max_retry_delay: int | None
    kill_grace: int | None
    trigger_rule: str
    cleanup_timeout: int = DEFAULT_CLEANUP_TIMEOUT_SECONDS * SECOND  # `MAX_TIMESTAMP` for no limit
    is_sensor: bool = False
    sensor_timeout: int | None = None
    soft_fail: bool = False
    schedule_timeout: int | None = None
    total_timeout: int | None = None
    deadline_at: int | None = None  # a timestamp
    heartbeat_timeout: int | None = None
    warn_after: int | None = None

    @property
    def needs_deadline_state(self) -> bool:
        return self[-5:] != (None,) * 5

    def get_retry_delay(self, retries_used: int) -> int:
        exponent = retries_used if self.retry_exponential_backoff else 0
        return compute_backoff(self.retry_delay, exponent, self.max_retry_delay)


def compute_backoff(base_delay: int, exponent: int, max_delay: int | None) -> int:
    return min(base_delay << min(exponent, 64), MAX_TIMESTAMP if max_delay is None else max_delay)


@functools.lru_cache(1024)
def dump_policy(policy: Policy) -> str:
    fields = {
        name: value for name, value in policy._asdict().items() if value is not None and value is not False
    }
    return json.dumps(fields, separators=(",", ":"))


@functools.lru_cache(1024)
def load_policy(text: str) -> Policy:
    fields = Policy._field_defaults | json.loads(text)
    return Policy._make(
        fields.get(name, False if annotation is bool else None)
        for name, annotation in Policy.__annotations__.items()
    )
