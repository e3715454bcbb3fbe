"""A provider's `on_kill` after a deferral that could not save one of its attributes."""

import pytest

from deferral.airflow import AirflowOperator
from tests.airflow.jobs import JobOperator, read_events, record_event


class FakeClient:
    """A type that the codec cannot store."""

    def __init__(self, log_path):
        self.log_path = log_path

    def cancel_job(self, job_id):
        record_event(self.log_path, f"client cancelled {job_id}")


class ClientOperator(JobOperator):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.client = None

    def execute(self, context):
        self.client = FakeClient(self.log_path)
        super().execute(context)


class ClientReadingOperator(ClientOperator):
    def on_kill(self):
        if self.client is not None:
            self.client.cancel_job(self.job_id)


class ClientRecreatingOperator(ClientOperator):
    def on_kill(self):
        if self.client is None:
            self.client = FakeClient(self.log_path)
        self.client.cancel_job(self.job_id)


class KillLoggingOperator(JobOperator):
    def on_kill(self):
        self.log.info("cancelling %s", self.job_id)
        super().on_kill()


def cancel_deferred_task(harness, provider_class, log_path):
    id = harness.submit(AirflowOperator(provider_class, log_path=log_path))
    harness.run()
    assert harness.get(id).state == "deferred"
    harness.cancel(id)
    harness.run()
    return harness.get(id)


def test_on_kill_that_reads_unsaved_attribute_sets_cleanup_incomplete(harness, log_path):
    task = cancel_deferred_task(harness, ClientReadingOperator, log_path)

    assert (task.state, task.cleanup_incomplete) == ("aborted", True)
    assert "ClientReadingOperator.client was set in an earlier step and not saved" in task.cleanup_error
    assert "WARNING the attribute provider.client is not saved" in harness.logs(task.id)
    assert read_events(log_path) == ["trigger killed job-1"]


@pytest.mark.parametrize(
    ("provider_class", "expected_entry"),
    [(ClientRecreatingOperator, "client cancelled job-1"), (ClientOperator, "operator killed job-1")],
)
def test_on_kill_that_recreates_or_ignores_unsaved_attribute_completes_cleanup(
    harness, log_path, provider_class, expected_entry
):
    task = cancel_deferred_task(harness, provider_class, log_path)

    assert (task.state, task.cleanup_incomplete, task.cleanup_error) == ("aborted", False, None)
    assert read_events(log_path) == ["trigger killed job-1", expected_entry]


def test_logger_cache_is_not_reported_as_unsaved_attribute(harness, log_path):
    task = cancel_deferred_task(harness, KillLoggingOperator, log_path)

    assert (task.state, task.cleanup_incomplete) == ("aborted", False)
    assert "cancelling job-1" in harness.logs(task.id)
    assert "not saved" not in harness.logs(task.id)
