"""`deferral check` runs in a subprocess, so that only the classes of --app are loaded."""

import json

import pytest

from tests.support.services import Services

APP_SOURCE = """
import asyncio
from dataclasses import dataclass

from deferral import BaseOperator, BaseTrigger, Client
from deferral.testing import Harness

print("imported")

@dataclass
class Handle:
    number: int

class JobTrigger(BaseTrigger):
    def __init__(self, job):
        pass

    async def run(self):
        yield await asyncio.Future()

class Export(BaseOperator):
    def __init__(self, *, table, **kwargs):
        super().__init__(**kwargs)

    def execute(self, context):
        self.handle = Handle(7)
        self.defer(trigger=JobTrigger(job=7), method_name="collect_result", kwargs={"page": 1})

    def collect_result(self, context, event, page):
        pass

class NoopOperator(BaseOperator):
    def execute(self, context):
        pass

if __name__ == "__main__":
    with Harness("sqlite:///deferral.db") as harness:
        harness.submit_many([Export(table="a"), Export(table="b"), NoopOperator()])
        harness.run()
        harness.submit(NoopOperator(queue="other"))
"""


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    """A function that checks `source` against two deferred tasks, one final task and one scheduled task."""
    with Services(tmp_path_factory.mktemp("check")) as services:
        app_path = services.directory / "jobs.py"
        app_path.write_text(APP_SOURCE)
        assert services.start_python("jobs.py").wait() == 0

        def run_check(source, *options):
            app_path.write_text(source)
            process = services.run_command(
                "check", "--json", *options, app="jobs.py", env={"PYTHONDONTWRITEBYTECODE": "1"}
            )
            report = json.loads(process.stdout)
            assert process.returncode == (0 if report["ok"] else 1)
            return report

        yield run_check


def test_compatible_code_passes_check(check):
    assert check(APP_SOURCE.replace("*, table", "*, table, added=0")) == {
        "ok": True,
        "checked": 3,
        "problems": [],
    }


@pytest.mark.parametrize(
    ("original_text", "replacement_text", "expected_message"),
    [
        ("class Export", "class Renamed", 'no BaseOperator named "jobs.Export"'),
        ("*, table", "*, table, added", "'added'"),
        ("def collect_result", "def collect_results", 'did you mean "collect_results"?'),
        ("event, page", "event", "Export.collect_result cannot be called"),
        ("self, job", "self, job_id", "'job'"),
        ("class Handle", "class RenamedHandle", "jobs:Handle is not loaded"),
    ],
)
def test_incompatible_change_is_reported_with_task_ids(
    check, original_text, replacement_text, expected_message
):
    (problem,) = check(APP_SOURCE.replace(original_text, replacement_text))["problems"]
    assert expected_message in problem["problem"] and problem["ids"] == [1, 2]


def test_queue_option_limits_checked_tasks(check):
    assert check(APP_SOURCE.replace("class Export", "class Renamed"), "--queue", "other")["checked"] == 1
