"""The pending writes of a service to the tasks that it holds. Each is kept until it is committed."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from deferral.model.clock import read_monotonic_clock
from deferral.model.line_buffer import LINE_OVERHEAD, MAX_LOG_SIZE, TAIL_FLUSH_DELAY_SECONDS, LogTail
from deferral.model.redaction import Redactor
from deferral.model.secrets import find_environment_secrets, mask_text
from deferral.model.task import Task
from deferral.store import logs, scheduling, xcoms
from deferral.store.transaction import Transaction

NEVER = float("inf")
# Log lines and progress updates are buffered for this long, then written in one batch.
_FLUSH_DELAY_SECONDS = 0.1
# A row that another transaction has locked sends no notification when it is unlocked.
LOCK_RETRY_DELAY_SECONDS = 0.01

type Transition = Callable[[Task, int], Any]
type CommitCallback = Callable[[Any], None]


class Claim:
    """A service's claim on one step or one wait."""

    __slots__ = ("epoch", "holder", "id", "log_size", "secrets", "try_number")

    def __init__(self, task: Task) -> None:
        self.id, self.holder, self.epoch, self.try_number = (
            task.id,
            task.holder or 0,
            task.epoch,
            task.try_number,
        )
        self.secrets: Redactor | None = None  # created on demand, since a triggerer holds many claims
        self.log_size = task.log_size

    def is_valid(self, task: Task) -> bool:
        return task.is_held(self.holder, self.epoch)

    def add_secrets(self, texts: Iterable[str]) -> None:
        self.secrets = self.secrets or Redactor()
        self.secrets.add_secrets(texts)


@dataclass(slots=True)
class _PendingWrites:
    lines: list[tuple[int, str]] = field(default_factory=list)
    unconfirmed_line_count: int = 0  # written by a transaction whose commit may have failed
    fields: dict[str, str | None] = field(default_factory=dict)
    xcom_values: dict[str, str | None] | None = None
    transitions: list[tuple[Transition, CommitCallback | None]] = field(default_factory=list)


class Outbox:
    def __init__(self) -> None:
        self._writes: dict[Claim, _PendingWrites] = {}
        self._results: dict[Claim, list[Any]] = {}  # of the current transaction's transitions
        self._tails: defaultdict[Claim, LogTail] = defaultdict(LogTail)
        self.due_at = self.tails_due_at = NEVER

    def __bool__(self) -> bool:
        return bool(self._writes)

    def add_log_lines(self, claim: Claim, timestamp: int, lines: list[str]) -> None:
        head_count = 0
        for line in lines:
            if claim.log_size > MAX_LOG_SIZE:
                break
            claim.log_size += len(line) + LINE_OVERHEAD
            head_count += 1
        if head_count:
            self._queue_lines(claim, [(timestamp, line) for line in lines[:head_count]])
        if head_count < len(lines):
            if not self._tails:
                self.tails_due_at = read_monotonic_clock() + TAIL_FLUSH_DELAY_SECONDS
            self._tails[claim].add_lines([(timestamp, line) for line in lines[head_count:]])

    def _queue_lines(self, claim: Claim, lines: Iterable[tuple[int, str]]) -> None:
        if environment_secrets := find_environment_secrets():
            claim.add_secrets(environment_secrets)
        secrets = claim.secrets or ()
        self._schedule_flush(claim).lines += [
            (timestamp, mask_text(line, secrets)) for timestamp, line in lines
        ]

    def queue_due_tails(self) -> None:
        """A claim whose earlier lines are unwritten keeps its tail, so that an outage uses bounded memory."""
        if (now := read_monotonic_clock()) >= self.tails_due_at:
            for claim in [
                claim for claim in self._tails if not (claim in self._writes and self._writes[claim].lines)
            ]:
                self._queue_lines(claim, self._tails.pop(claim).lines)
            self.tails_due_at = now + TAIL_FLUSH_DELAY_SECONDS if self._tails else NEVER

    def set_field(self, claim: Claim, name: str, value: str | None) -> None:
        """Set a field of the task, if the claim is still valid. Only the last value is written."""
        self._schedule_flush(claim).fields[name] = value

    def set_xcom(self, claim: Claim, key: str, value: str | None) -> None:
        """Store an XCom of the task, if the claim is still valid."""
        writes = self._schedule_flush(claim)
        writes.xcom_values = (writes.xcom_values or {}) | {key: value}

    def add_transition(
        self, claim: Claim, transition: Transition, on_commit: CommitCallback | None = None
    ) -> None:
        """Apply `transition` if the claim is still valid. `on_commit` receives its result, or else None."""
        if claim in self._tails:
            self._queue_lines(claim, self._tails.pop(claim).lines)
        self._schedule_flush(claim).transitions.append((transition, on_commit))
        self.due_at = 0

    def _schedule_flush(self, claim: Claim) -> _PendingWrites:
        if self.due_at == NEVER:
            self.due_at = read_monotonic_clock() + _FLUSH_DELAY_SECONDS
        return self._writes.get(claim) or self._writes.setdefault(claim, _PendingWrites())

    @property
    def task_ids(self) -> set[int]:
        return {claim.id for claim in self._writes}

    @property
    def changed_task_ids(self) -> set[int]:
        """The tasks that have an uncommitted transition."""
        return {claim.id for claim, writes in self._writes.items() if writes.transitions}

    def apply_writes(self, transaction: Transaction) -> None:
        """`transaction` has locked each of `task_ids` that no other transaction had locked.

        It is safe to repeat after an unknown commit outcome, since the epoch fences what was applied.
        """
        self._results = {}
        tasks, now = transaction.tasks, transaction.now
        missing_ids = self.task_ids - tasks.keys()
        locked_ids = scheduling.get_epochs(transaction.connection, missing_ids) if missing_ids else {}
        for claim, writes in self._writes.items():
            if claim.id in locked_ids:
                continue
            task = tasks.get(claim.id)
            if task is not None and writes.lines:
                _append_lines(transaction, task, claim, writes)
            if task is not None and (writes.fields or writes.xcom_values) and claim.is_valid(task):
                for name, value in writes.fields.items():
                    setattr(task, name, value)
                if writes.xcom_values:
                    xcoms.write_values(transaction.connection, task, writes.xcom_values)
            self._results[claim] = [
                transition(task, now) if task is not None and claim.is_valid(task) else None
                for transition, _ in writes.transitions
            ]

    def after_commit(self) -> None:
        committed_writes = [(self._writes.pop(claim), results) for claim, results in self._results.items()]
        self._results = {}
        self.due_at = read_monotonic_clock() + LOCK_RETRY_DELAY_SECONDS if self._writes else NEVER
        for writes, results in committed_writes:
            for (_, on_commit), result in zip(writes.transitions, results, strict=True):
                if on_commit is not None:
                    on_commit(result)


def _append_lines(transaction: Transaction, task: Task, claim: Claim, writes: _PendingWrites) -> None:
    lines, count = writes.lines, writes.unconfirmed_line_count
    # The last line is checked, since the limit on a log's size may have discarded any other.
    if count and logs.contains_line(transaction.connection, task.id, *lines[count - 1]):
        del lines[:count]
    writes.unconfirmed_line_count = len(lines)
    logs.append_lines(transaction, task, claim.try_number, lines)
