"""The executor that runs steps in slot processes on this host."""

from deferral.process.fork_client import ForkServerClient
from deferral.scheduler.running_step import RunningStep
from deferral.scheduler.shared_slot_pool import SharedSlotPool
from deferral.scheduler.slot_executor import SlotExecutor
from deferral.scheduler.slot_pool import SlotPool
from deferral.service.service import Service
from deferral.service.settings import Settings
from deferral.worker import journal

_RECOVERY_MODULE = "deferral.scheduler.recovery"


class LocalExecutor(SlotExecutor):
    def __init__(self, service: Service, settings: Settings, fork_client: ForkServerClient) -> None:
        super().__init__(service, settings.slots, settings.async_slots)
        self._fork_client = fork_client
        self._journal_fd = journal.create_journal()
        self._pool = SlotPool(fork_client, self._journal_fd, self.capacity)
        self._shared_pool = SharedSlotPool(
            service, fork_client, self._journal_fd, settings.drain, self.create_substitute
        )
        self._holder: int | None = None

    @property
    def classes(self) -> frozenset[str]:
        return self._fork_client.classes

    @property
    def listener_timeouts(self) -> dict[str, int]:
        return self._fork_client.listener_timeouts

    @property
    def async_classes(self) -> frozenset[str]:
        return self._shared_pool.classes if self.async_capacity.size else frozenset()

    def get_schedules(self) -> dict[str, str]:
        return self._fork_client.schedules

    def assign_slots(self, new_steps: list[RunningStep]) -> None:
        self._shared_pool.start_steps([step for step in new_steps if step.capacity is self.async_capacity])
        self._pool.start_steps([step for step in new_steps if step.capacity is not self.async_capacity])

    def run_timers(self) -> None:
        self._pool.split_stalled_batches()
        self._shared_pool.check_slots()
        super().run_timers()

    @property
    def next_timer_at(self) -> float:
        return min(super().next_timer_at, self._pool.next_check_at, self._shared_pool.next_check_at)

    def after_lease_renewal(self) -> None:
        super().after_lease_renewal()
        lease = self.service.lease
        if lease.id != self._holder and journal.is_lease_expired(self._journal_fd):
            # After a host resumes, this can run before the fork server has killed the old lease's slots.
            journal.replace_journal(self._journal_fd)
            self._fork_client.kill_leased_children()
        journal.write_lease_end(self._journal_fd, lease.ends_at)
        self._fork_client.set_lease_end(lease.ends_at)
        if lease.id != self._holder:
            self._holder = lease.id
            self._fork_client.set_recovery(
                _RECOVERY_MODULE, self._journal_fd, (self.service.database.url, lease.id)
            )
        self._pool.resize_idle_slots()
        if self.async_capacity.size:
            self._shared_pool.resize_idle_slots()

    def close(self) -> None:
        self.service.release_lease(journal.read_started_steps(self._journal_fd))
