"""The process that an `Engine` starts. It responds to each message with a `SetupResult`."""

import contextlib
import os
from functools import partial

from deferral.engine.protocol import EngineConfig, LoadRequest
from deferral.model.errors import DeferralError
from deferral.process.channel import BlockingChannel, Message, NonBlockingChannel
from deferral.process.child_process import DrainRequest, SetupResult
from deferral.service.event_lines import configure_child_logging
from deferral.service.settings import Settings
from deferral.service_host import ServiceHost, build_components
from deferral.store.schedules import register_schedules


def main(channel_fd: int) -> None:
    configure_child_logging("%(name)s: %(message)s")
    parent_pid, channel = os.getppid(), BlockingChannel(channel_fd)
    with contextlib.suppress(EOFError, ConnectionError):
        config = EngineConfig(*channel.receive())
        try:
            with ServiceHost(config.url, Settings(**config.settings)) as host:
                host.load_apps(config.first_load.apps, config.first_load.search_path)
                channel.send(SetupResult())
                channel.receive()  # the `StartRequest`
                if definitions := host.fork_client.schedules:  # so that they exist once the Engine is open
                    host.database.run_transaction(partial(register_schedules, definitions=definitions))
                channel.send(SetupResult())
                _run_services(host, channel, parent_pid)
        except DeferralError as error:
            channel.send(SetupResult(str(error)))


def _run_services(host: ServiceHost, setup_channel: BlockingChannel, parent_pid: int) -> None:
    def handle_message(message: Message) -> None:
        match message:
            case LoadRequest(apps, search_path):
                host.fork_client.load_apps(apps, lambda error: channel.send(SetupResult(error)), search_path)
            case DrainRequest():
                host.drain()

    channel = NonBlockingChannel(host.reactor, setup_channel.socket.dup(), handle_message, host.abort)
    components = build_components(host.build_local_executor(), host.build_triggerer())
    # A fork of the parent may keep the socket open after the parent's exit.
    host.run_components(components, should_continue=lambda: os.getppid() == parent_pid)
