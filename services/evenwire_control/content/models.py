"""The tables of corpora, clusterings and schedule sets."""

from typing import Literal, NamedTuple

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.core.columns import ClusteringColumns, CorpusColumns, ScheduleSetColumns
from evenwire_control.core.models import Owned


class Corpus(CorpusColumns, Owned):
    __tablename__ = "corpora"
    noun = "corpus"

    @property
    def default_objective(self) -> Literal["relative", "bytes"]:
        return "bytes" if self.site and not self.titles else "relative"


class Clustering(ClusteringColumns, Owned):
    __tablename__ = "clusterings"
    noun = "clustering"
    MOST_NAMED = 100

    corpus_id: Mapped[str] = mapped_column(ForeignKey("corpora.id"), index=True)
    most_exposed: Mapped[list[str]] = mapped_column(default=list)


class Tuning(NamedTuple):
    """What a schedule set has from timing a guest."""

    wait_us: int | None = None
    admits: int = 0
    extra_header_bytes: int = 0


class ScheduleSet(ScheduleSetColumns, Owned):
    __tablename__ = "schedule_sets"
    noun = "schedule set"

    clustering_id: Mapped[str] = mapped_column(ForeignKey("clusterings.id"), index=True)
    checksum: Mapped[str] = mapped_column(index=True)
    chosen_header_bytes: Mapped[int | None]
    chosen_growth: Mapped[float | None]
    """As the tenant gave them. Null is the default, which changes with the kind of site."""
    deployed: Mapped[bool] = mapped_column(default=False)
    """A deploy has put it in force, so a rollback to it resumes the timing of the guest."""

    @property
    def tuning(self) -> Tuning:
        return Tuning(self.wait_us, self.admits, self.extra_header_bytes)

    @property
    def timed(self) -> bool:
        return self.wait_us is not None or self.profile_id is not None
