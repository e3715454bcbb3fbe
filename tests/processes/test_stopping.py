"""Stop escalation: the stop flag and `on_kill`, then the interrupt, then SIGKILL to the process group."""

import os
import signal

import pytest

from tests.processes import blocking_operators
from tests.processes.blocking_operators import (
    AsyncShieldedOperator,
    AsyncUninterruptibleOperator,
    DeferAfterStopOperator,
    LateLaunchOperator,
    ShieldedOperator,
    SubprocessOperator,
    UninterruptibleOperator,
)
from tests.processes.cluster import wait_for_exit
from tests.processes.operators import AsyncJobOperator, DeferringOperator, EchoOperator, JobOperator
from tests.support.processes import is_alive

KILL_GRACE_SECONDS = 2
UNINTERRUPTIBLE_CASES = [
    (cls, block_mode)
    for cls in (UninterruptibleOperator, AsyncUninterruptibleOperator)
    for block_mode in ("native_call", "gil", "suppress_interrupts", "shielded")
]
INTERRUPTIBLE_CLASSES = [
    JobOperator,
    AsyncJobOperator,
    blocking_operators.BusyLoopOperator,
    blocking_operators.StdoutRedirectingOperator,
    blocking_operators.LoopBlockingOperator,
    blocking_operators.ThreadAwaitingOperator,
    blocking_operators.TaskGroupOperator,
]


def cancel_after_event(cluster, event_name, operators):
    """Run `operators` concurrently, cancel each after it records `event_name`, and return the tasks."""
    ids = cluster.submit_many(operators)
    for id, operator in zip(ids, operators, strict=True):
        operator.event_log.wait_for_event(event_name)
        cluster.cancel(id)
    return [cluster.wait_for_completion(id) for id in ids]


def test_interrupt_ends_step_and_hooks_run_on_same_instance(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler()
    operators = [cls(event_log / cls.__name__, kill_grace=None) for cls in INTERRUPTIBLE_CLASSES]

    for operator, task in zip(
        operators, cancel_after_event(sqlite_cluster, "launch", operators), strict=True
    ):
        assert operator.event_log.event_names == ["launch job1", "kill job1 cancelled", "cleanup aborted"], (
            operator
        )
        assert len(set(operator.event_log.get_pids(""))) == 1
        assert (task.state, task.error, task.cleanup_incomplete) == ("aborted", None, False)
        assert "Traceback" not in sqlite_cluster.logs(task.id)


@pytest.mark.slow
def test_deferral_after_stop_does_not_mark_repeated_on_kill_incomplete(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler()
    id = sqlite_cluster.submit(DeferAfterStopOperator(event_log))
    event_log.wait_for_event("sleep")

    sqlite_cluster.cancel(id)

    task = sqlite_cluster.wait_for_completion(id)
    assert (task.state, task.cleanup_incomplete) == ("aborted", False)
    assert event_log.event_names.count("kill job1 cancelled") == 2


def test_delivered_stop_overrides_step_result(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler()

    (task,) = cancel_after_event(
        sqlite_cluster, "working", [blocking_operators.CooperativeOperator(event_log)]
    )

    assert (task.state, task.result) == ("aborted", None)
    assert event_log.event_names[2:] == ["kill job1 cancelled", "cleanup aborted"]


def test_cancel_kills_uninterruptible_step_and_runs_hooks(cluster, event_log):
    cluster.start_scheduler()
    operators = [
        cls(event_log / cls.__name__ / block_mode, block_mode, kill_grace=KILL_GRACE_SECONDS)
        for cls, block_mode in UNINTERRUPTIBLE_CASES
    ]

    for operator, task in zip(operators, cancel_after_event(cluster, "blocked", operators), strict=True):
        event_names = operator.event_log.event_names
        assert event_names == ["launch job1", "blocked", "kill job1 cancelled", "cleanup aborted"], (
            operator.event_log
        )
        assert (task.state, task.cleanup_incomplete) == ("aborted", False)
        assert "outlasted kill_grace" in cluster.logs(task.id)
        assert not is_alive(operator.event_log.wait_for_event("blocked"))


def test_deadline_ends_any_step_and_releases_slot(sqlite_cluster, event_log):
    timeout_arguments = {"execution_timeout": 2, "kill_grace": KILL_GRACE_SECONDS}
    operators = [
        cls(event_log / cls.__name__ / block_mode, block_mode, **timeout_arguments)
        for cls, block_mode in UNINTERRUPTIBLE_CASES
    ]
    operators += [
        cls(event_log / cls.__name__, **timeout_arguments)
        for cls in (JobOperator, AsyncJobOperator, blocking_operators.LoopBlockingOperator)
    ]
    sqlite_cluster.start_scheduler("--slots", len(operators))

    *ids, next_id = sqlite_cluster.submit_many([*operators, EchoOperator("ran")])

    for id, operator in zip(ids, operators, strict=True):
        task = sqlite_cluster.wait_for_completion(id)
        assert (task.state, task.timeout_reason) == ("timed_out", "execution_timeout"), operator.event_log
        assert operator.event_log.event_names[-2:] == ["kill job1 execution_timeout", "cleanup timed_out"]
        assert (task.end_date - task.start_date).total_seconds() >= 2
    assert sqlite_cluster.wait_for_completion(next_id).result == "ran"


@pytest.mark.slow
def test_hook_fault_during_running_step_does_not_change_outcome(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler()
    operators = [
        cls(
            event_log / cls.__name__ / fault_parameter / fault,
            kill_grace=KILL_GRACE_SECONDS,
            cleanup_timeout=0,
            **{fault_parameter: fault},
        )
        for cls in (JobOperator, AsyncJobOperator)
        for fault_parameter in ("on_kill_fault", "on_cleanup_fault")
        for fault in ("hang", "raise", "crash")
    ]

    for operator, task in zip(
        operators, cancel_after_event(sqlite_cluster, "launch", operators), strict=True
    ):
        assert (task.state, task.cleanup_incomplete) == ("aborted", True), operator.event_log
        assert "kill job1 cancelled" in operator.event_log.event_names
        # An `on_kill` that always crashes exhausts the stop steps, so `on_cleanup` does not run.
        assert operator.on_kill_fault == "crash" or "cleanup aborted" in operator.event_log.event_names, (
            operator.event_log
        )


@pytest.mark.slow
def test_on_cleanup_fault_preserves_result(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler()
    event_log.release_barrier()

    ids = sqlite_cluster.submit_many(
        JobOperator(event_log, on_cleanup_fault=fault, kill_grace=1) for fault in ("hang", "raise", "crash")
    )

    for task in map(sqlite_cluster.wait_for_completion, ids):
        assert (task.state, task.result, task.cleanup_incomplete) == ("success", "job1", True)
    assert not event_log.get_pids("kill")


def test_cancelled_deferrals_end_despite_trigger_and_hook_faults(cluster, event_log):
    cluster.start_standalone("--slots", 1)
    hanging_operator = DeferringOperator(
        event_log / "hang", on_kill_fault="hang", kill_grace=KILL_GRACE_SECONDS, cleanup_timeout=0
    )
    raising_operator = DeferringOperator(event_log / "raise", on_kill_fault="raise", cleanup_timeout=0)
    uncancellable_operator = DeferringOperator(event_log / "uncancellable", "UncancellableTrigger")

    tasks = cancel_after_event(
        cluster, "trigger_start", [hanging_operator, raising_operator, uncancellable_operator]
    )

    assert [(task.state, task.cleanup_incomplete) for task in tasks] == [
        ("aborted", True),
        ("aborted", True),
        ("aborted", False),
    ]
    for operator in (hanging_operator, raising_operator, uncancellable_operator):
        assert operator.event_log.event_names.count("kill job1 cancelled") == 1
        assert operator.event_log.event_names.count("cleanup aborted") == 1
    assert "outlasted kill_grace" in cluster.logs(tasks[0].id)
    assert "RuntimeError: injected hook error" in cluster.logs(tasks[1].id)


def test_hung_hook_delays_neither_other_stops_nor_new_tasks(sqlite_cluster, event_log):
    sqlite_cluster.start_standalone("--slots", 1)
    hung_id = sqlite_cluster.submit(DeferringOperator(event_log, on_kill_fault="hang", kill_grace=None))
    event_log.wait_for_event("trigger_start")
    sqlite_cluster.cancel(hung_id)
    event_log.wait_for_event("kill")

    assert (
        cancel_after_event(sqlite_cluster, "trigger_start", [DeferringOperator(event_log / "other")])[0].state
        == "aborted"
    )
    assert sqlite_cluster.get(hung_id).state == "aborting"


def test_stop_kills_subprocesses_of_step(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler()
    operators = [
        SubprocessOperator(event_log / is_detached, is_detached=is_detached) for is_detached in (False, True)
    ]

    cancel_after_event(sqlite_cluster, "subprocess", operators)

    wait_for_exit([operator.event_log.wait_for_event("subprocess") for operator in operators])


def test_crash_kills_subprocesses_of_step(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler()
    id = sqlite_cluster.submit(SubprocessOperator(event_log))
    subprocess_pid = event_log.wait_for_event("subprocess")

    os.kill(event_log.wait_for_event("launch"), signal.SIGKILL)

    assert sqlite_cluster.wait_for_completion(id).state == "failed"
    wait_for_exit([subprocess_pid])


def test_shield_delays_on_kill_and_interrupt(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler()
    operators = [
        cls(event_log / cls.__name__, kill_grace=None) for cls in (ShieldedOperator, AsyncShieldedOperator)
    ]

    cancel_after_event(sqlite_cluster, "launching", operators)

    for operator in operators:
        assert operator.event_log.event_names == [
            "launching",
            "launched",
            "kill job1 cancelled",
            "cleanup aborted",
        ]


def test_on_kill_runs_again_for_job_launched_after_first_call(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler()
    operators = [
        LateLaunchOperator(event_log / final_action, final_action, kill_grace=KILL_GRACE_SECONDS)
        for final_action in ("return", "hang", "crash")
    ]

    cancel_after_event(sqlite_cluster, "launching", operators)

    for operator in operators:
        expected_events = ["launching", "kill None cancelled", "kill job1 cancelled", "cleanup aborted"]
        assert operator.event_log.event_names == expected_events, operator.final_action
