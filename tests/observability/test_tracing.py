"""Spans in the harness, with the real SDK and its in-memory exporter."""

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

import deferral.opentelemetry
from deferral import BaseOperator
from deferral.triggers import ChildTasks
from tests.observability.operators import PASSWORD, FailingOperator, SuccessOperator, WaitingOperator


@pytest.fixture
def exporter():
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    deferral.opentelemetry.instrument(provider)
    yield exporter
    deferral.opentelemetry.uninstrument()


def test_wait_span_lasts_until_deadline_and_is_reported_once(harness, exporter):
    harness.wait(harness.submit(WaitingOperator(60)))
    spans = exporter.get_finished_spans()
    assert [span.name.removeprefix("WaitingOperator.") for span in spans] == [
        "submit",
        "execute",
        "wait",
        "handle_trigger_timeout",
        "on_kill",
    ]
    assert {span.parent.span_id for span in spans[1:]} == {spans[0].context.span_id}
    assert spans[2].end_time - spans[2].start_time == 60 * 10**9
    assert spans[1].status.is_ok


def test_retries_and_children_share_trace_and_errors_are_masked(harness, exporter):
    class ParentOperator(BaseOperator):
        def execute(self, context):
            child = FailingOperator(password=PASSWORD, retries=1, retry_delay=0)
            self.defer(trigger=ChildTasks([child]), method_name="finish")

        def finish(self, context, event):
            pass

    harness.wait(harness.submit(ParentOperator()))
    spans = exporter.get_finished_spans()
    failures = [span for span in spans if span.name == "FailingOperator.execute"]
    assert [(span.attributes["deferral.try_number"], span.status.status_code) for span in failures] == [
        (1, StatusCode.ERROR),
        (2, StatusCode.ERROR),
    ]
    assert failures[0].events[0].attributes["exception.message"] == "rejected ***"
    assert len({span.context.trace_id for span in spans}) == 1
    assert not any(PASSWORD in span.to_json() for span in spans)


def test_staged_submit_keeps_trace(harness, exporter, monkeypatch):
    monkeypatch.setattr(
        "deferral.store.staging.needs_staging", lambda database, _: database.backend.name == "sqlite"
    )
    harness.submit_many([SuccessOperator(), SuccessOperator()])
    harness.run()
    submit_span, *spans = exporter.get_finished_spans()
    assert [span.parent.span_id for span in spans] == [submit_span.context.span_id] * 2
