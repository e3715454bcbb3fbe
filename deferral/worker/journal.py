"""A file in which slots record each step that starts. It outlives a scheduler that is killed.

The database records which steps that scheduler had claimed. A claimed step that is not in the journal never
ran. The header holds the end of the scheduler's lease, which the slots read.
"""

import os
import signal
import struct
import tempfile

from deferral.model.clock import read_monotonic_clock

_HEADER = struct.Struct("d")
# A task's id and epoch. An entry is overwritten only after the end of its step is committed.
_ENTRY = struct.Struct("qq")


def create_journal() -> int:
    with tempfile.TemporaryFile() as file:
        write_lease_end(file.fileno(), float("inf"))
        return os.dup(file.fileno())


def write_lease_end(journal_fd: int, lease_end: float) -> None:
    os.pwrite(journal_fd, _HEADER.pack(lease_end), 0)


def replace_journal(journal_fd: int) -> None:
    """Make `journal_fd` refer to a new journal. The existing slots keep the old one, and its lease end."""
    os.dup2(new_fd := create_journal(), journal_fd, inheritable=False)
    os.close(new_fd)


def is_lease_expired(journal_fd: int) -> bool:
    lease_end: float = _HEADER.unpack(os.pread(journal_fd, _HEADER.size, 0))[0]
    return lease_end <= read_monotonic_clock()


def exit_if_lease_expired(journal_fd: int) -> None:
    # The fork server kills the slots too, but a suspended host may resume this process first.
    if is_lease_expired(journal_fd):
        os.killpg(0, signal.SIGKILL)


def record_start(journal_fd: int, index: int, task_id: int, epoch: int) -> None:
    exit_if_lease_expired(journal_fd)
    os.pwrite(journal_fd, _ENTRY.pack(task_id, epoch), _HEADER.size + index * _ENTRY.size)


def read_started_steps(journal_fd: int) -> set[tuple[int, int]]:
    return set(_ENTRY.iter_unpack(os.pread(journal_fd, os.fstat(journal_fd).st_size, _HEADER.size)))
