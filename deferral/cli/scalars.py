"""Parses text into values of scalar types."""

import datetime as dt
import math
import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path, PurePath
from typing import Any, NamedTuple
from uuid import UUID

from deferral.cli import durations

_BOOLEANS_BY_TEXT = dict.fromkeys(("true", "yes", "on", "1"), True)
_BOOLEANS_BY_TEXT |= dict.fromkeys(("false", "no", "off", "0"), False)


class ScalarParser(NamedTuple):
    description: str  # completes the error message "must be ..."
    parse: Callable[[Any, str], Any]  # takes the annotated class; raises one of `PARSE_ERRORS`


PARSE_ERRORS = (ValueError, ArithmeticError, KeyError, RuntimeError, TypeError)


def _parse_integer(_: type, text: str) -> int:
    integer_part, point, fraction = text.strip().partition(".")
    # "5.0" is accepted. "5.000" is not, because many locales use "." as the thousands separator.
    if point and (fraction.strip("0") or len(fraction) == 3):
        raise ValueError
    return int(integer_part)


def _parse_finite_number(cls: Any, text: str) -> Any:
    number = cls(text)
    if not math.isfinite(number):
        raise ValueError
    return number


def _parse_iso_8601(text: str) -> object:
    import pendulum  # imported lazily to reduce startup time

    # Upper case also excludes "now", which pendulum would accept.
    return pendulum.parse(text.upper(), exact=True, tz=None)


def parse_datetime(cls: type[dt.datetime], text: str) -> dt.datetime:
    """Parse `text`, which must have a UTC offset or the "UTC" suffix that `tasks show` prints."""
    value = _parse_iso_8601(re.sub(r" (?=[+-])", "", text.strip().upper().replace(" UTC", "Z")))
    if not isinstance(value, dt.datetime) or value.utcoffset() is None:
        raise ValueError
    return cls.fromisoformat(value.isoformat())  # the annotated class, not pendulum's subclass


def _parse_date(cls: type[dt.date], text: str) -> dt.date:
    text = text.strip()
    value = _parse_iso_8601(text)
    # pendulum would complete "2030" and "2030-01" with the first day.
    if not isinstance(value, dt.date) or isinstance(value, dt.datetime) or len(text) < len("YYYYMMDD"):
        raise ValueError
    return cls(value.year, value.month, value.day)


def _parse_path(cls: type[PurePath], text: str) -> PurePath:
    if not text:
        raise ValueError
    path = cls(text)
    return path.expanduser() if isinstance(path, Path) else path


# The first match is used, so a subclass must precede its base class.
_PARSERS_BY_TYPE: dict[type, ScalarParser] = {
    str: ScalarParser("a string", lambda _, text: text),
    bytes: ScalarParser("a string", lambda _, text: text.encode(errors="surrogateescape")),
    PurePath: ScalarParser("a path", _parse_path),
    bool: ScalarParser("true or false", lambda _, text: _BOOLEANS_BY_TEXT[text.strip().lower()]),
    int: ScalarParser("an integer, as in 1200", _parse_integer),
    float: ScalarParser("a number, as in 1200.5", _parse_finite_number),
    Decimal: ScalarParser("a number, as in 1200.5", _parse_finite_number),
    UUID: ScalarParser("a UUID", lambda _, text: UUID(text.strip())),
    dt.datetime: ScalarParser(
        "a datetime with a time zone, as in 2030-01-31T09:00Z or ...T09:00+01:00", parse_datetime
    ),
    dt.date: ScalarParser("a date, as in 2030-01-31", _parse_date),
    # Not parsed by pendulum, which discards the offset of a time of day.
    dt.time: ScalarParser("a time of day, as in 09:30", lambda cls, text: cls.fromisoformat(text.strip())),
    dt.timedelta: ScalarParser(
        "a duration, as in 90, 1.5s, 2h30m or PT5M",
        lambda cls, text: cls(seconds=durations.parse_duration(text)),
    ),
}


def find_scalar_parser(cls: type) -> ScalarParser | None:
    return next((parser for base, parser in _PARSERS_BY_TYPE.items() if issubclass(cls, base)), None)
