"""The component that stores a build task at each date of the schedules that its slots have loaded."""

from collections.abc import Callable, Mapping
from functools import partial

from deferral.model.clock import SECOND
from deferral.service.component import Component, PendingWork
from deferral.service.outbox import NEVER
from deferral.service.service import Service
from deferral.store import schedules
from deferral.store.backends.base import Connection
from deferral.store.transaction import Transaction


class ScheduleRunner(Component):
    """It follows the stored definitions, so old and new services agree during a rolling deploy."""

    def __init__(self, service: Service, get_definitions: Callable[[], Mapping[str, str]]) -> None:
        super().__init__(service)
        self._get_definitions = get_definitions
        self._registered_definitions: dict[str, str] = {}
        self._has_attempted_start = False  # valid only during a transaction
        self.next_due_at: int | None = None

    def register_schedules(self) -> None:
        if definitions := dict(self._get_definitions().items() - self._registered_definitions.items()):
            self.service.run_transaction(partial(schedules.register_schedules, definitions=definitions))
            self._registered_definitions |= definitions

    def after_lease_renewal(self) -> None:
        self.register_schedules()

    def refresh_work(self, connection: Connection, pending_work: PendingWork) -> None:
        if self._registered_definitions:
            now = self.service.database.clock.get_timestamp()
            self.next_due_at = schedules.get_next_due_at(connection, [*self._registered_definitions], now)

    def get_transaction_delay(self) -> float:
        if self.next_due_at is None or self.service.is_draining:
            return NEVER
        return (self.next_due_at - self.service.database.clock.get_timestamp()) / SECOND

    def apply_results(self, transaction: Transaction) -> None:
        self._has_attempted_start = False

    def claim_tasks(self, transaction: Transaction) -> None:
        if self.get_transaction_delay() <= 0:
            schedules.start_due_schedules(transaction, [*self._registered_definitions])
            self._has_attempted_start = True

    def after_commit(self, transaction: Transaction) -> None:
        if self._has_attempted_start:
            self.next_due_at = None
            self.service.schedule_refresh()  # another service may hold the lock and then roll back
