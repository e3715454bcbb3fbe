"""Running the application under uvicorn. `main` is the child of `serve_in_background`."""

import gc
import logging
import signal
import socket
from collections.abc import Callable, Sequence

import uvicorn

from deferral.model.errors import DeferralError
from deferral.process import parent_death
from deferral.process.channel import BlockingChannel
from deferral.process.child_process import SetupResult
from deferral.process.limits import raise_open_file_limit
from deferral.web.app import create_app
from deferral.web.protocol import ServerConfig

_PING_INTERVAL_SECONDS = _PING_TIMEOUT_SECONDS = 20.0


def run_server(
    listener: socket.socket, url: str, secret: str, origins: Sequence[str], on_ready: Callable[[], None]
) -> None:
    config = uvicorn.Config(
        create_app(url, secret=secret, origins=origins),
        log_config=None,
        log_level=logging.WARNING,
        access_log=False,  # it would contain the login link
        server_header=False,
        timeout_graceful_shutdown=5,
        ws_max_size=1024,
        ws_per_message_deflate=False,  # frames are small, and each compressor uses much memory
        ws_ping_interval=_PING_INTERVAL_SECONDS,
        ws_ping_timeout=_PING_TIMEOUT_SECONDS,
    )
    config.load()
    raise_open_file_limit()
    gc.freeze()  # each full collection would otherwise traverse every imported module, and delay frames
    server = uvicorn.Server(config)

    def request_exit(*_: object) -> None:
        server.should_exit = True

    # uvicorn raises the signal again once it has stopped, which by default would give a nonzero exit status.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, request_exit)
    on_ready()  # connections wait in the listener's backlog
    server.run([listener])


def main(channel_fd: int, parent_pipe_fd: int, listener_fd: int) -> None:
    parent_death.enable_parent_death_signal(parent_pipe_fd)
    logging.basicConfig(format="%(name)s: %(message)s")
    channel = BlockingChannel(channel_fd)
    url, secret, origins = ServerConfig(*channel.receive())
    listener = socket.socket(fileno=listener_fd)
    try:
        run_server(listener, url, secret, origins, lambda: channel.send(SetupResult()))
    except DeferralError as error:
        channel.send(SetupResult(str(error)))
