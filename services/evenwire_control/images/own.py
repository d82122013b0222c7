"""The images that tenants upload. Only its tenant can see or run one."""

from sqlalchemy import ColumnElement, select

from evenwire_control.core import clock
from evenwire_control.core.errors import Code, ControlError, not_found
from evenwire_control.core.plane import ControlPlane
from evenwire_control.core.scope import Scope
from evenwire_control.fleet import generations
from evenwire_control.fleet.protocol import DesiredImage
from evenwire_control.images.models import OwnImage
from evenwire_control.images.specs import OWN, OwnImageSpec, is_own
from evenwire_control.placement.models import WITH_GUEST, Instance, Replica
from evenwire_control.store import holds, reading
from evenwire_control.tenants.models import Tenant
from evenwire_host.guests.machines import formats

MOST_IMAGES = 1000
_NAMED_IN_ERROR = 5

RUN_BY_INSTANCE: ColumnElement[bool] = (Instance.tenant_id == OwnImage.tenant_id) & (
    Instance.image == OWN + OwnImage.name
)


def inspect(plane: ControlPlane, tenant_id: str | None, spec: OwnImageSpec) -> int:
    """Check the uploaded file, and return the size of its guests' disks in MB."""
    with plane.read(tenant_id) as scope:
        owner_id = scope.tenant().id
    try:
        with reading.open_blob(plane, owner_id, spec.sha256) as file:
            least_mb = formats.disk_mb(file, spec.format)
    except formats.BadImageError as refusal:
        raise ControlError(Code.INVALID, str(refusal)) from None
    disk_mb = spec.disk_mb or least_mb
    if not least_mb <= disk_mb <= formats.MOST_DISK_MB:
        raise ControlError(
            Code.INVALID,
            f"disk_mb must be from the image's own {least_mb:,} to {formats.MOST_DISK_MB:,}.",
        )
    return disk_mb


def create(scope: Scope, spec: OwnImageSpec, disk_mb: int) -> OwnImage:
    tenant = scope.tenant(lock=True)
    if scope.exists(scope.select(OwnImage, name=spec.name)):
        raise ControlError(
            Code.NAME_TAKEN, f"There is already an image {OWN}{spec.name}, and none can change."
        )
    if scope.count(scope.select(OwnImage)) >= MOST_IMAGES:
        raise ControlError(
            Code.QUOTA_EXCEEDED, f"A tenant may have {MOST_IMAGES:,} images. Delete some."
        )
    image = OwnImage(
        id=clock.new_id("img"),
        tenant_id=tenant.id,
        size=reading.size_of(scope, tenant.id, spec.sha256),
        disk_mb=disk_mb,
        **spec.model_dump(include={"name", "sha256", "format"}),
    )
    scope.vault.seal(image, spec.user_data.encode(), scope.vault.active(scope.db))
    holds.hold(scope, tenant.id, image.id, spec.sha256)
    return scope.add(image)


def delete(scope: Scope, image_id: str) -> OwnImage:
    # An instance is created under its tenant's lock, so none can take up the image meanwhile.
    scope.get(Tenant, scope.get(OwnImage, image_id).tenant_id, lock=True)
    image = scope.get(OwnImage, image_id, lock=True)
    using = select(Instance.id).join(OwnImage, RUN_BY_INSTANCE).where(OwnImage.id == image_id)
    using = using.where(Instance.deleted_at.is_(None))
    if ids := scope.db.scalars(using.limit(_NAMED_IN_ERROR)).all():
        raise ControlError(
            Code.IN_USE,
            f"Instances run {image.image}, among them {', '.join(ids)}. Delete them first.",
        )
    holds.release(scope, image.id)
    scope.db.delete(image)
    return image


def named(scope: Scope, tenant_id: str | None, image: str) -> OwnImage:
    query = select(OwnImage).filter_by(tenant_id=tenant_id, name=image.removeprefix(OWN))
    if (found := scope.db.scalar(query)) is None:
        raise not_found(OwnImage.noun, image)
    return found


def desired(scope: Scope, instance: Instance) -> DesiredImage | None:
    if not is_own(instance.image):
        return None
    # The instance and then its image may have been deleted since the caller read it.
    name = instance.image.removeprefix(OWN)
    found = scope.db.scalar(select(OwnImage).filter_by(tenant_id=instance.tenant_id, name=name))
    return DesiredImage.model_validate(found) if found else None


def on_host(scope: Scope, host_id: str, image_id: str) -> OwnImage:
    """Find an image that one of the host's guests runs."""
    query = (
        select(OwnImage)
        .join(Instance, RUN_BY_INSTANCE)
        .join(Instance.placed)
        .where(OwnImage.id == image_id, generations.told_to(host_id), Replica.duty.in_(WITH_GUEST))
    )
    if (found := scope.db.scalar(query.limit(1))) is None:
        raise not_found(OwnImage.noun, image_id)
    return found
