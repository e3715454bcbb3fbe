"""Deadlines and stops call `on_kill` of an Airflow operator and of its trigger."""

import asyncio
import datetime as dt

import pytest
from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

from deferral.airflow import AirflowOperator, AirflowTrigger
from tests.airflow.jobs import (
    JobOperator,
    JobSensor,
    JobTrigger,
    NativeJobOperator,
    read_events,
    record_event,
)

EXPECTED_KILL_EVENTS = ["trigger killed job-1", "operator killed job-1"]


class TwoJobOperator(JobOperator):
    def execute_complete(self, context, event):
        self.job_id = "second"
        self.defer(trigger=JobTrigger(self.log_path, self.job_id), method_name="execute_complete")


class StateCheckingTrigger(JobTrigger):
    """Requests the task's state when cancelled, as providers did before triggers had `on_kill`."""

    def serialize(self):
        return f"{__name__}.StateCheckingTrigger", super().serialize()[1]

    async def run(self):
        try:
            async for event in super().run():
                yield event
        except asyncio.CancelledError:
            RuntimeTaskInstance.get_task_states(self.task_instance.dag_id)
            record_event(self.log_path, "cancelled the job")
            raise


class StateCheckingOperator(NativeJobOperator):
    def execute(self, context):
        self.defer(
            trigger=AirflowTrigger(StateCheckingTrigger(self.log_path, "job")), method_name="execute_complete"
        )


class TimeoutHandlingOperator(AirflowOperator):
    def __init__(self, *, log_path, **kwargs):
        super().__init__(JobOperator, log_path=log_path, defer_timeout=5, **kwargs)

    def on_defer_timeout(self, context):
        return "timeout handled"


class RedeferringOperator(NativeJobOperator):
    def execute(self, context):
        self.defer(
            trigger=AirflowTrigger(JobTrigger(self.log_path, "job")),
            method_name="execute_complete",
            timeout=60,
        )

    def on_defer_timeout(self, context):
        self.execute(context)


@pytest.mark.parametrize("timeout", [5, dt.timedelta(seconds=5)])
def test_execution_timeout_stops_deferred_operator_and_runs_on_kill_hooks(harness, log_path, timeout):
    id = harness.submit(AirflowOperator(JobOperator, log_path=log_path, execution_timeout=timeout))
    harness.advance(4)
    assert (harness.get(id).state, read_events(log_path)) == ("deferred", [])
    harness.advance(1)
    task = harness.get(id)
    assert (task.state, task.timeout_reason) == ("timed_out", "execution_timeout")
    assert read_events(log_path) == EXPECTED_KILL_EVENTS


def test_defer_timeout_fails_try_and_runs_on_kill_hooks(harness, log_path):
    id = harness.submit(AirflowOperator(JobOperator, log_path=log_path, defer_timeout=5.0))
    harness.advance(5)
    task = harness.get(id)
    assert (task.state, task.timeout_reason, task.error.type) == (
        "timed_out",
        "trigger_timeout",
        "DeferTimeout",
    )
    assert read_events(log_path) == EXPECTED_KILL_EVENTS


def test_subclass_handles_defer_timeout(harness, log_path):
    id = harness.submit(TimeoutHandlingOperator(log_path=log_path))
    harness.advance(5)
    assert (harness.get(id).result, read_events(log_path)) == ("timeout handled", [])


@pytest.mark.parametrize(
    ("settings", "expected_state"),
    [({}, "timed_out"), ({"soft_fail": True}, "skipped"), ({"never_fail": True}, "skipped")],
)
def test_sensor_timeout_applies_when_not_passed_to_defer(harness, log_path, settings, expected_state):
    sensor = AirflowOperator(JobSensor, log_path=log_path, timeout=5, retries=3, retry_delay=0, **settings)
    id = harness.submit(sensor)
    harness.advance(5)
    task = harness.get(id)
    assert (task.state, task.timeout_reason, task.try_number) == (expected_state, "sensor_timeout", 1)
    assert read_events(log_path) == ["trigger killed job"]


@pytest.mark.parametrize(("soft_fail", "expected_state"), [(False, "timed_out"), (True, "skipped")])
def test_sensor_defer_timeout_respects_soft_fail(harness, log_path, soft_fail, expected_state):
    sensor = AirflowOperator(JobSensor, log_path=log_path, defer_timeout=5, soft_fail=soft_fail, retries=3)
    id = harness.submit(sensor)
    harness.advance(5)
    assert harness.get(id).state == expected_state


def test_cancel_runs_on_kill_hooks(harness, log_path):
    id = harness.submit(AirflowOperator(JobOperator, log_path=log_path))
    harness.run()
    harness.cancel(id)
    harness.run()
    assert (harness.get(id).state, read_events(log_path)) == ("aborted", EXPECTED_KILL_EVENTS)


def test_clear_runs_on_kill_hooks_and_starts_new_job(harness, log_path):
    id = harness.submit(AirflowOperator(JobOperator, log_path=log_path))
    harness.run()
    harness.clear(id)
    harness.advance(100)
    assert (harness.get(id).result["job_id"], read_events(log_path)) == ("job-2", EXPECTED_KILL_EVENTS)


def test_on_kill_receives_job_id_of_current_try(harness, log_path):
    harness.submit(
        AirflowOperator(JobOperator, log_path=log_path, execution_timeout=5, retries=1, retry_delay=1)
    )
    harness.advance(11)
    assert read_events(log_path) == [*EXPECTED_KILL_EVENTS, "trigger killed job-2", "operator killed job-2"]


def test_trigger_error_fails_try_after_on_kill_hooks(harness, log_path):
    id = harness.submit(
        AirflowOperator(JobOperator, log_path=log_path, trigger_kwargs={"end_event": "error"})
    )
    harness.advance(100)
    task = harness.get(id)
    assert (task.state, task.error.type, read_events(log_path)) == (
        "failed",
        "TaskDeferralError",
        EXPECTED_KILL_EVENTS,
    )
    assert "the job service is unavailable" in task.error.traceback


def test_triggerer_restart_and_success_do_not_run_on_kill(harness, log_path):
    id = harness.submit(AirflowOperator(JobOperator, log_path=log_path))
    harness.advance(10)
    harness.restart_triggerer()
    harness.advance(200)
    assert (harness.get(id).state, read_events(log_path)) == ("success", [])


def test_trigger_requesting_task_state_on_cancel_resumes_after_triggerer_restart(harness, log_path):
    id = harness.submit(StateCheckingOperator(log_path=log_path))
    harness.advance(10)
    harness.restart_triggerer()
    harness.advance(200)
    assert (harness.get(id).state, read_events(log_path)) == ("success", [])


def test_later_stop_does_not_kill_fired_trigger(harness, log_path):
    harness.submit(AirflowOperator(TwoJobOperator, log_path=log_path, execution_timeout=150))
    harness.advance(150)
    assert read_events(log_path) == ["trigger killed second", "operator killed second"]


def test_native_operator_timeout_runs_airflow_trigger_on_kill(harness, log_path):
    id = harness.submit(NativeJobOperator(log_path=log_path, execution_timeout=5))
    harness.advance(5)
    assert (harness.get(id).state, read_events(log_path)) == (
        "timed_out",
        ["trigger killed job", "operator killed"],
    )


def test_repeated_deferral_on_same_trigger_runs_on_kill_once(harness, log_path):
    harness.submit(RedeferringOperator(log_path=log_path, execution_timeout=200))
    harness.advance(200)
    assert read_events(log_path) == ["trigger killed job", "operator killed"]


def test_on_kill_runs_after_template_rendering_error(harness, log_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_JOB_NAME", "job")
    id = harness.submit(AirflowOperator(JobOperator, log_path=log_path, name="{{ var.value.job_name }}"))
    harness.run()
    monkeypatch.delenv("AIRFLOW_VAR_JOB_NAME")
    harness.cancel(id)
    harness.run()
    assert read_events(log_path) == EXPECTED_KILL_EVENTS
