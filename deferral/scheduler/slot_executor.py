"""The base of the local and in-process executors, which run steps under the scheduler's own lease."""

import itertools
from abc import abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from deferral.authoring.registry import is_loaded
from deferral.model.clock import read_monotonic_clock
from deferral.model.partitions import Partition, WorkType
from deferral.model.stack_requests import DUMP_STACK, FORMAT_STACK
from deferral.model.states import ORPHANED, SHUTDOWN, STOP
from deferral.model.task import Task
from deferral.model.trace_state import remove_wait
from deferral.model.transitions import steps
from deferral.scheduler.auxiliary_step import AuxiliaryStep
from deferral.scheduler.capacity import SlotCapacity
from deferral.scheduler.executor import Executor, Group
from deferral.scheduler.running_step import RunningStep
from deferral.scheduler.step_queries import run_query
from deferral.service.lease import ServiceStatus
from deferral.service.outbox import NEVER
from deferral.service.service import Service
from deferral.store import scheduling
from deferral.store.transaction import Transaction
from deferral.worker.protocol import Query, StepRequest

# Stop steps are still claimed for this long after the drain timeout.
_DRAIN_GRACE_PERIOD_SECONDS = 30
# For one transaction. The slots run one batch while the next is claimed.
_MAX_ASYNC_CLAIM_COUNT = 200


class SlotExecutor(Executor):
    """Tracks each step from its claim until its end is committed. A subclass provides the slots."""

    def __init__(self, service: Service, size: int, async_size: int = 0) -> None:
        super().__init__(service)
        self.capacity, self.async_capacity = SlotCapacity(size), SlotCapacity(async_size)
        self.callback_capacity = SlotCapacity(max(2, size // 4))  # separate, so that they delay no deadline
        self.steps: dict[
            tuple[int, int], RunningStep
        ] = {}  # by task id and epoch, or see `AuxiliaryStep.key`
        self._unconfirmed_claims: set[tuple[int, int]] = set()  # their commit has an unknown outcome
        self._free_journal_indexes: list[int] = []
        self._serials = itertools.count(1)
        self._requests: deque[tuple[RunningStep, Query]] = deque()
        self._timer_at = self._drain_deadline = NEVER

    @property
    @abstractmethod
    def classes(self) -> frozenset[str]:
        """The stored names of the classes that the slots have loaded."""

    @property
    @abstractmethod
    def listener_timeouts(self) -> dict[str, int]:
        """The timeout of each listener that the slots have loaded, by key."""

    @abstractmethod
    def assign_slots(self, new_steps: list[RunningStep]) -> None:
        """Set the `slot` of each step. The slot then reports its messages, its output and its end."""

    @property
    def async_classes(self) -> frozenset[str]:
        """Those of `classes` whose steps run in shared slots."""
        return frozenset()

    @property
    def routing_state(self) -> object:
        return self.classes, self.async_classes

    def get_group(self, partition: Partition) -> Group | None:
        if not is_loaded(partition.stored_class, self.classes):
            return None
        return Group(partition.kind, is_async=partition.stored_class in self.async_classes)

    def get_capacity(self, group: Group, claimed_tasks: Collection[Task]) -> int:
        if self.service.is_draining and (
            group.work_type != WorkType.STOP
            or read_monotonic_clock() > self._drain_deadline + _DRAIN_GRACE_PERIOD_SECONDS
        ):
            return 0
        if async_classes := self.async_classes:
            claimed_tasks = [
                task for task in claimed_tasks if (task.operator in async_classes) == group.is_async
            ]
        if not group.is_async:
            return self.capacity.get_free_slot_count(group.work_type, claimed_tasks)
        free_count = self.async_capacity.get_free_slot_count(group.work_type, claimed_tasks)
        return min(free_count, _MAX_ASYNC_CLAIM_COUNT - len(claimed_tasks))

    def get_timeout_capacity(self) -> int:
        async_count = (
            self.get_capacity(Group(WorkType.TIMEOUT, is_async=True), ()) if self.async_classes else 0
        )
        return max(super().get_timeout_capacity(), async_count)

    def check_task(self, task: Task) -> bool:
        return self.service.undecryptable.check_task(task)

    def claim_step(self, task: Task, now: int) -> None:
        steps.claim_step(task, self.service.lease.id, now)
        self._unconfirmed_claims.add((task.id, task.epoch))

    def start_steps(self, tasks: list[Task], now: int) -> None:
        clock_offset, async_classes, new_steps = self.service.database.clock.offset, self.async_classes, []
        for task in tasks:
            self._unconfirmed_claims.discard((task.id, task.epoch))
            deadline = steps.get_step_deadline(task, now)
            request = StepRequest.from_task(
                task, next(self._serials), self._pop_journal_index(), clock_offset, deadline
            )
            capacity = self.async_capacity if task.operator in async_classes else self.capacity
            step = self.steps[task.id, task.epoch] = RunningStep(self, task, request, capacity, now)
            capacity.acquire_slot(is_regular_step=step.is_regular_step)
            new_steps.append(step)
        self.assign_slots(new_steps)

    def _pop_journal_index(self) -> int:
        return self._free_journal_indexes.pop() if self._free_journal_indexes else len(self.steps)

    def create_auxiliary_step(
        self,
        task: Task,
        capacity: SlotCapacity,
        on_end: Callable[[bool], None],
        step_class: type[AuxiliaryStep] = AuxiliaryStep,
        **request_fields: Any,
    ) -> RunningStep:
        """The caller assigns its slot."""
        clock_offset = self.service.database.clock.offset
        request = StepRequest.from_task(
            task, next(self._serials), self._pop_journal_index(), clock_offset, None
        )
        request = request._replace(
            pending_timeout_reason=None,
            is_final_step=True,
            cleanup_method=None,
            trace=remove_wait(task.trace),
            **request_fields,
        )
        step = step_class(self, task, request, capacity, on_end)
        self.steps[step.key] = step
        capacity.acquire_slot(is_regular_step=False)
        return step

    def create_substitute(self, step: RunningStep) -> RunningStep:
        """An extra call of `on_kill`, for a step that cannot be stopped because its event loop is blocked.

        It has the last saved attributes, so the external work stops on time. The step's own stop follows.
        """
        substitute = self.create_auxiliary_step(
            step.task,
            step.capacity,
            step.handle_substitute_end,
            next_method=STOP,
            attributes=step.saved_attributes,
            stop_reason=step.due_stop_reason,
            is_kill_pending=1,
        )
        step.set_substitute(substitute)
        return substitute

    def run_timers(self) -> None:
        if (now := read_monotonic_clock()) < self._timer_at:
            return
        for step in self.steps.values():
            if now >= self._drain_deadline and step.stop_reason is None:
                step.request_stop(SHUTDOWN)
            if now >= step.deadline_monitor.check_at:
                step.deadline_monitor.run_check(step)
            if now >= step.kill_at:
                step.kill_process()
        drain_deadline = self._drain_deadline if now < self._drain_deadline else NEVER
        self._timer_at = min(
            [
                drain_deadline,
                *(min(step.kill_at, step.deadline_monitor.check_at) for step in self.steps.values()),
            ]
        )

    @property
    def next_timer_at(self) -> float:
        return self._timer_at

    def update_status(self, status: ServiceStatus) -> ServiceStatus:
        size = self.capacity.size + (self.async_capacity.size if self.async_classes else 0)
        ids_by_pid = defaultdict(list)
        for step in self.steps.values():
            if step.is_running and step.key == (step.id, step.epoch) and step.slot.pid is not None:
                ids_by_pid[step.slot.pid].append(step.id)
        return ServiceStatus(size, self._running_count, self.classes, ids_by_pid)

    @property
    def _running_count(self) -> int:
        return (
            self.capacity.running_count
            + self.async_capacity.running_count
            + self.callback_capacity.running_count
        )

    def after_lease_renewal(self) -> None:
        self.capacity.raise_process_limit()
        self.async_capacity.raise_process_limit()
        self.callback_capacity.raise_process_limit()

    def reconcile_claims(self, modified_task_ids: set[int], *, is_full: bool) -> None:
        if not is_full and not any(id in modified_task_ids for id, _ in self.steps):
            return
        held_tasks = self.service.database.run_query(
            partial(scheduling.get_held_tasks, holder=self.service.lease.id)
        )
        for step in self.steps.values():
            epoch, request, deadlines, stack = held_tasks.get(step.id, (None,) * 4)
            if stack in (FORMAT_STACK, DUMP_STACK) and step.key == (step.id, epoch):
                step.request_stack(is_forced=stack == DUMP_STACK)
            if (reason := request if epoch == step.epoch else ORPHANED) is not None:
                step.request_stop(reason)
            elif deadlines != step.task.deadlines:
                step.deadline_monitor.update_deadlines(step, deadlines)
        untracked_epochs = {
            id: epoch for id, (epoch, *_) in held_tasks.items() if (id, epoch) not in self.steps
        }
        if not untracked_epochs or self.service.run_transaction(
            partial(self._release_claims, untracked_epochs)
        ):
            self._unconfirmed_claims.clear()

    def _release_claims(self, epochs: dict[int, int], transaction: Transaction) -> bool:
        """Release rows that name this service and have no step. Return whether all could be locked."""
        transaction.lock_tasks(epochs, wait=False)
        for task in transaction.tasks.values():
            if task.is_held(self.service.lease.id, epochs[task.id]):
                is_unstarted = (task.id, task.epoch) in self._unconfirmed_claims
                (steps.release_claim if is_unstarted else steps.orphan_task)(task, transaction.now)
        return len(transaction.tasks) == len(epochs)

    def get_transaction_delay(self) -> float:
        return 0 if self._requests else NEVER

    def apply_results(self, transaction: Transaction) -> None:
        while self._requests:
            step, request = self._requests[0]
            step.send_response(request, run_query(transaction.connection, step.task, request))
            self._requests.popleft()  # only now, since the query may fail

    def drain(self, timeout_seconds: float) -> None:
        self._drain_deadline = min(self._drain_deadline, read_monotonic_clock() + timeout_seconds)
        self.schedule_timer(self._drain_deadline)

    @property
    def is_drained(self) -> bool:
        """During an outage it keeps the uncommitted outcomes until its lease ends."""
        service = self.service
        has_expired = service.is_disconnected and read_monotonic_clock() > service.lease.ends_at
        return not self._running_count and (not service.outbox or has_expired)

    def close(self) -> None:
        self.service.release_lease()

    # The `StepListener` protocol.

    def schedule_timer(self, at: float) -> None:
        self._timer_at = min(self._timer_at, at)

    def enqueue_request(self, step: RunningStep, request: Query) -> None:
        self._requests.append((step, request))

    def handle_fork_failure(self, step: RunningStep, cause: str) -> None:
        if not step.capacity.is_process_limited:
            self.service.log.warning("a slot %s; steps wait for the existing slots", cause)
        step.capacity.lower_process_limit()

    def remove_step(self, step: RunningStep) -> None:
        del self.steps[step.key]
        self._free_journal_indexes.append(step.request.journal_index)
