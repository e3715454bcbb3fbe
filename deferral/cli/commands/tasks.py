"""`deferral tasks` and `deferral signal`."""

import datetime as dt
import re
from typing import Annotated, Any

import typer

from deferral.cli import conversion, durations, options, scalars, terminal
from deferral.cli.options import Db, Json, Timeout, build_option, open_client
from deferral.model.clock import to_microseconds, to_timestamp
from deferral.model.errors import InvalidArgument
from deferral.model.states import State

Id = Annotated[int, typer.Argument(metavar="ID", help="A task's id.")]
Ids = Annotated[list[int], typer.Argument(metavar="ID...", help="Tasks' ids.")]
Run = Annotated[str | None, build_option("--run", "Only this run's tasks.", "NAME")]
Owner = Annotated[str | None, build_option("--owner", "Only tasks with this subscriber.", "NAME")]


def _build_try_number_option(help: str) -> Any:
    return build_option("--try-number", help, "N", aliases=["--try"])


def list_tasks(
    state: Annotated[
        list[str] | None, options.build_list_option("--state", "Only tasks in this state.", "STATE")
    ] = None,
    run: Run = None,
    task_id: Annotated[str | None, build_option("--task-id", "Only tasks with this label.", "LABEL")] = None,
    queue: Annotated[str | None, build_option("--queue", "Only this queue's tasks.", "NAME")] = None,
    pool: Annotated[str | None, build_option("--pool", "Only this pool's tasks.", "NAME")] = None,
    key: Annotated[str | None, build_option("--key", "Only tasks with this key.", "KEY")] = None,
    owner: Owner = None,
    cleanup_incomplete: Annotated[
        bool, build_option("--cleanup-incomplete", "Only tasks whose external work may still be running.")
    ] = False,
    since: Annotated[
        str | None,
        build_option("--since", "Omit tasks that ended before this: 2h ago, or an ISO 8601 time.", "TIME"),
    ] = None,
    overdue: Annotated[bool, build_option("--overdue", "Only tasks that passed their warn_after.")] = False,
    parent_id: Annotated[int | None, build_option("--parent", "Only this task's children.", "ID")] = None,
    limit: Annotated[int, build_option("--limit", "The maximum number of tasks.", "N")] = 100,
    list_all: Annotated[bool, build_option("--all", "List all matching tasks.")] = False,
    db: Db = None,
    json: Json = False,
) -> None:
    """List the newest tasks."""
    from deferral.authoring.operator import validate_integer
    from deferral.cli import views
    from deferral.cli.client import build_task_summary

    states = {_parse_state(name) for name in state or ()}
    name_filters = {"run": run, "task_id": task_id, "queue": queue, "pool": pool, "key": key, "owner": owner}
    fetch_limit = None if list_all else validate_integer(limit, "--limit", 1) + 1
    with open_client(db) as client:
        now = client.database.get_timestamp()
        newest_tasks = client.list_task_summaries(
            states,
            name_filters,
            fetch_limit,
            cleanup_incomplete=cleanup_incomplete,
            overdue=overdue,
            parent_id=parent_id,
            since=_parse_since(since, now),
        )
    tasks = newest_tasks[: None if list_all else limit][::-1]
    if json:
        terminal.print_json([build_task_summary(task) for task in tasks])
    elif tasks:
        views.print_task_list(tasks, now)
    else:
        terminal.print_stderr("No tasks.")
    if len(newest_tasks) > len(tasks):
        terminal.print_stderr(f"Showing the newest {limit:,} tasks; use --limit or --all for more.")


def _parse_since(text: str | None, now: int) -> int | None:
    if text is None:
        return None
    if re.match(r"\s*[0-9]{4}-[0-9]{2}", text):
        return to_timestamp(scalars.parse_datetime(dt.datetime, text.strip()), "--since")
    return now - to_microseconds(durations.parse_duration(text.strip().removesuffix("ago")), "--since")


def _parse_state(name: str) -> State:
    try:
        return State(name)
    except ValueError as error:
        raise InvalidArgument(str(error)) from None


def count_tasks(run: Run = None, owner: Owner = None, db: Db = None, json: Json = False) -> None:
    """Count the tasks in each state."""
    with open_client(db) as client:
        counts = client.counts(run, owner=owner)
    if json:
        terminal.print_json(counts)
    else:
        terminal.print_table(["state", "tasks"], list(counts.items()))


def show_task(id: Id, db: Db = None, json: Json = False) -> None:
    """Show the state, diagnosis, deadlines and timeline of a task."""
    from deferral.cli import views
    from deferral.cli.client import build_task_report
    from deferral.monitoring import step_inspection
    from deferral.monitoring.diagnosis import diagnose_task

    with open_client(db) as client:
        task = client.get(id)
        diagnosis = diagnose_task(client.database, id)
        row = step_inspection.read_task(client.database, id)
        trigger_arguments = step_inspection.load_trigger_arguments(row)
        report = build_task_report(task, trigger_arguments) | {
            "slot": step_inspection.find_slot(client.database, row),
            "why": diagnosis.why,
            "deadlines": diagnosis.deadlines,
            "composite_wait": diagnosis.composite_wait,
            "children": client.get_child_ids(id),
            "upstream": client.upstream(id),
            "downstream": client.downstream(id),
            "subscribers": client.subscribers(id),
            "history": client.history(id),
        }
        now = client.database.get_timestamp()
    if json:
        terminal.print_json(report)
    else:
        views.print_task_details(task, report, now)


def print_logs(
    id: Id,
    is_following: Annotated[
        bool, build_option("--follow", "Print new lines until the task ends.", aliases=["-f"])
    ] = False,
    try_number: Annotated[int | None, _build_try_number_option("Only this try.")] = None,
    timestamps: Annotated[
        bool, build_option("--timestamps", "Prefix each line with its timestamp.", aliases=["-t"])
    ] = False,
    db: Db = None,
    json: Json = False,
) -> None:
    """Print the log of a task's steps, hooks and triggers."""
    from deferral.cli import follow

    with open_client(db) as client:
        if json and not is_following:
            terminal.print_json(follow.read_log(client, id, try_number))
            return
        current_try_number = try_number or 1
        for line in (follow.follow_log if is_following else follow.read_log)(client, id, try_number):
            if json:
                terminal.print_json(line, indent=None)
                continue
            if line.try_number != current_try_number:
                current_try_number = line.try_number
                terminal.print_line(f"--- try {current_try_number} ---")
            prefix = f"{terminal.format_datetime(line.at, milliseconds=True)} " if timestamps else ""
            terminal.print_line(prefix + line.text)


def wait_for_tasks(ids: Ids, timeout: Timeout = None, db: Db = None, json: Json = False) -> None:
    """Wait for tasks to end. Exits with 1 unless all succeed."""
    from deferral.cli import follow

    with open_client(db) as client:
        for id in ids:
            client.get(id)
        follow.wait_for_tasks(client, ids, timeout, json=json, as_list=True)


def cancel_tasks(
    ids: Ids,
    owner: Annotated[
        str | None, build_option("--owner", "Only unsubscribe this owner, if there are others.", "NAME")
    ] = None,
    force: Annotated[
        bool, options.build_force_option("Do not repeat an on_kill that fails, or wait for one that defers.")
    ] = False,
    db: Db = None,
    json: Json = False,
) -> None:
    """Cancel tasks and their external work, without retries."""
    from deferral.cli.client import build_task_summary

    with open_client(db) as client:
        # Validate all ids first, so that an unknown id cancels no task.
        previous_tasks = [client.get(id) for id in ids]
        tasks = [client.cancel(id, owner, force=force) for id in ids]
    if json:
        terminal.print_json([build_task_summary(task) for task in tasks])
        return
    for previous_task, task in zip(previous_tasks, tasks, strict=True):
        verb = "had already ended as" if previous_task.state.is_final else "is"
        terminal.print_line(f"Task {task.id} {verb} {task.state}.")


def retry_cleanup(ids: Ids, db: Db = None, json: Json = False) -> None:
    """Rerun the hooks of tasks whose cleanup is incomplete."""
    from deferral.cli.client import build_task_summary

    tasks = []
    with open_client(db) as client:
        for id in [client.get(id).id for id in dict.fromkeys(ids)]:
            tasks.append(client.retry_cleanup(id))
            if not json:
                terminal.print_line(f"Task {id} is {tasks[-1].state} until its hooks have run again.")
    if json:
        terminal.print_json([build_task_summary(task) for task in tasks])


def clear_tasks(
    ids: Ids,
    downstream: Annotated[bool, build_option("--downstream", "Also rerun all downstream tasks.")] = False,
    try_number: Annotated[int | None, _build_try_number_option("Only if still on this try.")] = None,
    db: Db = None,
    json: Json = False,
) -> None:
    """Stop tasks if they are active, and run them again."""
    from deferral.cli.client import build_task_summary

    cleared_tasks = []
    with open_client(db) as client:
        for id in [client.get(id).id for id in dict.fromkeys(ids)]:
            cleared_tasks.append(task := client.clear(id, downstream, try_number))
            if not json:
                suffix = ", and will then run again" if task.state == State.ABORTING else ""
                terminal.print_line(f"Task {id} is {task.state} on try {task.try_number}{suffix}.")
    if json:
        terminal.print_json([build_task_summary(task) for task in cleared_tasks])


def send_signal(
    id: Id,
    name: Annotated[str, typer.Argument(metavar="NAME", help="The name passed to SignalTrigger.")],
    payload: Annotated[
        str | None, build_option("--payload", "The event: JSON if valid, otherwise text.", "VALUE")
    ] = None,
    try_number: Annotated[int | None, _build_try_number_option("Only for this try.")] = None,
    wait_id: Annotated[
        int | None, build_option("--wait-id", "Only for this wait; see `tasks show`.", "N")
    ] = None,
    idempotency_key: Annotated[
        str | None, build_option("--idempotency-key", "Ignore duplicates with this key.", "KEY")
    ] = None,
    db: Db = None,
) -> None:
    """Resume a task that waits on a SignalTrigger."""
    raw_payload = None if payload is None else conversion.RawArgument(payload)
    event = conversion.convert_value(raw_payload, object, "--payload")
    with open_client(db) as client:
        signal_status = client.signal(
            id, name, event, try_number=try_number, wait_id=wait_id, idempotency_key=idempotency_key
        )
        awaited_name = client.get_pending_signal_name(id)
    if signal_status == "duplicate":
        terminal.print_line(f'Task {id} already received the signal "{name}" with this --idempotency-key.')
    elif signal_status == "delivered":
        terminal.print_line(f'Task {id} received the signal "{name}".')
    else:
        suffix = "" if awaited_name is None else f' It is currently waiting for "{awaited_name}".'
        terminal.print_line(f'The signal "{name}" is buffered until task {id} waits for it.{suffix}')
