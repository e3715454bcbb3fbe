"""Durations are elapsed time, and datetimes require a time zone."""

import datetime as dt
from zoneinfo import ZoneInfo

import pendulum
import pytest
from freezegun import freeze_time
from hypothesis import given
from hypothesis import strategies as st

from deferral import InvalidArgument
from deferral.model.clock import (
    SECOND,
    Clock,
    add_duration,
    read_uptime,
    to_datetime,
    to_microseconds,
    to_optional_microseconds,
    to_timestamp,
)

BERLIN = ZoneInfo("Europe/Berlin")
HOUR = 3600 * SECOND


@pytest.mark.parametrize("duration", [90, 90.0, dt.timedelta(minutes=1.5), pendulum.duration(seconds=90)])
def test_duration_accepts_seconds_and_timedelta(duration):
    assert to_microseconds(duration, "value") == 90 * SECOND


def test_optional_duration_distinguishes_none_from_zero():
    assert (to_optional_microseconds(None, "value"), to_optional_microseconds(0, "value")) == (None, 0)


@pytest.mark.parametrize("duration", [-1, -1e-9, dt.timedelta(seconds=-1), float("nan"), True, "5", None])
def test_invalid_duration_error_names_parameter(duration):
    with pytest.raises(InvalidArgument, match=r"^retry_delay must be"):
        to_microseconds(duration, "retry_delay")


@pytest.mark.parametrize("duration", [float("inf"), 10**400, dt.timedelta.max], ids=["inf", "huge", "max"])
def test_infinite_duration_is_clamped_to_valid_datetime(duration):
    assert to_datetime(add_duration(Clock().get_timestamp(), to_microseconds(duration, "value"))).year == 9999


def test_naive_datetime_is_rejected():
    with pytest.raises(InvalidArgument, match=r"start_at has no time zone.*tzinfo="):
        to_timestamp(dt.datetime(2030, 1, 1), "start_at")


@given(st.datetimes(dt.datetime(1971, 1, 1), dt.datetime(9000, 1, 1), timezones=st.just(BERLIN)))
def test_timestamp_round_trips_with_microsecond_precision(value):
    assert to_datetime(to_timestamp(value, "value")) == value.astimezone(dt.UTC)


@pytest.mark.parametrize("datetime_class", [dt.datetime, pendulum.DateTime])
def test_folds_of_ambiguous_time_differ_by_one_hour(datetime_class):
    first_timestamp, second_timestamp = (
        to_timestamp(datetime_class(2025, 10, 26, 2, 30, tzinfo=BERLIN, fold=fold), "value")
        for fold in (0, 1)
    )
    assert to_datetime(first_timestamp) == dt.datetime(2025, 10, 26, 0, 30, tzinfo=dt.UTC)
    assert second_timestamp - first_timestamp == HOUR


@pytest.mark.parametrize("day", [dt.timedelta(days=1), pendulum.duration(days=1)])
@pytest.mark.parametrize(("month", "day_of_month", "expected_hour"), [(3, 29, 13), (10, 25, 11)])
def test_day_is_24_hours_across_dst_transition(day, month, day_of_month, expected_hour):
    noon_timestamp = to_timestamp(dt.datetime(2025, month, day_of_month, 12, tzinfo=BERLIN), "value")
    assert (
        to_datetime(add_duration(noon_timestamp, to_microseconds(day, "value"))).astimezone(BERLIN).hour
        == expected_hour
    )


def test_clock_without_offset_reads_wall_clock():
    with freeze_time("2030-01-01 00:00:00.000001"):
        assert to_datetime(Clock().get_timestamp()) == dt.datetime(2030, 1, 1, 0, 0, 0, 1, dt.UTC)


def test_clock_with_offset_ignores_wall_clock():
    initial_uptime = read_uptime()
    with freeze_time("2030-01-01"):
        assert initial_uptime <= Clock(HOUR).get_timestamp() - HOUR <= read_uptime()
