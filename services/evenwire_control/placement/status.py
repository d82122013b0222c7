"""What a host says is in force, recorded on its replicas."""

from sqlalchemy import inspect, select

from evenwire_control.core.scope import Scope
from evenwire_control.fleet import generations
from evenwire_control.fleet.models import Host
from evenwire_control.fleet.protocol import (
    HostStatus,
    InstanceStatus,
    ReplicaSetStatus,
    ServiceStatus,
)
from evenwire_control.placement import relocation, replicas
from evenwire_control.placement.models import (
    RUNNING,
    Duty,
    Instance,
    Replica,
)


def report_status(scope: Scope, host_id: str, status: HostStatus) -> None:
    host = scope.get(Host, host_id, lock=True)
    generations.skip_past(scope, host, status.generation)
    back = host.lost_at is not None and status.generation >= host.generation
    if back:
        host.lost_at = None
        generations.tell_gateways(scope)
    guests = {guest.id: guest for guest in status.instances}
    services = {service.id: service for service in status.services}
    here = select(Replica, Instance.service_id, Instance.replicas).join(Replica.instance)
    here = here.where(generations.told_to(host_id)).order_by(Instance.id)
    for replica, service_id, size in scope.db.execute(here).all():
        guest = guests.pop(replica.instance_id, None)
        gone = guest is None and status.generation >= replica.generation
        if gone and replica.duty == Duty.LEAVING:
            replicas.forget(scope, replica)
            continue
        stored, before, was_failing = _columns(replica), _readiness(replica), replica.failing
        replica.stale |= back
        _note(replica, guest, services.get(service_id))
        relocation.note_health(replica, was_failing=was_failing)
        if replica.duty in RUNNING and status.generation >= replica.generation:
            replica.has_run |= replica.guest_state == "running"
        if replica.duty == Duty.SERVING and (back or _readiness(replica) != before):
            generations.tell_gateways(scope)
            # The service's name points at its best instance, which may now be another.
            others = generations.serving(service_id).where(Replica.id != replica.id)
            replica.awaits_name |= scope.exists(others)
        _note_set(replica, guest.replica_set if guest else None, size)
        if _columns(replica) != stored or replica.generation > host.generation_in_force or back:
            scope.db.notify(generations.rollout_topic(service_id))
    host.generation_in_force, host.error = status.generation, status.error
    host.strays = sorted(guests)
    host.strays_to_remove = [stray for stray in host.strays_to_remove if stray in guests]


def _note(replica: Replica, guest: InstanceStatus | None, service: ServiceStatus | None) -> None:
    replica.guest_state, replica.error = (guest.state, guest.error) if guest else ("pending", None)
    lapses = guest.lapses if guest else []
    replica.lapses = {each.defence: each.cause for each in lapses} or None
    replica.service_error = service.error if service else None
    replica.service_in_force = service is not None and service.error is None
    # A host leaves a service out while it fetches a change, and goes on serving what it had.
    if service:
        replica.release_id, replica.stale = service.release, service.error is not None
    busy = service.busy if service else True
    replica.busy = busy if replica.duty == Duty.PARTING else None


def _columns(replica: Replica) -> list[object]:
    """The session cannot say whether the row changed, because it forgets that at each query."""
    return [getattr(replica, column.key) for column in inspect(Replica).column_attrs]


def _readiness(replica: Replica) -> tuple[bool, bool]:
    """What the routes take from a host's report."""
    return replica.guest_state == "running", replica.stale


def _note_set(replica: Replica, status: ReplicaSetStatus | None, size: int) -> None:
    """Store what an ingress reports of its replica set, for `repair` to act on.

    It goes on the ingress's own replica, because the caller has locked only that host.
    """
    if status is None or replica.duty not in RUNNING:
        replica.serving_serial = replica.lost_members = None
        return
    lost: dict[str, str] = {
        str(each.member): each.cause for each in status.lost if each.member < size
    }
    replica.serving_serial, replica.lost_members = status.serial, lost or None
