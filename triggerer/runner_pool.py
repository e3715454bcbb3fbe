"""The pool of runner processes, which isolates a trigger that blocks or crashes its runner.

Each group has a runner. A trigger starts in the shared group, unless its class has blocked a runner.
"""

import contextlib
import itertools
import os
import socket
from collections import defaultdict
from collections.abc import Collection, Hashable

from deferral.model.clock import read_monotonic_clock
from deferral.model.errors import TaskDeferralError, TaskError
from deferral.process.channel import Message, NonBlockingChannel
from deferral.process.fork_client import ForkServerClient
from deferral.process.instrumented_loop import LoopMonitor
from deferral.service.outbox import NEVER
from deferral.service.service import Service
from triggerer import protocol
from triggerer.claim import TriggerClaim
from triggerer.trigger_tasks import CLEANUP_TIMEOUT_SECONDS

RUNNER_MODULE = "triggerer.runner"
_SHARED_GROUP = ""
_CHECK_INTERVAL_SECONDS = 0.25
# Consecutive checks without a new callback: inside a trigger's code, and outside it. These are counts
# and not durations, so that a stall of the triggerer is not attributed to a runner.
_BLOCKED_CHECK_COUNT, _FROZEN_CHECK_COUNT = 4, 16
_MAX_CRASH_COUNT = 3
_MAX_RUNNER_COUNT = 32


class _Runner:
    def __init__(self, pool: RunnerPool, group: Hashable) -> None:
        self.group, self.generation = group, pool.fork_client.generation
        self.claims: dict[int, TriggerClaim] = {}  # by key, until the trigger's coroutine ends
        self.kill_at = NEVER
        parent_socket, child_socket = socket.socketpair()
        with child_socket, contextlib.ExitStack() as exit_stack:
            self.monitor = LoopMonitor()
            exit_stack.callback(os.close, self.monitor.fd)
            fds = child_socket.fileno(), self.monitor.fd
            self.child_id = pool.fork_client.fork_child(
                RUNNER_MODULE, fds, lambda cause, _: pool.handle_runner_exit(self, cause), is_leased=False
            )
        self.channel = NonBlockingChannel(
            pool.fork_client.reactor, parent_socket, lambda message: pool.handle_message(self, message)
        )

    def get_active_claims(self) -> list[TriggerClaim]:
        return [claim for key, claim in self.claims.items() if claim.key == key and not claim.is_finished]

    def get_current_claim(self) -> TriggerClaim | None:
        return self.claims.get(self.monitor.current_key)


class RunnerPool:
    def __init__(self, service: Service, fork_client: ForkServerClient) -> None:
        self.fork_client, self._clock = fork_client, service.database.clock
        self._outbox, self._metrics = service.outbox, service.metrics
        self._sent_clock_offset = self._clock.offset
        self._runners: list[_Runner] = []
        self._runners_by_group: dict[Hashable, _Runner] = {}
        self._blocking_classes: set[str] = set()
        self._serial_counter = itertools.count(1)
        self._unassigned_claims: list[TriggerClaim] = []
        self.next_timer_at = NEVER
        self._is_closing = False

    @property
    def classes(self) -> frozenset[str]:
        return self.fork_client.classes

    @property
    def is_closed(self) -> bool:
        return self._is_closing and not self._runners

    def request_class(self, stored_name: str) -> None:
        self.fork_client.request_class(stored_name)

    def start_triggers(self, claims: Collection[TriggerClaim]) -> None:
        claims_by_group: defaultdict[Hashable, list[TriggerClaim]] = defaultdict(list)
        for claim in claims:
            group: Hashable = claim.trigger if claim.trigger in self._blocking_classes else _SHARED_GROUP
            claims_by_group[group].append(claim)
        for group, group_claims in claims_by_group.items():
            self._start_in_group(group, group_claims)

    def _start_in_group(self, group: Hashable, claims: Collection[TriggerClaim]) -> None:
        if self._is_closing or not claims:
            return
        self.next_timer_at = min(self.next_timer_at, read_monotonic_clock() + _CHECK_INTERVAL_SECONDS)
        runner = self._runners_by_group.get(group)
        if runner is None or runner.generation != self.fork_client.generation:
            try:
                # A runner of an earlier generation lacks the new classes. It closes after its last trigger.
                runner = self._runners_by_group[group] = _Runner(self, group)
            except OSError:
                self._unassigned_claims += claims
                return
            self._runners.append(runner)
        for claim in claims:
            claim.key = next(self._serial_counter)
            runner.claims[claim.key] = claim
        runner.channel.send(
            protocol.SetClockOffset(self._clock.offset),
            *[
                protocol.StartTrigger(
                    claim.key, claim.trigger, claim.arguments, claim.heartbeat_timeout, claim.task_identity
                )
                for claim in claims
            ],
        )

    def cancel_triggers(self, claims: Collection[TriggerClaim]) -> None:
        for runner in self._runners:
            if keys := [claim.key for claim in claims if claim.key in runner.claims]:
                runner.channel.send(protocol.CancelTriggers(keys))

    def read_events(self) -> None:
        for runner in self._runners:
            runner.channel.read_messages()

    def handle_message(self, runner: _Runner, message: Message) -> None:
        if isinstance(message, protocol.TriggersEnded):
            for key in message.keys:
                runner.claims.pop(key, None)
        elif isinstance(message, protocol.TriggerReport) and (claim := runner.claims.get(message.key)):
            claim.handle_report(message, self._outbox)
            # If the trigger was restarted in another runner, that run is now redundant.
            if claim.is_finished and claim.key != message.key:
                self.cancel_triggers([claim])

    def run_timers(self) -> None:
        if (now := read_monotonic_clock()) < self.next_timer_at:
            return
        if self._sent_clock_offset != self._clock.offset:  # prevents clock drift in long waits
            self._sent_clock_offset = self._clock.offset
            for runner in self._runners:
                runner.channel.send(protocol.SetClockOffset(self._clock.offset))
        unassigned_claims, self._unassigned_claims = self._unassigned_claims, []
        self.start_triggers([claim for claim in unassigned_claims if not claim.is_finished])
        for runner in list(self._runners):
            if runner.kill_at != NEVER:
                if now >= runner.kill_at:
                    self.fork_client.kill_child(runner.child_id)
            elif self._runners_by_group.get(_SHARED_GROUP) is not runner and not runner.get_active_claims():
                self._close_runner(runner)
            else:
                self._check_runner(runner)
        has_active_runner = any(runner.claims or runner.kill_at != NEVER for runner in self._runners)
        is_active = has_active_runner or self._unassigned_claims
        self.next_timer_at = now + _CHECK_INTERVAL_SECONDS if is_active else NEVER

    def _check_runner(self, runner: _Runner) -> None:
        runner.monitor.check_progress()
        if runner.monitor.stalled_check_count == _BLOCKED_CHECK_COUNT and (
            claim := runner.get_current_claim()
        ):
            self._isolate_blocking_trigger(runner, claim)
        elif runner.monitor.stalled_check_count >= _FROZEN_CHECK_COUNT and runner.get_current_claim() is None:
            self.fork_client.kill_child(runner.child_id)

    def _isolate_blocking_trigger(self, runner: _Runner, current_claim: TriggerClaim) -> None:
        """`current_claim` stays in `runner` and keeps its state. The others restart in other runners."""
        if runner.group == ("isolated", current_claim.id):
            return
        self._metrics.increment_counter("triggers_blocking")
        self._log_line(
            current_claim,
            f"WARNING the trigger {current_claim.trigger} blocked its event loop for over a second, "
            "and is now isolated; await instead, or use asyncio.to_thread for a blocking call",
        )
        self._blocking_classes.add(current_claim.trigger)
        runner.channel.read_messages()
        moved_claims = [claim for claim in runner.get_active_claims() if claim is not current_claim]
        if len(self._runners) >= _MAX_RUNNER_COUNT:
            # At the limit, the triggers of this class share the runner, and block only each other.
            moved_claims = [claim for claim in moved_claims if claim.trigger != current_claim.trigger]
            self._set_group(runner, current_claim.trigger)
        else:
            self._set_group(runner, ("isolated", current_claim.id))
        runner.channel.send(protocol.CancelTriggers([claim.key for claim in moved_claims]))
        self.start_triggers(moved_claims)

    def _set_group(self, runner: _Runner, group: Hashable) -> None:
        if self._runners_by_group.get(runner.group) is runner:
            del self._runners_by_group[runner.group]
        runner.group = group
        if isinstance(group, str):
            self._runners_by_group.setdefault(group, runner)

    def handle_runner_exit(self, runner: _Runner, cause: str) -> None:
        runner.channel.read_messages()
        runner.channel.close()
        self._runners.remove(runner)
        self._set_group(runner, None)
        claims = runner.get_active_claims()
        if runner.kill_at != NEVER or not claims:
            return
        self._metrics.increment_counter("runners_lost")
        if not runner.monitor.has_started:  # the runner exited before any trigger started
            self._unassigned_claims += claims
            return
        current_claim = claims[0] if len(runner.claims) == 1 else runner.get_current_claim()
        if current_claim is None:
            self._bisect_claims(claims)
            return
        if current_claim in claims:
            claims.remove(current_claim)
            self._record_crash(current_claim, cause)
        self.start_triggers(claims)

    def _record_crash(self, current_claim: TriggerClaim, cause: str) -> None:
        """The first crashes only restart the trigger, since another process may have killed the runner."""
        current_claim.crash_count += 1
        message = f"the process that ran the trigger {current_claim.trigger} {cause}"
        if current_claim.crash_count < _MAX_CRASH_COUNT:
            self._log_line(current_claim, f"WARNING {message}; restarting the trigger in an isolated process")
            self._start_in_group(("isolated", current_claim.id), [current_claim])
            return
        message += f", {_MAX_CRASH_COUNT} times"
        self._log_line(current_claim, f"ERROR {message}")
        error = TaskError(TaskDeferralError.__name__, message).dumps()
        report = protocol.TriggerFailed(current_claim.key, self._clock.get_timestamp(), error)
        current_claim.handle_report(report, self._outbox)

    def _bisect_claims(self, claims: list[TriggerClaim]) -> None:
        """A crash in a thread identifies no trigger, so each further crash splits the triggers in two."""
        for claim in claims:
            claim.unattributed_crash_count += 1
        repeated_claims = [claim for claim in claims if claim.unattributed_crash_count > 1]
        self.start_triggers([claim for claim in claims if claim.unattributed_crash_count == 1])
        for claim_group in (repeated_claims[::2], repeated_claims[1::2]):
            self._start_in_group(("bisection", next(self._serial_counter)), claim_group)

    def _log_line(self, claim: TriggerClaim, line: str) -> None:
        self._outbox.add_log_lines(claim, self._clock.get_timestamp(), [line])

    def _close_runner(self, runner: _Runner) -> None:
        self._set_group(runner, None)
        runner.channel.send(protocol.CloseRunner())
        runner.kill_at = read_monotonic_clock() + CLEANUP_TIMEOUT_SECONDS
        self.next_timer_at = min(self.next_timer_at, read_monotonic_clock() + _CHECK_INTERVAL_SECONDS)

    def close(self) -> None:
        self._is_closing = True
        for runner in self._runners:
            if runner.kill_at == NEVER:
                self._close_runner(runner)
