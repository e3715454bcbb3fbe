"""Throttles the heartbeats of a step or a trigger, without ever causing a timeout."""

from typing import Self

from deferral.model.clock import SECOND
from deferral.model.policy import Policy

_INTERVALS_PER_TIMEOUT, _MAX_INTERVAL = 20, SECOND


class HeartbeatThrottle:
    """Reports at most two heartbeats per interval. The second is dated at its end, and covers the rest."""

    __slots__ = ("_interval", "_interval_end", "_is_interval_covered")

    def __init__(self, heartbeat_timeout: int) -> None:
        self._interval = min(heartbeat_timeout // _INTERVALS_PER_TIMEOUT, _MAX_INTERVAL)
        self._interval_end, self._is_interval_covered = 0, False

    @classmethod
    def from_policy(cls, policy: Policy) -> Self | None:
        return None if policy.heartbeat_timeout is None else cls(policy.heartbeat_timeout)

    def get_reported_timestamp(self, now: int) -> int | None:
        """Return None if a heartbeat at `now` need not be reported."""
        if now >= self._interval_end:
            self._interval_end, self._is_interval_covered = now + self._interval, False
            return now
        if self._is_interval_covered:
            return None
        self._is_interval_covered = True
        return self._interval_end
