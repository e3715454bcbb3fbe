"""The component that calls `on_overdue` and listeners, for each callback row that its executor can run."""

import dataclasses
import json
import logging
from functools import partial

from deferral.model.clock import SECOND
from deferral.model.partitions import WorkType
from deferral.model.policy import dump_policy
from deferral.model.states import LISTENER, OVERDUE
from deferral.scheduler.auxiliary_step import ListenerStep
from deferral.scheduler.running_step import RunningStep
from deferral.scheduler.slot_executor import SlotExecutor
from deferral.service.component import Component, PendingWork
from deferral.service.outbox import NEVER
from deferral.store import callbacks
from deferral.store.backends.base import Connection
from deferral.store.callbacks import Callback
from deferral.store.notifications import Notification
from deferral.store.transaction import TASK_FIELDS, Transaction

# Before the second and the third attempt at a listener's call.
_RETRY_DELAYS = (10 * SECOND, 60 * SECOND)
_REGISTRATION_INTERVAL, _REGISTRATION_TTL = 600 * SECOND, 86_400 * SECOND


class CallbackRunner(Component):
    def __init__(self, executor: SlotExecutor) -> None:
        super().__init__(executor.service)
        self._executor = executor
        self._may_have_work = False
        self._running_ids: set[int] = set()
        self._completed_ids: list[int] = []
        self._retry_delays: dict[int, int] = {}  # by callback id
        self._claims: list[Callback] = []  # valid only during a transaction
        self._registered_keys: set[str] = set()
        self._registered_at = 0

    def after_lease_renewal(self) -> None:
        self.register_listeners()
        rows, now = self.service.database.listeners.cached_rows, self.service.database.clock.get_timestamp()
        # After a long outage, the other services need time to renew their listeners.
        is_past_startup = now - self.service.lease.started_at > _REGISTRATION_INTERVAL
        if is_past_startup and any(renewed_at < now - _REGISTRATION_TTL for _, renewed_at in rows or ()):
            remove = partial(callbacks.remove_listeners, renewed_before=now - _REGISTRATION_TTL)
            for key in self.service.run_transaction(remove):
                self.service.log.warning(
                    "no service has loaded the listener %s for a day; its calls are deleted", key
                )

    def before_transaction(self) -> None:
        if self._executor.listener_timeouts.keys() != self._registered_keys:
            self.register_listeners()

    def register_listeners(self) -> None:
        keys, database = set(self._executor.listener_timeouts), self.service.database
        now = database.clock.get_timestamp()
        if keys and (keys != self._registered_keys or now - self._registered_at > _REGISTRATION_INTERVAL):
            self.service.run_transaction(partial(callbacks.register_listeners, keys=keys))
            database.run_query(database.listeners.refresh_cache)
            self._registered_at = now
        self._registered_keys = keys

    def handle_notification(self, notification: Notification) -> None:
        self._may_have_work |= notification.has_callbacks

    def refresh_work(self, connection: Connection, pending_work: PendingWork) -> None:
        if pending_work.partitions is not None:
            self._may_have_work = pending_work.has_callbacks and callbacks.has_ready_callback(
                connection, self._claimer, self.service.database.clock.get_timestamp()
            )

    @property
    def _claimer(self) -> callbacks.Claimer:
        names = [*self._executor.classes, *self._executor.listener_timeouts]
        return callbacks.Claimer(self.service.lease.id, names, self.service.queues, self._running_ids)

    @property
    def _free_slot_count(self) -> int:
        if not self._may_have_work or self.service.is_draining:
            return 0
        capacity = self._executor.callback_capacity
        return min(capacity.size - capacity.running_count, capacity.get_free_slot_count(WorkType.STOP, ()))

    def get_transaction_delay(self) -> float:
        return 0 if self._completed_ids or self._retry_delays or self._free_slot_count > 0 else NEVER

    def apply_results(self, transaction: Transaction) -> None:
        self._claims = []
        callbacks.delete_callbacks(transaction, self._completed_ids, self.service.lease.id)
        if self._retry_delays:
            callbacks.postpone_callbacks(transaction, self._retry_delays)

    def claim_tasks(self, transaction: Transaction) -> None:
        if (limit := self._free_slot_count) > 0:
            self._claims, self._may_have_work = callbacks.claim_callbacks(transaction, self._claimer, limit)

    def after_commit(self, transaction: Transaction) -> None:
        self._running_ids.difference_update(self._completed_ids, self._retry_delays)
        claims, self._claims, self._completed_ids, self._retry_delays = self._claims, [], [], {}
        if claims:
            self._running_ids.update(callback.id for callback in claims)
            self._executor.assign_slots([self._create_step(callback) for callback in claims])

    def _create_step(self, callback: Callback) -> RunningStep:
        executor, task, key = self._executor, callback.task, callback.listener_key
        if key is None:
            on_end = partial(self._handle_overdue_end, callback.id)
            return executor.create_auxiliary_step(
                task, executor.callback_capacity, on_end, next_method=OVERDUE
            )
        policy = task.parsed_policy._replace(kill_grace=executor.listener_timeouts[key])
        return executor.create_auxiliary_step(
            dataclasses.replace(task, policy=dump_policy(policy)),
            executor.callback_capacity,
            partial(self._handle_listener_end, callback),
            step_class=ListenerStep,
            next_method=LISTENER,
            event=json.dumps([key, callback.details, [getattr(task, name) for name in TASK_FIELDS]]),
        )

    def _handle_overdue_end(self, id: int, has_completed: bool) -> None:
        if has_completed:
            self._completed_ids.append(id)
        else:
            self._running_ids.discard(id)  # the next poll claims it again

    def _handle_listener_end(self, callback: Callback, has_succeeded: bool) -> None:
        is_last_attempt = callback.attempt_number >= callbacks.MAX_ATTEMPTS
        if has_succeeded or is_last_attempt:
            self._completed_ids.append(callback.id)
        else:
            self._retry_delays[callback.id] = _RETRY_DELAYS[callback.attempt_number - 1]
        if not has_succeeded:
            self.service.metrics.increment_counter("listener_failures")
            self.service.log.log(
                logging.ERROR if is_last_attempt else logging.WARNING,
                "the listener %s failed in attempt %d of %d; see the log of task %d",
                callback.listener_key,
                callback.attempt_number,
                callbacks.MAX_ATTEMPTS,
                callback.task.id,
            )

    @property
    def is_drained(self) -> bool:
        return not (self._completed_ids or self._retry_delays) or self.service.is_disconnected
