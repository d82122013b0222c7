"""What was revoked after a backup, as far as the control plane that it replaces can still show.

There are two sources: that control plane's database, and the record in its state folder. Whatever
either says was revoked, was. That nothing else was, only a source that is current can show.
"""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from pathlib import Path

from pydantic import BaseModel
from sqlalchemy import URL, Connection, func, inspect, select, text
from sqlalchemy.exc import DatabaseError

from evenwire_control.access import audit_log
from evenwire_control.access.models import AuditEntry, Token
from evenwire_control.core import clock, postgresql
from evenwire_control.core.config import Config
from evenwire_control.core.database import Database, Transaction, sqlite_url
from evenwire_control.core.errors import SetupError
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.revocations import Kind, Line, Record, join_use, project_access
from evenwire_control.fleet.models import ApiProcess
from evenwire_control.images.models import ImageGrant
from evenwire_control.services.models import ClientKey
from evenwire_control.tenants.models import Tenant

_REPLACED = "replaced_by_restore"
_RESTORE_LOCK = int.from_bytes(b"restore")
_DATABASE_OID = text("SELECT oid FROM pg_database WHERE datname = current_database()")


class Origin(BaseModel):
    """Where a backup was made. Release 0.1.0 did not say."""

    state: Path | None = None
    mark: str | None = None
    """The line that an embedded control plane's record got for this backup."""
    server: str | None = None
    database: str | None = None
    database_oid: int | None = None
    """A database that was made again, as from a dump, has another."""


@dataclass
class Findings:
    lived_until: datetime
    """The last moment that the backup knows of."""
    revoked: set[str] = field(default_factory=set)
    held: set[str] = field(default_factory=set)
    """What the replaced control plane was itself holding back."""
    proof: str | None = None
    """The source which shows that nothing else was revoked."""
    doubts: list[str] = field(default_factory=list)


def origin_of(plane: ControlPlane) -> Origin:
    """Describe this control plane for a backup that is about to be made."""
    origin, database = Origin(state=plane.config.state.resolve()), plane.database
    if database.is_postgresql:
        origin.server, origin.database = _server(database.url), database.url.database
        with database.read() as db:
            origin.database_oid = db.scalar(_DATABASE_OID)
    else:
        # A full disk is a reason to back up, and must not prevent it.
        with suppress(OSError):
            plane.record.append(Kind.BACKUP, [mark := secrets.token_hex(16)])
            origin.mark = mark
    return origin


def look_up(
    plane: ControlPlane, db: Transaction, origin: Origin, replaces: Sequence[str]
) -> Findings:
    """Compare the rows just restored in `db` with each source, and tell it that it is replaced.

    `replaces` has the state folders and PostgreSQL URLs that the operator names.
    """
    search = _Search(plane, db, origin)
    named = {Path(each).expanduser().resolve() for each in replaces if "://" not in each}
    for folder in sorted({*named, plane.config.state.resolve(), *filter(None, [origin.state])}):
        search.read_folder(folder, named=folder in named)
    urls = [postgresql.parse_url(each, "EVENWIRE_REPLACES") for each in replaces if "://" in each]
    for url in urls:
        search.read_postgresql(url, None)
    if origin.database and not urls:
        search.read_origins_postgresql()
    return search.conclude()


class _Search:
    def __init__(self, plane: ControlPlane, db: Transaction, origin: Origin) -> None:
        self._plane, self._db, self._origin = plane, db, origin
        self._last_change = db.scalar(select(func.max(AuditEntry.id))) or ""
        moments = (
            db.scalar(select(func.max(c))) for c in (AuditEntry.created_at, ApiProcess.seen_at)
        )
        self._found = Findings(max(filter(None, moments), default=clock.now()))
        self._restored = _valid(db.connection())
        self._current: list[str] = []
        self._successors: dict[str, str] = {}
        """What earlier restores made, each with the source that it replaced."""
        self._notices: list[Callable[[], None]] = []

    def read_folder(self, folder: Path, *, named: bool) -> None:
        record, target = Record(folder), self._plane
        contents = record.read()
        is_target = folder == target.config.state.resolve() and not target.database.is_postgresql
        file = Config(state=folder).database_file
        compared = not is_target and file.exists() and self._compare_sqlite(file)
        lines = contents.lines if contents else []
        self._found.revoked |= {line.value for line in lines if line.kind is Kind.REVOKED}
        after_mark = self._after_mark(lines)
        if not compared and after_mark is None:
            expected = self._origin.mark and folder == self._origin.state
            if expected or (named and folder != target.config.state.resolve()):
                self._doubt(f"{folder} has no database or record that goes on from this backup.")
            return
        if not is_target:
            self._notices.append(partial(record.append, Kind.REPLACED, [self._successor()]))
        backed_up_at = self._found.lived_until.timestamp() * 1e6
        later = [line for line in lines if line.microseconds > backed_up_at]
        for line in later if after_mark is None else after_mark:
            if line.kind is Kind.REPLACED:
                self._successors[line.value] = str(folder)
        unbroken = after_mark is not None and all(line.kind is not Kind.GAP for line in after_mark)
        if contents is not None and not contents.is_original:
            self._doubt(f"{record.path} is a copy, or was changed, so it may be out of date.")
        elif unbroken or (compared and named):
            self._current.append(str(folder))
        else:
            self._doubt(f"{record.path} does not cover all the time since the backup.")

    def read_origins_postgresql(self) -> None:
        """The password for this server is known only if the restore goes to it too."""
        origin, url = self._origin, self._plane.database.url
        if _server(url) == origin.server and url.database != origin.database:
            self.read_postgresql(url.set(database=origin.database), origin.database_oid)
        else:
            self._doubt(f"The database {origin.database} on {origin.server} was not at hand.")

    def read_postgresql(self, url: URL, oid: int | None) -> None:
        old, name = Database(url), _name(url)
        try:
            with old.snapshot() as connection:
                self._refuse_target(connection)
                if not self._compare(connection):
                    self._doubt(f"Nothing in {name} goes on from this backup.")
                    return
                since = select(AuditEntry.target).where(AuditEntry.id > self._last_change)
                for successor in connection.scalars(since.filter_by(action=_REPLACED)):
                    self._successors[successor] = name
                if oid in (None, connection.scalar(_DATABASE_OID)):
                    self._current.append(name)
                else:
                    self._doubt(
                        f"Since the backup, {name} was made again, so it may be out of date."
                    )
            self._notices.append(partial(_tell_replaced, old, self._successor()))
        except DatabaseError as error:
            cause = str(error.orig).partition("\n")[0]
            self._doubt(f"Cannot read {name}: {cause}")
        finally:
            old.drop_connections()

    def conclude(self) -> Findings:
        found, current = self._found, self._current
        for successor in sorted(self._successors.keys() - {*current}):
            self._doubt(
                f"An earlier restore replaced {self._successors[successor]} with {successor}, "
                "which may have revoked more."
            )
            current.clear()
        for notice in self._notices:
            try:
                notice()
            except (OSError, DatabaseError) as error:
                # Without the notice, a later restore would trust the old control plane as current.
                cause = str(getattr(error, "orig", error)).partition("\n")[0]
                self._doubt(f"Cannot note in the old control plane that it is replaced: {cause}")
                current.clear()
        found.proof = " and ".join(current) or None
        if not current and not found.doubts:
            self._doubt("Nothing shows which control plane this one replaces.")
        return found

    def _after_mark(self, lines: list[Line]) -> list[Line] | None:
        for at, line in enumerate(lines):
            if (line.kind, line.value) == (Kind.BACKUP, self._origin.mark):
                return lines[at:]
        return None

    def _compare_sqlite(self, file: Path) -> bool:
        old = Database(sqlite_url(file))
        try:
            with old.snapshot() as connection:
                return self._compare(connection)
        except DatabaseError:
            return False
        finally:
            old.drop_connections()

    def _compare(self, old: Connection) -> bool:
        """Take note of what `old` has revoked, if it is a later state of the backup's database."""
        if old.scalar(select(AuditEntry.id).filter_by(id=self._last_change)) is None:
            return False
        gone = self._restored - _valid(old)
        if inspect(old).has_table(ImageGrant.__tablename__):
            for model in (Token, ClientKey):
                self._found.held.update(old.scalars(select(model.id).where(model.held)))
        else:
            # A database of release 0.1.0 has no grants, so a grant missing there was not revoked.
            gone -= {*self._db.scalars(select(ImageGrant.id))}
        self._found.revoked |= gone
        return True

    def _refuse_target(self, old: Connection) -> None:
        """One database can have many URLs, but only within one do advisory locks collide."""
        if self._plane.database.is_postgresql:
            self._db.execute(select(func.pg_advisory_xact_lock(_RESTORE_LOCK)))
            if not old.scalar(select(func.pg_try_advisory_xact_lock(_RESTORE_LOCK))):
                raise SetupError("EVENWIRE_REPLACES names the restored database. Name the old one.")

    def _successor(self) -> str:
        database = self._plane.database
        return (
            _name(database.url)
            if database.is_postgresql
            else str(self._plane.config.state.resolve())
        )

    def _doubt(self, reason: str) -> None:
        self._found.doubts.append(reason)


def _valid(connection: Connection) -> set[str]:
    """Name what may be used, as the record would if it were revoked. Any schema will do."""
    valid = {*connection.scalars(select(ClientKey.id).filter_by(revoked_at=None))}
    for token_id, joins_left in connection.execute(select(Token.id, Token.joins_left)):
        valid |= {token_id, join_use(token_id, joins_left)}
    linked = select(Tenant.id, Tenant.keystone_project_id).filter_by(deleted_at=None)
    valid.update(project_access(id_, name) for id_, name in connection.execute(linked) if name)
    if inspect(connection).has_table(ImageGrant.__tablename__):
        valid.update(connection.scalars(select(ImageGrant.id)))
    return valid


def _tell_replaced(old: Database, successor: str) -> None:
    with old.write() as db:
        audit_log.record(db, audit_log.COMMAND_LINE, _REPLACED, successor)
    old.drop_connections()


def _name(url: URL) -> str:
    return f"the database {url.database} on {_server(url)}"


def _server(url: URL) -> str:
    return f"{url.host or url.query.get('host', 'localhost')}:{url.port or 5432}"
