"""Draining a host. Each move starts here; `repointing` completes those that clients must follow."""

from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import joinedload

from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.fields import Open
from evenwire_control.core.scope import Scope, locked
from evenwire_control.defences import replica_sets
from evenwire_control.fleet import generations
from evenwire_control.fleet.models import Host
from evenwire_control.fleet.protocol import GUEST_FAULTS
from evenwire_control.placement import choice, fitness, naming, pairs, replicas
from evenwire_control.placement.models import RUNNING, Duty, Instance, Replica
from evenwire_control.placement.specs import DrainSpec
from evenwire_control.services.models import Service


class Move(Open):
    instance_id: str
    to_host: str | None
    """The host's name. Null once only the old guest's end is awaited."""
    state: Literal["planned", "starting", "repointing", "leaving", "moved", "failed"]
    error: str | None = None
    """Why it failed or, while `repointing`, why the hook must be tried again."""


class Stuck(Open):
    instance_id: str
    reason: str


class Disk(Open):
    """A guest's disk on the host. A disk does not move, so moving its guest deletes it."""

    instance_id: str
    tenant_id: str
    disk_mb: int | None
    """Null if the host has not said whether the guest has one."""
    discarded: bool
    """Its guest is moving or, in a dry run, would move. Otherwise the guest is stuck."""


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
        instance = generations.live_instance(scope, service.id)
        for replica in instance.held if instance else ():
            if replica.host_id == host_id and (move := vacate(scope, service, replica, spec)):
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
    for move in drain.moves:
        move.state = "planned"
    return drain.model_copy(update={"done": progress(scope, host_id).done})


def progress(scope: Scope, host_id: str) -> Drain:
    scope.get(Host, host_id)
    listening = scope.exists(select(Host.id).filter_by(id=host_id).where(fitness.is_present()))
    # One statement, so that both ends of a move are seen at one moment.
    query = select(Instance).where(Instance.placed.any(host_id=host_id)).order_by(Instance.id)
    query = query.options(joinedload(Instance.placed).joinedload(Replica.host))
    moves, stuck, disks = [], [], []
    for instance in scope.db.scalars(query.execution_options(populate_existing=True)).unique():
        replica = next(each for each in instance.placed if each.host_id == host_id)
        successor = instance.on_duty(Duty.NEXT)
        if replica.duty == Duty.LEAVING:
            if listening:
                moves.append(Move(instance_id=instance.id, to_host=None, state="leaving"))
            continue
        if disk := _disk_of(replica):
            disks.append(disk)
        reason = replica.stuck or "The host has not been drained."
        if replica.duty == Duty.SERVING and successor and replica.server_id is None:
            moves.append(move := _move_to(scope, successor))
            if move.state == "failed":
                reason = f"It fails on {move.to_host}. {move.error}"
            elif replica.stuck is None:
                continue
        stuck.append(Stuck(instance_id=instance.id, reason=reason))
    return Drain(done=not moves and not stuck, moves=moves, stuck=stuck, disks=disks)


def vacate(scope: Scope, service: Service, replica: Replica, spec: DrainSpec) -> Move | None:
    """Start one replica's move. Return it if that was all that it took."""
    instance = replica.instance
    move = _move(scope, service, replica, spec)
    replica_sets.follow_placement(scope, instance)
    return move


def _move(scope: Scope, service: Service, replica: Replica, spec: DrainSpec) -> Move | None:
    try:
        if replica.server_id:
            advice = f"OpenStack runs it. Migrate or evacuate server {replica.server_id} there."
            raise ControlError(Code.CONFLICT, advice)
        if replica.duty == Duty.SERVING:
            _move_serving(scope, service, replica, spec)
            return None
        if replica.duty == Duty.NEXT:
            instance = replica.instance
            replicas.step_down(scope, replica)
            _resume(scope, service, instance)
        if replica.duty == Duty.LEAVING:
            return None
        host = _hold_elsewhere(scope, service, replica).host
        move = Move(instance_id=replica.instance_id, to_host=host.name, state="moved")
        replicas.retire(scope, replica)
        return move
    except ControlError as refusal:
        replica.stuck = refusal.detail
        return None


def _move_serving(scope: Scope, service: Service, serving: Replica, spec: DrainSpec) -> None:
    if successor := serving.instance.on_duty(Duty.NEXT):
        if _is_usable(scope, successor):
            return
        replicas.step_down(scope, successor)
    if not spec.discard_disks and (disk := _disk_of(serving)):
        has = f"has a disk of {disk.disk_mb:,} MB" if disk.disk_mb else "may have a disk"
        raise ControlError(
            Code.CONFLICT,
            f"Its guest {has}, which a move would delete. Save what it holds, and then drain "
            "with discard_disks.",
        )
    if not spec.force:
        naming.check_clients_follow(scope, service, serving)
    try:
        replicas.assign(scope, _hold_elsewhere(scope, service, serving), Duty.NEXT)
    except ControlError:
        # No other host can take this replica, so it stays. Its host may be down, though, so another
        # of the replicas takes over serving.
        others = (each for each in serving.instance.held if each.duty not in RUNNING)
        if heir := next((each for each in others if _is_usable(scope, each)), None):
            replicas.assign(scope, heir, Duty.NEXT)
        raise
    serving.stuck = None


def _resume(scope: Scope, service: Service, instance: Instance) -> None:
    """Find a new end for a move whose host is itself being drained."""
    serving = instance.on_duty(Duty.SERVING)
    assert serving is not None
    # Only a drain of the host that holds a disk may discard it, since only that one names it.
    _move(scope, service, serving, DrainSpec(force=True))


def _disk_of(replica: Replica) -> Disk | None:
    instance = replica.instance
    if replica.duty != Duty.SERVING or instance.disk_mb == 0:
        return None
    return Disk(
        instance_id=instance.id,
        tenant_id=instance.tenant_id,
        disk_mb=instance.disk_mb,
        discarded=instance.on_duty(Duty.NEXT) is not None,
    )


def _hold_elsewhere(scope: Scope, service: Service, replica: Replica) -> Replica:
    instance = replica.instance
    demand = fitness.Demand(instance, fitness.load_of(instance, service))
    host_id = choice.replace(scope, demand, replica.number)
    new = replicas.hold(scope, instance, replica.number, host_id)
    pairs.record(scope, instance)
    return new


def _is_usable(scope: Scope, replica: Replica) -> bool:
    host = select(Host.id).filter_by(id=replica.host_id, cordoned=False)
    return scope.exists(host.where(fitness.is_present()))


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
