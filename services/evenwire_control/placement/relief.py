"""A drained instance that no host can take leaves anyway, once another serves in its place.

The service then runs one instance short, until `recovery` finds room for it. Callers that change
anything have locked the service, and hold the placement lock.
"""

from sqlalchemy import Select, select

from evenwire_control.core.scope import Scope
from evenwire_control.fleet import generations
from evenwire_control.fleet.models import Host, is_unreachable
from evenwire_control.placement import instances, replicas
from evenwire_control.placement.models import (
    FAILING,
    READINESS,
    READY,
    Departure,
    Duty,
    Instance,
    Replica,
)
from evenwire_control.services.models import Service

_STARTING = (
    (Instance.power == "running")
    & (Replica.guest_state != "stopped")
    & ~FAILING
    & Host.lost_at.is_(None)
)
_ITS_DEPARTURE = (Departure.host_id == Replica.host_id) & (
    Departure.instance_id == Replica.instance_id
)
AWAITING = (
    select(Replica)
    .join(Replica.host)
    .join(Departure, _ITS_DEPARTURE)
    .where(Departure.awaits_relief, Host.cordoned, Replica.duty == Duty.SERVING)
)


def find(scope: Scope, serving: Replica) -> Replica | None:
    """Return another instance's replica that is ready to serve in this one's place, or starting."""
    coming = _others(serving).where((READINESS == READY) | _STARTING)
    return scope.db.scalar(coming.order_by(READINESS.desc(), Instance.id).limit(1))


def seek(scope: Scope, serving: Replica) -> bool:
    """Let a replica leave now or when its relief is ready. Return whether it has any."""
    instance = serving.instance
    if instance.replicas != 1 or instance.disk_mb != 0 or not find(scope, serving):
        return False
    key = {"host_id": serving.host_id, "instance_id": instance.id}
    scope.db.get_one(Departure, key).awaits_relief, serving.stuck = True, None
    _leave_if_relieved(scope, serving)
    return True


def mend(scope: Scope, service: Service) -> None:
    for serving in scope.db.scalars(AWAITING.where(Replica.service_id == service.id)).all():
        if serving.instance.on_duty(Duty.NEXT) is None:
            _leave_if_relieved(scope, serving)


def _others(serving: Replica) -> Select[Replica]:
    others = generations.serving(serving.service_id).where(Replica.id != serving.id)
    return others.where(~Host.cordoned, ~is_unreachable())


def _leave_if_relieved(scope: Scope, serving: Replica) -> None:
    if not scope.exists(_others(serving).where(READINESS == READY)):
        return
    if serving.instance.is_site:
        instances.dissolve(scope, serving.instance, gently=True)
    else:
        replicas.point_name_at_others(scope, serving.service_id, serving.host_id)
        replicas.part(scope, serving)
