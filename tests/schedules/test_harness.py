import datetime as dt
import itertools

import pytest

from deferral import BaseOperator, Client, Conflict, InvalidArgument, TaskNotFound, schedule
from deferral.authoring.registry import get_loaded_classes
from deferral.testing import Harness
from deferral.triggers import TimeDeltaTrigger

START = dt.datetime(2027, 1, 1, tzinfo=dt.UTC)
HOUR = dt.timedelta(hours=1)


class Job(BaseOperator):
    def __init__(self, seconds=0, **kwargs):
        super().__init__(**kwargs)
        self.seconds = seconds

    def execute(self, context):
        if self.seconds:
            self.defer(trigger=TimeDeltaTrigger(dt.timedelta(seconds=self.seconds)), method_name="finish")
        return context["logical_date"], dict(context["params"])

    def finish(self, context, event):
        pass


@pytest.fixture
def harness(request):
    url = request.getfixturevalue("url" if "url" in request.fixturenames else "sqlite_url")
    with Harness(url, start=START) as harness:
        yield harness


def add_schedule(harness, cron="@hourly", function=lambda date: [Job()], **options):
    harness.add_schedule(schedule(cron, name="job", **options)(function))


def list_run_hours(harness):
    return sorted((run.logical_date - START) / HOUR for run in harness.runs())


def test_each_date_gets_one_run_with_its_options(harness, url):
    add_schedule(harness, timeout=60, params={"region": "eu"})
    harness.advance(2 * HOUR)
    assert list_run_hours(harness) == [1, 2]
    (record,) = harness.schedules()
    assert (record.last_run, record.last_state) == ("job@2027-01-01T02:00:00Z", "success")
    assert (record.next_date, record.is_loaded) == (START + 3 * HOUR, True)
    assert harness.get_run(record.last_run).deadline == START + 2 * HOUR + dt.timedelta(seconds=60)
    assert harness.tasks(run=record.last_run)[0].result == (START + 2 * HOUR, {"region": "eu"})


@pytest.mark.parametrize(
    ("cron", "start", "hours", "expected_dates"),
    [
        ("30 2 * * *", "2027-03-27T12:00Z", 48, ["03-28 03:00+0200", "03-29 02:30+0200"]),
        ("30 2 * * *", "2027-10-30T12:00Z", 48, ["10-31 02:30+0200", "11-01 02:30+0100"]),
        ("*/30 3 * * 0", "2027-10-30T12:00Z", 24, ["10-31 03:00+0100", "10-31 03:30+0100"]),
        ("@hourly", "2027-10-30T23:30Z", 2, ["10-31 02:00+0200", "10-31 02:00+0100"]),
    ],
)
def test_function_receives_local_dates_through_dst_change(cron, start, hours, expected_dates):
    dates = []

    def record_date(date):
        dates.append(date.strftime("%m-%d %H:%M%z"))
        return Job()

    with Harness(start=dt.datetime.fromisoformat(start)) as harness:
        add_schedule(harness, cron, record_date, timezone="Europe/Paris")
        harness.advance(hours * HOUR)
        assert dates == expected_dates
        assert len({run.logical_date for run in harness.runs()}) == 2


def test_schedule_that_was_not_added_does_not_run(harness):
    schedule("@hourly", name="other")(lambda date: [Job()])
    harness.advance(2 * HOUR)
    assert harness.schedules() == harness.tasks() == []


def test_only_latest_date_runs_after_outage(harness):
    add_schedule(harness)
    harness.advance(10_000.5 * HOUR, run=False)
    harness.advance(0.5 * HOUR)
    assert list_run_hours(harness) == [10_000, 10_001]


@pytest.mark.parametrize(
    ("allow_overlap", "expected_hours"),
    [(False, [(1, 1), (3, 3.5)]), (True, [(1, 1), (2, 2), (3, 3), (4, 4)])],
)
def test_active_run_delays_next_unless_overlap_is_allowed(harness, url, allow_overlap, expected_hours):
    add_schedule(harness, function=lambda date: [Job(9000)], allow_overlap=allow_overlap)
    harness.advance(4 * HOUR)
    hours = [((run.logical_date - START) / HOUR, (run.created_at - START) / HOUR) for run in harness.runs()]
    assert sorted(hours) == expected_hours


def test_broken_function_is_visible_and_clear_submits_its_run(harness):
    results = [None]
    add_schedule(harness, function=lambda date: results[0])
    harness.advance(1.5 * HOUR)
    (record,) = harness.schedules()
    assert record.last_state == "failed"
    assert record.error.message == 'the schedule "job" must return a list of operators, not None'
    results[0] = [Job()]
    harness.clear(record.build_task_id)
    harness.advance(HOUR)
    assert list_run_hours(harness) == [1, 2]


def test_failure_after_submit_does_not_call_function_again(harness, monkeypatch):
    def submit_and_fail(*args, **kwargs):
        Client.submit_many(harness, *args, **kwargs)
        raise ConnectionError

    counter = itertools.count()
    add_schedule(harness, function=lambda date: [Job(task_id=f"job{next(counter)}")])
    monkeypatch.setattr(harness, "submit_many", submit_and_fail)
    harness.advance(1.5 * HOUR)
    tasks = [(task.task_id, task.state, task.try_number) for task in harness.tasks()]
    assert tasks == [("schedule:job", "success", 2), ("job0", "success", 1)]


def test_async_function_skips_date_with_empty_list(harness):
    async def build_even_hours(date):
        return [] if date.hour % 2 else [Job()]

    add_schedule(harness, function=build_even_hours)
    harness.advance(3 * HOUR)
    assert list_run_hours(harness) == [2]
    assert harness.schedules()[0].last_state == "skipped"


def test_paused_dates_get_no_run_and_deploy_preserves_state(harness):
    add_schedule(harness, paused=True)
    harness.advance(2.5 * HOUR)
    assert harness.resume_schedule("job").next_date == START + 3 * HOUR
    add_schedule(harness, paused=True, allow_overlap=True)
    harness.advance(HOUR)
    assert harness.pause_schedule("job").is_paused
    add_schedule(harness, "30 * * * *")
    harness.advance(2 * HOUR)
    assert list_run_hours(harness) == [3]


def test_start_and_end_dates_bound_runs(harness):
    add_schedule(harness, 1.5 * HOUR, start_date=START + 2 * HOUR, end_date=START + 5 * HOUR)
    harness.advance(10 * HOUR)
    assert list_run_hours(harness) == [2, 3.5, 5]
    assert harness.schedules()[0].next_date is None


@pytest.mark.parametrize(
    ("cron", "expected_hours"), [("15 * * * *", [2.25]), ("0,15 * * * *", [1.25, 2, 2.25])]
)
def test_changed_expression_keeps_missed_date_only_if_it_matches(harness, cron, expected_hours):
    add_schedule(harness)
    harness.advance(1.5 * HOUR, run=False)
    add_schedule(harness, cron)
    harness.advance(HOUR)
    assert list_run_hours(harness) == expected_hours


def test_removed_schedule_stops_and_can_be_deleted(url):
    with Harness(url, start=START) as harness:
        add_schedule(harness)
        with pytest.raises(Conflict, match="remove it from the app first"):
            harness.delete_schedule("job")
    del get_loaded_classes()["schedule:job"]
    with Harness(url, start=START) as harness:
        harness.advance(2 * HOUR)
        assert (harness.tasks(), harness.schedules()[0].is_loaded) == ([], False)
        harness.delete_schedule("job")
        assert harness.schedules() == []


def test_delete_cancels_unstarted_build_task(sqlite_url):
    with Harness(sqlite_url, start=START) as harness:
        add_schedule(harness, function=lambda date: 1 / 0)
        harness.advance(HOUR)
    del get_loaded_classes()["schedule:job"]
    with Client(sqlite_url) as client:
        assert [task.state for task in client.tasks()] == ["up_for_retry"]
        client.delete_schedule("job")
        assert [task.state for task in client.tasks()] == ["aborted"]


@pytest.mark.parametrize(("cron", "expected_hours"), [("0 2 * * *", [2]), ("30 2 * * *", [])])
def test_later_missed_date_runs_if_both_expressions_have_it(sqlite_url, cron, expected_hours):
    with Harness(sqlite_url, start=START) as harness:
        add_schedule(harness)
    with Harness(sqlite_url, start=START + 2.75 * HOUR) as harness:
        add_schedule(harness, cron)
        harness.advance(1)
        assert list_run_hours(harness) == expected_hours


def test_backfill_runs_missing_past_dates_one_at_a_time(harness, url):
    add_schedule(harness, function=lambda date: [Job(60)], paused=True)
    harness.backfill_schedule("job", START - HOUR, START - HOUR)
    harness.advance(60)
    assert len(harness.backfill_schedule("job", START - 2 * HOUR, START + 9 * HOUR)) == 3
    with pytest.raises(Conflict, match="has a backfill"):
        harness.backfill_schedule("job", START, START)
    harness.advance(HOUR)
    runs = harness.runs()[::-1]
    assert [(run.logical_date - START) / HOUR for run in runs] == [-1, -2, 0]
    assert [(run.created_at - START).total_seconds() for run in runs] == [0, 60, 120]


def test_wait_for_run_covers_pending_backfill_dates(harness, url):
    add_schedule(harness, function=lambda date: [Job(3600)], paused=True)
    *_, last_name = harness.backfill_schedule("job", START - 3 * HOUR, START - HOUR)
    with pytest.raises(TimeoutError, match="has not submitted it"):
        harness.wait_for_run(last_name, timeout=0)
    with pytest.raises(TaskNotFound):
        harness.wait_for_run("job@2020-01-01T00:00:00Z")
    assert harness.wait_for_run(last_name).state == "success"


def test_due_date_precedes_backfill_and_pause_discards_it(harness):
    add_schedule(harness, function=lambda date: [Job(2400)])
    harness.backfill_schedule("job", START - 9 * HOUR, START)
    harness.advance(1.5 * HOUR)
    harness.pause_schedule("job")
    harness.advance(9 * HOUR)
    assert list_run_hours(harness) == [-9, -8, 1]


def test_invalid_request_is_rejected(harness):
    add_schedule(harness, HOUR)
    with pytest.raises(TaskNotFound, match='did you mean "job"'):
        harness.pause_schedule("jobs")
    with pytest.raises(InvalidArgument, match="no past dates"):
        harness.backfill_schedule("job", START, START - HOUR)
    with pytest.raises(InvalidArgument, match="too many past dates"):
        harness.backfill_schedule("job", START - 10_000 * HOUR, START)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cron": "61 * * * *"}, "invalid: bad minute"),
        ({"cron": "* * * * * *"}, "must have 5 fields"),
        ({"cron": "@dayly"}, 'did you mean "@daily"'),
        ({"cron": "0 0 30 2 *"}, "bad day-of-month"),
        ({"cron": "0 0 */30 2 1#2"}, "matches no date"),
        ({"cron": 60}, "a preset or a timedelta"),
        ({"cron": print}, "needs a cron expression"),
        ({"cron": dt.timedelta()}, "whole number of seconds"),
        ({"timezone": "Europe/Pariss"}, 'did you mean "Europe/Paris"'),
        ({"timeout": -1}, "timeout must be zero or more"),
        ({"start_date": dt.datetime(2027, 1, 1)}, "start_date has no time zone"),
        ({"start_date": START, "end_date": START - HOUR}, "must not be before"),
        ({"paused": "no"}, "paused must be True or False"),
        ({"name": "a/b"}, "name must be"),
        ({}, "takes one argument"),
    ],
)
def test_invalid_definition_raises_at_import(options, message):
    with pytest.raises(InvalidArgument, match=message):
        schedule(**{"cron": "@daily", "name": "invalid"} | options)(lambda: [Job()])


def test_duplicate_name_raises_at_import(monkeypatch):
    monkeypatch.setattr("deferral.authoring.schedules._loaded_schedules", {})
    with pytest.raises(InvalidArgument, match='both scheduled as "duplicate"'):
        for _ in range(2):
            schedule("@daily", name="duplicate")(lambda date: [])
