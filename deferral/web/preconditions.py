"""Compare-and-set for writes: the caller names what it observed, and a mismatch is a 409."""

import dataclasses
import datetime as dt
from collections.abc import Iterable
from typing import Annotated

from fastapi import Depends, Query
from pydantic import AwareDatetime

from deferral.model.clock import to_datetime
from deferral.model.errors import Conflict, InvalidArgument
from deferral.model.states import State
from deferral.model.task import Task
from deferral.model.transitions import tries
from deferral.store import run_queries, runs
from deferral.store.backends.base import Connection
from deferral.web.dependencies import TryNumber


@dataclasses.dataclass(frozen=True)
class Precondition:
    """Not the task's `version`: each poke of a sensor changes that, so a cancel could never succeed."""

    expected_state: Annotated[list[str] | None, Query()] = None
    expected_try_number: TryNumber = None

    def check_task(self, task: Task) -> None:
        """Call it while holding the task's lock."""
        if self.expected_try_number not in (None, task.try_number):
            raise Conflict(
                f"task {task.id} is now on try {task.try_number} ({task.state}), "
                f"not try {self.expected_try_number}"
            )
        if (states := parse_states(self.expected_state)) and task.state not in states:
            change = "is now" if task.end_date is None else "has ended as"
            raise Conflict(f"task {task.id} {change} {task.state}")


@dataclasses.dataclass(frozen=True)
class RunPrecondition:
    expected_state: Annotated[list[str] | None, Query()] = None
    expected_clear_count: int | None = None
    expected_failed_count: int | None = None

    def check_run(self, connection: Connection, name: str) -> None:
        """Call it while holding the locks of the run's tasks."""
        if self.expected_clear_count is not None and (
            self.expected_clear_count != run_queries.count_clears(connection, name)
        ):
            raise Conflict(f'tasks of the run "{name}" have been cleared in the meantime')
        states = parse_states(self.expected_state)
        if states and (state := runs.get_run_status(connection, name).state) not in states:
            raise Conflict(f'the run "{name}" {"has ended as" if state.is_final else "is now"} {state}')
        if self.expected_failed_count is not None and (
            self.expected_failed_count != (failed_count := run_queries.count_failed_tasks(connection, name))
        ):
            raise Conflict(
                f'the number of failed tasks in the run "{name}" is now {failed_count}, '
                f"not {self.expected_failed_count}"
            )


PreconditionDependency = Annotated[Precondition, Depends()]
RunPreconditionDependency = Annotated[RunPrecondition, Depends()]
ExpectedDeadline = Annotated[AwareDatetime | None, Query()]


def check_deadline(description: str, timestamp: int | None, expected_deadline: dt.datetime | None) -> None:
    """A `timestamp` of None passes, because the extension then reports why there is no deadline."""
    if timestamp is not None and expected_deadline not in (None, deadline := to_datetime(timestamp)):
        raise Conflict(f"{description} has moved to {deadline:%Y-%m-%d %H:%M:%S} UTC")


def parse_states(values: Iterable[str] | None) -> set[str]:
    """Parse a repeated query parameter, each value of which is a comma-separated list of states."""
    try:
        return {State(name).value for names in values or () for name in names.split(",") if name.strip()}
    except ValueError as error:
        raise InvalidArgument(str(error)) from None


def predict_state_after_clear(task: Task) -> State:
    """Return the first state of the next try, which is final if the trigger rule cannot be met."""
    task_copy = dataclasses.replace(task, unsaved_history=[])
    tries.restart_task(task_copy, task.created_at)
    return State(task_copy.state)
