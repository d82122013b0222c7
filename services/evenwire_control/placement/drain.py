"""Draining a host. Each move starts here; `moves`, `relief` and `repointing` carry it on."""

from sqlalchemy import delete, select, update

from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope, locked
from evenwire_control.defences import replica_sets
from evenwire_control.fleet import generations, hosts
from evenwire_control.fleet.models import Host
from evenwire_control.fleet.protocol import DISK_COPIES
from evenwire_control.images import disk_copies
from evenwire_control.placement import (
    choice,
    fitness,
    moves,
    naming,
    pairs,
    relief,
    replicas,
)
from evenwire_control.placement.drain_report import Drain, Move, disk_of, is_usable, progress
from evenwire_control.placement.models import GONE, RUNNING, Departure, Duty, Instance, Replica
from evenwire_control.placement.specs import DrainSpec
from evenwire_control.services.models import Service


def cordon(scope: Scope, host_id: str, cordoned: bool) -> Host:
    """Close a host to new instances, or open it. Closing it forgets any earlier drain."""
    generations.lock_placement(scope)
    if not scope.get(Host, host_id, lock=True).cordoned and cordoned:
        scope.db.execute(delete(Departure).filter_by(host_id=host_id))
        scope.db.execute(update(Replica).filter_by(host_id=host_id).values(stuck=None))
    return hosts.cordon(scope, host_id, cordoned)


def start(scope: Scope, host_id: str, spec: DrainSpec) -> Drain:
    """Cordon a host, and start every move that is possible now."""
    here = select(Instance.service_id).where(Instance.placed.any(host_id=host_id))
    query = locked(select(Service).where(Service.id.in_(here)).order_by(Service.id))
    services = scope.db.scalars(query).all()
    cordon(scope, host_id, True)
    moved = {}
    for service in services:
        here_now = select(Replica).filter_by(service_id=service.id, host_id=host_id)
        for replica in scope.db.scalars(here_now.where(Replica.duty.not_in(GONE))).all():
            departure = _departure(scope, service, replica)
            if move := vacate(scope, service, replica, spec, may_wait=True):
                moved[move.instance_id] = move
            departure.stuck = replica.stuck
    scope.db.flush()
    drain = progress(scope, host_id)
    drain.moves = [*moved.values(), *(m for m in drain.moves if m.instance_id not in moved)]
    return drain


def preview(scope: Scope, host_id: str, spec: DrainSpec) -> Drain:
    """Say what `start` would do, by doing it and taking it back. Each instance is in one list."""
    with scope.db.begin_nested() as trial:
        drain = start(scope, host_id, spec)
        trial.rollback()
    scope.db.topics.clear()
    scope.db.stamps.clear()
    now, destinations = progress(scope, host_id), {m.instance_id: m.to_host for m in drain.departed}
    drain.moves = [move for move in drain.moves if move.state != "failed"]
    for move in drain.moves:
        move.state, move.to_host = "planned", move.to_host or destinations.get(move.instance_id)
    listed = {m.instance_id for m in drain.moves} | {m.instance_id for m in now.departed}
    # A replica that leaves an absent host with no successor is gone at once, and so is no move.
    drain.moves += [
        Move(instance_id=instance_id, to_host=to_host, state="planned")
        for instance_id, to_host in destinations.items()
        if instance_id not in listed
    ]
    drain.done, drain.departed = now.done, []
    return drain


def _departure(scope: Scope, service: Service, replica: Replica) -> Departure:
    key = {"host_id": replica.host_id, "instance_id": replica.instance_id}
    departure = scope.db.get(Departure, key) or scope.add(
        Departure(**key, service_id=service.id, number=replica.number, stranded_keys=0)
    )
    departure.awaits_relief = False
    if replica.duty == Duty.SERVING and not replica.server_id:
        departure.stranded_keys = naming.stranded_keys(scope, service, replica)
    return departure


def vacate(
    scope: Scope, service: Service, replica: Replica, spec: DrainSpec, *, may_wait: bool = False
) -> Move | None:
    """Start one replica's move. Return it if that was all that it took.

    With `may_wait`, an instance that no host can take leaves anyway, if another relieves it.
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
        if may_wait and relief.seek(scope, serving):
            return
        # No other host can take this replica, so it stays. Its host may be down, though, so another
        # of the replicas takes over serving.
        others = (each for each in serving.instance.held if each.duty not in RUNNING)
        if heir := next((each for each in others if is_usable(scope, each)), None):
            replicas.assign(scope, heir, Duty.NEXT)
        raise
    serving.stuck = None


def _is_under_way(scope: Scope, serving: Replica, spec: DrainSpec) -> bool:
    """Tell whether an earlier move can go on, and give up one that cannot."""
    instance = serving.instance
    if copy := disk_copies.of(scope, instance.id):
        target = moves.target_of(instance, copy)
        if target and is_usable(scope, target) and (copy.sent or not spec.discard_disks):
            return True
        if not moves.call_off(scope, instance, copy):
            raise ControlError(
                Code.CONFLICT,
                f"{scope.db.get_one(Host, copy.to_host_id).name} was given a copy of its disk, "
                "and must confirm that it runs none. Drain again once it has or, if that host is "
                "dead, delete it.",
            )
    elif successor := instance.on_duty(Duty.NEXT):
        if is_usable(scope, successor):
            return True
        replicas.step_down(scope, successor)
    return False


def _check_disk(scope: Scope, serving: Replica) -> bool:
    """Tell whether a guest has a disk to copy, and refuse if it has one that cannot be copied."""
    disk = disk_of(scope, serving)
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


def _resume(scope: Scope, service: Service, instance: Instance) -> None:
    """Find a new end for a move whose host is itself being drained, or is lost."""
    serving = instance.on_duty(Duty.SERVING)
    assert serving is not None
    # Only a drain of the host that holds a disk may discard it, since only that one names it.
    _move(scope, service, serving, DrainSpec(force=True))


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
