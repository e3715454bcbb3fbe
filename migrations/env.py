"""Alembic's entry point. `deferral db upgrade` passes a connection that holds the schema lock."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
