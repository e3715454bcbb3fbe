"""LISTEN and NOTIFY for SQLite: each listener owns a named pipe in a directory next to the database file.

Polling `PRAGMA data_version` would need 1% of a core for the same latency.
"""

import contextlib
import errno
import os


class FifoListener:
    def __init__(self, directory: str) -> None:
        os.makedirs(directory, 0o700, exist_ok=True)
        name = os.urandom(8).hex()
        # Senders unlink a pipe that has no reader, so it has a hidden name until it is open.
        hidden_path, self._path = f"{directory}/.{name}", f"{directory}/{name}"
        os.mkfifo(hidden_path, 0o600)
        self._fd = os.open(hidden_path, os.O_RDWR | os.O_NONBLOCK)
        os.rename(hidden_path, self._path)
        self._partial_line = b""

    def fileno(self) -> int:
        return self._fd

    def read_payloads(self) -> list[str]:
        try:
            *lines, self._partial_line = (self._partial_line + os.read(self._fd, 65536)).split(b"\n")
        except BlockingIOError:
            return []
        return [line.decode() for line in lines]

    def close(self) -> None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._path)
        os.close(self._fd)


def send_notification(directory: str, payload: str) -> None:
    try:
        names = os.listdir(directory)
    except OSError:
        return
    for name in names:
        if not name.startswith("."):
            with contextlib.suppress(OSError):
                _write_line(f"{directory}/{name}", f"{payload}\n".encode())


def _write_line(path: str, line: bytes) -> None:
    try:
        fd = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError as error:
        if error.errno == errno.ENXIO:  # its listener has exited
            os.unlink(path)
        return
    try:
        os.write(fd, line)
    finally:
        os.close(fd)
