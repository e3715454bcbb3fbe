"""Explains why a task is not running, lists its deadlines, and finds stranded tasks."""

import datetime as dt
from dataclasses import dataclass
from typing import Literal

from deferral.model.clock import get_earliest_timestamp, to_datetime
from deferral.model.deadlines import get_earliest_deadline
from deferral.model.partitions import Partition, WorkType, parse_partition_key
from deferral.model.states import (
    HEARTBEAT_TIMEOUT,
    SCHEDULE_TIMEOUT,
    TIMEOUT,
    TRIGGER_TIMEOUT,
    TRY_DEADLINES,
    State,
)
from deferral.model.task import Task
from deferral.model.transitions import timeouts
from deferral.monitoring.service_registry import ServiceRegistry, get_required_role
from deferral.store import broker_queries, processes, queries, stranded
from deferral.store.backends.base import Connection
from deferral.store.database import Database
from deferral.store.processes import is_celery_dispatcher

_WARN_AFTER = "warn_after"
_MAX_LISTED_UPSTREAM_TASKS = 5
# Bounds the cost of a diagnosis, because a sensor adds history entries with each poke.
_MAX_SCANNED_HISTORY_ENTRIES = 1000
_ANY_SCHEDULER_PARTITION = Partition(WorkType.RELEASE)

type DeadlineStatus = Literal["pending", "fired", "not_reached"]


@dataclass(frozen=True)
class DeadlineCandidate:
    """One of a task's deadlines. The field names are JSON keys in `tasks show` and the web API."""

    reason: str
    at: dt.datetime
    winner: bool  # true for the deadline that fires first, or that ended the try
    status: DeadlineStatus


@dataclass(frozen=True)
class WaitMember:
    """A trigger of an `AnyOf` or `AllOf`. The field names are JSON keys in `tasks show` and the web API."""

    keyword: str
    at: dt.datetime | None = None  # only for a timer
    signal: str | None = None
    trigger: str | None = None  # the stored name of the class, if it needs a coroutine


@dataclass(frozen=True)
class CompositeWait:
    needs_all: bool
    members: list[WaitMember]  # those that have not fired


@dataclass(frozen=True)
class Diagnosis:
    """The field names are JSON keys in `tasks show` and the web API."""

    why: str | None  # None if the task is final or its step is running
    deadlines: list[DeadlineCandidate]  # earliest first
    composite_wait: CompositeWait | None


@dataclass(frozen=True)
class StrandedTask:
    id: int
    task_id: str
    state: str
    why: str | None


@dataclass(frozen=True)
class StrandedTasks:
    total: int
    tasks: list[StrandedTask]  # the oldest, up to a limit


def diagnose_task(database: Database, id: int) -> Diagnosis:
    """Raises `TaskNotFound` if `id` is unknown."""
    now = database.get_timestamp()

    def read_diagnosis(connection: Connection) -> Diagnosis:
        task = queries.get_task(connection, id)
        services = ServiceRegistry(processes.list_processes(connection), now)
        reason = _get_blocking_reason(connection, task, services, now)
        return Diagnosis(reason, _list_deadlines(connection, task), _get_composite_wait(task))

    return database.run_query(read_diagnosis)


def find_stranded_tasks(database: Database, limit: int) -> StrandedTasks:
    """Find the tasks whose holder's lease has expired, or that no live service can claim."""
    now = database.get_timestamp()

    def read_stranded_tasks(connection: Connection) -> StrandedTasks:
        services = ServiceRegistry(processes.list_processes(connection), now)
        task_count, ids = _find_stranded_ids(connection, services, limit)
        tasks = [
            StrandedTask(
                task.id, task.task_id, task.state, _get_blocking_reason(connection, task, services, now)
            )
            for task in (queries.get_task(connection, id) for id in ids)
        ]
        return StrandedTasks(task_count, tasks)

    return database.run_query(read_stranded_tasks)


def _find_stranded_ids(
    connection: Connection, services: ServiceRegistry, limit: int
) -> tuple[int, list[int]]:
    if not services.live_processes:
        return stranded.find_active_tasks(connection, limit)
    holders = set(stranded.list_holders(connection)) - {process.id for process in services.live_processes}
    partition_keys = [
        key
        for key in stranded.list_partition_keys(connection)
        if services.get_unserved_reason(parse_partition_key(key))
    ]
    queues = {step.queue for step in broker_queries.list_queued_steps(connection)}
    unserved_queues = [queue for queue in queues if services.get_undelivered_reason(queue)]
    return stranded.find_unserved_tasks(connection, holders, partition_keys, unserved_queues, limit)


def _get_composite_wait(task: Task) -> CompositeWait | None:
    spec = task.parsed_wait_spec
    members = [
        *(WaitMember(keyword, at=to_datetime(timestamp)) for keyword, timestamp in spec.timers.items()),
        *(WaitMember(keyword, signal=name) for keyword, name in spec.signals.items()),
        *(WaitMember(keyword, trigger=name) for keyword, name in spec.coroutines.items()),
    ]
    return CompositeWait(spec.needs_all, members) if members else None


def _describe_composite_wait(wait: CompositeWait) -> str:
    keywords = ", ".join(member.keyword for member in wait.members)
    return f"it waits for {'all' if wait.needs_all else 'any'} of: {keywords}"


def _list_deadlines(connection: Connection, task: Task) -> list[DeadlineCandidate]:
    state, pending_timestamps = task.deadline_state, timeouts.get_pending_deadlines(task)
    timestamps: dict[str, int | None] = dict.fromkeys(TRY_DEADLINES)
    timestamps |= {
        SCHEDULE_TIMEOUT: state.schedule_at,
        HEARTBEAT_TIMEOUT: state.heartbeat_due_at,
        TRIGGER_TIMEOUT: task.timeout_at,
    }
    timestamps |= task.try_deadlines | pending_timestamps
    if task.trigger_timeout_reason is not None:
        timestamps[task.trigger_timeout_reason] = task.trigger_timeout
    fired_timestamps = _find_fired_deadlines(connection, task, timestamps)
    statuses: dict[tuple[str, int], DeadlineStatus] = {
        (reason, timestamp): "pending"
        if reason in pending_timestamps or (task.has_wait and reason not in TRY_DEADLINES)
        else "not_reached"
        for reason, timestamp in timestamps.items()
        if timestamp is not None and not (reason in TRY_DEADLINES and reason in fired_timestamps)
    }
    statuses |= dict.fromkeys(fired_timestamps.items(), "fired")

    winning_reason = task.trigger_timeout_reason or task.timeout_reason
    if (
        winning_reason is None
        and (earliest_deadline := get_earliest_deadline(pending_timestamps)) is not None
    ):
        winning_reason = earliest_deadline.reason
    if state.warn_at is not None:
        is_pending = task.warn_at is not None
        statuses[_WARN_AFTER, state.warn_at] = (
            "fired" if task.overdue_at else "pending" if is_pending else "not_reached"
        )
    # A reason occurs twice if one wait timed out and the next has a timeout too. The later one is current.
    winner = max((deadline for deadline in statuses if deadline[0] == winning_reason), default=None)
    candidates = [
        DeadlineCandidate(reason, to_datetime(timestamp), (reason, timestamp) == winner, status)
        for (reason, timestamp), status in statuses.items()
    ]
    return sorted(candidates, key=lambda candidate: (candidate.at, not candidate.winner))


def _find_fired_deadlines(
    connection: Connection, task: Task, timestamps: dict[str, int | None]
) -> dict[str, int]:
    """Return the last deadline of each reason that fired in the current try. Only the history retains it."""
    fired_timestamps: dict[str, int] = {}
    for entry in queries.get_history(connection, task.id, task.version - _MAX_SCANNED_HISTORY_ENTRIES):
        if entry.try_number != task.try_number or entry.reason is None:
            continue
        if entry.deadline is None or entry.state == State.TIMED_OUT:
            # A deadline that stops a running step expires no wait, so the entry has only its reason.
            if entry.reason in TRY_DEADLINES and (timestamp := timestamps[entry.reason]) is not None:
                fired_timestamps.setdefault(entry.reason, timestamp)
        elif entry.next_method == TIMEOUT and entry.deadline not in fired_timestamps.values():
            # Later entries of the timeout step repeat the deadline, with reasons such as `not_delivered`.
            fired_timestamps[entry.reason] = entry.deadline
    return fired_timestamps


def _get_blocking_reason(
    connection: Connection, task: Task, services: ServiceRegistry, now: int
) -> str | None:
    if task.end_date is not None:
        return None
    if task.state == State.QUEUED:
        undelivered_reason = services.get_undelivered_reason(task.queue)
        return undelivered_reason or "it is queued in the broker until a worker claims it"
    if task.holder is not None:
        return _describe_claimed_task(task, services)
    if task.state == State.WAITING:
        return _describe_waiting_task(connection, task, services)
    if task.child_status:
        return "it waits for its child tasks" if task.has_wait else "it waits for its child tasks to stop"
    if task.partition_key is not None:
        return _describe_ready_task(connection, parse_partition_key(task.partition_key), services)
    due_at = get_earliest_timestamp(task.wake_at, task.expire_at)
    if due_at is not None and due_at <= now and not services.live_processes:
        unserved_reason = services.get_unserved_reason(_ANY_SCHEDULER_PARTITION)
        return f"it was due at {_format_timestamp(due_at)}, but {unserved_reason}"
    if task.next_cleanup_attempt is not None:
        return f"on_kill failed, and is attempted again at {_format_timestamp(task.next_cleanup_attempt)}"
    if (composite_wait := _get_composite_wait(task)) is not None:
        return _describe_composite_wait(composite_wait)
    if task.signal is not None:
        return f'it waits for the signal "{task.signal}"'
    if task.wake_at is None or task.wait_expires_at is not None:
        return "it waits for a timer that is set for after its deadline"
    if task.state == State.UP_FOR_RETRY:
        return f"try {task.try_number + 1} begins at {_format_timestamp(task.wake_at)}"
    if task.has_wait:
        return f"it waits for a timer, until {_format_timestamp(task.wake_at)}"
    return f"its start_at is {_format_timestamp(task.wake_at)}"


def _describe_claimed_task(task: Task, services: ServiceRegistry) -> str | None:
    holder = next((process for process in services.live_processes if process.id == task.holder), None)
    if holder is None:
        if services.live_processes:
            return "the lease of its holder has expired, and another service will reclaim it"
        return "the lease of its holder has expired, and no service is running to reclaim it"
    if (composite_wait := _get_composite_wait(task)) is not None:
        return f"{_describe_composite_wait(composite_wait)}; its triggers run on {holder.name}"
    if task.has_wait:
        return f"it waits for {task.trigger}, which runs on {holder.name}"
    return f"it is being stopped on {holder.name}" if task.state == State.ABORTING else None


def _describe_waiting_task(connection: Connection, task: Task, services: ServiceRegistry) -> str:
    pending_upstream = queries.list_pending_upstream(connection, task.id, _MAX_LISTED_UPSTREAM_TASKS)
    names = ", ".join(f"{id} ({label}, {state})" for id, label, state in pending_upstream)
    reason = f"it waits for {task.upstream_pending} of {task.upstream_count} upstream tasks: {names}"
    if task.upstream_pending > len(pending_upstream):
        reason += ", ..."
    if task.request is not None:
        reason = f"it is cancelled, and ends after its upstream tasks; {reason}"
    unserved_reason = services.get_unserved_reason(_ANY_SCHEDULER_PARTITION)
    return reason if unserved_reason is None else f"{reason}; {unserved_reason}"


def _describe_ready_task(connection: Connection, partition: Partition, services: ServiceRegistry) -> str:
    if (unserved_reason := services.get_unserved_reason(partition)) is not None:
        return unserved_reason
    for name, size, used_slot_count in queries.list_pools(connection) if partition.pool else ():
        if name == partition.pool and used_slot_count >= size:
            status = f"full ({used_slot_count} of {size})" if size else "paused (size 0)"
            return f'the pool "{name}" is {status}'
    role, eligible_services = get_required_role(partition), services.get_eligible_services(partition)
    if not any(process.capacity for process in eligible_services):
        return f"every {role} that could claim it is draining"
    if all(process.load >= process.capacity for process in eligible_services):
        if all(map(is_celery_dispatcher, eligible_services)):
            undelivered_reason = services.get_undelivered_reason(partition.queue)
            return undelivered_reason or "it waits for free capacity in the Celery workers"
        option = "--capacity" if partition.kind is WorkType.WATCH else "--slots"
        return f"every {role} that could claim it is full; add one, or raise {option}"
    return f"it is ready, and a {role} is about to claim it"


def _format_timestamp(timestamp: int) -> str:
    return f"{to_datetime(timestamp):%Y-%m-%d %H:%M:%S} UTC"
