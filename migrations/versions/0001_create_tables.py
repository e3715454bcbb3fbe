"""Create the engine's tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
# Each look for work walks past the dead entries at the head of an index. By default their number is
# allowed to grow with the table, and so with the finished tasks. Truncating would lock the table.
VACUUMING = """autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000,
    autovacuum_vacuum_cost_limit = 2000, vacuum_index_cleanup = on, vacuum_truncate = off"""


def upgrade() -> None:
    op.create_table(
        "deferral_task",
        sa.Column("id", ID, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("ready_at", sa.BigInteger, nullable=False),
        sa.Column("epoch", sa.BigInteger, nullable=False),
        sa.Column("start_at", sa.BigInteger),
        sa.Column("holder", sa.BigInteger),
        sa.Column("start_date", sa.BigInteger),
        sa.Column("first_start_date", sa.BigInteger),
        sa.Column("end_date", sa.BigInteger),
        sa.Column("wake_at", sa.BigInteger),
        sa.Column("trigger_timeout", sa.BigInteger),
        sa.Column("expire_at", sa.BigInteger),
        sa.Column("timeout_at", sa.BigInteger),
        sa.Column("priority", sa.Integer, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("try_number", sa.Integer, nullable=False),
        sa.Column("retries_used", sa.Integer, nullable=False, server_default="0"),
        sa.Column("kill_owed", sa.Integer, nullable=False, server_default="0"),
        sa.Column("crashes", sa.Integer, nullable=False, server_default="0"),
        sa.Column("cleanup_incomplete", sa.Integer, nullable=False, server_default="0"),
        sa.Column("log_size", sa.Integer, nullable=False, server_default="0"),
        sa.Column("dependents", sa.Integer, nullable=False, server_default="0"),
        sa.Column("upstream_count", sa.Integer, nullable=False, server_default="0"),
        sa.Column("upstream_left", sa.Integer, nullable=False, server_default="0"),
        sa.Column("upstream_failed", sa.Integer, nullable=False, server_default="0"),
        sa.Column("upstream_skipped", sa.Integer, nullable=False, server_default="0"),
        sa.Column("state", NAME, nullable=False),
        sa.Column("task_id", NAME, nullable=False),
        sa.Column("operator", NAME, nullable=False),
        sa.Column("queue", NAME, nullable=False),
        sa.Column("pool", NAME),
        sa.Column("key", NAME),
        sa.Column("run", NAME),
        sa.Column("lane", NAME),
        sa.Column("place", NAME),
        sa.Column("active_key", NAME),
        sa.Column("next_method", NAME),
        sa.Column("trigger", NAME),
        sa.Column("signal", NAME),
        sa.Column("trigger_timeout_reason", NAME),
        sa.Column("request", NAME),
        sa.Column("stop_reason", NAME),
        sa.Column("timeout_reason", NAME),
        sa.Column("settled", NAME),
        sa.Column("policy", sa.Text, nullable=False),
        sa.Column("arguments", sa.Text, nullable=False),
        sa.Column("next_kwargs", sa.Text),
        sa.Column("event", sa.Text),
        sa.Column("attributes", sa.Text),
        sa.Column("trigger_arguments", sa.Text),
        sa.Column("result", sa.Text),
        sa.Column("error", sa.Text),
        sa.Column("progress", sa.Text),
        sa.Column("notes", sa.Text),
        sa.PrimaryKeyConstraint("id"),
        sa.CheckConstraint(
            "(end_date IS NOT NULL) = "
            "(state IN ('success', 'skipped', 'failed', 'timed_out', 'aborted', 'upstream_failed'))",
            name="deferral_task_final_when_ended",
        ),
    )
    _sparse_index("active_key", unique=True)
    _sparse_index("expire_at")
    _sparse_index("holder")
    _sparse_index("lane", sa.text("priority DESC"), "ready_at", "id")
    _sparse_index("place")
    _sparse_index("run", "id")
    op.create_index("deferral_task_state", "deferral_task", ["state", "id"])
    _sparse_index("wake_at")
    if op.get_bind().dialect.name == "postgresql":
        op.execute(f"ALTER TABLE deferral_task SET ({VACUUMING})")
    op.create_table(
        "deferral_history",
        sa.Column("task", sa.BigInteger, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("batch", sa.BigInteger, nullable=False),
        sa.Column("deadline", sa.BigInteger),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("try_number", sa.Integer, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("actor", sa.Text, nullable=False),
        sa.Column("next_method", sa.Text),
        sa.Column("reason", sa.Text),
        sa.PrimaryKeyConstraint("task", "version"),
        sqlite_with_rowid=False,
    )
    op.create_index("deferral_history_batch", "deferral_history", ["batch"])
    op.create_table(
        "deferral_progress",
        sa.Column("task", ID, nullable=False, autoincrement=False),
        sa.Column("batch", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("task"),
    )
    op.create_index("deferral_progress_batch", "deferral_progress", ["batch"])
    op.create_table(
        "deferral_edge",
        sa.Column("task", sa.BigInteger, nullable=False),
        sa.Column("upstream", sa.BigInteger, nullable=False),
        sa.Column("seen", NAME),
        sa.PrimaryKeyConstraint("task", "upstream"),
        sqlite_with_rowid=False,
    )
    op.create_index("deferral_edge_upstream", "deferral_edge", ["upstream", "seen"])
    op.create_table(
        "deferral_log",
        sa.Column("id", ID, nullable=False),
        sa.Column("task", sa.BigInteger, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("try_number", sa.Integer, nullable=False),
        sa.Column("line", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("deferral_log_task", "deferral_log", ["task", "id"])
    op.create_table(
        "deferral_signal",
        sa.Column("id", ID, nullable=False),
        sa.Column("task", sa.BigInteger, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("payload", sa.Text),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("deferral_signal_task", "deferral_signal", ["task", "id"])
    op.create_table(
        "deferral_subscriber",
        sa.Column("task", sa.BigInteger, nullable=False),
        sa.Column("principal", NAME, nullable=False),
        sa.Column("tab", NAME, nullable=False),
        sa.PrimaryKeyConstraint("task", "principal", "tab"),
        sqlite_with_rowid=False,
    )
    op.create_index("deferral_subscriber_principal", "deferral_subscriber", ["principal", "tab", "task"])
    op.create_table(
        "deferral_pool",
        sa.Column("name", NAME, nullable=False),
        sa.Column("size", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "deferral_run",
        sa.Column("name", NAME, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("ids", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "deferral_process",
        sa.Column("id", ID, nullable=False, autoincrement=False),
        sa.Column("started_at", sa.BigInteger, nullable=False),
        sa.Column("heartbeat_at", sa.BigInteger, nullable=False),
        sa.Column("lease", sa.BigInteger, nullable=False),
        sa.Column("capacity", sa.Integer, nullable=False),
        sa.Column("load", sa.Integer, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("classes", sa.Text, nullable=False),
        sa.Column("queues", sa.Text, nullable=False),
        sa.Column("metrics", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    counter = op.create_table(
        "deferral_counter",
        sa.Column("name", NAME, nullable=False),
        sa.Column("value", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.bulk_insert(counter, [{"name": name, "value": 0} for name in ("task", "batch", "pruned")])


def _sparse_index(column: str, *rest: Any, unique: bool = False) -> None:
    present = sa.text(f"{column} IS NOT NULL")
    where: dict[str, Any] = {"postgresql_where": present, "sqlite_where": present}
    op.create_index(f"deferral_task_{column}", "deferral_task", [column, *rest], unique=unique, **where)


def downgrade() -> None:
    for name in (
        "task",
        "history",
        "progress",
        "edge",
        "log",
        "signal",
        "subscriber",
        "pool",
        "run",
        "process",
        "counter",
    ):
        op.drop_table(f"deferral_{name}")
