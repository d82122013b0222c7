"""Alembic's entry point. The caller supplies the connection and owns the transaction."""

from alembic import context

from evenwire_control.models import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_as_batch=True,
)
context.run_migrations()
