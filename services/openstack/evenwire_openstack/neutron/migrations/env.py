"""Runs the migrations, with a version table apart from Neutron's."""

from alembic import context
from neutron.db.migration.connection import DBConnection

VERSION_TABLE = "alembic_version_evenwire"

conf = context.config.neutron_config  # type: ignore[attr-defined]

if context.is_offline_mode():
    url = conf.database.connection or f"{conf.database.engine}://"
    context.configure(url=url, version_table=VERSION_TABLE)
    with context.begin_transaction():
        context.run_migrations()
else:
    with DBConnection(conf.database.connection) as connection:
        context.configure(connection=connection, version_table=VERSION_TABLE)
        with context.begin_transaction():
            context.run_migrations()
