"""The migrations and the models describe one schema."""

from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from evenwire_control.core.schema import METADATA


def test_the_migrated_database_matches_the_models(plane):
    with plane.database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), METADATA) == []
