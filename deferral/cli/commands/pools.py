"""`deferral pools`."""

from typing import Annotated

import typer

from deferral.cli import terminal
from deferral.cli.options import Db, Json, open_client


def list_pools(db: Db = None, json: Json = False) -> None:
    """List the pools, with their sizes and occupied slots."""
    with open_client(db) as client:
        pools = client.pools()
    if json:
        terminal.print_json(pools)
    else:
        terminal.print_table(["pool", "size", "used"], [(pool.name, pool.size, pool.used) for pool in pools])


def set_pool(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    size: Annotated[int, typer.Argument(metavar="SIZE")],
    db: Db = None,
) -> None:
    """Create or resize a pool. Size 0 pauses it."""
    with open_client(db) as client:
        client.set_pool(name, size)
    terminal.print_line(f'The pool "{name}" has {terminal.pluralize(size, "slot")}.')
