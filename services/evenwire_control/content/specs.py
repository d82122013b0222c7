"""What callers can ask about corpora, clusterings and schedule sets."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evenwire_control.core.fields import (
    FRACTION,
    CellSize,
    Id,
    Label,
    Name,
    Origin,
    Strict,
)

Objective = Annotated[
    Literal["relative", "bytes"],
    Field(description="What to minimise: the mean overhead, or the padding bytes."),
]
ObjectiveOrDefault = Annotated[
    Literal["relative", "bytes"] | None,
    Field(
        description="What to minimise: the mean overhead, or the padding bytes. By default `bytes` "
        "for pages, and otherwise `relative`."
    ),
]
AllowedOrigins = Annotated[list[Origin], Field(max_length=64)]
ViewBytes = Annotated[int, Field(ge=256, le=2**20)]
FirstCell = Annotated[int, Field(ge=1000, le=60_000_000)]
FormBytes = Annotated[int, Field(ge=0, le=2**20)]
Concurrency = Annotated[int, Field(ge=0, le=65_536)]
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
    pages: bool = True
    """Read an archive's HTML, to hide whole pages and not only files."""


class ClusteringSpec(Strict):
    corpus_id: Id
    """The corpus to cluster."""
    min_size: MinSize | None = None
    """The fewest objects in a cluster. Give this or `overhead_budget`."""
    overhead_budget: Budget | None = None
    """Take the largest `min_size` whose overhead is within this fraction."""
    objective: ObjectiveOrDefault = None
    previous_id: Id | None = None
    """A clustering of an earlier corpus, whose clusters objects keep where they can."""
    afresh: bool = False
    """With `previous_id`: keep none of its clusters, and only count what that exposes."""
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
    first_cell_us: FirstCell = 150_000
    """The time from a request's anchor to its first cell. A deploy may lengthen it."""
    default_bytes: int = Field(default=262_144, ge=1, le=2**30)
    """The largest object with an unknown name that the default schedule can carry."""
    header_bytes: int | None = Field(default=None, ge=0, le=2**20)
    """The room for a response's head. Chunk framing gets a further 1/128 of the body. By default
    512 in a folder's bundles, and otherwise 2,048."""
    growth: Annotated[float, Field(ge=0, le=100), FRACTION] | None = None
    """The room for an object to grow, as a fraction of its ceiling. By default 0.25 for a crawled
    server's pages, and otherwise 0.03."""
    guest_rate: ByteRate = 50e6
    """The bytes a second that the guest can keep up. It sets the cells' spacing, so that a large
    object cannot outrun its guest."""
    view_bytes: ViewBytes | None = None
    """With a site, the room in a request that has no body. By default two cells for a folder, and
    8,192 for a crawled server."""
    form_bytes: FormBytes | None = None
    """With a site, the least room in a request that has a body. By default the service's
    `request_bytes` for a folder, and 65,536 for a crawled server."""
    allowed_origins: AllowedOrigins = Field(default=[])
    """Other sites that pages may load from. Those requests do not go through the tunnel."""
    concurrency: Concurrency = 0
    """How many exchanges may await their first cell at once. Others wait their turn. 0 is no limit
    until a deploy measures one."""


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
