"""A timeout engine for deferrable tasks."""

import importlib
from typing import TYPE_CHECKING, Any

from deferral.authoring.async_operator import BaseAsyncOperator, BaseAsyncSensorOperator
from deferral.authoring.context import Context, OutsideWork, current_context
from deferral.authoring.decorator import FunctionTask, task
from deferral.authoring.deferred import TaskDeferred
from deferral.authoring.listeners import RunEvent, TaskEvent, register_listener, unregister_listener
from deferral.authoring.operator import BaseOperator
from deferral.authoring.options import OperatorOptions, SensorOptions
from deferral.authoring.schedules import schedule
from deferral.authoring.sensor import BaseSensorOperator, PokeReturnValue
from deferral.authoring.step_wrappers import StepInfo, register_step_wrapper, unregister_step_wrapper
from deferral.authoring.trigger import BaseTrigger, TriggerEvent
from deferral.model.codec import Unreadable, register_encoder
from deferral.model.errors import (
    AttributeNotSaved,
    Conflict,
    DatabaseUnavailable,
    DeferralError,
    DeferTimeout,
    InvalidArgument,
    SensorTimeout,
    SetupError,
    StepStopped,
    TaskDeferralError,
    TaskError,
    TaskFailed,
    TaskNotFound,
    TaskSkipped,
    TaskTimeout,
    UnloadableClass,
    UnreadableValue,
    UnstorableValue,
)
from deferral.model.policy import TriggerRule
from deferral.model.states import State

if TYPE_CHECKING:
    from deferral.client import (
        AsyncClient,
        Client,
        HistoryEntry,
        LogLine,
        Pool,
        Progress,
        Run,
        Schedule,
        Signal,
        TaskInstance,
    )
    from deferral.engine import Engine

__all__ = [
    "AsyncClient",
    "AttributeNotSaved",
    "BaseAsyncOperator",
    "BaseAsyncSensorOperator",
    "BaseOperator",
    "BaseSensorOperator",
    "BaseTrigger",
    "Client",
    "Conflict",
    "Context",
    "DatabaseUnavailable",
    "DeferTimeout",
    "DeferralError",
    "Engine",
    "FunctionTask",
    "HistoryEntry",
    "InvalidArgument",
    "LogLine",
    "OperatorOptions",
    "OutsideWork",
    "PokeReturnValue",
    "Pool",
    "Progress",
    "Run",
    "RunEvent",
    "Schedule",
    "SensorOptions",
    "SensorTimeout",
    "SetupError",
    "Signal",
    "State",
    "StepInfo",
    "StepStopped",
    "TaskDeferralError",
    "TaskDeferred",
    "TaskError",
    "TaskEvent",
    "TaskFailed",
    "TaskInstance",
    "TaskNotFound",
    "TaskSkipped",
    "TaskTimeout",
    "TriggerEvent",
    "TriggerRule",
    "UnloadableClass",
    "Unreadable",
    "UnreadableValue",
    "UnstorableValue",
    "current_context",
    "register_encoder",
    "register_listener",
    "register_step_wrapper",
    "schedule",
    "task",
    "unregister_listener",
    "unregister_step_wrapper",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Import the client and engine lazily, so that defining an operator does not import SQLAlchemy."""
        if name not in __all__:
            raise AttributeError(f"module 'deferral' has no attribute {name!r}")
        return getattr(
            importlib.import_module("deferral.engine" if name == "Engine" else "deferral.client"), name
        )
