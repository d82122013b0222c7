"""What every gateway must know: each service's names, keys and hosts."""

from collections import defaultdict

from sqlalchemy import Select, select

from evenwire_control.core import settings
from evenwire_control.core.models import Setting
from evenwire_control.core.scope import Scope
from evenwire_control.fleet.models import Host
from evenwire_control.gateways import domains, names, public_keys
from evenwire_control.gateways.models import DomainClaim
from evenwire_control.gateways.protocol import PublicAccess, Route
from evenwire_control.gateways.spending import MEGABYTE
from evenwire_control.placement.models import IS_SITE, READINESS, Duty, Instance, Replica
from evenwire_control.services.models import ClientKey, Service, ServiceKey

_STAMP = select(Setting.value).filter_by(name=settings.Key.ROUTES)
_SERVICES = (
    select(
        Service.id,
        Service.name,
        Service.cell_size,
        Service.daily_budget_mb,
        ServiceKey.public,
        ClientKey,
    )
    .select_from(Service)
    .join(ServiceKey, ServiceKey.id == Service.id)
    .outerjoin(ClientKey, ClientKey.id == Service.public_key_id)
    .order_by(Service.id)
)
_HOSTS = (
    select(Replica.service_id, READINESS, Host.facts["endpoint"].as_string())
    .join(Replica.host)
    .where(Replica.duty == Duty.SERVING)
)
_SITES = select(Instance.service_id).where(IS_SITE, Instance.deleted_at.is_(None))
_OWN_NAMES = (
    select(DomainClaim.service_id, DomainClaim.name)
    .where(DomainClaim.proof.is_not(None))
    .order_by(DomainClaim.name)
)


def version(scope: Scope) -> str:
    """Read this before the routes, so that a change in between is fetched again."""
    return f"{scope.db.scalars(_STAMP).one()}@{scope.config.gateway_domain or ''}"


def listed(scope: Scope) -> list[Route]:
    hosts, own_names = _readiest_hosts(scope), _by_service(scope, _OWN_NAMES)
    sites = {*scope.db.scalars(_SITES)}
    ours, routes = scope.config.gateway_domain, []
    for service_id, name, cell_size, budget_mb, service_key, key in scope.db.execute(_SERVICES):
        given = [f"{names.label_of(service_id, name)}.{ours}"] if ours else []
        # The operator may have moved its domain over a name that a tenant had proved.
        own = [each for each in own_names[service_id] if not domains.is_operators(scope, each)]
        public = public_keys.unsealed(scope, key)
        access = PublicAccess(**dict(public), daily_bytes=budget_mb * MEGABYTE) if public else None
        routes.append(
            Route(
                id=service_id,
                names=given + own,
                cell_size=cell_size,
                service_key=service_key,
                hosts=hosts.get(service_id, []),
                stateless=service_id in sites,
                public=access,
            )
        )
    return routes


def _readiest_hosts(scope: Scope) -> dict[str, list[str]]:
    found: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    for service_id, readiness, endpoint in scope.db.execute(_HOSTS):
        found[service_id][readiness].append(endpoint)
    return {service_id: sorted(ranks[max(ranks)]) for service_id, ranks in found.items()}


def _by_service(scope: Scope, pairs: Select[str, str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for service_id, value in scope.db.execute(pairs):
        found[service_id].append(value)
    return found
