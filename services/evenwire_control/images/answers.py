"""What the API says about images and their grants."""

from evenwire_control.core.answers import Owned, Resource
from evenwire_control.core.derived import repeats
from evenwire_control.core.fields import Open
from evenwire_control.images.specs import ImageGrantSpec, OwnImageFile


class Image(Open):
    name: str


@repeats(ImageGrantSpec)
class ImageGrant(Resource):
    """An operator's leave for one tenant, or for all, to run an image."""


@repeats(OwnImageFile)
class OwnImage(Owned):
    """A virtual machine's image that a tenant has uploaded. It never changes."""

    image: str
    """What an instance calls it."""
    size: int
    """The bytes of the file, which count against the quota `storage_mb`."""
    disk_mb: int
    """The size of each guest's disk, which counts against the quota `disk_mb`."""
