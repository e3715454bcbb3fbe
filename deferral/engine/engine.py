"""The client that runs its own services."""

import dataclasses
import os
import sys
import threading
from typing import Any, Self

import sqlalchemy as sa

from deferral.authoring.registry import get_defining_modules, get_loaded_classes, hook_modules
from deferral.client import Client
from deferral.engine.protocol import EngineConfig, LoadRequest, StartRequest
from deferral.model import codec
from deferral.model.clock import SECOND, Duration, to_microseconds
from deferral.model.errors import SetupError
from deferral.model.new_task import NewRun, NewTask
from deferral.process import apps
from deferral.process.child_process import ChildProcess
from deferral.service.settings import Settings
from deferral.store import migrate
from deferral.store.key_check import check_encryption_key
from deferral.store.run_check import SubmitResult


class Engine(Client):
    """A `Client` that also runs a scheduler and a triggerer, in a child process, while its block is open.

    They run the classes that this process has loaded. On exit, running steps have the timeout `drain`
    to finish, and waits remain stored. It installs no signal handlers.
    """

    def __init__(
        self,
        url: str | sa.URL | None = None,
        slots: int = 32,
        *,
        async_slots: int = Settings.async_slots,
        drain: Duration = 30,
        lease: Duration | None = None,
        retention: Duration | None = None,
    ) -> None:
        super().__init__(url)
        self._settings = Settings(
            slots=slots,
            retention=None if retention is None else to_microseconds(retention, "retention") / SECOND,
            async_slots=async_slots,
            drain=to_microseconds(drain, "drain") / SECOND,
            lease=None if lease is None else to_microseconds(lease, "lease") / SECOND,
        )
        self._lock = threading.RLock()
        self._child: ChildProcess | None = None
        self._owner_pid = 0  # a fork of this process does not own the child
        self._sent_modules: set[str] = set()
        self._sent_class_count = -1

    def __enter__(self) -> Self:
        if apps.importing_modules:
            raise SetupError(
                f"an Engine was opened while {apps.importing_modules[-1]} was imported for its classes; "
                'put the `with Engine(...)` block under `if __name__ == "__main__":`'
            )
        with self._lock:
            if self._child is not None:
                raise SetupError("this Engine is already open")
            self._owner_pid = os.getpid()
            self._child = ChildProcess(
                "the engine's process", "deferral.engine.child", self._initialize_child
            )
            self._child.start_supervisor()
        return self

    def _initialize_child(self, child: ChildProcess) -> None:
        self._sent_modules, self._sent_class_count = set(), -1
        load_request = _build_load_request(self._pop_new_modules())
        child.send(EngineConfig(self.url, dataclasses.asdict(self._settings), load_request))
        migrate.create_if_empty(self._database)  # concurrently with the child's imports
        check_encryption_key(self._database)
        child.wait_until_ready()
        child.send(StartRequest())
        child.wait_until_ready()

    def _pop_new_modules(self) -> list[apps.App]:
        """Return the unsent modules that define storable classes, and mark them as sent."""
        class_count = len(get_loaded_classes()) + len(codec.stored_types) + len(hook_modules)
        if class_count == self._sent_class_count:
            return []
        modules = {
            name: file for name, file in get_defining_modules().items() if name not in self._sent_modules
        }
        self._sent_class_count = class_count
        self._sent_modules.update(modules)
        return list(modules.items())

    def _submit_tasks(
        self,
        new_tasks: list[NewTask],
        run: NewRun | None,
        owner: str | None,
        tab: str | None,
        connection: Any,
    ) -> SubmitResult:
        if (child := self._child) is not None and self._owner_pid == os.getpid():
            with child.lock:
                if self._child is child and (modules := self._pop_new_modules()):
                    child.send(_build_load_request(modules))
                    child.wait_until_ready()
        return super()._submit_tasks(new_tasks, run, owner, tab, connection)

    def close(self) -> None:
        with self._lock:
            child, self._child = self._child, None
        try:
            if child is not None and self._owner_pid == os.getpid():
                child.stop()
        finally:
            super().close()


def _build_load_request(modules: list[apps.App]) -> LoadRequest:
    return LoadRequest(modules, [os.path.abspath(entry) for entry in sys.path])
