"""Which tenants may run each image.

Whoever runs an image can read all that it serves, so an image is nobody's until it is granted.
"""

from sqlalchemy import ColumnElement, select

from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError
from evenwire_control.core.scope import Scope
from evenwire_control.defences.kinds import Defence
from evenwire_control.fleet import generations
from evenwire_control.fleet.models import Host, Offer
from evenwire_control.images import own
from evenwire_control.images.models import ImageGrant, OwnImage
from evenwire_control.images.specs import OWN, ImageGrantSpec, is_own
from evenwire_control.placement.models import RUNS_AN_IMAGE, Instance
from evenwire_control.tenants.models import Tenant

_NAMED_IN_ERROR = 5


def usable_by(tenant_id: str | None) -> ColumnElement[bool]:
    """Pick the offers of images that a tenant may run. With no tenant, pick those of all images."""
    offered = Offer.kind.in_(["image", *Defence])
    if tenant_id is None:
        return offered
    return offered & Offer.name.in_(select(ImageGrant.image).where(_covers(tenant_id)))


def listed(scope: Scope, after: str, limit: int) -> list[str]:
    """List the names that hosts offer, and then the tenant's own."""
    offered = [] if is_own(after) else _offered(scope, after, limit)
    names = select(OwnImage.name).filter_by(tenant_id=scope.tenant_id)
    names = names.where(OwnImage.name > (after.removeprefix(OWN) if is_own(after) else ""))
    uploaded = scope.db.scalars(names.order_by(OwnImage.name).limit(limit - len(offered)))
    return [*offered, *(OWN + name for name in uploaded)]


def _offered(scope: Scope, after: str, limit: int) -> list[str]:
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
    relying = select(Instance.id).where(ungranted(), Instance.image == found.image)
    if ids := scope.db.scalars(relying.limit(_NAMED_IN_ERROR)).all():
        raise ControlError(
            Code.IN_USE,
            f"Instances run {found.image} under this grant, among them {', '.join(ids)}. "
            "Delete them first, or grant the image to their tenants.",
        )
    return found


def ungranted() -> ColumnElement[bool]:
    """Pick the instances whose tenants have no grant of their images."""
    grants = select(ImageGrant).where(
        ImageGrant.image == Instance.image, _covers(Instance.tenant_id)
    )
    offered = RUNS_AN_IMAGE & ~Instance.image.startswith(OWN)
    return offered & Instance.deleted_at.is_(None) & ~grants.exists()


def disk_mb(scope: Scope, image: str) -> int | None:
    """Return the largest disk that an image has on any host: 0 for none, and None if unknown."""
    if is_own(image):
        return own.named(scope, scope.tenant_id, image).disk_mb
    sizes = select(Offer.disk_mb).join(Host).where(Host.deleted_at.is_(None))
    sizes = sizes.where(usable_by(scope.tenant_id), Offer.kind == "image", Offer.name == image)
    found = scope.db.scalars(sizes.distinct()).all()
    return max(filter(None, found), default=None if None in found else 0)


def _covers(tenant_id: object) -> ColumnElement[bool]:
    return ImageGrant.tenant_id.is_(None) | (ImageGrant.tenant_id == tenant_id)
