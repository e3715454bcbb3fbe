"""`deferral check`."""

from typing import Annotated

import typer

from deferral.cli import exit_codes, terminal
from deferral.cli.options import Apps, Db, Json, build_list_option, open_client


def check_deploy(
    app: Apps = None,
    queue: Annotated[
        list[str] | None, build_list_option("--queue", "Check only this queue's tasks.", "QUEUE")
    ] = None,
    db: Db = None,
    json: Json = False,
) -> None:
    """Check that the current code can resume every active task. Exits with 1 if it cannot."""
    from deferral.cli import deploy_check, loader

    with open_client(db) as client, loader.redirect_stdout_to_stderr():
        client.database.check_schema()
        for reference in app or ():
            loader.load_module(reference)
        checked_count, ids_by_error = deploy_check.check_active_tasks(client.database, queue or ())
    if json:
        problems = [{"problem": message, "ids": ids} for message, ids in ids_by_error.items()]
        terminal.print_json({"ok": not ids_by_error, "checked": checked_count, "problems": problems})
    else:
        for message, ids in ids_by_error.items():
            label = f"task{'s' * (len(ids) > 1)} {terminal.format_ids(ids)}"
            terminal.print_line(f"{label}: {terminal.format_single_line(message)}")
        failed_count = sum(map(len, ids_by_error.values()))
        checked_text = terminal.pluralize(checked_count, "active task")
        if failed_count:
            terminal.print_line(f"This code cannot resume {failed_count:,} of {checked_text}.")
        else:
            terminal.print_line(f"Checked {checked_text}: no errors.")
    if ids_by_error:
        raise typer.Exit(exit_codes.FAILURE)
