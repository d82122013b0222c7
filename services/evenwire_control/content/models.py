"""The tables of corpora, clusterings and schedule sets."""

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from evenwire_control.core.columns import ClusteringColumns, CorpusColumns, ScheduleSetColumns
from evenwire_control.core.models import Owned


class Corpus(CorpusColumns, Owned):
    __tablename__ = "corpora"
    noun = "corpus"


class Clustering(ClusteringColumns, Owned):
    __tablename__ = "clusterings"
    noun = "clustering"
    MOST_NAMED = 100

    corpus_id: Mapped[str] = mapped_column(ForeignKey("corpora.id"), index=True)
    most_exposed: Mapped[list[str]] = mapped_column(default=list)


class ScheduleSet(ScheduleSetColumns, Owned):
    __tablename__ = "schedule_sets"
    noun = "schedule set"

    clustering_id: Mapped[str] = mapped_column(ForeignKey("clusterings.id"), index=True)
    checksum: Mapped[str] = mapped_column(index=True)
