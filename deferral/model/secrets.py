"""Finds the secrets in a value or in the environment, and masks a value for display."""

import contextlib
import functools
import json
import os
import re
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from numbers import Number
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote, unquote_plus

from deferral.model.fields import get_content
from deferral.model.redaction import MASK, MIN_SECRET_LENGTH, Redactor
from deferral.model.secret_patterns import (
    SETTING_VALUES,
    find_secret_ranges,
    is_auth_name,
    is_secret_header,
    is_secret_name,
)

# Pass a `Redactor` to mask more than once: any other iterable is indexed again on each call.
type Secrets = Redactor | Iterable[str]

_SEQUENCE_TYPES = (list, tuple, deque)
_JSON_CONTAINERS = (dict, list)
_BINARY_TYPES = (bytes, bytearray)
_NON_TEXT_TYPES = frozenset({int, float, bool, type(None)})
# A shorter number in the environment is a port or a timeout more often than a password.
_MIN_ENVIRONMENT_DIGITS = 6
_AUTH_SCHEME = re.compile(r"(?i)(?:bearer|basic|token) +")
_BACKSLASH_ESCAPE = re.compile(r"\\(.)")
_MAX_CACHED_KEY_COUNT = 32
_EMPTY_REDACTOR = Redactor()
_ITEM_KEY = object()  # the sentinel key of an item in a sequence or a set


def _get_redactor(secrets: Secrets) -> Redactor:
    if isinstance(secrets, Redactor):
        return secrets
    return Redactor(secrets) if secrets else _EMPTY_REDACTOR


def mask_text(text: str, secrets: Secrets = ()) -> str:
    """Mask each of `secrets`, and the credentials in URLs, connection strings, headers, options and JSON."""
    return _get_redactor(secrets).mask_text(text)


def mask_secrets(value: Any, secrets: Secrets = ()) -> Any:
    """Return a masked copy of `value`. A dataclass, named tuple or model becomes a dict of its fields."""
    return _mask_value(value, _get_redactor(secrets))


def _mask_value(value: Any, redactor: Redactor, key: object = None) -> Any:
    """`key` is the mapping key of `value`, or `_ITEM_KEY` if it is in a sequence."""
    if type(value) in _NON_TEXT_TYPES:
        return MASK if type(value) is int and str(value) in redactor else value
    if isinstance(value, str):
        return redactor.mask_text(value)
    if type(value) not in _JSON_CONTAINERS and (content := get_content(value)) is not value:
        return _mask_value(content, redactor, key)
    if _is_mapping(value):
        return {
            name: MASK if _is_secret_field(name, item) else _mask_value(item, redactor, name)
            for name, item in value.items()
        }
    if type(value) in _SEQUENCE_TYPES:
        offsets = _find_secret_items(value, key)
        return type(value)(
            _mask_item(item, offsets[index]) if index in offsets else _mask_value(item, redactor, _ITEM_KEY)
            for index, item in enumerate(value)
        )
    if type(value) in (set, frozenset):
        return type(value)(_mask_member(item, redactor) for item in value)
    if (text := _get_text(value)) is not None and (masked := redactor.mask_text(text)) != text:
        return masked.encode(errors="surrogateescape") if isinstance(value, _BINARY_TYPES) else masked
    return value


def _mask_item(item: Any, offset: int) -> str:
    return (_get_text(item) or "")[:offset] + MASK


def _mask_member(member: Any, redactor: Redactor) -> Any:
    """A set member must remain hashable, and the dict of a record's fields is not."""
    masked_member = _mask_value(member, redactor, _ITEM_KEY)
    try:
        hash(masked_member)
    except TypeError:
        return repr(masked_member)
    return masked_member


def find_secrets(value: Any) -> list[str]:
    """Return the text of each secret in `value`, for `Redactor.add_secrets`."""
    if type(value) is dict and not _may_contain_secret(value):
        return []
    secrets: set[str] = set()
    # Keyed by id, since attributes may be cyclic. The reference to each value prevents the reuse of its id.
    visited_values: dict[tuple[int, bool], Any] = {}
    pending_values: list[tuple[Any, object, bool]] = [(value, None, False)]
    while pending_values:
        value, key, is_secret = pending_values.pop()
        if type(value) not in _JSON_CONTAINERS and (text := _get_text(value)) is not None:
            if is_secret:
                _add_secret(text, secrets)
            if ranges := find_secret_ranges(text):
                for start, end in ranges:
                    for form in _get_unescaped_forms(text[start:end]):
                        _add_secret(form, secrets)
                if text.startswith(("{", "[")):
                    with contextlib.suppress(ValueError, RecursionError):
                        pending_values.append((json.loads(text), None, False))
        elif is_secret and isinstance(value, Number):
            if _is_secret_field(key, value):  # only under its own name: `credentials` may also contain a port
                secrets.add(str(value))
        elif (id(value), is_secret) not in visited_values:
            visited_values[id(value), is_secret] = value
            pending_values += _get_children(value, key, is_secret)
    return [text for text in secrets if len(text) >= MIN_SECRET_LENGTH and text.lower() not in SETTING_VALUES]


def _may_contain_secret(mapping: dict[Any, Any]) -> bool:
    """A quick check that excludes the usual arguments: scalars under ordinary names."""
    for value in mapping.values():
        if find_secret_ranges(value) if type(value) is str else type(value) not in _NON_TEXT_TYPES:
            return True
    return len(mapping) > _MAX_CACHED_KEY_COUNT or _has_secret_key(tuple(mapping))


@functools.lru_cache(1024)
def _has_secret_key(keys: tuple[Any, ...]) -> bool:
    return any(type(key) is not str or is_secret_name(key) or is_auth_name(key) for key in keys)


def _get_children(value: Any, key: object, is_secret: bool) -> list[tuple[Any, object, bool]]:
    """Return each value directly inside `value`, with its key and whether it is a secret."""
    if type(value) not in _JSON_CONTAINERS and (content := get_content(value)) is not value:
        return [(content, key, is_secret)]
    if _is_mapping(value):
        return [
            (item, name, is_secret or is_secret_field)
            for name, item in value.items()
            if (is_secret_field := _is_secret_field(name, item)) or type(item) not in _NON_TEXT_TYPES
        ]
    if isinstance(value, set | frozenset):
        return [(item, _ITEM_KEY, is_secret) for item in value]
    if not isinstance(value, _SEQUENCE_TYPES):
        return []
    offsets = _find_secret_items(value, key)
    return [
        (item[offsets[index] :] if offsets[index] else item, "secret", True)
        if index in offsets
        else (item, _ITEM_KEY, is_secret)
        for index, item in enumerate(value)
        if index in offsets or type(item) not in _NON_TEXT_TYPES
    ]


def _get_unescaped_forms(raw_text: str) -> set[str]:
    """A driver reports the password that it parsed, without the escapes of the enclosing syntax."""
    return {
        raw_text,
        unquote(raw_text),
        unquote_plus(raw_text),
        raw_text.replace("}}", "}"),
        _BACKSLASH_ESCAPE.sub(r"\1", raw_text),
    }


def _add_secret(secret: str, secrets: set[str]) -> None:
    secrets.add(secret)
    if scheme := _AUTH_SCHEME.match(secret):
        secrets.add(secret[scheme.end() :])


def _is_mapping(value: Any) -> bool:
    # The exact types first, since a check against an abstract class is slow.
    return type(value) is dict or (type(value) is not list and isinstance(value, Mapping))


def _get_text(value: Any) -> str | None:
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, _BINARY_TYPES):
        return value.decode(errors="surrogateescape")
    cls = type(value)
    is_url = cls.__module__.startswith("pydantic") and cls.__name__.endswith(("Url", "Dsn"))
    return str(value) if is_url or isinstance(value, PurePath) else None


def _is_secret_field(key: object, value: Any) -> bool:
    name = key if type(key) is str else _get_text(key)
    if name is None or value is None or type(value) is bool:
        return False
    if is_secret_name(name):
        return not (name == "PWD" and isinstance(value, str) and value.startswith("/"))
    return isinstance(value, str) and is_auth_name(name) and value.lower() not in SETTING_VALUES


def _find_secret_items(items: Sequence[Any], key: object) -> dict[int, int]:
    """Map the index of each item that is a secret by position to the offset at which the secret begins."""
    if len(items) == 2 and type(items[0]) not in _NON_TEXT_TYPES:
        if isinstance(key, str) and is_auth_name(key):
            return {0 if isinstance(items[1], str) and not items[1] else 1: 0}  # an API key may be the user
        name = _get_text(items[0]) or ""
        # Alone, a pair such as ["token", "email"] is more often two column names.
        if is_secret_header(name) or (key is _ITEM_KEY and name.isidentifier() and is_secret_name(name)):
            return {1: 0}
    offsets, expects_secret = {}, False
    for index, item in enumerate(items):
        is_option = isinstance(item, str) and item.startswith("-")
        if expects_secret and not (is_option and item.startswith("--")):
            offsets[index], expects_secret = 0, False
        elif is_option:
            option, equals_sign, _ = item.partition("=")
            if equals_sign and is_secret_header(option):
                offsets[index] = len(option) + 1
            expects_secret = is_secret_header(item)
    return offsets


_environment_cache: tuple[dict[Any, Any], frozenset[str]] = ({}, frozenset())


def find_environment_secrets() -> frozenset[str]:
    """Return the values of the secret-named variables in `os.environ`, cached until it changes."""
    global _environment_cache
    # Iterating over os.environ decodes every entry. Comparing its underlying dict does not.
    variables = getattr(os.environ, "_data", os.environ)
    if variables != _environment_cache[0]:
        snapshot = dict(variables)
        decoded = ((os.fsdecode(name), os.fsdecode(value)) for name, value in snapshot.items())
        secrets = find_secrets({name: value for name, value in decoded if _is_secret_variable(name, value)})
        _environment_cache = snapshot, frozenset(secrets)
    return _environment_cache[1]


def _is_secret_variable(name: str, value: str) -> bool:
    if name == "PWD" or (name.endswith("CREDENTIALS") and value.startswith("/")):  # paths
        return False
    return is_secret_name(name) and not (value.isdigit() and len(value) < _MIN_ENVIRONMENT_DIGITS)


# The secrets from before any app was imported. The parent process has them too, so a step need not send them.
INHERITED_SECRETS = find_environment_secrets()
