"""Images, and the grants that let tenants run them."""

from fastapi import APIRouter

from evenwire_api.web.call import OperatorCall, TenantCall
from evenwire_api.web.paging import Paging, list_all
from evenwire_api.web.shapes import Page
from evenwire_control.core.fields import Id, Name
from evenwire_control.images import images, models
from evenwire_control.images.answers import Image, ImageGrant
from evenwire_control.images.specs import ImageGrantSpec

router = APIRouter(tags=["images"])


@router.get("/images")
def list_images(call: TenantCall, window: Paging) -> Page[Image]:
    """The images that hosts offer and the tenant may run. An operator sees all that they offer."""
    with call.reading() as scope:
        names = images.listed(scope, window.cursor or "", window.limit + 1)
    return window.page([Image(name=name) for name in names], lambda last: last.name)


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
