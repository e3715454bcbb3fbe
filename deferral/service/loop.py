"""The loop that runs a process's components. The harness calls the same `run_once` as a real process."""

from collections.abc import Sequence

from deferral.model.clock import read_monotonic_clock
from deferral.model.errors import DatabaseUnavailable
from deferral.service.component import Component, PendingWork
from deferral.service.lease import ServiceStatus
from deferral.service.outbox import NEVER
from deferral.service.partition_index import UNKNOWN_KEY
from deferral.service.reporting import count_transitions
from deferral.service.service import Service
from deferral.store import scheduling, staging
from deferral.store.backends.base import Connection
from deferral.store.notifications import Notification
from deferral.store.transaction import Transaction

_MIN_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS = 0.02, 0.5
# The cost of listing the partitions is linear in their number, so the minimum interval is too.
_LISTING_INTERVAL_PER_PARTITION_SECONDS = 100e-6
# Between two chunks of a large submit whose client may have exited.
_STAGED_CHUNK_DELAY_SECONDS = 0.1
# A stream of single submits would cost two transactions each. So if new work is notified within the window
# after a small transaction, the next transaction is delayed. An isolated submit is never delayed.
_SMALL_TRANSACTION_SIZE = 8
_DEBOUNCE_WINDOW_SECONDS, _DEBOUNCE_DELAY_SECONDS = 0.0002, 0.002


class ServiceLoop:
    """Runs one transaction for all of its components whenever any of them has work.

    The first component's service is named in the history, and counts the transitions.
    """

    def __init__(self, components: Sequence[Component], *, is_debounced: bool = True) -> None:
        self._components, self._is_debounced = components, is_debounced
        self.services = list(dict.fromkeys(component.service for component in components))
        self._database = self.services[0].database
        self._unhandled = Notification(needs_refresh=True)
        self._paused_until = self._backoff_seconds = self._small_commit_at = self._next_listing_at = 0.0
        self._database.observers = [*self._database.observers, self.handle_notification]

    def handle_notification(self, notification: Notification) -> None:
        self._unhandled.modified_task_ids |= notification.modified_task_ids
        self._unhandled.has_service_changes |= notification.has_service_changes
        self._unhandled.needs_refresh |= notification.needs_refresh
        if (
            notification.partitions
            and read_monotonic_clock() < self._small_commit_at + _DEBOUNCE_WINDOW_SECONDS
        ):
            self._paused_until = max(self._paused_until, self._small_commit_at + _DEBOUNCE_DELAY_SECONDS)
        for component in self._components:
            component.handle_notification(notification)

    def invalidate_cache(self) -> None:
        """Make the next `run_once` read all pending work, regardless of any backoff or rate limit."""
        self._unhandled.needs_refresh = True
        self._paused_until = self._next_listing_at = 0

    def get_sleep_timeout(self) -> float:
        """The seconds until the next `run_once` is needed, if no notification arrives."""
        now, unhandled = read_monotonic_clock(), self._unhandled
        timer_at = min([component.next_timer_at for component in self._components])
        if self._paused_until > now:
            return min(self._paused_until, timer_at) - now
        if unhandled.needs_refresh or unhandled.modified_task_ids or unhandled.has_service_changes:
            return 0
        for service in self.services:
            timer_at = min(timer_at, service.lease.next_heartbeat_at, service.refresh_at)
        return min(timer_at - now, self._get_transaction_delay())

    def _get_transaction_delay(self) -> float:
        flush_at = min([min(service.outbox.due_at, service.outbox.tails_due_at) for service in self.services])
        flush_delay = flush_at - read_monotonic_clock()
        if flush_delay <= 0:
            return 0
        return min(flush_delay, *[component.get_transaction_delay() for component in self._components])

    def run_once(self) -> bool:
        """Do what is due without sleeping, and return whether a transaction ran."""
        for component in self._components:
            component.run_timers()
        if read_monotonic_clock() < self._paused_until:
            return False
        try:
            self._update_cache()
            if has_work := self._get_transaction_delay() <= 0:
                self.run_transaction()
        except DatabaseUnavailable as error:
            self._back_off(error)
            return False
        if self._backoff_seconds:
            self._backoff_seconds = 0
            for service in self.services:
                service.is_disconnected = False
                service.log.info("the database is available again")
        return has_work

    def _update_cache(self) -> None:
        unhandled, now = self._unhandled, read_monotonic_clock()
        has_service_changes, unhandled.has_service_changes = unhandled.has_service_changes, False
        for service in self.services:
            if has_service_changes or now >= service.lease.next_heartbeat_at:
                self._send_heartbeat(service)
        if unhandled.needs_refresh or unhandled.modified_task_ids:
            for component in self._components:
                component.reconcile_claims(unhandled.modified_task_ids, is_full=unhandled.needs_refresh)
            unhandled.modified_task_ids.clear()
        if unhandled.needs_refresh or any(now >= service.refresh_at for service in self.services):
            self._database.run_query(self._refresh_work)
            unhandled.needs_refresh = False

    def _send_heartbeat(self, service: Service) -> None:
        components = [component for component in self._components if component.service is service]
        status, lease = ServiceStatus(), service.lease
        for component in components:
            status = component.update_status(status)
        try:
            lease.renew(status._replace(capacity=0) if service.is_draining else status)
        except DatabaseUnavailable:
            service.metrics.increment_counter("heartbeat_failures")
            raise
        self._database.run_query(self._database.listeners.refresh_cache)
        service.undecryptable.expire_entries()
        for component in components:
            component.after_lease_renewal()
        lease.reap_expired_services()
        if staging.apply_next_chunk(self._database, service.role):
            lease.next_heartbeat_at = min(
                lease.next_heartbeat_at, read_monotonic_clock() + _STAGED_CHUNK_DELAY_SECONDS
            )

    def _refresh_work(self, connection: Connection) -> None:
        is_listing_due, partitions = read_monotonic_clock() >= self._next_listing_at, None
        work = scheduling.get_pending_work(connection, with_partitions=is_listing_due)
        if is_listing_due:
            # A few partitions are visited in one query, so they need no order.
            excess_count = len(work.partitions) - scheduling.MAX_PARTITIONS_PER_QUERY
            sort_keys = scheduling.get_first_sort_keys(connection) if excess_count > 0 else {}
            partitions = {key: sort_keys.get(key, UNKNOWN_KEY) for key in work.partitions}
        for component in self._components:
            component.refresh_work(connection, PendingWork(partitions, *work[1:]))
        if is_listing_due:
            self._next_listing_at = (
                read_monotonic_clock() + excess_count * _LISTING_INTERVAL_PER_PARTITION_SECONDS
            )
        for service in self.services:
            service.refresh_at = NEVER if is_listing_due else self._next_listing_at

    def run_transaction(self, *, should_claim: bool = True) -> None:
        """Store the outboxes and claim new work, in one transaction."""
        services, components = self.services, self._components
        for component in components:
            component.before_transaction()
        for service in services:
            service.outbox.queue_due_tails()

        def apply_changes(transaction: Transaction) -> Transaction:
            transaction.lock_tasks({id for service in services for id in service.outbox.task_ids}, wait=False)
            for service in services:
                service.outbox.apply_writes(transaction)
            for component in components:
                component.apply_results(transaction)
            for component in components if should_claim else ():
                component.claim_tasks(transaction)
            return transaction

        transaction = self._database.run_transaction(
            apply_changes, services[0].role, *[service.lease.id for service in services]
        )
        if self._is_debounced and transaction.transitions:
            self._small_commit_at = (
                read_monotonic_clock() if len(transaction.tasks) < _SMALL_TRANSACTION_SIZE else 0
            )
        for service in services:
            service.outbox.after_commit()
        for component in components:
            component.after_commit(transaction)
        count_transitions(services[0].metrics, transaction.transitions)

    def _back_off(self, error: DatabaseUnavailable) -> None:
        self._backoff_seconds = min(
            max(2 * self._backoff_seconds, _MIN_BACKOFF_SECONDS), _MAX_BACKOFF_SECONDS
        )
        self._paused_until = read_monotonic_clock() + self._backoff_seconds
        self._unhandled.needs_refresh = True
        for service in self.services:
            if not service.is_disconnected:
                service.log.warning("%s; retrying until the database is available", error)
            service.is_disconnected = True
            service.metrics.increment_counter("database_errors")
            service.lease.record_outage()

    def drain(self, timeout_seconds: float) -> None:
        """Claim no new work, and finish or release the current work."""
        self._unhandled.needs_refresh = self._unhandled.has_service_changes = True
        for service in self.services:
            service.log.info("draining")
            service.is_draining = True
        for component in self._components:
            component.drain(timeout_seconds)

    @property
    def is_drained(self) -> bool:
        service = self.services[0]
        # A pending refresh may still find a stop step to run.
        is_cache_current = service.is_disconnected or not self._unhandled.needs_refresh
        return (
            service.is_draining
            and is_cache_current
            and all(component.is_drained for component in self._components)
        )

    def close(self) -> None:
        observers = self._database.observers
        self._database.observers = [
            observer for observer in observers if observer != self.handle_notification
        ]
        for component in self._components:
            component.close()
