"""A host's generation, which rises with every change that concerns it and with no other."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, Select, select, update

from evenwire_control.core import settings
from evenwire_control.core.scope import Scope, locked
from evenwire_control.fleet.models import Host, is_unreachable
from evenwire_control.placement.models import (
    READINESS,
    RUNNING,
    WITH_GUEST,
    Duty,
    Instance,
    Replica,
)


def host_topic(host_id: str) -> str:
    return f"host:{host_id}"


def rollout_topic(service_id: str) -> str:
    return f"rollout:{service_id}"


def lock_placement(scope: Scope) -> None:
    """Take the lock that is needed to give out room, or to lock more than one host."""
    settings.lock(scope.db, settings.Key.PLACEMENT)


def lock_host(scope: Scope, host_id: str) -> None:
    """Lock a host that holds a replica, on behalf of a tenant that may not see the host."""
    scope.db.scalars(locked(select(Host).filter_by(id=host_id))).one()


def advance(scope: Scope, host_id: str) -> int:
    """Lock a host, and start its next generation, which is pushed once this commits."""
    scope.db.notify(host_topic(host_id))
    step = update(Host).where(Host.id == host_id).values(generation=Host.generation + 1)
    return scope.db.scalars(step.returning(Host.generation)).one()


def live_instances(scope: Scope, service_id: str) -> Sequence[Instance]:
    """Return a service's instances, the oldest first."""
    live = select(Instance).filter_by(service_id=service_id, deleted_at=None)
    return scope.db.scalars(live.order_by(Instance.id)).all()


def running(service_id: str) -> Select[Replica]:
    """Select the replicas whose hosts run a service: one an instance, or two during its move."""
    query = select(Replica).join(Replica.instance)
    return query.where(Instance.service_id == service_id, Replica.duty.in_(RUNNING))


def serving(service_id: str) -> Select[Replica]:
    """Select the serving replica of each of a service's instances, joined to its host."""
    return running(service_id).where(Replica.duty == Duty.SERVING).join(Replica.host)


def best_serving(scope: Scope, service_id: str) -> Replica | None:
    """Return the replica that is most able to answer, and of equals the oldest."""
    ranked = serving(service_id).order_by(is_unreachable(), READINESS.desc(), Instance.id)
    return scope.db.scalar(ranked.limit(1))


def roll_out(scope: Scope, service_id: str, *, renamed: bool = False) -> None:
    """Push a change to a service, which the caller has locked, to the hosts that run it."""
    replicas = scope.db.scalars(running(service_id)).all()
    # A change to a site may go on to place an instance, and that lock must come before a host's.
    if len(replicas) > 1 or any(replica.instance.is_site for replica in replicas):
        lock_placement(scope)
    for replica in replicas:
        replica.generation = advance(scope, replica.host_id)
        if renamed and replica.duty != Duty.PARTING:
            replica.awaits_name = True
    scope.db.notify(rollout_topic(service_id))


def tell_guests(scope: Scope, instance: Instance) -> None:
    """Push a change to an instance, whose service is locked, to each host that runs its guest."""
    replicas = [replica for replica in instance.placed if replica.duty in WITH_GUEST]
    if len(replicas) > 1:
        lock_placement(scope)
    for replica in replicas:
        replica.generation = advance(scope, replica.host_id)
    scope.db.notify(rollout_topic(instance.service_id))


def tell_gateways(scope: Scope) -> None:
    """Have gateways fetch the services' names, keys and hosts again, once this commits."""
    scope.db.stamps.add(settings.Key.ROUTES)


def told_to(host_id: str) -> ColumnElement[bool]:
    """Pick a host's replicas, less those that have only held room, which it is never told of."""
    return (Replica.host_id == host_id) & (Replica.generation > 0)


def skip_past(scope: Scope, host: Host, generation_seen: int) -> None:
    """After a restore, a host may have seen generations that the database has forgotten.

    Continue above them, because the host would take a reused number for a state that it has.
    """
    if generation_seen > host.generation:
        host.generation = generation_seen + 1
        own = update(Replica).where(told_to(host.id))
        scope.db.execute(own.values(generation=host.generation))
        scope.db.notify(host_topic(host.id))
