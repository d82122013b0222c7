"""Images, and the grants that let tenants run them."""

from fastapi import APIRouter

from evenwire_api.web.call import OperatorCall, TenantCall
from evenwire_api.web.paging import Paging, list_all
from evenwire_api.web.shapes import Page
from evenwire_control.core.fields import Id, Name
from evenwire_control.images import images, models, own
from evenwire_control.images.answers import Image, ImageGrant, OwnImage
from evenwire_control.images.specs import OWN, ImageGrantSpec, OwnImageSpec

router = APIRouter(tags=["images"])

# A cursor holds no slash, and no name starts with a dot.
_OWN_CURSOR = "."


@router.get("/images")
def list_images(call: TenantCall, window: Paging) -> Page[Image]:
    """The images that the tenant may run. An operator sees all that hosts offer."""
    after = window.cursor or ""
    if after.startswith(_OWN_CURSOR):
        after = after.replace(_OWN_CURSOR, OWN, 1)
    with call.reading() as scope:
        found = [Image(name=name) for name in images.listed(scope, after, window.limit + 1)]
    return window.page(found, lambda last: last.name.replace(OWN, _OWN_CURSOR))


@router.post("/own-images", status_code=201)
def create_own_image(call: TenantCall, spec: OwnImageSpec) -> OwnImage:
    """Make an image of a file that has been uploaded. Only its tenant can see or run it."""
    disk_mb = own.inspect(call.plane, call.tenant_id, spec)
    return call.change(OwnImage, own.create, spec, disk_mb)


@router.get("/own-images")
def list_own_images(call: TenantCall, window: Paging, name: Name | None = None) -> Page[OwnImage]:
    return list_all(call, window, OwnImage, models.OwnImage, name=name)


@router.get("/own-images/{image_id}")
def get_own_image(call: TenantCall, image_id: Id) -> OwnImage:
    return call.get(OwnImage, models.OwnImage, image_id)


@router.delete("/own-images/{image_id}", status_code=204)
def delete_own_image(call: TenantCall, image_id: Id) -> None:
    call.remove(own.delete, image_id)


@router.post("/image-grants", status_code=201)
def create_image_grant(call: OperatorCall, spec: ImageGrantSpec) -> ImageGrant:
    return call.change(ImageGrant, images.grant, spec)


@router.get("/image-grants")
def list_image_grants(
    call: OperatorCall, window: Paging, image: Name | None = None
) -> Page[ImageGrant]:
    return list_all(call, window, ImageGrant, models.ImageGrant, image=image)


@router.get("/image-grants/{grant_id}")
def get_image_grant(call: OperatorCall, grant_id: Id) -> ImageGrant:
    return call.get(ImageGrant, models.ImageGrant, grant_id)


@router.delete("/image-grants/{grant_id}", status_code=204)
def delete_image_grant(call: OperatorCall, grant_id: Id) -> None:
    call.remove(images.revoke, grant_id)
