"""`ChildTasks`: results, failures, and the stop of a parent."""

import pytest

from deferral import BaseOperator, Conflict
from deferral.model.clock import MAX_TIMESTAMP
from deferral.store.children import MAX_DEPTH
from deferral.store.maintenance import prune_tasks
from deferral.triggers import ChildTasks
from tests.harness.job_service import RemoteJobOperator, service
from tests.harness.operators import HookRecorderMixin, JobOperator, OneStepOperator, calls, run_task


class ParentOperator(HookRecorderMixin, BaseOperator):
    """Each of `children` is the options of a `JobOperator`, of a `OneStepOperator` or of another parent."""

    job = "parent"

    def __init__(self, children, fail_fast=True, is_chained=False, timeout=None, **kwargs):
        super().__init__(**kwargs)
        self.children, self.fail_fast, self.is_chained, self.timeout = (
            children,
            fail_fast,
            is_chained,
            timeout,
        )

    def execute(self, context):
        operators = [build_operator(options) for options in self.children]
        for upstream, downstream in zip(operators, operators[1:] if self.is_chained else (), strict=False):
            upstream >> downstream
        trigger = ChildTasks(operators, fail_fast=self.fail_fast)
        self.defer(trigger=trigger, method_name="collect", timeout=self.timeout)

    def collect(self, context, event):
        return event if self.fail_fast else [(child.state, child.result, child.parent_id) for child in event]


def build_operator(options):
    if "children" in options:
        return ParentOperator(**options)
    if "cleanup_timeout" in options:
        return RemoteJobOperator(**options)
    return (OneStepOperator if {"outcome", "result"} & options.keys() else JobOperator)(**options)


def get_child_states(harness, id):
    return [child.state for child in harness.tasks(parent_id=id)]


def test_event_is_results_in_order_and_children_join_run_and_owner(harness):
    children = [
        {"result": "late", "priority": -1},
        {"children": [{"result": 1}, {"children": []}]},
        {"outcome": "skipped"},
    ]
    (id,) = harness.submit_many([ParentOperator(children)], run="nightly", owner="alice")
    assert harness.wait(id).result == ["late", [1, []], None]
    assert len(harness.tasks(run="nightly", owner="alice")) == 6
    assert harness.get_run("nightly").state == "success"


def test_links_between_children_apply(harness):
    task = run_task(harness, ParentOperator([{"duration": 10}, {"duration": 10}], is_chained=True), 19)
    assert get_child_states(harness, task.id) == ["success", "deferred"]


def test_results_have_no_combined_limit(harness):
    class SizeOperator(ParentOperator):
        def collect(self, context, event):
            return [len(result) for result in event]

    class LargeOperator(BaseOperator):
        def execute(self, context):
            return "x" * 5_000_000

    class LargeParent(SizeOperator):
        def execute(self, context):
            self.defer(trigger=ChildTasks(LargeOperator() for _ in range(4)), method_name="collect")

    assert run_task(harness, LargeParent([])).result == [5_000_000] * 4


def test_failed_child_stops_siblings_before_parent_retries(harness):
    task = run_task(harness, ParentOperator([{}, {"defer_timeout": 5}], retries=1), 5)
    assert (
        task.state == "up_for_retry"
        and f"child task {task.id + 2} (JobOperator) ended as timed_out" in task.error.message
    )
    assert calls[-4:] == [
        "on_kill cancelled job-1",
        "on_cleanup aborted",
        "on_kill trigger_failed parent",
        "on_cleanup up_for_retry",
    ]
    assert harness.wait(task.id).state == "failed"
    assert get_child_states(harness, task.id) == ["aborted", "timed_out"] * 2


def test_without_fail_fast_event_is_final_instances(harness):
    task = run_task(harness, ParentOperator([{"outcome": "failed"}, {"result": 2}], fail_fast=False))
    assert task.result == [("failed", None, task.id), ("success", 2, task.id)]


@pytest.mark.parametrize(
    "stop", ["cancel", "clear", "execution_timeout", "trigger_timeout", "run_timeout", "cancel_run"]
)
def test_any_stop_of_parent_stops_descendants_first(harness, stop):
    options = {"execution_timeout": {"execution_timeout": 10}, "trigger_timeout": {"timeout": 10}}.get(
        stop, {}
    )
    operator = ParentOperator([{"children": [{}]}, {"pool": "paused"}], **options)
    harness.set_pool("paused", 0)
    (id,) = harness.submit_many([operator], run="run", timeout=10 if stop == "run_timeout" else None)
    harness.run()
    if not stop.endswith("timeout"):
        getattr(harness, stop)("run" if stop == "cancel_run" else id)
    harness.advance(10)
    assert [task.state for task in harness.tasks()[1:4]] == ["aborted"] * 3
    kill_calls = [call for call in calls if call.startswith("on_kill")]
    assert kill_calls[:2] == ["on_kill cancelled job-1", "on_kill cancelled parent"] and len(kill_calls) == 3


def test_parent_waits_for_failing_on_kill_of_child(harness):
    class UnstoppableOperator(JobOperator):
        def on_kill(self):
            raise ConnectionError

    class Parent(ParentOperator):
        def execute(self, context):
            self.defer(trigger=ChildTasks([UnstoppableOperator(cleanup_timeout=100)]), method_name="collect")

    id = run_task(harness, Parent([])).id
    harness.cancel(id)
    harness.advance(99)
    assert harness.get(id).state == "aborting"
    assert harness.wait(id).end_date == harness.get(id + 1).end_date


@pytest.mark.slow
def test_cancel_covers_more_children_than_one_batch(harness):
    harness.set_pool("paused", 0)
    id = run_task(harness, ParentOperator([{"pool": "paused"}] * 1200)).id
    harness.cancel(id)
    assert harness.wait(id).state == "aborted" and harness.counts()["aborted"] == 1201


def test_child_is_cleared_only_while_parent_waits(harness):
    id = run_task(harness, ParentOperator([{"outcome": "failed"}, {"duration": 10}], fail_fast=False)).id
    harness.clear(id + 1)
    harness.wait(id)
    assert harness.get(id + 1).try_number == 2
    with pytest.raises(Conflict, match=f"clear task {id}"):
        harness.clear(id + 1)


def test_children_that_could_never_get_their_pool_are_refused(harness):
    harness.set_pool("shared", 2)
    nested_task = run_task(
        harness, ParentOperator([{"children": [{"pool": "shared"}], "pool": "shared"}], pool="shared")
    )
    assert nested_task.state == "failed" and 'need the pool "shared"' in nested_task.error.message
    ids = harness.submit_many(
        [ParentOperator([{"pool": "shared", "result": 1}], pool="shared") for _ in range(2)]
    )
    assert sorted(harness.wait(id).state for id in ids) == ["failed", "success"]


@pytest.mark.parametrize(
    ("children", "message"),
    [([{"result": 1}, {"pool": "missing"}], "no pool named"), ([{"retries": -1}], "retries")],
)
def test_invalid_child_stores_none(harness, children, message):
    assert message in run_task(harness, ParentOperator(children)).error.message and len(harness.tasks()) == 1


def test_nesting_is_limited(harness):
    class RecursiveOperator(BaseOperator):
        def execute(self, context, event=None):
            self.defer(trigger=ChildTasks([RecursiveOperator()]), method_name="execute")

    assert f"more than {MAX_DEPTH} levels" in run_task(harness, RecursiveOperator()).error.message
    assert len(harness.tasks()) == MAX_DEPTH + 1


def test_forced_cancel_applies_to_descendants(harness):
    service.cancel_error = ConnectionError()
    id = run_task(harness, ParentOperator([{"children": [{"cleanup_timeout": 100}]}])).id
    harness.cancel(id, force=True)
    harness.run()
    assert [(task.state, task.cleanup_incomplete) for task in harness.tasks()] == [("aborted", True)] * 3
    assert len(service.cancel_times) == 1


def test_second_forced_cancel_ends_descendants_with_parent(harness):
    id = run_task(harness, ParentOperator([{"children": [{}]}])).id
    for _ in range(2):
        harness.cancel(id, force=True)
    assert [(task.state, task.cleanup_incomplete) for task in harness.tasks()] == [("aborted", True)] * 3
    harness.clear(id)
    harness.run()
    assert harness.counts()["deferred"] == 3


@pytest.mark.parametrize(("stop", "expected_state"), [("timeout", "timed_out"), ("clear", "aborted")])
def test_unconfirmed_stop_of_descendant_prevents_next_try(harness, stop, expected_state):
    service.cancel_error = ConnectionError()
    id = run_task(harness, ParentOperator([{"children": [{"cleanup_timeout": 5}]}], timeout=60, retries=1)).id
    if stop == "clear":
        harness.clear(id)
    task = harness.wait(id)
    assert (task.state, task.try_number, task.cleanup_incomplete) == (expected_state, 1, True)
    assert f"child task {id + 1}" in task.cleanup_error

    service.cancel_error = None
    for task in reversed(harness.tasks()):
        harness.retry_cleanup(task.id)
        assert not harness.wait(task.id).cleanup_incomplete
    assert not service.running_jobs


def test_on_kill_cannot_submit_children(harness):
    class RollbackOperator(JobOperator):
        def on_kill(self):
            self.defer(trigger=ChildTasks([OneStepOperator()]), method_name="collect_result")

    id = run_task(harness, RollbackOperator()).id
    harness.cancel(id)
    assert "cannot defer on ChildTasks" in harness.wait(id).cleanup_error and len(harness.tasks()) == 1


def test_defer_timeout_fallback_runs_after_children_have_stopped(harness):
    class FallbackOperator(ParentOperator):
        def on_defer_timeout(self, context):
            return [child.state for child in context.client.tasks(parent_id=context["id"])]

    task = run_task(harness, FallbackOperator([{"result": 1}, {}], timeout=5), 5)
    assert task.result == ["success", "aborted"]


def test_prune_retains_children_of_active_parent(harness):
    id = run_task(harness, ParentOperator([{"result": 1}, {"duration": 100, "priority": 1}]), 50).id
    list(prune_tasks(harness._database, MAX_TIMESTAMP))
    assert harness.wait(id).result[0] == 1
    list(prune_tasks(harness._database, MAX_TIMESTAMP))
    assert harness.tasks() == []


def test_cancel_run_spares_children_of_teardown(harness):
    job, teardown = JobOperator(), ParentOperator([{"duration": 10}], trigger_rule="all_done")
    job >> teardown
    ids = harness.submit_many([job, teardown], run="nightly")
    for _ in range(2):
        harness.run()
        harness.cancel_run("nightly")
    assert harness.wait(ids[1]).state == "success"
