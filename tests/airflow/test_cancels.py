"""Stops of providers that have no `on_kill` or two of them, and the provider's own timeout hooks."""

import pytest
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import BaseOperator
from botocore.exceptions import ClientError

from deferral.airflow import AirflowOperator
from tests.airflow.jobs import JobOperator, JobSensor, JobTrigger, read_events, record_event

ERRORS = {
    "refused": ClientError({"Error": {"Code": "InvalidRequestException"}}, "StopJob"),
    "throttled": ClientError({"Error": {"Code": "ThrottlingException"}}, "StopJob"),
    "unreachable": ConnectionError("the job service is unavailable"),
}


def send_cancel(log_path, responses):
    """A fake job service, which returns `responses` in order and then repeats the last."""
    response = responses[min(len(read_events(log_path)), len(responses) - 1)]
    record_event(log_path, response)
    if response != "accepted":
        raise ERRORS[response]


class CancellingTrigger(JobTrigger):
    def serialize(self):
        return f"{__name__}.CancellingTrigger", super().serialize()[1]

    async def on_kill(self):
        send_cancel(self.log_path, self.payload)


class TriggerOnlyOperator(BaseOperator):
    def __init__(self, *, log_path, responses, **kwargs):
        super().__init__(**kwargs)
        self.log_path, self.responses = log_path, responses

    def execute(self, context):
        self.defer(
            trigger=CancellingTrigger(self.log_path, "job", payload=self.responses), method_name="execute"
        )


class CancellingOperator(TriggerOnlyOperator):
    def on_kill(self):
        send_cancel(self.log_path, self.responses)


class FallbackOperator(JobOperator):
    def on_defer_timeout(self, context):
        return f"{context['ti'].task_id} replaced {self.job_id}"


class ExtendingOperator(JobOperator):
    def on_defer_timeout(self, context):
        self.defer(trigger=JobTrigger(self.log_path, self.job_id, seconds=1), method_name="execute_complete")


class ReasonReturningOperator(JobOperator):
    def handle_trigger_timeout(self, context):
        return context["timeout_reason"]


@pytest.mark.parametrize("stop", ["timeout", "cancel"])
@pytest.mark.parametrize(
    ("responses", "is_incomplete"),
    [
        (["accepted", "refused"], False),
        (["accepted", "unreachable", "refused"], False),
        (["unreachable", "accepted", "refused", "refused"], False),
        (["accepted", "unreachable"], True),
        (["accepted", "throttled"], True),
        (["refused"], True),
    ],
)
def test_only_rejection_after_accepted_cancel_is_ignored(harness, log_path, stop, responses, is_incomplete):
    operator = AirflowOperator(
        CancellingOperator, log_path=log_path, responses=responses, execution_timeout=5, cleanup_timeout=30
    )
    id = harness.submit(operator)
    harness.run()
    if stop == "cancel":
        harness.cancel(id)
    harness.advance(60)
    task = harness.get(id)
    assert (task.state.is_final, task.cleanup_incomplete) == (True, is_incomplete)
    assert is_incomplete or read_events(log_path) == responses


@pytest.mark.parametrize(
    ("provider_class", "arguments"),
    [(TriggerOnlyOperator, {"responses": ["accepted"]}), (JobOperator, {}), (JobSensor, {})],
)
def test_stop_that_sends_cancel_adds_no_note(harness, log_path, provider_class, arguments):
    id = harness.submit(AirflowOperator(provider_class, log_path=log_path, execution_timeout=5, **arguments))
    harness.advance(5)
    assert (harness.get(id).state, harness.get(id).notes) == ("timed_out", {})


@pytest.mark.parametrize(
    ("provider_class", "expected_result"),
    [
        (FallbackOperator, "load replaced job-1"),
        (ExtendingOperator, {"job_id": "job-1", "event": None}),
        (ReasonReturningOperator, "trigger_timeout"),
    ],
)
def test_timeout_hook_of_provider_is_called(harness, log_path, provider_class, expected_result):
    id = harness.submit(AirflowOperator(provider_class, task_id="load", log_path=log_path, defer_timeout=5))
    harness.advance(10)
    assert (harness.get(id).result, read_events(log_path)) == (expected_result, [])


def test_failed_bash_command_completes_its_cleanup(harness):
    id = harness.submit(AirflowOperator(BashOperator, bash_command="false"))
    harness.run()
    assert (harness.get(id).state, harness.get(id).cleanup_incomplete) == ("failed", False)
