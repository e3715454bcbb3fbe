"""The ready tasks that a service skips because none of its keys decrypts them."""

import logging

from deferral.model import encryption
from deferral.model.clock import read_monotonic_clock
from deferral.model.metrics import Metrics
from deferral.model.task import Task

# After this long the tasks are checked again, since `deferral db rotate-key` may have re-encrypted them.
_EXPIRY_SECONDS = 30


class UndecryptableTasks:
    """The tasks stay unchanged in their partitions, for a service that has the key."""

    def __init__(self, log: logging.Logger, metrics: Metrics) -> None:
        self.ids: set[int] = set()
        self.partitions: set[str] = set()
        self._log, self._metrics = log, metrics
        self._expires_at = 0.0

    def check_task(self, task: Task) -> bool:
        """Return whether this service can decrypt `task`, and record the task if not."""
        if (error := encryption.get_decryption_error(task.encrypted_values)) is None:
            return True
        if not self.ids:
            self._expires_at = read_monotonic_clock() + _EXPIRY_SECONDS
            self._log.warning(
                "task %d, and any other undecryptable task, is left for another service: %s", task.id, error
            )
        self._metrics.increment_counter("undecryptable_tasks")
        self.ids.add(task.id)
        self.partitions.add(task.partition_key or "")
        return False

    def expire_entries(self) -> None:
        if read_monotonic_clock() >= self._expires_at:
            self.ids, self.partitions = set(), set()
