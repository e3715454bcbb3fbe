"""Converts stored values to JSON types for display."""

import datetime as dt
import json
import math
from collections import deque
from collections.abc import Mapping
from enum import Enum
from typing import Any

from deferral.model.codec import Unreadable
from deferral.model.fields import get_content
from deferral.model.redaction import Redactor
from deferral.model.secrets import Secrets, find_secrets, mask_secrets, mask_text


def to_json_value(value: Any, secrets: Secrets = ()) -> Any:
    """Convert `value` to JSON types, and mask `secrets` in mapping keys, which `mask_secrets` skips."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, Unreadable):
        # If the class is not loaded in this process, display the stored content.
        return {"unreadable": value.why} if value.value is None else to_json_value(value.value, secrets)
    if isinstance(value, Enum):
        return to_json_value(value.value, secrets)
    if (content := get_content(value)) is not value:
        return to_json_value(content, secrets)
    if type(value).__module__ == "numpy" and value.dtype.kind in "biufSU":
        value = float(value) if value.dtype.kind == "f" else value.item()
    match value:
        case int() | str():
            return value
        case float():
            return value if math.isfinite(value) else str(value)
        case Mapping():
            return {
                mask_text(format_value(to_json_value(key)), secrets): to_json_value(item, secrets)
                for key, item in value.items()
            }
        case list() | tuple() | deque():
            return [to_json_value(item, secrets) for item in value]
        case set() | frozenset():
            return sorted((to_json_value(item, secrets) for item in value), key=repr)
        case dt.date() | dt.time():
            return value.isoformat()
        case dt.timedelta():
            return value.total_seconds()
        case bytes() | bytearray():
            return value.decode(errors="backslashreplace")
    return str(value)


def build_redactor(arguments: Any) -> Redactor:
    """Return a redactor for the secrets in a task's `arguments`."""
    return Redactor(find_secrets(to_json_value(arguments)))


def to_masked_json(value: Any, secrets: Secrets) -> Any:
    return mask_secrets(to_json_value(value, secrets), secrets)


def format_value(value: Any) -> str:
    """Format a JSON value. Strings are not quoted."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
