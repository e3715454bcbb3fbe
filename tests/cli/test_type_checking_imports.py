"""Annotations whose names are imported only under `TYPE_CHECKING`, and so undefined at run time."""

import dataclasses
import datetime as dt
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from deferral import BaseOperator, BaseTrigger, TriggerEvent
from deferral.testing import Harness

if TYPE_CHECKING:
    import collections.abc
    from collections.abc import AsyncIterator, Sequence
    from decimal import Decimal

    from deferral import Context

type TableNames = Sequence[str]


@dataclasses.dataclass
class JobHandle:
    name: str
    cost: Decimal | None = None


class TablesReadyTrigger(BaseTrigger):
    def __init__(self, tables: Sequence[str]) -> None:
        super().__init__()
        self.tables = tables

    async def run(self) -> AsyncIterator[TriggerEvent]:
        yield TriggerEvent(self.tables)


class ExportTables(BaseOperator):
    def __init__(
        self,
        tables: Sequence[str],
        version: str = "",
        *,
        limits: collections.abc.Mapping[str, int] | None = None,
        costs: list[Decimal] | None = None,
        handle: JobHandle | None = None,
        views: TableNames = (),
        **kwargs,
    ) -> None:
        super().__init__(**kwargs)
        self.tables, self.version = tables, version

    def execute(self, context: Context) -> None:
        self.handle = JobHandle("job-1")
        self.defer(
            trigger=TablesReadyTrigger(self.tables),
            method_name="collect_result",
            kwargs={"suffixes": ["csv"]},
        )

    def collect_result(
        self, context: Context, event: Sequence[str], suffixes: Sequence[str]
    ) -> Sequence[object]:
        return [event, suffixes, self.version, self.handle.name]


class MisspelledKwargs(ExportTables):
    def execute(self, context: Context) -> None:
        self.defer(
            trigger=TablesReadyTrigger(self.tables), method_name="collect_result", kwargs={"sufixes": ["csv"]}
        )


def test_defer_resumes_annotated_method(harness):
    id = harness.submit(ExportTables(tables=["orders"], version="v1"))

    assert harness.wait(id).result == [["orders"], ["csv"], "v1", "job-1"]


def test_defer_still_checks_kwargs_against_annotated_method(harness):
    task = harness.wait(harness.submit(MisspelledKwargs(tables=["orders"])))

    assert (task.state, task.error.type) == ("failed", "TaskDeferralError")
    assert "suffixes" in task.error.message


def test_positional_constructor_arguments_are_stored_by_name(harness):
    id = harness.submit(ExportTables(["orders"], "v1"))

    assert harness.get(id).arguments == {"tables": ["orders"], "version": "v1"}


def test_submit_command_converts_by_type_checking_imports(deferral, db):
    arguments = "--arg", "tables=orders,users", "--arg", "version=7"

    id = int(deferral("submit", f"{__name__}:ExportTables", *arguments).stdout)

    with Harness(db) as harness:
        assert harness.wait(id).result == [["orders", "users"], ["csv"], "7", "job-1"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("limits", '{"orders": "5"}', {"orders": 5}),
        ("costs", "1,2.5", [1, 2.5]),
        ("handle", '{"name": "job-2", "cost": "3"}', {"name": "job-2", "cost": 3}),
        ("views", "a,b", ["a", "b"]),
    ],
)
def test_submit_command_converts_nested_type_checking_imports(deferral, client, name, text, expected):
    arguments = "--arg", "tables=[]", "--arg", f"{name}={text}"

    id = int(deferral("submit", f"{__name__}:ExportTables", *arguments).stdout)

    assert client.get(id).arguments[name] == expected


APP_TEMPLATE = """{header}
import typing
from deferral import BaseOperator

if typing.TYPE_CHECKING:
    {statement}

class Report(BaseOperator):
    def __init__(self, *, days: list[Day] | None = None, title: str = "", **kwargs):
        super().__init__(**kwargs)
"""


@pytest.fixture
def app_name():
    """Unique, because the command imports the app into the test process."""
    return f"app_{uuid.uuid4().hex}"


def write_app(app_name, statement, header=""):
    Path(f"{app_name}.py").write_text(APP_TEMPLATE.format(header=header, statement=statement))
    return f"{app_name}:Report"


@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_submit_command_imports_only_annotated_name(deferral, client, app_name, header):
    operator = write_app(app_name, "from datetime import StubOnlyName, date as Day", header)

    id = int(deferral("submit", operator, "--arg", "days=2030-01-31").stdout)

    assert client.get(id).arguments == {"days": [dt.date(2030, 1, 31)]}


@pytest.mark.parametrize(
    ("statement", "expected_cause"),
    [
        ("from missing_package import Day", "No module named 'missing_package'"),
        ("Day = int", "neither defines Day at run time nor imports it under TYPE_CHECKING"),
    ],
)
def test_submit_command_reports_unresolvable_annotation(
    deferral, client, app_name, statement, expected_cause
):
    operator = write_app(app_name, statement)

    error = deferral("submit", operator, "--arg", "days=1,2", exit_code=2).stderr
    assert expected_cause in error and "days:=JSON" in error
    assert deferral("submit", operator, "--arg", "title=7").stderr == ""
    Path("tasks.jsonl").write_text('{"days": [1]}\n{"days": [2]}\n')
    assert deferral("submit", operator, "--from", "tasks.jsonl").stderr.count(expected_cause) == 1

    assert [task.arguments for task in client.tasks()] == [{"title": "7"}, {"days": [1]}, {"days": [2]}]
