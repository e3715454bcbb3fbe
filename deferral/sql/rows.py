"""Fetches a statement's rows in batches, and converts them to storable values."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import CursorResult, Row

from deferral.model.codec_types import get_scalar_tag

BATCH_SIZE = 1000

_JSON_SCALARS = frozenset({str, int, float, bool, type(None)})


class Batches(Iterator[Sequence[Row[Any]]]):
    """The rows of one statement, in lists of up to `BATCH_SIZE` that are fetched lazily."""

    def __init__(self, result: CursorResult[Any]) -> None:
        self.columns: list[str] = list(result.keys()) if result.returns_rows else []
        self._batches = result.partitions(BATCH_SIZE) if result.returns_rows else iter(())

    def __next__(self) -> Sequence[Row[Any]]:
        return next(self._batches)

    def discard_remaining(self) -> None:
        """Fetch and drop the remaining rows, so that a partly executed statement is never committed."""
        for _ in self:
            pass


def to_storable_value(value: Any) -> Any:
    """Convert driver-specific types, such as an address or a range, to `str`."""
    if type(value) in _JSON_SCALARS or get_scalar_tag(type(value)) is not None:
        return value
    if isinstance(value, Row | list | tuple):
        return [to_storable_value(item) for item in value]
    if isinstance(value, dict):
        return {key: to_storable_value(item) for key, item in value.items()}
    return bytes(value) if isinstance(value, memoryview) else str(value)
