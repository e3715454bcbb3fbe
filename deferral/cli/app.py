"""The command tree and its entry point."""

import io
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from deferral.cli import exit_codes, terminal
from deferral.cli.commands import (
    airflow,
    check,
    db,
    deadlines,
    demo,
    health,
    on_call,
    pools,
    runs,
    schedules,
    services,
    submit,
    tasks,
)
from deferral.model.errors import DeferralError

_HELP_FLAGS = ("-h", "--help")

type _Commands = dict[str, Callable[..., None]]


def _build_group(help: str, commands: _Commands) -> typer.Typer:
    # Markup is disabled because usage errors echo user input, and it would import rich.
    group = typer.Typer(
        help=help,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": _HELP_FLAGS, "max_content_width": 110},
    )
    for name, command in commands.items():
        group.command(name)(command)
    return group


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        terminal.print_line(f"deferral {version('deferral-engine')}")
        raise typer.Exit


def _build_app() -> typer.Typer:
    app = _build_group(
        "A timeout engine for deferrable tasks.",
        {
            "demo": demo.run_demo,
            "standalone": services.run_standalone,
            "scheduler": services.run_scheduler,
            "triggerer": services.run_triggerer,
            "web": services.run_web_server,
            "submit": submit.submit_tasks,
            "signal": tasks.send_signal,
            "health": health.check_health,
            "metrics": health.print_metrics,
            "check": check.check_deploy,
            "token": services.print_token,
        },
    )

    @app.callback()
    def declare_global_options(
        version: Annotated[
            bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
        ] = False,
    ) -> None:
        pass

    task_commands: _Commands = {
        "list": tasks.list_tasks,
        "counts": tasks.count_tasks,
        "show": tasks.show_task,
        "logs": tasks.print_logs,
        "wait": tasks.wait_for_tasks,
        "cancel": tasks.cancel_tasks,
        "clear": tasks.clear_tasks,
        "mark": on_call.mark_tasks,
        "stack": on_call.print_stack,
        "extend": deadlines.extend_deadline,
        "retry-cleanup": tasks.retry_cleanup,
    }
    database_commands: _Commands = {
        "upgrade": db.upgrade_schema,
        "current": db.print_revision,
        "prune": db.prune_tasks,
        "new-key": db.generate_key,
        "rotate-key": db.rotate_key,
    }
    run_commands: _Commands = {
        "list": runs.list_runs,
        "show": runs.show_run,
        "wait": runs.wait_for_run,
        "cancel": runs.cancel_run,
        "clear": runs.clear_run,
        "extend": runs.extend_run_deadline,
    }
    schedule_commands: _Commands = {
        "list": schedules.list_schedules,
        "pause": schedules.pause_schedule,
        "resume": schedules.resume_schedule,
        "backfill": schedules.backfill_schedule,
        "delete": schedules.delete_schedule,
    }
    pool_commands: _Commands = {"list": pools.list_pools, "set": pools.set_pool}
    app.add_typer(_build_group("Inspect, cancel and rerun tasks.", task_commands), name="tasks")
    app.add_typer(_build_group("Inspect, cancel and rerun named runs.", run_commands), name="runs")
    app.add_typer(_build_group("List, pause and backfill schedules.", schedule_commands), name="schedules")
    app.add_typer(_build_group("List, create and resize pools.", pool_commands), name="pools")
    airflow_commands: _Commands = {"run": airflow.run_dag, "check": airflow.check_dags}
    app.add_typer(_build_group("Run and check Airflow's DAG files.", airflow_commands), name="airflow")
    app.add_typer(_build_group("Maintain the database.", database_commands), name="db")
    return app


def _normalize_arguments(args: list[str]) -> list[str]:
    """Rewrite `deferral --db URL pools` as `deferral pools list --db URL`."""
    match args:
        case ["--db", url, command, *other_args]:
            return [*_normalize_arguments([command, *other_args]), "--db", url]
        case [db_option, command, *other_args] if db_option.startswith("--db="):
            return [*_normalize_arguments([command, *other_args]), db_option]
        case ["tasks" | "runs" | "schedules" | "pools" as group, *other_args]:
            if not other_args or (other_args[0].startswith("-") and other_args[0] not in _HELP_FLAGS):
                return [group, "list", *other_args]
    return args


def run_command(args: list[str] | None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for text that the locale cannot encode
    try:
        _build_app()(_normalize_arguments(sys.argv[1:] if args is None else args), prog_name="deferral")
    except DeferralError as error:
        terminal.print_stderr(f"Error: {error}")
        sys.exit(exit_codes.get_exit_code(error))
