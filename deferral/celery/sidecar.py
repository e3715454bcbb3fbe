"""A Celery worker's interface to its sidecar, the child process that owns the lease and the slots.

Steps do not run in the pool's own processes. The solo and threads pools cannot kill a task, and the
prefork pool would signal a process that may be running another task by then.
"""

import contextlib
import dataclasses
import logging
import os
import shutil
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Sequence

from celery.worker import state

from deferral.celery.protocol import DeliveryRequest, DeliveryResponse, SidecarConfig, WorkerLoad
from deferral.model.errors import InvalidArgument, SetupError
from deferral.process.apps import App
from deferral.process.channel import BlockingChannel
from deferral.process.child_process import ChildProcess
from deferral.service.settings import Settings

log = logging.getLogger("deferral.worker")

# An environment variable, since a pool's processes inherit it whether they are forked or spawned.
_SOCKET_PATH_VARIABLE = "DEFERRAL_SIDECAR_SOCKET"
_REPORT_INTERVAL_SECONDS = 0.5
_UNAVAILABLE_STATUS = "unavailable"


def run_step(task_id: int, epoch: int) -> str:
    """The Celery task. It occupies a pool slot while the step runs, and returns the delivery's status."""
    if not all(type(number) is int and 0 <= number < 2**63 for number in (task_id, epoch)):
        raise InvalidArgument("only a scheduler sends this task; use Client.submit() to run an operator")
    if _SOCKET_PATH_VARIABLE not in os.environ:
        raise SetupError("this task runs only in a Celery worker; use Client.submit() to run an operator")
    channel = BlockingChannel(socket.socket(socket.AF_UNIX).detach())
    with channel.socket:
        try:
            channel.socket.connect(os.environ[_SOCKET_PATH_VARIABLE])
            channel.send(DeliveryRequest(task_id, epoch))
            return DeliveryResponse(*channel.receive()).status
        except OSError, EOFError:  # the step will be sent again, or reaped if it has started
            return _UNAVAILABLE_STATUS


class Sidecar:
    """Ready once constructed. Raises `SetupError` if the database or an app cannot be used."""

    def __init__(self, url: str | None, settings: Settings, apps: Sequence[App]) -> None:
        self._socket_directory = tempfile.mkdtemp(prefix="deferral-")  # accessible only to this user
        socket_path = os.environ[_SOCKET_PATH_VARIABLE] = f"{self._socket_directory}/socket"
        # Celery has the working directory in `sys.path` only during its imports.
        search_path = [os.getcwd(), *map(os.path.abspath, sys.path)]
        log_level = log.getEffectiveLevel()
        self._config = SidecarConfig(
            url, dataclasses.asdict(settings), search_path, list(apps), socket_path, log_level
        )
        self._is_started = False
        try:
            self.process = ChildProcess(
                "the worker's sidecar", "deferral.celery.sidecar_main", self._initialize_process
            )
        except BaseException:
            self._remove_socket_directory()
            raise

    def _initialize_process(self, process: ChildProcess) -> None:
        process.send(self._config)
        process.wait_until_ready()
        if self._is_started:
            self._start_threads(process.channel)

    def start(self) -> None:
        """Separate from `__init__`, because the worker forks its pool between the two calls."""
        self._is_started = True
        self._start_threads(self.process.channel)
        self.process.start_supervisor()

    def _start_threads(self, channel: BlockingChannel) -> None:
        for name, target in (("deferral-echo", _echo_pings), ("deferral-load", _report_load)):
            threading.Thread(target=target, args=[channel], name=name, daemon=True).start()

    def stop(self) -> None:
        try:
            self.process.stop()
        finally:
            self._remove_socket_directory()

    def terminate(self) -> None:
        self.process.terminate()
        self._remove_socket_directory()

    def _remove_socket_directory(self) -> None:
        shutil.rmtree(self._socket_directory, ignore_errors=True)


def _echo_pings(channel: BlockingChannel) -> None:
    """Each response proves to the sidecar that this worker is alive."""
    with contextlib.suppress(EOFError, OSError):
        while True:
            channel.send(channel.receive())


def _report_load(channel: BlockingChannel) -> None:
    """On a thread, since the solo pool blocks Celery's timers while a task runs."""
    with contextlib.suppress(OSError):
        while True:
            channel.send(WorkerLoad(len(state.reserved_requests)))
            time.sleep(_REPORT_INTERVAL_SECONDS)
