"""The pool of slot processes: forked on demand, reused while they are clean, and terminated when idle.

Waking an idle process costs five times as much as a trivial step. So steps of a type that has been fast are
sent to a few slots in batches, and a batch is split as soon as one of its steps turns out to be slow.
"""

import contextlib
import os

from deferral.authoring.registry import get_builtin_module
from deferral.model.clock import read_monotonic_clock
from deferral.process.fork_client import ForkServerClient
from deferral.process.fork_protocol import NOT_STARTED
from deferral.scheduler.capacity import SlotCapacity
from deferral.scheduler.running_step import RunningStep, StepType
from deferral.scheduler.slot_process import SlotProcess
from deferral.service.outbox import NEVER

# Idle slots that only timeout and stop steps may use, so that a deadline does not wait for the apps' import.
_RESERVED_SLOT_COUNT = 2
_MIN_IDLE_SLOT_COUNT = _RESERVED_SLOT_COUNT + 1
MAX_IDLE_SECONDS = 30
# A step type gains a point for each fast step and loses the penalty for a slow one. It is batched above zero.
_FAST_STEP_SECONDS = 0.001
_MAX_SPEED_SCORE, _SLOW_STEP_PENALTY = 16, 4
_MIN_BATCH_SIZE = 4
# A batch is split after its current step has run for this long.
_STALL_TIMEOUT_SECONDS = 0.003
# The same before that step has begun. The slot may be waiting for a CPU, and more slots would not help.
_START_TIMEOUT_SECONDS = 0.05


class SlotPool:
    def __init__(self, fork_client: ForkServerClient, journal_fd: int, capacity: SlotCapacity) -> None:
        self.fork_client, self.journal_fd, self._capacity = fork_client, journal_fd, capacity
        self._idle_slots: list[SlotProcess] = []  # a stack, since the last used slot has warm CPU caches
        self._starting_slots: dict[SlotProcess, None] = {}  # assigned and not yet ready, oldest first
        self._speed_scores: dict[StepType, int] = {}
        # The current step of each slot that has a batch, and the time at which it was first seen.
        self._batches: dict[SlotProcess, tuple[RunningStep, float]] = {}
        self._check_at = NEVER
        self._cpu_count = os.process_cpu_count() or 1

    def start_steps(self, steps: list[RunningStep]) -> None:
        fast_steps = []
        for step in steps:
            operator = step.request.operator
            if operator not in self.fork_client.classes and (module := get_builtin_module(operator)):
                self.fork_client.preload_module(module)
            if len(steps) > 1 and self._speed_scores.get(step.step_type, 0) > 0:
                fast_steps.append(step)
            else:
                self._assign_slot([step])
        self.start_batches(fast_steps, max(1, min(self._cpu_count, len(fast_steps) // _MIN_BATCH_SIZE)))

    def start_batches(self, steps: list[RunningStep], batch_count: int) -> None:
        for batch in filter(None, (steps[index::batch_count] for index in range(batch_count))):
            if (slot := self._assign_slot(batch)) is not None:
                if not self._batches:
                    self._check_at = read_monotonic_clock() + _STALL_TIMEOUT_SECONDS
                self._batches[slot] = slot.steps[0], read_monotonic_clock()

    def _assign_slot(self, steps: list[RunningStep]) -> SlotProcess | None:
        try:
            slot = self._pop_idle_slot(steps) or SlotProcess(self)
        except OSError as error:
            for step in steps:
                step.handle_slot_exit(f"{NOT_STARTED}: {error}", has_started=False)
            return None
        if not slot.is_ready:
            self._starting_slots[slot] = None
        slot.send_steps(steps)
        return slot

    def _pop_idle_slot(self, steps: list[RunningStep]) -> SlotProcess | None:
        idle_slots = self._idle_slots
        while idle_slots and idle_slots[-1].is_outdated:
            idle_slots.pop().terminate()
        can_use_reserve = self._capacity.is_process_limited or any(map(self._is_urgent, steps))
        return (
            idle_slots.pop() if len(idle_slots) > (0 if can_use_reserve else _RESERVED_SLOT_COUNT) else None
        )

    def _is_urgent(self, step: RunningStep) -> bool:
        """Whether it is a timeout step or a stop step. A callback has another capacity."""
        return not step.is_regular_step and step.capacity is self._capacity

    def record_duration(self, step_type: StepType, seconds: float) -> None:
        score = self._speed_scores.get(step_type, 0) + (
            1 if seconds < _FAST_STEP_SECONDS else -_SLOW_STEP_PENALTY
        )
        self._speed_scores[step_type] = max(-_SLOW_STEP_PENALTY, min(score, _MAX_SPEED_SCORE))

    def handle_idle_slot(self, slot: SlotProcess) -> None:
        """`slot` takes over the steps of a slot that is still importing the apps, if there is one."""
        self._batches.pop(slot, None)
        if self._starting_slots and not slot.is_outdated:
            starting_slot = min(
                self._starting_slots, key=lambda other: not any(map(self._is_urgent, other.steps))
            )
            is_movable = all(step.has_current_lease for step in starting_slot.steps)
            if is_movable and (steps := starting_slot.revoke_unstarted_steps()):
                slot.send_steps(steps)
                if self._batches.pop(starting_slot, None):
                    self._batches[slot] = steps[0], read_monotonic_clock()
                del self._starting_slots[starting_slot]
                if not starting_slot.steps:
                    starting_slot.idle_since = read_monotonic_clock()
                    self._idle_slots.insert(0, starting_slot)
                return
        self._idle_slots.append(slot)

    def handle_ready_slot(self, slot: SlotProcess) -> None:
        self._starting_slots.pop(slot, None)

    def remove_slot(self, slot: SlotProcess) -> None:
        self._batches.pop(slot, None)
        self._starting_slots.pop(slot, None)
        if slot in self._idle_slots:
            self._idle_slots.remove(slot)

    @property
    def next_check_at(self) -> float:
        return self._check_at if self._batches else NEVER

    def split_stalled_batches(self) -> None:
        if (now := read_monotonic_clock()) < self.next_check_at:
            return
        for slot, (current_step, first_seen_at) in list(self._batches.items()):
            if slot.steps and (slot.steps[0] is not current_step or not slot.is_ready):
                self._batches[slot] = slot.steps[0], now
            elif now >= first_seen_at + (
                _STALL_TIMEOUT_SECONDS if slot.has_started_step else _START_TIMEOUT_SECONDS
            ):
                self._batches.pop(slot, None)
                slot.split_batch()
        self._check_at = now + _STALL_TIMEOUT_SECONDS

    def resize_idle_slots(self) -> None:
        idle_slots = self._idle_slots
        for slot in [slot for slot in idle_slots if slot.is_outdated]:
            idle_slots.remove(slot)
            slot.terminate()
        while (
            len(idle_slots) > _MIN_IDLE_SLOT_COUNT
            and read_monotonic_clock() - idle_slots[0].idle_since > MAX_IDLE_SECONDS
        ):
            idle_slots.pop(0).terminate()
        with contextlib.suppress(OSError):
            while len(idle_slots) < _MIN_IDLE_SLOT_COUNT:
                idle_slots.insert(0, SlotProcess(self))
