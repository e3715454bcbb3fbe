"""The registry of this package's stored names.

Rows contain the keys, some in encrypted values that no migration can rewrite, so a key must never change.
Each value is the current location of the class, as "module:qualified_name". Update it when the class moves.
"""

# Subclasses of `Serializable`.
BUILTIN_CLASSES = {
    "deferral.airflow.BaseAdapter": "deferral.airflow.base_adapter:BaseAdapter",
    "deferral.airflow.Condition": "deferral.airflow.dags.conditions:Condition",
    "deferral.airflow.DagCallbacks": "deferral.airflow.dags.callbacks:DagCallbacks",
    "deferral.airflow.DagNode": "deferral.airflow.dags.nodes:DagNode",
    "deferral.airflow.DagTask": "deferral.airflow.dags.task:DagTask",
    "deferral.airflow.Expansion": "deferral.airflow.dags.graph:Expansion",
    "deferral.airflow.operator.AirflowOperator": "deferral.airflow.operator:AirflowOperator",
    "deferral.airflow.queries.HookQueryHandle": "deferral.airflow.queries:HookQueryHandle",
    "deferral.airflow.queries.HookStrategy": "deferral.airflow.queries:HookStrategy",
    "deferral.airflow.queries.MySQLHookStrategy": "deferral.airflow.queries:MySQLHookStrategy",
    "deferral.airflow.queries.PostgreSQLHookStrategy": "deferral.airflow.queries:PostgreSQLHookStrategy",
    "deferral.airflow.queries.TriggerQueryHandle": "deferral.airflow.queries:TriggerQueryHandle",
    "deferral.airflow.trigger.AirflowTrigger": "deferral.airflow.trigger:AirflowTrigger",
    "deferral.airflow.trigger.TriggerKill": "deferral.airflow.trigger:TriggerKillHandle",
    "deferral.BaseAsyncOperator": "deferral.authoring.async_operator:BaseAsyncOperator",
    "deferral.BaseAsyncSensorOperator": "deferral.authoring.async_operator:BaseAsyncSensorOperator",
    "deferral.FunctionTask": "deferral.authoring.decorator:FunctionTask",
    "deferral.authoring.context.OutsideWork": "deferral.authoring.context:OutsideWork",
    "deferral.authoring.operator.BaseOperator": "deferral.authoring.operator:BaseOperator",
    "deferral.authoring.sensor.BaseSensorOperator": "deferral.authoring.sensor:BaseSensorOperator",
    "deferral.authoring.trigger.BaseTrigger": "deferral.authoring.trigger:BaseTrigger",
    "deferral.cli.demo.operators.Approval": "deferral.cli.demo.operators:Approval",
    "deferral.cli.demo.operators.BatchJob": "deferral.cli.demo.operators:BatchJob",
    "deferral.cli.demo.operators.DeliverySensor": "deferral.cli.demo.operators:DeliverySensor",
    "deferral.cli.demo.operators.Export": "deferral.cli.demo.operators:Export",
    "deferral.operators.CommandTrigger": "deferral.operators.shell:CommandTrigger",
    "deferral.operators.ShellOperator": "deferral.operators.shell:ShellOperator",
    "deferral.sql.cancellation.QueryHandle": "deferral.sql.cancellation:QueryHandle",
    "deferral.sql.engines.embedded.DuckDB": "deferral.sql.engines.embedded:DuckDB",
    "deferral.sql.engines.embedded.SQLite": "deferral.sql.engines.embedded:SQLite",
    "deferral.sql.engines.impala.Impala": "deferral.sql.engines.impala:Impala",
    "deferral.sql.engines.mysql.MySQL": "deferral.sql.engines.mysql:MySQL",
    "deferral.sql.engines.postgresql.PostgreSQL": "deferral.sql.engines.postgresql:PostgreSQL",
    "deferral.sql.engines.redshift.Redshift": "deferral.sql.engines.redshift:Redshift",
    "deferral.sql.engines.snowflake.Snowflake": "deferral.sql.engines.snowflake:Snowflake",
    "deferral.sql.operator.SQLQueryOperator": "deferral.sql.operator:SQLQueryOperator",
    "deferral.sql.sensor.SQLSensor": "deferral.sql.sensor:SQLSensor",
    "deferral.sql.strategy.CancelStrategy": "deferral.sql.strategy:CancelStrategy",
    "deferral.sql.strategy.ResumableStrategy": "deferral.sql.strategy:ResumableStrategy",
    "deferral.sql.strategy.ReusableStrategy": "deferral.sql.strategy:ReusableStrategy",
    "deferral.sql.trigger.QueryTrigger": "deferral.sql.trigger:QueryTrigger",
    "deferral.triggers.AllOf": "deferral.triggers.composite:AllOf",
    "deferral.triggers.AnyOf": "deferral.triggers.composite:AnyOf",
    "deferral.triggers.ChildTasks": "deferral.triggers.child_tasks:ChildTasks",
    "deferral.triggers.DateTimeTrigger": "deferral.authoring.timers:DateTimeTrigger",
    "deferral.triggers.FileTrigger": "deferral.triggers.file:FileTrigger",
    "deferral.triggers.HttpTrigger": "deferral.triggers.http:HttpTrigger",
    "deferral.triggers.SignalTrigger": "deferral.triggers.signal:SignalTrigger",
    "deferral.triggers.TimeDeltaTrigger": "deferral.authoring.timers:TimeDeltaTrigger",
    "deferral.triggers.polling.PollingTrigger": "deferral.triggers.polling:PollingTrigger",
}

# Enums and record types that the codec stores by name.
BUILTIN_CODEC_TYPES = {
    "deferral.airflow.trigger:Packed": "deferral.airflow.trigger:SerializedEvent",
    "deferral.airflow.trigger:TaskEnd": "deferral.airflow.trigger:TaskEndEvent",
    "deferral.airflow.values:Notifier": "deferral.airflow.values:SerializedNotifier",
    "deferral.airflow.values:Partial": "deferral.airflow.values:SerializedPartial",
    "deferral.airflow.values:Result": "deferral.airflow.values:SerializedResult",
    "deferral.airflow.values:Reference": "deferral.airflow.values:ObjectReference",
    "deferral.airflow.values:Serialized": "deferral.airflow.values:SerializedObject",
    "deferral.authoring.sensor:PokeReturnValue": "deferral.authoring.sensor:PokeReturnValue",
    "deferral.authoring.trigger:TriggerEvent": "deferral.authoring.trigger:TriggerEvent",
    "deferral.client.records:HistoryEntry": "deferral.client.records:HistoryEntry",
    "deferral.client.records:LogLine": "deferral.client.records:LogLine",
    "deferral.client.records:Pool": "deferral.client.records:Pool",
    "deferral.client.records:Progress": "deferral.model.task_instance:Progress",
    "deferral.client.records:Run": "deferral.client.records:Run",
    "deferral.client.records:Schedule": "deferral.client.records:Schedule",
    "deferral.client.records:Signal": "deferral.client.records:Signal",
    "deferral.client.records:TaskInstance": "deferral.model.task_instance:TaskInstance",
    "deferral.model.codec:Unreadable": "deferral.model.codec:Unreadable",
    "deferral.model.errors:TaskError": "deferral.model.errors:TaskError",
    "deferral.triggers:ChildrenEnded": "deferral.triggers.child_tasks:ChildrenEnded",
    "deferral:RunEvent": "deferral.authoring.listeners:RunEvent",
    "deferral:StepInfo": "deferral.authoring.step_wrappers:StepInfo",
    "deferral:TaskEvent": "deferral.authoring.listeners:TaskEvent",
    "deferral:UpstreamResult": "deferral.authoring.decorator:UpstreamResult",
    "deferral.model.states:State": "deferral.model.states:State",
}

_LOCATIONS = BUILTIN_CLASSES | BUILTIN_CODEC_TYPES
_NAMES_BY_LOCATION = {location: name for name, location in _LOCATIONS.items()}


def get_builtin_name(cls: type) -> str | None:
    """Return the stored name of `cls`, or None if it is not in the registry."""
    return _NAMES_BY_LOCATION.get(f"{cls.__module__}:{cls.__qualname__}")


def get_type_location(stored_name: str) -> tuple[str, str]:
    """Return the module and qualified name of a codec type. An unregistered name is its own location."""
    module_name, _, qualified_name = BUILTIN_CODEC_TYPES.get(stored_name, stored_name).partition(":")
    return module_name, qualified_name


def is_unknown_builtin(stored_name: str) -> bool:
    """Whether `stored_name` is in this package's namespace but unregistered. It must not cause an import."""
    return stored_name.startswith(("deferral.", "deferral:")) and stored_name not in _LOCATIONS
