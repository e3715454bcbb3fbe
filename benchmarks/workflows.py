"""Measures each workflow feature at 1, 10 and 100 times a small size.

It runs the real services in a `Harness`, and reports this process's CPU time and its database calls per item.
"""

import argparse
import contextlib
import time
from functools import partial
from unittest import mock

from deferral import BaseOperator, BaseTrigger, Signal, TriggerEvent, task
from deferral.testing import Harness
from deferral.triggers import AllOf, AnyOf, ChildTasks, SignalTrigger, TimeDeltaTrigger
from tests.support.servers import Postgres


class ImmediateTrigger(BaseTrigger):
    async def run(self):
        yield TriggerEvent(1)


class CompositeOperator(BaseOperator):
    def __init__(self, needs_all, **kwargs):
        super().__init__(**kwargs)
        self.needs_all = needs_all

    def execute(self, context):
        triggers = {"poll": ImmediateTrigger(), "timer": TimeDeltaTrigger(1), "hook": SignalTrigger("done")}
        self.defer(trigger=(AllOf if self.needs_all else AnyOf)(**triggers), method_name="count_events")

    def count_events(self, context, event):
        return len(event)


class LeafOperator(BaseOperator):
    """`action` is "return", or "wait" for a signal that never arrives."""

    def __init__(self, action="return", **kwargs):
        super().__init__(**kwargs)
        self.action = action

    def execute(self, context, event=None):
        if self.action == "wait":
            self.defer(trigger=SignalTrigger("never"), method_name="execute")


class ParentOperator(BaseOperator):
    def __init__(self, child_count, action="return", **kwargs):
        super().__init__(**kwargs)
        self.child_count, self.action = child_count, action

    def execute(self, context):
        children = [LeafOperator(self.action) for _ in range(self.child_count)]
        self.defer(trigger=ChildTasks(children), method_name="count_results")

    def count_results(self, context, event):
        return len(event)


class BranchOperator(BaseOperator):
    def execute(self, context):
        context.skip_downstream("skipped")


class CallbackOperator(BaseOperator):
    def execute(self, context):
        callback_urls.append(context.create_callback_url())
        self.defer(trigger=SignalTrigger("callback"), method_name="get_payload")

    def get_payload(self, context, event):
        return event


callback_urls = []


@task
def increment_sum(values):
    return sum(values) + 1


# Each workload prepares its tasks, yields, and then does the work that is measured.


def run_composite_waits(needs_all, harness, size):
    yield
    ids = harness.submit_many(CompositeOperator(needs_all) for _ in range(size))
    harness.run()
    if needs_all:
        harness.signal_many(Signal(id, "done") for id in ids)
    assert harness.wait(ids[-1]).result == (3 if needs_all else 1)


def complete_children(harness, size):
    yield
    assert harness.wait(harness.submit(ParentOperator(size))).result == size


def stop_children(is_fail_fast, harness, size):
    id = harness.submit(ParentOperator(size, "wait"))
    harness.run()
    yield
    harness.cancel(harness.tasks(parent_id=id, limit=1)[0].id if is_fail_fast else id)
    assert harness.wait(id).state == ("failed" if is_fail_fast else "aborted")


def complete_parents(harness, size):
    yield
    harness.submit_many([ParentOperator(1) for _ in range(size)], run="parents", owner="user")
    assert harness.wait_for_run("parents").counts["success"] == 2 * size


def cancel_parents(harness, size):
    harness.submit_many([ParentOperator(1, "wait") for _ in range(size)], run="parents")
    harness.run()
    yield
    harness.cancel_run("parents")
    assert harness.wait_for_run("parents").counts["aborted"] == 2 * size


def skip_branches(harness, size):
    branch, tasks = BranchOperator(), [LeafOperator(task_id="skipped") for _ in range(size)]
    join = LeafOperator(trigger_rule="none_failed_min_one_success")
    branch >> tasks >> join
    harness.submit_many([branch, *tasks, join], run="branches")
    yield
    assert harness.wait_for_run("branches").counts["skipped"] == size + 1


def pass_results(is_chain, harness, size):
    yield
    arguments = [] if is_chain else [increment_sum([]) for _ in range(size)]
    for _ in range(size if is_chain else 0):
        arguments = [increment_sum(arguments)]
    assert harness.wait(harness.submit(increment_sum(arguments))).result == size + 1


def call_callback_urls(harness, size):
    yield
    ids = harness.submit_many(CallbackOperator() for _ in range(size))
    harness.run()
    while callback_urls:
        harness.call_callback_url(callback_urls.pop(), "done")
    assert harness.wait(ids[-1]).result == "done"


def call_run_method(method_name, harness, size):
    harness.submit_many([LeafOperator() for _ in range(size)], run="nightly")
    harness.cancel_run("nightly")
    yield
    assert getattr(harness, method_name)("nightly")


# By name: the workload, and its smallest size.
WORKLOADS = {
    "AnyOf, waits": (partial(run_composite_waits, False), 10),
    "AllOf, waits": (partial(run_composite_waits, True), 10),
    "children, complete": (complete_children, 100),
    "children, fail_fast": (partial(stop_children, True), 100),
    "children, cancel": (partial(stop_children, False), 100),
    "parents, complete": (complete_parents, 10),
    "parents, cancel": (cancel_parents, 10),
    "branch, skipped tasks": (skip_branches, 100),
    "@task, fan-in": (partial(pass_results, False), 30),
    "@task, chain": (partial(pass_results, True), 30),
    "callback URLs": (call_callback_urls, 10),
    **{
        f"{name}, tasks": (partial(call_run_method, name), 100)
        for name in ("get_run", "wait_for_run", "clear_run")
    },
}


@contextlib.contextmanager
def record_statements(harness):
    """Yield a list that receives one item for each query, statement or batch of writes."""
    backend, calls = harness._database.backend, []
    wrap_connection, write_rows = backend.wrap_connection, backend.write_rows

    def record_call(method, *arguments, **parameters):
        calls.append(method)
        return method(*arguments, **parameters)

    def wrap_with_recorder(pooled_connection):
        connection = wrap_connection(pooled_connection)
        connection.fetch_all = partial(record_call, connection.fetch_all)
        return connection

    with mock.patch.multiple(
        backend, wrap_connection=wrap_with_recorder, write_rows=partial(record_call, write_rows)
    ):
        yield calls


def measure_workload(url, workload, size):
    """Return the CPU seconds and the number of database calls."""
    with Harness(url, slots=200) as harness:
        phases = workload(harness, size)
        next(phases)
        with record_statements(harness) as calls:
            start_time = time.process_time()
            next(phases, None)
            return time.process_time() - start_time, len(calls)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.workflows", description=__doc__)
    parser.add_argument("--postgresql", action="store_true", help="start a server, whose CPU is not counted")
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10, 100])
    parser.add_argument("--only", default="", help="a part of the names of the workloads to run")
    options = parser.parse_args()
    with Postgres() if options.postgresql else contextlib.nullcontext() as postgres:
        print(f"{'workload':24}{'size':>7}{'CPU s':>9}{'us/item':>9}{'calls':>8}{'calls/item':>12}")
        for name, (workload, base_size) in WORKLOADS.items():
            for size in (base_size * scale for scale in options.scales if options.only in name):
                seconds, call_count = measure_workload(
                    postgres and postgres.create_database(), workload, size
                )
                print(
                    f"{name:24}{size:7,}{seconds:9.3f}{seconds / size * 1e6:9.0f}"
                    f"{call_count:8,}{call_count / size:12.2f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
