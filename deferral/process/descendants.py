"""Finding and killing descendants, whatever process group or session they have moved to.

On Linux, the children of a process that exits are adopted by its nearest ancestor that is a subreaper. So a
subreaper ends a whole tree by killing its unknown children until none remains. Their pids cannot be reused
in between, since only the subreaper can reap them.
"""

import contextlib
import ctypes
import sys
from collections.abc import Callable

import psutil

from deferral.model.clock import read_monotonic_clock

_PR_SET_CHILD_SUBREAPER = 36
# A process in an uninterruptible system call can exceed this, but runs no user code after SIGKILL.
_EXIT_TIMEOUT_SECONDS = 2


def set_subreaper(*, is_enabled: bool = True) -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, int(is_enabled), 0, 0, 0)


def find_child_pids() -> set[int]:
    return {child.pid for child in psutil.Process().children()}


def kill_process_tree(root: psutil.Process) -> None:
    """Kill `root` and its current descendants, for a process that cannot act as their subreaper."""
    with contextlib.suppress(psutil.Error):
        for process in (root, *root.children(recursive=True)):
            with contextlib.suppress(psutil.Error):
                process.kill()


def kill_children(is_exempt: Callable[[int], bool]) -> list[int]:
    """Kill and reap each child whose pid is not exempt, and then its descendants.

    Return the pids that this process has no permission to kill, such as those started through `sudo`.
    """
    deadline = read_monotonic_clock() + _EXIT_TIMEOUT_SECONDS
    protected_pids: list[int] = []
    while True:
        killed_children = []
        for child in psutil.Process().children():
            if child.pid in protected_pids or is_exempt(child.pid):
                continue
            try:
                with contextlib.suppress(psutil.NoSuchProcess):
                    if child.status() != psutil.STATUS_ZOMBIE:
                        child.kill()
                killed_children.append(child)
            except psutil.AccessDenied:
                protected_pids.append(child.pid)
        if not killed_children or read_monotonic_clock() >= deadline:
            return protected_pids
        psutil.wait_procs(killed_children, max(deadline - read_monotonic_clock(), 0))
