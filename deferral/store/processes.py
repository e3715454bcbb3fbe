"""Services' leases, and reclaiming the tasks of services whose leases have expired."""

import json
from collections.abc import Collection
from typing import NamedTuple

import sqlalchemy as sa

from deferral.authoring.registry import is_loaded
from deferral.model.task import Task
from deferral.model.transitions import steps
from deferral.store.backends.base import BulkStatement, Connection
from deferral.store.expressions import inline_integer
from deferral.store.scheduling import MAX_BATCH_SIZE, select_distinct_values
from deferral.store.schema import PROCESS, TASK
from deferral.store.transaction import TRY_LOCK_TASKS, Transaction


class Process(NamedTuple):
    """One start of a service."""

    id: int
    role: str
    name: str  # host:pid
    started_at: int
    heartbeat_at: int
    lease: int
    capacity: int  # slots or waits; zero while it drains
    load: int
    classes: str  # JSON: the stored names that it has loaded, besides the package's own
    queues: str  # JSON: empty for all
    metrics: str
    slots: str | None = None  # JSON: the ids of the tasks whose steps are running, by pid

    @property
    def expires_at(self) -> int:
        return self.heartbeat_at + self.lease

    def runs_steps_on(self, host: str) -> bool:
        runs_steps = self.role != "triggerer" and not is_celery_dispatcher(self)
        return runs_steps and self.name.rpartition(":")[0] == host

    def find_slot_pid(self, task_id: int) -> int | None:
        """As of its last heartbeat."""
        return next((int(pid) for pid, ids in json.loads(self.slots or "{}").items() if task_id in ids), None)

    def has_loaded(self, stored_name: str) -> bool:
        return is_loaded(stored_name, json.loads(self.classes))

    def is_serving_queue(self, queue: str) -> bool:
        return queue in (json.loads(self.queues) or [queue])


def is_celery_dispatcher(scheduler: Process) -> bool:
    """A scheduler that uses Celery reports this counter from its first heartbeat."""
    return '"celery_messages_sent"' in scheduler.metrics


_INSERT_PROCESS = BulkStatement("insert", PROCESS, Process._fields)
_RENEWED_FIELDS = ("heartbeat_at", "capacity", "load", "classes", "metrics", "slots")
_RENEW_LEASE = (
    PROCESS.update()
    .where(PROCESS.c.id == sa.bindparam("process_id"))
    .values({name: sa.bindparam(name) for name in _RENEWED_FIELDS})
    .returning(PROCESS.c.id)
)
_SELECT_PROCESSES = sa.select(*PROCESS.c[Process._fields]).order_by(PROCESS.c.id)
_HOLDERS = select_distinct_values(TASK.c.holder)
_SELECT_UNREGISTERED_HOLDERS = sa.select(_HOLDERS).where(
    _HOLDERS.c.value.is_not(None), ~sa.exists().where(PROCESS.c.id == _HOLDERS.c.value)
)
_LOCK_HELD_TASKS = TRY_LOCK_TASKS.where(TASK.c.holder == sa.bindparam("holder")).limit(
    inline_integer(MAX_BATCH_SIZE)
)


def register_process(transaction: Transaction, process: Process) -> None:
    transaction.queue_rows(_INSERT_PROCESS, [process])
    transaction.notification.has_service_changes = True


def renew_lease(transaction: Transaction, process: Process) -> bool:
    """Return False if the process was reaped. The row's lock orders a renewal against a reaping."""
    values = {name: getattr(process, name) for name in _RENEWED_FIELDS}
    return bool(transaction.connection.fetch_all(_RENEW_LEASE, process_id=process.id, **values))


def remove_process(transaction: Transaction, id: int, heartbeat_at: int | None = None) -> bool:
    """Delete the process's row, unless it is locked or its lease was renewed after `heartbeat_at`."""
    locked_id = sa.select(PROCESS.c.id).where(PROCESS.c.id == id).with_for_update(skip_locked=True)
    if heartbeat_at is not None:
        locked_id = locked_id.where(PROCESS.c.heartbeat_at == heartbeat_at)
    statement = PROCESS.delete().where(PROCESS.c.id.in_(locked_id)).returning(PROCESS.c.id)
    is_removed = bool(transaction.connection.fetch_all(statement))
    transaction.notification.has_service_changes |= is_removed
    return is_removed


def list_processes(connection: Connection) -> list[Process]:
    return [Process(*row) for row in connection.fetch_all(_SELECT_PROCESSES)]


def get_unregistered_holders(connection: Connection) -> list[int]:
    """A process registers before it claims, so a holder with no row has been removed permanently."""
    return connection.fetch_column(_SELECT_UNREGISTERED_HOLDERS)


def orphan_tasks(
    transaction: Transaction, holder: int, started_steps: Collection[tuple[int, int]] | None = None
) -> list[Task]:
    """Reclaim one batch of tasks from `holder`. A report that acquires a task's lock first wins.

    `started_steps` has the id and epoch of each step that began. The others consume no retry.
    """
    tasks = transaction.load_tasks(_LOCK_HELD_TASKS, holder=holder)
    for task in tasks:
        if task.is_in_slot and started_steps is not None and (task.id, task.epoch) not in started_steps:
            steps.release_claim(task, transaction.now)
        else:
            steps.orphan_task(task, transaction.now)
    return tasks
