"""A host's generation, which rises with every change that concerns it and with no other."""

from sqlalchemy import select, update

from evenwire_control.models import Host, Instance
from evenwire_control.scope import Scope


def host_topic(host_id: str) -> str:
    return f"host:{host_id}"


def rollout_topic(service_id: str) -> str:
    return f"rollout:{service_id}"


def advance(scope: Scope, host_id: str) -> int:
    """Lock a host, and start its next generation, which is pushed once this commits."""
    scope.db.notify(host_topic(host_id))
    step = update(Host).where(Host.id == host_id).values(generation=Host.generation + 1)
    return scope.db.scalars(step.returning(Host.generation)).one()


def live_instance(scope: Scope, service_id: str) -> Instance | None:
    return scope.db.scalar(select(Instance).filter_by(service_id=service_id, deleted_at=None))


def roll_out(scope: Scope, service_id: str) -> None:
    """Push a change to a service, which the caller has locked, to the host that runs it."""
    if instance := live_instance(scope, service_id):
        instance.generation = advance(scope, instance.host_id)
    scope.db.notify(rollout_topic(service_id))
