"""Field access for record types, without importing pydantic or attrs."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

type RecordKind = Literal["dataclass", "namedtuple", "pydantic", "attrs", "secret"]

# `is_secret_name` matches this name, so a pydantic secret is masked even if pydantic is not installed.
SECRET_FIELD = "secret_value"


class Encoder(NamedTuple):
    encode: Callable[[Any], Any]
    decode: Callable[[Any], Any]


# Populated by `codec.register_encoder`.
encoders: dict[type, Encoder] = {}


@functools.lru_cache(4096)
def get_record_kind(cls: type) -> RecordKind | None:
    if dataclasses.is_dataclass(cls):
        return "dataclass"
    if issubclass(cls, tuple):
        return "namedtuple" if hasattr(cls, "_fields") and hasattr(cls, "_field_defaults") else None
    if hasattr(cls, "__attrs_attrs__"):
        return "attrs"
    base_names = {(base.__module__, base.__name__) for base in cls.__mro__}
    if ("pydantic.main", "BaseModel") in base_names:
        return "pydantic"
    return "secret" if ("pydantic.types", "_SecretBase") in base_names else None


def get_fields(value: Any) -> dict[str, Any] | None:
    """Return the declared fields that are set, or None if `value` is not a record."""
    cls: Any = type(value)
    match get_record_kind(cls):
        case "dataclass":
            field_names = [field.name for field in dataclasses.fields(cls)]
        case "attrs":
            field_names = [field.name for field in cls.__attrs_attrs__]
        case "namedtuple":
            return dict(zip(cls._fields, tuple.__iter__(value), strict=False))
        case "pydantic":
            # Not getattr, which warns for a deprecated field.
            return {name: vars(value)[name] for name in cls.model_fields if name in vars(value)}
        case "secret":
            return {SECRET_FIELD: value.get_secret_value()}
        case None:
            return None
    return {name: getattr(value, name) for name in field_names if hasattr(value, name)}


def get_content(value: Any) -> Any:
    """Return the display form of `value`: its registered encoding, its fields, or `value` itself."""
    cls: type = type(value)
    if cls in encoders:
        return encoders[cls].encode(value)
    fields = get_fields(value)
    if fields is None:
        return value
    return (value.model_extra or {}) | fields if get_record_kind(cls) == "pydantic" else fields
