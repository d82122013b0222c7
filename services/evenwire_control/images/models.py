"""The tables of images, their grants, and the disks that are moving."""

from typing import Any

from sqlalchemy import JSON, ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.core.models import Owned, Resource, Sealed
from evenwire_control.images.specs import OWN


class ImageGrant(Resource):
    """Lets one tenant run an image or, with no tenant, lets all."""

    __tablename__ = "image_grants"
    __table_args__ = (
        UniqueConstraint("image", "tenant_id"),
        Index(
            "uq_image_grants_public",
            "image",
            unique=True,
            sqlite_where=text("tenant_id IS NULL"),
            postgresql_where=text("tenant_id IS NULL"),
        ),
    )
    noun = "image grant"

    image: Mapped[str]
    tenant_id: Mapped[str | None] = mapped_column(ForeignKey("tenants.id"), index=True)

    @property
    def public(self) -> bool:
        return self.tenant_id is None


class OwnImage(Sealed, Owned):
    """An image that a tenant has uploaded. The sealed secret is its user data."""

    __tablename__ = "own_images"
    __table_args__ = (UniqueConstraint("tenant_id", "name"),)
    noun = "image"

    name: Mapped[str]
    sha256: Mapped[str]
    format: Mapped[str]
    size: Mapped[int]
    disk_mb: Mapped[int]

    @property
    def image(self) -> str:
        return OWN + self.name


class DiskCopy(Owned):
    """A guest's disk on its way between two hosts. It is removed once its instance is deleted."""

    __tablename__ = "disk_copies"
    noun = "disk copy"

    instance_id: Mapped[str] = mapped_column(unique=True)
    from_host_id: Mapped[str]
    to_host_id: Mapped[str]
    pieces: Mapped[int] = mapped_column(default=0)
    sent_bytes: Mapped[int] = mapped_column(default=0)
    summary: Mapped[dict[str, Any] | None] = mapped_column(JSON(none_as_null=True))
    """What the sending host says of the whole, once it has sent every piece."""

    @property
    def sent(self) -> bool:
        return self.summary is not None
