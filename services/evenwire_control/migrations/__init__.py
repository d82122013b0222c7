"""The schema's history, run by Alembic."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, func, select

from evenwire_control.core.database import Database
from evenwire_control.core.errors import SetupError

_LOCK = int.from_bytes(b"evenwire")


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def migrate(database: Database, *, only_if_empty: bool = False) -> None:
    """Bring the schema up to date. Processes that start together take turns."""
    with database.engine.begin() as connection:
        database.take_time(connection)
        if database.is_postgresql:
            connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
        config = alembic_config(connection)
        known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
        current = MigrationContext.configure(connection).get_current_revision()
        if current == known[0]:
            return
        if current is not None and current not in known:
            raise SetupError("The database is from a newer Evenwire. Upgrade this one.")
        if current is not None and only_if_empty:
            raise SetupError("The database is from an older Evenwire. Run `evenwire migrate`.")
        command.upgrade(config, "head")
