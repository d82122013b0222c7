"""A tenant's daily budget of blurred time, shared out among its instances.

Hosts enforce the shares, even when cut off. An instance's share is what it has spent today plus an
equal part of what the tenant has left, so a new instance brings no new time with it. The placement
lock guards every share.
"""

from collections import Counter
from datetime import datetime, timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import selectinload

from evenwire_control.billing.models import UsageEntry
from evenwire_control.core import clock
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Scope, locked
from evenwire_control.fleet import generations
from evenwire_control.placement.models import RUNNING, Instance
from evenwire_control.services.models import Service
from evenwire_control.tenants.models import Tenant


def admit(scope: Scope, instance: Instance) -> None:
    """Give a new instance its share."""
    spent = _spent(scope, instance.tenant_id, clock.day_of(instance.created_at))
    instance.blurred_before_ms = spent[instance.service_id]
    share_out(scope, instance.tenant_id)


def share_out(scope: Scope, tenant_id: str) -> None:
    """Divide the budget again, unless the shares still add up to it."""
    generations.lock_placement(scope)
    today = clock.day_of(clock.now())
    live = select(Instance).filter_by(tenant_id=tenant_id, time_blurring=True, deleted_at=None)
    instances = scope.db.scalars(live.options(selectinload(Instance.placed))).all()
    if not instances:
        return
    spent = _spent(scope, tenant_id, today)
    budget = 1000 * scope.db.get_one(Tenant, tenant_id).quotas.blur_seconds_per_day
    left = max(0, budget - spent.total())
    own = {each: _own_part(each, spent, today) for each in instances}
    promised = sum(max(0, (each.blur_ms_per_day or 0) - own[each]) for each in instances)
    current = all(each.blur_day == today for each in instances)
    if current and left and 0 <= left - promised < len(instances):
        return
    shares = {each: own[each] + left // len(instances) if left else 0 for each in instances}
    _grant(scope, shares, today)


def catch_up(plane: ControlPlane) -> None:
    """Review the shares of each tenant that has spent, deleted an instance, or begun a day."""
    stale = Instance.blur_day < clock.day_of(clock.now())
    with plane.read() as scope:
        unreviewed = scope.db.scalars(select(Service.id).filter_by(blur_unreviewed=True)).all()
        overdue = select(Instance.tenant_id).where(stale, Instance.deleted_at.is_(None))
        tenant_ids = scope.db.scalars(overdue.distinct()).all()
    for service_id in unreviewed:
        with plane.write() as scope:
            service = scope.db.scalars(locked(select(Service).filter_by(id=service_id))).one()
            service.blur_unreviewed = False
            share_out(scope, service.tenant_id)
    for tenant_id in tenant_ids:
        with plane.write() as scope:
            share_out(scope, tenant_id)


def _spent(scope: Scope, tenant_id: str, day: datetime) -> Counter[str]:
    """Return the milliseconds booked for a day, by service. Deleted services count."""
    query = (
        select(UsageEntry.service_id, func.sum(UsageEntry.blurred_ms))
        .where(UsageEntry.tenant_id == tenant_id, UsageEntry.booked_hour >= day)
        .where(UsageEntry.hour >= day, UsageEntry.hour < day + timedelta(days=1))
        .group_by(UsageEntry.service_id)
    )
    return Counter({service_id: int(total) for service_id, total in scope.db.execute(query)})


def _own_part(instance: Instance, spent: Counter[str], today: datetime) -> int:
    inherited = instance.blurred_before_ms if instance.created_at >= today else 0
    return spent[instance.service_id] - inherited


def _grant(scope: Scope, shares: dict[Instance, int], day: datetime) -> None:
    changed = (each for each, share in shares.items() if share != each.blur_ms_per_day)
    told = {
        replica.host_id for each in changed for replica in each.placed if replica.duty in RUNNING
    }
    # Hosts are locked before instances, which is the order that every transaction keeps.
    for host_id in told:
        generations.advance(scope, host_id)
    for instance, share in shares.items():
        instance.blur_ms_per_day, instance.blur_day = share, day
