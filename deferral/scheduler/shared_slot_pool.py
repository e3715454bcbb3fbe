"""The pool of shared slot processes, which run the steps of async operators.

Timeout and stop steps have processes of their own, so that no regular step can delay them.
"""

import contextlib
import math
import os
from collections.abc import Callable

from deferral.model.clock import read_monotonic_clock
from deferral.process.fork_client import ForkServerClient
from deferral.process.fork_protocol import NOT_STARTED
from deferral.scheduler.auxiliary_step import AuxiliaryStep
from deferral.scheduler.running_step import RunningStep
from deferral.scheduler.shared_slot_process import MAX_STEP_COUNT, SharedSlotProcess
from deferral.scheduler.slot_pool import MAX_IDLE_SECONDS
from deferral.service.outbox import NEVER
from deferral.service.service import Service

_CHECK_INTERVAL_SECONDS = 0.02
# A class is moved to slots of its own once it has blocked loops for this long within one window.
_MAX_BLOCKED_SECONDS, _BLOCKED_WINDOW_SECONDS = 1, 10
# Another process is forked when each has this many steps. One scheduler cannot keep more than four busy.
_SCALE_UP_STEP_COUNT, _MAX_BUSY_SLOT_COUNT = 100, 4
# Above this number of processes, none is replaced merely for a leftover asyncio task.
_MAX_SLOT_COUNT = 32


class SharedSlotPool:
    def __init__(
        self,
        service: Service,
        fork_client: ForkServerClient,
        journal_fd: int,
        drain_seconds: float,
        create_substitute: Callable[[RunningStep], RunningStep],
    ) -> None:
        self.fork_client, self.journal_fd, self.drain_seconds = fork_client, journal_fd, drain_seconds
        self._service, self._create_substitute = service, create_substitute
        self._slots: list[SharedSlotProcess] = []
        self._blocking_classes: frozenset[str] = frozenset()
        self._blocked_seconds: dict[str, float] = {}  # by class, in the current window
        self._window_ends_at = 0.0
        self.next_check_at = NEVER
        # The scheduler and the database need cores too.
        self._busy_slot_limit = max(1, min((os.process_cpu_count() or 1) // 2, _MAX_BUSY_SLOT_COUNT))

    @property
    def classes(self) -> frozenset[str]:
        async_classes = self.fork_client.async_classes
        return async_classes - self._blocking_classes if self._blocking_classes else async_classes

    def start_steps(self, steps: list[RunningStep]) -> None:
        if not steps:
            return
        self.next_check_at = min(self.next_check_at, read_monotonic_clock() + _CHECK_INTERVAL_SECONDS)
        for is_regular in (False, True):
            unassigned_steps = [step for step in steps if step.is_regular_step == is_regular]
            try:
                while unassigned_steps:
                    self._assign_steps(unassigned_steps, is_regular)
            except OSError as error:
                for step in unassigned_steps:
                    step.handle_slot_exit(f"{NOT_STARTED}: {error}", has_started=False)

    def _assign_steps(self, steps: list[RunningStep], is_regular: bool) -> None:
        """Move some of `steps` to the least loaded slot."""
        slots = self._get_available_slots(is_regular) or [self._fork_slot(is_regular)]
        ready_slots = [slot for slot in slots if slot.is_ready] or slots
        slot = min(ready_slots, key=lambda slot: len(slot.steps))
        total_count = len(steps) + sum(len(slot.steps) for slot in ready_slots)
        share = math.ceil(total_count / len(ready_slots))
        step_count = min(share, MAX_STEP_COUNT) - len(slot.steps)
        slot.send_steps(steps[:step_count])
        del steps[:step_count]
        if len(slots) < self._busy_slot_limit and total_count >= _SCALE_UP_STEP_COUNT * len(slots):
            self._fork_slot(is_regular)

    def _get_available_slots(self, is_regular: bool) -> list[SharedSlotProcess]:
        return [
            slot
            for slot in self._slots
            if slot.is_regular == is_regular
            and len(slot.steps) < MAX_STEP_COUNT
            and not (slot.is_retiring or slot.is_outdated or slot.is_blocked)
        ]

    def _fork_slot(self, is_regular: bool) -> SharedSlotProcess:
        self._slots.append(slot := SharedSlotProcess(self, is_regular=is_regular))
        return slot

    def handle_leftover_tasks(self, slot: SharedSlotProcess) -> None:
        if len(self._slots) < _MAX_SLOT_COUNT:
            slot.retire()

    def remove_slot(self, slot: SharedSlotProcess) -> None:
        self._slots.remove(slot)

    def check_slots(self) -> None:
        if (now := read_monotonic_clock()) < self.next_check_at:
            return
        for slot in list(self._slots):
            slot.enforce_kill_timeout()
            slot.check_progress()
            if slot.monitor.stalled_check_count and slot.monitor.current_key and slot.is_ready:
                self._record_stall(slot, now)
            if slot.is_blocked:
                self._bypass_slot(slot)
        is_active = any(slot.steps for slot in self._slots)
        self.next_check_at = now + _CHECK_INTERVAL_SECONDS if is_active else NEVER

    def _record_stall(self, slot: SharedSlotProcess, now: float) -> None:
        if (step := slot.steps.get(slot.monitor.current_key)) is None:
            return
        if now >= self._window_ends_at:
            self._blocked_seconds, self._window_ends_at = {}, now + _BLOCKED_WINDOW_SECONDS
        name = step.request.operator
        blocked_seconds = self._blocked_seconds.get(name, 0) + slot.measure_blocked_seconds(
            _CHECK_INTERVAL_SECONDS
        )
        self._blocked_seconds[name] = blocked_seconds
        if blocked_seconds >= _MAX_BLOCKED_SECONDS and name not in self._blocking_classes:
            self._blocking_classes |= {name}
            self._service.metrics.increment_counter("operators_blocking")
            warning = (
                f"{name} blocked a shared event loop for over {_MAX_BLOCKED_SECONDS} s, so each of its "
                "steps now takes a process; await instead, or use asyncio.to_thread for a blocking call"
            )
            self._service.log.warning("task %d: %s", step.id, warning)
            step.log_warning(warning)
            for other_slot in list(self._slots):
                self._reassign_unstarted_steps(other_slot)

    def _bypass_slot(self, slot: SharedSlotProcess) -> None:
        self._reassign_unstarted_steps(slot)
        self.start_steps(
            [
                self._create_substitute(step)
                for step in slot.steps.values()
                if step.needs_substitute and step.has_current_lease
            ]
        )

    def _reassign_unstarted_steps(self, slot: SharedSlotProcess) -> None:
        steps, classes = slot.revoke_unstarted_steps(), self.classes
        for step in steps:
            can_share = step.request.operator in classes or isinstance(step, AuxiliaryStep)
            if not (can_share and step.has_current_lease):
                step.release_claim()
        self.start_steps([step for step in steps if step.is_running])

    def resize_idle_slots(self) -> None:
        """Keep one slot of each kind, so that a deadline does not wait for the apps' import."""
        for slot in self._slots:
            if slot.is_outdated or slot.is_retiring:
                slot.retire()
        for is_regular in (False, True):
            slots = self._get_available_slots(is_regular)
            for slot in slots[1:]:
                if not slot.steps and read_monotonic_clock() - slot.last_used_at > MAX_IDLE_SECONDS:
                    slot.retire()
            if not slots and self.fork_client.async_classes:
                with contextlib.suppress(OSError):
                    self._fork_slot(is_regular)
