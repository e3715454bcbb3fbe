"""The sidecar process of a Celery worker."""

import contextlib
import logging
import os
import shutil
import signal
import socket
from collections import deque
from pathlib import Path

from deferral.celery.consumer import Consumer, Delivery
from deferral.celery.protocol import DeliveryRequest, DeliveryResponse, Ping, SidecarConfig, WorkerLoad
from deferral.celery.routes import WORKER_ROLE
from deferral.model.errors import DatabaseUnavailable, DeferralError, SetupError
from deferral.process.channel import BlockingChannel, Message, NonBlockingChannel
from deferral.process.child_process import DrainRequest, SetupResult
from deferral.scheduler.callback_runner import CallbackRunner
from deferral.scheduler.executor import CLEANUP_WORK_TYPES
from deferral.scheduler.schedule_runner import ScheduleRunner
from deferral.scheduler.scheduler import Scheduler
from deferral.service.event_lines import configure_child_logging
from deferral.service.settings import Settings
from deferral.service.sweeper import Sweeper
from deferral.service_host import ServiceHost
from deferral.store.key_check import check_encryption_key


def main(channel_fd: int) -> None:
    worker_pid, channel = os.getppid(), BlockingChannel(channel_fd)
    with contextlib.suppress(EOFError, ConnectionError):
        config = SidecarConfig(*channel.receive())
        configure_child_logging("[%(asctime)s: %(levelname)s/%(name)s] %(message)s")
        logging.getLogger("deferral").setLevel(config.log_level)
        try:
            with (
                ServiceHost(config.url, Settings(**config.settings)) as host,
                _create_listener(config.socket_path) as listener,
            ):
                # During an outage, the worker can still run the app's other tasks.
                with contextlib.suppress(DatabaseUnavailable):
                    check_encryption_key(host.database)
                host.load_apps(config.apps, config.search_path)
                channel.send(SetupResult())
                _SidecarServer(host, channel.socket.dup(), listener).run_until_exit(worker_pid)
        except DeferralError as error:
            channel.send(SetupResult(str(error)))
        finally:
            if os.getppid() != worker_pid:
                shutil.rmtree(Path(config.socket_path).parent, ignore_errors=True)


def _create_listener(socket_path: str) -> socket.socket:
    Path(socket_path).unlink(missing_ok=True)
    try:
        listener = socket.create_server(socket_path, family=socket.AF_UNIX, backlog=socket.SOMAXCONN)
    except OSError as error:
        message = f"cannot listen on {socket_path}: {error}; set $TMPDIR to another directory"
        raise SetupError(message) from None
    listener.setblocking(False)
    return listener


class _SidecarServer:
    def __init__(self, host: ServiceHost, worker_socket: socket.socket, listener: socket.socket) -> None:
        self._host, self._listener = host, listener
        executor = host.build_local_executor(WORKER_ROLE)
        scheduler = Scheduler(executor, CLEANUP_WORK_TYPES)
        self._consumer = Consumer(scheduler, executor)
        # If workers owned the timers, each timer would wake every worker.
        self._components = [
            Sweeper(executor.service, owns_timers=False),
            executor,
            scheduler,
            self._consumer,
            CallbackRunner(executor),
            ScheduleRunner(executor.service, executor.get_schedules),
        ]
        self._worker_channel = NonBlockingChannel(
            host.reactor, worker_socket, self._handle_worker_message, host.abort
        )
        self._disconnected_deliveries: deque[Delivery] = deque()
        self._is_drain_requested = False

    def run_until_exit(self, worker_pid: int) -> None:
        signal.signal(signal.SIGTERM, self._request_drain)
        self._host.reactor.register(self._listener.fileno(), self._accept_connection)
        # The pool's processes may keep the socket open after the worker's exit.
        self._host.run_components(self._components, should_continue=lambda: os.getppid() == worker_pid)

    def _request_drain(self, *_: object) -> None:
        """Idempotent, since a service manager signals both this process and the worker, which forwards it."""
        if not self._is_drain_requested:
            self._is_drain_requested = True
            self._host.drain()

    def _handle_worker_message(self, message: Message) -> None:
        match message:
            case Ping():
                self._consumer.stop_step(self._disconnected_deliveries.popleft())
            case WorkerLoad(reserved_count):
                self._consumer.reserved_count = reserved_count
            case DrainRequest():
                self._request_drain()

    def _accept_connection(self) -> None:
        deliveries: list[Delivery] = []

        def handle_request(message: Message) -> None:
            request = DeliveryRequest(*message)
            deliveries.append(Delivery(request.task_id, request.epoch, send_status))
            self._consumer.add_delivery(deliveries[-1])

        def send_status(status: str) -> None:
            channel.send(DeliveryResponse(status))
            channel.close()

        def handle_disconnect() -> None:
            for delivery in deliveries:
                self._consumer.discard_delivery(delivery)
                # The pool also exits with its worker, and no hook should start in a slot about to be killed.
                # getppid() cannot detect that, since it changes only after the worker's last thread exits.
                self._disconnected_deliveries.append(delivery)
                self._worker_channel.send(Ping())

        with contextlib.suppress(BlockingIOError, ConnectionError):
            channel = NonBlockingChannel(
                self._host.reactor, self._listener.accept()[0], handle_request, handle_disconnect
            )
