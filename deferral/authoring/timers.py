"""Time-based triggers. Each is stored as an indexed timestamp, and runs no coroutine."""

import datetime as dt
from collections.abc import AsyncIterator
from typing import Any

from deferral.authoring.registry import init_later_mixins
from deferral.authoring.trigger import BaseTrigger, TriggerEvent
from deferral.model import encryption
from deferral.model.clock import (
    MAX_TIMESTAMP,
    SECOND,
    Duration,
    current_clock,
    to_datetime,
    to_microseconds,
    to_timedelta,
    to_timestamp,
)


class _Timer(BaseTrigger):
    """The event's payload is the due time, as a UTC datetime."""

    def _get_due_timestamp(self, now: int) -> int:
        raise NotImplementedError

    async def run(self) -> AsyncIterator[TriggerEvent]:
        """Used only by a subclass, or by another trigger that delegates to this one."""
        import anyio

        clock = current_clock.get()
        due_at = self._get_due_timestamp(clock.get_timestamp())
        while (remaining_duration := due_at - clock.get_timestamp()) > 0:
            await anyio.sleep(remaining_duration / SECOND)
        yield TriggerEvent(to_datetime(due_at))

    def _get_deferral_fields(self, now: int) -> dict[str, Any]:
        if type(self).run is not _Timer.run or type(self).cleanup is not BaseTrigger.cleanup:
            return super()._get_deferral_fields(now)
        due_at = self._get_due_timestamp(now)
        return {
            "trigger": self.stored_name,
            "timer": due_at,
            "event": encryption.dump_value(to_datetime(due_at), "the due time"),
        }


class TimeDeltaTrigger(_Timer):
    """Fires once `delta` has elapsed since the task deferred."""

    def __init__(self, delta: Duration) -> None:
        self.delta = to_timedelta(to_microseconds(delta, "delta"))
        init_later_mixins(self, TimeDeltaTrigger)

    def _get_due_timestamp(self, now: int) -> int:
        return min(now + to_microseconds(self.delta, "delta"), MAX_TIMESTAMP)


class DateTimeTrigger(_Timer):
    """Fires at `moment`, which must have a time zone."""

    def __init__(self, moment: dt.datetime) -> None:
        self.moment = to_datetime(to_timestamp(moment, "moment"))
        init_later_mixins(self, DateTimeTrigger)

    def _get_due_timestamp(self, now: int) -> int:
        return to_timestamp(self.moment, "moment")
