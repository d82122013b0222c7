"""A guest's disk on its way between two hosts, which never talk to each other.

One host uploads it in pieces, and the other fetches and verifies them. Placement decides when.
Each piece is a pack in the store, with its number as its position, and counts against no quota.
"""

from sqlalchemy import select

from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError, not_found
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Scope, locked
from evenwire_control.fleet.protocol import DiskProgress, DiskSummary
from evenwire_control.images.models import DiskCopy
from evenwire_control.placement.models import Instance
from evenwire_control.store import packs, reading
from evenwire_control.store.models import Pack


def begin(scope: Scope, instance: Instance, from_host_id: str, to_host_id: str) -> DiskCopy:
    return scope.add(
        DiskCopy(
            id=clock.new_id("dsk"),
            tenant_id=instance.tenant_id,
            instance_id=instance.id,
            from_host_id=from_host_id,
            to_host_id=to_host_id,
        )
    )


def of(scope: Scope, instance_id: str) -> DiskCopy | None:
    return scope.db.scalar(select(DiskCopy).filter_by(instance_id=instance_id))


def end(scope: Scope, instance_id: str) -> None:
    if copy := scope.db.scalar(locked(select(DiskCopy).filter_by(instance_id=instance_id))):
        packs.retire(scope, Pack.upload_id == copy.id)
        scope.db.delete(copy)
        scope.db.flush()


def end_abandoned(scope: Scope) -> None:
    """End the copies whose instances have been deleted."""
    live = select(Instance.id).where(Instance.id == DiskCopy.instance_id).filter_by(deleted_at=None)
    for instance_id in scope.db.scalars(select(DiskCopy.instance_id).where(~live.exists())).all():
        end(scope, instance_id)


def orders(scope: Scope, instance: Instance, host_id: str) -> dict[str, str]:
    """Return the fields of a desired instance that tell this host its part in a copy."""
    copy = of(scope, instance.id) if instance.disk_mb != 0 else None
    if copy is None:
        return {}
    return {"send_disk" if host_id == copy.from_host_id else "receive_disk": copy.id}


def progress(scope: Scope, host_id: str, copy_id: str) -> DiskProgress:
    either_end = (DiskCopy.from_host_id == host_id) | (DiskCopy.to_host_id == host_id)
    if (copy := scope.db.scalar(select(DiskCopy).filter_by(id=copy_id).where(either_end))) is None:
        raise not_found(DiskCopy.noun, copy_id)
    return DiskProgress.model_validate(copy)


def take_piece(plane: ControlPlane, host_id: str, copy_id: str, number: int, piece: bytes) -> None:
    """Store the next piece. An earlier one is ignored, so that a call can be repeated."""
    if not piece:
        raise ControlError(Code.INVALID, "The piece is empty.")
    with plane.read() as scope:
        copy = _leaving(scope, host_id, copy_id)
        if not _is_next(copy, number):
            return
    pack_id = packs.write(plane, copy.tenant_id, piece)
    with plane.write() as scope:
        copy = _leaving(scope, host_id, copy_id, lock=True)
        if _is_next(copy, number):
            packs.keep(scope, pack_id, upload_id=copy.id, position=number)
            copy.pieces, copy.sent_bytes = number + 1, copy.sent_bytes + len(piece)
        else:
            packs.discard(scope, pack_id)


def finish(scope: Scope, host_id: str, copy_id: str, summary: DiskSummary) -> None:
    copy = _leaving(scope, host_id, copy_id, lock=True)
    if summary.pieces != copy.pieces:
        raise ControlError(
            Code.CONFLICT, f"{copy.pieces:,} pieces are stored, and not {summary.pieces:,}."
        )
    if copy.summary not in (None, summary.model_dump()):
        raise ControlError(Code.CONFLICT, "The disk has changed since it was sent.")
    copy.summary = summary.model_dump()


def read_piece(plane: ControlPlane, host_id: str, copy_id: str, number: int) -> bytes:
    query = select(DiskCopy.tenant_id).filter_by(id=copy_id, to_host_id=host_id)
    with plane.read() as scope:
        tenant_id = scope.db.scalar(query.where(DiskCopy.pieces > number))
    if tenant_id is None:
        raise not_found("piece", f"{number} of {copy_id}")
    return reading.part_at(plane, tenant_id, copy_id, number)


def _leaving(scope: Scope, host_id: str, copy_id: str, *, lock: bool = False) -> DiskCopy:
    copy = scope.get(DiskCopy, copy_id, lock=lock)
    if copy.from_host_id != host_id:
        raise not_found(DiskCopy.noun, copy_id)
    return copy


def _is_next(copy: DiskCopy, number: int) -> bool:
    if number > copy.pieces or (copy.sent and number == copy.pieces):
        raise ControlError(Code.CONFLICT, f"Piece {number:,} of {copy.id} is out of order.")
    return number == copy.pieces
