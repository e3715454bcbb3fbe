"""The real client, schedulers, triggerers and store, with fake slots, runners and clock."""

import contextlib
import datetime as dt
from functools import partial
from unittest import mock

import sqlalchemy as sa

from deferral import BaseOperator, BaseSensorOperator, Client
from deferral.model.clock import SECOND, Clock, read_monotonic_clock, to_timestamp
from deferral.model.outcomes import Deferral, KillAttempt, Outcome
from deferral.model.task import Task
from deferral.scheduler.slot_executor import SlotExecutor
from deferral.service.lease import ServiceStatus
from deferral.service.loop import ServiceLoop
from deferral.service.outbox import NEVER
from deferral.service.service import SCHEDULER_ROLE, TRIGGERER_ROLE, Service
from deferral.service_host import build_components
from deferral.store import schema
from deferral.store.backends.base import CommitOutcomeUnknown
from deferral.store.database import Database
from deferral.store.transaction import SELECT_TASKS
from deferral.worker import protocol
from deferral.worker.protocol import StopRequest
from triggerer.protocol import TriggerFired
from triggerer.triggerer import Triggerer

LEASE_SECONDS = 600
TRIGGER_NAME = "tests.Trigger"


class NoOpOperator(BaseOperator):
    def execute(self, context):
        """Called only by real slots: the fake slots run no operator code."""


class NoOpSensor(BaseSensorOperator):
    pass


_STORED_NAMES = frozenset({NoOpOperator.stored_name, NoOpSensor.stored_name, TRIGGER_NAME})


class _FakeClock(Clock):
    timestamp = to_timestamp(dt.datetime(2030, 1, 1, tzinfo=dt.UTC), "timestamp")

    def get_timestamp(self):
        return self.timestamp


class _FakeSlot:
    """Records the responses and stop requests that the scheduler sends to a step."""

    pid = None

    def __init__(self):
        self.responses, self.stop_reasons = [], []

    def send_response(self, response):
        self.responses.append(response.value)

    def send_control_message(self, step, message):
        if isinstance(message, StopRequest):
            self.stop_reasons.append(message.reason)

    def kill_step(self, step):
        self.stop_reasons.append("killed")


class _FakeExecutor(SlotExecutor):
    """Assigns fake slots, so the test must send each step's reports."""

    classes = _STORED_NAMES

    @property
    def listener_timeouts(self):
        return {}

    def __init__(self, service, slot_count, started_claims):
        super().__init__(service, slot_count)
        self._started_claims = started_claims

    def assign_slots(self, new_steps):
        for step in new_steps:
            step.slot = _FakeSlot()
        self._started_claims += new_steps

    def run_timers(self):
        """Disabled, because these timers use the monotonic clock instead of the fake clock."""


class SimulatedLoop:
    """A real `ServiceLoop` whose behaviour depends only on the simulation's clock."""

    def __init__(self, database, slot_count=None, trigger_capacity=None):
        self.database, self._started_claims = database, []
        executor = self._triggerer = None
        if slot_count is not None:
            executor = _FakeExecutor(
                Service(database, SCHEDULER_ROLE, LEASE_SECONDS), slot_count, self._started_claims
            )
        if trigger_capacity is not None:
            runners = mock.Mock(
                classes=_STORED_NAMES, next_timer_at=NEVER, start_triggers=self._started_claims.extend
            )
            self._triggerer = Triggerer(
                Service(database, TRIGGERER_ROLE, LEASE_SECONDS), runners, trigger_capacity
            )
        self.components = build_components(executor, self._triggerer)
        self.loop = ServiceLoop(self.components, is_debounced=False)
        self.outbox = self.loop.services[-1].outbox
        self._heartbeat_timestamp = None
        for service in self.loop.services:
            service.lease.renew(ServiceStatus(slot_count or trigger_capacity, 0, _STORED_NAMES))

    def run_once(self):
        """Run one iteration, with a heartbeat if the clock has advanced, and return the new claims."""
        now = self.database.clock.get_timestamp()
        for service in self.loop.services:
            if now != self._heartbeat_timestamp:
                service.lease.next_heartbeat_at = 0
            service.lease._renewed_at = read_monotonic_clock()  # otherwise a slow test is detected as a stall
        self._heartbeat_timestamp = now
        if self._triggerer is not None:
            self._triggerer._recount_at = 0
        self.loop.invalidate_cache()
        self.loop.run_once()
        claims = self._started_claims.copy()
        self._started_claims.clear()
        return claims

    def flush_outboxes(self):
        """Commit the outboxes, without reconciling claims or claiming tasks."""
        self.loop.run_transaction(should_claim=False)


class Simulation(Client):
    """A client that creates services. Each has its own connections, like a separate process."""

    def __init__(self, url):
        self._clock, self._databases, self._idle_databases = _FakeClock(), [], []
        self._set_database(self.create_database(url))

    def create_database(self, url=None):
        database = Database(url or self.url, use_host_clock=True)
        database.clock = self._clock
        self._databases.append(database)
        return database

    def create_scheduler(self, slot_count=4):
        return SimulatedLoop(self._acquire_database(), slot_count=slot_count)

    def create_triggerer(self, capacity=10_000):
        return SimulatedLoop(self._acquire_database(), trigger_capacity=capacity)

    def create_standalone(self, slot_count=4, capacity=10_000):
        return SimulatedLoop(self._acquire_database(), slot_count, capacity)

    def _acquire_database(self):
        return self._idle_databases.pop() if self._idle_databases else self.create_database()

    def reset_store(self):
        """Delete all rows, and release the services' connections for reuse by new services."""
        for table in schema.metadata.tables.keys() - {schema.COUNTER.name}:
            self.execute_sql(f"DELETE FROM {table}")
        self._idle_databases = self._databases[1:]
        for database in self._idle_databases:
            database.observers = []

    @property
    def now(self):
        return self._clock.get_timestamp()

    def get_timestamp_after(self, seconds):
        return None if seconds is None else self.now + round(seconds * SECOND)

    def advance_clock(self, seconds):
        self._clock.timestamp = self.get_timestamp_after(seconds)

    def execute_sql(self, statement, **parameters):
        return self._database.run_query(
            lambda connection: connection.fetch_all(sa.text(statement), **parameters)
        )

    def read_rows(self):
        rows = self._database.run_query(lambda connection: connection.fetch_all(SELECT_TASKS.order_by("id")))
        return {row[0]: Task(*row) for row in rows}

    def update_row(self, id, transition):
        self._database.run_transaction(lambda transaction: transition(transaction.lock_task(id), self.now))

    def get_state_history(self, id):
        return [entry.state for entry in self.history(id)]

    def defer_step(self, step, *, timeout=None, attributes=None, **event_source):
        """Report that `step` deferred on a `timer`, on a `signal` or, by default, on a trigger."""
        step.handle_report(
            protocol.StepDeferred(self._build_deferral("resume", timeout, event_source), attributes)
        )

    def defer_kill(self, step, outcome, *, timeout=None, attributes=None, **event_source):
        """Report that `on_kill` deferred. The keyword arguments are those of `defer_step`."""
        attempt = KillAttempt(deferral=self._build_deferral("resume_kill", timeout, event_source))
        step.handle_report(protocol.StopPending(outcome, attempt, attributes))

    def _build_deferral(self, method, timeout, event_source):
        timeout_at = self.get_timestamp_after(timeout)
        event_source = event_source or {"trigger_arguments": "{}"}
        return Deferral(
            self.now, method, None, timeout_at, None, TRIGGER_NAME, timeout_at=timeout_at, **event_source
        )

    def close(self):
        super().close()
        for database in self._databases:
            database.close()


def finish_step(step, state="success", *, kill_error=None, cleanup_error=None, **outcome_fields):
    step.handle_report(protocol.StepCompleted(Outcome(state, **outcome_fields), kill_error, cleanup_error))


def check_step_deadline(step):
    """Replace the disabled timer. A step that has sent a heartbeat needs two iterations of the loop."""
    for _ in range(2):
        step.deadline_monitor.run_check(step)


def fail_kill(step, outcome, attributes):
    """Report that `on_kill` raised a transient error."""
    step.handle_report(protocol.StopPending(outcome, KillAttempt("ConnectionError: 503"), attributes))


def fire_trigger(triggerer, claim, fired_at, payload=None):
    claim.handle_report(TriggerFired(claim.key, fired_at, payload), triggerer.outbox)


@contextlib.contextmanager
def intercept_calls(database, method_name, interceptor):
    """Redirect a connection method to `interceptor`, whose first argument is the original method."""
    wrap_connection = database.backend.wrap_connection

    def wrap_with_interceptor(pooled_connection):
        connection = wrap_connection(pooled_connection)
        setattr(connection, method_name, partial(interceptor, getattr(connection, method_name)))
        return connection

    with mock.patch.object(database.backend, "wrap_connection", wrap_with_interceptor):
        yield


def has_task_update(writes):
    return any(statement.operation == "update" and statement.table is schema.TASK for statement in writes)


@contextlib.contextmanager
def drop_commit_response(database, *, is_committed):
    """Raise `CommitOutcomeUnknown` for the next task update, after committing it if `is_committed`."""
    is_dropped = False

    def commit_without_response(commit):
        nonlocal is_dropped
        if is_dropped or not any(has_task_update(call.args[1]) for call in spy.call_args_list):
            return commit()
        is_dropped = True
        if is_committed:
            commit()
        raise CommitOutcomeUnknown from database.backend.driver_error("the connection was lost")

    with (
        mock.patch.object(database.backend, "write_rows", wraps=database.backend.write_rows) as spy,
        intercept_calls(database, "commit", commit_without_response),
    ):
        yield
