"""The stored state of a schedule, and its transitions."""

import json
from dataclasses import dataclass
from typing import NamedTuple, Self

from deferral.model.clock import get_earliest_timestamp, to_datetime
from deferral.model.timetable import Timetable


class ScheduleDefinition(NamedTuple):
    """The arguments of `@schedule` that a service needs. The others stay with the function."""

    timetable: Timetable
    allow_overlap: bool
    is_initially_paused: bool
    queue: str
    build_timeout: int | None

    def dumps(self) -> str:
        return json.dumps(self)

    @classmethod
    def loads(cls, text: str) -> Self:
        timetable, *options = json.loads(text)
        return cls(Timetable(*timetable), *options)


def format_stored_name(schedule_name: str) -> str:
    """Return the stored class name, and the label, of the schedule's build tasks."""
    return f"schedule:{schedule_name}"


def format_run_name(schedule_name: str, date: int) -> str:
    return f"{schedule_name}@{to_datetime(date):%Y-%m-%dT%H:%M:%SZ}"


@dataclass(slots=True)
class ScheduleState:
    """A row of `deferral_schedule`. Its lock orders the transitions."""

    name: str
    definition: str
    is_paused: int = 0
    next_at: int | None = None  # the first date with no build task; None if paused or past `end_at`
    backfill_at: int | None = None  # the next date of a backfill
    backfill_end_at: int | None = None
    last_task: int | None = None  # the id of the newest build task
    last_run: str | None = None  # the run that `last_task` submits

    @property
    def parsed_definition(self) -> ScheduleDefinition:
        return ScheduleDefinition.loads(self.definition)

    @property
    def due_at(self) -> int | None:
        return get_earliest_timestamp(self.next_at, self.backfill_at)

    @property
    def allow_overlap(self) -> int:
        return int(self.parsed_definition.allow_overlap)


def create_schedule(name: str, definition: str, now: int) -> ScheduleState:
    state = ScheduleState(name, definition, is_paused=1)
    if not state.parsed_definition.is_initially_paused:
        resume_schedule(state, now)
    return state


def redefine_schedule(state: ScheduleState, definition: str, now: int) -> None:
    """A missed date remains due only if the new timetable has it too."""
    old_timetable, state.definition = state.parsed_definition.timetable, definition
    timetable = state.parsed_definition.timetable
    if not state.is_paused:
        date = None if state.next_at is None else next(timetable.iterate_dates(state.next_at, now), None)
        is_missed = date is not None and old_timetable.get_next_date(date - 1) == date
        state.next_at = date if is_missed else timetable.get_next_date(now)
    if state.backfill_at is not None and state.backfill_end_at is not None:
        set_backfill(state, state.backfill_at, state.backfill_end_at)


def pause_schedule(state: ScheduleState) -> None:
    """It also discards the remaining dates of a backfill. A build task that is already stored wins."""
    state.is_paused = 1
    state.next_at = state.backfill_at = state.backfill_end_at = None


def resume_schedule(state: ScheduleState, now: int) -> None:
    if state.is_paused:
        state.is_paused, state.next_at = 0, state.parsed_definition.timetable.get_next_date(now)


def set_backfill(state: ScheduleState, start_at: int, end_at: int) -> None:
    state.backfill_at = next(state.parsed_definition.timetable.iterate_dates(start_at, end_at), None)
    state.backfill_end_at = None if state.backfill_at is None else end_at


def is_in_backfill(state: ScheduleState, run_name: str) -> bool:
    """The names of a schedule's runs sort by date."""
    if state.backfill_at is None or state.backfill_end_at is None:
        return False
    return (
        format_run_name(state.name, state.backfill_at)
        <= run_name
        <= format_run_name(state.name, state.backfill_end_at)
    )


def pop_due_date(state: ScheduleState, now: int) -> int:
    """Return the date to run. The latest missed date wins against earlier ones, and against a backfill."""
    if state.next_at is not None and state.next_at <= now:
        timetable = state.parsed_definition.timetable
        date = timetable.get_latest_date(state.next_at, now)
        state.next_at = timetable.get_next_date(date)
        return date
    assert state.backfill_at is not None and state.backfill_end_at is not None
    date = state.backfill_at
    set_backfill(state, date + 1, state.backfill_end_at)
    return date
