"""Operators with child tasks and composite waits."""

from deferral import BaseAsyncOperator, BaseOperator
from deferral.triggers import AllOf, AnyOf, ChildTasks, FileTrigger, SignalTrigger, TimeDeltaTrigger


class TextOperator(BaseOperator):
    def __init__(self, *, length, **kwargs):
        super().__init__(**kwargs)
        self.length = length

    def execute(self, context):
        return context["params"]["letter"] * self.length


class AsyncParentOperator(BaseAsyncOperator):
    async def execute(self, context):
        children = [TextOperator(length=length) for length in context["params"]["lengths"]]
        self.defer(trigger=ChildTasks(children), method_name="get_lengths")

    async def get_lengths(self, context, event):
        context.skip_downstream("skipped")
        return [len(text) for text in event]


class JobTreeOperator(BaseOperator):
    """The `role` "parent" has one child that waits, and one that occupies a slot."""

    def __init__(self, *, event_log, role="parent", **kwargs):
        super().__init__(**kwargs)
        self.event_log, self.role = event_log, role

    def execute(self, context, event=None):
        self.event_log.record_event("execute")
        if self.role == "parent":
            children = [
                JobTreeOperator(event_log=self.event_log, role=role) for role in ("waiting", "running")
            ]
            self.defer(trigger=ChildTasks(children), method_name="execute")
        if self.role == "waiting":
            self.defer(trigger=SignalTrigger("never"), method_name="execute")
        self.event_log.wait_for_barrier()

    def on_kill(self):
        self.event_log.record_event("on_kill", role=self.role)


class CompositeOperator(BaseOperator):
    """Waits for a signal or a trigger that never fires, and then for a timer, a file and a signal."""

    def __init__(self, *, event_log, **kwargs):
        super().__init__(**kwargs)
        self.event_log = event_log

    def execute(self, context):
        self.defer(
            trigger=AnyOf(never=FileTrigger(f"{self.event_log.path}.missing"), hook=SignalTrigger("first")),
            method_name="wait_for_all",
        )

    def wait_for_all(self, context, event):
        file_trigger = FileTrigger(str(self.event_log.get_barrier_path()), interval=0.05)
        trigger = AllOf(timer=TimeDeltaTrigger(0.05), file=file_trigger, hook=SignalTrigger("second"))
        self.defer(trigger=trigger, method_name="get_events", kwargs={"first_event": event})

    def get_events(self, context, event, first_event):
        return first_event, sorted(event), event["hook"]
