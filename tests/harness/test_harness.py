"""The clock, the tick methods and the fault injection of `Harness`."""

import asyncio
import datetime as dt
import subprocess
import sys
import threading
import time

import pytest

from deferral import BaseOperator, DeferralError, OutsideWork, SetupError
from deferral.testing import Harness
from tests.harness.operators import (
    JobOperator,
    NeverReadySensor,
    OneStepOperator,
    advance_and_get_task,
    calls,
    get_current_time,
    run_task,
    to_timedelta,
    trigger_calls,
)


def test_harness_uses_private_database_and_restores_clock(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DEFERRAL_DB", "sqlite:///production.db")
    start_time = get_current_time()
    for _ in range(2):
        with Harness() as harness:
            assert harness.tasks() == []
            assert (
                run_task(harness, JobOperator(duration=dt.timedelta(days=7)), dt.timedelta(days=7)).state
                == "success"
            )
    assert get_current_time() - start_time < dt.timedelta(days=1)
    assert list(tmp_path.iterdir()) == []


def test_exit_cancels_triggers_without_stopping_tasks():
    with Harness() as harness:
        run_task(harness, JobOperator())
    assert (trigger_calls, calls) == (["run", "cleanup"], ["execute job-1"])


def test_steps_run_in_calling_thread_with_frozen_clock(harness):
    class SleepingOperator(BaseOperator):
        def execute(self, context):
            time.sleep(0.01)
            return threading.get_ident()

    task = run_task(harness, SleepingOperator(execution_timeout=0.001))
    assert (task.result, task.end_date) == (threading.get_ident(), task.start_date)


def test_advance_with_run_false_runs_no_step(harness):
    start_time = get_current_time()
    id = harness.submit(OneStepOperator())
    harness.advance(dt.timedelta(hours=1), run=False)
    assert (harness.get(id).state, get_current_time()) == ("scheduled", start_time + to_timedelta(3600))


def test_only_innermost_harness_can_advance_clock():
    with Harness() as outer_harness, Harness(), pytest.raises(SetupError, match="close that first"):
        run_task(outer_harness, JobOperator(duration=5), 5)


def test_negative_advance_is_rejected(harness):
    with pytest.raises(DeferralError, match="zero or more"):
        harness.advance(-1)


def test_start_sets_initial_time():
    initial_time = dt.datetime(2040, 2, 29, tzinfo=dt.UTC)
    with Harness(start=initial_time) as harness:
        assert harness.now == get_current_time() == initial_time
        assert run_task(harness, OneStepOperator()).start_date == initial_time


_PANDAS_IMPORT_SCRIPT = """
import datetime, sys
from deferral.testing import Harness
with Harness(start=datetime.datetime(2001, 2, 3, tzinfo=datetime.UTC)):
    assert "pandas" not in sys.modules
    import pandas
    print(pandas.Timestamp(datetime.datetime.now(datetime.UTC)).date())
"""


def test_pandas_can_be_imported_while_clock_is_frozen():
    assert subprocess.check_output([sys.executable, "-c", _PANDAS_IMPORT_SCRIPT], text=True) == "2001-02-03\n"


def test_harness_runs_inside_running_event_loop(harness):
    async def run_operator():
        return run_task(harness, JobOperator(execution_timeout=5), 5).state

    assert asyncio.run(run_operator()) == "timed_out"


def test_wait_advances_clock_to_task_end(harness):
    start_time = get_current_time()
    assert harness.wait(harness.submit(JobOperator(duration=3600))).state == "success"
    assert get_current_time() == start_time + to_timedelta(3600)


@pytest.mark.slow
def test_infinite_loop_at_one_timestamp_raises():
    with Harness() as harness, pytest.raises(RuntimeError, match="poke_interval is 0"):
        run_task(harness, NeverReadySensor(poke_interval=0))


def test_wait_on_blocked_task_raises_timeout_error(harness):
    id = harness.submit(JobOperator())
    with pytest.raises(TimeoutError):
        harness.wait(id, timeout=3600)


def test_fire_is_rejected_for_non_deferred_task(harness):
    task = run_task(harness, OneStepOperator())
    with pytest.raises(DeferralError, match="success"):
        harness.fire(task.id, None)


def test_triggerer_restart_reruns_trigger_and_preserves_deadline(harness):
    task = run_task(harness, JobOperator(execution_timeout=100), 60)
    harness.restart_triggerer()
    assert advance_and_get_task(harness, task.id).trigger_timeout == task.trigger_timeout
    assert (trigger_calls, calls) == (["run", "cleanup", "run"], ["execute job-1"])
    assert advance_and_get_task(harness, task.id, 40).state == "timed_out"


class CheckpointOperator(JobOperator):
    def execute(self, context):
        with context.shield():
            self.job = f"job-{context['try_number']}"
            self.checkpoint()
        calls.append(f"launched {self.job}")


def test_on_kill_reads_checkpointed_attributes_after_crash(harness):
    id = harness.submit(CheckpointOperator())
    harness.crash_at_checkpoint(id)
    task = advance_and_get_task(harness, id)
    assert (task.state, task.stop_reason) == ("failed", "orphaned")
    assert calls == ["on_kill orphaned job-1", "on_cleanup failed"]


def test_injected_crash_occurs_once_and_is_retried(harness):
    id = harness.submit(CheckpointOperator(retries=1))
    harness.crash_at_checkpoint(id)
    assert advance_and_get_task(harness, id, 30).state == "success"
    assert calls[:3] == ["on_kill orphaned job-1", "on_cleanup up_for_retry", "launched job-2"]


def test_owned_outside_work_is_stopped_before_on_kill(harness):
    class Query(OutsideWork):
        def __init__(self, name):
            self.name = name

        def stop(self):
            calls.append(f"stop {self.name}")

    class QueryOwnerOperator(JobOperator):
        def execute(self, context):
            context.own(finished_query := Query("finished"))
            context.disown(finished_query)
            context.own(Query("running"))
            super().execute(context)

    run_task(harness, QueryOwnerOperator(execution_timeout=5), 5)
    assert calls[1:] == ["stop running", "on_kill execution_timeout job-1", "on_cleanup timed_out"]
