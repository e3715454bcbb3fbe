"""The program that replaces a slot whose step left subprocesses running.

It stays their subreaper, so the fork server never adopts them and mistakes them for those of a killed step.
It also holds the read end of their output pipe. When the scheduler exits it discards that output, since a
write to a pipe with no reader would kill them with SIGPIPE.

It runs as a script in an interpreter with no site packages, and so imports only the standard library.
"""

import _thread
import os
import sys


def supervise_subprocesses(scheduler_fd: int, output_fd: int) -> None:
    children_lock = _thread.allocate_lock()
    children_lock.acquire()
    _thread.start_new_thread(_reap_children, (children_lock,))
    _read_until_closed(scheduler_fd)
    os.set_blocking(output_fd, True)
    _read_until_closed(output_fd)
    children_lock.acquire()


def _reap_children(children_lock: _thread.LockType) -> None:
    try:
        while True:
            os.wait()
    except ChildProcessError:
        children_lock.release()


def _read_until_closed(fd: int) -> None:
    try:
        while os.read(fd, 65536):
            pass
    except ConnectionError:
        pass


if __name__ == "__main__":
    supervise_subprocesses(*map(int, sys.argv[1:]))
