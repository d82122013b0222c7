"""When payload may be shown.

A service's ended hours are gathered, in order, into blocks of enough exchanges. A block's payload
is then spread over its hours in proportion to their cells, which are public, and the exact figures
are overwritten. So every figure in every report follows from whole blocks' totals, and no
subtraction or ratio can say more.
"""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select

from evenwire_control.billing.models import UsageEntry
from evenwire_control.core.scope import Scope

MIN_EXCHANGES = 1000


def release(scope: Scope, service_id: str, before: datetime) -> None:
    """Show the payload of each full block among the hours before `before`."""
    held = select(UsageEntry).filter_by(service_id=service_id, shown=False)
    held = held.where(UsageEntry.hour < before).order_by(UsageEntry.hour, UsageEntry.id)
    block, exchanges = [], 0
    for entry in scope.db.scalars(held).all():
        block.append(entry)
        exchanges += entry.exchanges
        if exchanges >= MIN_EXCHANGES:
            _show(block)
            block, exchanges = [], 0


def spread(total: int, weights: Sequence[int]) -> list[int]:
    """Split `total` in proportion to `weights`, into whole numbers that add up to it."""
    shares, given, weight_so_far, whole = [], 0, 0, max(sum(weights), 1)
    for weight in weights:
        weight_so_far += weight
        shares.append(total * weight_so_far // whole - given)
        given += shares[-1]
    return shares


def _show(block: Sequence[UsageEntry]) -> None:
    for way in ("out", "in"):
        payload, padding = f"payload_bytes_{way}", f"padding_bytes_{way}"
        rooms = [getattr(entry, payload) + getattr(entry, padding) for entry in block]
        shares = spread(sum(getattr(entry, payload) for entry in block), rooms)
        for entry, room, share in zip(block, rooms, shares, strict=True):
            setattr(entry, payload, share)
            setattr(entry, padding, room - share)
    for entry in block:
        entry.shown = True
