"""The fork server, which creates slots and runners.

It preloads libraries and runs no user code, so it can still kill the slots of an unresponsive scheduler, and
it outlives a scheduler that is killed.
"""

import contextlib
import gc
import importlib
import os
import select
import signal
import socket
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from deferral.model.clock import read_monotonic_clock
from deferral.model.errors import SetupError
from deferral.process import descendants, fork_protocol, parent_death, preloading
from deferral.process.app_set import AppSet, Inspection, flush_output, inspect_apps
from deferral.process.channel import BlockingChannel, Message, NonBlockingChannel
from deferral.process.fork_protocol import IMPORT_CRASH_ERROR, NOT_STARTED
from deferral.process.reactor import Reactor
from deferral.process.wakeup import WakeupPipe

# A child that exits with this code never reached its `main`.
_IMPORT_FAILURE_EXIT_CODE = 117


class _Child(NamedTuple):
    child_id: int
    liveness_fd: int
    is_leased: bool


def main(channel_fd: int, transfer_fd: int) -> None:
    descendants.set_subreaper()
    _ForkServer(channel_fd, transfer_fd).serve_requests()


class _ForkServer:
    def __init__(self, channel_fd: int, transfer_fd: int) -> None:
        self._reactor = Reactor()
        self._channel_socket = socket.socket(fileno=channel_fd)
        self._channel = NonBlockingChannel(self._reactor, self._channel_socket, self._handle_message)
        self._transfer_socket = socket.socket(fileno=transfer_fd)
        self._children: dict[int, _Child] = {}
        self._detached_children: dict[int, _Child] = {}
        self._protected_pids: set[int] = set()  # adopted processes that it has no permission to kill
        self._app_set = AppSet([], [], {})
        self._has_forked = False
        self._lease_end = float("inf")
        self._recovery_call: tuple[str, int, tuple[Any, ...]] | None = None
        self._wakeup_pipe = WakeupPipe()
        for fd in (channel_fd, transfer_fd):
            os.set_inheritable(fd, False)
        self._reactor.register(self._wakeup_pipe.read_fd, self._reap_children)
        self._install_sigchld_handler()

    def _install_sigchld_handler(self) -> None:
        signal.signal(signal.SIGCHLD, lambda *_: None)
        self._wakeup_pipe.wake_up_on_signals()

    @property
    def _is_lease_expired(self) -> bool:
        return self._lease_end <= read_monotonic_clock()

    def serve_requests(self) -> NoReturn:
        while not self._channel.is_closed:
            remaining_seconds = self._lease_end - read_monotonic_clock()
            if remaining_seconds <= 0:
                self._channel.read_messages()  # a renewal may be unread if this process stalled
                if self._is_lease_expired:
                    self._kill_leased_children()
            if not self._channel.is_closed:
                self._reactor.poll(min(remaining_seconds, 3600) if remaining_seconds > 0 else 1)
        self._kill_process_groups(list(self._children))
        descendants.kill_children(self._detached_children.__contains__)
        if self._recovery_call is not None:
            module, fd, arguments = self._recovery_call
            importlib.import_module(module).main(self._lease_end, fd, *arguments)
        _exit_process(0)

    def _handle_message(self, message: Message) -> None:
        match message:
            case fork_protocol.LoadApps():
                sys.path += [entry for entry in message.search_path if entry not in sys.path]
                self._load_apps(message)
            case fork_protocol.PreloadModule(module):
                with contextlib.suppress(Exception):  # the step that needs it reports the error
                    importlib.import_module(module)
                gc.freeze()
            case fork_protocol.ForkChild(child_id, module, is_leased):
                self._fork_child(child_id, module, is_leased, socket.recv_fds(self._transfer_socket, 1, 8)[1])
            case fork_protocol.KillChild(child_id):
                self._kill_process_groups(self._find_pids(child_id))
            case fork_protocol.KillLeasedChildren():
                self._kill_leased_children()
            case fork_protocol.DetachChild(child_id):
                for pid in self._find_pids(child_id):
                    self._detached_children[pid] = self._children.pop(pid)
                    self._channel.send(fork_protocol.ChildDetached(pid))
            case fork_protocol.SetLeaseEnd(lease_end):
                self._lease_end = lease_end
            case fork_protocol.SetRecovery(module, arguments):
                self._clear_recovery()
                self._recovery_call = module, socket.recv_fds(self._transfer_socket, 1, 1)[1][0], arguments
            case fork_protocol.ClearRecovery():
                self._clear_recovery()

    def _kill_leased_children(self) -> None:
        self._kill_process_groups([pid for pid, child in self._children.items() if child.is_leased])

    def _find_pids(self, child_id: int) -> list[int]:
        return [pid for pid, child in self._children.items() if child.child_id == child_id]

    def _clear_recovery(self) -> None:
        if self._recovery_call is not None:
            os.close(self._recovery_call[1])
        self._recovery_call = None

    def _load_apps(self, request: fork_protocol.LoadApps) -> None:
        if (inspection := self._inspect_in_child(request)) is None:
            self._channel.send(fork_protocol.LoadFailed(IMPORT_CRASH_ERROR))
            return
        app_set, stored_names, async_names, schedules, listener_timeouts, error, preload_plan = inspection
        if not set(self._app_set.apps) <= set(app_set.apps):  # the failure may be transient
            self._channel.send(fork_protocol.LoadFailed(error))
            return
        # Preloading can force a restart, which is safe only before the first fork.
        if not self._has_forked:
            with warnings.catch_warnings(action="ignore"):  # the inspection already printed them
                package = preloading.preload_libraries(preload_plan, request.excluded_packages)
            if package is not None:
                self._channel.send(fork_protocol.PackageExcluded(package))
                _exit_process(0)
            self._install_sigchld_handler()  # a library may have replaced the handler
        self._app_set = app_set
        gc.freeze()  # otherwise each child's first garbage collection copies every page
        self._channel.send(
            fork_protocol.AppsLoaded(
                app_set.apps,
                app_set.class_names,
                stored_names,
                async_names,
                schedules,
                listener_timeouts,
                error,
            )
        )

    def _inspect_in_child(self, request: fork_protocol.LoadApps) -> Inspection | None:
        # After a restart that excluded a package, the apps' output has already been printed.
        is_quiet = bool(request.excluded_packages) and not self._has_forked

        def send_inspection(fd: int) -> None:
            channel = BlockingChannel(fd)
            inspection = inspect_apps(self._app_set, request.apps, request.class_names, is_quiet=is_quiet)
            flush_output()
            channel.send(inspection)

        parent_socket, child_socket = socket.socketpair()
        with parent_socket:
            try:
                with child_socket:
                    pid, liveness_fd = self._start_child(lambda: send_inspection(child_socket.detach()))
            except OSError:
                return None
            poller = select.poll()
            poller.register(parent_socket, select.POLLIN)
            poller.register(self._channel_socket, 0)  # reports only that the service has exited
            has_result = any(fd == parent_socket.fileno() for fd, _ in poller.poll())
            channel = BlockingChannel(os.dup(parent_socket.fileno()))
            try:
                return Inspection(*channel.receive()) if has_result else None
            except EOFError:
                return None
            finally:
                channel.socket.close()
                os.close(liveness_fd)
                self._kill_process_groups([pid])

    def _fork_child(self, child_id: int, module: str, is_leased: bool, fds: list[int]) -> None:
        def run_main() -> None:
            try:
                self._app_set.load_apps()
            except SetupError as error:
                print(error, file=sys.stderr)
                _exit_process(_IMPORT_FAILURE_EXIT_CODE)
            importlib.import_module(module).main(*fds)

        self._has_forked = True
        try:
            if is_leased and self._is_lease_expired:
                raise OSError("its scheduler's lease had expired")
            for fd in fds:
                os.set_inheritable(fd, False)  # an app may start a subprocess at import
            pid, liveness_fd = self._start_child(run_main)
            self._children[pid] = _Child(child_id, liveness_fd, is_leased)
        except OSError as error:
            self._channel.send(fork_protocol.ChildExited(child_id, f"{NOT_STARTED}: {error}", []))
        for fd in fds:
            os.close(fd)

    def _start_child(self, target: Callable[[], None]) -> tuple[int, int]:
        """Return the child's pid and the write end of its liveness pipe."""
        read_fd, write_fd = os.pipe()
        flush_output()
        try:
            pid = os.fork()
            if pid == 0:
                os.close(write_fd)
                self._run_child(target, read_fd)
        except OSError:
            os.close(write_fd)
            raise
        finally:
            os.close(read_fd)
        with contextlib.suppress(OSError):
            os.setpgid(pid, pid)
        return pid, write_fd

    def _run_child(self, target: Callable[[], None], liveness_fd: int) -> NoReturn:
        exit_code = 1
        try:
            os.setpgid(0, 0)
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            # Close without unregistering, since the selector is shared with the fork server.
            for resource in (self._reactor, self._channel_socket, self._transfer_socket, self._wakeup_pipe):
                resource.close()
            self._clear_recovery()
            for child in (*self._children.values(), *self._detached_children.values()):
                os.close(child.liveness_fd)
            parent_death.enable_parent_death_signal(liveness_fd)
            descendants.set_subreaper()
            target()
            exit_code = 0
        except EOFError, ConnectionError:  # the service has exited
            pass
        except BaseException:
            traceback.print_exc()
        finally:
            _exit_process(exit_code)

    def _reap_children(self) -> None:
        """Reap the children that have exited. Each exit is reported once its descendants are dead too."""
        self._wakeup_pipe.clear()
        exit_causes, is_scan_needed = {}, False
        with contextlib.suppress(ChildProcessError):
            while (wait_result := os.waitpid(-1, os.WNOHANG))[0]:
                pid, wait_status = wait_result
                self._protected_pids.discard(pid)
                if pid in self._detached_children:
                    os.close(self._detached_children.pop(pid).liveness_fd)
                    continue
                is_scan_needed = True
                if (child := self._children.pop(pid, None)) is not None:
                    self._kill_process_groups([pid])
                    os.close(child.liveness_fd)
                    exit_causes[child.child_id] = self._describe_exit(child, wait_status)
        if not is_scan_needed:
            return
        exempt_pids = {*self._children, *self._detached_children, *self._protected_pids}
        surviving_pids = descendants.kill_children(exempt_pids.__contains__)
        self._protected_pids.update(surviving_pids)
        for child_id, cause in exit_causes.items():
            self._channel.send(fork_protocol.ChildExited(child_id, cause, surviving_pids))

    def _describe_exit(self, child: _Child, wait_status: int) -> str:
        exit_code = os.waitstatus_to_exitcode(wait_status)
        if exit_code == _IMPORT_FAILURE_EXIT_CODE:
            return f"{NOT_STARTED}: an app raised while it was imported"
        if child.is_leased and self._is_lease_expired:
            return "was killed because its scheduler did not renew its lease"
        if exit_code >= 0:
            return f"exited with status {exit_code}"
        if -exit_code in signal.Signals:
            return f"was killed by {signal.Signals(-exit_code).name}"
        return f"was killed by signal {-exit_code}"

    def _kill_process_groups(self, leader_pids: list[int]) -> None:
        for pid in leader_pids:
            with contextlib.suppress(OSError):
                os.killpg(pid, signal.SIGKILL)
            if pid in self._children:  # in case it moved to another group
                with contextlib.suppress(OSError):
                    os.kill(pid, signal.SIGKILL)


def _exit_process(exit_code: int) -> NoReturn:
    """Exit without waiting for an app's threads."""
    flush_output()
    os._exit(exit_code)
