"""Which host an instance goes on. A refusal names the constraint, and never a host.

Each constraint is an SQL condition, so a placement reads one row however large the fleet is.
"""

from collections.abc import Iterator
from datetime import timedelta
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Double, Select, cast, func, select

from evenwire_control import clock
from evenwire_control.errors import Code, ControlError
from evenwire_control.models import Host, Instance, Offer, Service
from evenwire_control.models.fleet import is_online
from evenwire_control.scope import Scope
from evenwire_control.specs import InstanceSpec

MITIGATION_DOMAIN = "mitigation-domain"
"""The capability of a host that can enforce one."""

# A host that is only reconnecting should not fail a request.
_OFFLINE_GRACE = timedelta(minutes=2)


class Load(NamedTuple):
    cpus: int
    memory_mb: int
    cells_per_second: int


class Constraint(NamedTuple):
    holds: ColumnElement[bool]
    otherwise: str


_NOUNS = ("CPUs", "MB of memory", "reserved cells a second")
_CAPACITY = (Host.cpus, Host.memory_mb, Host.cells_per_second)
_SUMS = (
    select(
        Instance.host_id,
        func.sum(Instance.cpus).label("cpus"),
        # HyPace's buffers for a service come out of the host's memory, as the guest does.
        func.sum(Instance.memory_mb + Service.memory_mb).label("memory_mb"),
        func.sum(Service.share).label("cells_per_second"),
    )
    .join(Service, Service.id == Instance.service_id)
    .group_by(Instance.host_id)
    .subquery()
)
_USED = tuple(func.coalesce(_SUMS.c[name], 0) for name in Load._fields)
_HOSTS = select(Host.id).outerjoin(_SUMS, _SUMS.c.host_id == Host.id)


def place(scope: Scope, spec: InstanceSpec, service: Service) -> str:
    """Choose the least full host that fits, lock it, and return its ID."""
    demand = Load(spec.cpus, spec.memory_mb + service.memory_mb, service.share)
    constraints = [*_abilities(spec), *_room(demand)]
    fitting = _HOSTS.where(*(constraint.holds for constraint in constraints))
    best_first = fitting.order_by(~is_online(), _fullness(), Host.id).limit(1)
    while True:
        host_id = scope.db.scalar(best_first)
        if host_id is None:
            _refuse_first_unmet(scope, _HOSTS, constraints)
            continue
        # Another request may have filled the host meanwhile. Then the lock is given back, because
        # holding one host while waiting for another could deadlock.
        with scope.db.begin_nested() as attempt:
            _lock(scope, host_id)
            if scope.exists(fitting.where(Host.id == host_id)):
                return host_id
            attempt.rollback()


def check_room(scope: Scope, host_id: str, more: Load) -> None:
    """Refuse to let a running service outgrow its host."""
    _lock(scope, host_id)
    advice = "The service has outgrown its host: delete its instance, and create it again after."
    constraints = [Constraint(one.holds, f"{one.otherwise} {advice}") for one in _room(more)]
    _refuse_first_unmet(scope, _HOSTS.where(Host.id == host_id), constraints)


def images(scope: Scope, after: str, limit: int) -> list[str]:
    offered = select(Offer.name).join(Host).where(Offer.kind == "image", Offer.name > after)
    offered = offered.where(Host.deleted_at.is_(None), ~Host.cordoned)
    return [*scope.db.scalars(offered.distinct().order_by(Offer.name).limit(limit))]


def _abilities(spec: InstanceSpec) -> Iterator[Constraint]:
    present = is_online() | (Host.seen_at > clock.now() - _OFFLINE_GRACE)
    yield Constraint(
        present & ~Host.cordoned & Host.deleted_at.is_(None), "No host is taking instances."
    )
    yield Constraint(
        _offers("image", spec.image),
        f"No host offers the image {spec.image}. /v1/images lists those on offer.",
    )
    if spec.require_masked:
        yield Constraint(Host.grade == "masked", "No host with that image is masked.")
    if spec.mitigation_domain:
        yield Constraint(
            _offers("capability", MITIGATION_DOMAIN),
            "No suitable host can enforce a mitigation domain.",
        )


def _offers(kind: str, name: str) -> ColumnElement[bool]:
    return Host.id.in_(select(Offer.host_id).filter_by(kind=kind, name=name))


def _room(demand: Load) -> Iterator[Constraint]:
    for noun, wanted, used, capacity in zip(_NOUNS, demand, _USED, _CAPACITY, strict=True):
        if wanted > 0:
            yield Constraint(used + wanted <= capacity, f"There is no room for {wanted:,} {noun}.")


def _fullness() -> ColumnElement[Any]:
    cpus, memory, cells = (
        cast(used, Double) / func.nullif(capacity, 0)
        for used, capacity in zip(_USED, _CAPACITY, strict=True)
    )
    return cpus + memory + cells


def _refuse_first_unmet(scope: Scope, hosts: Select[str], constraints: list[Constraint]) -> None:
    for constraint in constraints:
        hosts = hosts.where(constraint.holds)
        if not scope.exists(hosts):
            raise ControlError(Code.NO_HOST_FITS, constraint.otherwise)


def _lock(scope: Scope, host_id: str) -> None:
    scope.db.execute(select(Host.id).filter_by(id=host_id).with_for_update(key_share=True))
