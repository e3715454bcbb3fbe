"""Running a command under `deferral.operators.supervisor`: within a step, or as a job that outlives it."""

import codecs
import contextlib
import errno
import fcntl
import json
import os
import select
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from deferral.authoring.context import Context

_SUPERVISOR_PATH = Path(__file__).with_name("supervisor.py")
_BOOT_ID_PATH = Path("/proc/sys/kernel/random/boot_id")
_CHUNK_BYTES = 65536


class Command(NamedTuple):
    arguments: list[str]
    env: dict[str, str]
    cwd: str | None
    terminate_timeout: float


class CommandStatus(NamedTuple):
    """The command and all of its descendants have exited. A negative `exit_code` is a signal's number."""

    exit_code: int | None = None
    error: str | None = None  # completes the sentence "the command ..."


def _parse_status(text: bytes) -> CommandStatus | None:
    try:
        return CommandStatus(**json.loads(text))
    except ValueError:  # the supervisor has not written it
        return None


def _start_supervisor(
    command: Command, output_fd: int, control_fd: int, status_fd: int, lock_fd: int | None = None
) -> subprocess.Popen[bytes]:
    """A supervisor with a `lock_fd` is detached: the returned process exits as soon as it has forked."""
    process = subprocess.Popen(
        [sys.executable, "-I", "-S", _SUPERVISOR_PATH, str(control_fd), str(status_fd)],
        stdin=subprocess.PIPE,
        stdout=output_fd,
        stderr=output_fd,
        pass_fds=[fd for fd in (control_fd, status_fd, lock_fd) if fd is not None],
        start_new_session=True,
    )
    assert process.stdin is not None
    with process.stdin:
        process.stdin.write(json.dumps(command._asdict() | {"is_detached": lock_fd is not None}).encode())
    return process


def _log_text(text: str) -> None:
    # NUL delimits a slot's own messages in its output.
    sys.stdout.write(text.replace("\0", "\N{REPLACEMENT CHARACTER}"))


def run_command(command: Command, context: Context) -> CommandStatus | None:
    """Log the output until the command ends. Return None if its supervisor was killed."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with contextlib.ExitStack() as own_ends, contextlib.ExitStack() as supervisor_ends:
        output_fd, output_write_fd = os.pipe()
        own_ends.callback(os.close, output_fd)
        supervisor_ends.callback(os.close, output_write_fd)
        control_socket, supervisor_socket = socket.socketpair()
        own_ends.enter_context(control_socket)
        supervisor_fd = supervisor_ends.enter_context(supervisor_socket).fileno()
        process = _start_supervisor(command, output_write_fd, supervisor_fd, supervisor_fd)
        supervisor_ends.close()

        def log_output() -> None:
            while data := os.read(output_fd, _CHUNK_BYTES):
                _log_text(decoder.decode(data))

        try:
            log_output()
        finally:
            with context.shield():
                with contextlib.suppress(OSError):
                    control_socket.shutdown(socket.SHUT_WR)  # after an interrupt, this requests the stop
                log_output()
                _log_text(decoder.decode(b"", final=True))
                process.wait()
        return _parse_status(control_socket.recv(_CHUNK_BYTES))


def _read_boot_id() -> str:
    try:
        return _BOOT_ID_PATH.read_text().strip()
    except OSError:
        return ""


class Job(NamedTuple):
    """A detached command. It is identified by a private directory, and never by a pid.

    The supervisor is the only reader of the named pipe `control`, which therefore shows whether it is alive.
    """

    directory: str
    host: str
    boot_id: str

    @classmethod
    def create_directory(cls) -> Job:
        return cls(tempfile.mkdtemp(prefix="deferral-shell-"), socket.gethostname(), _read_boot_id())

    def start_command(self, command: Command) -> None:
        with contextlib.ExitStack() as exit_stack:

            def open_file(name: str, flags: int) -> int:
                fd = os.open(f"{self.directory}/{name}", flags, 0o600)
                exit_stack.callback(os.close, fd)
                return fd

            lock_fd = open_file(".", os.O_RDONLY)
            fcntl.flock(lock_fd, fcntl.LOCK_EX)  # systemd-tmpfiles does not expire a locked directory
            os.mkfifo(f"{self.directory}/control", 0o600)
            output_fd = open_file("output", os.O_WRONLY | os.O_CREAT)
            status_fd = open_file("status", os.O_WRONLY | os.O_CREAT)
            _start_supervisor(command, output_fd, open_file("control", os.O_RDWR), status_fd, lock_fd).wait()

    @property
    def is_local(self) -> bool:
        """Whether this process has the job's files, and runs on the same kernel."""
        is_same_system = (self.host, self.boot_id) == (socket.gethostname(), _read_boot_id())
        return is_same_system and os.access(self.directory, os.X_OK)

    @property
    def has_host_rebooted(self) -> bool:
        """A host name may be reused, so the directory is the evidence that this is the same host."""
        is_same_host = self.host == socket.gethostname() and os.path.isdir(self.directory)
        return is_same_host and self.boot_id != _read_boot_id()

    @contextlib.contextmanager
    def _open_control_pipe(self) -> Iterator[int | None]:
        """Yield None if the supervisor is not running, or is not accessible."""
        try:
            fd = os.open(f"{self.directory}/control", os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno not in (errno.ENXIO, errno.ENOENT, errno.EACCES):
                raise
            fd = None
        try:
            yield fd
        finally:
            if fd is not None:
                os.close(fd)

    def wait_for_exit(self, timeout_seconds: float = 0) -> bool:
        """Return whether the supervisor has exited. A frozen clock does not affect the timeout."""
        with self._open_control_pipe() as fd:
            if fd is None:
                return True
            poller = select.poll()
            poller.register(fd, 0)  # reports only that the reader has closed the pipe
            return bool(poller.poll(timeout_seconds * 1000))

    def request_stop(self) -> None:
        with self._open_control_pipe() as fd, contextlib.suppress(BrokenPipeError, BlockingIOError):
            if fd is not None:
                os.write(fd, b"\n")

    def read_status(self) -> CommandStatus | None:
        try:
            return _parse_status(Path(self.directory, "status").read_bytes())
        except FileNotFoundError, PermissionError:
            return None

    def get_output_size(self) -> int:
        try:
            return os.path.getsize(f"{self.directory}/output")
        except FileNotFoundError, PermissionError:
            return 0

    def log_output(self, offset: int, *, has_exited: bool) -> int:
        """Log the output after `offset`, and return the next offset.

        An incomplete line is left for a later call, since a secret that is logged in parts is not masked.
        """
        try:
            with open(f"{self.directory}/output", "rb") as file:
                file.seek(offset)
                data = file.read()
        except FileNotFoundError, PermissionError:
            return offset
        if not has_exited:
            data = data[: data.rfind(b"\n") + 1]
        if data:
            _log_text(data.decode(errors="replace").removesuffix("\n") + "\n")
        return offset + len(data)

    def remove_directory(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self.directory)
