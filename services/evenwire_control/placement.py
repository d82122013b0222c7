"""Which host an instance goes on. A refusal names the constraint, and never a host."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.orm import joinedload

from evenwire_control import clock
from evenwire_control.errors import Code, ControlError
from evenwire_control.models import Host, Instance, Service
from evenwire_control.protocol import HostFacts
from evenwire_control.scope import Scope
from evenwire_control.specs import InstanceSpec

MITIGATION_DOMAIN = "mitigation-domain"
"""The capability of a host that can enforce one."""

# A host that is only reconnecting should not fail a request.
_OFFLINE_GRACE = timedelta(minutes=2)
_NOUNS = ("CPUs", "MB of memory", "reserved cells a second")


class Load(NamedTuple):
    cpus: int
    memory_mb: int
    cells_per_second: int


@dataclass(frozen=True, slots=True)
class Candidate:
    host: Host
    facts: HostFacts
    used: Load

    @property
    def capacity(self) -> Load:
        return Load(self.facts.cpus, self.facts.memory_mb, self.facts.cells_per_second)

    @property
    def free(self) -> Load:
        return Load(*(all_ - used for all_, used in zip(self.capacity, self.used, strict=True)))

    @property
    def fullness(self) -> float:
        return max(used / max(all_, 1) for all_, used in zip(self.capacity, self.used, strict=True))


class Constraint(NamedTuple):
    holds: Callable[[Candidate], bool]
    otherwise: str


def place(scope: Scope, spec: InstanceSpec, service: Service) -> Host:
    """Choose the least full host that fits, and lock it."""
    demand = Load(spec.cpus, spec.memory_mb + service.memory_mb, service.share)
    constraints = [*_abilities(spec), *_room(demand)]
    while True:
        fitting = _narrow(_candidates(scope), constraints)
        best = min(fitting, key=lambda one: (not one.host.online, one.fullness, one.host.id))
        # Another request may have filled the host meanwhile. Then the lock is given back, because
        # holding one host while waiting for another could deadlock.
        with scope.db.begin_nested() as attempt:
            again = _locked_candidate(scope, best.host.id)
            if all(constraint.holds(again) for constraint in constraints):
                return again.host
            attempt.rollback()


def check_room(scope: Scope, host_id: str, more: Load) -> None:
    """Refuse to let a running service outgrow its host."""
    free = _locked_candidate(scope, host_id).free
    for noun, wanted, left in zip(_NOUNS, more, free, strict=True):
        if wanted > max(left, 0):
            raise ControlError(
                Code.NO_HOST_FITS,
                f"The service's host has no room for {wanted:,} more {noun}. "
                "Delete its instance, make the change, and create the instance again.",
            )


def images(scope: Scope) -> list[str]:
    facts = scope.db.scalars(select(Host.facts).filter_by(deleted_at=None, cordoned=False))
    return sorted({image for one in facts for image in one["images"]})


def _abilities(spec: InstanceSpec) -> Iterator[Constraint]:
    yield Constraint(lambda one: _takes_guests(one.host), "No host is taking instances.")
    yield Constraint(
        lambda one: spec.image in one.facts.images,
        f"No host offers the image {spec.image}. /v1/images lists those on offer.",
    )
    if spec.require_masked:
        yield Constraint(
            lambda one: one.facts.probe.grade == "masked", "No host with that image is masked."
        )
    if spec.mitigation_domain:
        yield Constraint(
            lambda one: MITIGATION_DOMAIN in one.facts.capabilities,
            "No suitable host can enforce a mitigation domain.",
        )


def _room(demand: Load) -> Iterator[Constraint]:
    for index, noun in enumerate(_NOUNS):

        def holds(one: Candidate, index: int = index) -> bool:
            return one.free[index] >= demand[index]

        yield Constraint(holds, f"No suitable host has room for {demand[index]:,} {noun}.")


def _takes_guests(host: Host) -> bool:
    present = host.online or host.seen_at > clock.now() - _OFFLINE_GRACE
    return present and not host.cordoned and host.deleted_at is None


def _narrow(candidates: list[Candidate], constraints: list[Constraint]) -> list[Candidate]:
    for constraint in constraints:
        candidates = [one for one in candidates if constraint.holds(one)]
        if not candidates:
            raise ControlError(Code.NO_HOST_FITS, constraint.otherwise)
    return candidates


def _locked_candidate(scope: Scope, host_id: str) -> Candidate:
    scope.db.execute(select(Host.id).filter_by(id=host_id).with_for_update(key_share=True))
    return _candidates(scope, host_id)[0]


def _candidates(scope: Scope, host_id: str | None = None) -> list[Candidate]:
    # HyPace's buffers for a service come out of the host's memory, as the guest does.
    memory = Instance.memory_mb + Service.memory_mb
    sums = select(Instance.host_id, *map(func.sum, (Instance.cpus, memory, Service.share)))
    sums = sums.join(Service, Service.id == Instance.service_id).group_by(Instance.host_id)
    hosts = select(Host).options(joinedload(Host.process)).execution_options(populate_existing=True)
    if host_id is None:
        hosts = hosts.where(Host.deleted_at.is_(None))
    else:
        hosts, sums = hosts.where(Host.id == host_id), sums.where(Instance.host_id == host_id)
    used = {row[0]: Load(*map(int, row[1:])) for row in scope.db.execute(sums)}
    return [
        Candidate(host, HostFacts.model_validate(host.facts), used.get(host.id, Load(0, 0, 0)))
        for host in scope.db.scalars(hosts)
    ]
