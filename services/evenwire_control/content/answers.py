"""What the API says about corpora, clusterings and schedule sets."""

from typing import Annotated, Literal

from pydantic import Field

from evenwire_control.content.specs import ClusteringSpec, CorpusSpec, Objective, ScheduleSetSpec
from evenwire_control.core.answers import Owned
from evenwire_control.core.derived import repeats
from evenwire_control.core.fields import Open

SiteKind = Annotated[
    Literal["folder", "crawled"] | None,
    Field(description="Where its pages were read from. Null if it hides files and not pages."),
]
PageCount = Annotated[int, Field(description="How many pages, without aliases and other views.")]
DownloadCount = Annotated[int, Field(description="How many other files the pages link to.")]
ShellResources = Annotated[int, Field(description="How many resources are in the shell.")]
ShellBytes = Annotated[int, Field(description="The shell's size, compressed.")]
VisitBytes = Annotated[
    int | None, Field(description="With a site: the wire bytes of a new reader's first 10 pages.")
]
VisitBytesIn = Annotated[
    int | None, Field(description="The part of `visit_bytes` that goes towards the host.")
]
VisitCost = Annotated[
    float | None,
    Field(description="`visit_bytes` over what that visit takes directly, with gzip."),
]
WireCost = Annotated[
    float | None,
    Field(
        description="The billed bytes, both ways, for each byte of content. With a site it is "
        "`visit_cost`. Otherwise objects are fetched equally often or by their weights, with the "
        "default `request_bytes`. Null if it is not known."
    ),
]
Wait = Annotated[
    int | None,
    Field(description="The time to the first cell that the guest was timed to need, if it was."),
]
Admits = Annotated[
    int, Field(description="How many exchanges may await their first cell at once. 0 is no limit.")
]


@repeats(CorpusSpec)
class Corpus(Owned):
    upload_sha256: str
    """The SHA-256 of the uploaded bytes."""
    kind: Literal["documents", "videos"]
    """What it holds."""
    objects: int
    """How many objects it has."""
    titles: int
    """How many video titles it has."""
    total_bytes: int
    """The sum of its objects' sizes."""
    digest: str
    """Equal for equal names, sizes and weights, whatever the upload's form or order."""
    notes: list[str]
    """What to know about how the upload was read."""
    site: SiteKind = None
    page_count: PageCount = 0
    download_count: DownloadCount = 0
    query_keys: list[str] = Field(default=[])
    """The keys of a URL's query that select a page."""
    own_origins: list[str] = Field(default=[])
    """The origins by which the pages name their own site."""
    foreign_origins: list[str] = Field(default=[])
    """Up to 100 other origins that pages load from, the most used first."""


@repeats(ClusteringSpec)
class Clustering(Owned):
    corpus_digest: str
    """The corpus's `digest`."""
    min_size: int
    """The fewest objects in a cluster, as given or as `overhead_budget` bought."""
    objective: Objective
    objects: int
    """How many objects it has."""
    clusters: int
    """How many clusters it has."""
    smallest_cluster: int
    """How many objects the smallest cluster has."""
    mean_overhead: float
    """The mean of the objects' overheads. 0.05 is 5%."""
    byte_overhead: float
    """All padding over all objects' own bytes."""
    max_overhead: float
    """The highest overhead of an object."""
    added: int | None
    """With `previous_id`: how many objects are new."""
    removed: int | None
    """With `previous_id`: how many objects are gone."""
    moved: int | None
    """With `previous_id`: how many had to leave the rest of their old cluster."""
    smallest_intersection: int | None
    """With `previous_id`: the fewest objects that share both an old and a new cluster."""
    exposed: int | None
    """With `previous_id`: how many have an intersection under `min_size`."""
    most_exposed: list[str]
    """Up to 100 of the `exposed` objects, the smallest intersection first."""
    exposed_pages: int | None = None
    """With `previous_id`: how many of the `exposed` objects are pages."""
    site: SiteKind = None
    shell_resources: ShellResources = 0
    shell_bytes: ShellBytes = 0
    notes: list[str] = Field(default=[])
    """What to know about the clusters, such as that there were too few pages."""


class Cluster(Open):
    cluster: int
    objects: int
    ceiling_bytes: int


class SizeBin(Open):
    from_bytes: int
    to_bytes: int
    """The first size that is left out."""
    objects: int
    """The documents or titles whose size is in the bin."""
    clusters: int
    """The clusters whose ceiling is in the bin."""


class Assignment(Open):
    name: str
    size: int
    cluster: int


@repeats(ScheduleSetSpec)
class ScheduleSet(Owned):
    header_bytes: int
    """The room for a response's head, as given or by default."""
    growth: float
    """The room for an object to grow, as given or by default."""
    schedules: int
    """How many schedules it has."""
    default_sid: int
    """The schedule for unknown names."""
    checksum: str
    """The checksum of its schedule database."""
    predicted_overhead: float
    """The clustering's mean overhead."""
    predicted_wire_overhead: float
    """The mean overhead on the wire, with whole cells, their headers and the room to grow."""
    site: SiteKind = None
    own_origins: list[str] = Field(default=[])
    """The corpus's. While the set is in force, they count as the service's `origins` too."""
    visit_bytes: VisitBytes = None
    visit_bytes_in: VisitBytesIn = None
    visit_cost: VisitCost = None
    wire_cost: WireCost = None
    wait_us: Wait = None
    admits: Admits = 0
    extra_header_bytes: int = 0
    """The room that the guest's heads were found to need beyond `header_bytes`."""
    retimed_from_id: str | None = None
    """The deployed set of which this is a copy, made when the guest was timed again."""


class Run(Open):
    offset_us: int
    count: int
    spacing_ns: int


class Schedule(Open):
    sid: int
    cells: int
    capacity_bytes: int
    runs: list[Run]


class ScheduleAssignment(Assignment):
    sid: int
