"""A child process whose output is captured, and which is killed when the test run exits."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import psutil

from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until


def is_alive(pid):
    """Return whether `pid` is running. Zombies are excluded, since a container may never reap them."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Process:
    """Runs `command` in a new session, and appends its output to the file at `log_path`."""

    def __init__(self, command, log_path, **popen_options):
        self.command = [str(argument) for argument in command]
        self._log_path = Path(log_path)
        with self._log_path.open("ab") as log_file:
            self._popen = subprocess.Popen(
                self.command,
                stdin=subprocess.DEVNULL,
                stdout=log_file,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                **popen_options,
            )
        self.pid = self._popen.pid
        # If pytest is killed, no fixture teardown runs, but the watchdog's stdin still closes.
        self._watchdog = subprocess.Popen(
            ["sh", "-c", f"read _; kill -s KILL -- -{self.pid}"],
            stdin=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._known_descendants = set()

    @property
    def output(self):
        return self._log_path.read_text(errors="replace")

    @property
    def is_running(self):
        return self._popen.poll() is None

    def list_descendants(self):
        """Return the live descendants as `psutil.Process` objects."""
        descendants = []
        if self.is_running:
            with contextlib.suppress(psutil.NoSuchProcess):
                descendants = psutil.Process(self.pid).children(recursive=True)
        self._known_descendants.update(descendants)
        return [process for process in descendants if is_alive(process.pid)]

    def send_signal(self, signal_number):
        """Send `signal_number` to the main process only."""
        self.list_descendants()  # record them now: they are reparented when the main process exits
        self._popen.send_signal(signal_number)

    def signal_group(self, signal_number):
        """Send `signal_number` to the process group, as a terminal does for Ctrl-C."""
        self.list_descendants()
        os.killpg(self.pid, signal_number)

    def signal_tree(self, signal_number):
        """Send `signal_number` to the process and its descendants, to simulate a failed or suspended host."""
        self.send_signal(signal_number)
        for process in self._known_descendants:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(signal_number)

    def wait(self, timeout=WAIT_TIMEOUT_SECONDS):
        """Wait for the main process to exit, and return its exit code."""
        return self._popen.wait(timeout)

    def stop(self, signal_number=signal.SIGTERM):
        """Send `signal_number` to the main process, wait for it to exit, and return its exit code."""
        self.send_signal(signal_number)
        return self.wait()

    def kill(self):
        """Send SIGKILL to the main process only, and wait for it to exit."""
        self.stop(signal.SIGKILL)

    def wait_until(self, condition, timeout=WAIT_TIMEOUT_SECONDS):
        """Poll `condition` like `wait_until`, but fail with the process's output if it exits first."""

        def check_condition():
            was_running = self.is_running
            value = condition()
            assert value or was_running, f"{' '.join(self.command)} exited with {self.wait()}:\n{self.output}"
            return value

        return wait_until(check_condition, timeout)

    def wait_for_output(self, text):
        self.wait_until(lambda: text in self.output)

    def close(self):
        """Kill the process and its descendants. Idempotent."""
        self.signal_tree(signal.SIGKILL)
        self.wait()
        self._watchdog.kill()
        self._watchdog.wait()
        self._watchdog.stdin.close()
