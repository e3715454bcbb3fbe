"""What the type checker accepts and rejects in users' code."""

import re

import pytest
from mypy import api

PROGRAM = """\
from typing import Any, Unpack

from deferral import BaseOperator, BaseSensorOperator, Client, Context, OperatorOptions, task


@task(retries=2)
def load(table: str) -> int: ...
@task
async def double(row_count: int) -> int: ...


class Export(BaseOperator):
    def __init__(self, *, table: str, **kwargs: Unpack[OperatorOptions]) -> None:
        super().__init__(**kwargs)

    def execute(self, context: Context) -> Any:
        print(context["logical_date"].year, context["params"]["region"])
        return context["try_numbr"]  # error


Client().submit(double(double(load("orders")).output))
Export(table="orders", trigger_rule="one_success", total_timeout=5) >> load("orders")
load(3)  # error
load(tabel="orders")  # error
load(double(1).output)  # error
task(retrys=2)  # error
Export(table="orders", retrys=2)  # error
Export(table="orders", trigger_rule="one_sucess")  # error
BaseSensorOperator(retrys=2)  # error
"""


@pytest.mark.slow
def test_mypy_reports_only_invalid_lines(tmp_path):
    (path := tmp_path / "program.py").write_text(PROGRAM)
    report = api.run([str(path), "--disable-error-code=empty-body"])[0]
    error_lines = {int(number) for number in re.findall(r"program\.py:(\d+): error", report)}
    expected_lines = {
        number for number, line in enumerate(PROGRAM.splitlines(), 1) if line.endswith("# error")
    }
    assert error_lines == expected_lines, report
