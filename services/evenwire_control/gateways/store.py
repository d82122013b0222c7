"""Files and locks that gateways share, so that they order each certificate only once."""

from base64 import b64decode, b64encode
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, func, select

from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError, not_found
from evenwire_control.core.scope import Scope
from evenwire_control.gateways.models import GatewayFile, GatewayLock
from evenwire_control.gateways.protocol import LockRequest, StoredFile

MOST_FILES = 500_000


def put(scope: Scope, key: str, value: str) -> None:
    fingerprint = scope.vault.active(scope.db)
    if scope.db.get(GatewayFile, key) is None and scope.count(select(GatewayFile.id)) >= MOST_FILES:
        raise ControlError(
            Code.QUOTA_EXCEEDED, f"The gateways' store is full, with {MOST_FILES:,} files."
        )
    file = GatewayFile(id=key)
    scope.vault.seal(file, b64decode(value), fingerprint)
    columns = {"sealed": file.sealed, "sealed_with": fingerprint, "modified_at": clock.now()}
    insert = scope.db.insert(GatewayFile).values(id=key, **columns)
    scope.db.execute(insert.on_conflict_do_update(index_elements=[GatewayFile.id], set_=columns))


def get(scope: Scope, key: str) -> StoredFile:
    file = scope.db.get(GatewayFile, key)
    if file is None:
        raise not_found("file", key)
    value = b64encode(scope.vault.unseal(file)).decode()
    return StoredFile(key=key, value=value, modified=file.modified_at)


def remove(scope: Scope, key: str) -> None:
    scope.db.execute(delete(GatewayFile).where((GatewayFile.id == key) | _starts(f"{key}/")))


def keys(scope: Scope, prefix: str) -> list[str]:
    return sorted(scope.db.scalars(select(GatewayFile.id).where(_starts(prefix))))


def lock(scope: Scope, request: LockRequest) -> bool:
    """Take, renew or release a lock, and return whether the caller now holds it."""
    if request.seconds == 0:
        scope.db.execute(delete(GatewayLock).filter_by(name=request.name, holder=request.holder))
        return False
    now = clock.now()
    lease = {"holder": request.holder, "expires_at": now + timedelta(seconds=request.seconds)}
    insert = scope.db.insert(GatewayLock).values(name=request.name, **lease)
    take = insert.on_conflict_do_update(
        index_elements=[GatewayLock.name],
        set_=lease,
        where=(GatewayLock.holder == request.holder) | (GatewayLock.expires_at <= now),
    )
    return scope.db.scalar(take.returning(GatewayLock.name)) is not None


def forget_expired_locks(scope: Scope) -> None:
    scope.db.execute(delete(GatewayLock).where(GatewayLock.expires_at <= clock.now()))


def _starts(prefix: str) -> ColumnElement[bool]:
    # SQLite's LIKE ignores case.
    return func.substr(GatewayFile.id, 1, len(prefix)) == prefix
