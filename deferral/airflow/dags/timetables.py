"""Translates a DAG's timetable to the arguments of `schedule`, and to the dates of a run."""

import datetime as dt
from typing import Any

import pendulum
from airflow.sdk.configuration import conf
from airflow.sdk.definitions.timetables import assets, interval, simple, trigger
from airflow.serialization.encoders import coerce_to_core_timetable

from deferral.model.errors import InvalidArgument

_CRON_CLASSES = (
    trigger.CronTriggerTimetable,
    trigger.CronPartitionTimetable,
    interval.CronDataIntervalTimetable,
)
_DELTA_CLASSES = (trigger.DeltaTriggerTimetable, interval.DeltaDataIntervalTimetable)
_ASSET_CLASSES = (assets.AssetTriggeredTimetable, assets.AssetAndTimeSchedule)
_MANUAL_CLASSES = (simple.NullTimetable, simple.OnceTimetable, assets.PartitionedAtRuntime, *_ASSET_CLASSES)


def get_schedule_arguments(dag: Any) -> dict[str, Any] | None:
    """Return None for a DAG that is only submitted manually. Raise for an unsupported timetable."""
    timetable = _get_time_timetable(dag)
    if isinstance(timetable, _MANUAL_CLASSES):
        return None
    if type(timetable) in _CRON_CLASSES:
        arguments = {"cron": timetable.expression, "timezone": timetable.timezone}
    elif type(timetable) in _DELTA_CLASSES and isinstance(timetable.delta, dt.timedelta):
        arguments = {"cron": timetable.delta}
    else:
        raise InvalidArgument(
            f"the timetable {type(timetable).__name__} is not supported; use a cron expression or a timedelta"
        )
    return arguments | {
        "name": dag.dag_id,
        "start_date": dag.start_date,
        "end_date": dag.end_date,
        "timeout": dag.dagrun_timeout,
        "allow_overlap": dag.max_active_runs > 1,
        "paused": True,
        "queue": dag.default_args.get("queue", "default"),
    }


def has_run_limit(dag: Any) -> bool:
    return bool(dag.max_active_runs < conf.getint("core", "max_active_runs_per_dag"))


def describe_manual_start(dag: Any) -> str | None:
    """Return a note if Airflow would start runs of `dag` that the engine does not start."""
    if isinstance(dag.timetable, _ASSET_CLASSES):
        return "asset events do not start it; submit it manually"
    if isinstance(dag.timetable, simple.OnceTimetable):
        return "@once does not start it; submit it manually"
    return None


def build_dag_run(dag: Any, date: dt.datetime, *, is_scheduled: bool) -> dict[str, Any]:
    """Return the fields of Airflow's `DagRun` for the run of `date`."""
    timetable = coerce_to_core_timetable(_get_time_timetable(dag))
    date = pendulum.instance(date).in_timezone("UTC")
    start, end = timetable.infer_manual_data_interval(run_after=date)
    dag_run = {"data_interval_start": start, "data_interval_end": end, "run_after": date}
    if is_scheduled:
        dag_run |= {"logical_date": start, "run_type": "scheduled"}
        if isinstance(_get_time_timetable(dag), trigger.CronPartitionTimetable):
            dag_run["partition_date"], dag_run["partition_key"] = timetable._get_partition_info(date)
    return dag_run


def _get_time_timetable(dag: Any) -> Any:
    return dag.timetable.timetable if isinstance(dag.timetable, assets.AssetOrTimeSchedule) else dag.timetable
