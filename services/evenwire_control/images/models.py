"""The tables of images and their grants."""

from sqlalchemy import ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.core.models import Resource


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
