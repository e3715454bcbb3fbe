"""Provider-style Airflow classes that record their calls in the file at `log_path`."""

import asyncio
import threading
from pathlib import Path

from airflow.sdk import BaseOperator, BaseSensorOperator, PokeReturnValue
from airflow.triggers import base

import deferral
from deferral.airflow import AirflowTrigger


def record_event(log_path, line):
    with open(log_path, "a") as file:
        file.write(f"{line}\n")


def read_events(log_path):
    return Path(log_path).read_text().splitlines() if Path(log_path).exists() else []


class JobTrigger(base.BaseTrigger):
    """Fires after `seconds`. `end_event` names a task-end event class to yield, or is "error" to raise."""

    def __init__(self, log_path, job_id, seconds=100, payload=None, end_event=None):
        super().__init__()
        self.log_path, self.job_id, self.seconds = log_path, job_id, seconds
        self.payload, self.end_event = payload, end_event

    def serialize(self):
        fields = ("log_path", "job_id", "seconds", "payload", "end_event")
        return f"{__name__}.JobTrigger", {name: getattr(self, name) for name in fields}

    async def run(self):
        self.log.info("polling %s for %s", self.job_id, self.task_instance.task_id)
        await asyncio.sleep(self.seconds)
        if self.end_event == "error":
            raise ConnectionError("the job service is unavailable")
        if self.end_event:
            yield getattr(base, self.end_event)(xcoms={"return_value": self.payload, "job_id": self.job_id})
        yield base.TriggerEvent(self.payload)

    async def on_kill(self):
        record_event(self.log_path, f"trigger killed {self.job_id}")


class JobOperator(BaseOperator):
    template_fields = ("name",)

    def __init__(self, *, log_path, name="job", defer_timeout=None, trigger_kwargs=None, **kwargs):
        super().__init__(**kwargs)
        self.log_path, self.name, self.defer_timeout, self.trigger_kwargs = (
            log_path,
            name,
            defer_timeout,
            trigger_kwargs or {},
        )
        self.job_id = None

    def execute(self, context):
        self.job_id = f"{self.name}-{context['ti'].try_number}"
        self.log.info("started %s", self.job_id)
        trigger = JobTrigger(self.log_path, self.job_id, **self.trigger_kwargs)
        self.defer(trigger=trigger, method_name="execute_complete", timeout=self.defer_timeout)

    def execute_complete(self, context, event):
        return {"job_id": self.job_id, "event": event}

    def on_kill(self):
        record_event(self.log_path, f"operator killed {self.job_id}")


class BlockingJobOperator(JobOperator):
    """Occupies its slot while the job runs, as with deferrable=False."""

    def execute(self, context):
        self.job_id = self.name
        context["ti"].xcom_push("job_id", self.job_id)
        record_event(self.log_path, "started")
        threading.Event().wait()


class CountdownSensor(BaseSensorOperator):
    def __init__(self, *, poke_count, **kwargs):
        super().__init__(**kwargs)
        self.remaining_poke_count = poke_count

    def poke(self, context):
        self.remaining_poke_count -= 1
        return PokeReturnValue(self.remaining_poke_count <= 0, xcom_value=context["task_reschedule_count"])


class JobSensor(BaseSensorOperator):
    """Like many providers' sensors, it does not pass its `timeout` to `defer`."""

    def __init__(self, *, log_path, defer_timeout=None, **kwargs):
        super().__init__(**kwargs)
        self.log_path, self.defer_timeout = log_path, defer_timeout

    def execute(self, context):
        self.defer(
            trigger=JobTrigger(self.log_path, "job"),
            method_name="execute_complete",
            timeout=self.defer_timeout,
        )

    def execute_complete(self, context, event):
        return None


class NativeJobOperator(deferral.BaseOperator):
    def __init__(self, *, log_path, trigger_kwargs=None, **kwargs):
        super().__init__(**kwargs)
        self.log_path, self.trigger_kwargs = log_path, trigger_kwargs or {}

    def execute(self, context):
        self.defer(
            trigger=AirflowTrigger(JobTrigger(self.log_path, "job", **self.trigger_kwargs)),
            method_name="execute_complete",
        )

    def execute_complete(self, context, event):
        return {"event": event}

    def on_kill(self):
        record_event(self.log_path, "operator killed")
