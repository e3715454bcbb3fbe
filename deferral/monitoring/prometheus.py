"""Metrics in the Prometheus text format. Requires the "metrics" extra."""

import contextlib
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import prometheus_client
from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector, CollectorRegistry

from deferral.model.clock import SECOND
from deferral.model.errors import DeferralError, SetupError
from deferral.model.metrics import BUCKET_BOUNDS_SECONDS, DURATION_BOUNDS_SECONDS, Metrics
from deferral.model.states import TRIGGER_TIMEOUT, TRY_DEADLINES, State
from deferral.monitoring.health import get_overdue_seconds
from deferral.monitoring.service_registry import ROLES, ServiceRegistry
from deferral.store import processes, queries
from deferral.store.backends.base import Connection
from deferral.store.database import Database

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_COMMON_COUNTER_HELP = {
    "heartbeats": "Leases renewed.",
    "heartbeat_failures": "Lease renewals that failed with a database error.",
    "database_errors": "Loop iterations that failed with a database error.",
    "orphans_reaped": "Steps reclaimed from schedulers whose lease expired.",
    "waits_taken_over": "Triggers reclaimed from triggerers whose lease expired.",
    "slots_lost": "Slots that exited during a step.",
    "kill_attempts_failed": "Calls of on_kill that failed.",
    "undecryptable_tasks": "Times that a task was skipped because no key decrypts it.",
    "runners_lost": "Trigger runners that exited unexpectedly.",
    "tasks_overdue": "Tasks that passed their warn_after.",
    "runs_overdue": "Runs that passed their warn_after.",
    "operators_blocking": "Async operator classes that blocked a shared event loop.",
    "triggers_blocking": "Triggers that blocked their event loop.",
}
# Exported from zero, because `rate()` does not count the increment that creates a series.
_INITIAL_SERIES: list[tuple[str, dict[str, str]]] = [
    *((name, {}) for name in _COMMON_COUNTER_HELP),
    *(("timeouts", {"reason": reason}) for reason in (*TRY_DEADLINES, TRIGGER_TIMEOUT)),
]
_HELP_BY_NAME = _COMMON_COUNTER_HELP | {
    "transitions": "State transitions, by target state.",
    "task_events": "Outcomes of tries, overdue tasks and incomplete cleanups, by operator.",
    "try_duration_seconds": "Time from the start of a try until its end, by operator.",
    "listener_failures": "Calls of listeners that raised, crashed or timed out.",
    "timeouts": "Deadlines that fired, by reason.",
    "stops": "Tries stopped, by reason and by the tier that ended them.",
    "processes_reaped": "Services removed after their lease expired.",
    "query_cancels_sent": "Query cancellations started.",
    "query_cancels_confirmed": "Query cancellations confirmed by the server.",
    "query_cancels_failed": "Query cancellations that were not confirmed, or had no strategy.",
    "celery_messages_sent": "Messages that the broker accepted.",
    "celery_send_failures": "Sends that failed; each is retried.",
    "celery_messages_lost": "Messages that reached no worker and were sent again.",
    "celery_revokes": "Messages revoked, by reason.",
    "celery_revoke_failures": "Revokes that the broker did not accept.",
    "celery_deliveries": "Messages that a worker received, by outcome.",
    "deadline_lateness_seconds": "Time from a deadline until its deferral was expired.",
    "timeout_step_lateness_seconds": "Time from a deadline until its timeout step was claimed.",
    "database_up": "Whether the database was reachable in this scrape.",
    "tasks": "Stored tasks, by state.",
    "cleanup_incomplete_tasks": "Stored tasks whose external work may still be running.",
    "backlog": "Ready tasks that no slot or triggerer has claimed.",
    "backlog_age_seconds": "Time since the oldest unclaimed task became ready.",
    "overdue_seconds": "Lateness of the oldest unresolved deadline or timer.",
    "pool_size": "Slots in a pool.",
    "pool_used": "Occupied slots in a pool.",
    "services": "Services with an unexpired lease.",
    "service_capacity": "A service's slots or triggers; zero while it drains.",
    "service_load": "The steps or triggers that a service runs.",
    "heartbeat_age_seconds": "The time since a service renewed its lease.",
}


class Source(NamedTuple):
    """The counters of one service."""

    role: str
    name: str
    metrics: Metrics


class _MetricFamilies:
    def __init__(self) -> None:
        self.metrics_by_name: dict[tuple[str, str], Metric] = {}

    def add_sample(
        self, metric_type: str, name: str, suffix: str, labels: dict[str, str], value: float
    ) -> None:
        """Sanitizes user-defined names and labels, because one invalid name would fail the whole scrape."""
        full_name = _sanitize_name(f"deferral_{name}").removesuffix("_total")
        if (full_name, metric_type) not in self.metrics_by_name:
            help_text = _HELP_BY_NAME.get(name, "Counted by a step.")
            self.metrics_by_name[full_name, metric_type] = Metric(full_name, help_text, metric_type)
        sanitized_labels = {
            _sanitize_name(key): text.encode(errors="replace").decode() for key, text in labels.items()
        }
        self.metrics_by_name[full_name, metric_type].add_sample(full_name + suffix, sanitized_labels, value)

    def add_gauge(self, name: str, value: float, /, **labels: str) -> None:
        self.add_sample("gauge", name, "", labels, value)

    def add_source(self, source: Source) -> None:
        service_labels = {"service": source.role, "process": source.name}
        totals = Counter({(name, tuple(labels.items())): 0 for name, labels in _INITIAL_SERIES})
        for name, labels, value in source.metrics.iter_samples():
            # Labels are sorted and merged, because Prometheus drops samples with duplicate label sets.
            exported_labels = {
                f"exported_{key}" if key in service_labels else key: text for key, text in labels.items()
            }
            totals[name, tuple(sorted(exported_labels.items()))] += value
        for (name, label_pairs), value in totals.items():
            self.add_sample("counter", name, "_total", dict(label_pairs) | service_labels, value)
        for name, histogram in dict.copy(source.metrics.histograms).items():
            self._add_histogram(name, service_labels, BUCKET_BOUNDS_SECONDS, histogram)
        for operator, histogram in dict.copy(source.metrics.durations).items():
            labels = service_labels | {"operator": operator}
            self._add_histogram("try_duration_seconds", labels, DURATION_BOUNDS_SECONDS, histogram)

    def _add_histogram(
        self, name: str, labels: dict[str, str], bounds: Sequence[float], histogram: list[float]
    ) -> None:
        *bucket_counts, total = histogram
        for bound, count in zip((*bounds, "+Inf"), itertools.accumulate(bucket_counts), strict=True):
            self.add_sample("histogram", name, "_bucket", labels | {"le": str(bound)}, count)
        self.add_sample("histogram", name, "_count", labels, sum(bucket_counts))
        self.add_sample("histogram", name, "_sum", labels, total)


def _sanitize_name(name: str) -> str:
    return re.sub(r"^(?=\d|$)|\W", "_", name, flags=re.ASCII)


class EngineCollector(Collector):
    """Collects the database gauges, and the counters of `sources` (default: each last heartbeat)."""

    def __init__(self, database: Database, sources: Sequence[Source] | None = None) -> None:
        self._database, self._sources = database, sources

    def collect(self) -> Iterator[Metric]:
        try:
            now = self._database.get_timestamp()
            families = self._database.run_query(lambda connection: self._read_stored_metrics(connection, now))
            families.add_gauge("database_up", 1)
        except DeferralError:
            families = _MetricFamilies()
            families.add_gauge("database_up", 0)
        for source in self._sources or ():
            families.add_source(source)
        yield from families.metrics_by_name.values()

    def _read_stored_metrics(self, connection: Connection, now: int) -> _MetricFamilies:
        families, counts = _MetricFamilies(), queries.count_tasks(connection)
        for state in State:
            families.add_gauge("tasks", counts.get(state, 0), state=state.value)
        families.add_gauge("cleanup_incomplete_tasks", queries.count_incomplete_cleanups(connection))
        families.add_gauge("overdue_seconds", get_overdue_seconds(connection, now))
        for name, size, used_slot_count in queries.list_pools(connection):
            families.add_gauge("pool_size", size, pool=name)
            families.add_gauge("pool_used", used_slot_count, pool=name)
        _add_backlog(families, queries.get_backlog(connection), now)
        services = ServiceRegistry(processes.list_processes(connection), now)
        for role in ROLES:
            families.add_gauge("services", len(services.get_by_role(role)), service=role)
        # A restarted container reuses its host and pid, so older rows would produce duplicate series.
        sorted_processes = sorted(services.all_processes, key=lambda process: process.started_at)
        newest_processes = {(process.role, process.name): process for process in sorted_processes}
        for process in newest_processes.values():
            labels = {"service": process.role, "process": process.name}
            families.add_gauge("service_capacity", process.capacity, **labels)
            families.add_gauge("service_load", process.load, **labels)
            families.add_gauge("heartbeat_age_seconds", max(now - process.heartbeat_at, 0) / SECOND, **labels)
            if self._sources is None:
                families.add_source(Source(process.role, process.name, Metrics.loads(process.metrics)))
        return families


def _add_backlog(families: _MetricFamilies, backlog: list[queries.Backlog], now: int) -> None:
    sizes: Counter[tuple[str, str, str]] = Counter({("start", "default", ""): 0})
    oldest_ready_at: dict[tuple[str, str, str], int] = {}
    for partition, size, ready_at in backlog:
        group = partition.kind.name.lower(), partition.queue, partition.pool
        sizes[group] += size
        oldest_ready_at[group] = min(ready_at, oldest_ready_at.get(group, now))
    for group, size in sizes.items():
        labels = dict(zip(("kind", "queue", "pool"), group, strict=True))
        families.add_gauge("backlog", size, **labels)
        families.add_gauge("backlog_age_seconds", (now - oldest_ready_at.get(group, now)) / SECOND, **labels)


def _build_registry(collector: EngineCollector) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(collector)
    return registry


def render_metrics(database: Database) -> bytes:
    """Render all metrics from the database as `CONTENT_TYPE`; during an outage, only `database_up`."""
    return prometheus_client.generate_latest(_build_registry(EngineCollector(database)))


@contextlib.contextmanager
def serve_metrics(collector: EngineCollector, host: str, port: int) -> Iterator[int]:
    """Serve metrics on a background thread, and yield the bound port."""
    try:
        server, _ = prometheus_client.start_http_server(port, host, _build_registry(collector))
    except (OSError, UnicodeError) as error:
        raise SetupError(f"cannot serve metrics on {host}:{port}: {error}") from None
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()
