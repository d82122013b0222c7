"""Draining a host. Each move starts here; `moves` and `repointing` carry it on."""

from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import joinedload

from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.fields import Open
from evenwire_control.core.scope import Scope, locked
from evenwire_control.defences import replica_sets
from evenwire_control.fleet import generations
from evenwire_control.fleet.models import Host, is_unreachable
from evenwire_control.fleet.protocol import DISK_COPIES, GUEST_FAULTS
from evenwire_control.images import disk_copies
from evenwire_control.placement import choice, fitness, instances, moves, naming, pairs, replicas
from evenwire_control.placement.models import (
    GONE,
    READINESS,
    READY,
    RUNNING,
    Duty,
    Instance,
    Replica,
)
from evenwire_control.placement.specs import DrainSpec
from evenwire_control.services.models import Service


class Move(Open):
    instance_id: str
    to_host: str | None
    """The host's name. Null once only the old guest's end is awaited."""
    state: Literal["planned", "copying", "starting", "repointing", "leaving", "moved", "failed"]
    error: str | None = None
    """Why it failed or, while `repointing`, why the hook must be tried again."""


class Stuck(Open):
    instance_id: str
    reason: str


class Disk(Open):
    """A guest's disk on the host. If it is neither copied nor discarded, its guest is stuck."""

    instance_id: str
    tenant_id: str
    disk_mb: int | None
    """Null if the host has not said whether the guest has one."""
    discarded: bool
    """Its guest is moving without it or, in a dry run, would."""
    copied: bool = False
    """Its guest is stopped while it is copied to the new host or, in a dry run, would be."""


class Drain(Open):
    done: bool
    """Nothing is left on the host, so it can be deleted or switched off."""
    moves: list[Move]
    stuck: list[Stuck]
    disks: list[Disk]


def start(scope: Scope, host_id: str, spec: DrainSpec) -> Drain:
    """Cordon a host, and start every move that is possible now."""
    here = select(Instance.service_id).where(Instance.placed.any(host_id=host_id))
    query = locked(select(Service).where(Service.id.in_(here)).order_by(Service.id))
    services = scope.db.scalars(query).all()
    generations.lock_placement(scope)
    scope.get(Host, host_id, lock=True).cordoned = True
    moved = []
    for service in services:
        here_now = select(Replica).filter_by(service_id=service.id, host_id=host_id)
        for replica in scope.db.scalars(here_now.where(Replica.duty.not_in(GONE))).all():
            if move := vacate(scope, service, replica, spec, may_wait=True):
                moved.append(move)
    scope.db.flush()
    drain = progress(scope, host_id)
    return drain.model_copy(update={"moves": moved + drain.moves})


def preview(scope: Scope, host_id: str, spec: DrainSpec) -> Drain:
    """Say what `start` would do, by doing it and taking it back."""
    with scope.db.begin_nested() as trial:
        drain = start(scope, host_id, spec)
        trial.rollback()
    scope.db.topics.clear()
    scope.db.stamps.clear()
    for move in drain.moves:
        move.state = "planned"
    return drain.model_copy(update={"done": progress(scope, host_id).done})


def progress(scope: Scope, host_id: str) -> Drain:
    scope.get(Host, host_id)
    listening = scope.exists(select(Host.id).filter_by(id=host_id).where(fitness.is_present()))
    # One statement, so that both ends of a move are seen at one moment.
    query = select(Instance).where(Instance.placed.any(host_id=host_id)).order_by(Instance.id)
    query = query.options(joinedload(Instance.placed).joinedload(Replica.host))
    moving, stuck, disks = [], [], []
    for instance in scope.db.scalars(query.execution_options(populate_existing=True)).unique():
        replica = next(each for each in instance.placed if each.host_id == host_id)
        if replica.duty in GONE:
            if listening:
                moving.append(Move(instance_id=instance.id, to_host=None, state="leaving"))
            continue
        if disk := _disk_of(scope, replica):
            disks.append(disk)
        reason = replica.stuck or "The host has not been drained."
        if move := _move_from(scope, replica):
            moving.append(move)
            if move.state == "failed":
                reason = f"It fails on {move.to_host}. {move.error}"
            elif replica.stuck is None:
                continue
        stuck.append(Stuck(instance_id=instance.id, reason=reason))
    return Drain(done=not moving and not stuck, moves=moving, stuck=stuck, disks=disks)


def vacate(
    scope: Scope, service: Service, replica: Replica, spec: DrainSpec, *, may_wait: bool = False
) -> Move | None:
    """Start one replica's move. Return it if that was all that it took.

    With `may_wait`, an instance that no host can take leaves anyway, if another serves meanwhile.
    """
    instance = replica.instance
    move = _move(scope, service, replica, spec, may_wait=may_wait)
    replica_sets.follow_placement(scope, instance)
    return move


def _move(
    scope: Scope, service: Service, replica: Replica, spec: DrainSpec, *, may_wait: bool = False
) -> Move | None:
    instance = replica.instance
    try:
        if replica.server_id:
            advice = f"OpenStack runs it. Migrate or evacuate server {replica.server_id} there."
            raise ControlError(Code.CONFLICT, advice)
        if replica.duty == Duty.SERVING:
            _move_serving(scope, service, replica, spec, may_wait=may_wait)
            return None
        if (copy := disk_copies.of(scope, instance.id)) and copy.to_host_id == replica.host_id:
            why = f"The copy of its disk was called off, because {replica.host.name} was drained."
            moves.call_off(scope, instance, copy, why)
            return None
        if replica.duty == Duty.NEXT:
            replicas.step_down(scope, replica)
            _resume(scope, service, instance)
        if replica.duty in GONE:
            return None
        host = _hold_elsewhere(scope, service, replica).host
        move = Move(instance_id=replica.instance_id, to_host=host.name, state="moved")
        replicas.retire(scope, replica)
        return move
    except ControlError as refusal:
        replica.stuck = refusal.detail
        return None


def _move_serving(
    scope: Scope, service: Service, serving: Replica, spec: DrainSpec, *, may_wait: bool
) -> None:
    if _is_under_way(scope, serving, spec):
        return
    copies = not spec.discard_disks and _check_disk(scope, serving)
    if not spec.force:
        naming.check_clients_follow(scope, service, serving)
    if copies:
        moves.begin_copy(scope, serving, _hold_elsewhere(scope, service, serving, brings_disk=True))
        serving.stuck = None
        return
    try:
        replicas.assign(scope, _hold_elsewhere(scope, service, serving), Duty.NEXT)
    except ControlError:
        if may_wait and _can_be_spared(scope, serving):
            _leave_unreplaced(scope, serving)
            return
        # No other host can take this replica, so it stays. Its host may be down, though, so another
        # of the replicas takes over serving.
        others = (each for each in serving.instance.held if each.duty not in RUNNING)
        if heir := next((each for each in others if _is_usable(scope, each)), None):
            replicas.assign(scope, heir, Duty.NEXT)
        raise
    serving.stuck = None


def _is_under_way(scope: Scope, serving: Replica, spec: DrainSpec) -> bool:
    """Tell whether an earlier move can go on, and give up one that cannot."""
    instance = serving.instance
    if copy := disk_copies.of(scope, instance.id):
        target = moves.target_of(instance, copy)
        if target and _is_usable(scope, target) and (copy.sent or not spec.discard_disks):
            return True
        if not moves.call_off(scope, instance, copy):
            raise ControlError(
                Code.CONFLICT,
                f"{scope.db.get_one(Host, copy.to_host_id).name} was given a copy of its disk, "
                "and must confirm that it runs none. Drain again once it has or, if that host is "
                "dead, delete it.",
            )
    elif successor := instance.on_duty(Duty.NEXT):
        if _is_usable(scope, successor):
            return True
        replicas.step_down(scope, successor)
    return False


def _check_disk(scope: Scope, serving: Replica) -> bool:
    """Tell whether a guest has a disk to copy, and refuse if it has one that cannot be copied."""
    disk = _disk_of(scope, serving)
    if disk is None:
        return False
    has = f"has a disk of {disk.disk_mb:,} MB" if disk.disk_mb else "may have a disk"
    if not disk.disk_mb or DISK_COPIES not in serving.host.facts.get("capabilities", []):
        advice = "its host cannot copy. Upgrade the host, or save what the disk holds and"
    elif serving.host.unreachable:
        advice = "only its silent host has. Wait for the host to return or, to lose the disk,"
    else:
        return True
    raise ControlError(Code.CONFLICT, f"Its guest {has}, which {advice} drain with discard_disks.")


def _can_be_spared(scope: Scope, serving: Replica) -> bool:
    instance = serving.instance
    others = generations.serving(instance.service_id).where(Replica.id != serving.id)
    ready = others.where(READINESS == READY, ~Host.cordoned, ~is_unreachable())
    return instance.replicas == 1 and instance.disk_mb == 0 and scope.exists(ready)


def _leave_unreplaced(scope: Scope, serving: Replica) -> None:
    """The service runs one instance short, until `recovery` finds room for it."""
    if serving.instance.is_site:
        instances.dissolve(scope, serving.instance, gently=True)
    else:
        replicas.point_name_at_others(scope, serving.service_id, serving.host_id)
        replicas.part(scope, serving)


def _resume(scope: Scope, service: Service, instance: Instance) -> None:
    """Find a new end for a move whose host is itself being drained, or is lost."""
    serving = instance.on_duty(Duty.SERVING)
    assert serving is not None
    # Only a drain of the host that holds a disk may discard it, since only that one names it.
    _move(scope, service, serving, DrainSpec(force=True))


def _disk_of(scope: Scope, replica: Replica) -> Disk | None:
    instance = replica.instance
    if replica.duty != Duty.SERVING or instance.disk_mb == 0:
        return None
    copy = disk_copies.of(scope, instance.id)
    return Disk(
        instance_id=instance.id,
        tenant_id=instance.tenant_id,
        disk_mb=instance.disk_mb,
        discarded=copy is None and instance.on_duty(Duty.NEXT) is not None,
        copied=bool(copy and moves.target_of(instance, copy)),
    )


def _hold_elsewhere(
    scope: Scope, service: Service, replica: Replica, *, brings_disk: bool = False
) -> Replica:
    instance = replica.instance
    load = fitness.load_of(scope, instance, service)
    demand = fitness.Demand(instance, load, brings_disk=brings_disk)
    host_id = choice.replace(scope, demand, replica.number)
    new = replicas.hold(scope, instance, replica.number, host_id)
    pairs.record(scope, instance)
    return new


def _is_usable(scope: Scope, replica: Replica) -> bool:
    host = select(Host.id).filter_by(id=replica.host_id, cordoned=False)
    return scope.exists(host.where(fitness.is_present()))


def _move_from(scope: Scope, replica: Replica) -> Move | None:
    instance = replica.instance
    if replica.duty != Duty.SERVING or replica.server_id:
        return None
    if successor := instance.on_duty(Duty.NEXT):
        return _move_to(scope, successor)
    copy = disk_copies.of(scope, instance.id) if instance.disk_mb else None
    if copy is None or (target := moves.target_of(instance, copy)) is None:
        return None
    move = Move(instance_id=instance.id, to_host=target.host.name, state="copying")
    if copy.sent:
        return move
    if replica.host.unreachable:
        move.state, move.error = "failed", "Its own host went silent while it sent the disk."
    elif replica.guest_state == "failed" and replica.host.generation_lag == 0:
        move.state = "failed"
        move.error = f"{replica.error} Its own host keeps trying. To give up, uncordon that host."
    return move


def _move_to(scope: Scope, successor: Replica) -> Move:
    instance = successor.instance
    move = Move(instance_id=instance.id, to_host=successor.host.name, state="starting")
    if not _is_usable(scope, successor):
        move.state, move.error = "failed", "That host is offline or cordoned. Drain again."
    elif successor.service_error or successor.guest_state in GUEST_FAULTS:
        move.state, move.error = "failed", successor.service_error or successor.error
    elif successor.service_in_force and successor.guest_state == instance.power:
        move.state, move.error = "repointing", instance.hook_error
    return move
