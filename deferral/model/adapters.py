"""Stored forms of a fixed set of library types: numpy, pandas, pydantic and the standard library.

A library is imported only to decode one of its values. A tag selects code in this file, never a module.
"""

import builtins
import collections
import functools
import importlib
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from deferral.model.errors import UnreadableValue, UnstorableValue
from deferral.model.fields import SECRET_FIELD
from deferral.model.zones import pack_zone, unpack_zone


class Adapter(NamedTuple):
    """`pack` returns the arguments of `unpack`. The first is displayed if the library is not installed."""

    package: str
    class_names: str  # separated by spaces
    pack: Callable[[Any], tuple[Any, ...]]
    unpack: Callable[..., Any]


def _get_class(tag: str, class_name: str) -> Any:
    if class_name not in ADAPTERS[tag].class_names.split():
        raise UnreadableValue(f"{class_name!r:.80} is not a stored {tag} type")
    return getattr(importlib.import_module(ADAPTERS[tag].package), class_name)


def _pack_with_class_name(value: Any) -> tuple[str, str]:
    return str(value), type(value).__name__


_DEFAULT_FACTORIES: dict[str | None, Any] = {None: None} | {
    cls.__name__: cls
    for cls in (
        *(bool, int, float, str, bytes, list, tuple, dict, set, frozenset, Decimal),
        *(collections.Counter, collections.OrderedDict, collections.defaultdict, collections.deque),
    )
}


def _pack_defaultdict(value: collections.defaultdict[Any, Any]) -> tuple[Any, ...]:
    for name, factory in _DEFAULT_FACTORIES.items():
        if value.default_factory is factory:
            return dict(value), name
    raise UnstorableValue(
        "the default_factory of a defaultdict must be a built-in type such as list or int, "
        f"not {value.default_factory!r:.80}; convert the value with dict()"
    )


def _unpack_frozendict(items: dict[Any, Any]) -> Any:
    if (cls := getattr(builtins, "frozendict", None)) is None:
        raise UnreadableValue("reading a frozendict requires Python 3.15 or newer")
    return cls(items)


def _pack_numpy(value: Any) -> tuple[Any, ...]:
    class_name = type(value).__name__
    if class_name == "datetime64":
        return str(value), class_name, value.dtype.name
    if class_name == "timedelta64":
        return int(value.view("int64")), class_name, value.dtype.name
    if class_name == "longdouble":  # more precise than a float
        return str(value), class_name
    # item() would strip trailing NULs.
    if isinstance(value, str):
        return str.__str__(value), class_name
    return (bytes(value) if isinstance(value, bytes) else value.item()), class_name


def _unpack_numpy(value: Any, class_name: str, dtype: str | None = None) -> Any:
    import numpy

    cls = _get_class("numpy", class_name)
    return cls(value) if dtype is None else cls(value, numpy.datetime_data(dtype))


def _pack_timestamp(value: Any) -> tuple[Any, ...]:
    return f"{value.asm8}{'' if value.tzinfo is None else 'Z'}", value.unit, pack_zone(value)


def _unpack_timestamp(text: str, unit: Any, packed_zone: list[Any]) -> Any:
    import numpy
    import pandas

    naive_timestamp = pandas.Timestamp(numpy.datetime64(text.removesuffix("Z"), unit))
    zone = unpack_zone(*packed_zone)
    return naive_timestamp if zone is None else naive_timestamp.tz_localize("UTC").tz_convert(zone)


def _unpack_timedelta(unit_count: int, unit: Any) -> Any:
    import numpy
    import pandas

    return pandas.Timedelta(numpy.timedelta64(unit_count, unit))


def _unpack_missing(text: str) -> Any:
    import pandas

    return pandas.NaT if text == "NaT" else pandas.NA


def _build_instance(tag: str, value: Any, class_name: str) -> Any:
    return _get_class(tag, class_name)(value)


ADAPTERS: dict[str, Adapter] = {
    "counter": Adapter("collections", "Counter", lambda value: (dict(value),), collections.Counter),
    "ordered_dict": Adapter(
        "collections", "OrderedDict", lambda value: (dict(value),), collections.OrderedDict
    ),
    "defaultdict": Adapter(
        "collections",
        "defaultdict",
        _pack_defaultdict,
        lambda items, factory: collections.defaultdict(_DEFAULT_FACTORIES[factory], items),
    ),
    "deque": Adapter("collections", "deque", lambda value: (list(value), value.maxlen), collections.deque),
    "frozendict": Adapter("builtins", "frozendict", lambda value: (dict(value),), _unpack_frozendict),
    "complex": Adapter("builtins", "complex", lambda value: (value.real, value.imag), complex),
    "fraction": Adapter("fractions", "Fraction", lambda value: value.as_integer_ratio(), Fraction),
    "pattern": Adapter("re", "Pattern", lambda value: (value.pattern, value.flags), re.compile),
    "ip": Adapter(
        "ipaddress",
        "IPv4Address IPv6Address IPv4Network IPv6Network IPv4Interface IPv6Interface",
        _pack_with_class_name,
        functools.partial(_build_instance, "ip"),
    ),
    "numpy": Adapter(
        "numpy",
        "bool bool_ int8 int16 int32 int64 intc longlong uint8 uint16 uint32 uint64 uintc ulonglong "
        "float16 float32 float64 longdouble complex64 complex128 str_ bytes_ datetime64 timedelta64",
        _pack_numpy,
        _unpack_numpy,
    ),
    "pandas_timestamp": Adapter("pandas", "Timestamp", _pack_timestamp, _unpack_timestamp),
    "pandas_timedelta": Adapter(
        "pandas", "Timedelta", lambda value: (int(value.asm8.view("int64")), value.unit), _unpack_timedelta
    ),
    "pandas_missing": Adapter("pandas", "NaTType NAType", lambda value: (str(value),), _unpack_missing),
    "pydantic_url": Adapter(
        "pydantic",
        "AnyUrl AnyHttpUrl HttpUrl AnyWebsocketUrl WebsocketUrl FileUrl FtpUrl PostgresDsn CockroachDsn "
        "AmqpDsn RedisDsn MongoDsn KafkaDsn NatsDsn MySQLDsn MariaDBDsn ClickHouseDsn SnowflakeDsn",
        _pack_with_class_name,
        functools.partial(_build_instance, "pydantic_url"),
    ),
    "pydantic_core_url": Adapter(
        "pydantic_core",
        "Url MultiHostUrl",
        _pack_with_class_name,
        functools.partial(_build_instance, "pydantic_core_url"),
    ),
    "pydantic_secret": Adapter(
        "pydantic",
        "Secret SecretStr SecretBytes",
        lambda value: ({SECRET_FIELD: value.get_secret_value()}, type(value).__name__),
        lambda fields, class_name: _build_instance("pydantic_secret", fields[SECRET_FIELD], class_name),
    ),
    "pydantic_byte_size": Adapter(
        "pydantic",
        "ByteSize",
        lambda value: (int(value),),
        lambda size: _build_instance("pydantic_byte_size", size, "ByteSize"),
    ),
    "pydantic_name_email": Adapter(
        "pydantic",
        "NameEmail",
        lambda value: ({"name": value.name, "email": value.email},),
        lambda fields: _get_class("pydantic_name_email", "NameEmail")(fields["name"], fields["email"]),
    ),
}

# Keyed by package and class name, so that identifying a value imports no library.
_TAGS = {
    (adapter.package, class_name): tag
    for tag, adapter in ADAPTERS.items()
    for class_name in adapter.class_names.split()
}


def get_adapter_tag(cls: type) -> str | None:
    return _TAGS.get((cls.__module__.partition(".")[0], cls.__name__))
