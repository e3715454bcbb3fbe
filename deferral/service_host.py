"""Building the services of a process, and running their loop until they have drained."""

import contextlib
import gc
import logging
import signal
from collections.abc import Callable, Sequence
from typing import Self

from deferral.model import encryption
from deferral.model.errors import SetupError
from deferral.process.apps import App
from deferral.process.fork_client import ForkServerClient
from deferral.process.limits import raise_open_file_limit
from deferral.process.reactor import Reactor
from deferral.process.wakeup import WakeupPipe
from deferral.scheduler.callback_runner import CallbackRunner
from deferral.scheduler.executor import Executor
from deferral.scheduler.local_executor import LocalExecutor
from deferral.scheduler.schedule_runner import ScheduleRunner
from deferral.scheduler.scheduler import Scheduler
from deferral.scheduler.shared_slot_process import SHARED_SLOT_MODULE
from deferral.scheduler.slot_executor import SlotExecutor
from deferral.scheduler.slot_process import SLOT_MODULE
from deferral.service.component import Component
from deferral.service.loop import ServiceLoop
from deferral.service.retention import prune_in_background
from deferral.service.service import SCHEDULER_ROLE, TRIGGERER_ROLE, Service
from deferral.service.settings import Settings
from deferral.service.sweeper import Sweeper
from deferral.store.database import Database
from deferral.store.listener import NotificationListener
from triggerer.runner_pool import RUNNER_MODULE, RunnerPool
from triggerer.triggerer import Triggerer


def build_components(executor: Executor | None, triggerer: Triggerer | None) -> list[Component]:
    """The components of a scheduler, a triggerer or both, in the order in which they claim tasks."""
    if executor is None:
        assert triggerer is not None
        return [Sweeper(triggerer.service, owns_timers=False, deadline_owner=triggerer), triggerer]
    components = [executor, Scheduler(executor)]
    if isinstance(executor, SlotExecutor):
        components.append(CallbackRunner(executor))
    if isinstance(executor, LocalExecutor):
        components.append(ScheduleRunner(executor.service, executor.get_schedules))
    if triggerer is None:
        return [Sweeper(executor.service, owns_timers=True), *components]
    sweeper = Sweeper(
        executor.service,
        owns_timers=True,
        deadline_owner=triggerer,
        get_timeout_capacity=executor.get_timeout_capacity,
    )
    return [sweeper, *components, triggerer]


class ServiceHost:
    """The database, the reactor and the fork server that the services of a process share."""

    def __init__(self, url: str | None, settings: Settings) -> None:
        encryption.get_cipher()  # an invalid key fails the start, and not each task
        raise_open_file_limit()
        self.settings = settings
        # A frozen service must lose its row locks soon, since deadlines wait for them.
        idle_timeout = min(max(settings.triggerer_lease_seconds / 2, 2), 10)
        self.database = Database(url, lock_timeout=2, idle_transaction_timeout=idle_timeout)
        for warning in self.database.backend.warnings:
            logging.getLogger("deferral").warning("%s", warning)
        self.reactor = Reactor()
        # `Client()` in a step, a trigger or their subprocesses uses the database that runs them.
        self.fork_client = ForkServerClient(self.reactor, {"DEFERRAL_DB": self.database.url})
        self._exit_stack = contextlib.ExitStack()
        self._exit_stack.callback(self.database.close)
        self._exit_stack.callback(self.reactor.close)
        self._drain_request_count = 0
        self._is_aborted = False

    def load_apps(self, apps: Sequence[App], search_path: Sequence[str] = ()) -> None:
        """Import the apps in a child of the fork server. Raises `SetupError` if an import fails."""
        errors: list[str | None] = []
        for module in (SLOT_MODULE, SHARED_SLOT_MODULE, RUNNER_MODULE):
            self.fork_client.preload_module(module)
        self.fork_client.load_apps(apps, errors.append, search_path)
        while not errors and not self._is_aborted and not self._drain_request_count:
            self.reactor.poll(1)
        if errors and errors[0] is not None:
            raise SetupError(errors[0])

    def build_scheduler_service(self, role: str = SCHEDULER_ROLE) -> Service:
        return Service(self.database, role, self.settings.scheduler_lease_seconds, self.settings.queues)

    def build_local_executor(self, role: str = SCHEDULER_ROLE) -> LocalExecutor:
        return LocalExecutor(self.build_scheduler_service(role), self.settings, self.fork_client)

    def build_triggerer(self) -> Triggerer:
        service = Service(self.database, TRIGGERER_ROLE, self.settings.triggerer_lease_seconds)
        return Triggerer(service, RunnerPool(service, self.fork_client), self.settings.capacity)

    def drain(self) -> None:
        """Safe in a signal handler. A second call stops the running steps, and a third kills them."""
        self._drain_request_count += 1

    def abort(self) -> None:
        self._is_aborted = True

    def drain_on_signals(self) -> None:
        wakeup_pipe = WakeupPipe()
        self.reactor.register(wakeup_pipe.read_fd, wakeup_pipe.clear)
        wakeup_pipe.wake_up_on_signals()
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(signal_number, lambda *_: self.drain())

    def run_components(
        self,
        components: Sequence[Component],
        *,
        on_ready: Callable[[], None] = lambda: None,
        should_continue: Callable[[], bool] = lambda: True,
    ) -> None:
        """Run until they have drained. `on_ready` is called once every service has registered its lease."""
        loop = self._exit_stack.enter_context(contextlib.closing(ServiceLoop(components)))
        listener = NotificationListener(self.database, self.reactor, loop.handle_notification)
        self._exit_stack.callback(listener.close)
        if self.settings.retention is not None:
            self._exit_stack.enter_context(prune_in_background(self.database.url, self.settings.retention))
        gc.freeze()
        gc.set_threshold(20_000)  # a transaction allocates thousands of objects, and almost no cycles
        drain_count, is_ready = 0, False
        while not self._is_aborted and should_continue() and not loop.is_drained:
            self.reactor.poll(min(listener.get_poll_timeout(), loop.get_sleep_timeout()))
            if drain_count != self._drain_request_count:
                drain_count = self._drain_request_count
                self._is_aborted |= drain_count > 2
                loop.drain(self.settings.drain if drain_count == 1 else 0)
            listener.poll_if_due()
            loop.run_once()
            if not is_ready and not drain_count and all(service.lease.id for service in loop.services):
                is_ready = True
                on_ready()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.fork_client.close()  # first, so that no task is released while its step still runs
        self._exit_stack.close()
