"""The record of revocations, a file in the state folder, which a restore cannot take back in time.

A transaction's revocations are appended before it commits. Any copy of the record shows that those
happened. Only the original shows that no others did, so a second file holds the record's inode and
change time, which no copy keeps.
"""

import fcntl
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, cast
from urllib.parse import quote, unquote

from sqlalchemy import Delete, event, inspect, select
from sqlalchemy.orm import ORMExecuteState

from evenwire_control.access.models import Token
from evenwire_control.core import clock
from evenwire_control.core.database import Transaction
from evenwire_control.core.files import write_private
from evenwire_control.images.models import ImageGrant
from evenwire_control.services.models import ClientKey
from evenwire_control.tenants.models import Tenant

REVOCABLE = (Token, ClientKey, ImageGrant)

log = logging.getLogger(__name__)


class Kind(StrEnum):
    REVOKED = "revoked"
    BACKUP = "backup"
    """A backup was made, which holds this line's value."""
    GAP = "gap"
    """Lines may be missing here: the file had been copied, or a write to it had failed."""
    REPLACED = "replaced"
    """A restore made another control plane, whose revocations this record will not have."""


class Line(NamedTuple):
    microseconds: int
    kind: Kind
    value: str


@dataclass(frozen=True, slots=True)
class Contents:
    lines: list[Line]
    is_original: bool


class Record:
    def __init__(self, state: Path) -> None:
        self.path = state / "revocations"
        self._stamp = state / "revocations.stamp"

    def append(self, kind: Kind, values: Iterable[str]) -> None:
        with open(self.path, "a", opener=_private) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            now = clock.microseconds()
            if not self._is_original(file.fileno()):
                # The line break ends whatever a failed write left.
                file.write(f"\n{now} {Kind.GAP} -\n")
            file.writelines(f"{now} {kind} {quote(value)}\n" for value in values)
            file.flush()
            os.fsync(file.fileno())
            write_private(self._stamp, _stamp_of(file.fileno()))

    def note(self, revoked: Iterable[str]) -> None:
        """Record revocations. They matter more than their record, so a failure only spoils it."""
        try:
            self.append(Kind.REVOKED, revoked)
        except OSError as error:
            self._stamp.unlink(missing_ok=True)
            log.error(
                "Cannot record a revocation in %s: %s. Mend that, and make a new backup.",
                self.path,
                error.strerror,
            )

    def read(self) -> Contents | None:
        try:
            with self.path.open(errors="replace") as file:
                fcntl.flock(file, fcntl.LOCK_SH)
                return Contents([*parse(file)], self._is_original(file.fileno()))
        except FileNotFoundError:
            return None
        except OSError:
            return Contents([], is_original=False)

    def _is_original(self, descriptor: int) -> bool:
        try:
            return self._stamp.read_bytes() == _stamp_of(descriptor)
        except FileNotFoundError:
            return False


def parse(texts: Iterable[str]) -> Iterator[Line]:
    """A line that cannot be read is a gap, at the time of the line before it."""
    microseconds = 0
    for words in filter(None, map(str.split, texts)):
        line = Line(microseconds, Kind.GAP, "-")
        with suppress(ValueError):
            moment, kind, value = words
            line = Line(int(moment), Kind(kind), unquote(value))
        microseconds = line.microseconds
        yield line


def join_use(token_id: str, joins_left: int) -> str:
    """Name one use of a join token. Spending it revokes the token of any backup that has it."""
    return f"{token_id}/{joins_left}"


def project_access(tenant_id: str, project_id: str) -> str:
    """Name the right of a Keystone project's members to act as a tenant."""
    return f"{tenant_id}/{project_id}"


@event.listens_for(Transaction, "do_orm_execute")
def _note_deletions(execution: ORMExecuteState) -> None:
    """Whatever deletes a token, a key or a grant revokes it, so no caller can forget the record."""
    if execution.is_delete and execution.bind_mapper and execution.bind_mapper.class_ in REVOCABLE:
        db, condition = (
            cast(Transaction, execution.session),
            cast(Delete, execution.statement).whereclause,
        )
        doomed = select(execution.bind_mapper.class_.id)
        db.revoked.update(db.scalars(doomed if condition is None else doomed.where(condition)))


@event.listens_for(Transaction, "before_flush")
def _note_changes(db: Transaction, *_details: object) -> None:
    db.revoked.update(row.id for row in db.deleted if isinstance(row, REVOCABLE))
    for row in db.dirty:
        if isinstance(row, Token):
            before = inspect(row).attrs.joins_left.history.deleted
            db.revoked.update(join_use(row.id, joins_left) for joins_left in before)
        elif isinstance(row, Tenant):
            project = inspect(row).attrs.keystone_project_id.history
            ended = project.sum() if row.deleted_at else project.deleted
            db.revoked.update(project_access(row.id, each) for each in ended if each)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


def _stamp_of(descriptor: int) -> bytes:
    status = os.fstat(descriptor)
    return f"{status.st_ino} {status.st_ctime_ns} {status.st_size}\n".encode()
