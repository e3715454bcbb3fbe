"""Commands that tests control through files in their working directory."""

import psutil

from deferral.operators import ShellOperator
from tests.support.processes import is_alive
from tests.support.waiting import wait_until

# It also ends with the test process, so that a failed test leaves no process.
WAIT_FOR_BARRIER = f"until [ -e barrier ] || ! kill -0 {psutil.Process().pid}; do sleep 0.02; done"
# One descendant in another group, one in another session, one orphan, and one that ignores SIGTERM.
_TREE_SCRIPT = """
    timeout 600 sh -c "$JOB" &
    setsid sh -c "$JOB" &
    (setsid env -i /bin/sh -c "$JOB" &)
    setsid sh -c "trap '' TERM; $JOB" &
    trap 'echo terminating; exit 0' TERM
    echo $$ >> pids
    wait
"""


def build_operator(script, directory, **kwargs):
    return ShellOperator(command=script, shell=True, cwd=directory, **kwargs)


def build_tree_operator(directory, **kwargs):
    env = {"JOB": f"echo $$ >> pids; {WAIT_FOR_BARRIER}"}
    return build_operator(_TREE_SCRIPT, directory, env=env, **{"terminate_timeout": 0.1, **kwargs})


def wait_for_pids(directory, count=5):
    path = directory / "pids"
    wait_until(lambda: path.exists() and len(path.read_text().split()) >= count)
    return list(map(int, path.read_text().split()))


def find_live_pids(pids):
    return list(filter(is_alive, pids))


def list_job_directories(state_directory):
    return list(state_directory.glob("deferral-shell-*"))
