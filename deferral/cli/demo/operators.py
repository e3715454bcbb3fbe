"""The demo operators. Classes in this package are loaded without --app."""

import time
from pathlib import Path
from typing import Any

from deferral import BaseOperator, BaseSensorOperator, Context
from deferral.triggers import SignalTrigger, TimeDeltaTrigger


class Export(BaseOperator):
    """Starts a simulated one-hour job, represented by a file that exists while the job runs."""

    def __init__(self, *, job_directory: Path, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.job_directory = job_directory

    def execute(self, context: Context) -> None:
        with context.shield():  # `on_kill` must not run between the launch and the checkpoint
            self.job_id = f"job-{context['id']}"
            (self.job_directory / self.job_id).touch()
            self.checkpoint()
            self.log.info("started %s, which takes an hour", self.job_id)
        self.defer(trigger=TimeDeltaTrigger(3600), method_name="collect_result")

    def collect_result(self, context: Context, event: Any) -> str:
        (self.job_directory / self.job_id).unlink()
        return self.job_id

    def on_kill(self) -> None:
        if hasattr(self, "job_id"):
            (self.job_directory / self.job_id).unlink(missing_ok=True)
            self.log.info("on_kill: cancelled %s", self.job_id)


class Approval(BaseOperator):
    def __init__(self, *, approval_timeout: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.approval_timeout = approval_timeout

    def execute(self, context: Context) -> None:
        self.log.info('waiting for the signal "approve"')
        self.defer(
            trigger=SignalTrigger("approve"), method_name="handle_approval", timeout=self.approval_timeout
        )

    def handle_approval(self, context: Context, event: Any) -> str:
        return "approved"

    def on_defer_timeout(self, context: Context) -> str:
        self.log.info("on_defer_timeout: no signal received; using the default")
        return "approved by default"


class DeliverySensor(BaseSensorOperator):
    """Waits for a file that is never created."""

    def poke(self, context: Context) -> bool:
        self.log.info("file not found")
        return False


class BatchJob(BaseOperator):
    """Runs in its slot and reports progress. The first `failure_count` tries fail at 50%."""

    def __init__(self, *, seconds: float, failure_count: int = 0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.seconds, self.failure_count = seconds, failure_count

    def execute(self, context: Context) -> dict[str, int]:
        for row_count in range(1, 101):
            time.sleep(self.seconds / 100)
            context.progress(row_count, 100)
            if row_count % 10 == 0:
                self.log.info("%d rows", row_count)
            if row_count == 50 and context["try_number"] <= self.failure_count:
                raise ConnectionError("the warehouse closed the connection")
        return {"rows": 100}
