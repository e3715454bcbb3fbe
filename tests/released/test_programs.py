"""The programs in the documentation of release 0.1.0 still pass.

Each file in `programs/` is the concatenated Python blocks of one page. The `.txt` suffix prevents
formatters and linters from modifying them.
"""

from pathlib import Path

import pytest

from tests.support.documentation import assert_program_passes

PROGRAM_DIRECTORY = Path(__file__).parent / "programs"
PAGE_NAMES = ["readme", "commands", "deadlines", "operators", "pipelines", "sql", "testing", "web"]


@pytest.mark.slow
@pytest.mark.parametrize("page_name", PAGE_NAMES)
def test_released_program_passes(services, page_name):
    assert_program_passes(services, (PROGRAM_DIRECTORY / f"{page_name}.txt").read_text())
