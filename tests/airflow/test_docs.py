import re
from pathlib import Path

import pytest

from tests.support.documentation import remove_timeout_lines
from tests.support.waiting import WAIT_TIMEOUT_SECONDS

PAGE_TEXT = (Path(__file__).parents[2] / "docs" / "airflow.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", PAGE_TEXT, re.DOTALL)


def test_every_example_documents_output():
    assert len(EXAMPLES) == PAGE_TEXT.count("```python") > 0


@pytest.mark.parametrize(("code", "output"), EXAMPLES, ids=range(len(EXAMPLES)))
def test_example_prints_documented_output(services, code, output):
    (services.directory / "example.py").write_text(code)
    process = services.start_python("example.py")
    assert (process.wait(WAIT_TIMEOUT_SECONDS), remove_timeout_lines(process.output)) == (0, output)
