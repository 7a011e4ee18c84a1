"""Alembic's entry point. `pipelines.store.migrations` hands it an open transaction."""

from alembic import context

context.configure(**context.config.attributes)
with context.begin_transaction():
    context.run_migrations()
