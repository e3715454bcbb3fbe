"""The stored form of a time zone. A named zone is stored by name, which preserves its DST rules."""

import datetime as dt
import os
from typing import Any
from zoneinfo import ZoneInfo


def pack_zone(value: dt.datetime | dt.time) -> list[Any]:
    """Return `[None]`, `[offset]`, `[name]` or `[name, library, offset]`. The offset is in seconds."""
    zone = value.tzinfo
    if zone is None:
        return [None]
    if name := getattr(zone, "key", None):
        return [name]
    utc_offset = value.utcoffset()
    offset = None if utc_offset is None else utc_offset.total_seconds()
    library = type(zone).__module__.partition(".")[0]
    if library == "pytz":
        name = getattr(zone, "zone", None)
    elif library == "dateutil":
        name = _get_dateutil_name(zone)
    return [offset] if name in (None, "UTC") else [name, library, offset]


def _get_dateutil_name(zone: dt.tzinfo) -> str | None:
    """dateutil records only the file that it read. That may be a link, such as /etc/localtime."""
    path = getattr(zone, "_filename", "")
    if os.path.isabs(path) and "/zoneinfo/" not in path:
        path = os.path.realpath(path)
    name = path.rpartition("/zoneinfo/")[2]
    try:
        return ZoneInfo(name).key
    except ValueError, LookupError, OSError:
        return None


def unpack_zone(zone: str | float | None, library: str | None = None, _offset: float | None = None) -> Any:
    """Return a zone from `library`, or from `zoneinfo` if `library` is not installed."""
    if not isinstance(zone, str):
        return None if zone is None else dt.timezone(dt.timedelta(seconds=zone))
    standard_zone = ZoneInfo(zone)  # also rejects a file path, which dateutil would open
    try:
        if library == "pytz":
            import pytz

            return pytz.timezone(zone)
        if library == "dateutil":
            import dateutil.tz

            return dateutil.tz.gettz(zone) or standard_zone
    except ImportError:
        pass
    return standard_zone


def attach_zone(local_time: dt.datetime, packed_zone: list[Any]) -> dt.datetime:
    """Return the naive `local_time` in the zone `packed_zone`, at the same instant as the stored value."""
    zone = unpack_zone(*packed_zone)
    if len(packed_zone) == 1:
        return local_time.replace(tzinfo=zone)
    offset = dt.timedelta(seconds=packed_zone[2])
    if hasattr(zone, "_tzinfos"):
        # pytz has one tzinfo per offset and ignores `fold`. After arithmetic, any date can have any of them.
        candidates = [local_time.replace(tzinfo=variant) for variant in zone._tzinfos.values()]
        if dt.MINYEAR < local_time.year < dt.MAXYEAR:  # localize() overflows at the bounds
            candidates[:0] = [zone.localize(local_time, is_dst) for is_dst in (False, True)]
    else:
        folds = (local_time.fold, 1 - local_time.fold)
        candidates = [local_time.replace(tzinfo=zone, fold=fold) for fold in folds]
    matches = (candidate for candidate in candidates if candidate.utcoffset() == offset)
    return next(matches, local_time.replace(tzinfo=dt.timezone(offset)))
