"""Pool limits apply across schedulers, and a service's resource usage is bounded."""

import itertools
from collections import Counter

import psutil
import pytest

from tests.processes.blocking_operators import SleepingOperator
from tests.processes.cluster import APP_MODULE
from tests.processes.operators import EchoOperator, QueryOperator, RedeferringOperator
from tests.support.waiting import wait_until


def test_pool_limits_active_jobs_across_deferrals_and_cancels_on_two_schedulers(cluster, event_log):
    cluster.start_standalone("--slots", 1)
    cluster.start_scheduler("--slots", 1)
    cluster.set_pool("warehouse", 2)
    ids = cluster.submit_many(
        QueryOperator(event_log / index, event_log, pool="warehouse") for index in range(20)
    )
    wait_until(lambda: cluster.counts()["deferred"] == 2)
    assert (
        cluster.wait_for_completion(cluster.submit(EchoOperator())).state == "success"
    )  # deferred tasks occupy no slots

    for index, id in enumerate(ids):
        (event_log / index).wait_for_event("trigger_start")
        if index % 3:
            (event_log / index).release_barrier()
        else:
            cluster.cancel(id)

    assert [cluster.wait_for_completion(id).state for id in ids] == [
        "success" if index % 3 else "aborted" for index in range(20)
    ]
    active_job_counts = list(
        itertools.accumulate(1 if name == "begin" else -1 for name in event_log.event_names)
    )
    assert (len(active_job_counts), max(active_job_counts), active_job_counts[-1]) == (40, 2, 0)


LOW_FILE_LIMIT_SCRIPT = """
import resource, runpy
resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
runpy.run_module("deferral", run_name="__main__")
"""


def start_with_low_file_limit(cluster, slot_count):
    options = "--slots", slot_count, "--db", cluster.url, "--app", APP_MODULE
    return cluster.wait_until_ready(
        cluster.services.start_python("-c", LOW_FILE_LIMIT_SCRIPT, "standalone", *options)
    )


def test_tasks_wait_without_failing_when_slots_cannot_start(sqlite_cluster, event_log):
    start_with_low_file_limit(sqlite_cluster, slot_count=40)

    ids = sqlite_cluster.submit_many(SleepingOperator(event_log, 0.2) for _ in range(80))

    assert Counter(sqlite_cluster.wait_for_completion(id).state for id in ids) == {"success": 80}


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_descriptor_and_memory_usage_is_bounded_over_ten_thousand_deferrals(cluster, event_log):
    service = start_with_low_file_limit(cluster, slot_count=8)

    def run_thousand_deferrals():
        """Each final trigger that does not fire holds a socket, so a leak exhausts the file limit."""
        resumed_ids = cluster.submit_many(
            RedeferringOperator(event_log, 19, "ImmediateTrigger") for _ in range(20)
        )
        expired_ids = cluster.submit_many(
            RedeferringOperator(event_log, 19, "SocketHoldingTrigger", 0.1) for _ in range(15)
        )
        cancelled_ids = cluster.submit_many(
            RedeferringOperator(event_log, 19, "SocketHoldingTrigger") for _ in range(15)
        )
        for id in cancelled_ids:
            wait_until(
                lambda id=id: cluster.get(id).trigger == "tests.processes.triggers.SocketHoldingTrigger"
            )
            cluster.cancel(id)
        for ids, state in ((resumed_ids, "success"), (expired_ids, "timed_out"), (cancelled_ids, "aborted")):
            assert {cluster.wait_for_completion(id).state for id in ids} == {state}

    for _ in range(3):
        run_thousand_deferrals()
    baseline_rss = get_rss_by_pid(service)
    for _ in range(7):
        run_thousand_deferrals()

    for pid, rss_bytes in get_rss_by_pid(service).items():
        assert rss_bytes - baseline_rss.get(pid, rss_bytes) < 12 * 2**20, pid
    assert "Too many open files" not in service.output
    assert not [
        transition
        for id in range(1, 501)
        for transition in cluster.get_transitions(id)
        if "not_delivered" in transition
    ]


def get_rss_by_pid(service):
    processes = psutil.Process(service.pid), *service.list_descendants()
    return {process.pid: process.memory_info().rss for process in processes}
