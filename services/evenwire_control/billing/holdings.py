"""The meter for what tenants hold: instances, disks and stored files.

Once a minute it charges what each tenant holds now for the time since it last looked.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, Select, and_, case, func, select
from sqlalchemy.orm import aliased

from evenwire_control.billing import charges, items
from evenwire_control.billing.charges import Payer
from evenwire_control.billing.items import BILLION
from evenwire_control.billing.models import PriceList
from evenwire_control.core import clock, settings
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Scope, locked
from evenwire_control.fleet.models import Host, is_unreachable
from evenwire_control.placement.models import GONE, MILLICPUS, Duty, Instance, Replica
from evenwire_control.store.models import Account
from evenwire_control.tenants.models import Tenant

_MS = timedelta(milliseconds=1)
_MIB = 1 << 20
# After a long outage, this keeps each transaction short.
_MOST_AT_ONCE = timedelta(hours=6)


class Holding(NamedTuple):
    payer: Payer
    since: datetime
    amounts: Counter[str]
    """Billionths of an instance, a CPU or a GB, by item."""


def catch_up(plane: ControlPlane) -> None:
    until = clock.now().replace(second=0, microsecond=0)
    with plane.read() as scope:
        first = scope.db.scalar(behind(until).order_by(PriceList.metered_until).limit(1))
    if first is not None:
        with plane.write() as scope:
            meter(scope, min(until, first.metered_until + _MOST_AT_ONCE))


def behind(until: datetime) -> Select[PriceList]:
    """Select the price lists under which some time before `until` is not charged yet."""
    unfinished = PriceList.ends_at.is_(None) | (PriceList.metered_until < PriceList.ends_at)
    return select(PriceList).where(PriceList.metered_until < until, unfinished)


def meter(scope: Scope, until: datetime) -> None:
    open_from = datetime.fromisoformat(settings.read(scope.db, settings.Key.CLOSED_BEFORE))
    for price_list in scope.db.scalars(locked(behind(until).order_by(PriceList.id))).all():
        held = [*_guests(scope, _is_running()), *_stored(scope)]
        stop = min(until, price_list.ends_at or until)
        while (start := price_list.metered_until) < stop:
            hour = clock.hour_of(start)
            end = price_list.metered_until = min(stop, hour + clock.HOUR)
            charges.book(scope, price_list, hour, open_from, _owed(held, start, end))


def of_guests(count: int, millicpus: int, memory_mb: int) -> Counter[str]:
    return Counter(
        instance_hour=count * BILLION,
        cpu_hour=count * millicpus * BILLION // 1000,
        memory_gb_hour=count * memory_mb * _MIB,
    )


def of_service(scope: Scope, service_id: str) -> Counter[str]:
    """Return what a service will hold once each guest that should run does."""
    held = _guests(scope, Instance.power == "running", Instance.service_id == service_id)
    return sum((each.amounts for each in held), Counter[str]())


def _owed(held: list[Holding], start: datetime, end: datetime) -> dict[Payer, Counter[str]]:
    """Both ends are measured from the hour, so that its minutes add up to exactly one hour."""
    hour = clock.hour_of(start)
    owed: dict[Payer, Counter[str]] = defaultdict(Counter)
    for payer, since, amounts in held:
        first, last = (max(start, since) - hour) // _MS, (end - hour) // _MS
        for item, amount in amounts.items() if first < last else ():
            owed[payer][item] += items.held(item, amount, last) - items.held(item, amount, first)
    return {payer: quantities for payer, quantities in owed.items() if quantities.total()}


def _is_running() -> ColumnElement[bool]:
    """Pick the replicas whose own host is in contact, of instances that a host says are running."""
    serving = aliased(Replica)
    runs = Instance.id.in_(
        select(serving.instance_id).filter_by(duty=Duty.SERVING, guest_state="running")
    )
    return and_(runs, ~is_unreachable())


def _guests(
    scope: Scope, runs: ColumnElement[bool], *chosen: ColumnElement[bool]
) -> Iterator[Holding]:
    """A replica that is moving counts once. OpenStack bills its own servers."""
    owner = (Instance.tenant_id, Instance.service_id, Instance.created_at, Instance.disk_mb)
    sizes = (func.max(MILLICPUS), func.max(Replica.memory_mb), func.max(case((runs, 1), else_=0)))
    replicas = (
        select(*owner, *sizes)
        .select_from(Replica)
        .join(Replica.instance)
        .join(Host, Host.id == Replica.host_id)
        .where(Instance.deleted_at.is_(None), Instance.managed_by == "evenwire")
        .where(Replica.duty.not_in(GONE), *chosen)
        .group_by(Instance.id, Replica.number)
    )
    for tenant_id, service_id, since, disk_mb, millicpus, memory_mb, count in scope.db.execute(
        replicas
    ):
        amounts = of_guests(count, int(millicpus), memory_mb)
        amounts["disk_gb_month"] = (disk_mb or 0) * _MIB
        yield Holding(Payer(tenant_id, service_id), since, amounts)


def _stored(scope: Scope) -> Iterator[Holding]:
    accounts = select(Tenant.id, Tenant.created_at, Account.charged_bytes).join(Account)
    for tenant_id, since, size in scope.db.execute(accounts.where(Tenant.deleted_at.is_(None))):
        yield Holding(Payer(tenant_id, ""), since, Counter(storage_gb_month=size))
