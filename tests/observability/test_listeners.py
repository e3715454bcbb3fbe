"""Listeners and step wrappers, in the harness."""

import asyncio
import contextlib

import pytest
import sqlalchemy as sa

from deferral import (
    BaseAsyncOperator,
    Client,
    InvalidArgument,
    register_listener,
    register_step_wrapper,
    unregister_listener,
)
from deferral.model.clock import MAX_TIMESTAMP
from deferral.model.events import TASK_EVENT_NAMES
from deferral.store import maintenance
from deferral.store.database import Database
from deferral.testing import Harness
from tests.observability.operators import (
    PASSWORD,
    FailingOperator,
    LoggingOperator,
    SuccessOperator,
    UnstoppableOperator,
    WaitingOperator,
)


def record_events(*names):
    events = []
    register_listener(*names or TASK_EVENT_NAMES, name="record")(events.append)
    return events


def count_rows(url, table):
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        return connection.exec_driver_sql(f"SELECT count(*) FROM deferral_{table}").scalar()


def test_retry_event_has_error_of_its_own_try(harness):
    events = record_events()
    harness.wait(harness.submit(FailingOperator(password=PASSWORD, retries=1, retry_delay=0)))
    assert [
        (event.name, event.task.state, event.task.try_number, event.task.error.message) for event in events
    ] == [
        ("up_for_retry", "up_for_retry", 1, "rejected ***"),
        ("failed", "failed", 2, "rejected ***"),
    ]
    assert count_rows(harness.url, "callback") == 0


def test_listener_receives_only_its_events(harness):
    events = record_events("success", "overdue", "timed_out")
    harness.submit(FailingOperator())
    harness.submit(SuccessOperator())
    harness.wait(harness.submit(WaitingOperator(60, warn_after=10)))
    assert [(event.name, event.reason, event.task.result) for event in events] == [
        ("success", None, 1),
        ("overdue", "warn_after", None),
        ("timed_out", "trigger_timeout", None),
    ]


def test_repeated_cleanup_reports_its_failure_and_not_the_outcome_again(harness):
    events = record_events()
    id = harness.submit(UnstoppableOperator())
    harness.run()
    harness.cancel(id)
    harness.wait(id)
    harness.retry_cleanup(id)
    harness.wait(id)
    assert sorted(event.name for event in events) == ["aborted", "cleanup_incomplete", "cleanup_incomplete"]
    assert "cannot be cancelled" in events[-1].task.cleanup_error


def test_extension_during_retry_delay_is_not_an_event(harness):
    events = record_events()
    id = harness.submit(FailingOperator(retries=1, retry_delay=60, total_timeout=600))
    harness.run()
    harness.extend_deadline(id, 60)
    harness.run()
    assert [event.name for event in events] == ["up_for_retry"]


def test_run_ends_once_and_again_after_clear(harness):
    events = record_events("run_ended")
    first, second, waiting = SuccessOperator(), FailingOperator(), WaitingOperator()
    first >> second
    ids = harness.submit_many([first, second, waiting], run="nightly")
    harness.run()
    assert events == []
    harness.signal(ids[2], "go")
    harness.run()
    (event,) = events
    assert (event.run, event.state, event.counts["success"], event.counts["failed"]) == (
        "nightly",
        "failed",
        2,
        1,
    )
    harness.clear(ids[1])
    harness.run()
    assert len(events) == 2


def test_client_queues_calls_while_no_service_runs(url):
    events = record_events("aborted", "run_ended")
    with Harness(url):
        pass
    with Client(url) as client:
        for id in client.submit_many([SuccessOperator() for _ in range(20)], run="nightly"):
            client.cancel(id)
    assert events == []
    with Harness(url) as harness:
        harness.run()
    assert sorted(event.name for event in events) == ["aborted"] * 20 + ["run_ended"]


def test_no_row_is_written_without_listener(url):
    with Client(url) as client:
        client.cancel(client.submit_many([SuccessOperator()], run="nightly")[0])
    assert (count_rows(url, "callback"), count_rows(url, "listener")) == (0, 0)


def test_failing_listener_is_called_three_times_and_affects_no_other(harness, caplog):
    events, call_times = record_events("failed"), []

    @register_listener("failed")
    async def fail(event):
        call_times.append((harness.now - start_date).total_seconds())
        raise RuntimeError(PASSWORD)

    start_date, id = harness.now, harness.submit(FailingOperator(password=PASSWORD))
    for seconds in (9, 1, 59, 1, 3600):
        harness.advance(seconds)
    assert (call_times, len(events)) == ([0, 10, 70], 1)
    assert harness.logs(id).count("RuntimeError: ***") == 3
    assert "failed in attempt 3 of 3" in caplog.text


def test_end_of_pruned_call_does_not_delete_call_that_reuses_its_id(harness):
    first_id = harness.submit(WaitingOperator())
    second_id = harness.submit(SuccessOperator(), upstream=harness.submit(WaitingOperator()))
    reported_ids = []

    @register_listener("aborted")
    def prune_own_task(event):
        reported_ids.append(event.task.id)
        if event.task.id == first_id:
            with contextlib.closing(Database(harness.url)) as database, Client(harness.url) as client:
                list(maintenance.prune_tasks(database, MAX_TIMESTAMP))
                client.cancel(second_id)

    harness.run()
    harness.cancel(first_id)
    harness.advance(1)
    assert reported_ids == [first_id, second_id]


def test_removed_listener_expires_with_its_calls(url):
    events = record_events("success")
    with Harness(url) as harness:
        unregister_listener(events.append)
        harness.wait(harness.submit(SuccessOperator()))
        assert count_rows(url, "callback") == 1
        harness.advance(86_401)
        harness.restart_triggerer()  # so that the scheduler renews its lease
        harness.run()
        assert (events, count_rows(url, "callback"), count_rows(url, "listener")) == ([], 0, 0)


@pytest.mark.parametrize(
    ("register", "message"),
    [
        (lambda: register_listener("faild"), 'did you mean "failed"'),
        (lambda: register_listener(), "the events are success"),
        (lambda: register_listener(print), "takes event names"),
        (lambda: register_listener("failed", timeout=0.1), "at least 1 second"),
        (lambda: register_listener("failed")(lambda: None), "one argument"),
        (lambda: [register_listener("failed")(lambda event: None) for _ in range(2)], "pass name="),
        (lambda: register_step_wrapper(lambda step: None), "generator function"),
    ],
)
def test_invalid_registration_is_rejected(register, message):
    with pytest.raises(InvalidArgument, match=message):
        register()


def test_wrapper_surrounds_steps_triggers_and_hooks(harness):
    calls = []

    @register_step_wrapper
    def record_call(step):
        yield
        calls.append((step.kind, step.name.rpartition(".")[2], step.id, step.run, step.can_block))

    (id,) = harness.submit_many([LoggingOperator()], run="nightly")
    harness.wait(id)
    assert calls == [
        ("step", "execute", id, "nightly", True),
        ("trigger", "LoggingTrigger", id, "nightly", False),
        ("step", "finish", id, "nightly", True),
        ("hook", "on_cleanup", id, "nightly", True),
    ]


def test_wrapper_receives_exception_and_cannot_change_outcome(harness):
    errors = []

    @register_step_wrapper
    def suppress_error(step):
        try:
            yield
        except ValueError as error:
            errors.append(str(error))

    @register_step_wrapper
    def fail_after_step(step):
        try:
            yield
        finally:
            raise RuntimeError("injected wrapper error")

    assert harness.wait(harness.submit(FailingOperator("value"))).error.type == "ValueError"
    task = harness.wait(harness.submit(LoggingOperator()))
    assert (errors, task.state) == (["rejected value"], "success")
    assert "injected wrapper error" in harness.logs(task.id)


def test_async_wrapper_surrounds_only_coroutines(harness):
    calls = []

    class SleepingOperator(BaseAsyncOperator):
        async def execute(self, context):
            calls.append("step")

    @register_step_wrapper
    async def record_call(step):
        await asyncio.sleep(0)
        calls.append("before")
        yield
        calls.append("after")

    harness.wait(harness.submit(SuccessOperator()))
    harness.wait(harness.submit(SleepingOperator()))
    assert calls == ["before", "step", "after"]
