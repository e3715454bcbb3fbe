"""The application that wrote the Airflow fixtures. Importing it requires Airflow.

The fixtures store this module's path and the names of its classes, functions, parameters and attributes.
Renaming any of them requires regenerating the fixtures.
"""

import asyncio
import datetime as dt
from pathlib import Path

from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
from airflow.sdk import Asset, BaseOperator, BaseSensorOperator, PokeReturnValue
from airflow.triggers.base import BaseTrigger, TaskSuccessEvent, TriggerEvent

import deferral
from deferral.airflow import AirflowTrigger

# (hook name, job id), for the hooks that ran in this process.
hook_calls = []


def format_asset(asset):
    return f"{type(asset).__name__}:{asset.name}"


class JobTrigger(BaseTrigger):
    """Fires once the file `path` exists. With `ends_task`, it yields a `TaskSuccessEvent`."""

    def __init__(self, job_id, path, interval, ends_task=False):
        super().__init__()
        self.job_id, self.path, self.interval, self.ends_task = job_id, path, interval, ends_task

    def serialize(self):
        names = ("job_id", "path", "interval", "ends_task")
        return f"{__name__}.JobTrigger", {name: getattr(self, name) for name in names}

    async def run(self):
        while not Path(self.path).exists():
            await asyncio.sleep(self.interval)
        if self.ends_task:
            yield TaskSuccessEvent(xcoms={"return_value": self.job_id})
        else:
            yield TriggerEvent({"asset": Asset("event"), "task_id": self.task_instance.task_id})

    async def on_kill(self):
        hook_calls.append(("trigger.on_kill", self.job_id))


class Job(BaseOperator):
    """`formatter` is stored as a `Reference`, and each `Asset` as a `Serialized`."""

    template_fields = ("job_name",)

    def __init__(self, *, job_name, formatter, asset, trigger_kwargs, **kwargs):
        super().__init__(**kwargs)
        self.job_name, self.formatter, self.asset = job_name, formatter, asset
        self.trigger_kwargs = trigger_kwargs
        self.job_id = None

    def execute(self, context):
        self.job_id = f"{self.job_name}-{context['ti'].try_number}"
        self.log.info("launched %s", self.job_id)
        context["ti"].xcom_push("job_url", f"https://jobs.invalid/{self.job_id}")
        self.defer(
            trigger=JobTrigger(self.job_id, **self.trigger_kwargs),
            method_name="execute_complete",
            kwargs={"formatter": format_asset, "asset": Asset("kwargs")},
        )

    def execute_complete(self, context, event, formatter, asset):
        return {
            "job_id": self.job_id,
            "xcom": context["ti"].xcom_pull(key="job_url"),
            "assets": [self.formatter(self.asset), formatter(asset), formatter(event["asset"])],
            "trigger_task_id": event["task_id"],
        }

    def on_kill(self):
        hook_calls.append(("operator.on_kill", self.job_id))


class Timer(BaseOperator):
    def __init__(self, *, end_from_trigger, **kwargs):
        super().__init__(**kwargs)
        self.end_from_trigger = end_from_trigger

    def execute(self, context):
        trigger = TimeDeltaTrigger(dt.timedelta(hours=1), end_from_trigger=self.end_from_trigger)
        self.defer(trigger=trigger, method_name="execute_complete")

    def execute_complete(self, context, event):
        return "resumed"


class FileSensor(BaseSensorOperator):
    def __init__(self, *, path, **kwargs):
        super().__init__(**kwargs)
        self.path = path

    def poke(self, context):
        return PokeReturnValue(Path(self.path).exists(), context["task_reschedule_count"])


class NativeJob(deferral.BaseOperator):
    def execute(self, context):
        trigger = AirflowTrigger(JobTrigger("native-1", "done.txt", interval=600))
        self.defer(trigger=trigger, method_name="collect_result")

    def collect_result(self, context, event):
        return format_asset(event["asset"])
