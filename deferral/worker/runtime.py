"""The engine's interface to a running step. `Context` and `BaseOperator` delegate to it."""

import asyncio
import contextlib
import dataclasses
import functools
import inspect
import itertools
import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from typing import Any

from deferral.authoring.attributes import AttributeSnapshot, AttributeTracker
from deferral.authoring.context import Context, OutsideWork
from deferral.authoring.deferred import TaskDeferred
from deferral.authoring.operator import BaseOperator
from deferral.authoring.output import task_log
from deferral.authoring.rebuild import rebuild_operator
from deferral.authoring.step_wrappers import (
    StepInfo,
    StepKind,
    apply_async_wrappers,
    apply_wrappers,
    has_step_wrappers,
)
from deferral.authoring.trigger import PayloadWrapper
from deferral.model import callback_tokens, codec, encryption
from deferral.model.clock import MAX_TIMESTAMP, SECOND, Clock, current_clock, to_datetime
from deferral.model.deadlines import get_earliest_deadline, get_try_deadlines
from deferral.model.errors import (
    Conflict,
    InvalidArgument,
    StepStopped,
    TaskError,
    TaskNotFound,
    format_suggestion,
    mask_and_truncate,
)
from deferral.model.heartbeats import HeartbeatThrottle
from deferral.model.new_task import NewTask
from deferral.model.notes import add_notes, load_notes
from deferral.model.outcomes import Deferral, build_timeout_error
from deferral.model.policy import load_policy
from deferral.model.redaction import Redactor
from deferral.model.secret_patterns import is_secret_name
from deferral.model.secrets import INHERITED_SECRETS, find_environment_secrets, find_secrets
from deferral.model.states import ORPHANED, TRY_DEADLINES, State
from deferral.model.task import Task
from deferral.model.task_instance import TaskInstance
from deferral.model.trace_state import remove_wait
from deferral.model.wait_spec import list_coroutines
from deferral.process.channel import Message
from deferral.triggers.child_tasks import ChildrenEnded
from deferral.worker import protocol
from deferral.worker.cancellation import CancellationController
from deferral.worker.loop import StepLoop, run_synchronously
from deferral.worker.protocol import PendingResponse, SchedulerChannel, StepRequest
from deferral.worker.stack import format_user_stack
from deferral.worker.upstream import UpstreamMapping, UpstreamTask

# Secrets per message, so that indexing one message does not stall the scheduler's loop.
_SECRETS_BATCH_SIZE = 1000
_FIRST_CHILD_PAGE_SIZE = 16
_CHANNEL_CLOSED = object()


class StepRuntime:
    """Implements the step protocol of `deferral.authoring.context`. `loop` is None in a shared slot."""

    operator: BaseOperator
    attributes: AttributeTracker

    def __init__(
        self,
        request: StepRequest,
        channel: SchedulerChannel,
        loop: StepLoop | None,
        cancellation: CancellationController,
    ) -> None:
        self.request, self.loop, self.cancellation = request, loop, cancellation
        # Not stored in `request`, since the step's thread must not overwrite the slot thread's updates.
        self.stored_deadlines = request.deadlines
        self.context = Context(self)
        self.can_sleep = channel.is_slot
        self._heartbeat_throttle = HeartbeatThrottle.from_policy(load_policy(request.policy))
        self._redactor: Redactor | None = None  # created on demand, since most steps have no secret
        # Keyed by class name and encoded arguments. None marks an earlier step's work, rebuilt to stop it.
        self.owned_work: dict[tuple[str, str], OutsideWork | None] = {}
        self._channel, self._stored_notes = channel, request.notes
        self._trace = request.trace
        self._logged_unsaved_names: set[str] = set()
        self._is_channel_closed = False
        self._save_lock = threading.Lock()
        self._active_sends: list[None] = []
        self._clock = Clock(request.clock_offset)
        current_clock.set(self._clock)
        self._context_values: dict[str, Any] = {"state": None, "error": None}

    @property
    def step_deadline(self) -> int | None:
        """An extension by the step applies before the scheduler's `DeadlineUpdate` arrives."""
        deadline = self.request.deadline
        return None if deadline is None else max(deadline, min(self.try_deadlines.values(), default=deadline))

    @property
    def try_deadlines(self) -> dict[str, int]:
        request = self.request
        return get_try_deadlines(
            load_policy(request.policy), self.stored_deadlines, request.start_date, request.first_start_date
        )

    def build_operator(self) -> None:
        """Rebuild the operator. `owned_work` is restored first, so it can be stopped even if this fails."""
        request = self.request
        snapshot = None
        if request.attributes is not None:
            snapshot = AttributeSnapshot.loads(encryption.decrypt(request.attributes))
            self.owned_work = dict.fromkeys((name, arguments) for name, arguments in snapshot.owned_work)
        operator, attributes, restore_errors = rebuild_operator(
            request.operator, request.arguments, request.policy, snapshot, self.register_secrets
        )
        if snapshot is not None:
            self._logged_unsaved_names.update(snapshot.unsaved)
            for name, error in restore_errors.items():
                task_log.warning("the attribute %s is not restored: %s", name, error)
        # Secrets that are not in `arguments`: a default value, or a token read from the environment.
        if secret_names := _filter_secret_names(tuple(vars(operator))):
            self.register_secrets({name: vars(operator)[name] for name in secret_names})
        self._add_secrets(find_environment_secrets() - INHERITED_SECRETS)
        operator._step = self
        self.operator, self.attributes = operator, attributes

    def register_secrets(self, value: Any) -> None:
        """Mask the secrets in `value` in the log, the notes and the error."""
        if value:
            self._add_secrets(find_secrets(value))

    def _add_secrets(self, secrets: Iterable[str]) -> None:
        if secrets:
            self._redactor = self._redactor or Redactor()
            new_secrets = self._redactor.add_secrets(secrets)
            for batch in itertools.batched(new_secrets, _SECRETS_BATCH_SIZE, strict=False):
                self.send_message(protocol.SecretsFound(list(batch)))

    def describe_error(self, error: BaseException, *, include_traceback: bool = True) -> TaskError:
        """Convert `error`, masking the secrets of the step and of its current environment."""
        if isinstance(error.__cause__, StopIteration) and error.args == ("coroutine raised StopIteration",):
            error = error.__cause__  # the runner's own coroutines converted it
        self._add_secrets(find_environment_secrets() | INHERITED_SECRETS)
        return TaskError.from_exception(error, self._redactor or (), include_traceback=include_traceback)

    def dump_attributes(self) -> str | None:
        """Return the attributes in their stored form."""
        return _encrypt_snapshot(self.attributes.create_snapshot(list(self.owned_work)))

    def dump_validated_attributes(self) -> str | None:
        """Like `dump_attributes`, but log each unsaved attribute, and raise if one could not be loaded."""
        snapshot = self.attributes.create_snapshot(list(self.owned_work))
        for name in snapshot.unsaved.keys() - self._logged_unsaved_names:
            self._logged_unsaved_names.add(name)
            if not self.attributes.is_declared_unsaved(name):
                task_log.warning("the attribute %s is not saved: %s", name, snapshot.unsaved[name])
        if (checker := self._channel.loadability_checker) is not None:
            if snapshot.owned_work:
                checker.check_classes(name for name, _ in snapshot.owned_work)
            for name, text in (*snapshot.values.items(), *snapshot.owned_work):
                # The constructor of the rebuilt operator imports the same classes again.
                if not self.attributes.is_as_constructed(name, text):
                    checker.check_value(text, f"the attribute {name}")
        return _encrypt_snapshot(snapshot)

    def prepare_deferral(self, deferred: TaskDeferred) -> Deferral:
        """Raises if the deferral is invalid, or needs a class that a new process could not load."""
        if deferred.deferral is None:
            self.operator._prepare_deferral(deferred)
        deferral = deferred.deferral
        assert deferral is not None
        if (checker := self._channel.loadability_checker) is not None:
            if deferral.kwargs is not None:
                checker.check_value(encryption.decrypt(deferral.kwargs), "the kwargs of defer()")
            if deferral.trigger_arguments is not None:
                for _, name, arguments in list_coroutines(
                    deferral.trigger, deferral.trigger_arguments, deferral.wait_spec
                ):
                    checker.check_classes([name])
                    checker.check_value(encryption.decrypt(arguments), "the arguments of the trigger")
            if deferral.children is not None:
                children = itertools.starmap(NewTask, json.loads(deferral.children))
                queue = self.operator.queue  # the schedulers of another queue may load other apps
                checker.check_child_classes({child.operator for child in children if child.queue == queue})
        return deferral

    async def load_event(self) -> Any:
        event = encryption.load_value(self.request.event)
        if not isinstance(event, ChildrenEnded):
            return event
        children: list[Task] = []
        limit = _FIRST_CHILD_PAGE_SIZE
        while len(children) < event.listed_count:
            rows = await self.await_request(
                protocol.ChildrenRequest(children[-1].id if children else 0, limit)
            )
            if not rows:
                raise TaskNotFound(
                    f"only {len(children)} of the {event.listed_count} child tasks are still stored"
                )
            children += itertools.starmap(Task, rows)
            # The query reads `limit` results to measure them, even if only a few large ones fit in a page.
            limit = 2 * len(rows)
        del children[event.listed_count :]
        if event.fail_fast:
            return [encryption.load_value(child.result) for child in children]
        return [TaskInstance.from_task(child) for child in children]

    def resume_operator(self, method_name: str, event: Any) -> Any:
        """Call the operator's resume method with the stored kwargs and `event`."""
        kwargs = encryption.load_value(self.request.next_kwargs) or {}
        if isinstance(event, dict) and any(isinstance(value, PayloadWrapper) for value in event.values()):
            event = {keyword: _unwrap_payload(value) for keyword, value in event.items()}  # several triggers
        kwargs["event"] = event
        self.register_secrets(kwargs)
        return self.operator.resume_execution(method_name, kwargs, self.context)

    def try_send_attributes(self) -> None:
        """Send the attributes, unless a checkpoint is in progress: this update must not precede it."""
        if self._save_lock.acquire(blocking=False):
            try:
                self.send_message(protocol.FieldUpdate("attributes", self.dump_attributes()))
            finally:
                self._save_lock.release()

    def write_log_line(self, line: str) -> None:
        self._channel.write_log_line(line)

    def exit_if_lease_expired(self) -> None:
        self._channel.exit_if_lease_expired()

    def set_recorded_outcome(self, state: str, error: str | None) -> None:
        self._context_values.update(state=State(state), error=TaskError.loads(error))

    def send_message(self, message: Message) -> None:
        if self.loop is None:  # a shared slot discards the messages of a step that has ended
            self._channel.send_message(message)
        else:
            self._send_if_open(self._channel.send_message, message)

    def _start_request(self, message: Message) -> PendingResponse:
        response: PendingResponse = self._send_if_open(self._channel.send_request, message)
        if response is _CHANNEL_CLOSED:
            raise StepStopped("cannot send a request to the scheduler: the step has ended")
        return response

    def _request_value(self, message: Message) -> Any:
        return self._start_request(message).wait_for_value()

    async def await_request(self, message: Message) -> Any:
        return await self._start_request(message).await_value()

    def _send_if_open[T](self, send: Callable[[T], Any], message: T) -> Any:
        self._active_sends.append(None)
        try:
            with self.cancellation.defer_interrupt():
                return _CHANNEL_CLOSED if self._is_channel_closed else send(message)
        finally:
            self._active_sends.pop()

    def close_channel(self) -> None:
        """Block messages from the step's leftover threads, which would be attributed to the next step."""
        self._is_channel_closed = True
        while self._active_sends:
            time.sleep(0.001)

    def get_timestamp(self) -> int:
        return self._clock.get_timestamp()

    def get_value(self, key: str) -> Any:
        if key == "deadline":  # not cached, since it can be extended
            deadline = get_earliest_deadline(self.try_deadlines)
            return None if deadline is None else to_datetime(deadline.timestamp)
        if key not in self._context_values:
            self._context_values[key] = self._compute_value(key)
        return self._context_values[key]

    def _compute_value(self, key: str) -> Any:
        match key:
            case "start_date" | "first_start_date":
                return to_datetime(getattr(self.request, key))
            case "params" | "logical_date":
                stored_params, logical_date = None, self.request.created_at
                if self.request.run is not None:
                    stored_params, logical_date = self._request_value(protocol.RunRequest(self.request.run))
                self.register_secrets(params := encryption.load_value(stored_params) or {})
                self._context_values.update(params=params, logical_date=to_datetime(logical_date))
                return self._context_values[key]
            case "timeout_reason":
                return self.request.pending_timeout_reason
            case "notes":
                return load_notes(self._stored_notes)
            case "upstream_tasks":
                if not self.request.upstream_count:
                    return []
                rows = self._request_value(protocol.UpstreamRequest())
                return [UpstreamTask(*row) for row in rows]
            case "upstream":
                return UpstreamMapping(self.get_value("upstream_tasks"), self._load_upstream_result)
            case "upstream_states":
                return UpstreamMapping(self.get_value("upstream_tasks"), lambda task: State(task.state))
        return getattr(self.request, key)

    async def load_upstream_tasks(self) -> None:
        rows = await self.await_request(protocol.UpstreamRequest())
        self._context_values["upstream_tasks"] = [UpstreamTask(*row) for row in rows]

    def _load_upstream_result(self, task: UpstreamTask) -> Any:
        text = task.result
        if task.is_result_large:
            text = self._request_value(protocol.ResultRequest(task.id))
        result = encryption.load_value(text)
        # A string result has no key, so the task's label, such as `fetch_token`, serves as its name.
        self.register_secrets({task.label: result} if isinstance(result, str | bytes) else [result])
        return result

    def call_function(self, function: Callable[..., Any], *args: Any) -> Any:
        return run_synchronously(self.await_function(function, *args))

    async def await_function(self, function: Callable[..., Any], *args: Any) -> Any:
        result = function(*args)
        if result is None or not inspect.isawaitable(result):
            return result
        return await result if self.loop is None else self.loop.run_awaitable(result)

    async def await_in_wrappers(
        self, kind: StepKind, name: str, function: Callable[..., Any], *args: Any
    ) -> Any:
        """Like `await_function`, within the apps' step wrappers."""
        if not has_step_wrappers():
            return await self.await_function(function, *args)
        request = self.request
        # Only the first call reports the wait that preceded this step.
        trace, self._trace = self._trace, remove_wait(self._trace)
        step = StepInfo(
            kind,
            name,
            request.id,
            request.task_id,
            request.operator,
            request.run,
            request.try_number,
            self.loop is not None,
            trace,
            self._get_redactor,
        )
        with apply_wrappers(step):
            return await self.await_function(lambda: apply_async_wrappers(step, function(*args)))

    def _get_redactor(self) -> Redactor:
        self._add_secrets(find_environment_secrets() | INHERITED_SECRETS)
        return self._redactor or Redactor()

    def sleep(self, duration: int) -> None:
        wake_at = self.get_timestamp() + duration
        while (seconds := self._get_sleep_seconds(wake_at)) is not None:
            time.sleep(seconds)
            if self.has_passed_deadline:
                self.apply_deadline_check(self._request_value(protocol.DeadlineCheck()))
            self.raise_if_stopped()
        self.raise_if_stopped()

    async def await_sleep(self, duration: int) -> None:
        wake_at = self.get_timestamp() + duration
        await asyncio.sleep(0)  # other steps on a shared loop must run, even if `duration` is zero
        while (seconds := self._get_sleep_seconds(wake_at)) is not None:
            await asyncio.sleep(seconds)
            if self.has_passed_deadline:
                self.apply_deadline_check(await self.await_request(protocol.DeadlineCheck()))
            self.raise_if_stopped()
        self.raise_if_stopped()

    def _get_sleep_seconds(self, wake_at: int) -> float | None:
        """Return None once the next poke may begin. No poke begins after a deadline."""
        now, deadline_at = self.get_timestamp(), min(self.try_deadlines.values(), default=MAX_TIMESTAMP)
        if wake_at <= now < deadline_at or self.cancellation.reason is not None:
            return None
        return min(max(min(wake_at, deadline_at) - now, 0) / SECOND, 3600)

    @property
    def has_passed_deadline(self) -> bool:
        """If so, the scheduler must confirm it, since an extension may have been committed."""
        return min(self.try_deadlines.values(), default=MAX_TIMESTAMP) <= self.get_timestamp()

    def apply_deadline_check(self, response: list[Any] | None) -> None:
        reason, self.stored_deadlines = response or (ORPHANED, self.stored_deadlines)
        if reason is not None:
            self.request_stop(reason)

    def request_stop(self, reason: str) -> None:
        """Records the stack first, since the step may return immediately, or stay shielded until killed."""
        try:
            if reason in TRY_DEADLINES and self.cancellation.is_step_running:
                self.send_timeout_error(reason)
        finally:
            self.cancellation.request_stop(reason)

    def extend_deadline(self, duration: int, reason: str | None) -> int:
        match self._request_value(protocol.ExtensionRequest(duration, reason)):
            case [int(timestamp), deadlines]:
                self.stored_deadlines = deadlines
                return timestamp
            case message:
                raise Conflict(message or "this step no longer holds its task")

    def record_heartbeat(self) -> None:
        if self._heartbeat_throttle is not None:
            timestamp = self._heartbeat_throttle.get_reported_timestamp(self.get_timestamp())
            if timestamp is not None:
                self.send_message(protocol.Heartbeat(timestamp))

    def send_timeout_error(self, reason: str) -> None:
        """Record the stack at which the deadline `reason` interrupts the step."""
        error = self.describe_error(build_timeout_error(reason), include_traceback=False)
        error = dataclasses.replace(error, traceback=self.format_stack())
        self.send_message(protocol.FieldUpdate("error", error.dumps()))

    def format_stack(self) -> str:
        return mask_and_truncate(format_user_stack(self.cancellation.get_step_frames()), self._redactor or ())

    def skip_downstream(self, tasks: Collection[int | str]) -> None:
        ids_by_key: defaultdict[object, list[int]] = defaultdict(list)
        for id, label in self._request_value(protocol.DownstreamRequest()):
            ids_by_key[id].append(id)
            ids_by_key[label].append(id)
        for key in tasks:
            if type(key) is bool or not isinstance(key, int | str) or key not in ids_by_key:
                labels = [label for label in ids_by_key if isinstance(label, str)]
                suggestion = (
                    format_suggestion(key, labels) or f"; those are: {', '.join(labels) or 'none':.500}"
                )
                raise InvalidArgument(
                    f"{key!r:.80} is not the id or label of a direct downstream task{suggestion}"
                )
        ids = [id for key in tasks for id in ids_by_key[key]]
        self.send_message(protocol.DownstreamSkipped(ids))

    def create_callback_url(self, signal_name: str) -> str:
        base_url = callback_tokens.get_base_url(is_required=self._channel.is_slot)
        if (key := self._request_value(protocol.CallbackKeyRequest())) is None:
            raise Conflict("this step does not hold its task, so it cannot create a callback URL")
        token = callback_tokens.CallbackToken.create(
            key, self.request.id, self.request.next_wait_id, signal_name
        )
        self._add_secrets([token.signature])
        return f"{base_url}/callbacks/{token.dumps()}"

    def get_client(self) -> Any:
        return self._channel.get_client()

    def checkpoint(self) -> None:
        self._check_claim(self._start_checkpoint().wait_for_value())

    async def await_checkpoint(self) -> None:
        self._check_claim(await self._start_checkpoint().await_value())

    def _start_checkpoint(self) -> PendingResponse:
        with self.cancellation.defer_interrupt(), self._save_lock:
            return self._start_request(protocol.CheckpointRequest(self.dump_validated_attributes()))

    def _check_claim(self, is_held: object) -> None:
        if not is_held:
            self.cancellation.request_stop(ORPHANED)
            raise StepStopped("the checkpoint was rejected: this step no longer holds its task")

    def is_stop_requested(self) -> bool:
        return self.cancellation.is_stop_requested

    def raise_if_stopped(self) -> None:
        self.cancellation.raise_if_stopped()

    def shield(self) -> contextlib.AbstractContextManager[None]:
        return self.cancellation.shield()

    def send_progress(self, encoded: str) -> None:
        self.record_heartbeat()
        self._send_if_open(self._channel.send_progress, encoded)

    def add_notes(self, values: dict[str, Any]) -> None:
        self._add_secrets(find_environment_secrets())
        self._stored_notes = add_notes(self._stored_notes, values, self._redactor or ())
        self._context_values.pop("notes", None)
        self.send_message(protocol.FieldUpdate("notes", self._stored_notes))

    def pin_to_host(self) -> None:
        self.send_message(protocol.HostPinned())

    def push_xcom(self, key: str, value: Any) -> None:
        text = encryption.dump_value(value, f'the XCom "{key}"', codec.MAX_RESULT_SIZE)
        self.send_message(protocol.XComPushed(key, text))
        self.checkpoint()

    def pull_xcom(self, label: str | int | None, key: str) -> tuple[int, Any]:
        task_count, text = self._request_value(protocol.XComRequest(label, key))
        value = encryption.load_value(text)
        # As for a result, the key or the label serves as the name of a string.
        self.register_secrets(
            {key: value, str(label or key): value} if isinstance(value, str | bytes) else [value]
        )
        return task_count, value

    def register_work(self, work: OutsideWork) -> None:
        self.owned_work[work._serialize_constructor_call()] = work
        self.checkpoint()

    def unregister_work(self, work: OutsideWork) -> None:
        self.owned_work.pop(work._serialize_constructor_call(), None)

    def increment_metric(self, metric: str, **labels: str) -> None:
        string_labels = {name: str.__str__(str(value)) for name, value in labels.items()}
        self.send_message(protocol.MetricIncrement(str.__str__(metric), string_labels))


@functools.lru_cache(1024)
def _filter_secret_names(names: tuple[str, ...]) -> list[str]:
    return list(filter(is_secret_name, names))


def _unwrap_payload(value: Any) -> Any:
    return value.unwrap_event(lambda payload: payload) if isinstance(value, PayloadWrapper) else value


def _encrypt_snapshot(snapshot: AttributeSnapshot) -> str | None:
    text = snapshot.dumps()
    return None if text is None else encryption.encrypt(text)
