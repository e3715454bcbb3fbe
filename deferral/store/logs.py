"""Tasks' logs. Lines are written under the task's lock, so their ids ascend in commit order."""

import json
from json.encoder import encode_basestring_ascii
from typing import NamedTuple

import sqlalchemy as sa

from deferral.model.line_buffer import LINE_OVERHEAD, MAX_LOG_SIZE, LogTail
from deferral.model.task import Task
from deferral.store.backends.base import BulkStatement, Connection
from deferral.store.expressions import ONE, is_in
from deferral.store.schema import LOG
from deferral.store.transaction import Transaction

# The tail follows this line.
_TRUNCATION_MESSAGE = "[log truncated: this try reached the limit of 2 MiB]"

_INSERT_LINES = BulkStatement("insert", LOG, ("task", "try_number", "at", "line"))
_SELECT_LINES = (
    sa.select(*LOG.c["id", "try_number", "at", "line"])
    .where(LOG.c.task == sa.bindparam("id"), LOG.c.id > sa.bindparam("after"))
    .order_by(LOG.c.id)
)
_IS_IN_TRY = (LOG.c.task == sa.bindparam("id")) & (LOG.c.try_number == sa.bindparam("try_index"))
_MARKER_ID = (
    sa.select(LOG.c.id)
    .where(_IS_IN_TRY, LOG.c.line == sa.bindparam("marker"))
    .order_by(LOG.c.task.desc(), LOG.c.id.desc())
    .limit(ONE)
    .correlate(None)
    .scalar_subquery()
)
_SELECT_TAIL = (
    sa.select(*LOG.c["id", "line"]).where(_IS_IN_TRY, LOG.c.id > _MARKER_ID).order_by(LOG.c.task, LOG.c.id)
)
_DELETE_LINES = LOG.delete().where(is_in(LOG.c.id, "ids"))


class Line(NamedTuple):
    id: int
    try_number: int
    at: int
    text: str


def append_lines(transaction: Transaction, task: Task, try_number: int, lines: list[tuple[int, str]]) -> None:
    """Late lines of an earlier try count against the current one, the only one whose size is stored."""
    was_truncated, head_count = task.log_size > MAX_LOG_SIZE, 0
    for _, text in () if was_truncated else lines:
        task.log_size += len(text) + LINE_OVERHEAD
        if task.log_size > MAX_LOG_SIZE:
            break
        head_count += 1
    if head_count < len(lines):
        tail = LogTail()
        if was_truncated:
            _evict_stored_lines(transaction.connection, task.id, try_number, lines)
        tail.add_lines(lines[head_count:])
        marker = [] if was_truncated else [(tail.lines[0][0], _TRUNCATION_MESSAGE)]
        lines = [*lines[:head_count], *marker, *tail.lines]
    rows = [(task.id, try_number, timestamp, encode_basestring_ascii(text)) for timestamp, text in lines]
    transaction.queue_rows(_INSERT_LINES, rows)


def _evict_stored_lines(
    connection: Connection, id: int, try_number: int, new_lines: list[tuple[int, str]]
) -> None:
    """Delete the lines of the stored tail that `new_lines` displace."""
    rows = connection.fetch_all(
        _SELECT_TAIL, id=id, try_index=try_number, marker=json.dumps(_TRUNCATION_MESSAGE)
    )
    tail = LogTail()
    tail.add_lines([*((line_id, json.loads(line)) for line_id, line in rows), *new_lines])
    if evicted_rows := rows[: len(rows) + len(new_lines) - len(tail.lines)]:
        connection.execute(_DELETE_LINES, ids=[line_id for line_id, _ in evicted_rows])


def contains_line(connection: Connection, id: int, at: int, text: str) -> bool:
    has_line = sa.exists().where(LOG.c.task == id, LOG.c.at == at, LOG.c.line == json.dumps(text))
    return bool(connection.fetch_scalar(has_line.select()))


def read_lines(
    connection: Connection,
    id: int,
    try_number: int | None,
    after: int,
    limit: int | None,
    *,
    before: int | None = None,
    newest_first: bool = False,
) -> list[Line]:
    """Return the lines with an id between `after` and `before`, exclusive, ordered by id."""
    statement = _SELECT_LINES if try_number is None else _SELECT_LINES.where(LOG.c.try_number == try_number)
    if before is not None:
        statement = statement.where(LOG.c.id < before)
    if newest_first:
        statement = statement.order_by(None).order_by(LOG.c.id.desc())
    rows = connection.fetch_all(statement if limit is None else statement.limit(limit), id=id, after=after)
    return [Line._make((*fields, json.loads(line))) for *fields, line in rows]
