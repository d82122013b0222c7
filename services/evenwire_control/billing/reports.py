"""Bandwidth-overhead reports; see docs/billing.md."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Select, case, func, select, tuple_

from evenwire_control.billing.models import UsageEntry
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


class UsageRow(Open):
    """Each way, wire = payload + padding + held_back + resent + protocol."""

    tenant_id: str
    service_id: str | None = None
    service_name: str | None = None
    period_start: datetime
    corrects: str | None
    """For late usage, the closed month in which the traffic ran."""
    exchanges: int
    wire_bytes_out: int
    payload_bytes_out: int | None
    padding_bytes_out: int | None
    held_back_bytes_out: int
    resent_bytes_out: int
    protocol_bytes_out: int
    wire_bytes_in: int
    payload_bytes_in: int | None
    padding_bytes_in: int | None
    held_back_bytes_in: int
    resent_bytes_in: int
    protocol_bytes_in: int
    payload_held_back: bool
    """Some or all of the row's payload is not shown yet."""
    overhead_ratio: float | None
    """(wire - payload) / payload, both ways, over the traffic whose payload is shown."""
    predicted_overhead: float | None
    """The mean overhead of the active clustering, averaged over the exchanges."""
    gated_ms: int = 0
    """Time in a mitigation domain."""
    replica_ms: int = 0
    """Time under median timing, summed over the replicas."""
    blurred_ms: int = 0
    """Time for which the guest's requests blurred its host's clock."""
    min_run_ms: int = 0
    """Time under a minimum run time."""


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
        # Null says that something is held back, which is not so of a row with no traffic.
        derived |= {name: sums[name] or 0 for name in _SECRET_UNTIL_SHOWN}
    return UsageRow.model_validate({**sums, **derived})


def _ratio(part: float, whole: int) -> float | None:
    return round(part / int(whole), 6) if whole else None
