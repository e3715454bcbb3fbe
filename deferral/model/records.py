"""Rebuilds dataclasses, named tuples, attrs classes and pydantic models from their stored fields.

No constructor, validator or post-init hook runs, because a field conversion would be applied twice. A field
that was added to the class after the value was stored is set to its default.
"""

import dataclasses
import functools
import inspect
from typing import Any

from deferral.model.errors import UnreadableValue
from deferral.model.fields import SECRET_FIELD, RecordKind

_ATTRS_HASH_CACHE = "_attrs_cached_hash"


def get_extra_state(kind: RecordKind, value: Any, fields: dict[str, Any]) -> dict[str, Any]:
    """Return the state of `value` that is not in `fields`, as keyword arguments for `build_record`."""
    state: dict[str, Any] = {}
    if kind == "pydantic":
        state["extra"] = value.model_extra
        state["private"] = value.__pydantic_private__
        state["unset"] = [name for name in fields if name not in value.model_fields_set]
    elif kind == "attrs":
        state["attributes"] = {
            name: item
            for name, item in getattr(value, "__dict__", {}).items()
            if name not in fields
            and name not in (_ATTRS_HASH_CACHE, "__orig_class__")
            and not isinstance(inspect.getattr_static(type(value), name, None), functools.cached_property)
        }
    return {name: item for name, item in state.items() if item}


def build_record(kind: RecordKind, cls: Any, values: dict[str, Any], extra_state: dict[str, Any]) -> Any:
    return _BUILDERS[kind](cls, values, **extra_state)


def _make_missing_field_error(cls: type, name: str) -> UnreadableValue:
    return UnreadableValue(f"the stored {cls.__name__} has no field {name}; define a default for it")


def _build_dataclass(cls: Any, values: dict[str, Any]) -> Any:
    instance = object.__new__(cls)
    for field in dataclasses.fields(cls):
        if field.name in values:
            value = values[field.name]
        elif field.default_factory is not dataclasses.MISSING:
            value = field.default_factory()
        elif field.default is not dataclasses.MISSING:
            value = field.default
        elif field.init:
            raise _make_missing_field_error(cls, field.name)
        else:
            continue
        object.__setattr__(instance, field.name, value)
    return instance


def _build_named_tuple(cls: Any, values: dict[str, Any]) -> Any:
    values = cls._field_defaults | values
    for name in cls._fields:
        if name not in values:
            raise _make_missing_field_error(cls, name)
    return tuple.__new__(cls, [values[name] for name in cls._fields])


def _build_attrs(cls: Any, values: dict[str, Any], attributes: dict[str, Any] | None = None) -> Any:
    import attr

    instance = object.__new__(cls)
    for field in cls.__attrs_attrs__:
        if field.name in values:
            object.__setattr__(instance, field.name, values[field.name])
        elif field.default is not attr.NOTHING:
            object.__setattr__(instance, field.name, _get_attrs_default(instance, field))
        elif field.init:
            raise _make_missing_field_error(cls, field.name)
    if attributes and hasattr(instance, "__dict__"):
        vars(instance).update(attributes)
    # With cache_hash=True, __hash__ reads an attribute that only __init__ sets.
    if _ATTRS_HASH_CACHE in getattr(getattr(cls.__hash__, "__code__", None), "co_names", ()):
        object.__setattr__(instance, _ATTRS_HASH_CACHE, None)
    return instance


def _get_attrs_default(instance: Any, field: Any) -> Any:
    import attr

    value, converter = field.default, field.converter
    if type(value) is attr.Factory:
        value = value.factory(instance) if value.takes_self else value.factory()
    if hasattr(converter, "takes_field"):  # an attrs.Converter
        arguments = [instance] * converter.takes_self + [field] * converter.takes_field
        return converter.converter(value, *arguments)
    return value if converter is None else converter(value)


def _build_pydantic(
    cls: Any,
    values: dict[str, Any],
    extra: dict[str, Any] | None = None,
    private: dict[str, Any] | None = None,
    unset: list[str] | None = None,
) -> Any:
    # Not model_construct, which runs model_post_init and prefers one field's alias to another's name.
    from pydantic_core import PydanticUndefined

    fields: dict[str, Any] = {}
    for name, field in cls.model_fields.items():
        if name in values:
            fields[name] = values[name]
        elif field.is_required():
            raise _make_missing_field_error(cls, name)
        elif getattr(field, "default_factory_takes_validated_data", False):
            fields[name] = field.default_factory(fields)
        else:
            fields[name] = field.get_default(call_default_factory=True)
    private = private or {}
    for name, attribute in cls.__private_attributes__.items():
        if name in private:
            continue
        if getattr(attribute, "default_factory_takes_validated_data", False):
            private[name] = attribute.default_factory(fields | private)
        elif attribute.default_factory is not None:
            private[name] = attribute.default_factory()
        elif attribute.default is not PydanticUndefined:
            private[name] = attribute.get_default()
    extra = extra or ({} if cls.model_config.get("extra") == "allow" else None)
    fields_set = (fields.keys() & values.keys()).difference(unset or ()).union(extra or ())
    instance = object.__new__(cls)
    object.__setattr__(instance, "__dict__", fields)
    object.__setattr__(instance, "__pydantic_fields_set__", fields_set)
    if not cls.__pydantic_root_model__:
        object.__setattr__(instance, "__pydantic_extra__", extra)
        object.__setattr__(instance, "__pydantic_private__", private if cls.__private_attributes__ else None)
    return instance


def _build_secret(cls: Any, values: dict[str, Any]) -> Any:
    instance = object.__new__(cls)
    instance._secret_value = values[SECRET_FIELD]
    return instance


_BUILDERS: dict[RecordKind, Any] = {
    "dataclass": _build_dataclass,
    "namedtuple": _build_named_tuple,
    "attrs": _build_attrs,
    "pydantic": _build_pydantic,
    "secret": _build_secret,
}
