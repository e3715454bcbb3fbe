"""Composite waits and child tasks whose classes a step imports."""

import pytest

from tests.support.waiting import WAIT_TIMEOUT_SECONDS

pytestmark = pytest.mark.slow

TRIGGER_SOURCE = """
from deferral import BaseTrigger, TriggerEvent
class ImmediateTrigger(BaseTrigger):
    async def run(self):
        yield TriggerEvent(__name__)
"""
CHILD_SOURCE = """
from deferral import BaseOperator
class ChildOperator(BaseOperator):
    def execute(self, context): ...
"""
APP_SOURCE = """
from deferral import BaseOperator
from deferral.triggers import AllOf, ChildTasks
class CompositeOperator(BaseOperator):
    def execute(self, context):
        import first, second
        trigger = AllOf(a=first.ImmediateTrigger(), b=second.ImmediateTrigger())
        self.defer(trigger=trigger, method_name="resume")
    def resume(self, context, event):
        return event
class ParentOperator(CompositeOperator):
    def execute(self, context):
        import child
        self.defer(trigger=ChildTasks([child.ChildOperator()]), method_name="resume")
"""


ENGINE_SOURCE = f"""
from deferral import Engine
import flows
if __name__ == "__main__":
    with Engine(slots=1) as engine:
        assert engine.wait(engine.submit(flows.ParentOperator()), {WAIT_TIMEOUT_SECONDS}).state == "failed"
        import child
        assert engine.wait(engine.submit(flows.ParentOperator()), {WAIT_TIMEOUT_SECONDS}).result == [None]
"""


def write_modules(directory):
    sources = {"first": TRIGGER_SOURCE, "second": TRIGGER_SOURCE, "child": CHILD_SOURCE, "flows": APP_SOURCE}
    for name, source in (sources | {"program": ENGINE_SOURCE}).items():
        (directory / f"{name}.py").write_text(source)


def submit_operator(cluster, class_name):
    write_modules(cluster.services.directory)
    return int(cluster.services.run_command("submit", f"flows:{class_name}", db=cluster.url).stdout)


def test_wait_is_claimed_only_by_triggerer_that_has_every_class(sqlite_cluster):
    id = submit_operator(sqlite_cluster, "CompositeOperator")
    partial_triggerer = sqlite_cluster.start_triggerer(app="first")
    sqlite_cluster.start_scheduler(app="flows")
    sqlite_cluster.wait_for_state(id, "deferred")
    sqlite_cluster.wait_for_heartbeats(partial_triggerer)
    sqlite_cluster.start_triggerer(app="flows")
    assert sqlite_cluster.wait_for_completion(id).result == {"a": "first", "b": "second"}


def test_child_class_that_no_scheduler_loads_is_refused(sqlite_cluster):
    id = submit_operator(sqlite_cluster, "ParentOperator")
    sqlite_cluster.start_scheduler(app="flows")
    assert (
        '"child.ChildOperator", which was imported by a step'
        in sqlite_cluster.wait_for_completion(id).error.message
    )
    assert len(sqlite_cluster.tasks()) == 1


def test_engine_runs_child_class_that_its_program_imports_later(services):
    write_modules(services.directory)
    assert services.start_python("program.py").wait() == 0
