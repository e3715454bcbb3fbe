"""Writes the fixtures in `data/` by running the services of release 0.1.0 and then stopping or killing them.

Run it from the repository root, against a checkout of the release. It needs PostgreSQL's programs.

    git worktree add --detach ../release 04c40e2
    PYTHONPATH=../release .venv-test/bin/python tests/released/generate.py core sql
    PYTHONPATH=../release .venv-airflow/bin/python tests/released/generate.py airflow

Each scenario is written in four variants. A variant is an SQL dump, and a JSON snapshot of what the
release's `Client` returned for it. The only edit to either replaces the host name and directory paths.

Regenerate only to add coverage: a test that fails on these fixtures shows a break in compatibility.
This script and `generator_app.py` import `deferral` and the test helpers from the release, so they
must keep the names that the release used.
"""

import contextlib
import datetime as dt
import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from generator_app import RELEASE_DIRECTORY

from deferral import Client
from deferral.sql import SQLQueryOperator, SQLSensor
from deferral.store.migrate import upgrade
from tests.released import operators
from tests.released.databases import DATA_DIRECTORY, ENCRYPTION_KEY, VARIANTS
from tests.released.operators import CODEC_VALUES, Job
from tests.released.snapshot import read_snapshot
from tests.sql.warehouses import snowflake
from tests.support.servers import Postgres, require_program
from tests.support.services import Services
from tests.support.waiting import until as wait_until

SCRIPT_DIRECTORY = Path(__file__).resolve().parent
HOUR, DAY = 3600, 86_400


class Deployment:
    """The release's services on one database. Tasks are addressed by `task_id`."""

    def __init__(self, client, url, services):
        self.client, self.url, self.services, self.directory = client, url, services, services.directory
        self.expected_states = {}

    def start_service(self, *arguments, app):
        program = "import generator_app, deferral.cli; deferral.cli.main()"
        options = ["--db", self.url, "--app", "generator_app", "--app", app]
        python_path = f"{RELEASE_DIRECTORY}{os.pathsep}{SCRIPT_DIRECTORY}"
        return self.services.python("-c", program, *arguments, *options, env={"PYTHONPATH": python_path})

    def start_scheduler(self, app):
        self.scheduler = self.start_service("scheduler", app=app)

    def start_triggerer(self, app):
        self.triggerer = self.start_service("triggerer", "--lease", "60", app=app)

    def get_task(self, task_id):
        [task] = self.client.tasks(task_id=task_id)
        return task

    def submit(self, operator, expected_state, **options):
        id = self.client.submit(operator, **options)
        self.wait_for_state(operator.task_id, expected_state)
        return id

    def wait_for_state(self, task_id, state):
        self.expected_states[task_id] = state
        wait_until(lambda: self.get_task(task_id).state == state, what=f"{task_id} to be {state}")

    def wait_until_blocked(self, task_id, state):
        wait_until(lambda: "blocked" in self.get_task(task_id).notes, what=f"{task_id} to block")
        self.wait_for_state(task_id, state)

    def cancel(self, task_id, expected_state):
        self.client.cancel(self.get_task(task_id).id)
        self.wait_for_state(task_id, expected_state)


def create_orphaned_wait(deployment):
    """Create a wait whose holder is a killed triggerer."""
    deployment.start_triggerer(operators.__name__)
    job = Job("coroutine", {"path": "done.txt", "interval": 600}, task_id="orphaned_wait")
    id = deployment.submit(job, "deferred")
    wait_until(lambda: "watching" in deployment.client.logs(id))
    deployment.triggerer.kill()


def create_final_tasks(deployment):
    submit = deployment.submit
    submit(operators.ReturnCodecValues(task_id="success"), "success", key="reused-key", owner="alice")
    submit(operators.Skip(task_id="skipped"), "skipped")
    failed = submit(
        operators.FailingJob(task_id="failed", failure_count=2, retries=1, retry_delay=0), "failed"
    )
    submit(operators.ReturnUpstream(task_id="upstream_failed"), "upstream_failed", upstream=failed)
    submit(Job(task_id="timed_out", execution_timeout=0.5), "timed_out")
    for operator in (Job(task_id="aborted"), operators.FailingKillJob(task_id="cleanup_incomplete")):
        submit(operator, "deferred")
        deployment.cancel(operator.task_id, "aborted")


def create_waits(deployment):
    submit, client = deployment.submit, deployment.client
    triggers = {
        "time_delta": {"delta": dt.timedelta(hours=1)},
        "date_time": {"moment": dt.datetime.now(dt.UTC) + dt.timedelta(hours=1)},
        "file": {"path": "*.txt", "interval": 600, "max_errors": 2},
        "http": {
            "url": "http://jobs.invalid/status",
            "interval": 600,
            "max_errors": 2,
            "method": "POST",
            "headers": {"X-Job": "7"},
            "statuses": [201],
            "request_timeout": 20,
        },
        "coroutine": {"path": "done.txt", "interval": 600},
        "polling": {"path": "done.txt", "interval": 600, "max_errors": 2},
    }
    for name, kwargs in triggers.items():
        submit(Job(name, kwargs, task_id=name, execution_timeout=DAY), "deferred")

    client.set_pool("warehouse", 1)
    job = Job(task_id="signal", defer_timeout=DAY, pool="warehouse", priority=5)
    submit(job, "deferred", key="active-key", owner="alice", tab_id="tab-1")
    client.submit(job, key="active-key", owner="bob")
    submit(operators.ReturnUpstream(task_id="pool_full", pool="warehouse"), "scheduled")

    sensor = operators.FileSensor(
        "done.txt",
        task_id="sensor",
        poke_interval=600,
        exponential_backoff=True,
        max_wait=2 * HOUR,
        timeout=DAY,
        soft_fail=True,
    )
    submit(sensor, "deferred")

    stateful = operators.StatefulJob(
        task_id="stateful", values=CODEC_VALUES, password="fixture-password", execution_timeout=DAY
    )
    client.signal(submit(stateful, "deferred"), "buffered", CODEC_VALUES)

    extract, transform = operators.ReturnUpstream(task_id="extract"), Job(task_id="transform")
    load = operators.ReturnUpstream(task_id="load")
    alert = operators.ReturnUpstream(task_id="alert", trigger_rule="one_failed")
    extract >> transform >> [load, alert]
    extract >> load
    client.submit_many([extract, transform, load, alert], run="nightly", owner="alice")
    deployment.wait_for_state("transform", "deferred")
    deployment.wait_for_state("load", "waiting")

    retrying = operators.FailingJob(
        task_id="up_for_retry",
        failure_count=2,
        retries=2,
        retry_delay=HOUR,
        retry_exponential_backoff=True,
        max_retry_delay=1.5 * HOUR,
    )
    submit(retrying, "up_for_retry")
    start_at = dt.datetime.now(dt.UTC) + dt.timedelta(hours=1)
    submit(operators.ReturnUpstream(task_id="start_at"), "scheduled", start_at=start_at)


def create_blocked_steps(deployment):
    """Create the steps and hooks that are running when the scheduler is killed."""
    submit, client = deployment.submit, deployment.client
    for task_id in ("running", "running_cancelled"):
        submit(operators.BlockingExecuteJob(task_id=task_id, retries=1, retry_delay=0), "running")
        deployment.wait_until_blocked(task_id, "running")
    for operator in (
        operators.BlockingResumeJob(task_id="running_resume"),
        operators.BlockingCleanupJob(task_id="running_settled", kill_grace=HOUR),
    ):
        client.signal(submit(operator, "deferred"), "done", "payload")
        deployment.wait_until_blocked(operator.task_id, "running")
    client.cancel(
        submit(operators.BlockingCleanupJob(task_id="aborting_settled", kill_grace=HOUR), "deferred")
    )
    deployment.wait_until_blocked("aborting_settled", "aborting")
    crashing = operators.CrashingKillJob(task_id="aborting_in_kill", defer_timeout=0.5, kill_grace=HOUR)
    id = submit(crashing, "aborting")
    wait_until(lambda: "on_kill started again" in client.logs(id))


def create_pending_steps(deployment):
    """Kill the scheduler, then end waits so that their next steps are stored but never claimed."""
    submit, client = deployment.submit, deployment.client
    for task_id in ("pending_event", "pending_trigger_failure"):
        submit(Job("coroutine", {"path": task_id, "interval": 0.05}, task_id=task_id), "deferred")
    submit(Job(task_id="pending_cancel"), "deferred")
    cleared = submit(Job(task_id="pending_clear"), "deferred")
    queued_resume = submit(Job(task_id="queued_resume", queue="celery"), "deferred")
    submit(Job(task_id="pending_defer_timeout", defer_timeout=3), "deferred")
    submit(Job(task_id="pending_execution_timeout", execution_timeout=3), "deferred")
    deployment.scheduler.kill()

    (deployment.directory / "pending_event").write_text("payload")
    (deployment.directory / "pending_trigger_failure").write_text("error")
    client.clear(cleared)
    deployment.cancel("pending_cancel", "aborting")
    deployment.cancel("running_cancelled", "aborting")
    for task_id in ("pending_clear", "pending_trigger_failure"):
        deployment.wait_for_state(task_id, "aborting")
    for task_id in ("pending_event", "pending_defer_timeout", "pending_execution_timeout"):
        deployment.wait_for_state(task_id, "scheduled")

    options = ["--executor", "celery", "--celery-app", "generator_app:celery_app", "--queue", "celery"]
    dispatcher = deployment.start_service("scheduler", *options, app=operators.__name__)
    client.signal(queued_resume, "done", "payload")
    deployment.wait_for_state("queued_resume", "queued")
    submit(operators.ReturnUpstream(task_id="queued", queue="celery"), "queued")
    dispatcher.kill()

    submit(operators.ReturnUpstream(task_id="scheduled"), "scheduled")
    upstream = submit(operators.ReturnUpstream(task_id="unpropagated_abort"), "scheduled")
    submit(operators.ReturnUpstream(task_id="pending_upstream_failure"), "waiting", upstream=upstream)
    deployment.cancel("unpropagated_abort", "aborted")


def create_core_scenario(deployment, exit_stack):
    os.environ[operators.BLOCK_HOOKS_VARIABLE] = "1"
    deployment.start_scheduler(operators.__name__)
    create_orphaned_wait(deployment)
    deployment.start_triggerer(operators.__name__)
    create_final_tasks(deployment)
    create_waits(deployment)
    create_blocked_steps(deployment)
    create_pending_steps(deployment)


def create_sql_scenario(deployment, exit_stack):
    server = exit_stack.enter_context(snowflake.Snowflake())
    profile = deployment.directory / "connections.toml"
    profile.touch(mode=0o600)
    profile.write_text(snowflake.PROFILE)
    with contextlib.closing(sqlite3.connect(deployment.directory / "orders.db")) as connection:
        connection.execute("CREATE TABLE orders (amount)")
    os.environ.update(
        snowflake.OFFLINE,
        SNOWFLAKE_HOME=str(deployment.directory),
        DEFERRAL_CONN_SNOWFLAKE=server.url,
        DEFERRAL_CONN_ORDERS=f"sqlite:///{deployment.directory}/orders.db",
    )
    deployment.start_scheduler("deferral.sql")
    deployment.start_triggerer("deferral.sql")
    sensor = SQLSensor(
        task_id="sensor",
        conn_id="orders",
        sql="SELECT max(amount) FROM orders WHERE amount > :minimum",
        parameters={"minimum": 10},
        poke_interval=HOUR,
        timeout=DAY,
    )
    deployment.submit(sensor, "deferred")
    query = SQLQueryOperator(
        task_id="query",
        conn_id="snowflake",
        sql=["SELECT first", "SELECT endless WHERE amount > :minimum"],
        parameters={"minimum": 10},
        max_rows=100,
        autocommit=True,
        deferrable=True,
        poll_interval=HOUR,
        execution_timeout=DAY,
    )
    deployment.submit(query, "deferred")
    wait_until(lambda: any(query.polled_by for query in server.running("endless")))


def create_airflow_scenario(deployment, exit_stack):
    from airflow.sdk import Asset

    from deferral.airflow import AirflowOperator
    from tests.released import airflow_operators as provider

    def submit_job(task_id, **trigger_kwargs):
        job = AirflowOperator(
            provider.Job,
            task_id=task_id,
            job_name="{{ dag.dag_id }}-{{ task.task_id }}",
            formatter=provider.format_asset,
            asset=Asset("argument"),
            trigger_kwargs=trigger_kwargs,
            execution_timeout=DAY,
            dag={"dag_id": "etl"},
            dag_run={"run_id": "manual"},
        )
        deployment.submit(job, "deferred")

    deployment.start_scheduler(provider.__name__)
    deployment.start_triggerer(provider.__name__)
    submit_job("job", path="done.txt", interval=600)
    submit_job("pending_cancel", path="done.txt", interval=600)
    submit_job("pending_event", path="pending", interval=0.05)
    submit_job("pending_task_end", path="pending", interval=0.05, ends_task=True)
    for operator in (
        provider.NativeJob(task_id="native", execution_timeout=DAY),
        AirflowOperator(provider.Timer, task_id="timer", end_from_trigger=False),
        AirflowOperator(provider.Timer, task_id="timer_task_end", end_from_trigger=True),
        AirflowOperator(
            provider.FileSensor,
            task_id="sensor",
            path="done.txt",
            mode="reschedule",
            poke_interval=HOUR,
            timeout=DAY,
        ),
    ):
        deployment.submit(operator, "deferred")
    deployment.scheduler.kill()
    (deployment.directory / "pending").touch()
    deployment.cancel("pending_cancel", "aborting")
    for task_id in ("pending_event", "pending_task_end"):
        deployment.wait_for_state(task_id, "scheduled")


SCENARIOS = {"core": create_core_scenario, "sql": create_sql_scenario, "airflow": create_airflow_scenario}


def dump_database(url):
    if url.startswith("sqlite"):
        with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            return "".join(f"{statement}\n" for statement in connection.iterdump())
    command = [require_program("pg_dump"), "--inserts", "--no-owner", "--no-privileges", url]
    dump = subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    # Comments, psql meta-commands and most session settings depend on the version of pg_dump.
    return re.sub(r"(?m)^(?:(?:--|\\(?:un)?restrict |SET (?!client_encoding)).*)?\n", "", dump)


def replace_machine_names(text):
    for path, replacement in (
        (sys.prefix, "/venv"),
        (sys.base_prefix + "/lib", "/python/lib"),
        (RELEASE_DIRECTORY, "/release"),
        (SCRIPT_DIRECTORY.parents[1], "/app"),
    ):
        text = text.replace(f"{path}/", f"{replacement}/")
    return re.sub(rf"(?<=[@']){re.escape(socket.gethostname())}(?=:\d)", "host", text)


def generate_fixture(scenario, variant, postgres):
    with contextlib.ExitStack() as exit_stack:
        directory = exit_stack.enter_context(tempfile.TemporaryDirectory())
        exit_stack.enter_context(mock.patch.dict(os.environ))
        if variant.endswith("encrypted"):
            os.environ["DEFERRAL_ENCRYPTION_KEY"] = ENCRYPTION_KEY
        url = (
            f"sqlite:///{directory}/released.db" if variant.startswith("sqlite") else postgres.new_database()
        )
        upgrade(url)
        client = exit_stack.enter_context(Client(url))
        with Services(directory) as services:
            deployment = Deployment(client, url, services)
            try:
                SCENARIOS[scenario](deployment, exit_stack)
                # A graceful shutdown releases its waits, so a test can resume them without reaping a lease.
                assert deployment.triggerer.stop() == 0
            except BaseException:
                print(services.report(), file=sys.stderr)
                raise
        states = {task_id: deployment.get_task(task_id).state for task_id in deployment.expected_states}
        assert states == deployment.expected_states, f"a task changed state before the dump: {states}"
        snapshot = {"dumped_at": dt.datetime.now(dt.UTC).isoformat()} | read_snapshot(client)
        dump = dump_database(url)
    entries = (f'"{name}":{json.dumps(value, separators=(",", ":"))}' for name, value in snapshot.items())
    path = DATA_DIRECTORY / f"{scenario}-{variant}"
    path.with_suffix(".json").write_text(replace_machine_names("{\n" + ",\n".join(entries) + "\n}\n"))
    path.with_suffix(".sql").write_text(replace_machine_names(dump), encoding="utf-8")
    print(f"wrote {path.name}")


def main():
    scenarios = sys.argv[1:]
    if not scenarios or not SCENARIOS.keys() >= set(scenarios):
        sys.exit(f"usage: generate.py SCENARIO..., where each SCENARIO is one of {', '.join(SCENARIOS)}")
    for name in [name for name in os.environ if name.startswith("DEFERRAL_")]:
        del os.environ[name]
    if "airflow" in scenarios:
        # Isolates Airflow's configuration, and must precede the first import of Airflow.
        import tests.airflow.conftest  # noqa: F401
    with Postgres() as postgres:
        for scenario in scenarios:
            for variant in VARIANTS:
                generate_fixture(scenario, variant, postgres)


if __name__ == "__main__":
    main()
