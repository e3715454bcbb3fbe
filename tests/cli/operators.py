"""Operators that the tests pass to commands by name."""

import dataclasses
import datetime as dt
import enum
import time
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Literal
from uuid import UUID

from deferral import BaseOperator, BaseSensorOperator
from deferral.triggers import FileTrigger, SignalTrigger, TimeDeltaTrigger

APP = __name__


class Color(enum.Enum):
    RED = "r"
    GREEN = "g"


@dataclasses.dataclass
class DateRange:
    start: dt.date
    days: int = 1


class AnnotatedOperator(BaseOperator):
    def __init__(
        self,
        *,
        text: str = "",
        count: int = 0,
        ratio: float = 0,
        flag: bool = False,
        price: Decimal | None = None,
        day: "dt.date | None" = None,  # noqa: UP037
        timestamp: dt.datetime | None = None,
        time_of_day: dt.time | None = None,
        delay: dt.timedelta | None = None,
        path: Path | None = None,
        uuid: UUID | None = None,
        color: Color | None = None,
        mode: Literal["fast", "slow"] = "fast",
        sizes: list[int] | None = None,
        pair: tuple[str, float] | None = None,
        limits: dict[str, dt.timedelta] | None = None,
        date_range: DateRange | None = None,
        sql: str | Sequence[str] = "",
        label: str | None = None,
        pin_secret: int = 0,
        unresolved: Missing = None,  # noqa: F821
        untyped=None,
        version="1.0",
        **kwargs,
    ):
        super().__init__(**kwargs)


class Export(BaseOperator):
    def __init__(self, *, table: str, rows: int = 1, **kwargs):
        super().__init__(**kwargs)
        print("building")
        if table == "forbidden":
            raise PermissionError("access denied")
        self.table = table

    def execute(self, context):
        if self.table == "failing":
            raise OSError("disk unavailable")
        return self.table


class EchoOperator(BaseOperator):
    """Writes `value` to the log, the notes, and the result or the error."""

    def __init__(self, *, value=None, fail: bool = False, password: str = "", **kwargs):
        super().__init__(**kwargs)
        self.value, self.fail = value, fail

    def execute(self, context):
        print(self.value)
        context.note(value=self.value)
        if self.fail:
            raise ValueError(self.value)
        return self.value


class SignalOperator(BaseOperator):
    def __init__(self, *, signal_timeout: float | None = None, **kwargs):
        super().__init__(**kwargs)
        self.signal_timeout = signal_timeout

    def execute(self, context):
        print(f"deferring on try {context['try_number']}")
        context.progress(1, 4)
        self.defer(trigger=SignalTrigger("go"), method_name="handle_signal", timeout=self.signal_timeout)

    def handle_signal(self, context, event):
        print("resumed")
        return event


class TimerSensor(BaseSensorOperator):
    def execute(self, context):
        self.defer(trigger=TimeDeltaTrigger(3600), method_name="handle_timer", timeout=7200)

    def handle_timer(self, context, event):
        pass


class FileOperator(BaseOperator):
    def __init__(self, *, path: Path, **kwargs):
        super().__init__(**kwargs)
        self.path = path

    def execute(self, context):
        self.defer(trigger=FileTrigger(self.path, interval=0.05), method_name="handle_file")

    def handle_file(self, context, event):
        pass


class BlockingOperator(BaseOperator):
    def execute(self, context):
        while True:
            time.sleep(1)
