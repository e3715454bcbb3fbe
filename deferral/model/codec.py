"""The codec for stored values: ASCII JSON, in which {"$": tag, "v": ...} represents a non-JSON type.

The output is ASCII because the databases' text and JSON types reject NUL and lone surrogates.
"""

import _json
import contextlib
import dataclasses
import functools
import json
import sys
import types
import typing
from collections.abc import Callable
from enum import Enum
from typing import Any

from deferral.model import imports, names, stored_names
from deferral.model.adapters import ADAPTERS, get_adapter_tag
from deferral.model.codec_types import SCALAR_CODECS, get_scalar_tag
from deferral.model.errors import InvalidArgument, UnreadableValue, UnstorableValue
from deferral.model.fields import Encoder, RecordKind, encoders, get_fields, get_record_kind
from deferral.model.records import build_record, get_extra_state

KIB = 1024
MIB = 1024 * KIB
MAX_VALUE_SIZE = MIB
MAX_RESULT_SIZE = 16 * MIB
MAX_DEPTH = 100

_COLLECTIONS: dict[str, type] = {"tuple": tuple, "set": set, "frozenset": frozenset}
_JSON_TYPES = (str, int, float, bool, type(None), list, dict)
_SPECIAL_TYPES: dict[str, Any] = {"None": None, "NoneType": type(None), "...": ..., "Union": typing.Union}
_SCALAR_TYPES = frozenset({str, int, float, bool, type(None)})
# `JSONEncoder.encode` creates this object on each call, which costs more than encoding a small value.
_encode_chunks = _json.make_encoder(
    None, repr, _json.encode_basestring_ascii, None, ":", ",", False, False, True
)
# Classes defined inside a test function, which are storable only while a harness is open.
_local_classes: dict[str, type] = {}
# Each class that this process has encoded, and a placeholder for each module that registered an encoder. An
# Engine's services import their modules.
stored_types: set[type] = set()


@dataclasses.dataclass(frozen=True)
class Unreadable:
    """A placeholder for a stored value whose class or encryption key this process lacks."""

    why: str  # stored values contain this field name
    value: Any = dataclasses.field(default=None, hash=False)


class _EncodeError(Exception):
    def __init__(self, reason: str, *, has_path: bool = True) -> None:
        self.reason, self.has_path, self.path = reason, has_path, ""


def register_encoder[T](cls: type[T], *, encode: Callable[[T], Any], decode: Callable[[Any], T]) -> None:
    """Make instances of exactly `cls` storable.

    `encode` returns any storable value, and `decode` rebuilds the instance from it. Call this at the top
    level of a module, so that every process that loads the module has the encoder.
    """
    if not isinstance(cls, type):
        raise InvalidArgument(f"cls must be a class, not {cls!r:.80}")
    if cls in _JSON_TYPES or cls in _COLLECTIONS.values() or get_scalar_tag(cls) is not None:
        raise InvalidArgument(f"cls cannot be {cls.__name__}, whose stored form is fixed; use a subclass")
    for parameter, function in (("encode", encode), ("decode", decode)):
        if not callable(function):
            raise InvalidArgument(f"{parameter} must be callable, not {function!r:.80}")
    encoders[cls] = Encoder(encode, decode)
    stored_types.add(type("EncoderRegistration", (), {"__module__": sys._getframemodulename(1)}))


def to_compact_json(value: Any) -> str:
    """`value` must contain only JSON types."""
    return "".join(_encode_chunks(value, 0))


def encode(value: Any, description: str, max_size: int = MAX_VALUE_SIZE) -> str:
    """Return `value` as JSON, or raise `UnstorableValue` with `description` and the element's path."""
    if type(value) is str and 12 * len(value) + 2 <= max_size:  # a character takes up to 12 bytes
        return _json.encode_basestring_ascii(value)
    encoder = _Encoder(max_size)
    try:
        text = to_compact_json(encoder.pack_value(value, 0))
        if len(text) > max_size:
            raise encoder.build_size_error()
    except _EncodeError as error:
        path = error.path if error.has_path else ""
        raise UnstorableValue(f"cannot store {description}{path:.200}: {error.reason}") from None
    except ValueError as error:  # an integer that exceeds sys.get_int_max_str_digits()
        raise UnstorableValue(f"cannot store {description}: {error}") from None
    return text


def try_encode(value: Any) -> str | None:
    """Return `value` as JSON, or None if it is not storable."""
    try:
        return encode(value, "the value")
    except UnstorableValue, RuntimeError:  # RuntimeError: mutated by another thread
        return None


class _Encoder:
    __slots__ = ("max_size", "remaining_bytes")

    def __init__(self, max_size: int) -> None:
        self.max_size = self.remaining_bytes = max_size

    def build_size_error(self) -> _EncodeError:
        limit = f"{self.max_size // MIB} MiB" if self.max_size >= MIB else f"{self.max_size // KIB} KiB"
        return _EncodeError(
            f"its size is over {limit}; store the data externally and pass a reference", has_path=False
        )

    def pack_value(self, value: Any, depth: int) -> Any:
        cls = type(value)
        # A lower bound on the size, so that an oversized value is rejected without a full traversal.
        self.remaining_bytes -= len(value) + 2 if cls is str or cls is bytes else 2
        if self.remaining_bytes < -1:
            raise self.build_size_error()
        if cls is str or cls is int or value is None or cls is bool or cls is float:
            return value
        if cls is not dict and cls is not list and (tag := get_scalar_tag(cls)) is not None:
            return {"$": tag, "v": SCALAR_CODECS[tag][0](value)}
        if depth >= MAX_DEPTH:
            raise _EncodeError(f"its depth exceeds {MAX_DEPTH} levels, or it contains itself", has_path=False)
        depth += 1
        if cls is dict:
            if "$" not in value and self._is_flat(value):
                return value
            packed = self._pack_items(value.items(), depth)
            if "$" not in value and all(type(key) is str for key in value):
                return dict(zip(value, packed, strict=True))
            return {"$": "dict", "v": [self._pack_items(enumerate(value), depth), packed]}
        if cls is list:
            return self._pack_items(enumerate(value), depth)
        if cls is tuple:
            return {"$": "tuple", "v": self._pack_items(enumerate(value), depth)}
        if cls is set or cls is frozenset:
            # Sorted, so that equal sets have the same encoding in every process.
            return {"$": cls.__name__, "v": sorted(self._pack_items(enumerate(value), depth), key=repr)}
        return self._pack_instance(value, depth)

    def _is_flat(self, mapping: dict[Any, Any]) -> bool:
        """Whether a dict maps strings to JSON scalars, as most arguments do. If so, it is counted."""
        size = 2 * len(mapping)
        for key, item in mapping.items():
            if type(key) is not str or type(item) not in _SCALAR_TYPES:
                return False
            if type(item) is str:
                size += len(item)
        if size > self.remaining_bytes:
            return False
        self.remaining_bytes -= size
        return True

    def _pack_instance(self, value: Any, depth: int) -> dict[str, Any]:
        """Keys: "c" is the class, "v" the content, "s" any other state, and "t" the type arguments."""
        cls: Any = type(value)
        if cls in encoders:
            try:
                content = encoders[cls].encode(value)
            except Exception as error:
                raise _EncodeError(f"the encoder of {cls.__qualname__} raised {error!r:.200}") from None
            return {"$": "registered", "c": _get_stored_type_name(cls), "v": self.pack_value(content, depth)}
        if isinstance(value, Enum):
            class_name = _get_stored_type_name(cls, verify=False)
            return {"$": "enum", "c": class_name, "v": self.pack_value(value.value, depth)}
        if (tag := get_adapter_tag(cls)) is not None:
            try:
                content, *state = ADAPTERS[tag].pack(value)
            except UnstorableValue as error:
                raise _EncodeError(str(error)) from None
            packed = {"$": tag, "v": self.pack_value(content, depth - 1)}
            return packed | {"s": state} if state else packed
        if (kind := get_record_kind(cls)) is not None:
            return self._pack_record(kind, value, depth)
        raise _EncodeError(
            f"{cls.__qualname__} is not a storable type; use JSON values or a dataclass, "
            "or call deferral.register_encoder for it"
        )

    def _pack_record(self, kind: RecordKind, value: Any, depth: int) -> dict[str, Any]:
        cls: Any = type(value)
        if kind == "attrs" and issubclass(cls, (BaseException, *_JSON_TYPES, set, frozenset)):
            raise _EncodeError(
                f"{cls.__qualname__} inherits built-in state that is not in its fields; "
                "call deferral.register_encoder for it"
            )
        origin, type_arguments = _split_generic_model(cls)
        fields = get_fields(value) or {}
        # A dataclass that its module does not export is accepted, since its fields can still be displayed.
        class_name = _get_stored_type_name(origin, verify=kind != "dataclass")
        packed = {"$": kind, "c": class_name, "v": self.pack_value(fields, depth - 1)}
        if state := get_extra_state(kind, value, fields):
            packed["s"] = self.pack_value(state, depth - 1)
        if type_arguments:
            # Optional: without them the model decodes to its generic class, which compares equal.
            with contextlib.suppress(_EncodeError):
                packed["t"] = [self._pack_type(argument, depth) for argument in type_arguments]
        return packed

    def _pack_type(self, annotation: Any, depth: int) -> list[Any]:
        """Return a type argument of a generic model as `[name, *arguments]`."""
        origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
        if origin is typing.Literal:
            return ["Literal", *self._pack_items(enumerate(arguments), depth)]
        if origin is None:
            origin, arguments = _split_generic_model(annotation)
        name = next((name for name, special_type in _SPECIAL_TYPES.items() if special_type is origin), None)
        if name is None and not isinstance(origin, type):
            raise _EncodeError(f"{annotation!r} is not a storable type argument")
        name = name or _get_stored_type_name(origin)
        return [name, *(self._pack_type(argument, depth) for argument in arguments)]

    def _pack_items(self, items: Any, depth: int) -> list[Any]:
        packed = []
        for key, item in items:
            try:
                packed.append(self.pack_value(item, depth))
            except _EncodeError as error:
                error.path = f"[{key!r}]{error.path}"
                raise
        return packed


def _split_generic_model(cls: Any) -> tuple[Any, tuple[Any, ...]]:
    """Return `(Page, (int,))` for the pydantic model `Page[int]`, which no module exports, or `(cls, ())`."""
    metadata = getattr(cls, "__pydantic_generic_metadata__", None)
    return (metadata["origin"], metadata["args"]) if metadata and metadata["origin"] else (cls, ())


def _get_stored_type_name(cls: type, *, verify: bool = True) -> str:
    """With `verify`, also reject a class that its module does not export under its `__qualname__`."""
    default_name = f"{names.normalize_module_name(cls.__module__)}:{cls.__qualname__}"
    name = stored_names.get_builtin_name(cls) or default_name
    import_error = names.get_import_error(cls)
    if import_error is None and verify and (name in _local_classes or _find_class(name) is None):
        import_error = (
            f"{cls.__module__} has no class of that name; assign it to {cls.__name__} at the top level"
        )
    if import_error is not None:
        if not names.open_harnesses:
            raise _EncodeError(f"no other process could load {cls.__name__}: {import_error}")
        _local_classes[name] = cls
    stored_types.add(cls)
    return name


def parse_json(text: str) -> Any:
    """Like `json.loads`, for text that this package wrote, which has no surrounding whitespace."""
    return _PLAIN_DECODER.raw_decode(text)[0]


def decode(text: str, *, lenient: bool = False) -> Any:
    """With `lenient`, a value whose class is not loaded decodes to an `Unreadable` instead of raising."""
    if '"$"' not in text:
        return parse_json(text)
    return (_LENIENT_DECODER if lenient else _STRICT_DECODER).decode(text)


def find_module_names(text: str) -> set[str]:
    """Return the modules that define the classes in `text`."""
    module_names: set[str] = set()

    def add_module_name(packed: dict[str, Any]) -> None:
        if "$" in packed and "c" in packed:
            module_names.add(stored_names.get_type_location(packed["c"])[0])

    if '"c":' in text:
        json.loads(text, object_hook=add_module_name)
    return module_names


def _unpack_value(lenient: bool, packed: dict[str, Any]) -> Any:
    tag = packed.get("$")
    if tag is None:
        return packed
    value = packed["v"]
    if tag in SCALAR_CODECS:
        return SCALAR_CODECS[tag][1](value)
    if tag in _COLLECTIONS:
        return _COLLECTIONS[tag](value)
    if tag == "dict":
        return dict(zip(*value, strict=True))
    try:
        return _unpack_instance(tag, packed)
    except UnreadableValue as error:
        if not lenient:
            raise
        if tag == "pydantic":
            value = packed.get("s", {}).get("extra", {}) | value
        return Unreadable(str(error), value)


def _unpack_instance(tag: str, packed: dict[str, Any]) -> Any:
    try:
        if tag in ADAPTERS:
            return ADAPTERS[tag].unpack(packed["v"], *packed.get("s", ()))
        return _build_instance(tag, packed)
    except UnreadableValue:
        raise
    except Exception as error:  # a missing library, a class that has changed, or a registered decoder
        description = f"{tag} {packed.get('c', 'value')}"
        raise UnreadableValue(f"cannot rebuild the {description}: {type(error).__name__}: {error}") from error


def _build_instance(tag: str, packed: dict[str, Any]) -> Any:
    name, value = packed["c"], packed["v"]
    cls = _find_class(name)
    if tag == "registered":
        if cls is None or cls not in encoders:
            raise UnreadableValue(
                f"no encoder for {name} is registered in this process; "
                "call register_encoder at the top level of a module that it loads"
            )
        return encoders[cls].decode(value)
    if cls is not None and tag == "enum" and issubclass(cls, Enum):
        return cls(value)
    if cls is None or (kind := get_record_kind(cls)) is None or kind != tag:
        raise UnreadableValue(f"the {tag} {name} is not loaded in this process; import its module")
    if "t" in packed:
        with contextlib.suppress(UnreadableValue):  # the unparametrized class compares as equal
            cls = _unpack_type(name, *packed["t"])
    return build_record(kind, cls, value, packed.get("s", {}))


def _unpack_type(name: str, *packed_arguments: Any) -> Any:
    if name == "Literal":
        return typing.Literal[packed_arguments]
    origin: Any = _SPECIAL_TYPES[name] if name in _SPECIAL_TYPES else _find_class(name)
    if origin is None and name != "None":
        raise UnreadableValue(f"the type argument {name} is not loaded in this process")
    arguments = tuple(_unpack_type(*argument) for argument in packed_arguments)
    if not arguments:
        return origin
    if origin is typing.Union or get_record_kind(origin) == "pydantic":
        return origin[arguments[0] if len(arguments) == 1 else arguments]
    return types.GenericAlias(origin, arguments)


def _find_class(name: str) -> type | None:
    """Return the class with the stored name `name`, or None if it cannot be loaded."""
    module_name, qualified_name = stored_names.get_type_location(name)
    load_module = names.get_loaded_module if stored_names.is_unknown_builtin(name) else imports.load_module
    cls: Any = load_module(module_name)
    for part in qualified_name.split("."):
        # vars(), since a module's __getattr__ may import.
        cls = vars(cls).get(part) if hasattr(cls, "__dict__") else None
    cls = _local_classes.get(name, cls)
    return cls if isinstance(cls, type) else None


_PLAIN_DECODER = json.JSONDecoder()
_STRICT_DECODER = json.JSONDecoder(object_hook=functools.partial(_unpack_value, False))
_LENIENT_DECODER = json.JSONDecoder(object_hook=functools.partial(_unpack_value, True))
