"""The life of a pack. Its row comes before its object and goes after it, so a crash leaks none."""

import json
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import accumulate

from sqlalchemy import ColumnElement, delete, select, update

from evenwire_control.core import clock, settings
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Scope
from evenwire_control.store import bucket
from evenwire_control.store.models import Pack, PackState

LIVE = select(Pack).filter_by(state=PackState.LIVE)

_LONGEST_WRITE = timedelta(hours=1)
_ERASED_AT_ONCE = 1000


def write(plane: ControlPlane, tenant_id: str, data: bytes) -> str:
    """Store a pack, and return its ID. It is erased again unless `keep` follows."""
    pack = Pack(
        id=clock.new_id("pack"),
        tenant_id=tenant_id,
        size=len(data),
        state=PackState.WRITING,
        erase_after=clock.now() + _LONGEST_WRITE,
    )
    with plane.write() as scope:
        scope.add(pack)
    bucket.of(plane).put(bucket.key_of(tenant_id, pack.id), data)
    return pack.id


def write_many(
    plane: ControlPlane, tenant_id: str, files: Iterable[bytes]
) -> tuple[str | None, list[int]]:
    """Store files as one pack. Return its ID, unless they are all empty, and where each starts."""
    files = list(files)
    *starts, size = accumulate(map(len, files), initial=0)
    return write(plane, tenant_id, b"".join(files)) if size else None, starts


def keep(scope: Scope, pack_id: str, **place: object) -> None:
    statement = update(Pack).filter_by(id=pack_id, state=PackState.WRITING)
    statement = statement.values(state=PackState.LIVE, erase_after=None, **place)
    if scope.db.scalar(statement.returning(Pack.id)) is None:
        raise ControlError(Code.UNAVAILABLE, "Storing the upload took over an hour. Try again.")


def discard(scope: Scope, pack_id: str) -> None:
    """Give up a pack that was written in vain."""
    statement = update(Pack).filter_by(id=pack_id, state=PackState.WRITING)
    scope.db.execute(statement.values(state=PackState.RETIRED, erase_after=clock.now()))


def retire(scope: Scope, *conditions: ColumnElement[bool], at_once: bool = False) -> None:
    """Erase packs after the grace, so that a database which is set back still finds them."""
    erase_after = clock.now() + timedelta(seconds=0 if at_once else scope.config.store_grace_s)
    statement = update(Pack).where(Pack.state == PackState.LIVE, *conditions)
    scope.db.execute(
        statement.values(state=PackState.RETIRED, erase_after=erase_after, upload_id=None),
        execution_options={"synchronize_session": False},
    )


def hurry(scope: Scope, tenant_id: str) -> None:
    """Make a tenant's retired packs due now."""
    statement = update(Pack).filter_by(tenant_id=tenant_id, state=PackState.RETIRED)
    scope.db.execute(statement.values(erase_after=clock.now()))


def spare_until(scope: Scope, backup_id: str, moment: datetime) -> None:
    """Erase nothing before `moment`, because this backup may still have to read it."""
    spared = _spared(scope) | {backup_id: moment.isoformat()}
    settings.write(scope.db, settings.Key.BACKUP_UNTIL, json.dumps(spared))


def erase_due(plane: ControlPlane) -> None:
    while due := _claim_due(plane):
        bucket.of(plane).delete([bucket.key_of(*each) for each in due])
        with plane.write() as scope:
            scope.db.execute(delete(Pack).where(Pack.id.in_([pack_id for _, pack_id in due])))


def _claim_due(plane: ControlPlane) -> list[tuple[str, str]]:
    due = select(Pack.id).where(Pack.erase_after <= clock.now()).limit(_ERASED_AT_ONCE)
    with plane.read() as scope:
        if not scope.exists(due):
            return []
    with plane.write() as scope:
        if _spared(scope):
            return []
        statement = update(Pack).where(Pack.id.in_(due), Pack.state != PackState.LIVE)
        claimed = statement.values(state=PackState.RETIRED).returning(Pack.tenant_id, Pack.id)
        return [(tenant_id, pack_id) for tenant_id, pack_id in scope.db.execute(claimed)]


def _spared(scope: Scope) -> dict[str, str]:
    """Return the backups that may still be running, each with the time at which it lapses."""
    noted = json.loads(settings.lock_or_add(scope.db, settings.Key.BACKUP_UNTIL) or "{}")
    return {name: end for name, end in noted.items() if datetime.fromisoformat(end) > clock.now()}
