"""What client configs call a service, and whether that follows the service when it moves."""

from sqlalchemy import select

from evenwire_control import generations
from evenwire_control.errors import Code, ControlError
from evenwire_control.models import ClientKey, Replica, Service
from evenwire_control.scope import Scope


def given_name(scope: Scope, service: Service) -> str | None:
    """Return the service's NAME:PORT in the operator's domain. No tenant has a say in it."""
    domain = scope.config.service_domain
    return domain and f"{service.id.replace('_', '-')}.{domain}"


def endpoint_for_clients(scope: Scope, service: Service) -> str:
    if name := service.endpoint or given_name(scope, service):
        return name
    instance = generations.live_instance(scope, service.id)
    if instance and instance.endpoint:
        return instance.endpoint
    raise ControlError(
        Code.NO_ENDPOINT,
        f"A client config must say where service {service.name} is. "
        "Create its instance, or set its endpoint.",
    )


def check_clients_follow(scope: Scope, service: Service, serving: Replica) -> None:
    """Refuse a move that would leave a client config pointing at the old host."""
    in_configs = select(ClientKey.endpoint).filter_by(service_id=service.id, revoked_at=None)
    issued = {*scope.db.scalars(in_configs.distinct())}
    following = {service.endpoint, given_name(scope, service)} - {serving.host.endpoint}
    if left_behind := sorted(issued - following):
        raise ControlError(
            Code.CONFLICT,
            f"Client configs name {left_behind[0]}, which would not follow the service. "
            "Issue keys under a name and revoke the old ones, or use force.",
        )
    if issued and scope.config.repoint_hook is None:
        raise ControlError(
            Code.CONFLICT,
            "Nothing would repoint the service's name. Set EVENWIRE_REPOINT_HOOK, or use force.",
        )
