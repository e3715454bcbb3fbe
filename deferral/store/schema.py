"""The tables at the latest migration.

Timestamps are microseconds. Users' values are ASCII JSON in text columns. There are no foreign keys:
each would add a lookup to every write, and only pruning deletes.
"""

from typing import Any

import sqlalchemy as sa

REVISION = "0002"
VERSION_TABLE = "deferral_version"

metadata = sa.MetaData()

# SQLite's row id must be declared as INTEGER.
_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# Compared byte by byte, which is several times faster than by locale.
_NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _define_required(column_type: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type, nullable=False) for name in names]


def _define_nullable(column_type: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type) for name in names]


def _define_counters(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Integer, nullable=False, server_default="0") for name in names]


def _define_partial_index(column: str, *other_columns: Any, unique: bool = False) -> sa.Index:
    """A partial index of the rows where `column` is not NULL, which excludes most finished tasks."""
    is_not_null = sa.text(f"{column} IS NOT NULL")
    name = f"deferral_task_{column}"
    return sa.Index(
        name, column, *other_columns, unique=unique, postgresql_where=is_not_null, sqlite_where=is_not_null
    )


_IS_INCOMPLETE = sa.text("cleanup_incomplete > 0")
_HAS_WARNING = sa.text("warn_at IS NOT NULL")

# `model.task.Task` documents the columns.
TASK = sa.Table(
    "deferral_task",
    metadata,
    sa.Column("id", _ID, primary_key=True),
    *_define_required(sa.BigInteger, "created_at", "ready_at", "epoch"),
    *_define_nullable(sa.BigInteger, "start_at", "holder", "start_date", "first_start_date", "end_date"),
    *_define_nullable(sa.BigInteger, "wake_at", "trigger_timeout", "expire_at", "timeout_at"),
    *_define_nullable(sa.BigInteger, "overdue_at", "parent_id", "active_parent"),
    *_define_nullable(sa.Integer, "parent_wait_id"),
    *_define_counters("child_status", "upstream_propagated", "upstream_branched"),
    *_define_required(sa.Integer, "priority", "version", "try_number"),
    *_define_counters("retries_used", "is_kill_pending", "crash_count", "cleanup_incomplete"),
    *_define_counters("log_size", "downstream_status", "wait_id"),
    *_define_counters("upstream_count", "upstream_pending", "upstream_failed", "upstream_skipped"),
    *_define_required(_NAME, "state", "task_id", "operator", "queue"),
    *_define_nullable(_NAME, "pool", "key", "run", "partition_key", "occupied_pool", "active_key"),
    *_define_nullable(_NAME, "next_method", "trigger", "signal", "trigger_timeout_reason"),
    *_define_nullable(_NAME, "request", "stop_reason", "timeout_reason", "final_state"),
    *_define_required(sa.Text, "policy", "arguments"),
    *_define_nullable(sa.Text, "next_kwargs", "event", "attributes", "trigger_arguments"),
    *_define_nullable(sa.Text, "deadlines", "wait_spec", "skipped_downstream", "trace"),
    *_define_nullable(sa.Text, "callback_key", "marked_state", "stack"),
    *_define_nullable(sa.Text, "result", "error", "progress", "notes", "cleanup", "host"),
    sa.CheckConstraint(
        "(end_date IS NOT NULL) = "
        "(state IN ('success', 'skipped', 'failed', 'timed_out', 'aborted', 'upstream_failed'))",
        name="deferral_task_final_when_ended",
    ),
    sa.Index("deferral_task_state", "state", "id"),
    _define_partial_index("partition_key", sa.text("priority DESC"), "ready_at", "id"),
    _define_partial_index("wake_at"),
    _define_partial_index("expire_at"),
    _define_partial_index("holder"),
    _define_partial_index("occupied_pool"),
    _define_partial_index("run", "id"),
    _define_partial_index("parent_id", "id"),
    _define_partial_index("active_parent"),
    _define_partial_index("active_key", unique=True),
    sa.Index(
        "deferral_task_cleanup_incomplete", "id", postgresql_where=_IS_INCOMPLETE, sqlite_where=_IS_INCOMPLETE
    ),
)

# `batch` identifies the transaction that wrote a row: its id on PostgreSQL, a counter on SQLite.
HISTORY = sa.Table(
    "deferral_history",
    metadata,
    *_define_required(sa.BigInteger, "task", "at", "batch"),
    *_define_nullable(sa.BigInteger, "deadline"),
    *_define_required(sa.Integer, "version", "try_number"),
    *_define_required(sa.Text, "state", "actor"),
    *_define_nullable(sa.Text, "next_method", "reason"),
    sa.PrimaryKeyConstraint("task", "version"),
    sa.Index("deferral_history_batch", "batch"),
    sqlite_with_rowid=False,
)

# The last transaction that changed a task's progress or notes, which have no history row.
PROGRESS = sa.Table(
    "deferral_progress",
    metadata,
    sa.Column("task", _ID, primary_key=True, autoincrement=False),
    *_define_required(sa.BigInteger, "batch"),
    sa.Index("deferral_progress_batch", "batch"),
)

# `seen` is the final state of `upstream`, once it is in the counts of `task`.
EDGE = sa.Table(
    "deferral_edge",
    metadata,
    *_define_required(sa.BigInteger, "task", "upstream"),
    *_define_nullable(_NAME, "seen"),
    sa.PrimaryKeyConstraint("task", "upstream"),
    sa.Index("deferral_edge_upstream", "upstream", "seen"),
    sqlite_with_rowid=False,
)

LOG = sa.Table(
    "deferral_log",
    metadata,
    sa.Column("id", _ID, primary_key=True),
    *_define_required(sa.BigInteger, "task", "at"),
    *_define_required(sa.Integer, "try_number"),
    *_define_required(sa.Text, "line"),
    sa.Index("deferral_log_task", "task", "id"),
)

# Buffered signals that no wait has consumed yet.
SIGNAL = sa.Table(
    "deferral_signal",
    metadata,
    sa.Column("id", _ID, primary_key=True),
    *_define_required(sa.BigInteger, "task", "at"),
    *_define_required(_NAME, "name"),
    *_define_nullable(sa.Text, "payload"),
    *_define_counters("try_number"),
    *_define_nullable(sa.Integer, "wait_id"),
    sa.Index("deferral_signal_task", "task", "id"),
)

# The idempotency keys of the signals that a task has accepted.
SIGNAL_KEY = sa.Table(
    "deferral_signal_key",
    metadata,
    *_define_required(sa.BigInteger, "task"),
    *_define_required(_NAME, "name", "key"),
    sa.PrimaryKeyConstraint("task", "name", "key"),
    sqlite_with_rowid=False,
)

# See `store.xcoms`. A row is visible while `try_number` is that of its task.
XCOM = sa.Table(
    "deferral_xcom",
    metadata,
    sa.Column("id", _ID, primary_key=True),
    *_define_required(sa.BigInteger, "task"),
    *_define_required(_NAME, "key"),
    *_define_required(sa.Integer, "try_number"),
    *_define_nullable(sa.Text, "value"),
    sa.Index("deferral_xcom_task", "task", "key", unique=True),
)

# See `store.staging`. `first_id` is set when the submit commits.
STAGED_SUBMIT = sa.Table(
    "deferral_staged_submit",
    metadata,
    sa.Column("id", _ID, primary_key=True, autoincrement=False),
    *_define_required(sa.BigInteger, "created_at"),
    *_define_nullable(sa.BigInteger, "first_id"),
    *_define_nullable(sa.Text, "run", "owner"),
)

STAGED_CHUNK = sa.Table(
    "deferral_staged_chunk",
    metadata,
    sa.Column("id", _ID, primary_key=True),
    *_define_required(sa.BigInteger, "submit"),
    *_define_required(sa.Text, "content"),
    sa.Index("deferral_staged_chunk_submit", "submit", "id"),
)

# Each subscriber has a row whose `tab` is empty, and one more for each subscribed browser tab.
SUBSCRIBER = sa.Table(
    "deferral_subscriber",
    metadata,
    *_define_required(sa.BigInteger, "task"),
    *_define_required(_NAME, "principal", "tab"),
    sa.PrimaryKeyConstraint("task", "principal", "tab"),
    sa.Index("deferral_subscriber_principal", "principal", "tab", "task"),
    sqlite_with_rowid=False,
)

POOL = sa.Table(
    "deferral_pool",
    metadata,
    sa.Column("name", _NAME, primary_key=True),
    *_define_required(sa.Integer, "size"),
)

RUN = sa.Table(
    "deferral_run",
    metadata,
    sa.Column("name", _NAME, primary_key=True),
    *_define_required(sa.BigInteger, "created_at"),
    *_define_required(sa.Text, "ids"),
    *_define_nullable(sa.BigInteger, "logical_date", "timeout", "deadline", "warn_at", "overdue_at"),
    *_define_nullable(sa.Text, "params"),
    sa.Index("deferral_run_warn_at", "warn_at", postgresql_where=_HAS_WARNING, sqlite_where=_HAS_WARNING),
)

# `model.schedules.ScheduleState` documents the columns.
SCHEDULE = sa.Table(
    "deferral_schedule",
    metadata,
    sa.Column("name", _NAME, primary_key=True),
    *_define_required(sa.Text, "definition"),
    *_define_required(sa.Integer, "is_paused", "allow_overlap"),
    *_define_nullable(sa.BigInteger, "next_at", "backfill_at", "backfill_end_at", "due_at", "last_task"),
    *_define_nullable(_NAME, "last_run"),
    sa.Index("deferral_schedule_due_at", "due_at"),
)

# A pending call of `on_overdue` or of a listener. It is claimable again when its `holder` has lost its lease.
# A listener's row has its key as `operator`, and the event as `details`.
CALLBACK = sa.Table(
    "deferral_callback",
    metadata,
    sa.Column("id", _ID, primary_key=True),
    *_define_required(sa.BigInteger, "task"),
    *_define_required(_NAME, "operator", "queue"),
    *_define_nullable(sa.BigInteger, "holder"),
    *_define_counters("attempt_count"),
    sa.Column("ready_at", sa.BigInteger, nullable=False, server_default="0"),  # set for a repeated call
    *_define_nullable(sa.Text, "details"),
    sa.Index("deferral_callback_task", "task"),
    sa.Index("deferral_callback_ready_at", "ready_at", "id"),
)

# See `store.listener_directory`.
LISTENER = sa.Table(
    "deferral_listener",
    metadata,
    sa.Column("key", _NAME, primary_key=True),
    *_define_required(sa.BigInteger, "renewed_at"),
)

# One row for each start of a service.
PROCESS = sa.Table(
    "deferral_process",
    metadata,
    sa.Column("id", _ID, primary_key=True, autoincrement=False),
    *_define_required(sa.BigInteger, "started_at", "heartbeat_at", "lease"),
    *_define_required(sa.Integer, "capacity", "load"),
    *_define_required(sa.Text, "role", "name", "classes", "queues", "metrics"),
    *_define_nullable(sa.Text, "slots"),
)

# "task" and "batch": the last numbers allocated on SQLite. "pruned": the highest deleted batch.
# "prunes": the number of transactions that have deleted tasks.
COUNTER = sa.Table(
    "deferral_counter",
    metadata,
    sa.Column("name", _NAME, primary_key=True),
    *_define_required(sa.BigInteger, "value"),
)
