"""How a drain stands: what is moving, what cannot, what has gone where, and what it costs."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Literal

from pydantic import Field
from sqlalchemy import select
from sqlalchemy.orm import joinedload

from evenwire_control.core.fields import Open
from evenwire_control.core.scope import Scope
from evenwire_control.fleet.models import Host
from evenwire_control.fleet.protocol import GUEST_FAULTS
from evenwire_control.images import disk_copies
from evenwire_control.placement import fitness, moves, relief
from evenwire_control.placement.models import GONE, Departure, Duty, Instance, Replica
from evenwire_control.services.models import Service
from evenwire_control.tenants.models import Tenant

_CALLED_OFF = "Its move was called off. Drain again."
_UNRELIEVED = "It waits for another instance of its service, which does not run. Make room."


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
    handing_over_to: str | None = None
    """The host of another of its replicas, which is about to serve in this one's place."""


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


class Stranded(Open):
    """Client configs that do not follow an instance to another host."""

    instance_id: str
    keys: int
    cut_off: bool
    """The instance moves anyway or, in a dry run, would. Otherwise it is stuck, and serves them."""


class Departed(Open):
    instance_id: str
    to_host: str | None
    """Where its replica is now. Null if it has none: it waits for room, or has ended."""
    served_from: list[str]
    """The hosts from which its service is served now."""


class Drain(Open):
    done: bool
    """Nothing is left on the host, so it can be deleted or switched off."""
    moves: list[Move]
    stuck: list[Stuck]
    """What a drain has tried to move, and cannot. A failed move is in `moves` too."""
    disks: list[Disk]
    staying: list[str] = Field(default=[])
    """The instances that no drain has tried to move, as on a host that is only cordoned."""
    departed: list[Departed] = Field(default=[])
    """What has left since the host was last cordoned, and where it went."""
    stranded: list[Stranded] = Field(default=[])
    names: dict[str, str] = Field(default={})
    """For each instance above, its tenant's and its service's name, with a slash between."""


def progress(scope: Scope, host_id: str) -> Drain:
    scope.get(Host, host_id)
    listening = scope.exists(select(Host.id).filter_by(id=host_id).where(fitness.is_present()))
    # One statement, so that both ends of a move are seen at one moment.
    query = select(Instance).where(Instance.placed.any(host_id=host_id)).order_by(Instance.id)
    query = query.options(joinedload(Instance.placed).joinedload(Replica.host))
    here = scope.db.scalars(query.execution_options(populate_existing=True)).unique().all()
    recorded = select(Departure).filter_by(host_id=host_id).order_by(Departure.instance_id)
    tried = {each.instance_id: each for each in scope.db.scalars(recorded)}
    drain, gone = Drain(done=False, moves=[], stuck=[], disks=[]), dict(tried)
    for instance in here:
        replica = next(each for each in instance.placed if each.host_id == host_id)
        if replica.duty not in GONE:
            _add_held(scope, drain, replica, gone.pop(instance.id, None))
        elif listening:
            drain.moves.append(Move(instance_id=instance.id, to_host=None, state="leaving"))
    drain.done = not (drain.moves or drain.stuck or drain.staying)
    drain.departed = _whereabouts(scope, [*gone.values()])
    drain.stranded = _stranded(here, tried.values(), host_id)
    services = {each.instance_id: each.service_id for each in tried.values()}
    drain.names = _names(scope, services | {each.id: each.service_id for each in here})
    return drain


def _add_held(scope: Scope, drain: Drain, replica: Replica, tried: Departure | None) -> None:
    instance = replica.instance
    if disk := disk_of(scope, replica):
        drain.disks.append(disk)
    move, reason = _move_from(scope, replica), replica.stuck or (tried and tried.stuck)
    successor, heir = instance.on_duty(Duty.NEXT), None
    if not move and tried and tried.awaits_relief and replica.host.cordoned:
        reason = _UNRELIEVED
        if other := relief.find(scope, replica):
            move = Move(instance_id=instance.id, to_host=other.host.name, state="starting")
    if move and move.state == "failed":
        drain.moves.append(move)
        reason = f"It fails on {move.to_host}. {move.error}"
    elif move and successor and successor.number != replica.number:
        heir = move.to_host
    elif move:
        drain.moves.append(move)
        return
    elif not (reason or tried):
        drain.staying.append(instance.id)
        return
    stuck = Stuck(instance_id=instance.id, reason=reason or _CALLED_OFF, handing_over_to=heir)
    drain.stuck.append(stuck)


def _whereabouts(scope: Scope, gone: Sequence[Departure]) -> list[Departed]:
    held = select(Replica, Host.name).join(Replica.host).order_by(Host.name)
    held = held.where(Replica.service_id.in_({each.service_id for each in gone}))
    places, serving = {}, defaultdict(list)
    for replica, host in scope.db.execute(held.where(Replica.duty.not_in(GONE))):
        places[replica.instance_id, replica.number] = host
        if replica.duty == Duty.SERVING:
            serving[replica.service_id].append(host)
    return [
        Departed(
            instance_id=each.instance_id,
            to_host=places.get((each.instance_id, each.number)),
            served_from=serving[each.service_id],
        )
        for each in gone
    ]


def _stranded(
    here: Sequence[Instance], tried: Collection[Departure], host_id: str
) -> list[Stranded]:
    def serves_on(instance: Instance) -> bool:
        serving = instance.on_duty(Duty.SERVING)
        if serving is None or serving.host_id != host_id:
            return False
        return serving.stuck is not None and instance.on_duty(Duty.NEXT) is None

    unmoved = {instance.id for instance in here if serves_on(instance)}
    return [
        Stranded(
            instance_id=each.instance_id,
            keys=each.stranded_keys,
            cut_off=each.instance_id not in unmoved,
        )
        for each in tried
        if each.stranded_keys
    ]


def _names(scope: Scope, services: dict[str, str]) -> dict[str, str]:
    query = select(Service.id, Tenant.name + "/" + Service.name).join_from(Service, Tenant)
    found = scope.db.execute(query.where(Service.id.in_({*services.values()})))
    names = dict(found.all())
    return {instance_id: names[service_id] for instance_id, service_id in services.items()}


def disk_of(scope: Scope, replica: Replica) -> Disk | None:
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


def is_usable(scope: Scope, replica: Replica) -> bool:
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
    if not is_usable(scope, successor):
        move.state, move.error = "failed", "That host is offline or cordoned. Drain again."
    elif successor.service_error or successor.guest_state in GUEST_FAULTS:
        move.state, move.error = "failed", successor.service_error or successor.error
    elif successor.service_in_force and successor.guest_state == instance.power:
        move.state, move.error = "repointing", instance.hook_error
    return move
