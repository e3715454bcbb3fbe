"""Distribution and handover of deferrals between triggerers, and isolation of faulty triggers."""

import os
import re
import signal

import pytest

from tests.processes.cluster import (
    LONG_LEASE_OPTIONS,
    SHORT_LEASE_OPTIONS,
    get_descendant_pids,
    wait_for_exit,
)
from tests.processes.operators import DeferringOperator, TimerOperator
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

HANDOVER_EVENTS = ["launch job1", "trigger_start", "trigger_start", "collect job1", "cleanup success"]


def get_events_without_trigger_cleanup(event_log):
    return [name for name in event_log.event_names if name != "trigger_cleanup"]


def test_sigterm_transfers_deferral_immediately_without_on_kill(cluster, event_log):
    cluster.start_scheduler()
    first_triggerer = cluster.start_triggerer(*LONG_LEASE_OPTIONS)
    id = cluster.submit(DeferringOperator(event_log))
    event_log.wait_for_event("trigger_start")

    assert first_triggerer.stop() == 0
    assert event_log.event_names[-1] == "trigger_cleanup"
    second_triggerer = cluster.start_triggerer()

    assert event_log.wait_for_event("trigger_start", 2) in get_descendant_pids(second_triggerer)
    event_log.release_barrier()
    assert cluster.wait_for_completion(id).state == "success"
    assert get_events_without_trigger_cleanup(event_log) == HANDOVER_EVENTS


def test_deferrals_of_killed_triggerer_are_reclaimed(cluster, event_log):
    cluster.start_scheduler()
    first_triggerer = cluster.start_triggerer(*SHORT_LEASE_OPTIONS)
    id = cluster.submit(DeferringOperator(event_log))
    event_log.wait_for_event("trigger_start")
    cluster.start_triggerer()

    first_triggerer.kill()

    event_log.wait_for_event("trigger_start", 2)
    event_log.release_barrier()
    assert cluster.wait_for_completion(id).state == "success"
    assert get_events_without_trigger_cleanup(event_log) == HANDOVER_EVENTS


def test_suspended_triggerer_with_running_triggers_is_replaced(cluster, event_log):
    cluster.start_scheduler()
    suspended_triggerer = cluster.start_triggerer(*SHORT_LEASE_OPTIONS)
    id, expiring_id = cluster.submit_many(
        [DeferringOperator(event_log), DeferringOperator(event_log / "expiring", timeout=2)]
    )
    event_log.wait_for_event("trigger_start")

    with cluster.suspend_process(suspended_triggerer):
        wait_until(
            lambda: (
                cluster.services.run_command("health", "--role", "triggerer", db=cluster.url).returncode == 1
            )
        )
        assert cluster.wait_for_completion(expiring_id).state == "timed_out"
        second_triggerer = cluster.start_triggerer()
        assert event_log.wait_for_event("trigger_start", 2) in get_descendant_pids(second_triggerer)
        assert cluster.services.run_command("health", "--role", "triggerer", db=cluster.url).returncode == 0
        event_log.release_barrier()  # both copies of the trigger fire
        assert cluster.wait_for_completion(id).state == "success"
        event_log.wait_for_event("trigger_cleanup", 2)
        expected_history = cluster.history(id)
    suspended_triggerer.wait_for_output("lease expired, and its tasks")
    cluster.wait_for_heartbeats(suspended_triggerer)

    assert cluster.history(id) == expected_history
    assert get_events_without_trigger_cleanup(event_log) == HANDOVER_EVENTS


def test_triggerers_share_deferrals_and_claim_backlog_by_priority(cluster, event_log):
    cluster.start_scheduler()
    triggerers = [cluster.start_triggerer("--capacity", 50) for _ in range(2)]
    initial_log, low_priority_log, high_priority_log, expiring_log = (
        event_log / name for name in ("early", "low", "high", "expiring")
    )

    cluster.submit_many(DeferringOperator(initial_log, "SlowPollingTrigger") for _ in range(60))
    initial_log.wait_for_event("trigger_start", 60)
    assert all(
        set(initial_log.get_pids("trigger_start")) & set(get_descendant_pids(triggerer))
        for triggerer in triggerers
    )
    cluster.submit_many(DeferringOperator(event_log, "SlowPollingTrigger") for _ in range(40))
    event_log.wait_for_event("trigger_start", 40)

    cluster.submit_many(DeferringOperator(low_priority_log, "SlowPollingTrigger") for _ in range(45))
    cluster.submit_many(
        DeferringOperator(high_priority_log, "SlowPollingTrigger", priority=1) for _ in range(40)
    )
    wait_until(lambda: cluster.counts()["deferred"] == 185)
    assert (
        cluster.wait_for_completion(cluster.submit(DeferringOperator(expiring_log, timeout=0.2))).state
        == "timed_out"
    )
    assert (
        not expiring_log.get_pids("trigger_start")
        + low_priority_log.get_pids("trigger_start")
        + high_priority_log.get_pids("trigger_start")
    )
    metrics = cluster.services.run_command("metrics", db=cluster.url).stdout
    assert re.search(r"^deferral_backlog{.*} 85\b", metrics, re.M), metrics

    event_log.release_barrier()
    high_priority_log.wait_for_event("trigger_start", 40)
    assert not low_priority_log.get_pids("trigger_start")


@pytest.mark.parametrize(
    "trigger_name", ["BlockingTrigger", pytest.param("GilBlockingTrigger", marks=pytest.mark.slow)]
)
def test_blocking_trigger_is_reported_and_delays_no_other_task(sqlite_cluster, event_log, trigger_name):
    sqlite_cluster.start_standalone()
    healthy_log = event_log / "healthy"
    healthy_id = sqlite_cluster.submit(DeferringOperator(healthy_log))
    healthy_log.wait_for_event("trigger_start")
    id = sqlite_cluster.submit(DeferringOperator(event_log, trigger_name))
    event_log.wait_for_event("blocked")

    timer_ids = sqlite_cluster.submit_many(TimerOperator(event_log / "timer", 0.2) for _ in range(100))
    expiring_id = sqlite_cluster.submit(DeferringOperator(event_log / "expiring", timeout=0.2))
    healthy_log.release_barrier()

    assert {sqlite_cluster.wait_for_completion(task_id).state for task_id in (*timer_ids, healthy_id)} == {
        "success"
    }
    assert sqlite_cluster.wait_for_completion(expiring_id).state == "timed_out"
    wait_until(lambda: f"{trigger_name} blocked its event loop" in sqlite_cluster.logs(id))
    assert "blocked" not in sqlite_cluster.logs(healthy_id)
    event_log.release_barrier()
    assert sqlite_cluster.wait_for_completion(id).state == "success"
    assert len(event_log.get_pids("trigger_start")) == 1


def test_runner_of_blocked_trigger_is_killed_after_deferral_ends(sqlite_cluster, event_log):
    sqlite_cluster.start_standalone()

    id = sqlite_cluster.submit(DeferringOperator(event_log, "GilBlockingTrigger", timeout=2))

    assert sqlite_cluster.wait_for_completion(id).state == "timed_out"
    wait_for_exit([event_log.wait_for_event("blocked")])


@pytest.mark.parametrize(
    "trigger_name",
    [
        "CrashingTrigger",
        "ThreadCrashingTrigger",
        pytest.param("BlockingCallbackTrigger", marks=pytest.mark.slow),
    ],
)
def test_trigger_that_crashes_or_blocks_runner_fails_only_its_task(sqlite_cluster, event_log, trigger_name):
    sqlite_cluster.start_standalone()
    healthy_log = event_log / "healthy"
    healthy_ids = sqlite_cluster.submit_many(
        DeferringOperator(healthy_log, "SlowPollingTrigger") for _ in range(3)
    )
    healthy_log.wait_for_event("trigger_start", 3)

    task = sqlite_cluster.wait_for_completion(
        sqlite_cluster.submit(DeferringOperator(event_log, trigger_name))
    )

    assert (task.state, task.stop_reason) == ("failed", "trigger_failed")
    assert trigger_name in task.error.message
    assert event_log.event_names[-2:] == ["kill job1 trigger_failed", "cleanup failed"]
    healthy_log.release_barrier()
    assert {sqlite_cluster.wait_for_completion(id).state for id in healthy_ids} == {"success"}


def test_externally_killed_runner_fails_no_deferral(sqlite_cluster, event_log):
    sqlite_cluster.start_standalone()
    id = sqlite_cluster.submit(DeferringOperator(event_log))

    os.kill(event_log.wait_for_event("trigger_start"), signal.SIGKILL)

    event_log.wait_for_event("trigger_start", 2)
    event_log.release_barrier()
    assert sqlite_cluster.wait_for_completion(id).state == "success"
