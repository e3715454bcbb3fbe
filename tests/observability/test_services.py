"""Real services, with the manual's code for Sentry and Django. The SDKs are real, and write to files."""

import os

import pytest
import sqlalchemy as sa
from opentelemetry.sdk.trace import TracerProvider

import deferral.opentelemetry
from tests.celery.brokers import start_broker
from tests.executors.clusters import CeleryCluster
from tests.observability import operators
from tests.observability.operators import PASSWORD
from tests.processes.cluster import Cluster
from tests.support.event_log import EventLog
from tests.support.services import REPOSITORY_ROOT
from tests.support.waiting import wait_until
from tests.test_docs import extract_code_blocks

pytestmark = pytest.mark.slow

APP_HEADER = """
import json, logging, os, pathlib, time
import deferral
from tests.observability import operators
from tests.support.event_log import EventLog

event_log = EventLog(pathlib.Path("events"))
"""
RECORDING_LISTENER = """
@deferral.register_listener("failed", "timed_out", "aborted")
def record_event(event):
    event_log.record_event(event.name, id=event.task.id)
"""


@pytest.fixture
def cluster(sqlite_url, services):
    with Cluster(sqlite_url, services) as cluster:
        yield cluster


@pytest.fixture
def event_log(services):
    return EventLog(services.directory / "events")


def write_app(services, *sources):
    path = services.directory / "observed_app.py"
    path.write_text("\n".join([APP_HEADER, *sources]))
    return str(path)


def get_documented_code(requirement):
    return "".join(extract_code_blocks(REPOSITORY_ROOT / "docs" / "observability.md", "python", requirement))


def run_task(cluster, operator):
    return cluster.wait_for_completion(cluster.submit(operator))


@pytest.mark.parametrize(
    "setup",
    [
        "logging.getLogger('isolated').propagate = False",
        "logging.basicConfig(level=logging.INFO, format='%(message)s')",
        "import logging.config; logging.config.dictConfig("
        "{'version': 1, 'loggers': {'tests': {'level': 'INFO', 'propagate': False}}})",
    ],
    ids=["default", "basicConfig", "dictConfig"],
)
def test_logging_records_appear_once_with_any_setup(cluster, services, setup):
    service = cluster.start_standalone(app=write_app(services, setup))
    task = run_task(cluster, operators.LoggingOperator(password=PASSWORD))
    assert cluster.logs(task.id).splitlines() == [
        f"INFO {operators.__name__}: in the step ***",
        "WARNING isolated: not propagated",
        "INFO own logger",
        f"INFO {operators.__name__}: in the trigger",
        f"ERROR {operators.__name__}: in the hook",
    ]
    task = run_task(cluster, operators.AsyncLoggingOperator())
    assert cluster.logs(task.id) == f"WARNING {operators.__name__}: in the async step\n"
    assert "in the" not in service.output


def test_flood_displaces_neither_traceback_nor_output_of_on_kill(cluster, services):
    cluster.start_standalone(app=write_app(services))
    log = cluster.logs(run_task(cluster, operators.AsyncFloodingOperator()).id)
    assert "line 5999." in log and log.endswith("ValueError: after the flood\n")
    id = cluster.submit(operators.FloodingOperator())
    wait_until(lambda: "[log truncated" in cluster.logs(id))
    cluster.cancel(id)
    cluster.wait_for_completion(id)
    log = cluster.logs(id)
    assert log.startswith("line 0.") and log.endswith("cancelling the job\n") and len(log) < 2.26 * 2**20


def test_hung_listeners_delay_no_deadline_and_are_killed(cluster, services, event_log):
    source = """
@deferral.register_listener("success", timeout=3600)
def hang(event):
    event_log.record_event("hang")
    event_log.wait_for_barrier()

@deferral.register_listener("timed_out", timeout=1)
def exceed_timeout(event):
    time.sleep(3600)
"""
    service = cluster.start_standalone("--slots", 1, app=write_app(services, source))
    cluster.submit_many([operators.SuccessOperator() for _ in range(5)])
    event_log.wait_for_event("hang", 2)
    task = run_task(cluster, operators.WaitingOperator(0.1))
    assert (task.state, event_log.event_names) == ("timed_out", ["hang"] * 2)
    service.wait_for_output(f"task timed_out id={task.id} ")
    event_log.release_barrier()
    service.wait_for_output("exceed_timeout failed in attempt 1 of 3")
    wait_until(lambda: "exceeded the listener's timeout (1 s)" in cluster.logs(task.id))


def test_listener_is_called_again_after_its_scheduler_is_killed(url, services, event_log):
    app = write_app(services, RECORDING_LISTENER + "    event_log.wait_for_barrier()")
    with Cluster(url, services) as cluster:
        scheduler = cluster.start_scheduler("--lease", 2, app=app)
        id = cluster.submit(operators.FailingOperator())
        event_log.wait_for_event("failed")
        scheduler.close()
        cluster.start_scheduler(app=app)
        event_log.wait_for_event("failed", 2)
    assert event_log.get_field_values("failed", "id") == [id, id]


def test_celery_worker_calls_listeners_and_logs_outcomes(sqlite_url, services, event_log):
    with start_broker() as broker:
        cluster = CeleryCluster(services, sqlite_url, broker)
        app = write_app(services, RECORDING_LISTENER)
        cluster.add_scheduler(app=app)
        worker = cluster.add_ready_worker(apps=[app])
        id = cluster.client.submit(operators.FailingOperator())
        event_log.wait_for_event("failed")
        worker.wait_for_output(f"ERROR/deferral.worker] task failed id={id} ")
        cluster.client.cancel(cluster.client.submit(operators.SuccessOperator(queue="unserved")))
        event_log.wait_for_event("aborted")
        cluster.close()


def test_engine_loads_module_that_only_registers_listener(services, event_log):
    write_app(services, RECORDING_LISTENER)
    source = """
import observed_app as app
with app.deferral.Engine("sqlite:///engine.db") as engine:
    engine.submit(app.operators.FailingOperator())
    app.event_log.wait_for_event("failed")
"""
    assert services.start_python("-c", source).wait() == 0
    assert event_log.event_names == ["failed"]


def test_sentry_receives_masked_exceptions_and_timeouts(cluster, services, event_log):
    setup = """
import sentry_sdk

class FileTransport(sentry_sdk.transport.Transport):
    def capture_envelope(self, envelope):
        if (event := envelope.get_event()) is not None:
            event_log.record_event("sentry", event=event)

os.environ.pop("SENTRY_DSN", None)
"""
    set_transport = "sentry_sdk.get_client().transport = FileTransport()"
    cluster.start_standalone(app=write_app(services, setup, get_documented_code("Sentry"), set_transport))
    secret = os.urandom(8).hex()  # not in the source code, which Sentry attaches
    for operator in (
        operators.FailingOperator(secret),
        operators.AsyncFailingOperator(secret),
        operators.WaitingOperator(0.1),
    ):
        run_task(cluster, operator)
    event_log.wait_for_event("sentry", 3)
    first_event, second_event, timeout_event = event_log.get_field_values("sentry", "event")
    (exception,) = first_event["exception"]["values"]
    assert (exception["type"], exception["value"]) == ("ValueError", "rejected ***")
    assert exception["stacktrace"]["frames"][-1]["function"] == "execute"
    assert second_event["tags"]["operator"].endswith("AsyncFailingOperator")
    assert timeout_event["message"].endswith("WaitingOperator timed_out: trigger_timeout")
    assert secret not in event_log.path.read_text()


@pytest.mark.parametrize("has_wrappers", [True, False], ids=["with-wrappers", "without"])
def test_django_recovers_from_dropped_connection(cluster, services, postgres_url, has_wrappers):
    url = sa.make_url(postgres_url)
    database = {
        "ENGINE": "django.db.backends.postgresql",
        "NAME": url.database,
        "USER": url.username,
        "PASSWORD": url.password or "",
        "HOST": url.host,
        "PORT": url.port,
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
    }
    setup = f"import django.conf; django.conf.settings.configure(DATABASES={ {'default': database} })"
    app = write_app(services, setup, "django.setup()", get_documented_code("Django") if has_wrappers else "")
    cluster.start_scheduler("--slots", 1, app=app)
    for operator_class in (operators.DatabaseOperator, operators.AsyncDatabaseOperator):
        # A step may run in any idle slot, so this repeats until one has been used twice.
        slot_pids = []
        while len(slot_pids) == len(set(slot_pids)):
            if (task := run_task(cluster, operator_class())).state != "success":
                break
            slot_pids.append(task.result[0])
            with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
                connection.exec_driver_sql(f"SELECT pg_terminate_backend({task.result[1]}, 10000)")
        assert (task.error and task.error.type) == (None if has_wrappers else "OperationalError")


def test_one_trace_spans_client_slots_and_runner(cluster, services, event_log):
    setup = """
import deferral.opentelemetry
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export

class FileExporter(export.SpanExporter):
    def export(self, spans):
        for span in spans:
            event_log.record_event(span.name, span=json.loads(span.to_json()))

provider = TracerProvider()
provider.add_span_processor(export.BatchSpanProcessor(FileExporter(), schedule_delay_millis=3_600_000))
trace.set_tracer_provider(provider)
deferral.opentelemetry.instrument()
"""
    app, provider = write_app(services, setup), TracerProvider(shutdown_on_exit=False)
    cluster.start_scheduler(app=app)
    cluster.start_triggerer(app=app)
    deferral.opentelemetry.instrument(provider)
    try:
        with provider.get_tracer(__name__).start_as_current_span("request") as request_span:
            cluster.submit_many([operators.LoggingOperator(), operators.AsyncFailingOperator(PASSWORD)])
    finally:
        deferral.opentelemetry.uninstrument()
    event_log.wait_for_event("", 6)
    events = event_log.read_events()
    assert {event.name for event in events} == {
        *("LoggingOperator.execute", "wait", "LoggingOperator.finish", "LoggingOperator.on_cleanup"),
        *(f"{operators.__name__}.LoggingTrigger", "AsyncFailingOperator.execute"),
    }
    assert {int(event.span["context"]["trace_id"], 16) for event in events} == {request_span.context.trace_id}
    assert len({event.pid for event in events}) >= 3 and PASSWORD not in event_log.path.read_text()
