"""Branches, and the trigger rules beyond `all_success`, `all_done`, `one_failed` and `none_failed`."""

import pytest

from deferral import BaseOperator, State
from deferral.model.policy import dump_policy
from deferral.model.task import Task
from deferral.model.transitions import tries
from tests.harness.operators import JobOperator, OneStepOperator, get_states

# By rule: the state for each pair of upstream states in `UPSTREAM_STATES`.
UPSTREAM_STATES = [
    ("success", "pending"),
    ("success", "skipped"),
    ("success", "failed"),
    ("failed", "pending"),
    ("failed", "upstream_failed"),
    ("skipped", "pending"),
    ("skipped", "skipped"),
    ("skipped", "upstream_failed"),
]
EXPECTED_STATES = {
    "one_success": "success success success waiting upstream_failed waiting skipped upstream_failed",
    "none_failed_min_one_success": "waiting success upstream_failed upstream_failed "
    "upstream_failed waiting skipped upstream_failed",
    "all_failed": "skipped skipped skipped waiting success skipped skipped skipped",
    "none_skipped": "waiting skipped success waiting success skipped skipped skipped",
    "one_done": "success success success success success waiting skipped skipped",
    "always": "success success success success success success success success",
}


@pytest.mark.parametrize("rule", EXPECTED_STATES)
def test_trigger_rule(harness, rule):
    ids = {state: harness.submit(OneStepOperator(state)) for state in ("success", "failed")}
    ids["pending"] = harness.submit(JobOperator())
    ids["upstream_failed"] = harness.submit(OneStepOperator(), upstream=ids["failed"])
    skipped_ids = [harness.submit(OneStepOperator("skipped")) for _ in range(2)]
    downstream_ids = [
        harness.submit(
            OneStepOperator(trigger_rule=rule),
            upstream=[ids.get(state, skipped_ids[index]) for index, state in enumerate(states)],
        )
        for states in UPSTREAM_STATES
    ]
    harness.run()
    assert get_states(harness, downstream_ids) == EXPECTED_STATES[rule].split()


class BranchOperator(BaseOperator):
    def __init__(self, labels_by_try, **kwargs):
        super().__init__(**kwargs)
        self.labels_by_try = labels_by_try

    def execute(self, context):
        for label in self.labels_by_try[context["try_number"] - 1]:
            context.skip_downstream(label)


def submit_branches(harness, labels_by_try):
    branches = [OneStepOperator(task_id="left", trigger_rule="all_done"), OneStepOperator(task_id="right")]
    branch, join = BranchOperator(labels_by_try), OneStepOperator(trigger_rule="none_failed_min_one_success")
    branch >> branches >> join
    ids = harness.submit_many([branch, *branches, join])
    harness.run()
    return ids


def test_skipped_branch_ignores_its_rule_and_follows_latest_try(harness):
    ids = submit_branches(harness, [["left"], ["right"], ["left", "right"]])
    assert get_states(harness, ids) == ["success", "skipped", "success", "success"]
    for expected_states in (["success", "success", "skipped", "success"], ["success", *["skipped"] * 3]):
        harness.clear(ids[0], downstream=True)
        harness.run()
        assert get_states(harness, ids) == expected_states


def test_unknown_label_fails_step_and_skips_nothing(harness):
    ids = submit_branches(harness, [["left", "rihgt"]])
    assert 'did you mean "right"' in harness.get(ids[0]).error.message
    assert get_states(harness, ids[1:3]) == ["success", "upstream_failed"]


def test_end_of_further_upstream_task_leaves_queued_message_valid():
    task = Task(
        1,
        "",
        "",
        "",
        dump_policy(OneStepOperator(trigger_rule="one_success")._build_policy()),
        "",
        None,
        0,
        None,
        None,
        0,
        None,
    )
    task.state, task.upstream_count, task.upstream_pending = State.QUEUED, 3, 1
    tries.reevaluate_trigger_rule(task, 0)
    assert (task.state, task.epoch) == ("queued", 0)
