"""Airflow trigger events, delivered to an Airflow operator and to a native operator."""

import asyncio
import datetime as dt
from collections import OrderedDict

import pytest
from airflow.providers.standard.triggers.temporal import DateTimeTrigger, TimeDeltaTrigger
from airflow.sdk import Asset
from airflow.triggers.base import TriggerEvent

import deferral
from deferral.airflow import AirflowOperator, AirflowTrigger
from deferral.triggers import SignalTrigger
from tests.airflow.jobs import JobOperator, JobTrigger, NativeJobOperator, read_events, record_event


@pytest.fixture(params=["airflow", "native"])
def build_operator(request, log_path):
    if request.param == "native":
        return lambda **kwargs: NativeJobOperator(log_path=log_path, **kwargs)
    return lambda **kwargs: AirflowOperator(JobOperator, log_path=log_path, **kwargs)


class AssetTrigger(JobTrigger):
    def serialize(self):
        return "incorrect.module.AssetTrigger", super().serialize()[1]

    async def run(self):
        await asyncio.sleep(self.seconds)
        yield TriggerEvent(OrderedDict(asset=Asset("orders")))

    async def cleanup(self):
        record_event(self.log_path, "cleanup")


class UnloadedPathTrigger(JobTrigger):
    def serialize(self):
        return "this.UnloadedTrigger", {}


class AssetOperator(NativeJobOperator):
    def execute(self, context):
        self.defer(trigger=AirflowTrigger(AssetTrigger(self.log_path, "job")), method_name="execute_complete")

    def execute_complete(self, context, event):
        return type(event["asset"]).__name__, event["asset"].name


class TimerOperator(deferral.BaseOperator):
    def execute(self, context):
        self.defer(
            trigger=AirflowTrigger(TimeDeltaTrigger(dt.timedelta(hours=1))), method_name="execute_complete"
        )

    def execute_complete(self, context, event):
        return event.isoformat()


def test_resume_method_receives_payload(harness, build_operator):
    payload = {"rows": 3, "at": dt.datetime(2030, 1, 1, tzinfo=dt.UTC)}
    id = harness.submit(build_operator(trigger_kwargs={"payload": payload}))
    harness.advance(100)
    assert harness.get(id).result["event"] == payload


def test_harness_fires_airflow_trigger(harness, build_operator):
    id = harness.submit(build_operator())
    harness.run()
    harness.fire(id, {"status": "success"})
    harness.run()
    assert harness.get(id).result["event"] == {"status": "success"}


@pytest.mark.parametrize(
    ("event", "expected_state", "expected_result"),
    [
        ("TaskSuccessEvent", "success", 7),
        ("TaskSkippedEvent", "skipped", None),
        ("TaskFailedEvent", "failed", None),
    ],
)
def test_task_end_event_ends_task_without_resume(
    harness, build_operator, event, expected_state, expected_result
):
    id = harness.submit(build_operator(trigger_kwargs={"end_event": event, "payload": 7}))
    harness.advance(100)
    task = harness.get(id)
    assert (task.state, task.result, task.cleanup_incomplete) == (expected_state, expected_result, False)


@pytest.mark.parametrize(
    ("event", "expected_kill_count"),
    [("TaskSuccessEvent", 0), ("TaskSkippedEvent", 1), ("TaskFailedEvent", 1)],
)
def test_task_end_event_without_result_calls_only_operator_on_kill(
    harness, build_operator, log_path, event, expected_kill_count
):
    """The event does not confirm that the job ended. Airflow never calls a fired trigger's `on_kill`."""
    harness.submit(build_operator(trigger_kwargs={"end_event": event}))
    harness.advance(100)
    assert [event_line.removesuffix(" job-1") for event_line in read_events(log_path)] == [
        "operator killed"
    ] * expected_kill_count


def test_task_failed_event_is_retried(harness, build_operator):
    id = harness.submit(build_operator(trigger_kwargs={"end_event": "TaskFailedEvent"}, retries=1))
    harness.advance(100)
    assert harness.get(id).state == "up_for_retry"


def test_airflow_serialized_payload_round_trips_and_cleanup_runs(harness, log_path):
    id = harness.submit(AssetOperator(log_path=log_path))
    harness.advance(100)
    assert (harness.get(id).result, read_events(log_path)) == (("Asset", "orders"), ["cleanup"])


def test_time_trigger_fires_at_target_time_with_timestamp_payload(harness):
    target_time = dt.datetime.now(dt.UTC) + dt.timedelta(hours=1)
    id = harness.submit(TimerOperator())
    harness.advance(3599.5)
    assert harness.get(id).state == "deferred"
    harness.advance(0.5)
    assert harness.get(id).result == target_time.isoformat()


def test_trigger_log_is_written_to_task_log(harness, build_operator):
    id = harness.submit(build_operator(task_id="export"))
    harness.advance(100)
    assert "for export" in harness.logs(id)


@pytest.mark.parametrize("invalid_trigger", [DateTimeTrigger, SignalTrigger("resume")])
def test_non_airflow_trigger_is_rejected(invalid_trigger):
    with pytest.raises(deferral.TaskDeferralError, match="takes an instance of an Airflow trigger"):
        AirflowTrigger(invalid_trigger)


def test_trigger_serialized_as_unloaded_class_is_rejected():
    with pytest.raises(deferral.TaskDeferralError, match=r'"this\.UnloadedTrigger", which is not a loaded'):
        AirflowTrigger(UnloadedPathTrigger("events.log", "job"))
