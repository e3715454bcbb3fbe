"""A fake job service with injectable errors, and operators that launch and stop its jobs."""

from deferral import BaseTrigger, TaskSkipped, TriggerEvent
from deferral.triggers import PollingTrigger, SignalTrigger, TimeDeltaTrigger
from tests.harness.operators import (
    JobOperator,
    calls,
    get_current_time,
)


class FakeJobService:
    def __init__(self):
        self.reset_state()

    def reset_state(self):
        self.running_jobs, self.cancel_times = set(), []
        self.cancel_error = self.constructor_error = None


service = FakeJobService()


class RemoteJobOperator(JobOperator):
    """`collect_result` raises `step_error`, unless it is None."""

    def __init__(self, *, step_error=None, **kwargs):
        super().__init__(retry_delay=kwargs.pop("retry_delay", 0), **kwargs)
        self.step_error = step_error
        if service.constructor_error:
            raise service.constructor_error

    def execute(self, context):
        service.running_jobs.add(f"job-{context['try_number']}")
        super().execute(context)

    def collect_result(self, context, event):
        raise {"failed": ConnectionError, "skipped": TaskSkipped}[self.step_error]("status 503")

    def on_kill(self):
        super().on_kill()
        service.cancel_times.append(get_current_time())
        if service.cancel_error:
            raise service.cancel_error
        service.running_jobs.discard(self.job)


class JobEndTrigger(PollingTrigger):
    def __init__(self, job):
        super().__init__(interval=1)
        self.job = job

    async def poll(self):
        return self.job not in service.running_jobs


class FailingTrigger(BaseTrigger):
    async def run(self):
        raise ConnectionError("status 502")
        yield TriggerEvent()


class DeferredStopOperator(RemoteJobOperator):
    def __init__(self, *, stop_trigger_type="poll", stop_timeout=None, **kwargs):
        super().__init__(**kwargs)
        self.stop_trigger_type, self.stop_timeout = stop_trigger_type, stop_timeout

    def on_kill(self):
        calls.append(f"on_kill {self.stop_reason} {self.job}")
        self.cancel_count = getattr(self, "cancel_count", 0) + 1
        triggers = {
            "poll": JobEndTrigger(self.job),
            "timer": TimeDeltaTrigger(10),
            "signal": SignalTrigger("stopped"),
            "failing": FailingTrigger(),
        }
        trigger = triggers[self.stop_trigger_type]
        self.defer(
            trigger=trigger, method_name="confirm_stop", kwargs={"job": self.job}, timeout=self.stop_timeout
        )

    def confirm_stop(self, context, event, job):
        calls.append(f"confirm_stop {self.stop_reason} {job} {self.cancel_count}")
