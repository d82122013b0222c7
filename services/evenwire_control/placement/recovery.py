"""Keeps services up: counts silent hosts as lost, and places what they held or what lacks room.

A guest with a disk is never replaced. `repair` mends replica sets, and Nova its own servers.
"""

import logging
from contextlib import suppress

from sqlalchemy import bindparam, select

from evenwire_control.core import clock
from evenwire_control.core.errors import ControlError
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Scope
from evenwire_control.fleet import generations, sight
from evenwire_control.fleet.models import Host
from evenwire_control.placement import (
    drain,
    fitness,
    instances,
    relief,
    relocation,
    replicas,
    sites,
)
from evenwire_control.placement.models import GONE, RUNNING, Instance, Replica
from evenwire_control.placement.specs import DrainSpec
from evenwire_control.services.models import Service
from evenwire_control.tenants.models import Tenant

log = logging.getLogger(__name__)

_SHORT_SERVICES_PER_SWEEP = 64

_REPLACEABLE = (
    (Instance.disk_mb == 0) & ~Instance.median_timing & (Instance.managed_by != fitness.OPENSTACK)
)
_STRANDED = (
    select(Replica)
    .join(Replica.instance)
    .join(Replica.host)
    .where(Host.lost_at.is_not(None), Replica.duty.not_in(GONE), _REPLACEABLE)
)
# These are the instances that a drain took off their host when no other had room.
_WAITING = select(Instance).where(
    Instance.deleted_at.is_(None), ~Instance.placed.any(Replica.duty.not_in(GONE))
)
_DUE = select(Service.id).where(Service.place_after <= bindparam("now"))
_WITH_STRANDED = _DUE.where(Service.id.in_(_STRANDED.with_only_columns(Replica.service_id)))
_RELIEVING = _DUE.where(Service.id.in_(relief.AWAITING.with_only_columns(Replica.service_id)))
_SHORT = (
    _DUE.where(sites.is_short() | Service.id.in_(_WAITING.with_only_columns(Instance.service_id)))
    .order_by(Service.place_after)
    .limit(_SHORT_SERVICES_PER_SWEEP)
)


def catch_up(plane: ControlPlane) -> None:
    with plane.read() as scope:
        silent = sight.silent_hosts(scope)
        held = bool(silent) and sight.many_are_silent(scope)
        if silent and not sight.has_watched(scope):
            silent = []
    if held:
        log.warning("Many hosts are silent at once, so nothing is moved. Drain any that are dead.")
        with plane.write() as scope:
            sight.watch_afresh(scope)
        return
    for host_id in silent:
        with suppress(ControlError), plane.write() as scope:
            _count_as_lost(scope, host_id)
    with plane.read() as scope:
        now = {"now": clock.now()}
        failing = _DUE.where(
            Service.id.in_(relocation.overdue().with_only_columns(Replica.service_id))
        )
        found = [
            service_id
            for query in (_WITH_STRANDED, _RELIEVING, failing, _SHORT)
            for service_id in scope.db.scalars(query, now)
        ]
    for service_id in dict.fromkeys(found):
        # A ControlError here means that the service has been deleted meanwhile.
        with suppress(ControlError), plane.write() as scope:
            _mend(scope, service_id)


def _count_as_lost(scope: Scope, host_id: str) -> None:
    generations.lock_placement(scope)
    host = scope.get(Host, host_id, lock=True)
    if host.lost_at or not host.unreachable:
        return
    log.warning("Host %s is lost. Guests with no disk are replaced.", host.name)
    host.lost_at = clock.now()
    # A new generation makes a host that returns report, which is what puts it back on the routes.
    generations.advance(scope, host_id)
    generations.tell_gateways(scope)
    here = select(Replica.service_id).where(Replica.host_id == host_id, Replica.duty.in_(RUNNING))
    for service_id in scope.db.scalars(here).all():
        replicas.point_name_at_others(scope, service_id, host_id)
        scope.db.notify(generations.rollout_topic(service_id))


def _mend(scope: Scope, service_id: str) -> None:
    scope.get(Tenant, scope.get(Service, service_id).tenant_id, lock=True)
    service = scope.get(Service, service_id, lock=True)
    generations.lock_placement(scope)
    sites.try_later(scope, service)
    for replica in scope.db.scalars(_STRANDED.where(Replica.service_id == service_id)).all():
        generations.lock_host(scope, replica.host_id)
        if replica.host.lost_at and replica in replica.instance.held:
            drain.vacate(scope, service, replica, DrainSpec())
    relief.mend(scope, service)
    for instance in scope.db.scalars(_WAITING.filter_by(service_id=service_id)).all():
        with suppress(ControlError):
            instances.place(scope, service, instance)
    relocation.mend(scope, service)
    if sites.release_of(scope, service):
        sites.ensure(scope, service)
