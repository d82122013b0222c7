"""What the API says about images and their grants."""

from evenwire_control.core.answers import Resource
from evenwire_control.core.fields import Open


class Image(Open):
    name: str


class ImageGrant(Resource):
    image: str
    tenant_id: str | None
    public: bool
