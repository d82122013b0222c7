"""The uploaded files in a backup: one more table, with a row for each pack of the store."""

import hashlib
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

from evenwire_control.core import clock
from evenwire_control.core.errors import ControlError, SetupError
from evenwire_control.core.plane import ControlPlane
from evenwire_control.store import bucket, packs
from evenwire_control.store.models import PackState

_TABLE = "backup_content"
_SPARED_FOR = timedelta(minutes=30)
_RENEW_S = 60


class Copied(NamedTuple):
    stored_bytes: int
    """The size of all the packs that the database needs."""
    lost_packs: int = 0


@contextmanager
def sparing(plane: ControlPlane) -> Iterator[Callable[[], None]]:
    """Keep the store from erasing what a backup lists. That lapses unless the result is called."""
    backup_id = clock.new_id("backup")

    def spare(length: timedelta = _SPARED_FOR) -> None:
        with plane.write() as scope:
            packs.spare_until(scope, backup_id, clock.now() + length)

    with plane.read() as scope:
        has_files = scope.exists(packs.LIVE)
    if has_files:
        spare()
    try:
        yield spare
    finally:
        if has_files:
            spare(timedelta())


def measure(path: Path) -> Copied:
    with closing(sqlite3.connect(path)) as backup:
        return Copied(sum(size for _, size in _live_packs(backup)))


def add(plane: ControlPlane, path: Path, renew: Callable[[], None]) -> Copied:
    """Copy into a new backup the packs that its tables list."""
    lost, renewed_at = 0, time.monotonic()
    with closing(sqlite3.connect(path)) as backup:
        if not (live := _live_packs(backup)):
            return Copied(0)
        # The file is a draft until it is whole, so a journal would only double the writing.
        backup.executescript(
            "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
            f"CREATE TABLE {_TABLE} (key TEXT, sha256 TEXT, data BLOB)"
        )
        for key, size in live:
            if time.monotonic() > renewed_at + _RENEW_S:
                renew()
                renewed_at = time.monotonic()
            if (data := _read(plane, key, size)) is None:
                lost += 1
            else:
                row = (key, hashlib.sha256(data).hexdigest(), data)
                backup.execute(f"INSERT INTO {_TABLE} VALUES (?, ?, ?)", row)
        backup.commit()
    return Copied(sum(size for _, size in live), lost)


def copy_tables(path: Path, target: Path) -> None:
    """Copy a backup without its content, which may be far larger than a temporary folder."""
    with _opened(path) as backup:
        schema = backup.execute(
            "SELECT type, name, sql FROM sqlite_master WHERE sql IS NOT NULL AND tbl_name != ?",
            [_TABLE],
        ).fetchall()
        with closing(sqlite3.connect(target)) as copy:
            for kind, name, statement in schema:
                copy.execute(statement)
                if kind == "table":
                    rows = backup.execute(f'SELECT * FROM "{name}"')
                    places = ", ".join("?" * len(rows.description))
                    copy.executemany(f'INSERT INTO "{name}" VALUES ({places})', rows)
            copy.commit()


def put_back(plane: ControlPlane, path: Path) -> None:
    """Write a backup's packs to the store that this installation is set to use."""
    with _opened(path) as backup:
        _put_back(plane, backup, path)


def move_out_of_database(plane: ControlPlane) -> None:
    """A backup that was copied by hand into a state folder still holds its content."""
    with closing(sqlite3.connect(plane.config.database_file)) as database:
        _put_back(plane, database, plane.config.database_file)
        database.execute(f"DROP TABLE IF EXISTS {_TABLE}")


def damaged(path: Path) -> SetupError:
    return SetupError(f"{path} is damaged, or is not a backup that `evenwire backup` made.")


def _put_back(plane: ControlPlane, backup: sqlite3.Connection, path: Path) -> None:
    if not backup.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [_TABLE]).fetchone():
        return
    store = bucket.open_own(plane.config)
    for key, sha256, data in backup.execute(f"SELECT key, sha256, data FROM {_TABLE}"):
        if not bucket.KEY.fullmatch(key) or hashlib.sha256(data).hexdigest() != sha256:
            raise damaged(path)
        try:
            store.put(key, data)
        except ControlError as error:
            raise SetupError(f"Cannot write to {store.address}. Nothing is restored.") from error


def _live_packs(backup: sqlite3.Connection) -> list[tuple[str, int]]:
    rows = backup.execute("SELECT tenant_id, id, size FROM packs WHERE state = ?", [PackState.LIVE])
    return [(bucket.key_of(tenant_id, pack_id), size) for tenant_id, pack_id, size in rows]


def _read(plane: ControlPlane, key: str, size: int) -> bytes | None:
    try:
        return bucket.of(plane).get(key, 0, size)
    except bucket.Lost:
        return None
    except ControlError as error:
        raise SetupError(
            "Cannot read the store of uploaded files, so no backup was made. Check the "
            "EVENWIRE_STORE_ settings, or back up only the database with --no-content."
        ) from error


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a backup without writing to it or beside it."""
    uri = f"{path.resolve(strict=True).as_uri()}?immutable=1"
    try:
        with closing(sqlite3.connect(uri, uri=True)) as backup:
            yield backup
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
            raise SetupError("The temporary folder is full. Name another in TMPDIR.") from None
        raise damaged(path) from None
