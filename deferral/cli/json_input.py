"""Strict JSON parsing: duplicate keys, NaN and Infinity are rejected."""

import itertools
import json
import re
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from decimal import Decimal
from pathlib import Path
from typing import Any, NoReturn

from deferral.model.errors import InvalidArgument
from deferral.model.secrets import mask_secrets

# All tasks of a file stay in memory until they are submitted atomically.
MAX_INPUT_MEBIBYTES = 64
MAX_TASK_COUNT = 250_000

_NON_WHITESPACE = re.compile(r"\S")
_ACCEPTED_FORMATS = (
    '--from accepts JSON Lines (one object per line, as in {"table": "orders"}), indented JSON objects, '
    "or one JSON array of objects"
)


def _build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    json_object: dict[str, Any] = {}
    for key, value in pairs:
        if key in json_object:
            raise ValueError(f"{key!r:.80} is a duplicate key")
        json_object[key] = value
    return json_object


def _reject_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


# Floats are decoded as `Decimal`, because only the annotation determines whether rounding is acceptable.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_build_object, parse_constant=_reject_constant, parse_float=Decimal
)
# `RecursionError` is raised for input that is nested too deeply.
_DECODE_ERRORS = (ValueError, ArithmeticError, RecursionError)


def parse_json(text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except _DECODE_ERRORS as error:
        raise InvalidArgument(f"invalid JSON: {error}") from None


def format_masked_json(value: Any) -> str:
    """Format `value` for an error message, with secrets masked."""
    return json.dumps(mask_secrets(value), default=float, ensure_ascii=False)


def read_records(file: str) -> list[tuple[str, dict[str, Any]]]:
    """Return each object of `file` with its location. The limits are checked before any task is built."""
    source_name = "standard input" if file == "-" else file
    text = _read_text(file, source_name)
    if (start_match := _NON_WHITESPACE.search(text)) and start_match[0] not in "{[":
        raise InvalidArgument(
            f"{source_name} does not begin with a JSON object or array; {_ACCEPTED_FORMATS}; "
            "convert CSV and other formats first"
        )
    records = list(itertools.islice(_parse_records(text, source_name), MAX_TASK_COUNT + 1))
    if len(records) > MAX_TASK_COUNT:
        raise InvalidArgument(
            f"{source_name} has more than {MAX_TASK_COUNT:,} tasks, the limit of --from; split it"
        )
    return records


def _parse_records(text: str, source_name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    line_number, counted_offset, end_offset = 1, 0, 0
    while start_match := _NON_WHITESPACE.search(text, end_offset):
        line_number += text.count("\n", counted_offset, start_match.start())
        counted_offset, location = start_match.start(), f"{source_name}, line {line_number}"
        try:
            value, end_offset = _DECODER.raw_decode(text, start_match.start())
        except _DECODE_ERRORS as error:
            cause = re.sub(r" \(char \d+\)$", "", str(error))
            raise InvalidArgument(f"{location}: invalid JSON: {cause}") from None
        is_array = isinstance(value, list)
        for item_number, item in enumerate(value if is_array else [value], 1):
            item_location = f"{location}, item {item_number}" if is_array else location
            if not isinstance(item, dict):
                raise InvalidArgument(
                    f'{item_location}: each task must be a JSON object, as in {{"table": "orders"}}'
                )
            yield item_location, item


def _read_text(file: str, source_name: str) -> str:
    max_bytes = MAX_INPUT_MEBIBYTES * 2**20
    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else Path(file).expanduser().open("rb") as stream:
            content = stream.read(max_bytes + 1)
        if len(content) > max_bytes:
            raise InvalidArgument(
                f"{source_name} is larger than {MAX_INPUT_MEBIBYTES} MiB, the limit of --from; split it"
            )
        return content.decode("utf-8-sig")
    except OSError as error:
        raise InvalidArgument(f"cannot read {source_name}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line_number = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidArgument(
            f"{source_name}, line {line_number}: the encoding is not UTF-8; save the file as UTF-8; "
            f"{_ACCEPTED_FORMATS}"
        ) from None
