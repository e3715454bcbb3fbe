"""The synchronous client."""

import contextlib
import datetime as dt
import math
import operator
import threading
import time
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Self

import sqlalchemy as sa

from deferral.authoring import submission
from deferral.authoring.operator import BaseOperator, validate_integer, validate_optional_integer
from deferral.authoring.tracing import trace_submit
from deferral.client.records import HistoryEntry, LogLine, Pool, Run, Schedule, Signal
from deferral.client.schedules import list_schedules, set_paused
from deferral.client.waiters import WaiterRegistry
from deferral.model import encryption
from deferral.model.clock import (
    SECOND,
    Duration,
    add_duration,
    read_monotonic_clock,
    to_datetime,
    to_microseconds,
    to_optional_microseconds,
    to_timestamp,
)
from deferral.model.errors import DatabaseUnavailable, InvalidArgument, TaskNotFound
from deferral.model.names import validate_name, validate_optional_name
from deferral.model.new_task import NewRun, NewTask
from deferral.model.states import State
from deferral.model.task import Task
from deferral.model.task_instance import TaskInstance
from deferral.store import (
    cancel,
    deadlines,
    logs,
    queries,
    run_cancel,
    runs,
    schedules,
    signals,
    staging,
    submit,
    subscriptions,
)
from deferral.store.backends.base import Connection
from deferral.store.database import Database
from deferral.store.external import write_within
from deferral.store.run_check import SubmitResult
from deferral.store.transaction import Transaction

_MAX_SLEEP_SECONDS = 3600
_RUN_POLL_SECONDS = 0.1


class Client:
    """Submits, reads and stops tasks, using only the database. It is thread-safe and fork-safe.

    `url` is a SQLAlchemy URL: by default $DEFERRAL_DB, else sqlite:///deferral.db.
    """

    def __init__(self, url: str | sa.URL | None = None) -> None:
        self._set_database(Database(url))

    def _set_database(self, database: Database) -> None:
        self._database = database
        self._waiters = WaiterRegistry(database)
        self.url = database.url
        # Closes a client that is garbage-collected. At exit, daemon threads and sockets need no cleanup.
        weakref.finalize(self, _close_resources, self._waiters, database).atexit = False

    def submit(
        self,
        op: BaseOperator,
        *,
        upstream: Iterable[int] | int = (),
        key: str | None = None,
        start_at: dt.datetime | None = None,
        owner: str | None = None,
        tab_id: str | None = None,
        connection: Any = None,
    ) -> int:
        """Store a task and return its id, or the id of the active task that already has `key`.

        With `connection`, from SQLAlchemy, Django or psycopg, it is part of that transaction.
        """
        new_task, *argument_tasks = submission.build_new_tasks([op])
        if argument_tasks and key is not None:
            raise InvalidArgument("key cannot cover the tasks in the arguments; use submit_many(run=)")
        upstream_ids = upstream if isinstance(upstream, Iterable) else [upstream]
        new_task = new_task._replace(
            upstream_ids={validate_id(id) for id in upstream_ids},
            key=validate_optional_name(key, "key"),
            start_at=None if start_at is None else to_timestamp(start_at, "start_at"),
        )
        if tab_id is not None and owner is None:
            raise InvalidArgument("tab_id identifies a browser tab of an owner, so it needs an owner")
        tab_id = validate_optional_name(tab_id, "tab_id")
        result = self._submit_tasks([new_task, *argument_tasks], None, owner, tab_id, connection)
        submission.mark_submitted([op])
        return result.ids[0]

    def submit_many(
        self,
        ops: Iterable[BaseOperator],
        *,
        run: str | None = None,
        timeout: Duration | None = None,
        warn_after: Duration | None = None,
        params: Mapping[str, Any] | None = None,
        logical_date: dt.datetime | None = None,
        owner: str | None = None,
        connection: Any = None,
    ) -> list[int]:
        """Atomically store tasks and their `>>` dependencies.

        If `run` exists, return its ids, or raise `Conflict` if its classes, labels or dependencies differ.
        `timeout`, `warn_after`, `params` and `logical_date` belong to the run.
        """
        operators = list(ops) if isinstance(ops, Iterable) else ops
        new_tasks = submission.build_new_tasks(operators)
        new_run = submission.build_new_run(run, timeout, warn_after, params, logical_date)
        result = self._submit_tasks(new_tasks, new_run, owner, None, connection)
        if result.has_unused_arguments:
            warnings.warn(
                f'the run "{run}" already exists, so the different arguments of this submit were not used',
                stacklevel=2,
            )
        submission.mark_submitted(operators)
        return result.ids[: len(operators)]

    def _submit_tasks(
        self,
        new_tasks: list[NewTask],
        run: NewRun | None,
        owner: str | None,
        tab_id: str | None,
        connection: Any,
    ) -> SubmitResult:
        principal = validate_optional_name(owner, "owner")
        with trace_submit(new_tasks, run) as traced_tasks:
            if connection is None and staging.needs_staging(self._database, traced_tasks):
                return staging.submit_in_chunks(self._database, traced_tasks, run, principal)

            def submit_tasks(transaction: Transaction) -> SubmitResult:
                return submit.submit_tasks(transaction, traced_tasks, run, principal, tab_id)

            if connection is None:
                return self._database.run_transaction(submit_tasks)
            return write_within(self._database, connection, submit_tasks)

    def get(self, id: int) -> TaskInstance:
        id = validate_id(id)
        try:
            task = self._database.run_query(lambda connection: queries.get_task(connection, id))
        except TaskNotFound:
            task = self._read_after_staging(lambda connection: queries.get_task(connection, id))
        return TaskInstance.from_task(task)

    def _read_after_staging[T](self, query: Callable[[Connection], T]) -> T:
        """Run `query` when no staged submit is partially applied."""
        staging.apply_all_chunks(self._database)
        result = self._database.run_query(query)
        return self._database.run_query(query) if staging.apply_all_chunks(self._database) else result

    def wait(self, id: int, timeout: Duration | None = None) -> TaskInstance:
        """Return the task once it is final, or raise `TimeoutError`. It tolerates a database outage."""
        waiter = TaskWaiter(self, id, timeout)
        wakeup_event = threading.Event()
        with waiter.register_callback(wakeup_event.set):
            while (task := waiter.poll_task()) is None:
                wakeup_event.wait(waiter.get_sleep_seconds())
                wakeup_event.clear()
        return task

    def tasks(
        self,
        state: State | str | None = None,
        run: str | None = None,
        *,
        task_id: str | None = None,
        queue: str | None = None,
        pool: str | None = None,
        key: str | None = None,
        owner: str | None = None,
        parent_id: int | None = None,
        overdue: bool | None = None,
        since: dt.datetime | None = None,
        cleanup_incomplete: bool | None = None,
        after: int | None = None,
        before: int | None = None,
        limit: int | None = None,
        newest_first: bool = False,
    ) -> list[TaskInstance]:
        """Return the tasks that match every filter, in id order. `after` and `before` are ids, for paging."""
        names = {"run": run, "task_id": task_id, "queue": queue, "pool": pool, "key": key, "owner": owner}
        filters: dict[str, Any] = {name: validate_optional_name(value, name) for name, value in names.items()}
        filters["state"] = None if state is None else _parse_state(state).value
        filters["cleanup_incomplete"] = None if cleanup_incomplete is None else bool(cleanup_incomplete)
        filters["since"] = None if since is None else to_timestamp(since, "since")
        filters["overdue"] = None if overdue is None else bool(overdue)
        for name, id in (("after", after), ("before", before), ("parent_id", parent_id)):
            if id is not None:
                filters[name] = validate_id(id)
        limit = validate_optional_integer(limit, "limit", 0)
        tasks = self._read_after_staging(
            lambda connection: queries.list_tasks(connection, filters, limit, newest_first)
        )
        return [TaskInstance.from_task(task) for task in tasks]

    def counts(self, run: str | None = None, *, owner: str | None = None) -> dict[State, int]:
        """Return the number of tasks in each state, including states with no tasks."""
        filters = validate_optional_name(run, "run"), validate_optional_name(owner, "owner")
        counts = self._read_after_staging(lambda connection: queries.count_tasks(connection, *filters))
        return {state: counts.get(state, 0) for state in State}

    def history(self, id: int) -> list[HistoryEntry]:
        id = validate_id(id)
        rows = self._database.run_query(lambda connection: queries.get_history(connection, id))
        if not rows:
            self.get(id)  # raises TaskNotFound for an unknown id
        return [
            HistoryEntry(
                to_datetime(at), State(state), try_number, method, reason, actor, to_datetime(deadline)
            )
            for _, at, state, try_number, method, reason, actor, deadline in rows
        ]

    def logs(self, id: int, try_number: int | None = None) -> str:
        """Return the output of steps, hooks and triggers in time order, by default for every try."""
        lines = sorted(self.log_lines(id, try_number), key=lambda line: (line.try_number, line.at))
        return "".join(f"{line.text}\n" for line in lines)

    def log_lines(
        self, id: int, try_number: int | None = None, *, after: int = 0, limit: int | None = None
    ) -> list[LogLine]:
        """Return log lines in storage order. To follow the log, pass the id of the last line as `after`."""
        id, after = validate_id(id), validate_id(after)
        try_number = validate_optional_integer(try_number, "try_number", 1)
        limit = validate_optional_integer(limit, "limit", 0)
        lines = self._database.run_query(
            lambda connection: logs.read_lines(connection, id, try_number, after, limit)
        )
        if not lines and not after:
            self.get(id)
        return [LogLine(line.id, line.try_number, to_datetime(line.at), line.text) for line in lines]

    def upstream(self, id: int) -> list[int]:
        id = self.get(id).id
        return self._database.run_query(lambda connection: queries.get_upstream_ids(connection, id))

    def downstream(self, id: int) -> list[int]:
        id = self.get(id).id
        return self._database.run_query(lambda connection: queries.get_downstream_ids(connection, id))

    def subscribers(self, id: int) -> list[str]:
        id = self.get(id).id
        return self._database.run_query(lambda connection: subscriptions.list_principals(connection, id))

    def cancel(self, id: int, owner: str | None = None, *, force: bool = False) -> TaskInstance:
        """Stop a task permanently, and return its updated snapshot. Idempotent without `force`.

        With `owner`, it only unsubscribes that owner while the task has other subscribers.
        With `force`, an `on_kill` that fails or defers is not attempted again. A second such call ends
        a task whose hooks have not started, without running them.
        """
        id, owner = validate_id(id), validate_optional_name(owner, "owner")
        return self._update_task(lambda transaction: cancel.cancel_task(transaction, id, owner, force=force))

    def _update_task(self, change: Callable[[Transaction], Task]) -> TaskInstance:
        return TaskInstance.from_task(self._database.run_transaction(change))

    def cancel_run(self, name: str, *, force: bool = False) -> list[int]:
        """Cancel the active tasks of a run, and return their ids.

        If any task of the run has started, its `all_done` tasks still run, unless `force` is true.
        """
        return run_cancel.cancel_run(self._database, validate_name(name, "run"), force=force)

    def extend_deadline(self, id: int, by: Duration, *, reason: str | None = None) -> TaskInstance:
        """Postpone the task's nearest deadline, or that of `reason`. If one has passed, raise `Conflict`."""
        id, duration, reason = (
            validate_id(id),
            to_microseconds(by, "by"),
            validate_optional_name(reason, "reason"),
        )
        get_timestamp = self._database.clock.get_timestamp
        return self._update_task(
            lambda transaction: deadlines.extend_deadline(transaction, id, duration, reason, get_timestamp)
        )

    def record_heartbeat(self, id: int) -> None:
        """Restart the `heartbeat_timeout` of the task's current try. If it has none, it is a `Conflict`."""
        id = validate_id(id)
        self._database.run_transaction(lambda transaction: deadlines.record_heartbeat(transaction, id))

    def mark(self, id: int, state: State | str) -> TaskInstance:
        """End a task as `success` or `skipped`. One that is active is first stopped, as by a cancel."""
        id, state = validate_id(id), _parse_state(state)
        if state not in (State.SUCCESS, State.SKIPPED):
            raise InvalidArgument(f'state must be "success" or "skipped", not "{state}"')
        return self._update_task(lambda transaction: cancel.mark_task(transaction, id, State(state)))

    def retry_cleanup(self, id: int) -> TaskInstance:
        """Run the hooks of a task that ended with `cleanup_incomplete` again. Then `wait` for it."""
        id = validate_id(id)
        return self._update_task(lambda transaction: cancel.retry_cleanup(transaction, id))

    def clear(self, id: int, downstream: bool = False, try_number: int | None = None) -> TaskInstance:
        """Stop the current try, if any, and begin a new one. With `try_number` it is idempotent."""
        id = validate_id(id)
        try_number = validate_optional_integer(try_number, "try_number", 1)
        return self._update_task(
            lambda transaction: cancel.clear_task(transaction, id, downstream, try_number)
        )

    def signal(
        self,
        id: int,
        name: str,
        payload: Any = None,
        *,
        try_number: int | None = None,
        wait_id: int | None = None,
        idempotency_key: str | None = None,
    ) -> signals.SignalStatus:
        """Resume the task's wait on `SignalTrigger(name)`. An early signal is buffered until its try ends.

        It is a `Conflict` between tries, and if the try `try_number` or the wait `wait_id` has ended.
        A repeat with the same `name` and `idempotency_key` changes nothing.
        """
        id = validate_id(id)
        signal = _encode_signal(Signal(id, name, payload, try_number, wait_id, idempotency_key))
        return self._database.run_transaction(
            lambda transaction: signals.send_signal(transaction, id, signal)
        )

    def signal_many(self, items: Iterable[Signal], /) -> list[signals.SignalResult]:
        """Send `Signal`s in order. Return for each what `signal` returns, or the `Conflict` that it raises.

        An invalid signal or an unknown id raises an error, and then no signal is sent.
        """
        if isinstance(items, Signal) or not isinstance(items, Iterable):
            raise InvalidArgument(f"signal_many takes an iterable of Signal, not {type(items).__name__}")
        encoded_signals = []
        for index, item in enumerate(items):
            try:
                if not isinstance(item, Signal):
                    raise InvalidArgument(f"expected Signal(id, name, payload), not {type(item).__name__}")
                encoded_signals.append((validate_id(item.id), _encode_signal(item)))
            except (InvalidArgument, TaskNotFound) as error:
                raise type(error)(
                    f"no signal was sent, because of the one at index {index}: {error}"
                ) from None
        return signals.send_signals(self._database, encoded_signals)

    def set_pool(self, name: str, size: int) -> None:
        """Create or resize a pool. Size zero pauses it."""
        name, size = validate_name(name, "a pool's name"), validate_integer(size, "a pool's size", 0)
        self._database.run_transaction(lambda transaction: submit.set_pool(transaction, name, size))

    def pools(self) -> list[Pool]:
        return [Pool(*row) for row in self._database.run_query(queries.list_pools)]

    def runs(self, limit: int = 50) -> list[Run]:
        """Return up to `limit` runs, newest first."""
        limit = validate_integer(limit, "limit", 0)
        return self._read_after_staging(
            lambda connection: [_build_run(connection, row) for row in runs.list_run_rows(connection, limit)]
        )

    def get_run(self, name: str) -> Run:
        name = validate_name(name, "run")
        return self._read_after_staging(
            lambda connection: _build_run(connection, runs.get_run_row(connection, name))
        )

    def wait_for_run(self, name: str, timeout: Duration | None = None) -> Run:
        """Return the run once all of its tasks are final, or raise `TimeoutError`."""
        waiter = RunWaiter(self, name, timeout)
        while not isinstance(result := waiter.poll_run(), Run):
            with waiter.translate_timeout():
                if result is None:
                    self._sleep(waiter.get_sleep_seconds())
                else:
                    self.wait(result, waiter.get_remaining_seconds())
        return result

    def _sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def clear_run(self, name: str, failed_only: bool = True) -> list[int]:
        """Run the run's failed tasks again, or all, and every task downstream of them. Return their ids."""
        name = validate_name(name, "run")
        staging.apply_all_chunks(self._database)
        return self._database.run_transaction(
            lambda transaction: cancel.clear_run(transaction, name, failed_only)
        )

    def extend_run_deadline(self, name: str, by: Duration) -> Run:
        """Postpone the deadline of an active run. Once it has passed, it is a `Conflict`."""
        name, duration = validate_name(name, "run"), to_microseconds(by, "by")
        staging.apply_all_chunks(self._database)
        get_timestamp = self._database.clock.get_timestamp
        self._database.run_transaction(
            lambda transaction: runs.extend_run_deadline(transaction, name, duration, get_timestamp)
        )
        return self.get_run(name)

    def schedules(self) -> list[Schedule]:
        return list_schedules(self._database)

    def pause_schedule(self, name: str) -> Schedule:
        """Start no more runs, and discard the remaining dates of a backfill. Active runs continue."""
        return set_paused(self._database, validate_name(name, "name"), True)

    def resume_schedule(self, name: str) -> Schedule:
        """Start runs again, from the next date. The dates that passed during the pause get no run."""
        return set_paused(self._database, validate_name(name, "name"), False)

    def backfill_schedule(self, name: str, start_date: dt.datetime, end_date: dt.datetime) -> list[str]:
        """Run each past date in the inclusive range that has no run. Return the run names of all of them."""
        name = validate_name(name, "name")
        start_at, end_at = to_timestamp(start_date, "start_date"), to_timestamp(end_date, "end_date")
        return self._database.run_transaction(
            lambda transaction: schedules.request_backfill(transaction, name, start_at, end_at)
        )

    def delete_schedule(self, name: str) -> None:
        """Delete a schedule that was removed from the app. If a service has loaded it, it is a `Conflict`."""
        name = validate_name(name, "name")
        self._database.run_transaction(lambda transaction: schedules.delete_schedule(transaction, name))

    def close(self) -> None:
        _close_resources(self._waiters, self._database)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._database.masked_url}>"


class TaskWaiter:
    """The polling and timeout logic of one `wait` call, shared by `Client` and `AsyncClient`."""

    def __init__(self, client: Client, id: int, timeout: Duration | None) -> None:
        self._client, self._id = client, validate_id(id)
        self._timeout_seconds = math.inf if timeout is None else to_microseconds(timeout, "timeout") / SECOND
        self._started_at = read_monotonic_clock()
        self._state: State | None = None

    def register_callback(self, callback: Callable[[], object]) -> contextlib.AbstractContextManager[None]:
        return self._client._waiters.register_callback(self._id, callback)

    def poll_task(self) -> TaskInstance | None:
        try:
            task = self._client.get(self._id)
        except DatabaseUnavailable:
            if self._state is None:
                raise
            return None
        self._state = task.state
        return task if task.state.is_final else None

    def get_sleep_seconds(self) -> float:
        """Return the maximum sleep before the next poll, or raise `TimeoutError` if `timeout` has expired."""
        remaining_seconds = self._timeout_seconds - (read_monotonic_clock() - self._started_at)
        if remaining_seconds <= 0:
            raise TimeoutError(f"task {self._id} is still {self._state} after {self._timeout_seconds:g} s")
        return min(remaining_seconds, _MAX_SLEEP_SECONDS)


class RunWaiter:
    """The logic of one `wait_for_run` call, which waits for one active task of the run after another."""

    def __init__(self, client: Client, name: str, timeout: Duration | None) -> None:
        self._client, self._name, self._database = client, validate_name(name, "run"), client._database
        self._timeout = to_optional_microseconds(timeout, "timeout")
        self._started_at: int | None = None

    def poll_run(self) -> Run | int | None:
        """Return the run if it has ended, the id of a task to wait for, or None to poll again."""
        self._started_at = self._started_at or self._database.get_timestamp()
        if pending_run := self._database.run_query(
            lambda connection: schedules.find_pending_run(connection, self._name)
        ):
            return pending_run.blocking_task_id
        while (
            id := self._database.run_query(lambda connection: runs.find_active_task(connection, self._name))
        ) is None:
            if (run := self._client.get_run(self._name)).state.is_final:
                return run
        return id

    def get_remaining_seconds(self) -> float | None:
        deadline = add_duration(self._started_at, self._timeout)
        return None if deadline is None else max(deadline - self._database.clock.get_timestamp(), 0) / SECOND

    def get_sleep_seconds(self) -> float:
        if (remaining_seconds := self.get_remaining_seconds()) == 0:
            raise TimeoutError("its schedule has not submitted it yet")
        return min(remaining_seconds or _RUN_POLL_SECONDS, _RUN_POLL_SECONDS)

    @contextlib.contextmanager
    def translate_timeout(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            raise TimeoutError(f'the run "{self._name}" has not ended: {error}') from None


def _build_run(connection: Connection, row: runs.RunRow) -> Run:
    state, counts, end_date = runs.get_run_status(connection, row.name)
    return Run(
        row.name,
        to_datetime(row.created_at),
        {state: counts.get(state, 0) for state in State},
        state,
        to_datetime(end_date),
        to_datetime(row.created_at if row.logical_date is None else row.logical_date),
        to_datetime(row.deadline),
        to_datetime(row.overdue_at),
        row.params,
    )


def validate_id(id: Any) -> int:
    if isinstance(id, bool) or not hasattr(id, "__index__"):
        raise InvalidArgument(f"a task's id is the integer that submit() returned, not {id!r:.80}")
    if not 0 <= id < 2**63:
        raise TaskNotFound(f"there is no task {id}")
    return operator.index(id)


def _encode_signal(signal: Signal) -> signals.Signal:
    return signals.Signal(
        validate_name(signal.name, "a signal's name"),
        encryption.dump_value(signal.payload, "the signal's payload"),
        validate_optional_integer(signal.try_number, "try_number", 1),
        validate_optional_integer(signal.wait_id, "wait_id", 0),
        validate_optional_name(signal.idempotency_key, "idempotency_key"),
    )


def _parse_state(state: State | str) -> State:
    try:
        return State(state)
    except ValueError as error:
        raise InvalidArgument(str(error)) from None


def _close_resources(waiters: WaiterRegistry, database: Database) -> None:
    waiters.close()
    database.close()
