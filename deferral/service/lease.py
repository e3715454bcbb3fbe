"""Renewing a service's lease, and reaping the services whose leases have expired."""

import json
import logging
import os
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple

from deferral.model.clock import MAX_TIMESTAMP, SECOND, read_monotonic_clock
from deferral.model.metrics import Metrics
from deferral.store import processes
from deferral.store.database import Database
from deferral.store.processes import Process
from deferral.store.scheduling import MAX_BATCH_SIZE
from deferral.store.transaction import Transaction

log = logging.getLogger("deferral.lease")

_MAX_HEARTBEAT_INTERVAL_SECONDS = 2.0
# A new service cannot detect an outage that has just ended, so it gives its peers this long to renew.
# That covers their backoff. A whole lease would delay every restart.
_STARTUP_GRACE_PERIOD = 2 * SECOND


class ServiceStatus(NamedTuple):
    """The payload of a heartbeat."""

    capacity: int = 0
    load: int = 0
    classes: Collection[str] = ()
    task_ids_by_pid: Mapping[int, list[int]] | None = None  # the running steps of each slot


class Lease:
    """The service loses its tasks after `seconds` without a heartbeat. With None it never does."""

    def __init__(
        self, database: Database, role: str, seconds: float | None, queues: Collection[str], metrics: Metrics
    ) -> None:
        self._database, self._role, self._metrics = database, role, metrics
        self._seconds = float("inf") if seconds is None else seconds
        self._heartbeat_interval = min(self._seconds / 4, _MAX_HEARTBEAT_INTERVAL_SECONDS)
        duration = MAX_TIMESTAMP if seconds is None else round(seconds * SECOND)
        self._row = Process(
            0, role, database.process_name, 0, 0, duration, 0, 0, "", json.dumps([*queues]), ""
        )
        self.peers: list[Process] = []  # including this service
        self.next_heartbeat_at = 0.0
        # The monotonic time by which its steps must have exited: shortly before a peer may reap it.
        self.ends_at = 0.0
        self._renewed_at = read_monotonic_clock()
        self._has_had_outage = False
        self._recovered_at: int | None = None

    @property
    def id(self) -> int:
        return self._row.id

    @property
    def started_at(self) -> int:
        return self._row.started_at

    def record_outage(self) -> None:
        """A request to the database failed, so the peers may have been unable to renew their leases."""
        self._has_had_outage, self.next_heartbeat_at = True, 0

    def renew(self, status: ServiceStatus) -> None:
        """A service that was reaped registers under a new id, and so holds no task."""
        start_time, previous_id = read_monotonic_clock(), self.id
        row = self._row._replace(
            capacity=status.capacity,
            load=status.load,
            classes=json.dumps(sorted(status.classes)),
            metrics=self._metrics.dumps(),
            slots=json.dumps(status.task_ids_by_pid) if status.task_ids_by_pid else None,
        )
        self._row = self._write(partial(self._store_row, row))
        if previous_id and previous_id != self.id:
            log.warning("this %s's lease expired, and its tasks were released", self._role)
        was_stalled = (
            previous_id and read_monotonic_clock() - self._renewed_at > 2 * self._heartbeat_interval + 0.5
        )
        if self._has_had_outage or was_stalled:
            self._recovered_at = self._database.clock.get_timestamp()
        self._has_had_outage, self._renewed_at = False, start_time
        self.ends_at = start_time + self._seconds - min(self._seconds / 20, 0.5)
        self.next_heartbeat_at = start_time + self._heartbeat_interval
        self._metrics.increment_counter("heartbeats")
        self.peers = self._database.run_query(processes.list_processes)

    def _store_row(self, row: Process, transaction: Transaction) -> Process:
        row = row._replace(heartbeat_at=transaction.now)
        if not row.id or not processes.renew_lease(transaction, row):
            # JavaScript represents 52 bits exactly.
            row = row._replace(id=int.from_bytes(os.urandom(8)) % 2**52 + 1, started_at=transaction.now)
            processes.register_process(transaction, row)
        else:
            transaction.notification.has_service_changes = row.capacity != self._row.capacity
        return row

    def reap_expired_services(self) -> None:
        """Release their tasks. Each batch is a transaction, so another service can continue after a crash."""
        now = self._database.clock.get_timestamp()
        for peer in self.peers:
            if peer.id == self.id:
                continue
            if (delay := self._get_reap_timestamp(peer) - now) > 0:
                self.next_heartbeat_at = min(self.next_heartbeat_at, read_monotonic_clock() + delay / SECOND)
            elif self._write(partial(processes.remove_process, id=peer.id, heartbeat_at=peer.heartbeat_at)):
                log.warning("the lease of the %s %s expired", peer.role, peer.name)
                self._metrics.increment_counter("processes_reaped", role=peer.role)
        for holder in self._database.run_query(processes.get_unregistered_holders):
            tasks = self._write(partial(processes.orphan_tasks, holder=holder))
            step_count = sum(not task.has_wait for task in tasks)
            self._metrics.increment_counter("orphans_reaped", step_count)
            self._metrics.increment_counter("waits_taken_over", len(tasks) - step_count)
            if len(tasks) == MAX_BATCH_SIZE:
                self.next_heartbeat_at = 0

    def _get_reap_timestamp(self, peer: Process) -> int:
        if self._recovered_at is None:
            return max(peer.expires_at, self.started_at + min(peer.lease, _STARTUP_GRACE_PERIOD))
        return max(peer.expires_at, self._recovered_at + peer.lease)

    def release(self, started_steps: Collection[tuple[int, int]] | None) -> None:
        if self.id:
            release_holder(self._database, self._role, self.id, started_steps)

    def _write[T](self, change: Callable[[Transaction], T]) -> T:
        return self._database.run_transaction(change, self._role, self.id)


def release_holder(
    database: Database, role: str, holder: int, started_steps: Collection[tuple[int, int]] | None
) -> None:
    """Release the tasks of a service whose child processes have exited, and then delete its lease.

    The order matters, since a reaper treats every step of a holder without a lease as started.
    """
    release_batch = partial(processes.orphan_tasks, holder=holder, started_steps=started_steps)
    while len(database.run_transaction(release_batch, role, holder)) == MAX_BATCH_SIZE:
        pass
    database.run_transaction(partial(processes.remove_process, id=holder), role, holder)
