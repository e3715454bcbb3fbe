"""A SQLite connection that detects the replacement of its files."""

import os
import sqlite3

type FileId = tuple[int, int]


def get_file_id(path: str) -> FileId | None:
    """Return the device and inode, or None if `path` does not exist."""
    try:
        stat_result = os.stat(path)
    except FileNotFoundError, NotADirectoryError:
        return None
    return stat_result.st_dev, stat_result.st_ino


class SqliteDriverConnection(sqlite3.Connection):
    """SQLite itself continues to write to an unlinked file, and reports each commit as a success."""

    def __init__(self, uri: str) -> None:
        # SQLite's busy handler backs off to 100 ms, which lets one writer starve the others.
        # So its timeout is short, and the caller retries.
        super().__init__(uri, timeout=0.003, uri=True, check_same_thread=False, cached_statements=256)
        self._file_ids: dict[str, FileId | None] = {}

    def track_files(self, *paths: str) -> None:
        """`paths` must be open on this connection, so that no other process deletes them in normal use."""
        self._file_ids.update((path, get_file_id(path)) for path in paths)

    def find_replaced_file(self) -> str | None:
        return next((path for path, file_id in self._file_ids.items() if get_file_id(path) != file_id), None)

    def close(self) -> None:
        if self.find_replaced_file() is not None:
            # The final checkpoint would copy the old WAL into a restored file, and delete the new WAL.
            self.setconfig(sqlite3.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE)
        self._file_ids.clear()
        super().close()
