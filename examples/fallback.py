"""`on_defer_timeout` returns a fallback result if no signal arrives within the timeout."""

from deferral import BaseOperator, Engine
from deferral.triggers import SignalTrigger


class ExchangeRateOperator(BaseOperator):
    def __init__(self, *, cached_rate: float, **kwargs):
        super().__init__(**kwargs)
        self.cached_rate = cached_rate

    def execute(self, context):
        self.defer(trigger=SignalTrigger("rate"), method_name="handle_rate", timeout=1)

    def handle_rate(self, context, event):
        return {"rate": event, "is_cached": False}

    def on_defer_timeout(self, context):
        return {"rate": self.cached_rate, "is_cached": True}


if __name__ == "__main__":
    with Engine("sqlite:///examples.db") as engine:
        task = engine.wait(engine.submit(ExchangeRateOperator(cached_rate=1.08)))
        print(task.state, task.result)
