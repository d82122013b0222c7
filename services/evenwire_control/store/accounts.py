"""A tenant's totals, and the lock that orders its uploads, holds and prunes."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import islice
from typing import TypeVar

from sqlalchemy import ColumnElement, and_, delete, select

from evenwire_control.core import chunks, clock
from evenwire_control.core.config import Config
from evenwire_control.core.models import Chunk
from evenwire_control.core.scope import Scope, locked
from evenwire_control.store import packs
from evenwire_control.store.answers import Storage
from evenwire_control.store.models import Account, Blob, Pack
from evenwire_control.store.specs import BATCH_FILES
from evenwire_control.tenants.models import Tenant

Item = TypeVar("Item")

# A file's row takes room too, so even an empty file must count for something.
_LEAST_CHARGE = 1024


def grace(config: Config) -> timedelta:
    return timedelta(seconds=config.store_grace_s)


def slack(config: Config) -> timedelta:
    """Return how inexact the grace may be, which saves work: 10 minutes in a day."""
    return grace(config) / 144


def lock(scope: Scope, tenant_id: str) -> Account:
    query = locked(select(Account).filter_by(tenant_id=tenant_id))
    if account := scope.db.scalar(query):
        return account
    first = {"files": 0, "charged_bytes": 0, "prune_after": clock.now() + grace(scope.config)}
    scope.db.add_unless_present(Account, tenant_id=tenant_id, **first)
    return scope.db.scalars(query).one()


def cost(sizes: Iterable[int]) -> int:
    return sum(max(size, _LEAST_CHARGE) for size in sizes)


def charge(scope: Scope, account: Account, sizes: Sequence[int]) -> None:
    """Count new files, unless they would pass the quota."""
    if sizes:
        chunks.check_storage(scope, scope.get(Tenant, account.tenant_id), cost(sizes))
        account.files += len(sizes)
        account.charged_bytes += cost(sizes)


def drop(
    scope: Scope, account: Account, *conditions: ColumnElement[bool], at_once: bool = False
) -> None:
    """Forget files, and give their room back. A shared pack is left for compaction."""
    statement = delete(Blob).where(Blob.tenant_id == account.tenant_id, *conditions)
    dropped = scope.db.execute(statement.returning(Blob.size, Blob.upload_id)).all()
    account.files -= len(dropped)
    account.charged_bytes -= cost(size for size, _ in dropped)
    scope.db.flush()
    if uploads := [upload_id for _, upload_id in dropped if upload_id]:
        packs.retire(scope, Pack.upload_id.in_(uploads), at_once=at_once)


def abandon(scope: Scope, account: Account, hashes: Iterable[str]) -> None:
    """Forget unfinished uploads. Nothing can have used them, so their packs need not wait."""
    drop(scope, account, Blob.sha256.in_(hashes), at_once=True)


def summary(scope: Scope) -> Storage:
    tenant = scope.tenant()
    account = scope.db.get(Account, tenant.id)
    return Storage(
        files=account.files if account else 0,
        file_bytes=account.charged_bytes if account else 0,
        other_bytes=scope.total(Chunk.size, Chunk.tenant_id == tenant.id),
        quota_bytes=tenant.quotas.storage_mb << 20,
    )


def among(tenant_id: str, hashes: Iterable[str]) -> ColumnElement[bool]:
    return and_(Blob.tenant_id == tenant_id, Blob.sha256.in_(hashes))


def in_batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    """Yield as many at a time as one statement can name."""
    remaining = iter(items)
    while batch := list(islice(remaining, BATCH_FILES)):
        yield batch
