"""One task's plan, row, history and events, with the derived values that several checks share."""

import math
from itertools import pairwise
from typing import NamedTuple

from deferral import TaskInstance
from tests.chaos.workload import TaskPlan

# History entries use a per-process estimate of the database clock. Events use the local clock.
CLOCK_TOLERANCE_SECONDS = 0.05
_MAX_ATTEMPTS_AFTER_STEP_ERROR = 3
# History reasons of an `on_kill` attempt whose outcome reached its scheduler.
_ATTEMPT_REASONS = {"cleanup_failed", "cleanup_timeout", "timer", "event", "retry_cleanup"}
_LOST_STEP_ERRORS = ("the step's process ", "the step's scheduler ", "the slot ")


class TryEnd(NamedTuple):
    """The end of a try, or of a `retry_cleanup` of it."""

    try_number: int
    history: list  # the entries since the previous end
    history_index: int
    timestamp: float

    def get_failure_times(self):
        return [entry.at.timestamp() for entry in self.history if entry.reason == "cleanup_failed"]


class TaskRecord(NamedTuple):
    plan: TaskPlan
    upstream_tasks: dict[int, TaskInstance]
    task: TaskInstance
    history: list
    events: dict[str, list]
    host_suspensions: list  # shared by all tasks
    children: list[TaskRecord]

    def list_children(self):
        """Return each child with the number of the try that submitted it."""
        return [(int(child.task.task_id.split()[1]), child) for child in self.children]

    def has_children(self, try_number):
        return any(number == try_number for number, _ in self.list_children())

    def get_events(self, event_name, try_number):
        return [event for event in self.events[event_name] if event.try_number == try_number]

    def get_job_end_time(self, job):
        return min(
            (event.ends_at for event in self.events["ended"] if event.job_id == job.job_id), default=math.inf
        )

    def get_tracked_jobs(self):
        """Return the `launched` events, except those whose process was killed before it saved the handle."""
        return [job for job in self.events["launched"] if not self._is_handle_lost(job)]

    def _is_handle_lost(self, job):
        if self.plan.operator.should_checkpoint:
            return not self.get_events("checkpointed", job.try_number)
        return self._is_orphaned(job.try_number)

    def _is_orphaned(self, try_number):
        return any((entry.try_number, entry.reason) == (try_number, "orphaned") for entry in self.history)

    def has_step_error(self, try_number):
        """Return whether a step of the try raised an exception that reached its scheduler."""
        return bool(self.get_events("raised", try_number)) and not self._is_orphaned(try_number)

    def get_try_ends(self):
        try_ends, start_index = [], 0
        for index, (previous_entry, entry) in enumerate(pairwise(self.history), 1):
            if previous_entry.state.is_final or previous_entry.state == "up_for_retry":
                start_index = index
            elif (
                entry.state.is_final
                or entry.state == "up_for_retry"
                or entry.try_number > previous_entry.try_number
            ):
                try_ends.append(
                    TryEnd(
                        previous_entry.try_number,
                        self.history[start_index:index],
                        index,
                        entry.at.timestamp(),
                    )
                )
                start_index = index
        return try_ends

    def is_reopened_after(self, try_end):
        """A clear of a final task resets `cleanup_incomplete`. `retry_cleanup` does so for its own try."""
        return any(
            entry.state.is_final
            and (next_entry.reason != "retry_cleanup" or entry.try_number == try_end.try_number)
            for entry, next_entry in pairwise(self.history[try_end.history_index :])
        )

    def get_abandon_cause(self, try_end):
        """Return the rule that allowed the try to end with an unconfirmed stop, or None."""
        if not self.task.cleanup_incomplete and not self.is_reopened_after(try_end):
            return None
        start_time = try_end.history[0].at.timestamp() - CLOCK_TOLERANCE_SECONDS
        attempt_events = [
            event
            for event in self.get_events("on_kill", try_end.try_number)
            if start_time <= event.timestamp <= try_end.timestamp
        ]
        failure_times = try_end.get_failure_times()
        if attempt_events and failure_times:
            timeout = self.plan.operator.cleanup_timeout.total_seconds()
            if failure_times[-1] >= attempt_events[0].timestamp + timeout - CLOCK_TOLERANCE_SECONDS:
                return "cleanup_timeout"
            attempt_count = min(len(attempt_events), len(failure_times))
            if attempt_count >= _MAX_ATTEMPTS_AFTER_STEP_ERROR and self.has_step_error(try_end.try_number):
                return "step error"
        force_count = sum(
            event.timestamp <= try_end.timestamp + CLOCK_TOLERANCE_SECONDS for event in self.events["forced"]
        )
        if force_count >= (1 if attempt_events else 2):
            return "force"
        if any(
            number == try_end.try_number and child.task.cleanup_incomplete
            for number, child in self.list_children()
        ):
            return "child"
        return "lost steps" if self._has_lost_stop_steps(try_end) else None

    def _has_lost_stop_steps(self, try_end):
        """The first two of three consecutive lost steps add one `aborting` entry per step."""
        reschedule_flags = [
            entry.state == "aborting" and entry.reason not in _ATTEMPT_REASONS for entry in try_end.history
        ]
        if try_end.history_index == len(self.history) - 1:  # a later try resets `cleanup_error`
            return any(reschedule_flags) and (self.task.cleanup_error or "").startswith(_LOST_STEP_ERRORS)
        return reschedule_flags[-2:] == [True, True]

    def get_abandon_causes(self, try_number=None):
        try_ends = [try_end for try_end in self.get_try_ends() if try_number in (None, try_end.try_number)]
        return set(map(self.get_abandon_cause, try_ends)) - {None}
