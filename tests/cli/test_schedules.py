from deferral import schedule
from tests.schedules.conftest import _unload_schedules  # noqa: F401


def test_commands_list_pause_resume_and_backfill(deferral, harness):
    @schedule("0 2 * * *", timezone="Asia/Tokyo")
    def nightly(date):
        raise ValueError("no such table")

    harness.add_schedule(nightly)
    deferral("schedules", "pause", "nightly")
    assert "paused" in deferral("schedules").stdout
    assert "17:00:00 UTC" in deferral("schedules", "resume", "nightly").stdout
    assert deferral("schedules", "backfill", "nightly", "2020-01-02", "2020-01-03", "--json").json == {
        "runs": ["nightly@2020-01-01T17:00:00Z", "nightly@2020-01-02T17:00:00Z"]
    }
    harness.run()
    assert "ValueError: no such table" in deferral("schedules", "list").stdout
    assert deferral("schedules", "--json").json[0]["last_state"] == "up_for_retry"
    assert "ISO 8601" in deferral("schedules", "backfill", "nightly", "today", "today", exit_code=2).stderr
