"""`@task`, and the harness's stubs of upstream tasks."""

import asyncio

import pytest

from deferral import BaseOperator, InvalidArgument, current_context, task
from deferral.triggers import ChildTasks
from tests.harness.operators import OneStepOperator


@task(retries=2, retry_delay=1)
def load(table, queue="mine"):
    if table == "flaky" and current_context()["try_number"] < 3:
        raise ConnectionError
    return f"{table} {queue}"


@task
async def combine(first, /, *rest, **named):
    await asyncio.sleep(0)
    return [first, *rest, named]


def test_call_returns_operator_with_options(harness):
    result = harness.wait(harness.submit(load("flaky", queue="argument")))
    assert (result.result, result.try_number, result.task_id, result.queue) == (
        "flaky argument",
        3,
        "load",
        "default",
    )
    assert result.operator == f"{__name__}.load" and result.arguments == {
        "table": "flaky",
        "queue": "argument",
    }
    renamed = harness.wait(harness.submit(load.with_options(task_id="orders", retries=0)("flaky")))
    assert (renamed.task_id, renamed.state) == ("orders", "failed") and load.function("a") == "a mine"


@pytest.mark.parametrize("is_reversed", [False, True])
def test_task_arguments_become_upstream_results(harness, is_reversed):
    orders, refunds, other = load("orders"), load("refunds"), OneStepOperator(result=3)
    report = combine(refunds, [orders.output, 1], by_name={"other": other, "again": refunds})
    ordering_task = OneStepOperator()
    ordering_task >> report
    operators = [orders, ordering_task, report][:: -1 if is_reversed else 1]
    ids = harness.submit_many(operators)
    expected_result = ["refunds mine", ["orders mine", 1], {"by_name": {"other": 3, "again": "refunds mine"}}]
    assert harness.wait(ids[operators.index(report)]).result == expected_result
    assert len(ids) == 3 and len(harness.tasks()) == 5


def test_submit_and_child_tasks_include_argument_tasks(harness):
    class ParentOperator(BaseOperator):
        def execute(self, context):
            self.defer(trigger=ChildTasks([combine(load("a"))]), method_name="collect")

        def collect(self, context, event):
            return event

    id = harness.submit(combine(combine(load("a"))), upstream=harness.stub_task("earlier", "unused"))
    assert harness.wait(id).result == [["a mine", {}], {}]
    assert harness.wait(harness.submit(ParentOperator())).result == [["a mine", {}]]


def test_submitted_argument_task_is_not_run_again(harness):
    harness.submit(orders := load("orders"))
    with pytest.raises(InvalidArgument, match="already submitted"):
        harness.submit(combine(orders))
    assert len(harness.tasks()) == 1


def test_invalid_use_fails_at_once():
    with pytest.raises(TypeError, match=r"load\(\): missing a required argument: 'table'"):
        load()
    with pytest.raises(InvalidArgument, match='did you mean "retries"'):
        task(retrys=1)
    with pytest.raises(InvalidArgument, match="named function"):
        task(3)


def test_stubbed_upstream_results_and_states(harness):
    class ReportOperator(BaseOperator):
        def execute(self, context):
            return context["upstream"]["north"], context["upstream_states"]["south"]

    upstream_ids = [harness.stub_task("north", {"rows": 120}), harness.stub_task("south", state="failed")]
    id = harness.submit(ReportOperator(trigger_rule="all_done"), upstream=upstream_ids)
    assert harness.wait(id).result == ({"rows": 120}, "failed")
