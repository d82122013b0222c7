"""Winning back the room that pruned files leave in the packs that they shared."""

from collections.abc import Iterator, Sequence

from sqlalchemy import bindparam, func, select, update

from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Scope
from evenwire_control.store import accounts, packs, reading
from evenwire_control.store.models import Blob, Pack, PackState
from evenwire_control.store.reading import Place
from evenwire_control.store.specs import BATCH_FILES, PACK_BYTES


def compact(plane: ControlPlane, tenant_id: str, *, thorough: bool) -> None:
    """Rewrite the packs that are at least half unused or, if `thorough`, unused at all."""
    for pack_ids in _groups(plane, tenant_id, thorough):
        moves = [
            (pack_id, sha256, data)
            for pack_id in pack_ids
            for sha256, data in _contents(plane, tenant_id, pack_id)
        ]
        new_id, starts = packs.write_many(plane, tenant_id, (data for _, _, data in moves))
        with plane.write() as scope:
            accounts.lock(scope, tenant_id)
            if new_id:
                packs.keep(scope, new_id)
                _move(scope, tenant_id, new_id, moves, starts)
            in_use = select(Blob.sha256).where(Blob.pack_id == Pack.id).exists()
            packs.retire(scope, Pack.id.in_(pack_ids), ~in_use)


def _groups(plane: ControlPlane, tenant_id: str, thorough: bool) -> Iterator[list[str]]:
    """Yield sparse packs, as many at a time as will fit one new pack."""
    used = func.coalesce(func.sum(Blob.size), 0)
    query = (
        select(Pack.id, used, func.count(Blob.sha256))
        .outerjoin(Blob, Blob.pack_id == Pack.id)
        .where(Pack.tenant_id == tenant_id, Pack.state == PackState.LIVE, Pack.upload_id.is_(None))
        .group_by(Pack.id, Pack.size)
        .having(used < Pack.size if thorough else used * 2 <= Pack.size)
    )
    with plane.database.read() as db:
        sparse = db.execute(query.order_by(Pack.id)).all()
    group: list[str] = []
    size = count = 0
    for pack_id, its_size, its_count in sparse:
        if group and (size + its_size > PACK_BYTES or count + its_count > BATCH_FILES):
            yield group
            group, size, count = [], 0, 0
        group.append(pack_id)
        size, count = size + its_size, count + max(its_count, 1)
    if group:
        yield group


def _contents(plane: ControlPlane, tenant_id: str, pack_id: str) -> list[tuple[str, bytes]]:
    query = select(Blob.start, Blob.size, Blob.sha256).filter_by(pack_id=pack_id)
    with plane.database.read() as db:
        rows = db.execute(query.order_by(Blob.start))
        files = [Place(pack_id, start, size, sha256, None) for start, size, sha256 in rows]
    return reading.from_pack(plane, tenant_id, files) if files else []


def _move(
    scope: Scope,
    tenant_id: str,
    new_id: str,
    moves: Sequence[tuple[str, str, bytes]],
    starts: Sequence[int],
) -> None:
    """A file that was dropped meanwhile, and perhaps uploaded again, is left where it is."""
    statement = update(Blob).where(
        Blob.tenant_id == tenant_id,
        Blob.sha256 == bindparam("hash"),
        Blob.pack_id == bindparam("old_id"),
    )
    scope.db.connection().execute(
        statement.values(pack_id=new_id, start=bindparam("new_start")),
        [
            {"old_id": old_id, "hash": sha256, "new_start": start}
            for (old_id, sha256, _), start in zip(moves, starts, strict=True)
        ],
    )
