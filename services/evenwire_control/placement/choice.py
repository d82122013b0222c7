"""Which hosts an instance goes on; see docs/reference/control-plane.md.

Callers hold the placement lock.
"""

from typing import NoReturn

from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.placement import blueprints, fitness, packing, pairs
from evenwire_control.placement.fitness import Demand
from evenwire_control.placement.models import Instance

_OVERLAP = "Two replicated instances may share at most one host"


def place(scope: Scope, demand: Demand) -> list[str]:
    """Choose a host for each replica of a new instance, the best one first."""
    replicas = demand.instance.replicas
    if replicas == 1:
        host_id = fitness.best_host(scope, demand)
        return [host_id] if host_id else _refuse(scope, demand, 1, "No host fits.")
    pool = fitness.candidates(scope, demand)
    hosts = [host for host in pool if host.room]
    if len({host.domain for host in hosts}) < replicas:
        spread = f"The hosts that fit are in fewer than {replicas} {demand.instance.spread}s."
        _refuse(scope, demand, replicas, spread)
    blueprint = blueprints.name_for(demand.instance, pool)
    if kept := blueprints.take(scope, blueprint, replicas, hosts):
        return kept
    partners = pairs.Partners(scope, hosts)
    first = packing.first_set(partners.everyone, partners, replicas)
    if first is None:
        overlap = f"{_OVERLAP}, and any {replicas} hosts that fit would break that."
        raise ControlError(Code.NO_HOST_FITS, overlap)
    blueprints.draw_up(scope, blueprint, replicas, hosts, partners)
    return blueprints.take(scope, blueprint, replicas, hosts) or [hosts[each].id for each in first]


def replace(scope: Scope, demand: Demand, number: int) -> str:
    """Choose another host for one replica of an instance, beside its other replicas."""
    own = {replica.host_id for replica in demand.instance.held}
    hosts = [each for each in fitness.candidates(scope, demand) if each.room and each.id not in own]
    if not hosts:
        _refuse(scope, demand, 1, "The only hosts that fit already hold this instance.")
    return _first_beside(scope, demand.instance, number, {each.id: each.domain for each in hosts})


def check_beside(scope: Scope, instance: Instance, number: int, host_id: str) -> None:
    """Refuse a host that someone else chose for a replica, unless only its room is in doubt."""
    fitness.check_abilities(scope, instance, host_id)
    if any(replica.host_id == host_id for replica in instance.held):
        raise ControlError(Code.NO_HOST_FITS, "That host holds another replica of this instance.")
    (domain,) = fitness.domains(scope, instance, [host_id])
    _first_beside(scope, instance, number, {host_id: domain})


def _first_beside(scope: Scope, instance: Instance, number: int, domains: dict[str, str]) -> str:
    others = [replica.host_id for replica in instance.held if replica.number != number]
    used = fitness.domains(scope, instance, others)
    apart = [host_id for host_id, domain in domains.items() if domain not in used]
    if not apart:
        spread = f"Each host that fits is in the {instance.spread} of another replica."
        raise ControlError(Code.NO_HOST_FITS, spread)
    paired = {host_id for pair in pairs.touching(scope, others) for host_id in pair}
    for host_id in apart:
        if host_id not in paired:
            return host_id
    raise ControlError(Code.NO_HOST_FITS, f"{_OVERLAP}, and each host that fits would break that.")


def _refuse(scope: Scope, demand: Demand, needed: int, otherwise: str) -> NoReturn:
    fitness.check_enough_hosts(scope, demand, needed)
    raise ControlError(Code.NO_HOST_FITS, otherwise)
