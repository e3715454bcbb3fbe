"""`deferral health` and `deferral metrics`."""

import contextlib
import socket
from enum import StrEnum
from typing import Annotated

import typer

from deferral.cli import durations, exit_codes, extras, terminal
from deferral.cli.options import Db, Json, build_option, open_client


class Role(StrEnum):
    SCHEDULER = "scheduler"
    TRIGGERER = "triggerer"
    WORKER = "worker"


def check_health(
    role: Annotated[
        list[Role] | None,
        build_option("--role", "Check only that a service with this role is alive.", case_sensitive=False),
    ] = None,
    local: Annotated[bool, build_option("--local", "Check only the services on this host.")] = False,
    db: Db = None,
    json: Json = False,
) -> None:
    """Check the health of the engine. Exits with 1 if it is unhealthy."""
    from deferral.monitoring.health import get_health
    from deferral.store.database import Database

    with contextlib.closing(Database(db, lock_timeout=2)) as database:
        health = get_health(database, role or (), socket.gethostname() if local else None)
    if json:
        terminal.print_json({"ok": health.ok, **vars(health)})
    else:
        terminal.print_line("healthy" if health.ok else "unhealthy")
        for severity, messages in (("problem", health.problems), ("warning", health.warnings)):
            for message in messages:
                terminal.print_line(f"{severity}: {message}")
        rows = [
            (
                service.role,
                service.name,
                service.status,
                f"{durations.format_duration(service.heartbeat_age)} ago",
                f"{service.load} of {service.capacity}",
                ", ".join(service.queues),
            )
            for service in health.services
        ]
        if rows:
            terminal.print_line()
            terminal.print_table(["service", "process", "status", "heartbeat", "load", "only queues"], rows)
    if not health.ok:
        raise typer.Exit(exit_codes.FAILURE)


def print_metrics(db: Db = None) -> None:
    """Print the metrics of all services in the Prometheus text format."""
    with extras.require_extra("metrics", "deferral metrics"):
        from deferral.monitoring.prometheus import render_metrics
    with open_client(db) as client:
        client.database.check_schema()
        terminal.print_line(render_metrics(client.database).decode().rstrip())
