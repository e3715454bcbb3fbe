"""The health check: service liveness, overdue deadlines and unserved tasks."""

import datetime as dt
import json
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from deferral.model.clock import SECOND, get_earliest_timestamp, to_datetime
from deferral.model.errors import DeferralError
from deferral.monitoring.service_registry import SCHEDULER, TRIGGERER, ServiceRegistry
from deferral.store import broker_queries, processes, queries, scheduling
from deferral.store.backends.base import Connection
from deferral.store.database import Database

# Much larger than the 1 s target for deadline lateness, so that a burst of timeouts does not fail a probe.
_MAX_OVERDUE_SECONDS = 10


@dataclass(frozen=True)
class ServiceHealth:
    role: str
    name: str  # host:pid
    status: str  # "alive", "draining", or "silent" if the lease has expired
    started_at: dt.datetime
    heartbeat_age: float
    load: int
    capacity: int
    queues: list[str]  # empty if it serves all queues


@dataclass(frozen=True)
class Health:
    problems: list[str]
    warnings: list[str]  # conditions that need attention and do not fail the check
    services: list[ServiceHealth]

    @property
    def ok(self) -> bool:
        return not self.problems


def get_health(database: Database, roles: Collection[str] = (), host: str | None = None) -> Health:
    """Check the engine or, if `roles` or `host` is set, only the liveness of the matching services.

    A database error is reported in `problems` instead of being raised.
    """
    try:
        now = database.get_timestamp()
        return database.run_query(lambda connection: _check_health(connection, now, roles, host))
    except DeferralError as error:
        return Health([str(error)], [], [])


def _check_health(connection: Connection, now: int, roles: Collection[str], host: str | None) -> Health:
    registered_services = processes.list_processes(connection)
    services = ServiceRegistry(
        (process for process in registered_services if host in (None, process.name.rpartition(":")[0])), now
    )
    host_suffix = "" if host is None else f" on {host}"
    required_roles = roles or (() if host else (SCHEDULER, TRIGGERER))
    missing_roles = [role for role in required_roles if not services.get_by_role(role)]
    problems = [f"no {role} is running{host_suffix}" for role in missing_roles]
    if not required_roles and not services.live_processes:
        problems.append(f"no service is running{host_suffix}")
    warnings = list(connection.backend.warnings)
    if not roles and host is None:
        if (overdue_seconds := get_overdue_seconds(connection, now)) > _MAX_OVERDUE_SECONDS:
            problems.append(f"a deadline or timer is {overdue_seconds:.0f} s overdue")
        warnings += _list_unserved_warnings(connection, services)
    service_reports = [
        _build_service_health(process, now)
        for process in services.all_processes
        if not roles or process.role in roles
    ]
    return Health(problems, warnings, sorted(service_reports, key=lambda report: (report.role, report.name)))


def _list_unserved_warnings(connection: Connection, services: ServiceRegistry) -> list[str]:
    counts_by_reason: Counter[str | None] = Counter()
    for partition, task_count, _ in queries.get_backlog(connection):
        counts_by_reason[services.get_unserved_reason(partition)] += task_count
    queued_counts = Counter(row.queue for row in broker_queries.list_queued_steps(connection))
    for queue, task_count in queued_counts.items():
        counts_by_reason[services.get_undelivered_reason(queue)] += task_count
    return [
        f"{task_count} {'task waits' if task_count == 1 else 'tasks wait'}: {reason}"
        for reason, task_count in counts_by_reason.items()
        if reason
    ]


def get_overdue_seconds(connection: Connection, now: int) -> float:
    """Return the lateness of the oldest unresolved deadline or timer, or 0."""
    pending_work = scheduling.get_pending_work(connection, with_partitions=False)
    return (
        max(now - (get_earliest_timestamp(pending_work.wake_at, pending_work.expire_at) or now), 0) / SECOND
    )


def _build_service_health(process: processes.Process, now: int) -> ServiceHealth:
    return ServiceHealth(
        process.role,
        process.name,
        "silent" if process.expires_at <= now else "alive" if process.capacity else "draining",
        to_datetime(process.started_at),
        max(now - process.heartbeat_at, 0) / SECOND,
        process.load,
        process.capacity,
        json.loads(process.queues),
    )
