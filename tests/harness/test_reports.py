"""Listings, history, logs, notes and progress."""

import asyncio
import re
import sys

from deferral import BaseOperator, BaseTrigger, State, TriggerEvent
from tests.harness.operators import (
    JobOperator,
    OneStepOperator,
    advance_and_get_task,
    get_current_time,
    run_task,
    to_timedelta,
)


def test_counts_includes_every_state_and_tasks_filters_by_state(harness):
    ids = harness.submit_many(
        [OneStepOperator(), OneStepOperator(), OneStepOperator("failed"), JobOperator()]
    )
    harness.run()
    assert harness.counts() == dict.fromkeys(State, 0) | {"success": 2, "failed": 1, "deferred": 1}
    assert all(type(state) is State for state in harness.counts())
    assert sorted(task.id for task in harness.tasks()) == ids
    assert [task.id for task in harness.tasks(state=State.FAILED)] == [ids[2]]
    assert [task.state for task in harness.tasks(state="Deferred")] == [State.DEFERRED]


def test_history_records_each_transition_with_time_and_reason(harness):
    start_time = get_current_time()
    history = harness.history(run_task(harness, JobOperator(execution_timeout=5), 60).id)
    assert [
        (entry.at - start_time, entry.state, entry.next_method, entry.reason) for entry in history[1:]
    ] == [
        (to_timedelta(0), "running", None, None),
        (to_timedelta(0), "deferred", "collect_result", "execution_timeout"),
        (to_timedelta(5), "scheduled", "__timeout__", "execution_timeout"),
        (to_timedelta(5), "running", "__timeout__", "execution_timeout"),
        (to_timedelta(5), "timed_out", None, "execution_timeout"),
    ]
    assert history[0].state == "scheduled"
    assert all(entry.try_number == 1 and entry.actor for entry in history)


class LoggingTrigger(BaseTrigger):
    async def run(self):
        self.log.info("line 3")
        print("line 4")
        self.progress(1, 4)
        await asyncio.sleep(10)
        yield TriggerEvent()

    async def cleanup(self):
        print("line 5")


class LoggingOperator(BaseOperator):
    def execute(self, context):
        print("line 1")
        self.log.warning("line %d", 2)
        self.defer(trigger=LoggingTrigger(), method_name="collect_result")

    def collect_result(self, context, event):
        print("line 6", file=sys.stderr)

    def on_cleanup(self, context):
        print("line 7", end="")


def test_steps_hooks_and_triggers_share_ordered_log_readable_during_try(harness):
    unrelated_id = harness.submit(JobOperator(duration=10))
    task = run_task(harness, LoggingOperator(), 5)
    assert re.findall(r"line (\d)", harness.logs(task.id)) == list("1234")
    harness.advance(5)
    assert re.findall(r"line (\d)", harness.logs(task.id)) == list("1234567")
    assert "line" not in harness.logs(unrelated_id)


def test_stdout_has_buffer_and_encoding(harness):
    class BinaryOutputOperator(BaseOperator):
        def execute(self, context):
            sys.stdout.buffer.write("prêt\n".encode(sys.stdout.encoding))

    task = run_task(harness, BinaryOutputOperator())
    assert (task.error, harness.logs(task.id)) == (None, "prêt\n")


def test_oversized_line_and_log_are_truncated_with_marker(harness):
    class LargeOutputOperator(BaseOperator):
        def execute(self, context):
            print("first \0\ud800")
            print("x" * 3_000_000)
            print("after the long line")
            for _ in range(3000):
                print("y" * 1000)

    task = run_task(harness, LargeOutputOperator())
    log = harness.logs(task.id)
    assert task.state == "success"
    first_line, long_line, next_line, *_, last_line = log.splitlines()
    assert (first_line, next_line) == ("first \0\ud800", "after the long line")
    assert len(long_line) < 17_000 and "truncated" in long_line
    assert len(log) < 2.26 * 2**20 and "[log truncated" in log and last_line == "y" * 1000


def test_secret_argument_is_masked_in_repr_log_and_error(harness):
    class SecretLoggingOperator(BaseOperator):
        def __init__(self, password):
            super().__init__()
            self.password = password

        def execute(self, context):
            print("using", self.password)
            raise ValueError(f"{self.password} was rejected")

    task = run_task(harness, SecretLoggingOperator("hunter2"))
    assert task.error.message == "*** was rejected"
    assert "using ***" in harness.logs(task.id)
    assert "hunter2" not in f"{task!r} {harness.logs(task.id)}"


def test_notes_are_merged_and_persist_across_tries(harness):
    class NoteOperator(BaseOperator):
        def execute(self, context):
            if context["try_number"] == 1:
                context.note(url="https://jobs.example/1", try_count=1)
                raise ValueError
            context.note(try_count=context["notes"]["try_count"] + 1)
            return dict(context["notes"])

    task = run_task(harness, NoteOperator(retries=1))
    assert task.notes == {"url": "https://jobs.example/1", "try_count": 1}
    task = advance_and_get_task(harness, task.id, 30)
    assert task.notes == task.result == {"url": "https://jobs.example/1", "try_count": 2}


def test_last_progress_update_of_step_is_stored(harness):
    class ProgressOperator(BaseOperator):
        def execute(self, context):
            for completed_count in range(1001):
                context.progress(completed_count, 1000)

    progress = run_task(harness, ProgressOperator()).progress
    assert (progress.done, progress.total) == (1000, 1000)


def test_trigger_reports_progress_while_task_is_deferred(harness):
    task = run_task(harness, LoggingOperator(), 5)
    assert (task.state, task.progress.done, task.progress.total) == ("deferred", 1, 4)
