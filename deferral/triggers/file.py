"""A trigger that polls the file system."""

import glob
import os

from deferral.model.clock import Duration
from deferral.triggers.polling import PollingTrigger


class FileTrigger(PollingTrigger):
    """Fires when a path or glob matches on the triggerer's host. The payload is the sorted matches."""

    interval = 1

    def __init__(
        self, path: str | os.PathLike[str], interval: Duration | None = None, max_errors: int | None = None
    ) -> None:
        super().__init__(interval, max_errors)
        self.path = os.fspath(path)

    async def poll(self) -> list[str] | None:
        import asyncio

        # In a thread, since a network file system can block.
        return await asyncio.to_thread(self._find_matches) or None

    def _find_matches(self) -> list[str]:
        path = os.path.expanduser(self.path)
        # A literal path such as "report[1].csv" takes precedence over its interpretation as a glob.
        return [path] if os.path.exists(path) else sorted(glob.glob(path, recursive=True))
