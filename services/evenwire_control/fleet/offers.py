"""The images, capabilities and defences that a host advertises, as rows for placement to query."""

from sqlalchemy import delete, func, select, update

from evenwire_control.core.scope import Scope
from evenwire_control.defences.kinds import Defence
from evenwire_control.fleet.models import Offer
from evenwire_control.fleet.protocol import HostFacts
from evenwire_control.placement.models import RUNS_AN_IMAGE, Instance


def record_offers(scope: Scope, host_id: str, facts: HostFacts) -> None:
    scope.db.execute(delete(Offer).filter_by(host_id=host_id))
    scope.db.add_all(
        Offer(kind="image", name=name, host_id=host_id, disk_mb=facts.disk_mb_of(name))
        for name in {*facts.images}
    )
    offers = {"capability": facts.capabilities, "emulated": facts.emulated()}
    offers |= {defence.value: facts.images_under(defence) for defence in Defence}
    for kind, names in offers.items():
        scope.db.add_all(Offer(kind=kind, name=name, host_id=host_id) for name in {*names})
    if facts.image_disk_mb:
        note_disks(scope, host_id)


def note_disks(scope: Scope, host_id: str) -> None:
    """Record the disks of a locked host's guests that were placed with none, or an unknown one.

    An image of one name can have a disk on this host and none on a guest's first host, and a host
    may report sizes only after its guests were placed.
    """
    size = select(Offer.disk_mb).filter_by(kind="image", host_id=host_id)
    size = size.where(Offer.name == Instance.image, Offer.disk_mb > 0)
    ungated = Instance.mitigation_domain.is_(None) & ~Instance.median_timing
    unsized = update(Instance).where(
        func.coalesce(Instance.disk_mb, 0) == 0, RUNS_AN_IMAGE, ungated
    )
    here = unsized.where(Instance.placed.any(host_id=host_id), size.exists())
    scope.db.execute(here.values(disk_mb=size.scalar_subquery()))
