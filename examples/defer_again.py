"""`on_defer_timeout` logs a reminder and defers again. `execution_timeout` limits the total duration."""

from deferral import BaseOperator, Engine
from deferral.triggers import SignalTrigger


class ApprovalOperator(BaseOperator):
    reminder_count = 0

    def __init__(self, *, reminder_interval: float, **kwargs):
        super().__init__(**kwargs)
        self.reminder_interval = reminder_interval

    def execute(self, context):
        self.defer(
            trigger=SignalTrigger("approve"), method_name="handle_approval", timeout=self.reminder_interval
        )

    def handle_approval(self, context, event):
        return event

    def on_defer_timeout(self, context):
        self.reminder_count += 1
        self.log.info("reminder %d", self.reminder_count)
        context.note(reminder_count=self.reminder_count)
        self.execute(context)


if __name__ == "__main__":
    with Engine("sqlite:///examples.db") as engine:
        task = engine.wait(engine.submit(ApprovalOperator(reminder_interval=0.8, execution_timeout=3)))
        print(f"{task.state} by {task.timeout_reason}, after {task.notes.get('reminder_count', 0)} reminders")
