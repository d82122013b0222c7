"""Why the database cannot be used, in words for callers and for the log."""

import errno
import logging
import os
import sqlite3
import time
from pathlib import Path

import psycopg
from sqlalchemy import exc
from sqlalchemy.engine import ExceptionContext

from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.postgresql import NoAnswer

DATABASE_DOWN = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)

_LEAST_ROOM_BYTES = 256 << 10
_LOG_EVERY_S = 10

STATE_FULL = "The disk of the control plane's state folder is full. The operator must free space."
_POSTGRESQL_FULL = "PostgreSQL's disk is full. The operator must free space."
_LOCKED = (
    "Another transaction has held a database lock for too long, perhaps that of an API process "
    "that was lost. Nothing was changed. Try again shortly."
)
_CAUSES: dict[type[BaseException], str] = {
    psycopg.errors.DiskFull: _POSTGRESQL_FULL,
    psycopg.errors.LockNotAvailable: _LOCKED,
    psycopg.errors.QueryCanceled: (
        "A database statement ran past its time limit. Nothing was changed. Try again, or ask "
        "the operator to raise EVENWIRE_DATABASE_TIMEOUT_S."
    ),
    psycopg.errors.IdleInTransactionSessionTimeout: (
        "The database ended a transaction because this process had stalled. Nothing was changed. "
        "Try again."
    ),
    NoAnswer: (
        "The database accepted a connection but did not answer in time. A pooler in front of it "
        "may have no connection free, or the network may have failed. Try again shortly."
    ),
    exc.TimeoutError: "Every database connection of this process is busy. Try again shortly.",
}
_SQLITE_CAUSES = {
    sqlite3.SQLITE_FULL: STATE_FULL,
    sqlite3.SQLITE_BUSY: _LOCKED,
    sqlite3.SQLITE_IOERR: (
        "The disk of the control plane's state folder refused a read or a write. It may be full, "
        "over a quota, or failing. The operator must look at it."
    ),
}
_UNKNOWN = "The database is unavailable. Try again shortly."
_OF_DISKS = (STATE_FULL, _POSTGRESQL_FULL, _SQLITE_CAUSES[sqlite3.SQLITE_IOERR])

log = logging.getLogger(__name__)


def explain(error: BaseException) -> ControlError:
    """Name the cause of a database's error. A caller may read this, so it has no address."""
    error = getattr(error, "orig", error)
    cause = _CAUSES.get(type(error), _UNKNOWN)
    if isinstance(error, sqlite3.Error):
        cause = _SQLITE_CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, _UNKNOWN)
    elif os.strerror(errno.ENOSPC) in str(error):
        # With no room for its log, PostgreSQL stops, and libpq keeps only the text of its reason.
        cause = _POSTGRESQL_FULL
    return ControlError(Code.DISK_FULL if cause in _OF_DISKS else Code.UNAVAILABLE, cause)


class Watch:
    """Logs the cause of each outage that a database's engines meet, and remembers a full disk."""

    def __init__(self) -> None:
        self.full_disk: ControlError | None = None
        self._logged_at: dict[str, float] = {}

    def on_error(self, context: ExceptionContext) -> BaseException | None:
        error = context.original_exception
        stalled = isinstance(error, psycopg.errors.IdleInTransactionSessionTimeout)
        if stalled or isinstance(error, psycopg.OperationalError | sqlite3.OperationalError):
            outage = explain(error)
            if outage.code is Code.DISK_FULL:
                self.full_disk = outage
            if outage.detail != _UNKNOWN:
                self.log(outage, str(error).partition("\n")[0])
        # psycopg reports an idle-transaction timeout as an internal error, but it is an outage.
        return exc.OperationalError(None, None, error) if stalled else None

    def check_room(self, state: Path) -> None:
        room = os.statvfs(state)
        if room.f_blocks and room.f_bavail * room.f_frsize < _LEAST_ROOM_BYTES:
            outage = ControlError(Code.DISK_FULL, STATE_FULL)
            self.log(outage, str(state))
            raise outage

    def log(self, outage: ControlError, particulars: str) -> None:
        now = time.monotonic()
        if now - self._logged_at.get(outage.detail, -_LOG_EVERY_S) >= _LOG_EVERY_S:
            self._logged_at[outage.detail] = now
            level = logging.ERROR if outage.code is Code.DISK_FULL else logging.WARNING
            log.log(level, "%s (%s)", outage.detail, particulars)


# A command reports its own failure in one line, so this logs only where logging is set up.
log.addHandler(logging.NullHandler())
