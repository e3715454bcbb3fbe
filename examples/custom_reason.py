"""A custom deadline, stored and enforced like the three built-in deadlines."""

from datetime import UTC, datetime, timedelta

from deferral import BaseOperator, Engine, TaskSkipped
from deferral.triggers import SignalTrigger


class OrderOperator(BaseOperator):
    """Defers until the "filled" signal, with `closes_at` as an additional deadline."""

    def __init__(self, *, closes_at: datetime, **kwargs):
        super().__init__(**kwargs)
        self.closes_at = closes_at

    def execute(self, context):
        self.defer(trigger=SignalTrigger("filled"), method_name="handle_fill")

    def handle_fill(self, context, event):
        return event

    def _trigger_timeout(self, context, timeout=None):
        deadline, reason = super()._trigger_timeout(context, timeout)
        if deadline is None or self.closes_at < deadline:
            return self.closes_at, "market_closed"
        return deadline, reason

    def handle_trigger_timeout(self, context):
        if context["timeout_reason"] == "market_closed":
            raise TaskSkipped("the market closed before the order was filled")
        return super().handle_trigger_timeout(context)


if __name__ == "__main__":
    with Engine("sqlite:///examples.db") as engine:
        order = OrderOperator(closes_at=datetime.now(UTC) + timedelta(seconds=1), execution_timeout=3600)
        task = engine.wait(engine.submit(order))
        print(f"{task.state} by {task.timeout_reason}")
