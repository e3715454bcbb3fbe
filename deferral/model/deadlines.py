"""The stored state of a task's deadlines, and the selection of the earliest."""

import functools
import json
from collections.abc import Mapping
from typing import NamedTuple

from deferral.model.clock import SECOND, add_duration
from deferral.model.policy import Policy
from deferral.model.states import EXECUTION_TIMEOUT, RUN_TIMEOUT, SENSOR_TIMEOUT, TOTAL_TIMEOUT

# A slot stops its step this long after a deadline, if its scheduler has neither fired nor moved it.
BACKSTOP_DELAY = SECOND // 2


class Deadline(NamedTuple):
    timestamp: int
    reason: str


class DeadlineState(NamedTuple):
    """Stored as JSON in `Task.deadlines`, which is NULL for a task that needs none of these."""

    run_at: int | None = None
    total_at: int | None = None
    warn_at: int | None = None
    has_been_ready: bool = False  # if so, `total_at` and `warn_at` are final
    sensor_extension: int = 0
    # The rest belongs to the current try.
    schedule_at: int | None = None
    heartbeat_due_at: int | None = None
    execution_extension: int = 0
    wait_at: int | None = None  # the current wait's own deadline, even if another is earlier
    wait_reason: str | None = None
    fired_reason: str | None = None

    def reset_try(self) -> DeadlineState:
        return DeadlineState(
            self.run_at, self.total_at, self.warn_at, self.has_been_ready, self.sensor_extension
        )

    def dumps(self) -> str:
        fields = {
            name: value for name, value in self._asdict().items() if value != self._field_defaults[name]
        }
        return json.dumps(fields, separators=(",", ":"))


@functools.lru_cache(1024)
def load_deadline_state(text: str | None) -> DeadlineState:
    return DeadlineState(**json.loads(text or "{}"))


def get_try_deadlines(
    policy: Policy, stored_state: str | None, start_date: int | None, first_start_date: int | None
) -> dict[str, int]:
    """Return the timestamps by reason, except the heartbeat's and the schedule's, widest scope first."""
    state, timestamps = load_deadline_state(stored_state), {}
    if state.run_at is not None:
        timestamps[RUN_TIMEOUT] = state.run_at
    if state.total_at is not None:
        timestamps[TOTAL_TIMEOUT] = state.total_at
    if policy.sensor_timeout is not None and first_start_date is not None:
        timestamps[SENSOR_TIMEOUT] = add_duration(
            first_start_date, policy.sensor_timeout + state.sensor_extension
        )
    if policy.execution_timeout is not None and start_date is not None:
        timestamps[EXECUTION_TIMEOUT] = add_duration(
            start_date, policy.execution_timeout + state.execution_extension
        )
    return timestamps


def get_earliest_deadline(timestamps: Mapping[str, int | None]) -> Deadline | None:
    """`timestamps` are by reason. Of equal ones, the first wins."""
    earliest_deadline = None
    for reason, timestamp in timestamps.items():
        if timestamp is not None and (earliest_deadline is None or timestamp < earliest_deadline.timestamp):
            earliest_deadline = Deadline(timestamp, reason)
    return earliest_deadline
