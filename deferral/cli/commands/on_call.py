"""`deferral tasks stack` and `deferral tasks mark`."""

from typing import Annotated

import typer

from deferral.cli import terminal
from deferral.cli.commands.tasks import Id, Ids
from deferral.cli.options import Db, Json, open_client
from deferral.model.errors import Conflict


def print_stack(id: Id, db: Db = None) -> None:
    """Print the stack of a task's running step."""
    from deferral.monitoring.step_inspection import read_stack

    with open_client(db) as client:
        stack = read_stack(client.database, client.get(id).id)
    if stack is None:
        raise Conflict(
            f"the slot of task {id} did not respond, so its step holds the GIL or blocks its event loop, or "
            "its scheduler is down; the stack is written to the task's log or, for an async operator, to "
            "the scheduler's stderr"
        )
    terminal.print_line(stack.rstrip() or "The step is in the engine's code.")


def mark_tasks(
    state: Annotated[str, typer.Argument(metavar="STATE", help="success or skipped.")],
    ids: Ids,
    db: Db = None,
    json: Json = False,
) -> None:
    """End tasks as success or skipped, stopping them first if they are active."""
    from deferral.cli.client import build_task_summary

    with open_client(db) as client:
        tasks = [client.mark(id, state) for id in [client.get(id).id for id in dict.fromkeys(ids)]]
    if json:
        terminal.print_json([build_task_summary(task) for task in tasks])
        return
    for task in tasks:
        suffix = "" if task.state.is_final else ", and is marked once its hooks have run"
        terminal.print_line(f"Task {task.id} is {task.state}{suffix}.")
