"""Parsing and formatting of command-line durations."""

import contextlib
import re

from deferral.model.errors import InvalidArgument

_SECONDS_BY_UNIT = {
    name: seconds
    for seconds, names in {
        0.001: "ms msec millisecond milliseconds",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86_400: "d day days",
        604_800: "w week weeks",
    }.items()
    for name in names.split()
}
_NUMBER_PATTERN = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)"
_COMPONENT_REGEX = re.compile(rf"({_NUMBER_PATTERN})\s*([a-z]+)")
_COMPONENT_LIST_REGEX = re.compile(rf"(?:{_NUMBER_PATTERN}\s*[a-z]+(?:,?\s+)?)+")
# The subset of ISO 8601 that pendulum parses exactly. Years and months have no fixed length, pendulum
# rounds a fraction of a day to minutes, and its components overflow at 32 bits without an error.
_ISO_REGEX = re.compile(r"p(?=.)(?:[0-9]{1,6}(?:\.[0-9])?[wd])?(?:t(?:[0-9]{1,9}(?:\.[0-9]+)?[hms])+)?")
_HMS_REGEX = re.compile(r"([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)")
_MAX_TEXT_LENGTH = 100


def parse_duration(raw_text: str) -> float:
    """Return the seconds in `90`, `1.5s`, `5m`, `2h30m`, `2 hours`, `1:30:00` or `PT5M`."""
    text = raw_text.strip().lower() if len(raw_text) <= _MAX_TEXT_LENGTH else ""
    if re.fullmatch(_NUMBER_PATTERN, text):
        return float(text)
    # Other tools read "M" as months, and `db prune` with that many minutes would be irreversible.
    if text and (match := re.fullmatch(rf"({_NUMBER_PATTERN})\s*M", raw_text.strip())):
        raise InvalidArgument(f"{match[0]!r} is ambiguous; use {match[1]}m for minutes, or days for months")
    if match := _HMS_REGEX.fullmatch(text):
        return int(match[1]) * 3600 + int(match[2]) * 60 + float(match[3])
    if _ISO_REGEX.fullmatch(text):
        import pendulum  # imported lazily to reduce startup time

        with contextlib.suppress(ValueError, OverflowError):
            if isinstance(duration := pendulum.parse(text.upper()), pendulum.Duration):
                return duration.total_seconds()
    components = _COMPONENT_REGEX.findall(text) if _COMPONENT_LIST_REGEX.fullmatch(text) else []
    units = {_SECONDS_BY_UNIT.get(unit) for _, unit in components}
    if not components or None in units or len(units) < len(components):
        raise InvalidArgument(
            f"{raw_text!r:.80} is not a duration; use seconds, or for example 1.5s, 5m, 2h30m, 7d or PT5M"
        )
    return sum(float(number) * _SECONDS_BY_UNIT[unit] for number, unit in components)


def format_duration(seconds: float) -> str:
    """Format `seconds` with the two largest units."""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 59.95:
        return f"{round(seconds, 1):g}s"
    minutes, remaining_seconds = divmod(round(seconds), 60)
    days, hours = divmod(minutes // 60, 24)
    components = [(days, "d"), (hours, "h"), (minutes % 60, "m"), (remaining_seconds, "s")]
    first_index = next(index for index, (count, _) in enumerate(components) if count)
    return "".join(f"{count}{unit}" for count, unit in components[first_index : first_index + 2] if count)
