"""What callers can ask about corpora, clusterings and schedule sets."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evenwire_control.core.fields import (
    CellSize,
    Id,
    Label,
    Name,
    Strict,
)

Objective = Literal["relative", "bytes"]

MinSize = Annotated[int, Field(ge=1, le=20_000_000)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Budget = Annotated[float, Field(ge=0, le=1e6)]
Effort = Annotated[float, Field(gt=0, le=20)]
ByteRate = Annotated[float, Field(ge=1000, le=1e12)]


class CorpusSpec(Strict):
    name: Label = ""
    root: Label | None = None
    """The served folder, if a listing or an archive holds more than that."""
    manifests: bool = True
    """Read an archive's DASH and HLS manifests, to find its titles."""


class ClusteringSpec(Strict):
    corpus_id: Id
    min_size: MinSize | None = None
    overhead_budget: Budget | None = None
    """In place of `min_size`: take the largest one whose overhead is within this. 0.05 is 5%."""
    objective: Objective = "relative"
    previous_id: Id | None = None
    """A clustering of an earlier corpus, whose clusters objects keep where they can."""
    slack: Budget = 0.25
    """With `previous_id`: how far a document may outgrow its old ceiling and stay."""
    seed: Seed = 0
    effort: Effort = 1.0
    """Scales the search, for videos."""

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if (self.min_size is None) == (self.overhead_budget is None):
            raise ValueError("give either min_size or overhead_budget")
        return self


class ScheduleOptions(Strict):
    cell_size: CellSize = 1232
    first_cell_us: int = Field(default=150_000, ge=1000, le=60_000_000)
    default_bytes: int = Field(default=262_144, ge=1, le=2**30)
    """The largest object with an unknown name that the default schedule can carry."""
    header_bytes: int = Field(default=2048, ge=0, le=2**20)
    growth: float = Field(default=0.03, ge=0, le=100)
    """Room for an object to grow, as a fraction of its ceiling."""
    guest_rate: ByteRate = 50e6
    """Bytes a second that the guest can keep up."""


class ScheduleSetSpec(ScheduleOptions):
    clustering_id: Id
    also_fits_clustering_id: Id | None = None
    """The clustering of the content being replaced. Each name then fits its old and new size."""
    also_fits_schedule_set_id: Id | None = None
    """The set in force. All that it fits still fits, however many deploys are unfinished."""
    profile_id: Id | None = None
    """Time the schedules by this profile's traces and rule, in place of the safe defaults."""


class CrawlSpec(Strict):
    service_id: Id
    """A running service. Its host crawls objects of its active schedule set."""
    concurrency: int = Field(default=6, ge=1, le=60)
    host_header: Name = "localhost"
