"""The tables of hosts."""

from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, ForeignKey, case
from sqlalchemy.orm import Mapped, mapped_column, relationship

from evenwire_control.core import clock
from evenwire_control.core.models import (
    Base,
    Resource,
    Retained,
    unique_until_deleted,
)

PROCESS_SILENCE = timedelta(seconds=45)
# An offline host counts as reachable for this long, because it may only be reconnecting.
OFFLINE_GRACE = timedelta(minutes=2)


class ApiProcess(Base):
    """When an API process last ran. The streams of one that has vanished count as closed."""

    __tablename__ = "api_processes"

    id: Mapped[str] = mapped_column(primary_key=True)
    seen_at: Mapped[datetime]
    watching_since: Mapped[datetime | None]
    """Since when it has run without a gap, and without many hosts being silent at once."""


class Host(Retained, Resource):
    __tablename__ = "hosts"
    __table_args__ = (unique_until_deleted("uq_hosts_name", "name"),)
    noun = "host"

    name: Mapped[str]
    facts: Mapped[dict[str, Any]]
    """As reported. Placement reads the copies below, and the host's offers."""
    grade: Mapped[str]
    cpus: Mapped[int]
    memory_mb: Mapped[int]
    cells_per_second: Mapped[int]
    disk_mb: Mapped[int] = mapped_column(default=0)
    zone: Mapped[str]
    rack: Mapped[str]
    replica_endpoint: Mapped[str | None]
    min_run_us: Mapped[int]
    join_token_id: Mapped[str]
    cordoned: Mapped[bool] = mapped_column(default=False)
    generation: Mapped[int] = mapped_column(default=1)
    generation_in_force: Mapped[int] = mapped_column(default=0)
    error: Mapped[str | None]
    strays: Mapped[list[str]] = mapped_column(default=list)
    strays_to_remove: Mapped[list[str]] = mapped_column(default=list)
    usage_complete_before: Mapped[datetime]
    seen_at: Mapped[datetime] = mapped_column(default=clock.now)
    silent_after: Mapped[datetime | None]
    """When its agent will have missed three heartbeats. Null if the agent sends none."""
    lost_at: Mapped[datetime | None]
    """When its silence was taken for its death. Null again once it has caught up."""
    stream_id: Mapped[str | None]
    process_id: Mapped[str | None] = mapped_column(
        ForeignKey("api_processes.id", ondelete="SET NULL")
    )
    process: Mapped[ApiProcess | None] = relationship()

    @property
    def endpoint(self) -> str:
        return str(self.facts["endpoint"])

    @property
    def online(self) -> bool:
        now = clock.now()
        streaming = self.process is not None and self.process.seen_at > now - PROCESS_SILENCE
        return streaming and (self.silent_after is None or self.silent_after > now)

    @property
    def unreachable(self) -> bool:
        """Whether what it last reported is too old to be believed."""
        if self.silent_after is not None:
            return self.silent_after <= clock.now()
        return not self.online and self.seen_at <= clock.now() - OFFLINE_GRACE

    @property
    def generation_lag(self) -> int:
        return self.generation - self.generation_in_force


def is_online() -> ColumnElement[bool]:
    """`Host.online`, as a condition."""
    now = clock.now()
    beating = Host.silent_after.is_(None) | (Host.silent_after > now)
    return Host.process.has(ApiProcess.seen_at > now - PROCESS_SILENCE) & beating


def is_unreachable() -> ColumnElement[bool]:
    """`Host.unreachable`, as a condition."""
    now = clock.now()
    absent = ~is_online() & (Host.seen_at <= now - OFFLINE_GRACE)
    return case((Host.silent_after.is_(None), absent), else_=Host.silent_after <= now)


class Offer(Base):
    """An image or a capability that a host advertises.

    Each defence is a kind too, as is `emulated`. Their rows name the images that they cover.
    """

    __tablename__ = "offers"

    kind: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    host_id: Mapped[str] = mapped_column(ForeignKey("hosts.id"), primary_key=True, index=True)
    disk_mb: Mapped[int | None]
    """For an image: the size of its disk, 0 if it has none, or null if that is not known."""
