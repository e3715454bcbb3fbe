from deferral import schedule
from deferral.testing import Harness
from tests.schedules.conftest import _unload_schedules  # noqa: F401


def test_only_admin_changes_schedule_or_reads_its_error(api, url):
    with Harness(url) as harness:
        harness.add_schedule(schedule("@hourly", name="broken")(lambda date: 1 / 0))
        harness.advance(3600)

    def get_schedule(principal_name):
        return api.send_request(principal_name, "GET /api/schedules").json()["schedules"][0]

    assert get_schedule("root")["error"]["type"] == "ZeroDivisionError"
    assert (get_schedule("ann")["cron"], get_schedule("ann")["error"]) == ("0 * * * *", None)
    for action, is_paused in (("pause", True), ("resume", False)):
        assert api.send_request("ann", f"POST /api/schedules/broken/{action}").status_code == 403
        assert (
            api.send_request("root", f"POST /api/schedules/broken/{action}").json()["is_paused"] is is_paused
        )
        assert get_schedule("ann")["is_paused"] is is_paused
        assert api.send_request("root", f"POST /api/schedules/unknown/{action}").status_code == 404
