"""The interface between the scheduler, which selects ready steps, and the executor that runs them."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import NamedTuple

from deferral.model.partitions import Partition, WorkType
from deferral.model.task import Task
from deferral.service.component import Component

CLEANUP_WORK_TYPES = (WorkType.STOP, WorkType.TIMEOUT)
REGULAR_WORK_TYPES = (WorkType.RESUME, WorkType.START)


class Group(NamedTuple):
    """The partitions that compete for the same capacity. A lower group is served first."""

    work_type: WorkType
    queue: str = ""
    is_async: bool = False  # its steps run in shared slots


class Executor(Component, ABC):
    """In each method, `claimed_tasks` are the tasks already claimed in the current transaction."""

    work_types: Collection[WorkType] = (*CLEANUP_WORK_TYPES, *REGULAR_WORK_TYPES)

    @property
    @abstractmethod
    def routing_state(self) -> object:
        """A value that changes whenever the results of `get_group` may."""

    @abstractmethod
    def get_group(self, partition: Partition) -> Group | None:
        """None if this executor cannot run the partition's class."""

    @abstractmethod
    def get_capacity(self, group: Group, claimed_tasks: Collection[Task]) -> int:
        """The number of further steps that it can accept."""

    def get_timeout_capacity(self) -> int:
        return self.get_capacity(Group(WorkType.TIMEOUT), ())

    def get_reserved_pools(self, claimed_tasks: Collection[Task]) -> Collection[str]:
        """A pool's name for each accepted step that will occupy a pool slot, and does not yet."""
        return ()

    def check_task(self, task: Task) -> bool:
        """Return False to leave `task` in its partition, for another service."""
        return True

    @abstractmethod
    def claim_step(self, task: Task, now: int) -> None:
        """Apply the transition that assigns the next step of `task` to this executor."""

    @abstractmethod
    def start_steps(self, tasks: list[Task], now: int) -> None:
        """Called after the claims are committed."""
