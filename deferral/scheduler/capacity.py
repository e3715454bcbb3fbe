"""The number of further steps that may start: the limit for their work type, minus the running steps."""

from collections.abc import Collection

from deferral.model.partitions import WorkType
from deferral.model.task import Task


class SlotCapacity:
    """`size` slots for regular steps, and the same number again that timeout steps may use.

    A few more are reserved for stop steps, since the timeout step of a wait has no time limit.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._timeout_limit = size + max(2, size)
        self._stop_limit = self._timeout_limit + max(2, size // 8)
        self._process_limit = self._stop_limit  # lower while `fork` fails
        self.running_count = self._regular_count = 0

    def get_free_slot_count(self, work_type: WorkType, claimed_tasks: Collection[Task]) -> int:
        used_count = self.running_count + len(claimed_tasks)
        if work_type == WorkType.STOP:
            return self._process_limit - used_count
        free_count = min(self._timeout_limit, self._process_limit) - used_count
        if work_type == WorkType.TIMEOUT:
            return free_count
        regular_count = self._regular_count + sum(task.is_regular_step for task in claimed_tasks)
        return min(free_count, self.size - regular_count)

    def acquire_slot(self, *, is_regular_step: bool) -> None:
        self.running_count += 1
        self._regular_count += is_regular_step

    def release_slot(self, *, is_regular_step: bool) -> None:
        self.running_count -= 1
        self._regular_count -= is_regular_step

    @property
    def is_process_limited(self) -> bool:
        return self._process_limit < self._stop_limit

    def lower_process_limit(self) -> None:
        self._process_limit = min(self._process_limit, self.running_count, self._stop_limit - 1)

    def raise_process_limit(self) -> None:
        self._process_limit = min(2 * self._process_limit + 1, self._stop_limit)
