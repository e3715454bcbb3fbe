"""Commands that run as subprocesses."""

import contextlib
import functools
import json
import os
import pty
import re
import signal
import subprocess
import sys

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from deferral import Client, SetupError
from deferral.model.metrics import Metrics
from deferral.monitoring.prometheus import EngineCollector, Source, serve_metrics
from deferral.store.database import Database
from deferral.web import tokens
from tests.cli.operators import APP, BlockingOperator, SignalOperator
from tests.support.services import REPOSITORY_ROOT
from tests.support.waiting import WAIT_TIMEOUT_SECONDS

pytestmark = pytest.mark.slow


def sum_metric(exposition, name, **labels):
    """Return the sum of the series of `name` that have `labels`, or None if there is no such series."""
    values = [
        sample.value
        for family in text_string_to_metric_families(exposition)
        for sample in family.samples
        if sample.name == f"deferral_{name}" and labels.items() <= sample.labels.items()
    ]
    return sum(values) if values else None


def fetch_url(url, **options):
    return httpx.get(url, trust_env=False, timeout=WAIT_TIMEOUT_SECONDS, **options)


def test_standalone_creates_database_logs_json_and_serves_metrics(services):
    url = f"sqlite:///{services.directory}/new.db"
    service = services.start_standalone(url, "--log-format", "JSON", "--metrics-port", 0, app=APP)
    service.wait_for_output("ready")
    with Client(url) as client:
        client.wait(client.submit(SignalOperator(signal_timeout=0.5)))
        blocked_id = client.submit(BlockingOperator())
        service.wait_until(lambda: client.get(blocked_id).state == "running")
        client.wait(client.cancel(blocked_id).id)
        client.set_pool("paused", 0)
        client.submit(SignalOperator(pool="paused"))
    exposition = fetch_url(re.search(r"http://[^\"]+", service.output)[0]).text
    assert sum_metric(exposition, "stops_total", reason="cancelled") == 1
    assert (
        sum_metric(exposition, "heartbeat_failures_total") == 0 < sum_metric(exposition, "heartbeats_total")
    )
    assert sum_metric(exposition, "deadline_lateness_seconds_bucket", le="+Inf") == 1
    assert (
        sum_metric(exposition, "backlog", pool="paused")
        == sum_metric(exposition, "tasks", state="timed_out")
        == 1
    )
    # The counters reach the database with a heartbeat.
    service.wait_until(
        lambda: sum_metric(
            services.run_command("metrics", db=url).stdout, "timeouts_total", reason="trigger_timeout"
        )
    )
    assert services.run_command("health", "--local", db=url).returncode == 0
    assert service.stop() == 0
    records = [json.loads(line) for line in service.output.splitlines() if "WAL-reset" not in line]
    assert {record["pid"] for record in records} == {service.pid}
    assert [record["event"] for record in records if record["level"] != "info"] == ["timed_out"]
    assert sum("ready" in record["message"] for record in records) == 1


def test_scrape_tolerates_outage_and_invalid_metric_names(tmp_path):
    metrics = Metrics()
    metrics.increment_counter("rows read!", 3, **{"9 tails": 'a"\n\ud800'})
    with contextlib.closing(Database(f"sqlite:///{tmp_path}/absent.db")) as database:
        collector = EngineCollector(database, [Source("scheduler", "host:1", metrics)])
        with serve_metrics(collector, "127.0.0.1", 0) as port:
            with pytest.raises(SetupError, match="in use"), serve_metrics(collector, "127.0.0.1", port):
                pass
            exposition = fetch_url(f"http://127.0.0.1:{port}/metrics").text
    assert (
        sum_metric(exposition, "database_up"),
        sum_metric(exposition, "rows_read__total", _9_tails='a"\n?'),
    ) == (0, 3)


def test_user_counters_produce_no_duplicate_series(db):
    metrics = Metrics()
    metrics.increment_counter("calls", service="mail", code="200")
    metrics.increment_counter("calls", code="200", service="mail")
    metrics.increment_counter("calls", service="maps", code="200")
    with contextlib.closing(Database(db)) as database:
        families = EngineCollector(database, [Source("scheduler", "host:1", metrics)]).collect()
        (samples,) = [family.samples for family in families if family.name == "deferral_calls"]
    common_labels = {"service": "scheduler", "process": "host:1", "code": "200"}
    assert [(sample.labels, sample.value) for sample in samples] == [
        (common_labels | {"exported_service": "mail"}, 2),
        (common_labels | {"exported_service": "maps"}, 1),
    ]


@pytest.mark.parametrize(
    ("arguments", "exit_code", "expected_message"),
    [
        (["scheduler", "--slots", "0"], 2, "slots must be"),
        (["scheduler", "--executor", "celery"], 2, "--celery-app"),
        (["triggerer", "--lease", "invalid"], 2, "not a duration"),
        (["triggerer", "--db", "sqlite:///absent.db"], 5, "deferral db upgrade"),
        (["standalone", "--app", "absent"], 5, "no such module"),
    ],
)
def test_service_reports_invalid_option_without_traceback(services, arguments, exit_code, expected_message):
    process = services.run_command(*arguments)
    assert (process.returncode, expected_message in process.stderr, "Traceback" in process.stderr) == (
        exit_code,
        True,
        False,
    )


def test_missing_extra_is_named_in_error(deferral, monkeypatch):
    monkeypatch.delitem(sys.modules, "deferral.web.tokens")
    monkeypatch.setitem(sys.modules, "jwt", None)
    assert 'install the "web" extra' in deferral("token", "ann", exit_code=5).stderr


def test_token_contains_principal(deferral, monkeypatch):
    assert "DEFERRAL_WEB_SECRET" in deferral("token", "ann", exit_code=5).stderr
    monkeypatch.setenv("DEFERRAL_WEB_SECRET", secret := os.urandom(24).hex())
    principal = tokens.verify_token(
        deferral("token", "ann", "--admin", "--expires", "1h").stdout.strip(), secret
    )
    assert (principal.name, principal.admin) == ("ann", True)


def test_follow_streams_log_until_task_ends(services, db, client):
    id = client.submit(SignalOperator())
    logs_process = services.start_command("tasks", "logs", id, "--follow", db=db)
    services.start_standalone(db, app=APP)
    logs_process.wait_for_output("deferring")
    client.signal(id, "go")
    assert (logs_process.wait(), logs_process.output) == (0, "deferring on try 1\nresumed\n")


def test_wait_shows_progress_on_terminal_and_sigint_does_not_cancel(services, db, client):
    services.start_standalone(db, app=APP)
    master_fd, slave_fd = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "deferral",
        "submit",
        f"{APP}:SignalOperator",
        "-a",
        "task_id=[/bold]",
        "--wait",
    ]
    environment = os.environ | {"DEFERRAL_DB": db, "TERM": "xterm"}
    # If pytest runs as a background job of a shell, the subprocess inherits an ignored SIGINT.
    restore_sigint = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command,
        cwd=REPOSITORY_ROOT,
        env=environment,
        stdout=slave_fd,
        stderr=slave_fd,
        preexec_fn=restore_sigint,
    ) as wait_process:
        os.close(slave_fd)
        output = b""
        try:
            while not re.search(rb"\[/bold\] deferred[^\r]*25%", output):
                output += os.read(master_fd, 65536)
        finally:
            wait_process.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):  # Linux raises EIO at the end of a pseudo-terminal's output
            while chunk := os.read(master_fd, 65536):
                output += chunk
    os.close(master_fd)
    assert (wait_process.returncode, b"No task was cancelled" in output, client.get(1).state) == (
        130,
        True,
        "deferred",
    )


@pytest.mark.parametrize(
    ("arguments", "excluded_module"), [(["--help"], "sqlalchemy"), (["tasks", "list"], "alembic")]
)
def test_command_does_not_import_unused_modules(services, db, arguments, excluded_module):
    import_log = services.run_command(
        *arguments, env={"DEFERRAL_DB": db, "PYTHONPROFILEIMPORTTIME": "1"}
    ).stderr
    modules = set(re.findall(r"\| +(\S+)$", import_log, re.M))
    assert "typer" in modules and not modules & {
        excluded_module,
        "rich",
        "deferral.service_host",
        "prometheus_client",
    }


def test_demo_shows_three_timeouts_and_removes_temporary_files(services, tmp_path):
    process = services.run_command("demo", env={"TMPDIR": str(tmp_path), "DEFERRAL_DB": "not a URL"})
    assert process.returncode == 0, process.stderr
    assert re.findall(r"^(\w+) +(\w+_timeout) .*(success|timed_out)", process.stdout, re.M) == [
        ("approval", "trigger_timeout", "success"),
        ("export", "execution_timeout", "timed_out"),
        ("delivery", "sensor_timeout", "timed_out"),
    ]
    # Under load, the deadline can expire before the job starts.
    assert ("on_kill: cancelled" in process.stdout) == ("started job" in process.stdout)
    assert "still running: 0" in process.stdout
    assert not any(tmp_path.iterdir()) and not any(services.directory.iterdir())


def test_web_demo_runs_tasks_until_stopped(services, tmp_path):
    demo_process = services.start_command("demo", "--web", env={"TMPDIR": str(tmp_path)})
    demo_process.wait_for_output("Ctrl-C")
    address, token = re.search(r"(http://\S+/)login\?token=(\S+)", demo_process.output).groups()
    with Client(re.search(r"--db (\S+)", demo_process.output)[1]) as client:
        demo_process.wait_until(
            lambda: all(client.counts()[state] for state in ("success", "failed", "timed_out", "deferred"))
        )
    assert "load north" in fetch_url(f"{address}api/tasks", headers={"Authorization": f"Bearer {token}"}).text
    assert demo_process.stop() == 0
    assert not any(tmp_path.iterdir())
