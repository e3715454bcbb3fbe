"""Processes share no state that an app creates at import, and steps leak no state to later steps."""

import contextvars
import decimal
import io
import locale
import logging
import os
import random
import signal
import socket
import sys
import textwrap
import threading

import pytest

from deferral import BaseOperator, Client, Engine
from deferral.triggers import PollingTrigger
from tests.processes.cluster import APP_MODULE
from tests.processes.operators import JobOperator
from tests.support.services import REPOSITORY_ROOT
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until

pytestmark = pytest.mark.slow

tenant = contextvars.ContextVar("tenant", default=None)


class SettingsMutatingOperator(BaseOperator):
    def execute(self, context):
        os.environ["TENANT"] = "a"
        del os.environ["PATH"]
        os.umask(0)
        os.chdir("/")
        decimal.getcontext().prec = 3
        tenant.set("a")
        random.seed(1)
        signal.signal(signal.SIGUSR2, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        signal.alarm(600)
        socket.setdefaulttimeout(1)
        locale.setlocale(locale.LC_ALL, "C.UTF-8")
        sys.setrecursionlimit(500)
        sys.stdout = sys.stderr = io.StringIO()
        logging.disable()
        self.log.setLevel(logging.CRITICAL)


class SettingsReadingOperator(BaseOperator):
    def execute(self, context):
        self.log.info("visible")
        os.umask(umask := os.umask(0))
        return [
            os.getpid(),
            dict(os.environ),
            umask,
            os.getcwd(),
            decimal.getcontext().prec,
            tenant.get(),
            random.random() == random.Random(1).random(),
            signal.getsignal(signal.SIGUSR2) == signal.SIG_IGN,
            len(signal.pthread_sigmask(signal.SIG_BLOCK, [])),
            signal.alarm(0),
            socket.getdefaulttimeout(),
            locale.setlocale(locale.LC_ALL),
            sys.getrecursionlimit(),
        ]


class ThreadPrintingOperator(JobOperator):
    def execute(self, context):
        def print_after_barrier():
            self.event_log.wait_for_barrier()
            print("from the thread")

        threading.Thread(target=print_after_barrier).start()


class DefaultUrlTrigger(PollingTrigger):
    async def poll(self):
        return Client().url


class DefaultClientOperator(BaseOperator):
    def execute(self, context):
        self.defer(trigger=DefaultUrlTrigger(), method_name="collect_result")

    def collect_result(self, context, event):
        return [event, Client().url]


def test_process_settings_do_not_leak_to_next_step(sqlite_cluster):
    sqlite_cluster.start_scheduler("--slots", 1, app=[APP_MODULE, __name__])

    task_before, _, task_after = (
        sqlite_cluster.wait_for_completion(sqlite_cluster.submit(cls()))
        for cls in (SettingsReadingOperator, SettingsMutatingOperator, SettingsReadingOperator)
    )

    assert task_after.result == task_before.result
    assert sqlite_cluster.logs(task_after.id) == "INFO visible\n"


def test_output_of_leaked_thread_is_written_to_log_of_its_task(sqlite_cluster, event_log):
    sqlite_cluster.start_scheduler("--slots", 1, app=[APP_MODULE, __name__])
    first_id, second_id = sqlite_cluster.submit_many(
        [ThreadPrintingOperator(event_log), JobOperator(event_log / "second")]
    )
    (event_log / "second").wait_for_event("launch")

    event_log.release_barrier()

    wait_until(lambda: sqlite_cluster.logs(first_id) == "from the thread\n")
    assert sqlite_cluster.logs(second_id) == ""


def test_default_client_uses_database_of_engine(sqlite_url, monkeypatch):
    monkeypatch.setenv("DEFERRAL_DB", "sqlite:///production.db")
    with Engine(sqlite_url) as engine:
        assert (
            engine.wait(engine.submit(DefaultClientOperator()), WAIT_TIMEOUT_SECONDS).result
            == [engine.url] * 2
        )


def test_default_client_uses_database_of_harness(harness, monkeypatch):
    monkeypatch.setenv("DEFERRAL_DB", "sqlite:///production.db")

    assert harness.wait(harness.submit(DefaultClientOperator())).result == [harness.url] * 2
    assert os.environ["DEFERRAL_DB"] == "sqlite:///production.db"


IMPORT_STATE_SOURCE = """
    import os, threading
    pid = os.getpid()
    RESOURCE
"""
REPORTING_APP_SOURCE = """
    import os
    import import_state
    from deferral import BaseOperator
    from deferral.triggers import PollingTrigger
    print("importing the app")

    def is_own_import():
        return import_state.pid == os.getpid()

    class ImportReportingTrigger(PollingTrigger):
        async def poll(self):
            return [is_own_import()]

    class ReportOperator(BaseOperator):
        def execute(self, context):
            self.defer(trigger=ImportReportingTrigger(), method_name="collect_result")
        def collect_result(self, context, event):
            return [*event, is_own_import()]
"""


@pytest.mark.parametrize(
    ("is_library", "resource", "is_own_import"),
    [
        (False, "", True),
        (True, "", False),
        (True, "connection = open(os.devnull)", True),
        (True, "threading.Thread(target=threading.Event().wait, daemon=True).start()", True),
    ],
    ids=["app module", "pure library", "library with a file", "library with a thread"],
)
def test_only_pure_libraries_are_imported_before_fork(sqlite_cluster, is_library, resource, is_own_import):
    directory = sqlite_cluster.services.directory
    # The user site directory substitutes for the environment's site-packages.
    site_directory = directory / f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
    site_directory.mkdir(parents=True)
    state_source = textwrap.dedent(IMPORT_STATE_SOURCE).replace("RESOURCE", resource)
    ((site_directory if is_library else directory) / "import_state.py").write_text(state_source)
    (directory / "reporting.py").write_text(textwrap.dedent(REPORTING_APP_SOURCE))
    environment = {"PYTHONUSERBASE": str(directory), "PYTHONPATH": f"{REPOSITORY_ROOT}:{site_directory}"}
    id = int(
        sqlite_cluster.services.run_command(
            "submit", "reporting:ReportOperator", db=sqlite_cluster.url, env=environment
        ).stdout
    )

    service = sqlite_cluster.start_standalone(app="reporting", env=environment)

    assert sqlite_cluster.wait_for_completion(id).result == [is_own_import, is_own_import]
    assert service.output.count("importing the app") == 1


VERSIONED_APP_SOURCE = """
import os, sys
from deferral import BaseOperator
if os.path.exists("outage"):
    raise ConnectionError("the app cannot connect")

class VersionOperator(BaseOperator):
    def execute(self, context):
        sys.stdout.close()  # so that the slot is replaced
        return "first"
"""


def test_new_slots_retry_after_import_error_and_run_startup_code_version(sqlite_cluster):
    directory = sqlite_cluster.services.directory
    (directory / "versioned.py").write_text(VERSIONED_APP_SOURCE)
    sqlite_cluster.set_pool("paused", 0)
    arguments = "submit", "versioned:VersionOperator", "--from", "-", "-a", "pool=paused"
    ids = sqlite_cluster.services.run_command(
        *arguments, db=sqlite_cluster.url, input="{}\n" * 5
    ).stdout.split()
    service = sqlite_cluster.start_scheduler(app="versioned")
    (directory / "versioned.py").write_text(VERSIONED_APP_SOURCE.replace("first", "second version"))
    (directory / "outage").touch()

    sqlite_cluster.set_pool("paused", 1)
    service.wait_for_output("the app cannot connect")
    (directory / "outage").unlink()

    assert [sqlite_cluster.wait_for_completion(int(id)).result for id in ids] == ["first"] * 5
