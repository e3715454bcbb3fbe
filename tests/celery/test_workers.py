"""A standard `celery worker`: its pools, queues, loaded classes and shutdown modes."""

import contextlib
import signal

import psutil
import pytest

from deferral.store.migrate import upgrade
from tests.celery.unimported_operators import UnimportedOperator
from tests.executors.clusters import CeleryCluster
from tests.executors.operators import (
    BlockingOperator,
    DeferringOperator,
    GilBlockingOperator,
    ImmediateOperator,
)
from tests.support.processes import is_alive
from tests.support.servers import Postgres
from tests.support.waiting import wait_until

pytestmark = pytest.mark.slow

UNIMPORTED_MODULE = "tests.celery.unimported_operators"


def get_sidecar(cluster):
    (row,) = cluster.list_processes("worker")
    return psutil.Process(int(row.name.rpartition(":")[2]))


def get_pool_process(cluster, worker):
    (child,) = [
        process for process in psutil.Process(worker.pid).children() if process != get_sidecar(cluster)
    ]
    return child


@pytest.mark.parametrize("pool", ["prefork", "threads", "solo"])
def test_forced_stop_releases_only_slot_without_affecting_worker_or_next_task(cluster, pool, tmp_path):
    cluster.add_scheduler()
    worker = cluster.add_runner(slots=1, options=["--pool", pool])
    id, event_log = cluster.start_task(GilBlockingOperator, kill_grace=1)
    worker_children = psutil.Process(worker.pid).children()
    cluster.celery.send_task("touch_file", [str(tmp_path / "touched")])
    next_id, next_log = cluster.submit(BlockingOperator)
    cluster.client.cancel(id)
    assert cluster.wait_for_completion(id).state == "aborted"
    assert event_log.get_field_values("on_kill", "reason") == ["cancelled"]
    cluster.wait_for_state(next_id, "running")
    next_log.release_barrier()
    assert cluster.wait_for_completion(next_id).state == "success"
    assert (tmp_path / "touched").exists()
    assert psutil.Process(worker.pid).children() == worker_children
    descendants = worker.list_descendants()
    assert worker.stop() == 0
    assert cluster.list_processes("worker") == []
    wait_until(lambda: not any(is_alive(process.pid) for process in descendants))
    assert not list(cluster.services.directory.glob("deferral-*"))


def test_steps_and_stop_steps_run_only_on_workers_of_their_queue(cluster):
    queue_name = cluster.generate_queue_name()
    cluster.add_scheduler()
    cluster.add_runner()
    id, event_log = cluster.submit(DeferringOperator, queue=queue_name)
    assert cluster.wait_for_completion(cluster.submit(ImmediateOperator)[0]).state == "success"
    assert cluster.client.get(id).state == "queued"
    worker = cluster.add_runner(options=["-Q", queue_name])
    cluster.wait_for_state(id, "deferred")
    cluster.client.cancel(id)
    assert cluster.wait_for_completion(id).state == "aborted"
    assert {event.pid for event in event_log.read_events()} <= {
        process.pid for process in worker.list_descendants()
    }


def test_consumer_added_at_runtime_receives_stop_steps_of_its_queue(cluster):
    queue_name = cluster.generate_queue_name()
    cluster.add_scheduler()
    cluster.add_ready_worker()
    assert cluster.celery.control.add_consumer(queue_name, reply=True, limit=1, timeout=60)
    id, event_log = cluster.submit(DeferringOperator, queue=queue_name, trigger_timeout_seconds=0.1)
    assert cluster.wait_for_completion(id).state == "timed_out"
    assert event_log.get_field_values("on_kill", "job") == ["job-1"]


def test_task_waits_for_worker_that_loaded_its_class(cluster):
    cluster.add_scheduler(app=UNIMPORTED_MODULE)
    published_id, _ = cluster.submit(UnimportedOperator)
    cluster.wait_for_state(published_id, "queued")
    cluster.add_ready_worker()
    # The worker can reject the message before the scheduler has read the worker's registration.
    wait_until(lambda: UNIMPORTED_MODULE not in cluster.list_processes("scheduler")[0].classes)
    cluster.wait_for_state(published_id, "scheduled")
    unpublished_id, _ = cluster.submit(UnimportedOperator)
    assert cluster.wait_for_completion(cluster.submit(ImmediateOperator)[0]).state == "success"
    assert cluster.get_state_history(unpublished_id) == ["scheduled"]
    cluster.add_runner(apps=[UNIMPORTED_MODULE])
    for id in (published_id, unpublished_id):
        task = cluster.wait_for_completion(id)
        assert (task.state, task.try_number) == ("success", 1)


def test_scheduler_need_not_load_classes_of_workers(cluster):
    cluster.add_scheduler()
    cluster.add_runner(apps=UNIMPORTED_MODULE)
    assert cluster.wait_for_completion(cluster.submit(UnimportedOperator)[0]).state == "success"


def test_step_survives_celery_time_limits_lease_renewals_and_scheduler_exit(cluster):
    cluster.settings |= {"task_time_limit": 1, "task_soft_time_limit": 0.5, "task_acks_late": True}
    scheduler = cluster.add_scheduler()
    cluster.add_runner(lease=3)
    id, event_log = cluster.start_task(BlockingOperator)
    scheduler.kill()
    cluster.services.start_triggerer(cluster.url)  # reaps expired leases
    (initial_row,) = cluster.list_processes("worker")
    wait_until(
        lambda: (
            cluster.list_processes("worker")[0].heartbeat_at
            > initial_row.heartbeat_at + 2 * initial_row.lease
        )
    )
    event_log.release_barrier()
    assert cluster.wait_for_completion(id).result == "job-1"
    assert event_log.event_names == ["execute", "on_cleanup"]


def test_step_of_killed_pool_process_is_orphaned(cluster):
    cluster.add_scheduler()
    worker = cluster.add_runner(slots=1)
    id, event_log = cluster.start_task(BlockingOperator, retries=1, retry_delay=0)
    get_pool_process(cluster, worker).kill()
    wait_until(lambda: "job-2" in event_log.get_field_values("execute", "job"))
    event_log.release_barrier()
    assert cluster.wait_for_completion(id).result == "job-2"
    assert event_log.get_field_values("on_kill", "reason") == ["orphaned"]


def test_worker_replaces_killed_sidecar(cluster):
    cluster.add_scheduler()
    cluster.add_runner(lease=3)
    id, event_log = cluster.start_task(BlockingOperator, retries=1, retry_delay=0)
    get_sidecar(cluster).kill()
    wait_until(lambda: "job-2" in event_log.get_field_values("execute", "job"))
    assert not is_alive(event_log.get_field_values("execute", "pid")[0])
    event_log.release_barrier()
    assert cluster.wait_for_completion(id).result == "job-2"
    assert event_log.get_field_values("on_kill", "reason") == ["orphaned"]


@pytest.mark.parametrize("pool", ["prefork", "solo"])
def test_warm_shutdown_finishes_step_and_preserves_deferrals(cluster, pool):
    cluster.add_scheduler()
    worker = cluster.add_runner(slots=1, options=["--pool", pool])
    deferred_id, _ = cluster.submit(DeferringOperator)
    cluster.wait_for_state(deferred_id, "deferred")
    id, event_log = cluster.start_task(BlockingOperator)
    get_sidecar(cluster).terminate()  # a service manager signals both the sidecar and the worker
    worker.send_signal(signal.SIGTERM)
    worker.wait_for_output("Warm shutdown")
    wait_until(lambda: cluster.list_processes("worker")[0].capacity == 0)
    event_log.release_barrier()
    assert worker.wait() == 0
    assert (cluster.wait_for_completion(id).state, cluster.client.get(deferred_id).state) == (
        "success",
        "deferred",
    )


@pytest.mark.parametrize("pool", ["prefork", "solo"])  # the threads pool has no cold shutdown
def test_cold_shutdown_orphans_step_before_lease_expiry(cluster, pool):
    cluster.add_scheduler()
    worker = cluster.add_runner(slots=1, lease=3600, options=["--pool", pool])
    id, event_log = cluster.start_task(BlockingOperator)
    cluster.add_runner()
    worker.stop(signal.SIGQUIT)
    assert not is_alive(event_log.get_field_values("execute", "pid")[0])
    assert cluster.wait_for_completion(id).stop_reason == "orphaned"
    assert set(event_log.get_field_values("on_kill", "job")) == {"job-1"}


def test_worker_runs_other_celery_tasks_during_database_outage(services, broker, tmp_path):
    with Postgres() as server:
        url = server.create_database()
        upgrade(url)
        with contextlib.closing(CeleryCluster(services, url, broker)) as cluster:
            cluster.add_scheduler()
            id, _ = cluster.submit(ImmediateOperator)
            wait_until(lambda: cluster.get_metric_total("celery_messages_sent"))
            server.stop()
            cluster.celery.send_task("touch_file", [str(tmp_path / "touched")])
            cluster.add_runner(slots=1).wait_until((tmp_path / "touched").exists)
            server.start()
            task = cluster.wait_for_completion(id)
            assert (task.state, task.try_number) == ("success", 1)


def test_only_schedulers_and_workers_import_celery(cluster):
    script = (
        "import sys, deferral.cli, deferral.celery, deferral.service_host, triggerer.triggerer\n"
        "from deferral import Client\n"
        "from tests.executors.operators import DeferOnceOperator\n"
        f"client = Client({cluster.url!r})\n"
        "client.clear(client.cancel(client.submit(DeferOnceOperator())).id)\n"
        "assert not {'celery', 'kombu'} & sys.modules.keys()"
    )
    process = cluster.services.start_python("-c", script)
    assert process.wait() == 0, process.output
