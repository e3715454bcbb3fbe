"""A run's name identifies one set of tasks."""

import warnings

import pytest

from deferral import Conflict
from tests.harness.operators import JobOperator, OneStepOperator


def build_run(*, upstream_class=OneStepOperator, label="load", is_linked=True, result=None):
    upstream, downstream = upstream_class(task_id="extract"), OneStepOperator(task_id=label, result=result)
    if is_linked:
        upstream >> downstream
    return [upstream, downstream]


@pytest.mark.parametrize(
    ("build_operators", "expected_message"),
    [
        (lambda: build_run(upstream_class=JobOperator), "is a tests.harness.operators.OneStepOperator"),
        (lambda: build_run(label="publish"), 'is labelled "load", not "publish"'),
        (lambda: build_run(is_linked=False), "other upstream tasks"),
        (lambda: [*build_run(), OneStepOperator()], "2 tasks, not 3"),
        (list, "2 tasks, not 0"),
    ],
)
def test_different_tasks_under_same_run_name_raise_conflict(harness, build_operators, expected_message):
    ids = harness.submit_many(build_run(), run="nightly")

    with pytest.raises(Conflict, match=expected_message):
        harness.submit_many(build_operators(), run="nightly", owner="ann")

    assert (len(harness.tasks()), harness.subscribers(ids[0])) == (2, [])


def test_resubmit_returns_original_ids_and_warns_only_if_arguments_differ(harness):
    ids = harness.submit_many(build_run(result="09:00:00"), run="nightly")

    with warnings.catch_warnings(action="error"):
        assert harness.submit_many(build_run(result="09:00:00"), run="nightly") == ids
    with pytest.warns(UserWarning, match="arguments of this submit were not used"):
        assert harness.submit_many(build_run(result="09:00:01"), run="nightly") == ids

    assert harness.wait(ids[1]).result == "09:00:00"


def test_empty_submit_does_not_reserve_run_name(harness):
    assert (harness.submit_many([], run="nightly"), harness.runs()) == ([], [])

    assert len(harness.submit_many(build_run(), run="nightly")) == 2
