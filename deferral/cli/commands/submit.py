"""`deferral submit`."""

import contextlib
import datetime as dt
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from deferral.authoring.operator import BaseOperator
from deferral.authoring.registry import find_class
from deferral.cli import conversion, json_input, terminal
from deferral.cli.options import (
    Apps,
    Db,
    Json,
    Timeout,
    build_duration_option,
    build_list_option,
    build_option,
    open_client,
)
from deferral.model.clock import add_duration, to_datetime, to_microseconds
from deferral.model.errors import DeferralError, InvalidArgument, TaskError
from deferral.model.secrets import find_secrets

if TYPE_CHECKING:
    from deferral.cli.client import CommandClient

_CLASS_KEY = "class"  # a Python keyword, so it cannot collide with a parameter name
_FROM_HELP = (
    f"JSON Lines of arguments, one task per line, up to {json_input.MAX_TASK_COUNT:,} tasks and "
    f"{json_input.MAX_INPUT_MEBIBYTES} MiB; - is stdin."
)


def submit_tasks(
    operator: Annotated[
        str | None, typer.Argument(metavar="[MODULE:CLASS]", help="The operator; MODULE may be a file.")
    ] = None,
    arg: Annotated[
        list[str] | None,
        build_option("--arg", "A constructor argument; NAME:=VALUE is JSON.", "NAME=VALUE", aliases=["-a"]),
    ] = None,
    file: Annotated[str | None, build_option("--from", _FROM_HELP, "FILE")] = None,
    run: Annotated[str | None, build_option("--run", "Submit idempotently as this run.", "NAME")] = None,
    run_timeout: Annotated[
        float | None, build_duration_option("--run-timeout", "Stop the run's tasks after this duration.")
    ] = None,
    run_warn_after: Annotated[
        float | None, build_duration_option("--run-warn-after", "Mark the run overdue after this duration.")
    ] = None,
    param: Annotated[
        list[str] | None,
        build_option("--param", "A parameter of the run; NAME:=VALUE is JSON.", "NAME=VALUE"),
    ] = None,
    logical_date: Annotated[
        str | None, build_option("--logical-date", "The run's logical date, with a time zone.", "DATETIME")
    ] = None,
    key: Annotated[
        str | None, build_option("--key", "Join the active task that has this key.", "KEY")
    ] = None,
    upstream: Annotated[
        list[str] | None, build_list_option("--upstream", "Run after this task.", "ID")
    ] = None,
    start_at: Annotated[
        str | None, build_option("--start-at", "A datetime with a time zone, or a duration from now.", "WHEN")
    ] = None,
    owner: Annotated[str | None, build_option("--owner", "The first subscriber.", "NAME")] = None,
    wait: Annotated[
        bool, build_option("--wait", "Wait for completion; exit with 1 unless all succeed.")
    ] = False,
    timeout: Timeout = None,
    app: Apps = None,
    db: Db = None,
    json: Json = False,
) -> None:
    """Submit a task, or a file of them, and print the ids."""
    from deferral.cli import follow, loader

    if operator is None and file is None:
        raise InvalidArgument("pass an operator as MODULE:CLASS, or a file of tasks with --from")
    is_batch = file is not None or run is not None
    if is_batch and (key is not None or upstream or start_at is not None):
        raise InvalidArgument(
            "--key, --upstream and --start-at apply to a single task; omit --from and --run"
        )
    if timeout is not None and not wait:
        raise InvalidArgument(
            "--timeout requires --wait; to limit the task itself, pass --arg execution_timeout=DURATION"
        )
    if run is None and (param or (run_timeout, run_warn_after, logical_date) != (None, None, None)):
        raise InvalidArgument("--run-timeout, --run-warn-after, --param and --logical-date require --run")
    batch_options = {
        "run": run,
        "owner": owner,
        "timeout": run_timeout,
        "warn_after": run_warn_after,
        "params": _parse_params(param) if param else None,
        "logical_date": None
        if logical_date is None
        else conversion.convert_value(logical_date, dt.datetime, "--logical-date"),
    }
    shared_arguments = _parse_arguments(arg or [], "--arg")
    with loader.redirect_stdout_to_stderr(), _print_warnings():
        for reference in app or ():
            loader.load_module(reference)
        cls = None if operator is None else loader.load_operator_class(operator)
        if file is None:
            operators = [("", _build_operator(cls, shared_arguments))]
        else:
            operators = _build_operators(cls, shared_arguments, file)
    with open_client(db) as client:
        if is_batch:
            ids = _submit_batch(client, operators, batch_options)
        else:
            upstream_ids = [conversion.convert_value(id, int, "--upstream") for id in upstream or ()]
            start_time = _parse_start_time(start_at, client)
            [(_, operator_instance)] = operators
            ids = [
                client.submit(
                    operator_instance, upstream=upstream_ids, key=key, start_at=start_time, owner=owner
                )
            ]
        as_list = file is not None or len(ids) != 1
        if wait:
            terminal.print_stderr(f"Submitted task{'s' * (len(ids) > 1)} {terminal.format_ids(ids)}.")
            follow.wait_for_tasks(client, ids, timeout, json=json, as_list=as_list)
        elif json:
            terminal.print_json([{"id": id} for id in ids] if as_list else {"id": ids[0]})
        else:
            terminal.print_line("\n".join(map(str, ids)))


def _parse_params(pairs: list[str]) -> dict[str, Any]:
    params = _parse_arguments(pairs, "--param")
    return {name: conversion.convert_value(value, object, name) for name, value in params.items()}


def _parse_arguments(pairs: list[str], flag: str) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    for argument_number, pair in enumerate(pairs, 1):
        raw_name, separator, text = pair.partition("=")
        name = raw_name.removesuffix(":").strip().replace("-", "_")
        if not separator or not name.isidentifier():
            # The value is not echoed, because it can be a secret without its name.
            raise InvalidArgument(f"{flag} number {argument_number} must have the format NAME=VALUE")
        if name in arguments:
            example = f"{name}=a,b" if flag == "--arg" else f"{name}:=[1,2]"
            raise InvalidArgument(f"{flag} {name} is repeated; for a list, use {example}")
        is_json = raw_name.endswith(":")
        try:
            arguments[name] = json_input.parse_json(text) if is_json else conversion.RawArgument(text)
        except InvalidArgument as error:
            raise InvalidArgument(f"{name}: {error}") from None
    return arguments


def _build_operator(cls: type[BaseOperator] | None, arguments: dict[str, Any]) -> BaseOperator:
    from deferral.authoring.submission import build_new_task

    if _CLASS_KEY in arguments:
        # Resolved through the class registry, so that input data cannot select an arbitrary import.
        stored_name = str(arguments[_CLASS_KEY]).strip().replace(".py:", ":").replace(":", ".")
        cls = find_class(stored_name, BaseOperator)
    if cls is None:
        raise InvalidArgument(
            f'the record has no "{_CLASS_KEY}" key, and the MODULE:CLASS argument is missing'
        )
    try:
        kwargs = {name: value for name, value in arguments.items() if name != _CLASS_KEY}
        operator = cls(**conversion.convert_arguments(cls, kwargs))
        build_new_task(operator)  # validated here, so that the error includes the line number
    except DeferralError:
        raise
    except Exception as error:
        task_error = TaskError.from_exception(error, find_secrets(arguments), include_traceback=False)
        raise InvalidArgument(f"cannot build {cls.__name__}: {task_error}") from None
    return operator


def _build_operators(
    cls: type[BaseOperator] | None, shared_arguments: dict[str, Any], file: str
) -> list[tuple[str, BaseOperator]]:
    operators = []
    for location, arguments in json_input.read_records(file):
        try:
            operators.append((f"{location}: ", _build_operator(cls, shared_arguments | arguments)))
        except InvalidArgument as error:
            raise InvalidArgument(f"{location}: {error}") from None
    if not operators:  # an empty file usually indicates a failed export
        raise InvalidArgument("the input of --from contains no task")
    return operators


def _submit_batch(
    client: CommandClient, operators: list[tuple[str, BaseOperator]], options: dict[str, Any]
) -> list[int]:
    try:
        with _print_warnings():
            return client.submit_many([operator for _, operator in operators], **options)
    except InvalidArgument as error:
        locations = (
            location for location, operator in operators if f'no pool named "{operator.pool}"' in str(error)
        )
        raise InvalidArgument(f"{next(locations, '')}{error}") from None


@contextlib.contextmanager
def _print_warnings() -> Iterator[None]:
    """Print each distinct warning once, without its source location."""
    with warnings.catch_warnings(record=True, action="always", category=UserWarning) as recorded_warnings:
        try:
            yield
        finally:
            for message in dict.fromkeys(str(warning.message) for warning in recorded_warnings):
                terminal.print_stderr(f"Warning: {message}")


def _parse_start_time(text: str | None, client: CommandClient) -> dt.datetime | None:
    accepted_types = dt.datetime | dt.timedelta
    start_time = None if text is None else conversion.convert_value(text, accepted_types, "--start-at")
    if isinstance(start_time, dt.timedelta):
        return to_datetime(
            add_duration(client.database.get_timestamp(), to_microseconds(start_time, "--start-at"))
        )
    return start_time
