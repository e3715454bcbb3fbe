"""The `harness` fixture. pytest always loads this plugin, so it imports the harness lazily."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from deferral.testing import Harness


@pytest.fixture
def harness() -> Iterator[Harness]:
    """The real scheduler, triggerer and store, in this thread and on a frozen clock."""
    from deferral.testing import Harness

    with Harness() as instance:
        yield instance
