"""The history of deploys, and what unfinished ones have made so far."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.core.models import Base, Owned


class Deploy(Owned):
    """A deploy that succeeded. It copies its figures, so that old content can still be deleted."""

    __tablename__ = "deploys"
    noun = "deploy"

    service_id: Mapped[str] = mapped_column(ForeignKey("services.id"), index=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"))
    version: Mapped[int]
    finish: Mapped[bool]
    rollback: Mapped[bool]
    force: Mapped[bool]
    dry_run: Mapped[bool]
    changed: Mapped[bool]
    corpus_id: Mapped[str]
    corpus_digest: Mapped[str]
    clustering_id: Mapped[str | None]
    schedule_set_id: Mapped[str | None]
    previous_schedule_set_id: Mapped[str | None]
    fits_old_sizes: Mapped[bool]
    min_size: Mapped[int]
    objective: Mapped[str]
    objects: Mapped[int]
    clusters: Mapped[int]
    mean_overhead: Mapped[float]
    predicted_wire_overhead: Mapped[float]
    added: Mapped[int] = mapped_column(default=0)
    added_names: Mapped[list[str]] = mapped_column(default=list)
    removed: Mapped[int] = mapped_column(default=0)
    removed_names: Mapped[list[str]] = mapped_column(default=list)
    moved: Mapped[int | None]
    smallest_intersection: Mapped[int | None]
    exposed: Mapped[int | None]
    most_exposed: Mapped[list[str]]
    notes: Mapped[list[str]]


class Draft(Base):
    """Marks a clustering or a schedule set as made by a deploy that has not rolled it out."""

    __tablename__ = "drafts"

    resource_id: Mapped[str] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"))
