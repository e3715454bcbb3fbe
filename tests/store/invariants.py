"""Invariants that the tables satisfy after every commit."""

import math
from collections import Counter, defaultdict
from itertools import pairwise

from deferral.model.cleanup_state import IncompleteCleanup
from deferral.model.states import FAILURE_STATES, FINAL_STATES, STOP

_TRIGGER_RULE_STATES = {"waiting", "scheduled", "skipped", "upstream_failed"}
_STATES_AFTER_STEP = {
    "success",
    "skipped",
    "failed",
    "timed_out",
    "aborted",
    "up_for_retry",
    "aborting",
    *_TRIGGER_RULE_STATES,
}
# The valid successors of each active state. Only `clear` and `retry_cleanup` leave a final state.
_NEXT_STATES = {
    "waiting": {"aborted", "timed_out", *_TRIGGER_RULE_STATES},
    "scheduled": {"running", "aborting", "aborted", "timed_out", *_TRIGGER_RULE_STATES},
    "running": {"deferred", *_STATES_AFTER_STEP},
    "deferred": {"scheduled", "aborting"},
    "aborting": _STATES_AFTER_STEP,
    "up_for_retry": {"aborted", "timed_out", *_TRIGGER_RULE_STATES},
}


def check_tables(simulation):
    """Assert every invariant. Return the task rows, and the set of (state, reason) in their histories."""
    rows = simulation.read_rows()
    _check_indexed_columns(simulation, rows)
    _check_liveness(rows)
    _check_cleanup_states(rows)
    histories = _read_histories(simulation)
    reopened_ids = {id for id, task in rows.items() if _is_reopened(task, histories[id])}
    _check_upstream_counts(simulation, rows, reopened_ids)
    _check_pool_usage(simulation, rows, reopened_ids)
    return rows, _check_history_transitions(histories, rows)


def _read_histories(simulation):
    histories = defaultdict(list)
    sql = "SELECT task, version, state, try_number, reason FROM deferral_history ORDER BY task, version"
    for id, *entry in simulation.execute_sql(sql):
        histories[id].append(entry)
    return histories


def _is_reopened(task, history):
    """Whether `retry_cleanup` is running the hooks of a task that was final."""
    return task.state == "aborting" and any(
        entry[2:] == [task.try_number, "retry_cleanup"] for entry in history
    )


def _check_indexed_columns(simulation, rows):
    for id, *column_values in simulation.execute_sql(
        "SELECT id, partition_key, expire_at, occupied_pool, active_key FROM deferral_task"
    ):
        task = rows[id]
        expected_values = [task.partition_key, task.expire_at, task.occupied_pool, task.active_key]
        assert column_values == expected_values, task


def _check_liveness(rows):
    """Every active task has a pending event that can change its state, and no final task has one."""
    for task in rows.values():
        if task.state in FINAL_STATES:
            assert (task.holder, task.wake_at, task.trigger, task.request) == (None,) * 4, task
        elif task.state == "waiting":
            assert task.upstream_pending > 0, task
        else:
            assert task.partition_key or task.holder or task.wake_at or task.expire_at or task.signal, task


def _check_cleanup_states(rows):
    for task in rows.values():
        state, retains_handle = task.cleanup_state, task.cleanup_incomplete & IncompleteCleanup.CURRENT_TRY
        if not task.is_in_try:
            assert not task.is_kill_pending, task
            assert bool(state.error) == bool(retains_handle), task
            assert retains_handle or task.attributes is None, task
        if state.is_abandoned:
            assert retains_handle and not task.is_kill_pending, task
        if task.next_method == STOP and (task.has_wait or task.wake_at):
            assert task.state == "aborting" and task.is_kill_pending and not task.is_in_slot, task
            assert min(task.wake_at or math.inf, task.wait_expires_at or math.inf) <= state.deadline, task


def _check_upstream_counts(simulation, rows, reopened_ids):
    edge_states_by_task = defaultdict(list)
    for id, upstream_id, edge_state in simulation.execute_sql(
        "SELECT task, upstream, seen FROM deferral_edge"
    ):
        edge_states_by_task[id].append(edge_state)
        upstream = rows[upstream_id]
        state = upstream.final_state if upstream_id in reopened_ids else upstream.state
        assert edge_state == state or (
            edge_state is None and (upstream.state not in FINAL_STATES or upstream.partition_key)
        ), upstream
    for task in rows.values():
        edge_states = edge_states_by_task[task.id]
        assert task.upstream_count == len(edge_states), task
        assert task.upstream_pending == edge_states.count(None), task
        assert task.upstream_failed == sum(state in FAILURE_STATES for state in edge_states), task
        assert task.upstream_skipped == edge_states.count("skipped"), task


def _check_pool_usage(simulation, rows, reopened_ids):
    """`retry_cleanup` may exceed the pool size, because the remote job may still be running."""
    active_try_counts = Counter(
        task.pool
        for task in rows.values()
        if task.start_date and task.state not in (*FINAL_STATES, "up_for_retry")
    )
    for pool in simulation.pools():
        assert pool.used == active_try_counts[pool.name]
        assert pool.used - sum(rows[id].pool == pool.name for id in reopened_ids) <= pool.size


def _check_history_transitions(histories, rows):
    for task in rows.values():
        history = histories[task.id]
        assert [entry[0] for entry in history] == list(range(1, task.version + 1)), history
        assert history[-1][1:3] == [task.state, task.try_number], history
        final_states = {(try_number, state) for _, state, try_number, _ in history if state in FINAL_STATES}
        assert len(final_states) == len(dict(final_states)), history
        for (_, state, try_number, _), (_, next_state, next_try_number, reason) in pairwise(history):
            if reason and reason.endswith("_extended"):
                assert (next_state, next_try_number) == (state, try_number) and state not in FINAL_STATES
            elif state in FINAL_STATES and reason == "retry_cleanup":
                assert (next_state, next_try_number) == ("aborting", try_number), history
            elif state in FINAL_STATES:
                assert (reason, next_try_number) == ("cleared", try_number + 1), history
            else:
                assert next_state in _NEXT_STATES[state], history
                starts_new_try = reason == "cleared" or (
                    state == "up_for_retry" and next_state not in ("aborted", "timed_out")
                )
                assert next_try_number == try_number or (
                    next_try_number == try_number + 1 and starts_new_try
                ), history
    return {(state, reason) for history in histories.values() for _, state, _, reason in history}
