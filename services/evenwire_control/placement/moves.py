"""The steps of a move that follow its start: a disk's copy, and the old guest's parting.

A guest's disk is in use on one host at a time. The old host stops the guest before it sends the
disk. The new host hears of the guest only once the copy is whole. If the move is called off after
that, the old host starts the guest again only once the new one has confirmed that it has none.
"""

import logging
from contextlib import suppress
from datetime import timedelta

from sqlalchemy import ColumnElement, exists, select
from sqlalchemy.orm import aliased

from evenwire_control.core import clock
from evenwire_control.core.errors import ControlError
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Scope
from evenwire_control.fleet import generations, offers
from evenwire_control.fleet.models import Host
from evenwire_control.fleet.protocol import GUEST_FAULTS
from evenwire_control.images import disk_copies
from evenwire_control.images.models import DiskCopy
from evenwire_control.placement import instances, replicas
from evenwire_control.placement.models import Duty, Instance, Replica
from evenwire_control.services.models import ServiceKey

log = logging.getLogger(__name__)

SHORTEST_PARTING = timedelta(seconds=10)
"""Gateways fetch the new routes within this time, and tell their readers to move."""
UNWATCHED_PARTING = timedelta(seconds=30)
"""For a host that does not say whether a schedule is running."""
LONGEST_PARTING = timedelta(minutes=10)

_PARTING = select(Replica.instance_id).filter_by(duty=Duty.PARTING)
_COPIES = select(DiskCopy)


def begin_copy(scope: Scope, serving: Replica, target: Replica) -> None:
    scope.db.flush()
    disk_copies.begin(scope, serving.instance, serving.host_id, target.host_id)
    generations.tell_guests(scope, serving.instance)


def target_of(instance: Instance, copy: DiskCopy) -> Replica | None:
    """Return the replica that is to get the copy, or None if the move has been called off."""
    return next((each for each in instance.held if each.host_id == copy.to_host_id), None)


def call_off(scope: Scope, instance: Instance, copy: DiskCopy, why: str | None = None) -> bool:
    """Give up a copy. Return whether the guest is free to run on its old host again."""
    if target := target_of(instance, copy):
        replicas.retire(scope, target)
    if why and (serving := instance.on_duty(Duty.SERVING)):
        generations.lock_host(scope, serving.host_id)
        serving.stuck = why
    if _may_run_there(instance, copy):
        return False
    generations.tell_guests(scope, instance)
    disk_copies.end(scope, instance.id)
    # The old host runs a disk that it has begun to send only once this count has risen.
    instance.reboots += 1
    return True


def complete(scope: Scope, serving: Replica, successor: Replica) -> None:
    """Put the new guest on the routes and take the old one off them, in one step."""
    instance = serving.instance
    replicas.assign(scope, successor, Duty.SERVING)
    if disk_copies.of(scope, instance.id):
        replicas.retire(scope, serving)
        generations.tell_guests(scope, instance)
        disk_copies.end(scope, instance.id)
    elif replicas.twin(serving) and _gateways_move_readers(scope, instance):
        replicas.part(scope, serving)
    else:
        replicas.step_down(scope, serving)
    offers.note_disks(scope, successor.host_id)


def catch_up(plane: ControlPlane) -> None:
    with plane.read() as scope:
        parted = scope.db.scalars(_PARTING).all()
        parted = parted and scope.db.scalars(_PARTING.where(_has_parted())).all()
        copies = scope.db.scalars(_COPIES).all()
        copied = [copy.instance_id for copy in copies if _is_due(scope, copy)]
    for instance_id in {*parted, *copied}:
        # A ControlError here means that the instance has been deleted meanwhile.
        with suppress(ControlError), plane.write() as scope:
            instance = instances.lock(scope, instance_id)
            generations.lock_placement(scope)
            own = select(Replica).filter_by(instance_id=instance_id)
            replicas.retire(scope, *scope.db.scalars(own.where(_has_parted())).all())
            if (copy := disk_copies.of(scope, instance_id)) and _is_due(scope, copy):
                _advance(scope, instance, copy)


def _gateways_move_readers(scope: Scope, instance: Instance) -> bool:
    has_gateway = scope.config.gateway_url or scope.config.gateway_endpoint
    routed = has_gateway and scope.db.get(ServiceKey, instance.service_id)
    # A replica set is one guest, so the old set ends when the new one serves.
    return bool(routed) and not instance.median_timing


def _has_parted() -> ColumnElement[bool]:
    now, sibling = clock.now(), aliased(Replica)
    told = Replica.host.has(Host.generation_in_force >= Replica.generation)
    idle = told & Replica.busy.is_(False) & (Replica.parting_since <= now - SHORTEST_PARTING)
    unwatched = Replica.busy.is_(None) & (Replica.parting_since <= now - UNWATCHED_PARTING)
    name_awaited = exists().where(
        sibling.service_id == Replica.service_id, sibling.duty == Duty.SERVING, sibling.awaits_name
    )
    given_up = Replica.parting_since <= now - LONGEST_PARTING
    given_up |= Replica.host.has(Host.lost_at.is_not(None))
    return (Replica.duty == Duty.PARTING) & (((idle | unwatched) & ~name_awaited) | given_up)


def _may_run_there(instance: Instance, copy: DiskCopy) -> bool:
    return copy.sent and any(each.host_id == copy.to_host_id for each in instance.placed)


def _is_due(scope: Scope, copy: DiskCopy) -> bool:
    instance = scope.db.get(Instance, copy.instance_id)
    if instance is None:
        return False
    if (target := target_of(instance, copy)) is None:
        return not _may_run_there(instance, copy)
    return bool(_objection(scope, copy, target)) or (copy.sent and target.duty != Duty.NEXT)


def _advance(scope: Scope, instance: Instance, copy: DiskCopy) -> None:
    target = target_of(instance, copy)
    if target is None:
        call_off(scope, instance, copy)
    elif why := _objection(scope, copy, target):
        log.warning("Instance %s: %s", instance.id, why)
        call_off(scope, instance, copy, why)
    else:
        replicas.assign(scope, target, Duty.NEXT)


def _objection(scope: Scope, copy: DiskCopy, target: Replica) -> str | None:
    """The guest is down while its disk is copied, so a move that cannot end is not left to wait."""
    if not scope.db.get_one(Host, copy.from_host_id).cordoned:
        return "The copy of its disk was called off, because its host was uncordoned."
    if target.duty != Duty.NEXT:
        lost = f"The copy of its disk was called off, because {target.host.name} was lost."
        return lost if target.host.lost_at else None
    told = target.host.generation_in_force >= target.generation
    if told and (target.service_error or target.guest_state in GUEST_FAULTS):
        cause = target.service_error or target.error
        return f"It fails on {target.host.name}, so the move was called off. {cause}"
    return None
