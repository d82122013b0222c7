"""What the API says about images and their grants."""

from evenwire_control.core.answers import Resource
from evenwire_control.core.derived import repeats
from evenwire_control.core.fields import Open
from evenwire_control.images.specs import ImageGrantSpec


class Image(Open):
    name: str


@repeats(ImageGrantSpec)
class ImageGrant(Resource):
    """An operator's leave for one tenant, or for all, to run an image."""
