"""The interface between a `ServiceLoop` and the components that it runs."""

from typing import NamedTuple

from deferral.service.lease import ServiceStatus
from deferral.service.outbox import NEVER
from deferral.service.partition_index import SortKey
from deferral.service.service import Service
from deferral.store.backends.base import Connection
from deferral.store.notifications import Notification
from deferral.store.transaction import Transaction


class PendingWork(NamedTuple):
    # A lower bound on the first sort key of each nonempty partition. None if this refresh omitted them.
    partitions: dict[str, SortKey] | None
    wake_at: int | None
    expire_at: int | None
    run_warn_at: int | None
    has_callbacks: bool


class Component:
    """Callbacks, in the order in which one iteration calls them. A component overrides those it needs."""

    def __init__(self, service: Service) -> None:
        self.service = service

    def handle_notification(self, notification: Notification) -> None:
        """Called for each commit of any process, at any time. It must not query the database."""

    def run_timers(self) -> None:
        """Run the due timers without database access. Also called during an outage."""

    @property
    def next_timer_at(self) -> float:
        """The monotonic time at which `run_timers` has to be called next."""
        return NEVER

    def update_status(self, status: ServiceStatus) -> ServiceStatus:
        """Return `status` with this component's changes, for the next heartbeat."""
        return status

    def after_lease_renewal(self) -> None:
        pass

    def reconcile_claims(self, modified_task_ids: set[int], *, is_full: bool) -> None:
        """Compare the claims in memory with the stored rows. With `is_full`, any row may have changed."""

    def refresh_work(self, connection: Connection, pending_work: PendingWork) -> None:
        """Replace the state accumulated from notifications with `pending_work`."""

    def get_transaction_delay(self) -> float:
        """The seconds until this component needs a transaction, if no notification arrives."""
        return NEVER

    def before_transaction(self) -> None:
        pass

    def apply_results(self, transaction: Transaction) -> None:
        """Called after the outboxes are applied, and again whenever the transaction is retried."""

    def claim_tasks(self, transaction: Transaction) -> None:
        """The transaction may be retried or fail, so the claimed work starts only in `after_commit`."""

    def after_commit(self, transaction: Transaction) -> None:
        pass

    def drain(self, timeout_seconds: float) -> None:
        """Begin the shutdown. A second call may shorten `timeout_seconds`."""

    @property
    def is_drained(self) -> bool:
        return True

    def close(self) -> None:
        """Called after the service's child processes have exited."""
