"""Usage reports, with overhead and money; see docs/billing.md."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, get_args

from sqlalchemy import ColumnElement, case, func, select

from evenwire_control.billing import charges, grouping, items
from evenwire_control.billing.charges import Line
from evenwire_control.billing.grouping import Key, UsageQuery
from evenwire_control.billing.items import ITEMS, Family
from evenwire_control.billing.models import UsageEntry
from evenwire_control.core.derived import repeats
from evenwire_control.core.fields import Hour, Id, Open
from evenwire_control.core.scope import Scope
from evenwire_control.fleet.protocol import DefenceTime

ROWS_PER_QUERY = 10_000

_SECRET_UNTIL_SHOWN = (
    "payload_bytes_out",
    "padding_bytes_out",
    "payload_bytes_in",
    "padding_bytes_in",
)


class Bandwidth(Open):
    tenant_id: str
    """The tenant."""
    service_id: str | None = None
    """The service, or null in a report by tenant and in the row for a tenant's storage."""
    service_name: str | None = None
    """The service's name."""
    period_start: datetime
    """When the row's period began."""
    corrects: str | None
    """For late usage, the closed month in which the traffic ran."""
    exchanges: int
    """Schedules that were started."""
    wire_bytes_out: int
    """All bytes from the host, which are what is billed."""
    payload_bytes_out: int | None
    """The tenant's own bytes from the host. Null while all of the row's are held back."""
    padding_bytes_out: int | None
    """Padding from the host. Null while all of the row's is held back."""
    held_back_bytes_out: int
    """Payload and padding from the host that are not told apart yet."""
    resent_bytes_out: int
    """Cells sent again from the host."""
    protocol_bytes_out: int
    """The tunnel's own bytes from the host."""
    wire_bytes_in: int
    """All bytes towards the host, which are what is billed."""
    payload_bytes_in: int | None
    """The tenant's own bytes towards the host. Null while all of the row's are held back."""
    padding_bytes_in: int | None
    """Padding towards the host. Null while all of the row's is held back."""
    held_back_bytes_in: int
    """Payload and padding towards the host that are not told apart yet."""
    resent_bytes_in: int
    """Cells sent again towards the host."""
    protocol_bytes_in: int
    """The tunnel's own bytes towards the host."""
    payload_held_back: bool
    """Some or all of the row's payload is not shown yet."""
    overhead_ratio: float | None
    """(wire - payload) / payload, both ways, over the traffic whose payload is shown."""
    predicted_overhead: float | None
    """The mean overhead of the active clustering, averaged over the exchanges."""


@repeats(DefenceTime)
class UsageRow(Bandwidth):
    """Each way, wire = payload + padding + held_back + resent + protocol."""

    tenant_name: str | None = None
    """The tenant's name, even if it has been deleted."""
    currency: str | None = None
    """The currency of the costs. Null, as they are, if no price list covered the row."""
    cost: str | None = None
    """The sum of the next four, as an exact decimal."""
    wire_cost: str | None = None
    """The cost of the wire bytes."""
    instance_cost: str | None = None
    """The cost of the instances, with their CPUs and memory."""
    storage_cost: str | None = None
    """The cost of the guests' disks and of stored content."""
    defence_cost: str | None = None
    """The cost of the time under timing defences."""


class Position(Open):
    """Where a page of a report ended."""

    period_start: Hour
    tenant_id: Id
    corrects: Id | None
    service_id: Id | None

    @property
    def key(self) -> Key:
        return Key(self.period_start, self.tenant_id, self.corrects or "", self.service_id or "")


def page(scope: Scope, query: UsageQuery, after: Key | None, limit: int) -> list[UsageRow]:
    """A row has traffic, charges or both."""
    traffic = _traffic(scope, query, after, limit)
    charged = charges.page(scope, query, after, limit)
    keys = sorted(traffic.keys() | charged.keys())[:limit]
    names = grouping.names(scope, keys)
    idle = {column.name: 0 for column in _sums()}
    return [_row(key, names, traffic.get(key, idle), charged.get(key, ())) for key in keys]


def every_row(scope: Scope, query: UsageQuery) -> Iterator[UsageRow]:
    after = None
    while rows := page(scope, query, after, ROWS_PER_QUERY):
        yield from rows
        after = Position.model_validate(rows[-1]).key


def _traffic(
    scope: Scope, query: UsageQuery, after: Key | None, limit: int
) -> dict[Key, dict[str, Any]]:
    keys = grouping.keys(UsageEntry, query)
    within = grouping.conditions(UsageEntry, scope.tenant_id, query, after)
    statement = select(*keys, *_sums()).where(*within).group_by(*keys).order_by(*keys)
    rows = scope.db.execute(statement.limit(limit))
    return {Key(*row[: len(keys)]): row._asdict() for row in rows}


def _sums() -> Iterator[ColumnElement[Any]]:
    """A held entry's payload leaves the database only as its sum with the padding."""
    entry, shown = UsageEntry.__table__.c, UsageEntry.shown
    public = ["exchanges", "predicted_exchanges", "predicted_overhead_sum"]
    public += DefenceTime.model_fields
    for way in ("out", "in"):
        public += [f"{kind}_bytes_{way}" for kind in ("wire", "resent", "protocol")]
        payload, padding = entry[f"payload_bytes_{way}"], entry[f"padding_bytes_{way}"]
        yield func.sum(case((shown & entry.of_traffic, payload))).label(payload.name)
        yield func.sum(case((shown & entry.of_traffic, padding))).label(padding.name)
        yield func.sum(case((shown, 0), else_=payload + padding)).label(f"held_back_bytes_{way}")
    yield from (func.sum(entry[name]).label(name) for name in public)
    yield func.sum(case((shown, entry.wire_bytes_out + entry.wire_bytes_in))).label("shown_wire")
    yield func.max(case((shown, 0), else_=1)).label("payload_held_back")


def _row(
    key: Key, names: Mapping[str, str], sums: Mapping[str, Any], lines: Sequence[Line]
) -> UsageRow:
    payload = int(sums["payload_bytes_out"] or 0) + int(sums["payload_bytes_in"] or 0)
    derived: dict[str, Any] = {part: value or None for part, value in key._asdict().items()}
    derived |= {
        "tenant_name": names[key.tenant_id],
        "service_name": names.get(key.service_id),
        "overhead_ratio": _ratio(int(sums["shown_wire"] or 0) - payload, payload),
        "predicted_overhead": _ratio(sums["predicted_overhead_sum"], sums["predicted_exchanges"]),
    }
    if not sums["payload_held_back"]:
        # Null would mean that payload is held back, so a row with no traffic reports 0.
        derived |= {name: sums[name] or 0 for name in _SECRET_UNTIL_SHOWN}
    return UsageRow.model_validate({**sums, **derived, **_money(lines)})


def _money(lines: Sequence[Line]) -> dict[str, str]:
    if not lines:
        return {}
    costs = {
        f"{family}_cost": items.total(
            line.cost for line in lines if ITEMS[line.item].family == family
        )
        for family in get_args(Family)
    }
    costs["cost"] = items.total(costs.values())
    written = {name: items.written(cost) for name, cost in costs.items()}
    return {"currency": lines[0].price_list.currency, **written}


def _ratio(part: float, whole: int) -> float | None:
    return round(part / int(whole), 6) if whole else None
