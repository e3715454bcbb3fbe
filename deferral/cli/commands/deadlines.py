"""`deferral tasks extend`."""

from typing import Annotated

from deferral.cli import durations, terminal
from deferral.cli.commands.tasks import Id
from deferral.cli.options import Db, Duration, Json, build_option, open_client
from deferral.model.states import EXTENDED_SUFFIX


def extend_deadline(
    id: Id,
    duration: Duration,
    reason: Annotated[
        str | None, build_option("--reason", "The deadline to postpone, as in `tasks show`.", "REASON")
    ] = None,
    db: Db = None,
    json: Json = False,
) -> None:
    """Postpone the nearest deadline of an active task."""
    with open_client(db) as client:
        client.extend_deadline(id, durations.parse_duration(duration), reason=reason)
        history = client.history(id)
    entry = next(entry for entry in reversed(history) if str(entry.reason).endswith(EXTENDED_SUFFIX))
    reason = str(entry.reason).removesuffix(EXTENDED_SUFFIX)
    if json:
        terminal.print_json({"id": id, "reason": reason, "at": entry.deadline})
    else:
        terminal.print_line(
            f"The {reason} of task {id} is now at {terminal.format_datetime(entry.deadline)} UTC."
        )
