"""The task row that the transitions operate on."""

from collections.abc import Collection
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from deferral.model.cleanup_state import EMPTY_CLEANUP_STATE, CleanupState
from deferral.model.clock import get_earliest_timestamp
from deferral.model.deadlines import (
    Deadline,
    DeadlineState,
    get_earliest_deadline,
    get_try_deadlines,
    load_deadline_state,
)
from deferral.model.partitions import CLASS_SEPARATOR, WorkType, format_partition_key
from deferral.model.policy import Policy, load_policy
from deferral.model.states import (
    CANCELLED,
    EXECUTION_TIMEOUT,
    RETRY_CLEANUP,
    RUN_TIMEOUT,
    SCHEDULE_TIMEOUT,
    SENSOR_TIMEOUT,
    STOP,
    TIMEOUT,
    TOTAL_TIMEOUT,
    State,
)
from deferral.model.wait_spec import ChildStatus, WaitSpec, load_wait_spec

# version, at, state, try_number, next_method, reason, deadline
type HistoryRow = tuple[int, int, str, int, str | None, str | None, int | None]


class DownstreamStatus(IntEnum):
    NONE = 0
    NOTIFIED = 1
    PENDING = 2


@dataclass(slots=True)
class Task:
    """Timestamps are integers. Stored values remain encoded, because services never decode user data."""

    # Fixed at submit.
    id: int
    task_id: str
    operator: str
    arguments: str
    policy: str
    queue: str
    pool: str | None
    priority: int
    key: str | None
    run: str | None
    created_at: int
    start_at: int | None
    parent_id: int | None = None
    parent_wait_id: int | None = None  # the `wait_id` of the parent's wait for it

    state: str = State.WAITING
    # Incremented whenever `holder` is set, which invalidates reports from an earlier step or wait.
    epoch: int = 0
    version: int = 0  # the number of history entries
    holder: int | None = None  # the id of the process that runs its step or trigger
    ready_at: int = 0  # when it entered its partition; for a resume, when the event arrived
    try_number: int = 1
    retries_used: int = 0
    start_date: int | None = None
    first_start_date: int | None = None
    end_date: int | None = None
    host: str | None = None  # if set, only this host runs the remaining steps of the try

    # The wait and the resume point.
    wait_id: int = 0  # of the current or last wait; it also skips a number between tries
    next_method: str | None = None
    next_kwargs: str | None = None
    event: str | None = None
    attributes: str | None = None
    trigger: str | None = None
    trigger_arguments: str | None = None  # only for a trigger that needs a coroutine
    signal: str | None = None
    wake_at: int | None = None  # when a timer, a retry, a cleanup attempt or `start_at` is due
    trigger_timeout: int | None = None
    trigger_timeout_reason: str | None = None
    timeout_at: int | None = None  # from `defer(timeout=)`; displayed even if another deadline is earlier
    wait_spec: str | None = None  # a `WaitSpec`
    child_status: int = ChildStatus.NONE

    deadlines: str | None = None  # a `DeadlineState`
    overdue_at: int | None = None
    callback_key: str | None = None  # see `model.callback_tokens`
    stack: str | None = None  # see `model.stack_requests`

    # The end of the try.
    request: str | None = None  # the latest cancel, clear or retry_cleanup, until it has taken effect
    stop_reason: str | None = None
    timeout_reason: str | None = None
    final_state: str | None = None  # the state that the try ends in, once its hooks have run
    marked_state: str | None = None  # the state of a pending or applied mark, until a clear
    is_kill_pending: int = 0
    crash_count: int = 0  # consecutive slot failures
    cleanup_incomplete: int = 0  # the bits of `IncompleteCleanup`
    cleanup: str | None = None  # a `CleanupState`
    result: str | None = None
    error: str | None = None

    progress: str | None = None
    notes: str | None = None
    log_size: int = 0
    trace: str | None = None  # a `TraceState`

    upstream_count: int = 0
    upstream_pending: int = 0
    upstream_failed: int = 0
    upstream_skipped: int = 0
    upstream_propagated: int = 0  # those of `upstream_failed` that are `upstream_failed` themselves
    upstream_branched: int = 0  # those that succeeded, and chose to skip this task
    skipped_downstream: str | None = None  # JSON: the ids that this task skips if it succeeds
    downstream_status: int = DownstreamStatus.NONE

    # History that has not been written yet.
    unsaved_history: list[HistoryRow] = field(default_factory=list)
    unsaved_children: str | None = None  # `Deferral.children`
    unsaved_trace: str | None = None  # `trace` with the wait that preceded the claimed step

    def set_state(self, state: str, now: int, reason: str | None = None) -> None:
        self.state = state
        self.version += 1
        self.unsaved_history.append(
            (self.version, now, state, self.try_number, self.next_method, reason, self.trigger_timeout)
        )

    def set_holder(self, holder: int | None) -> None:
        self.holder = holder
        self.epoch += 1

    def is_held(self, holder: int, epoch: int) -> bool:
        """The fencing check: whether a report from `holder` at `epoch` may still change the task."""
        return self.holder == holder and self.epoch == epoch

    @property
    def parsed_policy(self) -> Policy:
        return load_policy(self.policy)

    @property
    def cleanup_state(self) -> CleanupState:
        return EMPTY_CLEANUP_STATE if self.cleanup is None else CleanupState.loads(self.cleanup)

    def update_cleanup_state(self, **changes: Any) -> None:
        self.cleanup = self.cleanup_state._replace(**changes).dumps()

    @property
    def deadline_state(self) -> DeadlineState:
        return load_deadline_state(self.deadlines)

    def update_deadline_state(self, **changes: Any) -> None:
        self.deadlines = self.deadline_state._replace(**changes).dumps()

    @property
    def parsed_wait_spec(self) -> WaitSpec:
        return load_wait_spec(self.wait_spec)

    @property
    def signal_names(self) -> Collection[str]:
        """The signals that the current wait accepts."""
        return [*self.parsed_wait_spec.signals.values()] or ([] if self.signal is None else [self.signal])

    @property
    def kill_reason(self) -> str | None:
        """The `stop_reason` that the hooks of a stop step read."""
        request = self.request if self.final_state is None else None
        return request or self.cleanup_state.reason or self.stop_reason

    @property
    def next_cleanup_attempt(self) -> int | None:
        return self.wake_at if self.next_method == STOP and not self.has_wait else None

    @property
    def encrypted_values(self) -> tuple[str | None, ...]:
        """The values that a step or a trigger reads. They are encrypted if the writing process had a key."""
        return (
            self.arguments,
            self.attributes,
            self.next_kwargs,
            self.event,
            self.trigger_arguments,
            self.notes,
        )

    @property
    def has_wait(self) -> bool:
        """Whether the task waits for a trigger: in `deferred`, or in `aborting` after `on_kill` deferred."""
        return self.trigger is not None

    @property
    def is_in_try(self) -> bool:
        return self.start_date is not None and self.end_date is None and self.state != State.UP_FOR_RETRY

    @property
    def is_in_slot(self) -> bool:
        return self.holder is not None and not self.has_wait

    @property
    def pending_timeout_reason(self) -> str | None:
        """The reason, if the next or current step is a timeout step."""
        return self.trigger_timeout_reason if self.next_method == TIMEOUT else None

    @property
    def is_final_step(self) -> bool:
        """Whether the next or current step only ends the try."""
        if self.next_method != TIMEOUT:
            return self.next_method == STOP
        # A subclass's `_trigger_timeout` may use the name of any other reason for one wait.
        return self.trigger_timeout_reason in (
            SENSOR_TIMEOUT,
            EXECUTION_TIMEOUT,
            self.deadline_state.fired_reason,
        )

    @property
    def is_regular_step(self) -> bool:
        """Whether the next or current step is neither a stop step nor a timeout step."""
        return self.next_method != STOP and self.next_method != TIMEOUT

    @property
    def try_deadlines(self) -> dict[str, int]:
        return get_try_deadlines(self.parsed_policy, self.deadlines, self.start_date, self.first_start_date)

    @property
    def task_deadline(self) -> Deadline | None:
        """The earlier of the deadlines that span every try."""
        state = self.deadline_state
        return get_earliest_deadline({RUN_TIMEOUT: state.run_at, TOTAL_TIMEOUT: state.total_at})

    @property
    def queue_deadline(self) -> Deadline | None:
        """The deadline that applies while the task has neither a step in a slot nor a wait."""
        if self.end_date is not None or self.holder is not None or self.has_wait or self.is_final_step:
            return None
        state = self.deadline_state
        if self.state == State.WAITING:
            # The run's deadline ends it after its upstream tasks, so that no teardown precedes their stop.
            return get_earliest_deadline({TOTAL_TIMEOUT: state.total_at})
        schedule_at = (
            state.schedule_at if self.start_date is None and self.state != State.UP_FOR_RETRY else None
        )
        return get_earliest_deadline(
            {RUN_TIMEOUT: state.run_at, TOTAL_TIMEOUT: state.total_at, SCHEDULE_TIMEOUT: schedule_at}
        )

    @property
    def wait_expires_at(self) -> int | None:
        """The deadline of the current wait, unless a timer ends that wait first."""
        if self.trigger is None or self.trigger_timeout is None:
            return None
        return self.trigger_timeout if self.wake_at is None or self.wake_at >= self.trigger_timeout else None

    @property
    def warn_at(self) -> int | None:
        is_pending = self.overdue_at is None and self.end_date is None and self.request != RETRY_CLEANUP
        return self.deadline_state.warn_at if is_pending else None

    def _get_trigger_classes(self, trigger: str) -> str:
        """The classes that a triggerer must have loaded."""
        if self.wait_spec is None:
            return trigger
        return CLASS_SEPARATOR.join(sorted({*self.parsed_wait_spec.coroutines.values()}))

    # The store indexes the five properties below, and writes them with every change.

    @property
    def partition_key(self) -> str | None:
        if self.holder is not None:
            return None
        if self.trigger is not None:
            if self.trigger_arguments is None:
                return None
            return format_partition_key(WorkType.WATCH, self._get_trigger_classes(self.trigger))
        if self.child_status == ChildStatus.ACTIVE:
            return format_partition_key(WorkType.RELEASE)
        if self.end_date is not None:
            is_release_pending = self.downstream_status == DownstreamStatus.PENDING
            return format_partition_key(WorkType.RELEASE) if is_release_pending else None
        if self.wake_at is not None or self.child_status or self.state == State.WAITING:
            return None
        if self.start_date is None:
            return format_partition_key(WorkType.START, self.operator, self.queue, self.pool or "")
        if self.is_final_step:
            return format_partition_key(WorkType.STOP, self.operator, self.queue, host=self.host)
        work_type = WorkType.TIMEOUT if self.pending_timeout_reason else WorkType.RESUME
        return format_partition_key(work_type, self.operator, self.queue, host=self.host)

    @property
    def expire_at(self) -> int | None:
        if self.deadlines is None:
            return self.wait_expires_at
        deadline = self.queue_deadline
        return get_earliest_timestamp(
            self.wait_expires_at if deadline is None else deadline.timestamp, self.warn_at
        )

    @property
    def occupied_pool(self) -> str | None:
        """The pool in which the task occupies a pool slot."""
        return self.pool if self.pool is not None and self.is_in_try else None

    @property
    def active_key(self) -> str | None:
        return self.key if self.end_date is None and self.request != CANCELLED else None

    @property
    def active_parent(self) -> int | None:
        """The parent, until it has been notified of this task's end."""
        if self.parent_id is None or self.end_date is None:
            return self.parent_id
        return self.parent_id if self.downstream_status == DownstreamStatus.PENDING else None
