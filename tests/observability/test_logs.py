"""Outcome lines, operator labels, and the content of a task's log."""

import json
import logging

import pytest

from deferral import BaseOperator
from deferral.cli.service_logs import LogFormat, _Formatter
from deferral.model.line_buffer import MAX_TAIL_SIZE, LineBuffer
from deferral.model.metrics import MAX_OPERATOR_LABEL_COUNT, Metrics
from deferral.monitoring.prometheus import render_metrics
from deferral.store.database import Database
from deferral.triggers import TimeDeltaTrigger
from tests.observability.operators import (
    PASSWORD,
    FailingOperator,
    LoggingOperator,
    SuccessOperator,
    UnstoppableOperator,
    WaitingOperator,
)

MODULE = "tests.observability.operators"


def format_lines(caplog, log_format):
    records = [
        record for record in caplog.records if record.name in ("deferral.scheduler", "deferral.triggerer")
    ]
    return "\n".join(map(_Formatter(log_format).format, records)).splitlines()


def test_each_event_has_one_line_at_its_level(harness, caplog):
    caplog.set_level(logging.DEBUG, "deferral")
    operators = [
        SuccessOperator(),
        FailingOperator(retries=1, retry_delay=1),
        UnstoppableOperator(60, warn_after=10),
    ]
    harness.submit_many(operators, run="nightly")
    harness.advance(60)
    entries = [json.loads(line) for line in format_lines(caplog, LogFormat.JSON)]
    assert sorted((entry["id"], entry["event"], entry["level"], entry["reason"]) for entry in entries) == [
        (1, "success", "debug", None),
        (2, "failed", "error", None),
        (2, "up_for_retry", "warning", None),
        (3, "cleanup_incomplete", "error", "trigger_timeout"),
        (3, "overdue", "warning", "warn_after"),
        (3, "timed_out", "error", "trigger_timeout"),
    ]
    assert {entry["run"] for entry in entries} == {"nightly"}


def test_text_lines_are_masked_and_quoted(harness, caplog):
    labels = ["plain", 'a "b" postgresql://ann:secret@db/app']
    harness.submit_many([FailingOperator(password=f"{PASSWORD}", task_id=label) for label in labels])
    harness.run()
    suffix = f'try=1 operator={MODULE}.FailingOperator error="ValueError: rejected ***"'
    assert [line.partition(" ")[2] for line in format_lines(caplog, LogFormat.TEXT)] == [
        f"ERROR deferral.scheduler: task failed id=1 label=plain {suffix}",
        f'ERROR deferral.scheduler: task failed id=2 label="a \\"b\\" postgresql://ann:***@db/app" {suffix}',
    ]


def test_metrics_have_operator_label_and_omit_extensions(harness):
    class ExtendingOperator(WaitingOperator):
        stored_name = "Extending"

        def execute(self, context):
            context.extend_deadline(10)
            super().execute(context)

    harness.wait(harness.submit(ExtendingOperator(execution_timeout=20)))
    harness.restart_triggerer()  # so that the scheduler's heartbeat stores its metrics
    harness.run()
    database = Database(harness.url, use_host_clock=True)
    lines = render_metrics(database).decode().splitlines()
    database.close()

    def get_values(prefix, label=""):
        return [float(line.split()[-1]) for line in lines if line.startswith(prefix) and label in line]

    assert get_values('deferral_task_events_total{event="timed_out",operator="Extending"') == [1]
    assert get_values('deferral_try_duration_seconds_sum{operator="Extending"') == [30]
    assert get_values("deferral_transitions_total", 'state="running"') == [2]


def test_operator_labels_are_bounded():
    metrics = Metrics()
    labels = [metrics.get_operator_label(f"Operator{index}") for index in (*range(500), 0)]
    assert (len(set(labels)), labels[-2:]) == (MAX_OPERATOR_LABEL_COUNT + 1, ["other", "Operator0"])


def test_logging_records_reach_task_log(harness, caplog):
    task = harness.wait(harness.submit(LoggingOperator(password=PASSWORD)))
    assert harness.logs(task.id).splitlines() == [
        f"INFO {MODULE}: in the step ***",
        "WARNING isolated: not propagated",
        "INFO own logger",
        f"INFO {MODULE}: in the trigger",
        f"ERROR {MODULE}: in the hook",
    ]
    assert [record.message for record in caplog.records if record.name == MODULE] == ["in the hook"]
    assert logging.root.level == logging.WARNING


def test_long_log_keeps_start_and_bounded_end_across_steps(harness):
    class VerboseOperator(BaseOperator):
        def execute(self, context, event=None, step_index=0):
            for index in range(250 if step_index == 0 else 10):
                print(f"{step_index}/{index} ".ljust(10_000, "."))
            if step_index < 4:
                self.defer(
                    trigger=TimeDeltaTrigger(1), method_name="execute", kwargs={"step_index": step_index + 1}
                )
            raise ValueError("after the output")

        def on_kill(self):
            print("cancelling the job")

    log = harness.logs(harness.wait(harness.submit(VerboseOperator())).id)
    head, tail = log.split("[log truncated: this try reached the limit of 2 MiB]\n")
    assert head.startswith("0/0 ") and MAX_TAIL_SIZE - 10_000 < len(tail) < MAX_TAIL_SIZE + 100
    assert [line.split()[0] for line in tail.splitlines() if line.endswith("..")] == [
        f"{index // 10}/{index % 10}" for index in range(24, 50)
    ]
    assert tail.endswith("ValueError: after the output\nINFO stopping: failed\ncancelling the job\n")


@pytest.mark.parametrize(
    ("writes", "expected_lines"),
    [
        (["a\r\n\r\nb\r", "\n", "c\n"], ["a", "", "b", "c"]),
        (["\r1%", "\r2%", "\r3%", "\r4%", "\n"], ["1%", "4%"]),
        (["1%\r", "2%\r", "3%\r"], ["1%", "3%"]),
        (["1%\r", "2%\r", 1, "3%\r", "4%\r", "done\n"], ["1%", "3%", "done"]),
        (["\rhunt", 1, "er2\r"], ["hunter2"]),
    ],
)
def test_carriage_return_frames_are_throttled(monkeypatch, writes, expected_lines):
    """An integer advances the clock by that many seconds."""
    buffer, lines, now = LineBuffer(), [], 0
    monkeypatch.setattr("deferral.model.line_buffer.read_monotonic_clock", lambda: now)
    for write in writes:
        if isinstance(write, int):
            now += write
        else:
            lines += buffer.feed(write)
    assert lines + buffer.flush_partial_line() == expected_lines
