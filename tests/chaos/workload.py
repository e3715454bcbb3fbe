"""The weighted task types of a chaos run, and the client requests that target them."""

import datetime as dt
import time
from collections.abc import Mapping
from typing import NamedTuple

from tests.chaos.app import AsyncJobOperator, AsyncJobSensor, JobOperator, JobSensor, LoopBlockingOperator

POOL_NAME, POOL_SIZE = "warehouse", 2
MAX_RETRIES = 2
PAUSED_POOL_NAME = "paused"
SEPARATE_RUN_SIZE = 3
# Exceeds the duration of any run, so a step that blocks for this duration ends only if it is stopped.
_ONE_DAY_SECONDS = 86_400
_BLOCK_INDEFINITELY = {"block_seconds": _ONE_DAY_SECONDS}
_DEFER_INDEFINITELY = {"deferrals": [("trigger", None, None)]}
_LIMIT_NAMES = ("schedule_timeout", "total_timeout", "heartbeat_timeout", "execution_timeout", "warn_after")
# Half of the tasks of these classes use the async class instead.
_ASYNC_CLASSES = {JobOperator: AsyncJobOperator, JobSensor: AsyncJobSensor}


class TaskPlan(NamedTuple):
    operator: JobOperator
    # The allowed final states, unless a fault ends the last try.
    expected_states: set[str]
    action: str | None = None  # the name of a `RequestDriver` method, without the leading underscore
    action_delay: float = 0
    limits: Mapping[str, float] = {}  # seconds, by the reason of a deadline, or for "warn_after"
    deadline_at: float | None = None


def build_batch(random, plan_count):
    """Return `plan_count` plans that have no dependency outside the batch."""
    plans = []
    while len(plans) < plan_count:
        if plan_count - len(plans) >= 4 and random.random() < 0.03:
            plans += _build_pipeline(random)
        else:
            plans.append(_build_random_plan(random))
    return plans


def _build_plan(random, task_id, expected_states, action=None, operator_class=JobOperator, **arguments):
    arguments = {"retries": MAX_RETRIES, "retry_delay": 0.1, "priority": random.randrange(3), **arguments}
    if random.random() < 0.5:
        operator_class = _ASYNC_CLASSES.get(operator_class, operator_class)
    limits = {name: arguments[name] for name in _LIMIT_NAMES if name in arguments}
    if (deadline_at := arguments.get("deadline_at")) is not None:
        arguments["deadline_at"], limits["total_timeout"] = dt.datetime.fromtimestamp(deadline_at, dt.UTC), 0
    operator = operator_class(task_id=task_id, **arguments)
    return TaskPlan(
        operator, set(expected_states.split()), action, random.uniform(0, 1.5), limits, deadline_at
    )


def build_child_plan(parent_plan, label):
    """Any child may be cancelled, since a fault can end its parent's try."""
    try_number, index = map(int, label.split()[1:])
    expected_states = parent_plan.operator.children[index][1]
    return TaskPlan(parent_plan.operator.build_child(try_number, index), {expected_states, "aborted"})


def _build_random_plan(random):
    delay_seconds = random.uniform(0.1, 1.5)
    deferral = (random.choice(["timer", "trigger"]), delay_seconds, None)
    task_types = [
        (weight, task_id, expected_states, action, arguments)
        for build_task_types in (
            _build_basic_task_types,
            _build_stop_task_types,
            _build_workflow_task_types,
            _build_deadline_task_types,
        )
        for (expected_states, action), rows in build_task_types(random, delay_seconds, deferral).items()
        for weight, task_id, arguments in rows
    ]
    weights = [weight for weight, *_ in task_types]
    [(_, task_id, expected_states, action, arguments)] = random.choices(task_types, weights)
    return _build_plan(random, task_id, expected_states, action, **arguments)


def _build_basic_task_types(random, delay_seconds, deferral):
    """Return lists of (weight, task_id, operator arguments), indexed by (expected states, client action)."""
    trigger_deferral = ("trigger", delay_seconds, None)
    racing_deferral = ("trigger", delay_seconds, delay_seconds + random.uniform(-0.02, 0.02))
    sensor_arguments = {"operator_class": JobSensor, "timeout": delay_seconds, **_DEFER_INDEFINITELY}
    return {
        ("success", None): [
            (14, "immediate", {}),
            (8, "blocking", {"block_seconds": delay_seconds / 3}),
            (
                1,
                "loop_blocking",
                {"operator_class": LoopBlockingOperator, "block_seconds": delay_seconds / 3},
            ),
            (10, "timer", {"deferrals": [("timer", delay_seconds, None)]}),
            (12, "trigger", {"deferrals": [trigger_deferral]}),
            (5, "three_deferrals", {"deferrals": [trigger_deferral, ("timer", 0, None), deferral]}),
            (10, "timeout_race", {"deferrals": [racing_deferral] * 2, "should_ignore_timeout": True}),
            (3, "flaky", {"deferrals": [deferral], "failing_try_count": 1}),
            (3, "pooled", {"deferrals": [("trigger", delay_seconds / 5, None)], "pool": POOL_NAME}),
        ],
        ("failed", None): [
            (2, "failing", {"failing_try_count": MAX_RETRIES + 1}),
            (2, "failing_trigger", {"deferrals": [("failing", delay_seconds / 3, None)]}),
        ],
        ("timed_out", None): [
            (4, "trigger_timeout", {"deferrals": [("trigger", None, delay_seconds)], "retries": 1}),
            (
                4,
                "deferred_timeout",
                {**_DEFER_INDEFINITELY, "execution_timeout": delay_seconds, "retries": 1},
            ),
            (2, "running_timeout", {**_BLOCK_INDEFINITELY, "execution_timeout": delay_seconds, "retries": 0}),
            (3, "sensor_timeout", sensor_arguments),
        ],
        ("skipped", None): [(1, "soft_fail_sensor", {**sensor_arguments, "soft_fail": True})],
        ("success", "send_signal"): [
            (
                4,
                "signalled",
                {"deferrals": [("signal", None, 1 + delay_seconds)], "should_ignore_timeout": True},
            )
        ],
        ("aborted", "cancel_task"): [
            (4, "cancelled_deferral", _DEFER_INDEFINITELY),
            (2, "cancelled_step", _BLOCK_INDEFINITELY),
        ],
        ("aborted success", "cancel_task"): [(3, "cancel_race", {"deferrals": [deferral]})],
        ("success", "clear_task"): [
            (4, "cleared", {"block_seconds": delay_seconds / 3, "deferrals": [deferral]})
        ],
    }


def _build_stop_task_types(random, delay_seconds, deferral):
    """Like `_build_basic_task_types`, for tasks whose `on_kill` follows an exception, fails or defers."""
    slow_stop = _build_slow_stop(random)
    # After a step's exception, `on_kill` runs at 0, 1 and 3 s, so an outage over 3 s fails every attempt.
    temporary_outage = {"outage_seconds": random.uniform(0.2, 4)}
    recoverable_fault = random.choice([slow_stop, temporary_outage, slow_stop | temporary_outage])
    permanent_outage = {"outage_seconds": _ONE_DAY_SECONDS}
    permanent_fault = random.choice([permanent_outage, slow_stop | {"stop_seconds": _ONE_DAY_SECONDS}])
    short_timeout = {"cleanup_timeout": random.uniform(0.5, 2.5)}
    # `execute` raises, with or without a checkpoint, or the resume method does.
    short_block = {"block_seconds": 0.01}
    launch_arguments = random.choice(
        [short_block, short_block | {"should_checkpoint": False}, {"deferrals": [deferral]}]
    )
    raising_arguments = launch_arguments | {"failing_try_count": 1, "should_raise_early": True}
    skipping_arguments = raising_arguments | {"should_skip": True, "failing_try_count": MAX_RETRIES + 1}
    infinite_job = random.choice([_DEFER_INDEFINITELY, _DEFER_INDEFINITELY, _BLOCK_INDEFINITELY])
    expiring_job = {"retries": 1} | random.choice(
        [
            infinite_job | {"execution_timeout": delay_seconds},
            {"deferrals": [("trigger", None, delay_seconds)]},
        ]
    )
    force_action = random.choice(["force_cancel", "cancel_then_force", "force_cancel_twice"])
    return {
        ("success", None): [
            (3, "raising", raising_arguments),
            (4, "raising_slow_stop", raising_arguments | recoverable_fault),
            # If a fault orphans the step before it raises, the attempts continue until cleanup_timeout.
            (1, "raising_unstoppable", raising_arguments | permanent_outage | {"cleanup_timeout": 20}),
            (
                0.5,
                "pooled_slow_stop",
                raising_arguments | slow_stop | {"stop_seconds": 0.5, "pool": POOL_NAME},
            ),
        ],
        ("skipped", None): [(1, "skipping", skipping_arguments | recoverable_fault)],
        ("timed_out", None): [
            (4, "timeout_slow_stop", expiring_job | recoverable_fault),
            (2, "timeout_short_cleanup", expiring_job | recoverable_fault | short_timeout),
            (1.5, "timeout_unstoppable", expiring_job | permanent_fault | short_timeout),
        ],
        ("timed_out", "retry_cleanup"): [
            (1.5, "retried_cleanup", expiring_job | permanent_outage | short_timeout)
        ],
        ("aborted", "cancel_task"): [(3, "cancelled_slow_stop", infinite_job | recoverable_fault)],
        ("aborted", force_action): [
            (3, "forced", infinite_job | random.choice([permanent_fault, recoverable_fault, {}]))
        ],
        ("success", "clear_task"): [
            (2, "cleared_slow_stop", {"deferrals": [deferral] * 2} | recoverable_fault)
        ],
        ("aborted success", "clear_task"): [
            (1.5, "cleared_unstoppable", {"deferrals": [deferral] * 2} | permanent_fault | short_timeout)
        ],
    }


def _build_workflow_task_types(random, delay_seconds, deferral):
    """Like `_build_basic_task_types`, for parents and for waits with several triggers."""

    def build_child(expected_state, **arguments):
        return (
            random.random() < 0.5,
            expected_state,
            {"retries": MAX_RETRIES, "retry_delay": 0.1, **arguments},
        )

    def build_parent(*children, timeout=None):
        return {"deferrals": [("children", None, timeout)], "children": children}

    finite_children = [build_child("success"), build_child("success", deferrals=[deferral])]
    failing_child = build_child("failed", deferrals=[deferral], failing_try_count=MAX_RETRIES + 1, retries=0)
    infinite_job = random.choice([_DEFER_INDEFINITELY, _DEFER_INDEFINITELY, _BLOCK_INDEFINITELY])
    infinite_child = build_child("aborted", **infinite_job, **random.choice([{}, _build_slow_stop(random)]))
    unstoppable_child = build_child(
        "aborted", **_DEFER_INDEFINITELY, outage_seconds=_ONE_DAY_SECONDS, cleanup_timeout=1
    )
    infinite_tree = build_parent(infinite_child, build_child("aborted", **build_parent(infinite_child)))
    expiry = random.choice([{"execution_timeout": 1 + delay_seconds}, {"total_timeout": 1 + delay_seconds}])
    stop_action = random.choice(["cancel_task", "force_cancel", "cancel_then_force", "force_cancel_twice"])
    all_of_arguments = {
        "deferrals": [("all", delay_seconds, 2 + delay_seconds)],
        "should_ignore_timeout": True,
    }
    return {
        ("success", None): [
            (6, "any_of", {"deferrals": [("any", delay_seconds, None)] * 2}),
            (3, "parent", build_parent(*finite_children, *finite_children)),
            (1, "grandparent", build_parent(build_child("success", **build_parent(*finite_children)))),
            (1, "tolerant_parent", build_parent(failing_child, *finite_children) | {"fail_fast": False}),
        ],
        ("success", "send_signal"): [(6, "all_of", all_of_arguments)],
        ("failed", None): [
            (2, "failing_parent", build_parent(failing_child, infinite_child) | {"retries": 1})
        ],
        ("timed_out", None): [
            (2, "expiring_parent", infinite_tree | expiry | {"retries": 0}),
            (
                1,
                "unstoppable_parent",
                build_parent(unstoppable_child, timeout=1 + delay_seconds) | {"retries": 1},
            ),
        ],
        ("aborted", stop_action): [(3, "cancelled_parent", infinite_tree)],
        ("success", "clear_task"): [(1.5, "cleared_parent", build_parent(*finite_children))],
    }


def _build_deadline_task_types(random, delay_seconds, deferral):
    """Like `_build_basic_task_types`, for tasks that only a deadline ends."""
    seconds = 0.5 + delay_seconds
    infinite_job = random.choice([_DEFER_INDEFINITELY, _DEFER_INDEFINITELY, _BLOCK_INDEFINITELY])
    unstarted_job = {"pool": PAUSED_POOL_NAME}
    any_job = random.choice([infinite_job, infinite_job, unstarted_job])
    heartbeat_arguments = {"heartbeat_timeout": 1, "retries": 1}
    rows = [
        (1.5, "schedule_timeout", unstarted_job | {"schedule_timeout": seconds}),
        (2, "total_timeout", any_job | {"total_timeout": seconds}),
        (1.5, "deadline_at", any_job | {"deadline_at": time.time() + 1 + seconds}),
        (1, "execution_timeout", infinite_job | {"execution_timeout": seconds, "retries": 0}),
    ]
    return {
        ("timed_out", None): [
            *rows,
            (2, "self_extending", infinite_job | {"total_timeout": seconds, "should_extend": True}),
            (2, "step_heartbeats", infinite_job | heartbeat_arguments | {"heartbeat_count": 5}),
            (2, "trigger_heartbeats", heartbeat_arguments | {"deferrals": [("heartbeat", seconds, None)]}),
            (2, "overdue", any_job | {"warn_after": delay_seconds, "total_timeout": delay_seconds + 3}),
        ],
        ("timed_out", "extend_deadline"): rows,
        ("timed_out", "send_heartbeats"): [(2, "client_heartbeats", infinite_job | heartbeat_arguments)],
    }


def _build_slow_stop(random):
    return {"stop_seconds": random.uniform(1, 3), "stop_trigger_type": random.choice(["timer", "trigger"])}


def build_cancelled_run(random):
    """Return `SEPARATE_RUN_SIZE` plans for a separate run. The last plan is a teardown."""
    is_forced = random.random() < 0.2
    action = "force_cancel_run" if is_forced else "cancel_run"
    provision_plan = _build_plan(
        random, "provision", "aborted", action, **_DEFER_INDEFINITELY, **_build_slow_stop(random)
    )
    training_plan = _build_plan(random, "train", "aborted")
    teardown_plan = _build_plan(
        random, "deprovision", "aborted" if is_forced else "success aborted", trigger_rule="all_done"
    )
    provision_plan.operator >> training_plan.operator >> teardown_plan.operator
    return [provision_plan, training_plan, teardown_plan]


def build_expiring_run(random):
    """Like `build_cancelled_run`, for a run that its deadline ends."""
    limits, action = {"run_timeout": random.uniform(0.5, 2)}, random.choice([None, "extend_run_deadline"])
    infinite_job = random.choice([_DEFER_INDEFINITELY, _BLOCK_INDEFINITELY])
    plans = [
        _build_plan(random, "provision", "timed_out", action, **infinite_job)._replace(limits=limits),
        _build_plan(random, "train", "timed_out upstream_failed")._replace(limits=limits),
        _build_plan(random, "deprovision", "success", trigger_rule="all_done"),
    ]
    plans[0].operator >> plans[1].operator >> plans[2].operator
    return plans


def _build_pipeline(random):
    deferral = ("trigger", random.uniform(0.1, 1), None)
    should_fail = random.random() < 0.3
    extract_plan = _build_plan(
        random,
        "extract",
        "failed" if should_fail else "success",
        failing_try_count=should_fail * (MAX_RETRIES + 1),
    )
    export_plans = [
        _build_plan(random, "export", "success upstream_failed", deferrals=[deferral]) for _ in range(2)
    ]
    teardown_plan = _build_plan(random, "teardown", "success", trigger_rule="all_done")
    extract_plan.operator >> [plan.operator for plan in export_plans] >> teardown_plan.operator
    return [extract_plan, *export_plans, teardown_plan]
