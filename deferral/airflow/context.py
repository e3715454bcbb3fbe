"""Builds Airflow's template context and task instance from the engine's `Context`."""

import uuid
from collections.abc import Iterable
from typing import Any, NoReturn

import pendulum
from airflow.sdk.api.datamodels._generated import DagRun, DagRunType
from airflow.sdk.definitions.param import process_params
from airflow.sdk.execution_time import context as accessors
from airflow.sdk.execution_time.task_runner import RuntimeTaskInstance

from deferral.airflow import xcom
from deferral.airflow.settings import DEFAULT_DAG_ID
from deferral.airflow.supervisor import build_unsupported_error
from deferral.airflow.xcom import RETURN_VALUE_KEY
from deferral.authoring.context import Context
from deferral.authoring.operator import BaseOperator
from deferral.model.clock import to_timestamp
from deferral.model.errors import InvalidArgument, format_suggestion

_DAG_RUN_DATE_FIELDS = ("logical_date", "data_interval_start", "data_interval_end", "run_after")
_DAG_RUN_FIELDS = (*_DAG_RUN_DATE_FIELDS, "run_id", "conf")


class TaskInstance(RuntimeTaskInstance):
    """Inherited methods send a supervisor request, which raises `NeedsAirflow` with the feature's name."""

    _adapter: BaseOperator
    _context: dict[str, Any]

    def get_template_context(self) -> dict[str, Any]:
        return self._context

    def get_first_reschedule_date(self, context: Any) -> Any:
        return self._context["deferral"]["first_start_date"]

    def xcom_push(self, key: str, value: Any) -> None:
        assert self._adapter._step is not None
        xcom.push_value(self._adapter._step, key, value)

    def xcom_pull(
        self,
        task_ids: str | Iterable[str] | None = None,
        dag_id: str | None = None,
        key: str = RETURN_VALUE_KEY,
        include_prior_dates: bool = False,
        *,
        map_indexes: Any = None,
        default: Any = None,
        run_id: str | None = None,
    ) -> Any:
        is_other_run = dag_id not in (None, self.dag_id) or run_id not in (None, self.run_id)
        if is_other_run or include_prior_dates or map_indexes not in (None, self.map_index):
            raise build_unsupported_error(
                "XCom of another DAG, run or map index", "pull from a task of this run"
            )
        if task_ids is None or isinstance(task_ids, str):
            return xcom.pull_value(self._adapter, task_ids, key, default)
        return [xcom.pull_value(self._adapter, task_id, key, default) for task_id in task_ids]

    async def axcom_push(self, key: str, value: Any) -> None:
        self.xcom_push(key, value)

    async def axcom_pull(self, *args: Any, **kwargs: Any) -> Any:
        return self.xcom_pull(*args, **kwargs)


class _AirflowContext(dict[str, Any]):
    def __missing__(self, key: str) -> NoReturn:
        raise KeyError(f"{key} is not in the context outside Airflow, which has {', '.join(sorted(self))}")


def validate_dag_run(dag_run: dict[str, Any]) -> None:
    for name, value in dag_run.items():
        if name not in _DAG_RUN_FIELDS:
            suggestion = format_suggestion(name, _DAG_RUN_FIELDS)
            raise InvalidArgument(f"dag_run takes {', '.join(_DAG_RUN_FIELDS)}, not {name!r}{suggestion}")
        if name in _DAG_RUN_DATE_FIELDS:
            to_timestamp(value, f"dag_run[{name!r}]")
        elif not isinstance(value, expected_type := dict if name == "conf" else str):
            raise InvalidArgument(f"dag_run[{name!r}] must be a {expected_type.__name__}, not {value!r}")


def get_task_instance_fields(
    context: Context, dag_id: str = DEFAULT_DAG_ID, run_id: str | None = None
) -> dict[str, Any]:
    """Return the `TaskInstance` fields that identify a try in Airflow."""
    return {
        "id": uuid.uuid5(uuid.NAMESPACE_OID, f"{context['id']} {context['start_date']}"),
        "task_id": context["task_id"],
        "dag_id": dag_id,
        "run_id": run_id or context["run"] or f"task_{context['id']}",
        "try_number": context["try_number"],
        "dag_version_id": uuid.UUID(int=0),
    }


def build_airflow_context(
    context: Context,
    task: Any,
    dag_run: dict[str, Any],
    adapter: BaseOperator,
    task_instance_class: type[TaskInstance] = TaskInstance,
) -> dict[str, Any]:
    task_instance = task_instance_class.model_construct(
        **get_task_instance_fields(context, task.dag_id, dag_run.get("run_id")) | {"task_id": task.task_id},
        task=task,
        start_date=context["start_date"],
        max_tries=task.retries,
        queue=task.queue,
    )
    logical_date = pendulum.instance(dag_run.get("logical_date", context["logical_date"])).in_timezone("UTC")
    dates = {name: pendulum.instance(dag_run.get(name, logical_date)) for name in _DAG_RUN_DATE_FIELDS}
    airflow_dag_run = DagRun.model_construct(
        **dates,
        dag_id=task_instance.dag_id,
        run_id=task_instance.run_id,
        conf=dag_run.get("conf", dict(context["params"])),
        start_date=context["first_start_date"],
        end_date=None,
        run_type=DagRunType(dag_run.get("run_type", "manual")),
        state="running",
        consumed_asset_events=[],
        partition_key=dag_run.get("partition_key"),
        partition_date=dag_run.get("partition_date"),
    )
    task_instance._adapter = adapter
    task_instance._context = template_context = _AirflowContext(
        **_format_dates(logical_date),
        logical_date=logical_date,
        data_interval_start=airflow_dag_run.data_interval_start,
        data_interval_end=airflow_dag_run.data_interval_end,
        dag=task.dag,
        dag_run=airflow_dag_run,
        run_id=task_instance.run_id,
        task=task,
        ti=task_instance,
        task_instance=task_instance,
        task_instance_key_str=f"{task_instance.dag_id}__{task_instance.task_id}__{logical_date:%Y%m%d}",
        try_number=task_instance.try_number,
        params=process_params(task.dag, task, airflow_dag_run.conf, suppress_exception=False),
        partition_key=airflow_dag_run.partition_key,
        partition_date=airflow_dag_run.partition_date,
        map_index_template=task.map_index_template,
        macros=accessors.MacrosAccessor(),
        conn=accessors.ConnectionAccessor(),
        var={"value": accessors.VariableAccessor(False), "json": accessors.VariableAccessor(True)},
        inlets=task.inlets,
        outlets=task.outlets,
        triggering_asset_events=accessors.TriggeringAssetEventsAccessor.build([]),
        outlet_events=accessors.OutletEventAccessors(),
        timeout_reason=context["timeout_reason"],
        deferral=context,
    )
    return template_context


def _format_dates(date: pendulum.DateTime) -> dict[str, str]:
    return {
        "ds": date.strftime("%Y-%m-%d"),
        "ds_nodash": date.strftime("%Y%m%d"),
        "ts": date.isoformat(),
        "ts_nodash": date.strftime("%Y%m%dT%H%M%S"),
        "ts_nodash_with_tz": date.isoformat().replace("-", "").replace(":", ""),
    }
