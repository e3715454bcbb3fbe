"""Sets up one run: a new database, a system's processes, and a warm-up workload."""

import contextlib
import gc
import tempfile

import sqlalchemy as sa

from benchmarks import workloads
from benchmarks.database_monitor import DatabaseMonitor
from tests.support.servers import Postgres, find_free_port
from tests.support.services import Services

PROXY_DELAY_SECONDS = 0.002
_WARM_UP_TASK_COUNT = 200

TIMER_OPTIONS = {"trigger": "timer", "trigger_delay": 0.01}


def create_durable_postgres():
    return Postgres(fsync="on")


@contextlib.contextmanager
def run_system(system_class, postgres, database="postgresql", **options):
    """`database` is "postgresql", "sqlite", or "delayed" for PostgreSQL behind a latency proxy."""
    with contextlib.ExitStack() as exit_stack:
        directory = exit_stack.enter_context(tempfile.TemporaryDirectory())
        url = f"sqlite:///{directory}/bench.db"
        if database != "sqlite":
            url = postgres.create_database()
            exit_stack.callback(postgres.drop_database, url)
        monitor = exit_stack.enter_context(contextlib.closing(DatabaseMonitor(url)))
        services = exit_stack.enter_context(Services(directory))
        if database == "delayed":
            port = find_free_port()
            services.start_python(
                "-m", "benchmarks.latency_proxy", port, postgres.port, PROXY_DELAY_SECONDS
            ).wait_for_output("ready")
            url = sa.make_url(url).set(port=port).render_as_string()
        system = system_class(url, services, exit_stack, **options)
        if database == "delayed":
            system.deferrals_per_second /= 2
        system.database = monitor
        workloads.measure_cycle(system, _WARM_UP_TASK_COUNT, "warmup")
        gc.collect()  # otherwise a full collection in the driver occurs during some runs
        yield system
