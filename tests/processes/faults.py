"""Process-level faults for operators and triggers, and event recording from their subprocesses."""

import ctypes
import os
import signal


def crash_process():
    os.kill(os.getpid(), signal.SIGKILL)


def build_record_command(event_log, name, pid="$$"):
    """Return a shell command that appends an event to `event_log`. It can be nested in single quotes."""
    return rf'echo "{{\"name\": \"{name}\", \"pid\": {pid}}}" >> "{event_log.path}"'


def block_in_native_call(event_log, *, holds_gil=False):
    """Block in libc until the default barrier is released.

    The call itself records "blocked", so a test cannot observe that event before the call has started.
    """
    libc = ctypes.PyDLL(None) if holds_gil else ctypes.CDLL(None)
    record_command = build_record_command(event_log, "blocked", pid="$PPID")
    libc.system(
        f'{record_command}; until [ -e "{event_log.get_barrier_path()}" ]; do sleep 0.2; done'.encode()
    )
