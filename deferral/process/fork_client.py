"""A service's client for its fork server."""

import contextlib
import itertools
import logging
import os
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from deferral.process import descendants, fork_protocol
from deferral.process.apps import App
from deferral.process.channel import Message, NonBlockingChannel
from deferral.process.launch import launch_process, launched_pids
from deferral.process.reactor import Reactor

log = logging.getLogger("deferral.process")

LoadCallback = Callable[[str | None], None]
# Receives `ChildExited.cause` and `ChildExited.surviving_pids`.
ExitCallback = Callable[[str, list[int]], None]


class _PendingLoad(NamedTuple):
    apps: list[App]
    class_names: list[str]
    callback: LoadCallback


class ForkServerClient:
    """Starts and kills children through a fork server, and restarts the server if it dies."""

    def __init__(self, reactor: Reactor, extra_environment: Mapping[str, str]) -> None:
        self.reactor = reactor
        self.classes: frozenset[str] = frozenset()
        self.async_classes: frozenset[str] = frozenset()
        self.schedules: dict[str, str] = {}  # the definitions, by name
        self.listener_timeouts: dict[str, int] = {}
        self.generation = 0  # incremented by a load, so that older children can be replaced
        self._extra_environment = extra_environment
        self._apps: list[App] = []
        self._class_names: list[str] = []
        self._search_path: list[str] = []
        self._pending_loads: deque[_PendingLoad] = deque()
        self._preloaded_modules: list[str] = []
        self._requested_classes: set[str] = set()
        self._excluded_packages: list[str] = []
        self._is_restart_expected = False
        self._exit_callbacks: dict[int, ExitCallback] = {}
        self._detached_pids: set[int] = set()
        self._child_ids = itertools.count(1)
        self._lease_end = float("inf")
        self._recovery_call: tuple[str, int, tuple[Any, ...]] | None = None
        descendants.set_subreaper()  # to adopt the descendants of a fork server that is killed
        self._start_server()

    def _start_server(self) -> None:
        parent_socket, child_socket = socket.socketpair()
        self._transfer_socket, child_transfer_socket = socket.socketpair()
        with child_socket, child_transfer_socket:
            fds = child_socket.fileno(), child_transfer_socket.fileno()
            self._process = launch_process(
                "deferral.process.fork_server", *fds, extra_environment=self._extra_environment
            )
        self._channel = NonBlockingChannel(
            self.reactor, parent_socket, self._handle_message, self._restart_server
        )

    def load_apps(self, apps: Sequence[App], callback: LoadCallback, search_path: Sequence[str] = ()) -> None:
        """`callback` receives the first error, or None. Children forked after this call import `apps`."""
        self._search_path = [*search_path] or self._search_path or [*map(str, sys.path)]
        self._send_load_request(_PendingLoad(list(apps), [], callback))

    def request_class(self, stored_name: str) -> None:
        """Load a class that the apps import lazily. On success, `stored_name` is added to `classes`."""
        if stored_name not in self._requested_classes:
            self._requested_classes.add(stored_name)
            self._send_load_request(_PendingLoad([], [stored_name], _log_load_error))

    def _send_load_request(self, request: _PendingLoad) -> None:
        self._pending_loads.append(request)
        apps, class_names, _ = request
        self._channel.send(
            fork_protocol.LoadApps(self._search_path, apps, class_names, self._excluded_packages)
        )

    def preload_module(self, module: str) -> None:
        """Import a module of this package in the fork server, so that new children inherit it."""
        if module not in self._preloaded_modules:
            self._preloaded_modules.append(module)
            self._channel.send(fork_protocol.PreloadModule(module))

    def fork_child(self, module: str, fds: Sequence[int], on_exit: ExitCallback, *, is_leased: bool) -> int:
        """Run the module's `main(*fds)` in a child, and return its `child_id`.

        With `is_leased`, the child is killed when the lease ends. When a child exits, its descendants are
        killed.
        """
        child_id = next(self._child_ids)
        self._exit_callbacks[child_id] = on_exit
        self._send_fds(fds)
        self._channel.send(fork_protocol.ForkChild(child_id, module, is_leased))
        return child_id

    def _send_fds(self, fds: Sequence[int]) -> None:
        with contextlib.suppress(ConnectionError):  # the channel will report that the fork server died
            socket.send_fds(self._transfer_socket, [b"!"], fds)

    def kill_child(self, child_id: int) -> None:
        self._channel.send(fork_protocol.KillChild(child_id))

    def kill_leased_children(self) -> None:
        self.generation += 1  # so that they get no step before their exit is reported
        self._channel.send(fork_protocol.KillLeasedChildren())

    def detach_child(self, child_id: int) -> None:
        """Let a child and its descendants outlive this service. Its exit is not reported."""
        self._exit_callbacks.pop(child_id, None)
        self._channel.send(fork_protocol.DetachChild(child_id))

    def set_lease_end(self, lease_end: float) -> None:
        self._lease_end = lease_end
        self._channel.send(fork_protocol.SetLeaseEnd(lease_end))

    def set_recovery(self, module: str, fd: int, arguments: tuple[Any, ...]) -> None:
        """Make the fork server call the module's `main(lease_end, fd, *arguments)` if this process dies.

        The fork server kills its children before that call.
        """
        self._recovery_call = module, fd, arguments
        self._send_fds([fd])
        self._channel.send(fork_protocol.SetRecovery(module, arguments))

    def _handle_message(self, message: Message) -> None:
        match message:
            case fork_protocol.AppsLoaded(
                apps, class_names, stored_names, async_names, schedules, listener_timeouts, error
            ):
                self.schedules = schedules
                new_apps = [app for app in apps if app not in self._apps]
                if new_apps or not self.generation or frozenset(stored_names) != self.classes:
                    self.classes, self.async_classes = frozenset(stored_names), frozenset(async_names)
                    self.listener_timeouts = listener_timeouts
                    self.generation += 1
                self._apps, self._class_names = self._apps + new_apps, class_names
                self._pending_loads.popleft().callback(error)
            case fork_protocol.LoadFailed(error):
                self._pending_loads.popleft().callback(error)
            case fork_protocol.PackageExcluded(package):
                log.debug("the package %s is not safe to fork, so each slot imports it", package)
                self._excluded_packages.append(package)
                self._is_restart_expected = True
            case fork_protocol.ChildDetached(pid):
                self._detached_pids.add(pid)
            case fork_protocol.ChildExited(child_id, cause, surviving_pids):
                if (on_exit := self._exit_callbacks.pop(child_id, None)) is not None:
                    on_exit(cause, surviving_pids)

    def _restart_server(self) -> None:
        surviving_pids = self.close()
        exit_callbacks, self._exit_callbacks = self._exit_callbacks, {}
        pending_loads, self._pending_loads = self._pending_loads, deque()
        is_expected, self._is_restart_expected = self._is_restart_expected, False
        self._start_server()
        self.set_lease_end(self._lease_end)
        for module in self._preloaded_modules:
            self._channel.send(fork_protocol.PreloadModule(module))
        if self._recovery_call is not None:
            self.set_recovery(*self._recovery_call)
        if self.generation:
            if not is_expected:
                log.error("the fork server died; restarting it")
            self.classes = frozenset()
            self._send_load_request(_PendingLoad(self._apps, self._class_names, _log_load_error))
        for request in pending_loads:
            if is_expected:
                self._send_load_request(request)
            else:  # this request may have crashed the fork server
                request.callback(fork_protocol.IMPORT_CRASH_ERROR)
        for on_exit in exit_callbacks.values():
            on_exit("died with its fork server", surviving_pids)

    def _is_own_child(self, pid: int) -> bool:
        """False for a descendant of the fork server, which is never in this process's session."""
        if pid in launched_pids or pid in self._detached_pids:
            return True
        try:
            return os.getsid(pid) == os.getsid(0)
        except ProcessLookupError:
            return True

    def close(self) -> list[int]:
        """Wait for the fork server and its descendants to exit. Return the pids that could not be killed."""
        self._channel.send(fork_protocol.ClearRecovery())
        self._channel.close()
        self._transfer_socket.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._process.kill()
        # A fork server that exits normally has already killed its descendants, except the detached ones.
        return descendants.kill_children(self._is_own_child) if self._process.wait() else []


def _log_load_error(error: str | None) -> None:
    if error is not None:
        log.error("%s", error)
