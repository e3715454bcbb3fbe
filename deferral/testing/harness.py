"""The client that runs the services in the calling thread, for tests."""

import asyncio
import contextlib
import datetime as dt
import os
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import Any, Self

import sqlalchemy as sa

from deferral.authoring import submission
from deferral.authoring.operator import BaseOperator
from deferral.authoring.schedules import ScheduledFunction
from deferral.client import Client, TaskInstance
from deferral.client.synchronous import validate_id
from deferral.model import codec, encryption, names
from deferral.model.clock import (
    SECOND,
    Duration,
    get_earliest_timestamp,
    to_datetime,
    to_microseconds,
    to_optional_microseconds,
    to_timestamp,
)
from deferral.model.errors import Conflict, DatabaseUnavailable, InvalidArgument, SetupError
from deferral.model.states import FINAL_STATES, State
from deferral.model.transitions import deferrals, tries
from deferral.scheduler.callback_runner import CallbackRunner
from deferral.scheduler.schedule_runner import ScheduleRunner
from deferral.scheduler.scheduler import Scheduler
from deferral.service.lease import ServiceStatus
from deferral.service.loop import ServiceLoop
from deferral.service.service import SCHEDULER_ROLE, TRIGGERER_ROLE, Service
from deferral.service.sweeper import Sweeper
from deferral.store import callback_urls, migrate, submit
from deferral.store.database import Database
from deferral.store.key_check import check_encryption_key
from deferral.store.transaction import Transaction
from deferral.testing.executor import InProcessExecutor
from deferral.testing.fake_clock import freeze_clock
from deferral.testing.runners import InProcessRunners
from triggerer.triggerer import Triggerer

_URL_VARIABLE = "DEFERRAL_DB"
# More iterations than this at one timestamp, plus two for each task, indicate an infinite loop.
_MAX_ITERATION_COUNT = 2000
_DEFAULT_WAIT_TIMEOUT = 30 * 86_400 * SECOND

_open_harnesses: list[Harness] = []


class Harness(Client):
    """A `Client` that runs the real scheduler, triggerer and store in this thread, on a frozen clock.

    By default it has a temporary SQLite file, and its clock starts at the current time, in whole seconds.
    """

    def __init__(
        self, url: str | sa.URL | None = None, *, start: dt.datetime | None = None, slots: int = 32
    ) -> None:
        self._requested_url, self._slot_count = url, slots
        self._start_date = None if start is None else to_datetime(to_timestamp(start, "start"))
        self._exit_stack = contextlib.ExitStack()

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as exit_stack:
            if not (url := self._requested_url):
                url = f"sqlite:///{exit_stack.enter_context(tempfile.TemporaryDirectory())}/harness.db"
            self._set_database(Database(url, use_host_clock=True))
            exit_stack.callback(super().close)
            migrate.create_if_empty(self._database)
            check_encryption_key(self._database)
            start = self._start_date or dt.datetime.now(dt.UTC).replace(microsecond=0)
            self._frozen_time = exit_stack.enter_context(freeze_clock(start))
            names.open_harnesses.add(self)
            exit_stack.callback(names.open_harnesses.discard, self)
            _open_harnesses.append(self)
            exit_stack.callback(_open_harnesses.remove, self)
            service = Service(self._database, SCHEDULER_ROLE, None)
            self._executor = InProcessExecutor(service, self._slot_count, self)
            self._timer_sweeper = Sweeper(service, owns_timers=True)
            self._schedule_definitions: dict[str, str] = {}
            self._schedule_runner = ScheduleRunner(service, lambda: self._schedule_definitions)
            callback_runner = CallbackRunner(self._executor)
            callback_runner.register_listeners()
            components = [
                self._timer_sweeper,
                self._executor,
                Scheduler(self._executor),
                callback_runner,
                self._schedule_runner,
            ]
            self._scheduler = ServiceLoop(components, is_debounced=False)
            exit_stack.callback(self._scheduler.close)
            self._start_triggerer()
            exit_stack.callback(self._stop_triggerer)
            self._exit_stack = exit_stack.pop_all()
        return self

    def close(self) -> None:
        self._exit_stack.close()

    def __getattr__(self, name: str) -> Any:
        if name in ("_database", "_scheduler", "_triggerer", "_executor", "_schedule_definitions"):
            raise SetupError("open the Harness first: `with Harness() as harness:`")
        raise AttributeError(f"'Harness' object has no attribute {name!r}")

    @property
    def now(self) -> dt.datetime:
        return to_datetime(self._database.clock.get_timestamp())

    def run(self) -> None:
        """Run all work that is due at the current time. It does not wait for a trigger's network I/O."""
        iteration_count, max_iteration_count = 0, _MAX_ITERATION_COUNT
        while self.tick_triggerer() | self.tick_scheduler():
            iteration_count += 1
            if iteration_count == _MAX_ITERATION_COUNT:
                max_iteration_count += 2 * sum(self.counts().values())
            if iteration_count > max_iteration_count:
                raise RuntimeError(
                    f"tasks are still changing state after {max_iteration_count} iterations at one "
                    "timestamp; a task may be deferring with no delay, such as a sensor whose "
                    "poke_interval is 0"
                )

    def advance(self, duration: Duration, *, run: bool = True) -> None:
        """Advance the clock by `duration`. With `run`, stop at each due time to run its work."""
        deadline = self._database.clock.get_timestamp() + to_microseconds(duration, "duration")
        if run:
            self.run()
            while self._run_next_due_work(deadline):
                pass
        self._move_clock(deadline)
        if run:
            self.run()

    def _move_clock(self, timestamp: int) -> None:
        if _open_harnesses[-1] is not self:
            raise SetupError("a Harness that was opened after this one holds the clock; close that first")
        self._frozen_time.move_to(to_datetime(timestamp))
        if self._database.clock.get_timestamp() != timestamp:
            raise SetupError(
                "a freeze_time inside this Harness holds the clock; use Harness(start=...) instead"
            )

    def _run_next_due_work(self, deadline: int | None) -> bool:
        stored_due_at = get_earliest_timestamp(
            self._deadline_sweeper.next_due_at, self._timer_sweeper.next_due_at
        )
        stored_due_at = get_earliest_timestamp(stored_due_at, self._schedule_runner.next_due_at)
        due_at = get_earliest_timestamp(stored_due_at, self._runners.wake_at)
        if due_at is None or (deadline is not None and due_at > deadline):
            return False
        self._move_clock(max(due_at, self._database.clock.get_timestamp()))
        if due_at != stored_due_at:
            # Most wake-ups of a polling trigger yield no event, so they skip the services' iteration.
            with self._enter_user_code():
                self._runners.read_events()
            if not self._trigger_outbox:
                return True
        self.run()
        return True

    def wait(self, id: int, timeout: Duration | None = None) -> TaskInstance:
        """Advance the clock until the task is final: for at most `timeout`, by default 30 days."""
        timeout_duration = to_optional_microseconds(timeout, "timeout")
        deadline = self._database.clock.get_timestamp() + (
            _DEFAULT_WAIT_TIMEOUT if timeout_duration is None else timeout_duration
        )
        self.run()
        while not (task := self.get(id)).state.is_final:
            if not self._run_next_due_work(deadline):
                if timeout_duration is not None:
                    self._move_clock(deadline)
                raise TimeoutError(
                    f"task {id} is still {task.state}, and no work due before the timeout ends it"
                )
        return task

    def _sleep(self, seconds: float) -> None:
        self.advance(seconds)

    def tick_scheduler(self) -> bool:
        """Claim the ready steps, run them and store their outcomes. Return whether there was any work."""
        with self._enter_user_code():
            has_work = _run_iteration(self._scheduler)
            flush_outbox = partial(self._scheduler.run_transaction, should_claim=False)
            if self._executor.run_steps(flush_outbox):
                flush_outbox()
        return has_work

    def tick_triggerer(self) -> bool:
        """Run the triggers, store their events and expire waits. Return whether there was any work."""
        with self._enter_user_code():
            self._runners.read_events()
            has_work = _run_iteration(self._triggerer)
            self._runners.read_events()
            if self._trigger_outbox:
                self._triggerer.run_transaction(should_claim=False)
                return True
        return has_work

    def add_schedule(self, function: ScheduledFunction[Any]) -> None:
        """Start the runs of a `@schedule` function as the clock advances. No other schedule runs."""
        if not isinstance(function, ScheduledFunction):
            raise InvalidArgument(f"add_schedule takes a function with @schedule, not {function!r:.80}")
        self._schedule_definitions[function.name] = function.definition.dumps()
        function.register()
        self._schedule_runner.register_schedules()
        self._executor.service.lease.renew(self._executor.update_status(ServiceStatus()))

    def fire(self, id: int, payload: Any = None) -> None:
        """End the task's wait as if its trigger had yielded `payload` now. The resume needs a `run()`."""
        id, event = validate_id(id), encryption.dump_value(payload, "the payload")

        def fire_trigger(transaction: Transaction) -> None:
            task = transaction.lock_task(id)
            if not task.has_wait:
                raise Conflict(f"task {id} is {task.state}, not deferred; call run() first")
            deferrals.fire_trigger(task, event, transaction.now, transaction.now)

        self._database.run_transaction(fire_trigger)

    def call_callback_url(self, url: str, payload: Any = None) -> str:
        """Do what a POST to a URL from `create_callback_url`, or its "/heartbeat", does."""
        token_text, _, suffix = url.rpartition("/callbacks/")[2].partition("/")
        token = callback_urls.verify_token(self._database, token_text)
        if suffix == "heartbeat":
            callback_urls.record_heartbeat(self._database, token)
            return "recorded"
        return callback_urls.resume_wait(self._database, token, encryption.dump_value(payload, "the payload"))

    def stub_task(self, task_id: str, result: Any = None, *, state: State | str = State.SUCCESS) -> int:
        """Store a task that has already ended with `result`, and return its id for `submit(upstream=)`."""
        if state not in FINAL_STATES:
            raise InvalidArgument(f"state must be one of {', '.join(sorted(FINAL_STATES))}, not {state!r}")
        new_tasks = submission.build_new_tasks([BaseOperator(task_id=task_id)])
        stored_result = encryption.dump_value(result, "the result", codec.MAX_RESULT_SIZE)

        def insert_final_task(transaction: Transaction) -> int:
            task = transaction.tasks[submit.insert_tasks(transaction, new_tasks, None)[0]]
            transaction.flush()  # an insert has no result
            task.result = stored_result
            tries.finalize_task(task, state, transaction.now, "stubbed")
            return task.id

        return self._database.run_transaction(insert_final_task)

    def crash_at_checkpoint(self, id: int) -> None:
        """Simulate a crash of the task's process just after its next checkpoint has been committed."""
        self._executor.crash_task_ids.add(self.get(id).id)

    def restart_triggerer(self) -> None:
        """Stop the triggerer and start another, as a deploy does: each trigger is cleaned up and rebuilt."""
        self._stop_triggerer()
        self._start_triggerer()

    @contextlib.contextmanager
    def _enter_user_code(self) -> Iterator[None]:
        """Hide the event loop of an `async def` test, and make this database the default of `Client()`."""
        outer_loop, outer_url = asyncio._get_running_loop(), os.environ.get(_URL_VARIABLE)
        outer_task = outer_loop and asyncio.current_task()
        if outer_task:  # the current task is per thread, and no other task can run while it is set
            asyncio._leave_task(outer_task.get_loop(), outer_task)
        asyncio._set_running_loop(None)
        os.environ[_URL_VARIABLE] = self.url
        try:
            yield
        finally:
            asyncio._set_running_loop(outer_loop)
            if outer_task:
                asyncio._enter_task(outer_task.get_loop(), outer_task)
            os.environ.pop(_URL_VARIABLE, None)
            if outer_url is not None:
                os.environ[_URL_VARIABLE] = outer_url

    def _start_triggerer(self) -> None:
        service = Service(self._database, TRIGGERER_ROLE, None)
        self._trigger_outbox = service.outbox
        self._runners = InProcessRunners(service.outbox, self._executor)
        triggerer = Triggerer(service, self._runners, 2**31 - 1)
        # It owns the timers too, so that a test can fire one with `tick_triggerer` alone.
        self._deadline_sweeper = Sweeper(service, owns_timers=True, deadline_owner=triggerer)
        self._triggerer = ServiceLoop([self._deadline_sweeper, triggerer], is_debounced=False)

    def _stop_triggerer(self) -> None:
        with self._enter_user_code():
            self._runners.close()
        if self._trigger_outbox:
            self._triggerer.run_transaction(should_claim=False)
        self._triggerer.close()


def _run_iteration(loop: ServiceLoop) -> bool:
    loop.invalidate_cache()
    has_work, (service,) = loop.run_once(), loop.services
    if service.is_disconnected:
        raise DatabaseUnavailable(f"the database {service.database.masked_url} is unavailable")
    return has_work
