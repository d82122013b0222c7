"""Storing whole files. Small ones share a pack, so that a batch costs one write to the store."""

import hashlib
import io
from collections.abc import Iterable, Mapping
from functools import partial
from typing import IO, NamedTuple, cast

from sqlalchemy import insert, select, update

from evenwire_control.core import clock
from evenwire_control.core.plane import ControlPlane
from evenwire_control.store import accounts, packs, pruning, uploads
from evenwire_control.store.models import Blob
from evenwire_control.store.specs import PACK_BYTES


class Stored(NamedTuple):
    sha256: str
    size: int


def missing(plane: ControlPlane, tenant_id: str, hashes: Iterable[str]) -> list[str]:
    """Return the hashes that are not stored. The others are spared as if just uploaded."""
    absent: list[str] = []
    for batch in accounts.in_batches(dict.fromkeys(hashes)):
        with plane.write(tenant_id) as scope:
            scope.tenant()
            accounts.lock(scope, tenant_id)
            query = select(Blob.sha256, Blob.wanted_at)
            query = query.where(accounts.among(tenant_id, batch), Blob.complete)
            present = dict(scope.db.execute(query).all())
            recently = clock.now() - accounts.slack(plane.config)
            if stale := [sha256 for sha256, wanted_at in present.items() if wanted_at < recently]:
                renewal = update(Blob).where(accounts.among(tenant_id, stale))
                scope.db.connection().execute(renewal.values(wanted_at=clock.now()))
        absent += (sha256 for sha256 in batch if sha256 not in present)
    return absent


def put_batch(plane: ControlPlane, tenant_id: str, files: Mapping[str, bytes]) -> None:
    """Store files that fit one pack together. The caller has checked their hashes."""
    new = {sha256: files[sha256] for sha256 in missing(plane, tenant_id, files)}
    if not new:
        return
    pruning.make_room(plane, tenant_id, accounts.cost(map(len, new.values())))
    pack_id, starts = packs.write_many(plane, tenant_id, new.values())
    with plane.write(tenant_id) as scope:
        account = accounts.lock(scope, tenant_id)
        # Another request may have stored some meanwhile, or have begun to upload one by itself.
        rivals = select(Blob.sha256, Blob.complete).where(accounts.among(tenant_id, new))
        complete = dict(scope.db.execute(rivals).all())
        if begun := [sha256 for sha256, is_complete in complete.items() if not is_complete]:
            accounts.abandon(scope, account, begun)
        alike = {"tenant_id": tenant_id, "complete": True, "wanted_at": clock.now(), "parts": 0}
        rows = [
            alike
            | {"sha256": sha256, "size": len(data), "received": len(data)}
            | {"pack_id": pack_id if data else None, "start": start}
            for (sha256, data), start in zip(new.items(), starts, strict=True)
            if not complete.get(sha256)
        ]
        accounts.charge(scope, account, [len(new[str(row["sha256"])]) for row in rows])
        if rows:
            scope.db.connection().execute(insert(Blob), rows)
        if pack_id:
            packs.keep(scope, pack_id)


def put(plane: ControlPlane, tenant_id: str, source: bytes | IO[bytes]) -> Stored:
    """Store one file of any size, from its start."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    sha256 = hashlib.file_digest(cast(io.BufferedIOBase, file), "sha256").hexdigest()
    offset = 0
    while True:
        file.seek(offset)
        pieces = iter(partial(file.read, PACK_BYTES), b"")
        blob = uploads.receive(plane, tenant_id, sha256, size, offset, pieces)
        if blob.complete:
            return Stored(sha256, size)
        offset = blob.received
