"""`deferral airflow`."""

import datetime as dt
from typing import Annotated, Any

import typer

from deferral.cli import conversion, exit_codes, json_input, terminal
from deferral.cli.extras import require_extra
from deferral.cli.options import Db, Json, Timeout, build_option, open_client
from deferral.model.errors import InvalidArgument, format_suggestion

_File = Annotated[str, typer.Argument(metavar="FILE", help="A DAG file, or a module's name.")]


def run_dag(
    file: _File,
    dag_id: Annotated[
        str | None, typer.Argument(metavar="[DAG_ID]", help="Required if the file has several DAGs.")
    ] = None,
    logical_date: Annotated[
        str | None, build_option("--logical-date", "A datetime with a time zone; default: now.", "WHEN")
    ] = None,
    conf: Annotated[str | None, build_option("--conf", "A JSON object of params.", "JSON")] = None,
    wait: Annotated[
        bool, build_option("--wait", "Wait for the run; exit with 1 unless it succeeds.")
    ] = False,
    timeout: Timeout = None,
    db: Db = None,
    json: Json = False,
) -> None:
    """Submit a run of an Airflow DAG, and print its name."""
    if timeout is not None and not wait:
        raise InvalidArgument("--timeout requires --wait; to limit the run itself, set dagrun_timeout")
    date = (
        None
        if logical_date is None
        else conversion.convert_value(logical_date, dt.datetime, "--logical-date")
    )
    try:
        params = None if conf is None else json_input.parse_json(conf)
    except InvalidArgument as error:
        raise InvalidArgument(f"--conf: {error}") from None
    dags = _load_dags(file)
    if dag_id is None and len(dags) > 1:
        raise InvalidArgument(f"{file} has several DAGs; pass one of {', '.join(dags)} as DAG_ID")
    if dag_id is not None and dag_id not in dags:
        suggestion = format_suggestion(dag_id, dags) or f"; it has {', '.join(dags)}"
        raise InvalidArgument(f'{file} has no DAG "{dag_id}"{suggestion}')
    from deferral.airflow import submit_dag

    with open_client(db) as client:
        name = submit_dag(client, dags[dag_id or next(iter(dags))], logical_date=date, conf=params)
        if not wait:
            terminal.print_json({"run": name}) if json else terminal.print_line(name)
            return
        terminal.print_stderr(f"Submitted the run {name}.")
        try:
            run = client.wait_for_run(name, timeout)
        except TimeoutError:
            terminal.print_stderr(f"The run {name} is still active.")
            raise typer.Exit(exit_codes.WAIT_TIMEOUT) from None
        tasks = client.tasks(run=name)
    if json:
        terminal.print_json(
            {"run": name, "state": run.state, "tasks": {task.task_id: task.state for task in tasks}}
        )
    else:
        terminal.print_table(
            ["id", "task", "state"], [(str(task.id), task.task_id, str(task.state)) for task in tasks]
        )
    if run.state != "success":
        raise typer.Exit(exit_codes.FAILURE)


def check_dags(file: _File, json: Json = False) -> None:
    """List the unsupported features of a DAG file; exit with 1 if it has any."""
    dags = _load_dags(file)
    from deferral.airflow import check_dag
    from deferral.airflow.dags.timetables import describe_manual_start

    reports: list[dict[str, Any]] = [
        {"dag_id": dag_id, "unsupported": check_dag(dag), "note": describe_manual_start(dag)}
        for dag_id, dag in dags.items()
    ]
    if json:
        terminal.print_json(reports)
    else:
        for report in reports:
            note = f" ({report['note']})" if report["note"] else ""
            terminal.print_line(f"{report['dag_id']}: {'not ' * bool(report['unsupported'])}supported{note}")
            for message in report["unsupported"]:
                terminal.print_line(f"  {message}")
    if any(report["unsupported"] for report in reports):
        raise typer.Exit(exit_codes.FAILURE)


def _load_dags(file: str) -> dict[str, Any]:
    """Return the DAGs that an import of `file` builds, by id."""
    from deferral.cli import loader

    with loader.redirect_stdout_to_stderr():  # Airflow's log handler also keeps this stream.
        with require_extra("airflow", "deferral airflow"):
            from deferral.airflow.dags.registry import list_dags
        earlier_count = len(list_dags())
        loader.load_module(file)
    if not (dags := list_dags()[earlier_count:]):
        raise InvalidArgument(f"{file} builds no DAG; a @dag function must be called at the top level")
    return {dag.dag_id: dag for dag in dags}
