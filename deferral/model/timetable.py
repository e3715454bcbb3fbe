"""The logical dates of a schedule, as timestamps in whole seconds."""

import datetime as dt
from collections.abc import Iterator
from typing import NamedTuple, Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from deferral.model.clock import MAX_TIMESTAMP, SECOND, to_datetime, to_microseconds, to_timestamp
from deferral.model.errors import InvalidArgument, format_suggestion

_PRESETS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@quarterly": "0 0 1 */3 *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


class Timetable(NamedTuple):
    """It has either `cron` or `interval`. Both bounds are inclusive."""

    cron: str | None
    interval: int | None
    timezone: str
    start_at: int | None
    end_at: int | None

    @classmethod
    def parse(cls, cron: object, timezone: object, start_date: object, end_date: object) -> Self:
        start_at = None if start_date is None else to_timestamp(start_date, "start_date") // SECOND * SECOND
        end_at = None if end_date is None else to_timestamp(end_date, "end_date")
        if start_at is not None and end_at is not None and end_at < start_at:
            raise InvalidArgument(f"end_date ({end_date}) must not be before start_date ({start_date})")
        if not isinstance(cron, dt.timedelta):
            return cls(_parse_cron(cron), None, _parse_timezone(timezone), start_at, end_at)
        if cron.total_seconds() < 1 or cron.total_seconds() % 1:
            raise InvalidArgument(f"an interval must be a whole number of seconds, 1 or more, not {cron!r}")
        return cls(None, to_microseconds(cron, "the interval"), _parse_timezone(timezone), start_at, end_at)

    def get_next_date(self, after: int) -> int | None:
        """Return the first date that is later than `after`, or None if there is none."""
        if self.start_at is not None:
            after = max(after, self.start_at - 1)
        if self.interval is not None:
            date = after + self.interval - (after - (self.start_at or 0)) % self.interval
        else:
            date = self._get_next_cron_date(after)
        return date if date < MAX_TIMESTAMP and (self.end_at is None or date <= self.end_at) else None

    def _get_next_cron_date(self, after: int) -> int:
        assert self.cron is not None
        try:
            matches = CronSim(self.cron, to_datetime(after).astimezone(ZoneInfo(self.timezone)))
            # From the second pass of a repeated hour, cronsim yields a fixed time of the first pass.
            dates = (to_timestamp(match, "the date") for match in matches)
            return next((date for date in dates if date > after), MAX_TIMESTAMP)
        except OverflowError:
            return MAX_TIMESTAMP

    def get_latest_date(self, first_date: int, now: int) -> int:
        """Return the last date from `first_date` to `now`.

        It bisects, because cronsim's reverse iteration omits dates in a repeated hour.
        """
        latest_date, upper_bound, probe = first_date, now, first_date
        while latest_date < upper_bound:
            if (date := self.get_next_date(probe)) is not None and date <= upper_bound:
                latest_date = date
            else:
                upper_bound = probe
            probe = (latest_date + upper_bound) // 2
        return latest_date

    def iterate_dates(self, start_at: int, end_at: int) -> Iterator[int]:
        date = self.get_next_date(start_at - 1)
        while date is not None and date <= end_at:
            yield date
            date = self.get_next_date(date)


def _parse_cron(cron: object) -> str:
    if callable(cron):
        raise InvalidArgument('schedule needs a cron expression, as in @schedule("0 2 * * *")')
    if not isinstance(cron, str):
        raise InvalidArgument(f"cron must be a cron expression, a preset or a timedelta, not {cron!r:.80}")
    fields = _PRESETS.get(cron.strip().lower(), cron).split()
    if len(fields) != 5:
        raise InvalidArgument(
            "cron must have 5 fields (minute, hour, day of month, month, day of week) or be one of "
            f"{', '.join(_PRESETS)}, not {cron!r:.80}{format_suggestion(cron, _PRESETS)}"
        )
    expression = " ".join(fields)
    try:
        next(CronSim(expression, dt.datetime(2000, 1, 1)))
    except CronSimError as error:
        raise InvalidArgument(f"the cron expression {cron!r:.80} is invalid: {str(error).lower()}") from None
    except StopIteration:
        raise InvalidArgument(f"the cron expression {cron!r:.80} matches no date") from None
    return expression


def _parse_timezone(timezone: object) -> str:
    name = "UTC" if timezone is dt.UTC else str(getattr(timezone, "key", timezone))
    try:
        return ZoneInfo(name).key
    except ValueError, LookupError, OSError:
        raise InvalidArgument(
            f'timezone must be an IANA name such as "Europe/Paris", not {timezone!r:.80}'
            f"{format_suggestion(name, available_timezones())}"
        ) from None
