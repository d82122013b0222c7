"""Bandwidth-overhead reports; see docs/billing.md."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Select, case, func, select, tuple_

from evenwire_control.billing.models import UsageEntry
from evenwire_control.core.derived import repeats
from evenwire_control.core.fields import Hour, Id, Open
from evenwire_control.core.scope import Scope
from evenwire_control.fleet.protocol import DefenceTime
from evenwire_control.services.models import Service
from evenwire_control.tenants.models import Tenant

Period = Literal["hour", "day", "month"]
Grouping = Literal["service", "tenant"]

_PERIODS = {
    "hour": UsageEntry.booked_hour,
    "day": UsageEntry.booked_day,
    "month": UsageEntry.booked_month,
}
_SECRET_UNTIL_SHOWN = (
    "payload_bytes_out",
    "padding_bytes_out",
    "payload_bytes_in",
    "padding_bytes_in",
)


class UsageQuery(NamedTuple):
    period: Period
    by: Grouping
    start: datetime | None = None
    end: datetime | None = None
    """The first hour that is left out."""
    service_id: str | None = None
    keystone_project_id: str | None = None


class Bandwidth(Open):
    tenant_id: str
    """The tenant."""
    service_id: str | None = None
    """The service, or null in a report by tenant."""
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


class Position(Open):
    """Where a page of a report ended."""

    period_start: Hour
    tenant_id: Id
    corrects: Id | None
    service_id: Id | None


def page(scope: Scope, query: UsageQuery, after: Position | None, limit: int) -> list[UsageRow]:
    statement = _statement(scope.tenant_id, query, after).limit(limit)
    return [_row(sums._asdict()) for sums in scope.db.execute(statement)]


def every_row(scope: Scope, query: UsageQuery) -> Iterator[UsageRow]:
    statement = _statement(scope.tenant_id, query, None)
    return (_row(sums._asdict()) for sums in scope.db.execute(statement))


def _statement(tenant_id: str | None, query: UsageQuery, after: Position | None) -> Select[Any]:
    period = _PERIODS[query.period]
    keys: list[Any] = [period, UsageEntry.tenant_id, UsageEntry.corrects]
    statement = select(period.label("period_start"), *keys[1:], *_sums())
    if query.by == "service":
        keys.append(UsageEntry.service_id)
        statement = statement.add_columns(keys[-1], func.max(Service.name).label("service_name"))
        statement = statement.join(Service, Service.id == UsageEntry.service_id)
    if after is not None:
        last = (after.period_start, after.tenant_id, after.corrects or "", after.service_id or "")
        statement = statement.where(tuple_(*keys) > last[: len(keys)])
    return statement.where(*_conditions(tenant_id, query)).group_by(*keys).order_by(*keys)


def _conditions(tenant_id: str | None, query: UsageQuery) -> Iterator[ColumnElement[bool]]:
    if tenant_id is not None:
        yield UsageEntry.tenant_id == tenant_id
    if query.service_id is not None:
        yield UsageEntry.service_id == query.service_id
    if query.keystone_project_id is not None:
        tenants = select(Tenant.id).filter_by(keystone_project_id=query.keystone_project_id)
        yield UsageEntry.tenant_id.in_(tenants)
    if query.start is not None:
        yield UsageEntry.booked_hour >= query.start
    if query.end is not None:
        yield UsageEntry.booked_hour < query.end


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


def _row(sums: Mapping[str, Any]) -> UsageRow:
    payload = int(sums["payload_bytes_out"] or 0) + int(sums["payload_bytes_in"] or 0)
    derived = {
        "corrects": sums["corrects"] or None,
        "overhead_ratio": _ratio(int(sums["shown_wire"] or 0) - payload, payload),
        "predicted_overhead": _ratio(sums["predicted_overhead_sum"], sums["predicted_exchanges"]),
    }
    if not sums["payload_held_back"]:
        # Null would mean that payload is held back, so a row with no traffic reports 0.
        derived |= {name: sums[name] or 0 for name in _SECRET_UNTIL_SHOWN}
    return UsageRow.model_validate({**sums, **derived})


def _ratio(part: float, whole: int) -> float | None:
    return round(part / int(whole), 6) if whole else None
