"""`deferral schedules`."""

import datetime as dt
from typing import TYPE_CHECKING, Annotated
from zoneinfo import ZoneInfo

import typer

from deferral.cli import terminal
from deferral.cli.options import Db, Json, open_client
from deferral.model.errors import InvalidArgument

if TYPE_CHECKING:
    from deferral.client import Schedule

Name = Annotated[str, typer.Argument(metavar="NAME")]


def list_schedules(db: Db = None, json: Json = False) -> None:
    """List the schedules, with their next dates and last runs."""
    with open_client(db) as client:
        schedules = client.schedules()
    if json:
        terminal.print_json(schedules)
        return
    rows = [
        (
            schedule.name,
            schedule.cron or f"every {schedule.interval}",
            schedule.timezone,
            _format_status(schedule),
            terminal.format_datetime(schedule.next_date),
            schedule.last_state,
            _format_last_run(schedule),
        )
        for schedule in schedules
    ]
    terminal.print_table(["schedule", "cron", "timezone", "status", "next (utc)", "last state", "run"], rows)


def _format_status(schedule: Schedule) -> str:
    if not schedule.is_loaded:
        return "not loaded"
    if schedule.backfill_date is not None:
        return "backfilling"
    return "paused" if schedule.is_paused else "active" if schedule.next_date else "ended"


def _format_last_run(schedule: Schedule) -> str | None:
    return f"task {schedule.build_task_id}: {schedule.error}" if schedule.error else schedule.last_run


def pause_schedule(name: Name, db: Db = None) -> None:
    """Start no more runs, including those of a backfill. Active runs continue."""
    with open_client(db) as client:
        client.pause_schedule(name)
    terminal.print_line(f'The schedule "{name}" is paused.')


def resume_schedule(name: Name, db: Db = None) -> None:
    """Start runs again, from the next date."""
    with open_client(db) as client:
        next_date = client.resume_schedule(name).next_date
    description = f"next runs at {terminal.format_datetime(next_date)} UTC" if next_date else "has ended"
    terminal.print_line(f'The schedule "{name}" {description}.')


def backfill_schedule(
    name: Name,
    start: Annotated[str, typer.Argument(metavar="START", help="An ISO 8601 date or time.")],
    end: Annotated[str, typer.Argument(metavar="END", help="Inclusive. A date includes its whole day.")],
    db: Db = None,
    json: Json = False,
) -> None:
    """Run the past dates from START to END that have no run. Both default to the schedule's time zone."""
    with open_client(db) as client:
        timezone = next((item.timezone for item in client.schedules() if item.name == name), "UTC")
        start_date = _parse_date(start, "START", timezone, dt.time.min)
        run_names = client.backfill_schedule(name, start_date, _parse_date(end, "END", timezone, dt.time.max))
    if json:
        terminal.print_json({"runs": run_names})
    else:
        count_text = terminal.pluralize(len(run_names), "date")
        terminal.print_line(f"Backfilling {count_text}, from {run_names[0]} to {run_names[-1]}.")


def _parse_date(text: str, name: str, timezone: str, default_time: dt.time) -> dt.datetime:
    try:
        value = dt.datetime.combine(dt.date.fromisoformat(text), default_time)
    except ValueError:
        try:
            value = dt.datetime.fromisoformat(text)
        except ValueError:
            raise InvalidArgument(
                f"{name} must be an ISO 8601 date or time, such as 2030-01-31, not {text!r:.80}"
            ) from None
    return value if value.tzinfo else value.replace(tzinfo=ZoneInfo(timezone))


def delete_schedule(name: Name, db: Db = None) -> None:
    """Delete a schedule that was removed from the app. Its runs remain."""
    with open_client(db) as client:
        client.delete_schedule(name)
    terminal.print_line(f'Deleted the schedule "{name}".')
