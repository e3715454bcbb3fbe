"""Steps of async operators, which share the event loops of a few processes."""

import itertools
import signal

import psutil
import pytest

from tests.processes import async_operators
from tests.processes.async_operators import (
    BarrierSensor,
    BlockingOperator,
    ConcurrentCheckpointOperator,
    CrashingOperator,
    DeferringOperator,
    EchoOperator,
    ExitingOperator,
    FailingGatherOperator,
    FloodingOperator,
    GarbageCollectingOperator,
    GilHoldingOperator,
    HangingOperator,
    JobOperator,
    KillBlockingOperator,
    LeftoverTaskOperator,
    OwningOperator,
    RelaunchingOperator,
    SecretPrintingOperator,
    SelfCancellingOperator,
    ShieldedOperator,
    SlowThreadOperator,
    SubprocessOperator,
    ThreadLaunchOperator,
    UncancellableOperator,
    UnretrievedErrorOperator,
)
from tests.processes.cluster import LONG_LEASE_OPTIONS, SHORT_LEASE_OPTIONS, wait_for_exit
from tests.support.processes import is_alive
from tests.support.waiting import wait_until

APP_MODULE = async_operators.__name__


@pytest.fixture
def running_cluster(sqlite_cluster):
    sqlite_cluster.start_standalone(app=APP_MODULE)
    return sqlite_cluster


def start_task(cluster, operator):
    """Return the task's id, and the pid of its slot."""
    id = cluster.submit(operator)
    return id, operator.event_log.wait_for_event(f"started {operator.label}")


def wait_for_replacement(cluster, event_log, pid):
    """Wait until new steps start in a process other than `pid`."""
    probe_logs = (event_log / f"probe-{index}" for index in itertools.count())
    wait_until(lambda: start_task(cluster, DeferringOperator(next(probe_logs)))[1] != pid)


def test_steps_run_concurrently_up_to_async_slots_with_separate_logs(cluster, event_log):
    scheduler = cluster.start_scheduler("--slots", 1, "--async-slots", 50, app=APP_MODULE)
    ids = cluster.submit_many([JobOperator(event_log, f"n{index}") for index in range(60)])
    event_log.wait_for_event("started", 50)
    cluster.wait_for_heartbeats(scheduler, 1)
    assert cluster.counts()["running"] == 50 and len(set(event_log.get_pids("started"))) == 1
    event_log.release_barrier()
    for index, id in enumerate(ids):
        task = cluster.wait_for_completion(id)
        assert (task.result, task.progress) == (f"n{index}", (1, 2))
        assert cluster.logs(id) == f"print n{index}\nINFO log n{index}\n"


def test_stop_cancels_only_its_own_step(running_cluster, event_log):
    other_id, pid = start_task(running_cluster, JobOperator(event_log, "other"))
    cancelled_id, _ = start_task(running_cluster, JobOperator(event_log / 1))
    expired_id, _ = start_task(running_cluster, JobOperator(event_log / 2, execution_timeout=1))
    running_cluster.cancel(cancelled_id)
    assert running_cluster.wait_for_completion(cancelled_id).state == "aborted"
    assert running_cluster.wait_for_completion(expired_id).state == "timed_out"
    for suffix, reason in ((1, "cancelled"), (2, "execution_timeout")):
        log = event_log / suffix
        assert log.event_names == ["started job", "killed job", "cancelled job", "cleaned job"]
        assert set(log.get_pids("")) == {pid} and log.get_field_values("killed job", "reason") == [reason]
    event_log.release_barrier()
    assert running_cluster.wait_for_completion(other_id).result == "other"


def test_timeout_step_uses_reserve_while_async_slots_are_full(sqlite_cluster, event_log):
    sqlite_cluster.start_standalone("--async-slots", 1, app=APP_MODULE)
    id, _ = start_task(sqlite_cluster, DeferringOperator(event_log, "deferred", execution_timeout=1))
    start_task(sqlite_cluster, JobOperator(event_log, "other"))
    assert sqlite_cluster.wait_for_completion(id).state == "timed_out"
    assert event_log.get_field_values("killed deferred", "job_id") == ["deferred-1"]
    event_log.release_barrier()


@pytest.mark.parametrize("async_slots", [1000, 0])
def test_resume_sensor_and_upstream_results(sqlite_cluster, event_log, async_slots):
    sqlite_cluster.start_standalone("--async-slots", async_slots, app=APP_MODULE)
    upstream = [
        DeferringOperator(event_log),
        EchoOperator("x" * 10_000),
        BarrierSensor(event_log / "poke", mode="poke", poke_interval=0.01),
        BarrierSensor(event_log / "reschedule", poke_interval=0.01),
    ]
    ids = sqlite_cluster.submit_many([*upstream, upstream >> EchoOperator()])
    sqlite_cluster.signal(ids[0], "done", 7)
    for sensor in upstream[2:]:
        sensor.event_log.wait_for_event("poked", 2)
        sensor.event_log.release_barrier()
    expected_result = [["job-1", 7], "x" * 10_000, "released", "released"]
    assert sqlite_cluster.wait_for_completion(ids[-1]).result == expected_result


def test_stop_covers_shields_threads_and_subprocesses(running_cluster, event_log):
    cases = {ShieldedOperator: "shielded", ThreadLaunchOperator: "launching", SubprocessOperator: "spawned"}
    for cls, event_name in cases.items():
        id, _ = start_task(running_cluster, cls(event_log / event_name))
        (event_log / event_name).wait_for_event(event_name)
        running_cluster.cancel(id)
        assert running_cluster.wait_for_completion(id).state == "aborted"
    assert (event_log / "shielded").get_field_values("killed job", "job_id") == ["launched-in-shield"]
    assert (event_log / "launching").get_field_values("killed job", "job_id") == [
        "job-1",
        "launched-in-thread",
    ]
    wait_for_exit((event_log / "spawned").get_pids("spawned"))


def test_exit_in_subtask_fails_only_its_step(running_cluster, event_log):
    other_id, _ = start_task(running_cluster, JobOperator(event_log))
    task = running_cluster.wait_for_completion(running_cluster.submit(ExitingOperator()))
    assert (task.state, task.error.type) == ("failed", "SystemExit")
    event_log.release_barrier()
    assert running_cluster.wait_for_completion(other_id).state == "success"


@pytest.mark.slow
@pytest.mark.parametrize("cls", [UncancellableOperator, LeftoverTaskOperator])
def test_process_drains_and_exits_after_stop_leaves_code_running(running_cluster, event_log, cls):
    other_id, pid = start_task(running_cluster, JobOperator(event_log, "other"))
    id, _ = start_task(running_cluster, cls(event_log, kill_grace=0.2))
    running_cluster.cancel(id)
    wait_for_replacement(running_cluster, event_log, pid)
    assert is_alive(pid)
    event_log.release_barrier()
    assert running_cluster.wait_for_completion(other_id).result == "other"
    assert running_cluster.wait_for_completion(id).state == "aborted"
    wait_for_exit([pid])


@pytest.mark.slow
def test_drain_timeout_bounds_wait_for_uncancellable_step(sqlite_cluster, event_log):
    sqlite_cluster.start_standalone("--drain", 0.2, app=APP_MODULE)
    other_id, _ = start_task(sqlite_cluster, JobOperator(event_log, "other"))
    id, _ = start_task(sqlite_cluster, UncancellableOperator(event_log, kill_grace=0.2))
    sqlite_cluster.cancel(id)
    assert sqlite_cluster.wait_for_completion(id).state == "aborted"
    assert sqlite_cluster.wait_for_completion(other_id).stop_reason == "shutdown"
    assert event_log.get_field_values("killed other", "reason") == ["shutdown"]


@pytest.mark.slow
def test_blocked_loop_delays_no_hook_and_its_class_is_isolated(running_cluster, event_log):
    cluster = running_cluster
    deferred_id, _ = start_task(cluster, DeferringOperator(event_log, "deferred"))
    cluster.wait_for_state(deferred_id, "deferred")
    running_id, blocked_pid = start_task(cluster, JobOperator(event_log, "running"))
    blocking_id, _ = start_task(cluster, BlockingOperator(event_log, "blocking"))
    event_log.wait_for_event("blocking")

    assert cluster.wait_for_completion(cluster.submit(EchoOperator(1))).result == 1
    cluster.cancel(deferred_id)
    cluster.cancel(running_id)
    assert cluster.wait_for_completion(deferred_id).state == "aborted"
    assert event_log.wait_for_event("killed running") != blocked_pid
    assert event_log.get_field_values("killed running", "job_id") == ["running-1"]
    assert cluster.get(running_id).state == "aborting"

    wait_until(lambda: "BlockingOperator blocked a shared event loop" in cluster.logs(blocking_id))
    isolated_pids = [start_task(cluster, BlockingOperator(event_log, label))[1] for label in ("one", "two")]
    assert len({blocked_pid, *isolated_pids}) == 3
    event_log.release_barrier()
    event_log.release_barrier("unblock")
    assert cluster.wait_for_completion(blocking_id).state == "success"
    assert cluster.wait_for_completion(running_id).state == "aborted"
    assert event_log.get_field_values("cleaned running", "state") == ["aborted"]


def test_crash_orphans_only_started_steps(running_cluster, event_log):
    started_id, _ = start_task(running_cluster, JobOperator(event_log, "started"))
    ids = running_cluster.submit_many([CrashingOperator(), *(EchoOperator() for _ in range(20))])
    tasks = [running_cluster.wait_for_completion(id) for id in (started_id, *ids)]
    assert [task.stop_reason for task in tasks] == ["orphaned"] * 2 + [None] * 20
    assert {(task.state, task.try_number) for task in tasks[2:]} == {("success", 1)}
    assert event_log.get_field_values("killed started", "job_id") == ["started-1"]


@pytest.mark.slow
@pytest.mark.parametrize("method", ["shield", "on_kill", "on_cleanup"])
def test_await_that_outlasts_kill_grace_affects_no_other_step(sqlite_cluster, event_log, method):
    sqlite_cluster.start_standalone("--drain", 0, app=APP_MODULE)
    other_id, pid = start_task(sqlite_cluster, JobOperator(event_log, "other"))
    id, _ = start_task(sqlite_cluster, HangingOperator(event_log, method, kill_grace=0.5))
    sqlite_cluster.cancel(id)
    task = sqlite_cluster.wait_for_completion(id)
    assert (task.state, task.cleanup_incomplete) == ("aborted", method == "on_cleanup")
    assert event_log.get_field_values("killed job", "job_id") == ["job-1"]
    assert "outlasted kill_grace" in sqlite_cluster.logs(id)
    event_log.release_barrier()
    assert sqlite_cluster.wait_for_completion(other_id).result == "other"
    assert start_task(sqlite_cluster, JobOperator(event_log, "later"))[1] == pid


@pytest.mark.slow
def test_drain_stops_no_step_after_overdue_step_has_ended(sqlite_cluster, event_log):
    service = sqlite_cluster.start_standalone("--drain", 3, app=APP_MODULE)
    other_id, pid = start_task(sqlite_cluster, JobOperator(event_log, "other"))
    thread_log = event_log / "thread"
    id, _ = start_task(sqlite_cluster, SlowThreadOperator(thread_log, kill_grace=0.2))
    sqlite_cluster.cancel(id)
    wait_for_replacement(sqlite_cluster, event_log, pid)
    assert sqlite_cluster.get(id).state == "aborting"
    thread_log.release_barrier()
    assert sqlite_cluster.wait_for_completion(id).state == "aborted"
    sqlite_cluster.wait_for_heartbeats(service, 3)  # longer than the drain timeout
    event_log.release_barrier()
    assert sqlite_cluster.wait_for_completion(other_id).result == "other"


def test_cancellation_by_user_code_affects_no_other_step(running_cluster, event_log):
    other_id, _ = start_task(running_cluster, JobOperator(event_log, "other"))
    task = running_cluster.wait_for_completion(running_cluster.submit(SelfCancellingOperator(event_log)))
    assert task.result == "job"
    assert event_log.get_field_values("cleaned job", "state") == ["success"]
    event_log.release_barrier()
    assert running_cluster.wait_for_completion(other_id).result == "other"


@pytest.mark.slow
def test_process_exits_after_exception_leaves_asyncio_task(running_cluster, event_log):
    id, pid = start_task(running_cluster, FailingGatherOperator(event_log))
    assert running_cluster.wait_for_completion(id).error.type == "ConnectionError"
    wait_for_exit([pid])


@pytest.mark.slow
def test_stop_does_not_interrupt_on_kill_that_timeout_step_awaits(running_cluster, event_log):
    id = running_cluster.submit(RelaunchingOperator(event_log, kill_grace=600))
    event_log.wait_for_event("killing")
    running_cluster.cancel(id)
    event_log.release_barrier()
    task = running_cluster.wait_for_completion(id)
    assert (task.state, task.cleanup_incomplete) == ("aborted", False)
    assert "on_kill failed" not in running_cluster.logs(id)


def test_blocking_stop_of_owned_work_delays_no_other_step(running_cluster, event_log):
    other_log = event_log / "other"
    other_id, _ = start_task(running_cluster, JobOperator(other_log, "other"))
    id = running_cluster.submit(OwningOperator(event_log))
    event_log.wait_for_event("owned")
    running_cluster.cancel(id)
    event_log.wait_for_event("stopping work")
    other_log.release_barrier()
    assert running_cluster.wait_for_completion(other_id).result == "other"
    event_log.release_barrier()
    assert running_cluster.wait_for_completion(id).state == "aborted"


@pytest.mark.slow
@pytest.mark.parametrize("is_in_thread", [False, True])
def test_held_gil_delays_no_new_step_and_no_on_kill(running_cluster, event_log, is_in_thread):
    other_id, pid = start_task(running_cluster, JobOperator(event_log, "other"))
    id, _ = start_task(running_cluster, GilHoldingOperator(event_log, is_in_thread))
    event_log.release_barrier("idle")
    event_log.wait_for_event("blocked")
    assert running_cluster.wait_for_completion(running_cluster.submit(EchoOperator(1))).result == 1
    running_cluster.cancel(other_id)
    assert event_log.wait_for_event("killed other") != pid
    event_log.release_barrier()
    assert running_cluster.wait_for_completion(other_id).state == "aborted"
    assert running_cluster.wait_for_completion(id).state == "success"


@pytest.mark.slow
def test_hook_that_blocks_loop_delays_no_later_stop(running_cluster, event_log):
    ids = running_cluster.submit_many(
        [KillBlockingOperator(event_log), DeferringOperator(event_log, "other")]
    )
    for id in ids:
        running_cluster.wait_for_state(id, "deferred")
    running_cluster.cancel(ids[0])
    event_log.wait_for_event("blocking")
    running_cluster.cancel(ids[1])
    assert running_cluster.wait_for_completion(ids[1]).state == "aborted"
    event_log.release_barrier()
    assert running_cluster.wait_for_completion(ids[0]).state == "aborted"


def test_checkpoints_from_subtasks_and_threads_survive_crash(running_cluster, event_log):
    id = running_cluster.submit(ConcurrentCheckpointOperator(event_log))
    assert running_cluster.wait_for_completion(id).stop_reason == "orphaned"
    assert event_log.get_field_values("killed job", "job_id") == ["replaced"]


def test_output_of_threads_and_libraries_is_masked_in_task_log(sqlite_cluster):
    service = sqlite_cluster.start_standalone(app=APP_MODULE)
    for id in sqlite_cluster.submit_many([SecretPrintingOperator(f"s3cret-value-{n}") for n in range(3)]):
        assert sqlite_cluster.wait_for_completion(id).notes == {"command": "login ***"}
        assert sqlite_cluster.logs(id) == (
            "step ***\nthread ***\nexecutor ***\n"
            "WARNING tests.processes.async_operators.library: library ***\nunterminated\n"
        )
    assert "s3cret" not in service.output


def test_unretrieved_exception_is_logged_by_its_own_task(running_cluster, event_log):
    id = running_cluster.submit(UnretrievedErrorOperator(event_log))
    event_log.wait_for_event("dropped")
    collecting_id = running_cluster.submit(GarbageCollectingOperator())
    running_cluster.wait_for_completion(collecting_id)
    event_log.release_barrier()
    running_cluster.wait_for_completion(id)
    assert running_cluster.logs(collecting_id) == ""
    assert "ConnectionError: never retrieved" in running_cluster.logs(id)


@pytest.mark.slow
@pytest.mark.parametrize("line_ending", ["\n", ""], ids=["lines", "one-line"])
def test_output_flood_is_truncated_and_uses_bounded_memory(running_cluster, line_ending):
    id = running_cluster.submit(FloodingOperator(line_ending))
    assert running_cluster.wait_for_completion(id).result < 30_000_000
    assert "truncated" in running_cluster.logs(id)


@pytest.mark.slow
def test_sigterm_finishes_steps_until_drain_timeout_and_then_stops_them(sqlite_cluster, event_log):
    service = sqlite_cluster.start_scheduler("--drain", 1.5, app=APP_MODULE)
    finishing_id, pid = start_task(sqlite_cluster, JobOperator(event_log / "finishing"))
    stopped_id, _ = start_task(sqlite_cluster, JobOperator(event_log))
    service.signal_group(signal.SIGTERM)
    service.wait_for_output("draining")
    (event_log / "finishing").release_barrier()
    assert service.wait() == 0
    wait_for_exit([pid])
    assert sqlite_cluster.get(finishing_id).state == "success"
    assert sqlite_cluster.get_transitions(stopped_id)[-1] == "failed shutdown"
    assert event_log.event_names == ["started job", "killed job", "cancelled job", "cleaned job"]


@pytest.mark.slow
def test_lease_expiry_kills_shared_slot_and_orphans_its_steps(sqlite_cluster, event_log):
    scheduler = sqlite_cluster.start_scheduler(*SHORT_LEASE_OPTIONS, app=APP_MODULE)
    id, pid = start_task(sqlite_cluster, JobOperator(event_log))
    sqlite_cluster.start_scheduler(app=APP_MODULE)
    with sqlite_cluster.suspend_process(scheduler):
        assert sqlite_cluster.wait_for_completion(id).stop_reason == "orphaned"
        assert not is_alive(pid)
    assert event_log.get_field_values("killed job", "job_id") == ["job-1"]


@pytest.mark.slow
@pytest.mark.parametrize("async_slots", [1000, 0])
def test_new_lease_does_not_extend_slots_of_expired_one(sqlite_cluster, event_log, async_slots):
    """After a host resumes, the scheduler can register again before its fork server has run."""
    options = *SHORT_LEASE_OPTIONS, "--async-slots", async_slots
    scheduler = sqlite_cluster.start_scheduler(*options, app=APP_MODULE)
    id, pid = start_task(sqlite_cluster, JobOperator(event_log))
    sqlite_cluster.start_scheduler(app=APP_MODULE)
    fork_server = psutil.Process(pid).parent()
    with sqlite_cluster.suspend_process(scheduler):
        fork_server.suspend()
        assert sqlite_cluster.wait_for_completion(id).stop_reason == "orphaned"
    wait_until(lambda: not is_alive(pid) or pid in event_log.get_pids("killed"))
    fork_server.resume()
    assert pid not in event_log.get_pids("killed")


@pytest.mark.slow
def test_frozen_step_of_expired_lease_runs_no_on_kill_elsewhere(sqlite_cluster, event_log):
    scheduler = sqlite_cluster.start_scheduler(*SHORT_LEASE_OPTIONS, app=APP_MODULE)
    id, pid = start_task(sqlite_cluster, JobOperator(event_log))
    sqlite_cluster.start_scheduler(app=APP_MODULE)
    fork_server = psutil.Process(pid).parent()
    with sqlite_cluster.suspend_process(scheduler):
        psutil.Process(pid).suspend()
        fork_server.suspend()
        assert sqlite_cluster.wait_for_completion(id).stop_reason == "orphaned"
    scheduler.wait_for_output("lease expired, and its tasks were released")
    sqlite_cluster.wait_for_heartbeats(scheduler)
    fork_server.resume()
    assert scheduler.stop() == 0
    assert len(event_log.get_pids("killed")) == 1


@pytest.mark.slow
def test_step_that_waits_for_database_delays_no_other_step(postgres_cluster, proxy, event_log):
    service = postgres_cluster.start_standalone(*LONG_LEASE_OPTIONS, db=proxy.url, app=APP_MODULE)
    finishing_log = event_log / "finishing"
    finishing_id, _ = start_task(postgres_cluster, JobOperator(finishing_log))
    expiring_id, _ = start_task(postgres_cluster, JobOperator(event_log, execution_timeout=2))
    proxy.block_connections()
    finishing_log.release_barrier()  # its `on_cleanup` waits for the commit of the outcome
    service.wait_for_output("retrying until the database is available")
    event_log.wait_for_event("cancelled job")
    assert finishing_log.event_names == ["started job"]
    proxy.unblock_connections()
    assert postgres_cluster.wait_for_completion(finishing_id).result == "job"
    assert postgres_cluster.wait_for_completion(expiring_id).state == "timed_out"
    assert event_log.event_names == ["started job", "killed job", "cancelled job", "cleaned job"]


@pytest.mark.slow
def test_engine_shares_slots_for_classes_that_are_imported_later(sqlite_url, services, event_log):
    source = f"""
from pathlib import Path
from deferral import Engine
from tests.support.event_log import EventLog

event_log = EventLog(Path({str(event_log.path)!r}))
with Engine({sqlite_url!r}, slots=1, async_slots=3) as engine:
    from {APP_MODULE} import JobOperator

    ids = engine.submit_many([JobOperator(event_log) for _ in range(5)])
    event_log.wait_for_event("started", 3)
    print(engine.counts()["running"], len(set(event_log.get_pids("started"))))
    event_log.release_barrier()
    print(*{{engine.wait(id).state for id in ids}})
"""
    process = services.start_python("-c", source)
    assert (process.wait(), process.output) == (0, "3 1\nsuccess\n")
