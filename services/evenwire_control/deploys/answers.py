"""What the API says about deploys."""

from pydantic import Field

from evenwire_control.content.answers import (
    Admits,
    DownloadCount,
    PageCount,
    ShellBytes,
    ShellResources,
    SiteKind,
    VisitBytes,
    VisitBytesIn,
    VisitCost,
    Wait,
    WireCost,
)
from evenwire_control.content.specs import Objective
from evenwire_control.core.answers import Owned


class Deploy(Owned):
    """A deploy that succeeded. What it names may have been deleted since."""

    service_id: str
    job_id: str
    version: int
    """The service's version before this deploy."""
    finish: bool
    rollback: bool
    force: bool
    dry_run: bool
    changed: bool
    """Whether the service got another schedule set or, in a dry run, would have."""
    corpus_id: str
    """The corpus that was clustered, which may be an earlier one with the same digest."""
    corpus_digest: str
    """Equal for equal names, sizes and weights."""
    clustering_id: str | None
    """Its clustering. Null after a dry run that would change the clusters and did not keep it."""
    schedule_set_id: str | None
    """The set that it put in force. Null after a dry run that would change the service."""
    previous_schedule_set_id: str | None
    """The set that was in force before."""
    fits_old_sizes: bool
    """The schedules also fit earlier content, until a deploy with `finish`."""
    min_size: int
    objective: Objective
    objects: int
    """How many objects the corpus has."""
    clusters: int
    """How many clusters they form."""
    mean_overhead: float
    """The mean of the objects' overheads. 0.05 is 5%."""
    predicted_wire_overhead: float
    """The mean overhead on the wire, with whole cells, their headers and the room to grow."""
    added: int
    """How many names the service's previous corpus did not have."""
    added_names: list[str]
    """The first 100 of them."""
    removed: int
    """How many names only the service's previous corpus had."""
    removed_names: list[str]
    """The first 100 of them."""
    moved: int | None
    """How many objects had to leave their old cluster. Null, as `exposed` is, for a first
    clustering and for one that was not made from the clustering in force."""
    smallest_intersection: int | None
    """The fewest objects that share both an old and a new cluster."""
    exposed: int | None
    """How many objects have an intersection under `min_size`."""
    most_exposed: list[str]
    """The names of up to 100 `exposed` objects, the smallest intersection first."""
    notes: list[str]
    """What to know about the clusters, and what the check and the timing found."""
    afresh: bool = False
    """It kept none of the service's clusters."""
    exposed_pages: int | None = None
    """How many of the `exposed` objects are pages."""
    site: SiteKind = None
    page_count: PageCount = 0
    download_count: DownloadCount = 0
    shell_resources: ShellResources = 0
    shell_bytes: ShellBytes = 0
    visit_bytes: VisitBytes = None
    visit_bytes_in: VisitBytesIn = None
    visit_cost: VisitCost = None
    wire_cost: WireCost = None
    allowed_origins: list[str] = Field(default=[])
    """Other sites that pages may load from."""
    blocked_origins: list[str] = Field(default=[])
    """Other sites that pages try to load from, and may not."""
    wait_us: Wait = None
    admits: Admits = 0
    release_id: str | None = None
    """For a publish, the release that it put in force or found there."""
