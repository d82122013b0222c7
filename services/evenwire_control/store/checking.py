"""Comparing the store with the database, after a restore or a fault."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from sqlalchemy import select

from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.plane import ControlPlane
from evenwire_control.store import accounts, bucket, packs, reading
from evenwire_control.store.models import Account, Blob, Pack


@dataclass
class Findings:
    files: int = 0
    damaged: dict[str, list[str]] = field(default_factory=dict)
    """For each tenant, the files that are absent or do not have their hash."""
    strays: list[str] = field(default_factory=list)
    """Packs that the database does not list, such as those made after its backup."""


def count_absent(plane: ControlPlane) -> int:
    """Count the packs that the database needs and the store lacks, without reading any."""
    with plane.database.read() as db:
        needed = {
            bucket.key_of(pack.tenant_id, pack.id): pack.size for pack in db.scalars(packs.LIVE)
        }
    present = bucket.of(plane).sizes() if needed else {}
    return sum(present.get(key) != size for key, size in needed.items())


def check(plane: ControlPlane, progress: Callable[[float], None]) -> Findings:
    """Read every file, and check its hash."""
    # A pack's row is made before its object, so the listing must come first.
    present = set(filter(bucket.KEY.fullmatch, bucket.of(plane).sizes()))
    with plane.database.read() as db:
        known = {bucket.key_of(*row) for row in db.execute(select(Pack.tenant_id, Pack.id))}
        counts = db.execute(select(Account.tenant_id, Account.files)).all()
    findings, total = Findings(strays=sorted(present - known)), sum(files for _, files in counts)
    for tenant_id, _ in counts:
        for sha256, is_sound in _check_tenant(plane, tenant_id):
            findings.files += 1
            progress(findings.files / max(total, findings.files))
            if not is_sound:
                findings.damaged.setdefault(tenant_id, []).append(sha256)
    return findings


def repair(plane: ControlPlane, findings: Findings) -> None:
    """Forget the damaged files, so that the next publish uploads them again, and erase strays."""
    for tenant_id, hashes in findings.damaged.items():
        for batch in accounts.in_batches(hashes):
            with plane.write() as scope:
                accounts.drop(scope, accounts.lock(scope, tenant_id), Blob.sha256.in_(batch))
                unused = ~select(Blob.sha256).where(Blob.pack_id == Pack.id).exists()
                packs.retire(scope, Pack.tenant_id == tenant_id, Pack.upload_id.is_(None), unused)
    for keys in accounts.in_batches(findings.strays):
        bucket.of(plane).delete(keys)


def _check_tenant(plane: ControlPlane, tenant_id: str) -> Iterator[tuple[str, bool]]:
    query = select(Blob.pack_id, Blob.sha256).filter_by(tenant_id=tenant_id, complete=True)
    with plane.database.read() as db:
        rows = db.execute(query.order_by(Blob.pack_id)).all()
    for pack_id, group in groupby(rows, key=lambda row: row.pack_id):
        hashes = [row.sha256 for row in group]
        for together in [hashes] if pack_id else ([each] for each in hashes):
            yield from _check_together(plane, tenant_id, together)


def _check_together(
    plane: ControlPlane, tenant_id: str, hashes: list[str]
) -> list[tuple[str, bool]]:
    """Check the files of one pack, or one file that has packs of its own."""
    while True:
        try:
            found = reading.read_many(plane, tenant_id, hashes)
            return [(sha256, _hash_of(pieces) == sha256) for sha256, _, pieces in found]
        except bucket.Lost:
            return [(sha256, False) for sha256 in hashes]
        except ControlError as error:
            with plane.read() as scope:
                left = [place.sha256 for place in reading.places(scope, tenant_id, hashes)]
            # Only a file that was pruned meanwhile is a reason to go on.
            if error.code is not Code.NOT_FOUND or len(left) == len(hashes):
                raise
            hashes = left


def _hash_of(pieces: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest()
