"""Backups. One is an SQLite file, whichever database it came from or goes to."""

import logging
import tempfile
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from sqlalchemy import Connection, delete, insert, select, update
from sqlalchemy.exc import DatabaseError

from evenwire_control.access import audit_log
from evenwire_control.backups import content, holds, lost_history
from evenwire_control.core import clock, settings
from evenwire_control.core.database import Database, Transaction, sqlite_url
from evenwire_control.core.errors import SetupError
from evenwire_control.core.files import replacing
from evenwire_control.core.models import Chunk, Setting
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.schema import METADATA
from evenwire_control.core.scope import Scope
from evenwire_control.fleet import generations
from evenwire_control.fleet.models import Host
from evenwire_control.migrations import migrate
from evenwire_control.placement.models import Duty, Replica, ReplicaSet
from evenwire_control.services.models import ClientKey, Service
from evenwire_control.store import bucket

_ORIGIN = "backup_origin"
_ROWS_PER_BATCH = 5000
_CHUNKS_PER_BATCH = 8

log = logging.getLogger(__name__)


def back_up(plane: ControlPlane, path: Path, *, with_content: bool = True) -> content.Copied:
    """Copy one moment of a live database. Secrets stay encrypted, and their key is not copied."""
    if path.exists():
        raise SetupError(f"{path} exists, and a backup replaces nothing. Choose a new name.")
    origin = lost_history.origin_of(plane)
    sparing = content.sparing(plane) if with_content else nullcontext()
    with sparing as renew, replacing(path) as draft:
        copy = Database(sqlite_url(draft))
        migrate(copy)
        with plane.database.snapshot() as source, copy.engine.begin() as target:
            _copy_tables(source, target)
            target.execute(insert(Setting).values(name=_ORIGIN, value=origin.model_dump_json()))
        copy.drop_connections()
        return content.add(plane, draft, renew) if renew else content.measure(draft)


def restore(plane: ControlPlane, path: Path, replaces: Sequence[str] = ()) -> holds.Outcome:
    """Fill an empty database from a backup, wholly or not at all."""
    plane.make_state_folder()
    migrate(plane.database)
    with tempfile.TemporaryDirectory() as folder:
        # An older backup is migrated first, and that must not touch the original.
        content.copy_tables(path, Path(folder, "backup"))
        copy = Database(sqlite_url(Path(folder, "backup")))
        _check_backup(copy, path)
        migrate(copy)
        with plane.database.read() as db:
            _check_empty(db)
        content.put_back(plane, path)
        with copy.snapshot() as source, plane.write() as scope:
            scope.db.take_time()
            _check_empty(scope.db)
            _copy_tables(source, scope.db.connection())
            bucket.announce(scope)
            outcome = _catch_up(plane, scope, replaces)
        copy.drop_connections()
    return outcome


def after_restore(plane: ControlPlane, replaces: Sequence[str] = ()) -> holds.Outcome:
    """Do for a database that went back in time by other means what `restore` does."""
    plane.make_state_folder()
    migrate(plane.database, only_if_empty=True)
    if not plane.database.is_postgresql:
        content.move_out_of_database(plane)
    with plane.write() as scope:
        scope.db.take_time()
        return _catch_up(plane, scope, replaces)


def check_not_restored(plane: ControlPlane) -> None:
    """Catch a database that was put back by hand, with no `after-restore`, as far as that shows."""
    with plane.write() as scope:
        if scope.db.get(Setting, _ORIGIN):
            raise SetupError("The database is a copy of a backup. Run `evenwire after-restore`.")
        if count := holds.enforce_record(scope, plane.record):
            log.warning(
                "Revoked %d keys, tokens or grants that %s lists. If the database was restored by "
                "other means, run `evenwire after-restore`.",
                count,
                plane.record.path,
            )
    if not plane.record.path.exists():
        # Start the record now, so that a later restore can tell this folder from a copy of it.
        plane.record.note([])


def _catch_up(plane: ControlPlane, scope: Scope, replaces: Sequence[str]) -> holds.Outcome:
    db = scope.db
    plane.vault.prepare(db)
    stated = db.scalar(delete(Setting).filter_by(name=_ORIGIN).returning(Setting.value))
    origin = lost_history.Origin.model_validate_json(stated or "{}")
    outcome = holds.apply(scope, lost_history.look_up(plane, db, origin, replaces))
    _renumber(db)
    generations.tell_gateways(scope)
    return outcome


def _renumber(db: Transaction) -> None:
    """Skip every `sid`, generation, serial and key revision that lost history may have used.

    Nothing records what was lost. But no counter rises a million times a second for long, so none
    has reached the present time in microseconds.
    """
    floor = clock.microseconds()
    next_sid = int(settings.lock(db, settings.Key.NEXT_SID))
    settings.write(db, settings.Key.NEXT_SID, str(max(next_sid, floor)))
    old_floor = select(Service.keys_floor).where(Service.id == ClientKey.service_id)
    for statement in (
        update(ClientKey).values(revision=ClientKey.revision - old_floor.scalar_subquery() + floor),
        update(Service).values(
            keys_revision=Service.keys_revision - Service.keys_floor + floor, keys_floor=floor
        ),
        update(Host).values(
            generation=floor, generation_in_force=floor - 1, stream_id=None, process_id=None
        ),
        update(Replica).where(Replica.generation > 0).values(generation=floor),
        update(ReplicaSet).values(serial=floor),
        # Lost history may have moved a service, and pointed its name elsewhere.
        update(Replica).filter_by(duty=Duty.SERVING).values(awaits_name=True),
    ):
        db.execute(statement, execution_options={"synchronize_session": False})
    for host_id in db.scalars(select(Host.id)):
        db.notify(generations.host_topic(host_id))
    audit_log.record(db, audit_log.COMMAND_LINE, "restore", "database")


def _check_backup(copy: Database, path: Path) -> None:
    try:
        with copy.snapshot() as connection:
            connection.execute(select(Setting.name))
            intact = connection.exec_driver_sql("PRAGMA quick_check").scalar() == "ok"
    except DatabaseError:
        intact = False
    if not intact:
        raise content.damaged(path)


def _check_empty(db: Transaction) -> None:
    for table in METADATA.sorted_tables:
        if table is not Setting.__table__ and db.scalar(select(select(table).exists())):
            raise SetupError(
                f"The database already has {table.name}. Restore into a new database or a new "
                "state folder, before anything else starts on it."
            )


def _copy_tables(source: Connection, target: Connection) -> None:
    target.execute(delete(Setting))
    for table in METADATA.sorted_tables:
        batch = _CHUNKS_PER_BATCH if table is Chunk.__table__ else _ROWS_PER_BATCH
        rows = source.execute(select(table), execution_options={"yield_per": batch})
        for partition in rows.mappings().partitions(batch):
            target.execute(insert(table), [dict(row) for row in partition])
