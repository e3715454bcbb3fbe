"""Building `Schedule` records, for the client and the web API."""

from deferral.client.records import Schedule
from deferral.model.clock import to_datetime, to_timedelta
from deferral.model.errors import TaskError
from deferral.model.schedules import ScheduleState, format_stored_name
from deferral.model.states import State
from deferral.store import runs, schedules
from deferral.store.backends.base import Connection
from deferral.store.database import Database
from deferral.store.transaction import Transaction


def list_schedules(database: Database) -> list[Schedule]:
    def build_records(connection: Connection) -> list[Schedule]:
        live_classes = schedules.get_live_classes(connection, now)
        states = schedules.list_schedules(connection)
        return [_build_record(connection, state, live_classes) for state in states]

    now = database.get_timestamp()
    return database.run_query(build_records)


def set_paused(
    database: Database, name: str, is_paused: bool, expected_paused: bool | None = None
) -> Schedule:
    def update_schedule(transaction: Transaction) -> Schedule:
        state = schedules.set_paused(transaction, name, is_paused, expected_paused)
        connection = transaction.connection
        return _build_record(connection, state, schedules.get_live_classes(connection, transaction.now))

    return database.run_transaction(update_schedule)


def _build_record(connection: Connection, state: ScheduleState, live_classes: set[str]) -> Schedule:
    timetable, last_state, error = state.parsed_definition.timetable, None, None
    if state.last_task is not None and state.last_run is not None:
        last_state, error = schedules.get_build_status(connection, state.last_task)
        if runs.find_run_row(connection, state.last_run) is not None:
            last_state, error = runs.get_run_status(connection, state.last_run).state, None
    return Schedule(
        name=state.name,
        cron=timetable.cron,
        interval=to_timedelta(timetable.interval),
        timezone=timetable.timezone,
        start_date=to_datetime(timetable.start_at),
        end_date=to_datetime(timetable.end_at),
        is_paused=bool(state.is_paused),
        is_loaded=format_stored_name(state.name) in live_classes,
        next_date=to_datetime(state.next_at),
        backfill_date=to_datetime(state.backfill_at),
        last_run=state.last_run,
        last_state=None if last_state is None else State(last_state),
        build_task_id=state.last_task,
        error=TaskError.loads(error),
    )
