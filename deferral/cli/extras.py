"""Converts the import error of an optional dependency to a `SetupError` that names its extra."""

import contextlib
from collections.abc import Iterator

from deferral.model.errors import SetupError


@contextlib.contextmanager
def require_extra(extra: str, feature: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        message = f'{feature} requires the {error.name} package: install the "{extra}" extra'
        raise SetupError(message) from None
