"""`deferral db`."""

import base64
import os
from typing import Annotated

import typer

from deferral.cli import durations, exit_codes, options, terminal
from deferral.cli.options import Db, Json, build_duration_option, build_force_option, build_option
from deferral.model import encryption
from deferral.model.clock import to_microseconds
from deferral.model.errors import SetupError


def upgrade_schema(db: Db = None) -> None:
    """Create the tables, or migrate them to the schema of this release."""
    from deferral.store import migrate

    migrate.upgrade(db)
    print_revision(db)


def print_revision(db: Db = None, json: Json = False) -> None:
    """Print the schema revision. Exits with 5 if this release requires a different one."""
    from deferral.store import schema

    with options.open_client(db) as client:
        revision = client.database.get_revision()
        if json:
            terminal.print_json({"revision": revision, "expected": schema.REVISION})
        elif revision is not None:
            terminal.print_line(f"{client.database.masked_url} has schema {revision}")
        client.database.check_schema()


def prune_tasks(
    older_than: Annotated[
        float, build_duration_option("--older-than", "The minimum time since a task ended, such as 30d.")
    ],
    dry_run: Annotated[bool, build_option("--dry-run", "Count the tasks without deleting them.")] = False,
    force: Annotated[bool, build_force_option("Also delete tasks whose cleanup is incomplete.")] = False,
    db: Db = None,
    json: Json = False,
) -> None:
    """Delete old tasks in a final state, with their history and logs."""
    from deferral.store import maintenance

    with options.open_client(db) as client:
        ended_before = client.database.get_timestamp() - to_microseconds(older_than, "--older-than")
        batches = list(maintenance.prune_tasks(client.database, ended_before, dry_run=dry_run, force=force))
    deleted_count = sum(batch.deleted_count for batch in batches)
    retained_count = sum(batch.retained_count for batch in batches)
    if json:
        terminal.print_json({"deleted": deleted_count, "kept": retained_count, "dry_run": dry_run})
        return
    action, age = "Would delete" if dry_run else "Deleted", durations.format_duration(older_than)
    terminal.print_line(f"{action} {terminal.pluralize(deleted_count, 'task')} that ended over {age} ago.")
    if retained_count:
        terminal.print_line(
            f"Retained {terminal.pluralize(retained_count, 'old task')} "
            "with remaining dependents or an incomplete cleanup."
        )


def generate_key() -> None:
    """Print a new key for $DEFERRAL_ENCRYPTION_KEY."""
    terminal.print_line(base64.urlsafe_b64encode(os.urandom(32)).decode())  # the Fernet key format


def rotate_key(db: Db = None, json: Json = False) -> None:
    """Encrypt every stored value with the first key, so that the other keys can be removed."""
    from deferral.store import maintenance

    if encryption.get_cipher() is None:
        raise SetupError(
            f"set {encryption.KEY_VARIABLE} to the new key followed by the old key, separated by a comma"
        )
    with options.open_client(db) as client:
        batches = list(maintenance.reencrypt_values(client.database))
    encrypted_count = sum(batch.value_count for batch in batches)
    unreadable_ids = sorted({id for batch in batches for id in batch.unreadable_ids})
    if json:
        terminal.print_json({"encrypted": encrypted_count, "unreadable": unreadable_ids})
    else:
        terminal.print_line(f"Encrypted {terminal.pluralize(encrypted_count, 'value')} with the first key.")
    if unreadable_ids:
        terminal.print_stderr(
            f"No key in {encryption.KEY_VARIABLE} decrypts the values of these tasks: "
            f"{terminal.format_ids(unreadable_ids)}. "
            "Add their key and rerun this command before you remove any key."
        )
        raise typer.Exit(exit_codes.FAILURE)
