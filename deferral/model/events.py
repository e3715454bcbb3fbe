"""The events that services log and listeners receive. Most are named after the state that a task enters."""

from typing import Literal, get_args

from deferral.model.cleanup_state import IncompleteCleanup
from deferral.model.states import EXTENDED_SUFFIX, FINAL_STATES, State
from deferral.model.task import HistoryRow, Task

type TaskEventName = Literal[
    "success",
    "skipped",
    "failed",
    "timed_out",
    "aborted",
    "upstream_failed",
    "up_for_retry",
    "overdue",
    "cleanup_incomplete",
]
TASK_EVENT_NAMES: tuple[str, ...] = get_args(TaskEventName.__value__)
OVERDUE_EVENT, CLEANUP_INCOMPLETE_EVENT, RUN_ENDED_EVENT = "overdue", "cleanup_incomplete", "run_ended"
# The event name of each state that ends a try.
OUTCOME_EVENT_NAMES: dict[str, str] = {state: state.value for state in (*FINAL_STATES, State.UP_FOR_RETRY)}

# name, task, reason
type Event = tuple[str, Task, str | None]


def format_listener_key(event_name: str, listener_name: str) -> str:
    return f"{event_name}:{listener_name}"


def parse_listener_key(key: str) -> tuple[str, str]:
    event_name, _, listener_name = key.partition(":")
    return event_name, listener_name


def is_extension(entry: HistoryRow) -> bool:
    """An extension's history entry repeats the task's state, and is not a transition."""
    return entry[5] is not None and entry[5].endswith(EXTENDED_SUFFIX)


def is_newly_incomplete(old_bits: int, new_bits: int) -> bool:
    """A new try converts `CURRENT_TRY` to `UNREPEATABLE`, which is not a further failure."""
    return bool(new_bits and (not old_bits or new_bits & ~old_bits & IncompleteCleanup.CURRENT_TRY.value))
