"""A new process can load classes that an app imports lazily."""

import sys
import textwrap

import pytest

from deferral import Unreadable
from deferral.model import codec, imports
from tests.support.waiting import wait_until

MODULE_SOURCES = {
    "sdk/__init__.py": "from .models import JobHandle",
    "sdk/models.py": """
        import typing
        class JobHandle(typing.NamedTuple):
            name: str
    """,
    "sdk/unused.py": "raise SystemExit('imported')",
    "job_triggers.py": """
        import os
        from deferral.triggers import PollingTrigger
        class JobEndTrigger(PollingTrigger):
            async def poll(self):
                return os.path.exists("ended")
    """,
    "plugin.py": """
        import typing
        from deferral.triggers import PollingTrigger
        class JobHandle(typing.NamedTuple):
            name: str
        class JobEndTrigger(PollingTrigger): ...
    """,
    "lazy_app.py": """
        import importlib
        from deferral import BaseOperator
        TOP_LEVEL_IMPORTS
        class RemoteJobOperator(BaseOperator):
            def __init__(self, *, dynamic_import="", **kwargs):
                super().__init__(**kwargs)
                self.dynamic_import = dynamic_import
            def execute(self, context):
                FUNCTION_IMPORTS
                plugin = importlib.import_module("plug" + "in") if self.dynamic_import else None
                self.job = (plugin.JobHandle if self.dynamic_import == "handle" else JobHandle)("job-1")
                cls = plugin.JobEndTrigger if self.dynamic_import == "trigger" else JobEndTrigger
                self.defer(trigger=cls(interval=0.02), method_name="collect_result")
            def collect_result(self, context, event):
                return self.job.name
            def on_kill(self):
                print("cancelled", self.job.name)
    """,
}
IMPORT_STATEMENTS = "from sdk import JobHandle", "from job_triggers import JobEndTrigger"
# The statement is a syntax error before Python 3.15.
IMPORT_STYLES = ["function", "lazy"] if sys.version_info >= (3, 15) else ["function"]


def write_modules(directory, import_style="function"):
    (directory / "sdk").mkdir()
    for name, source in MODULE_SOURCES.items():
        text = textwrap.dedent(source)
        text = text.replace(
            "FUNCTION_IMPORTS", "; ".join(IMPORT_STATEMENTS) if import_style == "function" else ""
        )
        text = text.replace(
            "TOP_LEVEL_IMPORTS",
            "".join(f"lazy {statement}\n" for statement in IMPORT_STATEMENTS if import_style == "lazy"),
        )
        (directory / name).write_text(text)


def submit_jobs(cluster, *lines):
    completed_process = cluster.services.run_command(
        "submit", "lazy_app:RemoteJobOperator", "--from", "-", db=cluster.url, input="\n".join(lines)
    )
    return [int(id) for id in completed_process.stdout.split()]


@pytest.mark.parametrize("import_style", IMPORT_STYLES)
def test_handle_and_trigger_work_after_restart(sqlite_cluster, import_style):
    write_modules(sqlite_cluster.services.directory, import_style)
    scheduler = sqlite_cluster.start_scheduler(app="lazy_app")
    cancelled_id, resumed_id = submit_jobs(sqlite_cluster, "{}", "{}")
    wait_until(lambda: sqlite_cluster.counts()["deferred"] == 2)
    scheduler.stop()

    sqlite_cluster.cancel(cancelled_id)
    (sqlite_cluster.services.directory / "ended").touch()
    sqlite_cluster.start_standalone(app="lazy_app")

    assert not sqlite_cluster.wait_for_completion(cancelled_id).cleanup_incomplete
    assert "cancelled job-1" in sqlite_cluster.logs(cancelled_id)
    assert sqlite_cluster.wait_for_completion(resumed_id).result == "job-1"


def test_defer_rejects_class_unreachable_by_import_statements(sqlite_cluster):
    write_modules(sqlite_cluster.services.directory)
    sqlite_cluster.start_scheduler(app="lazy_app")

    for id in submit_jobs(sqlite_cluster, '{"dynamic_import": "handle"}', '{"dynamic_import": "trigger"}'):
        task = sqlite_cluster.wait_for_completion(id)
        assert (task.state, task.error.type, task.cleanup_incomplete) == (
            "failed",
            "TaskDeferralError",
            False,
        )
        assert "add `import plugin`" in task.error.message
        assert "cancelled job-1" in sqlite_cluster.logs(id)


@pytest.mark.parametrize("module_name", ["plugin", "sdk.unused", "this"])
def test_stored_data_cannot_select_imported_module(tmp_path, monkeypatch, module_name):
    write_modules(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(imports, "root_modules", {"lazy_app"})
    encoded_value = f'{{"$":"namedtuple","c":"{module_name}:JobHandle","v":{{"name":"job-1"}}}}'

    assert isinstance(codec.decode(encoded_value, lenient=True), Unreadable)
    assert module_name not in sys.modules
