"""The operator that runs an Airflow operator or sensor outside a DAG."""

from typing import Any, ClassVar, Self

import airflow.sdk

from deferral.airflow import settings, values
from deferral.airflow.adapters import get_adapter_class, register_adapter
from deferral.airflow.base_adapter import BaseAdapter
from deferral.airflow.context import validate_dag_run
from deferral.airflow.provider import Provider
from deferral.model.errors import InvalidArgument


class AirflowOperator(BaseAdapter):
    """Runs an Airflow operator or sensor: `AirflowOperator(HttpSensor, endpoint="health")`.

    Accepts that class's arguments, plus the engine's own, such as `kill_grace`. `dag` is a dict of
    arguments for the parent DAG, and `dag_run` is a dict of the run's dates, `run_id` and `conf`.
    """

    _provider_class: ClassVar[type | None] = None

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        if cls is not AirflowOperator:
            return super().__new__(cls, *args, **kwargs)
        provider_class = settings.validate_operator_class(args[0] if args else None)
        return super().__new__(get_adapter_class(cls, provider_class), **kwargs)

    def __init__(
        self,
        provider_class: type | None = None,
        /,
        *,
        dag: dict[str, Any] | None = None,
        dag_run: dict[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        provider_class = settings.validate_operator_class(provider_class or self._provider_class)
        for name, value in (("dag", dag), ("dag_run", dag_run)):
            if not isinstance(value, dict | None):
                raise InvalidArgument(f"{name} must be a dict of its arguments, not {value!r}")
        validate_dag_run(dag_run or {})
        provider_arguments, engine_arguments = settings.split_arguments(provider_class, kwargs)
        operator = settings.build_operator(provider_class, provider_arguments, dag or {})
        if operator.dag.dagrun_timeout is not None:  # The DAG has only this task.
            if engine_arguments.get("total_timeout") is not None:
                raise InvalidArgument('dag["dagrun_timeout"] sets total_timeout; pass only one of them')
            engine_arguments["total_timeout"] = operator.dag.dagrun_timeout
        trigger_rule = operator.trigger_rule.value
        super().__init__(
            trigger_rule=trigger_rule, **settings.get_engine_settings(operator) | engine_arguments
        )
        self._provider = Provider(self, operator, dag_run or {})

    def _serialize_constructor_call(self) -> tuple[str, str]:
        # Not in the constructor, which also rebuilds the tasks that release 0.1.0 stored with these settings.
        settings.reject_unsupported_dag_settings(self._provider.operator.dag)
        return super()._serialize_constructor_call()

    @classmethod
    def _capture_arguments(cls, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        arguments = super()._capture_arguments(args, kwargs)
        return dict(values.serialize_value(arguments, f"the arguments of {cls.__name__}"))

    @classmethod
    def _rebuild_instance(cls, arguments: dict[str, Any], encoded: str) -> Self:
        return super()._rebuild_instance(values.deserialize_value(arguments), encoded)


register_adapter(AirflowOperator, airflow.sdk.BaseOperator)
