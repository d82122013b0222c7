"""Tenants' own names for their services. A name is served once proved, and for one service only.

Every change takes one lock. Callers take it after any lock on a service, a host or placement.
"""

from collections.abc import Sequence

from sqlalchemy import select

from evenwire_control.core import clock, settings
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.fields import is_within, name_in
from evenwire_control.core.scope import Scope
from evenwire_control.fleet import generations
from evenwire_control.gateways.models import DomainClaim, Proof
from evenwire_control.services.models import Service
from evenwire_control.tenants.models import Tenant


def lock(scope: Scope) -> None:
    settings.lock_or_add(scope.db, settings.Key.DOMAINS)


def is_operators(scope: Scope, name: str) -> bool:
    ours = (scope.config.gateway_domain, name_in(scope.config.service_domain))
    return any(is_within(name, domain) for domain in ours if domain)


def follow_service(scope: Scope, service: Service) -> None:
    """Make a locked service's claims match its `domains`."""
    lock(scope)
    wanted = {*service.domains}
    for claim in scope.db.scalars(select(DomainClaim).filter_by(service_id=service.id)).all():
        if claim.name not in wanted:
            scope.db.delete(claim)
        wanted.discard(claim.name)
    for name in sorted(wanted):
        _check_available(scope, service, name)
        claim = scope.add(DomainClaim(service_id=service.id, name=name, check_after=clock.now()))
        _apply_grants(scope, claim, scope.db.get_one(Tenant, service.tenant_id).domains)
    generations.tell_gateways(scope)


def follow_grants(scope: Scope, tenant: Tenant) -> None:
    """Prove, or stop serving, each name that a change to a locked tenant's `domains` concerns."""
    lock(scope)
    claims = select(DomainClaim).join(Service).where(Service.tenant_id == tenant.id)
    for claim in scope.db.scalars(claims).all():
        _apply_grants(scope, claim, tenant.domains)


def holder_of(scope: Scope, name: str) -> DomainClaim | None:
    proved = select(DomainClaim).where(DomainClaim.name == name, DomainClaim.proof.is_not(None))
    return scope.db.scalar(proved)


def prove(scope: Scope, claim: DomainClaim, proof: Proof) -> None:
    """Give a name to this claim, and take it from any other."""
    if holder := holder_of(scope, claim.name):
        _unprove(scope, holder)
        scope.db.flush()
    claim.proof, claim.check_after, claim.error = proof, None, None
    generations.tell_gateways(scope)


def _unprove(scope: Scope, claim: DomainClaim) -> None:
    claim.proof = None
    claim.unproved_since = claim.check_after = clock.now()
    generations.tell_gateways(scope)


def _apply_grants(scope: Scope, claim: DomainClaim, granted: Sequence[str]) -> None:
    covered = any(is_within(claim.name, domain) for domain in granted)
    if covered and claim.proof != Proof.GRANT:
        prove(scope, claim, Proof.GRANT)
    elif claim.proof == Proof.GRANT and not covered:
        _unprove(scope, claim)


def _check_available(scope: Scope, service: Service, name: str) -> None:
    """Another tenant's claim refuses nothing here, or anyone could block a name by asking first."""
    if is_operators(scope, name):
        raise ControlError(
            Code.INVALID,
            f"{name} is in the operator's domain, where each service is given its name. "
            "List only names of your own.",
        )
    asking = select(Service.name).join(DomainClaim).where(DomainClaim.name == name)
    if other := scope.db.scalar(asking.where(Service.tenant_id == service.tenant_id)):
        raise ControlError(
            Code.NAME_TAKEN, f"{name} is in the domains of service {other}. Remove it there first."
        )
