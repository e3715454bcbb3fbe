"""The messages between a service and its fork server. File descriptors travel on a second socket."""

from typing import Any, NamedTuple

from deferral.process.apps import App

# The beginning of a `ChildExited.cause`, if the child never reached its `main`.
NOT_STARTED = "could not be started"
IMPORT_CRASH_ERROR = "the process that imports the apps died during the import"


class LoadApps(NamedTuple):
    """The response is `AppsLoaded`, `LoadFailed` or `PackageExcluded`."""

    search_path: list[str]
    apps: list[App]
    class_names: list[str]
    excluded_packages: list[str]


class PreloadModule(NamedTuple):
    name: str


class ForkChild(NamedTuple):
    child_id: int
    module: str
    is_leased: bool


class KillChild(NamedTuple):
    child_id: int


class KillLeasedChildren(NamedTuple):
    """The lease under which they were forked has expired."""


class DetachChild(NamedTuple):
    child_id: int


class SetLeaseEnd(NamedTuple):
    lease_end: float


class SetRecovery(NamedTuple):
    module: str
    arguments: tuple[Any, ...]


class ClearRecovery(NamedTuple):
    """The service is exiting normally."""


class AppsLoaded(NamedTuple):
    apps: list[App]
    class_names: list[str]
    stored_names: list[str]
    async_names: list[str]
    schedules: dict[str, str]
    listener_timeouts: dict[str, int]
    error: str | None  # of the first new app or class that failed to load


class LoadFailed(NamedTuple):
    error: str | None


class PackageExcluded(NamedTuple):
    """The package is not safe to fork. The fork server exits, since it cannot undo the import."""

    name: str


class ChildDetached(NamedTuple):
    pid: int


class ChildExited(NamedTuple):
    child_id: int
    cause: str  # completes the sentence "the process ..."
    surviving_pids: list[int]  # descendants that could not be killed
