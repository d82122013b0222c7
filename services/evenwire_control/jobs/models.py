"""The tables of jobs."""

from datetime import datetime
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.core.models import Owned


class Job(Owned):
    __tablename__ = "jobs"
    noun = "job"

    kind: Mapped[str]
    spec: Mapped[dict[str, Any]]
    resource_id: Mapped[str]
    resource_url: Mapped[str]
    state: Mapped[str] = mapped_column(default="queued", index=True)
    stage: Mapped[str] = mapped_column(default="")
    progress: Mapped[float] = mapped_column(default=0.0)
    attempts: Mapped[int] = mapped_column(default=0)
    """Also a fence: only the latest attempt may finish the job."""
    workers_lost: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[datetime]
    """When to step in: resend a queued job, take back a running one, give up on a waiting one."""
    error: Mapped[dict[str, Any] | None]
    notes: Mapped[list[str]] = mapped_column(default=list)
    finished_at: Mapped[datetime | None]
    crawl_host_id: Mapped[str | None] = mapped_column(index=True)
    lane: Mapped[str | None]
    """Jobs of one lane run one at a time, the oldest first."""


def crawl_id(job_id: str, attempts: int) -> str:
    """Name each of a job's crawls anew, or a host could take the next for the one it has made."""
    return job_id if attempts == 1 else f"{job_id}-{attempts}"
