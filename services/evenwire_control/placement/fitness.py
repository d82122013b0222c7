"""Which hosts can take a replica. A refusal names the constraint, and never a host."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Double, Select, and_, cast, func, select, true

from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.defences import kinds
from evenwire_control.fleet.models import OFFLINE_GRACE, Host, Offer, is_online
from evenwire_control.fleet.protocol import PUBLIC_READERS
from evenwire_control.images import images
from evenwire_control.placement.models import Instance, Replica
from evenwire_control.services.models import Service

OPENSTACK = "openstack"
"""The capability of a Nova compute host, and the image and manager of the instances there."""


class Load(NamedTuple):
    cpus: int
    memory_mb: int
    cells_per_second: int
    disk_mb: int = 0


@dataclass(frozen=True, slots=True)
class Demand:
    """What one replica of an instance asks of a host."""

    instance: Instance
    load: Load
    among: Collection[str] | None = None
    """The names of the only hosts that OpenStack would accept."""


class Candidate(NamedTuple):
    id: str
    room: int
    """How many such replicas it can take now."""
    domain: str
    """Two replicas of one instance may not share this."""


class _Constraint(NamedTuple):
    holds: ColumnElement[bool]
    ability: str


_NOUNS = ("CPUs", "MB of memory", "reserved cells a second", "MB of disk")
_CAPACITY = (Host.cpus, Host.memory_mb, Host.cells_per_second, Host.disk_mb)
_SUMS = (
    select(
        Replica.host_id,
        func.sum(Replica.cpus).label("cpus"),
        # HyPace's buffers for a service come out of the host's memory, as the guest does.
        func.sum(Replica.memory_mb + Service.memory_mb).label("memory_mb"),
        func.sum(Service.share).label("cells_per_second"),
        func.sum(Instance.disk_mb).label("disk_mb"),
    )
    .join(Replica.instance)
    .join(Service, Service.id == Instance.service_id)
    .group_by(Replica.host_id)
    .subquery()
)
_USED = tuple(func.coalesce(_SUMS.c[name], 0) for name in Load._fields)
_HOSTS = select(Host.id).outerjoin(_SUMS, _SUMS.c.host_id == Host.id)


def load_of(guest: Instance | Replica, service: Service) -> Load:
    instance = guest if isinstance(guest, Instance) else guest.instance
    memory_mb = guest.memory_mb + service.memory_mb
    return Load(guest.cpus, memory_mb, service.share, instance.disk_mb or 0)


def loads(scope: Scope, host_id: str | None, after: str, limit: int) -> dict[str, Load]:
    """Return what is taken of each host, or of one, by rising ID."""
    query = _HOSTS.add_columns(*_USED).where(Host.deleted_at.is_(None), Host.id > after)
    if host_id is not None:
        query = query.where(Host.id == host_id)
    rows = scope.db.execute(query.order_by(Host.id).limit(limit))
    return {each: Load(*map(int, used)) for each, *used in rows}


def best_host(scope: Scope, demand: Demand) -> str | None:
    """Return the least full host that fits. It reads one row, however large the fleet is."""
    fitting = _HOSTS.where(*(each.holds for each in _constraints(demand)))
    return scope.db.scalar(fitting.order_by(*_best_first()).limit(1))


def fits(scope: Scope, demand: Demand, host_id: str) -> bool:
    conditions = (each.holds for each in _constraints(demand))
    return scope.exists(_HOSTS.where(Host.id == host_id, *conditions))


def candidates(scope: Scope, demand: Demand) -> list[Candidate]:
    """Return each host of the right kind, least full first, even if it has no room just now."""
    rooms = [
        (capacity - used) // wanted
        for wanted, used, capacity in zip(demand.load, _USED, _CAPACITY, strict=True)
        if wanted > 0
    ]
    query = _HOSTS.add_columns(
        and_(is_present(), _accepted(demand)), _domain(demand.instance), *rooms
    ).where(_open(), *(each.holds for each in _abilities(demand.instance)))
    return [
        Candidate(host_id, max(0, int(min(room))) * usable, domain)
        for host_id, usable, domain, *room in scope.db.execute(query.order_by(*_best_first()))
    ]


def domains(scope: Scope, instance: Instance, host_ids: Collection[str]) -> set[str]:
    return {*scope.db.scalars(select(_domain(instance)).where(Host.id.in_(host_ids)))}


def is_present() -> ColumnElement[bool]:
    return is_online() | (Host.seen_at > clock.now() - OFFLINE_GRACE)


def check_enough_hosts(scope: Scope, demand: Demand, needed: int) -> None:
    """Refuse with the first constraint that leaves too few hosts, if one does."""
    subject = "No host" if needed == 1 else f"Fewer than {needed} hosts"
    _refuse_first_unmet(scope, _HOSTS, _constraints(demand), needed, subject + " can {}.")


def check_abilities(scope: Scope, instance: Instance, host_id: str) -> None:
    hosts = select(Host.id).filter_by(id=host_id)
    _refuse_first_unmet(scope, hosts, _abilities(instance), 1, "That host cannot {}.")


def check_room(scope: Scope, host_id: str, more: Load) -> None:
    message = "The instance would outgrow its host, which cannot {}."
    _refuse_first_unmet(scope, _HOSTS.where(Host.id == host_id), _room(more), 1, message)


def _constraints(demand: Demand) -> Iterator[_Constraint]:
    yield _Constraint(is_present() & _open() & _accepted(demand), "take instances now")
    yield from _abilities(demand.instance)
    yield from _room(demand.load)


def _open() -> ColumnElement[bool]:
    return ~Host.cordoned & Host.deleted_at.is_(None)


def _accepted(demand: Demand) -> ColumnElement[bool]:
    return true() if demand.among is None else Host.name.in_(demand.among)


def _abilities(instance: Instance) -> Iterator[_Constraint]:
    if instance.managed_by == OPENSTACK:
        yield _Constraint(_offers("capability", OPENSTACK), "shape an OpenStack server")
    else:
        yield from _guest_abilities(instance)
        if instance.network:
            filtered = _offers("capability", "filtered-network")
            yield _Constraint(filtered, "also give a guest a filtered network")
    closed = select(Service.id).filter_by(id=instance.service_id, public_key_id=None).exists()
    yield _Constraint(closed | _offers("capability", PUBLIC_READERS), "also admit public readers")
    if instance.require_masked:
        yield _Constraint(Host.grade == "masked", "also give the grade masked")
    for name in instance.requires:
        yield _Constraint(_offers("capability", name), f"also offer the capability {name}")
    if instance.spread:
        label = Host.zone if instance.spread == "zone" else Host.rack
        yield _Constraint(label != "", f"also name a {instance.spread} to spread over")


def _guest_abilities(instance: Instance) -> Iterator[_Constraint]:
    image, chosen = instance.image, kinds.chosen(instance)
    # One constraint for both, so that a refusal does not show which images other tenants have.
    known = select(Offer.host_id).where(images.usable_by(instance.tenant_id), Offer.name == image)
    yield _Constraint(
        Host.id.in_(known),
        f"run the image {image} for this tenant (/v1/images lists those granted and on offer)",
    )
    if not instance.allow_emulation:
        yield _Constraint(
            ~_offers("emulated", image),
            f"run the image {image} except under software emulation, which is no security "
            "boundary (to accept that, require the capability qemu)",
        )
    if not chosen:
        yield _Constraint(_offers("image", image), f"run the image {image} with no timing defence")
    for defence in chosen:
        yield _Constraint(_offers(defence, image), f"also enforce {defence} on the image {image}")
    if floor := instance.min_run_us:
        yield _Constraint(Host.min_run_us >= floor, f"also keep a minimum run time of {floor:,} µs")


def _offers(kind: str, name: str) -> ColumnElement[bool]:
    return Host.id.in_(select(Offer.host_id).filter_by(kind=kind, name=name))


def _room(load: Load) -> Iterator[_Constraint]:
    for noun, wanted, used, capacity in zip(_NOUNS, load, _USED, _CAPACITY, strict=True):
        if wanted > 0:
            yield _Constraint(used + wanted <= capacity, f"find room for {wanted:,} {noun}")


def _domain(instance: Instance) -> ColumnElement[str]:
    # Racks of different zones may have one name. No label holds a line break.
    labels = {None: Host.id, "zone": Host.zone, "rack": Host.zone + "\n" + Host.rack}
    return labels[instance.spread].label("domain")


def _best_first() -> tuple[Any, ...]:
    cpus, memory, cells = (
        cast(used, Double) / func.nullif(capacity, 0)
        for used, capacity in zip(_USED[:3], _CAPACITY[:3], strict=True)
    )
    return ~is_online(), cpus + memory + cells, Host.id


def _refuse_first_unmet(
    scope: Scope, hosts: Select[str], constraints: Iterator[_Constraint], needed: int, message: str
) -> None:
    for constraint in constraints:
        hosts = hosts.where(constraint.holds)
        if scope.count(hosts.limit(needed)) < needed:
            raise ControlError(Code.NO_HOST_FITS, message.format(constraint.ability))
