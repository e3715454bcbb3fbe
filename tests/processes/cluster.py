"""A client that also starts services on its database."""

import contextlib
import signal
import time
from datetime import UTC, datetime

import psutil
import sqlalchemy as sa

from deferral import Client
from tests.support.processes import is_alive
from tests.support.waiting import WAIT_TIMEOUT_SECONDS, wait_until

APP_MODULE = "tests.processes.app"

# The short lease is for tests in which it must expire, the long one for tests in which it must not.
SHORT_LEASE_OPTIONS = ("--lease", 2)
LONG_LEASE_OPTIONS = ("--lease", 3600)


class Cluster(Client):
    """The `start_*` methods return after the service's first heartbeat. `db` overrides its database URL."""

    def __init__(self, url, services):
        super().__init__(url)
        self.services = services
        self.sql_engine = sa.create_engine(url, poolclass=sa.NullPool)

    def start_scheduler(self, *options, db=None, app=APP_MODULE, env=None):
        return self.wait_until_ready(
            self.services.start_scheduler(db or self.url, *options, app=app, env=env)
        )

    def start_triggerer(self, *options, db=None, app=APP_MODULE, env=None):
        return self.wait_until_ready(
            self.services.start_triggerer(db or self.url, *options, app=app, env=env)
        )

    def start_standalone(self, *options, db=None, app=APP_MODULE, env=None):
        return self.wait_until_ready(
            self.services.start_standalone(db or self.url, *options, app=app, env=env)
        )

    def wait_until_ready(self, process):
        process.wait_until(lambda: self.get_last_heartbeat(process))
        return process

    def get_last_heartbeat(self, process):
        """Return the timestamp of the last lease renewal of `process`, or None if it has no lease."""
        statement = "SELECT max(heartbeat_at) FROM deferral_process WHERE name LIKE :name"
        return self.execute_sql(statement, name=f"%:{process.pid}")[0][0]

    def wait_for_heartbeats(self, process, count=2):
        """Wait for `count` heartbeats. Two guarantee that `process` has checked for expired leases."""
        for _ in range(count):
            previous_heartbeat = self.get_last_heartbeat(process)
            process.wait_until(
                lambda previous_heartbeat=previous_heartbeat: (
                    self.get_last_heartbeat(process) not in (previous_heartbeat, None)
                )
            )

    @contextlib.contextmanager
    def suspend_process(self, process):
        """Suspend the main process while holding SQLite's write lock, so that it cannot be the holder."""
        with self.sql_engine.begin() as connection:
            connection.exec_driver_sql("UPDATE deferral_counter SET value = value WHERE name = 'pruned'")
            process.send_signal(signal.SIGSTOP)
            wait_until(lambda: psutil.Process(process.pid).status() == psutil.STATUS_STOPPED)
        yield
        process.send_signal(signal.SIGCONT)

    def execute_sql(self, statement, **parameters):
        with self.sql_engine.begin() as connection:
            result = connection.execute(sa.text(statement), parameters)
            return result.all() if result.returns_rows else None

    def wait_for_state(self, id, state):
        wait_until(lambda: self.get(id).state == state, description=f"task {id} to reach state {state}")
        return self.get(id)

    def wait_for_completion(self, id):
        return self.wait(id, WAIT_TIMEOUT_SECONDS)

    def get_transitions(self, id):
        """Return the history entries, formatted as "STATE" or "STATE REASON"."""
        return [f"{entry.state} {entry.reason or ''}".strip() for entry in self.history(id)]

    def get_timeout_entry(self, id):
        """Return the history entry that records the timeout of the task's deferral."""
        (entry,) = (
            entry
            for entry in self.history(id)
            if (entry.state, entry.next_method) == ("scheduled", "__timeout__")
        )
        assert entry.at >= entry.deadline
        return entry


def wait_for_exit(pids):
    wait_until(lambda: not any(map(is_alive, pids)), description=f"processes {pids} to exit")


def get_descendant_pids(process):
    return [child.pid for child in process.list_descendants()]


def sleep_until(wake_at):
    """Sleep until the datetime `wake_at`, for tests of behaviour after a deadline."""
    time.sleep(max(0, (wake_at - datetime.now(UTC)).total_seconds()))
