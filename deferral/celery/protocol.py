"""The messages between a Celery worker and its sidecar."""

from typing import Any, NamedTuple

from deferral.process.apps import App


class SidecarConfig(NamedTuple):
    url: str | None
    settings: dict[str, Any]  # the fields of `Settings`
    search_path: list[str]
    apps: list[App]
    socket_path: str
    log_level: int


class WorkerLoad(NamedTuple):
    reserved_count: int  # the Celery tasks of any type that the worker is running or has prefetched


class Ping(NamedTuple):
    """The worker sends it back, which proves that the worker is alive."""


class DeliveryRequest(NamedTuple):
    """Each Celery task sends one, on a connection of its own."""

    task_id: int
    epoch: int


class DeliveryResponse(NamedTuple):
    """The Celery task may return."""

    status: str
