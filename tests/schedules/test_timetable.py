"""The dates of a timetable, compared with a scan of every quarter of an hour around DST changes."""

import datetime as dt
from zoneinfo import ZoneInfo

import pytest

from deferral.model.clock import SECOND, to_datetime, to_timestamp
from deferral.model.timetable import Timetable

QUARTER_HOUR, DAY = 900 * SECOND, 86_400 * SECOND
DST_CHANGES = [
    ("Europe/Paris", "2027-03-28"),
    ("Europe/Paris", "2027-10-31"),
    ("America/New_York", "2027-03-14"),
    ("America/New_York", "2027-11-07"),
    ("America/Santiago", "2027-04-04"),  # at midnight
    ("America/Santiago", "2027-09-05"),
    ("Australia/Lord_Howe", "2027-04-04"),  # by 30 minutes
    ("Australia/Lord_Howe", "2027-10-03"),
]


def parse_timestamp(text):
    return to_timestamp(dt.datetime.fromisoformat(text).replace(tzinfo=dt.UTC), "text")


def list_instants(timezone, day):
    midnight = parse_timestamp(day)
    instants = range(midnight - DAY, midnight + DAY, QUARTER_HOUR)
    local_times = {instant: to_datetime(instant).astimezone(ZoneInfo(timezone)) for instant in instants}
    assert len({time.utcoffset() for time in local_times.values()}) == 2
    return {instant: time.replace(tzinfo=None) for instant, time in local_times.items()}


def assert_dates(timetable, instants, expected_dates):
    for instant in instants:
        if expected_dates[0] <= instant < expected_dates[-1]:
            assert timetable.get_next_date(instant) == min(date for date in expected_dates if date > instant)
            latest_date = max(date for date in expected_dates if date <= instant)
            assert timetable.get_latest_date(expected_dates[0], instant) == latest_date


@pytest.mark.parametrize(("timezone", "day"), DST_CHANGES)
@pytest.mark.parametrize(("hour", "minute"), [(0, 0), (1, 30), (2, 15), (3, 0), (23, 30)])
def test_fixed_time_occurs_once_a_day_at_first_instant_that_reaches_it(timezone, day, hour, minute):
    instants = list_instants(timezone, day)
    targets = {time.replace(hour=hour, minute=minute) for time in instants.values()}
    expected_dates = [
        min(instant for instant, time in instants.items() if time >= target)
        for target in sorted(targets)
        if min(instants.values()) <= target <= max(instants.values())
    ]
    assert_dates(Timetable.parse(f"{minute} {hour} * * *", timezone, None, None), instants, expected_dates)


@pytest.mark.parametrize(("timezone", "day"), DST_CHANGES)
@pytest.mark.parametrize(("cron", "minutes"), [("@hourly", {0}), ("*/30 * * * *", {0, 30})])
def test_wildcard_hour_follows_elapsed_time(timezone, day, cron, minutes):
    instants = list_instants(timezone, day)
    expected_dates = [instant for instant, time in instants.items() if time.minute in minutes]
    assert_dates(Timetable.parse(cron, timezone, None, None), instants, expected_dates)


def test_interval_counts_from_start_date_and_includes_both_bounds():
    start_at = parse_timestamp("2027-03-27T00:07")
    bounds = to_datetime(start_at), to_datetime(start_at + 2 * DAY)
    timetable = Timetable.parse(dt.timedelta(days=1), "Europe/Paris", *bounds)
    assert list(timetable.iterate_dates(0, 2 * start_at)) == [start_at, start_at + DAY, start_at + 2 * DAY]
    assert timetable.get_latest_date(start_at, 2 * start_at) == start_at + 2 * DAY
