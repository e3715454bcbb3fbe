import datetime as dt

import pytest

from deferral import Client
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

APP = "tests.schedules.app"
PAST_DATE = dt.datetime(2020, 1, 1, tzinfo=dt.UTC)


def test_three_schedulers_build_each_date_once(services, url):
    schedulers = [services.start_scheduler(url, "--slots", "2", "--lease", "2", app=APP) for _ in range(3)]
    with Client(url) as client:
        wait_until(lambda: len(client.runs()) >= 3)
        names = client.backfill_schedule("every_second", PAST_DATE, PAST_DATE + dt.timedelta(seconds=1))
        schedulers[0].close()
        wait_until(lambda: {run.name for run in client.runs(1000)} >= set(names))
        client.pause_schedule("every_second")
        results = [client.wait(task.id).result for task in client.tasks(task_id="schedule:every_second")]
        assert sorted(results) == sorted(run.name for run in client.runs(1000))


def test_crashed_function_is_retried_and_blocked_function_times_out(services, sqlite_url):
    services.start_standalone(sqlite_url, "--slots", "3", app=APP)
    with Client(sqlite_url) as client:
        wait_until(client.schedules)
        client.pause_schedule("every_second")
        client.backfill_schedule("blocking", PAST_DATE, PAST_DATE)
        (name,) = client.backfill_schedule("crashing", PAST_DATE, PAST_DATE)
        wait_until(lambda: client.schedules()[1].last_state == "success")
        assert [task.try_number for task in client.tasks(task_id="schedule:crashing")] == [2]
        assert len(client.tasks(run=name)) == 1
        assert wait_until(lambda: client.schedules()[0].error).type == "TaskTimeout"


def test_engine_runs_schedule_of_its_script(services, sqlite_url):
    (services.directory / "script.py").write_text(f"""
import datetime as dt
from deferral import Engine, schedule
from deferral.operators import ShellOperator
from tests.support.waiting import wait_until

@schedule(dt.timedelta(seconds=1), paused=True)
def frequent(date):
    return [ShellOperator(command=["true"])]

if __name__ == "__main__":
    with Engine({sqlite_url!r}, slots=2) as engine:
        engine.resume_schedule("frequent")
        assert engine.wait_for_run(wait_until(engine.runs)[0].name).state == "success"
""")
    assert services.start_python("script.py").wait() == 0
