"""What the API says about corpora, clusterings and schedule sets."""

from typing import Literal

from evenwire_control.content.specs import Objective
from evenwire_control.core.answers import Owned
from evenwire_control.core.fields import Open


class Corpus(Owned):
    name: str
    root: str | None
    manifests: bool
    upload_sha256: str
    """Of the uploaded bytes."""
    kind: Literal["documents", "videos"]
    objects: int
    titles: int
    total_bytes: int
    digest: str
    """Equal for equal names, sizes and weights, whatever the upload's form or order."""
    notes: list[str]
    """What to know about how the upload was read."""


class Clustering(Owned):
    corpus_id: str
    corpus_digest: str
    previous_id: str | None
    min_size: int
    overhead_budget: float | None
    objective: Objective
    slack: float
    seed: int
    effort: float
    objects: int
    clusters: int
    smallest_cluster: int
    mean_overhead: float
    """The mean of the objects' overheads. 0.05 is 5%."""
    byte_overhead: float
    """All padding over all objects' own bytes."""
    max_overhead: float
    added: int | None
    removed: int | None
    moved: int | None
    """With `previous_id`: how many had to leave the rest of their old cluster."""
    smallest_intersection: int | None
    """With `previous_id`: the fewest objects that share both an old and a new cluster."""
    exposed: int | None
    """With `previous_id`: how many have an intersection under `min_size`."""
    most_exposed: list[str]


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
    """The clusters whose ceiling is."""


class Assignment(Open):
    name: str
    size: int
    cluster: int


class ScheduleSet(Owned):
    clustering_id: str
    also_fits_clustering_id: str | None
    also_fits_schedule_set_id: str | None
    profile_id: str | None
    cell_size: int
    first_cell_us: int
    default_bytes: int
    header_bytes: int
    growth: float
    guest_rate: float
    schedules: int
    default_sid: int
    checksum: str
    predicted_overhead: float
    """The clustering's mean overhead."""
    predicted_wire_overhead: float
    """The same on the wire: with whole cells, their headers and the room to grow."""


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
