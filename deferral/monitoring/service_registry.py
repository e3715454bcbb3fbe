"""The registered services, and their eligibility to claim the tasks of a partition."""

from collections.abc import Iterable

from deferral.model.partitions import Partition, WorkType
from deferral.store.processes import Process, is_celery_dispatcher

SCHEDULER, TRIGGERER, WORKER = ROLES = "scheduler", "triggerer", "worker"


class ServiceRegistry:
    def __init__(self, processes: Iterable[Process], now: int) -> None:
        self.all_processes = list(processes)
        self.live_processes = [process for process in self.all_processes if process.expires_at > now]

    def get_by_role(self, role: str) -> list[Process]:
        return [process for process in self.live_processes if process.role == role]

    def get_eligible_services(self, partition: Partition) -> list[Process]:
        """Return the services that can claim from `partition`, regardless of their free capacity."""
        return [
            process
            for process in self._get_by_partition(partition)
            if partition.kind is WorkType.RELEASE or all(map(process.has_loaded, partition.stored_classes))
        ]

    def get_unserved_reason(self, partition: Partition) -> str | None:
        role = get_required_role(partition)
        if not self._get_by_partition(partition):
            if partition.host:
                return f"its try is pinned to the host {partition.host}, where no {role} serves its queue"
            if any(map(is_celery_dispatcher, self._get_by_queue(role, partition.queue))):
                return self.get_undelivered_reason(partition.queue)
            if not self.get_by_role(role):
                return f"no {role} is running; start `deferral {role}` or `deferral standalone`"
            return f'no {role} serves the queue "{partition.queue}"; start one with --queue {partition.queue}'
        if not self.get_eligible_services(partition):
            queue_clause = f' of the queue "{partition.queue}"' if partition.queue else ""
            return (
                f"no {role}{queue_clause} has loaded the class {' and '.join(partition.stored_classes)}; "
                "pass its module with --app"
            )
        return None

    def get_undelivered_reason(self, queue: str) -> str | None:
        return None if self._get_by_queue(WORKER, queue) else f'no Celery worker serves the queue "{queue}"'

    def _get_by_partition(self, partition: Partition) -> list[Process]:
        services = self._get_by_queue(get_required_role(partition), partition.queue)
        if partition.host:
            services += self._get_by_queue(WORKER, partition.queue)
            return [service for service in services if service.runs_steps_on(partition.host)]
        if partition.kind in (WorkType.STOP, WorkType.TIMEOUT):  # these steps bypass the broker
            local_schedulers = [service for service in services if not is_celery_dispatcher(service)]
            return local_schedulers + self._get_by_queue(WORKER, partition.queue)
        return services

    def _get_by_queue(self, role: str, queue: str) -> list[Process]:
        return [process for process in self.get_by_role(role) if not queue or process.is_serving_queue(queue)]


def get_required_role(partition: Partition) -> str:
    return TRIGGERER if partition.kind is WorkType.WATCH else SCHEDULER
