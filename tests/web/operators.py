import threading

from deferral import BaseOperator
from deferral.triggers import AllOf, ChildTasks, SignalTrigger, TimeDeltaTrigger


class EchoOperator(BaseOperator):
    """Prints `lines`, stores `value` as a note, then returns it, or raises it if `should_fail`."""

    def __init__(self, *, value=None, lines=(), should_fail=False, password=None, **kwargs):
        super().__init__(**kwargs)
        self.value, self.lines, self.should_fail, self.password = value, lines, should_fail, password

    def execute(self, context):
        for line in self.lines:
            print(line)
        context.note(value=self.value)
        if self.should_fail:
            raise RuntimeError(self.value)
        return self.value


class ApprovalOperator(BaseOperator):
    def execute(self, context):
        print(f"requesting approval in try {context['try_number']}")
        context.progress(1, 4)
        self.defer(trigger=SignalTrigger("approved"), method_name="handle_approval", timeout=3600)

    def handle_approval(self, context, event):
        print("approval received")
        return event


class DoubleApprovalOperator(BaseOperator):
    def execute(self, context):
        self.defer(trigger=SignalTrigger("approved"), method_name="request_second_approval")

    def request_second_approval(self, context, event):
        self.defer(trigger=SignalTrigger("approved"), method_name="handle_approval")

    def handle_approval(self, context, event):
        return event


class TimeoutHandlingOperator(BaseOperator):
    """Defers with a timeout of 60 seconds, and succeeds when that expires."""

    def execute(self, context):
        self.defer(trigger=SignalTrigger("approved"), method_name="collect", timeout=60)

    def collect(self, context, event):
        return event

    def on_defer_timeout(self, context):
        return "default"


class LongLogOperator(BaseOperator):
    """Prints `line_count` lines, and fails in its first try."""

    def __init__(self, *, line_count, **kwargs):
        super().__init__(**kwargs)
        self.line_count = line_count

    def execute(self, context):
        for number in range(1, self.line_count + 1):
            print(f"try {context['try_number']} line {number}.")
        if context["try_number"] == 1:
            raise RuntimeError("first try")


class BlockingOperator(BaseOperator):
    def execute(self, context):
        threading.Event().wait()


class ParentOperator(BaseOperator):
    """Waits for `child_count` children, of which the one at `failing_index` fails."""

    def __init__(self, *, child_count, failing_index=None, **kwargs):
        super().__init__(**kwargs)
        self.child_count, self.failing_index = child_count, failing_index

    def execute(self, context):
        children = [
            EchoOperator(task_id=f"child_{index}", should_fail=index == self.failing_index)
            for index in range(self.child_count)
        ]
        self.defer(trigger=ChildTasks(children, fail_fast=False), method_name="count_children")

    def count_children(self, context, event):
        return len(event)


class CompositeWaitOperator(BaseOperator):
    def execute(self, context):
        trigger = AllOf(
            legal=SignalTrigger("legal_ok"),
            finance=SignalTrigger("finance_ok"),
            embargo=TimeDeltaTrigger(3600),
        )
        self.defer(trigger=trigger, method_name="collect")

    def collect(self, context, event):
        return event


class FailingCleanupOperator(ApprovalOperator):
    """Its `on_kill` raises until the file `recovery_path` exists."""

    def __init__(self, *, recovery_path, **kwargs):
        super().__init__(cleanup_timeout=0, **kwargs)
        self.recovery_path = recovery_path

    def on_kill(self):
        if not self.recovery_path.exists():
            raise ConnectionError("status 503")
