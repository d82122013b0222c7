"""Images: which hosts offer each, and which tenants may run it.

Whoever runs an image can read all that it serves, so an image is nobody's until it is granted.
"""

from sqlalchemy import ColumnElement, delete, func, select, update

from evenwire_control import clock, generations
from evenwire_control.defences import Defence
from evenwire_control.errors import Code, ControlError
from evenwire_control.models import Host, ImageGrant, Instance, Offer, Tenant
from evenwire_control.protocol import HostFacts
from evenwire_control.scope import Scope
from evenwire_control.specs import ImageGrantSpec

_NAMED_IN_ERROR = 5


def usable_by(tenant_id: str | None) -> ColumnElement[bool]:
    """Pick the offers of images that a tenant may run. With no tenant, pick those of all images."""
    offered = Offer.kind.in_(["image", *Defence])
    if tenant_id is None:
        return offered
    return offered & Offer.name.in_(select(ImageGrant.image).where(_covers(tenant_id)))


def listed(scope: Scope, after: str, limit: int) -> list[str]:
    names = select(Offer.name).join(Host).where(usable_by(scope.tenant_id), Offer.name > after)
    names = names.where(~Host.cordoned, Host.deleted_at.is_(None))
    return [*scope.db.scalars(names.distinct().order_by(Offer.name).limit(limit))]


def grant(scope: Scope, spec: ImageGrantSpec) -> ImageGrant:
    """Grant an image, which no host need offer yet. Granting it again changes nothing."""
    tenant_id = spec.tenant_id or scope.tenant_id
    if spec.public == (tenant_id is not None):
        raise ControlError(Code.INVALID, "Grant an image either to one tenant or as public.")
    if tenant_id is not None:
        scope.get(Tenant, tenant_id, lock=True)
    named = {"image": spec.image, "tenant_id": tenant_id}
    scope.db.add_unless_present(ImageGrant, id=clock.new_id("grn"), created_at=clock.now(), **named)
    return scope.db.scalars(select(ImageGrant).filter_by(**named)).one()


def revoke(scope: Scope, grant_id: str) -> ImageGrant:
    """Withdraw a grant, unless an instance relies on it: that one would go on serving the image."""
    generations.lock_placement(scope)
    found = scope.get(ImageGrant, grant_id)
    scope.db.delete(found)
    scope.db.flush()
    still = select(ImageGrant).where(ImageGrant.image == found.image, _covers(Instance.tenant_id))
    relying = select(Instance.id).filter_by(
        image=found.image, deleted_at=None, managed_by="evenwire"
    )
    if ids := scope.db.scalars(relying.where(~still.exists()).limit(_NAMED_IN_ERROR)).all():
        raise ControlError(
            Code.IN_USE,
            f"Instances run {found.image} under this grant, among them {', '.join(ids)}. "
            "Delete them first, or grant the image to their tenants.",
        )
    return found


def disk_mb(scope: Scope, image: str) -> int | None:
    """Return the largest disk that an image has on any host: 0 for none, and None if unknown."""
    sizes = select(Offer.disk_mb).join(Host).where(Host.deleted_at.is_(None))
    sizes = sizes.where(usable_by(scope.tenant_id), Offer.kind == "image", Offer.name == image)
    found = scope.db.scalars(sizes.distinct()).all()
    return max(filter(None, found), default=None if None in found else 0)


def disk_mb_on(scope: Scope, host_id: str, image: str) -> int:
    offer = select(Offer.disk_mb).filter_by(kind="image", name=image, host_id=host_id)
    return scope.db.scalar(offer) or 0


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
        _size_unknown_disks(scope, host_id)


def _size_unknown_disks(scope: Scope, host_id: str) -> None:
    """Count the disks of guests that were placed before their host reported any sizes."""
    size = select(func.nullif(Offer.disk_mb, 0)).filter_by(kind="image", host_id=host_id)
    size = size.where(Offer.name == Instance.image)
    unknown = Instance.disk_mb.is_(None) & Instance.placed.any(host_id=host_id)
    scope.db.execute(update(Instance).where(unknown).values(disk_mb=size.scalar_subquery()))


def _covers(tenant_id: object) -> ColumnElement[bool]:
    return ImageGrant.tenant_id.is_(None) | (ImageGrant.tenant_id == tenant_id)
