"""Supervises a child interpreter: an `Engine`'s process, a Celery worker's sidecar, or the web server."""

import contextlib
import logging
import socket
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from deferral.model.errors import DeferralError, SetupError
from deferral.process.channel import BlockingChannel, Message
from deferral.process.launch import launch_process

log = logging.getLogger("deferral.process")

_MIN_RESTART_INTERVAL_SECONDS = 1


class SetupResult(NamedTuple):
    """The child's response to each request."""

    error: str | None = None


class DrainRequest(NamedTuple):
    """The child should finish its work, and exit."""


class ChildProcess:
    """Runs `main(channel_fd, *fds)` of `module`, and starts it again if it exits before it is stopped.

    `initialize` sends each new child its configuration. An error from the first call is raised.
    """

    def __init__(
        self, description: str, module: str, initialize: Callable[[ChildProcess], None], *fds: int
    ) -> None:
        self._description, self._module, self._initialize, self._fds = description, module, initialize, fds
        self.lock = threading.RLock()  # held during a restart
        self._stop_action: Callable[[], None] | None = None
        self._start_process()

    def _start_process(self) -> None:
        self._start_time = time.monotonic()
        parent_socket, child_socket = socket.socketpair()
        with parent_socket, child_socket:
            self._process = launch_process(self._module, child_socket.fileno(), *self._fds)
            self.channel = BlockingChannel(parent_socket.detach())
        try:
            self._initialize(self)
        except BaseException:
            self._process.kill()
            self._close_channel()
            raise

    def start_supervisor(self) -> None:
        threading.Thread(target=self._supervise_process, name="deferral-supervisor", daemon=True).start()

    def _supervise_process(self) -> None:
        while True:
            exit_code = self._process.wait()
            time.sleep(max(0, self._start_time + _MIN_RESTART_INTERVAL_SECONDS - time.monotonic()))
            with self.lock:
                if self._stop_action is not None:
                    return
                log.error("%s ended with status %s; starting another", self._description, exit_code)
                self._close_channel()
                try:
                    self._start_process()
                except (DeferralError, OSError) as error:
                    log.error("%s could not start: %s", self._description, error)
                if self._stop_action is not None:  # a signal handler applied it to the previous child
                    self._stop_action()

    def send(self, message: Message) -> None:
        with contextlib.suppress(OSError):  # `wait_until_ready` and the supervisor detect the exit
            self.channel.send(message)

    def wait_until_ready(self) -> None:
        """Receive a `SetupResult`, and raise its error as a `SetupError`."""
        try:
            error = SetupResult(*self.channel.receive()).error
        except EOFError, OSError:
            error = f"{self._description} died before it was ready"
        if error is not None:
            raise SetupError(error)

    def drain(self) -> None:
        """Safe in a signal handler."""
        self._stop_action = self.drain
        self.send(DrainRequest())

    def abort(self) -> None:
        """Close the connection, so that the child exits without a drain. Safe in a signal handler."""
        self._stop_action = self.abort
        self._shut_down_channel()

    def stop(self) -> None:
        """Drain the child, and wait for its exit."""
        try:
            with self.lock:
                self.drain()
            self._process.wait()
        finally:  # a second Ctrl-C does not wait for the drain
            self.terminate()

    def terminate(self) -> None:
        """Abort the child, and wait for its exit."""
        with self.lock:
            self.abort()
            self._close_channel()

    def kill(self) -> None:
        with self.lock:
            self.abort()
            self._process.kill()
            self._close_channel()

    def _shut_down_channel(self) -> None:
        with contextlib.suppress(OSError):  # `close` is not enough, since a fork of this process shares it
            self.channel.socket.shutdown(socket.SHUT_RDWR)

    def _close_channel(self) -> None:
        self._shut_down_channel()
        self.channel.socket.close()
        self._process.wait()
