"""Hosts' usage reports, booked exactly once."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import select

from evenwire_control.billing import charges, grouping, hold_back, months
from evenwire_control.billing.models import Reading, Residence, UsageEntry
from evenwire_control.content.models import ScheduleSet
from evenwire_control.core import clock
from evenwire_control.core.scope import Scope, locked
from evenwire_control.fleet.models import Host
from evenwire_control.fleet.protocol import (
    Counters,
    DefenceEvents,
    DefenceTime,
    UsageReceipt,
    UsageRecord,
    UsageReport,
)
from evenwire_control.services.models import Service

_OF_DEFENCES = (*DefenceEvents.model_fields, *DefenceTime.model_fields)


def take_report(scope: Scope, host_id: str, report: UsageReport) -> UsageReceipt:
    open_from = months.first_open_hour(scope)
    this_hour = clock.hour_of(clock.now())
    services = _lock_services(scope, host_id)
    host = scope.get(Host, host_id, lock=True)
    known = [record for record in report.records if record.service_id in services]
    for record in known:
        rise = _read_meter(scope, host_id, record)
        service = services[record.service_id]
        _book(scope, service, grouping.booking(record.hour, open_from), rise)
        charges.book_counted(scope, service.tenant_id, record, rise, open_from)
    if report.complete_before is not None:
        _complete(scope, host, min(report.complete_before, this_hour), [*services], known)
    unknown = {record.service_id for record in report.records} - services.keys()
    return UsageReceipt(accepted=len(known), unknown_services=sorted(unknown))


def _lock_services(scope: Scope, host_id: str) -> dict[str, Service]:
    """Lock every service that the host has run, so that their reports are booked one at a time."""
    lived_here = Service.id.in_(select(Residence.service_id).filter_by(host_id=host_id))
    query = locked(select(Service).where(lived_here).order_by(Service.id))
    return {service.id: service for service in scope.db.scalars(query)}


def _read_meter(scope: Scope, host_id: str, record: UsageRecord) -> dict[str, int]:
    """Keep the highest value of each counter, and return by how much each rose."""
    key = {"host_id": host_id, **record.model_dump(exclude={"counters"})}
    reading = scope.db.get(Reading, key) or scope.add(Reading(**key, counters={}))
    before = reading.counters
    reading.counters = {name: max(value, before.get(name, 0)) for name, value in record.counters}
    return {name: value - before.get(name, 0) for name, value in reading.counters.items()}


def _book(scope: Scope, service: Service, when: dict[str, Any], rise: dict[str, int]) -> None:
    """The defences' counters have an entry of their own, which takes no part in holding back."""
    defences = {name: more for name, more in rise.items() if name in _OF_DEFENCES}
    traffic = {name: more for name, more in rise.items() if name not in defences}
    if any(defences.values()):
        _add(_open_entry(scope, service, when, of_traffic=False), defences)
        service.blur_unreviewed |= defences["blurred_ms"] > 0
    if any(traffic.values()):
        _book_traffic(scope, service, _open_entry(scope, service, when), traffic)


def _book_traffic(scope: Scope, service: Service, entry: UsageEntry, rise: dict[str, int]) -> None:
    _add(entry, rise)
    if service.schedule_set_id is not None and service.mode == "exchange":
        predicted = scope.db.get_one(ScheduleSet, service.schedule_set_id).predicted_overhead
        entry.predicted_exchanges += rise["exchanges"]
        entry.predicted_overhead_sum += rise["exchanges"] * predicted


def _add(entry: UsageEntry, rise: dict[str, int]) -> None:
    for name, more in rise.items():
        setattr(entry, name, getattr(entry, name) + more)


def _open_entry(
    scope: Scope, service: Service, when: dict[str, Any], *, of_traffic: bool = True
) -> UsageEntry:
    key = {"service_id": service.id, "of_traffic": of_traffic, "shown": not of_traffic, **when}
    return scope.db.scalar(select(UsageEntry).filter_by(**key)) or scope.add(
        UsageEntry(
            id=clock.new_id("use"),
            tenant_id=service.tenant_id,
            predicted_exchanges=0,
            predicted_overhead_sum=0.0,
            **key,
            **Counters().model_dump(),
        )
    )


def _complete(
    scope: Scope, host: Host, before: datetime, services: list[str], records: Sequence[UsageRecord]
) -> None:
    if before > host.usage_complete_before or any(record.hour < before for record in records):
        for service_id in services:
            hold_back.release(scope, service_id, before)
    host.usage_complete_before = max(before, host.usage_complete_before)
