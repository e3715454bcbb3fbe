"""Clock changes in a running service. libfaketime limits them to the service's process tree."""

import threading
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from deferral import BaseOperator
from deferral.triggers import DateTimeTrigger
from tests.processes.cluster import APP_MODULE, LONG_LEASE_OPTIONS
from tests.processes.operators import DeferringOperator, JobOperator, LocalTimeOperator, TimerOperator

pytestmark = pytest.mark.slow


class CoroutineTimerTrigger(DateTimeTrigger):
    """Overriding `cleanup` makes a timer run as a coroutine in a runner."""

    async def cleanup(self):
        pass


class DateTimeOperator(BaseOperator):
    def __init__(self, wake_at, **kwargs):
        super().__init__(**kwargs)
        self.wake_at = wake_at

    def execute(self, context):
        self.defer(trigger=CoroutineTimerTrigger(self.wake_at), method_name="get_event")

    def get_event(self, context, event):
        return event


class EventBlockingOperator(JobOperator):
    def run_job(self, context):
        threading.Event().wait()  # time.sleep raises EINVAL under libfaketime


class FakeTime:
    def __init__(self, directory, *, include_monotonic=False):
        library_path = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)
        if library_path is None:
            pytest.skip("libfaketime is not installed")
        self._path = directory / "offset"
        self.set_offset(0)
        self.environment = {
            "LD_PRELOAD": str(library_path),
            "FAKETIME_TIMESTAMP_FILE": str(self._path),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": str(int(not include_monotonic)),
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
        }

    def set_offset(self, offset_seconds):
        temporary_path = self._path.with_suffix(".tmp")
        temporary_path.write_text(f"{offset_seconds:+}")
        temporary_path.replace(self._path)


@pytest.mark.parametrize("step_seconds", [3600, -3600])
def test_wall_clock_step_changes_no_deadline_timer_or_event(
    postgres_cluster, event_log, tmp_path, step_seconds
):
    fake_time = FakeTime(tmp_path)
    service = postgres_cluster.start_standalone(env=fake_time.environment, app=[APP_MODULE, __name__])
    deadline_id, timer_id, event_id, running_id = postgres_cluster.submit_many(
        [
            TimerOperator(event_log / "deadline", 86_400, execution_timeout=1800),
            TimerOperator(event_log / "timer", 1800),
            DeferringOperator(event_log / "event", timeout=1800),
            EventBlockingOperator(event_log / "running", execution_timeout=1800),
        ]
    )
    postgres_cluster.wait_for_state(deadline_id, "deferred")
    postgres_cluster.wait_for_state(timer_id, "deferred")
    (event_log / "event").wait_for_event("trigger_start")
    (event_log / "running").wait_for_event("launch")

    fake_time.set_offset(step_seconds)
    (event_log / "event").release_barrier()
    coroutine_timer_id = postgres_cluster.submit(DateTimeOperator(datetime.now(UTC) + timedelta(minutes=30)))
    due_timer_id = postgres_cluster.submit(DateTimeOperator(datetime.now(UTC)))

    local_time = postgres_cluster.wait_for_completion(postgres_cluster.submit(LocalTimeOperator())).result
    assert local_time - datetime.now(UTC).timestamp() == pytest.approx(step_seconds, abs=600)
    assert [postgres_cluster.wait_for_completion(id).state for id in (event_id, due_timer_id)] == [
        "success",
        "success",
    ]
    postgres_cluster.wait_for_state(coroutine_timer_id, "deferred")
    postgres_cluster.wait_for_heartbeats(service)
    states = [
        postgres_cluster.get(id).state for id in (deadline_id, timer_id, coroutine_timer_id, running_id)
    ]
    assert states == ["deferred", "deferred", "deferred", "running"]


def test_runner_receives_drift_corrections_during_deferral(postgres_cluster, event_log, tmp_path):
    fake_time = FakeTime(tmp_path, include_monotonic=True)
    postgres_cluster.start_scheduler()
    triggerer = postgres_cluster.start_triggerer(*LONG_LEASE_OPTIONS, env=fake_time.environment)
    id = postgres_cluster.submit(DeferringOperator(event_log, timeout=600))
    event_log.wait_for_event("trigger_start")

    fake_time.set_offset(1200)
    postgres_cluster.wait_for_heartbeats(triggerer, 3)
    event_log.release_barrier()

    assert postgres_cluster.wait_for_completion(id).state == "success"
