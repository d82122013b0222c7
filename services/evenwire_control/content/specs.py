"""What callers can ask about corpora, clusterings and schedule sets."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evenwire_control.core.fields import (
    FRACTION,
    CellSize,
    Id,
    Label,
    Name,
    Strict,
)

Objective = Annotated[
    Literal["relative", "bytes"],
    Field(description="What to minimise: the mean overhead, or the padding bytes."),
]

MinSize = Annotated[int, Field(ge=1, le=20_000_000, description="The fewest objects in a cluster.")]
Seed = Annotated[int, Field(ge=0, lt=2**32, description="One seed gives one result.")]
Budget = Annotated[float, Field(ge=0, le=1e6), FRACTION]
Effort = Annotated[float, Field(gt=0, le=20, description="Scales the search, for videos.")]
ByteRate = Annotated[float, Field(ge=1000, le=1e12)]


class CorpusSpec(Strict):
    name: Label = ""
    """A label."""
    root: Label | None = None
    """The served folder, if a listing or an archive holds more than that."""
    manifests: bool = True
    """Read an archive's DASH and HLS manifests, to find its titles."""


class ClusteringSpec(Strict):
    corpus_id: Id
    """The corpus to cluster."""
    min_size: MinSize | None = None
    """The fewest objects in a cluster. Give this or `overhead_budget`."""
    overhead_budget: Budget | None = None
    """Take the largest `min_size` whose overhead is within this fraction."""
    objective: Objective = "relative"
    previous_id: Id | None = None
    """A clustering of an earlier corpus, whose clusters objects keep where they can."""
    slack: Budget = 0.25
    """With `previous_id`, the fraction by which a document may outgrow its old ceiling and stay."""
    seed: Seed = 0
    effort: Effort = 1.0

    @model_validator(mode="after")
    def _one_goal(self) -> Self:
        if (self.min_size is None) == (self.overhead_budget is None):
            raise ValueError("give either min_size or overhead_budget")
        return self


class ScheduleOptions(Strict):
    cell_size: CellSize = 1232
    """The bytes of each datagram, which must be the same in the service."""
    first_cell_us: int = Field(default=150_000, ge=1000, le=60_000_000)
    """The time from a request's anchor to its first cell."""
    default_bytes: int = Field(default=262_144, ge=1, le=2**30)
    """The largest object with an unknown name that the default schedule can carry."""
    header_bytes: int = Field(default=2048, ge=0, le=2**20)
    """The room for a response's head. Chunk framing gets a further 1/128 of the body."""
    growth: Annotated[float, FRACTION] = Field(default=0.03, ge=0, le=100)
    """The room for an object to grow, as a fraction of its ceiling."""
    guest_rate: ByteRate = 50e6
    """The bytes a second that the guest can keep up. It sets the cells' spacing, so that a large
    object cannot outrun its guest."""


class ScheduleSetSpec(ScheduleOptions):
    clustering_id: Id
    """The clustering to make schedules for."""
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
    """The requests that the crawl makes at once."""
    host_header: Name = "localhost"
    """The `Host` of the crawl's requests."""
