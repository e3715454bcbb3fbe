"""Converts command-line text and JSON values to the types of a constructor's annotations."""

import contextlib
import dataclasses
import types
import typing
import warnings
from collections import abc
from decimal import Decimal
from enum import Enum
from typing import Any, NoReturn

from deferral.cli import json_input, signatures
from deferral.cli.annotations import UnresolvedAnnotation, unwrap_alias
from deferral.cli.scalars import PARSE_ERRORS, find_scalar_parser
from deferral.model.errors import InvalidArgument, format_suggestion
from deferral.model.secret_patterns import is_secret_name

_SET_TYPES = (set, abc.Set, abc.MutableSet)
_LIST_TYPES = (list, abc.Sequence, abc.MutableSequence, abc.Collection, abc.Iterable)
_COLLECTION_FACTORIES: dict[Any, Any] = {tuple: tuple, frozenset: frozenset}
_COLLECTION_FACTORIES |= dict.fromkeys(_SET_TYPES, set) | dict.fromkeys(_LIST_TYPES, list)
_MAPPING_TYPES = (dict, abc.Mapping, abc.MutableMapping)
_CONTAINER_TYPES = (*_COLLECTION_FACTORIES, *_MAPPING_TYPES)


class RawArgument(str):
    """Unparsed command-line text. Unlike a JSON string, it can represent a value of any type."""


def convert_arguments(cls: type, arguments: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Validate and convert the keyword arguments of `cls`. `prefix` qualifies names in errors."""
    signature = signatures.get_constructor_signature(cls)
    for name in arguments:
        if name not in signature.parameters and not signature.accepts_other_names:
            suggestion = format_suggestion(name.strip().lower(), signature.parameters)
            hint = suggestion or f"; its parameters are {', '.join(signature.parameters)}"
            raise InvalidArgument(f"{cls.__name__} has no argument {name!r:.80}{hint}")
    if missing_names := [prefix + name for name in signature.required_names if name not in arguments]:
        raise InvalidArgument(f"{cls.__name__} requires a value for {', '.join(missing_names)}")
    return {name: _convert_argument(cls, name, value, prefix + name) for name, value in arguments.items()}


def _convert_argument(cls: type, name: str, value: Any, qualified_name: str) -> Any:
    try:
        return convert_value(value, signatures.get_parameter_type(cls, name), qualified_name)
    except UnresolvedAnnotation as error:
        message = f"cannot evaluate the annotation of {qualified_name}: {error}"
    if isinstance(value, RawArgument):
        raise InvalidArgument(f"{message}; fix the annotation, or pass the value as {name}:=JSON")
    warnings.warn(f"{message}; the JSON value is passed without conversion", stacklevel=1)
    return _convert_untyped(value, qualified_name)


def convert_value(value: Any, annotation: Any, name: str) -> Any:
    """Convert `value`, a `RawArgument` or a decoded JSON value. `name` identifies it in errors."""
    annotation = unwrap_alias(annotation)
    target_type, type_arguments = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if target_type in (typing.Union, types.UnionType):
        return _convert_union(value, list(map(unwrap_alias, type_arguments)), name)
    if target_type is typing.Literal:
        return _convert_choice(value, [(str(choice), choice) for choice in type_arguments], name)
    if target_type in _COLLECTION_FACTORIES:
        return _convert_collection(value, target_type, type_arguments, name)
    if target_type in _MAPPING_TYPES:
        key_type, item_type = type_arguments or (Any, Any)
        return {
            convert_value(key, key_type, f"a key of {name}"): convert_value(item, item_type, f"{name}.{key}")
            for key, item in _parse_container(value, dict, name).items()
        }
    if not isinstance(target_type, type):
        return _convert_untyped(value, name)
    if issubclass(target_type, Enum):
        choices_by_value = [(str(member.value), member) for member in target_type]
        return _convert_choice(value, [*choices_by_value, *target_type.__members__.items()], name)
    if dataclasses.is_dataclass(target_type):
        return target_type(**convert_arguments(target_type, _parse_container(value, dict, name), f"{name}."))
    if (parser := find_scalar_parser(target_type)) is None:
        return _convert_untyped(value, name)
    if isinstance(value, str | int | Decimal) and (target_type is bool or not isinstance(value, bool)):
        with contextlib.suppress(*PARSE_ERRORS):
            return parser.parse(target_type, str.__str__(value) if isinstance(value, str) else str(value))
    _reject_value(name, parser.description, value)


def _reject_value(name: str, expected: str, value: Any) -> NoReturn:
    suffix = "" if is_secret_name(name) else f", not {json_input.format_masked_json(value):.200}"
    raise InvalidArgument(f"{name} must be {expected}{suffix}")


def _convert_untyped(value: Any, name: str) -> Any:
    """Decode a `RawArgument` as JSON if possible. Text that would not round-trip (1.10, 007) stays `str`."""
    if isinstance(value, RawArgument):
        if _is_json_container(value):
            return _convert_untyped(_parse_container(value, object, name), name)
        with contextlib.suppress(InvalidArgument):
            json_value = json_input.parse_json(value)
            if not isinstance(json_value, Decimal) or repr(float(json_value)) == value:
                return _convert_untyped(json_value, name)
        return str.__str__(value)
    if isinstance(value, dict):
        return {key: _convert_untyped(item, name) for key, item in value.items()}
    if isinstance(value, list):
        return [_convert_untyped(item, name) for item in value]
    return convert_value(value, float, name) if isinstance(value, Decimal) else value


def _is_json_container(text: str) -> bool:
    return text.lstrip().startswith(("{", "["))


def _parse_container(value: Any, target_type: type, name: str) -> Any:
    if isinstance(value, RawArgument) and _is_json_container(value):
        try:
            value = json_input.parse_json(value)
        except InvalidArgument as error:
            raise InvalidArgument(f"{name}: {error}") from None
    if not isinstance(value, target_type):
        _reject_value(name, "a JSON object" if target_type is dict else "a JSON array", value)
    return value


def _convert_collection(value: Any, target_type: Any, type_arguments: tuple[Any, ...], name: str) -> Any:
    if isinstance(value, RawArgument) and not _is_json_container(value):
        value = [RawArgument(item.strip()) for item in value.split(",")] if value.strip() else []
    items = _parse_container(value, list, name)
    if target_type is not tuple or not type_arguments or type_arguments[-1] is ...:
        type_arguments = (type_arguments[0] if type_arguments else Any,) * len(items)
    elif len(type_arguments) != len(items):
        _reject_value(name, f"{len(type_arguments)} values", items)
    typed_items = enumerate(zip(items, type_arguments, strict=True))
    return _COLLECTION_FACTORIES[target_type](
        convert_value(item, type_argument, f"{name}[{index}]") for index, (item, type_argument) in typed_items
    )


def _convert_choice(value: Any, labeled_choices: list[tuple[str, Any]], name: str) -> Any:
    """Match `value` to a label: exactly if possible, otherwise case-insensitively."""
    text = str(value).strip()
    matches = {choice for label, choice in labeled_choices if label == text}
    matches = matches or {choice for label, choice in labeled_choices if label.lower() == text.lower()}
    if len(matches) != 1:
        primary_labels = {choice: label for label, choice in reversed(labeled_choices)}
        _reject_value(name, f"one of {', '.join(sorted(primary_labels.values()))}", value)
    return matches.pop()


def _convert_union(value: Any, member_types: list[Any], name: str) -> Any:
    """Use the first member that accepts `value`. If `str` is a member, commas and "none" are literal."""
    is_null_literal = isinstance(value, RawArgument) and value.strip().lower() in ("none", "null")
    if types.NoneType in member_types and (value is None or (is_null_literal and str not in member_types)):
        return None
    if type(value) in (str, int, bool) and type(value) in member_types:
        return value
    member_types = [member for member in member_types if member is not types.NoneType]
    if isinstance(value, RawArgument) and str in member_types:
        container_types = [
            member for member in member_types if (typing.get_origin(member) or member) in _CONTAINER_TYPES
        ]
        scalar_types = [member for member in member_types if member not in container_types]
        member_types = [*container_types, str] if _is_json_container(value) else scalar_types
    elif isinstance(value, int | Decimal):
        member_types.sort(key=lambda member: member is str)
    errors = []
    for member in member_types:
        try:
            return convert_value(value, member, name)
        except InvalidArgument as error:
            errors.append(error)
    raise errors[0]
