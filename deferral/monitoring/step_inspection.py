"""Reads the slot and the stack of a running step, and the arguments of a trigger."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Any

from deferral.model import encryption
from deferral.model.clock import read_monotonic_clock
from deferral.model.errors import Conflict
from deferral.model.stack_requests import DUMP_STACK, FORMAT_STACK
from deferral.model.task import Task
from deferral.model.wait_spec import list_coroutines
from deferral.store import processes, queries
from deferral.store.database import Database
from deferral.store.transaction import Transaction

# It covers a scheduler's poll, in case the notification is lost.
_RESPONSE_TIMEOUT_SECONDS = 3
_POLL_INTERVAL_SECONDS = 0.02


@dataclass(frozen=True)
class SlotLocation:
    host: str
    pid: int | None  # None until its scheduler's next heartbeat


def read_task(database: Database, id: int) -> Task:
    return database.run_query(partial(queries.get_task, id=id))


def find_slot(database: Database, task: Task) -> SlotLocation | None:
    for process in database.run_query(processes.list_processes) if task.is_in_slot else ():
        if process.id == task.holder:
            return SlotLocation(process.name.rpartition(":")[0], process.find_slot_pid(task.id))
    return None


def load_trigger_arguments(task: Task) -> Any:
    """Return them unmasked, by keyword for several triggers. A trigger that needs no coroutine has none."""
    if task.trigger is None or task.trigger_arguments is None:
        return None
    if task.wait_spec is None or encryption.get_decryption_error([task.trigger_arguments]):
        return encryption.load_for_display(task.trigger_arguments)
    coroutines = list_coroutines(task.trigger, task.trigger_arguments, task.wait_spec)
    return {keyword: encryption.load_for_display(arguments) for keyword, _, arguments in coroutines}


def read_stack(database: Database, id: int) -> str | None:
    """Return the stack of the running step. If its slot does not respond, request a dump and return None."""
    epoch = database.run_transaction(partial(_request_stack, id))
    deadline = read_monotonic_clock() + _RESPONSE_TIMEOUT_SECONDS
    while (task := read_task(database, id)).stack == FORMAT_STACK and task.epoch == epoch:
        if read_monotonic_clock() > deadline:
            database.run_transaction(partial(_set_stack, id, DUMP_STACK))
            return None
        time.sleep(_POLL_INTERVAL_SECONDS)
    database.run_transaction(partial(_set_stack, id, None))
    if task.stack in (FORMAT_STACK, DUMP_STACK, None):
        raise Conflict(
            f"the step of task {id} ended, or another client read its stack; the task is {task.state}"
        )
    return task.stack


def _request_stack(id: int, transaction: Transaction) -> int:
    if not (task := transaction.lock_task(id)).is_in_slot:
        raise Conflict(f"task {id} is {task.state}, and has no running step")
    _set_stack(id, FORMAT_STACK, transaction)
    return task.epoch


def _set_stack(id: int, value: str | None, transaction: Transaction) -> None:
    transaction.lock_task(id).stack = value
    if value is not None:
        transaction.notification.modified_task_ids.add(id)
