"""Mends replica sets: rebuilds one that has lost members, and moves members off absent hosts.

Its queries start from the sets, so hosts that run none cost nothing. Pauses count in sweeps.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import ColumnElement, Select, select

from evenwire_control.core import clock
from evenwire_control.core.errors import ControlError
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Scope
from evenwire_control.defences import replica_sets
from evenwire_control.fleet import generations, sight, streams
from evenwire_control.fleet.models import Host
from evenwire_control.placement import drain, fitness, instances
from evenwire_control.placement.models import Duty, Instance, Replica, ReplicaSet
from evenwire_control.placement.specs import DrainSpec
from evenwire_control.services.models import Service

log = logging.getLogger(__name__)

_FIRST_BACKOFF = 2
_LONGEST_BACKOFF = 720
# After an outage of the control plane, every host looks absent until it has connected again.
_SWEEPS_BEFORE_MOVE = 6
# A replica that is lost again and again may have a slow host, or one with another image.
_LOSSES_BEFORE_MOVE = 3


def catch_up(plane: ControlPlane) -> None:
    with plane.read() as scope:
        # While no API process runs, every host looks absent, and none of them is to blame.
        if not streams.any_process_alive(scope):
            return
        may_move = not sight.many_are_silent(scope)
    if may_move:
        _mend_each(plane, _absence_changed, _note_absence)
        _mend_each(plane, _move_due, _move)
    _mend_each(plane, _rebuild_due, _rebuild)
    _mend_each(plane, _outdated, _supersede)


def _mend_each(
    plane: ControlPlane,
    due: Callable[[], ColumnElement[bool]],
    mend: Callable[[Scope, Instance, ReplicaSet], None],
) -> None:
    with plane.read() as scope:
        found = scope.db.scalars(select(ReplicaSet.id).where(due())).all()
    for instance_id in found:
        # A ControlError here means that the instance has been deleted meanwhile.
        with suppress(ControlError), plane.write() as scope:
            instance = instances.lock(scope, instance_id)
            generations.lock_placement(scope)
            # Check again under the lock, because a drain or another sweep may have mended it.
            if current := scope.db.scalar(
                select(ReplicaSet).filter_by(id=instance_id).where(due())
            ):
                mend(scope, instance, current)


def _held() -> Select[Replica]:
    """Select the replicas of whichever set the enclosing query is looking at."""
    held = select(Replica).join(Replica.host).join(Replica.instance).correlate(ReplicaSet)
    return held.where(Replica.instance_id == ReplicaSet.id, Replica.duty != Duty.LEAVING)


def _ingress() -> Select[Replica]:
    return _held().where(Replica.host_id == ReplicaSet.ingress_host_id)


def _any_absent() -> ColumnElement[bool]:
    return _held().where(~fitness.is_present()).exists()


def _absence_changed() -> ColumnElement[bool]:
    noted = ReplicaSet.move_after.is_not(None)
    return (_any_absent() & ~noted) | (noted & ~_any_absent())


def _move_due() -> ColumnElement[bool]:
    return ReplicaSet.move_after <= clock.now()


def _rebuild_due() -> ColumnElement[bool]:
    degraded = _ingress().where(
        Replica.serving_serial == ReplicaSet.serial,
        Replica.lost_members.is_not(None),
        Instance.power == "running",
    )
    return degraded.exists() & (ReplicaSet.rebuild_after <= clock.now()) & ~_any_absent()


def _outdated() -> ColumnElement[bool]:
    """The ingress has a new endpoint, or a serial from history that the database has lost."""
    moved = Host.replica_endpoint != ReplicaSet.endpoint
    return _ingress().where(moved | (Replica.serving_serial > ReplicaSet.serial)).exists()


def _note_absence(scope: Scope, instance: Instance, current: ReplicaSet) -> None:
    later = clock.now() + _sweeps(scope, _SWEEPS_BEFORE_MOVE)
    current.move_after = None if current.move_after else later


def _move(scope: Scope, instance: Instance, current: ReplicaSet) -> None:
    """Do as a drain would for each absent host. What cannot move now is tried again."""
    service = scope.db.get_one(Service, instance.service_id)
    hosts = select(Host.id).where(Host.id.in_([replica.host_id for replica in instance.held]))
    absent = {*scope.db.scalars(hosts.where(~fitness.is_present()))}
    serial = current.serial
    for replica in instance.held:
        if replica.host_id in absent and replica in instance.held:
            scope.get(Host, replica.host_id, lock=True)
            drain.vacate(scope, service, replica, DrainSpec())
    if current.serial != serial:
        log.warning("Instance %s: a host is absent, so a new set takes over.", instance.id)
    current.move_after = clock.now() + _sweeps(scope, _SWEEPS_BEFORE_MOVE)


def _rebuild(scope: Scope, instance: Instance, current: ReplicaSet) -> None:
    lost = _ingress_of(instance, current).lost_members or {}
    replica_sets.renew(scope, instance)
    for replica in instance.held:
        cause = lost.get(str(replica.number))
        if cause and replica.host_id == current.members[replica.number]:
            replica.losses += 1
            log.warning("Instance %s: its replica on %s %s.", instance.id, replica.host.name, cause)
            if replica.losses % _LOSSES_BEFORE_MOVE == 0:
                service = scope.db.get_one(Service, instance.service_id)
                drain.vacate(scope, service, replica, DrainSpec())
    now = clock.now()
    if now > current.rebuild_after + _sweeps(scope, _LONGEST_BACKOFF):
        current.rebuilds = 0
    pause = min(_FIRST_BACKOFF << current.rebuilds, _LONGEST_BACKOFF)
    current.rebuilds, current.rebuild_after = current.rebuilds + 1, now + _sweeps(scope, pause)


def _supersede(scope: Scope, instance: Instance, current: ReplicaSet) -> None:
    replica_sets.renew(scope, instance, after=_ingress_of(instance, current).serving_serial or 0)


def _ingress_of(instance: Instance, current: ReplicaSet) -> Replica:
    return next(each for each in instance.held if each.host_id == current.ingress_host_id)


def _sweeps(scope: Scope, count: int) -> timedelta:
    return timedelta(seconds=count * scope.config.sweep_s)
