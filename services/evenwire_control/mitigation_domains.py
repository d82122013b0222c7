"""Mitigation domains: the interval and virtual CPU speed that a group of guests shares."""

from evenwire_control import clock
from evenwire_control.errors import Code, ControlError
from evenwire_control.models import Instance, MitigationDomain
from evenwire_control.scope import Scope
from evenwire_control.specs import MitigationDomainSpec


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
