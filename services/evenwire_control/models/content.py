"""Jobs, and the immutable things that they make."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.models.base import Base, Owned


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


class Corpus(Owned):
    __tablename__ = "corpora"
    noun = "corpus"

    name: Mapped[str]
    root: Mapped[str | None]
    manifests: Mapped[bool]
    upload_sha256: Mapped[str]
    kind: Mapped[str]
    objects: Mapped[int]
    titles: Mapped[int]
    total_bytes: Mapped[int]
    digest: Mapped[str]
    notes: Mapped[list[str]]


class Clustering(Owned):
    __tablename__ = "clusterings"
    noun = "clustering"
    MOST_NAMED = 100

    corpus_id: Mapped[str] = mapped_column(ForeignKey("corpora.id"), index=True)
    corpus_digest: Mapped[str]
    previous_id: Mapped[str | None]
    min_size: Mapped[int]
    overhead_budget: Mapped[float | None]
    objective: Mapped[str]
    slack: Mapped[float]
    seed: Mapped[int]
    effort: Mapped[float]
    objects: Mapped[int]
    clusters: Mapped[int]
    smallest_cluster: Mapped[int]
    mean_overhead: Mapped[float]
    byte_overhead: Mapped[float]
    max_overhead: Mapped[float]
    added: Mapped[int | None]
    removed: Mapped[int | None]
    moved: Mapped[int | None]
    smallest_intersection: Mapped[int | None]
    exposed: Mapped[int | None]
    most_exposed: Mapped[list[str]] = mapped_column(default=list)


class ScheduleSet(Owned):
    __tablename__ = "schedule_sets"
    noun = "schedule set"

    clustering_id: Mapped[str] = mapped_column(ForeignKey("clusterings.id"), index=True)
    also_fits_clustering_id: Mapped[str | None]
    also_fits_schedule_set_id: Mapped[str | None]
    profile_id: Mapped[str | None]
    cell_size: Mapped[int]
    first_cell_us: Mapped[int]
    default_bytes: Mapped[int]
    header_bytes: Mapped[int]
    growth: Mapped[float]
    guest_rate: Mapped[float]
    schedules: Mapped[int]
    default_sid: Mapped[int]
    checksum: Mapped[str] = mapped_column(index=True)
    predicted_overhead: Mapped[float]
    predicted_wire_overhead: Mapped[float]


class Analysis(Owned):
    """A job's findings, which are only ever read whole."""

    __abstract__ = True

    spec: Mapped[dict[str, Any]]
    result: Mapped[dict[str, Any]]


class Plan(Analysis):
    __tablename__ = "plans"
    noun = "plan"


class Comparison(Analysis):
    __tablename__ = "comparisons"
    noun = "comparison"


class Profile(Analysis):
    __tablename__ = "profiles"
    noun = "profile"


class Audit(Analysis):
    __tablename__ = "audits"
    noun = "audit"
