"""Every example runs as a script and prints its expected output."""

import datetime as dt
import re

import pytest

from deferral.testing import Harness
from examples import pipeline, scheduled_pipeline
from tests.support.documentation import remove_timeout_lines
from tests.support.services import REPOSITORY_ROOT

EXAMPLES_DIRECTORY = REPOSITORY_ROOT / "examples"
EXPECTED_OUTPUT_PATTERNS = {
    "remote_job": "short: success; job status: done\nlong: timed_out; job status: cancelled\n",
    "async_jobs": "success: 49\ntimed_out: 1\n",
    "fallback": "success {'rate': 1.08, 'is_cached': True}\n",
    "defer_again": "timed_out by execution_timeout, after [1-3] reminders\n",
    "sensor_timeout": "timed_out by sensor_timeout, on try 1 of 4\n",
    "custom_trigger": "success: finished in 3 s\n",
    "custom_reason": "skipped by market_closed\n",
    "batch_api": (
        "normal: success {'callback': {'row_count': 1200}}\n"
        "lose_callback: success {'poll': {'row_count': 1200}}\n"
        "hang: timed_out heartbeat_timeout\ndone done cancelled\n"
    ),
    "scheduled_pipeline": (
        "nightly@2025-01-31T01:00:00Z success\nnightly@2025-02-01T01:00:00Z success\n"
        "daily report: 195\nmonthly report: 7\n"
    ),
    "pipeline": (
        "delivery +success .*orders.csv\n"
        "north +success +150\nsouth +success +80\nwest +success +45\n"
        "approval +success +approved by ops\n"
        "publish +success .*north.txt.*south.txt.*west.txt.*\n"
        "alert +skipped *\nteardown +success *\n"
    ),
}


def test_every_example_has_expected_output():
    assert {path.stem for path in EXAMPLES_DIRECTORY.glob("*.py")} == {
        *EXPECTED_OUTPUT_PATTERNS,
        "batch_service",
        "job_service",
        "test_with_harness",
    }


@pytest.mark.parametrize(
    "example_name",
    [
        name if name == "remote_job" else pytest.param(name, marks=pytest.mark.slow)
        for name in EXPECTED_OUTPUT_PATTERNS
    ],
)
def test_example_prints_expected_output(services, example_name):
    process = services.start_python(EXAMPLES_DIRECTORY / f"{example_name}.py")
    assert process.wait() == 0
    assert re.fullmatch(EXPECTED_OUTPUT_PATTERNS[example_name], remove_timeout_lines(process.output))


def run_pipeline(harness, data_directory, order_row):
    """Run the pipeline for one day without an approval signal, and return its tasks by `task_id`."""
    (data_directory / "orders.csv").write_text(f"region,amount\n{order_row}\n")
    ids = pipeline.submit_pipeline(harness, data_directory)
    harness.advance(86_400)
    assert not (data_directory / "staging").exists()
    return {task_id: harness.get(id) for task_id, id in ids.items()}


def test_pipeline_publishes_small_total_without_approval(harness, tmp_path):
    tasks = run_pipeline(harness, tmp_path, "north,5")
    assert tasks["approval"].result == "approved by default"
    assert (tmp_path / "published" / "north.txt").read_text() == "5\n"
    assert tasks["north"].start_date == tasks["south"].start_date < tasks["west"].start_date


def test_pipeline_skips_publish_and_alert_for_large_unapproved_total(harness, tmp_path):
    tasks = run_pipeline(harness, tmp_path, "north,5000")
    assert (tasks["publish"].state, tasks["alert"].state) == ("skipped", "skipped")


def test_pipeline_runs_alert_and_teardown_after_failure(harness, tmp_path):
    tasks = run_pipeline(harness, tmp_path, "north,five")
    assert (tasks["publish"].state, tasks["teardown"].state) == ("upstream_failed", "success")
    assert tasks["alert"].result == [tasks["north"].id]


@pytest.mark.parametrize(
    ("amounts", "pool_size", "expected_state"), [("five", 2, "failed"), ("5", 0, "timed_out")]
)
def test_scheduled_pipeline_alerts_and_removes_staging(
    tmp_path, monkeypatch, amounts, pool_size, expected_state
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "input" / "2030-01-02").mkdir(parents=True)
    (tmp_path / "input" / "2030-01-02" / "north.txt").write_text(amounts)
    with Harness(start=dt.datetime(2030, 1, 2, tzinfo=dt.UTC)) as harness:
        harness.set_pool("warehouse", pool_size)
        harness.add_schedule(scheduled_pipeline.nightly)
        harness.advance(dt.timedelta(hours=3))
        (run,) = harness.runs()
        states = {task.task_id: task.state for task in harness.tasks(run=run.name)}
    assert run.state == expected_state
    assert (states["alert"], states["remove_staging"]) == ("success", "success")
    assert not (tmp_path / "staging" / "2030-01-02").exists() and not (tmp_path / "output").exists()
