"""The tables that say where each file is, and what needs it."""

from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.core.models import Base


class Account(Base):
    """One tenant's totals. Its row is locked for every change to that tenant's files."""

    __tablename__ = "store_accounts"

    tenant_id: Mapped[str] = mapped_column(ForeignKey("tenants.id"), primary_key=True)
    files: Mapped[int]
    charged_bytes: Mapped[int]
    prune_after: Mapped[datetime] = mapped_column(index=True)
    purge_asked_at: Mapped[datetime | None]
    """Set while pruned files wait to be erased from the store with no delay."""


class Blob(Base):
    """A file. It lies either within the pack `pack_id`, or in the packs of `upload_id`."""

    __tablename__ = "blobs"
    noun = "uploaded file"

    tenant_id: Mapped[str] = mapped_column(ForeignKey("tenants.id"), primary_key=True)
    sha256: Mapped[str] = mapped_column(primary_key=True)
    size: Mapped[int]
    received: Mapped[int]
    complete: Mapped[bool]
    """All of it has arrived, and has its hash."""
    wanted_at: Mapped[datetime]
    """When it was last uploaded or asked about."""
    pack_id: Mapped[str | None] = mapped_column(index=True)
    start: Mapped[int] = mapped_column(default=0)
    upload_id: Mapped[str | None]
    parts: Mapped[int] = mapped_column(default=0)


class PackState(StrEnum):
    WRITING = "writing"
    LIVE = "live"
    RETIRED = "retired"


class Pack(Base):
    """An object in the store: many small files, or one part of an upload.

    It never changes, and its name is never used again, so deleting one cannot race with an upload.
    """

    __tablename__ = "packs"
    __table_args__ = (Index("ix_packs_upload_id", "upload_id", "position"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    tenant_id: Mapped[str] = mapped_column(ForeignKey("tenants.id"), index=True)
    size: Mapped[int]
    state: Mapped[str]
    erase_after: Mapped[datetime | None] = mapped_column(index=True)
    upload_id: Mapped[str | None]
    position: Mapped[int | None]


class Hold(Base):
    """A claim on a file by a release, an image or a job."""

    __tablename__ = "blob_holds"

    owner_id: Mapped[str] = mapped_column(primary_key=True)
    sha256: Mapped[str] = mapped_column(primary_key=True)
    manifest: Mapped[bool] = mapped_column(primary_key=True)
    """The file is a manifest, and the claim covers all that it lists."""
    tenant_id: Mapped[str] = mapped_column(ForeignKey("tenants.id"), index=True)
