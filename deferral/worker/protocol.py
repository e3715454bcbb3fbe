"""The messages between a step and its scheduler."""

from enum import IntEnum
from typing import Any, Literal, NamedTuple, Protocol

from deferral.model.deadlines import Deadline
from deferral.model.outcomes import Deferral, KillAttempt, Outcome
from deferral.model.policy import load_policy
from deferral.model.states import EXECUTION_TIMEOUT, SENSOR_TIMEOUT
from deferral.model.task import Task
from deferral.process.channel import Message
from deferral.worker.loadability import LoadabilityChecker

START_TOKEN_SIZE = 8
PROGRESS_INTERVAL_SECONDS = 0.1
# A slot writes this delimiter after each step, since the next step may produce output before the scheduler
# has read this step's.
END_OF_OUTPUT = b"\0deferral: end of step\0"


class StepRequest(NamedTuple):
    """The columns of a task's row that one step needs. Every field has a built-in type."""

    serial: int  # unique among the steps of one slot
    journal_index: int  # its entry in `deferral.worker.journal`
    clock_offset: int | None
    deadline: int | None
    deadline_reason: str | None
    pending_timeout_reason: str | None
    is_final_step: bool
    id: int
    epoch: int
    task_id: str
    operator: str
    arguments: str
    policy: str
    try_number: int
    next_wait_id: int
    start_date: int | None
    first_start_date: int | None
    next_method: str | None
    next_kwargs: str | None
    event: str | None
    attributes: str | None
    stop_reason: str | None
    is_kill_pending: int
    cleanup_method: str | None  # where a stop step resumes after `on_kill` deferred
    notes: str | None
    upstream_count: int
    run: str | None
    created_at: int
    deadlines: str | None
    trace: str | None
    is_deadline_fired: bool = False

    @property
    def has_minimum_runtime(self) -> bool:
        """A resume and a sensor's first poke always run, even after the execution or sensor deadline."""
        is_exempt = self.next_method is not None or load_policy(self.policy).is_sensor
        return is_exempt and self.deadline_reason in (EXECUTION_TIMEOUT, SENSOR_TIMEOUT)

    @classmethod
    def from_task(
        cls, task: Task, serial: int, journal_index: int, clock_offset: int | None, deadline: Deadline | None
    ) -> StepRequest:
        timestamp, reason = deadline or (None, None)
        return cls(
            serial,
            journal_index,
            clock_offset,
            timestamp,
            reason,
            task.pending_timeout_reason,
            task.is_final_step,
            task.id,
            task.epoch,
            task.task_id,
            task.operator,
            task.arguments,
            task.policy,
            task.try_number,
            task.wait_id + 1,
            task.start_date,
            task.first_start_date,
            task.next_method,
            task.next_kwargs,
            task.event,
            task.attributes,
            task.kill_reason,
            task.is_kill_pending,
            task.cleanup_state.resume_method,
            task.notes,
            task.upstream_count,
            task.run,
            task.created_at,
            task.deadlines,
            task.unsaved_trace or task.trace,
        )


class SlotAction(IntEnum):
    """The action that a slot takes after a step."""

    REUSE = 0
    EXIT = 1  # the step left a thread running or closed a stream, which would affect later steps
    KILL = 2  # the step was stopped or raised, and its threads and subprocesses must end too
    DETACH = 3  # the step left subprocesses, which outlive the scheduler: see `deferral.process.subreaper`


type DeadlineMessage = Heartbeat | ExtensionRequest | DeadlineCheck


class StopRequest(NamedTuple):
    serial: int
    reason: str


class DeadlineUpdate(NamedTuple):
    """New values for the fields of the `StepRequest` with this `serial`."""

    serial: int
    deadline: int | None
    deadline_reason: str | None
    deadlines: str | None
    is_deadline_fired: bool


class StackRequest(NamedTuple):
    serial: int


type ControlMessage = StopRequest | DeadlineUpdate | StackRequest


class KillRequest(NamedTuple):
    """The step of a shared slot has outlasted `kill_grace`. The slot responds with `StepLost`."""

    serial: int


class StepLost(NamedTuple):
    """The asyncio task of a step has ended without a report, and so have its hooks and threads."""

    cause: str  # completes the sentence "the task ..."


class Ping(NamedTuple):
    """Makes a shared slot run a callback, which shows that its loop is idle and not blocked."""


class SlotReady(NamedTuple):
    """The slot has imported the apps."""

    pid: int


class SlotRetiring(NamedTuple):
    """A step was stopped or raised, and left asyncio tasks, which end only with their shared slot."""


class StepMessage(NamedTuple):
    """A message from a shared slot about one of its steps."""

    serial: int
    message: Message


class LinesWritten(NamedTuple):
    lines: list[str]


class KillOutputCopied(NamedTuple):
    """A copy of the output of an `on_kill` that runs during its step, whose own output may displace it."""

    text: str


class SecretsFound(NamedTuple):
    secrets: list[str]


class FieldUpdate(NamedTuple):
    name: Literal["progress", "notes", "attributes", "error", "stack"]
    value: str | None


class MetricIncrement(NamedTuple):
    name: str
    labels: dict[str, str]


class KillStarted(NamedTuple):
    outcome: Outcome | None  # the outcome of the try, if `on_kill` crashes or hangs


class KillEnded(NamedTuple):
    is_confirmed: bool


class HandleLost(NamedTuple):
    """A timeout step replaced the handle of a job that it failed to stop."""


class HostPinned(NamedTuple):
    """The remaining steps of the try must run on this host."""


class CheckpointRequest(NamedTuple):
    """The response is true if the step still holds its task."""

    attributes: str | None


class OutcomeRequest(NamedTuple):
    """Sent before `on_cleanup`. The response is a `RecordedOutcome`, or None if the step lost its task."""

    outcome: Outcome
    attributes: str | None
    kill_error: str | None


class RecordedOutcome(NamedTuple):
    state: str
    error: str | None


class Heartbeat(NamedTuple):
    timestamp: int


class DownstreamSkipped(NamedTuple):
    ids: list[int]


class ExtensionRequest(NamedTuple):
    """The response is the new deadline and `Task.deadlines`, or the message of a `Conflict`."""

    duration: int
    reason: str | None


class CallbackKeyRequest(NamedTuple):
    """The response is `Task.callback_key`, once that is stored."""


class DeadlineCheck(NamedTuple):
    """The response is the reason of a deadline that has passed, if any, and `Task.deadlines`."""


class DownstreamRequest(NamedTuple):
    """The response has the id and the label of each downstream task."""


class RunRequest(NamedTuple):
    """The response is the run's stored params and its logical date."""

    name: str


class ChildrenRequest(NamedTuple):
    """The response has the rows of the next few children of the last wait."""

    after_id: int
    limit: int


class UpstreamRequest(NamedTuple):
    """The response has the fields of an `UpstreamTask` for each upstream task."""


class ResultRequest(NamedTuple):
    task_id: int


class XComPushed(NamedTuple):
    key: str
    value: str | None


class XComRequest(NamedTuple):
    """The response is the return value of `store.xcoms.find_value`."""

    label: str | int | None
    key: str


# The requests that only read the database.
Query = UpstreamRequest | ResultRequest | DownstreamRequest | RunRequest | ChildrenRequest | XComRequest


class Response(NamedTuple):
    """Responses to a step's requests of one type arrive in request order."""

    serial: int
    request_type: str
    value: Any


class StepDeferred(NamedTuple):
    deferral: Deferral
    attributes: str | None


class StopPending(NamedTuple):
    """`on_kill` deferred, or has to be repeated."""

    outcome: Outcome
    attempt: KillAttempt
    attributes: str | None


class StepCompleted(NamedTuple):
    outcome: Outcome
    kill_error: str | None = None
    cleanup_error: str | None = None


type StepReport = StepDeferred | StopPending | StepCompleted


class StepEnded(NamedTuple):
    """A slot's last message about a step."""

    report: StepReport
    slot_action: int  # a `SlotAction`
    duration_seconds: float


class PendingResponse(Protocol):
    def wait_for_value(self) -> Any: ...
    async def await_value(self) -> Any: ...


class ReceivedResponse(NamedTuple):
    """The `PendingResponse` of a channel that blocks in `send_request`."""

    value: Any

    def wait_for_value(self) -> Any:
        return self.value

    async def await_value(self) -> Any:
        return self.value


class SchedulerChannel(Protocol):
    """A step's channel to its scheduler."""

    # Whether the step runs in a slot, where it can sleep and be interrupted.
    is_slot: bool
    # Exceptions that end the step's process, and so are not its outcome.
    fatal_errors: tuple[type[BaseException], ...]
    # None where every later step runs in the same process.
    loadability_checker: LoadabilityChecker | None

    def exit_if_lease_expired(self) -> None:
        """After the lease expires, another try may have started with the same job name."""

    def record_start(self, request: StepRequest) -> None:
        """Called just before the operator's code. Until then, a scheduler crash does not consume a retry."""

    def get_client(self) -> Any:
        """Return a `Client`."""

    def write_log_line(self, line: str) -> None:
        """Write a line of the engine's. It bypasses `logging`, which costs a third of a fast step."""

    def send_message(self, message: Message) -> None: ...
    def send_request(self, request: Message) -> PendingResponse: ...
    def send_progress(self, encoded: str) -> None: ...
