"""Alembic's entry point. The caller supplies the connection and owns the transaction."""

from alembic import context

from evenwire_control.core.schema import METADATA

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=METADATA,
    render_as_batch=True,
)
context.run_migrations()
