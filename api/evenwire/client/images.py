"""Images, and the grants that let tenants run them."""

from collections.abc import Iterator

from evenwire.client.base import Model, Resource
from evenwire.client.collection import Collection


class Image(Model):
    name: str


class ImageGrant(Resource):
    image: str
    tenant_id: str | None
    public: bool


class ImageGrants(Collection[ImageGrant]):
    _path = "image-grants"
    _model = ImageGrant

    def create(
        self, image: str, *, tenant_id: str | None = None, public: bool = False
    ) -> ImageGrant:
        """Let one tenant run an image, or with `public` let all."""
        body = {"image": image, "tenant_id": tenant_id, "public": public}
        return self._api.post(ImageGrant, self._path, body)

    def list(self, *, image: str | None = None) -> Iterator[ImageGrant]:
        return self._list(image=image)
