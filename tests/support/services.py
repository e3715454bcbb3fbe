"""Runs `deferral` services and commands as subprocesses."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.processes import Process
from tests.support.waiting import WAIT_TIMEOUT_SECONDS

REPOSITORY_ROOT = Path(__file__).parents[2]


class Services:
    """Starts processes in `directory`, and kills them when its `with` block exits.

    The checkout is on their PYTHONPATH, so `app` can be a test module (`app=__name__`) or a file.
    """

    def __init__(self, directory):
        self.directory = Path(directory)
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        for process in self.processes:
            process.close()

    def start_command(self, command, *options, db=None, app=(), env=None):
        """Start `python -m deferral COMMAND OPTIONS --db DB --app APP`. `app` can be a list."""
        return self.start_python(
            "-m", "deferral", command, *options, *_build_common_options(db, app), env=env
        )

    def start_scheduler(self, db, *options, app=(), env=None):
        return self.start_command("scheduler", *options, db=db, app=app, env=env)

    def start_triggerer(self, db, *options, app=(), env=None):
        return self.start_python("-m", "triggerer", *options, *_build_common_options(db, app), env=env)

    def start_standalone(self, db, *options, app=(), env=None):
        return self.start_command("standalone", *options, db=db, app=app, env=env)

    def start_python(self, *arguments, env=None):
        """Start Python with `arguments`. The variables in `env` override the inherited environment."""
        log_path = self.directory / f"process-{len(self.processes)}.log"
        process = Process(
            [sys.executable, *arguments], log_path, cwd=self.directory, env=_build_environment(env)
        )
        self.processes.append(process)
        return process

    def run_command(self, *arguments, db=None, app=(), env=None, input=""):
        """Run a `deferral` command to completion, and return the `CompletedProcess`."""
        return subprocess.run(
            [sys.executable, "-m", "deferral", *map(str, arguments), *_build_common_options(db, app)],
            cwd=self.directory,
            env=_build_environment(env),
            input=input,
            capture_output=True,
            text=True,
            timeout=WAIT_TIMEOUT_SECONDS,
        )

    def format_output(self):
        return "\n".join(f"$ {' '.join(process.command)}\n{process.output}" for process in self.processes)


def _build_common_options(db, app):
    options = ["--db", db] if db else []
    for app_name in app if isinstance(app, list | tuple) else [app]:
        options += ["--app", str(app_name)]
    return options


def _build_environment(overrides):
    return {**os.environ, "PYTHONPATH": str(REPOSITORY_ROOT), "PYTHONUNBUFFERED": "1", **(overrides or {})}
