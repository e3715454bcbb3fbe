"""Add cleanup attempts, signal scopes, staged submits, further deadlines, child tasks and run settings."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

RENAMED_COLUMNS = {
    "lane": "partition_key",
    "place": "occupied_pool",
    "kill_owed": "is_kill_pending",
    "settled": "final_state",
    "crashes": "crash_count",
    "dependents": "downstream_status",
    "upstream_left": "upstream_pending",
}


ADDED_COLUMNS: dict[tuple[str, Any], tuple[str, ...]] = {
    ("task", sa.BigInteger): ("overdue_at", "parent_id", "active_parent"),
    ("task", sa.Integer): ("parent_wait_id",),
    ("task", sa.Text): (
        "cleanup",
        "host",
        "deadlines",
        "wait_spec",
        "skipped_downstream",
        "trace",
        "callback_key",
        "marked_state",
        "stack",
    ),
    ("process", sa.Text): ("slots",),
    ("run", sa.BigInteger): ("logical_date", "timeout", "deadline", "warn_at", "overdue_at"),
    ("run", sa.Text): ("params",),
    ("signal", sa.Integer): ("wait_id",),
}
ADDED_COUNTERS = {
    "task": ("wait_id", "child_status", "upstream_propagated", "upstream_branched"),
    "signal": ("try_number",),
}
ADDED_INDEXES = (("task", "parent_id", "id"), ("task", "active_parent"), ("run", "warn_at"))


def rename_columns(new_names: dict[str, str]) -> None:
    for old_name, new_name in new_names.items():
        op.execute(f"ALTER TABLE deferral_task RENAME COLUMN {old_name} TO {new_name}")


def replace_index(old_column: str, column: str, *other_columns: Any) -> None:
    """An index is named after its first column, and SQLite cannot rename an index."""
    op.drop_index(f"deferral_task_{old_column}")
    create_partial_index("task", column, *other_columns)


def create_partial_index(table: str, column: str, *other_columns: Any) -> None:
    is_not_null = sa.text(f"{column} IS NOT NULL")
    op.create_index(
        f"deferral_{table}_{column}",
        f"deferral_{table}",
        [column, *other_columns],
        postgresql_where=is_not_null,
        sqlite_where=is_not_null,
    )


def upgrade() -> None:
    rename_columns(RENAMED_COLUMNS)
    replace_index("lane", "partition_key", sa.text("priority DESC"), "ready_at", "id")
    replace_index("place", "occupied_pool")
    for (table, column_type), names in ADDED_COLUMNS.items():
        for name in names:
            op.add_column(f"deferral_{table}", sa.Column(name, column_type))
    for table, names in ADDED_COUNTERS.items():
        for name in names:
            op.add_column(
                f"deferral_{table}", sa.Column(name, sa.Integer, nullable=False, server_default="0")
            )
    for index in ADDED_INDEXES:
        create_partial_index(*index)
    is_incomplete = sa.text("cleanup_incomplete > 0")
    op.create_index(
        "deferral_task_cleanup_incomplete",
        "deferral_task",
        ["id"],
        postgresql_where=is_incomplete,
        sqlite_where=is_incomplete,
    )
    # Each buffered signal was accepted for the current try or, between tries, for the next one.
    op.execute(
        """UPDATE deferral_signal SET try_number = coalesce((
            SELECT try_number + CASE WHEN state = 'up_for_retry' THEN 1 ELSE 0 END
            FROM deferral_task WHERE deferral_task.id = deferral_signal.task), 0)"""
    )
    op.create_table(
        "deferral_signal_key",
        sa.Column("task", sa.BigInteger, nullable=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("key", NAME, nullable=False),
        sa.PrimaryKeyConstraint("task", "name", "key"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "deferral_staged_submit",
        sa.Column("id", ID, primary_key=True, autoincrement=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("first_id", sa.BigInteger),
        sa.Column("run", sa.Text),
        sa.Column("owner", sa.Text),
    )
    op.create_table(
        "deferral_staged_chunk",
        sa.Column("id", ID, primary_key=True),
        sa.Column("submit", sa.BigInteger, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
    )
    op.create_index("deferral_staged_chunk_submit", "deferral_staged_chunk", ["submit", "id"])
    op.create_table(
        "deferral_schedule",
        sa.Column("name", NAME, primary_key=True),
        sa.Column("definition", sa.Text, nullable=False),
        *(sa.Column(name, sa.Integer, nullable=False) for name in ("is_paused", "allow_overlap")),
        *(sa.Column(name, sa.BigInteger) for name in ("next_at", "backfill_at", "backfill_end_at", "due_at")),
        sa.Column("last_task", sa.BigInteger),
        sa.Column("last_run", NAME),
    )
    op.create_index("deferral_schedule_due_at", "deferral_schedule", ["due_at"])
    op.create_table(
        "deferral_callback",
        sa.Column("id", ID, primary_key=True),
        sa.Column("task", sa.BigInteger, nullable=False),
        sa.Column("operator", NAME, nullable=False),
        sa.Column("queue", NAME, nullable=False),
        sa.Column("holder", sa.BigInteger),
        sa.Column("attempt_count", sa.Integer, nullable=False, server_default="0"),
        sa.Column("ready_at", sa.BigInteger, nullable=False, server_default="0"),
        sa.Column("details", sa.Text),
    )
    op.create_index("deferral_callback_task", "deferral_callback", ["task"])
    op.create_index("deferral_callback_ready_at", "deferral_callback", ["ready_at", "id"])
    op.create_table(
        "deferral_listener",
        sa.Column("key", NAME, primary_key=True),
        sa.Column("renewed_at", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "deferral_xcom",
        sa.Column("id", ID, primary_key=True),
        sa.Column("task", sa.BigInteger, nullable=False),
        sa.Column("key", NAME, nullable=False),
        sa.Column("try_number", sa.Integer, nullable=False),
        sa.Column("value", sa.Text),
    )
    op.create_index("deferral_xcom_task", "deferral_xcom", ["task", "key"], unique=True)


def downgrade() -> None:
    for name in ("xcom", "listener", "callback", "schedule", "staged_chunk", "staged_submit", "signal_key"):
        op.drop_table(f"deferral_{name}")
    op.drop_index("deferral_task_cleanup_incomplete")
    for table, column, *_ in ADDED_INDEXES:
        op.drop_index(f"deferral_{table}_{column}")
    for table, names in [
        *((table, names) for (table, _), names in ADDED_COLUMNS.items()),
        *ADDED_COUNTERS.items(),
    ]:
        for name in names:
            op.drop_column(f"deferral_{table}", name)
    rename_columns({new_name: old_name for old_name, new_name in RENAMED_COLUMNS.items()})
    replace_index("partition_key", "lane", sa.text("priority DESC"), "ready_at", "id")
    replace_index("occupied_pool", "place")
