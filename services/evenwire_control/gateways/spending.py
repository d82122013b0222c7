"""What each service's public readers have spent of the day's budget, as gateways report it."""

from collections.abc import Mapping
from datetime import date, timedelta

from sqlalchemy import delete, func, select

from evenwire_control.core import clock
from evenwire_control.core.scope import Scope
from evenwire_control.gateways.models import Spending
from evenwire_control.services.models import Service

MEGABYTE = 1 << 20
CLOCKS_AGREE_WITHIN = timedelta(days=1)

_IDS_PER_STATEMENT = 5000


def news(scope: Scope, day: date, gateway_id: str, spent: Mapping[str, int]) -> dict[str, int]:
    """Pick the counts that have risen, of services that exist."""
    ids, risen = sorted(spent), dict[str, int]()
    own = (Spending.day == day) & (Spending.gateway_id == gateway_id)
    stored = select(Service.id, Spending.wire_bytes)
    stored = stored.outerjoin(Spending, own & (Spending.service_id == Service.id))
    for at in range(0, len(ids), _IDS_PER_STATEMENT):
        rows = scope.db.execute(stored.where(Service.id.in_(ids[at : at + _IDS_PER_STATEMENT])))
        risen |= {each: spent[each] for each, before in rows if spent[each] > (before or 0)}
    return risen


def record(scope: Scope, day: date, gateway_id: str, spent: Mapping[str, int]) -> None:
    insert = scope.db.insert(Spending)
    keep_highest = insert.on_conflict_do_update(
        index_elements=[Spending.day, Spending.gateway_id, Spending.service_id],
        set_={"wire_bytes": insert.excluded.wire_bytes},
        where=Spending.wire_bytes < insert.excluded.wire_bytes,
    )
    rows = [
        {"day": day, "gateway_id": gateway_id, "service_id": service_id, "wire_bytes": count}
        for service_id, count in sorted(spent.items())
    ]
    scope.db.connection().execute(keep_highest, rows)


def elsewhere(scope: Scope, day: date, gateway_id: str) -> dict[str, int]:
    totals = select(Spending.service_id, func.sum(Spending.wire_bytes))
    others = totals.where(Spending.day == day, Spending.gateway_id != gateway_id)
    rows = scope.db.execute(others.group_by(Spending.service_id))
    return {service_id: int(total) for service_id, total in rows}


def forget_old(scope: Scope) -> None:
    scope.db.execute(delete(Spending).where(Spending.day < clock.today() - CLOCKS_AGREE_WITHIN))
