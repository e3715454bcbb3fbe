"""Kills this process when its parent exits, even if this process is blocked.

Only the parent holds the write end of a liveness pipe, so the read end reaches EOF when the parent exits.
"""

import contextlib
import fcntl
import os
import select
import signal
import sys
import threading

# On other platforms a thread reads the pipe, and cannot run while C code holds the GIL.
HAS_SETSIG = sys.platform == "linux"
_F_SETSIG = 10

_liveness_fds: list[int] = []


def enable_parent_death_signal(fd: int) -> None:
    """Kill this process group when the write end of the pipe `fd` closes."""
    os.set_inheritable(fd, False)
    if not HAS_SETSIG:
        threading.Thread(target=_kill_group_on_eof, args=(fd,), daemon=True).start()
        return
    _liveness_fds.append(fd)
    fcntl.fcntl(fd, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(fd, _F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(fd, fcntl.F_SETFL, os.O_ASYNC)
    poller = select.poll()
    poller.register(fd)
    if poller.poll(0):  # the write end closed before O_ASYNC was set
        _kill_group_on_eof(fd)


def disable_parent_death_signal() -> None:
    """Clear O_ASYNC. Closing the descriptor is not enough, since forked children share the open file."""
    for fd in _liveness_fds:
        with contextlib.suppress(OSError):
            fcntl.fcntl(fd, fcntl.F_SETFL, 0)


def _kill_group_on_eof(fd: int) -> None:
    os.read(fd, 1)
    os.killpg(0, signal.SIGKILL)
