"""Stored forms of the scalar types that JSON lacks."""

import base64
import datetime as dt
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any
from uuid import UUID

from deferral.model.zones import attach_zone, pack_zone, unpack_zone


def _pack_time(value: dt.datetime | dt.time) -> list[Any]:
    """Return the local time fields, the fold and the zone."""
    fields = _pack_date(value) if isinstance(value, dt.datetime) else []
    fields += [value.hour, value.minute, value.second, value.microsecond]
    return [fields, value.fold, *pack_zone(value)]


def _unpack_datetime(parts: list[Any]) -> dt.datetime:
    fields, fold, *zone = parts
    return attach_zone(dt.datetime(*fields, fold=fold), zone)


def _import_pendulum() -> Any:
    import pendulum  # deferred, because the import takes 35 ms and most programs do not need it

    return pendulum


def _unpack_pendulum_zone(zone: str | float | None) -> Any:
    return None if zone is None else _import_pendulum().timezone(zone if isinstance(zone, str) else int(zone))


def _unpack_pendulum_datetime(parts: list[Any]) -> Any:
    fields, fold, zone, *foreign_zone = parts
    if not foreign_zone:
        return _import_pendulum().DateTime(*fields, fold=fold, tzinfo=_unpack_pendulum_zone(zone))
    value = _unpack_datetime(parts)
    return _import_pendulum().DateTime(*fields, fold=value.fold, tzinfo=value.tzinfo)


def _unpack_pendulum_time(parts: list[Any]) -> Any:
    return _import_pendulum().Time(*parts[0], fold=parts[1], tzinfo=_unpack_pendulum_zone(parts[2]))


def _pack_duration(value: Any) -> list[int]:
    days = value.weeks * 7 + value.remaining_days
    return [value.years, value.months, days, value.seconds, value.microseconds]


def _unpack_duration(parts: list[int]) -> Any:
    field_names = ("years", "months", "days", "seconds", "microseconds")
    return _import_pendulum().Duration(**dict(zip(field_names, parts, strict=True)))


def _pack_date(value: dt.date) -> list[int]:
    return [value.year, value.month, value.day]


# tag: (pack, unpack)
SCALAR_CODECS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "datetime": (_pack_time, _unpack_datetime),
    "time": (_pack_time, lambda value: dt.time(*value[0], fold=value[1], tzinfo=unpack_zone(*value[2:]))),  # type: ignore[misc]
    "date": (_pack_date, lambda value: dt.date(*value)),
    "timedelta": (
        lambda value: [value.days, value.seconds, value.microseconds],
        lambda value: dt.timedelta(*value),
    ),
    "decimal": (str, Decimal),
    "uuid": (str, UUID),
    "bytes": (lambda value: base64.b64encode(value).decode(), base64.b64decode),
    "bytearray": (
        lambda value: base64.b64encode(value).decode(),
        lambda value: bytearray(base64.b64decode(value)),
    ),
    "path": (str, Path),
    "posix_path": (str, PurePosixPath),
    "windows_path": (str, PureWindowsPath),
    "pendulum_datetime": (_pack_time, _unpack_pendulum_datetime),
    "pendulum_time": (_pack_time, _unpack_pendulum_time),
    "pendulum_date": (_pack_date, lambda value: _import_pendulum().Date(*value)),
    "pendulum_duration": (_pack_duration, _unpack_duration),
}

# Keyed by package and class name: a subclass would lose its type, and pendulum need not be imported.
_TAGS = {
    ("datetime", "datetime"): "datetime",
    ("freezegun", "FakeDatetime"): "datetime",
    ("datetime", "date"): "date",
    ("freezegun", "FakeDate"): "date",
    ("datetime", "time"): "time",
    ("datetime", "timedelta"): "timedelta",
    ("decimal", "Decimal"): "decimal",
    ("uuid", "UUID"): "uuid",
    ("builtins", "bytes"): "bytes",
    ("builtins", "bytearray"): "bytearray",
    ("pathlib", "PosixPath"): "path",
    ("pathlib", "PurePosixPath"): "posix_path",
    ("pathlib", "PureWindowsPath"): "windows_path",
    ("pendulum", "DateTime"): "pendulum_datetime",
    ("pendulum", "Time"): "pendulum_time",
    ("pendulum", "Date"): "pendulum_date",
    ("pendulum", "Duration"): "pendulum_duration",
}


def get_scalar_tag(cls: type) -> str | None:
    return _TAGS.get((cls.__module__.partition(".")[0], cls.__name__))
