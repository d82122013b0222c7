"""From a corpus to its schedules: corpora, clusterings and schedule sets."""

from collections.abc import Callable, Iterator
from typing import IO, Unpack

from evenwire.client.base import Model, Owned
from evenwire.client.collection import Collection
from evenwire.client.jobs import Job
from evenwire.client.transport import content_of
from evenwire.fields import ClusteringFields, CorpusFields, ScheduleSetFields


class Corpus(Owned):
    name: str
    root: str | None
    manifests: bool
    upload_sha256: str
    kind: str
    objects: int
    titles: int
    total_bytes: int
    notes: list[str]
    digest: str


class Clustering(Owned):
    corpus_id: str
    corpus_digest: str
    previous_id: str | None
    min_size: int
    overhead_budget: float | None
    objective: str
    slack: float
    seed: int
    effort: float
    objects: int
    clusters: int
    smallest_cluster: int
    mean_overhead: float
    byte_overhead: float
    max_overhead: float
    smallest_intersection: int | None
    added: int | None
    removed: int | None
    moved: int | None
    exposed: int | None
    most_exposed: list[str]


class Cluster(Model):
    cluster: int
    objects: int
    ceiling_bytes: int


class SizeBin(Model):
    from_bytes: int
    to_bytes: int
    objects: int
    clusters: int


class Assignment(Model):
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
    predicted_wire_overhead: float


class Run(Model):
    offset_us: int
    count: int
    spacing_ns: int


class Schedule(Model):
    sid: int
    cells: int
    capacity_bytes: int
    runs: list[Run]


class ScheduleAssignment(Assignment):
    sid: int


class Corpora(Collection[Corpus]):
    _path = "corpora"
    _model = Corpus

    def upload(
        self,
        listing: IO[bytes],
        *,
        on_progress: Callable[[int], None] | None = None,
        **fields: Unpack[CorpusFields],
    ) -> Job:
        """Stream a seekable file of names and sizes. `on_progress` gets the bytes sent so far."""
        return self._api.upload(Job, self._path, content_of(listing, on_progress), **fields)

    def list(self, *, name: str | None = None, digest: str | None = None) -> Iterator[Corpus]:
        return self._list(name=name, digest=digest)


class Clusterings(Collection[Clustering]):
    _path = "clusterings"
    _model = Clustering

    def create(self, corpus_id: str, **fields: Unpack[ClusteringFields]) -> Job:
        return self._api.post(Job, self._path, {"corpus_id": corpus_id, **fields})

    def list(self, *, corpus_id: str | None = None) -> Iterator[Clustering]:
        return self._list(corpus_id=corpus_id)

    def clusters(self, clustering_id: str) -> Iterator[Cluster]:
        return self._api.pages(Cluster, self._at(clustering_id, "clusters"))

    def histogram(self, clustering_id: str) -> Iterator[SizeBin]:
        return self._api.pages(SizeBin, self._at(clustering_id, "histogram"))

    def assignments(self, clustering_id: str, *, name: str | None = None) -> Iterator[Assignment]:
        return self._api.pages(Assignment, self._at(clustering_id, "assignments"), name=name)

    def download_assignments(self, clustering_id: str, file: IO[bytes]) -> None:
        self._api.download(self._at(clustering_id, "assignments.csv"), file)


class ScheduleSets(Collection[ScheduleSet]):
    _path = "schedule-sets"
    _model = ScheduleSet

    def create(self, clustering_id: str, **fields: Unpack[ScheduleSetFields]) -> Job:
        return self._api.post(Job, self._path, {"clustering_id": clustering_id, **fields})

    def list(self, *, clustering_id: str | None = None) -> Iterator[ScheduleSet]:
        return self._list(clustering_id=clustering_id)

    def check(self, set_id: str, service_id: str) -> Job:
        """Compare a set with a service's own and with its guest, before it is put in force."""
        return self._api.post(Job, self._at(set_id, "check"), {"service_id": service_id})

    def schedules(self, set_id: str, *, sid: int | None = None) -> Iterator[Schedule]:
        return self._api.pages(Schedule, self._at(set_id, "schedules"), sid=sid)

    def assignments(self, set_id: str, *, name: str | None = None) -> Iterator[ScheduleAssignment]:
        return self._api.pages(ScheduleAssignment, self._at(set_id, "assignments"), name=name)

    def download_assignments(self, set_id: str, file: IO[bytes]) -> None:
        self._api.download(self._at(set_id, "assignments.csv"), file)

    def download_database(self, set_id: str, file: IO[bytes]) -> None:
        self._api.download(self._at(set_id, "database"), file)
