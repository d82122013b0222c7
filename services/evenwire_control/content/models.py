"""The tables of corpora, clusterings and schedule sets."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.core.models import Owned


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
