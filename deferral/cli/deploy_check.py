"""Rebuilds active tasks as their next steps would, without running a step, hook or trigger."""

from collections.abc import Collection
from functools import partial

from deferral.authoring.attributes import AttributeSnapshot
from deferral.authoring.context import OutsideWork
from deferral.authoring.deferred import get_resume_method
from deferral.authoring.rebuild import rebuild_operator
from deferral.authoring.registry import rebuild_instance
from deferral.authoring.trigger import BaseTrigger
from deferral.model import encryption
from deferral.model.errors import DeferralError, TaskDeferralError, TaskError, UnreadableValue
from deferral.model.secrets import find_secrets
from deferral.model.states import STOP, TIMEOUT
from deferral.model.task import Task
from deferral.model.wait_spec import list_coroutines
from deferral.store import queries
from deferral.store.database import Database

_PAGE_SIZE = 200


def check_active_tasks(database: Database, queues: Collection[str]) -> tuple[int, dict[str, list[int]]]:
    """Return the number of checked tasks, and the ids of the failing tasks by error message."""
    encryption.get_cipher()  # reports an invalid key once instead of once per task
    ids_by_error: dict[str, list[int]] = {}
    checked_count = last_id = 0
    while page := database.run_query(partial(queries.list_active_tasks, after=last_id, limit=_PAGE_SIZE)):
        last_id = page[-1].id
        for task in page:
            if not queues or task.queue in queues:
                checked_count += 1
                if (error_message := _get_rebuild_error(task)) is not None:
                    ids_by_error.setdefault(error_message, []).append(task.id)
    return checked_count, ids_by_error


def _get_rebuild_error(task: Task) -> str | None:
    try:
        _rebuild_task(task)
    except (Exception, SystemExit) as error:
        stored_values = task.arguments, task.next_kwargs, *(text for *_, text in _list_triggers(task))
        secrets = find_secrets([encryption.load_for_display(text) for text in stored_values])
        task_error = TaskError.from_exception(error, secrets, include_traceback=False)
        is_engine_error = isinstance(error, DeferralError | TaskDeferralError)
        return f"{task.operator}: {task_error.message if is_engine_error else task_error}"
    return None


def _rebuild_task(task: Task) -> None:
    snapshot = None
    if task.attributes is not None:
        snapshot = AttributeSnapshot.loads(encryption.decrypt(task.attributes))
    operator, _, restore_errors = rebuild_operator(task.operator, task.arguments, task.policy, snapshot)
    for name, error in restore_errors.items():
        raise UnreadableValue(f"the attribute {name}: {error}")
    for name, encoded_arguments in snapshot.owned_work if snapshot else ():
        rebuild_instance(name, OutsideWork, encoded_arguments)
    method_name = task.cleanup_state.resume_method if task.next_method == STOP else task.next_method
    if method_name not in (None, TIMEOUT):
        get_resume_method(operator, method_name, encryption.load_value(task.next_kwargs) or {})
        encryption.load_value(task.event)
    for _, name, arguments in _list_triggers(task):
        rebuild_instance(name, BaseTrigger, encryption.decrypt(arguments))


def _list_triggers(task: Task) -> list[tuple[str | None, str, str]]:
    if task.trigger is None or task.trigger_arguments is None:
        return []
    if encryption.get_decryption_error([task.trigger_arguments]):  # their rebuild reports the error
        return [(None, task.trigger, task.trigger_arguments)]
    return list_coroutines(task.trigger, task.trigger_arguments, task.wait_spec)
