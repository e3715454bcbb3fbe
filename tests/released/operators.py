"""The application that wrote the core fixtures, using only the documented API of the release.

The fixtures store this module's path and the names of its classes, methods, parameters and attributes.
Renaming any of them requires regenerating the fixtures.
"""

import asyncio
import datetime as dt
import enum
import os
import threading
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path, PurePosixPath, PureWindowsPath
from uuid import UUID
from zoneinfo import ZoneInfo

import pendulum

from deferral import (
    AttributeNotSaved,
    BaseOperator,
    BaseSensorOperator,
    BaseTrigger,
    OutsideWork,
    PokeReturnValue,
    State,
    TaskError,
    TaskSkipped,
    TriggerEvent,
    Unreadable,
)
from deferral.triggers import (
    DateTimeTrigger,
    FileTrigger,
    HttpTrigger,
    PollingTrigger,
    SignalTrigger,
    TimeDeltaTrigger,
)

# Set only by the generator, so that a hook is still running when its scheduler is killed.
BLOCK_HOOKS_VARIABLE = "FIXTURE_BLOCK_HOOKS"

# (hook name, job handle, stop reason or final state), for the hooks that ran in this process.
hook_calls = []


class Region(enum.Enum):
    EUROPE = "eu"


@dataclass(frozen=True)
class JobHandle:
    job_id: str
    region: Region = Region.EUROPE


# At least one value for each type tag of the released codec.
CODEC_VALUES = {
    "json": [None, True, 2**70, 1.5, float("nan"), float("-inf"), "é\x00\ud800'\\"],
    "tuple": (1, (2,)),
    "set": {1, 2},
    "frozenset": frozenset({"a"}),
    "dict": {1: "integer key", "$": "tag key"},
    "datetime": dt.datetime(2025, 10, 26, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
    "offset_datetime": dt.datetime(2025, 1, 2, tzinfo=dt.timezone(dt.timedelta(hours=-3))),
    "naive_datetime": dt.datetime(2025, 1, 2, 3, 4, 5, 6),
    "date": dt.date(2025, 1, 2),
    "time": dt.time(3, 4, 5, 6),
    "timedelta": dt.timedelta(days=-1, microseconds=7),
    "decimal": Decimal("1.10"),
    "uuid": UUID(int=7),
    "bytes": b"\x00\xff",
    "bytearray": bytearray(b"\x01"),
    "path": Path("reports/a.csv"),
    "posix_path": PurePosixPath("reports/b.csv"),
    "windows_path": PureWindowsPath("C:/reports"),
    "pendulum_datetime": pendulum.datetime(2025, 6, 1, 12, tz="Asia/Tokyo"),
    "pendulum_date": pendulum.date(2025, 6, 1),
    "pendulum_time": pendulum.time(12, 30),
    "pendulum_duration": pendulum.duration(years=1, months=2, days=10, seconds=3),
    "enum": Region.EUROPE,
    "dataclass": JobHandle("job"),
    "state": State.DEFERRED,
    "task_error": TaskError("ValueError", "message", "traceback"),
    "unreadable": Unreadable("reason", 1),
}


def block_during_generation():
    if BLOCK_HOOKS_VARIABLE in os.environ:
        threading.Event().wait()


class FileContentTrigger(BaseTrigger):
    """Yields the content of `path` once it exists, or raises if the content is "error"."""

    def __init__(self, path, interval):
        self.path, self.interval = Path(path), interval

    async def run(self):
        self.log.info("watching %s", self.path)
        while not (self.path.exists() and (content := self.path.read_text())):
            await asyncio.sleep(self.interval)
        if content == "error":
            raise ConnectionError("the job service is unavailable")
        yield TriggerEvent(content)


class FileSizeTrigger(PollingTrigger):
    def __init__(self, path, **kwargs):
        super().__init__(**kwargs)
        self.path = Path(path)

    async def poll(self):
        return self.path.exists() and self.path.stat().st_size


TRIGGER_CLASSES = {
    "time_delta": TimeDeltaTrigger,
    "date_time": DateTimeTrigger,
    "signal": SignalTrigger,
    "file": FileTrigger,
    "http": HttpTrigger,
    "coroutine": FileContentTrigger,
    "polling": FileSizeTrigger,
}


class Reservation(OutsideWork):
    def __init__(self, handle):
        self.handle = handle

    def stop(self):
        hook_calls.append(("stop", self.handle, None))


class Job(BaseOperator):
    """Saves a job handle, then defers on `TRIGGER_CLASSES[trigger](**trigger_kwargs)`."""

    handle = None

    def __init__(self, trigger="signal", trigger_kwargs=None, defer_timeout=None, **kwargs):
        super().__init__(**kwargs)
        self.trigger, self.trigger_kwargs = trigger, trigger_kwargs or {"name": "done"}
        self.defer_timeout = defer_timeout

    def launch_job(self, context):
        self.handle = JobHandle(f"{self.task_id}-{context['try_number']}")
        self.checkpoint()
        self.log.info("launched %s", self.handle.job_id)

    def execute(self, context):
        self.launch_job(context)
        trigger = TRIGGER_CLASSES[self.trigger](**self.trigger_kwargs)
        self.defer(trigger=trigger, method_name="collect_result", timeout=self.defer_timeout)

    def collect_result(self, context, event):
        return self.handle.job_id, event

    def on_kill(self):
        hook_calls.append(("on_kill", self.handle, self.stop_reason))

    def on_cleanup(self, context):
        hook_calls.append(("on_cleanup", self.handle, context["state"]))


class StatefulJob(Job):
    """Stores `values` in every supported location, and returns what the last step reads back."""

    transient = ("cache",)
    keep = ("session_token",)

    def __init__(self, *, values, password, **kwargs):
        super().__init__(**kwargs)
        self.values, self.password, self.deleted = values, password, "constructor value"

    def execute(self, context):
        self.launch_job(context)
        self.saved_values, self.session_token = CODEC_VALUES, "kept"
        self.cache, self.api_token, self.lock = "transient", "credential", threading.Lock()
        del self.deleted
        context.own(Reservation(self.handle))
        context.note(job_url="https://jobs.invalid/1", cost=Decimal("0.25"))
        context.progress(3, 10)
        print("printed: é, 'quotes', \\ and 100%")
        self.defer(trigger=SignalTrigger("done"), method_name="wait_again", kwargs={"values": CODEC_VALUES})

    def wait_again(self, context, event, values):
        self.defer(trigger=SignalTrigger("buffered"), method_name="read_state", kwargs={"values": values})

    def read_state(self, context, event, values):
        return {
            "values": {
                "argument": self.values,
                "attribute": self.saved_values,
                "kwargs": values,
                "signal": event,
            },
            "password": self.password,
            "session_token": self.session_token,
            "unsaved": [name for name in ("cache", "api_token", "lock") if self.is_unsaved(name)],
            "has_deleted": hasattr(self, "deleted"),
            "notes": dict(context["notes"]),
        }

    def is_unsaved(self, name):
        try:
            getattr(self, name)
        except AttributeNotSaved:
            return True
        return False


class FailingJob(Job):
    """Raises in the first `failure_count` tries, then returns its notes."""

    def __init__(self, *, failure_count, **kwargs):
        super().__init__(**kwargs)
        self.failure_count = failure_count

    def execute(self, context):
        if context["try_number"] <= self.failure_count:
            context.note(failed_try=context["try_number"])
            raise ConnectionError("status 503")
        return dict(context["notes"])


class FailingKillJob(Job):
    def on_kill(self):
        raise ConnectionError("the cancel request failed")


class BlockingExecuteJob(Job):
    def execute(self, context):
        self.launch_job(context)
        context.note(blocked=True)
        block_during_generation()
        return self.handle.job_id


class BlockingResumeJob(Job):
    def collect_result(self, context, event):
        context.note(blocked=True)
        block_during_generation()


class BlockingCleanupJob(Job):
    def on_cleanup(self, context):
        context.note(blocked=True)
        block_during_generation()
        super().on_cleanup(context)


class CrashingKillJob(Job):
    """During generation, the first `on_kill` call exits its process and the second blocks."""

    def on_kill(self):
        if BLOCK_HOOKS_VARIABLE in os.environ and not Path("crashed").exists():
            Path("crashed").touch()
            os._exit(1)
        self.log.info("on_kill started again")
        block_during_generation()
        super().on_kill()


class FileSensor(BaseSensorOperator):
    poke_count = 0

    def __init__(self, path, **kwargs):
        super().__init__(**kwargs)
        self.path = path

    def poke(self, context):
        self.poke_count += 1
        return PokeReturnValue(Path(self.path).exists(), self.poke_count)


class ReturnCodecValues(BaseOperator):
    def execute(self, context):
        return CODEC_VALUES


class ReturnUpstream(BaseOperator):
    def execute(self, context):
        return dict(context["upstream"])


class Skip(BaseOperator):
    def execute(self, context):
        raise TaskSkipped("no input rows")
