"""The program that runs one command, copies its output, and ends all of its descendants.

It reads its settings from stdin, so that they appear in no file, and writes the output to stdout. A byte on
the control pipe, or SIGTERM, requests a stop. It writes the status only after the last descendant has exited.

It is the descendants' subreaper, and signals only the process groups of its own unreaped children. The kernel
cannot have reused those ids.

It runs as a script in an interpreter with no site packages, and so imports only the standard library.
"""

import contextlib
import ctypes
import json
import os
import select
import signal
import subprocess
import sys
import time
from typing import Any

# The size of a try's log, if every character takes four bytes.
MAX_OUTPUT_BYTES = 8 * 1024 * 1024
_TRUNCATION_MESSAGE = b"\n[output truncated: the command wrote more than 8 MiB]\n"
_CHUNK_BYTES = 65536
_PR_SET_CHILD_SUBREAPER = 36
# The adoption of an orphan causes no signal, so a stop polls for new children.
_STOP_POLL_SECONDS = 0.05


class _Supervisor:
    def __init__(self, control_fd: int, terminate_timeout: float) -> None:
        self._control_fd, self._terminate_timeout = control_fd, terminate_timeout
        self._output_size = 0
        self._is_output_discarded = False
        self._kill_at: float | None = None
        self._terminated_groups: set[int] = set()
        self._status: dict[str, Any] = {}
        self._signal_fd, signal_write_fd = os.pipe()
        os.set_blocking(signal_write_fd, False)
        signal.set_wakeup_fd(signal_write_fd)
        for signal_number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(signal_number, lambda *_: None)
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def run_command(self, arguments: list[str], env: dict[str, str], cwd: str | None) -> dict[str, Any]:
        """Return the fields of a `CommandStatus`."""
        output_fd, write_fd = os.pipe()
        try:
            self._process = subprocess.Popen(
                arguments,
                stdin=subprocess.DEVNULL,
                stdout=write_fd,
                stderr=write_fd,
                env=env,
                cwd=cwd,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            return {"error": f"could not be started: {error}"}
        # `write_fd` stays open, so the pipe never reaches EOF: only the exits of the children end the loop.
        os.set_blocking(output_fd, False)
        poller = select.poll()
        for fd in (output_fd, self._control_fd, self._signal_fd):
            poller.register(fd, select.POLLIN)
        next_scan_at = 0.0
        while self._reap_children():
            if self._kill_at is not None and time.monotonic() >= next_scan_at:
                self._signal_children(is_overdue=time.monotonic() >= self._kill_at)
                next_scan_at = time.monotonic() + _STOP_POLL_SECONDS
            for fd, _ in poller.poll(None if self._kill_at is None else _STOP_POLL_SECONDS * 1000):
                if fd == output_fd:
                    self._write_output(os.read(fd, _CHUNK_BYTES))
                elif fd == self._control_fd:
                    poller.unregister(fd)
                    self._begin_stop()
                elif set(os.read(fd, _CHUNK_BYTES)) != {signal.SIGCHLD}:
                    self._begin_stop()
        with contextlib.suppress(BlockingIOError):
            while not self._is_output_discarded:
                self._write_output(os.read(output_fd, _CHUNK_BYTES))
        return self._status | {"exit_code": self._process.returncode}

    def _begin_stop(self) -> None:
        if self._kill_at is None:
            self._kill_at = time.monotonic() + self._terminate_timeout
            if self._process.returncode is None:
                self._status["error"] = "was terminated"

    def _reap_children(self) -> bool:
        """Return whether any child is still running."""
        try:
            while (wait_result := os.waitpid(-1, os.WNOHANG))[0]:
                if wait_result[0] == self._process.pid and self._process.returncode is None:
                    self._process.returncode = os.waitstatus_to_exitcode(wait_result[1])
                    self._begin_stop()
                    if sys.platform != "linux":  # its orphans are not adopted
                        with contextlib.suppress(OSError):
                            os.killpg(self._process.pid, signal.SIGKILL)
        except ChildProcessError:
            return False
        return True

    def _signal_children(self, *, is_overdue: bool) -> None:
        """The command has its own session, so each of these groups contains only its descendants."""
        for pid in _find_child_pids() if sys.platform == "linux" else [self._process.pid]:
            with contextlib.suppress(OSError):
                group_id = os.getpgid(pid)
                if is_overdue:
                    os.killpg(group_id, signal.SIGKILL)
                elif group_id not in self._terminated_groups:
                    self._terminated_groups.add(group_id)
                    os.killpg(group_id, signal.SIGTERM)

    def _write_output(self, data: bytes) -> None:
        if self._is_output_discarded:
            return
        if self._output_size >= MAX_OUTPUT_BYTES:
            # The last line is completed, since a part of a secret would not be masked.
            data, self._is_output_discarded = data.partition(b"\n")[0] + _TRUNCATION_MESSAGE, True
        self._output_size += len(data)
        try:
            while data:
                data = data[os.write(1, data) :]
        except OSError:  # a full disk must not leave the command unsupervised
            self._is_output_discarded = True


def _find_child_pids() -> list[int]:
    own_pid, child_pids = os.getpid(), []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == own_pid:
                child_pids.append(int(name))
    return child_pids


def supervise_command(control_fd: int, status_fd: int) -> None:
    settings = json.load(sys.stdin)
    if settings["is_detached"] and os.fork():  # so that the caller has no child to reap later
        os._exit(0)
    supervisor = _Supervisor(control_fd, settings["terminate_timeout"])
    status = supervisor.run_command(settings["arguments"], settings["env"], settings["cwd"])
    os.write(status_fd, json.dumps(status).encode())


if __name__ == "__main__":
    supervise_command(*map(int, sys.argv[1:]))
