"""What the API says about corpora, clusterings and schedule sets."""

from typing import Literal

from evenwire_control.content.specs import ClusteringSpec, CorpusSpec, ScheduleSetSpec
from evenwire_control.core.answers import Owned
from evenwire_control.core.derived import repeats
from evenwire_control.core.fields import Open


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


@repeats(ClusteringSpec)
class Clustering(Owned):
    corpus_digest: str
    """The corpus's `digest`."""
    min_size: int
    """The fewest objects in a cluster, as given or as `overhead_budget` bought."""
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
