"""What callers can ask about images and their grants."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from evenwire_control.core.fields import Checksum, Id, Name, Strict

OWN = "own/"
"""No name that a host offers has a slash, so a tenant's image cannot be taken for one."""
MOST_USER_DATA = 65_536

ImageName = Annotated[
    str,
    StringConstraints(pattern=rf"^({OWN})?[A-Za-z0-9][A-Za-z0-9._-]{{0,127}}$"),
    Field(json_schema_extra={"x-form": "the name of an image, or `own/NAME` for one's own"}),
]


def is_own(image: str) -> bool:
    return image.startswith(OWN)


class ImageGrantSpec(Strict):
    image: Name
    """An image that hosts offer, or will."""
    tenant_id: Id | None = None
    """The tenant that may run it, which is the one that the operator acts for unless given."""
    public: bool = False
    """Let every tenant run the image, and so read whatever it serves."""


class OwnImageFile(Strict):
    name: Name
    """Unique among the tenant's images. An instance names it as `own/NAME`."""
    sha256: Checksum
    """The hash of the file, which has been uploaded to `/v1/blobs`."""
    format: Literal["qcow2", "raw"]
    """The file's format. It is never guessed, and a file of another format is refused."""


class OwnImageSpec(OwnImageFile):
    disk_mb: int | None = Field(default=None, ge=1, le=2**30)
    """The size of each guest's disk, if it should be larger than the image's."""
    user_data: str = Field(default="", max_length=MOST_USER_DATA, repr=False)
    """What cloud-init gets at a guest's first boot. It is stored encrypted, and never shown."""
