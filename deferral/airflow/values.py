"""Serializes Airflow values that the codec does not support. Deserialization imports no user module."""

import contextlib
import functools
import inspect
from dataclasses import dataclass
from enum import Enum
from types import FunctionType
from typing import Any

from airflow.sdk import BaseNotifier, serde

from deferral.model import codec, names
from deferral.model.errors import UnreadableValue, UnstorableValue

_SERDE_CLASS_KEYS = ("__classname__", "__type")
# Airflow's `log` properties cache their logger in these attributes, and create it again when it is None.
LOGGER_CACHE_NAMES = frozenset({"_log", "_cached_logger"})


@dataclass(frozen=True)
class ObjectReference:
    """A reference to a function or class, by module and qualified name."""

    module: str
    path: str


@dataclass(frozen=True)
class SerializedObject:
    """The output of Airflow's serializer for one object."""

    data: Any


@dataclass(frozen=True)
class SerializedPartial:
    """A `functools.partial`."""

    function: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


@dataclass(frozen=True)
class SerializedNotifier:
    """A notifier's class and attributes. Airflow does not record the arguments of its constructor."""

    notifier_class: ObjectReference
    attributes: dict[str, Any]


class SerializedResult:
    """A result or XCom. The codec decodes it to the original value, so clients and operators never see it."""

    def __init__(self, value: Any) -> None:
        self.value = value


def serialize_result(value: Any) -> Any:
    """An unsupported value is returned unchanged, so that the codec rejects it as it does for any task."""
    if not is_storable(value):
        with contextlib.suppress(UnstorableValue):
            if is_storable(result := SerializedResult(serialize_value(value, "the result"))):
                return result
    return value


def serialize_value(value: Any, description: str, depth: int = 0) -> Any:
    """Return a copy that the codec can store. Unsupported values are unchanged, so the codec rejects them."""
    if isinstance(value, str) and not isinstance(value, Enum):
        return str.__str__(value)  # aiohttp's header names are instances of a str subclass.
    if type(value) in (int, float, bool, type(None)):
        return value
    if depth > codec.MAX_DEPTH:
        raise UnstorableValue(
            f"cannot store {description:.200}: it is nested over {codec.MAX_DEPTH} levels deep, "
            "or contains itself"
        )
    if type(value) not in (dict, list, tuple) and is_storable(value):
        return value
    if isinstance(value, dict):
        return {
            serialize_value(key, description): serialize_value(item, f"{description}[{key!r}]", depth + 1)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        items = [
            serialize_value(item, f"{description}[{index}]", depth + 1) for index, item in enumerate(value)
        ]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, FunctionType | type):
        return _build_reference(value, description)
    if isinstance(value, functools.partial):
        return SerializedPartial(
            *serialize_value((value.func, value.args, value.keywords), description, depth + 1)
        )
    if isinstance(value, BaseNotifier):
        attributes = serialize_value(_get_notifier_attributes(value), description, depth + 1)
        return SerializedNotifier(_build_reference(type(value), description), attributes)
    if isinstance(value, int | float) and not isinstance(
        value, Enum
    ):  # Airflow's JSON drops the subclass too.
        return int(value) if isinstance(value, int) else float(value)
    try:
        serialized_object = SerializedObject(serde.serialize(value))
    except TypeError:
        return value
    codec.stored_types.add(type(value))  # Makes an Engine's services load its module.
    return serialized_object


def _get_notifier_attributes(notifier: Any) -> dict[str, Any]:
    return {
        name: value
        for name, value in vars(notifier).items()
        if name not in LOGGER_CACHE_NAMES
        and not isinstance(inspect.getattr_static(type(notifier), name, None), functools.cached_property)
    }


def is_storable(value: Any) -> bool:
    try:
        codec.encode(value, "the value", codec.MAX_RESULT_SIZE)
    except UnstorableValue:
        return False
    return True


def deserialize_value(value: Any) -> Any:
    match value:
        case dict() if type(value) is dict:
            return {deserialize_value(key): deserialize_value(item) for key, item in value.items()}
        case list() | tuple() if type(value) in (list, tuple):
            return type(value)(map(deserialize_value, value))
        case ObjectReference():
            return _require_loaded_object(value.module, value.path)
        case SerializedObject():
            _require_loaded_classes(value.data)
            return serde.deserialize(value.data)
        case SerializedPartial():
            function, args, kwargs = deserialize_value((value.function, value.args, value.kwargs))
            return functools.partial(function, *args, **kwargs)
        case SerializedNotifier():
            notifier = object.__new__(deserialize_value(value.notifier_class))
            vars(notifier).update(deserialize_value(value.attributes))
            return notifier
    return value


def find_loaded_object(module: str, path: str) -> Any:
    target: Any = names.get_loaded_module(module)
    for part in path.split("."):
        # getattr is avoided because a module's __getattr__ may import.
        target = getattr(target, "__dict__", {}).get(part)
    return target


def _build_reference(value: Any, description: str) -> ObjectReference:
    reference = ObjectReference(names.normalize_module_name(value.__module__), value.__qualname__)
    reason = names.get_import_error(value)
    if reason is None and find_loaded_object(reference.module, reference.path) is not value:
        reason = "it is not bound to its name in its module; define it there with `def`"
    if reason is not None:
        raise UnstorableValue(
            f"cannot store {description}: no other process could load {value.__name__}: {reason}"
        )
    codec.stored_types.add(value)  # Makes an Engine's services load its module.
    return reference


def _require_loaded_object(module: str, path: str) -> Any:
    target = find_loaded_object(module, path)
    if target is None:
        raise UnreadableValue(f"{module}.{path} is not loaded in this process; pass its module with --app")
    return target


def _require_loaded_classes(data: Any) -> None:
    """Raise unless every class named in `data` is loaded, because Airflow's deserializer would import it.

    The library types that it has its own deserializers for, such as `pandas.DataFrame`, are exempt.
    """
    if isinstance(data, dict):
        for key in _SERDE_CLASS_KEYS:
            module, _, name = str(data.get(key, "")).rpartition(".")
            if module and data[key] not in serde._deserializers:
                # Like the codec, this accepts any loaded class, not only those in Airflow's configuration.
                _require_loaded_object(module, name)
                serde._extra_allowed.add(data[key])
        data = list(data.values())
    if isinstance(data, list | tuple | set | frozenset):
        for item in data:
            _require_loaded_classes(item)


codec.register_encoder(SerializedResult, encode=lambda result: result.value, decode=deserialize_value)
