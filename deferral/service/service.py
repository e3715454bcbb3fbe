"""The state that the components of one scheduler, triggerer or Celery worker share."""

import logging
from collections.abc import Callable, Collection
from functools import partial

from deferral.model.clock import read_monotonic_clock
from deferral.model.errors import DatabaseUnavailable
from deferral.model.metrics import Metrics
from deferral.service.lease import Lease
from deferral.service.outbox import LOCK_RETRY_DELAY_SECONDS, NEVER, Outbox
from deferral.service.reporting import report_events
from deferral.service.undecryptable import UndecryptableTasks
from deferral.store.database import Database
from deferral.store.transaction import Transaction

SCHEDULER_ROLE, TRIGGERER_ROLE = "scheduler", "triggerer"


class Service:
    """One holder of tasks, with its lease and its outbox. A `lease_seconds` of None never expires."""

    def __init__(
        self, database: Database, role: str, lease_seconds: float | None, queues: Collection[str] = ()
    ) -> None:
        self.database, self.role = database, role
        self.queues = frozenset(queues)  # empty for every queue
        self.log = logging.getLogger(f"deferral.{role}")
        self.metrics = Metrics()
        database.event_reporters[role] = partial(report_events, self.metrics, self.log)
        self.lease = Lease(database, role, lease_seconds, queues, self.metrics)
        self.outbox = Outbox()
        self.undecryptable = UndecryptableTasks(self.log, self.metrics)
        self.is_draining = False
        self.is_disconnected = False  # the last request to the database failed
        self.refresh_at = NEVER  # the monotonic time at which the loop reads the pending work again

    def is_queue_served(self, queue: str) -> bool:
        return not self.queues or queue in self.queues

    def run_transaction[T](self, change: Callable[[Transaction], T]) -> T:
        """Run `change` in a transaction of its own, outside the loop's."""
        return self.database.run_transaction(change, self.role, self.lease.id)

    def schedule_refresh(self, delay_seconds: float = LOCK_RETRY_DELAY_SECONDS) -> None:
        self.refresh_at = min(self.refresh_at, read_monotonic_clock() + delay_seconds)

    def schedule_recheck(self, exhausted_partitions: Collection[str]) -> None:
        """These partitions returned fewer tasks than requested, but may still contain locked rows."""
        # A partition with an undecryptable task is never empty, so it waits for a notification or a poll.
        if not self.undecryptable.partitions.issuperset(exhausted_partitions):
            self.schedule_refresh()

    def release_lease(self, started_steps: Collection[tuple[int, int]] | None = None) -> None:
        """Release every task of this service. Its child processes must have exited."""
        try:
            self.lease.release(started_steps)
        except DatabaseUnavailable as error:
            self.log.warning("%s; this %s's work will be taken over when its lease ends", error, self.role)
