"""Installed with no extras, from a wheel or from git, the package works outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.servers import require_program
from tests.support.services import REPOSITORY_ROOT

# The timeout allows for pip downloading the dependencies.
pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

QUICKSTART_PROGRAM = """
from datetime import timedelta
from pathlib import Path

from deferral import BaseOperator, Engine
from deferral.triggers import TimeDeltaTrigger

class ExportOperator(BaseOperator):
    def __init__(self, *, table: str, **kwargs):
        super().__init__(**kwargs)
        self.table = table

    def execute(self, context):
        self.job_id = f"export-{self.table}"
        self.defer(trigger=TimeDeltaTrigger(timedelta(hours=1)), method_name="collect_result")

    def collect_result(self, context, event):
        return self.job_id

    def on_kill(self):
        Path("cancelled").write_text(self.job_id)

if __name__ == "__main__":
    with Engine("sqlite:///deferral.db") as engine:
        task = engine.wait(engine.submit(ExportOperator(table="orders", execution_timeout=2)))
        print(task.state, task.timeout_reason)
"""


def run_command(*command, cwd, should_fail=False):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    process = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert bool(process.returncode) == should_fail, process.stdout + process.stderr
    return process.stderr if should_fail else process.stdout


def build_git_repository(directory):
    """Commit a copy of the working tree, including uncommitted changes, and return its pip URL."""
    git = require_program("git")
    for name in ("deferral", "triggerer", "migrations"):
        shutil.copytree(
            REPOSITORY_ROOT / name, directory / name, ignore=shutil.ignore_patterns("__pycache__")
        )
    for path in REPOSITORY_ROOT.iterdir():
        if path.is_file() and path.name != ".git":
            shutil.copy(path, directory)
    git_options = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*git_options, "commit", "-m", "Snapshot"]):
        run_command(git, *command, cwd=directory)
    return f"git+{directory.as_uri()}"


def build_wheel(directory):
    run_command(sys.executable, "-m", "pip", "wheel", "--no-deps", REPOSITORY_ROOT, cwd=directory)
    [wheel_path] = directory.glob("*.whl")
    return wheel_path


@pytest.mark.parametrize("build_source", [build_wheel, build_git_repository])
def test_installed_package_works_outside_checkout(build_source, tmp_path_factory):
    build_directory, venv_directory, cwd = map(tmp_path_factory.mktemp, ("build", "venv", "cwd"))
    python, deferral = venv_directory / "bin" / "python", venv_directory / "bin" / "deferral"
    run_command(sys.executable, "-m", "venv", venv_directory, cwd=cwd)
    run_command(python, "-m", "pip", "install", build_source(build_directory), cwd=cwd)

    [site_packages] = venv_directory.glob("lib/python*/site-packages")
    assert all((site_packages / name / "py.typed").exists() for name in ("deferral", "triggerer"))
    assert not any((site_packages / name).exists() for name in ("migrations", "tests", "celery", "airflow"))
    run_command(
        python, "-c", "import sys, deferral.triggers; assert 'sqlalchemy' not in sys.modules", cwd=cwd
    )

    run_command(deferral, "db", "upgrade", "--db", "sqlite:///upgraded.db", cwd=cwd)
    task_list = run_command(deferral, "tasks", "list", "--json", "--db", "sqlite:///upgraded.db", cwd=cwd)
    assert task_list.strip() == "[]"
    assert "--lease" in run_command(python, "-m", "triggerer", "--help", cwd=cwd)

    demo_output = run_command(deferral, "demo", cwd=cwd)
    assert all(reason in demo_output for reason in ("execution_timeout", "trigger_timeout", "sensor_timeout"))

    (cwd / "jobs.py").write_text(QUICKSTART_PROGRAM)
    assert run_command(python, "jobs.py", cwd=cwd) == "timed_out execution_timeout\n"
    assert (cwd / "cancelled").read_text() == "export-orders"

    # No connection is attempted, because the driver is not installed.
    error_output = run_command(
        deferral, "db", "upgrade", "--db", f"postgresql:///none?host={cwd}", cwd=cwd, should_fail=True
    )
    assert "postgres" in error_output and "extra" in error_output and "Traceback" not in error_output
