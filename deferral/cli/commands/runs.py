"""`deferral runs`."""

from typing import Annotated

import typer

from deferral.cli import durations, exit_codes, terminal
from deferral.cli.options import Db, Duration, Json, Timeout, build_force_option, build_option, open_client
from deferral.model.states import State

Name = Annotated[str, typer.Argument(metavar="NAME", help="A run's name.")]


def list_runs(
    limit: Annotated[int, build_option("--limit", "The maximum number of runs.", "N")] = 100,
    db: Db = None,
    json: Json = False,
) -> None:
    """List the newest runs, with their task counts by state."""
    from deferral.cli import views
    from deferral.cli.client import build_run_report

    with open_client(db) as client:
        runs = client.runs(limit)[::-1]
    if json:
        terminal.print_json([build_run_report(run) for run in runs])
    else:
        views.print_run_list(runs)


def show_run(name: Name, db: Db = None, json: Json = False) -> None:
    """Show the state, deadline, parameters and failed tasks of a run."""
    from deferral.cli import views

    with open_client(db) as client:
        views.print_run(client, client.get_run(name), json=json)


def wait_for_run(name: Name, timeout: Timeout = None, db: Db = None, json: Json = False) -> None:
    """Wait for a run to end. Exits with 1 unless it succeeds."""
    from deferral.cli import views

    with open_client(db) as client:
        try:
            run = client.wait_for_run(name, timeout)
        except (TimeoutError, KeyboardInterrupt) as error:
            terminal.print_stderr(
                "Stopped waiting. No task was cancelled; `deferral runs cancel NAME` stops a run."
            )
            if isinstance(error, KeyboardInterrupt):
                raise
            raise typer.Exit(exit_codes.WAIT_TIMEOUT) from None
        views.print_run(client, run, json=json)
    if run.state != State.SUCCESS:
        raise typer.Exit(exit_codes.FAILURE)


def cancel_run(
    name: Name,
    force: Annotated[bool, build_force_option("Also cancel the all_done tasks.")] = False,
    db: Db = None,
    json: Json = False,
) -> None:
    """Cancel the active tasks of a run. If the run has started, its all_done tasks still run."""
    with open_client(db) as client:
        ids = client.cancel_run(name, force=force)
    if json:
        terminal.print_json({"cancelled": ids})
    else:
        terminal.print_line(f"Cancelled {terminal.pluralize(len(ids), 'task')}.")


def clear_run(
    name: Name,
    # Not --all, because $DEFERRAL_ALL also applies to `tasks list`.
    all_tasks: Annotated[
        bool, build_option("--all-tasks", "Also rerun the tasks that did not fail.")
    ] = False,
    db: Db = None,
    json: Json = False,
) -> None:
    """Rerun the failed tasks of a run, and all tasks downstream of them."""
    with open_client(db) as client:
        ids = client.clear_run(name, failed_only=not all_tasks)
    if json:
        terminal.print_json({"cleared": ids})
    else:
        terminal.print_line(f"Cleared {terminal.pluralize(len(ids), 'task')}.")


def extend_run_deadline(name: Name, duration: Duration, db: Db = None, json: Json = False) -> None:
    """Postpone the deadline of an active run."""
    from deferral.cli.client import build_run_report

    with open_client(db) as client:
        run = client.extend_run_deadline(name, durations.parse_duration(duration))
    if json:
        terminal.print_json(build_run_report(run))
    else:
        terminal.print_line(
            f'The deadline of the run "{name}" is now {terminal.format_datetime(run.deadline)} UTC.'
        )
