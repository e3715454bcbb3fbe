"""Timestamps and durations, as integer microseconds of UTC.

A timestamp counts from the Unix epoch. Integers are exact in both databases, and independent of daylight
saving time.
"""

import datetime as dt
import functools
import time
from contextvars import ContextVar
from typing import overload

from deferral.model.errors import InvalidArgument

Duration = dt.timedelta | float

SECOND = 1_000_000
# The last day of year 9999. Timestamps are clamped to it, so that they convert to valid datetimes.
MAX_TIMESTAMP = 253_402_214_400 * SECOND

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_EPOCH_DAY = _EPOCH.toordinal()
_ZERO, _MAX_DURATION = dt.timedelta(), dt.timedelta(microseconds=MAX_TIMESTAMP)
_MICROSECOND = dt.timedelta(microseconds=1)
# On Linux, CLOCK_MONOTONIC stops during a suspend.
_UPTIME_CLOCK_ID = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)


class Clock:
    """The database's clock, readable from any process of this host.

    If `offset` is None, it is the host's wall clock. Otherwise it is `read_uptime() + offset`, which is
    unaffected by adjustments of the wall clock.
    """

    __slots__ = ("offset",)

    def __init__(self, offset: int | None = None) -> None:
        self.offset = offset

    def get_timestamp(self) -> int:
        return read_wall_clock() if self.offset is None else read_uptime() + self.offset


# The clock for code that has no reference to its step or database, such as a trigger's `run`.
current_clock: ContextVar[Clock] = ContextVar("current_clock", default=Clock())  # noqa: B039


def read_wall_clock() -> int:
    # freezegun does not patch time.time() in shallow call stacks.
    return round(dt.datetime.now(dt.UTC).timestamp() * SECOND)


def read_uptime() -> int:
    """Return monotonic microseconds that include any time for which the host was suspended."""
    return time.clock_gettime_ns(_UPTIME_CLOCK_ID) // 1000


def read_monotonic_clock() -> float:
    """Return seconds for local timeouts. A host's processes share this clock, and freezegun ignores it."""
    return time.clock_gettime(time.CLOCK_MONOTONIC)


def get_earliest_timestamp(first: int | None, second: int | None) -> int | None:
    return second if first is None or (second is not None and second < first) else first


def to_microseconds(duration: object, name: str) -> int:
    if type(duration) is dt.timedelta and _ZERO <= duration <= _MAX_DURATION:
        return duration // _MICROSECOND
    if isinstance(duration, (int, float)) and type(duration) is not bool:
        seconds = duration
    elif isinstance(duration, dt.timedelta):
        seconds = duration.total_seconds()
    else:
        raise InvalidArgument(f"{name} must be a timedelta or a number of seconds, not {duration!r}")
    if not seconds >= 0:  # also rejects NaN
        raise InvalidArgument(f"{name} must be zero or more, not {duration!r}")
    return round(min(seconds * SECOND, MAX_TIMESTAMP))


def to_optional_microseconds(duration: object, name: str) -> int | None:
    """Like `to_microseconds`, but None (no limit) is returned unchanged."""
    return None if duration is None else to_microseconds(duration, name)


@overload
def to_timedelta(duration: int) -> dt.timedelta: ...
@overload
def to_timedelta(duration: int | None) -> dt.timedelta | None: ...
def to_timedelta(duration: int | None) -> dt.timedelta | None:
    return None if duration is None else dt.timedelta(0, 0, duration)


def to_optional_timedelta(duration: object, name: str) -> dt.timedelta | None:
    return None if duration is None else validate_duration(duration, name)


def validate_duration(duration: object, name: str) -> dt.timedelta:
    if type(duration) is int:
        return _convert_seconds(duration, name)
    return to_timedelta(to_microseconds(duration, name))


@functools.lru_cache(256)
def _convert_seconds(seconds: int, name: str) -> dt.timedelta:
    """Cached, since each step calls its operator's constructor with the same settings."""
    return to_timedelta(to_microseconds(seconds, name))


def to_timestamp(value: object, name: str) -> int:
    if not isinstance(value, dt.datetime):
        raise InvalidArgument(f"{name} must be a datetime, not {value!r}")
    offset = value.utcoffset()
    if offset is None:
        raise InvalidArgument(f"{name} has no time zone: {value}; add one, such as tzinfo=datetime.UTC")
    # Computed from the fields, because pendulum's arithmetic is incorrect in the repeated DST hour.
    minutes = ((value.toordinal() - _EPOCH_DAY) * 24 + value.hour) * 60 + value.minute
    local_microseconds = (minutes * 60 + value.second) * SECOND + value.microsecond
    return max(0, min(local_microseconds - offset // _MICROSECOND, MAX_TIMESTAMP))


@overload
def to_datetime(timestamp: int) -> dt.datetime: ...
@overload
def to_datetime(timestamp: int | None) -> dt.datetime | None: ...
def to_datetime(timestamp: int | None) -> dt.datetime | None:
    return None if timestamp is None else _EPOCH + dt.timedelta(0, 0, timestamp)


@overload
def add_duration(timestamp: int, duration: int) -> int: ...
@overload
def add_duration(timestamp: int | None, duration: int | None) -> int | None: ...
def add_duration(timestamp: int | None, duration: int | None) -> int | None:
    return None if timestamp is None or duration is None else min(timestamp + duration, MAX_TIMESTAMP)
