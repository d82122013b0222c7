"""The history of deploys, and what unfinished ones have made so far."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.core.columns import DeployColumns
from evenwire_control.core.models import Base, Owned


class Deploy(DeployColumns, Owned):
    """A deploy that succeeded. It copies its figures, so that old content can still be deleted."""

    __tablename__ = "deploys"
    noun = "deploy"

    service_id: Mapped[str] = mapped_column(ForeignKey("services.id"), index=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"))
    release_id: Mapped[str | None]
    added: Mapped[int] = mapped_column(default=0)
    added_names: Mapped[list[str]] = mapped_column(default=list)
    removed: Mapped[int] = mapped_column(default=0)
    removed_names: Mapped[list[str]] = mapped_column(default=list)


class Draft(Base):
    """Marks a corpus, clustering or schedule set as made by a job that has not rolled it out."""

    __tablename__ = "drafts"

    resource_id: Mapped[str] = mapped_column(primary_key=True)
    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id"))
