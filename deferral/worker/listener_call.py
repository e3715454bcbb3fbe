"""Calls one listener in a slot. The task's operator is not rebuilt, so its class need not be loaded."""

import json

from deferral.authoring.listeners import RunEvent, TaskEvent, listeners_by_name
from deferral.authoring.output import task_log
from deferral.model import encryption
from deferral.model.events import RUN_ENDED_EVENT, parse_listener_key
from deferral.model.outcomes import Outcome
from deferral.model.states import State
from deferral.model.task import Task
from deferral.model.task_instance import TaskInstance
from deferral.worker import protocol
from deferral.worker.runtime import StepRuntime


async def call_listener(
    runtime: StepRuntime, fatal_errors: tuple[type[BaseException], ...]
) -> protocol.StepCompleted:
    """The report has a `cleanup_error` if the listener raised."""
    key, details, task_fields = json.loads(runtime.request.event or "")
    (event_name, name), task = parse_listener_key(key), Task(*task_fields)
    try:
        runtime.register_secrets(encryption.load_for_display(task.arguments))
        event: RunEvent | TaskEvent
        if event_name == RUN_ENDED_EVENT:
            counts = {state: details["counts"].get(state, 0) for state in State}
            event = RunEvent(event_name, details["run"], State(details["state"]), counts)
        else:
            event = TaskEvent(event_name, TaskInstance.from_task(task), details["reason"])
        await runtime.await_in_wrappers("listener", name, listeners_by_name[name].function, event)
    except fatal_errors:
        raise
    except BaseException as error:
        task_error = runtime.describe_error(error)
        task_log.error("the listener %s failed\n%s", name, task_error.traceback.rstrip())
        return protocol.StepCompleted(Outcome(), cleanup_error=str(task_error))
    return protocol.StepCompleted(Outcome())
