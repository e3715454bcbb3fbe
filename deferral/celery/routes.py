"""The names that schedulers and workers must agree on."""

from collections.abc import Collection

TASK_NAME = "deferral.step"
WORKER_ROLE = "worker"  # the role of its process row
DEFAULT_QUEUE = "default"


def get_celery_queue(queue: str, task_default_queue: str) -> str:
    return task_default_queue if queue == DEFAULT_QUEUE else queue


def get_served_queues(consumed_queues: Collection[str], task_default_queue: str) -> list[str]:
    """Return the engine's names for Celery's `consumed_queues`."""
    return sorted({*consumed_queues, *([DEFAULT_QUEUE] if task_default_queue in consumed_queues else [])})
