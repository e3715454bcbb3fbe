"""Starts a new interpreter. Unlike `multiprocessing`, it never runs `__main__` again."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from typing import NoReturn

from deferral.process import subreaper

_BOOTSTRAP_CODE = """\
import importlib, json, sys
module, sys.path[:], fds = sys.argv.pop(1), json.loads(sys.argv.pop(1)), json.loads(sys.argv.pop(1))
importlib.import_module(module).main(*fds)"""


# The children that this process started itself, as opposed to those that it adopted.
launched_pids: set[int] = set()


def launch_process(
    module: str, *fds: int, extra_environment: Mapping[str, str] | None = None
) -> subprocess.Popen[bytes]:
    """Call the module's `main(*fds)` in a new session, which does not receive the terminal's SIGINT."""
    search_path = json.dumps(list(map(str, sys.path)))
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", _BOOTSTRAP_CODE, module, search_path, json.dumps(fds)],
        stdin=subprocess.DEVNULL,
        pass_fds=fds,
        start_new_session=True,
        env={**os.environ, **(extra_environment or {})},
    )
    launched_pids.add(process.pid)
    return process


def exec_subreaper(scheduler_fd: int, output_fd: int) -> NoReturn:
    """Replace this process with `deferral.process.subreaper`, which frees its memory and its connections."""
    null_fd = os.open(os.devnull, os.O_RDWR)
    for fd in (0, 1, 2):
        os.dup2(null_fd, fd)
    for fd in (scheduler_fd, output_fd):
        os.set_inheritable(fd, True)
    command = [sys.executable, "-I", "-S", subreaper.__file__, str(scheduler_fd), str(output_fd)]
    os.execv(sys.executable, command)
