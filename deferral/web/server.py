"""Serving on a port, in this process or in a child."""

import contextlib
import importlib.util
import logging
import os
import secrets
import socket
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from deferral.model.errors import SetupError
from deferral.process.child_process import ChildProcess
from deferral.store.database import Database
from deferral.web import tokens
from deferral.web.protocol import ServerConfig

log = logging.getLogger("deferral.web")

DEFAULT_HOST, DEFAULT_PORT = "127.0.0.1", 8080
# A long lifetime is safe, since the secret that signs the link is discarded when the process exits.
_LINK_LIFETIME_SECONDS = 7 * 86_400
# By default, the kernel would buffer megabytes for each client that has stopped reading.
_SEND_BUFFER_BYTES = 64 * 1024
_LISTEN_BACKLOG = 2048


def serve(
    url: str | sa.URL | None = None,
    *,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    origins: Sequence[str] = (),
) -> None:
    """Serve until SIGINT or SIGTERM. With no secret configured, generate one and print a login link."""
    with _prepare_server(url, host, port) as (database_url, listener, secret, link):
        from deferral.web import server_main

        def print_link() -> None:
            log.info("web is ready on %s", link.partition("login?")[0])
            sign_in_message = (
                "" if "token=" in link else " and sign in with what `deferral token NAME --admin` prints"
            )
            print(f"Open {link}{sign_in_message}", flush=True)

        server_main.run_server(listener, database_url, secret, origins, print_link)


@contextlib.contextmanager
def serve_in_background(
    url: str | sa.URL | None = None,
    *,
    host: str = DEFAULT_HOST,
    port: int = DEFAULT_PORT,
    origins: Sequence[str] = (),
) -> Iterator[str]:
    """Serve from a child that exits with the block, or with this process. Yield the link to open."""
    with contextlib.ExitStack() as exit_stack:
        database_url, listener, secret, link = exit_stack.enter_context(_prepare_server(url, host, port))
        read_fd, write_fd = os.pipe()  # the child is killed when the write end closes
        for fd in (read_fd, write_fd):
            exit_stack.callback(os.close, fd)

        def initialize_child(child: ChildProcess) -> None:
            child.send(ServerConfig(database_url, secret, list(origins)))
            child.wait_until_ready()

        child = ChildProcess(
            "the web process", "deferral.web.server_main", initialize_child, read_fd, listener.fileno()
        )
        exit_stack.callback(child.kill)  # it has no state to save, and an open tab would delay a drain
        child.start_supervisor()
        yield link


@contextlib.contextmanager
def _prepare_server(
    url: str | sa.URL | None, host: str, port: int
) -> Iterator[tuple[str, socket.socket, str, str]]:
    """Validate the setup, and yield the database's URL, a listening socket, the secret and the link."""
    for package in ("fastapi", "uvicorn", "websockets", "prometheus_client"):
        if importlib.util.find_spec(package) is None:
            raise SetupError(f'the web server needs the {package} package: install the "web" extra')
    configured_secret = tokens.get_configured_secret()
    with contextlib.closing(Database(url)) as database:
        database.check_schema()
    with create_listener(host.strip("[] "), port) as listener:
        address, port = listener.getsockname()[:2]
        link_host = {"0.0.0.0": DEFAULT_HOST, "::": "::1"}.get(address, host.strip("[] "))
        link = f"http://{f'[{link_host}]' if ':' in link_host else link_host}:{port}/"
        secret = configured_secret or secrets.token_urlsafe(32)
        # A token signed with a configured secret outlives the process, so it must not reach a service's log.
        if configured_secret is None:
            token = tokens.issue("admin", admin=True, lifetime=_LINK_LIFETIME_SECONDS, secret=secret)
            link += f"login?token={token}"
        yield database.url, listener, secret, link


def create_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host or DEFAULT_HOST, port), family=family, backlog=_LISTEN_BACKLOG)
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise SetupError(f"cannot serve on {host}:{port}: {cause}; choose another --host or --port") from None
    # Each connection inherits these options.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
