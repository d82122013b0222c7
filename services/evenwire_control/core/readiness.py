"""Whether the database is ready: for requests, or for a process that started before it."""

import secrets
import time
from collections.abc import Callable

from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import select
from sqlalchemy.exc import OperationalError

from evenwire_control.core.database import Database
from evenwire_control.core.errors import SetupError
from evenwire_control.core.models import Setting
from evenwire_control.core.plane import ControlPlane
from evenwire_control.migrations import alembic_config

_PAUSE_S = 1
_TRIAL_BYTES = 256 << 10


class SchemaBehind(SetupError):
    """A migration would put it right."""


def check_service(plane: ControlPlane) -> None:
    """Raise unless the database answers, and it and the state folder have room."""
    database = plane.database
    database.outages.check_room(plane.config.state)
    if database.outages.full_disk is None:
        with database.read() as db:
            db.execute(select(1))
        return
    # Only a large write shows that the disk has room, since small ones fit into existing pages.
    with database.write() as db:
        trial = Setting(name=f"trial {secrets.token_hex(8)}", value=secrets.token_hex(_TRIAL_BYTES))
        db.add(trial)
        db.flush()
        db.delete(trial)
    database.outages.full_disk = None


def check_schema(database: Database) -> None:
    """Refuse any schema but this release's, and change nothing."""
    with database.snapshot() as connection:
        scripts = ScriptDirectory.from_config(alembic_config(connection))
        current = MigrationContext.configure(connection).get_current_revision()
    known = [script.revision for script in scripts.walk_revisions()]
    if current is not None and current not in known:
        raise SetupError("The database is from a newer Evenwire. Upgrade this one.")
    if current != known[0]:
        raise SchemaBehind("The schema is not up to date. Run `evenwire migrate`.")


def keep_trying(attempt: Callable[[], None], seconds: int, say: Callable[[str], None]) -> None:
    """Repeat `attempt` while the database is down or its schema behind, and say each new cause."""
    deadline, said = time.monotonic() + seconds, None
    while True:
        try:
            attempt()
            return
        except (OperationalError, SchemaBehind) as error:
            if time.monotonic() >= deadline:
                raise
            awaited = "a migration."
            if isinstance(error, OperationalError):
                awaited = "the database: " + str(error.orig).partition("\n")[0]
        if awaited != said:
            say(f"Waiting for {awaited}")
            said = awaited
        time.sleep(_PAUSE_S)
