"""The self-pipe with which another thread or a signal interrupts a poll."""

import contextlib
import os
import signal


class WakeupPipe:
    def __init__(self) -> None:
        self.read_fd, self._write_fd = os.pipe()
        for fd in (self.read_fd, self._write_fd):
            os.set_blocking(fd, False)

    def wake_up(self) -> None:
        with contextlib.suppress(BlockingIOError):  # a full pipe is readable already
            os.write(self._write_fd, b"!")

    def wake_up_on_signals(self) -> None:
        signal.set_wakeup_fd(self._write_fd, warn_on_full_buffer=False)

    def clear(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.read(self.read_fd, 65536)

    def close(self) -> None:
        os.close(self.read_fd)
        os.close(self._write_fd)
