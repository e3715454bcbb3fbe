"""The service commands, which run until SIGTERM or SIGINT, and `deferral token`."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from deferral.cli import extras, service_logs, terminal
from deferral.cli.options import (
    Apps,
    Db,
    build_duration_option,
    build_list_option,
    build_option,
    build_port_option,
)
from deferral.cli.service_logs import LogFormat, LogLevel
from deferral.model.errors import InvalidArgument
from deferral.service.settings import Settings

if TYPE_CHECKING:
    from deferral.scheduler.executor import Executor as StepExecutor
    from deferral.service.service import Service
    from deferral.service_host import ServiceHost
    from triggerer.triggerer import Triggerer

log = logging.getLogger("deferral")

LOOPBACK = "127.0.0.1"
DEFAULT_WEB_PORT = 8080


class Executor(StrEnum):
    LOCAL = "local"
    CELERY = "celery"


Slots = Annotated[int, build_option("--slots", "The maximum number of concurrent steps.", "N")]
AsyncSlots = Annotated[int, build_option("--async-slots", "The same for the steps of async operators.", "N")]
Queues = Annotated[
    list[str] | None, build_list_option("--queue", "Serve only this queue; default: all queues.", "QUEUE")
]
Drain = Annotated[
    float, build_duration_option("--drain", "The grace period of running steps after SIGTERM or Ctrl-C.")
]
Capacity = Annotated[int, build_option("--capacity", "The maximum number of concurrent triggers.", "N")]
Lease = Annotated[
    float | None,
    build_duration_option(
        "--lease", "The lease duration; default: 60s for a scheduler, 10s for a triggerer."
    ),
]
ExecutorOption = Annotated[
    Executor, build_option("--executor", "The executor that runs steps.", case_sensitive=False)
]
CeleryApp = Annotated[
    str | None, build_option("--celery-app", "The app for --executor celery.", "MODULE:APP")
]
Web = Annotated[bool, build_option("--web", "Also serve the status page.")]
Host = Annotated[str, build_option("--host", "The address that the page listens on.", "ADDRESS")]
Port = Annotated[int, build_port_option("--port", "The port of the page; 0 selects a free port.")]
Origins = Annotated[
    list[str] | None, build_list_option("--origin", "An additional origin that may call the API.", "ORIGIN")
]
MetricsPort = Annotated[
    int | None, build_port_option("--metrics-port", "Serve Prometheus metrics on this port.")
]
MetricsHost = Annotated[str, build_option("--metrics-host", "The address for --metrics-port.", "ADDRESS")]
ProbePort = Annotated[int | None, build_port_option("--probe-port", "Serve /livez and /readyz on this port.")]
ProbeHost = Annotated[str, build_option("--probe-host", "The address for --probe-port.", "ADDRESS")]
Retention = Annotated[
    float | None,
    build_duration_option("--retention", "Delete tasks this long after they end; default: never."),
]
LogFormatOption = Annotated[LogFormat, build_option("--log-format", "The log format.", case_sensitive=False)]
LogLevelOption = Annotated[
    LogLevel, build_option("--log-level", "The minimum log level.", case_sensitive=False)
]


def run_standalone(
    db: Db = None,
    app: Apps = None,
    slots: Slots = Settings.slots,
    async_slots: AsyncSlots = Settings.async_slots,
    queue: Queues = None,
    executor: ExecutorOption = Executor.LOCAL,
    celery_app: CeleryApp = None,
    retention: Retention = None,
    capacity: Capacity = Settings.capacity,
    drain: Drain = Settings.drain,
    lease: Lease = None,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = LOOPBACK,
    probe_port: ProbePort = None,
    probe_host: ProbeHost = LOOPBACK,
    web: Web = False,
    host: Host = LOOPBACK,
    port: Port = DEFAULT_WEB_PORT,
    origin: Origins = None,
    log_format: LogFormatOption = LogFormat.TEXT,
    log_level: LogLevelOption = LogLevel.INFO,
) -> None:
    """Run a scheduler and a triggerer together. Creates the tables in an empty database."""
    service_logs.configure_logging(log_format, log_level)
    _validate_executor_options(executor, celery_app)
    settings = Settings(slots, queue or (), capacity, lease, drain, async_slots, retention)
    with _open_service_host(db, app, settings, create_schema=True) as service_host, ExitStack() as stack:
        step_executor, triggerer = _build_executor(service_host, celery_app), service_host.build_triggerer()
        if web:
            with extras.require_extra("web", "--web"):
                from deferral.web.server import serve_in_background
            database_url = service_host.database.url
            server = serve_in_background(database_url, host=host, port=port, origins=origin or ())
            terminal.print_page_url(stack.enter_context(server))
        _run_services(
            service_host, step_executor, triggerer, (metrics_host, metrics_port), (probe_host, probe_port)
        )


def run_scheduler(
    db: Db = None,
    app: Apps = None,
    slots: Slots = Settings.slots,
    async_slots: AsyncSlots = Settings.async_slots,
    queue: Queues = None,
    executor: ExecutorOption = Executor.LOCAL,
    celery_app: CeleryApp = None,
    retention: Retention = None,
    drain: Drain = Settings.drain,
    lease: Lease = None,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = LOOPBACK,
    probe_port: ProbePort = None,
    probe_host: ProbeHost = LOOPBACK,
    log_format: LogFormatOption = LogFormat.TEXT,
    log_level: LogLevelOption = LogLevel.INFO,
) -> None:
    """Assign steps to slots and store their outcomes."""
    service_logs.configure_logging(log_format, log_level)
    _validate_executor_options(executor, celery_app)
    settings = Settings(
        slots, queue or (), lease=lease, drain=drain, async_slots=async_slots, retention=retention
    )
    with _open_service_host(db, app, settings) as service_host:
        step_executor = _build_executor(service_host, celery_app)
        _run_services(
            service_host, step_executor, None, (metrics_host, metrics_port), (probe_host, probe_port)
        )


def run_triggerer(
    db: Db = None,
    app: Apps = None,
    capacity: Capacity = Settings.capacity,
    drain: Drain = Settings.drain,
    lease: Lease = None,
    metrics_port: MetricsPort = None,
    metrics_host: MetricsHost = LOOPBACK,
    probe_port: ProbePort = None,
    probe_host: ProbeHost = LOOPBACK,
    log_format: LogFormatOption = LogFormat.TEXT,
    log_level: LogLevelOption = LogLevel.INFO,
) -> None:
    """Run triggers and enforce their deadlines."""
    service_logs.configure_logging(log_format, log_level)
    with _open_service_host(db, app, Settings(capacity=capacity, lease=lease, drain=drain)) as service_host:
        _run_services(
            service_host,
            None,
            service_host.build_triggerer(),
            (metrics_host, metrics_port),
            (probe_host, probe_port),
        )


def run_web_server(
    db: Db = None,
    host: Host = LOOPBACK,
    port: Port = DEFAULT_WEB_PORT,
    origin: Origins = None,
    log_format: LogFormatOption = LogFormat.TEXT,
    log_level: LogLevelOption = LogLevel.INFO,
) -> None:
    """Serve the status page and its API."""
    service_logs.configure_logging(log_format, log_level)
    with extras.require_extra("web", "deferral web"):
        from deferral.web.server import serve
    serve(db, host=host, port=port, origins=origin or ())


def print_token(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The owner whose tasks the token can access.")],
    admin: Annotated[bool, build_option("--admin", "Allow reading and stopping every task.")] = False,
    expires: Annotated[float, build_duration_option("--expires", "The token lifetime.")] = 12 * 3600,
    db: Annotated[str | None, build_option("--db", "Ignored; accepted for consistency.", hidden=True)] = None,
) -> None:
    """Print a token for the web API. It is signed with $DEFERRAL_WEB_SECRET."""
    with extras.require_extra("web", "deferral token"):
        from deferral.web.tokens import issue
    terminal.print_line(issue(name, admin=admin, lifetime=expires))


def _validate_executor_options(executor: Executor, celery_app: str | None) -> None:
    if (executor is Executor.CELERY) != (celery_app is not None):
        raise InvalidArgument(
            "--executor celery and --celery-app MODULE:APP require each other; pass both or neither"
        )


@contextmanager
def _open_service_host(
    url: str | None, app: list[str] | None, settings: Settings, *, create_schema: bool = False
) -> Iterator[ServiceHost]:
    from deferral.process import apps
    from deferral.service_host import ServiceHost
    from deferral.store import migrate
    from deferral.store.key_check import check_encryption_key

    parsed_apps = [apps.parse_app(specifier) for specifier in app or ()]
    with ServiceHost(url, settings) as service_host:
        service_host.drain_on_signals()
        if create_schema:
            migrate.create_if_empty(service_host.database)
        check_encryption_key(service_host.database)
        service_host.load_apps(parsed_apps)
        yield service_host


def _build_executor(service_host: ServiceHost, celery_app: str | None) -> StepExecutor:
    if celery_app is None:
        return service_host.build_local_executor()
    with extras.require_extra("celery", "--executor celery"):
        from deferral.celery.app_loader import load_celery_app
        from deferral.celery.executor import CeleryExecutor
    service, slot_count = service_host.build_scheduler_service(), service_host.settings.slots
    return CeleryExecutor(service, slot_count, load_celery_app(celery_app), service_host.fork_client.classes)


def _run_services(
    service_host: ServiceHost,
    executor: StepExecutor | None,
    triggerer: Triggerer | None,
    metrics_address: tuple[str, int | None],
    probe_address: tuple[str, int | None],
) -> None:
    from deferral.service.probes import Probes, serve_probes
    from deferral.service_host import build_components

    services = [component.service for component in (executor, triggerer) if component is not None]
    roles = " and ".join(service.role for service in services)
    components, (probe_host, probe_port) = build_components(executor, triggerer), probe_address
    if probe_port is not None:
        components.append(probes := Probes(services))
        log.info(
            "probes are at http://%s:%d/readyz", probe_host, serve_probes(probes, probe_host, probe_port)
        )
    with _serve_metrics(services, *metrics_address):
        service_host.run_components(
            components,
            on_ready=lambda: log.info("%s ready on %s", roles, service_host.database.masked_url),
        )


@contextmanager
def _serve_metrics(services: list[Service], host: str, port: int | None) -> Iterator[None]:
    """Serve metrics on `port`, if set. Counters are in memory, so a database outage does not affect them."""
    if port is None:
        yield
        return
    with extras.require_extra("metrics", "--metrics-port"):
        from deferral.monitoring.prometheus import EngineCollector, Source, serve_metrics
    database = services[0].database
    sources = [Source(service.role, database.process_name, service.metrics) for service in services]
    with serve_metrics(EngineCollector(database, sources), host, port) as bound_port:
        log.info("metrics are at http://%s:%d/metrics", host, bound_port)
        yield
