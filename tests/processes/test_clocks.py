"""Clock skew between hosts, simulated by starting freezegun in each interpreter."""

import os
from datetime import UTC, datetime

import pytest

from tests.processes.cluster import SHORT_LEASE_OPTIONS
from tests.processes.operators import DeferringOperator, JobOperator, LocalTimeOperator, TimerOperator
from tests.processes.workloads import run_mixed_workload
from tests.support.services import REPOSITORY_ROOT

CLOCK_OFFSET_SCRIPT = """
import datetime, freezegun
freezegun.configure(default_ignore_list=[])
start_at = datetime.datetime.now(datetime.UTC) + datetime.timedelta(hours={hours})
freezegun.freeze_time(start_at, tick=True, real_asyncio=True).start()
"""


def build_clock_offset_environment(directory, hours):
    """Return environment variables that offset a process's clock by `hours`."""
    (site_directory := directory / str(hours)).mkdir()
    (site_directory / "sitecustomize.py").write_text(CLOCK_OFFSET_SCRIPT.format(hours=hours))
    return {"PYTHONPATH": f"{site_directory}{os.pathsep}{REPOSITORY_ROOT}"}


@pytest.mark.slow
def test_opposite_clock_offsets_change_no_outcome(postgres_cluster, event_log, tmp_path):
    started_at = datetime.now(UTC)
    negative_offset_environment, positive_offset_environment = (
        build_clock_offset_environment(tmp_path, -1),
        build_clock_offset_environment(tmp_path, +1),
    )
    scheduler = postgres_cluster.start_scheduler("--lease", 6, env=negative_offset_environment)
    long_running_id = postgres_cluster.submit(JobOperator(event_log / "long_running", execution_timeout=600))
    reaper = postgres_cluster.start_triggerer(*SHORT_LEASE_OPTIONS, env=positive_offset_environment)
    assert (
        postgres_cluster.wait_for_completion(postgres_cluster.submit(LocalTimeOperator())).result
        < started_at.timestamp() - 3000
    )

    run_mixed_workload(postgres_cluster, event_log)
    (event_log / "event").release_barrier()
    event_id, timer_id, execution_timeout_id = postgres_cluster.submit_many(
        [
            DeferringOperator(event_log / "event", timeout=600),
            TimerOperator(event_log / "timer", 0.3, timeout=600),
            JobOperator(event_log / "execution_timeout", execution_timeout=0.5),
        ]
    )

    assert [
        postgres_cluster.wait_for_completion(id).state for id in (event_id, timer_id, execution_timeout_id)
    ] == [
        "success",
        "success",
        "timed_out",
    ]
    for id, min_seconds in ((timer_id, 0.3), (execution_timeout_id, 0.5)):
        assert (
            postgres_cluster.get(id).end_date - postgres_cluster.get(id).start_date
        ).total_seconds() >= min_seconds
    postgres_cluster.wait_for_heartbeats(reaper, 6)
    assert postgres_cluster.get(long_running_id).state == "running"

    scheduler.kill()
    postgres_cluster.wait_for_state(long_running_id, "aborting")
    for task in postgres_cluster.tasks():
        assert all(started_at <= entry.at <= datetime.now(UTC) for entry in postgres_cluster.history(task.id))
