"""Upstream tasks, trigger rules and their results."""

import itertools

import pytest

from deferral import BaseOperator, DeferralError
from tests.harness.operators import (
    JobOperator,
    OneStepOperator,
    advance_and_get_task,
    calls,
    get_states,
    run_task,
)


class UpstreamReaderOperator(BaseOperator):
    def __init__(self, *keys, **kwargs):
        super().__init__(**kwargs)
        self.keys = keys

    def execute(self, context):
        return [(context["upstream"][key], context["upstream_states"][key]) for key in self.keys]


def get_executed_task_ids():
    return [call.split()[1] for call in calls if call.startswith("execute")]


def test_task_waits_for_all_upstream_tasks(harness):
    ids = [harness.submit(JobOperator(duration=duration)) for duration in (10, 20)]
    task = run_task(harness, OneStepOperator(), 19, upstream=ids)
    assert (task.state, task.start_date) == ("waiting", None)
    assert advance_and_get_task(harness, task.id, 1).state == "success"


def test_finished_and_duplicate_upstream_ids_are_accepted(harness):
    upstream_id = run_task(harness, OneStepOperator(result=7)).id
    task = run_task(harness, UpstreamReaderOperator(upstream_id), upstream=[upstream_id, upstream_id])
    assert task.result == [(7, "success")]


def test_shift_operator_orders_tasks_and_ids_match_list_order(harness):
    task_a, task_b, task_c, task_d = (OneStepOperator(task_id=task_id) for task_id in "abcd")
    task_a >> [task_b, task_c] >> task_d
    ids = harness.submit_many([task_d, task_c, task_b, task_a])
    harness.run()
    assert [harness.get(id).task_id for id in ids] == list("dcba")
    assert "".join(get_executed_task_ids()) in ("abcd", "acbd")


def test_upstream_results_are_indexed_by_id_and_task_id(harness):
    ids = harness.submit_many(
        [OneStepOperator(result=1, task_id="one"), OneStepOperator("failed", task_id="two")]
    )
    task = run_task(
        harness, UpstreamReaderOperator(ids[0], "one", "two", trigger_rule="all_done"), upstream=ids
    )
    assert task.result == [(1, "success"), (1, "success"), (None, "failed")]


def test_ambiguous_upstream_task_id_fails_task(harness):
    ids = harness.submit_many(
        [OneStepOperator(result=1, task_id="duplicate"), OneStepOperator(result=2, task_id="duplicate")]
    )
    task = run_task(harness, UpstreamReaderOperator("duplicate"), upstream=ids)
    assert task.state == "failed" and "duplicate" in task.error.message


TRIGGER_RULES = ["all_success", "all_done", "one_failed", "none_failed"]
STATES_AFTER_FAILURE = ["upstream_failed", "success", "success", "upstream_failed"]


@pytest.mark.parametrize(
    ("upstream", "expected_states"),
    [
        (["success", "success"], ["success", "success", "skipped", "success"]),
        (["success", "skipped"], ["skipped", "success", "skipped", "success"]),
        (["success", "failed"], STATES_AFTER_FAILURE),
        (["success", "timed_out"], STATES_AFTER_FAILURE),
        (["success", "aborted"], STATES_AFTER_FAILURE),
        (["success", "deferred"], ["waiting"] * 4),
        (["deferred", "failed"], ["upstream_failed", "waiting", "success", "upstream_failed"]),
    ],
    ids=lambda state_names: "+".join(state_names[:2]),
)
def test_trigger_rules(harness, upstream, expected_states):
    deferring_operators = {
        "timed_out": JobOperator(defer_timeout=0),
        "aborted": JobOperator(),
        "deferred": JobOperator(),
    }
    ids = [harness.submit(deferring_operators.get(state) or OneStepOperator(state)) for state in upstream]
    dependent_ids = [
        harness.submit(OneStepOperator(trigger_rule=rule), upstream=ids) for rule in TRIGGER_RULES
    ]
    if "aborted" in upstream:
        harness.cancel(ids[1])
    harness.run()
    assert (get_states(harness, ids), get_states(harness, dependent_ids)) == (upstream, expected_states)


def test_failure_propagates_downstream_without_running_hooks(harness):
    operators = [OneStepOperator("failed"), *(OneStepOperator() for _ in range(200))]
    for upstream, downstream in itertools.pairwise(operators):
        upstream >> downstream
    harness.submit_many(operators)
    harness.run()
    assert harness.counts()["upstream_failed"] == 200
    assert calls == ["execute OneStepOperator", "on_kill failed None", "on_cleanup failed"]


def test_upstream_pending_retry_does_not_count_as_failed(harness):
    upstream_id = harness.submit(OneStepOperator("failed", retries=1))
    alert_task = run_task(harness, OneStepOperator(trigger_rule="one_failed"), 29, upstream=[upstream_id])
    assert alert_task.state == "waiting"
    assert advance_and_get_task(harness, alert_task.id, 1).state == "success"


def test_cycle_error_lists_task_ids(harness):
    load_operator, check_operator, unrelated_operator = (
        OneStepOperator(task_id="load"),
        OneStepOperator(task_id="check"),
        OneStepOperator(),
    )
    load_operator >> check_operator >> load_operator
    with pytest.raises(DeferralError, match="cycle") as exc_info:
        harness.submit_many([unrelated_operator, load_operator, check_operator])
    assert "load" in str(exc_info.value) and "check" in str(exc_info.value)
    assert harness.tasks() == []


def test_dependency_on_unsubmitted_operator_is_rejected(harness):
    load_operator, check_operator = OneStepOperator(task_id="load"), OneStepOperator(task_id="check")
    load_operator >> check_operator
    with pytest.raises(DeferralError, match="load"):
        harness.submit_many([check_operator])
    with pytest.raises(DeferralError, match="load"):
        harness.submit(check_operator)
    assert harness.tasks() == []


def test_unknown_upstream_id_is_rejected(harness):
    with pytest.raises(DeferralError, match="999"):
        harness.submit(OneStepOperator(), upstream=[999])
    assert harness.tasks() == []


@pytest.mark.parametrize(("downstream", "expected_reruns"), [(False, "b"), (True, "bcd")])
def test_clear_downstream_reruns_dependents_in_order(harness, downstream, expected_reruns):
    task_a, task_b, task_c, task_d = (OneStepOperator(task_id=task_id) for task_id in "abcd")
    task_a >> task_b >> task_c >> task_d
    ids = harness.submit_many([task_a, task_b, task_c, task_d])
    harness.run()
    harness.clear(ids[1], downstream=downstream)
    harness.run()
    assert "".join(get_executed_task_ids()) == f"abcd{expected_reruns}"


def test_clear_downstream_reruns_upstream_failed_tasks(harness):
    class FirstTryFailureOperator(BaseOperator):
        def execute(self, context):
            return 1 / (context["try_number"] - 1)

    upstream_id = harness.submit(FirstTryFailureOperator())
    dependent_task = run_task(harness, UpstreamReaderOperator(upstream_id), upstream=[upstream_id])
    assert dependent_task.state == "upstream_failed"
    harness.clear(upstream_id, downstream=True)
    assert advance_and_get_task(harness, dependent_task.id).result == [(1, "success")]


def test_unstarted_dependent_waits_for_cleared_upstream(harness):
    short_job_id, long_job_id = (
        harness.submit(JobOperator(duration=10)),
        harness.submit(JobOperator(duration=15)),
    )
    task = run_task(harness, OneStepOperator(), 10, upstream=[short_job_id, long_job_id])
    harness.clear(short_job_id)
    assert advance_and_get_task(harness, task.id, 9).state == "waiting"
    assert advance_and_get_task(harness, task.id, 1).state == "success"
