"""Mitigation domains: the interval and virtual CPU speed that a group of guests shares."""

from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError, not_found
from evenwire_control.core.scope import Scope
from evenwire_control.defences import kinds
from evenwire_control.defences.models import MitigationDomain
from evenwire_control.defences.specs import MitigationDomainSpec
from evenwire_control.placement.models import Instance


def create(scope: Scope, spec: MitigationDomainSpec) -> MitigationDomain:
    if scope.exists(scope.select(MitigationDomain, name=spec.name)):
        raise ControlError(Code.NAME_TAKEN, f"There is already a domain named {spec.name}.")
    return scope.add(MitigationDomain(id=clock.new_id("dom"), **spec.model_dump()))


def delete(scope: Scope, domain_id: str) -> MitigationDomain:
    domain = scope.get(MitigationDomain, domain_id)
    if scope.exists(scope.select(Instance, mitigation_domain=domain.name)):
        raise ControlError(Code.IN_USE, f"Domain {domain.name} still has instances.")
    scope.db.delete(domain)
    return domain


def check_usable(scope: Scope, name: str) -> None:
    """Refuse a domain in which no host could run a guest."""
    domain = scope.db.scalar(scope.select(MitigationDomain, name=name))
    if domain is None:
        raise not_found(MitigationDomain.noun, name)
    if fault := _fault(domain):
        raise ControlError(Code.INVALID, f"Domain {name} has {fault}. Choose another.")


def _fault(domain: MitigationDomain) -> str | None:
    if domain.interval_us < kinds.SHORTEST_INTERVAL_US:
        return f"an interval under {kinds.SHORTEST_INTERVAL_US} µs, which no host can keep"
    if domain.interval_us > kinds.LONGEST_INTERVAL_US:
        return f"an interval over {kinds.LONGEST_INTERVAL_US:,} µs, too long to answer requests"
    if domain.instructions_per_second < kinds.LOWEST_SPEED:
        return f"under {kinds.LOWEST_SPEED:,} instructions a second, too few to boot a guest"
    return None
