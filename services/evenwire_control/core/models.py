"""What every table shares, and the tables that belong to no feature."""

from datetime import UTC, datetime
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    ColumnElement,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    MetaData,
    Text,
    TypeDecorator,
    false,
    text,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from evenwire_control.core import clock


class UtcTime(TypeDecorator[datetime]):
    """A moment that comes back in UTC, although SQLite stores no zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        int: BigInteger,
        float: Double,
        str: Text,
        datetime: UtcTime,
        dict[str, Any]: JSON,
        list[str]: JSON,
        list[dict[str, Any]]: JSON,
    }

    @classmethod
    def visible_to(cls, tenant_id: str) -> ColumnElement[bool]:
        """Pick the rows that a tenant may see. A table that names no tenant shows it none."""
        owner = cls.__table__.c.get("tenant_id")
        return false() if owner is None else owner == tenant_id


class Resource(Base):
    """A row that the API names by its ID."""

    __abstract__ = True
    noun: ClassVar[str]

    id: Mapped[str] = mapped_column(primary_key=True, sort_order=-3)
    created_at: Mapped[datetime] = mapped_column(default=clock.now, sort_order=-2)


class Owned(Resource):
    """A resource that one tenant alone may see."""

    __abstract__ = True

    tenant_id: Mapped[str] = mapped_column(ForeignKey("tenants.id"), index=True, sort_order=-1)


class Retained:
    """A row that outlives its deletion, because bills refer to it."""

    deleted_at: Mapped[datetime | None]


def unique_until_deleted(name: str, *columns: str) -> Index:
    live = text("deleted_at IS NULL")
    return Index(name, *columns, unique=True, sqlite_where=live, postgresql_where=live)


class Sealed:
    """A secret, encrypted under one key of the vault."""

    sealed: Mapped[bytes | None]
    sealed_with: Mapped[str | None] = mapped_column(index=True)


class Setting(Base):
    """One value for the whole installation. Its row doubles as a lock."""

    __tablename__ = "settings"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[str]


class Chunk(Base):
    """A piece of something large. The database holds them all, so one backup has everything."""

    __tablename__ = "chunks"

    owner_id: Mapped[str] = mapped_column(primary_key=True)
    part: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    tenant_id: Mapped[str] = mapped_column(ForeignKey("tenants.id"), index=True)
    size: Mapped[int]
    first_key: Mapped[bytes | None]
    data: Mapped[bytes]
